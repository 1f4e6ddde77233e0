/* Programs that leave a function without returning. */
#include "profiler/programs.h"

static const char *const compilers[][2] = {{"gcc -O0", "g++ -O0"},
                                           {"gcc -O2 -D_FORTIFY_SOURCE=2", "g++ -O2"},
                                           {"clang -O0", "clang++ -O0"},
                                           {"clang -O2", "clang++ -O2"}};

/* Records the program into o.ctz as each compiler builds it, and checks that each time. */
static void check_with_each_compiler(const char *source, void (*check)(void))
{
    for (size_t i = 0; i < CT_COUNT_OF(compilers); i++) {
        compile(text_of("%s -finstrument-functions", compilers[i][0]), source, "-o program");
        output_of("calltree record -o o.ctz ./program signal-stack");
        check();
    }
}

static void check_loop(void)
{
    assert_string_equal(paths_in("o.ctz"),
                        "main 1, main/command 1000, main/command/fail 1000, main/work 1000");
}

static void check_recursion(void)
{
    assert_string_equal(paths_in("o.ctz"), "main 1, main/after 1, main/eval 1, main/eval/eval 1, "
                                           "main/eval/eval/eval 1");
    assert_int_equal(count_in("o.ctz", "unfinished"), 2);
}

static void a_longjmp_ends_the_calls_that_it_leaves(void **state)
{
    (void)state;
    check_with_each_compiler("longjmp-loop.c", check_loop);
    assert_null(strstr(output_of("calltree report o.ctz"), "until the end"));
    check_with_each_compiler("longjmp-recursive.c", check_recursion);
}

static void a_program_that_links_the_profiler_has_its_jumps_seen_too(void **state)
{
    (void)state;
    compile("cc -O2 -finstrument-functions", "longjmp-loop.c",
            text_of("%s -o a", profiler_flags()));
    output_of("CALLTREE_OUTPUT=o.ctz ./a");
    check_loop();
}

static void an_exception_ends_them_and_if_they_were_inlined_the_depth_stays_bounded(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(compilers); i++) {
        compile(text_of("%s -finstrument-functions -fno-inline", compilers[i][1]), "catch-loop.cpp",
                "-o program");
        output_of("calltree record -o o.ctz ./program");
        assert_string_equal(paths_in("o.ctz"), "main 1, main/handle(int) 1000, "
                                               "main/handle(int)/reject() 100, main/work() 1000");
    }
    compile("clang++ -O2 -finstrument-functions", "catch-loop.cpp", "-o program");
    output_of("calltree record -o o.ctz ./program");
    assert_in_range(count_in("o.ctz", "depth"), 3, 4);
    assert_int_equal(count_in("o.ctz", "calls"), 2101);
}

static void check_handler(void)
{
    assert_contains(paths_in("o.ctz"), "main 1, main/bounded 10, ");
    assert_contains(paths_in("o.ctz"), ", main/publish 10");
    assert_true(figure_of("o.ctz", "publish", "total") >= MILLISECONDS(100));
    output_of("calltree verify o.ctz");
}

static void a_handler_may_jump_out_of_the_profiler_itself(void **state)
{
    (void)state;
    check_with_each_compiler("handler-jumps.c", check_handler);
    output_of("calltree record -o o.ctz --min-duration 100us ./program");
    check_handler();
    output_of("LD_PRELOAD='%s' CALLTREE_OUTPUT=o.ctz ./program",
              build_path("libcalltree_profiler.so"));
    check_handler();
}

static void check_vfork(void)
{
    assert_string_equal(paths_in("o.ctz"), "main 1, main/run_child 5, main/work 5");
}

static void what_the_child_of_vfork_leaves_open_ends_in_the_parent(void **state)
{
    (void)state;
    check_with_each_compiler("vfork-exec.c", check_vfork);

    instrument("jumps");
    output_of("calltree record -o o.ctz ./jumps vfork-then-fork");
    assert_string_equal(paths_in("o.ctz"), "main 1, tick 1");
}

static void check_coroutines(void)
{
    assert_null(strstr(paths_in("o.ctz"), "task_quick/slow_step"));
    assert_int_equal(figure_of("o.ctz", "slow_step", "calls"), 5);
    assert_int_equal(count_in("o.ctz", "depth"), 2);
    assert_int_equal(count_in("o.ctz", "unmatched_leaves"), 0);
}

static void a_switch_of_coroutines_ends_the_calls_on_the_stack_that_it_leaves(void **state)
{
    (void)state;
    check_with_each_compiler("two-coroutines.c", check_coroutines);
}

static void check_stacks(void)
{
    assert_shape("../o.ctz", "main(handle_on()interrupted(on_signal(tick())tick())"
                             "interrupted!(on_signal!(tick()))tick())");
    output_of("calltree record -o o.ctz ./program dispatch");
    assert_shape("../o.ctz", "main(dispatch(fails!()roomy(tick())fails!()roomy(tick())))");
    output_of("calltree record -o o.ctz ./program alloca");
    assert_shape("../o.ctz", "main(inlined(tick())inlined(tick())inlined(tick()))");
}

static void a_signal_stack_a_frames_size_and_alloca_mislead_nothing(void **state)
{
    (void)state;
    run_in_out("true");
    check_with_each_compiler("jumps.c", check_stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_longjmp_ends_the_calls_that_it_leaves),
        cmocka_unit_test(a_program_that_links_the_profiler_has_its_jumps_seen_too),
        cmocka_unit_test(an_exception_ends_them_and_if_they_were_inlined_the_depth_stays_bounded),
        cmocka_unit_test(a_handler_may_jump_out_of_the_profiler_itself),
        cmocka_unit_test(what_the_child_of_vfork_leaves_open_ends_in_the_parent),
        cmocka_unit_test(a_switch_of_coroutines_ends_the_calls_on_the_stack_that_it_leaves),
        cmocka_unit_test(a_signal_stack_a_frames_size_and_alloca_mislead_nothing),
    };
    return RUN_TESTS(tests);
}
