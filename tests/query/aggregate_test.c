#include "support/faulty_heap.h"
#include "support/samples.h"

static const char *aggregated_outline(const char *outline, const ct_aggregate_options *options)
{
    return take_outline(aggregate_of(tree_of(outline), options));
}

/* Each row's label and total, for rows parted by commas. */
static const char *labels_of(const char *outline, ct_grouping by, unsigned bins)
{
    ct_tree *profile =
        aggregate_of(tree_of(outline), &(ct_aggregate_options){.by = by, .bins = bins});
    ct_rows *rows = NULL;
    assert_ok(ct_flatten(profile, &rows, NULL), NULL);
    const char *text = "";
    ct_row row;
    for (size_t i = 0; ct_row_at(rows, i, &row); i++) {
        char label[64];
        ct_row_label(rows, i, label, sizeof label);
        text = text_of("%s%s%s=%u", text, i > 0 ? "," : "", label, (unsigned)row.node.duration);
    }
    ct_rows_free(rows);
    ct_tree_free(profile);
    return text;
}

static const char *ranks(unsigned count)
{
    const char *outline = "";
    for (unsigned i = 0; i < count; i++) {
        outline = text_of("%s%s@%u.1.0 a:0+1", outline, i > 0 ? " " : "", 100 + i);
    }
    return outline;
}

static void each_path_gets_one_node_with_its_statistics(void **state)
{
    (void)state;
    assert_string_equal(aggregated_outline("a:100+20[b:101+2 c:104+1 b:106+6]", NULL),
                        "@0.0.0 a:0+20{ct.count=1,ct.self=11,ct.min=20,ct.max=20,ct.variance=0.0}["
                        "b:0+8{ct.count=2,ct.self=8,ct.min=2,ct.max=6,ct.variance=8.0} "
                        "c:8+1{ct.count=1,ct.self=1,ct.min=1,ct.max=1,ct.variance=0.0}]");
}

static void a_huge_mean_costs_the_variance_nothing(void **state)
{
    (void)state;
    const char *outline = "a:0+1000000000000000001 a:0+1000000000000000002 @2.1.0 "
                          "a:0+1000000000000000003";
    ct_tree *apart = aggregate_of(tree_of(outline), &(ct_aggregate_options){.by = CT_BY_THREAD});
    assert_contains(take_outline(aggregate_of(apart, NULL)), "ct.variance=1.0}");
    assert_contains(aggregated_outline(outline, NULL), "ct.variance=1.0}");
}

static void marks_and_summaries_are_left_out_and_unfinished_calls_counted(void **state)
{
    (void)state;
    const char *outline = "s:0+50{ct.flags=4}[a:1+4{ct.flags=1}[m:2+0{ct.flags=2}]]";
    assert_string_equal(aggregated_outline(outline, NULL),
                        "@0.0.0 a:0+4{ct.flags=1,ct.count=1,ct.unfinished=1,ct.self=4,ct.min=4,"
                        "ct.max=4,ct.variance=0.0}");
    assert_contains(aggregated_outline(outline, &(ct_aggregate_options){.counts_summaries = true}),
                    "s:0+50{ct.count=1,ct.self=46,");
}

static void a_sampled_profile_gains_no_counts(void **state)
{
    (void)state;
    ct_tree *profile = profile_of("samples", 0, "a:0+5[b:0+2] @2.1.0 a:0+1");
    assert_string_equal(take_outline(aggregate_of(profile, NULL)),
                        "@0.0.0 a:0+6{ct.self=4}[b:0+2{ct.self=2}]");
}

static void a_trace_merged_into_a_profile_still_counts_its_calls(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(aggregate_of(tree_of("a:0+2"), NULL), tree_of("a:0+4"), NULL);
    assert_string_equal(take_outline(aggregate_of(merged, NULL)),
                        "@0.0.0 a:0+6{ct.count=2,ct.self=6,ct.min=2,ct.max=4,ct.variance=2.0}");
}

static void args_add_up_with_their_signs(void **state)
{
    (void)state;
    const char *sums[] = {"n", "r", "absent"};
    heard warnings = {0};
    ct_aggregate_options options = {
        .sums = sums, .sum_count = 3, .warnings = listen_with(&warnings)};
    assert_contains(aggregated_outline("a:0+1{n=2,r=0.5} a:1+1{n=-5,r=1}", &options),
                    "n=-3,r=1.5}");
    assert_string_equal(warnings.text, "no call has a numeric arg \"absent\" to add up\n");
}

static void a_total_past_64_bits_is_refused_by_name(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("big:0+18446744073709551615 big:0+1");
    ct_tree *profile = NULL;
    ct_error error;
    assert_status(ct_aggregate(tree, NULL, &profile, &error), CT_ERR_LIMIT, &error);
    assert_contains(error.message, "\"big\"");
    ct_tree_free(tree);
}

static void labels_show_what_is_kept_apart(void **state)
{
    (void)state;
    const char *outline = "@7.7.0 a:0+4[b:0+2[c:0+1]] @7.9.0 a:0+8 @7.7.1 a:0+16";
    assert_string_equal(labels_of(outline, CT_BY_ALL, 0), ">>> a=28,>>> |_b=2,>>>   |_c=1");
    assert_string_equal(labels_of(outline, CT_BY_PROCESS, 0),
                        "|0>>> a=12,|0>>> |_b=2,|0>>>   |_c=1,|1>>> a=16");
    assert_string_equal(labels_of(outline, CT_BY_THREAD, 0),
                        "|0|0>>> a=4,|0|0>>> |_b=2,|0|0>>>   |_c=1,|0|1>>> a=8,|1|0>>> a=16");
}

static void bins_label_ranks_or_merge_them(void **state)
{
    (void)state;
    assert_string_equal(labels_of(ranks(10), CT_BY_ALL, 4), ">>> a=3,>>> a=3,>>> a=3,>>> a=1");
    assert_string_equal(labels_of(ranks(10), CT_BY_PROCESS, 4),
                        "|00:02>>> a=1,|00:02>>> a=1,|00:02>>> a=1,|03:05>>> a=1,|03:05>>> a=1,"
                        "|03:05>>> a=1,|06:08>>> a=1,|06:08>>> a=1,|06:08>>> a=1,|09:09>>> a=1");
    assert_string_equal(labels_of(ranks(8), CT_BY_ALL, 2), ">>> a=4,>>> a=4");
    assert_contains(labels_of(ranks(8), CT_BY_THREAD, 2), "|0:1|0>>> a=1,|2:3|0>>> a=1");
    assert_string_equal(labels_of(ranks(2), CT_BY_PROCESS, 2), "|0>>> a=1,|1>>> a=1");
}

static void rows_have_timemorys_hashes_and_their_hierarchy(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("main:0+9[step:0+4[m:1+0{ct.flags=2} exchange:1+1] save:5+1]");
    ct_rows *rows = NULL;
    assert_ok(ct_flatten(tree, &rows, NULL), NULL);
    assert_int_equal(ct_row_count(rows), 4);
    ct_row row;
    assert_true(ct_row_at(rows, 0, &row));
    assert_true(row.hash == UINT64_C(17481650134347108265) && row.parent == CT_NO_PARENT);

    uint64_t hashes[3];
    assert_true(ct_row_at(rows, 2, &row));
    assert_int_equal(ct_row_hierarchy(rows, 2, NULL, 0), 3);
    assert_int_equal(ct_row_hierarchy(rows, 2, hashes, 3), 3);
    assert_true(row.depth == 2 && row.parent == 1 && hashes[2] == row.hash);
    assert_true(row.hash == UINT64_C(17675826516552673286));
    assert_true(row.rolling_hash == hashes[0] + hashes[1] + hashes[2]);

    char label[8];
    assert_int_equal(ct_row_label(rows, 2, label, sizeof label), strlen(">>>   |_exchange"));
    assert_string_equal(label, ">>>   |");
    assert_false(ct_row_at(rows, 4, &row));
    ct_rows_free(rows);
    ct_tree_free(tree);
}

static ct_status aggregate_and_flatten(const ct_allocator *allocator, void *context)
{
    ct_tree *tree = NULL;
    ct_tree *profile = NULL;
    ct_rows *rows = NULL;
    const char *sums[] = {"n"};
    ct_aggregate_options options = {.by = CT_BY_THREAD, .sums = sums, .sum_count = 1};
    ct_status status = load_with(allocator, *(ct_string *)context, &tree);
    if (status == CT_OK) {
        status = ct_aggregate(tree, &options, &profile, NULL);
    }
    if (status == CT_OK) {
        status = ct_flatten(profile, &rows, NULL);
    }
    ct_rows_free(rows);
    ct_tree_free(profile);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_string bytes = take_bytes(tree_of("a:0+9[b:1+2{n=1} b:4+1] @2.1.0 a:0+1"));
    sweep_allocations(aggregate_and_flatten, &bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_path_gets_one_node_with_its_statistics),
        cmocka_unit_test(a_huge_mean_costs_the_variance_nothing),
        cmocka_unit_test(marks_and_summaries_are_left_out_and_unfinished_calls_counted),
        cmocka_unit_test(a_sampled_profile_gains_no_counts),
        cmocka_unit_test(a_trace_merged_into_a_profile_still_counts_its_calls),
        cmocka_unit_test(args_add_up_with_their_signs),
        cmocka_unit_test(a_total_past_64_bits_is_refused_by_name),
        cmocka_unit_test(labels_show_what_is_kept_apart),
        cmocka_unit_test(bins_label_ranks_or_merge_them),
        cmocka_unit_test(rows_have_timemorys_hashes_and_their_hierarchy),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
