/* Files that timemory wrote: their known figures, their text tables, and writing them again. */
#include "convert/timemory_files.h"
#include "support/places.h"
#include "support/shell.h"

#include <calltree/analyze.h>
#include <math.h>
#include <stdlib.h>

typedef struct sample {
    const char *name;
    uint64_t processes;
    uint64_t threads;
    uint64_t lists; /* 0 if there is only a tree file */
    uint64_t rows;
    uint64_t laps;
    uint64_t nodes;
    uint64_t tree_laps;
    uint64_t total;
    const char *grouping; /* the options that stand for timemory's settings */
} sample;

static const sample samples[] = {
    {"threads-collapsed", 1, 4, 1, 13, 27, 13, 18, 29687767, ""},
    {"threads-12", 1, 12, 1, 43, 58, 13, 18, 43020907, ""},
    {"v3.2.3-no-stats", 1, 4, 1, 13, 27, 13, 18, 17968248, ""},
    {"pair-valued", 1, 1, 1, 3, 4, 3, 4, 6020000, ""},
    {"ranks-2-threads", 2, 1, 2, 7, 10, 7, 10, 3566423, "--by thread"},
    {"ranks-3-collapsed", 3, 1, 1, 4, 14, 10, 14, 5010939, ""},
    {"ranks-10-nodes-4", 10, 1, 10, 35, 50, 35, 50, 17896949, "--by process --bins 4"},
    {"ranks-10-nodes-4-collapsed", 10, 1, 4, 16, 50, 35, 50, 17958839, "--bins 4"},
    {"hatchet-wall", 2, 3, 0, 0, 140, 28, 70, 113816802493, ""},
};

static const char *path_of(const char *name, const char *ending)
{
    return shared_path(text_of("samples/timemory/%s%s", name, ending));
}

static const char *text_in(const char *name, const char *ending)
{
    return read_file(path_of(name, ending)).data;
}

static ct_tree *tree_in(const char *name, const char *ending)
{
    return timemory_tree(text_in(name, ending), (ct_import_options){.strict = true});
}

static bool is_named(const sample *one, const char *name)
{
    return strcmp(one->name, name) == 0;
}

static bool is_out_of_order(const sample *one)
{
    return is_named(one, "ranks-3-collapsed") || is_named(one, "ranks-10-nodes-4-collapsed");
}

/* ---- Figures --------------------------------------------------------------------------------- */

/* Of the arg `key`, or where a node lacks that, of its count. */
static uint64_t sum_of(const ct_tree *tree, const char *key)
{
    uint64_t sum = 0;
    ct_node node;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        for (size_t j = 0; ct_thread_node(ct_tree_thread(tree, i), j, &node); j++) {
            ct_value value;
            assert_true(ct_node_find_arg(&node, ct_str(key), &value) ||
                        ct_node_find_arg(&node, ct_str(CT_ARG_COUNT), &value));
            sum += value.as.u64;
        }
    }
    return sum;
}

static void assert_figures(const ct_tree *tree, const sample *one, uint64_t lists, uint64_t nodes)
{
    ct_statistics statistics;
    assert_ok(ct_tree_statistics(tree, &statistics, NULL), NULL);
    assert_int_equal(statistics.threads, lists);
    assert_int_equal(statistics.nodes, nodes);
    assert_int_equal(statistics.root_duration_sum.low, one->total);
    ct_metadata metadata = ct_tree_metadata(tree);
    assert_int_equal(ct_metadata_find(metadata, "timemory.process_count")->as.u64, one->processes);
    assert_int_equal(ct_metadata_find(metadata, "table.thread_count")->as.u64, one->threads);
    bool is_pair = is_named(one, "pair-valued");
    assert_text(ct_metadata_find(metadata, "table.unit")->as.string, is_pair ? "MB" : "sec");
    assert_text(ct_tree_measure(tree).unit, is_pair ? "bytes" : "ns");
}

static void every_sample_has_its_known_figures(void **state)
{
    (void)state;
    for (const sample *one = samples; one < samples + CT_COUNT_OF(samples); one++) {
        ct_tree *tree = tree_in(one->name, ".tree.json");
        assert_figures(tree, one, one->processes, one->nodes);
        assert_int_equal(sum_of(tree, "timemory.laps"), one->tree_laps);
        assert_int_equal(sum_of(tree, CT_ARG_COUNT),
                         is_named(one, "v3.2.3-no-stats") ? one->tree_laps : one->laps);
        ct_tree_free(tree);
        if (one->lists > 0) {
            tree = tree_in(one->name, ".json");
            assert_figures(tree, one, one->lists, one->rows);
            assert_int_equal(sum_of(tree, CT_ARG_COUNT), one->laps);
            ct_tree_free(tree);
        }
    }
    assert_contains(output_of("calltree info --json '%s' --weight 'stop peak rss' | tr -d ' '",
                              path_of("pair-valued", ".json")),
                    "\"root_duration_sum\":6204000");
}

static void each_rank_of_the_hatchet_file_has_its_total(void **state)
{
    (void)state;
    static const uint64_t totals[] = {58636469722, 55180332771};
    ct_tree *tree = tree_in("hatchet-wall", ".tree.json");
    for (size_t i = 0; i < CT_COUNT_OF(totals); i++) {
        const ct_thread *thread = ct_tree_thread(tree, i);
        ct_ids roots = ct_thread_roots(thread);
        assert_int_equal(roots.count, 2);
        assert_int_equal(node_with_id(thread, ct_id_at(roots, 0)).duration +
                             node_with_id(thread, ct_id_at(roots, 1)).duration,
                         totals[i]);
    }
    ct_tree_free(tree);
}

/* ---- Tables ---------------------------------------------------------------------------------- */

static const char *report_of(const char *name, const char *ending, const char *options)
{
    return output_of("calltree report --format timemory '%s' %s", path_of(name, ending), options);
}

static const char *without_banner(const char *table)
{
    return strchr(strchr(table, '\n') + 1, '\n');
}

static void a_flat_file_reports_as_its_text_byte_for_byte(void **state)
{
    (void)state;
    for (const sample *one = samples; one->lists > 0; one++) {
        const char *ours = report_of(one->name, ".json", "");
        const char *theirs = text_in(one->name, ".txt");
        if (is_named(one, "pair-valued")) {
            assert_string_equal(without_banner(ours), without_banner(theirs));
        } else if (!is_out_of_order(one)) {
            assert_string_equal(ours, theirs);
        }
    }
}

/* timemory's table takes a row's parent from its position, and so charges `exchange` to `save`.
 * Without rolling hashes we must do the same, and then agree in every byte: so the true parent is
 * the only difference. */
static void self_time_goes_to_the_true_parent_where_timemory_errs(void **state)
{
    (void)state;
    for (const sample *one = samples; one->lists > 0; one++) {
        if (is_out_of_order(one)) {
            const char *theirs = text_in(one->name, ".txt");
            assert_string_not_equal(report_of(one->name, ".json", ""), theirs);
            assert_string_equal(
                output_of("sed s/rolling_hash/x/g '%s' | calltree report --format timemory -",
                          path_of(one->name, ".json")),
                theirs);
        }
    }
    const char *columns = "| awk '/>>>/ { print $3, $(NF - 1) }' | tr '\\n' ' '";
    assert_string_equal(report_of("ranks-3-collapsed", ".json", columns),
                        "main 6.8 |_step 79.9 |_exchange 100.0 |_save 100.0 ");
    assert_string_equal(report_of("ranks-10-nodes-4-collapsed", ".json", columns),
                        "main 5.8 |_step 80.0 |_exchange 100.0 |_save 100.0 "
                        "main 3.8 |_step 67.3 |_exchange 100.0 |_save 100.0 "
                        "main 9.1 |_step 79.4 |_exchange 100.0 |_save 100.0 "
                        "main 3.0 |_step 57.5 |_exchange 100.0 |_save 100.0 ");
}

static void a_tree_file_gives_the_rows_of_its_flat_file(void **state)
{
    (void)state;
    const char *without_counts = "| sed -E 's/\\| +[0-9]+ (.*sec *\\|[^|]*)\\|[^|]*/\\1/'";
    for (const sample *one = samples; one->lists > 0; one++) {
        const char *for_flat = is_named(one, "threads-12") ? "--by all" : "";
        const char *for_tree = one->grouping;
        if (is_named(one, "v3.2.3-no-stats")) {
            for_flat = without_counts;
            for_tree = without_counts;
        }
        const char *table = report_of(one->name, ".tree.json", for_tree);
        assert_contains(table, ">>> main");
        assert_string_equal(table, report_of(one->name, ".json", for_flat));
    }
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* Takes a real off each text, if both go on with one, and holds them to a tolerance. */
static bool take_reals(const char **ours, const char **theirs)
{
    char *our_end = NULL;
    char *their_end = NULL;
    size_t whole = strspn(*theirs, "-0123456789");
    if (whole == 0 || ((*theirs)[whole] != '.' && (*theirs)[whole] != 'e')) {
        return false;
    }
    double our_real = strtod(*ours, &our_end);
    double their_real = strtod(*theirs, &their_end);
    if (!(fabs(our_real - their_real) <= 1e-12 + 1e-9 * fabs(their_real))) {
        fail_test("%.60s is not %.60s", *ours, *theirs);
    }
    *ours = our_end;
    *theirs = their_end;
    return true;
}

static void assert_same_json(const char *ours, const char *theirs)
{
    while (*theirs != '\0' && *theirs != '\n') {
        if (*ours != *theirs) {
            fail_test("%.60s is not %.60s", ours, theirs);
        }
        ours++;
        if (*theirs++ == ':') {
            take_reals(&ours, &theirs);
        }
    }
    assert_string_equal(ours, "\n");
}

static void a_flat_file_is_written_back_member_for_member(void **state)
{
    (void)state;
    for (const sample *one = samples; one->lists > 0; one++) {
        ct_tree *tree = tree_in(one->name, ".json");
        const char *file = exported_as(tree, (ct_export_options){.format = "timemory"});
        if (!is_out_of_order(one)) {
            assert_same_json(file, text_in(one->name, ".json"));
        }
        ct_tree *again = timemory_tree(file, (ct_import_options){.strict = true});
        assert_string_equal(timemory_table_of(again), timemory_table_of(tree));
        ct_tree_free(again);
        ct_tree_free(tree);
    }
}

/* Ours has the laps of all threads, and a sum even where there are no statistics. */
static void a_tree_file_is_written_back_but_for_its_laps(void **state)
{
    (void)state;
    for (const sample *one = samples; one->lists > 0; one++) {
        const char *path = path_of(one->name, ".tree.json");
        const char *blank = text_of("sed -E 's/\"(laps%s)\":[-0-9.e]+//g'",
                                    is_named(one, "v3.2.3-no-stats") ? "|sum" : "");
        assert_same_json(
            output_of("calltree convert '%s' --to timemory-tree -o - | %s", path, blank),
            output_of("%s '%s'", blank, path));
    }
}

static void the_flat_file_of_twelve_threads_merges_into_its_tree_file(void **state)
{
    (void)state;
    const char *blank = "sed -E 's/\"(laps|pid)\":[][0-9]+//g'";
    assert_same_json(output_of("calltree convert '%s' --to timemory-tree -o - | %s",
                               path_of("threads-12", ".json"), blank),
                     output_of("%s '%s'", blank, path_of("threads-12", ".tree.json")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_has_its_known_figures),
        cmocka_unit_test(each_rank_of_the_hatchet_file_has_its_total),
        cmocka_unit_test(a_flat_file_reports_as_its_text_byte_for_byte),
        cmocka_unit_test(self_time_goes_to_the_true_parent_where_timemory_errs),
        cmocka_unit_test(a_tree_file_gives_the_rows_of_its_flat_file),
        cmocka_unit_test(a_flat_file_is_written_back_member_for_member),
        cmocka_unit_test(a_tree_file_is_written_back_but_for_its_laps),
        cmocka_unit_test(the_flat_file_of_twelve_threads_merges_into_its_tree_file),
    };
    return RUN_TESTS(tests);
}
