/* Gathers a batch of members, compresses them in parallel and writes them in order. */
#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/io/deflate.h"
#include "core/io/gzip.h"

enum {
    /* Threads idle at the end of each batch, for up to one member in this many. */
    MEMBERS_PER_THREAD = 16,
    LARGEST_BATCH = 128,
    ROOM_A_THREAD = 32 << 20, /* so that a batch takes a quarter of a tight limit at most */
    HIGHEST_LEVEL = 9
};

typedef struct compressor {
    ct_deflater *deflater; /* NULL until its first member */
    ct_buffer member;
} compressor;

typedef struct gzip_sink {
    ct_sink sink;
    ct_sink *gzipped;
    ct_heap *heap;
    int level;
    unsigned threads;
    ct_buffer batch;
    size_t full_batch_size;
    bool is_ending;
    compressor compressors[CT_MOST_WORKERS];
} gzip_sink;

/* Leaves room for the header. Returns false if the heap refuses. */
static bool deflate_member(const gzip_sink *gzip, compressor *worker, const uint8_t *plain,
                           uint32_t size)
{
    ct_buffer *member = &worker->member;
    if (!worker->deflater) {
        worker->deflater = ct_deflater_new(gzip->level, gzip->heap);
        member->heap = gzip->heap;
    }
    member->size = 0;
    return worker->deflater && ct_buffer_push(member, CT_MEMBER_HEADER_SIZE) &&
           ct_deflate_begin(worker->deflater, CT_DEFLATE_ANYTHING) &&
           ct_deflate(worker->deflater, plain, size, CT_DEFLATE_LAST, member) &&
           ct_buffer_append_u32(member, ct_crc32(0, plain, size)) &&
           ct_buffer_append_u32(member, size);
}

static ct_status compress_member(void *context, size_t task, unsigned number, ct_error *error)
{
    gzip_sink *gzip = context;
    compressor *worker = &gzip->compressors[number];
    size_t left = gzip->batch.size - task * CT_MEMBER_PLAIN_SIZE;
    uint32_t plain_size = (uint32_t)ct_size_min(left, CT_MEMBER_PLAIN_SIZE);
    if (!deflate_member(gzip, worker, gzip->batch.data + task * CT_MEMBER_PLAIN_SIZE, plain_size)) {
        return ct_heap_fail(gzip->heap, error);
    }
    bool is_followed = !gzip->is_ending || left > plain_size;
    ct_put_member_header(worker->member.data,
                         (ct_member_label){(uint32_t)worker->member.size, plain_size, is_followed});
    return CT_OK;
}

static ct_status write_member(void *context, size_t task, unsigned number, ct_error *error)
{
    (void)task;
    gzip_sink *gzip = context;
    const ct_buffer *member = &gzip->compressors[number].member;
    return gzip->gzipped->write(gzip->gzipped, member->data, member->size, error);
}

static ct_status write_batch(gzip_sink *gzip, ct_error *error)
{
    size_t members = (gzip->batch.size + CT_MEMBER_PLAIN_SIZE - 1) / CT_MEMBER_PLAIN_SIZE;
    ct_tasks tasks = {
        .task_count = ct_size_max(members, 1), /* even no bytes make a member */
        .threads = gzip->threads,
        .run = compress_member,
        .deliver = write_member,
        .context = gzip,
    };
    ct_status status = ct_run_tasks(&tasks, error);
    gzip->batch.size = 0;
    return status;
}

/* A full batch waits for one more byte, since its last member must say whether any follows. */
static ct_status write_plain(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    gzip_sink *gzip = (gzip_sink *)sink;
    for (size_t done = 0; done < size;) {
        if (gzip->batch.size == gzip->full_batch_size) {
            ct_status status = write_batch(gzip, error);
            if (status != CT_OK) {
                return status;
            }
        }
        size_t part = ct_size_min(size - done, gzip->full_batch_size - gzip->batch.size);
        if (!ct_buffer_append(&gzip->batch, (const uint8_t *)bytes + done, part)) {
            return ct_heap_fail(gzip->heap, error);
        }
        done += part;
    }
    return CT_OK;
}

ct_status ct_check_level(int level, ct_error *error)
{
    if (level < 0 || level > HIGHEST_LEVEL) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the level of compression is %d; it must be from 1 to 9", level);
    }
    return CT_OK;
}

ct_status ct_gzip_sink_open(ct_sink **plain, ct_sink *gzipped, int level, unsigned threads,
                            ct_heap *heap, ct_error *error)
{
    *plain = NULL;
    ct_status status = ct_check_level(level, error);
    if (status != CT_OK) {
        return status;
    }
    gzip_sink *gzip = ct_heap_allocate_zeroed(heap, sizeof *gzip);
    if (!gzip) {
        return ct_heap_fail(heap, error);
    }
    threads = (unsigned)ct_size_min(threads, ct_heap_room(heap) / ROOM_A_THREAD);
    size_t members = threads > 1 ? ct_size_multiply(threads, MEMBERS_PER_THREAD) : 1;
    gzip->sink.write = write_plain;
    gzip->gzipped = gzipped;
    gzip->heap = heap;
    gzip->level = level;
    gzip->threads = threads;
    gzip->batch.heap = heap;
    gzip->full_batch_size = ct_size_min(members, LARGEST_BATCH) * CT_MEMBER_PLAIN_SIZE;
    if (!ct_buffer_reserve(&gzip->batch, 0)) {
        return ct_gzip_sink_close(&gzip->sink, ct_heap_fail(heap, error), error);
    }
    *plain = &gzip->sink;
    return CT_OK;
}

ct_status ct_gzip_sink_close(ct_sink *plain, ct_status status, ct_error *error)
{
    gzip_sink *gzip = (gzip_sink *)plain;
    if (!gzip) {
        return status;
    }
    if (status == CT_OK) {
        gzip->is_ending = true;
        status = write_batch(gzip, error);
    }
    for (size_t i = 0; i < CT_COUNT_OF(gzip->compressors); i++) {
        ct_deflater_free(gzip->compressors[i].deflater);
        ct_buffer_free(&gzip->compressors[i].member);
    }
    ct_buffer_free(&gzip->batch);
    ct_heap_release(gzip->heap, gzip, sizeof *gzip);
    return status;
}
