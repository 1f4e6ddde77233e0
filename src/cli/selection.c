#include "cli/selection.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "text/decimal.h"

static const char *read_id(const char *value, void *target)
{
    cli_ids *ids = target;
    cli_number number;
    const char *need = cli_read_number(value, &number);
    need = need ? need : cli_read_list(value, &ids->texts);
    if (!need) {
        ids->values[ids->texts.count - 1] = number.value;
    }
    return need;
}

/* The library is the judge of a pattern or a condition. */
static bool is_valid(ct_selection selection)
{
    ct_tree *nothing = NULL;
    ct_tree *selected = NULL;
    ct_builder *builder = NULL;
    bool is_accepted = ct_builder_new(NULL, &builder, NULL) == CT_OK &&
                       ct_builder_finish(builder, 0, &nothing, NULL) == CT_OK &&
                       ct_select(nothing, &selection, &selected, NULL) == CT_OK;
    ct_tree_free(selected);
    ct_tree_free(nothing);
    ct_builder_free(builder);
    return is_accepted;
}

#define REGEX "an extended regular expression (with [0-9] for \\d)"

const char *cli_read_pattern(const char *value, void *target)
{
    return is_valid((ct_selection){.names = {&value, 1}}) ? cli_read_list(value, target) : REGEX;
}

static const char *read_rename(const char *value, void *target)
{
    return is_valid((ct_selection){.renames = {&value, 1}}) ? cli_read_list(value, target)
                                                            : REGEX ", = and the new text";
}

static const char *read_condition(const char *value, void *target)
{
    return is_valid((ct_selection){.conditions = {&value, 1}})
               ? cli_read_list(value, target)
               : "KEY, one of = != > >= < <=, and a number; or after = or !=, " REGEX;
}

static const char *read_quantity(const char *value, void *target)
{
    return ct_is_quantity(value) ? cli_read_text(value, target)
                                 : "a number, with ps, ns, us, ms or s for a time";
}

void cli_add_selection_options(cli_parser *parser, cli_selection *selection)
{
    cli_begin_section(parser, "Selecting calls (those that enclose a selected call stay)");
    cli_add_option(parser, "rank", "N", read_id, &selection->ranks, "keep this rank");
    cli_add_option(parser, "pid", "P", read_id, &selection->pids, "keep this process");
    cli_add_option(parser, "tid", "T", read_id, &selection->tids, "keep this thread");
    cli_add_option(parser, "name", "REGEX", cli_read_pattern, &selection->names,
                   "keep calls whose name matches");
    cli_add_option(parser, "category", "REGEX", cli_read_pattern, &selection->categories,
                   "keep calls whose category matches");
    cli_add_option(parser, "where", "TEST", read_condition, &selection->conditions,
                   "keep calls by an arg, as in KEY=REGEX or KEY>N");
    cli_add_flag(parser, "callees", &selection->keeps_callees,
                 "keep what those calls call as well");
    cli_add_option(parser, "exclude", "REGEX", cli_read_pattern, &selection->excluded_names,
                   "drop calls by name, with their callees");
    cli_add_option(parser, "exclude-category", "REGEX", cli_read_pattern,
                   &selection->excluded_categories, "drop calls by category, with their callees");
    cli_add_option(parser, "hide", "REGEX", cli_read_pattern, &selection->hidden_names,
                   "drop calls by name, but keep their callees");
    cli_add_option(parser, "since", "TIME", read_quantity, &selection->since,
                   "keep calls that run after this, from the first start");
    cli_add_option(parser, "until", "TIME", read_quantity, &selection->until,
                   "keep calls that run before this, from the first start");
    cli_add_flag(parser, "clip", &selection->clips, "cut calls off at --since and --until");
    cli_add_option(parser, "min-duration", "TIME", read_quantity, &selection->least_duration,
                   "keep calls that last this long, such as 1.5ms");
    cli_add_option(parser, "depth", "N", cli_read_count, &selection->depth,
                   "keep N levels; 1 is the roots alone");
    cli_add_option(parser, "rename", "REGEX=TEXT", read_rename, &selection->renames,
                   "replace each match in a name; \\1 is a group");
}

static ct_text_list texts_of(const cli_list *list)
{
    return (ct_text_list){list->values, list->count};
}

ct_selection cli_selection_of(const cli_selection *asked)
{
    return (ct_selection){
        .pids = {asked->pids.values, asked->pids.texts.count},
        .tids = {asked->tids.values, asked->tids.texts.count},
        .ranks = {asked->ranks.values, asked->ranks.texts.count},
        .names = texts_of(&asked->names),
        .categories = texts_of(&asked->categories),
        .conditions = texts_of(&asked->conditions),
        .excluded_names = texts_of(&asked->excluded_names),
        .excluded_categories = texts_of(&asked->excluded_categories),
        .hidden_names = texts_of(&asked->hidden_names),
        .renames = texts_of(&asked->renames),
        .since = asked->since,
        .until = asked->until,
        .least_duration = asked->least_duration,
        .depth = ct_size_from_u64(asked->depth.value),
        .keeps_callees = asked->keeps_callees,
        .clips = asked->clips,
    };
}
