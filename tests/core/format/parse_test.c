/* What loading refuses, and the odd things that it accepts. */
#include "core/format/wire.h"
#include "support/places.h"
#include "support/shell.h"

static void assert_refused(ct_string bytes, ct_status status, uint64_t offset, const char *cause)
{
    ct_error error = refusal_of(bytes);
    assert_status(error.status, status, &error);
    assert_contains(error.message, cause);
    assert_int_equal(error.offset, offset);
}

static void a_file_cut_at_any_byte_is_refused_as_cut_short(void **state)
{
    (void)state;
    static const char *const fixtures[] = {"reference-edges.ct", "reference-io.ct",
                                           "reference-func.ct", "metadata-v1.ct"};
    for (size_t i = 0; i < CT_COUNT_OF(fixtures); i++) {
        ct_string file = read_file(fixture_path(fixtures[i]));
        assert_refused((ct_string){file.data, 0}, CT_ERR_TRUNCATED, 0, "empty");
        for (size_t size = 1; size < file.size; size++) {
            assert_refused((ct_string){file.data, size}, CT_ERR_TRUNCATED, size,
                           text_of("cut short at byte %zu", size));
        }
    }
}

static void a_cut_is_placed(void **state)
{
    (void)state;
    static const struct {
        size_t size;
        const char *place;
    } cuts[] = {
        {12, "in the header"},
        {18, "in the count of strings"},
        {24, "in string 1 of 1"},
        {27, "in the count of threads"},
        {40, "in the threads: it counts 1 with 11 bytes left"},
        {60, "in thread 1 of 1 (pid 7, tid 8), which counts 1 nodes"},
        {100, "in node 1 of thread 1 of 1 (pid 7, tid 8)"},
        {115, "in the list of roots of thread 1"},
        {125, "in the call sequence of thread 1"},
    };
    ct_string file = wire(ONE_THREAD "1" NODE(1, 0) "0 1 0 1:1 8:5  1 8:1  1 8:1");
    for (size_t i = 0; i < CT_COUNT_OF(cuts); i++) {
        assert_contains(refusal_of((ct_string){file.data, cuts[i].size}).message, cuts[i].place);
    }
    assert_contains(refusal_of(wire("H 1 'f 2  7 8 9 1" NODE(1, 0) "0 0 0 0  1 2")).message,
                    "in the head of thread 2 of 2");
}

static void another_format_is_named(void **state)
{
    (void)state;
    assert_refused(ct_str("{\"traceEvents\": []}"), CT_ERR_FORMAT, 0, "seems to be JSON");
    assert_refused(ct_str("PK\3\4 and so on"), CT_ERR_FORMAT, 0, "seems to be a zip archive");
    assert_refused(ct_str("main;f 3\n"), CT_ERR_FORMAT, 0, "not a DFTCGRP2 file");
    assert_refused(ct_str("x"), CT_ERR_FORMAT, 0, "not a DFTCGRP2 file");
}

static void another_version_is_named(void **state)
{
    (void)state;
    assert_refused(ct_str("DFTCGRP1 and so on"), CT_ERR_VERSION, 7, "DFTCGRP1");
    assert_refused(ct_str("DFTCGRP\033 and so on"), CT_ERR_VERSION, 7, "DFTCGRP\\x1b");
    assert_refused(wire("8:0x3250524743544644 3 0  0 0"), CT_ERR_VERSION, 8, "version 3");
}

static void flags_are_refused(void **state)
{
    (void)state;
    assert_refused(wire("8:0x3250524743544644 2 16  0 0"), CT_ERR_VERSION, 12, "flags 0x10");
}

static void bytes_after_the_end_are_refused(void **state)
{
    (void)state;
    assert_refused(wire("H 0 0 1:0"), CT_ERR_CORRUPT, 24, "the tree ends at byte 24");
}

static void a_string_id_past_the_table_is_refused_in_every_field(void **state)
{
    (void)state;
    assert_refused(wire(ONE_THREAD "1 8:1 1 0 8:0 8:0 0 8:0 0 0  0 0"), CT_ERR_CORRUPT, 53,
                   "string id 1 at byte 53 is past the table of 1 strings, in node 1 of thread 1");
    assert_refused(wire(ONE_THREAD "1 8:1 0 2 8:0 8:0 0 8:0 0 0  0 0"), CT_ERR_CORRUPT, 57,
                   "string id 2");
    assert_refused(wire(ONE_THREAD "1" NODE(1, 0) "0 1 3 1:4 1:1  0 0"), CT_ERR_CORRUPT, 97,
                   "string id 3");
    assert_refused(wire(ONE_THREAD "1" NODE(1, 0) "0 1 0 1:0 0xffffffff  0 0"), CT_ERR_CORRUPT, 102,
                   "string id 4294967295");
}

static void an_unknown_arg_type_is_refused(void **state)
{
    (void)state;
    assert_refused(wire(ONE_THREAD "1" NODE(1, 0) "0 1 0 1:5 8:0  0 0"), CT_ERR_CORRUPT, 101,
                   "unknown arg type 5");
}

static void a_count_larger_than_the_bytes_left_is_refused_before_allocating(void **state)
{
    (void)state;
    static const char *const files[] = {
        "H 0xffffffff 'f 0",
        "H 1 0xffffffff 0",
        "H 0 0xffffffff  7 8 9 0 0 0",
        ONE_THREAD "0xffffffff" NODE(1, 0) "0 0  0 0",
        ONE_THREAD "1" NODE(1, 0) "0xffffffff 0  0 0",
        ONE_THREAD "1" NODE(1, 0) "0x20000000 0  0 0", /* its size wraps to 0 in 32 bits */
        ONE_THREAD "1" NODE(1, 0) "0 0xffffffff  0 0",
        ONE_THREAD "0  0xffffffff 0",
        ONE_THREAD "0  0 0xffffffff",
    };
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        ct_string file = wire(files[i]);
        assert_refused(file, CT_ERR_TRUNCATED, file.size, "cut short");
    }
}

/* Loads a file that must also save back unchanged. */
static ct_tree *load_spelled(const char *spelling)
{
    ct_tree *tree = load_bytes(wire(spelling));
    assert_same_bytes(bytes_of(tree), wire(spelling));
    return tree;
}

static void a_bool_byte_other_than_0_or_1_is_true(void **state)
{
    (void)state;
    ct_tree *tree = load_spelled(ONE_THREAD "1" NODE(1, 0) "0 2 0 1:4 1:0x80 0 1:4 1:0  1 8:1 0");
    assert_string_equal(outline_of(tree), "@7.8.9 f:10+20{f=true,f=false}");
    ct_tree_free(tree);
}

static void a_thread_with_no_calls_keeps_its_place(void **state)
{
    (void)state;
    ct_tree *tree = load_spelled("H 1 'f 2  5 5 5 0 0 0  1 2 3 1" NODE(1, 0) "0 0  1 8:1 0");
    assert_string_equal(outline_of(tree), "@5.5.5 @1.2.3 f:10+20");
    assert_verifies(tree);

    ct_node node;
    const ct_thread *empty = ct_tree_find_thread(tree, (ct_thread_key){5, 5, 5});
    assert_int_equal(ct_thread_node_count(empty), 0);
    assert_false(ct_thread_find_node(empty, 0, &node));
    assert_false(ct_thread_find_node(empty, UINT64_MAX, &node));
    assert_ptr_equal(ct_tree_find_thread(tree, (ct_thread_key){1, 2, 3}), ct_tree_thread(tree, 1));
    assert_null(ct_tree_find_thread(tree, (ct_thread_key){1, 2, 4}));
    ct_tree_free(tree);
}

static void a_file_with_no_threads_loads(void **state)
{
    (void)state;
    ct_tree *tree = load_spelled("H 0 0");
    assert_int_equal(ct_tree_thread_count(tree), 0);
    assert_null(ct_tree_thread(tree, 0));
    assert_null(ct_tree_find_thread(tree, (ct_thread_key){0}));
    assert_verifies(tree);
    ct_tree_free(tree);
}

static void repeated_arg_keys_are_all_kept_and_a_search_gives_the_first(void **state)
{
    (void)state;
    ct_tree *tree = load_spelled(ONE_THREAD "1" NODE(1, 0) "0 2 0 1:1 8:5 0 1:1 8:6  1 8:1 0");
    assert_string_equal(outline_of(tree), "@7.8.9 f:10+20{f=5,f=6}");
    ct_node node = node_with_id(ct_tree_thread(tree, 0), 1);
    ct_value value;
    assert_true(ct_node_find_arg(&node, ct_str("f"), &value));
    assert_int_equal(value.as.u64, 5);
    assert_false(ct_node_find_arg(&node, ct_str("g"), &value));
    ct_tree_free(tree);
}

static void the_root_list_decides_what_a_parent_id_of_0_means(void **state)
{
    (void)state;
    ct_tree *tree =
        load_spelled(ONE_THREAD "2" NODE(5, 0) "0 0" NODE(0, 0) "1 8:5 0  1 8:0  2 8:0 8:5");
    assert_string_equal(outline_of(tree), "@7.8.9 f:10+20[f:10+20]");
    assert_verifies(tree);
    ct_tree_free(tree);
}

static void flags_come_from_a_u64_arg_wherever_it_stands(void **state)
{
    (void)state;
    ct_tree *tree = load_spelled("H 2 'f 'ct.flags 1  7 8 9 3" /* first, second, wrong type */
                                 NODE(1, 0) "0 1 1 1:1 8:5"    //
                                 NODE(2, 0) "0 2 0 1:1 8:1 1 1:1 8:5" //
                                 NODE(3, 0) "0 1 1 1:2 8:5  0 0");
    const ct_thread *thread = ct_tree_thread(tree, 0);
    assert_int_equal(node_with_id(thread, 1).flags, CT_UNFINISHED | CT_SUMMARY);
    assert_int_equal(node_with_id(thread, 2).flags, CT_UNFINISHED | CT_SUMMARY);
    assert_int_equal(node_with_id(thread, 3).flags, 0);
    ct_tree_free(tree);
}

static void assert_ids_are_found(uint64_t first, uint64_t step)
{
    const size_t count = 3000;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){0});
    for (size_t i = 0; i < 2 * count; i++) {
        ct_add_node(recorder, &(ct_node_fields){.id = first + i % count * step});
    }
    ct_tree *tree = finish_builder(builder);
    const ct_thread *thread = ct_tree_thread(tree, 0);
    ct_node node;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(node_with_id(thread, first + i * step).index, count + i);
        assert_true(step == 1 || !ct_thread_find_node(thread, first + i * step + 1, &node));
    }
    assert_false(ct_thread_find_node(thread, first - step, &node));
    assert_false(ct_thread_find_node(thread, first + count * step, &node));
    assert_false(ct_thread_node(thread, 2 * count, &node));
    assert_int_equal(ct_id_at(ct_thread_roots(thread), 2 * count), 0);
    ct_tree_free(tree);
}

static void ids_in_any_pattern_find_their_last_node(void **state)
{
    (void)state;
    assert_ids_are_found(0, 1);
    assert_ids_are_found(UINT32_MAX - 100, 3);
    assert_ids_are_found(UINT64_MAX - 100, 1);
    assert_ids_are_found(1, 1000);
    assert_ids_are_found(0, (uint64_t)1 << 32);
    assert_ids_are_found(12345, 0x9e3779b97f4a7c15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_at_any_byte_is_refused_as_cut_short),
        cmocka_unit_test(a_cut_is_placed),
        cmocka_unit_test(another_format_is_named),
        cmocka_unit_test(another_version_is_named),
        cmocka_unit_test(flags_are_refused),
        cmocka_unit_test(bytes_after_the_end_are_refused),
        cmocka_unit_test(a_string_id_past_the_table_is_refused_in_every_field),
        cmocka_unit_test(an_unknown_arg_type_is_refused),
        cmocka_unit_test(a_count_larger_than_the_bytes_left_is_refused_before_allocating),
        cmocka_unit_test(a_bool_byte_other_than_0_or_1_is_true),
        cmocka_unit_test(a_thread_with_no_calls_keeps_its_place),
        cmocka_unit_test(a_file_with_no_threads_loads),
        cmocka_unit_test(repeated_arg_keys_are_all_kept_and_a_search_gives_the_first),
        cmocka_unit_test(the_root_list_decides_what_a_parent_id_of_0_means),
        cmocka_unit_test(flags_come_from_a_u64_arg_wherever_it_stands),
        cmocka_unit_test(ids_in_any_pattern_find_their_last_node),
    };
    return RUN_TESTS(tests);
}
