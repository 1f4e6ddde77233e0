/* Stopping, snapshots and exit against threads that run on. CALLTREE_ROUNDS sets how often. */
#include "profiler/results.h"

#include <calltree/profiler.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 2,
    TICKS_A_TURN = 20
};

static atomic_size_t ticks;
static atomic_bool is_over;

static unsigned long round_count(void)
{
    const char *rounds = getenv("CALLTREE_ROUNDS");
    return rounds ? strtoul(rounds, NULL, 10) : 20;
}

static void tick(void)
{
    CT_ZONE("tick");
    CT_ZONE_ARG("text", ct_string_value(ct_str("tock")));
}

static void *tick_on(void *unused)
{
    while (!is_over) {
        if (++ticks % TICKS_A_TURN == 0) {
            sched_yield();
        }
        tick();
    }
    return unused;
}

static void *tick_in_a_zone(void *unused)
{
    CT_ZONE("ticking");
    return tick_on(unused);
}

/* Returns how many ticks have surely both begun and ended since `first`. */
static size_t await_ticks(size_t first)
{
    size_t awaited = ticks + 2 * TICKS_A_TURN;
    while (ticks < awaited) {
        sched_yield();
    }
    return ticks - first - THREADS;
}

static void assert_has_ticks(const char *path, size_t least)
{
    ct_tree *tree = load_file(path);
    assert_verifies(tree);
    assert_in_range(count_calls(tree, "tick", 0), least, SIZE_MAX);
    ct_tree_free(tree);
}

static void stops_and_snapshots_lose_no_finished_zone(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, tick_on, NULL), 0);
    }
    for (unsigned long round = 0; round < round_count(); round++) {
        ct_error error;
        ct_profiler_options options = {.journal = round % 2 ? "" : NULL};
        assert_ok(ct_profiler_start("all.ct", &options, &error), &error);
        size_t first = ticks;
        size_t before_snapshot = await_ticks(first);
        assert_ok(ct_profiler_snapshot("some.ct", &error), &error);
        size_t before_stop = await_ticks(first);
        assert_ok(ct_profiler_stop(&error), &error);
        assert_has_ticks("some.ct", before_snapshot);
        assert_has_ticks("all.ct", before_stop);
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_string_equal(run("grep -F .ctj /proc/%ld/maps", (long)getpid()).out, "");
}

/* The threads' waiting calls change all the time, and a reader must still get a sound tree. */
static void short_zones_that_come_and_go_leave_snapshots_and_the_journal_sound(void **state)
{
    (void)state;
    ct_error error;
    assert_ok(ct_profiler_start("all.ct", &(ct_profiler_options){.min_duration = 200000}, &error),
              &error);
    is_over = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, tick_in_a_zone, NULL), 0);
    await_ticks(0);
    for (unsigned long round = 0; round < round_count(); round++) {
        assert_ok(ct_profiler_snapshot("some.ct", &error), &error);
        assert_has_ticks("some.ct", 0);
        assert_has_ticks("all.ctj", 0);
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    assert_ok(ct_profiler_stop(&error), &error);
    is_over = true;
    pthread_join(thread, NULL);
    ct_tree *tree = load_file("all.ct");
    assert_int_equal(count_calls(tree, "ticking", CT_UNFINISHED), 1);
    ct_tree_free(tree);
}

static void exit_loses_no_finished_zone(void **state)
{
    (void)state;
    for (unsigned long round = 0; round < round_count(); round++) {
        /* ThreadSanitizer would wait a second at exit for the threads. */
        const char *finished = run_quietly_in_out(
            text_of("TSAN_OPTIONS=atexit_sleep_ms=0 %s outlive", built_program("zoned")));
        assert_has_ticks("out/run.ctz", strtoul(finished, NULL, 10));
    }
    ct_tree *tree = load_file("out/run.ctz");
    assert_contains(thread_names(tree), "[runner]");
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stops_and_snapshots_lose_no_finished_zone),
        cmocka_unit_test(short_zones_that_come_and_go_leave_snapshots_and_the_journal_sound),
        cmocka_unit_test(exit_loses_no_finished_zone),
    };
    return RUN_TESTS(tests);
}
