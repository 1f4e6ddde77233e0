/* Turns the values of one JSON record into the reader's event and args.
 *
 *     {"name":"read", "ts":120, "cname":"red", "args":{"io":{"fd":3}, "shape":[2, 4]}}
 *
 * Here "name" and "ts" are fields that fill the event. "cname" is an extra, which only viewers use,
 * and becomes the arg "ct.event.cname". Nested objects flatten to dotted keys, and arrays become
 * JSON text, so the other args are io.fd=3 and shape="[2,4]".
 *
 * A key decides what is done with its value, and a ct_value_use holds that decision. There are two
 * ways to the values. The general way, ct_read_fields(), runs the tokenizer and looks up each key.
 * It also lists the uses, from which layouts.c learns the record's layout. Later records of that
 * layout come through ct_use_matched_values(), with no keys to look up. Both ways end in
 * use_value(), so they give the same event, and intern its strings in the same order.
 *
 * A format may give the key of an arg a *tag*, a small number. The reader then puts that arg into
 * `tagged` too, where the format finds it with no search.
 *
 * A *layout* is the constant text between a record's values. An event's *phase* is its field "ph".
 * To *intern* a string is to give it a number, a ct_name. A *label* is a pid, tid, host or rank,
 * which may be a number or text. */
#include "convert/formats/events/events.h"

#include "core/base/hash.h"
#include "text/slices.h"

typedef enum field {
    FIELD_OTHER = 0, /* an arg, or a field that means nothing to us */
    FIELD_NAME,
    FIELD_CATEGORY,
    FIELD_PID,
    FIELD_TID,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_ID,
    FIELD_DEPTH,
    FIELD_PHASE,
    FIELD_ARGS,
    FIELD_SCOPED_ID, /* "id2" */
    FIELD_SCOPE,
    FIELD_HOST,
    FIELD_HOME_TID,
    FIELD_RANK,

    /* These belong to the wrapper, the object around the events. */
    FIELD_EVENTS,
    FIELD_BASE_US,
    FIELD_BASE_NS,
    FIELD_SHIFT,
    FIELD_DISTRIBUTION,
    FIELD_SAMPLES
} field;

/* The most frequent keys come first. Each is padded with NULs, so it can be compared by words. */
static const struct {
    char key[24];
    field field;
    bool is_extra;
} known_fields[] = {
    {"name", FIELD_NAME, false},
    {"cat", FIELD_CATEGORY, false},
    {"ph", FIELD_PHASE, false},
    {"pid", FIELD_PID, false},
    {"tid", FIELD_TID, false},
    {"ts", FIELD_TIME, false},
    {"dur", FIELD_DURATION, false},
    {"args", FIELD_ARGS, false},
    {"id", FIELD_ID, true},
    {"tts", FIELD_OTHER, true},
    {"tdur", FIELD_OTHER, true},
    {"s", FIELD_OTHER, true},
    {"bp", FIELD_OTHER, true},
    {"id2", FIELD_SCOPED_ID, true},
    {"scope", FIELD_SCOPE, true},
    {"cname", FIELD_OTHER, true},
    {"bind_id", FIELD_OTHER, true},
    {"flow_in", FIELD_OTHER, true},
    {"flow_out", FIELD_OTHER, true},
    {"use_async_tts", FIELD_OTHER, true},
    {CT_EVENT_DEPTH, FIELD_DEPTH, false},
    {CT_EVENT_HOST, FIELD_HOST, false},
    {CT_EVENT_TID, FIELD_HOME_TID, false},
    {CT_EVENT_RANK, FIELD_RANK, false},
    {"traceEvents", FIELD_EVENTS, false},
    {"beginningOfTime", FIELD_BASE_US, false},
    {"baseTimeNanoseconds", FIELD_BASE_NS, false},
    {CT_TRACE_SHIFT, FIELD_SHIFT, false},
    {"distributedInfo", FIELD_DISTRIBUTION, false},
    {"samples", FIELD_SAMPLES, false},
};

const ct_trace_event ct_blank_event = {.pid = CT_NO_LABEL,
                                       .tid = CT_NO_LABEL,
                                       .host = CT_NO_LABEL,
                                       .home_tid = CT_NO_LABEL,
                                       .rank = CT_NO_LABEL};

bool ct_is_extra_field(ct_string key)
{
    for (size_t i = 0; i < CT_COUNT_OF(known_fields); i++) {
        if (ct_string_is(key, known_fields[i].key)) {
            return known_fields[i].is_extra;
        }
    }
    return false;
}

/* ---- What a token holds ---------------------------------------------------------------------- */

/* The first eight bytes of a key or a token, with zeros past its end. The tokenizer pads its text,
 * so it is safe to load eight bytes of a shorter one. */
static CT_ALWAYS_INLINE uint64_t first_word(ct_string text)
{
    uint64_t word = ct_get_u64((const uint8_t *)text.data);
    return text.size < 8 ? word & ((UINT64_C(1) << (8 * text.size)) - 1) : word;
}

/* Interns the text of a key or a token. Most such strings are short and
 * come again and again, so a cache that compares two words answers for nearly all of them. */
static CT_ALWAYS_INLINE ct_name intern(ct_names *names, ct_string text)
{
    if (text.size > sizeof names->cache->words) {
        return ct_name_of(names, text);
    }
    uint64_t first = first_word(text);
    uint64_t last = text.size > 8 ? ct_get_u64((const uint8_t *)text.data + text.size - 8) : 0;
    uint64_t hash = (first + 3 * last) * UINT64_C(0x9e3779b97f4a7c15);
    ct_cached_name *cached = &names->cache[hash >> (64 - CT_NAME_CACHE_BITS)];
    if (CT_UNLIKELY(cached->words[0] != first || cached->words[1] != last ||
                    cached->size != text.size)) {
        *cached = (ct_cached_name){{first, last}, (uint32_t)text.size, ct_name_of(names, text)};
    }
    return cached->name;
}

static bool is_text_or_number(ct_json_token token)
{
    return token.type >= CT_JSON_STRING && token.type <= CT_JSON_NUMBER;
}

/* A layout does not keep the size of a whole number, so its digits are counted here. */
static CT_ALWAYS_INLINE ct_name name_in(ct_event_reader *reader, ct_json_token token)
{
    if (token.type == CT_JSON_UNSIGNED) {
        token.text.size = strspn(token.text.data, "0123456789");
    }
    return is_text_or_number(token) ? intern(reader->names, token.text) : CT_NAME_EMPTY;
}

/* Whether the token is a whole number of 64 bits, quoted or not. If so, it has its `number`. */
static CT_ALWAYS_INLINE bool is_unsigned(ct_json_token *token)
{
    if (token->type != CT_JSON_STRING) {
        return token->type == CT_JSON_UNSIGNED;
    }
    ct_string text = token->text;
    return text.size > 0 && text.size <= 19 &&
           ct_json_scan_digits(text.data, &token->number) == text.data + text.size;
}

static CT_ALWAYS_INLINE ct_event_label label_in(ct_event_reader *reader, ct_json_token token)
{
    if (is_unsigned(&token) && token.number <= UINT32_MAX) {
        return token.number;
    }
    ct_decimal number;
    if (token.type == CT_JSON_NUMBER && ct_parse_decimal(token.text, &number) &&
        !number.is_negative && number.fraction == 0 && number.whole <= UINT32_MAX) {
        return number.whole;
    }
    return is_text_or_number(token) ? CT_TEXT_LABEL | name_in(reader, token) : CT_NO_LABEL;
}

static CT_ALWAYS_INLINE uint64_t id_in(const ct_event_reader *reader, ct_json_token token)
{
    return is_unsigned(&token) ? token.number : ct_hash_string(token.text, reader->seed);
}

/* The number times 10^places, or 0 if the token is no number that fits. */
static int64_t scaled_in(ct_json_token token, unsigned places)
{
    ct_decimal number;
    uint64_t scaled = 0;
    if (!ct_parse_decimal(token.text, &number) || !ct_decimal_scale(number, places, &scaled) ||
        scaled > INT64_MAX) {
        return 0;
    }
    return number.is_negative ? -(int64_t)scaled : (int64_t)scaled;
}

/* ---- Using a value --------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE void add_arg(ct_event_reader *reader, const ct_value_use *use, ct_type type,
                                     uint64_t bits)
{
    ct_raw_arg arg = {use->key, type, bits};
    if (use->tag != 0) {
        reader->tagged[use->tag] = arg;
        reader->event.tags |= UINT32_C(1) << use->tag;
    }
    if (CT_UNLIKELY(ct_is_flags_arg(arg))) {
        reader->event.flags |= (uint32_t)bits;
    } else if (use->is_kept) {
        (void)CT_APPEND(reader->heap, &reader->args, arg);
    }
}

/* Notes in the tree's metadata that the arg was JSON, so that an export can give it its shape. */
static void note_json_key(ct_event_reader *reader, ct_name key)
{
    if (reader->options.keeps_extras && ct_map_get(&reader->json_keys, key, 0) == CT_MAP_ABSENT &&
        ct_map_set(reader->heap, &reader->json_keys, key, 0, 0)) {
        ct_importer_describe_arg(reader->importer, CT_KEY_JSON_PREFIX,
                                 ct_text_of(reader->names, key), ct_bool_value(true));
    }
}

/* Makes one arg of any value. If `token` opens a container, this reads the rest of it. */
static void add_any_arg(ct_event_reader *reader, const ct_value_use *use, ct_json_token token)
{
    ct_value value = ct_json_scalar(&token);
    if (ct_json_is_container(&token) || token.type == CT_JSON_NULL) {
        note_json_key(reader, use->key);
    }
    if (ct_json_is_container(&token)) {
        value.as.string = ct_json_text(&reader->json, &token, &reader->text);
    }
    if (reader->json.fault == CT_JSON_VALID) {
        add_arg(reader, use, value.type,
                value.type == CT_STRING ? ct_name_of(reader->names, value.as.string)
                                        : ct_value_bits(&value));
    }
}

/* Sets the event's time or duration. A token of null means that it has none. We try the fast
 * scanner first, then a whole number, and last the parser that takes any form, such as 1e3. */
static void set_time(ct_trace_event *event, bool is_duration, ct_json_token token)
{
    ct_decimal time;
    bool is_number =
        ct_json_scan_decimal(token.text.data, &time) == token.text.data + token.text.size;
    if (!is_number && is_unsigned(&token)) {
        time = (ct_decimal){.whole = token.number};
        is_number = true;
    }
    is_number = is_number || ct_parse_decimal(token.text, &time);
    if (!is_number && is_duration && ct_is_number(token.text)) {
        /* A clock that wrapped gives 2^64 or so, which a double may round up. */
        time = (ct_decimal){UINT64_MAX, 0, token.text.data[0] == '-'};
        is_number = true;
    }
    event->has_bad_number |= !is_number && token.type != CT_JSON_NULL;
    *(is_duration ? &event->has_duration : &event->has_time) = is_number;
    *(is_duration ? &event->duration : &event->time) = is_number ? time : (ct_decimal){0};
}

static void set_phase(ct_trace_event *event, ct_json_token token)
{
    static const char letters[] = "?XCAM"; /* for DFTracer's numbers */
    event->has_numeric_phase = is_unsigned(&token);
    if (event->has_numeric_phase) {
        event->phase = letters[token.number < strlen(letters) ? token.number : 0];
    } else {
        event->phase = (char)(token.text.size == 1 ? token.text.data[0] : '?');
    }
}

/* Traces that were joined into one file each had a wrapper of their own, and these may differ. */
static void note_clash(ct_event_reader *reader, bool has_clash)
{
    if (has_clash) {
        ct_note_incident(&reader->clashes, reader->json.line, reader->offset);
    }
}

static void use_rare_field(ct_event_reader *reader, field used, ct_json_token token)
{
    ct_trace_event *event = &reader->event;
    if (used == FIELD_TIME || used == FIELD_DURATION) {
        set_time(event, used == FIELD_DURATION, token);
    } else if (used == FIELD_PHASE) {
        set_phase(event, token);
    } else if (used == FIELD_SCOPE) {
        event->scope = id_in(reader, token);
    } else if (used == FIELD_HOST) {
        event->host = label_in(reader, token);
    } else if (used == FIELD_HOME_TID) {
        event->home_tid = label_in(reader, token);
    } else if (used == FIELD_RANK) {
        event->rank = label_in(reader, token);
    } else if (used == FIELD_BASE_US || used == FIELD_BASE_NS) {
        int64_t base = scaled_in(token, used == FIELD_BASE_US ? 3 : 0);
        note_clash(reader, reader->wrapper.base_ns != 0 && reader->wrapper.base_ns != base);
        reader->wrapper.base_ns = base;
    } else if (used == FIELD_SHIFT) {
        reader->wrapper.shift_ns = scaled_in(token, 0);
    }
}

/* Uses a value that is no container. This runs for most values of a trace. */
static CT_ALWAYS_INLINE void use_value(ct_event_reader *reader, const ct_value_use *use,
                                       ct_json_token token)
{
    ct_trace_event *event = &reader->event;
    if (use->key != CT_NO_ARG) {
        if (token.type == CT_JSON_UNSIGNED) {
            add_arg(reader, use, CT_U64, token.number);
        } else if (token.type == CT_JSON_STRING) {
            add_arg(reader, use, CT_STRING, intern(reader->names, token.text));
        } else if (token.type != CT_JSON_NULL || !use->is_extra) {
            add_any_arg(reader, use, token);
        }
    }
    if (use->field == FIELD_OTHER) {
        return;
    }
    switch (use->field) {
    case FIELD_NAME:
        event->name = name_in(reader, token);
        break;
    case FIELD_CATEGORY:
        event->category = name_in(reader, token);
        break;
    case FIELD_PID:
        event->pid = label_in(reader, token);
        break;
    case FIELD_TID:
        event->tid = label_in(reader, token);
        break;
    case FIELD_ID:
        event->id = id_in(reader, token);
        event->has_id = true;
        break;
    case FIELD_DEPTH:
        event->depth = is_unsigned(&token) ? (uint32_t)token.number : 0;
        break;
    default:
        use_rare_field(reader, (field)use->field, token);
    }
}

/* Uses a matched value of a rarer type, such as true, null or -1.5, whose text begins at `at`. */
static CT_NEVER_INLINE void use_word(ct_event_reader *reader, const ct_value_use *use,
                                     const char *at)
{
    ct_json_token word;
    ct_json_scan_word(at, &word);
    use_value(reader, use, word);
}

/* Each call of use_value() has a constant type, so the compiler leaves out the other cases. */
void ct_use_matched_values(ct_event_reader *reader, const ct_value_use *uses,
                           const ct_matched_value *values, size_t count)
{
    ct_trace_event *event = &reader->event;
    const ct_matched_value *value = values;
    for (const ct_value_use *use = uses; use < uses + count; use++, value++) {
        if (use->type == CT_JSON_UNSIGNED) {
            use_value(reader, use,
                      (ct_json_token){CT_JSON_UNSIGNED, {value->as.text, 0}, value->number});
        } else if (use->type == CT_JSON_STRING) {
            use_value(reader, use,
                      (ct_json_token){CT_JSON_STRING, {value->as.text, (size_t)value->number}, 0});
        } else if (use->type == CT_JSON_NONE) {
            use_word(reader, use, value->as.text);
        } else if (use->field == FIELD_TIME) {
            event->time = (ct_decimal){value->number, value->as.fraction, false};
            event->has_time = true;
        } else {
            event->duration = (ct_decimal){value->number, value->as.fraction, false};
            event->has_duration = true;
        }
    }
}

/* ---- The general way ------------------------------------------------------------------------- */

static ct_json_token read_value(ct_event_reader *reader)
{
    ct_json_token token;
    reader->value_at = (uint32_t)(ct_window_offset(&reader->json.window) - reader->offset);
    ct_json_value(&reader->json, &token);
    return token;
}

/* Uses the value that has just been read, and appends the use to the list from which a layout is
 * learnt. The phase is left off that list, so it becomes part of the layout's constant text. That
 * is needed because the phase decides which args are kept. */
static void take_scalar(ct_event_reader *reader, ct_value_use use, ct_json_token token)
{
    if (token.type == CT_JSON_NONE) {
        return;
    }
    use_value(reader, &use, token);
    reader->fits_layout &= reader->use_count < CT_MOST_LAYOUT_VALUES;
    if (reader->fits_layout && use.field != FIELD_PHASE) {
        use.at = reader->value_at;
        reader->uses[reader->use_count++] = use;
    }
}

/* Decides what is done with an arg. Metadata (M), counters (C) and aggregated records (A) keep all
 * their args, wanted or not: they are few, and their args say what they are. So does an event
 * whose "ph" has not been read yet. */
static ct_value_use use_of_arg(const ct_event_reader *reader, ct_name key)
{
    char phase = reader->event.phase;
    ct_arg_use use = reader->options.classify_arg(reader->options.context, key);
    use.tag = ct_is_time_arg(ct_text_of(reader->names, key), 0) ? CT_TAG_TIME : use.tag;
    bool keeps_all = phase == '\0' || phase == 'M' || phase == 'C' || phase == 'A';
    bool is_kept = use.is_wanted || keeps_all;
    return (ct_value_use){.key = is_kept || use.tag != 0 ? key : CT_NO_ARG, use.tag, is_kept};
}

static ct_name join_keys(ct_event_reader *reader, ct_string first, const char *middle,
                         ct_string last)
{
    ct_string key = ct_join_texts(&reader->text, first, middle, last);
    return key.data ? ct_name_of(reader->names, key) : CT_NAME_EMPTY;
}

/* Reads the rest of the value that `token` began, as one arg or, for an object, as several.
 * NOLINTNEXTLINE(misc-no-recursion): each level lengthens the key, which has a limit */
static void take_arg(ct_event_reader *reader, ct_name key, ct_json_token token)
{
    ct_json *json = &reader->json;
    ct_value_use use = use_of_arg(reader, key);
    if (!ct_json_is_container(&token)) {
        take_scalar(reader, use, token);
        return;
    }
    ct_string outer = ct_text_of(reader->names, key);
    token.text = ct_str(token.type == CT_JSON_OBJECT ? "{" : "["); /* a peek may move the window */
    if (use.key == CT_NO_ARG) {
        reader->fits_layout = false;
        ct_json_skip(json, &token);
    } else if (token.type == CT_JSON_ARRAY || outer.size > CT_LONGEST_FLATTENED_KEY ||
               ct_json_peek(json) == '}') {
        reader->fits_layout = false;
        add_any_arg(reader, &use, token);
    } else {
        note_json_key(reader, key);
        for (ct_string inner; ct_scope_is_ok(reader->names->scope) && ct_json_key(json, &inner);) {
            ct_name dotted = join_keys(reader, outer, ".", inner);
            take_arg(reader, dotted, read_value(reader));
        }
    }
}

/* If "args" is no object, its value is an arg of that name. */
static void take_args(ct_event_reader *reader, ct_json_token token)
{
    reader->event.has_args = true;
    if (token.type == CT_JSON_OBJECT) {
        for (ct_string text; ct_json_key(&reader->json, &text);) {
            ct_name key = intern(reader->names, text);
            take_arg(reader, key, read_value(reader));
        }
    } else if (token.type != CT_JSON_NULL) {
        take_arg(reader, ct_name_of(reader->names, ct_str("args")), token);
    }
}

/* "id2" is {"local": ID} for an id within one process, or else {"global": ID}. */
static void read_scoped_id(ct_event_reader *reader)
{
    ct_trace_event *event = &reader->event;
    for (ct_string key; ct_json_key(&reader->json, &key);) {
        event->has_local_id = ct_string_is(key, "local");
        ct_json_token token = read_value(reader);
        event->id = id_in(reader, token);
        if (reader->options.keeps_extras && is_text_or_number(token)) {
            ct_string kind = ct_str(event->has_local_id ? "local" : "global");
            take_arg(reader, join_keys(reader, ct_str(CT_EXTRA_PREFIX), "id2.", kind), token);
        }
        ct_json_skip(&reader->json, &token);
    }
}

/* PyTorch's wrapper has "distributedInfo": {"rank": 3, ...}. */
static void read_rank(ct_event_reader *reader)
{
    for (ct_string key; ct_json_key(&reader->json, &key);) {
        bool is_rank = ct_string_is(key, "rank");
        ct_json_token token = read_value(reader);
        if (is_rank) {
            ct_event_label rank = label_in(reader, token);
            note_clash(reader, reader->wrapper.rank != CT_NO_LABEL && reader->wrapper.rank != rank);
            reader->wrapper.rank = rank;
        }
        ct_json_skip(&reader->json, &token);
    }
}

/* Reads the rest of a field's object or array. */
static void take_container(ct_event_reader *reader, ct_value_use use, ct_json_token token)
{
    ct_json *json = &reader->json;
    bool is_object = token.type == CT_JSON_OBJECT;
    reader->fits_layout = false;
    reader->event.has_bad_number |= use.is_time;
    if (is_object && use.field == FIELD_SCOPED_ID) {
        read_scoped_id(reader);
        return;
    }
    /* The tokenizer's window keeps all text from `held` on, so that reader.c can go back to the
     * start of a damaged record. But the file's first object may be the wrapper, with a table of
     * any size before its events. If it does not look like an event so far, we let the text go. */
    if (reader->record_count == 1 && reader->event.phase == '\0' &&
        reader->event.name == CT_NAME_EMPTY) {
        json->window.held = NULL;
    }
    if (is_object && use.field == FIELD_DISTRIBUTION) {
        read_rank(reader);
    } else if (!is_object && use.field == FIELD_SAMPLES) {
        while (ct_json_item(json)) {
            ct_note_incident(&reader->samples, json->line, ct_window_offset(&json->window));
            ct_json_skip_value(json);
        }
    } else {
        ct_json_skip(json, &token);
    }
}

static ct_value_use use_of_field(ct_event_reader *reader, ct_string key)
{
    ct_value_use use = {0};
    uint64_t word = first_word(key);
    for (size_t i = 0; i < CT_COUNT_OF(known_fields); i++) {
        if (ct_get_u64((const uint8_t *)known_fields[i].key) == word &&
            ct_string_is(key, known_fields[i].key)) {
            use.field = (uint8_t)known_fields[i].field;
            use.is_extra = known_fields[i].is_extra;
            break;
        }
    }
    use.is_time = use.field == FIELD_TIME || use.field == FIELD_DURATION;
    use.is_kept = use.is_extra && reader->options.keeps_extras && use.field != FIELD_SCOPED_ID;
    use.key = use.is_kept ? join_keys(reader, ct_str(CT_EXTRA_PREFIX), "", key) : CT_NO_ARG;
    return use;
}

ct_record_kind ct_read_fields(ct_event_reader *reader)
{
    ct_record_kind kind = CT_RECORD_EMPTY;
    reader->event = ct_blank_event;
    reader->args.count = 0;
    reader->use_count = 0;
    reader->fits_layout = true;
    for (ct_string key; ct_json_key(&reader->json, &key); kind = CT_RECORD_FULL) {
        ct_value_use use = use_of_field(reader, key);
        ct_json_token token = read_value(reader);
        if (use.field == FIELD_EVENTS && token.type == CT_JSON_ARRAY) {
            return CT_RECORD_WRAPPER;
        }
        if (use.field == FIELD_ARGS) {
            take_args(reader, token);
        } else if (ct_json_is_container(&token)) {
            take_container(reader, use, token);
        } else {
            take_scalar(reader, use, token);
        }
    }
    return kind;
}
