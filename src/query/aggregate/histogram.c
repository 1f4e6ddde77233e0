#include "query/aggregate/histogram.h"

#include "base/sort.h"

enum {
    PARTS_OF_A_PERCENT = 1000000
};

static size_t *list_of(const ct_tally *tally, uint32_t row)
{
    return (size_t *)ct_buffer_items(&tally->figures[CT_HISTOGRAMS]) + row;
}

static ct_bucket *bucket_at(const ct_tally *tally, size_t link)
{
    return link == 0 ? NULL : (ct_bucket *)ct_buffer_items(&tally->buckets) + (link - 1);
}

const ct_bucket *ct_first_bucket(const ct_tally *tally, uint32_t row)
{
    return bucket_at(tally, *list_of(tally, row));
}

const ct_bucket *ct_next_bucket(const ct_tally *tally, const ct_bucket *bucket)
{
    return bucket_at(tally, bucket->next);
}

bool ct_histogram_add(ct_tally *tally, uint32_t row, uint64_t duration, uint64_t count)
{
    uint64_t power = 1;
    for (; duration >= 1000; duration /= 10) {
        power *= 10;
    }
    ct_bucket bucket = {duration * power, count, *list_of(tally, row)};
    size_t link = ct_map_get(&tally->bucket_by_key, row, bucket.duration);
    if (link != CT_MAP_ABSENT) {
        bucket_at(tally, link)->count += count;
        return true;
    }
    if (!ct_buffer_append(&tally->buckets, &bucket, sizeof bucket)) {
        return false;
    }
    *list_of(tally, row) = tally->buckets.size / sizeof bucket;
    return ct_map_put(&tally->bucket_by_key, row, bucket.duration, *list_of(tally, row));
}

/* Leaves `sorted` empty unless the buckets hold all of the row's calls. */
static bool sort_buckets(const ct_tally *tally, uint32_t row, ct_buffer *sorted)
{
    uint64_t count = 0;
    sorted->size = 0;
    for (size_t link = *list_of(tally, row); link != 0; link = bucket_at(tally, link)->next) {
        ct_sort_entry entry = {bucket_at(tally, link)->duration, link};
        count += bucket_at(tally, link)->count;
        if (!ct_buffer_append(sorted, &entry, sizeof entry)) {
            return false;
        }
    }
    sorted->size = count == ct_tally_at(tally, row)->calls ? sorted->size : 0;
    return ct_sort_entries(ct_buffer_items(sorted), sorted->size / sizeof(ct_sort_entry), NULL,
                           NULL, sorted->heap);
}

static uint64_t find_percentile(const ct_tally *tally, uint32_t row, const ct_sort_entry *sorted,
                                double percent)
{
    const uint64_t whole = 100 * (uint64_t)PARTS_OF_A_PERCENT;
    const ct_moments *moments = ct_tally_moments(tally, row);
    uint64_t parts = (uint64_t)(percent * PARTS_OF_A_PERCENT + 0.5);
    uint64_t above = ct_part_of(moments->count, 0, whole - parts, whole);
    if (above == 0) {
        return moments->max;
    }
    for (uint64_t met = bucket_at(tally, sorted->item)->count; met < moments->count - above;) {
        sorted++;
        met += bucket_at(tally, sorted->item)->count;
    }
    return sorted->key > moments->min ? sorted->key : moments->min;
}

ct_percentile *ct_find_percentiles(ct_tally *tally, const double *percents, size_t count)
{
    ct_percentile *found =
        ct_tally_array(tally, ct_size_multiply(ct_tally_size(tally), count), sizeof *found);
    ct_buffer sorted = {.heap = &tally->heap};
    for (uint32_t row = 0; found && count > 0 && row < ct_tally_size(tally); row++) {
        found = sort_buckets(tally, row, &sorted) ? found : NULL;
        for (size_t i = 0; found && sorted.size > 0 && i < count; i++) {
            uint64_t duration = find_percentile(tally, row, ct_buffer_items(&sorted), percents[i]);
            found[row * count + i] = (ct_percentile){duration, true};
        }
    }
    ct_buffer_free(&sorted);
    return found;
}
