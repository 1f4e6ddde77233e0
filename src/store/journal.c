#include "store/journal.h"

#include "record/journal/recover.h"

ct_status ct_load_journal(const ct_stored *stored, const ct_load_options *options, ct_tree **tree,
                          ct_error *error)
{
    if (stored->bytes) {
        ct_range bytes = {stored->bytes, (size_t)stored->size};
        return ct_recover_journal(bytes, options, tree, error);
    }
    /* Never mapped: the program that writes it may still be running. */
    ct_heap heap;
    ct_heap_init(&heap, options->allocator, options->max_memory);
    ct_buffer copy = {.heap = &heap};
    ct_status status = ct_source_read_all(stored->source, &copy, error);
    if (status == CT_OK) {
        status = ct_recover_journal((ct_range){copy.data, copy.size}, options, tree, error);
    }
    ct_buffer_free(&copy);
    return status;
}
