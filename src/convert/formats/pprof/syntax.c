/* The three small languages inside a pprof profile: the protobuf encoding of its messages, the
 * names of its units, and the regular expressions that say which functions to drop from its call
 * stacks. pprof.h describes the public functions.
 *
 * A protobuf message is a run of fields. A field begins with a varint (a number in 7 bits a byte)
 * that holds its number and, in the low three bits, its type. Then comes a varint, or a size and
 * that many bytes, which may be a string or another message:
 *
 *     08 05          field 1, the number 5
 *     12 02 68 69    field 2, the two bytes "hi"
 *
 * Reading goes through a ct_cursor, which sets its `is_cut` when it runs past the end. This file
 * also sets that flag for malformed bytes, so that a caller has only one thing to check. */
#include "convert/formats/pprof/pprof.h"

const char *const ct_pprof_number_keys[CT_PROFILE_LAST_FIELD + 1] = {
    [CT_PROFILE_TIME] = "pprof.time_nanos",
    [CT_PROFILE_DURATION] = "pprof.duration_nanos",
    [CT_PROFILE_PERIOD] = "pprof.period",
};

/* ---- Protocol buffers ------------------------------------------------------------------------ */

bool ct_next_field(ct_cursor *message, ct_wire_field *field)
{
    if (ct_cursor_left(message) == 0) {
        return false;
    }
    uint64_t key = ct_cursor_varint(message);
    *field = (ct_wire_field){
        key >> CT_WIRE_TYPE_BITS, (ct_wire_type)(key % (1 << CT_WIRE_TYPE_BITS)), 0, {"", 0}};
    if (field->type == CT_WIRE_VARINT) {
        field->value = ct_cursor_varint(message);
    } else if (field->type == CT_WIRE_BYTES) {
        uint64_t size = ct_cursor_varint(message);
        const uint8_t *bytes = ct_cursor_take(message, size);
        field->bytes = bytes ? (ct_string){(const char *)bytes, (size_t)size} : field->bytes;
    } else if (field->type == CT_WIRE_FIXED64 || field->type == CT_WIRE_FIXED32) {
        (void)ct_cursor_skip(message, field->type == CT_WIRE_FIXED64 ? 8 : 4);
    } else {
        message->is_cut = true;
    }
    message->is_cut |= field->number == 0;
    return !message->is_cut;
}

bool ct_append_numbers(ct_heap *heap, ct_cursor *message, const ct_wire_field *field,
                       ct_wire_numbers *numbers)
{
    if (field->type == CT_WIRE_VARINT) {
        return CT_APPEND(heap, numbers, field->value);
    }
    ct_cursor packed = ct_cursor_in(field->bytes);
    while (ct_cursor_left(&packed) > 0) {
        if (!CT_APPEND(heap, numbers, ct_cursor_varint(&packed))) {
            return false;
        }
    }
    message->is_cut |= packed.is_cut || field->type != CT_WIRE_BYTES;
    return true;
}

/* ---- Units ----------------------------------------------------------------------------------- */

/* pprof's names for units, and calltree's. One of `theirs` is `factor` of `ours`. The writer uses
 * the first entry for each of calltree's units. */
static const struct {
    const char *theirs;
    const char *ours;
    int64_t factor;
} units[] = {
    {"nanoseconds", "ns", 1},  {"ns", "ns", 1},        {"microseconds", "us", 1},
    {"us", "us", 1},           {"\xce\xbcs", "us", 1}, {"\xc2\xb5s", "us", 1},
    {"milliseconds", "ms", 1}, {"ms", "ms", 1},        {"seconds", "s", 1},
    {"secs", "s", 1},          {"s", "s", 1},          {"minutes", "s", 60},
    {"hours", "s", 3600},      {"hrs", "s", 3600},     {"bytes", "bytes", 1},
    {"b", "bytes", 1},
};

/* Three spellings of each power of 1024. */
static const char *const byte_multiples[] = {
    "kbs",       "kbytes", "kilobytes", "mbs",       "mbytes", "megabytes", "gbs",      "gbytes",
    "gigabytes", "tbs",    "tbytes",    "terabytes", "pbs",    "pbytes",    "petabytes"};

/* Whether `unit` is a way to write `name`. Like pprof, this ignores case, and lets a name of more
 * than two letters lose its final s: "Second" spells "seconds", but "m" does not spell "ms". */
static bool spells(ct_string unit, const char *name)
{
    size_t size = strlen(name);
    bool is_singular = size > 2 && name[size - 1] == 's' && unit.size == size - 1;
    if (unit.size != size && !is_singular) {
        return false;
    }
    for (size_t i = 0; i < unit.size; i++) {
        char letter = unit.data[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != name[i]) {
            return false;
        }
    }
    return true;
}

ct_string ct_unit_from_pprof(ct_string unit, int64_t *factor)
{
    for (size_t i = 0; i < CT_COUNT_OF(units); i++) {
        if (spells(unit, units[i].theirs)) {
            *factor = units[i].factor;
            return ct_str(units[i].ours);
        }
    }
    for (size_t i = 0; i < CT_COUNT_OF(byte_multiples); i++) {
        if (spells(unit, byte_multiples[i])) {
            *factor = INT64_C(1024) << (i / 3 * 10); /* i / 3 is 0 for kB, 1 for MB and so on */
            return ct_str("bytes");
        }
    }
    *factor = 1;
    return unit;
}

ct_string ct_unit_to_pprof(ct_string unit)
{
    for (size_t i = 0; i < CT_COUNT_OF(units); i++) {
        if (ct_string_is(unit, units[i].ours)) {
            return ct_str(units[i].theirs);
        }
    }
    return ct_string_is(unit, "samples") ? ct_str("count") : unit;
}

/* ---- Patterns -------------------------------------------------------------------------------- */

enum {
    LONGEST_PATTERN = 4096,
    LONGEST_NAME = 1024,
    /* These limit the cost of regcomp(), which copies a parenthesized group for each repetition (*,
     * + or ?) around it. */
    DEEPEST_GROUP = 4,
    MOST_REPETITIONS = 64
};

/* pprof's patterns are in Go's syntax, and regcomp() takes POSIX's. Each pair is a piece of Go's
 * and its replacement. A lazy repetition such as "*?" can be an ordinary one, since the only
 * question is whether a whole name matches. */
static const char *const translations[][2] = {
    {"(?:", "("},     {"*?", "*"},      {"+?", "+"},
    {"??", "?"},      {"\\d", "[0-9]"}, {"\\w", "[0-9A-Za-z_]"},
    {"\\s", "[ \t]"},
};

/* Takes a character, an escape or a class such as "[a-z]" off `text`, and gives it in POSIX's
 * syntax. The result is empty for syntax that is not supported, such as the counted repetition
 * "{2}". */
static ct_string take_token(ct_string *text)
{
    ct_string token = {text->data, 1};
    if (text->data[0] == '\\') {
        bool is_escaped_punctuation =
            text->size > 1 && ct_is_one_of(text->data[1], "\\.+*?()|[]{}^$:-/");
        token.size = is_escaped_punctuation ? 2 : 0;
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

/* Translates the pattern token by token, and wraps it in "^(" and ")$" so that it matches only
 * whole names. */
bool ct_pprof_compile(regex_t *pattern, ct_string text)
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
        /* A ")" with no "(" wraps `depth` around, so it is refused as too deep. The last test
         * refuses a repetition of nothing, or of another repetition. */
        if (token.size == 0 || (size_t)(end - posix) + token.size > LONGEST_PATTERN ||
            depth > DEEPEST_GROUP || repetitions > MOST_REPETITIONS ||
            (repeats && ct_is_one_of(previous, "*+?(|^$"))) {
            return false;
        }
        previous = token.data[0];
        end = ct_put_bytes(end, token.data, token.size);
    }
    ct_put_bytes(end, ")$", sizeof ")$");
    return regcomp(pattern, (const char *)posix, REG_EXTENDED | REG_NOSUB) == 0;
}

/* The name is cut at its parameters, so "f(int)" is matched as "f". They begin at the first "("
 * that does not belong to "(anonymous namespace)" or "operator()". */
bool ct_pprof_matches(const regex_t *pattern, ct_string name)
{
    (void)ct_take_prefix(&name, "."); /* PowerPC's symbols begin with a dot */
    char bare[LONGEST_NAME + 1] = "";
    ct_put_bytes((uint8_t *)bare, name.data, ct_size_min(name.size, LONGEST_NAME));
    char *at = strchr(bare, '(');
    while (at && (ct_string_starts_with(ct_str(at), ct_str("(anonymous namespace)")) ||
                  ct_string_ends_with((ct_string){bare, (size_t)(at - bare) + 2},
                                      ct_str("operator()")))) {
        at = strchr(at + 1, '(');
    }
    if (at) {
        *at = '\0';
    }
    return regexec(pattern, bare, 0, NULL, 0) == 0;
}
