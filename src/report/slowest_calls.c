/* Writes `report --slowest K`, which lists single calls and adds nothing up:
 *
 *     Duration    Start  Process  Thread  Name and args
 *     90.00 us  2.00 us      812     815  read  {"file": "x", "size": 3}
 *
 * query/aggregate/slowest.c finds the calls.
 *
 * It does so from the *partials*, which list the longest calls of each thread. The aggregator
 * gets no rows here, and only supplies the memory, the unit and the list of threads. A call's
 * `member` is its thread, with that thread's MPI rank. Output "for people" is a text table, and
 * output "for programs" is JSON or CSV. *Lacks* are the reasons why the input is incomplete,
 * such as a cut file. */
#include "report/views.h"

typedef struct lister {
    /* This comes first, so that the fill_ functions can cast their table to its lister. */
    ct_table table;

    const ct_aggregator *aggregator;
    const ct_partials *partials;
    const ct_slow_call *calls;
    size_t count;
    ct_buffer text; /* of the latest call's last cell */
} lister;

/* The table asks for row 0 to learn its columns, even if there are no calls. */
static const ct_slow_call *call_at(const lister *list, uint32_t row)
{
    static const ct_thread no_thread;
    static const ct_member no_member = {.thread = &no_thread};
    static const ct_slow_call no_call = {.member = &no_member};
    return row < list->count ? &list->calls[row] : &no_call;
}

/* The call's start, counted from the first call of the whole input, and never below 0. */
static ct_cell start_cell(const lister *list, const ct_slow_call *call)
{
    uint64_t start = call->start - ct_u64_min(call->start, list->partials->first_start);
    return ct_weight_cell(&list->table, ct_sum_of(start));
}

static ct_cell rank_cell(const ct_member *member)
{
    return member->has_given_rank ? ct_count_cell(member->rank) : (ct_cell){0};
}

static void fill_for_people(ct_table *table, uint32_t row)
{
    lister *list = (lister *)table;
    const ct_slow_call *call = call_at(list, row);
    ct_put_cell(table, "Duration", ct_weight_cell(table, ct_sum_of(call->duration)));
    ct_put_cell(table, "Start", start_cell(list, call));
    if (list->aggregator->ranks.are_given) {
        ct_put_cell(table, "Rank", rank_cell(call->member));
    }
    ct_put_cell(table, "Process", ct_count_cell(call->member->thread->key.pid));
    ct_put_cell(table, "Thread", ct_count_cell(call->member->thread->key.tid));
    list->text.size = 0;
    ct_append_text(&list->text, "", call->name);
    if (call->args.size > strlen("{}")) {
        ct_append_text(&list->text, "  ", call->args);
    }
    ct_put_cell(table, "Name and args",
                ct_text_cell((ct_string){(const char *)list->text.data, list->text.size}));
}

static void fill_for_programs(ct_table *table, uint32_t row)
{
    const lister *list = (lister *)table;
    const ct_slow_call *call = call_at(list, row);
    ct_thread_key key = call->member->thread->key;
    ct_put_cell(table, "name", ct_text_cell(call->name));
    ct_put_cell(table, "start", start_cell(list, call));
    ct_put_cell(table, "duration", ct_weight_cell(table, ct_sum_of(call->duration)));
    ct_put_cell(table, "category", ct_text_cell(call->category));
    ct_put_cell(table, "rank", rank_cell(call->member));
    ct_put_cell(table, "host", ct_count_cell(key.host));
    ct_put_cell(table, "pid", ct_count_cell(key.pid));
    ct_put_cell(table, "tid", ct_count_cell(key.tid));
    ct_put_cell(table, "args", (ct_cell){call->args, .is_json = true});
}

static void write_calls(void *context)
{
    lister *list = context;
    ct_table *table = &list->table;
    table->fill_row = ct_is_for_people(table) ? fill_for_people : fill_for_programs;
    ct_begin_json(table);
    ct_write_lacks(table, list->partials->head, NULL);
    ct_write_selection(table, list->partials->selection);
    if (ct_is_for_people(table)) {
        ct_write_count(table->out, "The longest ", ct_sum_of(list->count), "call", "calls");
        ct_write_text(table->out, ". Start counts from the run's first call, as --since does.\n");
    } else if (table->options->format == CT_REPORT_JSON) {
        ct_write_json_number(table, "first_start", ct_sum_of(list->partials->first_start),
                             table->measure->scale);
    }
    ct_write_table(table, NULL, list->count);
}

void ct_list_slowest_calls(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                           const ct_report_options *options)
{
    lister list = {ct_table_of(aggregator, options), aggregator, partials,
                   .text.heap = &aggregator->scope.heap};
    if (ct_join_slowest(aggregator, partials, &list.calls, &list.count)) {
        ct_write_file(&aggregator->scope, path, &list.table.out, write_calls, &list);
    }
}
