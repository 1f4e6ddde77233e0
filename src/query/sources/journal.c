/* The reader of a journal. Opening it surveys the whole file, for the strings and the threads; a
 * thread's events are replayed again whenever it is read.
 *
 * Replaying gives a call's record when the call ends, but a batch needs the call where it begins.
 * So a long thread is replayed twice: the first time keeps the few records of the calls that span
 * the end of a batch, and the second takes those calls from there. */
#include "core/store/journal.h"
#include "core/base/error.h"
#include "core/format/process.h"
#include "core/record/journal/read_back.h"
#include "query/sources/reader.h"

enum {
    PIECES_A_BATCH = 256 /* a batch has a call for each so many bytes of the size of a piece */
};

typedef struct journal_reader {
    ct_reader reader;
    ct_open_journal journal;
    ct_tree *head;
    uint64_t stored_size;
} journal_reader;

typedef struct thread_reader {
    ct_batch batch;
    ct_batch_sink *sink; /* NULL in the first replay */
    bool has_sink_failed;
    size_t batch_size;
    uint32_t given_id; /* the calls up to here are in earlier batches */
    ct_buffer calls;
    ct_buffer spanning; /* records, without their children */
    ct_map spanning_by_id;
} thread_reader;

static bool keep_spanning(thread_reader *work, const uint8_t *record)
{
    ct_node_head head = ct_get_node_head(record);
    const uint8_t *args = ct_record_args(record);
    size_t args_size = ct_args_size(args);
    size_t offset = work->spanning.size;
    uint8_t *at = ct_buffer_push(&work->spanning, CT_NODE_HEAD_SIZE + args_size);
    if (at) {
        head.child_count = 0;
        ct_put_bytes(ct_put_node_head(at, &head), args, args_size);
    }
    return at && ct_map_put(&work->spanning_by_id, head.id, 0, offset);
}

static void place_call(const thread_reader *work, const uint8_t *record)
{
    ct_node_head head = ct_get_node_head(record);
    if (head.id > work->given_id) {
        ct_call *call = (ct_call *)ct_buffer_items(&work->calls) + (head.id - work->given_id - 1);
        ct_call_of_record(work->batch.thread->tree, record, (uint32_t)head.level + 1, call);
    }
}

static ct_status give_batch(thread_reader *work, const ct_section_writer *nest, ct_error *error)
{
    const ct_open *open = ct_buffer_items(&nest->open);
    for (size_t i = nest->depth; i-- > 0 && open[i].id > work->given_id;) {
        size_t offset = ct_map_get(&work->spanning_by_id, open[i].id, 0);
        if (offset == CT_MAP_ABSENT) {
            return ct_fail(error, CT_ERR_CORRUPT, 0, "the journal changed while it was being read");
        }
        place_call(work, work->spanning.data + offset);
    }
    work->batch.calls = ct_buffer_items(&work->calls);
    work->batch.count = work->calls.size / sizeof(ct_call);
    work->batch.is_first = work->given_id == 0;
    ct_status status = work->sink->take(work->sink, &work->batch, error);
    work->has_sink_failed = status != CT_OK;
    return status;
}

/* Takes the records of the calls that have ended out of the nest, once there are enough. */
static ct_status end_batch(void *context, ct_section_writer *nest, ct_error *error)
{
    thread_reader *work = context;
    size_t count = nest->node_count - work->given_id;
    if (count < work->batch_size && !work->batch.is_last) {
        return CT_OK;
    }
    bool has_memory = !work->sink || ct_buffer_refill(&work->calls, count, sizeof(ct_call));
    const uint8_t *end = nest->section.data + nest->section.size;
    for (const uint8_t *record = nest->section.data + CT_SECTION_HEAD_SIZE;
         record < end && has_memory; record = ct_record_end(record)) {
        if (work->sink) {
            place_call(work, record);
        } else if (ct_get_u64(record + CT_NODE_ID_AT) <= work->given_id) {
            has_memory = keep_spanning(work, record);
        }
    }
    if (!has_memory) {
        return ct_heap_fail(work->calls.heap, error);
    }
    ct_status status = work->sink ? give_batch(work, nest, error) : CT_OK;
    work->given_id = nest->node_count;
    ct_section_discard_closed(nest);
    return status;
}

static ct_status replay_thread(const ct_piece *piece, size_t thread, thread_reader *work,
                               ct_error *error)
{
    ct_finisher *finisher = &((journal_reader *)piece->part->reader)->journal.work;
    work->given_id = 0;
    work->batch = (ct_batch){.thread = &piece->tree->threads[thread]};
    ct_section_writer nest;
    ct_replay replay = ct_finisher_replay(finisher, piece->range.first + thread, &nest);
    replay.drain = end_batch;
    replay.context = work;
    ct_status status = ct_section_init(&nest, work->calls.heap)
                           ? ct_read_back(&replay, finisher->end_time, error)
                           : ct_heap_fail(work->calls.heap, error);
    work->batch.is_last = true;
    status = status == CT_OK ? end_batch(work, &nest, error) : status;
    ct_section_free(&nest);
    return status;
}

static ct_status read_threads(ct_thread_source *source, const ct_reading *reading,
                              ct_batch_sink *sink, ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    ct_heap *heap = &piece->heap;
    thread_reader work = {.calls.heap = heap, .spanning.heap = heap, .spanning_by_id.heap = heap};
    work.batch_size = piece->options.piece_size / PIECES_A_BATCH + 1;
    ct_status status = CT_OK;
    for (size_t i = reading->first; i < reading->end && status == CT_OK; i++) {
        work.sink = NULL;
        if (ct_reads_thread(reading, i) && piece->tree->threads[i].node_count >= work.batch_size) {
            status = replay_thread(piece, i, &work, error);
        }
        work.sink = sink;
        if (ct_reads_thread(reading, i) && status == CT_OK) {
            status = replay_thread(piece, i, &work, error);
        }
        work.spanning.size = 0;
        ct_map_free(&work.spanning_by_id);
    }
    ct_buffer_free(&work.calls);
    ct_buffer_free(&work.spanning);
    const char *path = piece->part->reader->path;
    return work.has_sink_failed ? status : ct_error_name_path(error, status, path);
}

static ct_status write_threads(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                               ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    ct_finisher *finisher = &((journal_reader *)piece->part->reader)->journal.work;
    ct_writer writer;
    ct_spill spill;
    ct_writer_open(&writer, sink, &piece->heap);
    ct_spill_open(&spill, piece->options.beside, ct_heap_room(&piece->heap), &writer, &piece->heap);
    ct_status status = ct_finisher_write_threads(finisher, piece->range.first + first,
                                                 piece->range.first + end, &spill, error);
    ct_spill_close(&spill);
    ct_status closing = ct_writer_close(&writer, status == CT_OK ? error : NULL);
    return status == CT_OK ? closing : status;
}

static ct_status load(ct_piece *piece, ct_error *error)
{
    (void)error;
    piece->source.read = read_threads;
    piece->source.write = write_threads;
    piece->has_valid_links = true;
    return CT_OK;
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    (void)number;
    const journal_reader *self = (const journal_reader *)reader;
    part->head = self->head;
    return ct_divide_part(part, self->stored_size, error);
}

static void close_reader(ct_reader *reader)
{
    journal_reader *self = (journal_reader *)reader;
    ct_tree_free(self->head);
    ct_end_journal(&self->journal, CT_OK, NULL);
}

ct_status ct_open_journal_reader(const ct_input *input, const ct_load_options *options,
                                 size_t piece_size, ct_reader **reader, ct_error *error)
{
    ct_status status = ct_new_reader(sizeof(journal_reader), options, reader, error);
    if (status != CT_OK) {
        return status;
    }
    journal_reader *self = (journal_reader *)*reader;
    self->reader.piece_size = piece_size;
    self->reader.part_count = 1;
    self->reader.open_part = open_part;
    self->reader.load = load;
    self->reader.close = close_reader;
    self->stored_size = input->descriptor >= 0 ? input->size : 0;
    const ct_finisher *finisher = &self->journal.work;
    status = ct_begin_journal(&self->journal, input, CT_REPLAY_SURVEY, options, error);
    if (status == CT_OK) {
        status = ct_tree_new(options->allocator, options->max_memory, &self->head, error);
    }
    if (status == CT_OK) {
        ct_range bytes = {finisher->head.data, finisher->head.size};
        status = ct_tree_parse_head(self->head, bytes, error);
    }
    for (size_t i = 0; status == CT_OK && i < self->head->thread_count; i++) {
        self->head->threads[i].key = ct_finisher_thread(finisher, i)->key;
        self->head->threads[i].node_count = ct_finisher_thread(finisher, i)->node_count;
    }
    return status;
}
