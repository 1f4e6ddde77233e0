
#include "convert/formats/events/state.h"
#include "core/base/hash.h"

#include <stdio.h>

/* Whether the token is a whole number of 64 bits, quoted or not. */
static CT_ALWAYS_INLINE bool is_unsigned(ct_json_token *token)
{
    if (token->type != CT_JSON_STRING) {
        return token->type == CT_JSON_UNSIGNED;
    }
    ct_string text = token->text;
    return text.size > 0 && text.size <= 19 &&
           ct_json_scan_digits(text.data, &token->number) == text.data + text.size;
}

static bool is_text_or_number(const ct_json_token *token)
{
    return token->type >= CT_JSON_STRING && token->type <= CT_JSON_NUMBER;
}

static CT_ALWAYS_INLINE ct_name name_in(ct_event_reader *reader, const ct_json_token *token)
{
    return is_text_or_number(token) ? ct_name_of_token(reader->names, token->text) : CT_NAME_EMPTY;
}

static ct_frame_header odd_label_in(ct_event_reader *reader, ct_json_token token)
{
    ct_decimal number;
    if (token.type == CT_JSON_NUMBER && ct_parse_decimal(token.text, &number) &&
        !number.is_negative && number.fraction == 0 && number.whole <= UINT32_MAX) {
        return number.whole;
    }
    return is_text_or_number(&token) ? CT_TEXT_LABEL | name_in(reader, &token) : CT_NO_LABEL;
}

static CT_ALWAYS_INLINE ct_frame_header label_in(ct_event_reader *reader, ct_json_token *token)
{
    bool is_plain = is_unsigned(token) && token->number <= UINT32_MAX;
    return is_plain ? token->number : odd_label_in(reader, *token);
}

/* A clock that wrapped gives 2^64 or so, which a double may round up. */
static bool is_huge(const ct_json_token *token, ct_decimal *duration)
{
    if (ct_parse_decimal(token->text, duration) || !ct_is_number(token->text)) {
        return false;
    }
    *duration = (ct_decimal){UINT64_MAX, 0, token->text.data[0] == '-'};
    return true;
}

static bool time_in(ct_trace_event *event, ct_json_token *token, ct_decimal *time)
{
    if (is_unsigned(token)) {
        *time = (ct_decimal){.whole = token->number};
        return true;
    }
    bool is_number = ct_parse_decimal(token->text, time);
    *time = is_number ? *time : (ct_decimal){0};
    event->has_bad_number |= !is_number && token->type != CT_JSON_NULL;
    return is_number;
}

static CT_ALWAYS_INLINE void read_phase(ct_trace_event *event, ct_json_token *token)
{
    static const char letters[] = "?XCAM";
    event->has_numeric_phase = is_unsigned(token);
    if (event->has_numeric_phase) {
        event->phase = letters[token->number < strlen(letters) ? token->number : 0];
    } else {
        event->phase = (token->text.size == 1 ? token->text.data : letters)[0];
    }
}

static CT_ALWAYS_INLINE uint64_t id_in(const ct_event_reader *reader, ct_json_token *token)
{
    return is_unsigned(token) ? token->number : ct_hash_string(token->text, reader->seed);
}

static void read_scoped_id(ct_event_reader *reader, bool is_kept)
{
    ct_trace_event *event = &reader->event;
    ct_string key;
    while (ct_json_key(&reader->json, &key)) {
        event->has_local_id = ct_string_is(key, "local");
        ct_json_token token;
        ct_json_value(&reader->json, &token);
        if (is_kept && is_text_or_number(&token)) {
            const char *kept =
                event->has_local_id ? CT_EXTRA_PREFIX "id2.local" : CT_EXTRA_PREFIX "id2.global";
            ct_read_event_arg(reader, ct_name_of(reader->names, ct_str(kept)), &token);
        }
        event->id = id_in(reader, &token);
        ct_json_skip(&reader->json, &token);
    }
}

static void skip_samples(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    while (ct_json_item(json)) {
        ct_note_incident(&reader->samples, json->line, ct_window_offset(&json->window));
        ct_json_skip_value(json);
    }
}

/* Traces that were joined into one file each had facts of their own. */
static void note_clash(ct_event_reader *reader, bool has_clash)
{
    if (has_clash) {
        ct_note_incident(&reader->clashes, reader->json.line, reader->offset);
    }
}

static void read_rank(ct_event_reader *reader)
{
    ct_string key;
    while (ct_json_key(&reader->json, &key)) {
        bool is_rank = ct_string_is(key, "rank");
        ct_json_token token;
        ct_json_value(&reader->json, &token);
        if (is_rank) {
            ct_frame_header rank = label_in(reader, &token);
            note_clash(reader, reader->facts.rank != CT_NO_LABEL && reader->facts.rank != rank);
            reader->facts.rank = rank;
        }
        ct_json_skip(&reader->json, &token);
    }
}

/* A number times 10^places, or 0 if it is none that fits. */
static int64_t scaled_in(const ct_json_token *token, unsigned places)
{
    ct_decimal number;
    uint64_t scaled = 0;
    if (!ct_parse_decimal(token->text, &number) || !ct_decimal_scale(number, places, &scaled) ||
        scaled > INT64_MAX) {
        return 0;
    }
    return number.is_negative ? -(int64_t)scaled : (int64_t)scaled;
}

static const char *const field_keys[CT_FIELD_OTHER] = {
    "ts",
    "dur",
    "name",
    "cat",
    "ph",
    "pid",
    "tid",
    "id",
    "args",
    "id2",
    "scope",
    CT_EVENT_DEPTH,
    CT_EVENT_HOST,
    CT_EVENT_TID,
    CT_EVENT_RANK,
    "traceEvents",
    "beginningOfTime",
    "baseTimeNanoseconds",
    CT_TRACE_SHIFT,
    "distributedInfo",
    "samples",
};

/* A field that is to be kept as an arg has the arg's key as its name. */
ct_key_use ct_classify_field(void *context, ct_string key)
{
    ct_event_reader *reader = context;
    ct_key_use use = {0};
    while (use.role < CT_FIELD_OTHER && !ct_string_is(key, field_keys[use.role])) {
        use.role++;
    }
    if (reader->keeps_extras && ct_is_extra_key(key)) {
        char kept[CT_WINDOW_PADDING];
        snprintf(kept, sizeof kept, CT_EXTRA_PREFIX "%.*s", (int)key.size, key.data);
        use.name = ct_name_of(reader->names, ct_str(kept));
    }
    return use;
}

/* Reads all of the value. */
static void use_container(ct_event_reader *reader, ct_key_use use, ct_json_token token)
{
    bool is_object = token.type == CT_JSON_OBJECT;
    if (is_object && use.role == CT_FIELD_SCOPED_ID) {
        read_scoped_id(reader, use.name != CT_NAME_EMPTY);
        return;
    }
    if (reader->record_count == 1 && reader->event.phase == '\0' && !reader->event.has_name) {
        reader->json.window.held = NULL; /* it may be a table of any size, beside the events */
    }
    if (is_object && use.role == CT_FIELD_DISTRIBUTION) {
        read_rank(reader);
    } else if (!is_object && use.role == CT_FIELD_SAMPLES) {
        skip_samples(reader);
    } else {
        ct_json_skip(&reader->json, &token);
    }
}

static CT_ALWAYS_INLINE void use_usual_field(ct_event_reader *reader, unsigned role,
                                             ct_json_token *token)
{
    ct_trace_event *event = &reader->event;
    if (role == CT_FIELD_NAME) {
        event->name = name_in(reader, token);
        event->has_name = event->name != CT_NAME_EMPTY;
    } else if (role == CT_FIELD_CATEGORY) {
        event->category = name_in(reader, token);
    } else if (role == CT_FIELD_PHASE) {
        read_phase(event, token);
    } else if (role == CT_FIELD_PID) {
        event->pid = label_in(reader, token);
    } else if (role == CT_FIELD_TID) {
        event->tid = label_in(reader, token);
    } else {
        event->id = id_in(reader, token);
        event->has_id = true;
    }
}

void ct_use_event_field(ct_event_reader *reader, ct_key_use use, ct_json_token token)
{
    ct_trace_event *event = &reader->event;
    if (token.type == CT_JSON_OBJECT || token.type == CT_JSON_ARRAY) {
        event->has_bad_number |= use.role <= CT_FIELD_DURATION;
        use_container(reader, use, token);
        return;
    }
    if (use.name != CT_NAME_EMPTY && token.type != CT_JSON_NULL && use.role != CT_FIELD_SCOPED_ID) {
        ct_read_event_arg(reader, use.name, &token);
    }
    if (use.role == CT_FIELD_TIME) {
        event->has_time = time_in(event, &token, &event->time);
    } else if (use.role == CT_FIELD_DURATION) {
        event->has_duration =
            is_huge(&token, &event->duration) || time_in(event, &token, &event->duration);
    } else if (use.role <= CT_FIELD_ID) {
        use_usual_field(reader, use.role, &token);
    } else if (use.role == CT_FIELD_SCOPE) {
        event->scope = id_in(reader, &token);
    } else if (use.role == CT_FIELD_DEPTH) {
        event->depth = is_unsigned(&token) ? (uint32_t)token.number : 0;
    } else if (use.role == CT_FIELD_HOST) {
        event->host = label_in(reader, &token);
    } else if (use.role == CT_FIELD_HOME_TID) {
        event->home_tid = label_in(reader, &token);
    } else if (use.role == CT_FIELD_RANK) {
        event->rank = label_in(reader, &token);
    } else if (use.role == CT_FIELD_BASE_US || use.role == CT_FIELD_BASE_NS) {
        int64_t base = scaled_in(&token, use.role == CT_FIELD_BASE_US ? 3 : 0);
        note_clash(reader, reader->facts.base_ns != 0 && reader->facts.base_ns != base);
        reader->facts.base_ns = base;
    } else if (use.role == CT_FIELD_SHIFT) {
        reader->facts.shift_ns = scaled_in(&token, 0);
    }
}

/* Reads the value that is next in the window. Returns whether it opened the array of events. */
static bool read_any_field(ct_event_reader *reader, ct_key_use use)
{
    ct_json_token token;
    if (use.role == CT_FIELD_ARGS) {
        ct_read_event_args(reader);
    } else if (ct_json_value(&reader->json, &token) == CT_JSON_ARRAY &&
               use.role == CT_FIELD_EVENTS) {
        return true;
    } else {
        ct_use_event_field(reader, use, token);
    }
    return false;
}

/* Returns the end of the value at `at`, or NULL if it is not of the usual kind. */
static CT_ALWAYS_INLINE const char *read_usual_field(ct_event_reader *reader, ct_key_use use,
                                                     const char *at)
{
    ct_trace_event *event = &reader->event;
    if (use.role == CT_FIELD_TIME) {
        event->has_time = true;
        return ct_scan_event_time(at, &event->time);
    }
    if (use.role == CT_FIELD_DURATION) {
        event->has_duration = true;
        return ct_scan_event_time(at, &event->duration);
    }
    ct_json_token token;
    const char *end = use.role <= CT_FIELD_ID && use.name == CT_NAME_EMPTY
                          ? ct_json_scan_plain(at, &token)
                          : NULL;
    if (end) {
        use_usual_field(reader, use.role, &token);
    }
    return end;
}

ct_record_kind ct_read_fields(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    ct_record_kind kind = CT_RECORD_EMPTY;
    reader->event = reader->blank;
    const char *at = json->window.next;
    ct_known_key *key = json->is_opening ? &reader->field_keys.start : &reader->field_keys.odd;
    while ((key = ct_next_key(&reader->field_keys, json, key, &at)) != NULL) {
        kind = CT_RECORD_FULL;
        json->window.next = at;
        at = read_usual_field(reader, key->use, at);
        if (!at && read_any_field(reader, key->use)) {
            return CT_RECORD_WRAPPER;
        }
        at = at ? at : json->window.next;
    }
    return kind;
}
