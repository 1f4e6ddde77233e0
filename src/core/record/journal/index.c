#include "core/record/journal/index.h"

#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/record/journal/waiting.h"

#include <errno.h>
#include <inttypes.h>

enum {
    HEAD_SIZE = CT_JOURNAL_BLOCK_HEAD_SIZE,
    SEARCH_SIZE = 4096, /* to fetch at a time, where no block is */
    SHOWN_BATCH_SIZE = 32 * CT_SHOWN_SIZE,
    LEAST_SLOT_SIZE = 64
};

/* One pass over a journal. Its first failure sticks. */
typedef struct scan {
    const ct_journal_index *index;
    uint64_t size;
    ct_buffer *fetched;
    ct_status status;
    ct_error *error;
} scan;

static void fail_to_read(scan *pass)
{
    const ct_journal *own = pass->index->place.own;
    pass->status = ct_fail_system(pass->error, errno, "read the journal");
    if (own) {
        ct_error_name_path(pass->error, pass->status, own->path);
    }
}

static void measure(scan *pass)
{
    const ct_journal_place *place = &pass->index->place;
    struct stat status;
    if (place->bytes.data) {
        pass->size = place->bytes.size;
    } else if (ct_os_fstat(place->descriptor, &status) == 0) {
        pass->size = (uint64_t)status.st_size;
    } else {
        fail_to_read(pass);
    }
}

/* The bytes must lie within the journal, and last until the next fetch. NULL means failure. */
static const uint8_t *fetch(scan *pass, uint64_t offset, size_t size)
{
    const ct_journal_place *place = &pass->index->place;
    if (pass->status != CT_OK || place->bytes.data) {
        return pass->status == CT_OK ? place->bytes.data + offset : NULL;
    }
    if (!ct_buffer_reserve(pass->fetched, size)) {
        pass->status = ct_heap_fail(pass->fetched->heap, pass->error);
    } else if (!ct_file_read_at(place->descriptor, pass->fetched->data, size, offset)) {
        fail_to_read(pass);
    }
    return pass->status == CT_OK ? pass->fetched->data : NULL;
}

static size_t size_from(const scan *pass, uint64_t offset, size_t most)
{
    return ct_size_min(ct_size_from_u64(pass->size - offset), most);
}

/* ---- Heads ----------------------------------------------------------------------------------- */

static ct_status read_header(ct_journal_index *index, ct_cursor header, ct_error *error)
{
    size_t size = ct_cursor_size(&header);
    if (memcmp(header.start, CT_JOURNAL_MAGIC, ct_size_min(size, CT_JOURNAL_VERSION_AT)) != 0) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "not a journal: it does not begin with CTJOURNL");
    }
    ct_cursor_skip(&header, CT_JOURNAL_VERSION_AT);
    index->version = ct_cursor_u32(&header);
    uint32_t flags = ct_cursor_u32(&header);
    if (!header.is_cut && (index->version - 1 >= CT_JOURNAL_VERSION || flags != 0)) {
        return ct_fail(error, CT_ERR_VERSION,
                       flags == 0 ? CT_JOURNAL_VERSION_AT : CT_JOURNAL_FLAGS_AT,
                       "the journal has version %" PRIu32 " and flags 0x%" PRIx32
                       "; only versions 1 and 2, with none, are read",
                       index->version, flags);
    }
    index->length = ct_cursor_u64(&header);
    index->damage.absent_blocks = ct_cursor_u64(&header);
    index->string_count = UINT64_MAX;
    if (index->version > 1) {
        index->string_count = ct_cursor_u64(&header);
        index->slot_size = ct_cursor_u64(&header);
        index->serial = ct_cursor_u64(&header);
    }
    if (header.is_cut) {
        return ct_fail(error, CT_ERR_TRUNCATED, size, "the journal is cut short in its header");
    }
    uint64_t slot_size = index->slot_size;
    if (slot_size != 0 && (slot_size < LEAST_SLOT_SIZE || slot_size > index->length / 2)) {
        return ct_fail(error, CT_ERR_CORRUPT, CT_JOURNAL_SLOT_SIZE_AT,
                       "the journal's header is damaged: it cannot have slots of %" PRIu64 " bytes",
                       slot_size);
    }
    return CT_OK;
}

/* The size of the block that `head` begins, or 0 if it begins none. */
static uint32_t read_head(const uint8_t *head, uint64_t left, ct_found_block *block)
{
    ct_cursor cursor = ct_cursor_over(head, ct_size_min(ct_size_from_u64(left), HEAD_SIZE));
    if (ct_cursor_u32(&cursor) != CT_BLOCK_MAGIC) {
        return 0;
    }
    uint32_t size = ct_cursor_u32(&cursor);
    uint32_t kind = ct_cursor_u32(&cursor);
    block->stream.key.pid = ct_cursor_u32(&cursor);
    block->stream.key.tid = ct_cursor_u32(&cursor);
    block->stream.key.host = ct_cursor_u32(&cursor);
    block->sequence = ct_cursor_u32(&cursor);
    uint32_t head_check = ct_cursor_u32(&cursor);
    block->used = ct_cursor_u32(&cursor);
    block->check = ct_cursor_u32(&cursor);
    if (cursor.is_cut || size < HEAD_SIZE || size % CT_WORD_SIZE != 0 || kind > CT_STREAM_THREAD ||
        head_check != ct_check_of(ct_check_head(head, block->sequence))) {
        return 0;
    }
    block->stream.kind = (ct_stream_kind)kind;
    block->order = block->sequence;
    block->is_whole =
        block->used % CT_WORD_SIZE == 0 && block->used <= (size < left ? size : left) - HEAD_SIZE;
    return size;
}

static uint32_t fetch_head(scan *pass, uint64_t offset, ct_found_block *block)
{
    *block = (ct_found_block){offset, .kept_at = offset};
    const uint8_t *head = fetch(pass, offset, size_from(pass, offset, HEAD_SIZE));
    return head ? read_head(head, pass->size - offset, block) : 0;
}

/* Steps to the next word that could begin a block. Zeros are space that was given to a block just
 * before a kill, or that a full disk refused; `damage` hears of any other bytes. */
static uint64_t skip_strays(scan *pass, uint64_t offset, ct_journal_damage *damage)
{
    size_t size = size_from(pass, offset, SEARCH_SIZE);
    const uint8_t *words = fetch(pass, offset, size);
    size_t at = 0;
    for (; words && at + CT_WORD_SIZE <= size; at += CT_WORD_SIZE) {
        if (at > 0 && ct_get_u32(words + at) == CT_BLOCK_MAGIC) {
            break;
        }
        if (ct_get_u64(words + at) != 0 && offset + at < pass->index->length) {
            damage->first_stray = damage->stray_bytes == 0 ? offset + at : damage->first_stray;
            damage->stray_bytes += CT_WORD_SIZE;
        }
    }
    return offset + at;
}

/* Finds the next block from `*offset` on, and moves past it. */
static bool find_block(scan *pass, uint64_t *offset, ct_found_block *block,
                       ct_journal_damage *damage)
{
    while (pass->status == CT_OK && *offset < pass->size && pass->size - *offset >= CT_WORD_SIZE) {
        uint32_t size = fetch_head(pass, *offset, block);
        if (size > 0) {
            *offset += size;
            return true;
        }
        *offset = skip_strays(pass, *offset, damage);
    }
    return false;
}

/* They are copied now, since a running thread changes them all the time. */
static void find_waiting_calls(ct_journal_index *index, scan *pass, ct_found_block *block,
                               uint64_t end)
{
    uint64_t too_young = ct_note_get(&index->notes, CT_NOTE_TOO_YOUNG);
    uint64_t check = ct_first_shown_check(block->used, block->check);
    uint64_t offset = block->offset + HEAD_SIZE + block->used;
    end = end < pass->size ? end : pass->size;
    block->waiting_at = index->waiting.size;
    for (size_t taken = SHOWN_BATCH_SIZE; taken == SHOWN_BATCH_SIZE && offset < end;
         offset += taken) {
        ct_range shown = {.size = ct_size_min(ct_size_from_u64(end - offset), SHOWN_BATCH_SIZE)};
        shown.data = fetch(pass, offset, shown.size);
        taken = shown.data ? ct_waiting_read(shown, &check, too_young, &index->waiting) : 0;
        if (taken == SIZE_MAX) {
            pass->status = ct_heap_fail(index->waiting.heap, pass->error);
        }
    }
    block->waiting_size = index->waiting.size - block->waiting_at;
}

/* `end` is where the block ends. */
static void keep_block(ct_journal_index *index, scan *pass, ct_found_block *block, uint64_t end)
{
    if (block->is_whole && block->stream.kind == CT_STREAM_THREAD) {
        find_waiting_calls(index, pass, block, end);
    }
    if (pass->status == CT_OK && !ct_buffer_append(&index->blocks, block, sizeof *block)) {
        pass->status = ct_heap_fail(index->blocks.heap, pass->error);
    }
}

/* A live block may be found to have moved on. The copies of what it held then lie past the end that
 * the file had at first, so that is measured again after each block that may be live and is not
 * followed by a promised one. */
static void find_blocks(ct_journal_index *index, scan *pass)
{
    uint64_t offset = index->version > 1 ? CT_JOURNAL_HEADER_SIZE : CT_JOURNAL_FIRST_HEADER_SIZE;
    ct_found_block block;
    measure(pass);
    uint64_t first_size = pass->size;
    while (find_block(pass, &offset, &block, &index->damage)) {
        block.is_new = index->version > 1 && block.offset >= index->length;
        index->damage.absent_blocks -= index->damage.absent_blocks > 0;
        keep_block(index, pass, &block, offset);
        if (block.offset < first_size && offset >= index->length) {
            measure(pass);
        }
    }
}

/* ---- Events ---------------------------------------------------------------------------------- */

static ct_range sound_events(scan *pass, const ct_found_block *block, uint64_t at)
{
    const uint8_t *head = fetch(pass, at, (size_t)HEAD_SIZE + block->used);
    if (!head) {
        return (ct_range){0};
    }
    uint64_t check =
        ct_check_words(ct_check_head(head, block->sequence), head + HEAD_SIZE, block->used);
    return ct_check_of(check) == block->check ? (ct_range){head + HEAD_SIZE, block->used}
                                              : (ct_range){0};
}

/* For a block that seems unsound. If it is live, then its commit was read as it changed, or it has
 * been emptied since, and was first copied to the file's end. */
static ct_range live_events(scan *pass, ct_found_block *block)
{
    ct_found_block found;
    if (fetch_head(pass, block->offset, &found) == 0) {
        return (ct_range){0};
    }
    if (found.sequence == block->sequence && found.used != 0) {
        if (!found.is_whole || (found.used == block->used && found.check == block->check)) {
            return (ct_range){0};
        }
        block->used = found.used;
        block->check = found.check;
        block->waiting_size = 0;
        ct_range events = sound_events(pass, block, block->offset);
        if (events.data) {
            return events;
        }
    }
    measure(pass);
    ct_journal_damage ignored = {0};
    for (uint64_t offset = pass->index->length; find_block(pass, &offset, &found, &ignored);) {
        if (ct_compare_streams(found.stream, block->stream) == 0 && found.is_whole &&
            found.sequence == block->sequence && found.used >= block->used) {
            return sound_events(pass, block, found.offset);
        }
    }
    return (ct_range){0};
}

ct_status ct_index_events(const ct_journal_index *index, ct_found_block *block, ct_buffer *fetched,
                          ct_range *events, ct_error *error)
{
    scan pass = {index, index->size, fetched, CT_OK, error};
    *events = (ct_range){0};
    if (block->is_whole && block->used > 0) {
        *events = sound_events(&pass, block, block->kept_at);
        if (!events->data && !index->place.bytes.data) {
            *events = live_events(&pass, block);
        }
    }
    return pass.status;
}

bool ct_index_links(const ct_journal_index *index, ct_range events, uint32_t last_check)
{
    ct_event link = ct_event_of(ct_get_u64(events.data));
    return index->version == 1 || (link.tag == CT_EVENT_LINK && link.wide == last_check);
}

/* ---- A ring ---------------------------------------------------------------------------------- */

/* The trailer is read last, so it tells of any change that spoilt the rest. */
static void copy_slot(ct_journal_index *index, scan *pass, uint64_t offset)
{
    ct_found_block block;
    bool has_head = false;
    ct_range events = {0};

    /* A live block's commit may be read as it changes. */
    for (unsigned tries = 0; tries == 0 || (tries < 3 && has_head && !events.data); tries++) {
        has_head = fetch_head(pass, offset, &block) == index->slot_size;
        if (has_head && block.is_whole && block.used > 0) {
            events = sound_events(pass, &block, offset);
        }
    }
    if (events.data && !index->place.bytes.data) {
        block.kept_at = index->ring.size;
        if (!ct_buffer_append(&index->ring, events.data - HEAD_SIZE, HEAD_SIZE + events.size)) {
            pass->status = ct_heap_fail(index->ring.heap, pass->error);
        }
    }
    bool has_trailer = pass->size - offset >= index->slot_size;
    const uint8_t *trailer =
        has_trailer ? fetch(pass, offset + index->slot_size - CT_WORD_SIZE, CT_WORD_SIZE) : NULL;
    uint64_t word = trailer ? ct_get_u64(trailer) : 0;
    uint64_t serial = word >> 16;
    bool has_serial = word == CT_SLOT_CHANGING || word == ct_slot_trailer(serial);
    bool is_unused = !has_head && word == 0;
    block.is_new = has_serial && serial >= index->serial;
    block.order = block.stream.kind == CT_STREAM_THREAD ? serial : block.sequence;
    index->damage.absent_blocks -= !is_unused && index->damage.absent_blocks > 0;

    bool is_empty = has_head && has_serial && block.used == 0 && block.check == 0;
    if (events.data && has_serial) {
        keep_block(index, pass, &block, offset + index->slot_size);
    } else if (!is_unused && !is_empty && !block.is_new) {
        ct_note_loss(&index->damage, 1, offset);
    }
}

static void copy_ring(ct_journal_index *index, scan *pass)
{
    ct_lock *copying = index->place.own ? &index->place.own->copying : NULL;
    bool is_held = copying && ct_lock_take(copying);
    for (uint64_t slot = 1; slot <= (pass->size - 1) / index->slot_size && pass->status == CT_OK;
         slot++) {
        copy_slot(index, pass, slot * index->slot_size);
    }
    if (is_held) {
        ct_lock_give(copying);
    }
    if (index->ring.data) {
        index->place.bytes = (ct_range){index->ring.data, index->ring.size};
    }
}

/* The first block of a thread links to nothing, and follows any earlier thread with its key. But
 * a new serial may have been read with the block that it replaced. */
static bool follows(const ct_journal_index *index, const ct_found_block *block)
{
    ct_range events = {index->place.bytes.data + block->kept_at + HEAD_SIZE, block->used};
    return ct_compare_streams(block[-1].stream, block->stream) == 0 &&
           (ct_index_links(index, events, block[-1].check) ||
            (block->sequence == 0 && !block->is_new && ct_index_links(index, events, 0)));
}

/* A thread's blocks may have gaps, where some made way as we read. It keeps one unbroken run: that
 * which was the latest when we began. */
static void keep_latest_runs(ct_journal_index *index)
{
    ct_found_block *blocks = ct_buffer_items(&index->blocks);
    size_t count = ct_index_count(index);
    size_t kept = 0;
    size_t stream_at = 0;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && follows(index, &blocks[end])) {
            end++;
        }
        bool is_rival = kept > 0 && blocks[first].stream.kind == CT_STREAM_THREAD &&
                        ct_compare_streams(blocks[stream_at].stream, blocks[first].stream) == 0;
        if (is_rival && blocks[first].is_new && !blocks[stream_at].is_new) {
            continue;
        }
        stream_at = is_rival ? stream_at : kept;
        memmove(&blocks[stream_at], &blocks[first], (end - first) * sizeof *blocks);
        kept = stream_at + end - first;
    }
    index->blocks.size = kept * sizeof *blocks;
}

/* ---- Opening --------------------------------------------------------------------------------- */

int ct_compare_streams(ct_stream_id a, ct_stream_id b)
{
    return a.kind != b.kind ? (int)a.kind - (int)b.kind : ct_thread_key_compare(a.key, b.key);
}

static int compare_blocks(const void *first, const void *second)
{
    const ct_found_block *a = first;
    const ct_found_block *b = second;
    int order = ct_compare_streams(a->stream, b->stream);
    if (order != 0) {
        return order;
    }
    if (a->order != b->order) {
        return a->order < b->order ? -1 : 1;
    }
    return (a->used < b->used) - (a->used > b->used);
}

static void read_notes(ct_journal_index *index, const uint8_t *header, size_t size)
{
    if (!ct_notes_read(&index->notes, header, size)) {
        ct_note_loss(&index->damage, 1, CT_JOURNAL_HEADER_SIZE);
    }
    index->has_overwritten = ct_has_notes(header, size) && index->slot_size != 0 &&
                             index->serial >= index->length / index->slot_size;
}

static ct_status survey(ct_journal_index *index, scan *pass)
{
    measure(pass);
    size_t header_size = size_from(pass, 0, CT_JOURNAL_NOTES_END);
    const uint8_t *header = fetch(pass, 0, header_size);
    if (header) {
        pass->status = read_header(index, ct_cursor_over(header, header_size), pass->error);
    }
    if (header && pass->status == CT_OK) {
        read_notes(index, header, header_size);
    }
    if (pass->status == CT_OK && index->slot_size != 0) {
        copy_ring(index, pass);
    } else {
        find_blocks(index, pass);
    }
    index->size = pass->size;
    index->damage.missing_tail = index->length > pass->size ? index->length - pass->size : 0;
    return pass->status;
}

ct_status ct_index_open(ct_journal_index *index, ct_journal_place place, ct_heap *heap,
                        ct_error *error)
{
    *index =
        (ct_journal_index){place, .blocks.heap = heap, .ring.heap = heap, .waiting.heap = heap};
    ct_buffer fetched = {.heap = heap};
    ct_status status =
        place.own ? ct_journal_reach(place.own, &index->place.descriptor, error) : CT_OK;
    if (status == CT_OK) {
        status = survey(index, &(scan){index, 0, &fetched, CT_OK, error});
    }
    ct_buffer_free(&fetched);
    if (status == CT_OK && !ct_sort_items(index->blocks.data, ct_index_count(index),
                                          sizeof(ct_found_block), compare_blocks, heap)) {
        status = ct_heap_fail(heap, error);
    }
    if (status == CT_OK && index->slot_size != 0 && index->place.bytes.data &&
        index->damage.lost_blocks == 0 && index->damage.absent_blocks == 0) {
        keep_latest_runs(index);
    }
    return status;
}

void ct_index_close(ct_journal_index *index)
{
    ct_buffer_free(&index->blocks);
    ct_buffer_free(&index->ring);
    ct_buffer_free(&index->waiting);
}

void ct_note_loss(ct_journal_damage *damage, uint64_t count, uint64_t offset)
{
    if (count > 0 && (damage->lost_blocks == 0 || offset < damage->first_loss)) {
        damage->first_loss = offset;
    }
    damage->lost_blocks += count;
}
