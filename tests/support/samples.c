#include "support/samples.h"

#include "core/record/builder.h"
#include "support/shell.h"

static ct_tree *measured_tree(ct_measure measure, const char *outline)
{
    ct_builder *builder = new_builder();
    ct_builder_set_measure(builder, &measure);
    record_outline(builder, outline);
    return finish_builder(builder);
}

ct_tree *trace_of(const char *unit, int64_t origin, const char *outline)
{
    return measured_tree((ct_measure){.unit = ct_str(unit), .origin = origin}, outline);
}

ct_tree *profile_of(const char *unit, unsigned scale, const char *outline)
{
    return measured_tree((ct_measure){true, ct_str(unit), scale, 0}, outline);
}

ct_status load_with(const ct_allocator *allocator, ct_string bytes, ct_tree **tree)
{
    return ct_load_memory(bytes.data, bytes.size, &(ct_load_options){.allocator = allocator}, tree,
                          NULL);
}

ct_tree *merge_two(ct_tree *first, ct_tree *second, const ct_merge_options *options)
{
    const ct_tree *trees[] = {first, second};
    ct_tree *merged = NULL;
    ct_error error;
    assert_ok(ct_merge(trees, second ? 2 : 1, options, &merged, &error), &error);
    ct_tree_free(first);
    ct_tree_free(second);
    return merged;
}

const char *take_outline(ct_tree *tree)
{
    assert_verifies(tree);
    const char *outline = outline_of(tree);
    ct_tree_free(tree);
    return outline;
}

ct_string take_bytes(ct_tree *tree)
{
    ct_string bytes = bytes_of(tree);
    ct_tree_free(tree);
    return bytes;
}

ct_tree *aggregate_of(ct_tree *tree, const ct_aggregate_options *options)
{
    ct_tree *profile = NULL;
    ct_error error;
    assert_ok(ct_aggregate(tree, options, &profile, &error), &error);
    ct_tree_free(tree);
    return profile;
}

const char *report_of(ct_tree *tree, const ct_report_options *options)
{
    ct_error error;
    assert_ok(ct_report(tree, "report.txt", options, &error), &error);
    ct_tree_free(tree);
    return read_file("report.txt").data;
}

const char *diff_of(ct_tree *before, ct_tree *after, const ct_diff_options *options)
{
    ct_error error;
    assert_ok(ct_diff(before, after, "diff.txt", options, NULL, &error), &error);
    ct_tree_free(before);
    ct_tree_free(after);
    return read_file("diff.txt").data;
}

void put_file(ct_tree *tree, const char *path)
{
    save_file(tree, path);
    ct_tree_free(tree);
}
