#include "convert/formats/timemory/timemory.h"

#include "core/base/compiler.h"

static const ct_timemory_unit units[] = {
    {"psec", "ps", 1},        {"nsec", "ns", 1},        {"usec", "ns", 1e3},
    {"msec", "ns", 1e6},      {"csec", "ns", 1e7},      {"dsec", "ns", 1e8},
    {"sec", "ns", 1e9},       {"min", "ns", 60e9},      {"hr", "ns", 3600e9},
    {"B", "bytes", 1},        {"KB", "bytes", 1e3},     {"MB", "bytes", 1e6},
    {"GB", "bytes", 1e9},     {"TB", "bytes", 1e12},    {"KiB", "bytes", 0x1p10},
    {"MiB", "bytes", 0x1p20}, {"GiB", "bytes", 0x1p30}, {"TiB", "bytes", 0x1p40},
};

const ct_timemory_unit *ct_timemory_find_unit(ct_string name)
{
    for (size_t i = 0; i < CT_COUNT_OF(units); i++) {
        if (ct_string_is(name, units[i].name)) {
            return &units[i];
        }
    }
    return NULL;
}

const ct_value *ct_timemory_item(ct_metadata metadata, const char *key, size_t index)
{
    const ct_value *item = NULL;
    for (size_t i = 0, seen = 0; i < metadata.count && seen <= index; i++) {
        if (ct_string_is(metadata.entries[i].key, key)) {
            item = &metadata.entries[i].value;
            seen++;
        }
    }
    return item;
}

ct_string ct_timemory_text(ct_metadata metadata, const char *key, size_t index, ct_string otherwise)
{
    const ct_value *item = ct_timemory_item(metadata, key, index);
    return item && item->type == CT_STRING ? item->as.string : otherwise;
}
