#include "core/store/encoded.h"

#include "core/io/gzip.h"
#include "support/trees.h"

ct_string encoded_as(const ct_tree *tree, ct_encoding encoding)
{
    ct_save_options options = {.encoding = encoding, .level = 1};
    ct_bytes saved;
    ct_error error;
    assert_ok(ct_save_memory(tree, &options, &saved, &error), &error);
    ct_string copy = {memcpy(scratch_memory(saved.size), saved.data, saved.size), saved.size};
    ct_bytes_free(&saved);
    return copy;
}

ct_tree *load_file_with(const char *path, ct_load_options options)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_load(path, &options, &tree, &error), &error);
    return tree;
}

ct_tree *load_bytes_with(ct_string bytes, ct_load_options options)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_load_memory(bytes.data, bytes.size, &options, &tree, &error), &error);
    return tree;
}

ct_error refusal_of(ct_string bytes, ct_load_options options)
{
    ct_tree *tree = NULL;
    ct_error error;
    ct_status status = ct_load_memory(bytes.data, bytes.size, &options, &tree, &error);
    assert_int_not_equal(status, CT_OK);
    assert_int_equal(error.status, status);
    assert_null(tree);
    return error;
}

size_t total_nodes(const ct_tree *tree)
{
    size_t count = 0;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        count += ct_thread_node_count(ct_tree_thread(tree, i));
    }
    return count;
}

ct_tree *tree_of_three_members(void)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    size_t size = 2 * CT_MEMBER_PLAIN_SIZE;
    ct_name name = ct_intern(recorder, (ct_string){scratch_memory(size), size});
    for (uint64_t time = 0; time < 100; time++) {
        ct_enter(recorder, name, 0, time);
        ct_leave(recorder, time + 1);
    }
    return finish_builder(builder);
}
