/* The library's version, and making and comparing strings and tagged values. */
#include "core/base/value.h"

#include "core/base/bytes.h"

#define TEXT_OF(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *ct_version(void)
{
    return VERSION_TEXT(CT_VERSION_MAJOR, CT_VERSION_MINOR, CT_VERSION_PATCH);
}

ct_value ct_string_value(ct_string string)
{
    return (ct_value){.type = CT_STRING, .as.string = string};
}

ct_value ct_u64_value(uint64_t number)
{
    return (ct_value){.type = CT_U64, .as.u64 = number};
}

ct_value ct_i64_value(int64_t number)
{
    return (ct_value){.type = CT_I64, .as.i64 = number};
}

ct_value ct_double_value(double number)
{
    return (ct_value){.type = CT_DOUBLE, .as.f64 = number};
}

ct_value ct_bool_value(bool truth)
{
    return (ct_value){.type = CT_BOOL, .as.boolean = truth};
}

bool ct_string_ends_with(ct_string string, ct_string suffix)
{
    if (string.size < suffix.size) {
        return false;
    }
    return suffix.size == 0 ||
           memcmp(string.data + string.size - suffix.size, suffix.data, suffix.size) == 0;
}

int ct_string_compare(ct_string a, ct_string b)
{
    size_t common = ct_size_min(a.size, b.size);
    int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

bool ct_value_is_valid(const ct_value *value)
{
    if (value->type == CT_STRING) {
        return value->as.string.data != NULL || value->as.string.size == 0;
    }
    return (unsigned)value->type <= CT_BOOL;
}

bool ct_value_equal(const ct_value *a, const ct_value *b)
{
    if (a->type != b->type) {
        return false;
    }
    if (a->type == CT_STRING) {
        return ct_string_equal(a->as.string, b->as.string);
    }
    return ct_value_bits(a) == ct_value_bits(b);
}
