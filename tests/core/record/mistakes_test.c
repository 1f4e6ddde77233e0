/* No mistake of a profiler's author gives a wrong tree in silence. */
#include "core/record/script.h"
#include "support/shell.h"

#include <stdio.h>
#include <unistd.h>

static ct_value text_value(const char *text)
{
    return ct_string_value(ct_str(text));
}

static void use_as_name(ct_recorder *recorder, ct_name name)
{
    ct_enter(recorder, name, 0, 1);
}

static void use_as_key(ct_recorder *recorder, ct_name name)
{
    ct_enter(recorder, 0, 0, 1);
    ct_add_arg(recorder, name, ct_u64_value(1));
}

static void use_in_span(ct_recorder *recorder, ct_name name)
{
    ct_add_span(recorder, &(ct_span){.category = name});
}

static void use_in_stack(ct_recorder *recorder, ct_name name)
{
    ct_add_stack(recorder, &(ct_frame){.name = ct_intern(recorder, ct_str("write"))}, 1, 1);
    ct_add_stack(recorder, &(ct_frame){.name = name}, 1, 1);
}

static void a_name_from_an_earlier_builder_is_refused(void **state)
{
    (void)state;
    void (*const uses[])(ct_recorder *, ct_name) = {use_as_name, use_as_key, use_in_span,
                                                    use_in_stack};
    for (size_t i = 0; i < CT_COUNT_OF(uses); i++) {
        ct_builder *builder = new_builder();
        ct_name parse = ct_intern(ct_builder_recorder(builder, MAIN_THREAD), ct_str("parse"));
        ct_builder_free(builder);

        builder = new_builder();
        ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
        ct_intern(recorder, ct_str("write"));
        assert_false(ct_has_stopped(recorder));
        uses[i](recorder, parse);
        assert_true(ct_has_stopped(recorder));
        assert_finish_refused(builder, CT_ERR_ARGUMENT, "did not come from this builder");
        ct_builder_free(builder);
    }
}

static void stacks_beside_timed_calls_are_refused_and_the_trace_stays_one(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "main:5+1");
    ct_add_stack(ct_builder_recorder(builder, (ct_thread_key){1, 2, 0}), NULL, 0, 1);
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "stacks with timed calls");
    ct_tree *tree = finish_builder(builder);
    assert_string_equal(outline_of(tree), "main:5+1");
    assert_false(ct_tree_measure(tree).is_profile);
    ct_tree_free(tree);

    builder = new_builder();
    ct_add_stack(ct_builder_recorder(builder, (ct_thread_key){1, 2, 0}), NULL, 0, 1);
    ct_enter(ct_builder_recorder(builder, MAIN_THREAD), 0, 0, 1);
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "stacks with timed calls");
    ct_builder_free(builder);
}

static void a_second_unit_and_a_unit_on_a_recorder_are_refused(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, text_value("us"));
    ct_builder_add_metadata(builder, CT_KEY_UNIT, text_value("ns"));
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "unit was set twice");
    ct_recorder_add_metadata(ct_builder_recorder(builder, MAIN_THREAD), CT_KEY_UNIT,
                             text_value("ns"));
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "ct_builder_add_metadata");
    ct_builder_add_metadata(builder, CT_KEY_UNIT, text_value("us"));
    assert_finishes_as(builder, "");
}

static void assert_is_mended_and_named(ct_tree *tree)
{
    ct_metadata metadata = ct_thread_metadata(ct_tree_thread(tree, 0));
    assert_int_equal(metadata.count, 3);
    assert_text(ct_metadata_find(metadata, CT_KEY_THREAD_NAME)->as.string, "third");
    assert_int_equal(ct_metadata_find(metadata, CT_KEY_CLAMPED)->as.u64, 3);
    assert_int_equal(ct_metadata_find(metadata, CT_KEY_UNMATCHED)->as.u64, 1);
    ct_tree_free(tree);
}

static void repairs_are_counted_and_the_latest_name_stands(void **state)
{
    (void)state;
    ct_builder *builders[] = {new_builder(), journaled_builder("mended.ctj", 0)};
    for (size_t i = 0; i < CT_COUNT_OF(builders); i++) {
        ct_recorder *recorder = ct_builder_recorder(builders[i], MAIN_THREAD);
        ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, text_value("first"));
        ct_enter(recorder, 0, 0, 10);
        ct_enter(recorder, 0, 0, 9);
        ct_mark(recorder, 0, 0, 8, NULL, 0);
        ct_leave(recorder, 7);
        ct_leave(recorder, 10);
        ct_leave(recorder, 11);
        ct_end_thread(recorder, 0);
        ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, text_value("second"));
        ct_builder_name_thread(builders[i], MAIN_THREAD, ct_str("third"));
        ct_builder_name_thread(builders[i], (ct_thread_key){1, 9, 0}, ct_str("nobody"));
        assert_ok(ct_builder_snapshot(builders[i], 0, "mended.ct", NULL, NULL), NULL);
        assert_is_mended_and_named(load_file("mended.ct"));
        assert_is_mended_and_named(finish_builder(builders[i]));
    }
    assert_is_mended_and_named(load_file("mended.ctj"));
}

static bool record_without_abandoning(void *builder)
{
    ct_recorder **recorder = builder;
    for (uint64_t time = 0; time < 1000; time++) {
        ct_leave(*recorder, time);
        ct_enter(*recorder, ct_intern(*recorder, ct_str("child")), 0, time);
    }
    ct_recorder_add_metadata(*recorder, "key", ct_u64_value(1));
    return ct_has_stopped(*recorder);
}

static void a_child_that_forgets_to_abandon_cannot_harm_the_journal(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("parent.ctj", 0);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    ct_enter(recorder, ct_intern(recorder, ct_str("parent")), 0, 1);
    ct_string before = read_file("parent.ctj");
    assert_int_equal(in_child(record_without_abandoning, &recorder), 0);
    assert_same_bytes(read_file("parent.ctj"), before);
    ct_leave(recorder, 3);
    assert_finishes_as(builder, "parent:1+2");
}

static bool save_own_call(void *path)
{
    ct_builder *builder = NULL;
    ct_builder_new(NULL, &builder, NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){(uint32_t)getpid(), 7, 0});
    ct_enter(recorder, 0, 0, (uint64_t) * (const char *)path);
    ct_leave(recorder, (uint64_t) * (const char *)path + 1);
    ct_status status = ct_builder_save(builder, 0, path, NULL, NULL);
    ct_builder_free(builder);
    return status == CT_OK;
}

static void files_that_one_process_wrote_in_turn_merge_as_one_process(void **state)
{
    (void)state;
    assert_true(save_own_call(text_of("a.ct")) && save_own_call(text_of("b.ct")));
    assert_int_equal(in_child(save_own_call, text_of("c.ct")), 0);
    assert_contains(output_of("calltree info --json a.ct b.ct | tr -d ' '"), "\"processes\":1,");
    assert_contains(output_of("calltree info --json ?.ct | tr -d ' '"), "\"processes\":2,");
}

static void a_snapshot_is_refused_over_its_journal_and_after_the_finish(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("own.ctj", 0);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    assert_status(ct_builder_snapshot(builder, 0, "./own.ctj", NULL, NULL), CT_ERR_ARGUMENT, NULL);
    assert_ok(ct_builder_save(builder, 0, "own.ct", NULL, NULL), NULL);
    assert_true(ct_has_stopped(recorder) && ct_has_stopped(NULL));
    assert_status(ct_builder_snapshot(builder, 0, "late.ct", NULL, NULL), CT_ERR_ARGUMENT, NULL);
    ct_builder_free(builder);
}

/* Checks the tree of a snapshot, of any journal, and of the finish, for each place to record to. */
static void check_every_tree(void (*record)(ct_builder *), void (*check)(const ct_tree *))
{
    ct_builder *builders[] = {new_builder(), journaled_builder("plain.ctj", 0), new_builder()};
    const char *journals[] = {"shot.ct", "plain.ctj", "ring.ctj"};
    remove("ring.ctj");
    assert_ok(ct_builder_flight_recorder(builders[2], "ring.ctj", 1 << 20, NULL), NULL);
    for (size_t i = 0; i < CT_COUNT_OF(builders); i++) {
        record(builders[i]);
        assert_ok(ct_builder_snapshot(builders[i], 0, "shot.ct", NULL, NULL), NULL);
        output_of("calltree convert %s -o converted.ct", journals[i]);
        ct_tree *trees[] = {load_file("shot.ct"), load_file(journals[i]), load_file("converted.ct"),
                            NULL};
        trees[3] = finish_builder(builders[i]);
        for (size_t k = 0; k < CT_COUNT_OF(trees); k++) {
            check(trees[k]);
            ct_tree_free(trees[k]);
        }
    }
}

static void leave_on_another_thread(ct_builder *builder)
{
    ct_enter(ct_builder_recorder(builder, MAIN_THREAD), 0, 0, 1);
    ct_leave(ct_builder_recorder(builder, (ct_thread_key){1, 2, 0}), 2);
}

static void assert_counts_one_leave(const ct_tree *tree)
{
    ct_metadata metadata = ct_thread_metadata(ct_tree_thread(tree, 0));
    const ct_value *count = ct_metadata_find(metadata, CT_KEY_UNMATCHED);
    assert_non_null(count);
    assert_int_equal(count->as.u64, 1);
}

static void a_leave_on_a_thread_with_no_calls_is_counted(void **state)
{
    (void)state;
    check_every_tree(leave_on_another_thread, assert_counts_one_leave);
    assert_contains(output_of("calltree info plain.ctj"), "Stray leaves  1");
}

/* Rank 0 stands for none. */
static const struct {
    ct_thread_key key;
    uint64_t given;
    uint64_t expected;
} ranked[] = {
    {{1, 1, 0}, 0, 7}, {{1, 2, 0}, 7, 7}, {{1, 3, 0}, 8, 8},
    {{1, 4, 0}, 0, 7}, {{1, 1, 1}, 0, 0}, {{2, 1, 0}, 0, 0},
};

static void give_some_ranks(ct_builder *builder)
{
    for (size_t i = 0; i < CT_COUNT_OF(ranked); i++) {
        ct_recorder *recorder = ct_builder_recorder(builder, ranked[i].key);
        ct_enter(recorder, 0, 0, 1);
        if (ranked[i].given != 0) {
            ct_recorder_add_metadata(recorder, "rank", ct_u64_value(ranked[i].given));
        }
    }
}

static void assert_ranks_are_shared(const ct_tree *tree)
{
    for (size_t i = 0; i < CT_COUNT_OF(ranked); i++) {
        ct_metadata metadata = ct_thread_metadata(ct_tree_find_thread(tree, ranked[i].key));
        const ct_value *rank = ct_metadata_find(metadata, "rank");
        assert_int_equal(rank ? rank->as.u64 : 0, ranked[i].expected);
    }
}

static void a_rank_given_to_one_thread_goes_to_the_others_of_its_process(void **state)
{
    (void)state;
    check_every_tree(give_some_ranks, assert_ranks_are_shared);
    assert_contains(output_of("calltree info plain.ctj --rank 7"), "Threads       3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_from_an_earlier_builder_is_refused),
        cmocka_unit_test(stacks_beside_timed_calls_are_refused_and_the_trace_stays_one),
        cmocka_unit_test(a_second_unit_and_a_unit_on_a_recorder_are_refused),
        cmocka_unit_test(repairs_are_counted_and_the_latest_name_stands),
        cmocka_unit_test(a_child_that_forgets_to_abandon_cannot_harm_the_journal),
        cmocka_unit_test(files_that_one_process_wrote_in_turn_merge_as_one_process),
        cmocka_unit_test(a_snapshot_is_refused_over_its_journal_and_after_the_finish),
        cmocka_unit_test(a_leave_on_a_thread_with_no_calls_is_counted),
        cmocka_unit_test(a_rank_given_to_one_thread_goes_to_the_others_of_its_process),
    };
    return RUN_TESTS(tests);
}
