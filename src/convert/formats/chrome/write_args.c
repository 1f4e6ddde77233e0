
#include "convert/formats/chrome/parts.h"
#include "convert/formats/events/writing.h"
#include "core/format/keys.h"
#include "core/format/view.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/slices.h"

enum {
    DEEPEST_JSON = 256 /* in a value, so that parsers still take the file */
};

typedef enum key_role {
    KEY_PLAIN = 0,
    KEY_SHAPED, /* it is in an object, or its value may be JSON */
    KEY_FLAGS,  /* from here on, a mark's phase says it */
    KEY_LENGTH,
    KEY_COUNTER,
    KEY_LINK_FROM,
    KEY_LINK_TO,
    KEY_PHASE, /* from here on, it is never an arg */
    KEY_ID,
    KEY_ID_SCOPE,
    KEY_INSTANT_SCOPE,
    KEY_LOCAL_ID,
    KEY_GLOBAL_ID,
    KEY_OTHER_EXTRA
} key_role;

static bool is_json_key(const ct_chrome_args *args, ct_string key)
{
    const ct_string_table *table = &args->json_keys;
    return ct_string_table_count(table) > 0 &&
           ct_string_set_find(&table->set, key, ct_string_table_hash(table, key));
}

/* The size of the next key of an object that the dotted key passes through, from `start` on, or 0.
 */
static size_t next_object(const ct_chrome_args *args, ct_string key, size_t start)
{
    for (size_t size = start; size < key.size && size <= CT_LONGEST_FLATTENED_KEY; size++) {
        if (size > 0 && key.data[size] == '.' && is_json_key(args, (ct_string){key.data, size})) {
            return size;
        }
    }
    return 0;
}

static key_role role_of(const ct_chrome_args *args, ct_string key)
{
    /* In the order of the roles, from KEY_FLAGS on. */
    static const char *const keys[] = {
        CT_ARG_FLAGS,
        CT_ARG_LENGTH,
        CT_ARG_COUNTER,
        CT_ARG_LINK_FROM,
        CT_ARG_LINK_TO,
        CT_EXTRA_PHASE,
        CT_EXTRA_ID,
        CT_EXTRA_PREFIX "scope",
        CT_EXTRA_PREFIX "s",
        CT_EXTRA_PREFIX "id2.local",
        CT_EXTRA_PREFIX "id2.global",
    };
    bool is_ours = ct_string_starts_with(key, ct_str(CT_ARG_PREFIX));
    for (size_t i = 0; is_ours && i < CT_COUNT_OF(keys); i++) {
        if (ct_string_is(key, keys[i])) {
            return (key_role)(KEY_FLAGS + i);
        }
    }
    if (is_ours && ct_string_starts_with(key, ct_str(CT_EXTRA_PREFIX)) &&
        ct_is_extra_key(ct_after(key, strlen(CT_EXTRA_PREFIX)))) {
        return KEY_OTHER_EXTRA;
    }
    return is_json_key(args, key) || next_object(args, key, 0) > 0 ? KEY_SHAPED : KEY_PLAIN;
}

ct_status ct_chrome_args_open(ct_chrome_args *args, const ct_exporter *exporter, int exponent)
{
    const ct_tree *head = exporter->tree;
    *args = (ct_chrome_args){
        .exporter = exporter, .exponent = exponent, .head = head, .heap = exporter->heap};
    ct_spell_strings(&args->json, head, ct_write_json_string, exporter->out);
    ct_string_table_init(&args->json_keys, exporter->heap);
    ct_status status = CT_OK;
    for (size_t i = 0; i < head->metadata.count && status == CT_OK; i++) {
        ct_string key = head->metadata.entries[i].key;
        const ct_interned *kept = NULL;
        if (ct_take_prefix(&key, CT_KEY_JSON_PREFIX)) {
            status = ct_string_table_intern(&args->json_keys, key, &kept, exporter->error);
        }
    }
    args->roles = status == CT_OK ? ct_heap_allocate(args->heap, head->string_count) : NULL;
    if (!args->roles) {
        return status == CT_OK ? ct_heap_fail(args->heap, exporter->error) : status;
    }
    for (uint32_t i = 0; i < head->string_count; i++) {
        args->roles[i] = (uint8_t)role_of(args, head->strings[i]);
        args->has_special_keys |= args->roles[i] > KEY_FLAGS;
    }
    return CT_OK;
}

void ct_chrome_args_close(ct_chrome_args *args)
{
    ct_heap_release(args->heap, args->roles, args->head->string_count);
    ct_string_table_free(&args->json_keys);
    ct_free_spellings(&args->json);
}

/* A call can only be a pair or lack its end, and a mark can be nothing that would pass for a call
 * or for metadata. */
static char phase_in(const ct_node *node, ct_value value)
{
    if (value.type != CT_STRING || value.as.string.size != 1) {
        return '\0';
    }
    char phase = value.as.string.data[0];
    bool is_letter = (phase | ' ') >= 'a' && (phase | ' ') <= 'z';
    bool fits = node->flags & CT_MARK
                    ? is_letter && !strchr("XBEMeF", phase)
                    : phase == 'b' || (phase == 'X' && node->flags & CT_UNFINISHED);
    return (char)(fits ? phase : '\0');
}

ct_event_traits ct_traits_of_node(const ct_chrome_args *args, const ct_node *node)
{
    ct_event_traits traits = {0};
    bool is_mark = node->flags & CT_MARK;
    ct_raw_args list = ct_raw_args_of_node(node);
    for (ct_raw_arg arg; args->has_special_keys && ct_next_raw_arg(&list, &arg);) {
        key_role role = (key_role)args->roles[arg.key];
        traits.has_id |= role == KEY_ID || role == KEY_LOCAL_ID || role == KEY_GLOBAL_ID;
        traits.has_scope |= role == KEY_INSTANT_SCOPE;
        traits.is_counter |= is_mark && role == KEY_COUNTER;
        if (role == KEY_PHASE) {
            ct_value value;
            ct_view_value(args->head->strings, arg, &value);
            traits.phase = phase_in(node, value);
        } else if (is_mark && arg.type == CT_U64 && role == KEY_LENGTH) {
            traits.has_length = true;
            traits.length = arg.bits;
        } else if (is_mark && arg.type == CT_U64 &&
                   (role == KEY_LINK_FROM || role == KEY_LINK_TO)) {
            traits.phase = role == KEY_LINK_FROM ? 's' : 'f';
            traits.has_link = true;
            traits.link = arg.bits;
        }
    }
    return traits;
}

void ct_write_extras(const ct_chrome_args *args, ct_writer *out, const ct_node *node, bool is_end)
{
    ct_raw_args list = ct_raw_args_of_node(node);
    for (ct_raw_arg arg; args->has_special_keys && ct_next_raw_arg(&list, &arg);) {
        key_role role = (key_role)args->roles[arg.key];
        if (role <= KEY_PHASE || (is_end && role == KEY_OTHER_EXTRA)) {
            continue;
        }
        bool is_nested = role == KEY_LOCAL_ID || role == KEY_GLOBAL_ID;
        ct_value value;
        ct_view_value(args->head->strings, arg, &value);
        ct_write_text(out, is_nested ? ",\"id2\":{" : ",");
        size_t skipped = is_nested ? strlen(CT_EXTRA_PREFIX "id2.") : strlen(CT_EXTRA_PREFIX);
        ct_write_json_string(out, ct_after(args->head->strings[arg.key], skipped));
        ct_write_char(out, ':');
        ct_write_json_value(out, &value);
        ct_write_text(out, is_nested ? "}" : "");
    }
}

/* Whether the text is a container or null, just as the reader spells one. Any other stays text.
 * A lack of memory becomes the failure of `out`. */
static bool is_spelled_json(ct_heap *heap, ct_string text, ct_writer *out)
{
    if (text.size == 0 || (text.data[0] != '[' && text.data[0] != '{')) {
        return ct_string_is(text, "null");
    }
    ct_memory_source source = ct_source_of_memory(text.data, text.size);
    ct_buffer copy = {.heap = heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&copy);
    ct_writer writer;
    ct_json json;
    ct_json_token token;
    ct_writer_open(&writer, &sink.sink, heap);
    ct_json_open(&json, &source.source, heap, text.size + 1, DEEPEST_JSON);
    ct_json_value(&json, &token);
    ct_json_copy(&json, &token, &writer);
    bool has_memory = ct_writer_close(&writer, NULL) == CT_OK &&
                      (json.fault != CT_JSON_FAILED || json.depth == DEEPEST_JSON);
    if (!has_memory && !ct_writer_failed(out)) {
        ct_heap_fail(heap, &out->error);
    }
    bool is_same =
        has_memory && json.fault == CT_JSON_VALID && ct_string_equal(text, ct_text_in(&copy));
    ct_json_close(&json);
    ct_buffer_free(&copy);
    return is_same;
}

typedef struct object_writer {
    const ct_chrome_args *args;
    ct_writer *out;
    const ct_node *node;
    ct_string path; /* the dotted key of the innermost open object, with a dot after it */
    bool has_member;
} object_writer;

/* Closes the open objects that `key` is not in. */
static void close_objects(object_writer *object, ct_string key)
{
    size_t kept = 0;
    for (size_t size = 0; (size = next_object(object->args, object->path, size)) > 0;) {
        if (ct_string_starts_with(key, (ct_string){object->path.data, ++size})) {
            kept = size;
        } else {
            ct_write_char(object->out, '}');
        }
    }
    object->path.size = kept;
}

/* Writes a key that lies in an object, or whose value may be JSON. True if that is written too. */
static bool write_shaped(object_writer *object, ct_raw_arg arg)
{
    const ct_chrome_args *args = object->args;
    ct_writer *out = object->out;
    ct_string key = args->head->strings[arg.key];
    for (size_t size = 0; (size = next_object(args, key, object->path.size)) > 0;) {
        ct_write_json_string(out, ct_after((ct_string){key.data, size}, object->path.size));
        ct_write_text(out, ":{");
        object->path = (ct_string){key.data, size + 1};
    }
    ct_write_json_string(out, ct_after(key, object->path.size));
    ct_write_char(out, ':');
    ct_string text = arg.type == CT_STRING ? args->head->strings[arg.bits] : ct_str("");
    bool is_json = is_json_key(args, key) && is_spelled_json(args->heap, text, out);
    ct_write(out, text.data, is_json ? text.size : 0);
    return is_json;
}

static void write_member(object_writer *object, ct_raw_arg arg, bool is_shaped)
{
    const ct_chrome_args *args = object->args;
    ct_writer *out = object->out;
    if (object->path.size > 0) {
        close_objects(object, args->head->strings[arg.key]);
    }
    ct_write_char(out, ',');
    if (!object->has_member) {
        ct_write_text(out, "\"args\":{");
    }
    object->has_member = true;
    if (!is_shaped) {
        ct_write_spelled(out, &args->json, arg.key);
        ct_write_char(out, ':');
    }
    if (!is_shaped || !write_shaped(object, arg)) {
        ct_write_event_value(out, &args->json, object->node, arg, args->exponent);
    }
}

/* A viewer takes each arg of a counter for a series, and reports one that is no number. */
void ct_write_chrome_args(const ct_chrome_args *args, ct_writer *out, const ct_node *node,
                          bool is_counter)
{
    const ct_string *strings = args->head->strings;
    key_role first_left_out = node->flags & CT_MARK ? KEY_FLAGS : KEY_PHASE;
    object_writer object = {args, out, node, ct_str(""), false};
    ct_raw_args list = ct_raw_args_of_node(node);
    for (ct_raw_arg arg; ct_next_raw_arg(&list, &arg);) {
        key_role role = (key_role)args->roles[arg.key];
        bool is_kept = (role < first_left_out || (role == KEY_FLAGS && node->flags != CT_MARK)) &&
                       ct_exporter_keeps_arg(args->exporter, node, strings[arg.key]);
        if (is_kept && !(is_counter && arg.type == CT_STRING && !ct_is_number(strings[arg.bits]))) {
            write_member(&object, arg, role == KEY_SHAPED);
        }
    }
    if (object.path.size > 0) {
        close_objects(&object, ct_str(""));
    }
    if (object.has_member) {
        ct_write_char(out, '}');
    }
}
