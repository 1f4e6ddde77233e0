#include "cli/selection.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/value.h"
#include "cli/console.h"
#include "cli/patterns.h"
#include "cli/quantity.h"

#include <calltree/analyze.h>
#include <stdlib.h>

/* What the patterns say of one string, which is worked out once. */
typedef struct judgement {
    ct_string new_name;
    bool is_wanted_name;
    bool is_wanted_category;
    bool is_excluded_name;
    bool is_excluded_category;
    bool is_hidden;
} judgement;

typedef struct selector {
    const cli_selection *asked;
    cli_patterns names;
    cli_patterns categories;
    cli_patterns excluded_names;
    cli_patterns excluded_categories;
    cli_patterns hidden_names;
    cli_patterns renames;
    uint64_t since;
    uint64_t until;
    uint64_t least_duration;
    size_t match_depth; /* of the outermost open call that the patterns chose, or 0 */

    ct_heap heap;
    ct_arena new_names;
    ct_buffer judgements;
    ct_map judgement_by_address; /* a tree's strings never move */
    bool is_out_of_memory;
} selector;

/* ---- The options ----------------------------------------------------------------------------- */

static const char *read_id(const char *value, void *target)
{
    cli_number number;
    const char *need = cli_read_number(value, &number);
    return need ? need : cli_read_list(value, target);
}

static void add(cli_parser *parser, const char *name, const char *value_name, cli_reader *read,
                void *target, const char *help)
{
    cli_add_option(parser, (cli_option){name, value_name, read, target, help, 0});
}

void cli_add_selection_options(cli_parser *parser, cli_selection *selection)
{
    cli_begin_section(parser, "Selecting calls (those that enclose a selected call stay)");
    add(parser, "pid", "P", read_id, &selection->pids, "keep this process");
    add(parser, "tid", "T", read_id, &selection->tids, "keep this thread");
    add(parser, "name", "REGEX", cli_read_pattern, &selection->names,
        "keep calls whose name matches");
    add(parser, "category", "REGEX", cli_read_pattern, &selection->categories,
        "keep calls whose category matches");
    cli_add_flag(parser, "callees", &selection->keeps_callees,
                 "keep what those calls call as well");
    add(parser, "exclude", "REGEX", cli_read_pattern, &selection->excluded_names,
        "drop calls by name, with their callees");
    add(parser, "exclude-category", "REGEX", cli_read_pattern, &selection->excluded_categories,
        "drop calls by category, with their callees");
    add(parser, "hide", "REGEX", cli_read_pattern, &selection->hidden_names,
        "drop calls by name, but keep their callees");
    add(parser, "since", "TIME", cli_read_quantity, &selection->since,
        "keep calls that run after this, from the first start");
    add(parser, "until", "TIME", cli_read_quantity, &selection->until,
        "keep calls that run before this, from the first start");
    cli_add_flag(parser, "clip", &selection->clips, "cut calls off at --since and --until");
    add(parser, "min-duration", "TIME", cli_read_quantity, &selection->least_duration,
        "keep calls that last this long, such as 1.5ms");
    add(parser, "depth", "N", cli_read_count, &selection->depth,
        "keep N levels; 1 is the roots alone");
    add(parser, "rename", "REGEX=TEXT", cli_read_rename, &selection->renames,
        "replace each match in a name; \\1 is a group");
}

static bool has_patterns(const cli_selection *asked)
{
    return asked->names.count + asked->categories.count + asked->excluded_names.count +
               asked->excluded_categories.count + asked->hidden_names.count + asked->renames.count >
           0;
}

static bool selects_anything(const cli_selection *asked)
{
    return has_patterns(asked) || asked->pids.count > 0 || asked->tids.count > 0 || asked->since ||
           asked->until || asked->least_duration || asked->depth.is_given;
}

/* ---- Judging threads and calls --------------------------------------------------------------- */

static bool allows(const cli_list *ids, uint32_t id)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (strtoull(ids->values[i], NULL, 10) == id) {
            return true;
        }
    }
    return ids->count == 0;
}

static bool keeps_thread(void *context, const ct_thread *thread)
{
    const selector *select = context;
    ct_thread_key key = ct_thread_key_of(thread);
    return allows(&select->asked->pids, key.pid) && allows(&select->asked->tids, key.tid);
}

static ct_string renamed(selector *select, ct_string name)
{
    ct_buffer text = {.heap = &select->heap};
    ct_string result = {0};
    if (ct_buffer_append(&text, name.data, name.size + 1) && cli_rename(&select->renames, &text)) {
        result = ct_arena_copy(&select->new_names, (ct_string){(char *)text.data, text.size - 1});
    }
    ct_buffer_free(&text);
    select->is_out_of_memory |= !result.data;
    return result.data && !ct_string_equal(result, name) ? result : name;
}

static judgement judge(selector *select, ct_string text)
{
    const judgement *known = ct_buffer_items(&select->judgements);
    size_t position = ct_map_get(&select->judgement_by_address, (uintptr_t)text.data, 0);
    if (position != CT_MAP_ABSENT) {
        return known[position];
    }
    judgement made = {
        .new_name = select->renames.count > 0 ? renamed(select, text) : text,
        .is_wanted_name = select->names.count == 0 || cli_any_matches(&select->names, text),
        .is_wanted_category =
            select->categories.count == 0 || cli_any_matches(&select->categories, text),
        .is_excluded_name = cli_any_matches(&select->excluded_names, text),
        .is_excluded_category = cli_any_matches(&select->excluded_categories, text),
        .is_hidden = cli_any_matches(&select->hidden_names, text),
    };
    position = select->judgements.size / sizeof made;
    select->is_out_of_memory |=
        !ct_buffer_append(&select->judgements, &made, sizeof made) ||
        !ct_map_put(&select->judgement_by_address, (uintptr_t)text.data, 0, position);
    return made;
}

static ct_verdict judge_names(selector *select, const ct_node *node, size_t depth, ct_edit *edit)
{
    judgement name = judge(select, node->name);
    judgement category = judge(select, node->category);
    edit->name = name.new_name;
    if (depth <= select->match_depth) {
        select->match_depth = 0;
    }
    if (name.is_excluded_name || category.is_excluded_category) {
        return CT_DROP;
    }
    bool is_wanted =
        select->match_depth > 0 || (name.is_wanted_name && category.is_wanted_category);
    if (is_wanted && select->asked->keeps_callees && select->match_depth == 0) {
        select->match_depth = depth;
    }
    if (name.is_hidden) {
        return CT_SPLICE;
    }
    return is_wanted ? CT_KEEP : CT_KEEP_IF_ENCLOSING;
}

static uint64_t later_by(uint64_t time, uint64_t length)
{
    return time > UINT64_MAX - length ? UINT64_MAX : time + length;
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    value = value > most ? most : value;
    return value < least ? least : value;
}

static bool judge_times(const selector *select, const ct_node *node, ct_edit *edit)
{
    const cli_selection *asked = select->asked;
    uint64_t end = later_by(node->start, node->duration);
    if (asked->clips && (asked->since || asked->until)) {
        edit->start = clamp(node->start, select->since, select->until);
        edit->duration = clamp(end, select->since, select->until) - edit->start;
    }
    return node->duration >= select->least_duration &&
           (end > select->since || node->start >= select->since) &&
           (!asked->until || node->start < select->until);
}

static ct_verdict edit_node(void *context, const ct_node *node, size_t depth, ct_edit *edit)
{
    selector *select = context;
    const cli_selection *asked = select->asked;
    if (asked->depth.is_given && depth > asked->depth.value) {
        return CT_DROP;
    }
    ct_verdict verdict = has_patterns(asked) ? judge_names(select, node, depth, edit) : CT_KEEP;
    bool is_in_time = judge_times(select, node, edit);
    return verdict == CT_KEEP && !is_in_time ? CT_KEEP_IF_ENCLOSING : verdict;
}

/* ---- Applying them --------------------------------------------------------------------------- */

static ct_status convert(const char *text, const ct_measure *measure, uint64_t *stored,
                         ct_error *error)
{
    if (text && !cli_stored_quantity(text, measure, stored)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s is a time, but the tree is in %s", text,
                       measure->unit.data);
    }
    return CT_OK;
}

static ct_status convert_range(selector *select, const ct_tree *tree, ct_error *error)
{
    ct_measure measure = ct_tree_measure(tree);
    if (measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "--since and --until need a trace, and a profile has no timeline");
    }
    ct_statistics statistics;
    ct_status status = ct_tree_statistics(tree, &statistics, error);
    if (status == CT_OK) {
        status = convert(select->asked->since, &measure, &select->since, error);
    }
    if (status == CT_OK) {
        status = convert(select->asked->until, &measure, &select->until, error);
    }
    if (status == CT_OK && select->since > select->until) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "--since must come before --until");
    }
    if (status == CT_OK) {
        select->since = select->asked->since ? later_by(statistics.first_start, select->since) : 0;
        select->until = later_by(statistics.first_start, select->until);
    }
    return status;
}

static ct_status prepare(selector *select, const ct_tree *tree, ct_error *error)
{
    const cli_selection *asked = select->asked;
    if (!cli_compile_patterns(&select->names, &asked->names, false) ||
        !cli_compile_patterns(&select->categories, &asked->categories, false) ||
        !cli_compile_patterns(&select->excluded_names, &asked->excluded_names, false) ||
        !cli_compile_patterns(&select->excluded_categories, &asked->excluded_categories, false) ||
        !cli_compile_patterns(&select->hidden_names, &asked->hidden_names, false) ||
        !cli_compile_patterns(&select->renames, &asked->renames, true)) {
        return ct_heap_fail(&select->heap, error);
    }
    ct_measure measure = ct_tree_measure(tree);
    ct_status status = convert(asked->least_duration, &measure, &select->least_duration, error);
    return status == CT_OK && (asked->since || asked->until) ? convert_range(select, tree, error)
                                                             : status;
}

static void free_selector(selector *select)
{
    cli_free_patterns(&select->names);
    cli_free_patterns(&select->categories);
    cli_free_patterns(&select->excluded_names);
    cli_free_patterns(&select->excluded_categories);
    cli_free_patterns(&select->hidden_names);
    cli_free_patterns(&select->renames);
    ct_arena_free(&select->new_names);
    ct_buffer_free(&select->judgements);
    ct_map_free(&select->judgement_by_address);
}

static ct_status select_calls(const cli_selection *asked, const ct_tree *tree, ct_tree **selected,
                              ct_error *error)
{
    selector select = {.asked = asked, .until = UINT64_MAX};
    ct_heap_init(&select.heap, NULL, SIZE_MAX);
    select.new_names.heap = &select.heap;
    select.judgements.heap = &select.heap;
    select.judgement_by_address.heap = &select.heap;

    ct_status status = prepare(&select, tree, error);
    if (status == CT_OK) {
        status =
            ct_transform(tree, &(ct_editor){edit_node, keeps_thread, &select}, selected, error);
    }
    if (status == CT_OK && select.is_out_of_memory) {
        status = ct_heap_fail(&select.heap, error);
    }
    free_selector(&select);
    return status;
}

static bool is_weighed_by(const ct_tree *tree, const char *weight)
{
    const ct_value *known = ct_metadata_find(ct_tree_metadata(tree), CT_KEY_WEIGHT);
    return known && known->type == CT_STRING && ct_string_is(known->as.string, weight);
}

/* Frees `old`, and gives the tree that was made from it if that went well. */
static ct_tree *succeed(ct_tree *old, ct_tree *made, ct_status status, const ct_error *error)
{
    ct_tree_free(old);
    if (status != CT_OK) {
        ct_tree_free(made);
        cli_fail(error);
        return NULL;
    }
    return made;
}

ct_tree *cli_select(const cli_selection *selection, ct_tree *tree, const char *weight)
{
    ct_listener warnings = cli_warnings();
    ct_error error;
    if (tree && selects_anything(selection)) {
        ct_tree *selected = NULL;
        ct_status status = select_calls(selection, tree, &selected, &error);
        tree = succeed(tree, selected, status, &error);
        if (tree && ct_tree_thread_count(tree) == 0) {
            ct_warn(&warnings, CT_ERR_ARGUMENT, 0, "the selection leaves no calls");
        }
    }
    if (tree && weight && !is_weighed_by(tree, weight)) {
        ct_tree *weighed = NULL;
        ct_status status = ct_weigh(tree, weight, &warnings, &weighed, &error);
        tree = succeed(tree, weighed, status, &error);
    }
    return tree;
}
