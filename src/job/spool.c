#include "job/spool.h"

#include "core/base/sort.h"

void ct_spool_open(ct_spool *spool, const char *beside, ct_heap *heap)
{
    *spool = (ct_spool){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .records.heap = heap,
        .prints.heap = heap,
        .places.heap = heap,
        .firsts.heap = heap,
        .readers.heap = heap,
    };
    ct_scratch_open(&spool->scratch, beside, heap);
}

void ct_spool_close(ct_spool *spool)
{
    ct_reader **readers = ct_buffer_items(&spool->readers);
    for (size_t i = 0; i < spool->readers.size / sizeof(ct_reader *); i++) {
        ct_close_reader(readers[i]);
    }
    for (size_t i = 0; i < ct_record_count(spool); i++) {
        ct_release_source(ct_record_at(spool, i)->kept);
    }
    ct_scratch_close(&spool->scratch);
    ct_buffer_free(&spool->records);
    ct_buffer_free(&spool->prints);
    ct_buffer_free(&spool->places);
    ct_buffer_free(&spool->firsts);
    ct_buffer_free(&spool->readers);
    pthread_mutex_destroy(&spool->lock);
}

/* The lock keeps these bytes out of a long stretch that another thread is writing. */
ct_status ct_spool_write(ct_spool *spool, const void *bytes, size_t size, ct_extent *extent,
                         ct_error *error)
{
    extent->size = size;
    pthread_mutex_lock(&spool->lock);
    ct_status status = ct_scratch_append(&spool->scratch, bytes, size, &extent->offset, error);
    pthread_mutex_unlock(&spool->lock);
    return status;
}

ct_status ct_spool_add(ct_spool *spool, const ct_spooled *record, const ct_buffer *prints,
                       ct_error *error)
{
    pthread_mutex_lock(&spool->lock);
    bool is_added = ct_buffer_reserve(&spool->records, sizeof *record) &&
                    ct_buffer_append(&spool->prints, prints->data, prints->size) &&
                    ct_buffer_append(&spool->records, record, sizeof *record);
    pthread_mutex_unlock(&spool->lock);
    return is_added ? CT_OK : ct_heap_fail(spool->records.heap, error);
}

/* Drops the records of the inputs that are marked or, without marks, of `input`. */
static void drop_records(ct_spool *spool, const bool *is_dropped, size_t input)
{
    size_t kept = 0;
    for (size_t i = 0; i < ct_record_count(spool); i++) {
        const ct_spooled *record = ct_record_at(spool, i);
        if (is_dropped ? is_dropped[record->origin.input] : record->origin.input == input) {
            ct_release_source(record->kept);
        } else {
            *ct_record_at(spool, kept++) = *record;
        }
    }
    spool->records.size = kept * sizeof(ct_spooled);
}

void ct_spool_forget(ct_spool *spool, size_t input)
{
    drop_records(spool, NULL, input);
    ct_forget_prints(&spool->prints, input);
}

static int compare_records(const void *a, const void *b)
{
    ct_origin first = ((const ct_spooled *)a)->origin;
    ct_origin second = ((const ct_spooled *)b)->origin;
    return ct_comes_before(second, first) - ct_comes_before(first, second);
}

ct_status ct_spool_settle(ct_spool *spool, const bool *is_duplicate, ct_error *error)
{
    ct_heap *heap = spool->records.heap;
    drop_records(spool, is_duplicate, 0);
    ct_buffer_free(&spool->prints);
    bool is_sorted = ct_sort_items(spool->records.data, ct_record_count(spool), sizeof(ct_spooled),
                                   compare_records, heap);
    return is_sorted ? CT_OK : ct_heap_fail(heap, error);
}
