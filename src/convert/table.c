/* The table of formats, and the ways to find one in it: by position, by name, by a path's
 * extension, or by one of its settings. Each format defines its own row, in its folder under
 * formats/. */
#include "convert/table.h"

#include "convert/export/deliver.h"
#include "convert/formats/formats.h"
#include "core/base/error.h"
#include "core/base/value.h"

#include <stdio.h>

/* calltree's own formats have no probe and no reader: core/store knows them by their magic. */
static const ct_format_row plain = {
    .about = {"dftcgrp2", "calltree's own file", ".ct .calltree", .can_import = true,
              .can_export = true},
    .prepare = ct_prepare_own_file,
};
static const ct_format_row packed = {
    .about = {"packed", "calltree's compact file", ".ctz", .can_import = true, .can_export = true},
    .prepare = ct_prepare_own_file,
    .encoding = CT_ENCODING_PACKED,
};
static const ct_format_row journal = {
    .about = {"journal", "what a recorder leaves behind", "", .can_import = true},
};

/* An input's format is found by asking each row's `probe` in this order. So formats with a firm
 * signature come first, then those known by their structure, and last those that almost any text
 * can pass for. */
static const ct_format_row *const rows[] = {
    &plain,
    &packed,
    &journal,
    &ct_easy_profiler_format,
    &ct_hpcrun_flat_format,
    &ct_aspt_format,
    &ct_pprof_format,
    &ct_perf_format, /* before the JSON formats, since a tracepoint may print JSON */
    &ct_timemory_format,
    &ct_timemory_tree_format,
    &ct_dftracer_format,
    &ct_chrome_format, /* takes all JSON that is left */
    &ct_ark_format,
    &ct_folded_format,
    &ct_csv_format,
    &ct_hpcrun_dump_format,
    &ct_ark_modules_format,
    &ct_dftracer_utils_format,
};

const ct_format_row *ct_format_row_at(size_t index)
{
    return index < CT_COUNT_OF(rows) ? rows[index] : NULL;
}

const ct_format *ct_format_at(size_t index)
{
    return index < CT_COUNT_OF(rows) ? &rows[index]->about : NULL;
}

const ct_format *ct_format_named(const char *name)
{
    const ct_format *by_extension = NULL;
    for (size_t i = 0; name && i < CT_COUNT_OF(rows); i++) {
        const ct_format *format = &rows[i]->about;
        if (strcmp(format->name, name) == 0) {
            return format;
        }
        if (ct_is_extension_of(format, name)) {
            by_extension = format;
        }
    }
    return by_extension;
}

const ct_format *ct_format_of_path(const char *path)
{
    const ct_format *found = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < CT_COUNT_OF(rows); i++) {
        size_t size = ct_extension_size(&rows[i]->about, path);
        if (size > longest) {
            found = &rows[i]->about;
            longest = size;
        }
    }
    return found;
}

static bool can_convert(const ct_format *format, bool for_export)
{
    return for_export ? format->can_export : format->can_import;
}

ct_format_list ct_list_formats(bool for_export)
{
    ct_format_list list = {""};
    for (size_t i = 0; i < CT_COUNT_OF(rows); i++) {
        size_t used = strlen(list.text);
        if (can_convert(&rows[i]->about, for_export)) {
            snprintf(list.text + used, sizeof list.text - used, "%s%s", used > 0 ? ", " : "",
                     rows[i]->about.name);
        }
    }
    return list;
}

ct_status ct_find_format(const char *name, bool for_export, const ct_format_row **row,
                         ct_error *error)
{
    const ct_format *format = ct_format_named(name);
    *row = ct_row_of(format);
    if (format && can_convert(format, for_export)) {
        return CT_OK;
    }
    const char *verb = for_export ? "write" : "read";
    ct_fail(error, CT_ERR_ARGUMENT, 0, "calltree cannot %s '%.100s'; it %ss %s", verb, name, verb,
            ct_list_formats(for_export).text);
    return CT_ERR_ARGUMENT;
}

static const ct_setting_info *find_declaration(const char *name)
{
    for (size_t i = 0; i < CT_COUNT_OF(rows); i++) {
        const ct_format *format = &rows[i]->about;
        for (size_t j = 0; j < format->setting_count; j++) {
            if (strcmp(format->settings[j].name, name) == 0) {
                return &format->settings[j];
            }
        }
    }
    return NULL;
}

ct_status ct_check_settings(const ct_setting *settings, size_t count, ct_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = settings && settings[i].name ? settings[i].name : "";
        const ct_setting_info *declared = find_declaration(name);
        if (!settings || !declared) {
            return ct_fail(error, CT_ERR_ARGUMENT, 0, "no format has the setting '%s'", name);
        }
        if (declared->value_name && !settings[i].value) {
            return ct_fail(error, CT_ERR_ARGUMENT, 0, "the setting '%s' needs a value", name);
        }
    }
    return CT_OK;
}
