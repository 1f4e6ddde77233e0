/* Writing each format: what it holds, that it reads back, and that real consumers take it. */
#include "convert/convert.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/importing.h"
#include "support/profiler_files.h"
#include "support/random_tree.h"
#include "support/samples.h"

static const char awkward[] =
    "@1.1.0 main:0+100{n=-1,d=0.5,t=true}[z:0+0[y:0+0] a:0+50[b:0+50[c:50+0]] d:50+0 "
    "m:60+0{ct.flags=2,ct.length=5} e:70+30{ct.flags=1}] late:90+20[in:95+1] "
    "@1.0.0 zero:5+1{ct.flags=4} @4000000000.4000000000.0 wide:1+1";

static const char *outline_after(const ct_tree *tree, const char *format)
{
    return import_bytes(export_as(tree, format), (ct_import_options){.strict = true}).outline;
}

static void traces_come_back_with_their_calls_times_nesting_and_args(void **state)
{
    (void)state;
    ct_tree *tree = tree_of(awkward);
    const char *outline = outline_of(tree);
    assert_string_equal(outline_after(tree, "dftracer"), outline);
    const char *through_chrome = outline_after(tree, "chrome"); /* which renumbers a wide pid */
    size_t same = (size_t)(strstr(outline, "@4000000000") - outline);
    assert_memory_equal(through_chrome, outline, same);
    assert_contains(through_chrome + same, ".4000000000.0 wide:1+1");
    ct_tree_free(tree);

    for (uint64_t seed = 0; seed < 20; seed++) {
        tree = random_tree(seed, TREE_TIDY, 200);
        ct_tree *again = tree_from_bytes(export_as(tree, "dftracer"));
        assert_text(export_as(again, "folded"), export_as(tree, "folded").data);
        assert_int_equal(statistics_of(again).leaves, statistics_of(tree).leaves);
        ct_tree_free(again);
        ct_tree_free(tree);
    }
}

static void imported_files_come_back_with_their_units_and_origins(void **state)
{
    (void)state;
    const ct_string files[] = {
        busy_dftracer(), busy_chrome(), busy_pprof(),
        quoted("{'traceEvents':[{'ph':'X','ts':1712195495519703.772,'dur':1}]}")};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        imported first = import_bytes(files[i], (ct_import_options){0});
        ct_tree *tree = tree_from_bytes(files[i]);
        ct_string written = export_as(tree, first.format);
        imported second = import_bytes(written, (ct_import_options){.strict = true});
        assert_string_equal(second.outline, first.outline);
        assert_string_equal(second.unit, first.unit);
        assert_int_equal(second.origin, first.origin);
        assert_null(strstr(written.data, "1712195495519703.772"));
        ct_tree_free(tree);
    }
}

static ct_tree *tree_of_names(const char *const *names, size_t count)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 2, 0});
    for (size_t i = 0; i < count; i++) {
        ct_enter(recorder, ct_intern(recorder, ct_str(names[i])), 0, 10 * i);
        ct_leave(recorder, 10 * i + i + 1);
    }
    return finish_builder(builder);
}

static void names_stay_text_in_folded_stacks_and_in_csv(void **state)
{
    (void)state;
    static const char *const names[] = {"a;b\nc", "", "epoch 3", "#x", "=1+1", "\xff"};
    ct_tree *tree = tree_of_names(names, CT_COUNT_OF(names));
    assert_text(export_as(tree, "folded"),
                "(unnamed) 2\n_x 4\n=1+1 5\na:b\\nc 1\nepoch_3 3\n\\xff 6\n");
    assert_contains(export_as(tree, "csv").data, "\n0,1,2,5,0,1,'=1+1,,40,5,5,0,{}\n");
    ct_setting settings[] = {{"raw", NULL}, {"folded-threads", NULL}};
    ct_export_options options = {.format = "csv", .settings = settings, .setting_count = 2};
    assert_contains(export_with(tree, options).data, ",=1+1,");
    options.format = "folded";
    assert_contains(export_with(tree, options).data, "\nP1/T2;epoch_3 3\n");
    ct_tree_free(tree);
}

static void csv_has_one_row_for_each_call(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+9{s=\"x\"}[b:1+3{ct.flags=1} m:5+0{ct.flags=2}]");
    assert_text(export_as(tree, "csv"),
                "host,pid,tid,id,parent,depth,name,category,start,duration,self,flags,args\n"
                "0,1,1,1,0,1,a,,0,9,6,0,\"{\"\"s\"\":\"\"x\"\"}\"\n0,1,1,2,1,2,b,,1,3,3,1,{}\n");
    ct_setting marks = {"marks", NULL};
    ct_export_options options = {.format = "csv", .settings = &marks, .setting_count = 1};
    assert_contains(export_with(tree, options).data, "0,1,1,3,1,2,m,,5,0,0,2,{}\n");
    ct_tree_free(tree);
}

static void args_can_be_left_out(void **state)
{
    (void)state;
    static const char *const formats[] = {"chrome", "dftracer", "dftcgrp2", "dftracer-utils"};
    ct_tree *tree = tree_of("a:0+9{n=1}[b:1+3{n=2}]");
    for (size_t i = 0; i < CT_COUNT_OF(formats); i++) {
        ct_string bytes =
            export_with(tree, (ct_export_options){.format = formats[i], .omit_args = true});
        assert_string_equal(import_bytes(bytes, (ct_import_options){0}).outline, "a:0+9[b:1+3]");
    }
    ct_tree_free(tree);
}

static void without_args_a_file_keeps_its_flags_and_counts(void **state)
{
    (void)state;
    ct_tree *trees[] = {tree_of("a:0+9{n=1,ct.flags=1,ct.bytes=5}[b:1+3{n=2,ct.count=7,ct.max=1}]"),
                        profile_of("us", 0, "a:0+9{n=1,ct.self=4}")};
    const char *kept[] = {"a:0+9{ct.flags=1}[b:1+3{ct.count=7,ct.max=1}]", "a:0+9{ct.self=4}"};
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_string bytes =
            export_with(trees[i], (ct_export_options){.format = "packed", .omit_args = true});
        assert_string_equal(take_outline(load_bytes(bytes)), kept[i]);
        ct_tree_free(trees[i]);
    }
}

static void dftracer_utils_gets_microseconds_no_marks_and_unique_ids(void **state)
{
    (void)state;
    ct_tree *tree = tree_from_bytes(busy_chrome());
    ct_tree *plain = load_bytes(export_as(tree, "dftracer-utils"));
    assert_verifies(plain);
    assert_int_equal(ct_tree_metadata(plain).count, 0);
    assert_contains(outline_of(plain), "[inner:7+1] across:13+4 @1.4.0 Source:8+9{ct.flags=1,");
    assert_int_equal(statistics_of(plain).nodes, 4);
    assert_int_equal(node_with_id(ct_tree_thread(plain, 1), 4).level, 1);
    assert_reference_keeps(plain);
    ct_tree_free(plain);
    ct_tree_free(tree);
}

static void stacks_leave_summaries_out(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+9[b:1+3] @1.2.0 total:0+9{ct.flags=4}");
    assert_text(export_as(tree, "folded"), "a 6\na;b 3\n");
    assert_null(strstr(outline_after(tree, "pprof"), "total"));
    ct_tree_free(tree);
}

static void aggregated_records_count_in_every_format_that_adds_up(void **state)
{
    (void)state;
    static const char *const ways[] = {"folded",   "pprof",         "ark",
                                       "timemory", "timemory-tree", "ct --no-args"};
    for (size_t i = 0; i < CT_COUNT_OF(ways); i++) {
        output_of("calltree convert '%s' --unit ns --to %s -o out%zu",
                  fixture_path("dftracer/short-calls-aggregated.pfw"), ways[i], i);
        assert_string_equal(
            output_of("calltree report out%zu --flat --format csv | grep ^read, | cut -d, -f3", i),
            "407500000\n");
    }
    assert_null(strstr(read_file("out4").data, "\"tid\":[]"));
}

static void unselected_time_survives_events_in_any_unit(void **state)
{
    (void)state;
    static const char *const outlines[] = {"a:0+9000{ct.unselected=1500}",
                                           "a:0+9000{ct.unselected=2000} b:9001+1{ct.unselected=1}",
                                           "a:1+9000{ct.flags=8}[b:5+3000{ct.unselected=2000}]"};
    for (size_t i = 0; i < 2 * CT_COUNT_OF(outlines); i++) {
        const char *path = i % 2 ? "selected.json" : "selected.pfw";
        ct_tree *tree = trace_of("ns", 0, outlines[i / 2]);
        assert_ok(ct_export(tree, path, NULL, NULL), NULL);
        ct_tree_free(tree);
        assert_ok(ct_import(path, NULL, &tree, NULL), NULL);
        assert_string_equal(take_outline(tree), outlines[i / 2]);
    }
}

static void check_batches(ct_tree *tree)
{
    ct_thread_source source = ct_source_of_tree(tree);
    source.batch_size = 2;
    for (size_t i = 0; ct_format_at(i / 2); i++) {
        ct_export_options options = {.format = ct_format_at(i / 2)->name, .omit_args = i % 2};
        ct_bytes whole = {0};
        ct_bytes parted = {0};
        assert_int_equal(ct_export_source(&source, NULL, &parted, &options, NULL),
                         ct_export_memory(tree, &options, &whole, NULL));
        assert_same_bytes((ct_string){parted.data, parted.size},
                          (ct_string){whole.data, whole.size});
        ct_bytes_free(&whole);
        ct_bytes_free(&parted);
    }
    ct_tree_free(tree);
}

static void every_format_writes_the_same_whatever_the_batches(void **state)
{
    (void)state;
    check_batches(tree_of(awkward));
    check_batches(random_tree(3, TREE_TANGLED, 100));
    check_batches(trace_of("ps", 5, "a:0+9500[b:1+3499] @1.2.0 a:7+1500"));
    check_batches(aggregate_of(tree_of(awkward), &(ct_aggregate_options){.by = CT_BY_THREAD}));
    check_batches(tree_from_bytes(busy_pprof()));
    check_batches(tree_from_bytes(small_flat_profile()));
}

static void a_chain_too_deep_to_spell_out_is_refused(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(100000);
    ct_error error;
    static const char *const formats[] = {"folded", "pprof", "ark", "timemory"};
    for (size_t i = 0; i < CT_COUNT_OF(formats); i++) {
        ct_export_options options = {.format = formats[i]};
        assert_status(ct_export(tree, "deep", &options, &error), CT_ERR_LIMIT, &error);
        assert_contains(error.message, "--depth");
    }
    ct_tree *again = tree_from_bytes(export_as(tree, "chrome"));
    assert_int_equal(statistics_of(again).depth, 100000);
    ct_tree_free(again);
    ct_tree_free(tree);
}

static void strict_parsers_read_what_any_tree_becomes(void **state)
{
    (void)state;
    require_program("python3");
    const char *checks = "";
    for (uint64_t i = 0; i < 8; i++) {
        ct_tree *tree = i == 0   ? load_file(fixture_path("reference-edges.ct"))
                        : i == 1 ? tree_of(awkward)
                                 : random_tree(i, i % 2 ? TREE_WILD : TREE_TANGLED, 150);
        static const char *const extensions[] = {"json", "pfw", "csv", "folded"};
        for (size_t j = 0; j < CT_COUNT_OF(extensions); j++) {
            ct_error error;
            assert_ok(ct_export(tree, text_of("%d.%s", (int)i, extensions[j]), NULL, &error),
                      &error);
        }
        checks = text_of("%s %d %d", checks, (int)i, (int)statistics_of(tree).calls);
        ct_tree_free(tree);
    }
    output_of("python3 '%s' %s", source_path("tests/convert/check_exports.py"), checks);
}

static void go_tool_pprof_finds_the_right_totals(void **state)
{
    (void)state;
    require_program("go");
    write_file("in.pb", busy_pprof());
    ct_tree *tree = tree_of("main:0+100[f<int>(x):10+20 f<int>(x):40+5] @1.2.0 main:0+7");
    save_file(tree, "in.ct");
    ct_tree_free(tree);
    output_of("calltree convert in.ct -o trace.pb.gz && calltree convert in.pb -o again.pb.gz && "
              "calltree convert '%s' -o edges.pb.gz && gzip -t trace.pb.gz",
              fixture_path("reference-edges.ct"));

    const char *top = "HOME=\"$PWD\" go tool pprof -top -nodefraction=0";
    const char *times = output_of("%s -unit=us trace.pb.gz | tr -s ' '", top);
    assert_contains(times, "of 107us total");
    assert_contains(times, " 82us 76.64% 76.64% 107us 100% main\n");
    assert_contains(times, " 25us 23.36% f<int>(x)\n");
    assert_contains(output_of("%s -sample_index=calls -tagfocus='tid=^1$' trace.pb.gz", top),
                    "accounting for 3, 75.00% of 4 total");
    assert_contains(output_of("%s -tagfocus=phase=sort again.pb.gz", top),
                    "accounting for 20ns, 28.57% of 70ns total");
    assert_contains(output_of("%s edges.pb.gz", top), "Type: wall");
}

/* ---- Faults ---------------------------------------------------------------------------------- */

static ct_status import_and_export(const ct_allocator *allocator, void *context)
{
    const ct_string *file = context;
    ct_import_options options = {.load.allocator = allocator};
    ct_tree *tree = NULL;
    ct_status status = ct_import_memory(file->data, file->size, &options, &tree, NULL);
    for (size_t i = 0; ct_format_at(i) && status == CT_OK; i++) {
        ct_export_options export = {.format = ct_format_at(i)->name, .omit_args = i == 0};
        ct_bytes bytes = {0};
        if (ct_format_at(i)->can_export) {
            export.save.encoding = CT_ENCODING_PLAIN;
            status = ct_export_memory(tree, &export, &bytes, NULL);
        }
        status = status == CT_ERR_ARGUMENT ? CT_OK : status; /* it takes other trees only */
        ct_bytes_free(&bytes);
    }
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_in_any_format_leaks_nothing(void **state)
{
    (void)state;
    ct_string files[] = {busy_dftracer(), busy_chrome(), busy_folded(), busy_pprof(), busy_perf()};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        sweep_allocations(import_and_export, &files[i]);
    }
}

static ct_status convert_file(void *context, ct_error *error)
{
    ct_tree *tree = NULL;
    ct_status status = ct_import("in.json", NULL, &tree, error);
    if (status == CT_OK) {
        status = ct_export(tree, context, NULL, error);
    }
    ct_tree_free(tree);
    return status;
}

static void a_failed_read_or_write_is_reported_and_leaves_nothing(void **state)
{
    (void)state;
    write_file("in.json", busy_chrome());
    sweep_io_faults(&(io_sweep){.run = convert_file, .context = text_of("out.pfw.gz")});
    sweep_io_faults(&(io_sweep){.run = convert_file, .context = text_of("out.csv")});
}

static void without_args_events_keep_their_flags(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+9{ct.flags=1,n=1} total:20+9{ct.flags=4,n=2}");
    for (size_t i = 0; i < 2; i++) {
        ct_export_options options = {.format = i ? "chrome" : "dftracer", .omit_args = true};
        assert_string_equal(
            import_bytes(export_with(tree, options), (ct_import_options){0}).outline,
            "a:0+9{ct.flags=1} total:20+9{ct.flags=4}");
    }
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(traces_come_back_with_their_calls_times_nesting_and_args),
        cmocka_unit_test(imported_files_come_back_with_their_units_and_origins),
        cmocka_unit_test(names_stay_text_in_folded_stacks_and_in_csv),
        cmocka_unit_test(csv_has_one_row_for_each_call),
        cmocka_unit_test(args_can_be_left_out),
        cmocka_unit_test(without_args_a_file_keeps_its_flags_and_counts),
        cmocka_unit_test(dftracer_utils_gets_microseconds_no_marks_and_unique_ids),
        cmocka_unit_test(stacks_leave_summaries_out),
        cmocka_unit_test(aggregated_records_count_in_every_format_that_adds_up),
        cmocka_unit_test(unselected_time_survives_events_in_any_unit),
        cmocka_unit_test(every_format_writes_the_same_whatever_the_batches),
        cmocka_unit_test(a_chain_too_deep_to_spell_out_is_refused),
        cmocka_unit_test(strict_parsers_read_what_any_tree_becomes),
        cmocka_unit_test(go_tool_pprof_finds_the_right_totals),
        cmocka_unit_test(running_out_of_memory_in_any_format_leaks_nothing),
        cmocka_unit_test(a_failed_read_or_write_is_reported_and_leaves_nothing),
        cmocka_unit_test(without_args_events_keep_their_flags),
    };
    return RUN_TESTS(tests);
}
