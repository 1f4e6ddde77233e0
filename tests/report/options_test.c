/* The options of a report beyond where the time went: sums, ranks, intervals, busy time and more.
 */
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/samples.h"
#include "support/shell.h"

static const char *const size_key[] = {"size"};

static const char *csv_of(ct_tree *tree, ct_report_options options)
{
    options.format = CT_REPORT_CSV;
    return report_of(tree, &options);
}

static void numbers_held_as_text_count_and_other_values_are_counted_in_a_warning(void **state)
{
    (void)state;
    heard warnings = {0};
    ct_report_options options = {
        .by_arg = "file",
        .calls = {.sums = size_key, .sum_count = 1, .warnings = listen_with(&warnings)}};
    ct_tree *tree = tree_of("a:0+1{size=\"4096\"} a:1+1{size=\"-96\"} a:2+1{size=5} "
                            "a:3+1{size=\"big\"} a:4+1{size=true}");
    assert_contains(csv_of(tree, options), ",4005\n");
    assert_string_equal(warnings.text,
                        "no call has an arg \"file\" to group by\n"
                        "the sum of \"size\" leaves out 2 values that are no numbers\n");
}

static void aggregated_records_count_beside_timed_calls(void **state)
{
    (void)state;
    static const double median[] = {50};
    const char *outline =
        "step:0+500[read:0+0{ct.flags=2,ct.count=100,ct.length=300,ct.min=1,ct.max=9,size_sum=700} "
        "read:10+20{size=5} read:40+0{ct.flags=2,ct.count=2,ct.length=8,ct.min=4,ct.max=4,size=10} "
        "stat:50+0{ct.flags=2,ct.count=3,ct.length=6,ct.min=2,ct.max=2}]";
    ct_report_options options = {.flat = true,
                                 .calls = {.sums = size_key, .sum_count = 1},
                                 .percentiles = median,
                                 .percentile_count = 1};
    const char *csv = csv_of(tree_of(outline), options);
    assert_contains(csv, "\nread,103,328,328,1,3.1844660194174756,20,,,0,,725\n");
    assert_contains(csv, "\nstep,1,500,166,");
    assert_contains(csv, "\nstat,3,6,6,2,2.0,2,0.0,2,");
}

static void aggregated_records_are_selected_by_their_start_and_their_mean(void **state)
{
    (void)state;
    const char *records = "a:5000+0{ct.flags=2,ct.count=10,ct.length=70} "
                          "b:5100+0{ct.flags=2,ct.count=10,ct.length=20}";
    put_file(tree_of(text_of("%s c:5050+1", records)), "early.ct");
    put_file(tree_of(records), "alone.ct");
    put_file(tree_of(records), "alone.ctz");
    static const char *const cases[][2] = {
        {"early.ct --since 0 --until 10", "a,10\nc,1\n"},
        {"early.ct --since 10", "b,10\n"},
        {"early.ct --min-duration 7", "a,10\n"},
        {"alone.ct --since 100", "b,10\n"},
        {"alone.ct --every 50", "a,0\nb,100\n"},
        {"alone.ctz --every 50", "a,0\nb,100\n"},
        {"alone.ctz early.ct --every 50", "a,0\nc,0\nb,50\n"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        assert_string_equal(
            output_of("calltree report %s --format csv | sed 1d | cut -d, -f1,2", cases[i][0]),
            cases[i][1]);
    }
}

static size_t warnings_for(const char *outline)
{
    heard warnings = {0};
    report_of(tree_of(outline), &(ct_report_options){.calls.warnings = listen_with(&warnings)});
    return warnings.count;
}

static void roots_that_overlap_get_a_warning_and_rounding_gets_none(void **state)
{
    (void)state;
    assert_int_equal(warnings_for("a:0+100 b:90+100"), 1);
    assert_int_equal(warnings_for("a:0+200[b:0+201] c:199+200"), 0);
    assert_int_equal(warnings_for("a:0+200[b:0+202]"), 1);
    assert_int_equal(warnings_for("a:0+20[b:0+21]"), 1);
}

/* Processes 1 and 2 have the first of two ranks, 3 has the second, and 4 has none. */
static ct_tree *job_of(uint64_t first_rank, const char *outline)
{
    ct_builder *builder = new_builder();
    for (uint32_t pid = 1; pid <= 3; pid++) {
        ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){pid, 1, 0}),
                                 CT_KEY_RANK, ct_u64_value(pid < 3 ? first_rank : 7));
    }
    record_outline(builder, outline);
    return finish_builder(builder);
}

static const char ranked[] =
    "train:0+10 @2.1.0 train:0+20 load:20+4 @3.1.0 train:0+10 @4.1.0 train:0+99 launch:99+1";

static void a_rank_has_all_of_its_processes_and_a_process_without_one_is_no_rank(void **state)
{
    (void)state;
    const char *csv = csv_of(job_of(5, ranked), (ct_report_options){.flat = true});
    assert_contains(csv, ",10,20.0,30,5\nload,");
    assert_contains(csv, ",0,2.0,4,5\nlaunch,1,1,1,1,1.0,1,0.0,0,,,,,\n");
    const char *table = report_of(job_of(5, ranked), NULL);
    assert_contains(
        table,
        "of 4 processes (2 ranks), in 6 calls.\nThe slowest is rank 5, pid 1, with 34.00 us.");
    assert_contains(table, "Rank mean");
    table = report_of(job_of(5, ranked), &(ct_report_options){.calls.bins = 2});
    assert_contains(table, "rank 5\n");
    assert_contains(table, "no rank\n");
    assert_contains(report_of(job_of(5, ranked), &(ct_report_options){.calls.by = CT_BY_PROCESS}),
                    "process 4\n");
}

static void without_ranks_a_table_names_the_file_of_the_slowest_process(void **state)
{
    (void)state;
    put_file(tree_of("a:0+1"), "quick.ct");
    put_file(tree_of("a:0+9"), "slow.ct");
    const char *table = output_of("calltree report quick.ct slow.ct");
    assert_contains(table, "The slowest is process 1 in slow.ct, with 9.00 us.");
    assert_contains(table, "9.00 us  slow.ct, pid 1  a\n");
    assert_null(strstr(table, "ank"));
}

static void a_selection_that_empties_a_rank_leaves_the_others_in_their_bins(void **state)
{
    (void)state;
    put_file(tree_of("x:0+1 @2.1.0 a:0+2 @3.1.0 a:0+4 @4.1.0 a:0+8"), "job.ct");
    static const char *const selections[] = {"--name a", "--pid 2 --pid 3 --pid 4"};
    for (size_t i = 0; i < CT_COUNT_OF(selections); i++) {
        const char *report = text_of("calltree report job.ct %s --flat --bins 2", selections[i]);
        assert_string_equal(output_of("%s --format csv | cut -d, -f3,11,13", report),
                            "total,ranks,rank_mean\n2,0:1,2.0\n12,2:3,6.0\n");
        assert_string_equal(output_of("%s --by process --format csv | cut -d, -f3,11,12", report),
                            "total,ranks,rank\n2,0:1,1\n4,2:3,2\n8,2:3,3\n");
    }
}

static void a_stored_selection_keeps_its_processes_in_their_positions(void **state)
{
    (void)state;
    put_file(tree_of("x:0+1 @2.1.0 a:0+2 @2.2.0 b:0+1 @3.1.0 b:0+4 @4.1.0 a:0+8"), "job.ct");
    output_of("calltree convert job.ct --name 'a|b' -o once.ctz && "
              "calltree convert once.ctz --name a -o twice.ct");
    const char *report = "--flat --bins 2 --by process --format csv | cut -d, -f3,11,12";
    const char *expected = "total,ranks,rank\n2,0:1,1\n8,2:3,3\n";
    assert_string_equal(output_of("calltree report job.ct --name a %s", report), expected);
    assert_string_equal(output_of("calltree report twice.ct %s", report), expected);
}

static void a_selection_of_processes_without_ranks_speaks_of_no_ranks(void **state)
{
    (void)state;
    put_file(job_of(5, ranked), "job.ct");
    assert_contains(output_of("calltree report job.ct --name launch"), "over 1 thread, in 1 call.");
}

static void a_process_with_only_marks_takes_no_position(void **state)
{
    (void)state;
    put_file(tree_of("m:0+0{ct.flags=2} @2.1.0 a:0+2 @3.1.0 a:0+4"), "job.ct");
    assert_string_equal(
        output_of("calltree report job.ct --flat --by process --format csv | cut -d, -f3,11"),
        "total,rank\n2,0\n4,1\n");
}

/* So many calls fill the histograms' log several times. */
static void percentiles_of_many_calls_keep_three_digits(void **state)
{
    (void)state;
    static const double percents[] = {0.5, 5, 50, 99.99};
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    for (uint64_t i = 1, start = 0; i <= 20000; i++) {
        for (size_t j = 0; j < 2; j++) {
            ct_enter(recorder, ct_intern(recorder, ct_str(j == 0 ? "square" : "same")), 0, start);
            start += j == 0 ? i * i : 1234;
            ct_leave(recorder, start);
        }
    }
    const char *csv = csv_of(finish_builder(builder),
                             (ct_report_options){.percentiles = percents, .percentile_count = 4});
    assert_contains(csv, ",10000,1000000,100000000,399000000,0,");
    assert_contains(csv, ",0.0,1234,1234,1234,1234,0,");
}

static void a_diff_matches_groups_by_rank_and_compares_sums(void **state)
{
    (void)state;
    ct_diff_options options = {
        .report = {CT_REPORT_CSV, CT_SORT_SUM, .flat = true,
                   .calls = {CT_BY_PROCESS, .sums = size_key, .sum_count = 1}}};
    const char *before = "a:0+5{size=10} @3.1.0 a:0+5{size=10}";
    const char *after = "a:0+5{size=11} @3.1.0 a:0+5{size=4}";
    assert_contains(diff_of(job_of(5, before), job_of(9, after), &options),
                    ",rank,host,pid,sum_size_before,sum_size_after,sum_size_change\n"
                    "a,new,0,5,5,0,5,5,0,1,1,9,0,1,,11,11\n"
                    "a,gone,5,0,-5,5,0,-5,1,0,-1,5,0,1,10,,-10\n"
                    "a,changed,5,5,0,5,5,0,1,1,0,7,0,3,10,4,-6\n");
    options.report.format = CT_REPORT_TABLE;
    assert_contains(diff_of(job_of(5, before), job_of(5, after), &options),
                    "-6  rank 7, pid 3: a\n");
}

static void the_gate_judges_what_was_selected_and_warns_of_unlike_runs(void **state)
{
    (void)state;
    put_file(tree_of("main:0+1000[read:0+70 old:70+1]"), "before.ct");
    put_file(tree_of("main:0+1000[read:0+100]"), "after.ct");
    put_file(tree_of("main:0+500{ct.flags=1} @2.1.0 main:0+1"), "killed.ct");
    output_of("calltree diff before.ct after.ct --fail-above 5");
    outcome result = run("calltree diff before.ct after.ct --name read --fail-above 5");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.out, "Selected with --name read\n");
    assert_contains(result.err, "summed time grew by 42.86%");
    result = run("calltree diff before.ct after.ct --name old --fail-above 5");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "after.ct has no calls to judge");
    result = run("calltree diff before.ct killed.ct --fail-above 5");
    assert_contains(result.err, "before.ct has 1 and killed.ct has 2");
    assert_contains(result.err, "killed.ct may have been cut short");
}

static void a_selection_makes_up_no_time(void **state)
{
    (void)state;
    put_file(tree_of("main:0+1000[step:0+400[read:10+70] step:500+400[read:510+30]]"), "run.ct");
    assert_contains(output_of("calltree report run.ct --name read --format csv"),
                    "\nmain,0,100,0,");
    assert_null(strstr(output_of("calltree report run.ct --name read --flat"), "step"));
    assert_contains(output_of("calltree report run.ct --until 450 --flat --format csv"),
                    "\nmain,1,1000,200,");
    output_of("calltree convert run.ct --to timemory -o run.json");
    static const char *const sources[] = {"run.ct", "run.json"};
    for (size_t i = 0; i < CT_COUNT_OF(sources); i++) {
        const char *table =
            output_of("calltree report %s --name step --format timemory", sources[i]);
        assert_contains(table, "    0.0 |\n| >>> |_step");
        assert_contains(table, "   87.5 |\n|--");
    }
    assert_contains(output_of("calltree flamegraph run.ct --name read -o -"),
                    "Summed 100.00 us; selected with --name read<");
}

static const char bursts[] = "main:100+3000[read:600+1000{size=1001} read:2700+100{size=50}]";

static void intervals_share_time_and_sums_and_give_a_rate(void **state)
{
    (void)state;
    put_file(tree_of(bursts), "bursts.ct");
    assert_string_equal(
        output_of(
            "calltree report bursts.ct --every 1ms --sum size --format csv | cut -d, -f1-5,12-"),
        "name,start,calls,total,self,sum_size,rate_size\n"
        "main,0,1,1000,500,,\nread,0,1,500,500,500,500000.0\n"
        "main,1000,0,1000,500,,\nread,1000,0,500,500,501,501000.0\n"
        "main,2000,0,1000,900,,\nread,2000,1,100,100,50,50000.0\n");
    assert_contains(output_of("calltree report bursts.ct --every 1ms --sum size --by thread"),
                    "Start");
    put_file(tree_of("a:0+2000000"), "long.ct");
    assert_contains(run("calltree report long.ct --every 1us").err,
                    "more than 1000000 intervals of 1us");
    put_file(profile_of("samples", 0, "a:0+1"), "profile.ct");
    assert_contains(run("calltree report profile.ct --every 1").err, "a profile has no timeline");
    assert_contains(run("calltree report profile.ct --slowest 1").err, "no single calls");
}

static void self_time_keeps_its_interval_when_callees_are_left_out_or_aggregated(void **state)
{
    (void)state;
    put_file(tree_of("main:0+300[read:0+100 stat:200+0{ct.flags=2,ct.count=9,ct.length=60}]"),
             "run.ct");
    static const char *const selections[] = {"", "--name main"};
    for (size_t i = 0; i < CT_COUNT_OF(selections); i++) {
        assert_string_equal(
            output_of(
                "calltree report run.ct %s --every 100 --format csv | grep ^m | cut -d, -f2,5",
                selections[i]),
            "0,0\n100,100\n200,40\n");
    }
    assert_contains(run("calltree report run.ct --every 100 --weight ct.count").err, "try --sum");
}

static void a_selection_leaves_the_unit_of_the_job_as_it_is(void **state)
{
    (void)state;
    put_file(trace_of("us", 0, "a:10+5"), "coarse.ct");
    put_file(trace_of("ns", 0, "@2.2.0 b:1500+5000"), "fine.ct");
    output_of("calltree convert coarse.ct fine.ct -o both.ctz");
    static const char *const jobs[] = {"coarse.ct fine.ct --name a", "fine.ct coarse.ct --pid 1",
                                       "both.ctz --pid 1", "both.ctz --since 8us"};
    for (size_t i = 0; i < CT_COUNT_OF(jobs); i++) {
        const char *report = text_of("calltree report %s --format csv", jobs[i]);
        assert_contains(output_of("%s", report), "\na,1,5000,5000,");
        assert_contains(output_of("%s --slowest 1", report), "\na,8500,5000,");
        assert_contains(output_of("%s --every 10us", report), "\na,10000,0,3500,3500,");
        const char *info = output_of("calltree info %s --json", jobs[i]);
        assert_contains(info, "\"unit\": \"ns\",\n  \"processes\": 1,\n  \"threads\": 1,");
    }
}

static void the_tail_can_be_sorted_by_and_listed(void **state)
{
    (void)state;
    put_file(tree_of("a:7+1 a:8+1 a:9+90{file=\"x\",size=3} b:100+40 b:140+40"), "tail.ct");
    assert_string_equal(
        output_of("calltree report tail.ct --sort p50 --format csv | cut -d, -f1,9"),
        "name,p50\nb,40\na,1\n");
    assert_string_equal(output_of("calltree report tail.ct --sort mean --format csv | cut -c1"),
                        "n\nb\na\n");
    assert_contains(output_of("calltree report tail.ct --sort max --percentiles 99.9 --top 1"),
                    "Mean     p99.9       Max  Name\n92.00 us  92.00 us      3  53.5%  30.67 us  "
                    "90.00 us  90.00 us  a\n");
    assert_contains(output_of("calltree report tail.ct --slowest 2"),
                    "90.00 us   2.00 us        1       1  a  {\"file\": \"x\", \"size\": 3}\n"
                    "40.00 us  93.00 us        1       1  b\n");
    assert_contains(output_of("calltree report tail.ct --slowest 1 --format json"),
                    "\"tid\": 1, \"args\": {\"file\": \"x\", \"size\": 3}}");
    assert_contains(output_of("calltree print tail.ct --starts"), " 140    40.00 us  b\n");
}

static void callers_turn_a_diff_and_a_flame_graph_upside_down_too(void **state)
{
    (void)state;
    put_file(tree_of("main:0+100[load:0+10[read:0+10] save:10+5[read:10+5]]"), "a.ct");
    put_file(tree_of("main:0+107[load:0+10[read:0+10] save:10+12[read:10+12]]"), "b.ct");
    assert_contains(output_of("calltree diff a.ct b.ct --callers"),
                    "+140.0%            0      0  read > save > main\n");
    assert_contains(output_of("calltree flamegraph a.ct --callers -o -"),
                    "<title>read\n15.00 us (15.0%)");
    assert_string_equal(
        output_of(
            "calltree report a.ct --callers --name read --sum n --format csv | cut -d, -f1,3"),
        "name,total\nread,15\nload,10\nmain,10\nsave,5\nmain,5\n");
}

static void a_rate_is_over_the_time_that_the_run_and_the_window_cover(void **state)
{
    (void)state;
    put_file(tree_of("a:5+1000{size=1000} b:1005+250 @2.1.0 c:1300+205"), "run.ctz");
    static const char *const cases[][2] = {
        {"--every 600", "0,1000000.0\n600,666666.6666666666\n"},
        {"--every 2ms", "0,666666.6666666666\n"},
        {"--every 2ms --name a", "0,666666.6666666666\n"},
        {"--every 2ms --name a --until 1280", "0,781250.0\n"},
        {"--every 2ms --since 500 --until 9s", "0,500000.0\n"},
        {"--every 400 --since 700 --until 900", "400,1000000.0\n800,1000000.0\n"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        assert_string_equal(output_of("calltree report run.ctz %s --sum size --format csv | grep "
                                      "^a | sed 's/a,//;s/,.*,/,/'",
                                      cases[i][0]),
                            cases[i][1]);
    }
}

static void intervals_zoom_in_on_a_window(void **state)
{
    (void)state;
    put_file(tree_of("a:7+11000000"), "long.ct");
    const char *zoom = "calltree report long.ct --every 1us --since 10s --until 10.00001s";
    assert_string_equal(output_of("%s --format csv | sed 1d | wc -l", zoom), "10\n");
    assert_contains(output_of("%s", zoom), "\n10.000009 s  1.00 us  1.00 us      0  a\n");
    assert_contains(output_of("%s --format svg", zoom), "a\nfrom 10.000009 s: self 1.00 us");

    ct_tree *tree = load_file("long.ct");
    ct_tree *window = NULL;
    ct_selection asked = {.since = "10s", .until = "10.000002s", .clips = true};
    assert_ok(ct_select(tree, &asked, &window, NULL), NULL);
    ct_tree_free(tree);
    assert_contains(csv_of(window, (ct_report_options){.every = "1us"}), "\na,1,0,1,1,,,,,0,\n");
}

static void clipping_cuts_sums_and_leaves_single_calls_whole(void **state)
{
    (void)state;
    put_file(trace_of("ns", 0, "a:0+1500{ct.bytes=15}[b:1+1] a:1500+2000{ct.bytes=20}"), "run.ct");
    const char *window = "--since 1400 --until 1600 --clip";
    assert_contains(output_of("calltree report run.ct %s --slowest 2 --format csv", window),
                    "\na,0,1500,,,0,1,1,\"{\"\"ct.bytes\"\": 15}\"\n");
    const char *query = "--flat --percentiles 50 --sum ct.bytes --format csv | cut -d, -f2-7,9,12";
    const char *answer = "\n2,200,200,1500,1750.0,2000,1500,2\n";
    assert_contains(output_of("calltree report run.ct %s %s", window, query), answer);
    static const char *const stored[] = {"cut.ctz", "cut.json", "cut.pfw"};
    for (size_t i = 0; i < CT_COUNT_OF(stored); i++) {
        output_of("calltree convert run.ct %s -o %s", window, stored[i]);
        assert_contains(output_of("calltree report %s %s", stored[i], query), answer);
    }
    output_of("calltree convert run.ct --name a -o outer.json");
    assert_contains(output_of("calltree report outer.json --format csv"), "\na,2,3500,3499,");
}

static void the_callers_of_a_chosen_function_share_its_total_time(void **state)
{
    (void)state;
    put_file(tree_of("main:0+200[a:0+25[mid:0+25[leaf:0+20]] b:30+75[mid:30+75[mid:40+9]]]"),
             "run.ct");
    output_of("calltree convert run.ct --name '^mid$' -o mid.ct");
    static const char *const jobs[] = {"run.ct --name '^mid$'", "mid.ct"};
    for (size_t i = 0; i < CT_COUNT_OF(jobs); i++) {
        assert_string_equal(
            output_of("calltree report %s --callers --format csv | cut -d, -f1,3,4", jobs[i]),
            "name,total,self\nmid,100,80\nb,75,0\nmain,75,0\na,25,0\nmain,25,0\n"
            "mid,0,0\nb,0,0\nmain,0,0\n");
    }
    assert_contains(output_of("calltree report run.ct --name mid --callees --callers --format csv"),
                    "\nmid,3,80,80,");
    write_file("run.folded", ct_str("main;a;mid;leaf 25\nmain;b;mid;leaf 75\n"));
    assert_contains(output_of("calltree report run.folded --name '^mid$' --callers"),
                    "  100     0  100.0%  mid\n   75     0   75.0%    b\n");
}

static void a_selection_says_what_it_was_taken_to_mean(void **state)
{
    (void)state;
    put_file(trace_of("us", 0, "a:0+50{ret=0}"), "coarse.ct");
    put_file(trace_of("ns", 0, "a:0+50"), "fine.ct");
    assert_contains(output_of("calltree report coarse.ct fine.ct --since 1 --until 1ms"),
                    "Selected with --since 1ns --until 1ms\n");
    assert_contains(output_of("calltree diff coarse.ct fine.ct --min-duration 9"),
                    "--min-duration 9us against --min-duration 9ns\n");
    assert_contains(run("calltree report coarse.ct fine.ct --where ret=1 --where rte=0").err,
                    "has an arg \"rte\"");
    assert_null(strstr(run("calltree report coarse.ct fine.ct --where ret=1").err, "has an arg"));
}

static void a_window_of_a_packed_file_keeps_the_counters_of_blocks_that_it_skips(void **state)
{
    (void)state;
    put_file(tree_of("q:10+0{ct.flags=2,ct.counter=true,n=7}"), "counter.ctz");
    put_file(tree_of("@2.1.0 a:0+100 q:5+0{ct.flags=2,ct.counter=true,n=8}"), "calls.ctz");
    output_of("calltree convert counter.ctz calls.ctz --since 40 --until 60 -o window.json");
    const char *printed = output_of("calltree print window.json --args --starts");
    assert_contains(printed, "n=7");
    assert_contains(printed, "n=8");
}

static void a_flat_report_lists_async_spans_apart_from_calls(void **state)
{
    (void)state;
    const char *outline =
        "get:0+9[get:1+0{ct.flags=2,ct.length=100} get:2+0{ct.flags=2,ct.length=300}"
        " tick:3+0{ct.flags=2}] run:9+0{ct.flags=2,ct.length=500}";
    const char *table =
        report_of(tree_of(outline), &(ct_report_options){.flat = true, .busy = true});
    assert_contains(table, "summed 9.00 us over 1 thread, in 1 call.");
    assert_contains(table, "  9.00 us  9.00 us    9.00 us      1  100.0%  get\n"
                           "500.00 us  0.00 us  500.00 us      1          run (async)\n"
                           "400.00 us  0.00 us  301.00 us      2          get (async)\n");
    assert_contains(table, "1 mark takes no time");
    assert_null(strstr(report_of(tree_of(outline), NULL), "async"));
    put_file(tree_of("off:0+0{ct.flags=2,ct.length=5}"), "off.ct");
    assert_contains(output_of("calltree report off.ct --flat --rename 'off=context switch'"),
                    "1 mark takes no time");
    write_file("brief.json", ct_str("[{\"ph\":\"b\",\"name\":\"a\",\"id\":1,\"pid\":1,\"ts\":1},"
                                    "{\"ph\":\"e\",\"name\":\"a\",\"id\":1,\"pid\":1,\"ts\":1}]"));
    assert_contains(output_of("calltree report brief.json --flat --format csv"),
                    ",async\na,1,0,0,");
}

static void busy_time_joins_the_processes_of_a_rank_and_no_others(void **state)
{
    (void)state;
    put_file(job_of(10, "io:0+10 @2.1.0 io:5+10 work:20+5 @1.2.0 work:8+4 @3.1.0 io:0+10 "
                        "@4.1.0 io:0+7 @5.1.0 io:0+7 work:7+1"),
             "job.ct");
    static const char *const cases[][2] = {
        {"--flat --name io --busy", "io,39\n"},
        {"--flat --pid 2 --name io --outside work", "io,6\n"},
        {"--flat --pid 2 --exclude work --outside work --since 1", "io,6\n"},
        {"--flat --rank 10 --name io --busy --by process", "io,10\nio,10\n"},
        {"--group rank --outside work --sort name", "7,10\n10,11\nprocess 4,7\nprocess 5,7\n"},
        {"--group rank --busy --sort calls --top 1", "10,20\n"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        assert_string_equal(
            output_of("calltree report job.ct %s --format csv | sed 1d | cut -d, -f1,5",
                      cases[i][0]),
            cases[i][1]);
    }
    assert_contains(output_of("calltree report job.ct --group rank --every 9 --format csv"),
                    "\n7,9,0,1,1,");
    assert_contains(output_of("calltree report job.ct --group rank --every 9 --format svg"),
                    ">7\nfrom 9.00 us: self 1.00 us");
}

static void busy_time_spans_units_and_says_what_it_cannot_know(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){9, 1, 0}), CT_KEY_RANK,
                             ct_u64_value(7));
    record_outline(builder, "@9.1.0 io:2500+1000 io:4000+0{ct.flags=2,ct.count=3,ct.length=9}");
    put_file(finish_builder(builder), "fine.ct");
    put_file(job_of(5, "@3.1.0 io:1+2"), "coarse.ct");
    outcome result = run("calltree report coarse.ct fine.ct --flat --outside wrok --format csv");
    assert_contains(result.out, "\nio,5,3009,3009,2500,");
    assert_contains(result.err,
                    "aggregated records, which have no times of their own; there are 3");
    assert_contains(result.err, "no call matches --outside wrok");
    put_file(profile_of("us", 0, "a:0+1"), "profile.ct");
    assert_contains(run("calltree report profile.ct --flat --busy").err,
                    "a profile has no timeline");
    assert_contains(run("calltree diff fine.ct fine.ct --group rank").err, "--by process");
}

static void most_of_a_real_jobs_reading_is_hidden_behind_its_computing(void **state)
{
    (void)state;
    const char *report = text_of("calltree report '%s' --group category --format csv",
                                 shared_path("samples/dftracer/g4-dlio-resnet50.pfw.gz"));
    assert_contains(output_of("%s --busy", report), "\nPOSIX,71304,49836613,49836613,12076391,");
    assert_contains(output_of("%s --outside '^compute$'", report), ",49836613,981412,");
}

static void info_adds_up_what_the_recorders_lost(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "a:0+1 @2.1.0 a:0+1");
    for (uint32_t pid = 1; pid <= 2; pid++) {
        ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){pid, 1, 0}),
                                 "dropped_calls", ct_u64_value(pid));
    }
    put_file(finish_builder(builder), "lossy.ct");
    const char *json = output_of("calltree info lossy.ct --json");
    assert_contains(json, "\"dropped_calls\": 3,");
    assert_null(strstr(json, "clamped_times"));
}

static void options_that_do_not_go_together_are_refused(void **state)
{
    (void)state;
    static const char *const lines[] = {"--format svg",
                                        "--callers --flat",
                                        "--slowest 3 --flat",
                                        "--percentiles 101",
                                        "--percentiles 5,x",
                                        "--sort p",
                                        "--every 0s",
                                        "--format timemory --callers",
                                        "--busy",
                                        "--outside a --every 1s",
                                        "--group a --group b",
                                        "--name '\\d'"};
    for (size_t i = 0; i < CT_COUNT_OF(lines); i++) {
        assert_int_equal(run("calltree report absent %s", lines[i]).exit_status, 2);
    }
    static const double wrong[] = {-1};
    const ct_report_options options[] = {{.format = CT_REPORT_SVG},
                                         {.flat = true, .calls.callers = true},
                                         {.flat = true, .slowest = 1},
                                         {CT_REPORT_TIMEMORY, .calls.callers = true},
                                         {.percentiles = wrong, .percentile_count = 1},
                                         {.order = CT_SORT_PERCENTILE},
                                         {.every = "soon"},
                                         {.every = "0"},
                                         {.by_rank = true, .by_category = true},
                                         {.flat = true, .outside = {(const char *[]){"("}, 1}}};
    assert_ok(ct_check_report_options(NULL, NULL), NULL);
    assert_int_equal(ct_check_report_options(&options[0], NULL), CT_ERR_ARGUMENT);
    ct_tree *tree = tree_of(bursts);
    for (size_t i = 0; i < CT_COUNT_OF(options); i++) {
        assert_int_equal(ct_report(tree, "/dev/null", &options[i], NULL), CT_ERR_ARGUMENT);
    }
    ct_tree_free(tree);
}

static ct_status report_everything(const ct_allocator *allocator, void *context)
{
    static const double median[] = {50};
    const ct_report_options reports[] = {
        {.percentiles = median, .percentile_count = 1, .calls.callers = true},
        {.every = "1ms", .calls = {CT_BY_PROCESS, .sums = size_key, .sum_count = 1}},
        {CT_REPORT_SVG, .every = "1ms", .calls.by = CT_BY_PROCESS},
        {.slowest = 2},
        {.by_rank = true, .outside = {(const char *[]){"read"}, 1}},
    };
    ct_tree *tree = NULL;
    ct_status status = load_with(allocator, *(ct_string *)context, &tree);
    for (size_t i = 0; i < CT_COUNT_OF(reports) && status == CT_OK; i++) {
        status = ct_report(tree, "/dev/null", &reports[i], NULL);
    }
    if (status == CT_OK) {
        ct_diff_options options = {.report = {CT_REPORT_CSV, .calls = reports[1].calls}};
        status = ct_diff(tree, tree, "/dev/null", &options, NULL, NULL);
    }
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_string bytes =
        take_bytes(tree_of(text_of("%s @2.1.0 e:0+9{ct.flags=8}[main:0+1{ct.spine=0}]", bursts)));
    sweep_allocations(report_everything, &bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_held_as_text_count_and_other_values_are_counted_in_a_warning),
        cmocka_unit_test(aggregated_records_count_beside_timed_calls),
        cmocka_unit_test(aggregated_records_are_selected_by_their_start_and_their_mean),
        cmocka_unit_test(roots_that_overlap_get_a_warning_and_rounding_gets_none),
        cmocka_unit_test(a_rank_has_all_of_its_processes_and_a_process_without_one_is_no_rank),
        cmocka_unit_test(without_ranks_a_table_names_the_file_of_the_slowest_process),
        cmocka_unit_test(a_stored_selection_keeps_its_processes_in_their_positions),
        cmocka_unit_test(a_selection_of_processes_without_ranks_speaks_of_no_ranks),
        cmocka_unit_test(a_process_with_only_marks_takes_no_position),
        cmocka_unit_test(a_selection_that_empties_a_rank_leaves_the_others_in_their_bins),
        cmocka_unit_test(percentiles_of_many_calls_keep_three_digits),
        cmocka_unit_test(a_diff_matches_groups_by_rank_and_compares_sums),
        cmocka_unit_test(the_gate_judges_what_was_selected_and_warns_of_unlike_runs),
        cmocka_unit_test(a_selection_makes_up_no_time),
        cmocka_unit_test(intervals_share_time_and_sums_and_give_a_rate),
        cmocka_unit_test(self_time_keeps_its_interval_when_callees_are_left_out_or_aggregated),
        cmocka_unit_test(a_selection_leaves_the_unit_of_the_job_as_it_is),
        cmocka_unit_test(the_tail_can_be_sorted_by_and_listed),
        cmocka_unit_test(callers_turn_a_diff_and_a_flame_graph_upside_down_too),
        cmocka_unit_test(a_rate_is_over_the_time_that_the_run_and_the_window_cover),
        cmocka_unit_test(intervals_zoom_in_on_a_window),
        cmocka_unit_test(clipping_cuts_sums_and_leaves_single_calls_whole),
        cmocka_unit_test(the_callers_of_a_chosen_function_share_its_total_time),
        cmocka_unit_test(a_selection_says_what_it_was_taken_to_mean),
        cmocka_unit_test(a_window_of_a_packed_file_keeps_the_counters_of_blocks_that_it_skips),
        cmocka_unit_test(a_flat_report_lists_async_spans_apart_from_calls),
        cmocka_unit_test(busy_time_joins_the_processes_of_a_rank_and_no_others),
        cmocka_unit_test(busy_time_spans_units_and_says_what_it_cannot_know),
        cmocka_unit_test(most_of_a_real_jobs_reading_is_hidden_behind_its_computing),
        cmocka_unit_test(info_adds_up_what_the_recorders_lost),
        cmocka_unit_test(options_that_do_not_go_together_are_refused),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
