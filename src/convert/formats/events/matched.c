
#include "convert/formats/events/state.h"

enum {
    /* Where records have no layouts, trying to learn from each would only slow the reading. */
    FREE_ATTEMPTS = 64,
    RECORDS_AN_ATTEMPT = 64,

    DEEPEST_LAYOUT = 4 /* an event's args, inside an event, the array of events and its object */
};

/* ---- Learning -------------------------------------------------------------------------------- */

/* A pass over a record that is known to be sound JSON. */
typedef struct lesson {
    ct_event_reader *reader;
    const char *at;
    bool is_in_args;
    char phase; /* once it has been passed */
    ct_layout_value values[CT_MOST_LAYOUT_VALUES];
    size_t count;
} lesson;

static ct_value_action action_for_field(ct_key_use key, ct_value_kind kind)
{
    static const struct {
        ct_event_field field;
        ct_value_kind kind;
        ct_value_action action;
    } usual[] = {
        {CT_FIELD_TIME, CT_KIND_TIME, CT_SET_TIME},
        {CT_FIELD_DURATION, CT_KIND_TIME, CT_SET_DURATION},
        {CT_FIELD_NAME, CT_KIND_STRING, CT_SET_NAME},
        {CT_FIELD_CATEGORY, CT_KIND_STRING, CT_SET_CATEGORY},
        {CT_FIELD_PID, CT_KIND_UNSIGNED, CT_SET_PID},
        {CT_FIELD_TID, CT_KIND_UNSIGNED, CT_SET_TID},
        {CT_FIELD_ID, CT_KIND_UNSIGNED, CT_SET_ID},
        {CT_FIELD_DEPTH, CT_KIND_UNSIGNED, CT_SET_DEPTH},
    };
    if (key.name != CT_NAME_EMPTY) { /* it is also kept as an arg */
        return CT_USE_ANY_FIELD;
    }
    for (size_t i = 0; i < CT_COUNT_OF(usual); i++) {
        if (key.role == usual[i].field && kind == usual[i].kind) {
            return usual[i].action;
        }
    }
    return key.role == CT_FIELD_OTHER ? CT_SKIP_VALUE : CT_USE_ANY_FIELD;
}

static ct_value_action action_for_arg(ct_key_use key, ct_value_kind kind, char phase)
{
    if (!ct_is_arg_kept(key, phase)) {
        return CT_SKIP_VALUE;
    }
    if (kind == CT_KIND_WORD || key.name == CT_NAME_FLAGS) {
        return CT_ADD_ANY_ARG;
    }
    return kind == CT_KIND_STRING ? CT_ADD_STRING_ARG : CT_ADD_UNSIGNED_ARG;
}

/* Returns false if a layout cannot hold the value. */
static bool study_value(lesson *work, ct_string key_text)
{
    ct_event_reader *reader = work->reader;
    ct_key_use key =
        work->is_in_args ? ct_classify_arg(reader, key_text) : ct_classify_field(reader, key_text);
    unsigned field = work->is_in_args ? CT_FIELD_OTHER : key.role;
    if (field == CT_FIELD_ARGS) {
        work->is_in_args = true;
        return *work->at++ == '{';
    }
    const char *start = work->at;
    bool is_time = field == CT_FIELD_TIME || field == CT_FIELD_DURATION;
    ct_value_kind kind = ct_kind_of_value(start, is_time, &work->at);
    if (kind == CT_KIND_NONE || work->count == CT_MOST_LAYOUT_VALUES - 1) {
        return false;
    }
    if (field == CT_FIELD_PHASE) { /* it decides which args are kept, so it is constant text */
        bool is_first = work->phase == '\0';
        work->phase = reader->event.phase;
        return is_first;
    }
    ct_value_action action =
        work->is_in_args ? action_for_arg(key, kind, work->phase) : action_for_field(key, kind);
    ct_string text = {start, (size_t)(work->at - start)};
    work->values[work->count++] = (ct_layout_value){text, kind, is_time, {action, key}};
    return true;
}

static bool study_record(lesson *work)
{
    static const char separators[] = " \t\r\n,:";
    for (work->at++;;) {
        work->at += strspn(work->at, separators);
        if (*work->at == '}' && !work->is_in_args) {
            return true;
        }
        if (*work->at == '}') {
            work->is_in_args = false;
            work->at++;
            continue;
        }
        const char *key = work->at + 1;
        const char *key_end = ct_json_scan_string(key);
        if (*key_end != '"') {
            return false;
        }
        work->at = key_end + 1 + strspn(key_end + 1, separators);
        if (!study_value(work, (ct_string){key, (size_t)(key_end - key)})) {
            return false;
        }
    }
}

/* What the constant text says. The values' actions set all else. */
static ct_trace_event common_part(const ct_event_reader *reader)
{
    ct_trace_event event = reader->blank;
    event.phase = reader->event.phase;
    event.has_numeric_phase = reader->event.has_numeric_phase;
    event.has_args = reader->event.has_args;
    event.text = reader->event.text;
    return event;
}

void ct_learn_layout(ct_event_reader *reader)
{
    if (reader->failed_lessons > FREE_ATTEMPTS + reader->record_count / RECORDS_AN_ATTEMPT ||
        reader->json.max_depth < DEEPEST_LAYOUT || reader->event.text.size == 0) {
        return;
    }
    lesson work = {.reader = reader, .at = reader->event.text.data};
    ct_trace_event event = common_part(reader);
    bool was_refused = false;
    if (!study_record(&work) ||
        !ct_add_layout(&reader->layouts, &event, work.values, work.count, &was_refused)) {
        reader->failed_lessons++;
    }
    if (was_refused) {
        ct_names_fail_memory(reader->names);
    }
}

/* ---- Making an event ------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE ct_name name_in(ct_event_reader *reader, const ct_matched_value *value)
{
    ct_string unquoted = {value->as.text + 1, (size_t)value->number};
    return ct_name_of_token(reader->names, unquoted);
}

static CT_ALWAYS_INLINE ct_frame_header label_in(ct_event_reader *reader,
                                                 const ct_matched_value *value)
{
    if (CT_UNLIKELY(value->number > UINT32_MAX)) {
        ct_string digits = {value->as.text, strspn(value->as.text, "0123456789")};
        return CT_TEXT_LABEL | ct_name_of(reader->names, digits);
    }
    return value->number;
}

/* Treats the value just as the general way does. */
static CT_NEVER_INLINE void use_any_value(ct_event_reader *reader, ct_value_use use,
                                          const ct_matched_value *value)
{
    const char *at = value->as.text;
    ct_json_token token;
    if (!ct_json_scan_plain(at, &token)) {
        ct_json_scan_word(at, &token);
    }
    if (use.action == CT_ADD_ANY_ARG) {
        ct_read_event_arg(reader, use.key.name, &token);
    } else {
        ct_use_event_field(reader, use.key, token);
    }
}

static CT_ALWAYS_INLINE void use_value(ct_event_reader *reader, const ct_value_use *use,
                                       const ct_matched_value *value)
{
    ct_trace_event *event = &reader->event;
    switch (use->action) {
    case CT_SET_TIME:
        event->time = (ct_decimal){value->number, value->as.fraction, false};
        event->has_time = true;
        break;
    case CT_SET_DURATION:
        event->duration = (ct_decimal){value->number, value->as.fraction, false};
        event->has_duration = true;
        break;
    case CT_SET_NAME:
        event->name = name_in(reader, value);
        event->has_name = event->name != CT_NAME_EMPTY;
        break;
    case CT_SET_CATEGORY:
        event->category = name_in(reader, value);
        break;
    case CT_SET_PID:
        event->pid = label_in(reader, value);
        break;
    case CT_SET_TID:
        event->tid = label_in(reader, value);
        break;
    case CT_SET_ID:
        event->id = value->number;
        event->has_id = true;
        break;
    case CT_SET_DEPTH:
        event->depth = (uint32_t)value->number;
        break;
    case CT_ADD_STRING_ARG:
        event->args[event->arg_count++] =
            (ct_raw_arg){use->key.name, CT_STRING, name_in(reader, value)};
        break;
    case CT_ADD_UNSIGNED_ARG:
        event->args[event->arg_count++] = (ct_raw_arg){use->key.name, CT_U64, value->number};
        break;
    default:
        use_any_value(reader, *use, value);
    }
}

static void make_event(ct_event_reader *reader, const ct_match *match, const char *record)
{
    const ct_layout *layout = match->layout;
    reader->event = layout->event;
    reader->event.args = ct_buffer_items(&reader->args);
    reader->event.text = (ct_string){record, match->size};
    reader->event.fingerprint = match->fingerprint;
    const ct_matched_value *value = match->values;
    const ct_value_use *end = layout->uses + layout->value_count;
    for (const ct_value_use *use = layout->uses; use < end; use++) {
        use_value(reader, use, value++);
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* The match that another thread has found at `offset`, if any. Sets `*gap` to its text. */
static const ct_match *find_noted_match(ct_event_reader *reader, uint64_t offset, const char **gap)
{
    const ct_chunk *chunk = reader->ahead ? ct_read_ahead_chunk(reader->ahead) : NULL;
    if (!chunk || offset < chunk->offset) {
        return NULL;
    }
    if (!reader->noted || reader->noted_offset != chunk->offset) {
        reader->noted = chunk->notes;
        reader->noted_offset = chunk->offset;
    }
    uint64_t at = offset - chunk->offset;
    const ct_match *match = reader->noted;
    while (match->at < at) {
        match = (const void *)((const uint8_t *)match + ct_match_size(match));
    }
    reader->noted = match;
    *gap = (const char *)chunk->bytes + at;
    return match->at == at ? match : NULL;
}

/* Text that the window has not fetched is passed over in its chunk, and so is never copied. */
static void pass_text(ct_event_reader *reader, size_t size)
{
    ct_window *window = &reader->json.window;
    size_t in_view = ct_size_min(size, ct_window_left(window));
    window->next += in_view;
    if (size > in_view) {
        window->bytes_dropped += size - in_view;
        ct_read_ahead_skip(reader->ahead, size - in_view);
    }
}

bool ct_read_matched_event(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    uint64_t offset = ct_window_offset(&json->window);
    const char *gap = NULL;
    const ct_match *match = find_noted_match(reader, offset, &gap);
    if (!match) {
        gap = json->window.next;
        if (!ct_match_record(&reader->layouts, gap, reader->match)) {
            return false;
        }
        match = reader->match;
    }
    reader->has_commas |= match->has_comma && !reader->is_recovering;
    reader->is_closed &= !match->has_comma;
    reader->line = json->line + match->gap_line_breaks;
    reader->offset = offset + match->gap_size;
    reader->record_count++;
    reader->is_recovering = false;
    reader->cut.count = 0;
    json->line = reader->line;
    make_event(reader, match, gap + match->gap_size);
    json->line += match->layout->line_breaks;
    pass_text(reader, match->gap_size + match->size);
    return true;
}
