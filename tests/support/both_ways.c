#include "support/both_ways.h"

#include "convert/convert.h"
#include "convert/formats/events/events.h"
#include "core/base/hash.h"
#include "support/exercise.h"

static _Thread_local bool are_layouts_off;
static _Thread_local size_t matched_count;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
bool __real_ct_read_matched_event(ct_event_reader *reader);
bool __wrap_ct_read_matched_event(ct_event_reader *reader);
bool __wrap_ct_read_matched_event(ct_event_reader *reader)
{
    bool is_matched = !are_layouts_off && __real_ct_read_matched_event(reader);
    matched_count += is_matched;
    return is_matched;
}
/* NOLINTEND(bugprone-reserved-identifier) */

typedef struct reading {
    ct_tree *tree;
    ct_error error;
    uint64_t warnings; /* a hash of them all */
} reading;

static void hear_warning(void *context, const ct_error *problem)
{
    uint64_t *warnings = context;
    *warnings = ct_hash_string(ct_str(problem->message), *warnings + problem->offset + 1);
}

static reading read_one_way(ct_string text, const ct_import_options *options, bool wants_few_args)
{
    static const char *const args[] = {"ret"};
    const ct_scan_options scan_options = {
        .limits_args = true, .args = args, .arg_count = CT_COUNT_OF(args)};
    reading result = {0};
    ct_import_options settled;
    if (ct_settle_import_options(options, &settled, &result.error) != CT_OK) {
        return result;
    }
    ct_importing import = {
        .importer = {.options = &settled, .scan_options = wants_few_args ? &scan_options : NULL},
        .bytes = text,
        .warnings = {hear_warning, &result.warnings},
    };
    if (ct_import_open(&import, &result.error) == CT_OK) {
        ct_import_read(&import, &result.tree, &result.error);
    }
    ct_import_input_close(&import.input);
    return result;
}

static const char *difference_of(const reading *a, const reading *b)
{
    if (a->error.status != b->error.status || strcmp(a->error.message, b->error.message) != 0) {
        return "both ways give the same status and message";
    }
    if (a->warnings != b->warnings) {
        return "both ways give the same warnings";
    }
    return a->tree && !are_same_trees(a->tree, b->tree) ? "both ways give the same tree" : NULL;
}

both_ways read_both_ways(ct_string text, ct_import_options options, bool wants_few_args)
{
    matched_count = 0;
    reading by_layouts = read_one_way(text, &options, wants_few_args);
    options.load.threads = 1;
    are_layouts_off = true;
    reading general = read_one_way(text, &options, wants_few_args);
    are_layouts_off = false;

    both_ways result = {difference_of(&by_layouts, &general), matched_count};
    ct_tree_free(by_layouts.tree);
    ct_tree_free(general.tree);
    return result;
}
