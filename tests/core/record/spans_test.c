/* Spans nest by time and stacks merge by path, by the rules in <calltree/record.h>. */
#include "core/record/script.h"
#include "support/faulty_heap.h"
#include "support/shell.h"

typedef struct named_span {
    const char *name;
    uint64_t start;
    uint64_t duration;
    uint32_t flags;
    uint32_t order;
    uint32_t end_order;
} named_span;

static void add_named(ct_recorder *recorder, named_span span)
{
    ct_name name = ct_intern(recorder, ct_str(span.name));
    ct_add_span(recorder, &(ct_span){name, 0, span.start, span.duration, span.flags, span.order,
                                     span.end_order});
}

static named_span call(const char *name, uint64_t start, uint64_t duration)
{
    return (named_span){.name = name, .start = start, .duration = duration};
}

static void assert_nests(const named_span *spans, size_t count, const char *outline)
{
    ct_builder *builder = new_builder();
    for (size_t i = 0; i < count; i++) {
        add_named(ct_builder_recorder(builder, MAIN_THREAD), spans[i]);
    }
    assert_finishes_as(builder, outline);
}

static void a_span_that_overlaps_is_kept_whole_beside_the_other(void **state)
{
    (void)state;
    named_span spans[] = {call("c", 6, 2), call("b", 5, 10), call("a", 0, 10), call("all", 0, 20),
                          call("next", 15, 5)};
    assert_nests(spans, CT_COUNT_OF(spans), "all:0+20[a:0+10 b:5+10[c:6+2] next:15+5]");
}

static void of_equal_intervals_the_lower_order_and_then_the_later_is_outside(void **state)
{
    (void)state;
    named_span repeats[] = {call("a", 1, 5), call("b", 1, 5), call("b", 1, 5)};
    assert_nests(repeats, CT_COUNT_OF(repeats), "b:1+5[b:1+5[a:1+5]]");
    named_span ordered[] = {{"a", 1, 5, 0, 1, 0}, {"c", 1, 5, 0, 3, 0}, {"b", 1, 5, 0, 2, 0}};
    assert_nests(ordered, CT_COUNT_OF(ordered), "a:1+5[b:1+5[c:1+5]]");
}

static void an_instant_is_inside_what_starts_and_after_what_ends(void **state)
{
    (void)state;
    named_span spans[] = {call("x", 0, 0), call("y", 0, 0), call("z", 5, 0), call("a", 0, 5)};
    assert_nests(spans, CT_COUNT_OF(spans), "a:0+5[x:0+0 y:0+0] z:5+0");
}

static void the_order_of_beginnings_and_ends_places_instants(void **state)
{
    (void)state;
    named_span spans[] = {{"before", 0, 0, 0, 1, 4}, {"within", 0, 0, 0, 2, 3},
                          {"a", 0, 5, 0, 5, 10},     {"first", 0, 0, 0, 6, 7},
                          {"last", 5, 0, 0, 8, 9},   {"between", 5, 0, 0, 11, 12},
                          {"b", 5, 1, 0, 13, 14}};
    assert_nests(spans, CT_COUNT_OF(spans),
                 "before:0+0[within:0+0] a:0+5[first:0+0 last:5+0] between:5+0 b:5+1");
}

static void a_list_in_post_order_places_instants_by_first_and_last_position(void **state)
{
    (void)state;
    named_span spans[] = {{"x", 0, 0, 0, 1, 1},
                          {"y", 0, 0, 0, 1, 2},
                          {"z", 5, 0, 0, 3, 3},
                          {"a", 0, 5, 0, 3, 4},
                          {"b", 5, 1, 0, 5, 5}};
    assert_nests(spans, CT_COUNT_OF(spans), "y:0+0[x:0+0] a:0+5[z:5+0] b:5+1");
}

static void a_mark_is_a_leaf_that_keeps_its_length_as_an_arg(void **state)
{
    (void)state;
    named_span spans[] = {{"m", 1, 50, CT_MARK, 1, 9}, {"x", 1, 0, 0, 2, 3}, call("a", 2, 3)};
    assert_nests(spans, CT_COUNT_OF(spans), "m:1+0{ct.flags=2,ct.length=50} x:1+0 a:2+3");
}

static void a_span_past_the_last_time_is_refused_and_the_rest_is_kept(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    add_named(ct_builder_recorder(builder, MAIN_THREAD), call("a", 1, 2));
    add_named(ct_builder_recorder(builder, MAIN_THREAD), call("b", 2, UINT64_MAX - 1));
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "ends past");
    assert_finishes_as(builder, "a:1+2");
}

/* Records random calls with enter and leave, and lists them in end order. */
static void record_random_calls(ct_recorder *recorder, ct_span *spans, size_t count)
{
    uint64_t seed = count;
    uint64_t open[32];
    size_t depth = 0;
    size_t opened = 0;
    ct_name name = ct_intern(recorder, ct_str("f"));
    for (uint64_t time = 1; opened < count || depth > 0; time++) {
        if (opened < count && (depth == 0 || (depth < 32 && next_random(&seed) % 2 == 0))) {
            ct_enter(recorder, name, 0, time);
            ct_add_arg(recorder, name, ct_u64_value(time));
            open[depth++] = time;
            opened++;
        } else {
            ct_leave(recorder, time);
            depth--;
            *spans++ = (ct_span){.start = open[depth], .duration = time - open[depth]};
        }
    }
}

static ct_string bytes_of_builder(ct_builder *builder)
{
    ct_tree *tree = finish_builder(builder);
    ct_string bytes = bytes_of(tree);
    ct_tree_free(tree);
    return bytes;
}

static ct_string bytes_of_spans(const ct_span *spans, size_t count)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_name name = ct_intern(recorder, ct_str("f"));
    for (size_t i = 0; i < count; i++) {
        ct_add_span(recorder,
                    &(ct_span){name, .start = spans[i].start, .duration = spans[i].duration});
        ct_add_arg(recorder, name, ct_u64_value(spans[i].start));
    }
    return bytes_of_builder(builder);
}

static void spans_in_any_order_give_the_bytes_that_enter_and_leave_give(void **state)
{
    (void)state;
    for (size_t count = 1; count < 20000; count += 1 + count / 4) {
        ct_span *spans = scratch_memory(count * sizeof *spans);
        ct_builder *builder = new_builder();
        record_random_calls(ct_builder_recorder(builder, MAIN_THREAD), spans, count);
        ct_string expected = bytes_of_builder(builder);
        assert_same_bytes(bytes_of_spans(spans, count), expected);

        uint64_t seed = 7;
        for (size_t i = 1; i < count; i++) {
            size_t other = (size_t)(next_random(&seed) % (i + 1));
            ct_span moved = spans[i];
            spans[i] = spans[other];
            spans[other] = moved;
        }
        assert_same_bytes(bytes_of_spans(spans, count), expected);
    }
}

/* Each letter is a frame. */
static void add_letters(ct_recorder *recorder, const char *letters, uint64_t weight)
{
    ct_frame frames[8] = {{0}};
    size_t depth = strlen(letters);
    for (size_t i = 0; i < depth; i++) {
        frames[i].name = ct_intern(recorder, (ct_string){&letters[i], 1});
    }
    ct_add_stack(recorder, frames, depth, weight);
}

static void stacks_merge_by_path_and_lie_side_by_side(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    add_letters(recorder, "mlr", 30);
    add_letters(recorder, "x", 1);
    add_letters(recorder, "m", 2);
    add_letters(recorder, "mn", 5);
    add_letters(recorder, "", 4);
    add_letters(recorder, "mlr", (uint64_t)1 << 32);
    ct_tree *tree = finish_builder(builder);
    assert_verifies(tree);
    assert_string_equal(outline_of(tree), "m:0+4294967333[l:0+4294967326[r:0+4294967326] "
                                          "n:4294967326+5] x:4294967333+1 (no stack):4294967334+4");
    assert_true(ct_tree_measure(tree).is_profile);
    assert_text(ct_tree_measure(tree).unit, "samples");
    ct_tree_free(tree);
}

static void metrics_and_args_add_up_on_the_innermost_frame(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    const char *stacks[] = {"ab", "ac", "ab"};
    for (size_t i = 0; i < CT_COUNT_OF(stacks); i++) {
        add_letters(recorder, stacks[i], 1);
        ct_add_metric(recorder, ct_intern(recorder, ct_str("i")), ct_i64_value(-3));
        ct_add_metric(recorder, ct_intern(recorder, ct_str("d")), ct_double_value(0.25));
        ct_add_arg(recorder, ct_intern(recorder, ct_str("n")), ct_u64_value(2));
        ct_add_arg(recorder, ct_intern(recorder, ct_str("t")), ct_bool_value(i == 0));
    }
    assert_finishes_as(builder, "a:0+3[b:0+2{i=-6,d=0.5,n=4,t=true} "
                                "c:2+1{i=-3,d=0.25,n=2,t=false}]");
}

static void a_report_counts_a_metric_once_and_a_snapshot_leaves_the_stacks_alone(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    add_letters(recorder, "ab", 1);
    ct_add_metric(recorder, ct_intern(recorder, ct_str("bytes")), ct_u64_value(4096));
    assert_ok(ct_builder_snapshot(builder, 0, "metric.ct", NULL, NULL), NULL);
    add_letters(recorder, "ab", 2);
    assert_finishes_as(builder, "a:0+3[b:0+3{bytes=4096}]");
    assert_contains(output_of("calltree info --json --weight bytes metric.ct | tr -d ' '"),
                    "\"root_duration_sum\":4096");
}

static void a_sum_past_64_bits_is_refused_and_the_rest_is_kept(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    add_letters(ct_builder_recorder(builder, MAIN_THREAD), "a", UINT64_MAX);
    add_letters(ct_builder_recorder(builder, MAIN_THREAD), "b", 1);
    assert_finish_refused(builder, CT_ERR_LIMIT, "weights add up");
    assert_finishes_as(builder, "a:0+18446744073709551615");

    builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_name key = ct_intern(recorder, ct_str("k"));
    add_letters(recorder, "a", 1);
    ct_add_metric(recorder, key, ct_i64_value(INT64_MAX));
    add_letters(recorder, "a", 1);
    ct_add_metric(recorder, key, ct_i64_value(1));
    assert_finish_refused(builder, CT_ERR_LIMIT, "metric adds up");
    assert_finishes_as(builder, "a:0+2{k=+9223372036854775807}");
}

/* After a refusal, a second finish must give a sound tree or be refused in its turn. */
static ct_status record_spans_or_stacks(const ct_allocator *allocator, void *has_spans)
{
    ct_builder *builder = NULL;
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL);
    if (status != CT_OK) {
        return status;
    }
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_recorder *spans = *(bool *)has_spans ? recorder : NULL;
    ct_recorder *stacks = *(bool *)has_spans ? NULL : recorder;
    for (uint64_t i = 0; i < 20; i++) {
        add_named(spans, (named_span){"s", i, 50 - 2 * i, i == 9 ? CT_MARK : 0, 0, 0});
        ct_add_arg(spans, ct_intern(spans, ct_str("k")), ct_u64_value(i));
        add_letters(stacks, &"abcdefg"[i % 8], i);
        ct_add_metric(stacks, ct_intern(stacks, ct_str("k")), ct_u64_value(i));
    }
    ct_tree *tree = NULL;
    status = ct_builder_finish(builder, 0, &tree, NULL);
    if (status != CT_OK && ct_builder_finish(builder, 0, &tree, NULL) == CT_OK) {
        assert_verifies(tree);
    }
    ct_tree_free(tree);
    ct_builder_free(builder);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(record_spans_or_stacks, &(bool){true});
    sweep_allocations(record_spans_or_stacks, &(bool){false});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_that_overlaps_is_kept_whole_beside_the_other),
        cmocka_unit_test(of_equal_intervals_the_lower_order_and_then_the_later_is_outside),
        cmocka_unit_test(an_instant_is_inside_what_starts_and_after_what_ends),
        cmocka_unit_test(the_order_of_beginnings_and_ends_places_instants),
        cmocka_unit_test(a_list_in_post_order_places_instants_by_first_and_last_position),
        cmocka_unit_test(a_mark_is_a_leaf_that_keeps_its_length_as_an_arg),
        cmocka_unit_test(a_span_past_the_last_time_is_refused_and_the_rest_is_kept),
        cmocka_unit_test(spans_in_any_order_give_the_bytes_that_enter_and_leave_give),
        cmocka_unit_test(stacks_merge_by_path_and_lie_side_by_side),
        cmocka_unit_test(metrics_and_args_add_up_on_the_innermost_frame),
        cmocka_unit_test(a_report_counts_a_metric_once_and_a_snapshot_leaves_the_stacks_alone),
        cmocka_unit_test(a_sum_past_64_bits_is_refused_and_the_rest_is_kept),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
