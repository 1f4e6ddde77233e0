/* Gathers a batch of a few blocks of a plain file, packs them in parallel, and writes them in
 * order. While the other threads pack one batch, the caller's thread gathers and cuts the next. */
#include "core/store/packed/packed.h"

#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/io/deflate.h"
#include "core/store/packed/writing.h"

enum {
    /* Each column gets Huffman codes of its own, but those below this size share with the next. */
    LEAST_CODED_SIZE = 200,

    /* Columns of less than this take no time to speak of, so they are compressed with more care. */
    LEAST_HASTY_SIZE = 16 << 10,

    WORKER_MEMORY = 32 << 20 /* usually enough; under a tight limit there are fewer workers */
};

/* One thread's, used for frame after frame. */
typedef struct worker {
    ct_block_encoder encoder;
    ct_buffer tables;
    ct_buffer data[CT_STREAM_COUNT]; /* the columns' bytes */
    ct_buffer entries;               /* of ct_column_entry */
    ct_deflater *deflater;           /* NULL until its first frame */
    ct_buffer stored;                /* the frame's streams, compressed */
} worker;

typedef struct batch {
    ct_buffer plain;
    ct_drafts drafts;
} batch;

typedef struct packer {
    ct_sink plain;
    ct_sink *out;
    uint32_t check;
    ct_heap *heap;
    int level;
    size_t block_size;
    ct_cutter cutter;
    batch gathered;

    /* The workers use these while `is_running`. */
    batch packed;
    const uint8_t *roles;
    ct_running_tasks running;
    bool is_running;
    worker *workers;
    unsigned worker_count;
} packer;

/* ---- One frame. Here false means that the heap refused. -------------------------------------- */

static void init_worker(worker *self, ct_heap *heap)
{
    *self = (worker){
        .tables.heap = heap,
        .data = {{.heap = heap}, {.heap = heap}},
        .entries.heap = heap,
        .stored.heap = heap,
    };
    ct_block_encoder_init(&self->encoder, heap);
}

static void free_worker(worker *self)
{
    ct_block_encoder_free(&self->encoder);
    ct_buffer_free(&self->tables);
    ct_buffer_free(&self->data[CT_CORE_STREAM]);
    ct_buffer_free(&self->data[CT_ARG_STREAM]);
    ct_buffer_free(&self->entries);
    ct_deflater_free(self->deflater);
    ct_buffer_free(&self->stored);
}

static bool write_tables_and_data(worker *self)
{
    const ct_column_values *columns = ct_buffer_items(&self->encoder.columns.columns);
    size_t count = self->encoder.columns.columns.size / sizeof *columns;
    self->tables.size = 0;
    self->entries.size = 0;

    ct_column_entry *entries = ct_buffer_push(&self->entries, count * sizeof *entries);
    bool fits = entries != NULL;
    for (size_t i = 0; fits && i < count; i++) {
        size_t value_count = (size_t)(columns[i].end - columns[i].first);
        bool is_apart = columns[i].is_apart && value_count > 0;
        fits = ct_write_column(columns[i].first, value_count,
                               &self->data[is_apart ? CT_ARG_STREAM : CT_CORE_STREAM], &entries[i]);
        entries[i].is_apart = is_apart;
    }
    return fits && ct_write_column_table(entries, count, &self->tables) &&
           ct_write_shapes(&self->encoder.shapes, &self->tables);
}

/* Compresses the columns that lie in one stream. */
static bool deflate_columns(worker *self, bool are_apart)
{
    const ct_buffer *data = &self->data[are_apart ? CT_ARG_STREAM : CT_CORE_STREAM];
    const ct_column_entry *entries = ct_buffer_items(&self->entries);
    size_t done = 0;
    size_t end = 0;
    bool fits = true;
    for (size_t i = 0; fits && done < data->size; i++) {
        end += entries[i].is_apart == are_apart ? entries[i].size : 0;
        if (end - done >= LEAST_CODED_SIZE || end == data->size) {
            fits = ct_deflate(self->deflater, data->data + done, end - done, CT_DEFLATE_NUMBERS_END,
                              &self->stored);
            done = end;
        }
    }
    return fits;
}

/* Compresses one of a frame's streams, which is its tables, then its columns, and then its text. */
static bool deflate_stream(worker *self, size_t number, ct_range tables, ct_range text,
                           ct_packed_stream *stream)
{
    size_t columns_size = self->data[number].size;
    size_t size = tables.size + columns_size + text.size;
    if (size == 0) {
        return true;
    }
    ct_deflater *deflater = self->deflater;
    size_t first = self->stored.size;
    bool is_columns = columns_size >= LEAST_HASTY_SIZE && columns_size > size / 2;
    ct_deflate_part part =
        tables.size >= LEAST_CODED_SIZE ? CT_DEFLATE_NUMBERS_END : CT_DEFLATE_NUMBERS;
    if (!ct_deflate_begin(deflater, is_columns ? CT_DEFLATE_COLUMNS : CT_DEFLATE_ANYTHING) ||
        !ct_deflate(deflater, tables.data, tables.size, part, &self->stored) ||
        !deflate_columns(self, number == CT_ARG_STREAM) ||
        !ct_deflate(deflater, text.data, text.size, CT_DEFLATE_LAST, &self->stored)) {
        return false;
    }
    size_t stored_size = self->stored.size - first;
    uint32_t crc = ct_crc32(0, self->stored.data + first, stored_size);
    *stream = (ct_packed_stream){(uint32_t)size, (uint32_t)stored_size, crc};
    return true;
}

static bool deflate_block(worker *self, ct_packed_stream *streams)
{
    ct_range tables = {self->tables.data, self->tables.size};
    ct_range text = {self->encoder.text.data, self->encoder.text.size};
    ct_range none = {0};
    return deflate_stream(self, CT_CORE_STREAM, tables, text, &streams[CT_CORE_STREAM]) &&
           deflate_stream(self, CT_ARG_STREAM, none, none, &streams[CT_ARG_STREAM]);
}

static bool pack_draft(worker *self, const packer *work, ct_draft *draft)
{
    const ct_drafts *drafts = &work->packed.drafts;
    self->stored.size = 0;
    self->data[CT_CORE_STREAM].size = 0;
    self->data[CT_ARG_STREAM].size = 0;
    if (!draft->plain) {
        size_t size = draft->end - draft->first;
        ct_range table = {size > 0 ? drafts->tables.data + draft->first : NULL, size};
        return deflate_stream(self, CT_CORE_STREAM, (ct_range){0}, table,
                              &draft->frame.streams[CT_CORE_STREAM]);
    }
    return ct_encode_block(&self->encoder, drafts, draft, work->roles) &&
           write_tables_and_data(self) && deflate_block(self, draft->frame.streams);
}

/* ---- Batches --------------------------------------------------------------------------------- */

static ct_status pack_frame(void *context, size_t task, unsigned number, ct_error *error)
{
    const packer *work = context;
    ct_draft *drafts = ct_buffer_items(&work->packed.drafts.frames);
    worker *self = &work->workers[number];
    if (!self->deflater) {
        self->deflater = ct_deflater_new(work->level, work->heap);
    }
    bool fits = self->deflater && pack_draft(self, work, &drafts[task]);
    return fits ? CT_OK : ct_heap_fail(work->heap, error);
}

static ct_status write_frame(void *context, size_t task, unsigned number, ct_error *error)
{
    packer *work = context;
    const ct_draft *drafts = ct_buffer_items(&work->packed.drafts.frames);
    const uint8_t *stored = work->workers[number].stored.data;
    return ct_write_frame(work->out, &work->check, &drafts[task].frame, stored, error);
}

static batch new_batch(ct_heap *heap)
{
    return (batch){{.heap = heap},
                   {.frames.heap = heap, .elements.heap = heap, .tables.heap = heap}};
}

static void free_batch(batch *freed)
{
    ct_buffer_free(&freed->plain);
    ct_buffer_free(&freed->drafts.frames);
    ct_buffer_free(&freed->drafts.elements);
    ct_buffer_free(&freed->drafts.tables);
}

static void swap_batches(packer *work)
{
    batch gathered = work->gathered;
    work->gathered = work->packed;
    work->packed = gathered;
}

/* Cuts what has been gathered, but for the `*rest`: less than a block, unless it is the last. */
static ct_status cut_batch(packer *work, bool is_last, ct_range *rest, ct_error *error)
{
    ct_cutter *cutter = &work->cutter;
    cutter->drafts = &work->gathered.drafts;
    cutter->drafts->frames.size = 0;
    cutter->drafts->elements.size = 0;
    cutter->drafts->tables.size = 0;
    *rest = (ct_range){work->gathered.plain.data, work->gathered.plain.size};
    while (is_last ? !cutter->is_done || rest->size > 0 : rest->size >= work->block_size) {
        ct_range most = {rest->data, ct_size_min(rest->size, work->block_size)};
        size_t size = most.size > 0 ? ct_cut_block(cutter, most) : 0;
        if (size == 0) {
            return cutter->was_refused
                       ? ct_heap_fail(work->heap, error)
                       : ct_fail(error, CT_ERR_CORRUPT, 0, "what is being packed is no sound tree");
        }
        *rest = (ct_range){rest->data + size, rest->size - size};
    }
    return CT_OK;
}

/* Helps to pack the batch that is under way, if any. Its failure comes before `status`, which is
 * that of later bytes. */
static ct_status finish_batch(packer *work, ct_status status, ct_error *error)
{
    ct_status earlier = work->is_running ? ct_finish_tasks(&work->running, error) : CT_OK;
    work->is_running = false;
    return earlier != CT_OK ? earlier : status;
}

static ct_status start_batch(packer *work, bool is_last, ct_error *error)
{
    ct_range rest;
    ct_status status = finish_batch(work, cut_batch(work, is_last, &rest, error), error);
    if (status != CT_OK) {
        return status;
    }
    swap_batches(work);
    work->roles = work->cutter.roles.data; /* which is final before the first record comes */
    size_t count = work->packed.drafts.frames.size / sizeof(ct_draft);
    ct_tasks tasks = {count, work->worker_count, pack_frame, write_frame, work};
    ct_start_tasks(&work->running, &tasks);
    work->is_running = true;

    if (work->worker_count == 1) { /* nothing can overlap, so one batch's memory serves */
        status = finish_batch(work, CT_OK, error);
        swap_batches(work);
    }
    ct_buffer *next = &work->gathered.plain;
    next->size = 0;
    if (!ct_buffer_reserve(next, rest.size)) {
        return status != CT_OK ? status : ct_heap_fail(work->heap, error);
    }
    memmove(next->data, rest.data, rest.size);
    next->size = rest.size;
    return status;
}

static ct_status take_plain(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    packer *work = (packer *)sink;
    ct_buffer *gathered = &work->gathered.plain;
    size_t batch_size = work->block_size * (work->worker_count + (work->worker_count + 1) / 2);
    ct_status status = CT_OK;
    for (size_t at = 0; at < size && status == CT_OK;) {
        size_t taken = ct_size_min(size - at, batch_size - gathered->size);
        if (taken == 0) {
            status = start_batch(work, false, error);
        } else if (!ct_buffer_append(gathered, (const uint8_t *)bytes + at, taken)) {
            status = ct_heap_fail(work->heap, error);
        }
        at += taken;
    }
    return status;
}

ct_status ct_pack_part(const ct_packing *packing, ct_sink *sink, ct_error *error)
{
    ct_heap *heap = packing->heap;
    size_t asked = packing->block_size;
    packer work = {
        .plain.write = take_plain,
        .out = sink,
        .heap = heap,
        .level = packing->options->level,
        .block_size = asked > 0 ? ct_size_max(asked, CT_LEAST_BLOCK_SIZE) : CT_PACKED_BLOCK_SIZE,
        .gathered = new_batch(heap),
        .packed = new_batch(heap),
        .worker_count =
            ct_worker_count(&(ct_tasks){.task_count = ct_heap_room(heap) / WORKER_MEMORY,
                                        .threads = packing->options->threads}),
    };
    work.workers = ct_heap_allocate(heap, work.worker_count * sizeof(worker));
    if (!work.workers) {
        return ct_heap_fail(heap, error);
    }
    ct_cutter_init(&work.cutter, heap);
    for (size_t i = 0; i < work.worker_count; i++) {
        init_worker(&work.workers[i], heap);
    }
    ct_status status = packing->write(packing->context, &work.plain, error);
    if (status == CT_OK) {
        status = start_batch(&work, true, error);
    }
    status = finish_batch(&work, status, error);
    for (size_t i = 0; i < work.worker_count; i++) {
        free_worker(&work.workers[i]);
    }
    ct_heap_release(heap, work.workers, work.worker_count * sizeof(worker));
    ct_cutter_free(&work.cutter);
    free_batch(&work.gathered);
    free_batch(&work.packed);
    return status;
}
