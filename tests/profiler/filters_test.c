/* Leaving calls out while recording. */
#include "profiler/matcher.h"
#include "profiler/programs.h"

#include <calltree/profiler.h>
#include <calltree/record.h>
#include <regex.h>
#include <time.h>
#include <unistd.h>

static const char *random_text(uint64_t *random, const char *const *parts, size_t count)
{
    const char *text = "";
    for (uint64_t left = next_random(random) % 7; left > 0; left--) {
        text = text_of("%s%s", text, parts[next_random(random) % count]);
    }
    return text;
}

/* The C library mistakes anchors inside repeats, so they are tried only at the ends. */
static void the_matcher_agrees_with_the_c_librarys(void **state)
{
    (void)state;
    static const char *const pieces[] = {
        "a",    "b",     "_",    ".",    "*",    "+",     "?",     "|",           "(",
        ")",    "(a|b)", "[ab]", "[^a]", "[]a]", "[a-]",  "{2}",   "{1,2}",       "{,1}",
        "{2,}", "\\w",   "\\S",  "\\(",  "::",   "(ab*)", "[0-9]", "[[:alpha:]_]"};
    static const char *const anchors[] = {"", "", "", "^", "$", "\\b", "\\<", "\\>"};
    static const char *const letters[] = {"a", "b", "ab", "_", "1", " ", "::", "(", ")", "]", "-"};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    uint64_t random = 1;
    size_t found_count = 0;
    for (int round = 0; round < 3000; round++) {
        const char *first = anchors[next_random(&random) % CT_COUNT_OF(anchors)];
        const char *last = anchors[next_random(&random) % CT_COUNT_OF(anchors)];
        const char *pattern =
            text_of("%s%s%s", first, random_text(&random, pieces, CT_COUNT_OF(pieces)), last);
        regex_t compiled;
        if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) {
            continue;
        }
        assert_true(ct_is_matchable(pattern));
        for (int i = 0; i < 5; i++) {
            const char *text = random_text(&random, letters, CT_COUNT_OF(letters));
            bool is_found = regexec(&compiled, text, 0, NULL, 0) == 0;
            if (ct_is_found_in(pattern, ct_str(text), &heap) != is_found) {
                fail_test("'%s' in '%s' should give %d", pattern, text, is_found);
            }
            found_count += is_found;
        }
        regfree(&compiled);
    }
    assert_true(found_count > 1000);
    static const char *const refused[] = {"(a",         "[a",  "*a",   "a{2,1}", "(a)\\1",
                                          "[[:word:]]", "a\\", "a\\d", "[\\w.]"};
    for (size_t i = 0; i < CT_COUNT_OF(refused); i++) {
        assert_false(ct_is_matchable(refused[i]));
    }
}

static void start(ct_profiler_options options)
{
    ct_error error;
    run_in_out("true");
    assert_ok(ct_profiler_start("out/a.ctz", &options, &error), &error);
}

static void stop(void)
{
    ct_error error;
    assert_ok(ct_profiler_stop(&error), &error);
}

static void mark(const char *name)
{
    ct_recorder *recorder = ct_profiler_recorder();
    ct_mark(recorder, ct_intern(recorder, ct_str(name)), 0, ct_profiler_now(), NULL, 0);
}

static void serve(const char *name, unsigned milliseconds)
{
    CT_ZONE(name);
    CT_ZONE_ARG("path", ct_string_value(ct_str("/index")));
    mark("hit");
    CT_ZONE("read");
    CT_ZONE_ARG("bytes", ct_u64_value(7));
    if (milliseconds > 0) {
        nanosleep(&(struct timespec){.tv_nsec = (long)MILLISECONDS(milliseconds)}, NULL);
    }
}

/* In a journal, in memory and in a ring. */
static const ct_profiler_options places[] = {{0}, {.journal = ""}, {.keep_last = 1 << 20}};

static void names_and_depth_leave_out_zones_with_their_args_and_marks(void **state)
{
    (void)state;
    static const struct {
        ct_profiler_options options;
        const char *shape;
    } filters[] = {
        {{.exclude = "^get$"}, "put(hit()read())"},
        {{.hide = "^get$|^read"}, "hit()put(hit())"},
        {{.exclude = "hit"}, "get(read())put(read())"},
        {{.depth = 1, .hide = "get"}, "put()"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(filters) * CT_COUNT_OF(places); i++) {
        ct_profiler_options options = filters[i / CT_COUNT_OF(places)].options;
        options.journal = places[i % CT_COUNT_OF(places)].journal;
        options.keep_last = places[i % CT_COUNT_OF(places)].keep_last;
        start(options);
        serve("get", 0);
        serve("put", 0);
        stop();
        const char *shape = filters[i / CT_COUNT_OF(places)].shape;
        assert_shape("a.ctz", shape);
        bool has_bytes = strstr(output_of("calltree print --args out/a.ctz"), "bytes=7") != NULL;
        assert_int_equal(has_bytes, strstr(shape, "read") != NULL);
    }
    ct_error error;
    assert_status(ct_profiler_start("a.ctz", &(ct_profiler_options){.hide = "("}, &error),
                  CT_ERR_ARGUMENT, &error);
}

/* A busy machine may stretch a short call, so those are not counted. */
static void short_zones_go_and_long_ones_keep_their_args_even_while_open(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(places); i++) {
        ct_profiler_options options = places[i];
        options.min_duration = MILLISECONDS(20);
        start(options);
        CT_ZONE("main");
        CT_ZONE_ARG("port", ct_u64_value(80));
        assert_ok(ct_profiler_snapshot("out/now.ct", NULL), NULL);
        assert_contains(output_of("calltree print --args out/now.ct"), "port=80");
        for (int round = 0; round < 20000; round++) {
            serve("quick", 0);
        }
        serve("slow", 25);
        stop();
        assert_contains(paths_in("out/a.ctz"), "main/slow 1, main/slow/read 1");
        assert_int_equal(count_in("out/a.ctz", "nodes"),
                         count_in("out/a.ctz --min-duration 20ms", "nodes"));
        assert_contains(output_of("calltree print --args --name slow out/a.ctz"),
                        "path=\"/index\"");
        assert_contains(output_of("calltree report --strict out/a.ctz"),
                        "Not the whole run: recorded with --min-duration 20.00 ms.");
    }
}

static void zones_may_be_begun_and_ended_by_calls_and_paused(void **state)
{
    (void)state;
    start((ct_profiler_options){0});
    ct_profiler_end();
    ct_profiler_begin("step");
    ct_profiler_pause();
    serve("unseen", 0);
    ct_profiler_begin("warm up");
    ct_profiler_resume();
    serve("get", 0);
    ct_profiler_end();
    ct_profiler_pause();
    ct_profiler_end();
    ct_profiler_resume();
    ct_profiler_begin("last");
    stop();
    assert_shape("a.ctz", "step(get(hit()read()))last!()");
    assert_contains(output_of("calltree report --strict out/a.ctz"), "the profiler was paused");
}

#ifdef CAN_INTERPOSE

static void record_gives_the_tree_that_selecting_afterwards_would(void **state)
{
    (void)state;
    static const char *const selections[] = {
        "--depth 3", "--exclude '^log' --exclude wrap", "--hide 'wrapper|solve' --depth 4",
        "--min-duration 20ms --hide wrapper --exclude 'tiny|logging'"};
    instrument("phases");
    output_of("calltree record -o all.ctz ./phases");
    for (size_t i = 0; i < CT_COUNT_OF(selections); i++) {
        output_of("calltree record -o some.ctz %s ./phases", selections[i]);
        assert_string_equal(paths_in("some.ctz"), paths_in(text_of("all.ctz %s", selections[i])));
    }
    assert_int_equal(run("calltree record --hide '(a)\\1' ./phases").exit_status, 2);
}

static void a_kill_leaves_the_open_calls_however_short_in_a_small_journal(void **state)
{
    (void)state;
    instrument("phases");
    run("LD_PRELOAD='%s' CALLTREE_MIN_DURATION=20ms CALLTREE_EXCLUDE=logging ./phases killed",
        build_path("libcalltree_profiler.so"));
    assert_int_equal(count_in("calltree.ctj", "unfinished"), 501);
    assert_contains(paths_in("calltree.ctj"), "main/solve/wrapper/nap 1");
    assert_true(read_file("calltree.ctj").size < 25 * (size_t)sysconf(_SC_PAGESIZE));
    assert_contains(run("LD_PRELOAD='%s' CALLTREE_KEEP_LAST=1M CALLTREE_DEPTH=deep ./phases",
                        build_path("libcalltree_profiler.so"))
                        .err,
                    "CALLTREE_DEPTH is not a number, and is ignored");
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_matcher_agrees_with_the_c_librarys),
        cmocka_unit_test(names_and_depth_leave_out_zones_with_their_args_and_marks),
        cmocka_unit_test(short_zones_go_and_long_ones_keep_their_args_even_while_open),
        cmocka_unit_test(zones_may_be_begun_and_ended_by_calls_and_paused),
#ifdef CAN_INTERPOSE
        cmocka_unit_test(record_gives_the_tree_that_selecting_afterwards_would),
        cmocka_unit_test(a_kill_leaves_the_open_calls_however_short_in_a_small_journal),
#endif
    };
    return RUN_TESTS(tests);
}
