/* The JSON events that Chrome's and DFTracer's traces share. */
#ifndef CT_FORMATS_EVENTS_EVENT_H
#define CT_FORMATS_EVENTS_EVENT_H

#include "core/base/bytes.h"
#include "core/base/units.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/record/builder.h"
#include "text/decimal.h"
#include "text/json.h"

/* ---- Names: names.c -------------------------------------------------------------------------- */

/* Interning a tokenizer's strings. Keys, and most names, are short and few, so a small cache that
 * compares two words answers for nearly all of them. */

enum {
    CT_NAME_CACHE_BITS = 10,
    CT_LONGEST_CACHED_NAME = 16
};

typedef struct ct_cached_name {
    uint64_t words[2];
    uint32_t size;
    ct_name name;
} ct_cached_name;

/* Start with {.builder = builder}. A failure is left for the builder to report. */
typedef struct ct_names {
    ct_builder *builder;
    bool has_failed;
    ct_cached_name cache[1 << CT_NAME_CACHE_BITS];
} ct_names;

/* For any text. */
ct_name ct_name_of(ct_names *names, ct_string text);

/* The first eight of `size` bytes, of which eight can be read, with zeros past the end. */
static CT_ALWAYS_INLINE uint64_t ct_first_word(const char *text, size_t size)
{
    uint64_t word = ct_get_u64((const uint8_t *)text);
    return size < 8 ? word & ((UINT64_C(1) << (8 * size)) - 1) : word;
}

/* For the text of a key or a token, after which there is padding. */
static CT_ALWAYS_INLINE ct_name ct_name_of_token(ct_names *names, ct_string text)
{
    if (text.size > CT_LONGEST_CACHED_NAME) {
        return ct_name_of(names, text);
    }
    uint64_t first = ct_first_word(text.data, text.size);
    uint64_t last = text.size > 8 ? ct_get_u64((const uint8_t *)text.data + text.size - 8) : 0;
    uint64_t hash = (first + 3 * last) * UINT64_C(0x9e3779b97f4a7c15);
    ct_cached_name *cached = &names->cache[hash >> (64 - CT_NAME_CACHE_BITS)];
    if (CT_UNLIKELY(cached->words[0] != first || cached->words[1] != last ||
                    cached->size != text.size)) {
        *cached = (ct_cached_name){{first, last}, (uint32_t)text.size, ct_name_of(names, text)};
    }
    return cached->name;
}

/* The importing thread is the builder's only one, so this takes no lock. */
static inline ct_string ct_text_of(const ct_names *names, ct_name name)
{
    return ct_string_table_get(&names->builder->strings, name);
}

static inline bool ct_name_is(const ct_names *names, ct_name name, const char *text)
{
    return ct_string_is(ct_text_of(names, name), text);
}

/* Whether there is an arg, and it is a number, quoted or not. */
bool ct_decimal_in(const ct_names *names, const ct_raw_arg *arg, ct_decimal *number);

/* Keeps the refusal of the builder's heap. */
void ct_names_fail_memory(ct_names *names);

/* ct_buffer_append() and ct_map_put(), which keep a refusal likewise. */
bool ct_names_append(ct_names *names, ct_buffer *buffer, const void *bytes, size_t size);
bool ct_names_put(ct_names *names, ct_map *map, uint64_t first, uint64_t second, size_t value);

/* ---- Keys: keys.c ---------------------------------------------------------------------------- */

/* Reading an object's keys by guessing them. One event has mostly the keys of the one before, in
 * the same order and spelling, so comparing two words takes the place of scanning a key, hashing it
 * and finding out what it means. */

enum {
    CT_MOST_GUESSED_KEYS = 96,
    CT_GUESSED_WORDS_SIZE = 16
};

/* What a key means to the reader. */
typedef struct ct_key_use {
    unsigned role;
    ct_name name;
} ct_key_use;

typedef struct ct_known_key {
    /* All from the end of the value before it to the start of its own. */
    char spelling[CT_WINDOW_PADDING];
    uint64_t words[2];
    uint64_t masks[2];
    uint32_t size;
    uint32_t line_breaks;
    ct_key_use use;
    struct ct_known_key *next[2]; /* those that have followed it, the latest first */
} ct_known_key;

typedef ct_key_use ct_key_classifier(void *context, ct_string key);

/* It must not move. */
typedef struct ct_key_guesser {
    ct_known_key start; /* comes before an object's first key */
    ct_known_key odd;   /* stands for any key that cannot be guessed */
    ct_known_key known[CT_MOST_GUESSED_KEYS];
    ct_map by_text;
    ct_names *names;
    ct_key_classifier *classify;
    void *context;
} ct_key_guesser;

void ct_key_guesser_open(ct_key_guesser *guesser, ct_names *names, ct_key_classifier *classify,
                         void *context);
void ct_key_guesser_close(ct_key_guesser *guesser);

/* The slow half of ct_next_key(). */
ct_known_key *ct_read_unguessed_key(ct_key_guesser *guesser, ct_json *json, ct_known_key *previous);

/* Whether the key's spelling stands in the window at `at`. */
static CT_ALWAYS_INLINE bool ct_key_stands_at(const ct_known_key *key, const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    return (ct_get_u64(bytes) & key->masks[0]) == key->words[0] &&
           (ct_get_u64(bytes + 8) & key->masks[1]) == key->words[1] &&
           (key->size <= CT_GUESSED_WORDS_SIZE || memcmp(at, key->spelling, key->size) == 0);
}

/* Reads what ct_json_key() does. NULL at the end of the object, or after a fault.
 *
 * `*at` stands in for the window's `next`, so that it can stay in a register. Put it back before
 * any other use of `json`, and take it from there afterwards. At the end it has been put back. */
static CT_ALWAYS_INLINE ct_known_key *ct_next_key(ct_key_guesser *guesser, ct_json *json,
                                                  ct_known_key *previous, const char **at)
{
    ct_known_key *key = previous->next[0];
    if (CT_UNLIKELY(json->fault != CT_JSON_VALID || !ct_key_stands_at(key, *at))) {
        json->window.next = *at;
        key = ct_read_unguessed_key(guesser, json, previous);
        *at = json->window.next;
        return key;
    }
    *at += key->size;
    json->line += key->line_breaks;
    json->is_opening = false;
    return key;
}

/* ---- Events ---------------------------------------------------------------------------------- */

/* The JSON events that Chrome's and DFTracer's traces share. */

/* Keys of our own, which other readers ignore, keep what the formats cannot say. */
#define CT_EVENT_DEPTH "ct.depth" /* the event's depth, which settles ties in time */
#define CT_EVENT_HOST "ct.host"   /* the number of the host of all events that follow */
#define CT_EVENT_TID "ct.tid"     /* the thread that the event was moved from */
#define CT_EVENT_RANK "ct.rank"   /* the rank that was put before the name of a process */
#define CT_TRACE_SHIFT "ct.shift" /* the nanoseconds that were moved from each time to the base */

/* A key that only viewers use is kept as an arg: this prefix, and the key. */
#define CT_EXTRA_PREFIX "ct.event."

/* The tree's metadata has this prefix and the key of each arg that was an object, an array or null.
 */
#define CT_KEY_JSON_PREFIX "json."

/* Ten years. A longer call comes from a clock that wrapped, or a time given in place of a length.
 */
#define CT_LONGEST_CALL_SECONDS UINT64_C(315576000)

enum {
    /* An object under a longer key stays JSON text, or each of its members would repeat the key. */
    CT_LONGEST_FLATTENED_KEY = 128
};

/* A pid, a tid or the like: a number of 32 bits, or a ct_name with CT_TEXT_LABEL. */
typedef uint64_t ct_frame_header;
#define CT_TEXT_LABEL (UINT64_C(1) << 32)
#define CT_NO_LABEL (UINT64_C(1) << 33)

typedef struct ct_trace_event {
    char phase; /* DFTracer's numbers become its letters */
    bool has_numeric_phase;
    bool has_name;
    bool has_time;
    bool has_duration;
    bool has_bad_number; /* in its time or duration */
    bool has_id;
    bool has_local_id;
    bool has_args; /* whether or not any was kept */
    ct_name name;
    ct_name category;
    uint32_t flags;       /* from the arg that holds them */
    uint32_t depth;       /* or 0 */
    uint32_t fingerprint; /* of its text, if the reader takes those */
    ct_frame_header pid;
    ct_frame_header tid;
    ct_frame_header host;
    ct_frame_header home_tid;
    ct_frame_header rank;
    uint64_t id; /* a hash, unless it is a number */
    uint64_t scope;
    ct_decimal time;
    ct_decimal duration;
    ct_raw_arg *args;
    size_t arg_count;
    ct_string text; /* as the file has it */
} ct_trace_event;

/* Reads digits with or without a point, which is what nearly every time is, and returns their end.
 * NULL for any other value. */
static CT_ALWAYS_INLINE const char *ct_scan_event_time(const char *at, ct_decimal *time)
{
    const char *point = ct_json_scan_digits(at, &time->whole);
    const char *end = point;
    time->fraction = 0;
    time->is_negative = false;
    if (*point == '.') {
        end = ct_json_scan_digits(point + 1, &time->fraction);
        if (end - point > CT_DECIMAL_PLACES) {
            return NULL;
        }
        time->fraction *= ct_ten_to_the((unsigned)(CT_DECIMAL_PLACES + 1 - (end - point)));
    }
    return (*end == ',' || *end == '}') && point > at && point - at <= 19 ? end : NULL;
}

/* Whether an arg is a time, which a file has in its own unit. */
static inline bool ct_is_event_time(ct_string key, bool is_of_mark)
{
    return is_of_mark ? ct_is_in_tree_unit(key)
                      : ct_string_is(key, CT_ARG_UNSELECTED) || ct_string_is(key, CT_ARG_WHOLE);
}

/* Whether a key is one of those that only viewers use. */
static inline bool ct_is_extra_key(ct_string key)
{
    static const char *const keys[] = {"id",      "id2",     "scope",    "s",
                                       "bp",      "tts",     "tdur",     "cname",
                                       "bind_id", "flow_in", "flow_out", "use_async_tts"};
    for (size_t i = 0; i < CT_COUNT_OF(keys); i++) {
        if (ct_string_is(key, keys[i])) {
            return true;
        }
    }
    return false;
}

/* The event's first arg with that key, or NULL. */
static inline const ct_raw_arg *ct_find_event_arg(const ct_trace_event *event, ct_names *names,
                                                  const char *key)
{
    ct_name name = ct_name_of(names, ct_str(key));
    for (size_t i = 0; i < event->arg_count; i++) {
        if (event->args[i].key == name) {
            return &event->args[i];
        }
    }
    return NULL;
}

#endif
