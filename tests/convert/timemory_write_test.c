/* Writing timemory's JSON. */
#include "convert/timemory_files.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"

#include <calltree/analyze.h>

#define TWO_RANKS                                                                                  \
    "@5.1.0 main:0+9000000[step:0+1000000 step:2000000+3000000] @5.2.0 main:0+2000000 "            \
    "@6.1.0 main:0+4000000[save:0+5000000]"

static const ct_export_options flat = {.format = "timemory"};
static const ct_export_options nested = {.format = "timemory-tree"};

static const char *written(const char *outline, ct_export_options options)
{
    ct_tree *tree = tree_of(outline);
    const char *file = exported_as(tree, options);
    ct_tree_free(tree);
    return file;
}

static const char *flat_with(const char *outline, const char *collapse, const char *node_count)
{
    const ct_setting settings[] = {{"collapse", collapse}, {"node-count", node_count}};
    return written(outline, (ct_export_options){
                                .format = "timemory", .settings = settings, .setting_count = 2});
}

static void assert_has(const char *file, const char *part)
{
    assert_contains(file, with_double_quotes(part));
}

static void the_flat_layout_is_timemorys_member_for_member(void **state)
{
    (void)state;
    assert_string_equal(
        written("main:0+1000000 main:2000000+3000000", flat),
        with_double_quotes(
            "{'timemory':{'wall_clock':{'properties':{'cereal_class_version':0,'value':0,"
            "'enum':'WALL_CLOCK','id':'wall_clock','ids':['wall_clock']},'type':'time',"
            "'description':'time','unit_value':1000000000,'unit_repr':'sec',"
            "'thread_scope_only':false,'thread_count':1,'mpi_size':1,'upcxx_size':1,"
            "'process_count':1,'num_ranks':1,'concurrency':1,'ranks':[{'rank':0,'graph_size':1,"
            "'graph':[{'hash':17481650134347108265,'prefix':'>>> main','depth':0,"
            "'entry':{'cereal_class_version':0,'laps':2,'value':4000000000,'accum':4000000000,"
            "'repr_data':4.0,'repr_display':4.0},'stats':{'cereal_class_version':0,'sum':4.0,"
            "'count':2,'min':1.0,'max':3.0,'sqr':10.0,'mean':2.0,'stddev':1.4142135623730951},"
            "'rolling_hash':17481650134347108265}]}]}}}\n"));
}

static void threads_and_ranks_collapse_as_asked(void **state)
{
    (void)state;
    assert_has(written(TWO_RANKS, flat), "'process_count':2,'num_ranks':2,'concurrency':2,"
                                         "'ranks':[{'rank':0,'graph_size':3,");
    assert_has(flat_with(TWO_RANKS, "threads", "0"), "'prefix':'|1>>> |_save'");
    const char *apart = flat_with(TWO_RANKS, "none", "0");
    assert_has(apart, "{'rank':0,'graph_size':3,");
    assert_has(apart, "'prefix':'|0|1>>> main'");
    assert_has(flat_with(TWO_RANKS, "threads", "1"), "'prefix':'|0:0>>> main'");
    assert_has(flat_with(TWO_RANKS, "all", "2"), "{'rank':1,'graph_size':2,");

    ct_tree *tree = tree_of(TWO_RANKS);
    save_file(tree, "in.ct");
    ct_tree_free(tree);
    assert_contains(run("calltree convert in.ct --to timemory --collapse x -o x").err,
                    "takes none, threads or all, not 'x'");
    assert_contains(run("calltree convert in.ct --to timemory --node-count 2x -o x").err,
                    "takes a whole number, not '2x'");
}

static void the_tree_layout_merges_threads_and_subtracts_children(void **state)
{
    (void)state;
    const char *file = written(TWO_RANKS, nested);
    assert_has(file, "'mpi':[[{'cereal_class_version':0,'node':{'hash':0,'prefix':'unknown-hash=0',"
                     "'tid':[0],'pid':[5],'depth':0,'is_dummy':false,'inclusive':{'entry':{");
    assert_has(file, "'exclusive':{'entry':{'laps':0,'value':-11000000000,");
    assert_has(file, "'prefix':'main','tid':[0,1],'pid':[5],'depth':1,'is_dummy':false,"
                     "'inclusive':{'entry':{'laps':2,'value':11000000000,");
    assert_has(file, "'repr_display':7.0},'stats':{'sum':7.0,'count':2,'min':1.0,'max':9.0,"
                     "'sqr':75.0,'mean':3.5,");
    assert_has(file, "'prefix':'step','tid':[0],");
    assert_has(file, "'exclusive':{'entry':{'laps':1,'value':-1000000000,");
    assert_has(written("f:0+1", nested), "'graph':[[{");
}

static void a_pair_and_its_rank_come_back(void **state)
{
    (void)state;
    const char *source = read_file(fixture_path("timemory-pair.tree.json")).data;
    ct_tree *tree = timemory_tree(source, (ct_import_options){0});
    const char *file = exported_as(tree, nested);
    assert_has(file, "'type':['bytes in',' balance'],'description':['Read','Kept'],"
                     "'unit_value':{'first':1024,'second':1000},'unit_repr':['KiB','KB']");
    assert_has(file, "'mpi':[[],[{");
    assert_has(file, "'tid':[1,4],'pid':[77],");
    assert_has(file, "'laps':2,'value':{'first':3072,'second':-500},");
    assert_has(file, "'repr_display':'   3.000 KiB,   -0.500 KB'");
    ct_tree *again = timemory_tree(file, (ct_import_options){.strict = true});
    assert_string_equal(timemory_table_of(again), timemory_table_of(tree));
    ct_tree_free(again);
    ct_tree_free(tree);
}

static void samples_get_one_lap_and_a_sum_for_hatchet(void **state)
{
    (void)state;
    ct_tree *tree = timemory_tree("main;solve 3\nmain 4\n", (ct_import_options){0});
    heard messages = {0};
    ct_export_options options = {.format = "timemory-tree", .warnings = listen_with(&messages)};
    const char *file = exported_as(tree, options);
    assert_has(file, "'unit_repr':'samples'");
    assert_has(file, "{'laps':1,'value':7,'accum':7,'repr_data':7.0,'repr_display':7.0},"
                     "'stats':{'sum':7.0,'count':0,");
    assert_contains(messages.text, "does not count its calls");
    ct_tree_free(tree);
}

static const char *bare_outline_after(const char *file)
{
    ct_tree *tree = timemory_tree(file, (ct_import_options){.strict = true});
    const char *outline = bare_outline(tree);
    ct_tree_free(tree);
    return outline;
}

static bool do_paths_collide(const char *outline)
{
    ct_tree *tree = tree_of(outline);
    ct_rows *rows = NULL;
    assert_ok(ct_flatten(tree, &rows, NULL), NULL);
    ct_row first;
    ct_row second;
    bool collides = ct_row_at(rows, 2, &first) && ct_row_at(rows, 5, &second) &&
                    first.rolling_hash == second.rolling_hash;
    ct_rows_free(rows);
    ct_tree_free(tree);
    return collides;
}

/* timemory would make one row of the two calls of x. */
static void paths_with_one_rolling_hash_stay_apart(void **state)
{
    (void)state;
    size_t collisions = 0;
    for (int i = 0; i < 40; i++) {
        const char *outline = text_of("a:0+9[b%d:0+8[x:0+3]] b%d:9+9[a:9+8[x:9+4]]", i, i);
        collisions += do_paths_collide(outline);
        const char *expected = text_of("@0.0.0 a:0+9000[b%d:0+8000[x:0+3000]] "
                                       "b%d:9000+9000[a:9000+8000[x:9000+4000]]",
                                       i, i);
        assert_string_equal(bare_outline_after(written(outline, flat)), expected);
        assert_string_equal(bare_outline_after(written(outline, nested)), expected);
    }
    assert_true(collisions > 0);
}

static void any_tree_gives_json_that_another_parser_accepts(void **state)
{
    (void)state;
    require_program("python3");
    size_t count = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        ct_tree *tree = random_tree(seed, (tree_style)(seed % 3), 1 + (size_t)seed);
        for (size_t i = 0; i < 2; i++) {
            ct_error error;
            ct_status status =
                ct_export(tree, text_of("any%zu.json", count), i == 0 ? &flat : &nested, &error);
            assert_status(status, status == CT_ERR_LIMIT ? status : CT_OK, &error);
            count += status == CT_OK;
        }
        ct_tree_free(tree);
    }
    assert_true(count >= 20);
    assert_string_equal(
        output_of("python3 -c 'import json, sys; print(sum(len(json.load(open(name, "
                  "\"rb\"))[\"timemory\"]) for name in sys.argv[1:]))' any*.json"),
        text_of("%zu\n", count));
}

static void depth_is_limited_only_by_the_nesting_option(void **state)
{
    (void)state;
    enum {
        DEPTH = 5000
    };
    ct_tree *chain = chain_of(DEPTH);
    const char *file = exported_as(chain, nested);
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_import_memory(file, strlen(file), NULL, &tree, &error), CT_ERR_LIMIT, &error);
    assert_contains(error.message, "max_nesting");
    tree = timemory_tree(file, (ct_import_options){.max_nesting = SIZE_MAX});
    ct_statistics statistics;
    assert_ok(ct_tree_statistics(tree, &statistics, &error), &error);
    assert_int_equal(statistics.depth, DEPTH);
    ct_tree_free(tree);
    ct_tree_free(chain);
}

static bool cancel(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    return done < total;
}

static void an_export_can_be_cancelled(void **state)
{
    (void)state;
    ct_tree *tree = tree_of(TWO_RANKS);
    for (size_t i = 0; i < 2; i++) {
        ct_export_options options = i == 0 ? flat : nested;
        options.progress.report = cancel;
        assert_status(ct_export(tree, "cancelled", &options, NULL), CT_ERR_CANCELLED, NULL);
    }
    output_of("test ! -e cancelled");
    ct_tree_free(tree);
}

static ct_status export_both(const ct_allocator *allocator, void *context)
{
    const ct_string *file = context;
    ct_tree *tree = NULL;
    ct_import_options options = {.load.allocator = allocator};
    ct_status status = ct_import_memory(file->data, file->size, &options, &tree, NULL);
    for (size_t i = 0; i < 2 && status == CT_OK; i++) {
        ct_bytes bytes;
        status = ct_export_memory(tree, i == 0 ? &flat : &nested, &bytes, NULL);
        ct_bytes_free(&bytes);
    }
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_tree *trace = tree_of(TWO_RANKS);
    ct_string files[] = {bytes_of(trace), read_file(fixture_path("timemory-pair.tree.json"))};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        sweep_allocations(export_both, &files[i]);
    }
    ct_tree_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flat_layout_is_timemorys_member_for_member),
        cmocka_unit_test(threads_and_ranks_collapse_as_asked),
        cmocka_unit_test(the_tree_layout_merges_threads_and_subtracts_children),
        cmocka_unit_test(a_pair_and_its_rank_come_back),
        cmocka_unit_test(samples_get_one_lap_and_a_sum_for_hatchet),
        cmocka_unit_test(paths_with_one_rolling_hash_stay_apart),
        cmocka_unit_test(any_tree_gives_json_that_another_parser_accepts),
        cmocka_unit_test(depth_is_limited_only_by_the_nesting_option),
        cmocka_unit_test(an_export_can_be_cancelled),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
