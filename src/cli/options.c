#include "cli/options.h"

#include "cli/console.h"
#include "core/base/error.h"
#include "core/base/value.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HELP_COLUMN = 30,
    HELP_WIDTH = 80
};

static const char *read_flag(const char *value, void *target)
{
    (void)value;
    *(bool *)target = true;
    return NULL;
}

const char *cli_read_text(const char *value, void *target)
{
    *(const char **)target = value;
    return NULL;
}

const char *cli_read_number(const char *value, void *target)
{
    char *end = NULL;
    errno = 0;
    unsigned long long number = strtoull(value, &end, 10);
    if (value[0] < '0' || value[0] > '9' || *end != '\0' || errno != 0) {
        return "a whole number";
    }
    *(cli_number *)target = (cli_number){number, true};
    return NULL;
}

const char *cli_read_count(const char *value, void *target)
{
    bool is_count = !cli_read_number(value, target) && ((cli_number *)target)->value > 0;
    return is_count ? NULL : "a whole number from 1";
}

const char *cli_read_list(const char *value, void *target)
{
    cli_list *list = target;
    if (list->count == CLI_MOST_REPEATS) {
        return "to end after 64 values";
    }
    list->values[list->count++] = value;
    return NULL;
}

const char *cli_read_choice(const char *value, void *target)
{
    cli_choice *choice = target;
    choice->position = 0;
    for (const char *at = choice->words; *at != '\0'; at += strspn(at, ", ")) {
        ct_string word = {at, strcspn(at, ", ")};
        at += word.size;
        if (ct_string_is(word, "or")) {
            continue;
        }
        choice->position++;
        if (ct_string_is(word, value)) {
            return NULL;
        }
    }
    return choice->words;
}

void cli_begin_section(cli_parser *parser, const char *heading)
{
    parser->headings[parser->option_count] = heading;
}

cli_option *cli_add_option(cli_parser *parser, const char *name, const char *value_name,
                           cli_reader *read, void *target, const char *help)
{
    assert(parser->option_count < CLI_MOST_OPTIONS);
    cli_option *option = &parser->options[parser->option_count++];
    *option = (cli_option){name, value_name, read, target, help, 0};
    return option;
}

void cli_add_flag(cli_parser *parser, const char *name, bool *target, const char *help)
{
    cli_add_option(parser, name, NULL, read_flag, target, help);
}

cli_exit cli_misuse(const cli_command *command, const char *format, ...)
{
    ct_error error;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&error, CT_ERR_ARGUMENT, 0, format, arguments);
    va_end(arguments);
    cli_fail(&error);
    if (command->name) {
        fprintf(stderr, "usage: %s %s %s\nTry '%s %s --help'.\n", command->program, command->name,
                command->synopsis, command->program, command->name);
    } else {
        fprintf(stderr, "Try '%s --help'.\n", command->program);
    }
    return CLI_MISUSE;
}

/* Gives the help's next line to one option. */
static void describe_option(ct_writer *out, const cli_option *option)
{
    char letter[] = {'-', option->letter, ',', '\0'};
    char usage[HELP_WIDTH];
    snprintf(usage, sizeof usage, "  %3s --%s %s", option->letter ? letter : "", option->name,
             option->value_name ? option->value_name : "");
    ct_write_format(out, "%-*s %s\n", HELP_COLUMN, usage, option->help);
}

/* Only names the options, as many to a line as fit. */
static void name_options(ct_writer *out, const cli_option *options, size_t count)
{
    int column = 0;
    for (size_t i = 0; i < count; i++) {
        const char *value_name = options[i].value_name;
        char usage[HELP_WIDTH];
        int size = snprintf(usage, sizeof usage, "  --%s%s%s", options[i].name,
                            value_name ? " " : "", value_name ? value_name : "");
        if (column + size > HELP_WIDTH) {
            ct_write_char(out, '\n');
            column = 0;
        }
        ct_write_text(out, usage);
        column += size;
    }
    ct_write_char(out, '\n');
}

/* Writes the section that begins at `first`, and returns where the next begins. */
static size_t write_section(ct_writer *out, const cli_parser *parser, size_t first)
{
    size_t end = first + 1;
    while (end < parser->option_count && !parser->headings[end]) {
        end++;
    }
    const char *heading = parser->headings[first];
    ct_write_format(out, "\n%s:\n", heading ? heading : "Options");
    bool is_about_help = end == parser->option_count;
    if (heading && !is_about_help && !parser->wants_all_help) {
        name_options(out, &parser->options[first], end - first);
        return end;
    }
    for (size_t i = first; i < end; i++) {
        describe_option(out, &parser->options[i]);
    }
    return end;
}

static cli_exit show_help(const cli_parser *parser)
{
    const cli_command *command = parser->command;
    cli_console console;
    ct_writer *out = cli_console_open(&console);
    ct_write_format(out, "usage: %s %s %s\n\n%s.\n\nFor example:\n%s", command->program,
                    command->name, command->synopsis, command->summary, command->examples);
    for (size_t next = 0; next < parser->option_count;) {
        next = write_section(out, parser, next);
    }
    return cli_console_close(&console, CT_OK, NULL);
}

/* Finds the option in "--name", "--name=value", "-x" or "-xvalue", and any value joined to it. */
static const cli_option *find_option(const cli_parser *parser, const char *argument,
                                     const char **joined)
{
    bool is_long = argument[1] == '-';
    ct_string name = {argument + 2, strcspn(argument + 2, "=")};
    if (is_long) {
        *joined = name.data[name.size] == '=' ? name.data + name.size + 1 : NULL;
    } else {
        *joined = argument[2] != '\0' ? argument + 2 : NULL;
    }
    for (size_t i = 0; i < parser->option_count; i++) {
        const cli_option *option = &parser->options[i];
        if (is_long ? ct_string_is(name, option->name) : argument[1] == option->letter) {
            return option;
        }
    }
    return NULL;
}

/* Reads the option at `**next`, and steps on to its value if that is a separate argument. */
static cli_exit read_option(const cli_parser *parser, char ***next)
{
    const char *value = NULL;
    const cli_option *option = find_option(parser, **next, &value);
    if (!option) {
        return cli_misuse(parser->command, "unknown option '%s'", **next);
    }
    if (!option->value_name && value) {
        return cli_misuse(parser->command, "--%s takes no value", option->name);
    }
    if (option->value_name && !value) {
        value = *++*next;
        if (!value) {
            return cli_misuse(parser->command, "--%s needs a value", option->name);
        }
    }
    const char *need = option->read(value, option->target);
    if (need) {
        return cli_misuse(parser->command, "--%s needs %s, not '%s'", option->name, need, value);
    }
    return CLI_SUCCESS;
}

/* Gathers the files at the front of the arguments, in place. */
static cli_exit read_arguments(cli_parser *parser)
{
    parser->files = (const char *const *)parser->arguments;
    bool are_options_over = false;
    for (char **next = parser->arguments; *next; next++) {
        char *argument = *next;
        if (are_options_over || argument[0] != '-' || argument[1] == '\0') {
            parser->arguments[parser->file_count++] = argument;
            are_options_over |= parser->command->runs_operands;
        } else if (strcmp(argument, "--") == 0) {
            are_options_over = true;
        } else if (read_option(parser, &next) != CLI_SUCCESS) {
            return CLI_MISUSE;
        }
    }
    return CLI_SUCCESS;
}

static cli_exit check_file_count(const cli_parser *parser)
{
    const cli_command *command = parser->command;
    if (parser->file_count == 0 || parser->file_count < command->file_count) {
        const char *first = command->operand ? command->operand : "a file to read";
        return cli_misuse(command, "%s needs %s", command->name,
                          parser->file_count == 0 ? first : "another file");
    }
    if (command->file_count > 0 && parser->file_count > command->file_count) {
        return cli_misuse(command, "'%s' is one file more than %s takes",
                          parser->files[command->file_count], command->name);
    }
    return CLI_SUCCESS;
}

bool cli_parse(cli_parser *parser)
{
    cli_begin_section(parser, "Help");
    cli_add_option(parser, "help", NULL, read_flag, &parser->wants_help, "show this help")->letter =
        'h';
    cli_add_flag(parser, "help-all", &parser->wants_all_help,
                 "also explain the options that are only named above");
    parser->exit = read_arguments(parser);
    bool is_help = parser->wants_help || parser->wants_all_help;
    if (parser->exit == CLI_SUCCESS) {
        parser->exit = is_help ? show_help(parser) : check_file_count(parser);
    }
    return parser->exit == CLI_SUCCESS && !is_help;
}
