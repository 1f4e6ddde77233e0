#include "query/aggregate/histogram.h"

#include "core/base/hash.h"
#include "core/base/sort.h"

enum {
    PARTS_OF_A_PERCENT = 1000000,
    FIRST_SLOT_COUNT = 4096
};

static size_t *list_of(const ct_aggregator *aggregator, uint32_t row)
{
    return (size_t *)ct_buffer_items(&aggregator->figures[CT_HISTOGRAMS]) + row;
}

static ct_bucket *bucket_at(const ct_aggregator *aggregator, size_t link)
{
    return link == 0 ? NULL : (ct_bucket *)ct_buffer_items(&aggregator->buckets) + (link - 1);
}

const ct_bucket *ct_first_bucket(const ct_aggregator *aggregator, uint32_t row)
{
    return bucket_at(aggregator, *list_of(aggregator, row));
}

const ct_bucket *ct_next_bucket(const ct_aggregator *aggregator, const ct_bucket *bucket)
{
    return bucket_at(aggregator, bucket->next);
}

/* Every call looks its bucket up, so the buckets are chained in a table of their own. It is far
 * smaller than a ct_map, and so stays in the cache. */
static CT_ALWAYS_INLINE uint32_t *slot_of(const ct_aggregator *aggregator, uint32_t row,
                                          uint64_t duration)
{
    size_t mask = aggregator->bucket_slots.size / sizeof(uint32_t) - 1;
    uint32_t *slots = ct_buffer_items(&aggregator->bucket_slots);
    return &slots[ct_hash_pair(row, duration, aggregator->bucket_seed) & mask];
}

static bool grow_slots(ct_aggregator *aggregator)
{
    ct_buffer *slots = &aggregator->bucket_slots;
    size_t more = ct_size_max(slots->size, FIRST_SLOT_COUNT * sizeof(uint32_t));
    if (!ct_buffer_push(slots, more)) {
        return false;
    }
    memset(slots->data, 0, slots->size);
    for (uint32_t link = 1; link <= aggregator->buckets.size / sizeof(ct_bucket); link++) {
        ct_bucket *bucket = bucket_at(aggregator, link);
        uint32_t *slot = slot_of(aggregator, bucket->row, bucket->duration);
        bucket->next_in_slot = *slot;
        *slot = link;
    }
    return true;
}

bool ct_histogram_add(ct_aggregator *aggregator, uint32_t row, uint64_t duration, uint64_t count)
{
    uint64_t power = 1;
    for (; duration >= 1000; duration /= 10) {
        power *= 10;
    }
    duration *= power;
    size_t bucket_count = aggregator->buckets.size / sizeof(ct_bucket);
    if (2 * bucket_count >= aggregator->bucket_slots.size / sizeof(uint32_t) &&
        !grow_slots(aggregator)) {
        return false;
    }
    uint32_t *slot = slot_of(aggregator, row, duration);
    for (ct_bucket *at = bucket_at(aggregator, *slot); at;
         at = bucket_at(aggregator, at->next_in_slot)) {
        if (at->duration == duration && at->row == row) {
            at->count += count;
            return true;
        }
    }
    ct_bucket *added =
        bucket_count < UINT32_MAX - 1 ? ct_buffer_push(&aggregator->buckets, sizeof *added) : NULL;
    if (added) {
        *added = (ct_bucket){duration, count, *list_of(aggregator, row), row, *slot};
        *slot = (uint32_t)bucket_count + 1;
        *list_of(aggregator, row) = *slot;
    }
    return added != NULL;
}

/* Leaves `sorted` empty unless the buckets hold all of the row's calls. */
static bool sort_buckets(const ct_aggregator *aggregator, uint32_t row, ct_buffer *sorted)
{
    uint64_t count = 0;
    sorted->size = 0;
    for (size_t link = *list_of(aggregator, row); link != 0;
         link = bucket_at(aggregator, link)->next) {
        ct_sort_entry entry = {bucket_at(aggregator, link)->duration, link};
        count += bucket_at(aggregator, link)->count;
        if (!ct_buffer_append(sorted, &entry, sizeof entry)) {
            return false;
        }
    }
    sorted->size = count == ct_aggregator_at(aggregator, row)->calls ? sorted->size : 0;
    return ct_sort_entries(ct_buffer_items(sorted), sorted->size / sizeof(ct_sort_entry), NULL,
                           NULL, sorted->heap);
}

static uint64_t find_percentile(const ct_aggregator *aggregator, uint32_t row,
                                const ct_sort_entry *sorted, double percent)
{
    const uint64_t whole = 100 * (uint64_t)PARTS_OF_A_PERCENT;
    const ct_moments *moments = ct_aggregator_moments(aggregator, row);
    uint64_t parts = (uint64_t)(percent * PARTS_OF_A_PERCENT + 0.5);
    uint64_t above = ct_part_of(moments->count, 0, whole - parts, whole);
    if (above == 0) {
        return moments->max;
    }
    for (uint64_t met = bucket_at(aggregator, sorted->item)->count; met < moments->count - above;) {
        sorted++;
        met += bucket_at(aggregator, sorted->item)->count;
    }
    return sorted->key > moments->min ? sorted->key : moments->min;
}

ct_percentile *ct_find_percentiles(ct_aggregator *aggregator, const double *percents, size_t count)
{
    ct_percentile *found = ct_aggregator_array(
        aggregator, ct_size_multiply(ct_aggregator_size(aggregator), count), sizeof *found);
    ct_buffer sorted = {.heap = &aggregator->heap};
    for (uint32_t row = 0; found && count > 0 && row < ct_aggregator_size(aggregator); row++) {
        found = sort_buckets(aggregator, row, &sorted) ? found : NULL;
        for (size_t i = 0; found && sorted.size > 0 && i < count; i++) {
            uint64_t duration =
                find_percentile(aggregator, row, ct_buffer_items(&sorted), percents[i]);
            found[row * count + i] = (ct_percentile){duration, true};
        }
    }
    ct_buffer_free(&sorted);
    return found;
}
