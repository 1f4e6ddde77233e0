#include "cli/format_options.h"

#include "core/io/destination.h"
#include "core/io/path.h"

#include <stdio.h>

static bool is_choice(const cli_format_options *options, const ct_format *format)
{
    return format && (options->is_for_export ? format->can_export : format->can_import);
}

static const char *read_format(const char *value, void *target)
{
    cli_format_options *options = target;
    options->format = value;
    return is_choice(options, ct_format_named(value)) ? NULL : options->need;
}

static void list_choices(cli_format_options *options)
{
    for (size_t i = 0; ct_format_at(i); i++) {
        size_t used = strlen(options->need);
        if (is_choice(options, ct_format_at(i))) {
            snprintf(options->need + used, sizeof options->need - used, "%s%s",
                     used > 0 ? ", " : "one of ", ct_format_at(i)->name);
        }
    }
}

static const char *read_setting(const char *value, void *target)
{
    const cli_declared_setting *declared = target;
    cli_format_options *options = declared->owner;
    if (options->setting_count == CLI_MOST_SETTINGS) {
        return "to be given less often";
    }
    options->settings[options->setting_count++] = (ct_setting){declared->name, value};
    return NULL;
}

static void add_setting(cli_parser *parser, cli_format_options *options,
                        const ct_setting_info *setting)
{
    cli_declared_setting *declared = &options->declared[parser->option_count];
    cli_add_option(parser, setting->name, setting->value_name, read_setting, declared,
                   setting->help);
    *declared = (cli_declared_setting){options, setting->name};
}

void cli_add_format_options(cli_parser *parser, cli_format_options *options, bool for_export)
{
    options->is_for_export = for_export;
    list_choices(options);
    cli_add_option(parser, for_export ? "to" : "from", "FORMAT", read_format, options,
                   options->need);
    if (for_export) {
        cli_begin_section(parser, "Writing particular formats");
    }
    for (size_t i = 0; ct_format_at(i); i++) {
        const ct_format *format = ct_format_at(i);
        for (size_t j = 0; j < format->setting_count; j++) {
            if (format->settings[j].is_for_export == for_export) {
                add_setting(parser, options, &format->settings[j]);
            }
        }
    }
}

bool cli_has_unknown_extension(const char *path)
{
    size_t name_at = ct_path_directory_size(path);
    size_t end = ct_path_without_gz(path).size;
    return end > name_at && memchr(path + name_at + 1, '.', end - name_at - 1) &&
           !ct_format_of_path(path);
}
