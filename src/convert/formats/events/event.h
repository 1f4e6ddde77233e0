/* The JSON events that Chrome's and DFTracer's traces share. */
#ifndef CT_FORMATS_EVENTS_EVENT_H
#define CT_FORMATS_EVENTS_EVENT_H

#include "base/units.h"
#include "convert/formats/events/names.h"
#include "format/keys.h"
#include "text/json.h"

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
typedef uint64_t ct_label;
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
    ct_label pid;
    ct_label tid;
    ct_label host;
    ct_label home_tid;
    ct_label rank;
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
    return is_of_mark ? ct_is_in_tree_unit(key) : ct_string_is(key, CT_ARG_UNSELECTED);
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
