/* Indexes the tables of a pprof profile, and names the *frames* (the functions) of its call
 * stacks. A profile is a protobuf message, whose entries refer to each other:
 *
 *     sample -> ids of locations -> lines -> id of a function -> index of a string, its name
 *                                -> id of a mapping (a loaded program or library)
 *
 * A *location* is an address in the code. It has a line for each of its frames, innermost first,
 * and has several if code was inlined there. A mapping, a location or a function is called an
 * *item* here.
 *
 * The entries come in any order, and the strings usually last. So a first pass over the file notes
 * where each string and item lies. An item is decoded only when a sample needs it, and a location
 * then remembers the names of its frames. read.c reads the samples.
 *
 * A profile may also carry two patterns. A function that matches drop_frames and not keep_frames
 * is *dropped*: it is removed from the stacks, together with its callees. Each location notes
 * whether it has such a function. pprof.h describes the public functions. */
#include "convert/formats/pprof/pprof.h"
#include "core/io/file.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const item_kinds[] = {
    [CT_PROFILE_MAPPING] = "mapping",
    [CT_PROFILE_LOCATION] = "location",
    [CT_PROFILE_FUNCTION] = "function",
};

bool ct_pprof_fail(const ct_pprof *profile, const char *at, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    uint64_t offset = at ? (uint64_t)(at - profile->bytes.data) : 0;
    return ct_scope_fail(profile->importer->scope, CT_ERR_CORRUPT, offset, "the pprof profile %s",
                         cause);
}

ct_varints ct_pprof_varints(const ct_pprof *profile, ct_string message)
{
    ct_varints numbers = {0};
    ct_cursor cursor = ct_cursor_in(message);
    for (ct_wire_field field; ct_next_field(&cursor, &field);) {
        if (field.number < CT_COUNT_OF(numbers.of)) {
            numbers.of[field.number] = field.value;
        }
    }
    if (cursor.is_cut) {
        ct_pprof_fail(profile, message.data, "has a damaged message");
    }
    return numbers;
}

ct_string ct_pprof_text(const ct_pprof *profile, uint64_t index)
{
    if (index >= profile->strings.count) {
        ct_pprof_fail(profile, NULL, "uses string %" PRIu64 " of %zu; it may be cut short", index,
                      profile->strings.count);
        return ct_str("");
    }
    return profile->strings.items[index].text;
}

/* The name is remembered, so a long string is hashed only at its first use. */
ct_name ct_pprof_name(ct_pprof *profile, uint64_t index)
{
    if (ct_pprof_text(profile, index).size == 0) {
        return CT_NAME_EMPTY;
    }
    ct_pprof_string *string = &profile->strings.items[index];
    if (string->name == CT_NAME_EMPTY) {
        string->name = ct_shared_name(profile->importer->builder, string->text);
    }
    return string->name;
}

/* ---- The first pass -------------------------------------------------------------------------- */

/* Notes where an item lies. Its id must not be 0, nor that of another item of its kind. */
static bool add_item(ct_pprof *profile, const ct_wire_field *field)
{
    uint64_t id = ct_pprof_varints(profile, field->bytes).of[CT_PPROF_ID];
    ct_pprof_item *item = CT_FIND_OR_ADD(profile->importer->heap, &profile->items,
                                         &profile->item_by_id, field->number, id);
    if (!item || id == 0 || item->message.data) {
        return ct_pprof_fail(profile, field->bytes.data, "has %s %s with the id %" PRIu64,
                             id == 0 ? "a" : "a second", item_kinds[field->number], id);
    }
    item->message = field->bytes;
    return true;
}

static bool add_field(ct_pprof *profile, ct_cursor *cursor, const ct_wire_field *field)
{
    ct_heap *heap = profile->importer->heap;
    switch (field->number) {
    case CT_PROFILE_SAMPLE_TYPE:
        return CT_APPEND(heap, &profile->types, field->bytes);
    case CT_PROFILE_MAPPING:
    case CT_PROFILE_LOCATION:
    case CT_PROFILE_FUNCTION:
        return add_item(profile, field);
    case CT_PROFILE_STRING:
        return CT_APPEND(heap, &profile->strings, (ct_pprof_string){.text = field->bytes});
    case CT_PROFILE_PERIOD_TYPE:
        profile->period_type = field->bytes;
        return true;
    case CT_PROFILE_COMMENT:
        return ct_append_numbers(heap, cursor, field, &profile->comments);
    default:
        /* Two protobuf messages in a row parse as one. A second time of collection gives that
         * away. */
        if (field->number == CT_PROFILE_TIME && profile->numbers.of[CT_PROFILE_TIME] != 0) {
            return ct_pprof_fail(profile, (const char *)cursor->next,
                                 "is two files joined together; give them one by one");
        }
        if (field->number <= CT_PROFILE_LAST_FIELD) {
            profile->numbers.of[field->number] = field->value;
        }
        return true;
    }
}

/* If either pattern cannot be compiled, nothing is dropped. */
static void compile_patterns(ct_pprof *profile)
{
    ct_string drop = ct_pprof_text(profile, profile->numbers.of[CT_PROFILE_DROP_FRAMES]);
    ct_string keep = ct_pprof_text(profile, profile->numbers.of[CT_PROFILE_KEEP_FRAMES]);
    if (drop.size == 0) {
        return;
    }
    profile->has_keep = keep.size > 0 && ct_pprof_compile(&profile->keep, keep);
    profile->has_drop =
        (profile->has_keep || keep.size == 0) && ct_pprof_compile(&profile->drop, drop);
    if (!profile->has_drop) {
        ct_warn(&profile->importer->warnings, CT_ERR_FORMAT, 0,
                "kept all frames, since drop_frames or keep_frames is too intricate a pattern; "
                "--exclude can do its work");
    }
}

bool ct_pprof_open(ct_pprof *profile)
{
    ct_cursor cursor = ct_cursor_in(profile->bytes);
    size_t offset = 0;
    for (ct_wire_field field; ct_next_field(&cursor, &field); offset = ct_cursor_offset(&cursor)) {
        /* The fields up to CT_PROFILE_STRING are the tables, whose entries are messages or
         * strings. */
        if (field.number <= CT_PROFILE_STRING && field.type != CT_WIRE_BYTES) {
            return ct_pprof_fail(profile, profile->bytes.data + offset,
                                 "has a field of the wrong type at byte %zu", offset);
        }
        if (!add_field(profile, &cursor, &field)) {
            return false;
        }
    }
    if (cursor.is_cut) {
        return ct_pprof_fail(profile, profile->bytes.data + offset,
                             "is cut short or damaged in the field at byte %zu", offset);
    }
    if (ct_pprof_text(profile, 0).size != 0) {
        return ct_pprof_fail(profile, NULL, "has a string table that does not start with \"\"");
    }
    compile_patterns(profile);
    return ct_scope_is_ok(profile->importer->scope);
}

void ct_pprof_close(ct_pprof *profile)
{
    if (profile->has_drop) {
        regfree(&profile->drop);
    }
    if (profile->has_keep) {
        regfree(&profile->keep);
    }
}

/* ---- Naming the frames ----------------------------------------------------------------------- */

/* `kind` is the number of the table's field, such as CT_PROFILE_LOCATION. Returns NULL if there is
 * no such item. That also fails the import, except for a mapping, which a location need not have.
 */
static ct_pprof_item *find_item(const ct_pprof *profile, unsigned kind, uint64_t id)
{
    size_t position = ct_map_get(&profile->item_by_id, kind, id);
    if (position == CT_MAP_ABSENT && kind != CT_PROFILE_MAPPING) {
        ct_pprof_fail(profile, NULL, "uses %s %" PRIu64 ", which it lacks", item_kinds[kind], id);
    }
    return position == CT_MAP_ABSENT ? NULL : &profile->items.items[position];
}

static ct_varints varints_of_item(const ct_pprof *profile, unsigned kind, uint64_t id)
{
    const ct_pprof_item *item = find_item(profile, kind, id);
    return ct_pprof_varints(profile, item ? item->message : ct_str(""));
}

/* A location without symbols is named as in "0x2ed43 [server]", by its offset in its module. That
 * is the same wherever the module was loaded. */
static ct_name name_of_address(const ct_pprof *profile, ct_string message)
{
    ct_varints location = ct_pprof_varints(profile, message);
    ct_varints mapping =
        varints_of_item(profile, CT_PROFILE_MAPPING, location.of[CT_LOCATION_MAPPING]);
    ct_string file = ct_pprof_text(profile, mapping.of[CT_MAPPING_FILE]);
    uint64_t address = location.of[CT_LOCATION_ADDRESS];
    bool has_file = file.size > 0;
    if (has_file && address >= mapping.of[CT_MAPPING_START]) {
        address = address - mapping.of[CT_MAPPING_START] + mapping.of[CT_MAPPING_OFFSET];
    }
    size_t size = 0; /* of the file's name, after the last slash */
    while (size < ct_size_min(file.size, CT_PATH_MAX) && file.data[file.size - size - 1] != '/') {
        size++;
    }
    char name[CT_PATH_MAX + 32];
    snprintf(name, sizeof name, "0x%" PRIx64 "%s%.*s%s", address, has_file ? " [" : "", (int)size,
             file.data + file.size - size, has_file ? "]" : "");
    return ct_shared_name(profile->importer->builder, ct_str(name));
}

static ct_name name_of_line(ct_pprof *profile, ct_string line)
{
    uint64_t id = ct_pprof_varints(profile, line).of[CT_LINE_FUNCTION];
    ct_varints function = varints_of_item(profile, CT_PROFILE_FUNCTION, id);
    ct_name name = ct_pprof_name(profile, function.of[CT_FUNCTION_NAME]);
    return name != CT_NAME_EMPTY ? name
                                 : ct_pprof_name(profile, function.of[CT_FUNCTION_SYSTEM_NAME]);
}

static bool is_dropped(ct_pprof *profile, ct_name name)
{
    size_t verdict = profile->has_drop ? ct_map_get(&profile->is_dropped_by_name, name, 0) : 0;
    if (verdict == CT_MAP_ABSENT) {
        ct_string text = ct_builder_text(profile->importer->builder, name);
        verdict = ct_pprof_matches(&profile->drop, text) &&
                  !(profile->has_keep && ct_pprof_matches(&profile->keep, text));
        ct_map_set(profile->importer->heap, &profile->is_dropped_by_name, name, 0, verdict);
    }
    return verdict != 0;
}

/* Appends the names of a location's frames to the profile's `frames`, and sets the location's
 * range in that array.
 *
 * If a dropped function was inlined into one that is kept, the range has only the frames outside
 * it: of [inner, dropped, outer], only outer. If the outermost frame is dropped, the range has all
 * the frames. read.c then removes the whole location, except at the root of a stack, where it
 * needs them. */
static void name_frames(ct_pprof *profile, ct_pprof_item *location)
{
    ct_heap *heap = profile->importer->heap;
    size_t first = profile->frames.count;
    size_t first_kept = first; /* moves past each dropped frame */
    ct_cursor cursor = ct_cursor_in(location->message);
    for (ct_wire_field field; ct_next_field(&cursor, &field);) {
        ct_name name =
            field.number == CT_LOCATION_LINE ? name_of_line(profile, field.bytes) : CT_NAME_EMPTY;
        if (name != CT_NAME_EMPTY && CT_APPEND(heap, &profile->frames, name) &&
            is_dropped(profile, name)) {
            first_kept = profile->frames.count;
        }
    }
    if (profile->frames.count == first) {
        (void)CT_APPEND(heap, &profile->frames, name_of_address(profile, location->message));
    }
    location->drops_callees = first_kept > first;
    location->is_dropped = first_kept == profile->frames.count;
    location->first_frame = location->is_dropped ? first : first_kept;
    location->frame_count = (uint32_t)(profile->frames.count - location->first_frame);
}

const ct_pprof_item *ct_pprof_location(ct_pprof *profile, uint64_t id)
{
    ct_pprof_item *location = find_item(profile, CT_PROFILE_LOCATION, id);
    if (location && location->frame_count == 0) {
        name_frames(profile, location);
    }
    return location && location->frame_count > 0 ? location : NULL;
}
