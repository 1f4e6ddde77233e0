/* The readers of easy_profiler, hpcrun-flat and Ark, and the writers that follow them. The first
 * byte picks the reader, so that no input has to get past detection. */
#include "core/base/value.h"
#include "fuzz/fuzz.h"
#include "support/profiler_files.h"
#include "support/test.h"

#include <calltree/convert.h>

enum {
    EASY_PROFILER,
    HPCRUN_FLAT,
    ASPT,
    ASPT_OF_GIVEN_SIZE,
    ARK_LINES,
    READER_COUNT
};

static const char *const formats[READER_COUNT] = {"easy-profiler", "hpcrun-flat", "aspt", "aspt",
                                                  "ark"};

static fuzz_result import(size_t reader, const void *data, size_t size)
{
    static const ct_setting given_size = {"ark-frame-size", "24"};
    ct_import_options options = {
        .load.max_memory = FUZZ_MAX_MEMORY,
        .format = formats[reader],
        .settings = &given_size,
        .setting_count = reader == ASPT_OF_GIVEN_SIZE,
    };
    fuzz_result result;
    result.status = ct_import_memory(data, size, &options, &result.tree, &result.error);
    fuzz_check_result(&result);
    fuzz_require(!result.tree || ct_verify(result.tree, NULL, NULL) == CT_OK, "the links hold");
    return result;
}

static ct_bytes export(const ct_tree *tree, const char *format)
{
    static const ct_setting everything[] = {{"ark-status", NULL}, {"ark-system-frames", NULL}};
    ct_export_options options = {.format = format, .settings = everything, .setting_count = 2};
    ct_bytes bytes;
    fuzz_require(ct_export_memory(tree, &options, &bytes, NULL) == CT_OK, "an import exports");
    return bytes;
}

/* Modulo 2^64. */
static uint64_t total_weight(const ct_tree *tree)
{
    uint64_t total = 0;
    ct_node node;
    for (size_t i = 0; tree && i < ct_tree_thread_count(tree); i++) {
        for (size_t j = 0; ct_thread_node(ct_tree_thread(tree, i), j, &node); j++) {
            total += node.level == 0 ? node.duration : 0;
        }
    }
    return total;
}

static void check_lines(const ct_tree *tree)
{
    ct_bytes lines = export(tree, "ark");
    fuzz_result again = import(ARK_LINES, lines.data, lines.size);
    fuzz_require(total_weight(again.tree) == total_weight(tree), "lines keep every sample");
    ct_tree_free(again.tree);
    ct_bytes_free(&lines);
}

static void check_dump(const ct_tree *tree)
{
    uint64_t expected = 0;
    ct_metadata metadata = ct_tree_metadata(tree);
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (entry->value.type == CT_U64 && ct_string_ends_with(entry->key, ct_str(".buckets"))) {
            expected += entry->value.as.u64;
        }
    }
    ct_bytes dump = export(tree, "hpcrun-dump");
    uint64_t found = 0;
    for (size_t at = 0; at < dump.size; at++) {
        ct_string rest = {(const char *)dump.data + at, dump.size - at};
        found += rest.data[0] == '\n' && ct_string_starts_with(rest, ct_str("\n      {"));
    }
    fuzz_require(found == expected, "a dump has a line for each bucket");
    ct_bytes_free(&dump);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return;
    }
    size_t reader = data[0] % (size_t)READER_COUNT;
    fuzz_result result = import(reader, data + 1, size - 1);
    if (result.tree && reader == HPCRUN_FLAT) {
        check_dump(result.tree);
    } else if (result.tree && reader != EASY_PROFILER) {
        check_lines(result.tree);
    }
    ct_tree_free(result.tree);
}

static void add_seed(char reader, ct_string file)
{
    char *seed = scratch_memory(file.size + 1);
    seed[0] = reader;
    memcpy(seed + 1, file.data, file.size);
    fuzz_add_seed((ct_string){seed, file.size + 1});
}

void fuzz_seeds(void)
{
    add_seed(EASY_PROFILER, small_easy_capture(EASY_VERSION(1, 0)));
    add_seed(EASY_PROFILER, small_easy_capture(EASY_VERSION(1, 3)));
    add_seed(EASY_PROFILER, small_easy_capture(EASY_VERSION(2, 1)));
    add_seed(HPCRUN_FLAT, small_flat_profile());
    add_seed(ASPT, small_aspt_profile(16, "app.abc"));
    add_seed(ASPT, small_aspt_profile(40, "/lib/app.abc"));
    add_seed(ASPT, small_aspt_profile(12, "app.abc"));
    add_seed(ASPT_OF_GIVEN_SIZE, small_aspt_profile(24, "app.abc"));
    add_seed(ARK_LINES, ct_str("thread_id = 5; status = active; a; System_Frame; 2\n"
                               "status = suspended; a; b; 3\nthread_id = 6; 4\n5\n"));
}
