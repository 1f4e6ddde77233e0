#include "report/slowest_calls.h"

#include "query/aggregate/slowest.h"
#include "report/labels.h"
#include "report/sheet.h"

typedef enum column {
    NAME,
    START,
    DURATION,
    CATEGORY,
    RANK,
    HOST,
    PID,
    TID,
    ARGS,
    COLUMN_COUNT
} column;

typedef struct lister {
    ct_sheet sheet;
    const ct_partials *partials;
    ct_buffer calls;
} lister;

static ct_cell name_and_args(const ct_sheet *sheet, const ct_slow_call *call)
{
    ct_string parts[] = {call->name, ct_str("  "), call->args};
    bool has_args = !ct_string_is(call->args, "{}");
    return ct_text_cell(has_args ? ct_check_text(sheet, ct_join_text(sheet->aggregator, parts, 3))
                                 : call->name);
}

static ct_cell cell_at(void *context, uint32_t row, int id)
{
    const lister *list = context;
    const ct_sheet *sheet = &list->sheet;
    const ct_slow_call *call = (const ct_slow_call *)ct_buffer_items(&list->calls) + row;
    ct_thread_key key = call->member->thread->key;
    switch (id) {
    case NAME:
        return ct_is_table(sheet) ? name_and_args(sheet, call) : ct_text_cell(call->name);
    case START:
        return ct_weight_cell(
            sheet, ct_sum_subtract(ct_sum_of(call->start), ct_sum_of(list->partials->first_start)));
    case DURATION:
        return ct_weight_cell(sheet, ct_sum_of(call->duration));
    case CATEGORY:
        return ct_text_cell(call->category);
    case RANK:
        return call->member->has_given_rank ? ct_rank_cell(call->member) : (ct_cell){0};
    case HOST:
        return ct_count_cell(key.host);
    case PID:
        return ct_count_cell(key.pid);
    case TID:
        return ct_count_cell(key.tid);
    default:
        return (ct_cell){.text = call->args, .is_json = true};
    }
}

static void begin_table(ct_sheet *sheet, const char *selection, size_t count)
{
    ct_write_selection(sheet, selection);
    ct_write_text(sheet->out, "The longest ");
    ct_write_count(sheet->out, ct_sum_of(count), "call", "calls");
    ct_write_text(sheet->out, ". Start counts from the run's first call, as --since does.\n");
    ct_add_column(sheet, DURATION, "", "Duration");
    ct_add_column(sheet, START, "", "Start");
    if (sheet->aggregator->ranks.are_given) {
        ct_add_column(sheet, RANK, "", "Rank");
    }
    ct_add_column(sheet, PID, "", "Process");
    ct_add_column(sheet, TID, "", "Thread");
    ct_add_column(sheet, NAME, "", "Name and args");
}

static void begin_exact(ct_sheet *sheet, const ct_partials *partials)
{
    static const char *const titles[COLUMN_COUNT] = {
        "name", "start", "duration", "category", "rank", "host", "pid", "tid", "args"};
    if (sheet->options->format == CT_REPORT_JSON) {
        ct_begin_json(sheet);
        ct_write_lacks(sheet, partials->head, NULL);
        ct_write_selection(sheet, partials->selection);
        ct_write_json_member(sheet, "first_start", ct_sum_of(partials->first_start),
                             sheet->measure.scale);
    }
    for (int id = 0; id < COLUMN_COUNT; id++) {
        ct_add_column(sheet, id, "", titles[id]);
    }
}

static void write_calls(void *context, ct_writer *out)
{
    lister *list = context;
    ct_sheet *sheet = &list->sheet;
    sheet->out = out;
    size_t count = list->calls.size / sizeof(ct_slow_call);
    uint32_t *rows = ct_aggregator_array(sheet->aggregator, count, sizeof *rows);
    if (!rows) {
        ct_heap_fail(&sheet->aggregator->heap, &out->error);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i] = (uint32_t)i;
    }
    if (ct_is_table(sheet)) {
        ct_write_lacks(sheet, list->partials->head, NULL);
        begin_table(sheet, list->partials->selection, count);
    } else {
        begin_exact(sheet, list->partials);
    }
    ct_write_sheet(sheet, rows, count);
}

ct_status ct_list_slowest_calls(ct_aggregator *aggregator, const ct_partials *partials,
                                const char *path, const ct_report_options *options, ct_error *error)
{
    lister list = {
        .sheet = {.aggregator = aggregator,
                  .options = options,
                  .measure = aggregator->measure,
                  .cell_at = cell_at,
                  .context = &list},
        .partials = partials,
        .calls.heap = &aggregator->heap,
    };
    ct_status status = ct_join_slowest(aggregator, partials, &list.calls, error);
    if (status == CT_OK) {
        status = ct_write_view(path, &aggregator->heap, write_calls, &list, error);
    }
    ct_buffer_free(&list.calls);
    return status;
}
