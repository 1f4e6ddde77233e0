#include "convert/formats/pprof/pprof.h"

#include "core/base/compiler.h"
#include "core/base/value.h"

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

bool ct_append_numbers(ct_cursor *message, const ct_wire_field *field, ct_buffer *numbers)
{
    if (field->type == CT_WIRE_VARINT) {
        return ct_buffer_append(numbers, &field->value, sizeof field->value);
    }
    ct_cursor packed = ct_cursor_in(field->bytes);
    while (ct_cursor_left(&packed) > 0) {
        uint64_t number = ct_cursor_varint(&packed);
        if (!ct_buffer_append(numbers, &number, sizeof number)) {
            return false;
        }
    }
    message->is_cut |= packed.is_cut || field->type != CT_WIRE_BYTES;
    return true;
}

/* ---- The profile ----------------------------------------------------------------------------- */

/* pprof's spellings, of which the first of each unit is the one that is written. */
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

/* pprof ignores case, and the plural of all but the shortest names. */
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
            *factor = INT64_C(1024) << (i / 3 * 10);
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
