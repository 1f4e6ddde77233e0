#include "convert/formats/pprof/profile.h"

#include "convert/import/importer.h"
#include "core/base/bytes.h"
#include "core/base/compiler.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/path.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Patterns -------------------------------------------------------------------------------- */

enum {
    LONGEST_PATTERN = 4096,
    LONGEST_NAME = 1024,
    /* regcomp() copies a group for each repetition around it. */
    DEEPEST_GROUP = 4,
    MOST_REPETITIONS = 64
};

/* Go's syntax, and POSIX's for it. Whether a repetition is lazy means nothing to a whole match. */
static const char *const translations[][2] = {
    {"(?:", "("},     {"*?", "*"},      {"+?", "+"},
    {"??", "?"},      {"\\d", "[0-9]"}, {"\\w", "[0-9A-Za-z_]"},
    {"\\s", "[ \t]"},
};

/* Takes a character, an escape or a class off `text`, and gives it in POSIX's syntax, or nothing.
 */
static ct_string take_token(ct_string *text)
{
    ct_string token = {text->data, 1};
    if (text->data[0] == '\\') {
        bool is_sign = text->size > 1 && ct_is_one_of(text->data[1], "\\.+*?()|[]{}^$:-/");
        token.size = is_sign ? 2 : 0;
    } else if (text->data[0] == '[') {
        const char *end = memchr(text->data, ']', text->size);
        token.size = end ? (size_t)(end - text->data) + 1 : 0;
        token.size = memchr(token.data, '\\', token.size) ? 0 : token.size;
    } else if (text->data[0] == '{' || text->data[0] == '\0') {
        token.size = 0;
    }
    size_t taken = token.size;
    for (size_t i = 0; i < CT_COUNT_OF(translations); i++) {
        if (ct_string_starts_with(*text, ct_str(translations[i][0]))) {
            taken = strlen(translations[i][0]);
            token = ct_str(translations[i][1]);
        }
    }
    *text = ct_after(*text, taken);
    return token;
}

/* Takes the syntax that Go and POSIX share. False for other patterns, and for those that could
 * cost far more than their length. */
static bool ct_frame_pattern_compile(ct_frame_pattern *pattern, ct_string text)
{
    uint8_t posix[LONGEST_PATTERN + sizeof "^()$"];
    uint8_t *end = ct_put_bytes(posix, "^(", 2);
    size_t depth = 0;
    size_t repetitions = 0;
    char previous = '(';
    while (text.size > 0) {
        ct_string token = take_token(&text);
        bool repeats = ct_is_one_of(token.data[0], "*+?");
        depth += token.data[0] == '(';
        depth -= token.data[0] == ')';
        repetitions += repeats;
        if (token.size == 0 || (size_t)(end - posix) + token.size > LONGEST_PATTERN ||
            depth > DEEPEST_GROUP || repetitions > MOST_REPETITIONS ||
            (repeats && ct_is_one_of(previous, "*+?(|^$"))) {
            return false;
        }
        previous = token.data[0];
        end = ct_put_bytes(end, token.data, token.size);
    }
    ct_put_bytes(end, ")$", sizeof ")$");
    pattern->is_compiled =
        regcomp(&pattern->compiled, (const char *)posix, REG_EXTENDED | REG_NOSUB) == 0;
    return pattern->is_compiled;
}

static void ct_frame_pattern_free(ct_frame_pattern *pattern)
{
    if (pattern->is_compiled) {
        regfree(&pattern->compiled);
    }
    pattern->is_compiled = false;
}

static char *find_parameters(char *name)
{
    char *at = strchr(name, '(');
    while (at && (ct_string_starts_with(ct_str(at), ct_str("(anonymous namespace)")) ||
                  ct_string_ends_with((ct_string){name, (size_t)(at - name) + 2},
                                      ct_str("operator()")))) {
        at = strchr(at + 1, '(');
    }
    return at;
}

/* Whether it matches all of a function's name, without its parameters. */
static bool ct_frame_pattern_matches(const ct_frame_pattern *pattern, ct_string name)
{
    if (!pattern->is_compiled || name.size == 0) {
        return false;
    }
    size_t dot = name.data[0] == '.'; /* PowerPC's */
    size_t size = ct_size_min(name.size - dot, LONGEST_NAME);
    char bare[LONGEST_NAME + 1];
    memcpy(bare, name.data + dot, size);
    bare[size] = '\0';
    char *parameters = find_parameters(bare);
    if (parameters) {
        *parameters = '\0';
    }
    return regexec(&pattern->compiled, bare, 0, NULL, 0) == 0;
}

/* ---- The profile ----------------------------------------------------------------------------- */

static const char *const kinds[] = {
    [CT_PROFILE_MAPPING] = "mapping",
    [CT_PROFILE_LOCATION] = "location",
    [CT_PROFILE_FUNCTION] = "function",
};

void ct_pprof_fail(ct_pprof *profile, const char *place, const char *format, ...)
{
    if (profile->status != CT_OK) {
        return;
    }
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    uint64_t offset = place ? (uint64_t)(place - profile->bytes.data) : 0;
    profile->status =
        ct_fail(profile->importer->error, CT_ERR_CORRUPT, offset, "the pprof profile %s", cause);
}

bool ct_pprof_has_memory(ct_pprof *profile, bool has_memory)
{
    if (!has_memory && profile->status == CT_OK) {
        profile->status = ct_importer_fail_memory(profile->importer);
    }
    return profile->status == CT_OK;
}

ct_varints ct_pprof_varints(ct_pprof *profile, ct_string message)
{
    ct_varints numbers = {0};
    ct_cursor cursor = ct_cursor_in(message);
    ct_wire_field field;
    while (ct_next_field(&cursor, &field)) {
        if (field.number < CT_COUNT_OF(numbers.of)) {
            numbers.of[field.number] = field.value;
        }
    }
    if (cursor.is_cut) {
        ct_pprof_fail(profile, message.data, "has a damaged message");
    }
    return numbers;
}

ct_string ct_pprof_string(ct_pprof *profile, uint64_t index)
{
    const ct_string *strings = ct_buffer_items(&profile->strings);
    size_t count = profile->strings.size / sizeof *strings;
    if (index >= count) {
        ct_pprof_fail(profile, NULL, "uses string %" PRIu64 " of %zu; it may be cut short", index,
                      count);
        return ct_str("");
    }
    return strings[index];
}

ct_name ct_pprof_name(ct_pprof *profile, uint64_t index)
{
    size_t name = ct_map_get(&profile->name_by_index, index, 0);
    if (name == CT_MAP_ABSENT) {
        name = ct_shared_name(profile->importer->builder, ct_pprof_string(profile, index));
        (void)ct_pprof_has_memory(profile, ct_map_put(&profile->name_by_index, index, 0, name));
    }
    return (ct_name)name;
}

/* ---- Gathering ------------------------------------------------------------------------------- */

static bool index_message(ct_pprof *profile, const ct_wire_field *field)
{
    uint64_t id = ct_pprof_varints(profile, field->bytes).of[CT_PPROF_ID];
    if (id == 0 || ct_map_get(&profile->message_by_id, field->number, id) != CT_MAP_ABSENT) {
        ct_pprof_fail(profile, field->bytes.data, "has %s %s with the id %" PRIu64,
                      id == 0 ? "a" : "a second", kinds[field->number], id);
    }
    size_t position = profile->messages.size / sizeof(ct_string);
    return ct_buffer_append(&profile->messages, &field->bytes, sizeof(ct_string)) &&
           ct_map_put(&profile->message_by_id, field->number, id, position);
}

/* False means that the heap refused. */
static bool gather_field(ct_pprof *profile, ct_cursor *cursor, const ct_wire_field *field)
{
    switch (field->number) {
    case CT_PROFILE_SAMPLE_TYPE:
        return ct_buffer_append(&profile->types, &field->bytes, sizeof(ct_string));
    case CT_PROFILE_MAPPING:
    case CT_PROFILE_LOCATION:
    case CT_PROFILE_FUNCTION:
        return index_message(profile, field);
    case CT_PROFILE_STRING:
        return ct_buffer_append(&profile->strings, &field->bytes, sizeof(ct_string));
    case CT_PROFILE_PERIOD_TYPE:
        profile->period_type = field->bytes;
        return true;
    case CT_PROFILE_COMMENT:
        return ct_append_numbers(cursor, field, &profile->comments);
    default:
        if (field->number == CT_PROFILE_TIME && profile->numbers.of[CT_PROFILE_TIME] != 0) {
            ct_pprof_fail(profile, (const char *)cursor->next,
                          "is two files joined together; give them one by one");
        }
        if (field->number <= CT_PROFILE_LAST_FIELD) {
            profile->numbers.of[field->number] = field->value;
        }
        return true;
    }
}

static void gather(ct_pprof *profile)
{
    ct_cursor cursor = ct_cursor_in(profile->bytes);
    size_t offset = 0;
    ct_wire_field field;
    while (profile->status == CT_OK && ct_next_field(&cursor, &field)) {
        if (field.number <= CT_PROFILE_STRING && field.type != CT_WIRE_BYTES) {
            ct_pprof_fail(profile, profile->bytes.data + offset,
                          "has a field of the wrong type at byte %zu", offset);
        } else if (ct_pprof_has_memory(profile, gather_field(profile, &cursor, &field))) {
            offset = ct_cursor_offset(&cursor);
        }
    }
    if (cursor.is_cut) {
        ct_pprof_fail(profile, profile->bytes.data + offset,
                      "is cut short or damaged in the field at byte %zu", offset);
    }
    if (ct_pprof_string(profile, 0).size != 0) {
        ct_pprof_fail(profile, NULL, "has a string table that does not start with \"\"");
    }
}

static void compile_patterns(ct_pprof *profile)
{
    ct_string drop = ct_pprof_string(profile, profile->numbers.of[CT_PROFILE_DROP_FRAMES]);
    ct_string keep = ct_pprof_string(profile, profile->numbers.of[CT_PROFILE_KEEP_FRAMES]);
    if (drop.size > 0 && ((keep.size > 0 && !ct_frame_pattern_compile(&profile->keep, keep)) ||
                          !ct_frame_pattern_compile(&profile->drop, drop))) {
        ct_warn(&profile->importer->warnings, CT_ERR_FORMAT, 0,
                "kept all frames, since drop_frames or keep_frames is too intricate a pattern; "
                "--exclude can do its work");
    }
}

void ct_pprof_open(ct_pprof *profile, ct_importer *importer, ct_string bytes)
{
    ct_heap *heap = importer->heap;
    *profile = (ct_pprof){
        .importer = importer,
        .bytes = bytes,
        .strings.heap = heap,
        .name_by_index.heap = heap,
        .types.heap = heap,
        .comments.heap = heap,
        .messages.heap = heap,
        .message_by_id.heap = heap,
        .columns.heap = heap,
        .column_by_name.heap = heap,
        .locations.heap = heap,
        .location_by_id.heap = heap,
        .is_dropped_by_name.heap = heap,
        .frames.heap = heap,
    };
    gather(profile);
    compile_patterns(profile);
}

void ct_pprof_close(ct_pprof *profile)
{
    ct_buffer_free(&profile->strings);
    ct_map_free(&profile->name_by_index);
    ct_buffer_free(&profile->types);
    ct_buffer_free(&profile->comments);
    ct_buffer_free(&profile->messages);
    ct_map_free(&profile->message_by_id);
    ct_buffer_free(&profile->columns);
    ct_map_free(&profile->column_by_name);
    ct_buffer_free(&profile->locations);
    ct_map_free(&profile->location_by_id);
    ct_frame_pattern_free(&profile->drop);
    ct_frame_pattern_free(&profile->keep);
    ct_map_free(&profile->is_dropped_by_name);
    ct_buffer_free(&profile->frames);
}

/* ---- Frames ---------------------------------------------------------------------------------- */

/* Empty if there is none such, which is a failure except for a mapping. */
static ct_string find_message(ct_pprof *profile, unsigned kind, uint64_t id)
{
    size_t position = ct_map_get(&profile->message_by_id, kind, id);
    if (position != CT_MAP_ABSENT) {
        return ((const ct_string *)ct_buffer_items(&profile->messages))[position];
    }
    if (kind != CT_PROFILE_MAPPING) {
        ct_pprof_fail(profile, NULL, "uses %s %" PRIu64 ", which it lacks", kinds[kind], id);
    }
    return ct_str("");
}

/* By its offset in its module, which is the same wherever that was loaded. */
static ct_name name_of_address(ct_pprof *profile, ct_string location)
{
    ct_varints numbers = ct_pprof_varints(profile, location);
    ct_varints mapping = ct_pprof_varints(
        profile, find_message(profile, CT_PROFILE_MAPPING, numbers.of[CT_LOCATION_MAPPING]));
    ct_string file = ct_pprof_string(profile, mapping.of[CT_MAPPING_FILE]);
    uint64_t address = numbers.of[CT_LOCATION_ADDRESS];
    if (file.size > 0 && address >= mapping.of[CT_MAPPING_START]) {
        address = address - mapping.of[CT_MAPPING_START] + mapping.of[CT_MAPPING_OFFSET];
    }
    char path[CT_PATH_MAX];
    size_t kept = ct_size_min(file.size, sizeof path - 1);
    memcpy(path, file.data + file.size - kept, kept);
    path[kept] = '\0';

    char name[CT_PATH_MAX + 32];
    snprintf(name, sizeof name, "0x%" PRIx64 "%s%s%s", address, kept > 0 ? " [" : "",
             path + ct_path_directory_size(path), kept > 0 ? "]" : "");
    return ct_shared_name(profile->importer->builder, ct_str(name));
}

static ct_name name_of_line(ct_pprof *profile, ct_string line)
{
    uint64_t id = ct_pprof_varints(profile, line).of[CT_LINE_FUNCTION];
    ct_varints function = ct_pprof_varints(profile, find_message(profile, CT_PROFILE_FUNCTION, id));
    ct_name name = ct_pprof_name(profile, function.of[CT_FUNCTION_NAME]);
    return name != CT_NAME_EMPTY ? name
                                 : ct_pprof_name(profile, function.of[CT_FUNCTION_SYSTEM_NAME]);
}

static bool is_dropped(ct_pprof *profile, ct_name name)
{
    size_t verdict =
        profile->drop.is_compiled ? ct_map_get(&profile->is_dropped_by_name, name, 0) : 0;
    if (verdict == CT_MAP_ABSENT) {
        ct_string text = ct_builder_text(profile->importer->builder, name);
        verdict = ct_frame_pattern_matches(&profile->drop, text) &&
                  !ct_frame_pattern_matches(&profile->keep, text);
        (void)ct_pprof_has_memory(profile,
                                  ct_map_put(&profile->is_dropped_by_name, name, 0, verdict));
    }
    return verdict != 0;
}

static bool add_frame(ct_pprof *profile, ct_name name)
{
    return ct_pprof_has_memory(profile, ct_buffer_append(&profile->frames, &name, sizeof name));
}

static ct_pprof_location name_frames(ct_pprof *profile, ct_string message)
{
    ct_pprof_location location = {.first_frame = profile->frames.size / sizeof(ct_name)};
    size_t dropped = 0; /* up to the outermost frame that is */
    ct_cursor cursor = ct_cursor_in(message);
    for (ct_wire_field field; profile->status == CT_OK && ct_next_field(&cursor, &field);) {
        ct_name name =
            field.number == CT_LOCATION_LINE ? name_of_line(profile, field.bytes) : CT_NAME_EMPTY;
        if (name != CT_NAME_EMPTY) {
            location.frame_count += add_frame(profile, name);
            dropped = is_dropped(profile, name) ? location.frame_count : dropped;
        }
    }
    if (location.frame_count == 0) {
        location.frame_count = add_frame(profile, name_of_address(profile, message));
    }
    if (dropped == location.frame_count) {
        location.cut = CT_PPROF_CUT_HERE;
    } else if (dropped > 0) {
        location = (ct_pprof_location){location.first_frame + dropped,
                                       location.frame_count - dropped, CT_PPROF_CUT_BENEATH};
    }
    return location;
}

ct_pprof_location ct_pprof_locate(ct_pprof *profile, uint64_t id)
{
    size_t position = ct_map_get(&profile->location_by_id, id, 0);
    if (position != CT_MAP_ABSENT) {
        return ((const ct_pprof_location *)ct_buffer_items(&profile->locations))[position];
    }
    ct_pprof_location location =
        name_frames(profile, find_message(profile, CT_PROFILE_LOCATION, id));
    position = profile->locations.size / sizeof location;
    bool has_memory = ct_buffer_append(&profile->locations, &location, sizeof location) &&
                      ct_map_put(&profile->location_by_id, id, 0, position);
    return ct_pprof_has_memory(profile, has_memory) ? location : (ct_pprof_location){0};
}
