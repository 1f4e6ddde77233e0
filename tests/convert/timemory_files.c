#include "convert/timemory_files.h"

#include "support/exercise.h"
#include "support/shell.h"

#include <calltree/analyze.h>
#include <inttypes.h>

const char *with_double_quotes(const char *text)
{
    char *copy = text_of("%s", text);
    for (char *at = strchr(copy, '\''); at; at = strchr(at, '\'')) {
        *at = '"';
    }
    return copy;
}

const char *timemory_file(const char *members)
{
    return with_double_quotes(text_of("{'timemory':{'wall_clock':{%s}}}", members));
}

const char *timemory_list(const char *facts, const char *rows)
{
    return timemory_file(text_of("%s,'ranks':[{'rank':0,'graph':[%s]}]", facts, rows));
}

const char *timemory_row(const char *prefix, unsigned depth, uint64_t hash, uint64_t rolling_hash,
                         uint64_t nanoseconds)
{
    return text_of("{'hash':%" PRIu64 ",'prefix':'%s','depth':%u,'entry':{'laps':1,'accum':%" PRIu64
                   ",'repr_data':%" PRIu64 "e-9},'rolling_hash':%" PRIu64 "}",
                   hash, prefix, depth, nanoseconds, nanoseconds, rolling_hash);
}

ct_tree *timemory_tree(const char *file, ct_import_options options)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_ok(ct_import_memory(file, strlen(file), &options, &tree, &error), &error);
    assert_sound(tree);
    assert_verifies(tree);
    ct_tree *reloaded = load_bytes(bytes_of(tree));
    ct_tree_free(tree);
    return reloaded;
}

const char *bare_outline(const ct_tree *tree)
{
    char *outline = text_of("%s", outline_of(tree));
    char *end = outline;
    bool is_in_args = false;
    for (const char *at = outline; *at != '\0'; at++) {
        char character = *at;
        is_in_args = is_in_args || character == '{';
        if (!is_in_args) {
            *end++ = character;
        }
        is_in_args = is_in_args && character != '}';
    }
    *end = '\0';
    return outline;
}

const char *exported_as(const ct_tree *tree, ct_export_options options)
{
    ct_bytes bytes;
    ct_error error;
    assert_ok(ct_export_memory(tree, &options, &bytes, &error), &error);
    const char *text = text_of("%.*s", (int)bytes.size, (const char *)bytes.data);
    ct_bytes_free(&bytes);
    return text;
}

const char *timemory_table_of(const ct_tree *tree)
{
    ct_error error;
    ct_report_options options = {.format = CT_REPORT_TIMEMORY};
    assert_ok(ct_report(tree, "table.txt", &options, &error), &error);
    return read_file("table.txt").data;
}
