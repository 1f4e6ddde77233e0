/* Small helpers for those who read and write JSON events: interning strings, taking numbers out of
 * args, and deciding whether a writer must state depths. An arg is a ct_raw_arg here: its key is an
 * interned name, and its `bits` hold a number, or for a string its interned name. */
#include "convert/formats/events/events.h"

#include "core/base/units.h"

/* ---- Names ----------------------------------------------------------------------------------- */

/* The importing thread is the builder's only one, so this needs no lock. */
static const ct_interned *find_string(const ct_names *names, ct_string text)
{
    const ct_string_table *table = &names->builder->strings;
    return ct_string_set_find(&table->set, text, ct_string_table_hash(table, text));
}

ct_name ct_name_of(ct_names *names, ct_string text)
{
    const ct_interned *string = find_string(names, text);
    if (!string) {
        ct_error *error = ct_scope_error(names->scope);
        ct_scope_check(names->scope, ct_builder_intern(names->builder, text, &string, error));
    }
    return string ? string->id : CT_NAME_EMPTY;
}

ct_name ct_find_name(const ct_names *names, const char *text)
{
    const ct_interned *string = find_string(names, ct_str(text));
    return string ? string->id : CT_NAME_EMPTY;
}

unsigned ct_name_among(const ct_names *names, ct_name name, const char *const *texts)
{
    ct_string text = ct_text_of(names, name);
    for (unsigned i = 0; texts[i]; i++) {
        if (ct_string_is(text, texts[i])) {
            return i + 1;
        }
    }
    return 0;
}

/* ---- Args ------------------------------------------------------------------------------------ */

ct_raw_arg *ct_find_event_arg(const ct_event_reader *reader, const char *key)
{
    ct_name name = ct_find_name(reader->names, key);
    for (size_t i = 0; i < reader->args.count && name != CT_NAME_EMPTY; i++) {
        if (reader->args.items[i].key == name) {
            return &reader->args.items[i];
        }
    }
    return NULL;
}

void ct_add_event_arg(ct_event_reader *reader, const char *key, ct_type type, uint64_t bits)
{
    ct_raw_arg arg = {ct_name_of(reader->names, ct_str(key)), type, bits};
    (void)CT_APPEND(reader->heap, &reader->args, arg);
}

ct_value ct_value_in(const ct_names *names, ct_raw_arg arg)
{
    ct_value value;
    ct_value_set_bits(&value, arg.type, arg.bits);
    return arg.type == CT_STRING ? ct_string_value(ct_text_of(names, (ct_name)arg.bits)) : value;
}

bool ct_decimal_in(const ct_names *names, const ct_raw_arg *arg, ct_decimal *number)
{
    if (!arg || arg->type == CT_BOOL) {
        return false;
    }
    ct_value value = ct_value_in(names, *arg);
    if (value.type == CT_STRING) {
        return ct_parse_decimal(value.as.string, number);
    }
    if (value.type == CT_DOUBLE) {
        return ct_parse_decimal(ct_str(ct_double_text(value.as.f64).text), number);
    }
    bool is_negative = value.type == CT_I64 && value.as.i64 < 0;
    *number = (ct_decimal){is_negative ? 0 - arg->bits : arg->bits, 0, is_negative};
    return true;
}

/* A number past 63 bits is no count either, since DFTracer has written -1 as unsigned. */
uint64_t ct_count_in(const ct_names *names, const ct_raw_arg *arg)
{
    ct_decimal number = {.whole = arg ? arg->bits : CT_NO_COUNT};
    if (arg && arg->type != CT_U64 &&
        (!ct_decimal_in(names, arg, &number) || number.is_negative || number.fraction != 0)) {
        return CT_NO_COUNT;
    }
    return number.whole <= INT64_MAX ? number.whole : CT_NO_COUNT;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* `facts` holds each thread's shortest and longest duration, which ct_prepare_events() has found.
 * `longest` is ten years in the tree's unit. It is worked out for nanoseconds at the finest, so
 * that it fits 64 bits. */
bool ct_needs_depths(const ct_exporter *exporter, const ct_thread *thread, int exponent)
{
    const ct_thread_facts *facts = &exporter->source->facts[ct_thread_position(thread)];
    uint64_t longest =
        CT_LONGEST_CALL_SECONDS * ct_ten_to_the((unsigned)(exponent < -9 ? 9 : -exponent));
    return thread->node_count > 0 && (facts->shortest == 0 || facts->longest >= longest);
}
