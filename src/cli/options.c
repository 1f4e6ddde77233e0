/* Reads the command line. cli_run_program() finds the subcommand, has it declare its options, gives
 * each option's value to that option's reader, and runs the subcommand on the files that are left.
 * The help is written from the same declarations.
 *
 * An option's *reader* is one of the cli_read_ functions. It stores the value in the option's
 * target and returns NULL, or else returns the words that complete "--option needs ...". A row of
 * options that has no name is a heading in the help. */
#include "cli/cli.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/deflate.h"
#include "text/decimal.h"

#include <assert.h>
#include <stdio.h>

enum {
    MOST_OPTIONS = 96,
    HELP_COLUMN = 30,
    HELP_WIDTH = 80
};

static const cli_program *program;
static const cli_command *command; /* NULL until it has been found */
static cli_option options[MOST_OPTIONS];
static size_t option_count;
static bool wants_help;
static bool wants_all_help;

static const cli_option help_options[] = {
    {.help = "Help"},
    {"help", NULL, cli_read_flag, &wants_help, "show this help"},
    {"help-all", NULL, cli_read_flag, &wants_all_help,
     "also explain the options that are only named above"},
};

void cli_declare(const cli_option *rows, size_t count)
{
    assert(option_count + count <= MOST_OPTIONS);
    memcpy(&options[option_count], rows, count * sizeof *rows);
    option_count += count;
}

/* Two options have a short form, -o and -h. The others give 0. */
static char letter_of(const cli_option *option)
{
    bool has_letter = strcmp(option->name, "output") == 0 || strcmp(option->name, "help") == 0;
    return (char)(has_letter ? option->name[0] : 0);
}

cli_exit cli_misuse(const char *format, ...)
{
    ct_error error;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&error, CT_ERR_ARGUMENT, 0, format, arguments);
    va_end(arguments);
    cli_fail(&error);
    if (command) {
        fprintf(stderr, "usage: %s %s %s\nTry '%s %s --help'.\n", program->name, command->name,
                command->synopsis, program->name, command->name);
    } else {
        fprintf(stderr, "Try '%s --help'.\n", program->name);
    }
    return CLI_MISUSE;
}

/* ---- Readers of values ----------------------------------------------------------------------- */

const char *cli_read_flag(const cli_option *option, const char *value)
{
    (void)value;
    *(bool *)option->target = true;
    return NULL;
}

const char *cli_read_text(const cli_option *option, const char *value)
{
    *(const char **)option->target = value;
    return NULL;
}

const char *cli_read_output(const cli_option *option, const char *value)
{
    cli_remove_temporary_on_signal(value);
    return cli_read_text(option, value);
}

/* Like each reader of an option, returns what completes "--NAME needs ...", or NULL if all is well.
 */
static const char *check_repeats(size_t count)
{
    return count > CLI_MOST_REPEATS ? "to end after 64 values" : NULL;
}

const char *cli_read_list(const cli_option *option, const char *value)
{
    ct_text_list *list = option->target;
    list->items = cli_appended(list->items, list->count++, &value, sizeof value);
    return check_repeats(list->count);
}

const char *cli_read_ids(const cli_option *option, const char *value)
{
    uint64_t id = 0;
    if (!ct_parse_u64(ct_str(value), &id)) {
        return "a whole number";
    }
    ct_number_list *list = option->target;
    list->items = cli_appended(list->items, list->count++, &id, sizeof id);
    return check_repeats(list->count);
}

const char *cli_read_number(const cli_option *option, const char *value)
{
    uint64_t number = 0;
    bool is_number = ct_parse_u64(ct_str(value), &number);
    *(size_t *)option->target = ct_size_from_u64(number);
    return is_number ? NULL : "a whole number";
}

const char *cli_read_count(const cli_option *option, const char *value)
{
    bool is_count = !cli_read_number(option, value) && *(size_t *)option->target > 0;
    return is_count ? NULL : "a whole number from 1";
}

const char *cli_read_size(const cli_option *option, const char *value)
{
    uint64_t size = 0;
    bool is_size = ct_parse_size(value, &size);
    *(size_t *)option->target = ct_size_from_u64(size);
    return is_size ? NULL : "a size such as 4096, 512M or 8G";
}

/* The choice's `words` are an English list, such as "thread, process or all", which also serves as
 * the error's text. The first word has the position 1. */
const char *cli_read_choice(const cli_option *option, const char *value)
{
    cli_choice *choice = option->target;
    int position = 0;
    for (const char *at = choice->words; *at != '\0'; at += strspn(at, ", ")) {
        ct_string word = {at, strcspn(at, ", ")};
        at += word.size;
        if (ct_string_is(word, "or")) {
            continue;
        }
        position++;
        if (ct_string_is(word, value)) {
            choice->position = position;
            return NULL;
        }
    }
    return choice->words;
}

/* ---- Help ------------------------------------------------------------------------------------ */

static const char *usage_of(const cli_option *option)
{
    return option->value_name ? cli_text("--%s %s", option->name, option->value_name)
                              : cli_text("--%s", option->name);
}

static void explain_option(const cli_option *option)
{
    const char *letter = letter_of(option) ? cli_text("-%c,", letter_of(option)) : "";
    const char *usage = cli_text("  %3s %s", letter, usage_of(option));
    ct_write_format(&cli_out, "%-*s %s\n", HELP_COLUMN, usage, option->help);
}

/* Names the options from `first` up to the next heading, as many to a line as fit. A heading has no
 * name, and there is always a next one, since that of --help comes last. */
static void name_options(const cli_option *first)
{
    size_t column = 0;
    for (const cli_option *option = first; option->name; option++) {
        const char *usage = cli_text("  %s", usage_of(option));
        if (column + strlen(usage) > HELP_WIDTH) {
            ct_write_char(&cli_out, '\n');
            column = 0;
        }
        ct_write_text(&cli_out, usage);
        column += strlen(usage);
    }
    ct_write_char(&cli_out, '\n');
}

static cli_exit show_command_help(void)
{
    ct_write_format(&cli_out, "usage: %s %s %s\n\n%s.\n\nFor example:\n%s%s", program->name,
                    command->name, command->synopsis, command->summary, command->examples,
                    options[0].name ? "\nOptions:\n" : "");
    bool explains = true;
    for (const cli_option *option = options; option < options + option_count; option++) {
        if (!option->name) {
            ct_write_format(&cli_out, "\n%s:\n", option->help);

            /* The options under the heading "Help" are always explained. */
            explains = wants_all_help || option->help == help_options[0].help;
            if (!explains) {
                name_options(option + 1);
            }
        } else if (explains) {
            explain_option(option);
        }
    }
    return CLI_SUCCESS;
}

static cli_exit show_program_help(void)
{
    ct_write_format(&cli_out, "usage: %s COMMAND [FILE...] [OPTIONS]\n\n%s\n\nCommands:\n",
                    program->name, program->summary);
    for (const cli_command *const *each = program->commands; *each; each++) {
        ct_write_format(&cli_out, "  %-12s%s\n", (*each)->name, (*each)->summary);
    }
    ct_write_format(&cli_out,
                    "\nA FILE of - is standard input or output.\n"
                    "'%s COMMAND --help' shows its examples and options, and\n"
                    "'%s --version' prints the version.\n",
                    program->name, program->name);
    return CLI_SUCCESS;
}

/* ---- Parsing --------------------------------------------------------------------------------- */

/* Finds the option in "--name", "--name=value", "-x" or "-xvalue", and any value joined to it. */
static const cli_option *find_option(const char *argument, const char **joined)
{
    bool is_long = argument[1] == '-';
    ct_string name = {argument + 2, is_long ? strcspn(argument + 2, "=") : 0};
    const char *rest = name.data + name.size;
    const char *value = is_long ? rest + 1 : rest; /* in --top=5 after the =, and in -o5 at once */
    *joined = *rest != '\0' ? value : NULL;
    for (const cli_option *option = options; option < options + option_count; option++) {
        if (option->name &&
            (is_long ? ct_string_is(name, option->name) : argument[1] == letter_of(option))) {
            return option;
        }
    }
    return NULL;
}

/* `*next` points to the current word of the command line. This reads the option there, and moves
 * `*next` on by one if the option's value is a separate word. */
static cli_exit read_option(char ***next)
{
    const char *value = NULL;
    const cli_option *option = find_option(**next, &value);
    if (!option) {
        return cli_misuse("unknown option '%s'", **next);
    }
    if (!option->value_name && value) {
        return cli_misuse("--%s takes no value", option->name);
    }
    if (option->value_name && !value) {
        ++*next;
        value = **next;
        if (!value) {
            return cli_misuse("--%s needs a value", option->name);
        }
    }
    const char *need = option->read(option, value);
    return need ? cli_misuse("--%s needs %s, not '%s'", option->name, need, value) : CLI_SUCCESS;
}

static cli_exit run_on_files(ct_text_list files)
{
    size_t count = files.count;
    if (count == 0) {
        return cli_misuse("%s needs %s", command->name,
                          command->runs_program ? "a program to run" : "a file to read");
    }
    if (count < command->file_count) {
        return cli_misuse("%s needs another file", command->name);
    }
    if (command->file_count > 0 && count > command->file_count) {
        return cli_misuse("'%s' is one file more than %s takes", files.items[command->file_count],
                          command->name);
    }
    return command->run(files);
}

/* Options and files may mix. The files are gathered at the front of the arguments, in place. */
static cli_exit run_command(char **arguments)
{
    command->declare_options();
    cli_declare(help_options, CT_COUNT_OF(help_options));
    size_t file_count = 0;
    bool are_options_over = false;
    for (char **next = arguments; *next; next++) {
        char *argument = *next;
        if (are_options_over || argument[0] != '-' || argument[1] == '\0') {
            arguments[file_count++] = argument;
            are_options_over |= command->runs_program;
        } else if (strcmp(argument, "--") == 0) {
            are_options_over = true;
        } else if (read_option(&next) != CLI_SUCCESS) {
            return CLI_MISUSE;
        }
    }
    ct_text_list files = {(const char *const *)arguments, file_count};
    return wants_help || wants_all_help ? show_command_help() : run_on_files(files);
}

static cli_exit dispatch(char **arguments)
{
    const char *name = arguments[0];
    if (!name) {
        return cli_misuse("no command given");
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        return show_program_help();
    }
    if (strcmp(name, "--version") == 0) {
        ct_write_format(&cli_out, "%s %d.%d.%d\ndeflate: %s\n", program->name, CT_VERSION_MAJOR,
                        CT_VERSION_MINOR, CT_VERSION_PATCH, ct_deflate_library());
        return CLI_SUCCESS;
    }
    for (const cli_command *const *each = program->commands; *each; each++) {
        if (strcmp(name, (*each)->name) == 0) {
            command = *each;
            return run_command(arguments + 1);
        }
    }
    return cli_misuse("unknown command '%s'", name);
}

cli_exit cli_run_program(const cli_program *chosen, char **arguments)
{
    program = chosen;
    cli_open_output();
    return cli_close_output(dispatch(arguments));
}
