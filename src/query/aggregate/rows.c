#include "query/aggregate/rows.h"

#include "core/base/error.h"
#include "core/base/hash.h"

enum {
    /* Most rows have few children, which lie close together: a list finds them sooner than a map.
     */
    MOST_LISTED_CHILDREN = 8
};

void ct_rows_init(ct_tally *tally, const ct_heap *like, const ct_tally_options *options)
{
    ct_heap *heap = &tally->heap;
    *tally = (ct_tally){.options = *options,
                        .row_by_key.heap = heap,
                        .rows.heap = heap,
                        .spreads.heap = heap,
                        .buckets.heap = heap,
                        .bucket_slots.heap = heap,
                        .bucket_seed = ct_hash_seed(tally),
                        .group_by_key.heap = heap,
                        .arena.heap = heap};
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        tally->figures[kind].heap = heap;
    }
    if (options->calls.by == CT_BY_DEFAULT) {
        tally->options.calls.by = CT_BY_ALL;
    }
    ct_heap_init(heap, &like->allocator, like->limit);
    ct_string_table_init(&tally->names, heap);
}

void ct_tally_free(ct_tally *tally)
{
    ct_string_table_free(&tally->names);
    ct_map_free(&tally->row_by_key);
    ct_buffer_free(&tally->rows);
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        ct_buffer_free(&tally->figures[kind]);
    }
    ct_buffer_free(&tally->spreads);
    ct_buffer_free(&tally->buckets);
    ct_buffer_free(&tally->bucket_slots);
    ct_map_free(&tally->group_by_key);
    ct_arena_free(&tally->arena);
}

void ct_tally_clear(ct_tally *tally)
{
    tally->rows.size = 0;
    tally->buckets.size = 0;
    for (size_t kind = 0; kind < CT_FIGURE_KINDS; kind++) {
        tally->figures[kind].size = 0;
    }
    ct_map_free(&tally->row_by_key);
    tally->bucket_slots.size = 0;
    tally->notes = (ct_tally_notes){0};
}

uint32_t ct_tally_intern(ct_tally *tally, ct_string text, ct_error *error)
{
    const ct_interned *string = NULL;
    if (error->status == CT_OK) {
        ct_string_table_intern(&tally->names, text, &string, error);
    }
    return string ? string->id : 0;
}

void *ct_tally_array(ct_tally *tally, size_t count, size_t item_size)
{
    size_t size = ct_size_multiply(count, item_size);
    void *array = ct_arena_allocate(&tally->arena, size);
    return array ? memset(array, 0, size) : NULL;
}

static bool push_figures(ct_tally *tally, ct_figure_kind kind, size_t count, size_t item_size)
{
    if (count == 0) {
        return true;
    }
    size_t size = ct_size_multiply(count, item_size);
    void *items = ct_buffer_push(&tally->figures[kind], size);
    return items && memset(items, 0, size);
}

uint32_t ct_tally_add_row(ct_tally *tally, uint32_t parent, uint32_t name, uint32_t thread)
{
    const ct_tally_options *options = &tally->options;
    uint32_t row = ct_tally_size(tally);
    if (row == CT_NO_ROW ||
        !push_figures(tally, CT_MOMENTS, options->has_moments, sizeof(ct_moments)) ||
        !push_figures(tally, CT_SPREADS, options->has_spreads, sizeof(uint64_t)) ||
        !push_figures(tally, CT_AMOUNTS, options->calls.sum_count, sizeof(ct_amount)) ||
        !push_figures(tally, CT_METRICS, tally->metric_count, sizeof(ct_metric)) ||
        !push_figures(tally, CT_HISTOGRAMS, options->has_histograms, sizeof(size_t)) ||
        !push_figures(tally, CT_BUSY, options->has_busy, sizeof(ct_sum)) ||
        !ct_buffer_push(&tally->rows, sizeof(ct_tally_row))) {
        return CT_NO_ROW;
    }
    *ct_tally_at(tally, row) = (ct_tally_row){
        .name = name,
        .category = CT_NO_CATEGORY,
        .thread = thread,
        .depth = parent == CT_NO_ROW ? 0 : ct_tally_at(tally, parent)->depth + 1,
        .parent = parent,
        .first_child = CT_NO_ROW,
        .next_sibling = CT_NO_ROW,
    };
    return row;
}

uint32_t ct_tally_row_for(ct_tally *tally, uint32_t parent, uint32_t name, uint32_t thread)
{
    size_t listed = 0;
    for (uint32_t child = ct_tally_at(tally, parent)->first_child; child != CT_NO_ROW; listed++) {
        const ct_tally_row *row = ct_tally_at(tally, child);
        if (row->name == name && row->thread == thread) {
            return child;
        }
        child = row->next_sibling;
    }
    bool is_listed = listed < MOST_LISTED_CHILDREN;
    uint64_t key = (uint64_t)thread << 32 | name;
    size_t found = is_listed ? CT_MAP_ABSENT : ct_map_get(&tally->row_by_key, parent, key);
    if (found != CT_MAP_ABSENT) {
        return (uint32_t)found;
    }
    uint32_t row = ct_tally_add_row(tally, parent, name, thread);
    if (row != CT_NO_ROW && is_listed) {
        ct_tally_link(tally, row);
    }
    return row == CT_NO_ROW || is_listed || ct_map_put(&tally->row_by_key, parent, key, row)
               ? row
               : CT_NO_ROW;
}

ct_status ct_tally_fail_count(const ct_tally *tally, uint32_t row, ct_error *error)
{
    return ct_fail(error, CT_ERR_LIMIT, 0, "the count of the calls of \"%s\" passes 64 bits",
                   ct_tally_name(tally, row).data);
}

ct_status ct_tally_fail(const ct_tally *tally, ct_error *error)
{
    if (ct_tally_size(tally) == CT_NO_ROW) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the call paths pass a 32-bit count");
    }
    return ct_heap_fail(&tally->heap, error);
}

bool ct_tally_has_moments(const ct_tally *tally, uint32_t row)
{
    uint64_t calls = ct_tally_at(tally, row)->calls;
    return tally->options.has_moments && calls > 0 && ct_tally_moments(tally, row)->count == calls;
}

void ct_tally_unlink(const ct_tally *tally)
{
    for (uint32_t i = 0; i < ct_tally_size(tally); i++) {
        ct_tally_at(tally, i)->first_child = CT_NO_ROW;
        ct_tally_at(tally, i)->next_sibling = CT_NO_ROW;
    }
}

void ct_tally_link(const ct_tally *tally, uint32_t row)
{
    ct_tally_row *child = ct_tally_at(tally, row);
    if (child->parent != CT_NO_ROW) {
        ct_tally_row *parent = ct_tally_at(tally, child->parent);
        child->next_sibling = parent->first_child;
        parent->first_child = row;
    }
}

uint32_t ct_tally_next(const ct_tally *tally, uint32_t row)
{
    const ct_tally_row *at = ct_tally_at(tally, row);
    if (at->first_child != CT_NO_ROW) {
        return at->first_child;
    }
    while (at->next_sibling == CT_NO_ROW && at->parent != CT_NO_ROW) {
        at = ct_tally_at(tally, at->parent);
    }
    return at->next_sibling;
}
