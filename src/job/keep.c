#include "job/keep.h"

#include "core/store/packed/packed.h"
#include "core/store/packed/reading.h"
#include "query/sections.h"

enum {
    CHUNK_SIZE = 1 << 20
};

/* ---- As threads ------------------------------------------------------------------------------ */

ct_status ct_keep_threads(ct_spool *spool, const ct_scanned *scanned, bool is_outline,
                          const ct_extent *extents, ct_spooled *record, ct_error *error)
{
    const ct_tree *piece = scanned->piece->source.head;
    const ct_tree *whole = piece->lender ? piece->lender : piece;
    ct_buffer bytes = {.heap = spool->records.heap};
    ct_status status = CT_OK;
    if (scanned->opens_part && is_outline) {
        status = ct_write_outline(&bytes, whole, NULL, whole->thread_count, error);
    }
    if (scanned->opens_part && status == CT_OK) {
        ct_range head = is_outline ? (ct_range){bytes.data, bytes.size} : whole->head;
        status = ct_spool_write(spool, head.data, head.size, &record->head, error);
    }
    ct_spooled_thread *threads = ct_buffer_refill(&bytes, piece->thread_count, sizeof *threads);
    for (size_t i = 0; threads && i < piece->thread_count; i++) {
        threads[i] =
            (ct_spooled_thread){extents[i], piece->threads[i].key, piece->threads[i].node_count};
    }
    if (status == CT_OK) {
        status = threads ? ct_spool_write(spool, threads, bytes.size, &record->threads, error)
                         : ct_heap_fail(bytes.heap, error);
    }
    ct_buffer_free(&bytes);
    return status;
}

static ct_status keep_sections(ct_spool *spool, const ct_keeping *keeping,
                               const ct_scanned *scanned, ct_spooled *record, ct_error *error)
{
    ct_thread_source *source = &scanned->piece->source;
    ct_buffer list = {.heap = spool->records.heap};
    ct_extent *extents = ct_buffer_refill(&list, source->head->thread_count, sizeof *extents);
    if (!extents) {
        return ct_heap_fail(list.heap, error);
    }
    ct_status status = keeping->needs_start ? ct_find_first_start(source, error) : CT_OK;
    record->start = source->start;
    pthread_mutex_lock(&spool->lock);
    for (size_t i = 0; i < source->head->thread_count && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        extents[i] = (ct_extent){thread->file_offset, thread->section.size};
        if (!scanned->input->is_kept) {
            bool is_wanted = ct_selects_thread(keeping->selection, thread->key, thread->metadata);
            extents[i].size = is_wanted ? extents[i].size : 0;
            status = ct_scratch_append(&spool->scratch, thread->section.data,
                                       (size_t)extents[i].size, &extents[i].offset, error);
        }
    }
    pthread_mutex_unlock(&spool->lock);
    if (status == CT_OK) {
        status = ct_keep_threads(spool, scanned, false, extents, record, error);
    }
    ct_buffer_free(&list);
    return status;
}

/* ---- As a packed file ------------------------------------------------------------------------ */

ct_status ct_pack_place(ct_part_place place, const ct_piece_options *pieces,
                        const ct_save_options *options, ct_sink *sink, ct_error *error)
{
    ct_merged lone = {.parts = &place, .part_count = 1, .options = *pieces};
    ct_packing packing = {ct_write_plain_file, &lone.source, options, &lone.heap, 0};
    ct_status status = ct_open_merged(&lone, error);
    status = status == CT_OK ? ct_pack_part(&packing, sink, error) : status;
    ct_close_merged(&lone);
    return status;
}

static ct_status copy_contents(const ct_contents *contents, uint64_t offset, uint64_t end,
                               ct_sink *sink, ct_error *error)
{
    ct_buffer room = {.heap = contents->heap};
    ct_status status = CT_OK;
    for (; offset < end && status == CT_OK; offset += CHUNK_SIZE) {
        size_t size = (size_t)ct_u64_min(end - offset, CHUNK_SIZE);
        const uint8_t *bytes = NULL;
        status = ct_contents_read(contents, offset, size, &room, &bytes, error);
        status = status == CT_OK ? sink->write(sink, bytes, size, error) : status;
    }
    ct_buffer_free(&room);
    return status;
}

ct_status ct_copy_frames(const ct_reader *reader, ct_sink *sink, ct_error *error)
{
    const ct_contents *contents = ct_packed_contents(reader);
    ct_packed_frames all = ct_all_frames(contents);
    return copy_contents(contents, all.first->offset,
                         all.end[-1].offset + ct_frame_size(&all.end[-1]), sink, error);
}

typedef struct scratch_sink {
    ct_sink sink;
    ct_scratch *scratch;
} scratch_sink;

static ct_status append(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    return ct_scratch_append(((scratch_sink *)sink)->scratch, bytes, size, &(uint64_t){0}, error);
}

static ct_status spool_contents(ct_spool *spool, const ct_contents *contents, ct_extent *extent,
                                ct_error *error)
{
    scratch_sink sink = {{append}, &spool->scratch};
    pthread_mutex_lock(&spool->lock);
    *extent = (ct_extent){spool->scratch.size, contents->size};
    ct_status status = copy_contents(contents, 0, contents->size, &sink.sink, error);
    pthread_mutex_unlock(&spool->lock);
    return status;
}

/* Workers pack at the same time, so each has a scratch file of its own until it is done. */
static ct_status keep_packed(ct_spool *spool, const ct_keeping *keeping, const ct_scanned *scanned,
                             ct_extent *extent, ct_error *error)
{
    ct_heap *heap = spool->records.heap;
    const ct_piece_options *pieces = &scanned->piece->options;
    ct_scratch own;
    ct_scratch_open(&own, pieces->beside, heap);
    scratch_sink sink = {{append}, &own};
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, &sink.sink, heap, error);
    if (status == CT_OK) {
        ct_part_place place = {scanned->input->reader, 0};
        status = ct_pack_place(place, pieces, &keeping->packing, &file.sink, error);
    }
    status = ct_packed_file_close(&file, status, error);
    if (status == CT_OK) {
        ct_contents contents = {heap, &own, .descriptor = -1, .size = own.size};
        status = spool_contents(spool, &contents, extent, error);
    }
    ct_scratch_close(&own);
    return status;
}

ct_status ct_keep_piece(ct_spool *spool, const ct_keeping *keeping, const ct_scanned *scanned,
                        ct_spooled *record, ct_error *error)
{
    ct_job_source *input = scanned->input;
    const ct_reader *reader = input->reader;
    bool is_first = scanned->origin.number == 0;
    record->kept = input->is_kept && is_first ? ct_share_source(input) : NULL;
    if (reader->next_tree || (!reader->load && !input->is_kept && !keeping->packs)) {
        return keep_sections(spool, keeping, scanned, record, error);
    }
    if (input->is_kept || !is_first) {
        return CT_OK;
    }
    record->is_newly_packed = !ct_packed_contents(reader);
    return record->is_newly_packed
               ? keep_packed(spool, keeping, scanned, &record->packed, error)
               : spool_contents(spool, ct_packed_contents(reader), &record->packed, error);
}
