#include "convert/formats/events/state.h"

#include "core/base/hash.h"

enum {
    MOST_STEPS = 2048,
    MOST_BRANCHES = 24, /* from one step, since they are tried one after another */
    LONGEST_CONSTANT = 256
};

/* A step's kind of value, and whether that is kept or skipped. */
typedef enum scan {
    KEEP_UNSIGNED,
    SKIP_UNSIGNED,
    KEEP_STRING,
    SKIP_STRING,
    KEEP_TIME,
    KEEP_WORD,
    SKIP_WORD,
    END_RECORD
} scan;

/* Constant text, and the value that follows it. Steps are only ever added, each after it is whole.
 */
typedef struct ct_layout_step {
    struct ct_layout_step *_Atomic next;    /* the first of the steps that may follow */
    struct ct_layout_step *_Atomic sibling; /* the one to try if this does not match */
    const ct_layout *layout;                /* if the record ends here */
    uint64_t masks[2];                      /* of the bytes that count in the first two words */
    uint32_t size;
    uint8_t scan;
    bool is_time;
    uint64_t words[]; /* the text, padded with zeros to two words or more */
} step;

/* This runs for every line, so no product waits for another. It has no seed: a result may not
 * depend on one, and a clash does harm only between calls of one name, thread and interval. */
uint32_t ct_fingerprint_of(ct_string text)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    if (text.size < 16) {
        return 0;
    }
    const uint8_t *bytes = (const uint8_t *)text.data;
    uint64_t sum = text.size;
    uint64_t key = golden_ratio;
    for (size_t at = 0; at + 16 < text.size; at += 16) {
        sum += ct_fold_product(ct_get_u64(bytes + at) ^ key, ct_get_u64(bytes + at + 8) + key);
        key += golden_ratio;
    }
    const uint8_t *last = bytes + text.size - 16;
    sum += ct_fold_product(ct_get_u64(last) ^ key, ct_get_u64(last + 8) + key);
    return (uint32_t)(sum ^ sum >> 32) | 1;
}

/* ---- Values. Each scanner returns the end of the value, or NULL if it is of another kind. ---- */

static CT_ALWAYS_INLINE const char *scan_string(const char *at)
{
    if (*at != '"') {
        return NULL;
    }
    const char *end = ct_json_scan_string(at + 1);
    return *end == '"' ? end + 1 : NULL;
}

static CT_ALWAYS_INLINE const char *scan_unsigned(const char *at, uint64_t *number)
{
    const char *end = ct_json_scan_digits(at, number);
    bool has_ended = *end == ',' || *end == '}' || (uint8_t)*end <= ' ';
    return has_ended && end > at && end - at <= 19 ? end : NULL;
}

ct_value_kind ct_kind_of_value(const char *at, bool is_time, const char **end)
{
    ct_decimal number;
    *end = scan_string(at);
    if (*end) {
        return CT_KIND_STRING;
    }
    *end = is_time ? ct_scan_event_time(at, &number) : scan_unsigned(at, &number.whole);
    if (*end) {
        return is_time ? CT_KIND_TIME : CT_KIND_UNSIGNED;
    }
    ct_json_token token;
    *end = ct_json_scan_word(at, &token);
    return token.type != CT_JSON_NONE ? CT_KIND_WORD : CT_KIND_NONE;
}

static CT_NEVER_INLINE const char *scan_word(const char *at, bool is_time)
{
    const char *end = NULL;
    return ct_kind_of_value(at, is_time, &end) == CT_KIND_WORD ? end : NULL;
}

/* Moves `*next` on if it keeps the value. */
static CT_ALWAYS_INLINE const char *scan_value(const step *here, const char *at,
                                               ct_matched_value **next)
{
    ct_decimal number;
    const char *end = NULL;
    switch (here->scan) {
    case KEEP_UNSIGNED:
        end = scan_unsigned(at, &number.whole);
        **next = (ct_matched_value){number.whole, {.text = at}};
        break;
    case KEEP_STRING:
        end = scan_string(at);
        **next = (ct_matched_value){end ? (uint64_t)(end - at - 2) : 0, {.text = at}};
        break;
    case KEEP_TIME:
        end = ct_scan_event_time(at, &number);
        **next = (ct_matched_value){number.whole, {.fraction = number.fraction}};
        break;
    case KEEP_WORD:
        end = scan_word(at, here->is_time);
        **next = (ct_matched_value){0, {.text = at}};
        break;
    case SKIP_UNSIGNED:
        return scan_unsigned(at, &number.whole);
    case SKIP_STRING:
        return scan_string(at);
    default:
        return scan_word(at, here->is_time);
    }
    if (end) {
        ++*next;
    }
    return end;
}

/* ---- Matching -------------------------------------------------------------------------------- */

/* Constant text has no NULs, so this stops within the padding. */
static CT_ALWAYS_INLINE bool stands_at(const step *here, const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    uint64_t differences = ((ct_get_u64(bytes) ^ here->words[0]) & here->masks[0]) |
                           ((ct_get_u64(bytes + 8) ^ here->words[1]) & here->masks[1]);
    for (size_t done = 16; done < here->size && differences == 0; done += 8) {
        differences = ct_first_word(at + done, here->size - done) ^ here->words[done / 8];
    }
    return differences == 0;
}

static step *follow(step *_Atomic const *link)
{
    return atomic_load_explicit(link, memory_order_acquire);
}

static CT_ALWAYS_INLINE const char *skip_gap(const char *gap, ct_match *match)
{
    const char *at = gap;
    match->gap_line_breaks = 0;
    match->has_comma = false;
    for (; *at == '\n' || *at == ',' || *at == ' ' || *at == '\r' || *at == '\t'; at++) {
        match->gap_line_breaks += *at == '\n';
        match->has_comma |= *at == ',';
    }
    match->gap_size = (uint32_t)(at - gap);
    return at;
}

bool ct_match_record(const ct_layouts *layouts, const char *at, ct_match *match)
{
    const char *gap = at;
    const char *record = skip_gap(gap, match);
    ct_matched_value *value = match->values;
    const step *here = follow(&layouts->first);
    for (at = record; here;) {
        const char *end = stands_at(here, at) ? at + here->size : NULL;
        if (end && here->scan == END_RECORD) {
            ct_string text = {record, (size_t)(end - record)};
            match->layout = here->layout;
            match->size = (uint32_t)text.size;
            match->fingerprint = layouts->takes_fingerprints ? ct_fingerprint_of(text) : 0;
            return (size_t)(end - gap) <= layouts->longest_record;
        }
        end = end ? scan_value(here, end, &value) : NULL;
        if (end) {
            at = end;
            here = follow(&here->next);
        } else {
            here = follow(&here->sibling);
        }
    }
    return false;
}

/* A chunk begins anywhere, so a match is tried after each closing brace. A match inside a
 * string does no harm, since the reader takes only those that begin where a record of its ended. */
static const char *find_gap(const char *at, const char *end)
{
    at = memchr(at, '}', (size_t)(end - at));
    return at ? at + 1 : end;
}

void ct_match_chunk(const ct_chunk *chunk, void *layouts)
{
    const char *text = (const char *)chunk->bytes;
    const char *end = text + chunk->size;
    uint8_t *notes = chunk->notes;
    const uint8_t *notes_end = notes + CT_MATCH_NOTES_SIZE - 2 * CT_MOST_MATCH_SIZE;
    for (const char *at = text; at < end && notes < notes_end;) {
        ct_match *match = (void *)notes;
        if (ct_match_record(layouts, at, match)) {
            match->at = (uint32_t)(at - text);
            at += match->gap_size + match->size;
            notes += ct_match_size(match);
        } else {
            at = find_gap(at, end);
        }
    }
    *(ct_match *)(void *)notes = (ct_match){.at = UINT32_MAX};
}

/* ---- Learning -------------------------------------------------------------------------------- */

typedef struct learner {
    ct_layouts *layouts;
    step *_Atomic *link; /* to the steps among which the next is sought */
    bool was_refused;
} learner;

static void *allocate(learner *work, size_t size)
{
    void *block = ct_arena_allocate(&work->layouts->memory, size);
    work->was_refused |= !block;
    return block;
}

/* Moves the link past the steps that differ. Returns the one that does not, or NULL. */
static step *find_step(learner *work, ct_string text, scan wanted, size_t *passed)
{
    step *known = follow(work->link);
    for (*passed = 0; known; ++*passed) {
        if (known->size == text.size && known->scan == wanted && stands_at(known, text.data)) {
            break;
        }
        work->link = &known->sibling;
        known = follow(work->link);
    }
    return known;
}

/* The step is not linked yet. Returns NULL if there is no place or memory for it. */
static step *new_step(learner *work, ct_string text, size_t sibling_count)
{
    if (text.size > LONGEST_CONSTANT || sibling_count == MOST_BRANCHES ||
        work->layouts->step_count == MOST_STEPS) {
        return NULL;
    }
    size_t words_size = ct_size_max((text.size + 7) / 8, 2) * sizeof(uint64_t);
    step *added = allocate(work, sizeof *added + words_size);
    if (!added) {
        return NULL;
    }
    uint8_t mask[sizeof added->masks] = {0};
    memset(mask, 0xff, ct_size_min(text.size, sizeof mask));
    *added = (step){.masks = {ct_get_u64(mask), ct_get_u64(mask + 8)}, .size = (uint32_t)text.size};
    memset(added->words, 0, words_size);
    for (size_t done = 0; done < text.size; done += 8) {
        added->words[done / 8] = ct_first_word(text.data + done, text.size - done);
    }
    work->layouts->step_count++;
    return added;
}

static scan scan_of(const ct_layout_value *value)
{
    bool is_kept = value->use.action != CT_SKIP_VALUE;
    switch (value->kind) {
    case CT_KIND_STRING:
        return is_kept ? KEEP_STRING : SKIP_STRING;
    case CT_KIND_UNSIGNED:
        return is_kept ? KEEP_UNSIGNED : SKIP_UNSIGNED;
    case CT_KIND_TIME:
        return KEEP_TIME;
    default:
        return is_kept ? KEEP_WORD : SKIP_WORD;
    }
}

static bool learn_value(learner *work, ct_string text, const ct_layout_value *value)
{
    size_t passed = 0;
    step *found = find_step(work, text, scan_of(value), &passed);
    if (!found) {
        found = new_step(work, text, passed);
        if (!found) {
            return false;
        }
        found->scan = (uint8_t)scan_of(value);
        found->is_time = value->is_time;
        atomic_store_explicit(work->link, found, memory_order_release);
    }
    work->link = &found->next;
    return true;
}

static ct_layout *new_layout(learner *work, const ct_trace_event *event,
                             const ct_layout_value *values, size_t count)
{
    ct_layout *layout = allocate(work, sizeof *layout + count * sizeof *layout->uses);
    if (!layout) {
        return NULL;
    }
    *layout = (ct_layout){.event = *event};
    for (size_t i = 0; i < event->text.size; i++) {
        layout->line_breaks += event->text.data[i] == '\n';
    }
    for (size_t i = 0; i < count; i++) {
        if (values[i].use.action != CT_SKIP_VALUE) {
            layout->uses[layout->value_count++] = values[i].use;
        }
    }
    return layout;
}

bool ct_add_layout(ct_layouts *layouts, const ct_trace_event *event, const ct_layout_value *values,
                   size_t count, bool *was_refused)
{
    learner work = {layouts, &layouts->first, false};
    const char *at = event->text.data;
    bool fits = true;
    for (size_t i = 0; i < count && fits; i++) {
        ct_string constant = {at, (size_t)(values[i].text.data - at)};
        fits = learn_value(&work, constant, &values[i]);
        at = values[i].text.data + values[i].text.size;
    }
    ct_string ending = {at, (size_t)(event->text.data + event->text.size - at)};
    size_t passed = 0;
    bool is_new = fits && !find_step(&work, ending, END_RECORD, &passed);
    step *last = is_new ? new_step(&work, ending, passed) : NULL;
    const ct_layout *layout = last ? new_layout(&work, event, values, count) : NULL;
    if (layout) {
        last->scan = END_RECORD;
        last->layout = layout;
        atomic_store_explicit(work.link, last, memory_order_release);
    }
    *was_refused = work.was_refused;
    return layout != NULL;
}
