#include "base/error.h"
#include "base/output.h"
#include "format/tree.h"

static const ct_save_options default_options = {0};

static ct_status write_tree(const ct_tree *tree, ct_sink *sink, ct_heap *heap, ct_error *error)
{
    ct_writer writer;
    ct_writer_open(&writer, sink, heap);
    ct_tree_write(tree, &writer);
    return ct_writer_close(&writer, error);
}

ct_status ct_save(const ct_tree *tree, const char *path, const ct_save_options *options,
                  ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_save", "a tree and a path");
    }
    options = options ? options : &default_options;
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);

    ct_output output;
    ct_status status = ct_output_open(&output, path, error);
    if (status == CT_OK) {
        status = write_tree(tree, &output.sink, &heap, error);
    }
    status = ct_output_close(&output, status, options->sync, error);
    return ct_error_name_path(error, status, path);
}

ct_status ct_save_memory(const ct_tree *tree, const ct_save_options *options, ct_bytes *bytes,
                         ct_error *error)
{
    (void)options;
    ct_error_clear(error);
    if (bytes) {
        *bytes = (ct_bytes){0};
    }
    if (!tree || !bytes) {
        return ct_fail_null(error, "ct_save_memory", "a tree and a place for the bytes");
    }
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_buffer block = {.heap = &heap};
    if (!ct_buffer_set_capacity(&block, ct_size_from_u64(tree->file_size))) {
        return ct_heap_fail(&heap, error);
    }
    ct_buffer_sink sink = ct_sink_to_buffer(&block);
    ct_status status = write_tree(tree, &sink.sink, &heap, error);
    if (status != CT_OK) {
        ct_buffer_free(&block);
        return status;
    }
    *bytes = (ct_bytes){block.data, block.size, heap.allocator};
    return CT_OK;
}

void ct_bytes_free(ct_bytes *bytes)
{
    if (bytes) {
        ct_allocator_release(bytes->allocator, bytes->data, bytes->size);
        *bytes = (ct_bytes){0};
    }
}
