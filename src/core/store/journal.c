/* Opens a journal that comes as an input, and loads it as a tree. core/record/finish.c does the
 * work; this file only finds it bytes that can be read in any order. So a journal from a pipe or
 * from gzip is copied: to memory if it is small, and else to a scratch file. A file is read where
 * it lies, and never mapped, since its program may still be running.
 *
 * Terms:
 *   - A *journal* is the log of events that a program writes while it records. To *replay* it is
 *     to turn those events into calls.
 *   - A *finisher* (core/record/finish.h) turns recorded events into a tree or into the bytes of
 *     a file.
 *   - A *scratch file* is a temporary file for bytes that are put aside. */
#include "core/store/journal.h"

enum {
    JOURNAL_COPY_SIZE = 256 << 10
};

/* A journal that ends within the first read stays in `journal->bytes`. Any other goes to the
 * scratch file, all of it. */
static ct_status copy_journal(ct_open_journal *journal, ct_source *source, ct_error *error)
{
    ct_buffer *bytes = &journal->bytes;
    ct_status status = CT_OK;
    for (bool has_more = true; has_more && status == CT_OK;) {
        bytes->size = 0;
        status = ct_source_read_up_to(source, bytes, JOURNAL_COPY_SIZE, error);
        has_more = bytes->size == JOURNAL_COPY_SIZE;
        if (status == CT_OK && (has_more || journal->scratch.size > 0)) {
            status = ct_scratch_append(&journal->scratch, bytes->data, bytes->size, &(uint64_t){0},
                                       error);
        }
    }
    return status;
}

ct_status ct_begin_journal(ct_open_journal *journal, const ct_input *input,
                           ct_scan_observer *observer, const ct_load_options *options,
                           ct_error *error)
{
    *journal = (ct_open_journal){.bytes.heap = &journal->heap};
    ct_heap_init(&journal->heap, options->allocator, options->max_memory);
    ct_scratch_open(&journal->scratch, NULL, &journal->heap);
    /* ct_scratch_append() keeps up to `most_held` bytes in memory. The finisher reads the
     * descriptor itself, so every byte must go to the file. */
    journal->scratch.most_held = 0;
    ct_journal_place place = {NULL, {input->bytes, (size_t)input->size}, input->descriptor};
    if (!input->bytes && input->descriptor < 0) {
        ct_status status = copy_journal(journal, input->source, error);
        if (status != CT_OK) {
            return status;
        }
        place.descriptor = journal->scratch.descriptor;
        place.bytes =
            (ct_range){place.descriptor < 0 ? journal->bytes.data : NULL, journal->bytes.size};
    }
    return ct_finisher_begin_journal(&journal->work, place, observer, options, error);
}

ct_status ct_end_journal(ct_open_journal *journal, ct_status status, ct_tree **tree)
{
    status = ct_finisher_end(&journal->work, status, tree);
    ct_buffer_free(&journal->bytes);
    ct_scratch_close(&journal->scratch);
    return status;
}

ct_status ct_load_journal(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                          ct_error *error)
{
    ct_open_journal journal;
    ct_status status = ct_begin_journal(&journal, input, NULL, options, error);
    if (status == CT_OK) {
        status = ct_finisher_make_journal_tree(&journal.work, error);
    }
    return ct_end_journal(&journal, status, tree);
}
