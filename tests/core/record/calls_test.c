/* Enter and leave in programs that misbehave, with and without a journal. */
#include "core/record/script.h"
#include "support/faulty_heap.h"
#include "support/shell.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static void enter(ct_recorder *recorder, const char *name, uint64_t time)
{
    ct_enter(recorder, ct_intern(recorder, ct_str(name)), 0, time);
}

/* Memory, a snapshot, each kind of journal and those journals loaded all give the same. */
static void assert_records_as(void (*program)(ct_recorder *recorder), const char *outline)
{
    ct_builder *builder = new_builder();
    program(ct_builder_recorder(builder, MAIN_THREAD));
    assert_ok(ct_builder_snapshot(builder, 0, "calls.ct", NULL, NULL), NULL);
    assert_finishes_as(builder, outline);

    builder = journaled_builder("calls.ctj", 0);
    program(ct_builder_recorder(builder, MAIN_THREAD));
    assert_finishes_as(builder, outline);

    ct_allocator pages = ct_signal_safe_allocator();
    assert_ok(ct_builder_new(&(ct_builder_options){.allocator = &pages}, &builder, NULL), NULL);
    remove("ring.ctj");
    assert_ok(ct_builder_flight_recorder(builder, "ring.ctj", 1 << 20, NULL), NULL);
    program(ct_builder_recorder(builder, MAIN_THREAD));
    assert_finishes_as(builder, outline);

    const char *paths[] = {"calls.ct", "calls.ctj", "ring.ctj"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        ct_tree *tree = load_file(paths[i]);
        assert_string_equal(outline_of(tree), outline);
        ct_tree_free(tree);
    }
}

static void leave_too_often_and_too_seldom(ct_recorder *recorder)
{
    ct_leave(recorder, 1);
    ct_add_arg(recorder, 0, ct_u64_value(1));
    enter(recorder, "a", 2);
    ct_leave(recorder, 3);
    ct_leave(recorder, 4);
    enter(recorder, "b", 5);
    enter(recorder, "c", 6);
    ct_leave(recorder, 9);
}

static void a_stray_leave_is_ignored_and_an_open_call_is_unfinished(void **state)
{
    (void)state;
    assert_records_as(leave_too_often_and_too_seldom, "a:2+1 b:5+4{ct.flags=1}[c:6+3]");
}

static void step_the_clock_back(ct_recorder *recorder)
{
    enter(recorder, "a", 100);
    enter(recorder, "b", 90);
    ct_leave(recorder, 80);
    ct_leave(recorder, UINT64_MAX);
}

static void a_clock_that_steps_back_stands_still(void **state)
{
    (void)state;
    assert_records_as(step_the_clock_back, "a:100+18446744073709551515[b:100+0]");
}

static void jump_past_two_frames(ct_recorder *recorder)
{
    enter(recorder, "main", 1);
    size_t depth = ct_depth(recorder);
    enter(recorder, "a", 2);
    enter(recorder, "done", 3);
    ct_leave(recorder, 4);
    enter(recorder, "b", 5);
    ct_unwind(recorder, depth, 6);
    ct_unwind(recorder, 7, 7);
    ct_leave(recorder, 8);
}

static void unwinding_ends_the_skipped_calls_as_unfinished(void **state)
{
    (void)state;
    assert_records_as(jump_past_two_frames,
                      "main:1+7[a:2+4{ct.flags=1}[done:3+1 b:5+1{ct.flags=1}]]");
}

static void exit_early_and_reuse_the_id(ct_recorder *recorder)
{
    enter(recorder, "first", 1);
    ct_end_thread(recorder, 3);
    ct_end_thread(recorder, 4);
    enter(recorder, "second", 50);
    ct_leave(recorder, 60);
}

static void a_thread_that_exits_early_ends_its_calls_then(void **state)
{
    (void)state;
    assert_records_as(exit_early_and_reuse_the_id, "first:1+2{ct.flags=1} second:50+10");
}

static void mark_between_args(ct_recorder *recorder)
{
    ct_arg level = {ct_str("level"), ct_string_value(ct_str("high"))};
    enter(recorder, "a", 1);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("in")), ct_i64_value(-1));
    ct_mark(recorder, ct_intern(recorder, ct_str("m")), 0, 2, &level, 1);
    ct_add_arg(recorder, ct_intern(recorder, ct_str("out")), ct_bool_value(true));
    ct_leave(recorder, 3);
}

static void a_mark_is_a_leaf_with_args_of_its_own(void **state)
{
    (void)state;
    assert_records_as(mark_between_args, "a:1+2{in=-1,out=true}[m:2+0{ct.flags=2,level=\"high\"}]");
}

static void count_and_link(ct_recorder *recorder)
{
    enter(recorder, "a", 1);
    ct_counter(recorder, ct_intern(recorder, ct_str("queue")), 2, ct_double_value(0.5));
    ct_link_from(recorder, 77, 3);
    ct_leave(recorder, 4);
    ct_enter_text(recorder, ct_str("b"), 0, 5);
    ct_link_to(recorder, 77, 5);
    ct_leave(recorder, 6);
}

static void counters_and_links_are_marks(void **state)
{
    (void)state;
    assert_records_as(count_and_link, "a:1+3[queue:2+0{ct.flags=2,ct.counter=true,value=0.5} "
                                      "link:3+0{ct.flags=2,ct.link_from=77}] "
                                      "b:5+1[link:5+0{ct.flags=2,ct.link_to=77}]");
    ct_builder *builder = new_builder();
    ct_counter(ct_builder_recorder(builder, MAIN_THREAD), 0, 1, ct_bool_value(true));
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "not a number");
    assert_finishes_as(builder, "");
}

static void end_tasks_that_began_elsewhere(ct_recorder *recorder)
{
    ct_name task = ct_intern(recorder, ct_str("task"));
    ct_arg id = {ct_str("id"), ct_u64_value(9)};
    ct_arg length = {ct_str("ct.length"), ct_u64_value(99)};
    enter(recorder, "poll", 100);
    ct_async_span(recorder, task, 0, 5, 105, &id, 1);
    ct_mark(recorder, task, 0, 6, &length, 1);
    ct_leave(recorder, 110);
}

static void an_async_span_keeps_its_start(void **state)
{
    (void)state;
    assert_records_as(end_tasks_that_began_elsewhere,
                      "poll:100+10[task:5+0{ct.flags=2,ct.length=100,id=9} "
                      "task:6+0{ct.flags=2,ct.length=99}]");
}

static void a_chrome_export_shows_each_mark_as_its_kind(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("marks.ctj", 0);
    count_and_link(ct_builder_recorder(builder, MAIN_THREAD));
    end_tasks_that_began_elsewhere(ct_builder_recorder(builder, (ct_thread_key){1, 2, 0}));
    ct_builder_free(builder);
    assert_string_equal(
        output_of("calltree convert marks.ctj --to chrome -o - | "
                  "sed -n 's/^{\"ph\":\"\\([^MX]\\)\".*\"ts\":\\([0-9]*\\).*/\\1\\2/p' "
                  "| tr '\\n' ' '"),
        "C2 s3 f5 b5 e105 b6 e105 ");
}

static void a_known_name_takes_no_allocation_with_a_journal(void **state)
{
    (void)state;
    faulty_heap heap = {0};
    ct_builder *builder = NULL;
    ct_builder_new(&(ct_builder_options){.allocator = allocator_of(&heap)}, &builder, NULL);
    assert_ok(ct_builder_journal(builder, "quiet.ctj", 0, NULL), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    enter(recorder, "a", 0);
    size_t requests = heap.requests;
    errno = EDOM;
    for (uint64_t time = 0; time < 50000; time++) {
        enter(recorder, "a", time);
    }
    assert_int_equal(errno, EDOM);
    assert_int_equal(heap.requests, requests);
    ct_builder_free(builder);
}

/* ---- Coming back in -------------------------------------------------------------------------- */

typedef struct nosy_heap {
    faulty_heap heap;
    ct_builder *builder;
    ct_recorder *recorder;
    size_t visits;
    bool tries_to_finish;
} nosy_heap;

/* As a signal handler that exits would. */
static void finish_from_inside(ct_builder *builder)
{
    assert_finish_refused(builder, CT_ERR_ARGUMENT, "tid 1 is in use");
    ct_tree *tree = NULL;
    assert_ok(ct_builder_finish(builder, 0, &tree, NULL), NULL);
    assert_string_equal(outline_of(tree), "@1.2.0 other:1+2");
    ct_tree_free(tree);
}

/* As a tracer's malloc() would, but with every function that it might try. */
static void *resize_and_record(void *context, void *block, size_t old_size, size_t new_size)
{
    nosy_heap *nosy = context;
    if (nosy->tries_to_finish) {
        nosy->tries_to_finish = false;
        finish_from_inside(nosy->builder);
    }
    if (nosy->recorder) {
        nosy->visits++;
        enter(nosy->recorder, "malloc", UINT64_MAX);
        ct_add_arg(nosy->recorder, 0, ct_u64_value(new_size));
        ct_recorder_add_metadata(nosy->recorder, "key", ct_u64_value(1));
        ct_end_thread(nosy->recorder, UINT64_MAX);
        ct_leave(nosy->recorder, UINT64_MAX);
        ct_builder_recorder(nosy->builder, MAIN_THREAD);
    }
    const ct_allocator *plain = allocator_of(&nosy->heap);
    return plain->resize(plain->context, block, old_size, new_size);
}

static ct_recorder *start_nosy(nosy_heap *nosy)
{
    ct_allocator allocator = {resize_and_record, nosy};
    assert_ok(ct_builder_new(&(ct_builder_options){.allocator = &allocator}, &nosy->builder, NULL),
              NULL);
    return ct_builder_recorder(nosy->builder, MAIN_THREAD);
}

static void a_call_from_inside_the_allocator_is_dropped_and_counted(void **state)
{
    (void)state;
    nosy_heap nosy = {0};
    nosy.recorder = start_nosy(&nosy);
    jump_past_two_frames(nosy.recorder);
    size_t visits = nosy.visits;
    assert_true(visits > 0);
    assert_int_equal(ct_dropped(nosy.recorder), visits);

    ct_tree *tree = NULL;
    assert_ok(ct_builder_finish(nosy.builder, 0, &tree, NULL), NULL);
    nosy.recorder = NULL;
    assert_string_equal(outline_of(tree),
                        "main:1+7[a:2+4{ct.flags=1}[done:3+1 b:5+1{ct.flags=1}]]");
    ct_metadata metadata = ct_thread_metadata(ct_tree_thread(tree, 0));
    assert_int_equal(metadata.count, 1);
    assert_in_range(ct_metadata_find(metadata, CT_KEY_DROPPED)->as.u64, visits, nosy.visits);
    ct_tree_free(tree);
    ct_builder_free(nosy.builder);
}

static void finishing_reports_a_busy_recorder_and_then_gives_the_others(void **state)
{
    (void)state;
    nosy_heap nosy = {0};
    ct_recorder *recorder = start_nosy(&nosy);
    record_outline(nosy.builder, "@1.2.0 other:1+2");
    nosy.tries_to_finish = true;
    ct_enter(recorder, 0, 0, 1);
    assert_false(nosy.tries_to_finish);
    ct_leave(recorder, 2);
    ct_builder_free(nosy.builder);
    assert_int_equal(nosy.heap.live_bytes, 0);
}

static void *resize_and_save(void *context, void *block, size_t old_size, size_t new_size)
{
    nosy_heap *nosy = context;
    if (nosy->tries_to_finish) {
        nosy->tries_to_finish = false;
        assert_ok(ct_builder_save(nosy->builder, 0, "inside.ct", NULL, NULL), NULL);
    }
    const ct_allocator *plain = allocator_of(&nosy->heap);
    return plain->resize(plain->context, block, old_size, new_size);
}

static void finishing_from_inside_a_recorder_gives_all_that_its_journal_has(void **state)
{
    (void)state;
    nosy_heap nosy = {0};
    ct_allocator allocator = {resize_and_save, &nosy};
    ct_builder_new(&(ct_builder_options){.allocator = &allocator}, &nosy.builder, NULL);
    assert_ok(ct_builder_journal(nosy.builder, "inside.ctj", 0, NULL), NULL);
    ct_recorder *recorder = ct_builder_recorder(nosy.builder, MAIN_THREAD);
    leave_too_often_and_too_seldom(recorder);
    nosy.tries_to_finish = true;
    enter(recorder, text_of("%0100000d", 0), 10);
    ct_builder_free(nosy.builder);
    assert_int_equal(nosy.heap.live_bytes, 0);
    ct_tree *tree = load_file("inside.ct");
    assert_string_equal(outline_of(tree), "a:2+1 b:5+4{ct.flags=1}[c:6+3]");
    ct_tree_free(tree);
}

static ct_recorder *_Atomic interrupted;
static atomic_size_t signal_count;

static void record_in_handler(int number)
{
    (void)number;
    signal_count++;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): that these are safe is the point */
    ct_enter(interrupted, 0, 0, 0);
    ct_leave(interrupted, 0);
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
}

static void every_call_from_a_signal_handler_is_recorded_or_counted(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("signals.ctj", 0);
    interrupted = ct_builder_recorder(builder, MAIN_THREAD);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = record_in_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    size_t calls = 0;
    for (; ct_dropped(interrupted) < 50; calls += 2) {
        enter(interrupted, "outer", calls);
        enter(interrupted, "inner", calls);
        ct_leave(interrupted, calls + 1);
        ct_leave(interrupted, calls + 1);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    signal(SIGALRM, SIG_IGN);
    calls += signal_count - (size_t)ct_dropped(interrupted);

    ct_tree *tree = finish_builder(builder);
    assert_verifies(tree);
    assert_int_equal(ct_thread_node_count(ct_tree_thread(tree, 0)), calls);
    ct_tree_free(tree);
}

/* ---- Fork ------------------------------------------------------------------------------------ */

static bool abandon_and_carry_on(void *context)
{
    ct_recorder *recorder = ct_builder_recorder(context, MAIN_THREAD);
    ct_builder_abandon(context);
    ct_leave(recorder, 7);
    enter(recorder, "child", 8);
    ct_end_thread(recorder, 9);
    ct_builder_add_metadata(context, "key", ct_u64_value(1));
    bool is_inert = !ct_builder_recorder(context, MAIN_THREAD) &&
                    ct_builder_save(context, 0, "child.ct", NULL, NULL) == CT_ERR_ARGUMENT;
    ct_builder_free(context);
    return is_inert;
}

static bool save_without_abandoning(void *context)
{
    ct_error error;
    return ct_builder_save(context, 0, "child.ct", NULL, &error) == CT_ERR_ARGUMENT &&
           strstr(error.message, "ct_builder_abandon") != NULL;
}

static void a_forked_child_leaves_its_parents_journal_alone(void **state)
{
    (void)state;
    ct_builder *builder = journaled_builder("parent.ctj", 0);
    ct_recorder *recorder = ct_builder_recorder(builder, MAIN_THREAD);
    enter(recorder, "parent", 1);
    ct_string before = read_file("parent.ctj");
    assert_int_equal(in_child(abandon_and_carry_on, builder), 0);
    assert_int_equal(in_child(save_without_abandoning, builder), 0);
    assert_same_bytes(read_file("parent.ctj"), before);
    ct_leave(recorder, 3);
    assert_finishes_as(builder, "parent:1+2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_leave_is_ignored_and_an_open_call_is_unfinished),
        cmocka_unit_test(a_clock_that_steps_back_stands_still),
        cmocka_unit_test(unwinding_ends_the_skipped_calls_as_unfinished),
        cmocka_unit_test(a_thread_that_exits_early_ends_its_calls_then),
        cmocka_unit_test(a_mark_is_a_leaf_with_args_of_its_own),
        cmocka_unit_test(counters_and_links_are_marks),
        cmocka_unit_test(an_async_span_keeps_its_start),
        cmocka_unit_test(finishing_from_inside_a_recorder_gives_all_that_its_journal_has),
        cmocka_unit_test(a_chrome_export_shows_each_mark_as_its_kind),
        cmocka_unit_test(a_known_name_takes_no_allocation_with_a_journal),
        cmocka_unit_test(a_call_from_inside_the_allocator_is_dropped_and_counted),
        cmocka_unit_test(finishing_reports_a_busy_recorder_and_then_gives_the_others),
        cmocka_unit_test(every_call_from_a_signal_handler_is_recorded_or_counted),
        cmocka_unit_test(a_forked_child_leaves_its_parents_journal_alone),
    };
    return RUN_TESTS(tests);
}
