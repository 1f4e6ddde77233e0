/* Reading a subcommand's arguments. Its help comes from the same declarations. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/command.h"
#include "core/base/compiler.h"

#include <stdbool.h>

enum {
    CLI_MOST_OPTIONS = 64,
    CLI_MOST_REPEATS = 64
};

/* Stores an option's value in `target` and returns NULL, or returns what the value should be. */
typedef const char *cli_reader(const char *value, void *target);

typedef struct cli_option {
    const char *name;       /* without its dashes */
    const char *value_name; /* NULL for a flag */
    cli_reader *read;
    void *target;
    const char *help;
    char letter; /* for a short form, or 0 */
} cli_option;

/* The other processes of a program that shares its work. */
typedef struct cli_partners {
    struct ct_crew *crew;
    bool leads;                                   /* only the leader prints a result or a failure */
    void (*begin)(struct cli_partners *partners); /* comes before the crew's first step */
    bool has_begun;
} cli_partners;

typedef struct cli_parser {
    cli_partners *partners; /* or NULL */
    const cli_command *command;
    char **arguments; /* those after the subcommand's name, ending in NULL */
    cli_option options[CLI_MOST_OPTIONS];
    size_t option_count;
    const char *headings[CLI_MOST_OPTIONS + 1]; /* for the help, before the option at each place */

    /* Set by cli_parse(). */
    const char *const *files;
    int file_count;
    bool wants_help;
    bool wants_all_help;
    cli_exit exit;
} cli_parser;

/* An unsigned number that may be absent. */
typedef struct cli_number {
    uint64_t value;
    bool is_given;
} cli_number;

/* The values of an option that may be repeated. */
typedef struct cli_list {
    const char *values[CLI_MOST_REPEATS];
    size_t count;
} cli_list;

/* One of a few words. */
typedef struct cli_choice {
    const char *words; /* as a message lists them: "red, green or blue" */
    int position;      /* of the one given, from 1; or 0 */
} cli_choice;

cli_reader cli_read_text;   /* into a const char * */
cli_reader cli_read_number; /* into a cli_number */
cli_reader cli_read_count;  /* likewise, but not 0 */
cli_reader cli_read_list;   /* into a cli_list */
cli_reader cli_read_choice; /* into a cli_choice */

/* The options that follow stand under this heading, where --help only names them and --help-all
 * explains them. A command declares its own first, under none. */
void cli_begin_section(cli_parser *parser, const char *heading);

/* Returns the option, so that it can be given a letter. */
cli_option *cli_add_option(cli_parser *parser, const char *name, const char *value_name,
                           cli_reader *read, void *target, const char *help);
void cli_add_flag(cli_parser *parser, const char *name, bool *target, const char *help);

/* False means that the command is over, with `parser->exit`: it was misused, or gave its help. */
bool cli_parse(cli_parser *parser);

/* Explains a misuse on standard error and returns CLI_MISUSE. The command may have no name. */
cli_exit cli_misuse(const cli_command *command, const char *format, ...) CT_PRINTF(2, 3);

#endif
