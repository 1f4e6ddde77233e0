/* info, print, verify and convert on DFTCGRP2 files, and what every subcommand shares. */
#include "core/io/deflate.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

static void write_tree(const char *path, const char *outline)
{
    ct_tree *tree = tree_of(outline);
    save_file(tree, path);
    ct_tree_free(tree);
}

static void write_sample(void)
{
    write_tree("sample.ct", "main:100+2000{n=1,path=\"a\"}[read:200+300[tick:250+0{ct.flags=2}] "
                            "write:600+100{ct.flags=1}] @2.7.0 work:50+10");
}

static void assert_fails(const char *line, int exit_status, const char *cause)
{
    outcome result = run("%s", line);
    assert_contains(result.err, cause);
    assert_int_equal(result.exit_status, exit_status);
    assert_string_equal(result.out, "");
}

static void help_and_version_go_to_standard_output(void **state)
{
    (void)state;
    assert_contains(output_of("calltree --help"), "verify");
    assert_contains(output_of("calltree print --help"), "--depth N");
    assert_string_equal(output_of("calltree --version"),
                        text_of("calltree %d.%d.%d\ndeflate: %s\n", CT_VERSION_MAJOR,
                                CT_VERSION_MINOR, CT_VERSION_PATCH, ct_deflate_library()));
}

static void wrong_usage_exits_with_2_and_names_the_mistake(void **state)
{
    (void)state;
    assert_fails("calltree", 2, "no command");
    assert_fails("calltree frobnicate", 2, "unknown command 'frobnicate'");
    assert_fails("calltree info", 2, "needs a file");
    assert_fails("calltree diff a b c", 2, "'c' is one file more");
    assert_fails("calltree info a --jsno", 2, "unknown option '--jsno'");
    assert_fails("calltree info a --json=1", 2, "takes no value");
    assert_fails("calltree print a --depth", 2, "needs a value");
    assert_fails("calltree print a --depth -1", 2, "not '-1'");
    assert_fails("calltree print a --max-memory 5X", 2, "a size such as");
    assert_fails("calltree convert a", 2, "-o");
}

static void bad_input_exits_with_1_and_names_the_cause(void **state)
{
    (void)state;
    write_sample();
    assert_fails("calltree info missing.ct", 1, "No such file");
    assert_fails(": >empty.ct; calltree print empty.ct", 1, "empty");
    assert_fails("head -c 300 sample.ct >cut.ct; calltree verify cut.ct", 1,
                 "cut.ct: the file is cut short at byte 300");
    assert_fails("calltree info sample.ct --max-memory 1K", 1, "limit of 1024 bytes");
    assert_fails("calltree info sample.ct >/dev/full", 1, "No space left");
    assert_fails("calltree convert cut.ct -o never.ct", 1, "cut short");
    output_of("test ! -e never.ct");
}

static void info_counts_calls_and_levels(void **state)
{
    (void)state;
    write_sample();
    const char *json = output_of("calltree info --json sample.ct | tr -d ' \\n'");
    assert_contains(json, "{\"format\":\"dftcgrp2\",\"kind\":\"trace\",\"unit\":\"us\","
                          "\"processes\":2,\"threads\":2,\"nodes\":5,\"calls\":4,\"unfinished\":1,"
                          "\"summaries\":0,\"marks\":1,\"roots\":2,\"leaves\":3,\"depth\":2,"
                          "\"duration_sum\":2410,\"root_duration_sum\":2010,\"elapsed\":2050,");
    assert_contains(json, "{\"level\":2,\"nodes\":2,\"duration_sum\":400,\"mean_duration\":200.0}");
    assert_contains(output_of("calltree info sample.ct"), " Level        Nodes  Mean duration\n"
                                                          "     1            2        1.00 ms\n"
                                                          "     2            2      200.00 us\n");
}

static void info_gives_exact_sums_in_the_unit(void **state)
{
    (void)state;
    const char *edges = output_of("calltree info --json '%s'", fixture_path("reference-edges.ct"));
    assert_contains(edges, "\"duration_sum\": 18446744073709551740,");
    assert_contains(edges, "\"elapsed\": 36893488147419103230,");

    const char *profile = output_of("calltree info --json '%s'", fixture_path("metadata-v1.ct"));
    assert_contains(profile, "\"duration_sum\": 1.505,");
    assert_contains(profile, "{\"key\": \"mine\", \"value\": 0.5}");
    assert_null(strstr(profile, "elapsed"));
}

static void print_shows_the_tree_or_a_part_of_it(void **state)
{
    (void)state;
    write_sample();
    assert_string_equal(output_of("calltree print sample.ct --pid 1"),
                        "pid 1, tid 1, host 0\n"
                        "     2.00 ms  main\n"
                        "   300.00 us    read\n"
                        "     0.00 us      tick (mark)\n"
                        "   100.00 us    write (unfinished)\n");
    assert_string_equal(output_of("calltree print --depth=1 --args -- sample.ct"),
                        "pid 1, tid 1, host 0\n"
                        "     2.00 ms  main n=1 path=\"a\"\n\n"
                        "pid 2, tid 7, host 0\n"
                        "    10.00 us  work\n");
    assert_null(strstr(output_of("calltree print sample.ct --tid 7"), "main"));
}

static void text_from_a_file_cannot_drive_the_terminal(void **state)
{
    (void)state;
    write_tree("escapes.ct", "\033]0;x\007:0+1{\r=\"\302\233\"}");
    assert_contains(output_of("calltree print --args escapes.ct"),
                    "  \\x1b]0;x\\x07 \\x0d=\"\\u009b\"\n");
    assert_fails("calltree '\033[2J'", 2, "'\\x1b[2J'");
}

static void a_deep_chain_prints_in_proportion_and_a_closed_pipe_is_quiet(void **state)
{
    (void)state;
    ct_tree *chain = chain_of(20000);
    save_file(chain, "chain.ct");
    ct_tree_free(chain);
    const char *printed = output_of("calltree print chain.ct");
    assert_in_range(strlen(printed), 20000, 200 * 20000);
    assert_contains(printed, "(depth 20000) link\n");
    assert_contains(output_of("calltree info chain.ct"), "    64+       19937 ");
    assert_string_equal(run("calltree print chain.ct | head -n 1").err, "");
}

static void verify_lists_each_fault(void **state)
{
    (void)state;
    write_sample();
    assert_string_equal(output_of("calltree verify sample.ct"), "sample.ct: ok\n");
    outcome result = run("calltree verify '%s'", fixture_path("reference-edges.ct"));
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.out, "byte 943: pid 3, tid 3, host 1: cycle");
    assert_contains(result.err, "4 faults");
}

static void convert_keeps_every_byte_through_files_and_pipes(void **state)
{
    (void)state;
    output_of("cp '%s' edges.ct", fixture_path("reference-edges.ct"));
    output_of("calltree convert edges.ct -o copy.ct --sync && cmp edges.ct copy.ct");
    output_of("calltree convert copy.ct -ocopy.ct && cmp edges.ct copy.ct");
    output_of("cat edges.ct | calltree convert - -o - | cmp - edges.ct");
    output_of("calltree convert - -o /dev/stdout <edges.ct >direct.ct && cmp edges.ct direct.ct");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_go_to_standard_output),
        cmocka_unit_test(wrong_usage_exits_with_2_and_names_the_mistake),
        cmocka_unit_test(bad_input_exits_with_1_and_names_the_cause),
        cmocka_unit_test(info_counts_calls_and_levels),
        cmocka_unit_test(info_gives_exact_sums_in_the_unit),
        cmocka_unit_test(print_shows_the_tree_or_a_part_of_it),
        cmocka_unit_test(text_from_a_file_cannot_drive_the_terminal),
        cmocka_unit_test(a_deep_chain_prints_in_proportion_and_a_closed_pipe_is_quiet),
        cmocka_unit_test(verify_lists_each_fault),
        cmocka_unit_test(convert_keeps_every_byte_through_files_and_pipes),
    };
    return RUN_TESTS(tests);
}
