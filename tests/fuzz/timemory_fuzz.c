/* Reading any bytes as timemory's JSON, and writing whatever was read in both layouts. */
#include "fuzz/fuzz.h"
#include "support/trees.h"

#include <calltree/analyze.h>
#include <calltree/convert.h>

static const char *const layouts[] = {"timemory", "timemory-tree"};

static fuzz_result read_timemory(const void *data, size_t size, bool strict)
{
    ct_import_options options = {
        .load.max_memory = FUZZ_MAX_MEMORY, .format = "timemory", .strict = strict};
    fuzz_result result;
    result.status = ct_import_memory(data, size, &options, &result.tree, &result.error);
    fuzz_check_result(&result);
    return result;
}

static uint64_t node_count_of(const ct_tree *tree)
{
    ct_statistics statistics = {0};
    ct_tree_statistics(tree, &statistics, NULL);
    return statistics.nodes;
}

static void check_written(const ct_tree *tree, const char *layout)
{
    ct_bytes bytes;
    ct_status status = ct_export_memory(tree, &(ct_export_options){.format = layout}, &bytes, NULL);
    fuzz_require(status == CT_OK || status == CT_ERR_LIMIT, "what was read can be written");
    if (status != CT_OK) {
        return;
    }
    fuzz_result again = read_timemory(bytes.data, bytes.size, true);
    fuzz_require(again.status == CT_OK || again.status == CT_ERR_LIMIT,
                 "what was written can be read");
    fuzz_require(!again.tree || node_count_of(again.tree) <= node_count_of(tree),
                 "writing invents no rows");
    ct_tree_free(again.tree);
    ct_bytes_free(&bytes);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    fuzz_result lenient = read_timemory(data, size, false);
    fuzz_result strict = read_timemory(data, size, true);
    if (strict.status == CT_OK) {
        fuzz_check_agreement(&lenient, &strict);
    }
    if (lenient.status == CT_OK) {
        fuzz_require(ct_verify(lenient.tree, NULL, NULL) == CT_OK, "the rows form trees");
        check_written(lenient.tree, layouts[0]);
        check_written(lenient.tree, layouts[1]);
    }
    ct_tree_free(lenient.tree);
    ct_tree_free(strict.tree);
}

void fuzz_seeds(void)
{
    fuzz_add_fixtures("timemory-*.json");
    ct_tree *tree = tree_of("a:0+9[b:1+2 b:4+3] @2.1.0 a:0+5");
    for (size_t i = 0; i < CT_COUNT_OF(layouts); i++) {
        ct_bytes bytes;
        ct_export_options options = {.format = layouts[i]};
        assert_ok(ct_export_memory(tree, &options, &bytes, NULL), NULL);
        fuzz_add_seed((ct_string){bytes.data, bytes.size});
        ct_bytes_free(&bytes);
    }
    ct_tree_free(tree);
}
