#include "query/filter/selection.h"
#include "query/sections.h"
#include "support/faulty_heap.h"
#include "support/samples.h"

#define ONE(text)                                                                                  \
    {                                                                                              \
        (const char *[]){text}, 1                                                                  \
    }

/* Frees the tree. The result must not depend on the size of the batches. */
static const char *queried(ct_tree *tree, ct_query query)
{
    const char *outlines[2];
    for (size_t i = 0; i < CT_COUNT_OF(outlines); i++) {
        ct_thread_source source = ct_source_of_tree(tree);
        source.batch_size = i;
        ct_matcher matcher;
        ct_selected selected;
        ct_tree *result = NULL;
        ct_error error;
        assert_ok(ct_matcher_init(&matcher, &query.selection, &tree->heap, &error), &error);
        assert_ok(ct_open_selected(&selected, &source, &query, &matcher, &error), &error);
        assert_ok(ct_load_source(&selected.source, NULL, 0, &result, &error), &error);
        ct_close_selected(&selected);
        ct_matcher_free(&matcher);
        outlines[i] = take_outline(result);
    }
    ct_tree_free(tree);
    assert_string_equal(outlines[0], outlines[1]);
    return outlines[0];
}

static const char *selected(const char *outline, ct_selection selection)
{
    return queried(tree_of(outline), (ct_query){.selection = selection});
}

static void the_result_says_what_was_not_selected(void **state)
{
    (void)state;
    const char *calls = "main:0+100[step:10+60[io:10+20[step:12+5] work:30+30] idle:80+9]";
    assert_string_equal(
        selected(calls, (ct_selection){.names = ONE("step")}),
        "main:0+100{ct.flags=8}[step:10+60{ct.unselected=30}[io:10+20{ct.flags=8}[step:12+5]]]");
}

static void only_the_options_that_are_for_it_fold_time_into_a_caller(void **state)
{
    (void)state;
    const char *calls = "a:0+100[b:0+10[c:1+2] b:50+4[c:51+2]]";
    const ct_selection folding[] = {
        {.since = "20", .excluded_names = ONE("b")},
        {.since = "20", .hidden_names = ONE("b|c")},
        {.since = "20", .depth = 1},
        {.since = "20", .least_duration = "11"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(folding); i++) {
        assert_string_equal(selected(calls, folding[i]), "a:0+100{ct.unselected=10}");
    }
    assert_string_equal(
        selected(calls, (ct_selection){.names = ONE("a"), .hidden_names = ONE("b")}),
        "a:0+100{ct.unselected=4}");
}

static void what_is_left_out_counts_as_the_aggregator_would_have_counted_it(void **state)
{
    (void)state;
    const char *calls = "a:0+100[summary:0+50{ct.flags=4}[b:1+2] span:3+0{ct.flags=2,ct.length=70} "
                        "many:4+0{ct.flags=2,ct.count=9,ct.length=30} again:60+8{ct.spine=3}]";
    assert_string_equal(selected(calls, (ct_selection){.names = ONE("^a$")}),
                        "a:0+100{ct.unselected=40}");
}

static void a_stated_self_time_changes_only_where_time_folds(void **state)
{
    (void)state;
    const char *calls = "a:0+10{ct.self=1}[b:0+3 c:3+4]";
    ct_query query = {.selection.names = ONE("a")};
    assert_string_equal(queried(profile_of("us", 0, calls), query),
                        "a:0+10{ct.self=1,ct.unselected=7}");
    query.selection.excluded_names = (ct_text_list)ONE("b");
    assert_string_equal(queried(profile_of("us", 0, calls), query),
                        "a:0+10{ct.self=6,ct.unselected=4}");
}

static const char *where(const char *condition)
{
    return selected("a:0+1{n=5} b:1+1{n=\"40\"} c:2+1{n=-7} d:3+1{n=0.5} e:4+1{n=\"x=y\"} f:5+1 "
                    "g:6+1{n=18446744073709551615} h:7+1{n=true}",
                    (ct_selection){.conditions = ONE(condition)});
}

static void conditions_match_and_compare_args_of_any_type(void **state)
{
    (void)state;
    assert_string_equal(where("n=^(5|-7|true)$"), "a:0+1{n=5} c:2+1{n=-7} h:7+1{n=true}");
    assert_string_equal(where("n=x=y"), "e:4+1{n=\"x=y\"}");
    assert_string_equal(where("n=5"), "a:0+1{n=5}");
    assert_string_equal(where("n==4e1"), "b:1+1{n=\"40\"}");
    assert_string_equal(where("n=18446744073709551614"), "");
    assert_string_equal(where("n!=[0-9]"), "e:4+1{n=\"x=y\"} h:7+1{n=true}");
    assert_string_equal(selected("a:0+1{n=0} b:1+1{n=10} c:2+1{n=\"x\"} d:3+1",
                                 (ct_selection){.conditions = ONE("n!=0")}),
                        "b:1+1{n=10} c:2+1{n=\"x\"}");
    assert_string_equal(where("n<5"), "c:2+1{n=-7} d:3+1{n=0.5}");
    assert_string_equal(where("n<=-7"), "c:2+1{n=-7}");
    assert_string_equal(where("n>=4e1"), "b:1+1{n=\"40\"} g:6+1{n=18446744073709551615}");
    assert_string_equal(where("n>18446744073709551614"), "g:6+1{n=18446744073709551615}");
    assert_string_equal(where("n>18446744073709551615"), "");

    ct_selection between = {.conditions = {(const char *[]){"n>1", "n<9"}, 2}};
    between.keeps_callees = true;
    assert_string_equal(selected("a:0+9{n=9}[b:0+5{n=2}[c:0+1] d:6+1{n=1}]", between),
                        "a:0+9{ct.flags=8,n=9}[b:0+5{n=2}[c:0+1]]");
}

static void an_aggregated_record_is_judged_by_its_mean(void **state)
{
    (void)state;
    const char *record = "a:0+0{ct.flags=2,ct.count=4,ct.bytes=400,ret_sum=10,fd=3}";
    static const char *const passing[] = {"ct.bytes=100", "ret=2.5", "ret_sum=10", "fd=3",
                                          "ct.count=4"};
    for (size_t i = 0; i < CT_COUNT_OF(passing); i++) {
        assert_string_equal(selected(record, (ct_selection){.conditions = ONE(passing[i])}),
                            record);
    }
    assert_string_equal(selected(record, (ct_selection){.conditions = ONE("ct.bytes>100")}), "");
}

#define SAMPLE(head, rest) head "+0{ct.flags=2,ct.counter=true," rest "} "

static void a_window_keeps_the_value_that_each_counter_has_at_its_start(void **state)
{
    (void)state;
    const char *calls = "a:0+9[" SAMPLE("q:1", "n=1") SAMPLE("q:2", "n=2")
        SAMPLE("q:3", "m=3") "] " SAMPLE("r:10", "n=4") SAMPLE("s:11", "n=5") SAMPLE("s:20", "n=6")
            SAMPLE("q:40", "n=0") "@1.2.0 " SAMPLE("r:12", "n=7") "@2.1.0 " SAMPLE(
                "r:1", "ct.event.id=1,n=8") SAMPLE("r:2", "ct.event.id=2,n=9");
    assert_string_equal(
        text_of("%s ", selected(calls, (ct_selection){.since = "20", .until = "30"})),
        SAMPLE("q:20", "n=2") SAMPLE("q:20", "m=3") SAMPLE("s:20", "n=6") "@1.2.0 " SAMPLE(
            "r:20", "n=7") "@2.1.0 " SAMPLE("r:20", "ct.event.id=1,n=8")
            SAMPLE("r:20", "ct.event.id=2,n=9"));
    assert_string_equal(
        text_of("%s ", selected(calls, (ct_selection){.names = ONE("s"), .since = "30"})),
        SAMPLE("s:30", "n=6"));
}

static void a_rank_is_what_the_source_calls_one(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "a:0+1 @2.2.0 b:0+1 @3.3.0 c:0+1");
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){3, 3, 0}), CT_KEY_RANK,
                             ct_u64_value(0));
    ct_query query = {.selection.ranks = {&(uint64_t){0}, 1}};
    assert_string_equal(queried(finish_builder(builder), query), "@3.3.0 c:0+1");
}

static void a_window_keeps_an_async_span_that_runs_through_it(void **state)
{
    (void)state;
    const char *calls = "a:0+1 over:1+0{ct.flags=2,ct.length=9} span:2+0{ct.flags=2,ct.length=90} "
                        "many:3+0{ct.flags=2,ct.count=2,ct.length=90}";
    ct_selection window = {.since = "10", .until = "30"};
    assert_string_equal(selected(calls, window), "span:2+0{ct.flags=2,ct.length=90}");
    window.clips = true;
    assert_string_equal(selected(calls, window), "span:10+0{ct.flags=2,ct.length=20,ct.whole=90}");
}

static void clipping_shares_amounts_among_neighbouring_windows(void **state)
{
    (void)state;
    const char *calls = "a:0+30{ct.bytes=100,n=\"10\",fd=3} b:0+30{n=-10} c:0+30{n=1.5}";
    ct_selection window = {.until = "20", .clips = true, .amounts = ONE("n")};
    assert_string_equal(selected(calls, window),
                        "a:0+20{ct.bytes=66,n=6,fd=3,ct.whole=30} b:0+20{n=-6,ct.whole=30} "
                        "c:0+20{n=1.0,ct.whole=30}");
    window.since = "20";
    window.until = NULL;
    assert_string_equal(selected(calls, window),
                        "a:20+10{ct.bytes=34,n=4,fd=3,ct.whole=30} b:20+10{n=-4,ct.whole=30} "
                        "c:20+10{n=0.5,ct.whole=30}");
    assert_string_equal(selected("a:0+40{n=18446744073709551614}", window),
                        "a:20+20{n=9223372036854775807,ct.whole=40}");
}

static void times_mean_the_same_in_trees_of_any_unit_and_origin(void **state)
{
    (void)state;
    ct_tree *merged = merge_two(trace_of("us", 2, "a:0+1 b:1+3{ct.bytes=6} c:4+1"),
                                trace_of("ns", -500, "@2.2.0 m:0+0{ct.flags=2} d:1000+5000"), NULL);
    assert_string_equal(
        queried(merged,
                (ct_query){.selection = {.since = "2.5us", .until = "5000", .clips = true}}),
        "b:3500+2500{ct.bytes=5,ct.whole=3000} @2.2.0 d:3500+2500{ct.whole=5000}");
}

static void an_enclosing_call_has_no_weight_and_text_has(void **state)
{
    (void)state;
    const char *calls = "a:0+9{n=100}[b:0+1{n=\"20\"} b:1+0{ct.flags=2,ct.count=3,n=1} "
                        "b:2+0{ct.flags=2,ct.count=3,n=1,n_sum=7}]";
    assert_string_equal(queried(tree_of(calls), (ct_query){{.names = ONE("b")}, .weight = "n"}),
                        "a:0+30{ct.flags=8,n=100}[b:0+20{n=\"20\"} b:20+3{ct.count=3,n=1} "
                        "b:23+7{ct.count=3,n=1,n_sum=7}]");

    heard warnings = {0};
    ct_listener listener = listen_with(&warnings);
    ct_tree *tree = tree_of("a:0+1{n=1} b:1+1{n=\"many\"} c:2+1{n=true}");
    ct_tree *profile = NULL;
    assert_ok(ct_weigh(tree, "n", &listener, &profile, NULL), NULL);
    assert_contains(warnings.text, "\"n\" is no number in 2 calls");
    ct_tree_free(profile);
    ct_tree_free(tree);
}

static void a_selection_that_makes_no_sense_is_refused_by_name(void **state)
{
    (void)state;
    const struct {
        ct_selection selection;
        const char *message;
    } cases[] = {
        {{.names = ONE("(")}, "\"(\" is no extended regular expression"},
        {{.renames = ONE("a")}, "has no ="},
        {{.conditions = ONE("n>many")}, "\"n>many\" is not"},
        {{.conditions = ONE("=a")}, "\"=a\" is not"},
        {{.conditions = ONE("!=0")}, "\"!=0\" is not"},
        {{.conditions = ONE("n")}, "\"n\" is not"},
        {{.names = ONE("step\\d+")}, "has \\d, which POSIX lacks"},
        {{.conditions = ONE("n=[\\w.]")}, "has \\w"},
        {{.renames = ONE("\\t=x")}, "has \\t"},
        {{.since = "soon"}, "\"soon\" is neither"},
        {{.since = "2ms", .until = "5"}, "must come before"},
    };
    ct_tree *tree = tree_of("a:0+1");
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        ct_tree *result = tree;
        ct_error error;
        assert_status(ct_select(tree, &cases[i].selection, &result, &error), CT_ERR_ARGUMENT,
                      &error);
        assert_contains(error.message, cases[i].message);
        assert_null(result);
    }
    ct_tree_free(tree);
}

static ct_status select_with(const ct_allocator *allocator, void *context)
{
    const ct_string *bytes = context;
    ct_selection selection = {
        .names = ONE("a"), .conditions = ONE("k=v"), .renames = ONE("a=z"), .since = "1"};
    ct_tree *tree = NULL;
    ct_tree *result = NULL;
    ct_load_options options = {.allocator = allocator};
    ct_status status = ct_load_memory(bytes->data, bytes->size, &options, &tree, NULL);
    if (status == CT_OK) {
        status = ct_select(tree, &selection, &result, NULL);
    }
    ct_tree_free(result);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_string bytes = take_bytes(tree_of(SAMPLE("a:0", "k=1") "b:0+9[a:1+2{k=\"v\"} c:4+1]"));
    sweep_allocations(select_with, &bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_result_says_what_was_not_selected),
        cmocka_unit_test(only_the_options_that_are_for_it_fold_time_into_a_caller),
        cmocka_unit_test(what_is_left_out_counts_as_the_aggregator_would_have_counted_it),
        cmocka_unit_test(a_stated_self_time_changes_only_where_time_folds),
        cmocka_unit_test(conditions_match_and_compare_args_of_any_type),
        cmocka_unit_test(an_aggregated_record_is_judged_by_its_mean),
        cmocka_unit_test(a_window_keeps_the_value_that_each_counter_has_at_its_start),
        cmocka_unit_test(a_rank_is_what_the_source_calls_one),
        cmocka_unit_test(a_window_keeps_an_async_span_that_runs_through_it),
        cmocka_unit_test(clipping_shares_amounts_among_neighbouring_windows),
        cmocka_unit_test(times_mean_the_same_in_trees_of_any_unit_and_origin),
        cmocka_unit_test(an_enclosing_call_has_no_weight_and_text_has),
        cmocka_unit_test(a_selection_that_makes_no_sense_is_refused_by_name),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
