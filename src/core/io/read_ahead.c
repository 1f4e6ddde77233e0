/* Reads a source in advance on helper threads, so that reading or inflating overlaps the use of
 * the bytes. The source is read in numbered chunks, into a ring of slots:
 *
 *          released               begun
 *             |                     |
 *     ... | in use | ready | being examined | free | ...
 *
 * One thread at a time reads, so the chunks come in order. That thread then examines its chunk, if
 * the options ask for that, while another reads the next. The caller's thread takes the chunks in
 * order, and works as a helper while its next chunk is not ready.
 *
 * Chunks have memory of their own, unless the options name a *home*: a buffer that is to hold the
 * whole source. Each chunk is then read straight to where it belongs in the home.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h).
 *   - To *examine* a chunk is to run the caller's function on it, which may leave *notes* beside
 *     the chunk. */
#include "core/io/read_ahead.h"

#include "core/base/error.h"
#include "core/base/workers.h"

enum {
    CHUNKS_A_THREAD = 2,
    CHUNK_ALIGNMENT = 64, /* the kernel copies up to four times as fast to a cache line's start */
    READ_AHEAD_ROOM_A_THREAD = 8 << 20, /* so that the chunks take a small share of a tight limit */

    /* Plain reads are so quick that waking another thread for small chunks would show. */
    HOME_CHUNK_SIZE = 1 << 20,
    HOME_SLOTS = 16
};

typedef struct chunk_slot {
    ct_chunk chunk;
    bool is_ready; /* it has been read and examined */
} chunk_slot;

/* Chunk number N uses slot N modulo `slot_count`. */
typedef struct read_ahead {
    ct_source source;
    ct_source *behind; /* the source that is read in advance */
    ct_read_ahead_options options;
    ct_heap *heap;
    pthread_t helpers[CT_MOST_WORKERS];
    unsigned helper_count;
    chunk_slot slots[CT_MOST_WORKERS * CHUNKS_A_THREAD];
    size_t slot_count;

    /* Only the caller's thread uses these. */
    const ct_chunk *current;
    size_t used; /* of its bytes */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t begun;    /* the chunks that threads have begun to read */
    uint64_t released; /* the chunks that the caller is done with */
    uint64_t size_read;
    bool is_reading;
    bool has_ended;  /* the source has ended, or the caller wants no more */
    ct_error ending; /* the source's failure; only the reading thread uses it before the end */
} read_ahead;

/* ---- Filling chunks -------------------------------------------------------------------------- */

/* Returns whether the source has more. */
static bool read_next_chunk(read_ahead *ahead, ct_chunk *chunk)
{
    const ct_buffer *home = ahead->options.home;
    size_t wanted = CT_CHUNK_SIZE;
    chunk->offset = ahead->size_read;
    if (home) {
        chunk->bytes = home->data + chunk->offset;
        wanted = ct_size_min(HOME_CHUNK_SIZE, home->capacity - (size_t)chunk->offset);
    }
    ct_error *ending = &ahead->ending;
    ending->status = ahead->behind->read(ahead->behind, chunk->bytes, wanted, &chunk->size, ending);
    ahead->size_read += chunk->size;
    if (!home) {
        memset(chunk->bytes + chunk->size, 0, CT_CHUNK_PADDING);
    }
    bool is_full = home && ahead->size_read == home->capacity;
    return ending->status == CT_OK && chunk->size == wanted && !is_full;
}

/* Fills the next chunk, or waits for a change if that cannot be done now. The lock is held before
 * and after. */
static void fill_or_wait(read_ahead *ahead)
{
    if (ahead->has_ended || ahead->is_reading ||
        ahead->begun - ahead->released == ahead->slot_count) {
        pthread_cond_wait(&ahead->changed, &ahead->lock);
        return;
    }
    chunk_slot *next = &ahead->slots[ahead->begun++ % ahead->slot_count];
    ahead->is_reading = true;
    pthread_mutex_unlock(&ahead->lock);
    bool has_more = read_next_chunk(ahead, &next->chunk);

    pthread_mutex_lock(&ahead->lock);
    ahead->is_reading = false;
    ahead->has_ended |= !has_more;
    if (ahead->options.examine) {
        pthread_cond_broadcast(&ahead->changed);
        pthread_mutex_unlock(&ahead->lock);
        ahead->options.examine(&next->chunk, ahead->options.context);
        pthread_mutex_lock(&ahead->lock);
    }
    next->is_ready = true;
    pthread_cond_broadcast(&ahead->changed);
}

static void *help_read_ahead(void *argument)
{
    read_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->has_ended) {
        fill_or_wait(ahead);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* ---- Using them ------------------------------------------------------------------------------ */

/* The caller's thread helps until its chunk is ready. Returns false at the end of the source. */
static bool move_to_next_chunk(read_ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    if (ahead->current) {
        ahead->slots[ahead->released++ % ahead->slot_count].is_ready = false;
        pthread_cond_broadcast(&ahead->changed);
    }
    const chunk_slot *next = &ahead->slots[ahead->released % ahead->slot_count];
    while (!next->is_ready && !(ahead->has_ended && ahead->released == ahead->begun)) {
        fill_or_wait(ahead);
    }
    ahead->current = next->is_ready ? &next->chunk : NULL;
    ahead->used = 0;
    pthread_mutex_unlock(&ahead->lock);
    return ahead->current != NULL;
}

static ct_status read_from_chunks(ct_source *source, void *bytes, size_t size, size_t *got,
                                  ct_error *error)
{
    read_ahead *ahead = (read_ahead *)source;
    for (*got = 0; *got < size;) {
        bool is_used_up = !ahead->current || ahead->used == ahead->current->size;
        if (is_used_up && !move_to_next_chunk(ahead)) {
            return ahead->ending.status == CT_OK ? CT_OK : ct_fail_like(error, &ahead->ending);
        }
        const uint8_t *from = ahead->current->bytes + ahead->used;
        size_t count = ct_size_min(size - *got, ahead->current->size - ahead->used);
        /* With a home, the caller may ask for the bytes at the very address where they lie. */
        if ((uint8_t *)bytes + *got != from) {
            memcpy((uint8_t *)bytes + *got, from, count);
        }
        *got += count;
        ahead->used += count;
    }
    return CT_OK;
}

const ct_chunk *ct_read_ahead_chunk(const ct_source *ahead)
{
    return ((const read_ahead *)ahead)->current;
}

void ct_read_ahead_skip(ct_source *ahead, size_t size)
{
    ((read_ahead *)ahead)->used += size;
}

/* ---- Opening and closing --------------------------------------------------------------------- */

/* A slot's one block holds its notes and then its bytes. */
static size_t chunk_block_size(const read_ahead *ahead)
{
    return ahead->options.notes_size + CHUNK_ALIGNMENT + CT_CHUNK_SIZE + CT_CHUNK_PADDING;
}

static bool allocate_chunks(read_ahead *ahead)
{
    for (size_t i = 0; i < ahead->slot_count; i++) {
        uint8_t *block = ct_heap_allocate(ahead->heap, chunk_block_size(ahead));
        if (!block) {
            return false;
        }
        ahead->slots[i].chunk.notes = block;
        block += ahead->options.notes_size;
        ahead->slots[i].chunk.bytes = block + CHUNK_ALIGNMENT - (uintptr_t)block % CHUNK_ALIGNMENT;
    }
    return true;
}

ct_status ct_read_ahead_open(ct_source **ahead, ct_source *source,
                             const ct_read_ahead_options *options, ct_heap *heap, ct_error *error)
{
    *ahead = NULL;
    read_ahead *made = ct_heap_allocate(heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(heap, error);
    }
    size_t affordable = ct_size_max(ct_heap_room(heap) / READ_AHEAD_ROOM_A_THREAD, 2);
    size_t threads = ct_size_min(ct_size_min(options->threads, CT_MOST_WORKERS), affordable);
    *made = (read_ahead){
        .source.read = read_from_chunks,
        .behind = source,
        .options = *options,
        .heap = heap,
        .slot_count = options->home ? HOME_SLOTS : threads * CHUNKS_A_THREAD,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!options->home && !allocate_chunks(made)) {
        ct_read_ahead_close(&made->source);
        return ct_heap_fail(heap, error);
    }
    while (made->helper_count + 1 < threads &&
           ct_start_thread(&made->helpers[made->helper_count], help_read_ahead, made)) {
        made->helper_count++;
    }
    *ahead = &made->source;
    return CT_OK;
}

void ct_read_ahead_close(ct_source *ahead)
{
    read_ahead *closed = (read_ahead *)ahead;
    if (!closed) {
        return;
    }
    pthread_mutex_lock(&closed->lock);
    closed->has_ended = true;
    pthread_cond_broadcast(&closed->changed);
    pthread_mutex_unlock(&closed->lock);
    for (size_t i = 0; i < closed->helper_count; i++) {
        pthread_join(closed->helpers[i], NULL);
    }
    for (size_t i = 0; i < closed->slot_count; i++) {
        ct_heap_release(closed->heap, closed->slots[i].chunk.notes, chunk_block_size(closed));
    }
    pthread_cond_destroy(&closed->changed);
    pthread_mutex_destroy(&closed->lock);
    ct_heap_release(closed->heap, closed, sizeof *closed);
}
