/* Finds the blocks of a journal, and gives each stream's valid blocks in order. A stream is the
 * blocks of one thread, or those of the strings.
 *
 * The journal's program may still be running, and nothing here holds it up. So the header is read
 * first, and promises what was there by then; any later block is *new*, and may be half written
 * without being damage. Two more things can change under a reader:
 *
 *   - A thread's *live* block, which it is writing to, fills, is copied to the end of the file, and
 *     is then emptied and used again. If a block seems invalid, we look for that copy.
 *   - A ring overwrites its oldest blocks. So a ring is copied to memory at once, and each thread
 *     keeps one unbroken run of its blocks.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long.
 *   - A block *shows* such calls after its events.
 *   - A block's *sequence* is its number in its stream, and its *check* is a checksum.
 *   - Its first event, the *link*, repeats the check of the block before.
 *   - In a ring, a *context* follows, which repeats the thread's open calls.
 *   - A *slot* is the room for one block in a ring, and the slot's last word has a *serial*,
 *     which counts the slots that were taken before it. */
#include "core/record/journal/index.h"

#include "core/base/sort.h"
#include "core/format/process.h"
#include "core/record/journal/waiting.h"

#include <errno.h>
#include <inttypes.h>

enum {
    STRAY_SEARCH_SIZE = 4096, /* to fetch at a time, where no block is */
    SHOWN_BATCH_SIZE = 32 * CT_SHOWN_SIZE,
    LEAST_RING_SLOT_SIZE = 64
};

/* One thread's means of reading the journal. After a failure, which sticks, it fetches nothing. */
typedef struct journal_access {
    const ct_journal_index *index;
    ct_scope *scope;
    ct_buffer *fetched;
    uint64_t size; /* of the file, when it was last measured */
} journal_access;

int ct_compare_streams(ct_stream_id a, ct_stream_id b)
{
    return a.kind != b.kind ? (int)a.kind - (int)b.kind : ct_thread_key_compare(a.key, b.key);
}

void ct_add_losses(ct_journal_losses *all, ct_journal_losses more)
{
    if (more.count > 0 && (all->count == 0 || more.first_offset < all->first_offset)) {
        all->first_offset = more.first_offset;
    }
    all->count += more.count;
}

/* ---- Bytes ----------------------------------------------------------------------------------- */

static void fail_to_read_journal(journal_access *file)
{
    const ct_journal *own = file->index->place.own;
    ct_error *error = ct_scope_error(file->scope);
    ct_status status = ct_fail_system(error, errno, "read the journal");
    ct_scope_check(file->scope, ct_error_name_path(error, status, own ? own->path : NULL));
}

static void measure_journal(journal_access *file)
{
    const ct_journal_place *place = &file->index->place;
    struct stat status;
    if (place->bytes.data) {
        file->size = place->bytes.size;
    } else if (ct_os_fstat(place->descriptor, &status) == 0) {
        file->size = (uint64_t)status.st_size;
    } else {
        fail_to_read_journal(file);
    }
}

/* The bytes must lie within the journal, and last until the next fetch. NULL means failure. */
static const uint8_t *fetch_journal_bytes(journal_access *file, uint64_t offset, size_t size)
{
    const ct_journal_place *place = &file->index->place;
    if (!ct_scope_is_ok(file->scope)) {
        return NULL;
    }
    if (place->bytes.data) {
        return place->bytes.data + offset;
    }
    if (ct_buffer_reserve(file->fetched, size) &&
        !ct_file_read_at(place->descriptor, file->fetched->data, size, offset)) {
        fail_to_read_journal(file);
    }
    return ct_scope_is_ok(file->scope) ? file->fetched->data : NULL;
}

/* A cursor over `most` bytes from `offset` on, or fewer where the file ends, or none on failure. */
static ct_cursor fetch_up_to(journal_access *file, uint64_t offset, size_t most)
{
    size_t size = (size_t)ct_u64_min(file->size - offset, most);
    const uint8_t *bytes = fetch_journal_bytes(file, offset, size);
    return ct_cursor_over(bytes, bytes ? size : 0);
}

/* ---- Finding blocks -------------------------------------------------------------------------- */

/* Returns the size of the block that begins at `offset`, or 0 if none does. */
static uint32_t fetch_block_head(journal_access *file, uint64_t offset, ct_found_block *block)
{
    ct_cursor head = fetch_up_to(file, offset, CT_JOURNAL_BLOCK_HEAD_SIZE);
    *block = (ct_found_block){offset, .kept_at = offset};
    if (ct_cursor_u32(&head) != CT_BLOCK_MAGIC) {
        return 0;
    }
    uint32_t size = ct_cursor_u32(&head);
    uint32_t kind = ct_cursor_u32(&head);
    block->stream.key = ct_read_thread_key(&head);
    block->sequence = ct_cursor_u32(&head);
    uint32_t head_check = ct_cursor_u32(&head);
    block->used = ct_cursor_u32(&head);
    block->check = ct_cursor_u32(&head);
    if (head.is_cut || size < CT_JOURNAL_BLOCK_HEAD_SIZE || size % CT_WORD_SIZE != 0 ||
        kind > CT_STREAM_THREAD ||
        head_check != ct_check_of(ct_check_head(head.start, block->sequence))) {
        return 0;
    }
    uint64_t room = ct_u64_min(size, file->size - offset) - CT_JOURNAL_BLOCK_HEAD_SIZE;
    block->stream.kind = (ct_stream_kind)kind;
    block->order = block->sequence;
    block->is_whole = block->used % CT_WORD_SIZE == 0 && block->used <= room;
    return size;
}

/* Steps to the next word that could begin a block. Zeros are space that was given to a block just
 * before a kill, or that a full disk refused; any other bytes are strays. */
static uint64_t skip_stray_bytes(journal_access *file, uint64_t offset, ct_journal_losses *strays)
{
    ct_cursor words = fetch_up_to(file, offset, STRAY_SEARCH_SIZE);
    uint64_t at = offset;
    for (; ct_cursor_left(&words) >= CT_WORD_SIZE; at += CT_WORD_SIZE) {
        uint64_t word = ct_cursor_u64(&words);
        if (at > offset && (uint32_t)word == CT_BLOCK_MAGIC) {
            break;
        }
        if (word != 0 && at < file->index->length) {
            ct_add_losses(strays, (ct_journal_losses){CT_WORD_SIZE, at});
        }
    }
    return at;
}

/* Finds the next block from `*offset` on, and moves past it. False means that there is none. */
static bool find_next_block(journal_access *file, uint64_t *offset, ct_found_block *block,
                            ct_journal_losses *strays)
{
    while (ct_scope_is_ok(file->scope) && *offset < file->size &&
           file->size - *offset >= CT_WORD_SIZE) {
        uint32_t size = fetch_block_head(file, *offset, block);
        if (size > 0) {
            *offset += size;
            return true;
        }
        *offset = skip_stray_bytes(file, *offset, strays);
    }
    return false;
}

/* Adds a block, which ends at `end`, to the index. Any waiting calls that it shows after its events
 * are copied now, since a running thread changes them all the time. */
static void add_found_block(ct_journal_index *index, journal_access *file, ct_found_block *block,
                            uint64_t end)
{
    uint64_t too_young = ct_note_get(&index->notes, CT_NOTE_TOO_YOUNG);
    uint64_t check = ct_first_shown_check(block->used, block->check);
    uint64_t offset = block->offset + CT_JOURNAL_BLOCK_HEAD_SIZE + block->used;
    block->waiting_at = index->waiting.size;
    for (bool has_more = block->is_whole && block->stream.kind == CT_STREAM_THREAD;
         has_more && offset < ct_u64_min(end, file->size); offset += SHOWN_BATCH_SIZE) {
        ct_cursor shown =
            fetch_up_to(file, offset, (size_t)ct_u64_min(end - offset, SHOWN_BATCH_SIZE));
        has_more = ct_waiting_read(shown, &check, too_young, &index->waiting) == SHOWN_BATCH_SIZE;
    }
    block->waiting_size = index->waiting.size - block->waiting_at;
    (void)CT_APPEND(&file->scope->heap, &index->blocks, *block);
}

/* Lists the blocks of a journal that is no ring. While we read, a thread may copy its live block
 * to the end of the file and reuse it, and the copy then lies past the size that we measured. So
 * the file is measured again after each block that was there at first and reaches the length that
 * the header promised. Later blocks cause no new measuring, so the search ends even if the file
 * keeps growing. */
static void find_journal_blocks(ct_journal_index *index, journal_access *file)
{
    uint64_t offset = index->version > 1 ? CT_JOURNAL_HEADER_SIZE : CT_JOURNAL_FIRST_HEADER_SIZE;
    measure_journal(file);
    uint64_t first_size = file->size;
    for (ct_found_block block;
         find_next_block(file, &offset, &block, &index->damage.stray_bytes);) {
        block.is_new = index->version > 1 && block.offset >= index->length;
        /* This starts as the header's count of blocks. Each block found takes one off, down to
         * 0. */
        index->damage.absent_blocks -= index->damage.absent_blocks > 0;
        add_found_block(index, file, &block, offset);
        if (block.offset < first_size && offset >= index->length) {
            measure_journal(file);
        }
    }
}

/* ---- A block's events ------------------------------------------------------------------------ */

/* Reads the block from `offset`. Gives NULL data unless its events have the check that it had. */
static ct_range fetch_valid_events(journal_access *file, const ct_found_block *block,
                                   uint64_t offset)
{
    const uint8_t *head =
        fetch_journal_bytes(file, offset, (size_t)CT_JOURNAL_BLOCK_HEAD_SIZE + block->used);
    if (!head) {
        return (ct_range){0};
    }
    ct_range events = {head + CT_JOURNAL_BLOCK_HEAD_SIZE, block->used};
    uint64_t check = ct_check_words(ct_check_head(head, block->sequence), events.data, events.size);
    return ct_check_of(check) == block->check ? events : (ct_range){0};
}

/* For a block that seems invalid. If it is live, then either its size and check were read as they
 * changed, and are brought up to date here, or it has been emptied since, and was first copied to
 * the end of the file. */
static ct_range fetch_live_events(journal_access *file, ct_found_block *block)
{
    ct_found_block found;
    if (fetch_block_head(file, block->offset, &found) == 0) {
        return (ct_range){0};
    }
    if (found.sequence == block->sequence && found.used != 0) {
        if (!found.is_whole || (found.used == block->used && found.check == block->check)) {
            return (ct_range){0};
        }
        block->used = found.used;
        block->check = found.check;
        /* The waiting calls that were copied belong to the older state of the block. */
        block->waiting_size = 0;
        ct_range events = fetch_valid_events(file, block, block->offset);
        if (events.data) {
            return events;
        }
    }
    measure_journal(file);
    ct_journal_losses ignored = {0};
    for (uint64_t offset = file->index->length; find_next_block(file, &offset, &found, &ignored);) {
        if (ct_compare_streams(found.stream, block->stream) == 0 && found.is_whole &&
            found.sequence == block->sequence && found.used >= block->used) {
            return fetch_valid_events(file, block, found.offset);
        }
    }
    return (ct_range){0};
}

static ct_range fetch_block_events(journal_access *file, ct_found_block *block)
{
    if (!block->is_whole) {
        return (ct_range){0};
    }
    ct_range events =
        block->used > 0 ? fetch_valid_events(file, block, block->kept_at) : (ct_range){0};
    if (!events.data && block->used > 0 && !file->index->place.bytes.data) {
        events = fetch_live_events(file, block);
    }
    /* The block may be half written now, and valid by the next reading. Every reading must find the
     * same blocks, so it is flagged as bad for good. */
    if (!events.data && ct_scope_is_ok(file->scope)) {
        block->is_whole = false;
    }
    return events;
}

/* Whether a block's events say that it comes straight after a block with this check. */
static bool links_to_check(const ct_journal_index *index, const uint8_t *events, uint32_t check)
{
    ct_event link = ct_event_of(ct_get_u64(events));
    return index->version == 1 || (link.tag == CT_EVENT_LINK && link.wide == check);
}

/* ---- A ring ---------------------------------------------------------------------------------- */

/* Adds the block in the ring's slot at `offset` to the index, or counts it as lost. The slot's
 * last word is read last, so it tells of any change that spoilt the rest. */
static void copy_ring_slot(ct_journal_index *index, journal_access *file, uint64_t offset)
{
    ct_found_block block;
    bool has_head = true;
    ct_range events = {0};

    /* A live block's size and check may be read as they change. */
    for (unsigned tries = 0; tries < 3 && has_head && !events.data; tries++) {
        has_head = fetch_block_head(file, offset, &block) == index->slot_size;
        if (has_head && block.is_whole && block.used > 0) {
            events = fetch_valid_events(file, &block, offset);
        }
    }
    if (events.data && !index->place.bytes.data) {
        block.kept_at = index->ring.size;
        ct_buffer_append(&index->ring, events.data - CT_JOURNAL_BLOCK_HEAD_SIZE,
                         CT_JOURNAL_BLOCK_HEAD_SIZE + events.size);
    }
    uint64_t end = offset + index->slot_size;
    const uint8_t *trailer =
        end <= file->size ? fetch_journal_bytes(file, end - CT_WORD_SIZE, CT_WORD_SIZE) : NULL;
    uint64_t word = trailer ? ct_get_u64(trailer) : 0;
    /* The low 16 bits check the serial. CT_SLOT_CHANGING gives the highest serial, so a slot that
     * is being overwritten counts as new, and not as damage. */
    uint64_t serial = word >> 16;
    bool has_serial = word == CT_SLOT_CHANGING || word == ct_slot_trailer(serial);
    bool is_unused = !has_head && word == 0;
    bool is_empty = has_head && has_serial && block.used == 0 && block.check == 0;
    block.is_new = has_serial && serial >= index->serial;
    block.order = block.stream.kind == CT_STREAM_THREAD ? serial : block.sequence;
    /* Each slot in use takes one off the header's count of blocks, down to 0. */
    index->damage.absent_blocks -= !is_unused && index->damage.absent_blocks > 0;
    if (events.data && has_serial) {
        add_found_block(index, file, &block, end);
    } else if (!is_unused && !is_empty && !block.is_new) {
        ct_add_losses(&index->damage.lost_blocks, (ct_journal_losses){1, offset});
    }
}

/* Copies the ring's blocks to memory. If the ring is this process's own, holding `copying` makes
 * its threads wait before they overwrite a slot. Slot 0 holds the header. */
static void copy_ring_slots(ct_journal_index *index, journal_access *file)
{
    ct_lock *copying = index->place.own ? &index->place.own->copying : NULL;
    bool is_held = copying && ct_lock_take(copying);
    uint64_t last_slot = (file->size - 1) / index->slot_size;
    for (uint64_t slot = 1; slot <= last_slot && ct_scope_is_ok(file->scope); slot++) {
        copy_ring_slot(index, file, slot * index->slot_size);
    }
    if (is_held) {
        ct_lock_give(copying);
    }
    if (index->ring.data) {
        /* From now on fetch_journal_bytes() reads the copy, and not the file. */
        index->place.bytes = (ct_range){index->ring.data, index->ring.size};
    }
}

/* Whether a block goes on from the one before it in the index: both are of one stream, and this
 * one links to that one's check. A thread's first block links to 0, and is taken to go on from an
 * earlier thread that had the same key. That does not hold for a new block, since its serial may
 * have been read together with the older content of its slot. */
static bool continues_ring_run(const ct_journal_index *index, const ct_found_block *block)
{
    const uint8_t *events = index->place.bytes.data + block->kept_at + CT_JOURNAL_BLOCK_HEAD_SIZE;
    return ct_compare_streams(block[-1].stream, block->stream) == 0 &&
           (links_to_check(index, events, block[-1].check) ||
            (block->sequence == 0 && !block->is_new && links_to_check(index, events, 0)));
}

/* A thread's blocks may have gaps, where some were overwritten as we read. Each thread keeps one
 * unbroken run: the one that was the latest when we began. */
static void keep_latest_ring_runs(ct_journal_index *index)
{
    ct_found_block *blocks = index->blocks.items;
    size_t kept_count = 0;
    size_t run_at = 0; /* where the latest run that was kept begins */
    /* Each turn finds one run, from `first` up to `end`, and moves it down to follow the runs that
     * are kept. A *rival* is a later run of the same thread as the last kept run. It replaces that
     * run, unless the rival is new and the kept run is not. */
    for (size_t first = 0, end = 1; first < index->blocks.count; first = end++) {
        while (end < index->blocks.count && continues_ring_run(index, &blocks[end])) {
            end++;
        }
        bool is_rival = kept_count > 0 && blocks[first].stream.kind == CT_STREAM_THREAD &&
                        ct_compare_streams(blocks[run_at].stream, blocks[first].stream) == 0;
        if (is_rival && blocks[first].is_new && !blocks[run_at].is_new) {
            continue;
        }
        run_at = is_rival ? run_at : kept_count;
        memmove(&blocks[run_at], &blocks[first], (end - first) * sizeof *blocks);
        kept_count = run_at + end - first;
    }
    index->blocks.count = kept_count;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static bool read_journal_header(ct_journal_index *index, ct_cursor header, ct_scope *scope)
{
    size_t size = ct_cursor_size(&header);
    if (memcmp(header.start, CT_JOURNAL_MAGIC, ct_size_min(size, CT_JOURNAL_VERSION_AT)) != 0) {
        return ct_scope_fail(scope, CT_ERR_FORMAT, 0,
                             "not a journal: it does not begin with CTJOURNL");
    }
    ct_cursor_skip(&header, CT_JOURNAL_VERSION_AT);
    index->version = ct_cursor_u32(&header);
    uint32_t flags = ct_cursor_u32(&header);
    /* A version of 0 wraps, and so is refused too. */
    if (!header.is_cut && (index->version - 1 >= CT_JOURNAL_VERSION || flags != 0)) {
        return ct_scope_fail(scope, CT_ERR_VERSION,
                             flags == 0 ? CT_JOURNAL_VERSION_AT : CT_JOURNAL_FLAGS_AT,
                             "the journal has version %" PRIu32 " and flags 0x%" PRIx32
                             "; only versions 1 and 2, with none, are read",
                             index->version, flags);
    }
    index->length = ct_cursor_u64(&header);
    index->damage.absent_blocks = ct_cursor_u64(&header); /* each that is found counts off */
    index->string_count = UINT64_MAX;                     /* version 1 does not say */
    if (index->version > 1) {
        index->string_count = ct_cursor_u64(&header);
        index->slot_size = ct_cursor_u64(&header);
        index->serial = ct_cursor_u64(&header);
    }
    if (header.is_cut) {
        return ct_scope_fail(scope, CT_ERR_TRUNCATED, size,
                             "the journal is cut short in its header");
    }
    uint64_t slot_size = index->slot_size;
    if (slot_size != 0 && (slot_size < LEAST_RING_SLOT_SIZE || slot_size > index->length / 2)) {
        return ct_scope_fail(scope, CT_ERR_CORRUPT, CT_JOURNAL_SLOT_SIZE_AT,
                             "the journal's header is damaged: it cannot have slots of %" PRIu64
                             " bytes",
                             slot_size);
    }
    if (!ct_notes_read(&index->notes, header.start, size)) {
        index->damage.lost_blocks = (ct_journal_losses){1, CT_JOURNAL_HEADER_SIZE};
    }
    /* A ring has overwritten a block if slots were taken more often than it has slots. */
    index->has_overwritten = ct_has_notes(header.start, size) && slot_size != 0 &&
                             index->serial >= index->length / slot_size;
    return true;
}

static int compare_found_blocks(const void *first, const void *second)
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
    /* Of two copies of one block, the fuller comes first. */
    return (a->used < b->used) - (a->used > b->used);
}

bool ct_open_journal_index(ct_journal_index *index, ct_journal_place place, ct_scope *scope)
{
    ct_heap *heap = &scope->heap;
    *index = (ct_journal_index){place, .ring.heap = heap, .waiting.heap = heap};
    if (place.own && !ct_scope_check(scope, ct_journal_reach(place.own, &index->place.descriptor,
                                                             &scope->error))) {
        return false;
    }
    ct_buffer fetched = {.heap = heap};
    journal_access file = {index, scope, .fetched = &fetched};
    measure_journal(&file);
    if (!read_journal_header(index, fetch_up_to(&file, 0, CT_JOURNAL_NOTES_END), scope)) {
        return false;
    }
    if (index->slot_size != 0) {
        copy_ring_slots(index, &file);
    } else {
        find_journal_blocks(index, &file);
    }
    ct_buffer_free(&fetched);
    index->size = file.size;
    if (!ct_scope_is_ok(scope) ||
        !ct_sort_items(index->blocks.items, index->blocks.count, sizeof(ct_found_block),
                       compare_found_blocks, heap)) {
        return false;
    }
    if (index->slot_size != 0 && index->damage.lost_blocks.count == 0 &&
        index->damage.absent_blocks == 0) {
        keep_latest_ring_runs(index);
    }
    return true;
}

/* ---- Reading a stream ------------------------------------------------------------------------ */

ct_stream_position ct_stream_start(const ct_journal_index *index, ct_stream_id stream)
{
    size_t low = 0;
    for (size_t high = index->blocks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ct_compare_streams(index->blocks.items[middle].stream, stream) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (ct_stream_position){stream, .next = low};
}

/* The stream's next block of which no copy has been given yet, or NULL at the end. */
static ct_found_block *take_found_block(const ct_journal_index *index, ct_stream_position *position)
{
    while (position->next < index->blocks.count &&
           ct_compare_streams(index->blocks.items[position->next].stream, position->stream) == 0) {
        ct_found_block *found = &index->blocks.items[position->next++];
        if (found->order >= position->next_order) {
            return found;
        }
    }
    return NULL;
}

/* Skips a block's link and, unless `needs_context`, the context after it, whose size in words the
 * link gives. A block of version 1 has no link. */
static ct_range events_after_link(ct_range events, bool needs_context)
{
    ct_event link = ct_event_of(ct_get_u64(events.data));
    size_t words = link.tag != CT_EVENT_LINK ? 0 : 1 + (needs_context ? 0 : (size_t)link.small);
    size_t size = ct_size_min(words * CT_WORD_SIZE, events.size);
    return (ct_range){events.data + size, events.size - size};
}

/* Blocks count as lost from the gaps in their numbers, except where a ring has overwritten them. */
bool ct_next_journal_block(const ct_journal_index *index, ct_stream_position *position,
                           ct_scope *scope, ct_buffer *fetched, ct_journal_block *block)
{
    journal_access file = {index, scope, fetched, index->size};
    const ct_found_block *last = position->last;
    bool expects_gaps = index->slot_size != 0 && position->stream.kind == CT_STREAM_THREAD;
    ct_journal_losses lost = {0};
    *block = (ct_journal_block){0};
    /* Take blocks until one has valid events. `gap` is how many numbers were skipped before it, and
     * `follows` says that it comes straight after the last block that was given. */
    for (ct_found_block *found;
         !block->events.data && (found = take_found_block(index, position));) {
        ct_range events = fetch_block_events(&file, found);
        uint64_t gap = expects_gaps ? 0 : found->order - position->next_order;
        bool follows =
            events.data && gap == 0 && links_to_check(index, events.data, last ? last->check : 0);
        if (found->is_new && !follows && !expects_gaps) {
            continue;
        }
        lost.first_offset = lost.first_offset == 0 ? found->offset : lost.first_offset;
        if (events.data) {
            lost.count = follows ? 0 : ct_u64_max(gap, 1);
            *block = (ct_journal_block){events_after_link(events, !last || !follows),
                                        .offset = found->offset};
            position->next_order = found->order + 1;
            position->last = found;
        } else {
            bool is_empty = found->used == 0 && found->check == 0;
            lost.count = ct_u64_max(lost.count, gap + !is_empty);
        }
    }
    /* At the stream's end, the waiting calls that its last block shows are given once, as if they
     * were one more block. */
    if (!block->events.data && lost.count == 0 && last && last->waiting_size > 0) {
        ct_range events = {index->waiting.data + last->waiting_at, last->waiting_size};
        *block = (ct_journal_block){events, .offset = last->offset};
        position->last = NULL;
    }
    block->follows_gap = lost.count > 0;
    ct_add_losses(&position->losses, expects_gaps ? (ct_journal_losses){0} : lost);
    return ct_scope_is_ok(scope);
}
