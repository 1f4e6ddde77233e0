#include "convert/formats/events/state.h"

#include "text/slices.h"

typedef enum arg_role {
    ARG_UNWANTED,
    ARG_WANTED
} arg_role;

static CT_ALWAYS_INLINE void add_arg(ct_event_reader *reader, ct_raw_arg arg)
{
    ct_trace_event *event = &reader->event;
    if (CT_UNLIKELY(ct_is_flags_arg(arg))) {
        event->flags |= (uint32_t)arg.bits;
        return;
    }
    reader->args.size = event->arg_count * sizeof arg;
    if (!ct_buffer_reserve(&reader->args, sizeof arg)) {
        ct_names_fail_memory(reader->names);
        reader->json.fault = CT_JSON_FAILED;
        return;
    }
    event->args = ct_buffer_items(&reader->args);
    event->args[event->arg_count++] = arg;
}

void ct_add_event_arg(ct_event_reader *reader, ct_raw_arg arg)
{
    add_arg(reader, arg);
}

ct_key_use ct_classify_arg(void *context, ct_string key)
{
    ct_event_reader *reader = context;
    bool is_wanted = ct_importer_wants_arg(reader->importer, key) ||
                     (reader->needs_arg && reader->needs_arg(reader->importer, key));
    return (ct_key_use){is_wanted ? ARG_WANTED : ARG_UNWANTED, ct_name_of(reader->names, key)};
}

/* Lets an export give the arg its shape back. */
static void note_json_key(ct_event_reader *reader, ct_name key)
{
    ct_string text = ct_text_of(reader->names, key);
    if (reader->keeps_extras && ct_map_get(&reader->json_keys, key, 0) == CT_MAP_ABSENT &&
        ct_names_put(reader->names, &reader->json_keys, key, 0, 0)) {
        ct_importer_describe_arg(reader->importer, CT_KEY_JSON_PREFIX, text, ct_bool_value(true));
    }
}

static ct_string container_as_text(ct_event_reader *reader, const ct_json_token *bracket)
{
    ct_buffer_sink sink = ct_sink_to_buffer(&reader->text);
    ct_writer writer;
    reader->text.size = 0;
    ct_writer_open(&writer, &sink.sink, reader->text.heap);
    ct_json_copy(&reader->json, bracket, &writer);
    if (ct_writer_close(&writer, NULL) != CT_OK) {
        ct_names_fail_memory(reader->names);
    }
    return ct_text_in(&reader->text);
}

static void add_value(ct_event_reader *reader, ct_name key, ct_value value)
{
    if (reader->json.fault == CT_JSON_VALID) {
        bool is_text = value.type == CT_STRING;
        uint64_t bits =
            is_text ? ct_name_of(reader->names, value.as.string) : ct_value_bits(&value);
        add_arg(reader, (ct_raw_arg){key, value.type, bits});
    }
}

/* Adds one arg, even for an object. */
static void add_token(ct_event_reader *reader, ct_name key, const ct_json_token *token)
{
    bool is_container = token->type == CT_JSON_ARRAY || token->type == CT_JSON_OBJECT;
    if (is_container || token->type == CT_JSON_NULL) {
        note_json_key(reader, key);
    }
    add_value(reader, key,
              is_container ? ct_string_value(container_as_text(reader, token))
                           : ct_json_scalar(token));
}

/* Takes the value of the dotted key: as an arg, or as an object that is now open. */
static void take_member(ct_event_reader *reader, const ct_json_token *token)
{
    ct_name key = ct_name_of(reader->names, ct_text_in(&reader->key));
    if (token->type != CT_JSON_OBJECT) {
        add_token(reader, key, token);
    } else if (reader->key.size > CT_LONGEST_FLATTENED_KEY || ct_json_peek(&reader->json) == '}') {
        add_token(reader, key, &(ct_json_token){CT_JSON_OBJECT, ct_str("{"), 0});
    } else {
        note_json_key(reader, key);
        ct_names_append(reader->names, &reader->key_ends, &reader->key.size, sizeof(size_t));
    }
}

void ct_read_event_arg(ct_event_reader *reader, ct_name key, const ct_json_token *token)
{
    ct_names *names = reader->names;
    if (token->type != CT_JSON_OBJECT) {
        add_token(reader, key, token);
        return;
    }
    ct_string text = ct_text_of(names, key);
    reader->key.size = 0;
    reader->key_ends.size = 0;
    ct_names_append(names, &reader->key, text.data, text.size);
    take_member(reader, token);
    while (reader->key_ends.size > 0 && !names->has_failed) {
        reader->key.size = *(const size_t *)ct_buffer_last(&reader->key_ends, sizeof(size_t));
        if (!ct_json_key(&reader->json, &text)) {
            reader->key_ends.size -= sizeof(size_t);
            continue;
        }
        ct_names_append(names, &reader->key, ".", 1);
        ct_names_append(names, &reader->key, text.data, text.size);
        ct_json_token member;
        ct_json_value(&reader->json, &member);
        take_member(reader, &member);
    }
}

/* Records that are not calls are few, and their args say what they are. */
bool ct_is_arg_kept(ct_key_use use, char phase)
{
    return use.role == ARG_WANTED || phase == '\0' || phase == 'M' || phase == 'C' || phase == 'A';
}

static const char *read_odd_arg(ct_event_reader *reader, const char *at, ct_name key, bool is_kept)
{
    ct_json *json = &reader->json;
    ct_json_token token;
    json->window.next = at;
    ct_json_any_value(json, &token);
    if (is_kept) {
        ct_read_event_arg(reader, key, &token);
    } else {
        ct_json_skip(json, &token);
    }
    return json->window.next;
}

/* These two read the value at `at`, and return its end. */
static CT_ALWAYS_INLINE const char *skip_arg(ct_event_reader *reader, const char *at)
{
    ct_json_token token;
    const char *end = ct_json_scan_plain(at, &token);
    return end ? end : read_odd_arg(reader, at, CT_NAME_EMPTY, false);
}

static CT_ALWAYS_INLINE const char *read_arg(ct_event_reader *reader, const char *at, ct_name key)
{
    ct_json_token token;
    const char *end = ct_json_scan_plain(at, &token);
    if (!end) {
        return read_odd_arg(reader, at, key, true);
    }
    if (token.type == CT_JSON_STRING) {
        add_arg(reader, (ct_raw_arg){key, CT_STRING, ct_name_of_token(reader->names, token.text)});
    } else {
        add_arg(reader, (ct_raw_arg){key, CT_U64, token.number});
    }
    return end;
}

void ct_read_event_args(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    ct_json_token token;
    reader->event.has_args = true;
    if (ct_json_value(json, &token) != CT_JSON_OBJECT) {
        if (token.type != CT_JSON_NULL) {
            add_token(reader, ct_name_of(reader->names, ct_str("args")), &token);
        }
        return;
    }
    const char *at = json->window.next;
    ct_known_key *key = &reader->arg_keys.start;
    while ((key = ct_next_key(&reader->arg_keys, json, key, &at)) != NULL) {
        at = ct_is_arg_kept(key->use, reader->event.phase) ? read_arg(reader, at, key->use.name)
                                                           : skip_arg(reader, at);
    }
}
