/* The options that choose and rename calls, which every subcommand takes. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli/options.h"

#include <calltree/calltree.h>

/* Start from {0}. It holds nothing to free. */
typedef struct cli_selection {
    cli_list pids;
    cli_list tids;
    cli_list names;
    cli_list categories;
    cli_list excluded_names;
    cli_list excluded_categories;
    cli_list hidden_names;
    cli_list renames;
    const char *since;
    const char *until;
    const char *least_duration;
    cli_number depth;
    bool keeps_callees;
    bool clips;
} cli_selection;

void cli_add_selection_options(cli_parser *parser, cli_selection *selection);

/* Takes over `tree`, which may be NULL, and returns what is selected of it. That is weighed by the
 * arg `weight`, unless this is NULL or the tree weighs by it already. Prints any error and gives
 * NULL. */
ct_tree *cli_select(const cli_selection *selection, ct_tree *tree, const char *weight);

#endif
