/* Chooses the rows that a report or a diff shows, and sorts them.
 *
 * The caller gives each row a sort key, such as its total time. A report may have a million rows
 * and show fifty, so the top k are picked first, and only those are sorted. In a report of call
 * paths a row makes sense only beneath its callers, so these can be added to the list.
 *
 * The rows are those of an *aggregator*, which holds added-up calls: one row for each call path,
 * or for each name in a *flat* report. A *group* is a set of threads whose calls are added up
 * together: all threads, or as --by and --bins say. It has a row of depth 0, above the rows of
 * its calls. */
#include "report/views.h"

#include "core/base/top_k.h"
#include "core/base/value.h"

bool ct_is_flat(const ct_report_options *options)
{
    return options->flat || options->by_category || options->by_arg || options->by_rank ||
           options->every;
}

ct_report_order ct_order_of(const ct_report_options *options)
{
    ct_report_order usual = ct_is_flat(options) ? CT_SORT_SELF : CT_SORT_TOTAL;
    return options->order == CT_SORT_DEFAULT ? usual : options->order;
}

/* Read as an integer, the bits of a positive double rise with its value, and those of a negative
 * one fall. Inverting the negative ones and setting the top bit of the others puts all in order. */
ct_sum ct_sort_key_of(double real)
{
    const uint64_t sign = UINT64_C(1) << 63;
    ct_value value = ct_double_value(real);
    uint64_t bits = ct_value_bits(&value);
    return ct_sum_of(bits & sign ? ~bits : bits | sign);
}

typedef struct entry {
    ct_sum key;
    ct_string name;
    uint32_t depth;
    uint32_t row;
} entry;

typedef struct sorter {
    ct_aggregator *aggregator;
    const ct_row_order *order;
    ct_top_k best; /* of the current group */
    CT_ARRAY(entry) listed;
    bool *is_listed;     /* for each row */
    size_t wanted_count; /* of the rows that have a key */
} sorter;

static int compare_entries(const void *a, const void *b)
{
    const entry *first = a;
    const entry *second = b;
    int order = ct_sum_compare(second->key, first->key);
    if (order == 0) {
        order = (first->depth > second->depth) - (first->depth < second->depth);
    }
    if (order == 0 && first->name.data != second->name.data) {
        order = ct_string_compare(first->name, second->name);
    }
    return order != 0 ? order : (first->row > second->row) - (first->row < second->row);
}

/* The rows of `--group rank` get their names only after sorting. So ties among them fall through
 * to the row's index, which is the order of the ranks. */
static entry entry_of(const ct_aggregator *aggregator, uint32_t row, ct_sum key)
{
    return (entry){key, ct_aggregator_name(aggregator, row),
                   ct_aggregator_at(aggregator, row)->depth, row};
}

/* Adds a row to the best so far, if it is wanted and good enough. The `bar` is the entry that it
 * must beat, or NULL while any will do. The key is compared first, to save looking up the name. */
static void consider(sorter *work, uint32_t row)
{
    ct_sum key;
    bool is_wanted = work->order->find_key(work->order->context, row, &key);
    work->wanted_count += is_wanted;
    const entry *bar = ct_top_k_bar(&work->best);
    if (is_wanted && (!bar || ct_sum_compare(key, bar->key) >= 0)) {
        entry own = entry_of(work->aggregator, row, key);
        if (!bar || compare_entries(&own, bar) < 0) {
            ct_top_k_add(&work->best, &own);
        }
    }
}

static void list_entry(sorter *work, entry own)
{
    work->is_listed[own.row] = CT_APPEND(&work->aggregator->scope.heap, &work->listed, own);
}

/* Moves the best rows so far to the list, and starts afresh for the next group. */
static void list_best(sorter *work)
{
    if (ct_top_k_count(&work->best) > work->best.wanted) {
        ct_top_k_cut(&work->best);
    }
    const entry *best = (const void *)work->best.items.data;
    for (size_t i = 0; i < ct_top_k_count(&work->best); i++) {
        list_entry(work, best[i]);
    }

    /* Empties the top-k list. Clearing `is_full` makes ct_top_k_bar() return NULL again. */
    ct_buffer_free(&work->best.items);
    work->best.is_full = false;
}

/* Adds the ancestors of the listed rows. A row comes after its parent, so one pass from the end
 * reaches them all. Returns how many of the added rows `find_key` accepts: those had been
 * counted as cut by `top`, and are now shown after all. */
static size_t list_callers(sorter *work)
{
    size_t wanted_count = 0;
    for (uint32_t i = ct_aggregator_size(work->aggregator); i-- > 0;) {
        const ct_aggregator_row *row = ct_aggregator_at(work->aggregator, i);
        if (work->is_listed[i] && row->depth > 1 && !work->is_listed[row->parent]) {
            entry caller = entry_of(work->aggregator, row->parent, ct_sum_of(0));
            wanted_count += work->order->find_key(work->order->context, row->parent, &caller.key);
            list_entry(work, caller);
        }
    }
    return wanted_count;
}

bool ct_order_rows(ct_aggregator *aggregator, const ct_row_order *order, ct_row_list *list)
{
    ct_heap *heap = &aggregator->scope.heap;
    sorter work = {aggregator,
                   order,
                   {{.heap = heap},
                    sizeof(entry),
                    compare_entries,
                    .wanted = order->top > 0 ? order->top : SIZE_MAX},
                   .is_listed =
                       ct_aggregator_array(aggregator, aggregator->rows.count, sizeof(bool))};
    if (!ct_scope_is_ok(&aggregator->scope)) {
        return false;
    }
    uint32_t group = 0;
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator); i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        if (order->is_each_group && row->depth > 0 && row->group != group) {
            group = row->group;
            list_best(&work);
        }
        if (row->depth > 0) {
            consider(&work, i);
        }
    }
    list_best(&work);
    list->cut_count = work.wanted_count - work.listed.count;
    list->cut_count -= order->adds_callers ? list_callers(&work) : 0;
    list->count = work.listed.count;
    ct_sort_items(work.listed.items, list->count, sizeof(entry), compare_entries, heap);
    list->rows = ct_aggregator_array(aggregator, list->count, sizeof(uint32_t));
    for (size_t i = 0; list->rows && i < list->count; i++) {
        list->rows[i] = work.listed.items[i].row;
    }
    ct_array_free(&work.listed);
    return ct_scope_is_ok(&aggregator->scope);
}
