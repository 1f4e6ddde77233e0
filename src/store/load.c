#include "base/error.h"
#include "base/input.h"
#include "format/head.h"
#include "format/parse.h"

#define UNKNOWN_SIZE UINT64_MAX

static const ct_load_options default_options = {0};

/* With the size known, the bytes are checked as they arrive. */
static ct_status read_sized(ct_tree *tree, ct_source *source, uint64_t size, ct_buffer *block,
                            ct_error *error)
{
    if (!ct_buffer_set_capacity(block, ct_size_from_u64(size))) {
        return ct_heap_fail(&tree->heap, error);
    }
    ct_supply supply;
    ct_cursor cursor = ct_cursor_supplied(&supply, source, block->data, block->capacity);
    return ct_tree_parse(tree, cursor, error);
}

static ct_status read_unsized(ct_tree *tree, ct_source *source, ct_buffer *block, ct_error *error)
{
    ct_status status = ct_source_read_all(source, block, error);
    if (status != CT_OK) {
        return status;
    }
    if (!ct_buffer_set_capacity(block, block->size)) {
        return ct_heap_fail(&tree->heap, error);
    }
    return ct_tree_parse(tree, ct_cursor_over(block->data, block->size), error);
}

static ct_status read_source(ct_tree *tree, ct_source *source, uint64_t size, ct_error *error)
{
    /* The header comes first, so that a huge file of another kind costs no memory. */
    uint8_t header[CT_HEADER_SIZE];
    ct_peeked_source peeked;
    ct_status status = ct_source_peek(&peeked, source, header, sizeof header, error);
    if (status == CT_OK) {
        ct_cursor cursor = ct_cursor_over(peeked.head.data, peeked.head.size);
        status = ct_read_header(&cursor, error);
    }
    if (status != CT_OK) {
        return status;
    }
    if (!ct_tree_expect_blocks(tree, 1)) {
        return ct_heap_fail(&tree->heap, error);
    }
    ct_buffer block = {.heap = &tree->heap};
    status = size == UNKNOWN_SIZE ? read_unsized(tree, &peeked.source, &block, error)
                                  : read_sized(tree, &peeked.source, size, &block, error);
    ct_tree_own(tree, &block);
    return status;
}

static ct_status read_path(ct_tree *tree, const char *path, ct_error *error)
{
    ct_input input;
    ct_status status = ct_input_open(&input, path, error);
    if (status == CT_OK) {
        status =
            read_source(tree, &input.source, input.has_size ? input.size : UNKNOWN_SIZE, error);
    }
    ct_input_close(&input);
    return status;
}

static ct_status keep_if_loaded(ct_tree **tree, ct_status status)
{
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

ct_status ct_load(const char *path, const ct_load_options *options, ct_tree **tree, ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if (!path || !tree) {
        return ct_fail_null(error, "ct_load", "a path and a place for the tree");
    }
    options = options ? options : &default_options;
    ct_status status = ct_tree_new(options->allocator, options->max_memory, tree, error);
    if (status == CT_OK) {
        status = read_path(*tree, path, error);
    }
    return ct_error_name_path(error, keep_if_loaded(tree, status), path);
}

ct_status ct_load_memory(const void *bytes, size_t size, const ct_load_options *options,
                         ct_tree **tree, ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if ((!bytes && size > 0) || !tree) {
        return ct_fail_null(error, "ct_load_memory", "bytes and a place for the tree");
    }
    options = options ? options : &default_options;
    ct_status status = ct_tree_new(options->allocator, options->max_memory, tree, error);
    if (status == CT_OK && options->borrow) {
        status = ct_tree_parse(*tree, ct_cursor_over(bytes, size), error);
    } else if (status == CT_OK) {
        ct_memory_source memory = ct_source_of_memory(bytes, size);
        status = read_source(*tree, &memory.source, size, error);
    }
    return keep_if_loaded(tree, status);
}
