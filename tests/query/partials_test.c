/* A thread's partial sums do not depend on its batches, and those of any units join exactly. */
#include "query/aggregate/accumulator.h"
#include "report/answers.h"
#include "support/samples.h"
#include "support/shell.h"

static void hold(ct_held_partials *held, const ct_tree *tree, const ct_report_options *options)
{
    ct_aggregator_options counting = {.kind = CT_PARTIAL_STATISTICS};
    assert_true(!options || ct_plan_report(options, &counting, NULL) == CT_OK);
    ct_thread_source source = ct_source_of_tree(tree);
    source.batch_size = 1;
    assert_ok(ct_hold_partials(held, &source, &counting, NULL, NULL), NULL);
}

static const char *answer_of(ct_held_partials *held, const ct_report_options *options)
{
    ct_error error;
    assert_ok(ct_answer_report(&held->partials, "parts.txt", options, &error), &error);
    ct_release_partials(held);
    return read_file("parts.txt").data;
}

static const char *const sums[] = {"n"};
static const double percents[] = {50, 75};
static const ct_report_options reports[] = {
    {CT_REPORT_JSON, .calls = {.sums = sums, .sum_count = 1}},
    {CT_REPORT_JSON, .flat = true, .percentiles = percents, .percentile_count = 2},
    {CT_REPORT_JSON, .calls.callers = true},
    {CT_REPORT_JSON, .by_rank = true, .busy = true},
    {CT_REPORT_JSON, .slowest = 4},
    {CT_REPORT_JSON, .every = "30us", .calls = {.sums = sums, .sum_count = 1}},
};

static void assert_batches_count_as_whole(const char *outline)
{
    ct_tree *tree = tree_of(outline);
    ct_held_partials held;
    for (size_t i = 0; i < CT_COUNT_OF(reports); i++) {
        hold(&held, tree, &reports[i]);
        assert_string_equal(answer_of(&held, &reports[i]),
                            report_of(tree_of(outline), &reports[i]));
    }
    ct_statistics joined;
    ct_statistics expected;
    hold(&held, tree, NULL);
    assert_ok(ct_join_statistics(&held.partials, &joined, NULL), NULL);
    assert_ok(ct_tree_statistics(tree, &expected, NULL), NULL);
    assert_memory_equal(&joined, &expected, sizeof joined);
    ct_release_partials(&held);
    ct_tree_free(tree);
}

static void calls_and_overlaps_that_span_batches_count_once(void **state)
{
    (void)state;
    assert_batches_count_as_whole("a:0+100{n=7}[b:5+10 a:20+70{n=1}[b:25+20{n=2} "
                                  "m:50+0{ct.flags=2} a:55+30] c:92+3] d:100+5");
    assert_batches_count_as_whole("a:0+10[b:0+8 c:1+8] d:5+20");
}

/* Batches of one call have no repeats, so they show what adding repeats up at once must give. */
static void a_loop_of_calls_counts_as_its_calls_do_one_by_one(void **state)
{
    (void)state;
    static const char *const breaks[] = {"0", "9", "2[r:42+1]", "1{ct.flags=1}"};
    for (size_t i = 0; i < CT_COUNT_OF(breaks); i++) {
        const char *loop = "r:0+1";
        for (unsigned start = 3; start < 90; start += 3) {
            loop = text_of("%s r:%u+%s", loop, start, start == 42 ? breaks[i] : "2{n=3}");
        }
        assert_batches_count_as_whole(loop);
        assert_batches_count_as_whole(text_of("r:0+25[%s]", loop));
        assert_batches_count_as_whole(text_of("e:0+99{ct.flags=8}[%s]", loop));
    }
}

static const char *csv_of(const char *outline)
{
    return strchr(report_of(tree_of(outline), &(ct_report_options){.format = CT_REPORT_CSV}), '\n');
}

static void a_call_that_only_encloses_has_the_selected_time_beneath_it(void **state)
{
    (void)state;
    assert_string_equal(
        csv_of("a:0+99{ct.unselected=39}[e:10+50{ct.flags=8}[k:10+5 k:20+7 x:30+9{ct.flags=8}]]"),
        "\na,1,99,10,99,99.0,99,0.0,0,,1,,1\ne,0,12,0,,,,,0,,2,1,2\n"
        "k,2,12,12,5,6.0,7,1.4142135623730951,0,,3,2,3\n");
}

static void an_arg_that_is_not_documented_has_no_meaning(void **state)
{
    (void)state;
    assert_string_equal(csv_of("a:0+9{ct.spine=1}[b:1+2{ct.spine=3}]"), csv_of("a:0+9[b:1+2]"));
}

static void partials_in_different_units_and_origins_join_exactly(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(reports) - 2; i++) {
        ct_tree *coarse = trace_of("us", 0, "a:5+12 a:26+1234{n=5}[b:27+2]");
        ct_tree *fine = trace_of("ns", -4000, "a:9000+12000 a:30000+1234000{n=5}[b:31000+2000]");
        ct_held_partials held;
        hold(&held, coarse, &reports[i]);
        held.partials.head = fine;
        const char *answer = answer_of(&held, &reports[i]);
        assert_string_equal(answer, report_of(fine, &reports[i]));
        ct_tree_free(coarse);
    }
}

static void a_partial_that_is_cut_anywhere_is_refused(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+9{n=1}[b:1+2]");
    ct_held_partials held;
    hold(&held, tree, &reports[0]);
    for (ct_extent *extent = held.extents.items; --extent->size > 0;) {
        assert_int_equal(ct_answer_report(&held.partials, "/dev/null", &reports[0], NULL),
                         CT_ERR_CORRUPT);
    }
    ct_release_partials(&held);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_and_overlaps_that_span_batches_count_once),
        cmocka_unit_test(a_loop_of_calls_counts_as_its_calls_do_one_by_one),
        cmocka_unit_test(a_call_that_only_encloses_has_the_selected_time_beneath_it),
        cmocka_unit_test(an_arg_that_is_not_documented_has_no_meaning),
        cmocka_unit_test(partials_in_different_units_and_origins_join_exactly),
        cmocka_unit_test(a_partial_that_is_cut_anywhere_is_refused),
    };
    return RUN_TESTS(tests);
}
