#include "report/ranking.h"

#include "core/base/top_k.h"
#include "core/base/value.h"

typedef struct entry {
    ct_sum weight;
    ct_string name;
    uint32_t depth;
    uint32_t row;
} entry;

typedef struct ranker {
    ct_aggregator *aggregator;
    ct_rank_order order;
    bool *is_listed; /* for each row */
    ct_buffer listed;
    size_t wanted_count;
} ranker;

static int compare_entries(const void *a, const void *b)
{
    const entry *first = a;
    const entry *second = b;
    int order = ct_sum_compare(second->weight, first->weight);
    if (order == 0) {
        order = (first->depth > second->depth) - (first->depth < second->depth);
    }
    if (order == 0 && first->name.data != second->name.data) {
        order = ct_string_compare(first->name, second->name);
    }
    return order != 0 ? order : (first->row > second->row) - (first->row < second->row);
}

static size_t count_of(const ct_buffer *entries)
{
    return entries->size / sizeof(entry);
}

static entry entry_of(const ct_aggregator *aggregator, uint32_t row, ct_sum weight)
{
    /* Ranks stand in order already, and as text 10 would come before 2. */
    ct_string name =
        aggregator->options.splits_by_rank ? ct_str("") : ct_aggregator_name(aggregator, row);
    return (entry){weight, name, ct_aggregator_at(aggregator, row)->depth, row};
}

static bool consider(ranker *work, ct_top_k *best, uint32_t row)
{
    ct_sum weight;
    if (!work->order.weigh(work->order.context, row, &weight)) {
        return true;
    }
    work->wanted_count++;
    const entry *bar = ct_top_k_bar(best);
    if (bar && ct_sum_compare(weight, bar->weight) < 0) {
        return true;
    }
    entry weighed = entry_of(work->aggregator, row, weight);
    return (bar && compare_entries(&weighed, bar) > 0) || ct_top_k_add(best, &weighed);
}

/* What is listed is sorted later. */
static bool list_best(ranker *work, ct_top_k *best)
{
    bool has_memory = (ct_top_k_count(best) <= best->wanted || ct_top_k_cut(best)) &&
                      ct_buffer_append(&work->listed, best->items.data, best->items.size);
    best->items.size = 0;
    best->is_full = false;
    return has_memory;
}

static bool list_each_group(ranker *work)
{
    ct_top_k best = {{.heap = &work->aggregator->heap},
                     sizeof(entry),
                     compare_entries,
                     .wanted = work->order.top > 0 ? work->order.top : SIZE_MAX};
    uint32_t group = 0;
    bool has_memory = true;
    for (uint32_t i = 0; i < ct_aggregator_size(work->aggregator) && has_memory; i++) {
        const ct_aggregator_row *row = ct_aggregator_at(work->aggregator, i);
        if (work->order.is_each_group && row->depth > 0 && row->group != group) {
            group = row->group;
            has_memory = list_best(work, &best);
        }
        has_memory = has_memory && (row->depth == 0 || consider(work, &best, i));
    }
    has_memory = has_memory && list_best(work, &best);
    ct_buffer_free(&best.items);
    return has_memory;
}

static bool list_callers(ranker *work, size_t *cut_count)
{
    size_t count = count_of(&work->listed);
    for (size_t i = 0; i < count; i++) {
        work->is_listed[((const entry *)ct_buffer_items(&work->listed))[i].row] = true;
    }
    for (uint32_t i = ct_aggregator_size(work->aggregator); i-- > 0;) {
        const ct_aggregator_row *row = ct_aggregator_at(work->aggregator, i);
        if (work->is_listed[i] && row->depth > 1 && !work->is_listed[row->parent]) {
            entry caller = entry_of(work->aggregator, row->parent, ct_sum_of(0));
            *cut_count -= work->order.weigh(work->order.context, row->parent, &caller.weight);
            work->is_listed[row->parent] = true;
            if (!ct_buffer_append(&work->listed, &caller, sizeof caller)) {
                return false;
            }
        }
    }
    return true;
}

bool ct_rank_rows(ct_aggregator *aggregator, const ct_rank_order *order, ct_ranking *ranking)
{
    ranker work = {aggregator, *order, .listed.heap = &aggregator->heap};
    work.is_listed = ct_aggregator_array(aggregator, ct_aggregator_size(aggregator), sizeof(bool));
    bool has_memory = work.is_listed && list_each_group(&work);
    *ranking = (ct_ranking){.cut_count = work.wanted_count - count_of(&work.listed)};
    if (has_memory && (!order->adds_callers || list_callers(&work, &ranking->cut_count)) &&
        ct_sort_items(work.listed.data, count_of(&work.listed), sizeof(entry), compare_entries,
                      &aggregator->heap)) {
        ranking->rows = ct_aggregator_array(aggregator, count_of(&work.listed), sizeof(uint32_t));
    }
    if (ranking->rows) {
        const entry *entries = ct_buffer_items(&work.listed);
        for (; ranking->count < count_of(&work.listed); ranking->count++) {
            ranking->rows[ranking->count] = entries[ranking->count].row;
        }
    }
    ct_buffer_free(&work.listed);
    return ranking->rows != NULL;
}
