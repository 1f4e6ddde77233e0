/* Programs built with -finstrument-functions, with the profiler linked in or preloaded. */
#include "profiler/results.h"

#include <stdlib.h>

static outcome run_subject(const char *environment, const char *way)
{
    return run_in_out(text_of("%s %s %s", environment, built_program("subject"), way));
}

static const char *profile_subject(const char *environment, const char *way)
{
    return run_quietly_in_out(text_of("%s %s %s", environment, built_program("subject"), way));
}

static void static_functions_are_named_too(void **state)
{
    (void)state;
    profile_subject("", "plain");
    assert_files("calltree.ct");
    assert_shape("calltree.ct", "main(plain(hidden(tick())))");
    profile_subject("CALLTREE_OUTPUT=a.ct.gz CALLTREE_JOURNAL=", "plain");
    assert_files("a.ct.gz");
    assert_shape("a.ct.gz", "main(plain(hidden(tick())))");
}

static void a_stripped_function_is_named_for_addr2line(void **state)
{
    (void)state;
    require_program("addr2line");
    const char *subject = built_program("subject");
    run_quietly_in_out(text_of("strip %s -o bare && ./bare plain", subject));
    assert_string_equal(output_of("calltree print out/calltree.ct | sed -n 's/.*bare+//p' | "
                                  "cut -d ' ' -f 1 | addr2line -f -e %s | sed -n 'p;n'",
                                  subject),
                        "main\nplain\nhidden\ntick\n");
}

static void a_library_at_the_address_of_a_closed_one_has_its_own_names(void **state)
{
    (void)state;
    const char *one = built_program("libplugin_one.so");
    profile_subject(text_of("cp %s here.so &&", one),
                    text_of("plugins ./here.so %s %s", built_program("libplugin_two.so"), one));
    assert_shape("calltree.ct", "main(plugins(run_plugin(one(zone one()))"
                                "run_plugin(two(zone two()))run_plugin(one(zone one()))))");
}

static void a_thread_that_is_named_in_its_sleep_has_that_name(void **state)
{
    (void)state;
    profile_subject("", "sleeper");
    ct_tree *tree = load_file("out/calltree.ct");
    assert_contains(thread_names(tree), "[sleeper]");
    assert_contains(thread_names(tree), "[]");
    ct_tree_free(tree);
}

static void a_longjmp_leaves_the_skipped_calls_unfinished(void **state)
{
    (void)state;
    profile_subject("", "jump");
    assert_shape("calltree.ct", "main(jump(leap!(tick())))");
}

static void threads_may_exit_early_or_outlive_main(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 6; round++) {
        profile_subject(round % 2 ? "CALLTREE_JOURNAL=" : "", "threads");
        assert_files("calltree.ct");
        ct_tree *tree = load_file("out/calltree.ct");
        assert_verifies(tree);
        assert_int_equal(ct_tree_thread_count(tree), 5);
        assert_int_equal(count_calls(tree, "quit_early", CT_UNFINISHED), 3);
        assert_int_equal(count_calls(tree, "run_on", CT_UNFINISHED), 1);
        assert_true(count_calls(tree, "tick", 0) >= 999);
        ct_tree_free(tree);
    }
}

static void the_program_before_an_exec_gets_a_file_of_its_own(void **state)
{
    (void)state;
    profile_subject("CALLTREE_OUTPUT=a.ct CALLTREE_JOURNAL=job.ctj", "replace");
    assert_files("a.ct a.exec-1.ct");
    assert_shape("a.exec-1.ct", "main!(replace!(tick()))");
    assert_shape("a.ct", "main(plain(hidden(tick())))");
}

static void a_child_adds_its_pid(void **state)
{
    (void)state;
    const char *pid = profile_subject("CALLTREE_OUTPUT=a.ct", "spawn");
    assert_files(text_of("a.%s.ct a.%s.exec-1.ct a.ct", pid, pid));
    assert_shape("a.ct", "main(spawn())");
    assert_shape(text_of("a.%s.exec-1.ct", pid), "replace!(tick())");
    assert_shape(text_of("a.%s.ct", pid), "main(plain(hidden(tick())))");
}

static void a_killed_run_leaves_a_journal_that_the_next_run_keeps(void **state)
{
    (void)state;
    assert_int_not_equal(run_subject("CALLTREE_JOURNAL=job.ctj", "hang").exit_status, 0);
    output_of("cd out && CALLTREE_JOURNAL=job.ctj '%s' replace",
              build_path("tests/profiler/subject"));
    assert_files("calltree.ct calltree.exec-1.ct job.ctj");
    assert_shape("job.ctj", "main!(hang!(tick()))");
}

static void a_signal_handler_may_exit_from_inside_a_hook(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 10; round++) {
        profile_subject("", "interrupted");
        assert_files("calltree.ct");
        ct_tree *tree = load_file("out/calltree.ct");
        assert_int_equal(count_calls(tree, "interrupted", CT_UNFINISHED), 1);
        ct_tree_free(tree);
    }
}

static void a_path_that_cannot_be_written_is_reported_and_harms_nothing(void **state)
{
    (void)state;
    outcome result = run_subject("CALLTREE_OUTPUT=no/a.ct CALLTREE_JOURNAL=job.ctj", "plain");
    assert_int_equal(result.exit_status, 0);
    assert_contains(result.err, "no/a.ct");
    assert_shape("job.ctj", "main(plain(hidden(tick())))");

    result = run_subject("CALLTREE_JOURNAL=no/job.ctj", "plain");
    assert_contains(result.err, "no/job.ctj");
    assert_shape("calltree.ct", "main(plain(hidden(tick())))");
}

#ifdef CAN_INTERPOSE

static const char *word_count_command(void)
{
    return text_of("'%s' '%s'/*.[ch]", build_path("examples/profiler/word_count"),
                   source_path("src/core/format"));
}

static ct_tree *profile_word_count(void)
{
    output_of("ln -sf '%s' preloaded.so && LD_PRELOAD=./preloaded.so CALLTREE_OUTPUT=words.ct %s",
              build_path("libcalltree_profiler.so"), word_count_command());
    return load_file("words.ct");
}

static void preloaded_it_counts_the_calls_that_uftrace_counts(void **state)
{
    (void)state;
    require_program("uftrace");
    ct_tree *tree = profile_word_count();
    output_of("uftrace record --no-libcall --no-event %s", word_count_command());
    char *rows = text_of("%s", output_of("uftrace report --no-pager -f call | tail -n +3"));
    size_t total = 0;
    size_t functions = 0;
    for (char *row = strtok(rows, "\n"); row; row = strtok(NULL, "\n")) {
        char *name = NULL;
        size_t calls = strtoul(row, &name, 10);
        assert_int_equal(count_calls(tree, name + strspn(name, " "), 0), calls);
        total += calls;
        functions++;
    }
    assert_int_equal(functions, 9);
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        total -= ct_thread_node_count(ct_tree_thread(tree, i));
    }
    assert_int_equal(total, 0);
    ct_tree_free(tree);
}

static void its_files_verify_and_load_in_the_reference(void **state)
{
    (void)state;
    ct_tree *tree = profile_word_count();
    assert_int_equal(ct_tree_thread_count(tree), 4);
    assert_verifies(tree);
    assert_reference_keeps(tree);
    ct_tree_free(tree);
}

/* Returns how often the library called malloc(). */
static unsigned long assert_traces(const char *arguments)
{
    const char *mallocs = output_of("'%s' %s", build_path("tests/profiler/tracer"), arguments);
    ct_tree *tree = load_file("traced.ct");
    assert_verifies(tree);
    assert_int_equal(count_calls(tree, "work", 0), 100);
    assert_int_equal(count_calls(tree, "write", 0), 100 * 300);
    assert_int_equal(count_calls(tree, "malloc", 0), 100 * 300);
    assert_int_equal(count_calls(tree, "pwrite", 0), 0);
    ct_tree_free(tree);
    return strtoul(mallocs, NULL, 10);
}

static void a_tracer_may_replace_malloc_and_write(void **state)
{
    (void)state;
    assert_true(assert_traces("memory default") > 0);
    assert_true(assert_traces("journal default") > 0);
}

static void with_the_callers_allocator_the_builder_uses_no_other(void **state)
{
    (void)state;
    assert_int_equal(assert_traces("memory own"), 0);
    assert_int_equal(assert_traces("journal own"), 0);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(static_functions_are_named_too),
        cmocka_unit_test(a_stripped_function_is_named_for_addr2line),
        cmocka_unit_test(a_library_at_the_address_of_a_closed_one_has_its_own_names),
        cmocka_unit_test(a_thread_that_is_named_in_its_sleep_has_that_name),
        cmocka_unit_test(a_longjmp_leaves_the_skipped_calls_unfinished),
        cmocka_unit_test(threads_may_exit_early_or_outlive_main),
        cmocka_unit_test(the_program_before_an_exec_gets_a_file_of_its_own),
        cmocka_unit_test(a_child_adds_its_pid),
        cmocka_unit_test(a_killed_run_leaves_a_journal_that_the_next_run_keeps),
        cmocka_unit_test(a_signal_handler_may_exit_from_inside_a_hook),
        cmocka_unit_test(a_path_that_cannot_be_written_is_reported_and_harms_nothing),
#ifdef CAN_INTERPOSE
        cmocka_unit_test(preloaded_it_counts_the_calls_that_uftrace_counts),
        cmocka_unit_test(its_files_verify_and_load_in_the_reference),
        cmocka_unit_test(a_tracer_may_replace_malloc_and_write),
        cmocka_unit_test(with_the_callers_allocator_the_builder_uses_no_other),
#endif
    };
    return RUN_TESTS(tests);
}
