/* Finding the args and the entries of metadata that have a meaning to calltree, such as the arg
 * "ct.count" or the entry "unit". docs/reference/keys.md lists them.
 *
 * An *arg* is a key with a typed value on a node, and an *entry* is the same on a tree or a
 * thread. */
#include "core/format/keys.h"

#include "core/format/tree.h"

bool ct_find_u64_arg(const ct_node *node, const char *key, uint64_t *value)
{
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_of_node(node); ct_next_raw_arg(&args, &arg);) {
        if (ct_string_is(node->thread->tree->strings[arg.key], key)) {
            *value = arg.type == CT_U64 ? arg.bits : *value;
            return arg.type == CT_U64;
        }
    }
    return false;
}

bool ct_find_u64_entry(ct_metadata metadata, const char *key, uint64_t *value)
{
    const ct_value *found = ct_metadata_find(metadata, key);
    if (!found || found->type != CT_U64) {
        return false;
    }
    *value = found->as.u64;
    return true;
}

bool ct_find_text_entry(ct_metadata metadata, const char *key, ct_string *value)
{
    const ct_value *found = ct_metadata_find(metadata, key);
    if (!found || found->type != CT_STRING) {
        return false;
    }
    *value = found->as.string;
    return true;
}

bool ct_value_as_real(const ct_value *value, double *real)
{
    switch (value->type) {
    case CT_U64:
        *real = (double)value->as.u64;
        return true;
    case CT_I64:
        *real = (double)value->as.i64;
        return true;
    case CT_DOUBLE:
        *real = value->as.f64;
        return true;
    default:
        return false;
    }
}

ct_string ct_unit_of_arg(const ct_tree *tree, const char *key)
{
    /* The unit of the arg "bytes" is the text of the entry "unit.bytes". */
    ct_string prefix = ct_str(CT_KEY_ARG_UNIT_PREFIX);
    ct_string name = ct_str(key);
    for (size_t i = 0; i < tree->metadata.count; i++) {
        const ct_arg *entry = &tree->metadata.entries[i];
        if (entry->value.type == CT_STRING && entry->key.size == prefix.size + name.size &&
            ct_string_starts_with(entry->key, prefix) && ct_string_ends_with(entry->key, name)) {
            return entry->value.as.string;
        }
    }
    return name;
}

bool ct_has_single_calls(const ct_thread *thread)
{
    const ct_value *single = ct_metadata_find(thread->metadata, CT_KEY_SINGLE_CALLS);
    return single && single->type == CT_BOOL && single->as.boolean;
}

ct_key_kind ct_kind_of_key(ct_string key)
{
    static const char *const keys[] = {
        [CT_FLAGS_KEY] = CT_ARG_FLAGS,
        [CT_COUNT_KEY] = CT_ARG_COUNT,
        [CT_UNFINISHED_KEY] = CT_ARG_UNFINISHED,
        [CT_THREAD_KEY] = CT_ARG_THREAD,
        [CT_LENGTH_KEY] = CT_ARG_LENGTH,
        [CT_SELF_KEY] = CT_ARG_SELF,
        [CT_MIN_KEY] = CT_ARG_MIN,
        [CT_MAX_KEY] = CT_ARG_MAX,
        [CT_WHOLE_KEY] = CT_ARG_WHOLE,
        [CT_UNSELECTED_KEY] = CT_ARG_UNSELECTED,
        [CT_VARIANCE_KEY] = CT_ARG_VARIANCE,
    };
    if (!ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
        return CT_OTHER_KEY;
    }
    for (size_t kind = CT_FLAGS_KEY; kind < CT_COUNT_OF(keys); kind++) {
        if (ct_string_is(key, keys[kind])) {
            return (ct_key_kind)kind;
        }
    }
    return ct_string_starts_with(key, ct_str(CT_ARG_VALUE_PREFIX)) ? CT_METRIC_KEY : CT_OTHER_KEY;
}

bool ct_is_in_tree_unit(ct_string key)
{
    ct_key_kind kind = ct_kind_of_key(key);
    /* ct_key_kind lists the keys whose values are times or weights next to each other. */
    return kind >= CT_LENGTH_KEY && kind <= CT_UNSELECTED_KEY;
}

bool ct_is_measure_key(ct_string key)
{
    return ct_string_is(key, CT_KEY_KIND) || ct_string_is(key, CT_KEY_UNIT) ||
           ct_string_is(key, CT_KEY_SCALE) || ct_string_is(key, CT_KEY_ORIGIN);
}
