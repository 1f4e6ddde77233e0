/* The options that choose and rename calls, which every subcommand takes. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "cli/options.h"

#include <calltree/analyze.h>

typedef struct cli_ids {
    cli_list texts;
    uint64_t values[CLI_MOST_REPEATS];
} cli_ids;

/* Start from {0}. It holds nothing to free. */
typedef struct cli_selection {
    cli_ids pids;
    cli_ids tids;
    cli_ids ranks;
    cli_list names;
    cli_list categories;
    cli_list conditions;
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

/* For a cli_list. */
const char *cli_read_pattern(const char *value, void *target);

void cli_add_selection_options(cli_parser *parser, cli_selection *selection);

/* The selection as the library takes it. It points into `asked`. */
ct_selection cli_selection_of(const cli_selection *asked);

#endif
