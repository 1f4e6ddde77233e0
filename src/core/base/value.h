/* Strings and tagged values. */
#ifndef CT_CORE_BASE_VALUE_H
#define CT_CORE_BASE_VALUE_H

#include <calltree/calltree.h>

static inline bool ct_string_equal(ct_string a, ct_string b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool ct_string_is(ct_string string, const char *text)
{
    return ct_string_equal(string, ct_str(text));
}

static inline bool ct_string_starts_with(ct_string string, ct_string prefix)
{
    return string.size >= prefix.size &&
           ct_string_equal((ct_string){string.data, prefix.size}, prefix);
}

bool ct_string_ends_with(ct_string string, ct_string suffix);

/* Orders by bytes, like strcmp(). */
int ct_string_compare(ct_string a, ct_string b);

/* A number or a bool as the 64 bits that a file stores. A double keeps every bit, NaNs too. */
static inline uint64_t ct_value_bits(const ct_value *value)
{
    return value->type == CT_BOOL ? (uint64_t)value->as.boolean : value->as.u64;
}

static inline void ct_value_set_bits(ct_value *value, ct_type type, uint64_t bits)
{
    value->type = type;
    if (type == CT_BOOL) {
        value->as.boolean = bits != 0;
    } else {
        value->as.u64 = bits;
    }
}

static inline bool ct_is_number_type(ct_type type)
{
    return type == CT_U64 || type == CT_I64 || type == CT_DOUBLE;
}

/* Whether a caller's value has a known type and, for a string, bytes to go with its size. */
bool ct_value_is_valid(const ct_value *value);

/* Whether two values have the same type and the same bits or bytes. */
bool ct_value_equal(const ct_value *a, const ct_value *b);

#endif
