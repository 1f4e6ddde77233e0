#include "convert/formats/events/event.h"

#include "text/number.h"

#include "convert/import/importer.h"

ct_name ct_name_of(ct_names *names, ct_string text)
{
    const ct_string_table *table = &names->builder->strings;
    const ct_interned *known =
        ct_string_set_find(&table->set, text, ct_string_table_hash(table, text));
    if (known) {
        return known->id;
    }
    ct_name name = ct_shared_name(names->builder, text);
    if (name == CT_NAME_EMPTY && text.size > 0) {
        names->has_failed = true;
    }
    return name;
}

bool ct_decimal_in(const ct_names *names, const ct_raw_arg *arg, ct_decimal *number)
{
    if (!arg || arg->type == CT_BOOL) {
        return false;
    }
    if (arg->type == CT_STRING) {
        return ct_parse_decimal(ct_text_of(names, (ct_name)arg->bits), number);
    }
    if (arg->type == CT_DOUBLE) {
        ct_value value;
        ct_value_set_bits(&value, CT_DOUBLE, arg->bits);
        return ct_parse_decimal(ct_str(ct_double_text(value.as.f64).text), number);
    }
    bool is_negative = arg->type == CT_I64 && arg->bits > INT64_MAX;
    *number = (ct_decimal){is_negative ? 0 - arg->bits : arg->bits, 0, is_negative};
    return true;
}

void ct_names_fail_memory(ct_names *names)
{
    ct_error cause;
    ct_heap_fail(&names->builder->heap, &cause);
    ct_builder_keep_error(names->builder, &cause);
    names->has_failed = true;
}

bool ct_names_append(ct_names *names, ct_buffer *buffer, const void *bytes, size_t size)
{
    if (!ct_buffer_append(buffer, bytes, size)) {
        ct_names_fail_memory(names);
    }
    return !names->has_failed;
}

bool ct_names_put(ct_names *names, ct_map *map, uint64_t first, uint64_t second, size_t value)
{
    if (!ct_map_put(map, first, second, value)) {
        ct_names_fail_memory(names);
    }
    return !names->has_failed;
}
