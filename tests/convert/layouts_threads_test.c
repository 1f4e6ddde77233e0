/* Events that are read by their layouts, on one thread and on several. */
#include "core/io/read_ahead.h"
#include "support/both_ways.h"
#include "support/faulty_heap.h"
#include "support/importing.h"
#include "support/random_tree.h"

#include <stdio.h>

enum {
    LINE_COUNT = 12000, /* more than a ring of chunks */
    LONGEST_LINE = 300
};

static const char *const formats[] = {"dftracer", "chrome"};

/* One record in fifty has an array, and so has no layout. */
static ct_string long_trace(const char *separator)
{
    static const char *const endings[] = {"'ret':-1",
                                          "'ret':4096,'path':'/a/long/name/{of}/a/file'",
                                          "'load':0.5,'ok':true", "'shape':[1,2]"};
    char *text = scratch_memory((size_t)LINE_COUNT * LONGEST_LINE);
    size_t size = 0;
    for (unsigned i = 0; i < LINE_COUNT; i++) {
        size += (size_t)snprintf(text + size, LONGEST_LINE,
                                 "{'id':%u,'name':'f%u','cat':'POSIX','pid':1,'tid':%u,'ts':%u,"
                                 "'dur':%u,'ph':'X','args':{%s}}%s",
                                 i, i % 11, i % 7, 100 * i, i % 90,
                                 endings[i % 50 == 0 ? 3 : i % 3], separator);
    }
    assert_true(size > 4 * CT_CHUNK_SIZE);
    return quoted(text);
}

static size_t matched_in(ct_string text, ct_import_options options, bool wants_few_args)
{
    both_ways result = read_both_ways(text, options, wants_few_args);
    if (result.difference) {
        fail_test("this does not hold: %s", result.difference);
    }
    return result.matched;
}

static void most_records_match_and_give_the_same_tree_on_any_threads(void **state)
{
    (void)state;
    static const char *const separators[] = {"\n", ",", ",\r\n  "};
    for (unsigned i = 0; i < CT_COUNT_OF(separators); i++) {
        ct_string text = long_trace(separators[i]);
        for (unsigned threads = 1; threads <= 4; threads *= 2) {
            ct_import_options options = {.load.threads = threads, .format = formats[i % 2]};
            assert_in_range(matched_in(text, options, threads == 2), LINE_COUNT * 9 / 10,
                            LINE_COUNT);
        }
    }
}

static void damage_is_found_at_the_same_lines(void **state)
{
    (void)state;
    ct_string text = long_trace("\n");
    uint64_t seed = 1;
    for (unsigned i = 0; i < 4; i++) {
        for (unsigned times = 0; times < 5; times++) {
            text = randomly_damaged(text, &seed);
        }
        ct_import_options options = {.load.threads = 3, .format = formats[i % 2]};
        assert_true(matched_in(text, options, false) > 0);
    }
}

static void a_matched_record_keeps_to_the_limits(void **state)
{
    (void)state;
    ct_string trace = long_trace("\n");
    ct_string line = quoted(text_of("{'id':1,'name':'%0900d','cat':'POSIX','pid':1,'tid':1,'ts':1,"
                                    "'dur':1,'ph':'X','args':{'ret':-1}}\n",
                                    0));
    ct_string text = ct_str(text_of("%s%s%s", trace.data, line.data, trace.data));
    ct_import_options options = {.load.threads = 2, .format = "dftracer", .max_line = 500};
    imported result = import_bytes(text, options);
    assert_int_equal(result.status, CT_ERR_LIMIT);
    assert_contains(result.message, "max_line");
}

static void each_kind_of_value_is_read_by_a_layout(void **state)
{
    (void)state;
    ct_string line = quoted("{ 'ph': 'X', 'name': 'f', 'pid': 4294967296, 'tid': 2,\n"
                            "  'ts': 1.25, 'dur': 2, 'args': { 'a': -3, 'b': 'c', 'd': 5 } },\n");
    ct_string text = ct_str(text_of("[%s%s]", line.data, line.data));
    assert_true(matched_in(text, (ct_import_options){.format = "chrome"}, false) > 0);
    ct_tree *tree = tree_from_bytes(text);
    const ct_thread *thread = ct_tree_thread(tree, 0);
    assert_int_equal(ct_thread_node_count(thread), 2);
    for (size_t i = 0; i < 2; i++) {
        ct_node node;
        assert_true(ct_thread_node(thread, i, &node));
        assert_int_equal(node.start, 1250);
        assert_int_equal(node.duration, 2000);
        assert_int_equal(node.arg_count, 3);
    }
    ct_tree_free(tree);
}

static void nested_args_are_read_by_a_layout(void **state)
{
    (void)state;
    static const char form[] =
        "{'ph':'X','name':'f','pid':1,'ts':%d,'dur':1,'args':{'io':{'fd':%d,'at':{'n':'x'}}}}";
    const char *text = text_of("[%s,%s]", text_of(form, 1, 3), text_of(form, 5, 4));
    assert_int_equal(matched_in(quoted(text), (ct_import_options){.format = "chrome"}, false), 1);
    assert_string_equal(import_text(text).outline,
                        quoted("f:1+1{io.fd=3,io.at.n='x'} f:5+1{io.fd=4,io.at.n='x'}").data);
}

static ct_status import_on_two_threads(const ct_allocator *allocator, void *context)
{
    const ct_string *text = context;
    ct_import_options options = {.load = {allocator, .threads = 2}, .format = "dftracer"};
    ct_tree *tree = NULL;
    ct_status status = ct_import_memory(text->data, text->size, &options, &tree, NULL);
    ct_tree_free(tree);
    return status;
}

/* Threads join in only for an input that is larger than its head, so blanks pad this one. */
static void running_out_of_memory_on_two_threads_leaks_nothing(void **state)
{
    (void)state;
    ct_string text = ct_str(text_of("%.2000s%70000s", long_trace("\n").data, ""));
    sweep_allocations(import_on_two_threads, &text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(most_records_match_and_give_the_same_tree_on_any_threads),
        cmocka_unit_test(damage_is_found_at_the_same_lines),
        cmocka_unit_test(a_matched_record_keeps_to_the_limits),
        cmocka_unit_test(each_kind_of_value_is_read_by_a_layout),
        cmocka_unit_test(nested_args_are_read_by_a_layout),
        cmocka_unit_test(running_out_of_memory_on_two_threads_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
