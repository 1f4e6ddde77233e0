/* Several inputs, directories, parts, reading ahead and progress; and the command around them. */
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/importing.h"

#include <calltree/job.h>
#include <stdio.h>

#define HOST "{'name':'HH','cat':'dftracer','pid':1,'ph':'M','args':{'name':'n','value':'h'}}\n"
#define CALL(name, start, duration, args)                                                          \
    "{'name':'" name "','pid':1,'ph':'X','ts':" #start ",'dur':" #duration                         \
    ",'args':{'hhash':'h'" args "}}\n"

static void write_job(void)
{
    output_of("rm -rf job && mkdir -p job/ranks && echo 'loss at epoch 1' >job/log.txt && "
              ": >job/killed.pfw && : >job/.hidden");
    write_file("job/host-9.pfw",
               quoted(HOST CALL("start", 0, 0, "") CALL("read", 2, 1, ",'fhash':'f'")));
    write_file("job/host-10.pfw",
               quoted("{'name':'FH','ph':'M','args':{'name':'a','value':'f'}}\nbroken\n" CALL(
                   "main", 1, 5, "")));
    write_file("job/ranks/1.pfw", quoted(HOST CALL("start", 0, 0, "") CALL("one", 1, 1, "")));
    write_file("job/ranks/2.pfw", quoted(HOST CALL("start", 0, 0, "") CALL("two", 1, 1, "")));
}

static void a_directory_is_its_traces_and_a_hosts_parts_are_one(void **state)
{
    (void)state;
    write_job();
    heard warnings = {0};
    ct_import_options options = {.load = {.threads = 3, .warnings = listen_with(&warnings)}};
    ct_inputs *inputs = NULL;
    assert_ok(ct_inputs_list(&(const char *){"job"}, 1, &options, &inputs, NULL), NULL);
    assert_int_equal(ct_inputs_count(inputs), 5);
    assert_string_equal(ct_inputs_path(inputs, 0), "job/host-9.pfw");
    assert_int_equal(ct_inputs_size(inputs, 0),
                     read_file("job/host-9.pfw").size + read_file("job/host-10.pfw").size);

    ct_tree *tree = NULL;
    assert_ok(ct_inputs_import(inputs, 0, 5, &options, &tree, NULL), NULL);
    assert_int_equal(ct_tree_thread_count(tree), 3);
    assert_contains(outline_of(tree),
                    quoted("main:1+5{hostname='n'}[read:2+1{hostname='n',fname='a'}]").data);
    assert_contains(warnings.text, "job/host-10.pfw: skipped 1 damaged record, at line 2");
    assert_contains(warnings.text, "skipped job/killed.pfw: the file is empty");
    assert_contains(warnings.text, "skipped job/log.txt: the file seems to be text");
    ct_tree_free(tree);

    assert_ok(ct_inputs_import(inputs, 1, 2, NULL, &tree, NULL), NULL);
    assert_int_equal(ct_tree_thread_count(tree), 0);
    ct_tree_free(tree);
    assert_status(ct_inputs_import(inputs, 4, 2, NULL, &tree, NULL), CT_ERR_ARGUMENT, NULL);
    ct_inputs_free(inputs);
}

static void a_rank_killed_before_its_first_call_costs_only_itself(void **state)
{
    (void)state;
    write_file("whole.pfw", quoted(CALL("main", 1, 5, "")));
    output_of("printf '[\\n' >a.pfw; printf '[\\n{\"id\":1,\"na' >b.pfw; "
              "gzip -c whole.pfw >whole.gz && head -c 14 whole.gz >c.pfw.gz && rm whole.gz");
    outcome result = run("calltree info --json a.pfw b.pfw c.pfw.gz whole.pfw");
    assert_contains(result.out, "\"calls\": 1,");
    assert_contains(result.err, "skipped a.pfw");
    assert_contains(result.err, "skipped b.pfw");
    assert_contains(result.err, "skipped c.pfw.gz");
    assert_int_equal(run("calltree info --strict b.pfw whole.pfw").exit_status, 1);
}

static ct_status import_job(const ct_allocator *allocator, void *context)
{
    ct_import_options options = {.load.allocator = allocator};
    ct_inputs *inputs = NULL;
    ct_tree *tree = NULL;
    ct_status status = ct_inputs_list(&(const char *){context}, 1, &options, &inputs, NULL);
    if (status == CT_OK) {
        status = ct_inputs_import(inputs, 0, ct_inputs_count(inputs), &options, &tree, NULL);
    }
    ct_tree_free(tree);
    ct_inputs_free(inputs);
    return status;
}

static void running_out_of_memory_in_a_directory_leaks_nothing(void **state)
{
    (void)state;
    write_job();
    output_of("rm job/ranks/2.pfw");
    sweep_allocations(import_job, text_of("job"));
}

/* It fills the blocks of a reader that runs ahead more than once. */
static void write_long_trace(void)
{
    FILE *file = fopen("long.pfw", "w");
    assert_non_null(file);
    for (int i = 0; i < 3000; i++) {
        fprintf(file, "{\"name\":\"f\",\"ph\":\"X\",\"ts\":%d,\"dur\":1}%1000s\n", i, "");
    }
    assert_int_equal(fclose(file), 0);
    output_of("gzip -1c long.pfw >long.gz && head -c -2000 long.gz >cut.gz");
}

static ct_tree *import_on(const char *path, unsigned threads)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_import(path, &(ct_import_options){.load.threads = threads}, &tree, &error),
              &error);
    return tree;
}

static void reading_ahead_changes_nothing(void **state)
{
    (void)state;
    write_long_trace();
    static const char *const paths[] = {"long.pfw", "long.gz", "cut.gz"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        ct_tree *alone = import_on(paths[i], 1);
        ct_tree *helped = import_on(paths[i], 2);
        assert_true(are_same_trees(alone, helped));
        assert_in_range(statistics_of(alone).calls, i < 2 ? 3000 : 2000, i < 2 ? 3000 : 2999);
        ct_tree_free(helped);
        ct_tree_free(alone);
    }
}

typedef struct watcher {
    uint64_t patience;
    uint64_t done;
    uint64_t total;
} watcher;

static bool watch(void *context, uint64_t done, uint64_t total)
{
    watcher *seen = context;
    seen->done = done;
    seen->total = total;
    return done < seen->patience;
}

static void progress_reaches_the_total_and_can_cancel(void **state)
{
    (void)state;
    write_long_trace();
    watcher seen = {.patience = 1000000};
    ct_import_options options = {.load.threads = 2, .progress = {watch, &seen}};
    ct_tree *tree = NULL;
    assert_status(ct_import("long.pfw", &options, &tree, NULL), CT_ERR_CANCELLED, NULL);
    assert_null(tree);
    assert_true(seen.done < seen.total);
    seen.patience = UINT64_MAX;
    assert_ok(ct_import("long.pfw", &options, &tree, NULL), NULL);
    assert_int_equal(seen.done, read_file("long.pfw").size);
    assert_int_equal(seen.total, seen.done);

    seen.patience = 0;
    ct_export_options export = {.progress = {watch, &seen}};
    assert_status(ct_export(tree, "never.json", &export, NULL), CT_ERR_CANCELLED, NULL);
    assert_int_equal(seen.total, 3000);
    output_of("test ! -e never.json");
    ct_tree_free(tree);
}

static void saving_a_job_reports_progress_and_can_be_cancelled(void **state)
{
    (void)state;
    static const char *const outputs[] = {"out.ct", "out.ct.gz", "out.ctz"};
    static const char *const paths[] = {"long.ct", "long.ct"};
    write_long_trace();
    output_of("calltree convert long.pfw -o long.ct");
    for (size_t count = 1; count <= CT_COUNT_OF(paths); count++) {
        ct_inputs *inputs = NULL;
        assert_ok(ct_inputs_list(paths, count, NULL, &inputs, NULL), NULL);
        for (size_t i = 0; i < CT_COUNT_OF(outputs); i++) {
            watcher seen = {0};
            ct_export_options export = {.progress = {watch, &seen}};
            assert_status(ct_job_export(inputs, NULL, outputs[i], &export, NULL), CT_ERR_CANCELLED,
                          NULL);
            assert_true(seen.done > 0);
            output_of("test ! -e %s", outputs[i]);
        }
        ct_inputs_free(inputs);
    }
}

static void a_query_stays_exact_whatever_unit_the_options_name(void **state)
{
    (void)state;
    write_long_trace();
    ct_inputs *inputs = NULL;
    assert_ok(ct_inputs_list(&(const char *){"long.pfw"}, 1, NULL, &inputs, NULL), NULL);
    ct_report_options csv = {.format = CT_REPORT_CSV};
    assert_ok(ct_job_report(inputs, NULL, "exact.csv", &csv, NULL), NULL);
    assert_ok(ct_job_report(inputs, &(ct_job_options){.unit = "ms"}, "ms.csv", &csv, NULL), NULL);
    output_of("cmp exact.csv ms.csv");
    ct_inputs_free(inputs);
}

static void the_command_shows_progress_on_a_terminal_only(void **state)
{
    (void)state;
    require_program("script");
    write_long_trace();
    const char *slow =
        "(head -c 99999 long.pfw; sleep 2; tail -c +100000 long.pfw) | calltree verify -";
    outcome both = run("script -qec '%s' /dev/null & (%s); wait", slow, slow);
    assert_contains(both.out, "\rreading: ");
    assert_string_equal(both.err, "");
}

static void the_command_reads_any_format_from_anywhere_and_names_it(void **state)
{
    (void)state;
    write_file("misleading.ct", busy_chrome());
    static const char *const cases[][2] = {
        {"a.ct", "dftcgrp2"},    {"a.ct.gz", "dftcgrp2"}, {"a.ctz", "packed"},
        {"a.json.gz", "chrome"}, {"a.pfw", "dftracer"},   {"a.folded", "folded"},
        {"a.pb.gz", "pprof"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        const char *path = cases[i][0];
        assert_contains(output_of("calltree convert misleading.ct -o %s --level 1 && "
                                  "cat %s | calltree info --json -",
                                  path, path),
                        text_of("\"format\": \"%s\"", cases[i][1]));
    }
    assert_contains(output_of("calltree info --json a.pfw a.ct --map"), "\"format\": \"mixed\"");
    assert_contains(output_of("calltree convert a.ct --unit us --to pfw -o - | calltree info -"),
                    "Unit          us");
    assert_contains(output_of("head -c -3 a.ct | gzip | calltree info --salvage -"), "dftcgrp2");
    assert_int_equal(run("calltree info a.pfw --from pprof").exit_status, 1);

    static const char *const misuses[] = {"-o a.txt", "-o b.ct --to svg", "-o b.ct --from csv",
                                          "-o b.ct --level 0", "-o b.ct --unit days"};
    for (size_t i = 0; i < CT_COUNT_OF(misuses); i++) {
        assert_int_equal(run("calltree convert a.ct %s", misuses[i]).exit_status, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_directory_is_its_traces_and_a_hosts_parts_are_one),
        cmocka_unit_test(a_rank_killed_before_its_first_call_costs_only_itself),
        cmocka_unit_test(running_out_of_memory_in_a_directory_leaks_nothing),
        cmocka_unit_test(reading_ahead_changes_nothing),
        cmocka_unit_test(progress_reaches_the_total_and_can_cancel),
        cmocka_unit_test(saving_a_job_reports_progress_and_can_be_cancelled),
        cmocka_unit_test(a_query_stays_exact_whatever_unit_the_options_name),
        cmocka_unit_test(the_command_shows_progress_on_a_terminal_only),
        cmocka_unit_test(the_command_reads_any_format_from_anywhere_and_names_it),
    };
    return RUN_TESTS(tests);
}
