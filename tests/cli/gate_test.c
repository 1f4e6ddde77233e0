/* What `diff --fail-above` judges, and how it pairs ranks. */
#include "support/shell.h"
#include "support/trees.h"

/* A rank as DFTracer writes it, which names no rank in its records. */
static void write_rank(const char *directory, int rank, int pid, int duration, const char *ending)
{
    output_of("mkdir -p %s", directory);
    write_file(
        text_of("%s/trace-%d-of-3.pfw", directory, rank),
        ct_str(text_of("[\n{\"id\":1,\"name\":\"start\",\"cat\":\"dftracer\",\"pid\":%d,"
                       "\"tid\":1,\"ts\":9,\"dur\":0,\"ph\":\"X\",\"args\":{\"hhash\":\"a\"}}\n"
                       "{\"id\":2,\"name\":\"write\",\"cat\":\"POSIX\",\"pid\":%d,\"tid\":1,"
                       "\"ts\":10,\"dur\":%d,\"ph\":\"X\",\"args\":{\"hhash\":\"a\"}}\n%s",
                       pid, pid, duration, ending)));
}

static void save_outline(const char *path, const char *outline)
{
    ct_tree *tree = tree_of(outline);
    save_file(tree, path);
    ct_tree_free(tree);
}

static void assert_gate_fails(const char *arguments, const char *reason)
{
    outcome result = run("calltree diff %s --fail-above 5 --format json", arguments);
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, reason);
    assert_contains(result.out, "\"verdict\": \"fail\",\n  \"reason\": \"");
    assert_contains(result.out, reason);
}

static void a_files_name_gives_its_rank_so_that_a_lost_or_killed_one_fails(void **state)
{
    (void)state;
    for (int rank = 0; rank < 3; rank++) {
        write_rank("before", rank, 100 + rank, 900 - 300 * rank, "]\n");
        write_rank("after", rank, 200 - rank, 900 - 300 * rank, "]\n");
    }
    outcome same = run("calltree diff before after --by process --flat --fail-above 0");
    assert_int_equal(same.exit_status, 0);
    assert_contains(same.out, "No calls changed.");
    assert_string_equal(same.err, "");

    write_rank("after", 1, 199, 600, "");
    assert_gate_fails("before after",
                      "after cannot be judged, as it is not the whole run: the file is cut short");
    output_of("calltree convert after -o after.json");
    assert_gate_fails("before after.json", "the file is cut short");
    output_of("rm after/trace-1-of-3.pfw");
    assert_gate_fails("before after", "it has no rank 1");
}

static void calls_that_were_open_at_exit_are_no_loss(void **state)
{
    (void)state;
    save_outline("open.ct", "main:0+100{ct.flags=1}");
    assert_contains(output_of("calltree diff open.ct open.ct --fail-above 5 --format json"),
                    "\"verdict\": \"pass\",\n  \"rows\"");
    assert_null(strstr(output_of("calltree diff open.ct open.ct --format json"), "verdict"));
}

static void selected_calls_are_judged_by_their_sum_and_not_by_the_gaps(void **state)
{
    (void)state;
    save_outline("a.ct", "compute:0+10 wait:10+10 compute:20+10");
    save_outline("b.ct", "compute:0+10 wait:10+50 compute:60+10");
    output_of("calltree diff a.ct b.ct --name compute --fail-above 5");
    output_of("calltree diff a.ct b.ct --exclude wait --fail-above 5");
    output_of("for f in a b; do calltree convert $f.ct --name compute -o $f.ctz; done");
    output_of("calltree diff a.ctz b.ctz --fail-above 5");
    assert_gate_fails("a.ct b.ct --name compute --metric elapsed", "elapsed time grew by 133.33%");
    assert_gate_fails("a.ct b.ct --pid 1", "elapsed time grew by 133.33%");
}

static void each_group_is_judged(void **state)
{
    (void)state;
    save_outline("a.ct", "f:0+100 @2.2.0 f:0+10 f:10+10 @3.3.0 f:0+50");
    save_outline("b.ct", "f:0+100 @2.2.0 f:0+10 f:30+10 @3.3.0 f:0+54");
    output_of("calltree diff a.ct b.ct --fail-above 5");
    assert_gate_fails("a.ct b.ct --by process", "elapsed time of process 2 grew by 100.00%");
    assert_gate_fails("a.ct b.ct --by process --metric summed",
                      "the summed time of process 3 grew by 8.00%, which is more than 5%");
}

static void processes_without_ranks_keep_their_places_and_their_pairing_is_warned_of(void **state)
{
    (void)state;
    save_outline("a.ct", "write:0+900 @2.2.0 write:0+1");
    save_outline("b.ct", "write:0+1 @2.2.0 write:0+900");
    outcome result = run("calltree diff a.ct b.ct --by process --flat --min-duration 500us");
    assert_contains(result.out, "process 1: write");
    assert_contains(result.out, "process 2: write");
    assert_contains(result.err, "paired by their order");
    assert_string_equal(run("calltree diff a.ct b.ct").err, "");
}

static void a_tie_has_no_slowest_rank(void **state)
{
    (void)state;
    save_outline("a.ct", "f:0+5 g:5+1 @2.2.0 f:0+5 h:5+1 @3.3.0 f:0+1");
    assert_null(strstr(output_of("calltree report a.ct"), "The slowest"));
    const char *rows = output_of("calltree report a.ct --flat --format json");
    assert_contains(rows, "\"rank_max\": 5, \"slowest_rank\": null");
    assert_contains(rows, "\"rank_max\": 1, \"slowest_rank\": 1");
}

static void the_extension_of_the_output_gives_the_format(void **state)
{
    (void)state;
    static const char *const commands[][2] = {{"report a.ct", "csv"},
                                              {"report a.ct", "json"},
                                              {"report a.ct --every 1us", "svg"},
                                              {"diff a.ct a.ct", "json"}};
    save_outline("a.ct", "f:0+5");
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        const char *format = commands[i][1];
        output_of("calltree %s -o x.%s", commands[i][0], format);
        assert_string_equal(read_file(text_of("x.%s", format)).data,
                            output_of("calltree %s --format %s", commands[i][0], format));
    }
    assert_contains(output_of("calltree report a.ct --format table -o x.csv; cat x.csv"),
                    "Elapsed");
    assert_contains(output_of("calltree report a.ct -o x.txt; cat x.txt"), "Elapsed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_files_name_gives_its_rank_so_that_a_lost_or_killed_one_fails),
        cmocka_unit_test(calls_that_were_open_at_exit_are_no_loss),
        cmocka_unit_test(selected_calls_are_judged_by_their_sum_and_not_by_the_gaps),
        cmocka_unit_test(each_group_is_judged),
        cmocka_unit_test(processes_without_ranks_keep_their_places_and_their_pairing_is_warned_of),
        cmocka_unit_test(a_tie_has_no_slowest_rank),
        cmocka_unit_test(the_extension_of_the_output_gives_the_format),
    };
    return RUN_TESTS(tests);
}
