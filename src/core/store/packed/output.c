/* The way of a packed file's blocks to the output, in two halves.
 *
 * The queue compresses raw blocks on several threads, and writes them in order. It is a ring that
 * the packer's thread fills. Helper threads compress whatever has been submitted. When the ring is
 * full, the packer's thread writes the oldest block if that is ready, and otherwise compresses one
 * itself. So no thread idles while there is work, and only the packer's thread uses the output.
 *
 * The second half, ct_packed_file, makes a file of the parts that were written in that way.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A *raw block* is a block that has been filled but not yet compressed.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - The *packer* (blocks.c) is the code that fills the blocks.
 *   - The *index*, at the end of the file, is a copy of all the frame headers. */
#include "core/store/packed/writing.h"

#include "core/io/deflate.h"

enum {
    PACKING_WORKER_MEMORY = 32 << 20 /* usually enough; under a tight limit there are fewer */
};

/* ---- The queue ------------------------------------------------------------------------------- */

static ct_raw_block *queued_block(const ct_block_queue *queue, size_t number)
{
    return &queue->blocks[number % queue->block_count];
}

/* The caller holds the lock, which this gives up meanwhile. It compresses one block or, if there is
 * none to take, waits for a change. A failure is for memory, and shows in the scope. */
static void compress_or_wait(ct_block_queue *queue, unsigned worker)
{
    if (queue->taken == queue->submitted) {
        pthread_cond_wait(&queue->changed, &queue->lock);
        return;
    }
    ct_raw_block *block = queued_block(queue, queue->taken++);
    pthread_mutex_unlock(&queue->lock);
    ct_compress_block(&queue->encoders[worker], block);
    pthread_mutex_lock(&queue->lock);
    block->is_compressed = true;
    pthread_cond_broadcast(&queue->changed);
}

/* The one task of each helper thread. */
static ct_status compress_until_closed(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)task;
    (void)error;
    ct_block_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closed) {
        compress_or_wait(queue, worker);
    }
    pthread_mutex_unlock(&queue->lock);
    return CT_OK;
}

static void write_oldest_block(ct_block_queue *queue)
{
    const ct_raw_block *block = queued_block(queue, queue->written++);
    pthread_mutex_lock(&queue->lock);
    while (!block->is_compressed) {
        compress_or_wait(queue, 0);
    }
    pthread_mutex_unlock(&queue->lock);
    if (ct_scope_is_ok(queue->scope)) {
        ct_scope_check(queue->scope, ct_write_frame(queue->out, &queue->check, &block->frame,
                                                    block->stored.data, &queue->scope->error));
    }
}

static ct_raw_block *take_empty_block(ct_block_queue *queue)
{
    if (queue->submitted - queue->written == queue->block_count) {
        write_oldest_block(queue);
    }
    ct_raw_block *block = queued_block(queue, queue->submitted);
    block->frame = (ct_packed_frame){0};
    block->calls.count = 0;
    block->args.size = 0;
    block->text.size = 0;
    block->is_compressed = false;
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        block->fixed[i].count = 0;
    }
    return block;
}

/* After a failure a block may be half made, so it is not counted as submitted, and no worker takes
 * it. */
ct_raw_block *ct_submit_block(ct_block_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->submitted += ct_scope_is_ok(queue->scope);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return take_empty_block(queue);
}

ct_raw_block *ct_open_block_queue(ct_block_queue *queue, ct_scope *scope, const ct_packing *packing,
                                  const ct_buffer *key_kinds, ct_sink *out)
{
    ct_heap *heap = &scope->heap;
    /* Ask for as many tasks as there is memory for workers, and see how many workers that gives.
     * Each worker then gets one task, which lasts until the queue is closed. */
    ct_tasks tasks = {ct_heap_room(heap) / PACKING_WORKER_MEMORY, packing->options->threads,
                      compress_until_closed, NULL, queue};
    size_t worker_count = ct_worker_count(&tasks);
    tasks.task_count = worker_count;
    *queue = (ct_block_queue){
        .scope = scope,
        .out = out,
        .blocks = ct_scope_allocate(scope, 2 * worker_count, sizeof(ct_raw_block)),
        .block_count = 2 * worker_count,
        .encoders = ct_scope_allocate(scope, worker_count, sizeof(ct_block_encoder)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!ct_scope_is_ok(scope)) {
        return NULL;
    }
    for (size_t i = 0; i < queue->block_count; i++) {
        queue->blocks[i] =
            (ct_raw_block){.args.heap = heap, .text.heap = heap, .stored.heap = heap};
    }
    for (size_t i = 0; i < worker_count; i++) {
        queue->encoders[i] = (ct_block_encoder){heap,
                                                key_kinds,
                                                packing->options->level,
                                                .shape_table.heap = heap,
                                                .tables.heap = heap,
                                                .column_bytes = {{.heap = heap}, {.heap = heap}}};
    }
    ct_start_tasks(&queue->helpers, &tasks);
    return queue->blocks;
}

void ct_close_block_queue(ct_block_queue *queue)
{
    while (queue->written < queue->submitted) {
        write_oldest_block(queue);
    }
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    ct_finish_tasks(&queue->helpers, NULL);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
}

/* ---- The file around the parts --------------------------------------------------------------- */

/* Parts may have been packed elsewhere, and arrive as bare bytes. So the file finds their frame
 * headers for itself, and copies them to the index as they pass. */

static ct_status index_header_byte(ct_packed_file *file, uint8_t byte, ct_error *error)
{
    ct_buffer *index = &file->index;
    if (index->size == UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the index passes the format's limit of 4 GiB");
    }
    if (!ct_buffer_append(index, &byte, 1)) {
        return ct_heap_fail(index->heap, error);
    }
    const uint8_t *header = index->data + file->header_at;
    size_t size = index->size - file->header_at;
    if (size < CT_FRAME_HEADER_START_SIZE || size < ct_frame_header_size(header)) {
        return CT_OK;
    }
    ct_packed_frame frame = {0};
    ct_status status = ct_read_frame_header(header, CT_PACKED_VERSION, &file->check, &frame, error);
    file->stored_left = ct_frame_size(&frame) - frame.header_size;
    file->header_at = index->size;
    return status;
}

/* Passes the bytes on. On the way it steps over each frame's content, and takes each frame header a
 * byte at a time, since a write may end anywhere. */
static ct_status write_packed_parts(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_packed_file *file = (ct_packed_file *)sink;
    ct_status status = CT_OK;
    for (size_t at = 0; at < size && status == CT_OK;) {
        size_t stored = ct_size_min(size - at, ct_size_from_u64(file->stored_left));
        file->stored_left -= stored;
        at += stored;
        if (at < size) {
            status = index_header_byte(file, ((const uint8_t *)bytes)[at++], error);
        }
    }
    file->size += size;
    return status == CT_OK ? file->out->write(file->out, bytes, size, error) : status;
}

ct_status ct_packed_file_open(ct_packed_file *file, ct_sink *out, ct_heap *heap, ct_error *error)
{
    uint8_t header[CT_PACKED_HEADER_SIZE];
    uint8_t *at = ct_put_bytes(header, CT_PACKED_MAGIC, CT_PACKED_VERSION_AT);
    at = ct_put_u64(ct_put_u32(at, CT_PACKED_VERSION), 0);
    ct_put_u32(at, ct_crc32(0, header, (size_t)(at - header)));
    *file = (ct_packed_file){{write_packed_parts}, out, .index.heap = heap, .size = sizeof header};
    return out->write(out, header, sizeof header, error);
}

ct_status ct_packed_file_close(ct_packed_file *file, ct_status status, ct_error *error)
{
    const ct_buffer *index = &file->index;
    if (status == CT_OK) {
        uint32_t size = (uint32_t)index->size;
        ct_packed_frame frame = {CT_FRAME_INDEX,
                                 .streams = {{size, size, ct_crc32(0, index->data, size)}}};
        status = ct_write_frame(file->out, &file->check, &frame, index->data, error);
    }
    if (status == CT_OK) {
        uint8_t trailer[CT_PACKED_TRAILER_SIZE];
        ct_put_u64(trailer, file->size);
        status = file->out->write(file->out, trailer, sizeof trailer, error);
    }
    ct_buffer_free(&file->index);
    return status;
}
