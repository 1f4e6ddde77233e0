#include "core/record/journal/file.h"

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/io/file.h"
#include "core/io/host.h"

#include <errno.h>
#include <stdio.h>

enum {
    LEAST_PAGE_SIZE = 4096,
    USUAL_MODE = 0666,
    PRIVATE_MODE = 0600,
    WRITE_COUNT_BITS = 22, /* of a journal's `end` */

    LEAST_RING_PAGES = 16,
    USUAL_SLOT_COUNT = 1024,
    LARGE_SLOT_COUNT = 16384,
    USUAL_SLOT_SIZE = 64 << 10,
    LARGEST_SLOT_SIZE = 64 << 20
};

static ct_status fail(const ct_journal *journal, int cause, const char *action, ct_error *error)
{
    return ct_error_name_path(error, ct_fail_system(error, cause, action), journal->path);
}

ct_status ct_journal_write_at(const ct_journal *journal, int descriptor, const void *bytes,
                              size_t size, uint64_t offset, ct_error *error)
{
    return ct_file_write_at(descriptor, bytes, size, offset)
               ? CT_OK
               : fail(journal, errno, "write the journal", error);
}

/* ---- Keeping hold of the file ---------------------------------------------------------------- */

static bool is_journal(const ct_journal *journal, const struct stat *status)
{
    return status->st_dev == journal->device && status->st_ino == journal->inode;
}

/* The journal is only ever read and written at given offsets, so its descriptor's own position is
 * free to mark it as ours. That is asked in place of fstat(), which flushes a file on NFS. */
static uint64_t position_mark(const ct_journal *journal)
{
    return 1 << 30 | (ct_check_of(ct_check_step(1, journal->inode)) % (1 << 30)) | 1;
}

/* Sets errno if it does not. */
static bool leads_to_journal(const ct_journal *journal, int descriptor, struct stat *status)
{
    if (ct_os_fstat(descriptor, status) != 0) {
        return false;
    }
    errno = EBADF;
    return is_journal(journal, status);
}

static ct_status reopen(ct_journal *journal, int *descriptor, struct stat *status, ct_error *error)
{
    int opened = ct_file_open(journal->path, O_RDWR, 0);
    if (opened < 0) {
        return fail(journal, errno, "open the journal again", error);
    }
    if (!leads_to_journal(journal, opened, status)) {
        int cause = errno;
        ct_os_release(opened);
        return fail(journal, cause, "open the journal again", error);
    }
    ct_os_move_to(opened, position_mark(journal));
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
    struct stat status;
    *descriptor = atomic_load(&journal->descriptor);
    if (ct_os_is_at(*descriptor, position_mark(journal)) ||
        leads_to_journal(journal, *descriptor, &status)) {
        return CT_OK;
    }
    return errno == EBADF ? reopen(journal, descriptor, &status, error)
                          : fail(journal, errno, "examine the journal", error);
}

/* Nothing that is still needed can depend on the result. */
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
    if (ct_os_stat(journal->path, &status) != 0 || !is_journal(journal, &status) ||
        ct_os_unlink(journal->path) == 0) {
        return CT_OK;
    }
    return fail(journal, errno, "remove the journal, though the tree is saved", error);
}

/* ---- Adding blocks --------------------------------------------------------------------------- */

uint64_t ct_journal_count(ct_journal *journal, size_t at)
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
static void note_block(ct_journal *journal)
{
    ct_journal_count(journal, CT_JOURNAL_BLOCK_COUNT_AT);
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

/* A full disk must refuse a write here. Refusing a store to the mapping, it would raise SIGBUS. */
static ct_status write_and_map(ct_journal *journal, int descriptor, ct_range head, size_t size,
                               uint64_t offset, uint8_t **mapped, ct_error *error)
{
    static const uint8_t zeros[4 * LEAST_PAGE_SIZE];
    ct_status status =
        ct_journal_write_at(journal, descriptor, head.data, head.size, offset, error);
    for (size_t done = head.size; done < size && status == CT_OK; done += sizeof zeros) {
        status = ct_journal_write_at(journal, descriptor, zeros,
                                     ct_size_min(size - done, sizeof zeros), offset + done, error);
    }
    if (status != CT_OK || !mapped) {
        return status;
    }
    *mapped = ct_os_map_shared(descriptor, size, offset);
    return *mapped ? CT_OK : fail(journal, errno, "map the journal", error);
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
    uint64_t end = atomic_fetch_add(&journal->end, pages << WRITE_COUNT_BITS | 1);
    uint64_t offset = (end >> WRITE_COUNT_BITS) * journal->page_size;
    status = write_and_map(journal, descriptor, start, size, offset, mapped, error);
    if (status == CT_OK) {
        atomic_fetch_add(&journal->mapped, mapped ? size : 0);
        note_block(journal);
    }
    return status;
}

void ct_journal_unmap_block(ct_journal *journal, uint8_t *block, size_t size)
{
    ct_os_unmap(block, size);
    atomic_fetch_sub(&journal->mapped, size);
}

/* ---- Creating -------------------------------------------------------------------------------- */

static ct_status set_path(ct_journal *journal, const char *path, ct_error *error)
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

static size_t first_size(const ct_journal *journal)
{
    return journal->slot_size ? (journal->slot_count + 1) * journal->slot_size : journal->page_size;
}

static ct_status start_file(ct_journal *journal, int descriptor, ct_error *error)
{
    struct stat status;
    if (ct_os_fstat(descriptor, &status) != 0) {
        return fail(journal, errno, "examine the journal", error);
    }
    journal->device = status.st_dev;
    journal->inode = status.st_ino;
    ct_os_move_to(descriptor, position_mark(journal));

    uint8_t header[CT_JOURNAL_NOTES_AT] = CT_JOURNAL_MAGIC;
    ct_put_u32(header + CT_JOURNAL_VERSION_AT, CT_JOURNAL_VERSION);
    ct_put_u64(header + CT_JOURNAL_LENGTH_AT, first_size(journal));
    ct_put_u64(header + CT_JOURNAL_BLOCK_COUNT_AT, journal->slot_size == 0);
    ct_put_u64(header + CT_JOURNAL_SLOT_SIZE_AT, journal->slot_size);
    ct_put_notes_head(header + CT_JOURNAL_HEADER_SIZE);
    ct_status result = write_and_map(journal, descriptor, (ct_range){header, sizeof header},
                                     journal->page_size, 0, NULL, error);
    if (result != CT_OK) {
        return result;
    }
    int cause = journal->slot_size ? ct_host_reserve(descriptor, first_size(journal)) : 0;
    if (cause != 0) {
        return fail(journal, cause, "make room for the flight recorder", error);
    }
    journal->header = ct_os_map_shared(descriptor, first_size(journal), 0);
    return journal->header ? CT_OK : fail(journal, errno, "map the journal", error);
}

static ct_status create_file(ct_journal *journal, mode_t mode, ct_error *error)
{
    int descriptor = ct_file_open(journal->path, O_RDWR | O_CREAT | O_EXCL, mode);
    if (descriptor < 0) {
        return fail(journal, errno, "create the journal", error);
    }
    atomic_init(&journal->descriptor, descriptor);
    ct_status status = start_file(journal, descriptor, error);
    if (status != CT_OK) {
        ct_os_release(descriptor);
        ct_os_discard(journal->path);
    }
    return status;
}

static size_t struct_size(size_t slot_count)
{
    return sizeof(ct_journal) + slot_count * sizeof(atomic_uint_least64_t);
}

/* Each thread holds a slot, so a larger ring must have more of them. But not without end, since
 * taking one looks at all. */
static size_t slot_size_for(size_t budget, size_t page_size)
{
    size_t size = ct_size_min(budget / USUAL_SLOT_COUNT, USUAL_SLOT_SIZE);
    size = ct_size_max(size, budget / LARGE_SLOT_COUNT);
    size = ct_size_min(size, LARGEST_SLOT_SIZE);
    return ct_size_max(size / page_size, 1) * page_size;
}

uint64_t ct_journal_budget_for(const ct_journal *journal, size_t slot_count)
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
    size_t page_size = ct_size_max(ct_os_page_size(), LEAST_PAGE_SIZE);
    if (is_ring && budget < LEAST_RING_PAGES * page_size) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "a flight recorder keeps at least %zu bytes",
                       LEAST_RING_PAGES * page_size);
    }
    size_t slot_size = slot_size_for(budget, page_size);
    size_t slot_count = is_ring ? budget / slot_size - 1 : 0;
    ct_journal *made = ct_heap_allocate_zeroed(heap, struct_size(slot_count));
    if (!made) {
        return ct_heap_fail(heap, error);
    }
    made->page_size = page_size;
    made->budget = budget;
    made->blocks_signals = options->blocks_signals;
    made->slot_size = is_ring ? slot_size : 0;
    made->slot_count = slot_count;
    atomic_init(&made->end, UINT64_C(1) << WRITE_COUNT_BITS);
    ct_status status = set_path(made, path, error);
    if (status == CT_OK) {
        status = create_file(made, options->is_private ? PRIVATE_MODE : USUAL_MODE, error);
    }
    if (status != CT_OK) {
        ct_heap_release(heap, made, struct_size(slot_count));
        return status;
    }
    *journal = made;
    return CT_OK;
}

void ct_journal_free(ct_journal *journal, ct_heap *heap)
{
    if (journal) {
        ct_journal_close(journal);
        ct_os_unmap(journal->header, first_size(journal));
        ct_heap_release(heap, journal, struct_size(journal->slot_count));
    }
}
