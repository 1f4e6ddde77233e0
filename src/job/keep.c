/* A job reads its inputs in *pieces* of a few threads. Their merge cannot be planned until the last
 * input has been read, since any input may bring a finer unit or a clashing pid. Until then the
 * pieces wait in the *spool*, which is a record of each in memory and their bytes in a scratch
 * file. This file puts a piece there, in one of three forms:
 *
 *     the input is                              the scratch file gets
 *     ---------------------------------------   ---------------------------------------------------
 *     1. still open, and can be read again      nothing
 *     2. a packed file, a journal, or a tree    the whole input as a packed file, with its first
 *        that the pass wants packed             piece
 *     3. a plain file or any other tree, or     the head of each part, and for each piece a list of
 *        only its sums are wanted               its threads, with each thread's section or sums
 *
 * A *part* is one tree of an input; only a packed file has several. A report mostly needs just the
 * *sums*, which are each thread's calls added up. A plain file that stays open has form 3 too, but
 * its list points into the file itself. spool.c reads all of these back.
 *
 * A *job* is the work of one public call on a list of input files. A *pass* is one reading of that
 * list. A tree's *head* is its strings, its metadata and its list of threads, without the calls. A
 * *section* is the stored bytes of one thread's calls. A *plain* file is an uncompressed .ct file.
 * A *packed* file is a compressed .ctz file. A *journal* is the file to which a running program
 * writes its calls as they happen, so that they survive a crash. An *extent* is an offset and a
 * size. */
#include "core/store/packed/packed.h"
#include "core/store/packed/reading.h"
#include "job/job.h"
#include "query/sections.h"

enum {
    COPY_SIZE = 1 << 20
};

/* ---- As threads ------------------------------------------------------------------------------ */

/* Appends bytes to the scratch file. Another worker may be writing several blocks that must lie
 * together, and the lock keeps these bytes from landing between them. */
static ct_status put_aside(ct_spool *spool, const void *bytes, size_t size, ct_extent *extent,
                           ct_error *error)
{
    extent->size = size;
    pthread_mutex_lock(&spool->lock);
    ct_status status = ct_scratch_append(&spool->scratch, bytes, size, &extent->offset, error);
    pthread_mutex_unlock(&spool->lock);
    return status;
}

static bool wants_thread(const ct_pass *pass, const ct_thread *thread)
{
    return pass->query.reads_all ||
           ct_selects_thread(&pass->query.selection, thread->key, thread->metadata);
}

/* Sets `extents` to where each thread's section lies: in the input if that stays open, and else in
 * the scratch file, to which this copies the sections of the wanted threads. */
static ct_status keep_sections(ct_pass *pass, const ct_scanned *scanned, ct_extent *extents,
                               ct_spooled *kept, ct_error *error)
{
    ct_thread_source *source = &scanned->piece->source;
    ct_status status = pass->keeping.needs_start ? ct_find_first_start(source, error) : CT_OK;
    kept->start = source->start;
    pthread_mutex_lock(&pass->spool.lock); /* so that they can be read back as one */
    for (size_t i = 0; i < source->head->thread_count && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        extents[i] = (ct_extent){thread->file_offset, thread->section.size};
        if (!scanned->input->stays_open) {
            extents[i].size = wants_thread(pass, thread) ? extents[i].size : 0;
            status = ct_scratch_append(&pass->spool.scratch, thread->section.data,
                                       (size_t)extents[i].size, &extents[i].offset, error);
        }
    }
    pthread_mutex_unlock(&pass->spool.lock);
    return status;
}

/* What a worker needs to add pieces up. It lasts from piece to piece, since the pieces of one file
 * share their strings, and the matcher remembers what its patterns said of those. */
typedef struct summing_worker {
    ct_matcher matcher;
    ct_accumulator accumulator;
} summing_worker;

void ct_end_keeping_worker(ct_scanned *scanned)
{
    summing_worker *worker = scanned->worker_state;
    ct_matcher_free(&worker->matcher);
    ct_accumulator_free(&worker->accumulator);
    ct_heap_release(&scanned->pass->job->heap, worker, sizeof *worker);
}

static ct_status start_worker(ct_pass *pass, ct_scanned *scanned, ct_error *error)
{
    ct_heap *heap = &pass->job->heap;
    summing_worker *worker = ct_heap_allocate(heap, sizeof *worker);
    if (!worker) {
        return ct_heap_fail(heap, error);
    }
    scanned->worker_state = worker;
    ct_accumulator_init(&worker->accumulator, pass->keeping.sums, heap, &pass->spool.scratch);
    return ct_matcher_init(&worker->matcher, &pass->query.selection, heap, error);
}

/* Sets the threads' `extents` to their sums. A piece with no wanted thread is not even loaded. */
static ct_status keep_sums(ct_pass *pass, ct_scanned *scanned, ct_extent *extents, ct_spooled *kept,
                           ct_error *error)
{
    ct_thread_source *source = &scanned->piece->source;
    bool is_wanted = source->head->thread_count == 0;
    for (size_t i = 0; i < source->head->thread_count && !is_wanted; i++) {
        is_wanted = wants_thread(pass, &source->head->threads[i]);
    }
    if (!is_wanted) {
        return CT_OK;
    }
    ct_status status = ct_load_piece(scanned->piece, error);
    status =
        status == CT_OK && !scanned->worker_state ? start_worker(pass, scanned, error) : status;
    summing_worker *worker = scanned->worker_state;
    if (status != CT_OK || !worker) {
        return status;
    }
    ct_selected selected = {0};
    if (ct_changes_tree(&pass->query, source->head)) {
        status = ct_open_selected(&selected, source, &pass->query, &worker->matcher, error);
        source = &selected.source;
    }
    if (status == CT_OK) {
        ct_reading reading = ct_reading_of_all(source, pass->pieces.scan_options);

        /* The accumulator writes each thread's sums to the scratch file, and notes here where
         * they lie. */
        worker->accumulator.extents = extents;
        status = source->read(source, &reading, &worker->accumulator.sink, error);
    }
    kept->counts = selected.counts;
    ct_close_selected(&selected);
    return status;
}

/* Puts the head of the piece's part in the scratch file. A piece may borrow that head from another
 * tree, its `lender`. Sums carry their own strings, so for them an *outline* is enough, which is a
 * head with only the metadata. */
static ct_status keep_head(ct_pass *pass, const ct_tree *piece, ct_extent *extent, ct_error *error)
{
    const ct_tree *whole = piece->lender ? piece->lender : piece;
    if (!pass->keeping.sums) {
        return put_aside(&pass->spool, whole->head.data, whole->head.size, extent, error);
    }
    ct_buffer outline = {.heap = &pass->job->heap};
    ct_status status = ct_write_outline(&outline, whole, NULL, whole->thread_count, error);
    status = status == CT_OK ? put_aside(&pass->spool, outline.data, outline.size, extent, error)
                             : status;
    ct_buffer_free(&outline);
    return status;
}

/* Keeps a piece in form 3 of the table at the top. */
static ct_status keep_threads(ct_pass *pass, ct_scanned *scanned, ct_spooled *kept, ct_error *error)
{
    const ct_tree *head = scanned->piece->source.head;
    ct_scope scope;
    ct_scope_open(&scope, &pass->job->heap);
    ct_extent *extents = ct_scope_allocate(&scope, head->thread_count, sizeof *extents);
    ct_spooled_thread *threads = ct_scope_allocate(&scope, head->thread_count, sizeof *threads);
    if (extents && threads &&
        ct_scope_check(&scope, pass->keeping.sums
                                   ? keep_sums(pass, scanned, extents, kept, &scope.error)
                                   : keep_sections(pass, scanned, extents, kept, &scope.error)) &&
        (!scanned->opens_part ||
         ct_scope_check(&scope, keep_head(pass, head, &kept->head, &scope.error)))) {
        for (size_t i = 0; i < head->thread_count; i++) {
            threads[i] =
                (ct_spooled_thread){extents[i], head->threads[i].key, head->threads[i].node_count};
        }
        size_t size = head->thread_count * sizeof *threads;
        ct_scope_check(&scope,
                       put_aside(&pass->spool, threads, size, &kept->threads, &scope.error));
    }
    return ct_scope_close(&scope, error);
}

/* ---- As a packed file ------------------------------------------------------------------------ */

/* Writes a part as a plain file, packed to be one part of a packed file. */
static ct_status pack_part(ct_part_ref part, const ct_piece_options *pieces,
                           const ct_save_options *options, ct_sink *sink, ct_error *error)
{
    ct_merged lone = {.parts = &part, .part_count = 1, .options = *pieces};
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
    for (; offset < end && status == CT_OK; offset += COPY_SIZE) {
        size_t size = (size_t)ct_u64_min(end - offset, COPY_SIZE);
        const uint8_t *bytes = NULL;
        status = ct_contents_read(contents, offset, size, &room, &bytes, error);
        status = status == CT_OK ? sink->write(sink, bytes, size, error) : status;
    }
    ct_buffer_free(&room);
    return status;
}

typedef struct scratch_sink {
    ct_sink sink;
    ct_scratch *scratch;
} scratch_sink;

static ct_status write_to_scratch(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    return ct_scratch_append(((scratch_sink *)sink)->scratch, bytes, size, &(uint64_t){0}, error);
}

static ct_status keep_packed_file(ct_spool *spool, const ct_contents *contents, ct_extent *extent,
                                  ct_error *error)
{
    scratch_sink sink = {{write_to_scratch}, &spool->scratch};
    pthread_mutex_lock(&spool->lock);
    *extent = (ct_extent){spool->scratch.size, contents->size};
    ct_status status = copy_contents(contents, 0, contents->size, &sink.sink, error);
    pthread_mutex_unlock(&spool->lock);
    return status;
}

/* Workers pack at the same time, so each has a scratch file of its own until it is done. */
static ct_status pack_and_keep(ct_pass *pass, const ct_scanned *scanned, ct_extent *extent,
                               ct_error *error)
{
    ct_heap *heap = &pass->job->heap;
    ct_scratch own;
    ct_scratch_open(&own, pass->job->output, heap);
    scratch_sink sink = {{write_to_scratch}, &own};
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, &sink.sink, heap, error);
    if (status == CT_OK) {
        ct_save_options options = {.level = pass->keeping.level};
        ct_part_ref part = {scanned->input->reader, 0};
        status = pack_part(part, &scanned->piece->options, &options, &file.sink, error);
    }
    status = ct_packed_file_close(&file, status, error);
    ct_contents contents = {heap, &own, .descriptor = -1, .size = own.size};
    status = status == CT_OK ? keep_packed_file(&pass->spool, &contents, extent, error) : status;
    ct_scratch_close(&own);
    return status;
}

/* An input that pack_and_keep() has packed has the right level already, so its compressed blocks
 * (*frames*) are only copied. Any other part is packed now. */
ct_status ct_write_spooled_parts(void *writing, ct_sink *sink, ct_error *error)
{
    ct_parts_writing *work = writing;
    const ct_pass *pass = work->pass;
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, sink, &pass->job->budget, error);
    for (size_t i = 0; i < pass->spool.pieces.count; i++) {
        const ct_spooled *kept = &pass->spool.pieces.items[i];
        for (size_t k = 0; kept->reader && k < kept->reader->part_count && status == CT_OK; k++) {
            if (kept->is_newly_packed) {
                const ct_contents *contents = ct_packed_contents(kept->reader);
                ct_packed_frames all = ct_all_frames(contents);
                uint64_t end = all.end[-1].offset + ct_frame_size(&all.end[-1]);
                status = copy_contents(contents, all.first->offset, end, &file.sink, error);
            } else {
                status = pack_part((ct_part_ref){kept->reader, k}, &pass->pieces, &work->options,
                                   &file.sink, error);
            }
            status = status == CT_OK ? ct_observer_advance(&work->progress, 1, error) : status;
        }
    }
    return ct_packed_file_close(&file, status, error);
}

/* ---- Any piece ------------------------------------------------------------------------------- */

ct_status ct_keep_piece(ct_scanned *scanned, ct_error *error)
{
    ct_pass *pass = scanned->pass;
    const ct_reader *reader = scanned->input->reader;
    bool stays_open = scanned->input->stays_open;
    ct_spooled kept = {.origin = scanned->origin};
    ct_status status = CT_OK;

    /* The branches are form 3, and then forms 1 and 2, of the table at the top. A reader has
     * `next_tree` if it reads a plain file, and `tree` if it holds an imported tree. */
    if (pass->keeping.sums || reader->next_tree ||
        (reader->tree && !stays_open && !pass->keeping.packs)) {
        status = keep_threads(pass, scanned, &kept, error);
    } else if (scanned->origin.number > 0) {
        return CT_OK; /* the first piece stands for the whole input */
    } else if (!stays_open) {
        kept.is_newly_packed = !ct_packed_contents(reader);
        status = kept.is_newly_packed ? pack_and_keep(pass, scanned, &kept.packed, error)
                                      : keep_packed_file(&pass->spool, ct_packed_contents(reader),
                                                         &kept.packed, error);
    }
    pthread_mutex_lock(&pass->spool.lock);
    if (status == CT_OK && !CT_APPEND(&pass->job->heap, &pass->spool.pieces, kept)) {
        status = ct_heap_fail(&pass->job->heap, error);
    }
    pthread_mutex_unlock(&pass->spool.lock);
    return status;
}
