/* Real files, against figures that an independent script took from them. Each sample folder's
 * README holds those figures as a table, and every row of it is checked. */
#include "core/base/value.h"
#include "support/importing.h"
#include "text/decimal.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 12
};

typedef struct row {
    const char *file;
    const char *cells[MOST_CELLS]; /* those after the file's */
    ct_tree *tree;
    ct_statistics statistics;
    const char *warnings;
} row;

static uint64_t scaled_cell(const row *sample, size_t index, unsigned places)
{
    ct_decimal number;
    uint64_t scaled = 0;
    assert_true(ct_parse_decimal(ct_str(sample->cells[index]), &number));
    assert_true(ct_decimal_scale(number, places, &scaled));
    return scaled;
}

static uint64_t cell(const row *sample, size_t index)
{
    return scaled_cell(sample, index, 0);
}

static void expect(const row *sample, const char *what, uint64_t actual, uint64_t expected)
{
    if (actual != expected) {
        fail_test("%s: %s is %" PRIu64 ", not %" PRIu64, sample->file, what, actual, expected);
    }
}

static ct_tree *import_sample(const char *path, const char *weight, heard *warnings)
{
    ct_import_options options = {.weight = weight, .load.warnings = listen_with(warnings)};
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_import(shared_path(text_of("samples/%s", path)), &options, &tree, &error), &error);
    return tree;
}

static void assert_survives_reference(const row *sample)
{
    resave_by_reference(sample->tree);
    ct_tree *resaved = load_file("theirs.ct");
    ct_statistics after = statistics_of(resaved);
    assert_verifies(resaved);
    assert_memory_equal(&after, &sample->statistics, sizeof after);
    ct_tree_free(resaved);
}

static void check_rows(const char *folder, size_t expected_rows, void (*check)(const row *sample))
{
    char *table =
        text_of("%s", read_file(shared_path(text_of("samples/%s/README.md", folder))).data);
    size_t count = 0;
    char *lines = NULL;
    for (char *line = strtok_r(table, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
        if (strncmp(line, "| `", 3) != 0 || strstr(line, "| - |")) {
            continue;
        }
        char *cells = NULL;
        row sample = {.file = strtok_r(line, "|` ", &cells)};
        for (size_t i = 0; i < MOST_CELLS; i++) {
            char *text = strtok_r(NULL, "|`", &cells);
            text = text && strcmp(text, " ") == 0 ? strtok_r(NULL, "|", &cells) : text;
            sample.cells[i] = text ? text_of("%.*s", (int)strlen(text) - 2, text + 1) : "";
        }
        heard warnings = {0};
        sample.tree = import_sample(text_of("%s/%s", folder, sample.file), NULL, &warnings);
        sample.statistics = statistics_of(sample.tree);
        sample.warnings = warnings.text ? warnings.text : "";
        assert_verifies(sample.tree);
        check(&sample);
        assert_survives_reference(&sample);
        ct_tree_free(sample.tree);
        count++;
    }
    assert_int_equal(count, expected_rows);
}

static void check_dftracer(const row *sample)
{
    const ct_statistics *found = &sample->statistics;
    if (strcmp(sample->file, "g0-dlio-no-ids.pfw") == 0) {
        /* We keep the lines with a stray comma, which the script drops; its notes give the sum. */
        expect(sample, "calls", found->calls, cell(sample, 0) + cell(sample, 6));
        expect(sample, "the sum", found->duration_sum.low, 9331388);
        assert_contains(sample->warnings, "accepted 258 records with a stray comma");
        return;
    }
    if (strcmp(sample->file, "g1-dlio-forked.pfw.gz") == 0) {
        /* The script counts the lines that forks wrote twice; its notes say how many they are. */
        expect(sample, "calls", found->calls, cell(sample, 0) - 4840);
        expect(sample, "threads", found->threads, cell(sample, 1));
        expect(sample, "the sum", found->duration_sum.low, 902585708);
        assert_contains(sample->warnings, "left out 4840 repeats");
        return;
    }
    expect(sample, "calls", found->calls, cell(sample, 0));
    expect(sample, "threads", found->threads, cell(sample, 1));
    expect(sample, "the sum", found->duration_sum.low, cell(sample, 2));
    expect(sample, "roots", found->roots, cell(sample, 3));
    expect(sample, "the depth", found->depth, cell(sample, 4));
    expect(sample, "bad lines", strstr(sample->warnings, "costs 1 record") != NULL,
           cell(sample, 6));
    assert_null(strstr(sample->warnings, "damaged"));
}

static void every_dftracer_sample_has_its_figures(void **state)
{
    (void)state;
    check_rows("dftracer", 15, check_dftracer);
}

static void g0_without_its_repaired_lines_has_the_scripts_figures(void **state)
{
    (void)state;
    const char *info = output_of("grep -v ',}' '%s' | calltree info --json -",
                                 shared_path("samples/dftracer/g0-dlio-no-ids.pfw"));
    assert_contains(info, "\"calls\": 446,");
    assert_contains(info, "\"threads\": 13,");
    assert_contains(info, "\"duration_sum\": 1992217,");
}

/* We keep more than the script: calls that never ended, and clang 19's Source pairs. */
static void check_chrome(const row *sample)
{
    bool has_source_pairs = strcmp(sample->file, "clang19-cxx.json") == 0;
    uint64_t calls = 0;
    uint64_t threads = 0;
    uint64_t sum = 0;
    for (size_t i = 0; i < ct_tree_thread_count(sample->tree); i++) {
        uint64_t calls_before = calls;
        ct_node node;
        for (size_t j = 0; ct_thread_node(ct_tree_thread(sample->tree, i), j, &node); j++) {
            if (!(node.flags & (CT_MARK | CT_UNFINISHED)) &&
                !ct_string_is(node.category, "Source")) {
                calls++;
                sum += node.duration;
            }
        }
        threads += calls > calls_before;
    }
    bool is_nanoseconds = ct_string_is(ct_tree_measure(sample->tree).unit, "ns");
    uint64_t unfinished = cell(sample, 5) + cell(sample, 6);
    expect(sample, "calls", calls, cell(sample, 1) + cell(sample, 2));
    expect(sample, "threads", threads, cell(sample, 3));
    /* The script leaves a begin that ties with its own end open for 8 us, and calls the end stray.
     */
    bool has_early_end = strcmp(sample->file, "edge/zero-duration-events.json") == 0;
    expect(sample, "the sum", sum + (has_early_end ? 8 : 0),
           scaled_cell(sample, 4, is_nanoseconds ? 3 : 0));
    expect(sample, "unfinished", sample->statistics.unfinished, unfinished);
    expect(sample, "pairs", sample->statistics.calls - calls - unfinished,
           has_source_pairs ? 78 : 0);
    if (cell(sample, 7) > 0 && !has_early_end) {
        assert_contains(sample->warnings, text_of("skipped %s end", sample->cells[7]));
    }
}

static void every_chrome_sample_has_its_figures(void **state)
{
    (void)state;
    check_rows("chrome", 20, check_chrome);
}

static void check_folded(const row *sample)
{
    const ct_statistics *found = &sample->statistics;
    uint64_t stacks = 0;
    for (const char *at = export_as(sample->tree, "folded").data; *at; at++) {
        stacks += *at == '\n';
    }
    expect(sample, "stacks", stacks, cell(sample, 1));
    expect(sample, "nodes", found->nodes, cell(sample, 2));
    expect(sample, "the depth", found->depth, cell(sample, 3));
    expect(sample, "the sum", found->root_duration_sum.low,
           scaled_cell(sample, 4, ct_tree_measure(sample->tree).scale));
    const char *skipped = strstr(sample->warnings, "skipped ");
    expect(sample, "skipped", skipped ? strtoull(skipped + 8, NULL, 10) : 0, cell(sample, 5));
}

static void every_folded_sample_has_its_figures(void **state)
{
    (void)state;
    check_rows("folded", 11, check_folded);
}

/* The last cell reads "samples/count = 181; cpu/nanoseconds = 1810000000". */
static void check_pprof(const row *sample)
{
    expect(sample, "the depth", sample->statistics.depth, cell(sample, 4));
    uint64_t total = 0;
    char *rest = NULL;
    for (char *column = strtok_r(text_of("%s", sample->cells[5]), "/", &rest); column;
         column = strtok_r(NULL, "/; ", &rest)) {
        total = strtoull(strchr(rest, '=') + 1, &rest, 10);
        ct_tree *chosen = import_sample(text_of("pprof/%s", sample->file), column, &(heard){0});
        expect(sample, column, statistics_of(chosen).root_duration_sum.low, total);
        ct_tree_free(chosen);

        /* The other columns last through a file of ours. */
        save_file(sample->tree, "saved.ct");
        assert_contains(output_of("calltree info --json --weight %s saved.ct", column),
                        text_of("\"root_duration_sum\": %" PRIu64 ",", total));
    }
    expect(sample, "the last column", sample->statistics.root_duration_sum.low, total);
}

static void every_pprof_sample_has_its_figures(void **state)
{
    (void)state;
    check_rows("pprof", 4, check_pprof);
    outcome legacy =
        run("calltree info '%s'", shared_path("samples/pprof/legacy-not-protobuf.cpu"));
    assert_int_equal(legacy.exit_status, 1);
    assert_contains(legacy.err, "a legacy CPU profile");
}

/* An import assigns ids of its own, so the tracer's are first copied into an arg. */
static void every_parent_is_the_one_that_p_idx_names(void **state)
{
    (void)state;
    const char *path = shared_path("samples/dftracer/g4-one-thread.pfw");
    ct_tree *tree = tree_from_bytes(ct_str(output_of(
        "sed -E 's/^\\{\"id\":([0-9]+)(.*\"args\":\\{)/{\"id\":\\1\\2\"own_id\":\\1,/' '%s'",
        path)));
    const ct_thread *thread = ct_tree_thread(tree, 0);
    assert_int_equal(ct_thread_node_count(thread), 169);
    ct_node node;
    for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
        ct_value named;
        ct_value actual = ct_i64_value(-1);
        assert_true(ct_node_find_arg(&node, ct_str("p_idx"), &named));
        if (node.parent_id != 0) {
            ct_node parent = node_with_id(thread, node.parent_id);
            assert_true(ct_node_find_arg(&parent, ct_str("own_id"), &actual));
        }
        assert_true(ct_value_equal(&named, &actual));
    }
    ct_tree_free(tree);

    /* The same calls without levels. Ids are left out, since that file has marks too. */
    const char *shape = "--to csv -o - | cut -d, -f6-11";
    const char *converted = shared_path("samples/dftracer/g5-converted.pfw");
    const char *aggregated = "1a1,lseek,POSIX,1798196415000000,7,7";
    assert_string_equal(output_of("calltree convert '%s' %s", converted, shape),
                        output_of("calltree convert '%s' %s | sed %s", path, shape, aggregated));
}

static const char *top_row(const char *path, const char *options)
{
    return output_of("calltree report --flat --format csv %s '%s' | sed -n 2p", options,
                     shared_path(text_of("samples/%s", path)));
}

static void summaries_stay_out_of_reports_and_aggregates_can_come_in(void **state)
{
    (void)state;
    assert_contains(top_row("chrome/clang14-cxx.json", "--sort total"), "ExecuteCompiler");
    assert_null(strstr(top_row("chrome/clang19-cxx.json", "--sort total"), "Total"));
    assert_null(strstr(top_row("chrome/pytorch-alexnet.json.gz", "--sort self"), "Profiler"));
    assert_contains(top_row("dftracer/g4-aggregated.pfw", "--weight dur_sum --name '^run$'"),
                    "7488");
    assert_contains(
        run("calltree info '%s'", shared_path("samples/dftracer/g4-aggregated.pfw")).err,
        "167 aggregated records");
}

static void reads_and_writes_give_their_bytes(void **state)
{
    (void)state;
    assert_contains(top_row("dftracer/g1-dlio-forked.pfw.gz", "--sum ct.bytes --name '^read$'"),
                    ",21455286649\n");
    assert_contains(top_row("dftracer/g1-dlio-forked.pfw.gz", "--name '_train$'"), "._train,5,");
    assert_contains(top_row("dftracer/g1-posix-strings.pfw", "--sum ct.bytes --group category"),
                    ",134348800\n");
}

static void a_report_of_uftraces_dump_agrees_with_its_own(void **state)
{
    (void)state;
    require_program("uftrace");
    require_program("python3");
    require_program("cc");
    write_file("fib.c", ct_str("int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
                               "int twice(int n) { return fib(n) + fib(n + 1); }\n"
                               "int main(void) { return twice(6) + twice(3) != 26; }\n"));
    output_of("cc -pg fib.c -o fib && uftrace record --no-event --no-libcall ./fib && "
              "uftrace dump --chrome >dump.json && uftrace report --no-pager >theirs.txt && "
              "calltree report --flat --format csv dump.json >ours.csv && "
              "python3 '%s' theirs.txt ours.csv",
              source_path("tests/convert/compare_uftrace.py"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_dftracer_sample_has_its_figures),
        cmocka_unit_test(g0_without_its_repaired_lines_has_the_scripts_figures),
        cmocka_unit_test(every_chrome_sample_has_its_figures),
        cmocka_unit_test(every_folded_sample_has_its_figures),
        cmocka_unit_test(every_pprof_sample_has_its_figures),
        cmocka_unit_test(every_parent_is_the_one_that_p_idx_names),
        cmocka_unit_test(summaries_stay_out_of_reports_and_aggregates_can_come_in),
        cmocka_unit_test(reads_and_writes_give_their_bytes),
        cmocka_unit_test(a_report_of_uftraces_dump_agrees_with_its_own),
    };
    return RUN_TESTS(tests);
}
