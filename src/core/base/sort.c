/* A stable merge sort. It sorts runs of eight entries by insertion, and merges equal-sized runs as
 * soon as two exist. Traces are mostly in order already, so a merge first checks whether the two
 * runs overlap at all, and then moves only the entries that do. */
#include "core/base/sort.h"

#include "core/base/bytes.h"
#include "core/base/compiler.h"

enum {
    SHORT_RUN = 8
};

typedef struct sorter {
    ct_tie_breaker *precedes;
    const void *context;
    ct_sort_entry *spare;
} sorter;

static CT_ALWAYS_INLINE bool entry_is_before(const sorter *sort, const ct_sort_entry *a,
                                             const ct_sort_entry *b)
{
    if (CT_UNLIKELY(a->key == b->key)) {
        return sort->precedes && sort->precedes(sort->context, a->item, b->item);
    }
    return a->key < b->key;
}

static void sort_short_run(const sorter *sort, ct_sort_entry *run, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        ct_sort_entry entry = run[i];
        size_t at = i;
        for (; at > 0 && entry_is_before(sort, &entry, &run[at - 1]); at--) {
            run[at] = run[at - 1];
        }
        run[at] = entry;
    }
}

/* The first entry of a sorted run that `entry` comes before, or the run's end. */
static ct_sort_entry *first_entry_after(const sorter *sort, const ct_sort_entry *entry,
                                        ct_sort_entry *first, ct_sort_entry *end)
{
    while (first < end) {
        ct_sort_entry *middle = first + (end - first) / 2;
        if (entry_is_before(sort, entry, middle)) {
            end = middle;
        } else {
            first = middle + 1;
        }
    }
    return first;
}

/* Merges two neighbouring runs, and moves only the part where they interleave. */
static void merge_runs(const sorter *sort, ct_sort_entry *first, ct_sort_entry *right,
                       const ct_sort_entry *end)
{
    if (!entry_is_before(sort, right, right - 1)) {
        return;
    }
    /* The left run's entries before `out` are in place already. The rest move to `spare`. */
    ct_sort_entry *out = first_entry_after(sort, right, first, right);
    const ct_sort_entry *left = sort->spare;
    const ct_sort_entry *left_end = left + (right - out);
    memcpy(sort->spare, out, (size_t)(right - out) * sizeof *out);
    while (left < left_end && right < end) {
        /* Arithmetic in place of a branch, which shuffled input would mispredict half the time. */
        bool takes_right = entry_is_before(sort, right, left);
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    memcpy(out, left, (size_t)(left_end - left) * sizeof *out);
}

bool ct_sort_entries(ct_sort_entry *entries, size_t count, ct_tie_breaker *precedes,
                     const void *context, ct_heap *heap)
{
    size_t spare_size = count * sizeof *entries;
    sorter sort = {precedes, context, ct_heap_allocate(heap, spare_size)};
    if (!sort.spare) {
        return false;
    }
    /* Runs merge as the digits of a binary counter carry, so each is still in the cache. */
    for (size_t start = 0; start < count; start += SHORT_RUN) {
        size_t end = ct_size_min(start + SHORT_RUN, count);
        sort_short_run(&sort, entries + start, end - start);
        /* The entries from `merged` to `end` are one sorted run. Before them lies one sorted run
         * for each bit that is set in `merged`: for 24, a run of 16 and then one of 8. A run of
         * equal width is merged in, and at the end of the input all are. */
        size_t merged = start;
        for (size_t width = SHORT_RUN; merged > 0; width *= 2) {
            if (merged & width) {
                merge_runs(&sort, entries + merged - width, entries + merged, entries + end);
                merged -= width;
            } else if (end < count) {
                break;
            }
        }
    }
    ct_heap_release(heap, sort.spare, spare_size);
    return true;
}

typedef struct item_list {
    const uint8_t *items;
    size_t item_size;
    ct_comparer *compare;
} item_list;

static bool item_precedes(const void *context, size_t a, size_t b)
{
    const item_list *list = context;
    return list->compare(list->items + a * list->item_size, list->items + b * list->item_size) < 0;
}

bool ct_sort_items(void *items, size_t count, size_t item_size, ct_comparer *compare, ct_heap *heap)
{
    size_t size = ct_size_multiply(count, sizeof(ct_sort_entry) + item_size);
    ct_sort_entry *order = ct_heap_allocate(heap, size);
    if (!order) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        /* All keys are 0, so the tie breaker, which calls `compare`, decides the whole order. */
        order[i] = (ct_sort_entry){.item = i};
    }
    uint8_t *unsorted = (uint8_t *)(order + count);
    ct_put_bytes(unsorted, items, count * item_size);

    item_list list = {unsorted, item_size, compare};
    bool is_sorted = ct_sort_entries(order, count, item_precedes, &list, heap);
    for (size_t i = 0; is_sorted && i < count; i++) {
        memcpy((uint8_t *)items + i * item_size, unsorted + order[i].item * item_size, item_size);
    }
    ct_heap_release(heap, order, size);
    return is_sorted;
}
