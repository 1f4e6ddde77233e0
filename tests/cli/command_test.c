/* The selections, and report, diff and flamegraph as commands. */
#include "support/places.h"
#include "support/samples.h"
#include "support/shell.h"

#include <stdlib.h>

enum {
    CHAIN_DEPTH = 1000000
};

static const char program[] =
    "main:1000+900[load:1000+100[read:1010+80] step1:1200+300[read:1200+20] "
    "step22:1500+400[log:1600+1[write:1600+1]]] @2.7.0 idle:1000+5";

static const char *selected_from(const char *outline, const char *options)
{
    put_file(tree_of(outline), "in.ct");
    output_of("calltree convert in.ct -o out.ct %s", options);
    return take_outline(load_file("out.ct"));
}

static const char *selected(const char *options)
{
    return selected_from(program, options);
}

static void assert_fails(const char *line, int exit_status, const char *cause)
{
    outcome result = run("%s", line);
    assert_contains(result.err, cause);
    assert_int_equal(result.exit_status, exit_status);
}

static void threads_are_selected_by_pid_and_tid(void **state)
{
    (void)state;
    assert_string_equal(selected("--pid 2"), "@2.7.0 idle:1000+5");
    assert_string_equal(selected("--tid 7 --tid 1 --depth 1"), "main:1000+900 @2.7.0 idle:1000+5");
    assert_fails("calltree info in.ct --pid 2 --tid 1", 0, "the selection leaves no calls");
}

static void a_selected_call_keeps_those_that_enclose_it(void **state)
{
    (void)state;
    assert_string_equal(selected("--name '^read$'"),
                        "main:1000+900{ct.flags=8}[load:1000+100{ct.flags=8}[read:1010+80] "
                        "step1:1200+300{ct.flags=8}[read:1200+20]]");
    assert_string_equal(
        selected("--name step1 --name idle"),
        "main:1000+900{ct.flags=8}[step1:1200+300{ct.unselected=20}] @2.7.0 idle:1000+5");
    assert_string_equal(selected("--name load --callees"),
                        "main:1000+900{ct.flags=8}[load:1000+100[read:1010+80]]");
    assert_string_equal(selected("--min-duration 0.3ms"),
                        "main:1000+900[step1:1200+300 step22:1500+400]");
    assert_string_equal(selected("--min-duration 300001ns"), "main:1000+900[step22:1500+400]");
}

static void excluding_takes_the_callees_along_and_hiding_does_not(void **state)
{
    (void)state;
    assert_string_equal(selected("--pid 1 --exclude 'load|step1' --hide 'log|step22'"),
                        "main:1000+900[write:1600+1]");
}

static void categories_are_selected_excluded_and_grouped(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    static const char *const calls[][2] = {{"read", "POSIX"}, {"send", "MPI"}, {"write", "POSIX"}};
    for (size_t i = 0; i < CT_COUNT_OF(calls); i++) {
        ct_add_node(recorder, &(ct_node_fields){i + 1, ct_str(calls[i][0]), ct_str(calls[i][1]),
                                                .duration = 1});
    }
    put_file(finish_builder(builder), "in.ct");
    const char *line = "calltree report in.ct --format csv";
    assert_string_equal(output_of("%s --category POSIX | cut -d, -f1", line),
                        "name\nread\nwrite\n");
    assert_string_equal(output_of("%s --exclude-category POS | cut -d, -f1", line), "name\nsend\n");
    assert_string_equal(output_of("%s --group category | cut -d, -f1,2", line),
                        "name,calls\nPOSIX,2\nMPI,1\n");
}

static void a_time_range_counts_from_the_first_start(void **state)
{
    (void)state;
    assert_string_equal(selected("--since 100us --until 0.5ms"),
                        "main:1000+900{ct.unselected=500}[step1:1200+300[read:1200+20]]");
    assert_string_equal(selected("--since 210 --until 550 --clip"),
                        "main:1210+340{ct.whole=900}[step1:1210+290{ct.whole=300}"
                        "[read:1210+10{ct.whole=20}] step22:1500+50{ct.whole=400}]");
    assert_fails("calltree info in.ct --since 2s --until 1s", 1,
                 "--since must come before --until");
    put_file(profile_of("samples", 0, "a:0+1"), "profile.ct");
    assert_fails("calltree info profile.ct --since 1", 1, "a profile has no timeline");
    assert_fails("calltree info profile.ct --min-duration 1ms", 1, "the tree is in samples");
}

static void renamed_calls_add_up(void **state)
{
    (void)state;
    assert_string_equal(
        selected_from("ab12cd3:0+1", "--rename '([a-z]+)[0-9]+=\\1_' --rename '_$='"), "ab_cd:0+1");
    assert_string_equal(selected_from("abc:0+1", "--rename 'b*=_'"), "_a_c_:0+1");
    put_file(tree_of(program), "in.ct");
    assert_contains(output_of("calltree report in.ct --rename '[0-9]+=' --flat --format csv"),
                    "\nstep,2,700,679,");
}

static void any_command_weighs_by_an_arg(void **state)
{
    (void)state;
    put_file(tree_of("a:0+9[b:0+1{size=30} b:1+1{size=10} c:2+1]"), "in.ct");
    assert_contains(output_of("calltree report in.ct --weight size --format csv"),
                    "\na,1,40,0,40,40.0,40,0.0,0,,1,,1\nb,2,40,40,10,20.0,30,");
    assert_contains(output_of("calltree flamegraph in.ct --weight size -o -"), "Summed 40 size");
    assert_fails("calltree report in.ct --weight bytes", 1, "no call has a numeric arg \"bytes\"");
}

static void several_files_are_merged_or_both_are_named(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1"), "us.ct");
    put_file(trace_of("ns", 0, "a:0+1"), "ns.ct");
    put_file(profile_of("samples", 0, "a:0+1"), "samples.ct");
    assert_contains(output_of("calltree report us.ct ns.ct --flat --format csv"),
                    "\na,2,1001,1001,");
    assert_fails("calltree report us.ct samples.ct", 1, "us.ct, which is in us, with samples.ct");
    assert_fails("calltree diff us.ct samples.ct", 1, "us.ct, which is in us, with samples.ct");
    assert_fails("calltree flamegraph us.ct --base samples.ct -o f.svg", 1,
                 "samples.ct, which is in samples, with us.ct");
}

static void info_cuts_long_metadata_short_except_in_json(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    for (uint64_t i = 1; i <= 65; i++) {
        ct_builder_add_metadata(builder, "note", ct_u64_value(i));
    }
    put_file(finish_builder(builder), "in.ct");
    assert_contains(output_of("calltree info in.ct"), "note = 60\n  ... and 5 more");
    assert_contains(output_of("calltree info in.ct --json"), "\"value\": 65}");
}

static void verify_checks_each_file_alone(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1"), "good.ct");
    outcome result = run("calltree verify good.ct absent.ct good.ct");
    assert_string_equal(result.out, "good.ct: ok\ngood.ct: ok\n");
    assert_contains(result.err, "absent.ct");
    assert_int_equal(result.exit_status, 1);
}

static void a_diff_fails_only_above_its_limit(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1000 @1.2.0 a:0+1000"), "before.ct");
    put_file(tree_of("a:0+1007 @1.2.0 a:0+993"), "longer.ct");
    put_file(tree_of("a:0+1000 @1.2.0 a:0+1000 @1.3.0 a:0+200"), "heavier.ct");
    put_file(aggregate_of(load_file("before.ct"), NULL), "profile.ct");
    output_of("calltree diff before.ct longer.ct");
    output_of("calltree diff before.ct longer.ct --fail-above 0.7");
    output_of("calltree diff longer.ct before.ct --fail-above 0");
    output_of("calltree diff before.ct longer.ct --fail-above 0 --metric summed");
    output_of("calltree diff before.ct heavier.ct --fail-above 0 --metric elapsed");
    assert_fails("calltree diff before.ct longer.ct --fail-above 0.69%", 1,
                 "elapsed time grew by 0.70%");
    assert_fails("calltree diff before.ct heavier.ct --fail-above 9", 1,
                 "summed time grew by 10.00%");
    assert_fails("calltree diff profile.ct heavier.ct --fail-above 9", 1, "grew by 10.00%");
    assert_fails("calltree diff profile.ct before.ct --fail-above 9 --metric elapsed", 1,
                 "no elapsed time");
}

static void one_sample_is_singular(void **state)
{
    (void)state;
    output_of("echo 'a;b 1' >one.folded && echo 'a;b 2' >two.folded");
    assert_contains(output_of("calltree report one.folded"), "Summed 1 sample.\n");
    assert_contains(output_of("calltree diff two.folded one.folded"),
                    "2 samples before, 1 sample after: -1 sample (");
}

static void wrong_usage_is_refused_before_any_file_is_read(void **state)
{
    (void)state;
    assert_fails("calltree report x --by rank", 2, "all, process or thread");
    assert_fails("calltree report x --format or", 2, "table, json, csv, timemory or svg");
    assert_fails("calltree report x --format timemory --flat", 2, "takes none of");
    assert_fails("calltree report x --sort sum", 2, "needs --sum");
    assert_fails("calltree report x --bins 0", 2, "from 1");
    assert_fails("calltree report x --name '('", 2, "regular expression");
    assert_fails("calltree report x --rename step", 2, "the new text");
    assert_fails("calltree report x --since 1h", 2, "ms or s");
    assert_fails("calltree diff x y --fail-above -1", 2, "a percentage");
    assert_fails("calltree diff x y --metric summed", 2, "needs --fail-above");
    assert_fails("calltree flamegraph x", 2, "needs -o");
}

static bool has_colour(const char *environment)
{
    const char *text =
        output_of("env -u NO_COLOR %s script -qec 'calltree report in.ct' /dev/null", environment);
    assert_contains(text, "main");
    return strchr(text, '\033') != NULL;
}

static void colour_is_only_for_a_terminal_that_wants_it(void **state)
{
    (void)state;
    put_file(tree_of(program), "in.ct");
    assert_null(strchr(output_of("TERM=xterm calltree report in.ct"), '\033'));
    require_program("script");
    assert_true(has_colour("TERM=xterm"));
    assert_false(has_colour("TERM=xterm NO_COLOR=1"));
    assert_false(has_colour("TERM=dumb"));
}

static void a_closed_pipe_is_quiet_and_a_full_disk_is_not(void **state)
{
    (void)state;
    put_file(chain_of(20000), "chain.ct");
    put_file(tree_of("a:0+1"), "small.ct");
    assert_string_equal(run("(calltree report chain.ct --top 0; echo $? >&2) | head -c 1").err,
                        "0\n");
    assert_contains(
        run("(calltree diff small.ct chain.ct --top 0 --fail-above 1; echo $? >&2) | head -c 1")
            .err,
        "%\n1\n");
    assert_fails("calltree report small.ct >/dev/full", 1, "No space left");
}

/* Each succeeds, and writes at most so many bytes. */
static void assert_commands_survive(const char *file, const char *const *commands,
                                    unsigned long most)
{
    for (; *commands; commands++) {
        outcome result = run("(calltree %s %s || echo FAILED >&2) | wc -c", *commands, file);
        if (strstr(result.err, "FAILED") || strtoul(result.out, NULL, 10) > most) {
            fail_test("%s %s wrote %s%s", *commands, file, result.out, result.err);
        }
    }
}

static const char *const every_view[] = {"info --min-duration 1",
                                         "print --rename a=b",
                                         "report",
                                         "report --flat --by thread --format json",
                                         "report --group text --sum u64 --sum nan --format csv",
                                         "report --format timemory --by process",
                                         "diff small.ct",
                                         "diff --flat --format json small.ct",
                                         "flamegraph -o - --by thread",
                                         "flamegraph -o - --base small.ct",
                                         "flamegraph -o - small.ct --base",
                                         "report small.ct",
                                         NULL};

static void every_command_survives_an_empty_tree(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1"), "small.ct");
    put_file(tree_of(""), "empty.ct");
    assert_commands_survive("empty.ct", every_view, 20000);
}

static void every_command_survives_the_references_edges(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1"), "small.ct");
    output_of("'%s' generate edges 0 edges.ct", reference_program());
    assert_commands_survive("edges.ct", every_view, 20000);
}

static void every_command_survives_a_chain_a_million_deep(void **state)
{
    (void)state;
    static const char *const brief[] = {"report",          "report --flat",      "diff small.ct",
                                        "flamegraph -o -", "info --rename .+=x", NULL};
    static const char *const whole[] = {"report --top 0", "report --format csv",
                                        "report --format timemory", "diff --top 0 small.ct", NULL};
    put_file(tree_of("a:0+1"), "small.ct");
    put_file(chain_of(CHAIN_DEPTH), "chain.ct");
    assert_commands_survive("chain.ct", brief, 300000);

    /* Output that grew with the square of the depth would show here as well. */
    put_file(chain_of(CHAIN_DEPTH / 50), "chain.ct");
    assert_commands_survive("chain.ct", whole, 300UL * (CHAIN_DEPTH / 50));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_are_selected_by_pid_and_tid),
        cmocka_unit_test(a_selected_call_keeps_those_that_enclose_it),
        cmocka_unit_test(excluding_takes_the_callees_along_and_hiding_does_not),
        cmocka_unit_test(categories_are_selected_excluded_and_grouped),
        cmocka_unit_test(a_time_range_counts_from_the_first_start),
        cmocka_unit_test(renamed_calls_add_up),
        cmocka_unit_test(any_command_weighs_by_an_arg),
        cmocka_unit_test(several_files_are_merged_or_both_are_named),
        cmocka_unit_test(info_cuts_long_metadata_short_except_in_json),
        cmocka_unit_test(verify_checks_each_file_alone),
        cmocka_unit_test(a_diff_fails_only_above_its_limit),
        cmocka_unit_test(one_sample_is_singular),
        cmocka_unit_test(wrong_usage_is_refused_before_any_file_is_read),
        cmocka_unit_test(colour_is_only_for_a_terminal_that_wants_it),
        cmocka_unit_test(a_closed_pipe_is_quiet_and_a_full_disk_is_not),
        cmocka_unit_test(every_command_survives_an_empty_tree),
        cmocka_unit_test(every_command_survives_the_references_edges),
        cmocka_unit_test(every_command_survives_a_chain_a_million_deep),
    };
    return RUN_TESTS(tests);
}
