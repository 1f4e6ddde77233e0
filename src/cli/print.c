#include "cli/console.h"
#include "cli/input.h"
#include "core/base/error.h"
#include "job/visit.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>

enum {
    /* Deeper calls give their depth as a number, or a long chain would print its square. */
    DEEPEST_INDENT = 64
};

typedef struct printer {
    ct_batch_sink sink;
    bool shows_args;
    bool shows_starts;
    bool has_begun;
    ct_measure measure;
    ct_writer *out;
} printer;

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

static void print_node(const printer *print, const ct_node *node, size_t depth)
{
    ct_writer *out = print->out;
    if (print->shows_starts) {
        ct_write_format(out, "%20s",
                        ct_decimal_text(ct_sum_of(node->start), print->measure.scale).text);
    }
    ct_write_format(out, "%12s", ct_quantity_text((double)node->duration, &print->measure).text);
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
    if (print->shows_args) {
        write_args(out, node);
    }
    ct_write_char(out, '\n');
}

static void write_key_part(ct_writer *out, const ct_thread *thread, const char *label,
                           uint32_t number, const char *name_key)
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
    write_key_part(out, thread, "pid", key.pid, CT_KEY_PROCESS_NAME);
    write_key_part(out, thread, ", tid", key.tid, CT_KEY_THREAD_NAME);
    write_key_part(out, thread, ", host", key.host, CT_KEY_HOST_NAME);
    ct_write_char(out, '\n');
}

static ct_status print_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    printer *print = (printer *)sink;
    if (batch->is_first) {
        if (!print->has_begun) {
            print->measure = ct_tree_measure(batch->thread->tree);
        }
        ct_write_text(print->out, print->has_begun ? "\n" : "");
        print->has_begun = true;
        write_heading(print->out, batch->thread);
    }
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        ct_node node = ct_node_of_call(batch->thread, call);
        print_node(print, &node, call->depth);
    }
    return ct_writer_failed(print->out) ? ct_fail_like(error, &print->out->error) : CT_OK;
}

static cli_exit run_print(cli_parser *parser)
{
    printer print = {.sink.take = print_batch};
    cli_input input = {0};
    cli_add_flag(parser, "args", &print.shows_args, "show each call's args");
    cli_add_flag(parser, "starts", &print.shows_starts,
                 "show each call's exact start, in the tree's unit");
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    cli_console console;
    print.out = cli_console_open(&console);
    cli_job job;
    ct_status status = cli_begin_job(&job, &input, parser->files, parser->file_count);
    if (status == CT_OK) {
        ct_scan_options wants = {.limits_args = !print.shows_args};
        status = ct_job_read(job.inputs, &job.options, wants, &print.sink, &job.error);
    }
    cli_free_job(&job);
    return cli_console_close(&console, status, &job.error);
}

const cli_command cli_print = {
    .name = "print",
    .synopsis = "FILE... [--depth N] [--pid P] [--tid T] [--args]",
    .summary = "Show every call, indented under its caller",
    .examples = "  calltree print run.ct --depth 3 --args\n",
    .run = run_print,
};
