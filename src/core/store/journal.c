#include "core/store/journal.h"

#include "core/base/error.h"
#include "core/io/scratch.h"
#include "core/record/finish.h"

enum {
    COPY_SIZE = 256 << 10
};

static ct_status fill_copy(ct_open_journal *copy, ct_source *source, ct_error *error)
{
    ct_buffer *bytes = &copy->bytes;
    ct_status status =
        ct_buffer_reserve(bytes, COPY_SIZE) ? CT_OK : ct_heap_fail(bytes->heap, error);
    for (bool has_more = true; has_more && status == CT_OK;) {
        status = source->read(source, bytes->data, COPY_SIZE, &bytes->size, error);
        has_more = bytes->size == COPY_SIZE;
        if (status == CT_OK && (has_more || copy->scratch.size > 0)) {
            uint64_t offset = 0;
            status = ct_scratch_append(&copy->scratch, bytes->data, bytes->size, &offset, error);
        }
    }
    return status;
}

static ct_status find_place(const ct_input *input, ct_open_journal *copy, ct_journal_place *place,
                            ct_error *error)
{
    *place = (ct_journal_place){.bytes = {input->bytes, (size_t)input->size},
                                .descriptor = input->descriptor};
    if (input->bytes || input->descriptor >= 0) {
        return CT_OK;
    }
    ct_status status = fill_copy(copy, input->source, error);
    place->descriptor = copy->scratch.descriptor;
    if (place->descriptor < 0) {
        place->bytes = (ct_range){copy->bytes.data, copy->bytes.size};
    }
    return status;
}

ct_status ct_begin_journal(ct_open_journal *journal, const ct_input *input,
                           ct_replay_purpose purpose, const ct_load_options *options,
                           ct_error *error)
{
    *journal = (ct_open_journal){.bytes.heap = &journal->heap};
    ct_heap_init(&journal->heap, options->allocator, options->max_memory);
    ct_scratch_open(&journal->scratch, NULL, &journal->heap);
    journal->scratch.most_held = 0;
    ct_journal_place place;
    ct_status status = find_place(input, journal, &place, error);
    return status == CT_OK
               ? ct_finisher_begin_journal(&journal->work, place, purpose, options, error)
               : status;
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
    ct_status status = ct_begin_journal(&journal, input, CT_REPLAY_ALL, options, error);
    if (status == CT_OK) {
        status = ct_finisher_make_tree(&journal.work, error);
    }
    return ct_end_journal(&journal, status, tree);
}
