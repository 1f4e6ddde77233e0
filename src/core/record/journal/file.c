/* The file that a journal is written to. It is one of two kinds.
 *
 * An ordinary journal grows. Any thread adds a block at its end without a lock: one atomic addition
 * gives the block its place, and the thread then writes it there and may map it.
 *
 * A flight recorder's file is a *ring*: a fixed row of equal slots, all mapped. Each stream holds
 * one slot for the block that it is writing. For its next block it takes the slot that was given
 * back longest ago, and so overwrites the oldest calls. That needs no lock either.
 *
 * All of this runs inside the recorded program, which may close our descriptor, change its
 * directory, fill the disk, or be killed at any moment.
 *
 * A *journal* is a file that calls are recorded into instead of memory, so that they survive a
 * kill. A journal is made of *blocks* of events, such as enter and leave. A *stream* is the blocks
 * of one thread, or those of the shared strings and metadata. A slot's *turn* says when it was
 * last given back, as a rising count; it is 0 if the slot was never used. */
#include "core/record/journal/file.h"

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/io/os.h"

#include <errno.h>
#include <stdio.h>

enum {
    LEAST_JOURNAL_PAGE_SIZE = 4096,
    USUAL_JOURNAL_MODE = 0666,
    PRIVATE_JOURNAL_MODE = 0600,
    WRITE_COUNT_BITS = 22, /* the low bits of a journal's `end` */

    LEAST_RING_PAGES = 16,
    USUAL_SLOT_COUNT = 1024,
    LARGE_SLOT_COUNT = 16384,
    USUAL_SLOT_SIZE = 64 << 10,
    LARGEST_SLOT_SIZE = 64 << 20,
    SPARE_SLOTS = 4 /* for threads to move on to, and for further names */
};

/* The turn of a slot that some stream holds. */
#define SLOT_IS_HELD UINT64_MAX

static ct_status fail_journal(const ct_journal *journal, int cause, const char *action,
                              ct_error *error)
{
    return ct_error_name_path(error, ct_fail_system(error, cause, action), journal->path);
}

/* ---- Keeping hold of the file ---------------------------------------------------------------- */

static bool is_journal_file(const ct_journal *journal, const struct stat *status)
{
    return status->st_dev == journal->device && status->st_ino == journal->inode;
}

/* The journal is only ever read and written at given offsets, so its descriptor's file position is
 * unused. We set it to this unlikely number: odd, between 1 and 2 GiB, and hashed from the inode.
 * A descriptor at that position is still ours. Asking that is cheaper than fstat(), which flushes
 * a file on NFS. */
static uint64_t journal_position_mark(const ct_journal *journal)
{
    return 1 << 30 | (ct_check_of(ct_check_step(1, journal->inode)) % (1 << 30)) | 1;
}

/* Whether a descriptor is one of the journal. If not, this sets errno. */
static bool leads_to_journal(const ct_journal *journal, int descriptor)
{
    struct stat status;
    if (ct_os_fstat(descriptor, &status) != 0) {
        return false;
    }
    errno = EBADF; /* the cause, if it turns out to be another file */
    return is_journal_file(journal, &status);
}

static ct_status reopen_journal(ct_journal *journal, int *descriptor, ct_error *error)
{
    int opened = ct_file_open(journal->path, O_RDWR, 0);
    if (opened < 0 || !leads_to_journal(journal, opened)) {
        int cause = errno;
        if (opened >= 0) {
            ct_os_release(opened);
        }
        return fail_journal(journal, cause, "open the journal again", error);
    }
    ct_os_move_to(opened, journal_position_mark(journal));
    if (atomic_compare_exchange_strong(&journal->descriptor, descriptor, opened)) {
        *descriptor = opened;
    } else if (*descriptor != opened) {
        ct_os_release(opened); /* another thread was first */
    }
    return CT_OK;
}

/* A program may close every descriptor and give our number to a file of its own. */
ct_status ct_journal_reach(ct_journal *journal, int *descriptor, ct_error *error)
{
    *descriptor = atomic_load(&journal->descriptor);
    if (ct_os_is_at(*descriptor, journal_position_mark(journal)) ||
        leads_to_journal(journal, *descriptor)) {
        return CT_OK;
    }
    return errno == EBADF ? reopen_journal(journal, descriptor, error)
                          : fail_journal(journal, errno, "examine the journal", error);
}

/* A failure to close loses nothing, since the tree has been saved or the journal is given up. */
void ct_journal_close(ct_journal *journal)
{
    int descriptor = atomic_exchange(&journal->descriptor, -1);
    if (descriptor >= 0) {
        ct_os_close_if_same(descriptor, journal->device, journal->inode);
    }
}

ct_status ct_journal_remove(ct_journal *journal, ct_error *error)
{
    struct stat status;
    if (ct_os_stat(journal->path, &status) != 0 || !is_journal_file(journal, &status) ||
        ct_os_unlink(journal->path) == 0) {
        return CT_OK;
    }
    return fail_journal(journal, errno, "remove the journal, though the tree is saved", error);
}

/* ---- Adding blocks --------------------------------------------------------------------------- */

/* Adds one to the number at this offset in the header, and returns what it was. */
static uint64_t count_in_journal_header(ct_journal *journal, size_t at)
{
    atomic_uint_least64_t *word = ct_mapped_word(journal->header + at);
    uint_least64_t stored = atomic_load(word);
    while (!atomic_compare_exchange_weak(word, &stored,
                                         ct_little_endian(ct_little_endian(stored) + 1))) {
    }
    return ct_little_endian(stored);
}

/* The header's length promises that every block before it is whole, which tells damage from a
 * block that is still being written. So it moves only when no write is under way. */
static void count_written_block(ct_journal *journal)
{
    count_in_journal_header(journal, CT_JOURNAL_BLOCK_COUNT_AT);
    /* The low bits of `end` count the writes under way, and the high bits the pages given out. */
    uint64_t end = atomic_fetch_sub(&journal->end, 1) - 1;
    if (end % (UINT64_C(1) << WRITE_COUNT_BITS) != 0) {
        return;
    }
    uint64_t length = (end >> WRITE_COUNT_BITS) * journal->page_size;
    atomic_uint_least64_t *word = ct_mapped_word(journal->header + CT_JOURNAL_LENGTH_AT);
    uint_least64_t stored = atomic_load(word);
    while (ct_little_endian(stored) < length &&
           !atomic_compare_exchange_weak(word, &stored, ct_little_endian(length))) {
    }
}

/* Writes `start` and then zeros, `size` bytes in all. A full disk must refuse a write here, since
 * to refuse a later store to the mapping it would raise SIGBUS. */
static ct_status write_journal_pages(ct_journal *journal, int descriptor, ct_range start,
                                     size_t size, uint64_t offset, ct_error *error)
{
    static const uint8_t zeros[4 * LEAST_JOURNAL_PAGE_SIZE];
    bool is_written = ct_file_write_at(descriptor, start.data, start.size, offset);
    for (size_t done = start.size; done < size && is_written; done += sizeof zeros) {
        is_written = ct_file_write_at(descriptor, zeros, ct_size_min(size - done, sizeof zeros),
                                      offset + done);
    }
    return is_written ? CT_OK : fail_journal(journal, errno, "write the journal", error);
}

ct_status ct_journal_add_block(ct_journal *journal, ct_range start, size_t size, uint8_t **mapped,
                               ct_error *error)
{
    int descriptor = -1;
    ct_status status = ct_journal_reach(journal, &descriptor, error);
    if (status != CT_OK) {
        return status;
    }
    uint64_t pages = size / journal->page_size;
    /* One addition both claims the pages and counts one more write as under way. */
    uint64_t end = atomic_fetch_add(&journal->end, pages << WRITE_COUNT_BITS | 1);
    uint64_t offset = (end >> WRITE_COUNT_BITS) * journal->page_size;
    status = write_journal_pages(journal, descriptor, start, size, offset, error);
    if (status == CT_OK && mapped && !(*mapped = ct_os_map_shared(descriptor, size, offset))) {
        return fail_journal(journal, errno, "map the journal", error);
    }
    if (status == CT_OK) {
        atomic_fetch_add(&journal->mapped, mapped ? size : 0);
        count_written_block(journal);
    }
    return status;
}

void ct_journal_unmap_block(ct_journal *journal, uint8_t *block, size_t size)
{
    ct_os_unmap(block, size);
    atomic_fetch_sub(&journal->mapped, size);
}

/* ---- Creating -------------------------------------------------------------------------------- */

static ct_status set_journal_path(ct_journal *journal, const char *path, ct_error *error)
{
    char directory[CT_PATH_MAX] = "";
    int cause = path[0] == '\0' ? ENOENT : 0;
    if (path[0] != '/' && !ct_os_getcwd(directory, sizeof directory)) {
        cause = errno;
    }
    if (snprintf(journal->path, CT_PATH_MAX, "%s%s%s", directory, directory[0] ? "/" : "", path) >=
        CT_PATH_MAX) {
        cause = ENAMETOOLONG;
    }
    if (cause != 0) {
        return ct_error_name_path(error, ct_fail_system(error, cause, "create the journal"), path);
    }
    return CT_OK;
}

/* The size of a new file, all of which is mapped: the header's page, or a whole ring. */
static size_t first_journal_size(const ct_journal *journal)
{
    return journal->slot_size ? (journal->slot_count + 1) * journal->slot_size : journal->page_size;
}

static ct_status start_journal_file(ct_journal *journal, int descriptor, ct_error *error)
{
    struct stat status;
    if (ct_os_fstat(descriptor, &status) != 0) {
        return fail_journal(journal, errno, "examine the journal", error);
    }
    journal->device = status.st_dev;
    journal->inode = status.st_ino;
    ct_os_move_to(descriptor, journal_position_mark(journal));

    uint8_t header[CT_JOURNAL_NOTES_AT] = CT_JOURNAL_MAGIC;
    ct_put_u32(header + CT_JOURNAL_VERSION_AT, CT_JOURNAL_VERSION);
    ct_put_u64(header + CT_JOURNAL_LENGTH_AT, first_journal_size(journal));
    /* A file that grows starts with one block, which holds the notes on how the recording ended. A
     * ring counts only the slots that have been used. */
    ct_put_u64(header + CT_JOURNAL_BLOCK_COUNT_AT, journal->slot_size == 0);
    ct_put_u64(header + CT_JOURNAL_SLOT_SIZE_AT, journal->slot_size);
    ct_put_notes_head(header + CT_JOURNAL_HEADER_SIZE);
    ct_status result = write_journal_pages(journal, descriptor, (ct_range){header, sizeof header},
                                           journal->page_size, 0, error);
    if (result != CT_OK) {
        return result;
    }
    int cause = journal->slot_size ? ct_host_reserve(descriptor, first_journal_size(journal)) : 0;
    if (cause != 0) {
        return fail_journal(journal, cause, "make room for the flight recorder", error);
    }
    journal->header = ct_os_map_shared(descriptor, first_journal_size(journal), 0);
    return journal->header ? CT_OK : fail_journal(journal, errno, "map the journal", error);
}

static ct_status create_journal_file(ct_journal *journal, mode_t mode, ct_error *error)
{
    int descriptor = ct_file_open(journal->path, O_RDWR | O_CREAT | O_EXCL, mode);
    if (descriptor < 0) {
        return fail_journal(journal, errno, "create the journal", error);
    }
    atomic_init(&journal->descriptor, descriptor);
    ct_status status = start_journal_file(journal, descriptor, error);
    if (status != CT_OK) {
        ct_os_release(descriptor);
        ct_os_discard(journal->path);
    }
    return status;
}

static size_t journal_struct_size(size_t slot_count)
{
    return sizeof(ct_journal) + slot_count * sizeof(atomic_uint_least64_t);
}

/* Each thread holds a slot, so a larger ring must have more of them. But their number is bounded,
 * since taking one means looking at them all. */
static size_t slot_size_for(size_t budget, size_t page_size)
{
    size_t size = ct_size_min(budget / USUAL_SLOT_COUNT, USUAL_SLOT_SIZE);
    size = ct_size_max(size, budget / LARGE_SLOT_COUNT);
    size = ct_size_min(size, LARGEST_SLOT_SIZE);
    return ct_size_max(size / page_size, 1) * page_size;
}

/* The least budget, no less than this ring's, that would give a ring `slot_count` slots. A larger
 * budget may also mean larger slots, so the sum is repeated until it fits. */
static uint64_t ring_budget_for(const ct_journal *journal, size_t slot_count)
{
    size_t budget = journal->budget / journal->page_size * journal->page_size;
    while (budget < SIZE_MAX / 2) {
        size_t needed = ct_size_multiply(slot_count + 1, slot_size_for(budget, journal->page_size));
        if (needed <= budget) {
            break;
        }
        budget = needed;
    }
    return budget;
}

ct_status ct_journal_create(ct_journal **journal, const char *path,
                            const ct_journal_options *options, ct_heap *heap, ct_error *error)
{
    size_t budget = options->budget;
    bool is_ring = options->is_ring;
    size_t page_size = ct_size_max(ct_os_page_size(), LEAST_JOURNAL_PAGE_SIZE);
    if (is_ring && budget < LEAST_RING_PAGES * page_size) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "a flight recorder keeps at least %zu bytes",
                       LEAST_RING_PAGES * page_size);
    }
    size_t slot_size = slot_size_for(budget, page_size);
    size_t slot_count = is_ring ? budget / slot_size - 1 : 0; /* the header takes one */
    ct_journal *made = ct_heap_allocate_zeroed(heap, journal_struct_size(slot_count));
    if (!made) {
        return ct_heap_fail(heap, error);
    }
    made->page_size = page_size;
    made->budget = budget;
    made->blocks_signals = options->blocks_signals;
    made->slot_size = is_ring ? slot_size : 0;
    made->slot_count = slot_count;
    atomic_init(&made->end, UINT64_C(1) << WRITE_COUNT_BITS); /* one page: the header's */
    ct_status status = set_journal_path(made, path, error);
    if (status == CT_OK) {
        status = create_journal_file(
            made, options->is_private ? PRIVATE_JOURNAL_MODE : USUAL_JOURNAL_MODE, error);
    }
    if (status != CT_OK) {
        ct_heap_release(heap, made, journal_struct_size(slot_count));
        return status;
    }
    *journal = made;
    return CT_OK;
}

void ct_journal_free(ct_journal *journal, ct_heap *heap)
{
    if (journal) {
        ct_journal_close(journal);
        ct_os_unmap(journal->header, first_journal_size(journal));
        ct_heap_release(heap, journal, journal_struct_size(journal->slot_count));
    }
}

/* ---- The ring -------------------------------------------------------------------------------- */

static uint8_t *ring_slot_at(const ct_journal *journal, size_t slot)
{
    return journal->header + (slot + 1) * journal->slot_size;
}

/* Takes the slot that has been free longest. Gives its turn, or SLOT_IS_HELD if all are held. */
static uint64_t take_oldest_slot(ct_journal *journal, size_t *slot)
{
    uint_least64_t oldest;
    do {
        oldest = SLOT_IS_HELD;
        for (size_t i = 0; i < journal->slot_count; i++) {
            uint64_t turn = atomic_load_explicit(&journal->turns[i], memory_order_relaxed);
            if (turn < oldest) {
                oldest = turn;
                *slot = i;
            }
        }
    } while (oldest != SLOT_IS_HELD &&
             !atomic_compare_exchange_strong(&journal->turns[*slot], &oldest, SLOT_IS_HELD));
    return oldest;
}

/* A stream that moves on holds two slots for a moment. So if all are held, this waits while some
 * other stream is moving on, and no longer. */
static uint64_t await_slot(ct_journal *journal, size_t *slot)
{
    for (unsigned naps = 0; naps < CT_PATIENCE / 10; naps++) {
        uint64_t given = atomic_load(&journal->last_turn);
        atomic_fetch_add(&journal->moving, 1);
        uint64_t turn = take_oldest_slot(journal, slot);
        if (turn != SLOT_IS_HELD) {
            return turn;
        }
        /* Give up if no other stream is moving on and no slot was given back meanwhile. After a
         * success, `moving` stays raised until ct_ring_settle(). */
        if (atomic_fetch_sub(&journal->moving, 1) == 1 &&
            atomic_load(&journal->last_turn) == given) {
            break;
        }
        ct_nap();
    }
    return SLOT_IS_HELD;
}

/* Makes a slot an empty block. A reader may find the slot half changed, or a kill may leave it so.
 * The slot's last word then tells that this is no damage. */
static void begin_ring_block(ct_journal *journal, uint8_t *block, const uint8_t *head)
{
    uint8_t *trailer = block + journal->slot_size - CT_WORD_SIZE;
    ct_store_mapped(trailer, CT_SLOT_CHANGING);
    ct_store_mapped(block + CT_BLOCK_COMMIT_AT, 0);
    for (size_t at = 0; at < CT_BLOCK_COMMIT_AT; at += CT_WORD_SIZE) {
        ct_store_mapped(block + at, ct_get_u64(head + at));
    }
    ct_store_mapped(trailer,
                    ct_slot_trailer(count_in_journal_header(journal, CT_JOURNAL_SERIAL_AT)));
}

ct_status ct_ring_take(ct_journal *journal, const uint8_t *head, uint8_t **block, ct_error *error)
{
    ct_lock_await(&journal->copying, CT_PATIENCE);
    size_t slot = 0;
    uint64_t turn = await_slot(journal, &slot);
    if (turn == SLOT_IS_HELD) {
        /* Note the size that would have served every refused stream, for the message to the
         * user. */
        size_t wanted = journal->slot_count + atomic_fetch_add(&journal->refused, 1) + 1;
        ct_note_set(ct_notes_in(journal->header), CT_NOTE_RING_SIZE,
                    ring_budget_for(journal, wanted + SPARE_SLOTS));
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "the flight recorder's %zu blocks are all in use, as each thread holds one "
                       "until ct_end_thread(); raise keep_last",
                       journal->slot_count);
    }
    *block = ring_slot_at(journal, slot);
    begin_ring_block(journal, *block, head);
    if (turn == 0) {
        count_in_journal_header(journal, CT_JOURNAL_BLOCK_COUNT_AT);
    }
    return CT_OK;
}

void ct_ring_give(ct_journal *journal, const uint8_t *block)
{
    size_t slot = (size_t)(block - ring_slot_at(journal, 0)) / journal->slot_size;
    atomic_store(&journal->turns[slot], atomic_fetch_add(&journal->last_turn, 1) + 1);
}

void ct_ring_settle(ct_journal *journal)
{
    atomic_fetch_sub(&journal->moving, 1);
}
