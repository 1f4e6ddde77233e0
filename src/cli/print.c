/* `calltree print`: writes every call on a line of its own, indented under its caller. The calls
 * come from the library in batches, so a thread of any length can be printed. */
#include "cli/cli.h"

#include "core/base/error.h"
#include "job/visit.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>

enum {
    /* Deeper calls give their depth as a number, or a long chain would print its square. */
    DEEPEST_INDENT = 64
};

static bool shows_args;
static bool shows_starts;

static const cli_option options[] = {
    {"args", NULL, cli_read_flag, &shows_args, "show each call's args"},
    {"starts", NULL, cli_read_flag, &shows_starts,
     "show each call's exact start, in the tree's unit"},
};

static bool has_printed_thread;
static ct_measure measure; /* the unit of the times, which all threads share */

static void write_flags(ct_writer *out, uint32_t flags)
{
    ct_write_text(out, flags & CT_UNFINISHED ? " (unfinished)" : "");
    ct_write_text(out, flags & CT_MARK ? " (mark)" : "");
    ct_write_text(out, flags & CT_SUMMARY ? " (summary)" : "");
    ct_write_text(out, flags & CT_ENCLOSING ? " (enclosing)" : "");
}

static void write_args(ct_writer *out, const ct_node *node)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        ct_write_char(out, ' ');
        ct_write_shown(out, arg.key);
        ct_write_char(out, '=');
        ct_write_shown_value(out, &arg.value);
    }
}

static void write_call(ct_writer *out, const ct_node *node, size_t depth)
{
    if (shows_starts) {
        ct_write_format(out, "%20s", ct_decimal_text(ct_sum_of(node->start), measure.scale).text);
    }
    ct_write_format(out, "%12s", ct_quantity_text((double)node->duration, &measure).text);
    ct_write_repeated(out, ' ', 2 * ct_size_min(depth, DEEPEST_INDENT));
    if (depth > DEEPEST_INDENT) {
        ct_write_format(out, "(depth %zu) ", depth);
    }
    ct_write_shown(out, node->name);
    if (node->category.size > 0) {
        ct_write_text(out, " [");
        ct_write_shown(out, node->category);
        ct_write_char(out, ']');
    }
    write_flags(out, node->flags);
    if (shows_args) {
        write_args(out, node);
    }
    ct_write_char(out, '\n');
}

/* Writes "pid 7", say, and the name that the thread's metadata gives to that number. */
static void write_id(ct_writer *out, const ct_thread *thread, const char *label, uint32_t number,
                     const char *name_key)
{
    ct_write_format(out, "%s %" PRIu32, label, number);
    const ct_value *name = ct_metadata_find(ct_thread_metadata(thread), name_key);
    if (name) {
        ct_write_char(out, ' ');
        ct_write_shown_value(out, name);
    }
}

static void write_heading(ct_writer *out, const ct_thread *thread)
{
    ct_thread_key key = ct_thread_key_of(thread);
    write_id(out, thread, "pid", key.pid, CT_KEY_PROCESS_NAME);
    write_id(out, thread, ", tid", key.tid, CT_KEY_THREAD_NAME);
    write_id(out, thread, ", host", key.host, CT_KEY_HOST_NAME);
    ct_write_char(out, '\n');
}

static ct_status print_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)sink;
    if (batch->is_first) {
        if (!has_printed_thread) {
            measure = ct_tree_measure(batch->thread->tree);
        }
        ct_write_text(&cli_out, has_printed_thread ? "\n" : "");
        has_printed_thread = true;
        write_heading(&cli_out, batch->thread);
    }
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        ct_node node = ct_node_of_call(batch->thread, call);
        write_call(&cli_out, &node, call->depth);
    }
    return ct_writer_failed(&cli_out) ? ct_fail_like(error, &cli_out.error) : CT_OK;
}

static ct_status print_calls(cli_job *job)
{
    /* With `limits_args`, the readers of the inputs skip the args that nothing has asked for. */
    ct_scan_options scan = {.limits_args = !shows_args};
    ct_batch_sink sink = {.take = print_batch};
    return ct_job_read(job->inputs, &cli_job_options, scan, &sink, &job->error);
}

static void declare_options(void)
{
    cli_declare(options, CT_COUNT_OF(options));
    cli_declare_input_options();
}

static cli_exit run_print(ct_text_list files)
{
    return cli_run_job(files, NULL, print_calls);
}

const cli_command cli_print = {
    .name = "print",
    .synopsis = "FILE... [--depth N] [--pid P] [--tid T] [--args]",
    .summary = "Show every call, indented under its caller",
    .examples = "  calltree print run.ct --depth 3 --args\n",
    .declare_options = declare_options,
    .run = run_print,
};
