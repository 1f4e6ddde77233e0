/* Nothing in a directory counts twice, and no output destroys an input. */
#include "core/format/keys.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

/* A rank with two threads, of two calls and one. */
static void write_rank(const char *path, int pid)
{
    const char *text = "";
    static const int calls[][3] = {{1, 110, 20}, {1, 100, 50}, {2, 105, 7}};
    for (size_t i = 0; i < CT_COUNT_OF(calls); i++) {
        text =
            text_of("%s{\"id\":%zu,\"name\":\"f%zu\",\"cat\":\"c\",\"pid\":%d,\"tid\":%d,\"ts\":%d,"
                    "\"dur\":%d,\"ph\":\"X\",\"args\":{\"hostname\":\"n\",\"size\":5}}\n",
                    text, i, i, pid, calls[i][0], calls[i][1], calls[i][2]);
    }
    write_file(path, ct_str(text));
}

static void write_job(void)
{
    output_of("rm -rf d && mkdir d");
    write_rank("d/one.pfw", 1);
    write_rank("d/two.pfw", 2);
}

static const char *warnings_for(const char *arguments, int calls)
{
    outcome result = run("calltree info --json %s", arguments);
    assert_int_equal(result.exit_status, 0);
    assert_contains(result.out, text_of("\"calls\": %d,", calls));
    return result.err;
}

static void assert_refuses(const char *arguments, const char *message)
{
    outcome result = run("calltree %s", arguments);
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, message);
}

static void converting_into_the_directory_again_changes_nothing(void **state)
{
    (void)state;
    static const char *const outputs[] = {"all.ct", "z.ctz", "all.ct.gz", "all.json", "p.pfw.gz"};
    for (size_t i = 0; i < CT_COUNT_OF(outputs); i++) {
        write_job();
        output_of("calltree convert d -o d/%s && cp d/%s first", outputs[i], outputs[i]);
        output_of("calltree convert d -o d/%s && cmp d/%s first", outputs[i], outputs[i]);
        assert_contains(warnings_for("d", 6),
                        text_of("skipped d/%s: it repeats the calls of d/", outputs[i]));
    }
}

static void copies_and_links_count_once_and_are_named(void **state)
{
    (void)state;
    write_job();
    output_of(
        "gzip -k d/one.pfw && ln -s two.pfw d/latest.json && mkdir d/old && ln d/one.pfw d/old/x");
    const char *warnings = warnings_for("d", 6);
    assert_contains(warnings, "skipped d/one.pfw.gz: it repeats the calls of d/old/x\n");
    assert_contains(warnings, "skipped d/two.pfw: it repeats the calls of d/latest.json\n");
    warnings_for("d --since 12us --threads 3", 4);
    assert_string_equal(warnings_for("d/one.pfw d/one.pfw.gz", 6), "");
}

static void a_skipped_copy_in_a_finer_unit_does_not_stop_intervals(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d --unit ns -o d/all.ct");
    assert_contains(output_of("calltree report d --every 20us"),
                    "\n40.00 us  20.00 us  20.00 us      0 ");
}

static void a_selection_that_empties_the_finest_input_keeps_its_unit(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d/two.pfw --unit ns -o fine.ct");
    output_of("calltree convert d/one.pfw fine.ct --pid 1 -o chosen.ct");
    assert_contains(output_of("calltree info --json chosen.ct"), "\"duration_sum\": 77000,");
}

static void a_named_format_wins_over_the_extension_for_any_number_of_inputs(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d/one.pfw --to packed -o one.gz");
    output_of("calltree convert d --to packed -o both.gz");
    assert_memory_equal(read_file("one.gz").data, "\211CTZ", 4);
    assert_memory_equal(read_file("both.gz").data, "\211CTZ", 4);
}

static void a_copy_in_another_unit_or_without_args_yields_to_its_source(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d/one.pfw --unit ns --no-args -o d/a.ct");
    assert_contains(warnings_for("d", 6), "skipped d/a.ct: it repeats the calls of d/one.pfw\n");
    assert_contains(output_of("calltree report d --flat --sum size --format csv --name f2"), ",10");
}

static void a_merge_stands_for_its_sources_if_it_holds_more(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d -o d/all.ct && rm d/two.pfw");
    write_rank("d/three.pfw", 3);
    assert_contains(warnings_for("d", 9), "skipped d/one.pfw: it repeats the calls of d/all.ct\n");

    output_of("calltree convert d/one.pfw d/three.pfw -o d/b.ct && rm d/*.pfw");
    assert_refuses("convert d -o twice.ct", "d/b.ct and d/all.ct may hold the same calls");
    output_of("test ! -e twice.ct");
}

static void files_with_equal_times_and_different_args_both_count(void **state)
{
    (void)state;
    write_job();
    output_of("sed 's/size\":5/size\":6/' d/one.pfw >d/two.pfw");
    assert_string_equal(warnings_for("d", 6), "");
    output_of("calltree convert d/two.pfw -o d/two.ctz && rm d/two.pfw");
    assert_string_equal(warnings_for("d", 6), "");
    assert_contains(output_of("calltree report d --flat --sum size --format csv --name f2"), ",11");
}

static void selections_and_profiles_of_the_directory_yield_to_their_sources(void **state)
{
    (void)state;
    static const char *const options[] = {"--name f0", "--since 12us --until 20us --clip",
                                          "--pid 2", "--rename f=g"};
    static const char *const outputs[] = {"a.ctz", "a.json", "a.pfw", "a.pb.gz"};
    for (size_t i = 0; i < CT_COUNT_OF(options) * CT_COUNT_OF(outputs); i++) {
        const char *output = outputs[i % CT_COUNT_OF(outputs)];
        write_job();
        output_of("for i in 1 2; do calltree convert d %s -o d/%s || exit; done",
                  options[i / CT_COUNT_OF(outputs)], output);
        assert_contains(warnings_for("d", 6), text_of("skipped d/%s", output));
    }
    write_job();
    output_of("calltree convert d -o d/all.pb.gz");
    assert_contains(warnings_for("d", 6), "skipped d/all.pb.gz");
}

static void selections_without_their_source_count_unless_they_may_overlap(void **state)
{
    (void)state;
    write_job();
    output_of("rm -rf s && mkdir s && calltree convert d --until 20us --clip -o s/a.ct && "
              "calltree convert d --since 20us --clip -o s/b.ct");
    assert_contains(output_of("calltree info --json s"), "\"root_duration_sum\": 114,");
    output_of("calltree convert d --name f1 -o s/b.ct");
    assert_refuses("report s", "s/a.ct and s/b.ct may hold the same calls");
}

static void a_stored_part_of_a_thread_that_states_no_origin_is_refused(void **state)
{
    (void)state;
    write_job();
    output_of("sed -i 's/\"ts\":/&1700000000000/' d/one.pfw && grep f0 d/one.pfw >part.pfw && "
              "calltree convert part.pfw -o d/part.ct");
    assert_refuses("report d", "d/part.ct and d/one.pfw may hold the same calls");
}

static void a_rounded_copy_is_refused(void **state)
{
    (void)state;
    write_job();
    output_of("calltree convert d --unit ms -o d/all.ct");
    assert_refuses("report d", "d/all.ct and d/one.pfw may hold the same calls");
}

static void save_snapshot(const char *path, const char *outline, uint64_t identity)
{
    ct_builder *builder = new_builder();
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){1, 1, 0}),
                             CT_KEY_PROCESS_IDENTITY, ct_u64_value(identity));
    record_outline(builder, outline);
    ct_tree *tree = finish_builder(builder);
    save_file(tree, path);
    ct_tree_free(tree);
}

static void of_the_snapshots_of_one_process_only_the_latest_counts(void **state)
{
    (void)state;
    output_of("rm -rf d && mkdir d");
    save_snapshot("d/a.ctz", "main:5+10{ct.flags=1}[f:6+2]", 7);
    save_snapshot("d/b.ctz", "main:5+30{ct.flags=1}[f:6+2 f:20+2]", 7);
    assert_contains(warnings_for("d", 3), "skipped d/a.ctz: it repeats the calls of d/b.ctz");

    /* Another process with the same pid, and then a later stretch of the same one. */
    save_snapshot("d/a.ctz", "main:5+10{ct.flags=1}[f:6+2]", 8);
    assert_string_equal(warnings_for("d", 5), "");
    save_snapshot("d/a.ctz", "main:35+10[f:36+2]", 7);
    assert_string_equal(warnings_for("d", 5), "");

    /* A flight recorder's windows overlap. */
    save_snapshot("d/a.ctz", "main:18+30{ct.flags=1}[f:20+2 f:40+2]", 7);
    assert_refuses("report d", "d/b.ctz and d/a.ctz may hold the same calls");
}

static void equal_profiles_count_if_they_are_numbered_and_are_else_refused(void **state)
{
    (void)state;
    output_of("mkdir p && echo 'a;b 5' >p/0.folded && echo 'c;b 5' >p/1.folded && "
              "echo 'a;b 6' >p/2.folded && cp p/0.folded p/3.folded && gzip -k p/1.folded && "
              "ln -s 2.folded p/latest.folded");
    output_of("calltree convert p -o p/all.ctz && calltree convert p -o p/all.pb.gz");
    assert_contains(output_of("calltree info --json p"), "\"root_duration_sum\": 21,");
    output_of("cp p/1.folded p/old.folded");
    assert_refuses("info p", "p/old.folded and p/1.folded may hold the same calls");
    output_of("rm p/old.folded && calltree convert p -o p/all.folded");
    assert_refuses("info p", "p/all.folded and ");
}

static void wall_time_and_cpu_time_do_not_add_up(void **state)
{
    (void)state;
    const char *file = fixture_path("timemory-flat.json");
    output_of("mkdir t && cp '%s' t/wall.json && sed s/wall/cpu/g '%s' >t/cpu.json", file, file);
    assert_refuses("report t", "t/cpu.json and t/wall.json weigh different things");
    assert_string_equal(output_of("calltree report t --weight wall"),
                        output_of("calltree report t/wall.json --weight wall"));
}

static void a_linked_directory_is_read_once(void **state)
{
    (void)state;
    write_job();
    output_of("mkdir far && ln -s ../far d/near && ln -s ../far d/same && ln -s .. d/up && "
              "ln -s ../d far/back");
    write_rank("far/three.pfw", 3);
    write_rank("four.pfw", 4);
    const char *warnings = warnings_for("d", 9);
    assert_contains(warnings, "skipped d/same: ");
    assert_contains(warnings, "skipped d/up: ");
}

static void an_output_that_is_an_input_is_refused_by_any_name(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "report d/one.pfw -o d/one.pfw",
        "report d -o d/../d/one.pfw",
        "report soft -o hard",
        "report - -o d/one.pfw <d/one.pfw",
        "convert - -o d/one.pfw <d/one.pfw",
        "report d/one.pfw >>d/one.pfw",
        "diff d/two.pfw hard -o soft",
        "flamegraph d/two.pfw --base d -o soft",
        "convert d/one.pfw --to folded -o d/one.pfw",
        "convert d --to dftcgrp2 -o hard",
    };
    write_job();
    output_of("ln -s d/one.pfw soft && ln d/one.pfw hard && cp d/one.pfw saved");
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        outcome result = run("calltree %s", commands[i]);
        assert_int_equal(result.exit_status, 1);
        assert_contains(result.err, "which would be lost");
        output_of("cmp d/one.pfw saved && cmp hard saved");
    }
}

static void an_output_may_replace_an_input_only_if_it_keeps_everything(void **state)
{
    (void)state;
    static const char *const options[] = {"--pid 1",       "--name f2", "--no-args",
                                          "--weight size", "--unit ms", "--salvage"};
    write_job();
    output_of("calltree convert d -o job.ctz && cp job.ctz saved");
    for (size_t i = 0; i < CT_COUNT_OF(options); i++) {
        assert_refuses(text_of("convert job.ctz %s -o job.ctz", options[i]), "would be lost");
    }
    assert_refuses("convert d/one.pfw -o d/one.pfw", "would be lost");
    assert_refuses("convert d -o d/one.pfw", "would be lost");
    output_of("cmp job.ctz saved && mv job.ctz d && rm d/two.pfw");
    assert_refuses("convert d --pid 1 -o d/job.ctz", "would be lost");
    output_of("cmp d/job.ctz saved && calltree convert d/job.ctz --level 9 -o d/job.ctz");
    warnings_for("d/job.ctz", 6);
}

static void an_earlier_report_may_be_replaced(void **state)
{
    (void)state;
    write_job();
    for (int i = 0; i < 2; i++) {
        output_of("calltree report d -o d/report.txt && calltree flamegraph d -o d/flames.svg && "
                  "calltree report d --format csv -o d/r.csv && calltree report d --format json -o "
                  "d/r.json");
    }
    warnings_for("d", 6);
}

/* The second input is never read: its error would come first otherwise. */
static void an_output_that_cannot_be_made_is_refused_before_the_work(void **state)
{
    (void)state;
    static const char *const commands[] = {"convert", "report", "diff", "flamegraph"};
    write_job();
    write_file("cut.ct", ct_str("DFTCGRP2"));
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        outcome result = run("calltree %s d cut.ct -o missing/out.json", commands[i]);
        assert_int_equal(result.exit_status, 1);
        assert_contains(result.err, "missing/out.json: cannot create a file in its directory");
    }
}

static void damage_under_strict_leaves_the_old_output(void **state)
{
    (void)state;
    static const char *const commands[] = {"convert", "report", "flamegraph"};
    write_job();
    output_of("calltree convert d -o all.ct && head -c -20 all.ct >cut.ct && echo old >old.json");
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        outcome result = run("calltree %s cut.ct --salvage --strict -o old.json", commands[i]);
        assert_int_equal(result.exit_status, 1);
        assert_contains(result.err, "cut short");
        assert_string_equal(read_file("old.json").data, "old\n");
    }

    /* An overlap shows only as the calls are added up. */
    output_of("sed 's/\"dur\":20/\"dur\":90/' d/one.pfw >overlap.pfw");
    assert_refuses("report overlap.pfw --strict -o old.json", "overlap in time");
    assert_refuses("flamegraph overlap.pfw --strict -o old.json", "overlap in time");
    assert_refuses("diff d overlap.pfw --strict -o old.json", "overlap in time");
    assert_string_equal(read_file("old.json").data, "old\n");
}

static void a_file_on_standard_input_is_read_only_once(void **state)
{
    (void)state;
    static const char *const queries[] = {"", "--since 12us", "--slowest 2", "--every 20us"};
    static const char *const files[] = {"d/one.pfw", "one.ct", "one.ctz"};
    write_job();
    output_of("calltree convert d/one.pfw -o one.ct && calltree convert one.ct -o one.ctz");
    for (size_t i = 0; i < CT_COUNT_OF(queries); i++) {
        for (size_t k = 0; k < CT_COUNT_OF(files); k++) {
            const char *report = text_of("calltree report --format csv %s", queries[i]);
            assert_string_equal(output_of("%s - <%s", report, files[k]),
                                output_of("%s %s", report, files[k]));
            assert_string_equal(output_of("%s d/two.pfw /dev/fd/3 3<%s", report, files[k]),
                                output_of("%s d/two.pfw %s", report, files[k]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(converting_into_the_directory_again_changes_nothing),
        cmocka_unit_test(copies_and_links_count_once_and_are_named),
        cmocka_unit_test(a_skipped_copy_in_a_finer_unit_does_not_stop_intervals),
        cmocka_unit_test(a_selection_that_empties_the_finest_input_keeps_its_unit),
        cmocka_unit_test(a_named_format_wins_over_the_extension_for_any_number_of_inputs),
        cmocka_unit_test(a_copy_in_another_unit_or_without_args_yields_to_its_source),
        cmocka_unit_test(a_merge_stands_for_its_sources_if_it_holds_more),
        cmocka_unit_test(files_with_equal_times_and_different_args_both_count),
        cmocka_unit_test(selections_and_profiles_of_the_directory_yield_to_their_sources),
        cmocka_unit_test(selections_without_their_source_count_unless_they_may_overlap),
        cmocka_unit_test(a_stored_part_of_a_thread_that_states_no_origin_is_refused),
        cmocka_unit_test(a_rounded_copy_is_refused),
        cmocka_unit_test(of_the_snapshots_of_one_process_only_the_latest_counts),
        cmocka_unit_test(equal_profiles_count_if_they_are_numbered_and_are_else_refused),
        cmocka_unit_test(wall_time_and_cpu_time_do_not_add_up),
        cmocka_unit_test(a_linked_directory_is_read_once),
        cmocka_unit_test(an_output_that_is_an_input_is_refused_by_any_name),
        cmocka_unit_test(an_output_may_replace_an_input_only_if_it_keeps_everything),
        cmocka_unit_test(an_earlier_report_may_be_replaced),
        cmocka_unit_test(an_output_that_cannot_be_made_is_refused_before_the_work),
        cmocka_unit_test(damage_under_strict_leaves_the_old_output),
        cmocka_unit_test(a_file_on_standard_input_is_read_only_once),
    };
    return RUN_TESTS(tests);
}
