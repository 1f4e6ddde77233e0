/* Reading the parts of a spool back. */
#include "core/base/error.h"
#include "core/io/file.h"
#include "job/spool.h"

#include <errno.h>

/* The reader of one part that was spooled as a head and threads. */
typedef struct spool_reader {
    ct_reader reader;
    ct_spool *spool;
    const ct_spooled *first;
    const char *weight;
} spool_reader;

static const ct_spooled *end_of_part(const ct_spool *spool, const ct_spooled *first)
{
    const ct_spooled *end = first;
    while (end != ct_record_at(spool, ct_record_count(spool)) &&
           end->origin.input == first->origin.input && end->origin.part == first->origin.part) {
        end++;
    }
    return end;
}

static ct_status fetch(ct_spool *spool, const ct_spooled *record, ct_extent extent,
                       ct_buffer *bytes, ct_error *error)
{
    extent.offset += record->base;
    return ct_scratch_fetch(&spool->scratch, extent, bytes, error);
}

ct_status ct_spool_list_threads(ct_spool *spool, const ct_spooled *first, ct_buffer *threads,
                                ct_error *error)
{
    ct_status status = CT_OK;
    const ct_spooled *end = end_of_part(spool, first);
    for (const ct_spooled *record = first; record != end && status == CT_OK; record++) {
        size_t i = threads->size / sizeof(ct_spooled_thread);
        status = fetch(spool, record, record->threads, threads, error);
        for (; status == CT_OK && i < threads->size / sizeof(ct_spooled_thread); i++) {
            ((ct_spooled_thread *)ct_buffer_items(threads))[i].bytes.offset += record->base;
        }
    }
    return status;
}

/* A piece is threads whose bytes lie in a row. */
static bool list_pieces(ct_part *part, const ct_spooled_thread *threads)
{
    ct_tree *head = part->owned;
    ct_piece_range range = {.most_time = UINT64_MAX};
    for (; range.end < head->thread_count; range.end++) {
        const ct_spooled_thread *own = &threads[range.end];
        bool follows = range.end == range.first ||
                       (range.stored_size < part->reader->piece_size &&
                        (own->bytes.size == 0) == (range.stored_size == 0) &&
                        own->bytes.offset == threads[range.first].bytes.offset + range.stored_size);
        if (!follows && !ct_buffer_append(&part->ranges, &range, sizeof range)) {
            return false;
        }
        range.first = follows ? range.first : range.end;
        range.stored_size = (follows ? range.stored_size : 0) + own->bytes.size;
        ct_thread *thread = &head->threads[range.end];
        thread->key = own->key;
        thread->node_count = own->node_count;
        thread->section.size = ct_size_from_u64(own->bytes.size);
        thread->file_offset = own->bytes.offset;
    }
    return ct_buffer_append(&part->ranges, &range, sizeof range);
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    (void)number;
    const spool_reader *self = (const spool_reader *)reader;
    ct_buffer bytes = {.heap = &reader->heap};
    ct_status status = fetch(self->spool, self->first, self->first->head, &bytes, error);
    status = status == CT_OK ? ct_adopt_head(&bytes, &part->owned, error) : status;
    part->head = part->owned;
    if (status == CT_OK) {
        status = ct_spool_list_threads(self->spool, self->first, &bytes, error);
    }
    if (status == CT_OK && !list_pieces(part, ct_buffer_items(&bytes))) {
        status = ct_heap_fail(&reader->heap, error);
    }
    ct_buffer_free(&bytes);
    ct_query_counts counts = {0};
    const ct_spooled *end = end_of_part(self->spool, self->first);
    for (const ct_spooled *record = self->first; record != end; record++) {
        ct_join_first_start(&part->start, record->start);
        ct_add_query_counts(&counts, &record->counts);
    }
    if (status != CT_OK || !ct_must_weigh(part->head, self->weight)) {
        return status;
    }

    /* A part in which nothing weighs has no say in the unit of the merge. */
    for (size_t i = 0; i < part->head->thread_count && counts.weighing.found == 0; i++) {
        part->owned->threads[i].node_count = 0;
    }
    return ct_weigh_head(part->owned, self->weight, (unsigned)counts.scale, error);
}

static ct_status load(ct_piece *piece, ct_error *error)
{
    const spool_reader *self = (const spool_reader *)piece->part->reader;
    size_t size = ct_size_from_u64(piece->range.stored_size);
    uint64_t offset = size > 0 ? piece->tree->threads->file_offset : 0;
    ct_buffer sections = {.heap = &piece->heap};
    if (!ct_buffer_set_capacity(&sections, ct_size_add(size, 1))) {
        return ct_heap_fail(sections.heap, error);
    }
    sections.size = size;
    ct_status status = CT_OK;
    if (!self->first->kept) {
        status = ct_scratch_read(&self->spool->scratch, offset, sections.data, size, error);
    } else if (!ct_file_read_at(self->first->kept->descriptor, sections.data, size, offset)) {
        status = ct_fail_system(error, errno, "read");
    }
    status = status == CT_OK ? ct_fill_piece(piece, &sections, error) : status;
    ct_buffer_free(&sections);
    return status;
}

/* Whatever it returns, close `*reader`. */
static ct_status open_reader(const spool_reader *model, ct_reader **reader, ct_error *error)
{
    ct_spool *spool = model->spool;
    const ct_spooled *first = model->first;
    ct_load_options options = {&spool->records.heap->allocator, .max_memory = SIZE_MAX};
    if (first->packed.size > 0) {
        ct_extent file = {first->base + first->packed.offset, first->packed.size};
        return ct_open_packed_extent(&spool->scratch, file, &options, reader, error);
    }
    ct_status status = ct_new_reader(sizeof(spool_reader), &options, reader, error);
    if (status == CT_OK) {
        spool_reader *made = (spool_reader *)*reader;
        made->reader.piece_size = model->reader.piece_size;
        made->reader.part_count = 1;
        made->reader.open_part = open_part;
        made->reader.load = load;
        made->spool = spool;
        made->first = first;
        made->weight = model->weight;
    }
    return status;
}

static ct_status add_reader(const spool_reader *model, ct_error *error)
{
    ct_spool *spool = model->spool;
    const ct_spooled *first = model->first;
    ct_reader *reader = first->kept ? first->kept->reader : NULL;
    if (!reader) {
        ct_reader **owned = ct_buffer_push(&spool->readers, sizeof(ct_reader *));
        if (!owned) {
            return ct_heap_fail(spool->readers.heap, error);
        }
        ct_status status = open_reader(model, owned, error);
        if (status != CT_OK) {
            return status;
        }
        reader = *owned;
        reader->path = model->reader.path;
    }
    for (size_t i = 0; i < reader->part_count; i++) {
        if (!ct_buffer_append(&spool->places, &(ct_part_place){reader, i}, sizeof(ct_part_place)) ||
            !ct_buffer_append(&spool->firsts, &first, sizeof(const ct_spooled *))) {
            return ct_heap_fail(spool->places.heap, error);
        }
    }
    return CT_OK;
}

ct_status ct_spool_open_parts(ct_spool *spool, const ct_inputs *inputs, const char *weight,
                              size_t piece_size, ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_record_count(spool) && status == CT_OK; i++) {
        const ct_spooled *record = ct_record_at(spool, i);
        const char *path = ct_inputs_path(inputs, (size_t)record->origin.input);
        if (record->kept || record->packed.size > 0 || record->head.size > 0) {
            spool_reader model = {{.path = path, .piece_size = piece_size}, spool, record, weight};
            status = add_reader(&model, error);
        }
    }
    return status;
}
