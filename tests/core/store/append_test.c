/* Writing a packed file a tree at a time. */
#include "core/store/packed_trees.h"
#include "support/faulty_heap.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/job.h>

static ct_appender *opened(const char *path, ct_encoding encoding)
{
    ct_appender *appender = NULL;
    ct_error error;
    assert_ok(ct_appender_open(path, &(ct_save_options){.encoding = encoding}, &appender, &error),
              &error);
    return appender;
}

static ct_status append_outline(ct_appender *appender, const char *unit, const char *outline,
                                ct_error *error)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(unit)));
    record_outline(builder, outline);
    ct_tree *tree = finish_builder(builder);
    ct_status status = ct_append(appender, tree, error);
    ct_tree_free(tree);
    return status;
}

static void the_trees_load_as_their_merge_and_one_that_cannot_join_is_refused(void **state)
{
    (void)state;
    ct_appender *appender = opened("job.ctz", CT_ENCODING_AUTO);
    ct_error error;
    assert_ok(append_outline(appender, "bytes", "", &error), &error);
    assert_ok(append_outline(appender, "us", "@2.2.0 a:1+2", &error), &error);
    assert_status(append_outline(appender, "bytes", "b:0+7", &error), CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, "bytes");
    assert_ok(append_outline(appender, "ns", "c:5+6", &error), &error);
    assert_ok(ct_appender_close(appender, true, &error), &error);

    ct_tree *tree = load_file("job.ctz");
    assert_string_equal(outline_of(tree), "c:5+6 @2.2.0 a:1000+2000");
    ct_tree_free(tree);
}

static void one_tree_gives_the_file_that_saving_gives(void **state)
{
    (void)state;
    ct_tree *tree = nested_calls(2, 100);
    ct_appender *appender = opened("appended", CT_ENCODING_PACKED);
    assert_ok(ct_append(appender, tree, NULL), NULL);
    assert_ok(ct_appender_close(appender, true, NULL), NULL);
    save_file(tree, "saved.ctz");
    assert_same_bytes(read_file("appended"), read_file("saved.ctz"));
    ct_tree_free(tree);
}

static void a_file_of_no_trees_is_an_empty_tree_to_every_command(void **state)
{
    (void)state;
    ct_appender *file = NULL;
    assert_ok(ct_appender_open("none.ctz", NULL, &file, NULL), NULL);
    assert_ok(ct_appender_close(file, true, NULL), NULL);
    assert_contains(output_of("calltree info --json none.ctz"), "\"calls\": 0,");
    output_of("cat none.ctz | calltree convert - -o none.ct && calltree verify none.ct none.ctz");
}

static void a_file_that_is_not_kept_leaves_the_old_one(void **state)
{
    (void)state;
    output_of("mkdir out && echo old > out/a.ctz");
    ct_appender *appender = opened("out/a.ctz", CT_ENCODING_AUTO);
    assert_ok(append_outline(appender, "us", "a:1+2", NULL), NULL);
    assert_ok(ct_appender_close(appender, false, NULL), NULL);
    assert_string_equal(output_of("ls -A out && cat out/a.ctz"), "a.ctz\nold\n");
    assert_ok(ct_appender_close(NULL, true, NULL), NULL);
}

static void other_encodings_and_missing_folders_are_refused(void **state)
{
    (void)state;
    static const char *const paths[] = {"a.ct", "a.ctz.gz", "a.json", "absent/a.ctz"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        ct_appender *appender = NULL;
        ct_error error;
        ct_status expected = strchr(paths[i], '/') ? CT_ERR_IO : CT_ERR_ARGUMENT;
        assert_status(ct_appender_open(paths[i], NULL, &appender, &error), expected, &error);
        assert_contains(error.message, paths[i]);
        assert_null(appender);
    }
}

static void after_a_failure_the_file_is_not_put_in_place(void **state)
{
    (void)state;
    faulty_heap heap = {0};
    ct_tree *built = nested_calls(1, 100);
    ct_tree *tree =
        load_bytes_with(bytes_of(built), (ct_load_options){.allocator = allocator_of(&heap)});
    ct_appender *appender = opened("failed.ctz", CT_ENCODING_AUTO);
    heap.refuse_at = heap.requests + 3;
    assert_int_equal(ct_append(appender, tree, NULL), CT_ERR_MEMORY);
    assert_int_equal(ct_append(appender, built, NULL), CT_ERR_MEMORY);
    assert_int_equal(ct_appender_close(appender, true, NULL), CT_ERR_MEMORY);
    output_of("test ! -e failed.ctz");
    ct_tree_free(tree);
    ct_tree_free(built);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_trees_load_as_their_merge_and_one_that_cannot_join_is_refused),
        cmocka_unit_test(one_tree_gives_the_file_that_saving_gives),
        cmocka_unit_test(a_file_of_no_trees_is_an_empty_tree_to_every_command),
        cmocka_unit_test(a_file_that_is_not_kept_leaves_the_old_one),
        cmocka_unit_test(other_encodings_and_missing_folders_are_refused),
        cmocka_unit_test(after_a_failure_the_file_is_not_put_in_place),
    };
    return RUN_TESTS(tests);
}
