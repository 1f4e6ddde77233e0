/* Writes a tree as CSV, with one row for each call, for data frames and databases:
 *
 *     host,pid,tid,id,parent,depth,name,category,start,duration,self,flags,args
 *     0,41,41,1,0,1,main,app,1000,900,785,0,{}
 *     0,41,41,2,1,2,read,POSIX,1010,115,115,0,"{""size"":4096}"
 *
 * The walk over the calls finds each one's parent, and puts the call in a ct_text_queue. The queue
 * then has write_row() make the text, on several threads at once.
 *
 * A *mark* is a node that takes no time, such as an instant or a counter's value. Marks get rows
 * only under the setting "marks". */
#include "convert/formats/formats.h"

#include "convert/export/exporter.h"
#include "convert/export/queue.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

/* The three cells that begin every row of a thread, as text. */
typedef struct row_start {
    char text[3 * sizeof "4294967295,"];
    int size;
} row_start;

typedef struct csv_writer {
    ct_exporter *exporter;
    ct_spellings cells; /* the tree's strings, escaped beforehand as cells */
    ct_spellings json;  /* and as JSON strings inside the quoted cell of args */
    bool keeps_marks;
    uint64_t marks_left_out;
    ct_text_queue queue;
    row_start row_start;
    CT_ARRAY(uint64_t) open_ids; /* the id of the open call at each depth, from the root on */
} csv_writer;

/* These three escape one string. The first also disarms control characters, and text that a
 * spreadsheet would take for a formula. The second only adds the quotes that CSV needs. */
static void spell_cell(ct_writer *out, ct_string text)
{
    ct_write_csv_cell(out, text, false);
}

static void spell_raw_cell(ct_writer *out, ct_string text)
{
    ct_write_csv_cell(out, text, true);
}

static void spell_json(ct_writer *out, ct_string text)
{
    ct_write_json_in_csv(out, &(ct_value){CT_STRING, {.string = text}});
}

/* Writes the cell of args, a JSON object whose quotes are doubled for CSV. A node's flags are
 * stored as an arg, but are left out here since they have a column of their own. */
static void write_args(const csv_writer *csv, ct_writer *out, const ct_node *node)
{
    const ct_tree *head = node->thread->tree;
    bool has_written = false;
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_of_node(node); ct_next_raw_arg(&args, &arg);) {
        if (head->key_kinds[arg.key] == CT_FLAGS_KEY ||
            !ct_exporter_keeps_arg(csv->exporter, node, head->strings[arg.key])) {
            continue;
        }
        if (has_written) {
            ct_write_char(out, ',');
        } else {
            ct_write_text(out, "\"{");
        }
        ct_write_spelled(out, &csv->json, arg.key);
        ct_write_char(out, ':');
        if (arg.type == CT_STRING) {
            ct_write_spelled(out, &csv->json, (uint32_t)arg.bits);
        } else if (arg.type == CT_U64) {
            ct_write_u64(out, arg.bits);
        } else {
            ct_value value;
            ct_view_value(head->strings, arg, &value);
            ct_write_json_in_csv(out, &value);
        }
        has_written = true;
    }
    ct_write(out, has_written ? "}\"" : "{}", 2);
}

/* Writes one call's row. `tags[0]` is its parent's id, from queue_call(), and the thread's `state`
 * is the row_start from begin_thread(). */
static void write_row(const void *context, ct_writer *out, const ct_queued_call *queued)
{
    const csv_writer *csv = context;
    const ct_measure *measure = &csv->exporter->measure;
    const ct_call *call = &queued->call;
    const ct_node node = ct_node_of_call(queued->thread->thread, call);
    const row_start *start = queued->thread->state;
    ct_write(out, start->text, (size_t)start->size);
    const uint64_t numbers[] = {call->id, queued->tags[0], call->depth};
    for (size_t i = 0; i < CT_COUNT_OF(numbers); i++) {
        ct_write_u64(out, numbers[i]);
        ct_write_char(out, ',');
    }
    ct_write_spelled(out, &csv->cells, call->name);
    ct_write_char(out, ',');
    ct_write_spelled(out, &csv->cells, call->category);
    ct_write_char(out, ',');
    ct_write_time(out, node.start, measure->origin, -(int)measure->scale);
    ct_write_char(out, ',');
    ct_write_decimal(out, ct_sum_of(ct_counted_duration(node.thread->tree, call)), measure->scale);
    ct_write_char(out, ',');
    ct_write_decimal(out, ct_sum_of(call->self), measure->scale);
    ct_write_char(out, ',');
    ct_write_u64(out, node.flags);
    ct_write_char(out, ',');
    write_args(csv, out, &node);
    ct_write_char(out, '\n');
}

static bool begin_thread(void *context, const ct_thread *thread)
{
    csv_writer *csv = context;
    row_start *start = &csv->row_start;
    start->size = snprintf(start->text, sizeof start->text, "%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",",
                           thread->key.host, thread->key.pid, thread->key.tid);
    ct_queue_thread(&csv->queue, thread, start, sizeof *start);
    return true;
}

/* An aggregated record is a mark that sums up many short calls, so it always gets a row. */
static bool queue_call(void *context, const ct_thread *thread, const ct_call *call)
{
    csv_writer *csv = context;
    csv->open_ids.count = call->depth - 1; /* keeps only this call's ancestors */
    if (call->flags & CT_MARK && !csv->keeps_marks &&
        !ct_call_is_aggregate(thread->tree, call, &(uint64_t){0})) {
        csv->marks_left_out++;
    } else {
        ct_queue_call(&csv->queue, call, call->depth > 1 ? *CT_LAST(&csv->open_ids) : 0, 0);
    }
    return CT_APPEND(csv->exporter->heap, &csv->open_ids, call->id);
}

static ct_status write_csv(ct_exporter *exporter)
{
    csv_writer csv = {exporter, .keeps_marks = ct_exporter_setting(exporter, "marks") != NULL};
    ct_write_text(exporter->out,
                  "host,pid,tid,id,parent,depth,name,category,start,duration,self,flags,args\n");
    bool is_raw = ct_exporter_setting(exporter, "raw") != NULL;
    ct_spell_strings(&csv.cells, exporter->tree, is_raw ? spell_raw_cell : spell_cell,
                     exporter->out);
    ct_spell_strings(&csv.json, exporter->tree, spell_json, exporter->out);
    ct_queue_open(&csv.queue, write_row, &csv, exporter->out, exporter->options->save.threads);
    ct_status status =
        ct_exporter_walk_all(exporter, &(ct_call_visitor){begin_thread, queue_call, NULL, &csv});
    ct_queue_close(&csv.queue);
    ct_free_spellings(&csv.cells);
    ct_free_spellings(&csv.json);
    ct_array_free(&csv.open_ids);
    if (csv.marks_left_out > 0) {
        ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
                "left out %" PRIu64 " mark%s; marks are not calls, but --marks gives them rows",
                csv.marks_left_out, ct_plural(csv.marks_left_out));
    }
    return status;
}

static const ct_setting_info settings[] = {
    {"marks", NULL, "csv: give marks rows too", true},
    {"raw", NULL, "csv: write names byte for byte, formulas and all", true},
};

const ct_format_row ct_csv_format = {
    .about = {"csv", "a table of calls", ".csv", .can_export = true, .settings = settings,
              CT_COUNT_OF(settings)},
    .prepare = ct_exporter_survey,
    .write = write_csv,
};
