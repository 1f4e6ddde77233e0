/* Reports and diffs, through the library. */
#include "core/record/builder.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/samples.h"
#include "support/shell.h"

static const char program[] = "main:0+1000[load:0+100[read:10+80{size=2048,file=\"a\"}] "
                              "solve:200+700[solve:300+400[read:300+20{size=1024,file=\"b\"}]]]";

static const char *csv_of(const char *outline, ct_report_options options)
{
    options.format = CT_REPORT_CSV;
    return strchr(report_of(tree_of(outline), &options), '\n') + 1;
}

static void the_default_report_is_a_tree_with_the_heaviest_first(void **state)
{
    (void)state;
    assert_string_equal(report_of(tree_of(program), NULL),
                        "Elapsed 1.00 ms, summed 1.00 ms over 1 thread, in 6 calls.\n"
                        "Share is Total as a part of the summed time.\n"
                        "\n"
                        "    Total       Self  Calls   Share  Name\n"
                        "  1.00 ms  200.00 us      1  100.0%  main\n"
                        "700.00 us  300.00 us      1   70.0%    solve\n"
                        "400.00 us  380.00 us      1   40.0%      solve\n"
                        " 20.00 us   20.00 us      1    2.0%        read\n"
                        "100.00 us   20.00 us      1   10.0%    load\n"
                        " 80.00 us   80.00 us      1    8.0%      read\n");
}

static void the_top_rows_keep_their_callers_and_the_rest_are_counted(void **state)
{
    (void)state;
    assert_contains(
        report_of(tree_of(program), &(ct_report_options){.order = CT_SORT_SELF, .top = 2}),
        "  main\n700.00 us  300.00 us      1   70.0%    solve\n"
        "400.00 us  380.00 us      1   40.0%      solve\n\n3 more rows are not shown");
    assert_contains(report_of(tree_of("a:0+1 b:0+9 c:0+3 d:0+7 e:0+8 @2.1.0 f:0+1 g:0+2"),
                              &(ct_report_options){.top = 1, .calls.by = CT_BY_PROCESS}),
                    "process 1\n 9.00 us  9.00 us      1  29.0%  b\n\n"
                    " 3.00 us                   9.7%  process 2\n"
                    " 2.00 us  2.00 us      1   6.5%  g\n\n5 more");
}

static void grouping_by_an_arg_gives_time_calls_and_bytes_for_each_value(void **state)
{
    (void)state;
    const char *sums[] = {"size"};
    ct_report_options options = {
        .order = CT_SORT_SUM, .by_arg = "file", .calls = {.sums = sums, .sum_count = 1}};
    assert_contains(csv_of(program, options), "a,1,80,80,80,80.0,80,0.0,0,,2048\n"
                                              "b,1,20,20,20,20.0,20,0.0,0,,1024\n,4,1000,900,");
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, "unit.size", ct_string_value(ct_str("bytes")));
    record_outline(builder, program);
    assert_contains(report_of(finish_builder(builder), &options), "8.0%  2.00 KiB  a\n");
}

static void ranks_show_their_least_mean_and_most_and_the_slowest(void **state)
{
    (void)state;
    const char *outline = "a:0+10[b:0+6] @1.2.0 a:0+5 @2.1.0 a:0+40 @3.1.0 a:0+5[b:0+3]";
    const char *csv = csv_of(outline, (ct_report_options){.flat = true});
    assert_contains(csv, ",5,20.0,40,1\n");
    assert_contains(csv, ",0,3.0,6,0\n");
    assert_contains(report_of(tree_of(outline), NULL), "The slowest is process 2, with 40.00 us.");
    assert_contains(csv_of(outline, (ct_report_options){.flat = true, .calls.bins = 2}),
                    ",0:1,15,27.5,40,1\n");
}

static void a_profile_is_reported_in_its_own_unit_and_scale(void **state)
{
    (void)state;
    const char *outline = "a:0+1250[b:0+5]";
    assert_string_equal(
        report_of(profile_of("joules", 2, outline), NULL),
        "Summed 12.50 joules.\n"
        "Share is Total as a part of the summed weight.\n\n"
        "Total   Self   Share  Name\n12.50  12.45  100.0%  a\n 0.05   0.05    0.4%    b\n");
    assert_contains(
        report_of(profile_of("joules", 2, outline), &(ct_report_options){.format = CT_REPORT_CSV}),
        "\na,0,12.5,12.45,,,,,0,,1,,1\nb,0,0.05,0.05,,,,,0,,2,1,2\n");
}

static void marks_summaries_and_unfinished_calls_are_told_of(void **state)
{
    (void)state;
    const char *report = report_of(
        tree_of("all:0+900{ct.flags=4}[a:5+10{ct.flags=1}] @2.1.0 m:999+0{ct.flags=2}"), NULL);
    assert_contains(report, "Elapsed 10.00 us, summed 10.00 us over 1 thread, in 1 call.");
    assert_contains(report, "100.0%  a (1 unfinished)\n\n1 call never returned");
    assert_contains(report, "1 summary of other calls is left out");
    assert_contains(report, "1 mark takes no time");
}

static void overlapping_children_get_a_warning_and_no_negative_self_time(void **state)
{
    (void)state;
    heard warnings = {0};
    ct_report_options options = {.calls.warnings = listen_with(&warnings)};
    csv_of("a:0+10[b:0+5 c:5+5]", options);
    assert_int_equal(warnings.count, 0);
    assert_contains(csv_of("a:0+10[b:0+8 c:1+8] d:10+90[e:10+8 f:11+8]", options), "a,1,10,0,");
    assert_contains(warnings.text, "the children of 2 calls or threads overlap");
}

static void sums_past_64_bits_stay_exact(void **state)
{
    (void)state;
    assert_contains(
        csv_of("a:0+18446744073709551615 a:0+18446744073709551615", (ct_report_options){0}),
        "a,2,36893488147419103230,36893488147419103230,");
}

static ct_tree *tree_named(const char *name)
{
    ct_builder *builder = new_builder();
    ct_add_node(ct_builder_recorder(builder, (ct_thread_key){1, 1, 0}),
                &(ct_node_fields){.id = 1, .name = ct_str(name), .duration = 1});
    return finish_builder(builder);
}

static void a_csv_cell_is_no_formula_unless_it_is_raw(void **state)
{
    (void)state;
    ct_report_options options = {.format = CT_REPORT_CSV};
    assert_contains(report_of(tree_named("=1+1"), &options), "\n'=1+1,1,");
    options.raw = true;
    assert_contains(report_of(tree_named("=1+1"), &options), "\n=1+1,1,");
}

static void strict_parsers_read_what_is_written_of_any_tree(void **state)
{
    (void)state;
    require_program("python3");
    for (uint64_t seed = 0; seed < 12; seed++) {
        ct_tree *tree = random_tree(seed, seed % 2 ? TREE_WILD : TREE_TANGLED, 60);
        ct_tree *other = tree_of("");
        ct_diff_options options = {.report = {CT_REPORT_JSON, .flat = seed % 3 == 0}};
        options.report.calls.by = (ct_grouping)(seed % 4);
        unsigned n = (unsigned)seed;
        assert_ok(ct_report(tree, text_of("r%u.json", n), &options.report, NULL), NULL);
        assert_ok(ct_diff(other, tree, text_of("d%u.json", n), &options, NULL, NULL), NULL);
        options.report.format = CT_REPORT_CSV;
        assert_ok(ct_report(tree, text_of("r%u.csv", n), &options.report, NULL), NULL);
        assert_ok(ct_flamegraph(tree, text_of("f%u.svg", n), NULL, NULL), NULL);
        ct_tree_free(other);
        ct_tree_free(tree);
    }
    assert_string_equal(
        output_of("python3 '%s' *.json *.csv *.svg", source_path("tests/report/parse.py")),
        "48 files parsed\n");
}

static void timemorys_table_has_its_layout_and_prefixes(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("main:0+4000000[step:0+1000000 step:0+2000000] @2.1.0 main:0+500000");
    assert_string_equal(
        report_of(tree, &(ct_report_options){CT_REPORT_TIMEMORY, .calls.by = CT_BY_THREAD}),
        "|-----------------------------------------------------------------------------------------"
        "--------------------------|\n"
        "|                                                        TIME                             "
        "                          |\n"
        "|-----------------------------------------------------------------------------------------"
        "--------------------------|\n"
        "|     LABEL      | COUNT  | DEPTH  | METRIC | UNITS  |  SUM   | MEAN   |  MIN   |  MAX   "
        "|  VAR   | STDDEV | % SELF |\n"
        "|----------------|--------|--------|--------|--------|--------|--------|--------|--------|"
        "--------|--------|--------|\n"
        "| |0|0>>> main   |      1 |      0 | time   | sec    |  4.000 |  4.000 |  4.000 |  4.000 "
        "|  0.000 |  0.000 |   25.0 |\n"
        "| |0|0>>> |_step |      2 |      1 | time   | sec    |  3.000 |  1.500 |  1.000 |  2.000 "
        "|  0.500 |  0.707 |  100.0 |\n"
        "| |1|0>>> main   |      1 |      0 | time   | sec    |  0.500 |  0.500 |  0.500 |  0.500 "
        "|  0.000 |  0.000 |  100.0 |\n"
        "|-----------------------------------------------------------------------------------------"
        "--------------------------|\n");
}

static void metadata_and_args_drive_timemorys_table(void **state)
{
    (void)state;
    static const char *const entries[][2] = {
        {"table.description",
         "Memory at the start and at the end of a region, in megabytes, for each thread"},
        {"table.metric", "start"},
        {"table.metric", "stop"},
        {"table.unit", "MB"},
        {"table.unit", "MB"},
        {"table.omit", "MEAN"},
    };
    ct_builder *builder = new_builder();
    ct_builder_set_measure(builder, &(ct_measure){true, ct_str("bytes"), 0, 0});
    for (size_t i = 0; i < CT_COUNT_OF(entries); i++) {
        ct_builder_add_metadata(builder, entries[i][0], ct_string_value(ct_str(entries[i][1])));
    }
    ct_builder_add_metadata(builder, "table.ready", ct_bool_value(true));
    ct_builder_add_metadata(builder, "table.unit_size", ct_double_value(1e6));
    ct_builder_add_metadata(builder, "table.thread_count", ct_u64_value(12));
    record_outline(builder, "a:0+4000000{ct.count=1,ct.thread=0,ct.value.1.total=8.0}["
                            "b:0+1000000{ct.count=2,ct.thread=1,ct.value.1.total=1.0} "
                            "b:0+2000000{ct.count=1,ct.thread=11,ct.value.1.total=3.0} "
                            "c:0+0{ct.count=0,ct.thread=0}]");
    ct_string bytes = take_bytes(finish_builder(builder));
    ct_report_options options = {.format = CT_REPORT_TIMEMORY};
    assert_string_equal(report_of(load_bytes(bytes), &options),
                        "|------------------------------------------------------------------|\n"
                        "| MEMORY AT THE START AND AT THE END OF A REGION, IN MEGABYTES, FOR|\n"
                        "|                            EACH THREAD                           |\n"
                        "|------------------------------------------------------------------|\n"
                        "|   LABEL    | COUNT  | DEPTH  | METRIC | UNITS  |  SUM   | % SELF |\n"
                        "|------------|--------|--------|--------|--------|--------|--------|\n"
                        "| |00>>> a   |      1 |      0 | start  | MB     |  4.000 |   25.0 |\n"
                        "|            |        |        | stop   | MB     |  8.000 |   50.0 |\n"
                        "| |01>>> |_b |      2 |      1 | start  | MB     |  1.000 |  100.0 |\n"
                        "|            |        |        | stop   | MB     |  1.000 |  100.0 |\n"
                        "| |11>>> |_b |      1 |      1 | start  | MB     |  2.000 |  100.0 |\n"
                        "|            |        |        | stop   | MB     |  3.000 |  100.0 |\n"
                        "| |00>>> |_c | -      |      1 | -      | -      | -      | -      |\n"
                        "|            |        |        | -      | -      | -      | -      |\n"
                        "|------------------------------------------------------------------|\n");
    options.calls.by = CT_BY_ALL;
    assert_contains(report_of(load_bytes(bytes), &options),
                    "| >>> |_b |      3 |      1 | start  | MB     |  3.000 |  100.0 |\n"
                    "|         |        |        | stop   | MB     |  4.000 |  100.0 |\n");
}

static void a_diff_lists_the_largest_change_first_with_new_and_vanished_paths(void **state)
{
    (void)state;
    assert_string_equal(
        diff_of(tree_of("main:0+100[same:0+10 slow:10+20 old:30+5]"),
                trace_of("ns", 0, "main:0+150000[same:0+10000 slow:10000+60000 fresh:70000+7000]"),
                NULL),
        "Elapsed 100.00 us before, 150.00 us after: +50.00 us (+50.0%)\n"
        "Summed 100.00 us before, 150.00 us after: +50.00 us (+50.0%)\n\n"
        "Total before  Total after     Change        %  Self change  Calls  Path\n"
        "   100.00 us    150.00 us  +50.00 us   +50.0%     +8.00 us      0  main\n"
        "    20.00 us     60.00 us  +40.00 us  +200.0%    +40.00 us      0  main > slow\n"
        "     0.00 ns      7.00 us   +7.00 us      new     +7.00 us     +1  main > fresh\n"
        "     5.00 us      0.00 ns   -5.00 us     gone     -5.00 us     -1  main > old\n");
}

static void an_exact_diff_lists_the_unchanged_callers_of_a_change(void **state)
{
    (void)state;
    assert_contains(diff_of(tree_of("a:0+9[b:0+5[c:0+1] d:5+1]"),
                            tree_of("a:0+9[b:0+5[c:0+3] d:5+1]"),
                            &(ct_diff_options){.report.format = CT_REPORT_CSV}),
                    "depth\nc,changed,1,3,2,1,3,2,1,1,0,3,2,3\na,same,9,9,0,3,3,0,1,1,0,1,,1\n"
                    "b,changed,5,5,0,4,2,-2,1,1,0,2,1,2\n");
}

static ct_status write_every_view(const ct_allocator *allocator, void *context)
{
    const char *sums[] = {"size"};
    ct_tree *tree = NULL;
    ct_status status = load_with(allocator, *(ct_string *)context, &tree);
    for (int format = 0; format <= CT_REPORT_CSV && status == CT_OK; format++) {
        ct_report_options options = {.format = (ct_report_format)format};
        options.calls = (ct_aggregate_options){
            .bins = 2, .sums = sums, .sum_count = format != CT_REPORT_TIMEMORY};
        status = ct_report(tree, "/dev/null", &options, NULL);
    }
    if (status == CT_OK) {
        status = ct_report(tree, "/dev/null", &(ct_report_options){.flat = true}, NULL);
    }
    ct_tree *other = tree_of("main:0+1");
    if (status == CT_OK) {
        status = ct_diff(other, tree, "/dev/null", NULL, NULL, NULL);
    }
    if (status == CT_OK) {
        status = ct_flamegraph(tree, "/dev/null",
                               &(ct_flamegraph_options){.calls.by = CT_BY_THREAD}, NULL);
    }
    ct_tree_free(other);
    ct_tree_free(tree);
    return status;
}

static void write_old_report(void *context)
{
    (void)context;
    write_file("swept.txt", ct_str("old"));
}

static ct_status write_new_report(void *context, ct_error *error)
{
    return ct_report(context, "swept.txt", NULL, error);
}

static void check_report_is_whole(void *context, ct_status status)
{
    (void)context;
    const char *text = read_file("swept.txt").data;
    if (status == CT_OK || strcmp(text, "old") != 0) {
        assert_contains(text, "8.0%      read\n");
    }
}

static void a_failed_write_leaves_the_old_report_or_the_new(void **state)
{
    (void)state;
    ct_tree *tree = tree_of(program);
    sweep_io_faults(&(io_sweep){write_old_report, write_new_report, check_report_is_whole, tree});
    ct_tree_free(tree);
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    const char *outline = program;
    for (unsigned pid = 2; pid < 8; pid++) {
        outline = text_of("%s @%u.1.0 a:0+3[a:0+2[a:0+1]] a:3+1", outline, pid);
    }
    ct_string bytes = take_bytes(tree_of(outline));
    sweep_allocations(write_every_view, &bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_report_is_a_tree_with_the_heaviest_first),
        cmocka_unit_test(the_top_rows_keep_their_callers_and_the_rest_are_counted),
        cmocka_unit_test(grouping_by_an_arg_gives_time_calls_and_bytes_for_each_value),
        cmocka_unit_test(ranks_show_their_least_mean_and_most_and_the_slowest),
        cmocka_unit_test(a_profile_is_reported_in_its_own_unit_and_scale),
        cmocka_unit_test(marks_summaries_and_unfinished_calls_are_told_of),
        cmocka_unit_test(overlapping_children_get_a_warning_and_no_negative_self_time),
        cmocka_unit_test(sums_past_64_bits_stay_exact),
        cmocka_unit_test(a_csv_cell_is_no_formula_unless_it_is_raw),
        cmocka_unit_test(strict_parsers_read_what_is_written_of_any_tree),
        cmocka_unit_test(timemorys_table_has_its_layout_and_prefixes),
        cmocka_unit_test(metadata_and_args_drive_timemorys_table),
        cmocka_unit_test(a_diff_lists_the_largest_change_first_with_new_and_vanished_paths),
        cmocka_unit_test(an_exact_diff_lists_the_unchanged_callers_of_a_change),
        cmocka_unit_test(a_failed_write_leaves_the_old_report_or_the_new),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
