/* The help that the readers of all formats share: running a reader inside a scope, reporting
 * damage, looking at the options, reading lines, and recording metadata.
 *
 * Damage is a warning unless the import is strict, and then it is the failure of the reader's
 * scope. So a reader reports what it met, and need not know which of the two the user asked for.
 *
 * A *scope* owns the reader's memory and keeps its first failure. The *builder* makes the tree.
 * *Incidents* are a count of faults of one kind, with the place of the first. */
#include "convert/import/importer.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

ct_status ct_importer_read(ct_importer *importer)
{
    ct_scope scope;
    ct_scope_open(&scope, &importer->builder->heap);
    importer->scope = &scope;
    importer->heap = &scope.heap;
    importer->row->read(importer);
    if (ct_scope_is_ok(&scope) && importer->source) {
        ct_importer_next_file(importer); /* reports damage to the gzip data */
    }
    importer->scope = NULL;
    importer->heap = NULL;
    return ct_scope_close(&scope, importer->error);
}

bool ct_importer_is_ok(const ct_importer *importer)
{
    ct_scope *scope = importer->scope;
    return ct_scope_check(scope, ct_builder_status(importer->builder, ct_scope_error(scope)));
}

/* ---- Damage ---------------------------------------------------------------------------------- */

typedef struct phrase {
    char text[256];
} phrase;

/* Gives "1 comment, at line 7" or "2 comments, the first at line 7". */
static phrase describe(const ct_incidents *incidents, const char *singular, const char *plural)
{
    phrase described;
    bool is_one = incidents->count == 1;
    snprintf(described.text, sizeof described.text, "%" PRIu64 " %s%s at %s %" PRIu64,
             incidents->count, is_one ? singular : plural, is_one ? "," : ", the first",
             incidents->line > 0 ? "line" : "byte",
             incidents->line > 0 ? incidents->line : incidents->offset);
    return described;
}

void ct_importer_mention(const ct_importer *importer, const ct_incidents *incidents,
                         const char *verb, const char *singular, const char *plural)
{
    if (incidents->count > 0) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, incidents->offset, "%s %s", verb,
                describe(incidents, singular, plural).text);
    }
}

bool ct_importer_report_incidents(const ct_importer *importer, const ct_incidents *incidents,
                                  const char *verb, const char *singular, const char *plural)
{
    if (incidents->count == 0) {
        return ct_scope_is_ok(importer->scope);
    }
    return ct_importer_report_damage(importer, CT_ERR_CORRUPT, incidents->offset, "%s %s",
                                     importer->options->strict ? "found" : verb,
                                     describe(incidents, singular, plural).text);
}

bool ct_importer_report_damage(const ct_importer *importer, ct_status status, uint64_t offset,
                               const char *format, ...)
{
    ct_scope *scope = importer->scope;
    ct_error problem;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&problem, status, offset, format, arguments);
    va_end(arguments);
    if (importer->options->strict || !ct_scope_is_ok(scope)) {
        return ct_scope_check(scope, ct_fail_like(ct_scope_error(scope), &problem));
    }

    /* A *lack entry* in the tree's metadata says why the tree is not the whole run. Only the first
     * reason of a kind is kept. */
    if (status == CT_ERR_TRUNCATED) {
        ct_lack_kind kind = importer->options->load.salvage ? CT_LACKS_SALVAGED : CT_LACKS_CUT;
        ct_arg entry = ct_lack_entry(kind, problem.message);
        ct_value earlier;
        if (!ct_metadata_group_find(&importer->builder->metadata, entry.key, &earlier)) {
            ct_builder_add_entry(importer->builder, entry);
        }
    }
    importer->warnings.report(importer->warnings.context, &problem);
    return true;
}

ct_status ct_importer_refuse(const ct_importer *importer, const char *what, ct_error *error)
{
    return ct_fail(error, CT_ERR_FORMAT, 0, "the file seems to be %s; calltree reads %s", what,
                   importer->readable_formats);
}

/* ---- Options --------------------------------------------------------------------------------- */

const char *ct_importer_setting(const ct_importer *importer, const char *name)
{
    return ct_find_setting(importer->options->settings, importer->options->setting_count, name);
}

static bool fail_for_column(const ct_importer *importer, const ct_string *columns, size_t count)
{
    phrase list = {""};
    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%.*s", i > 0 ? ", " : "",
                 (int)ct_size_min(columns[i].size, sizeof list.text), columns[i].data);
    }
    return ct_scope_fail(importer->scope, CT_ERR_ARGUMENT, 0,
                         "there is no column '%.100s' to weigh by; the file has %s",
                         importer->options->weight, list.text);
}

bool ct_importer_choose_weight(const ct_importer *importer, const ct_string *columns, size_t count,
                               size_t *chosen)
{
    const char *wanted = importer->options->weight;
    if (wanted) {
        *chosen = 0;
        while (*chosen < count && !ct_string_is(columns[*chosen], wanted)) {
            ++*chosen;
        }
    }
    if (*chosen >= count) {
        return wanted ? fail_for_column(importer, columns, count) : true;
    }
    ct_builder_add_metadata(importer->builder, CT_KEY_WEIGHT, ct_string_value(columns[*chosen]));
    return true;
}

/* Whether the wanted arg is the key itself, or is nested in it. */
static bool is_or_holds(ct_string key, const char *wanted)
{
    return wanted && ct_string_starts_with(ct_str(wanted), key) &&
           (wanted[key.size] == '\0' || wanted[key.size] == '.');
}

/* All args are wanted unless the caller has listed some. Even then we keep the arg that gives the
 * durations (the option `weight`), and calltree's own args, whose keys begin with "ct.". */
bool ct_importer_wants_arg(const ct_importer *importer, ct_string key)
{
    const ct_scan_options *scan_options = importer->scan_options;
    bool is_wanted = !scan_options || !scan_options->limits_args ||
                     is_or_holds(key, importer->options->weight) ||
                     ct_string_starts_with(key, ct_str(CT_ARG_PREFIX));
    for (size_t i = 0; !is_wanted && i < scan_options->arg_count; i++) {
        is_wanted = is_or_holds(key, scan_options->args[i]);
    }
    return is_wanted;
}

/* ---- Reading --------------------------------------------------------------------------------- */

bool ct_importer_read_all(const ct_importer *importer, ct_string *bytes)
{
    ct_scope *scope = importer->scope;
    ct_buffer buffer = {.heap = importer->heap};
    ct_status status = ct_source_read_all(importer->source, &buffer, ct_scope_error(scope));
    *bytes = ct_text_in(&buffer);
    return ct_scope_check(scope, status);
}

void ct_importer_open_json(const ct_importer *importer, ct_source *source, ct_json *json)
{
    const ct_import_options *options = importer->options;
    ct_json_open(json, source, importer->scratch, options->max_line, options->max_nesting);
}

bool ct_importer_next_file(ct_importer *importer)
{
    ct_scope *scope = importer->scope;
    ct_import_input *input = importer->input;
    const ct_error *damage = &input->damage;
    importer->source = NULL;
    if (damage->status != CT_OK) {
        ct_importer_report_damage(
            importer, damage->status, damage->offset, "%s%s", damage->message,
            damage->status == CT_ERR_CORRUPT ? "; values may be wrong or missing" : "");
    }
    if (!ct_scope_is_ok(scope) || importer->later_path_count == 0) {
        return ct_scope_is_ok(scope);
    }
    importer->path = *importer->later_paths++;
    importer->later_path_count--;
    importer->head = ct_str("");
    ct_import_input_close(input);
    ct_error *error = ct_scope_error(scope);
    return ct_scope_check(scope, ct_import_input_open(input, importer->path, ct_str(""), error)) &&
           ct_scope_check(scope,
                          ct_import_input_start(input, importer->row, &importer->source, error));
}

bool ct_read_lines(const ct_importer *importer, bool (*read)(void *context, const ct_line *line),
                   void *context, uint64_t *count)
{
    char ending = ct_line_ending(importer->head);
    ct_window window;
    ct_window_open(&window, importer->source, importer->scratch, importer->options->max_line);
    bool goes_on = true;
    ct_line line = {0};
    while (goes_on && ct_window_line(&window, ending, &line.text)) {
        line.number++;

        /* The byte after the text is the line's ending, or else padding at the end of the input. */
        line.is_ended = line.text.data[line.text.size] == ending;
        line.is_cut = !line.is_ended && importer->input->damage.status != CT_OK;
        line.indent.data = line.text.data;
        line.text = ct_trimmed_line(line.text);
        line.indent.size = (size_t)(line.text.data - line.indent.data);
        goes_on = line.text.size == 0 || read(context, &line);
        line.offset = ct_window_offset(&window); /* of the next line */
    }
    if (count) {
        *count = line.number - (line.number > 0 && !line.is_ended);
    }
    ct_scope_check(importer->scope, ct_fail_like(ct_scope_error(importer->scope), &window.error));
    ct_window_close(&window);
    return ct_importer_is_ok(importer);
}

/* ---- Recording ------------------------------------------------------------------------------- */

void ct_importer_describe_arg(const ct_importer *importer, const char *prefix, ct_string key,
                              ct_value value)
{
    ct_buffer text = {.heap = importer->heap};
    ct_arg entry = {ct_join_texts(&text, ct_str(prefix), "", key), value};
    if (entry.key.data) {
        ct_builder_add_entry(importer->builder, entry);
    }
    ct_buffer_free(&text);
}

void ct_importer_set_arg_unit(const ct_importer *importer, ct_string key, ct_string unit)
{
    ct_importer_describe_arg(importer, CT_KEY_ARG_UNIT_PREFIX, key, ct_string_value(unit));
}

ct_item_key ct_key_of_item(const char *list, uint64_t number, const char *field)
{
    ct_item_key key;
    snprintf(key.text, sizeof key.text, "%s.%" PRIu64 "%s%s", list, number, field ? "." : "",
             field ? field : "");
    return key;
}

void ct_add_item(ct_builder *builder, const char *list, uint64_t number, const ct_arg *fields,
                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ct_item_key key = ct_key_of_item(list, number, fields[i].key.data);
        ct_builder_add_metadata(builder, key.text, fields[i].value);
    }
}

ct_name ct_shared_name(ct_builder *builder, ct_string text)
{
    const ct_interned *string = NULL;
    ct_error cause;
    if (ct_builder_intern(builder, text, &string, &cause) != CT_OK) {
        ct_builder_keep_error(builder, &cause);
        return CT_NAME_EMPTY;
    }
    return string->id;
}
