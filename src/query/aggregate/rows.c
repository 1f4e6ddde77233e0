#include "query/aggregate/rows.h"

#include "core/base/error.h"
#include "core/base/hash.h"

enum {
    /* Most rows have few children, which lie close together: a list finds them sooner than a map.
     */
    MOST_LISTED_CHILDREN = 8
};

void ct_rows_init(ct_aggregator *aggregator, const ct_heap *like,
                  const ct_aggregator_options *options)
{
    ct_heap *heap = &aggregator->heap;
    *aggregator = (ct_aggregator){.options = *options,
                                  .row_by_key.heap = heap,
                                  .rows.heap = heap,
                                  .spreads.heap = heap,
                                  .buckets.heap = heap,
                                  .bucket_slots.heap = heap,
                                  .bucket_seed = ct_hash_seed(aggregator),
                                  .group_by_key.heap = heap,
                                  .arena.heap = heap};
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        aggregator->figures[kind].heap = heap;
    }
    if (options->calls.by == CT_BY_DEFAULT) {
        aggregator->options.calls.by = CT_BY_ALL;
    }
    ct_heap_init(heap, &like->allocator, like->limit);
    ct_string_table_init(&aggregator->names, heap);
}

void ct_aggregator_free(ct_aggregator *aggregator)
{
    ct_string_table_free(&aggregator->names);
    ct_map_free(&aggregator->row_by_key);
    ct_buffer_free(&aggregator->rows);
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        ct_buffer_free(&aggregator->figures[kind]);
    }
    ct_buffer_free(&aggregator->spreads);
    ct_buffer_free(&aggregator->buckets);
    ct_buffer_free(&aggregator->bucket_slots);
    ct_map_free(&aggregator->group_by_key);
    ct_arena_free(&aggregator->arena);
}

void ct_aggregator_clear(ct_aggregator *aggregator)
{
    aggregator->rows.size = 0;
    aggregator->buckets.size = 0;
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        aggregator->figures[kind].size = 0;
    }
    ct_map_free(&aggregator->row_by_key);
    aggregator->bucket_slots.size = 0;
    aggregator->notes = (ct_aggregator_notes){0};
}

uint32_t ct_aggregator_intern(ct_aggregator *aggregator, ct_string text, ct_error *error)
{
    const ct_interned *string = NULL;
    if (error->status == CT_OK) {
        ct_string_table_intern(&aggregator->names, text, &string, error);
    }
    return string ? string->id : 0;
}

void *ct_aggregator_array(ct_aggregator *aggregator, size_t count, size_t item_size)
{
    size_t size = ct_size_multiply(count, item_size);
    void *array = ct_arena_allocate(&aggregator->arena, size);
    return array ? memset(array, 0, size) : NULL;
}

static bool push_figures(ct_aggregator *aggregator, ct_figure_kind kind, size_t count,
                         size_t item_size)
{
    if (count == 0) {
        return true;
    }
    size_t size = ct_size_multiply(count, item_size);
    void *items = ct_buffer_push(&aggregator->figures[kind], size);
    return items && memset(items, 0, size);
}

uint32_t ct_aggregator_add_row(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t thread)
{
    const ct_aggregator_options *options = &aggregator->options;
    uint32_t row = ct_aggregator_size(aggregator);
    if (row == CT_NO_ROW ||
        !push_figures(aggregator, CT_MOMENTS, options->has_moments, sizeof(ct_moments)) ||
        !push_figures(aggregator, CT_SPREADS, options->has_spreads, sizeof(uint64_t)) ||
        !push_figures(aggregator, CT_AMOUNTS, options->calls.sum_count, sizeof(ct_amount)) ||
        !push_figures(aggregator, CT_METRICS, aggregator->metric_count, sizeof(ct_metric)) ||
        !push_figures(aggregator, CT_HISTOGRAMS, options->has_histograms, sizeof(size_t)) ||
        !push_figures(aggregator, CT_BUSY, options->has_busy, sizeof(ct_sum)) ||
        !ct_buffer_push(&aggregator->rows, sizeof(ct_aggregator_row))) {
        return CT_NO_ROW;
    }
    *ct_aggregator_at(aggregator, row) = (ct_aggregator_row){
        .name = name,
        .category = CT_NO_CATEGORY,
        .thread = thread,
        .depth = parent == CT_NO_ROW ? 0 : ct_aggregator_at(aggregator, parent)->depth + 1,
        .parent = parent,
        .first_child = CT_NO_ROW,
        .next_sibling = CT_NO_ROW,
    };
    return row;
}

uint32_t ct_aggregator_row_for(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t thread)
{
    size_t listed = 0;
    for (uint32_t child = ct_aggregator_at(aggregator, parent)->first_child; child != CT_NO_ROW;
         listed++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, child);
        if (row->name == name && row->thread == thread) {
            return child;
        }
        child = row->next_sibling;
    }
    bool is_listed = listed < MOST_LISTED_CHILDREN;
    uint64_t key = (uint64_t)thread << 32 | name;
    size_t found = is_listed ? CT_MAP_ABSENT : ct_map_get(&aggregator->row_by_key, parent, key);
    if (found != CT_MAP_ABSENT) {
        return (uint32_t)found;
    }
    uint32_t row = ct_aggregator_add_row(aggregator, parent, name, thread);
    if (row != CT_NO_ROW && is_listed) {
        ct_aggregator_link(aggregator, row);
    }
    return row == CT_NO_ROW || is_listed || ct_map_put(&aggregator->row_by_key, parent, key, row)
               ? row
               : CT_NO_ROW;
}

ct_status ct_aggregator_fail_count(const ct_aggregator *aggregator, uint32_t row, ct_error *error)
{
    return ct_fail(error, CT_ERR_LIMIT, 0, "the count of the calls of \"%s\" passes 64 bits",
                   ct_aggregator_name(aggregator, row).data);
}

ct_status ct_aggregator_fail(const ct_aggregator *aggregator, ct_error *error)
{
    if (ct_aggregator_size(aggregator) == CT_NO_ROW) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the call paths pass a 32-bit count");
    }
    return ct_heap_fail(&aggregator->heap, error);
}

bool ct_aggregator_has_moments(const ct_aggregator *aggregator, uint32_t row)
{
    uint64_t calls = ct_aggregator_at(aggregator, row)->calls;
    return aggregator->options.has_moments && calls > 0 &&
           ct_aggregator_moments(aggregator, row)->count == calls;
}

void ct_aggregator_unlink(const ct_aggregator *aggregator)
{
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator); i++) {
        ct_aggregator_at(aggregator, i)->first_child = CT_NO_ROW;
        ct_aggregator_at(aggregator, i)->next_sibling = CT_NO_ROW;
    }
}

void ct_aggregator_link(const ct_aggregator *aggregator, uint32_t row)
{
    ct_aggregator_row *child = ct_aggregator_at(aggregator, row);
    if (child->parent != CT_NO_ROW) {
        ct_aggregator_row *parent = ct_aggregator_at(aggregator, child->parent);
        child->next_sibling = parent->first_child;
        parent->first_child = row;
    }
}

uint32_t ct_aggregator_next(const ct_aggregator *aggregator, uint32_t row)
{
    const ct_aggregator_row *at = ct_aggregator_at(aggregator, row);
    if (at->first_child != CT_NO_ROW) {
        return at->first_child;
    }
    while (at->next_sibling == CT_NO_ROW && at->parent != CT_NO_ROW) {
        at = ct_aggregator_at(aggregator, at->parent);
    }
    return at->next_sibling;
}
