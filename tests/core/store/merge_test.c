#include "core/format/keys.h"
#include "support/faulty_heap.h"
#include "support/samples.h"

static const char *merged_outline(const char *first, const char *second)
{
    return take_outline(merge_two(tree_of(first), tree_of(second), NULL));
}

static const char *refusal_of(ct_tree *first, ct_tree *second, const char *unit, ct_status expected)
{
    const ct_tree *trees[] = {first, second};
    const char *names[] = {"a.ct", "b.ct"};
    ct_tree *merged = first;
    ct_error error;
    ct_merge_options options = {.names = names, .unit = unit};
    assert_status(ct_merge(trees, second ? 2 : 1, &options, &merged, &error), expected, &error);
    assert_null(merged);
    ct_tree_free(first);
    ct_tree_free(second);
    return text_of("%s", error.message);
}

static void strings_are_remapped_and_threads_sorted(void **state)
{
    (void)state;
    assert_string_equal(
        merged_outline("@2.1.0 a:0+9{k=\"b\"}", "@1.2.0 b:1+5[k:2+1{ct.flags=1,a=\"c\",t=true}]"),
        "@1.2.0 b:1+5[k:2+1{ct.flags=1,a=\"c\",t=true}] @2.1.0 a:0+9{k=\"b\"}");
}

static void a_process_whose_key_collides_moves_whole_to_an_unused_host(void **state)
{
    (void)state;
    assert_string_equal(merged_outline("a:0+1 @5.5.1 b:0+1", "c:0+1 @1.2.0 d:0+1 @3.3.0 e:0+1"),
                        "a:0+1 @1.1.2 c:0+1 @1.2.2 d:0+1 @3.3.0 e:0+1 @5.5.1 b:0+1");
    assert_string_equal(merged_outline("a:0+1", "@1.2.0 b:0+1"), "a:0+1 @1.2.0 b:0+1");
}

static ct_tree *tree_on_host(const char *host, uint32_t tid)
{
    ct_builder *builder = new_builder();
    record_outline(builder, text_of("@1.%u.0 a:0+1", (unsigned)tid));
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){1, tid, 0}),
                             CT_KEY_HOST_NAME, ct_string_value(ct_str(host)));
    return finish_builder(builder);
}

static void equal_pids_on_differently_named_hosts_stay_two_processes(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(tree_on_host("east", 1), tree_on_host("west", 2), NULL);
    ct_metadata moved = ct_thread_metadata(ct_tree_thread(merged, 1));
    assert_text(ct_metadata_find(moved, CT_KEY_HOST_NAME)->as.string, "west");
    assert_int_equal(ct_metadata_find(moved, CT_KEY_ORIGINAL_HOST)->as.u64, 0);
    assert_string_equal(take_outline(merged), "a:0+1 @1.2.1 a:0+1");
}

static void the_reference_keeps_every_call_of_a_tree_merged_with_itself(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(tree_of("a:0+9[b:1+2]"), tree_of("a:0+9[b:1+2]"), NULL);
    assert_int_equal(ct_tree_thread_count(merged), 2);
    assert_reference_keeps(merged);
    ct_tree_free(merged);
}

static void times_go_to_the_finest_unit_and_the_earliest_origin(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(trace_of("us", -2, "a:1+3[m:2+0{ct.flags=2,ct.length=4,size=4}]"),
                                trace_of("ns", 500, "@2.2.0 b:7+1"), NULL);
    assert_text(ct_tree_measure(merged).unit, "ns");
    assert_int_equal(ct_tree_measure(merged).origin, -2000);
    assert_string_equal(take_outline(merged),
                        "a:1000+3000[m:2000+0{ct.flags=2,ct.length=4000,size=4}] @2.2.0 b:2507+1");
}

static void a_profiles_statistics_follow_its_scale(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(
        profile_of("joules", 0, "a:0+5{ct.count=2,ct.self=5,ct.min=2,ct.max=3,ct.variance=0.5}"),
        profile_of("joules", 1, "@2.2.0 b:0+7"), NULL);
    assert_int_equal(ct_tree_measure(merged).scale, 1);
    assert_string_equal(
        take_outline(merged),
        "a:0+50{ct.count=2,ct.self=50,ct.min=20,ct.max=30,ct.variance=50.0} @2.2.0 b:0+7");
}

static void a_tree_with_no_calls_has_no_say_in_the_unit(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(tree_of(""), profile_of("samples", 0, "a:0+1"), NULL);
    assert_text(ct_tree_measure(merged).unit, "samples");
    ct_tree_free(merged);
}

static void a_coarser_unit_is_exact_unless_rounding_is_asked_for(void **state)
{
    (void)state;
    const char *outline = "a:900+2200[b:1400+700 c:2100+300]";
    ct_tree *exact = merge_two(trace_of("ns", 0, outline), NULL, &(ct_merge_options){.unit = "us"});
    assert_int_equal(ct_tree_measure(exact).scale, 3);
    assert_string_equal(take_outline(exact), outline);

    heard warnings = {0};
    ct_merge_options options = {.unit = "us", .rounds = true, .warnings = listen_with(&warnings)};
    ct_tree *rounded = merge_two(trace_of("ns", -1900, outline), NULL, &options);
    assert_int_equal(ct_tree_measure(rounded).scale, 0);
    assert_int_equal(ct_tree_measure(rounded).origin, -2);
    assert_string_equal(take_outline(rounded), "a:1+2[b:1+1 c:2+0]");
    assert_contains(warnings.text, "rounded to whole us");
}

static void units_that_cannot_be_reconciled_name_both_trees(void **state)
{
    (void)state;
    assert_string_equal(
        refusal_of(tree_of("a:0+1"), profile_of("samples", 0, "a:0+1"), NULL, CT_ERR_ARGUMENT),
        "cannot merge a.ct, which is in us, with b.ct, which is in samples");
    assert_string_equal(refusal_of(tree_of("a:0+18446744073709552"), trace_of("ns", 0, "a:0+1"),
                                   NULL, CT_ERR_LIMIT),
                        "a number of a.ct passes 64 bits in the unit and origin shared with b.ct");
    assert_string_equal(refusal_of(profile_of("bytes", 0, "a:0+1"), NULL, "ms", CT_ERR_ARGUMENT),
                        "cannot convert a.ct from bytes to ms");
}

static ct_tree *tree_with_notes(uint64_t last)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_SOURCE, ct_string_value(ct_str("test")));
    ct_builder_add_metadata(builder, "note", ct_u64_value(1));
    ct_builder_add_metadata(builder, "note", ct_u64_value(last));
    record_outline(builder, "a:0+1{k=\"v\"}");
    return finish_builder(builder);
}

static void a_list_of_values_that_two_trees_share_is_kept_once(void **state)
{
    (void)state;
    ct_tree *same = merge_two(tree_with_notes(1), tree_with_notes(1), NULL);
    ct_tree *different = merge_two(tree_with_notes(1), tree_with_notes(2), NULL);
    assert_int_equal(ct_tree_metadata(same).count, 3);
    assert_int_equal(ct_tree_metadata(different).count, 5);
    assert_int_equal(ct_tree_metadata(different).entries[4].value.as.u64, 2);
    ct_tree_free(same);
    ct_tree_free(different);
}

static ct_tree *tree_weighing(const char *weight)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_WEIGHT, ct_string_value(ct_str(weight)));
    record_outline(builder, "a:0+1");
    return finish_builder(builder);
}

static void adding_different_weights_in_one_unit_gets_a_warning(void **state)
{
    (void)state;
    heard warnings = {0};
    ct_merge_options options = {.warnings = listen_with(&warnings)};
    ct_tree *alike = merge_two(tree_weighing("wall"), tree_weighing("wall"), &options);
    assert_int_equal(warnings.count, 0);
    ct_tree_free(merge_two(alike, tree_weighing("cpu"), &options));
    assert_contains(warnings.text, "different things (wall, cpu)");
}

static ct_status merge_with_itself(const ct_allocator *allocator, void *context)
{
    ct_tree *tree = NULL;
    ct_tree *merged = NULL;
    ct_status status = load_with(allocator, *(ct_string *)context, &tree);
    if (status == CT_OK) {
        const ct_tree *trees[] = {tree, tree};
        status = ct_merge(trees, 2, &(ct_merge_options){.unit = "ns", .threads = 2}, &merged, NULL);
    }
    ct_tree_free(merged);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_string bytes = take_bytes(tree_with_notes(2));
    sweep_allocations(merge_with_itself, &bytes);
}

static ct_tree *tree_with_arg_unit(const char *unit, const char *outline)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, "unit.wait", ct_string_value(ct_str(unit)));
    record_outline(builder, outline);
    return finish_builder(builder);
}

static void an_arg_goes_to_the_finest_of_its_units(void **state)
{
    (void)state;
    ct_tree *merged =
        merge_two(tree_with_arg_unit("us", "a:0+1{wait=3,n=3} b:1+1{wait=-2} c:2+1{wait=0.5}"),
                  tree_with_arg_unit("ns", "@2.2.0 d:0+1{wait=7}"), NULL);
    assert_int_equal(ct_tree_metadata(merged).count, 1);
    assert_text(ct_metadata_find(ct_tree_metadata(merged), "unit.wait")->as.string, "ns");
    assert_string_equal(
        take_outline(merged),
        "a:0+1{wait=3000,n=3} b:1+1{wait=-2000} c:2+1{wait=500.0} @2.2.0 d:0+1{wait=7}");

    heard warnings = {0};
    ct_merge_options options = {.warnings = listen_with(&warnings)};
    ct_tree_free(merge_two(tree_with_arg_unit("us", "a:0+1"), tree_with_arg_unit("cycles", "a:0+1"),
                           &options));
    assert_contains(warnings.text, "\"wait\" in us and in cycles");
    refusal_of(tree_with_arg_unit("s", "a:0+1{wait=+10000000}"), tree_with_arg_unit("ps", "a:0+1"),
               NULL, CT_ERR_LIMIT);
}

static ct_tree *tree_of_process(uint64_t identity, const char *outline)
{
    ct_builder *builder = new_builder();
    record_outline(builder, outline);
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){1, 1, 0}),
                             CT_KEY_PROCESS_IDENTITY, ct_u64_value(identity));
    return finish_builder(builder);
}

static void files_that_one_process_wrote_in_turn_stay_one_process(void **state)
{
    (void)state;
    ct_tree *trees[] = {tree_of_process(7, "a:0+1"), tree_of_process(8, "b:0+1"),
                        tree_of_process(7, "c:1+1"), tree_of_process(8, "d:1+1")};
    ct_tree *merged = NULL;
    assert_ok(ct_merge((const ct_tree *const *)trees, CT_COUNT_OF(trees), NULL, &merged, NULL),
              NULL);
    ct_metadata later = ct_thread_metadata(ct_tree_thread(merged, 2));
    assert_int_equal(ct_metadata_find(later, CT_KEY_ORIGINAL_TID)->as.u64, 1);
    assert_string_equal(take_outline(merged),
                        "a:0+1 @1.1.1 b:0+1 @1.1000000000.0 c:1+1 @1.1000000001.1 d:1+1");
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_tree_free(trees[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_remapped_and_threads_sorted),
        cmocka_unit_test(a_process_whose_key_collides_moves_whole_to_an_unused_host),
        cmocka_unit_test(equal_pids_on_differently_named_hosts_stay_two_processes),
        cmocka_unit_test(the_reference_keeps_every_call_of_a_tree_merged_with_itself),
        cmocka_unit_test(times_go_to_the_finest_unit_and_the_earliest_origin),
        cmocka_unit_test(a_profiles_statistics_follow_its_scale),
        cmocka_unit_test(a_tree_with_no_calls_has_no_say_in_the_unit),
        cmocka_unit_test(a_coarser_unit_is_exact_unless_rounding_is_asked_for),
        cmocka_unit_test(units_that_cannot_be_reconciled_name_both_trees),
        cmocka_unit_test(a_list_of_values_that_two_trees_share_is_kept_once),
        cmocka_unit_test(adding_different_weights_in_one_unit_gets_a_warning),
        cmocka_unit_test(an_arg_goes_to_the_finest_of_its_units),
        cmocka_unit_test(files_that_one_process_wrote_in_turn_stay_one_process),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
