#include "convert/formats/pprof/pprof.h"
#include "convert/formats/pprof/profile.h"
#include "convert/import/importer.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "text/guess.h"
#include "text/slices.h"

#include <stdio.h>

enum {
    FIELDS_PROBED = 8
};

static void keep_text(ct_pprof *profile, const char *key, uint64_t index)
{
    ct_builder_add_metadata(profile->importer->builder, key,
                            ct_string_value(ct_pprof_string(profile, index)));
}

static void keep_number(ct_pprof *profile, const char *key, unsigned field)
{
    if (profile->numbers.of[field] != 0) {
        ct_builder_add_metadata(profile->importer->builder, key,
                                ct_i64_value((int64_t)profile->numbers.of[field]));
    }
}

/* Our own export says what it lacks in comments such as "lacks.cut: the reason". */
static void keep_comment(ct_pprof *profile, uint64_t index)
{
    ct_string rest = ct_pprof_string(profile, index);
    ct_arg entry;
    bool is_pair = ct_take_until(&rest, ':', &entry.key) && ct_take_prefix(&rest, " ");
    entry.value = ct_string_value(rest);
    if (is_pair && ct_is_lack_entry(&entry)) {
        ct_builder_add_entry(profile->importer->builder, entry);
    } else {
        keep_text(profile, CT_PPROF_COMMENT, index);
    }
}

static void keep_facts(ct_pprof *profile)
{
    keep_number(profile, CT_PPROF_TIME, CT_PROFILE_TIME);
    keep_number(profile, CT_PPROF_DURATION, CT_PROFILE_DURATION);
    keep_number(profile, CT_PPROF_PERIOD, CT_PROFILE_PERIOD);
    if (profile->period_type.size > 0) {
        ct_varints type = ct_pprof_varints(profile, profile->period_type);
        keep_text(profile, CT_PPROF_PERIOD_TYPE, type.of[CT_VALUE_TYPE_NAME]);
        keep_text(profile, CT_PPROF_PERIOD_UNIT, type.of[CT_VALUE_TYPE_UNIT]);
    }
    const uint64_t *comments = ct_buffer_items(&profile->comments);
    for (size_t i = 0; i < profile->comments.size / sizeof *comments; i++) {
        keep_comment(profile, comments[i]);
    }
}

static ct_varints type_at(ct_pprof *profile, size_t column)
{
    return ct_pprof_varints(profile, ((const ct_string *)ct_buffer_items(&profile->types))[column]);
}

static bool is_taken(const ct_pprof *profile, ct_name name)
{
    return ct_map_get(&profile->column_by_name, name, 0) != CT_MAP_ABSENT;
}

/* A second column of the type "cpu" is called "cpu.N", and one whose type is empty or one of
 * calltree's own names "column.N". */
static ct_string name_column(ct_pprof *profile, size_t column)
{
    ct_builder *builder = profile->importer->builder;
    ct_string text = ct_pprof_string(profile, type_at(profile, column).of[CT_VALUE_TYPE_NAME]);
    ct_name name = ct_shared_name(builder, text);
    if (is_taken(profile, name)) {
        char numbered[256];
        snprintf(numbered, sizeof numbered, "%.*s.%zu", (int)ct_size_min(text.size, 200), text.data,
                 column);
        name = ct_shared_name(builder, ct_str(numbered));
    }
    if (text.size == 0 || ct_string_starts_with(text, ct_str(CT_ARG_PREFIX)) ||
        ct_string_starts_with(text, ct_str("column.")) || is_taken(profile, name)) {
        name = ct_shared_name(builder, ct_str(ct_key_of_item("column", column, NULL).text));
    }
    (void)ct_pprof_has_memory(profile, ct_map_put(&profile->column_by_name, name, 0, column));
    return ct_builder_text(builder, name);
}

static void describe_column(ct_pprof *profile, size_t position, ct_string name, bool weighs)
{
    const ct_importer *importer = profile->importer;
    ct_pprof_column column = {0};
    uint64_t index = type_at(profile, position).of[CT_VALUE_TYPE_UNIT];
    ct_string unit = ct_unit_from_pprof(ct_pprof_string(profile, index), &column.factor);
    unit = unit.size > 0 ? unit : ct_str("count");
    if (ct_string_is(unit, "count") && ct_string_is(name, "samples")) {
        unit = name;
    }
    ct_builder_add_metadata(importer->builder, CT_PPROF_COLUMN, ct_string_value(name));
    if (weighs) {
        ct_builder_set_measure(importer->builder, &(ct_measure){.is_profile = true, .unit = unit});
    } else if (ct_string_is(name, CT_PPROF_CALLS)) {
        name = ct_str(CT_ARG_COUNT);
    } else {
        ct_importer_set_arg_unit(importer, name, unit);
    }
    column.unit = ct_shared_name(importer->builder, unit);
    column.key = ct_shared_name(importer->builder, name);
    (void)ct_pprof_has_memory(profile, ct_buffer_append(&profile->columns, &column, sizeof column));
}

/* The column that weighs is the one that pprof would show: the named default, or else the last. */
static void read_columns(ct_pprof *profile)
{
    size_t count = profile->types.size / sizeof(ct_string);
    ct_string *names = ct_heap_allocate(profile->importer->heap, profile->types.size);
    if (!names) {
        (void)ct_pprof_has_memory(profile, false);
        return;
    }
    ct_string preferred = ct_pprof_string(profile, profile->numbers.of[CT_PROFILE_DEFAULT_TYPE]);
    size_t chosen = count - 1;
    for (size_t i = 0; i < count; i++) {
        names[i] = name_column(profile, i);
        chosen = ct_string_equal(names[i], preferred) ? i : chosen;
    }
    if (profile->status == CT_OK) {
        profile->status = ct_importer_choose_weight(profile->importer, names, count, &chosen);
    }
    for (size_t i = 0; i < count && profile->status == CT_OK; i++) {
        describe_column(profile, i, names[i], i == chosen);
    }
    ct_heap_release(profile->importer->heap, names, profile->types.size);
    profile->importer->may_be_empty = count > 0;
    keep_facts(profile);
    ct_pprof_record(profile, chosen);
}

/* The strings come last, so nothing can be recorded until all has been read. */
ct_status ct_pprof_read(ct_importer *importer)
{
    ct_buffer bytes;
    ct_status status = ct_importer_read_all(importer, &bytes);
    if (status == CT_OK) {
        ct_pprof profile;
        ct_pprof_open(&profile, importer, ct_text_in(&bytes));
        read_columns(&profile);
        ct_pprof_close(&profile);
        status = profile.status;
    }
    ct_buffer_free(&bytes);
    return status;
}

static bool is_message(ct_string bytes)
{
    ct_cursor cursor = ct_cursor_in(bytes);
    for (ct_wire_field field; ct_next_field(&cursor, &field);) {
    }
    return !cursor.is_cut;
}

static bool fits_profile(const ct_wire_field *field)
{
    if (field->number < CT_PROFILE_STRING || field->number == CT_PROFILE_PERIOD_TYPE) {
        return field->type == CT_WIRE_BYTES && is_message(field->bytes);
    }
    if (field->number == CT_PROFILE_STRING || field->number == CT_PROFILE_COMMENT) {
        return field->type == CT_WIRE_BYTES || field->number == CT_PROFILE_COMMENT;
    }
    return field->type == CT_WIRE_VARINT || field->number > CT_PROFILE_LAST_FIELD;
}

/* There is no magic number, so the first fields must have the right types. */
ct_status ct_pprof_probe(ct_importer *importer)
{
    ct_cursor cursor = ct_cursor_in(importer->head);
    size_t messages = 0;
    size_t count = 0;
    for (ct_wire_field field; count < FIELDS_PROBED && ct_next_field(&cursor, &field); count++) {
        if (!fits_profile(&field)) {
            return CT_ERR_FORMAT;
        }
        messages += field.number <= CT_PROFILE_STRING;
    }
    ct_string probed = {importer->head.data, ct_size_min(ct_cursor_offset(&cursor), 32)};
    return messages >= 2 && !ct_looks_like_text(probed) ? CT_OK : CT_ERR_FORMAT;
}

/* ---- The row --------------------------------------------------------------------------------- */

const ct_format_row ct_pprof_format = {
    .about = {"pprof", "a pprof profile", ".pb .pprof", true, true, NULL, 0},
    .probe = ct_pprof_probe,
    .read = ct_pprof_read,
    .write = ct_pprof_write,
    .encoding = CT_ENCODING_GZIP,
};
