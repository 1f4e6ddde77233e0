/* Writes a tree as a Chrome trace. Perfetto and speedscope need strict JSON with "traceEvents"
 * first, a first event with no category, callers before callees, ids of 31 bits, and times that
 * survive a double.
 *
 * One thread walks the calls, and decides what depends on earlier ones: pids, tids and lanes. It
 * puts each call in a queue, whose workers run write_node() to make the text.
 *
 * A tree that came from a Chrome trace has notes that let us write it as it was. An arg
 * "ct.event.cname" goes back to being the field "cname". If the metadata has "json.io", the args
 * io.fd=3 and io.size=8 go back to being "io":{"fd":3,"size":8}.
 *
 * Each event has a *phase*, "ph". A node becomes one of these:
 *
 *     X       a call
 *     i, C    a *mark*, which is a node that takes no time: an instant, or a counter's value
 *     b, e    the two *halves* of an *async span*, which is a mark with a length, such as a
 *             request; S and F are their older forms
 *     s, f    the two ends of a *link*, an arrow between calls, which Chrome calls a flow
 *
 * Events of phase M are metadata. An *extra* is a field that only viewers use, such as "cname".
 * Viewers need a thread's calls to nest, so calls that overlap go to further *lanes*, each of
 * which is written as a thread. Our own fields, such as "ct.depth" and "ct.tid", let read.c
 * restore the tree. */
#include "convert/formats/chrome/chrome.h"

#include "core/base/numbering.h"
#include "core/base/units.h"
#include "core/format/lacks.h"
#include "core/format/view.h"
#include "text/escape.h"
#include "text/number.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

/* Up to here, a double holds a number of microseconds to well under a nanosecond. */
#define LARGEST_EXACT_TIME (UINT64_C(1) << 50)

enum {
    MICROSECONDS = -6,  /* the file's unit, as a power of ten of a second */
    RANK_SHIFT = 40,    /* puts a rank above the ids of its flows, and within what a double holds */
    DEEPEST_JSON = 256, /* in a value, so that parsers still take the file */
    LANES_TRIED = 256   /* only the newest, so that any pattern of overlaps takes linear time */
};

const ct_viewer_setting ct_viewer_settings[3] = {
    {"process_labels", "labels", true},
    {"process_sort_index", "sort_index", true},
    {"thread_sort_index", "sort_index", false},
};

/* What the key of an arg means to the writer. The order matters, since the code compares classes:
 *
 *     KEY_PLAIN, KEY_SHAPED       are written inside "args"
 *     KEY_FLAGS to KEY_LINK_TO    are args on a call, but on a mark they choose the event's form
 *     KEY_PHASE                   gives the event's "ph"
 *     KEY_ID and all after it     are extras, which are written as fields beside "args" */
typedef enum key_class {
    KEY_PLAIN = 0,
    KEY_SHAPED, /* a dotted key that goes back into an object, or one whose value may be JSON */
    KEY_FLAGS,
    KEY_LENGTH,
    KEY_COUNTER,
    KEY_LINK_FROM,
    KEY_LINK_TO,
    KEY_PHASE,
    KEY_ID,
    KEY_LOCAL_ID,
    KEY_GLOBAL_ID,
    KEY_ID_SCOPE,
    KEY_INSTANT_SCOPE,
    KEY_OTHER_EXTRA
} key_class;

/* How a thread appears in the file. */
typedef struct track {
    uint32_t pid;
    uint32_t tid;         /* of its first lane */
    uint32_t home_tid;    /* the tid that an import is to give back */
    int64_t negative_tid; /* the tid that a Chrome trace had, or 0 */
    uint64_t first_link;  /* is added to the ids of its links */
    bool needs_depths;    /* times alone may not say how its calls nest, so events state depths */
} track;

/* Viewers need the calls of a thread to nest. A call that overlaps another is moved to a further
 * *lane*, which is written as a thread of its own. */
typedef struct lane {
    uint32_t tid;
    uint64_t floor;               /* no call may start before this */
    CT_ARRAY(uint64_t) open_ends; /* outermost first */
} lane;

typedef struct chrome_writer {
    /* The queue's workers read these. */
    ct_exporter *exporter;
    int exponent;              /* a stored time, times 10^exponent, is in microseconds */
    uint64_t shift;            /* is taken from every start */
    ct_spellings json;         /* the tree's strings, already quoted and escaped */
    ct_string_table json_keys; /* the KEY of each entry "json.KEY" */
    uint8_t *classes;          /* a key_class for each of the tree's strings */
    bool has_special_keys;     /* any past KEY_FLAGS */
    bool is_selection;         /* options such as --since have left calls out of the tree */

    ct_scope scope;
    ct_text_queue queue;
    ct_writer *out; /* for text between the queued calls */
    bool is_timed;  /* the tree's unit is a time */
    bool is_from_chrome;
    bool has_many_ranks;
    ct_numbering numbering; /* gives fresh pids and tids, which no real thread has */
    ct_map pids;            /* the number that is written for each host and pid */
    ct_map written;         /* each pid and tid in use, and each pid with CT_NO_LABEL */
    uint64_t call_count;    /* so far */
    ct_buffer text;

    /* Of the current thread. */
    track track;
    CT_ARRAY(lane) lanes;
    CT_ARRAY(size_t) callers_lanes; /* the lane of the open call at each depth */
} chrome_writer;

/* A node on its way out. */
typedef struct event {
    const chrome_writer *writer;
    ct_writer *out;
    const ct_node *node;
    const track *track;
    const ct_queued_call *queued; /* tags[0] is its lane's tid, and tags[1] an async id for it */

    /* What the node's args say. */
    char phase;       /* or NUL */
    unsigned classes; /* a bit for each key_class that they have */
    uint64_t length;  /* if they have KEY_LENGTH */
    uint64_t link;    /* if they have KEY_LINK_FROM or KEY_LINK_TO */

    /* While "args" is written. */
    ct_string path; /* the dotted key of the innermost open object, with a dot after it */
    bool has_args;
} event;

/* ---- Keys ------------------------------------------------------------------------------------ */

static bool is_json_key(const chrome_writer *writer, ct_string key)
{
    const ct_string_table *table = &writer->json_keys;
    return ct_string_table_count(table) > 0 &&
           ct_string_set_find(&table->set, key, ct_string_table_hash(table, key));
}

/* Finds the next prefix of a dotted key that was an object in the imported file, and has at least
 * `size` bytes. Returns its size, or 0 if there is none. If "a" and "a.b" were objects, the key
 * "a.b.c" gives 1 for a `size` of 0, and 3 for a `size` of 2. */
static size_t next_object(const chrome_writer *writer, ct_string key, size_t size)
{
    for (; size < key.size && size <= CT_LONGEST_FLATTENED_KEY; size++) {
        if (size > 0 && key.data[size] == '.' && is_json_key(writer, (ct_string){key.data, size})) {
            return size;
        }
    }
    return 0;
}

static key_class class_of(const chrome_writer *writer, ct_string key)
{
    static const char *const keys[] = {
        [KEY_FLAGS] = CT_ARG_FLAGS,
        [KEY_LENGTH] = CT_ARG_LENGTH,
        [KEY_COUNTER] = CT_ARG_COUNTER,
        [KEY_LINK_FROM] = CT_ARG_LINK_FROM,
        [KEY_LINK_TO] = CT_ARG_LINK_TO,
        [KEY_PHASE] = CT_EXTRA_PHASE,
        [KEY_ID] = CT_EXTRA_ID,
        [KEY_LOCAL_ID] = CT_EXTRA_PREFIX "id2.local",
        [KEY_GLOBAL_ID] = CT_EXTRA_PREFIX "id2.global",
        [KEY_ID_SCOPE] = CT_EXTRA_PREFIX "scope",
        [KEY_INSTANT_SCOPE] = CT_EXTRA_PREFIX "s",
    };
    bool is_ours = ct_string_starts_with(key, ct_str(CT_ARG_PREFIX));
    for (size_t i = KEY_FLAGS; is_ours && i < CT_COUNT_OF(keys); i++) {
        if (ct_string_is(key, keys[i])) {
            return (key_class)i;
        }
    }
    ct_string field = key;
    if (ct_take_prefix(&field, CT_EXTRA_PREFIX) && ct_is_extra_field(field)) {
        return KEY_OTHER_EXTRA;
    }
    return is_json_key(writer, key) || next_object(writer, key, 0) > 0 ? KEY_SHAPED : KEY_PLAIN;
}

static bool classify_keys(chrome_writer *writer)
{
    const ct_tree *tree = writer->exporter->tree;
    ct_scope *scope = &writer->scope;
    ct_string_table_init(&writer->json_keys, &scope->heap);
    for (size_t i = 0; i < tree->metadata.count; i++) {
        ct_string key = tree->metadata.entries[i].key;
        const ct_interned *kept = NULL;
        if (ct_take_prefix(&key, CT_KEY_JSON_PREFIX)) {
            ct_scope_check(scope, ct_string_table_intern(&writer->json_keys, key, &kept,
                                                         ct_scope_error(scope)));
        }
    }
    writer->classes = ct_scope_allocate(scope, tree->string_count, 1);
    for (uint32_t i = 0; writer->classes && i < tree->string_count; i++) {
        writer->classes[i] = (uint8_t)class_of(writer, tree->strings[i]);
        writer->has_special_keys |= writer->classes[i] > KEY_FLAGS;
    }
    return ct_scope_is_ok(scope);
}

/* ---- Args ------------------------------------------------------------------------------------ */

/* Whether the text is a container or null, spelled just as the reader spells one. Any other text
 * stays a string. Running out of memory becomes the failure of `out`. */
static bool is_spelled_json(ct_heap *heap, ct_string text, ct_writer *out)
{
    if (text.size == 0 || !ct_is_one_of(text.data[0], "[{")) {
        return ct_string_is(text, "null");
    }
    ct_memory_source source = ct_source_of_memory(text.data, text.size);
    ct_buffer copy = {.heap = heap};
    ct_json json;
    ct_json_token token;
    ct_json_open(&json, &source.source, heap, text.size + 1, DEEPEST_JSON);
    ct_json_value(&json, &token);
    bool is_same = ct_string_equal(text, ct_json_text(&json, &token, &copy));
    if (json.fault == CT_JSON_FAILED && json.depth < DEEPEST_JSON && !ct_writer_failed(out)) {
        ct_heap_fail(heap, &out->error);
    }
    ct_json_close(&json);
    ct_buffer_free(&copy);
    return is_same && json.fault == CT_JSON_VALID;
}

/* Closes the open objects that `key` does not lie in. */
static void close_objects(event *made, ct_string key)
{
    size_t kept = 0;
    for (size_t size = 0; (size = next_object(made->writer, made->path, size)) > 0;) {
        size++; /* takes in the dot */
        if (ct_string_starts_with(key, (ct_string){made->path.data, size})) {
            kept = size;
        } else {
            ct_write_char(made->out, '}');
        }
    }
    made->path.size = kept;
}

/* Opens the objects that a dotted key lies in, and writes its last piece. If the value was JSON,
 * this writes that too and returns true. */
static bool write_shaped(event *made, ct_raw_arg arg)
{
    const chrome_writer *writer = made->writer;
    ct_writer *out = made->out;
    ct_string key = writer->json.strings[arg.key];
    for (size_t size = 0; (size = next_object(writer, key, made->path.size)) > 0;) {
        ct_write_json_string(out, ct_after((ct_string){key.data, size}, made->path.size));
        ct_write_text(out, ":{");
        made->path = (ct_string){key.data, size + 1};
    }
    ct_write_json_string(out, ct_after(key, made->path.size));
    ct_write_char(out, ':');
    ct_string text = arg.type == CT_STRING ? writer->json.strings[arg.bits] : ct_str("");
    bool is_json = is_json_key(writer, key) && is_spelled_json(writer->exporter->heap, text, out);
    ct_write(out, text.data, is_json ? text.size : 0);
    return is_json;
}

static void write_arg(event *made, ct_raw_arg arg, bool is_shaped)
{
    const chrome_writer *writer = made->writer;
    if (made->path.size > 0) {
        close_objects(made, writer->json.strings[arg.key]);
    }
    ct_write_char(made->out, ',');
    if (!made->has_args) {
        ct_write_text(made->out, "\"args\":{");
    }
    made->has_args = true;
    if (!is_shaped) {
        ct_write_spelled(made->out, &writer->json, arg.key);
        ct_write_char(made->out, ':');
    }
    if (!is_shaped || !write_shaped(made, arg)) {
        ct_write_event_value(made->out, &writer->json, made->node, arg, writer->exponent);
    }
}

static bool has(const event *made, key_class kind)
{
    return made->classes >> kind & 1;
}

/* Writes the field "args", if any arg belongs there. A mark's flags are written only if they say
 * more than that it is a mark. A counter loses its args that are not numbers, since a viewer plots
 * each arg and complains of those. */
static void write_args(event *made)
{
    const ct_node *node = made->node;
    const ct_string *strings = made->writer->json.strings;
    key_class first_left_out = node->flags & CT_MARK ? KEY_FLAGS : KEY_PHASE;
    ct_raw_args args = ct_raw_args_of_node(node);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        key_class kind = (key_class)made->writer->classes[arg.key];
        bool belongs_in_args =
            kind < first_left_out || (kind == KEY_FLAGS && node->flags != CT_MARK);
        if (belongs_in_args &&
            ct_exporter_keeps_arg(made->writer->exporter, node, strings[arg.key]) &&
            !(has(made, KEY_COUNTER) && arg.type == CT_STRING &&
              !ct_is_number(strings[arg.bits]))) {
            write_arg(made, arg, kind == KEY_SHAPED);
        }
    }
    if (made->has_args) {
        close_objects(made, ct_str(""));
        ct_write_char(made->out, '}');
    }
}

/* Writes the node's extras as fields. The end of an async span gets only the ids and scopes, by
 * which a viewer finds its begin. */
static void write_extras(const event *made, bool is_end)
{
    const ct_string *strings = made->writer->json.strings;
    ct_raw_args args = ct_raw_args_of_node(made->node);
    bool has_extras = made->classes >> KEY_ID != 0;
    for (ct_raw_arg arg; has_extras && ct_next_raw_arg(&args, &arg);) {
        key_class kind = (key_class)made->writer->classes[arg.key];
        if (kind < KEY_ID || (is_end && kind == KEY_OTHER_EXTRA)) {
            continue;
        }
        ct_string key = ct_after(strings[arg.key], strlen(CT_EXTRA_PREFIX));
        bool is_nested = ct_take_prefix(&key, "id2.");
        ct_value value;
        ct_view_value(strings, arg, &value);
        ct_write_text(made->out, is_nested ? ",\"id2\":{" : ",");
        ct_write_json_string(made->out, key);
        ct_write_char(made->out, ':');
        ct_write_json_value(made->out, &value);
        ct_write_text(made->out, is_nested ? "}" : "");
    }
}

/* The phase that the arg CT_EXTRA_PHASE holds, or NUL if the node cannot have that phase. A call
 * can have "b" if it came from an async pair, or "X" if it came without a "dur". A mark can have
 * any letter but those of calls, metadata and async ends. */
static char phase_in(const event *made, ct_raw_arg arg)
{
    uint32_t flags = made->node->flags;
    ct_string text = arg.type == CT_STRING ? made->writer->json.strings[arg.bits] : ct_str("");
    char phase = (char)(text.size == 1 ? text.data[0] : '\0');
    bool is_letter = (phase | ' ') >= 'a' && (phase | ' ') <= 'z'; /* in either case */
    bool fits = flags & CT_MARK ? is_letter && !strchr("XBEMeF", phase)
                                : phase == 'b' || (phase == 'X' && flags & CT_UNFINISHED);
    return (char)(fits ? phase : '\0');
}

/* Fills in the event's `phase`, `classes`, `length` and `link` from the node's args. The classes
 * before KEY_PHASE count only on a mark, and only with a whole number, except for KEY_COUNTER. */
static void read_special_args(event *made)
{
    ct_raw_args args = ct_raw_args_of_node(made->node);
    for (ct_raw_arg arg; made->writer->has_special_keys && ct_next_raw_arg(&args, &arg);) {
        key_class kind = (key_class)made->writer->classes[arg.key];
        if (kind == KEY_PHASE) {
            made->phase = phase_in(made, arg);
        } else if (kind < KEY_PHASE && (!(made->node->flags & CT_MARK) ||
                                        (arg.type != CT_U64 && kind != KEY_COUNTER))) {
            continue;
        } else if (kind == KEY_LENGTH) {
            made->length = arg.bits;
        } else if (kind == KEY_LINK_FROM || kind == KEY_LINK_TO) {
            made->phase = kind == KEY_LINK_FROM ? 's' : 'f';
            made->link = arg.bits;
        }
        made->classes |= 1U << kind;
    }
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

/* Writes an event's first fields, and leaves the object open. If `tid` is not the one that an
 * import should give back, CT_EVENT_TID says which is. The event that names a further lane does
 * without, so that its name does not go to the real thread. */
static void begin_event(const track *own, ct_writer *out, char phase, ct_string name, uint32_t tid)
{
    ct_write_text(out, ",\n{\"ph\":\"");
    ct_write_char(out, phase);
    ct_write_text(out, "\",\"name\":");
    ct_write_json_string(out, name);
    ct_write_text(out, ",\"pid\":");
    ct_write_u64(out, own->pid);
    ct_write_text(out, ",\"tid\":");
    if (own->negative_tid < 0) {
        ct_write_i64(out, own->negative_tid);
    } else {
        ct_write_u64(out, tid);
    }
    if (tid != own->home_tid && (phase != 'M' || tid == own->tid)) {
        ct_write_format(out, ",\"" CT_EVENT_TID "\":%" PRIu32, own->home_tid);
    }
}

/* Whether the node is one of clang's "Source" calls, the time spent in a header. clang writes
 * those as async pairs that all have the id 0, and they are the only pairs that the reader makes
 * calls of. */
static bool is_clang_source(const ct_node *node)
{
    return !(node->flags & CT_MARK) && ct_string_is(node->name, CT_CLANG_SOURCE) &&
           ct_string_is(node->category, CT_CLANG_SOURCE);
}

static bool has_id(const event *made)
{
    return has(made, KEY_ID) || has(made, KEY_LOCAL_ID) || has(made, KEY_GLOBAL_ID);
}

/* Viewers need a category in async events and flows, even if it is empty. */
static void begin_node(const event *made, char phase, uint64_t time)
{
    const chrome_writer *writer = made->writer;
    begin_event(made->track, made->out, phase, made->node->name,
                phase == 'X' ? (uint32_t)made->queued->tags[0] : made->track->tid);
    if (made->node->category.size > 0 || (phase != 'X' && strchr("besf", phase))) {
        ct_write_text(made->out, ",\"cat\":");
        ct_write_spelled(made->out, &writer->json, made->queued->call.category);
    }
    ct_write_text(made->out, ",\"ts\":");
    ct_write_time(made->out, time - writer->shift, 0, writer->exponent);
}

static void write_duration(const event *made, uint64_t duration)
{
    ct_write_text(made->out, ",\"dur\":");
    ct_write_time(made->out, duration, 0, made->writer->exponent);
}

static void end_node(event *made, bool is_end_of_pair)
{
    if (made->track->needs_depths) {
        ct_write_text(made->out, ",\"" CT_EVENT_DEPTH "\":");
        ct_write_u64(made->out, made->queued->call.depth);
    }
    if (made->phase != 'b' || !is_clang_source(made->node)) {
        write_extras(made, is_end_of_pair);
    }
    if (!is_end_of_pair) {
        write_args(made);
    }
    ct_write_char(made->out, '}');
}

static void begin_half(const event *made, char phase, uint64_t time)
{
    begin_node(made, phase, time);
    if (is_clang_source(made->node)) {
        ct_write_text(made->out, ",\"id\":0");
    } else if (!has_id(made)) {
        ct_write_format(made->out, ",\"id\":\"" CT_OWN_ID_PREFIX "%" PRIu64 "\"",
                        made->queued->tags[1]);
    }
}

/* Writes an async begin and its end. The begin has the length too, so that an import can take the
 * whole node from there. */
static void write_pair(event *made)
{
    const ct_node *node = made->node;
    bool is_mark = node->flags & CT_MARK;
    bool is_older_kind = made->phase == 'S';
    uint64_t length = is_mark ? made->length : node->duration;
    begin_half(made, is_older_kind ? 'S' : 'b', node->start);
    write_duration(made, length);
    end_node(made, false);

    /* An unfinished span of no length came from a begin that had no end, so it gets none. */
    if (!is_mark || !(node->flags & CT_UNFINISHED) || length > 0) {
        begin_half(made, is_older_kind ? 'F' : 'e', ct_saturating_add(node->start, length));
        end_node(made, true);
    }
}

static void write_mark(event *made)
{
    char phase = made->phase;
    if (phase == '\0') {
        phase = has(made, KEY_COUNTER) ? 'C' : 'i';
    }
    begin_node(made, phase, made->node->start);
    bool is_link = has(made, KEY_LINK_FROM) || has(made, KEY_LINK_TO);
    if (phase == 'i' && !has(made, KEY_INSTANT_SCOPE)) {
        ct_write_text(made->out, ",\"s\":\"t\"");
    } else if ((phase == 's' || phase == 'f') && is_link && !has_id(made)) {
        ct_write_text(made->out, phase == 's' ? ",\"id\":" : ",\"bp\":\"e\",\"id\":");
        ct_write_u64(made->out, made->track->first_link + made->link);
    }
    end_node(made, false);
}

/* Writes the event or the pair of events for one node. The queue's workers run this. */
static void write_node(const void *writer, ct_writer *out, const ct_queued_call *queued)
{
    const ct_node node = ct_node_of_call(queued->thread->thread, &queued->call);
    event made = {writer, out, &node, queued->thread->state, queued, .path = ct_str("")};
    read_special_args(&made);
    bool is_mark = node.flags & CT_MARK;
    bool was_pair = made.phase == 'b' || made.phase == 'S';
    if (has(&made, KEY_LENGTH) || (was_pair && (is_mark || is_clang_source(&node)))) {
        write_pair(&made);
    } else if (is_mark) {
        write_mark(&made);
    } else {
        begin_node(&made, 'X', node.start);
        /* The phase is "X" only if the imported event had no "dur". It then gets none again, so
         * that viewers show it as before, and an import ends it where it did. In a selection the
         * later events that gave it that end may be gone, so there the duration is written. */
        if (made.phase != 'X' || made.writer->is_selection) {
            write_duration(&made, node.duration);
        }
        end_node(&made, false);
    }
}

/* ---- Metadata -------------------------------------------------------------------------------- */

/* Ends a metadata event with its one arg. */
static void end_metadata(ct_writer *out, const char *key, ct_value value)
{
    ct_write_format(out, ",\"args\":{\"%s\":", key);
    ct_write_json_value(out, &value);
    ct_write_text(out, "}}");
}

static void write_metadata(const chrome_writer *writer, ct_string kind, const char *key,
                           ct_value value)
{
    begin_event(&writer->track, writer->out, 'M', kind, writer->track.tid);
    end_metadata(writer->out, key, value);
}

/* Writes the name of a thread or a process, from the metadata entry `key`. `number` is its tid or
 * pid in the file, and `original` is the one in the tree. If it has no name and the two differ,
 * the original number serves as its name. */
static void write_name(const chrome_writer *writer, const ct_thread *thread, const char *key,
                       uint32_t number, uint32_t original)
{
    ct_number_text digits = ct_decimal_text(ct_sum_of(original), 0);
    ct_string name = ct_str(digits.text);
    if (ct_find_text_entry(thread->metadata, key, &name) || number != original) {
        write_metadata(writer, ct_str(key), "name", ct_string_value(name));
    }
}

static void write_ranked_name(chrome_writer *writer, const ct_thread *thread, uint64_t rank)
{
    ct_string name = ct_str("");
    ct_find_text_entry(thread->metadata, CT_KEY_PROCESS_NAME, &name);
    char start[sizeof "rank " + sizeof(ct_number_text)];
    snprintf(start, sizeof start, "rank %" PRIu64, rank);
    name = ct_join_texts(&writer->text, ct_str(start), name.size > 0 ? ": " : "", name);
    if (name.data) {
        begin_event(&writer->track, writer->out, 'M', ct_str(CT_KEY_PROCESS_NAME),
                    writer->track.tid);
        ct_write_format(writer->out, ",\"" CT_EVENT_RANK "\":%" PRIu64, rank);
        end_metadata(writer->out, "name", ct_string_value(name));
    }
}

/* A process that has no labels of its own is labelled with its host. */
static void write_settings(const chrome_writer *writer, const ct_thread *thread, bool is_first)
{
    for (size_t i = 0; i < CT_COUNT_OF(ct_viewer_settings); i++) {
        const ct_viewer_setting *setting = &ct_viewer_settings[i];
        char key[sizeof CT_CHROME_PREFIX "process_sort_index"];
        snprintf(key, sizeof key, CT_CHROME_PREFIX "%s", setting->name);
        const ct_value *value = ct_metadata_find(thread->metadata, key);
        if (!value && is_first && strcmp(setting->arg, "labels") == 0) {
            value = ct_metadata_find(thread->metadata, CT_KEY_HOST_NAME);
        }
        if (value) {
            write_metadata(writer, ct_str(setting->name), setting->arg, *value);
        }
    }
}

/* The reader gives a negative tid a fresh number, and keeps the text. Viewers have rules of their
 * own for negative tids, so only the same tid shows the same. Returns 0 for any other thread. */
static int64_t negative_tid_of(const ct_thread *thread)
{
    ct_string label = ct_str("");
    uint64_t magnitude = 0;
    if (!ct_find_text_entry(thread->metadata, "original_tid", &label)) {
        ct_find_text_entry(thread->metadata, CT_KEY_THREAD_NAME, &label);
    }
    bool is_negative = thread->key.tid >= CT_FIRST_FRESH_PID && ct_take_prefix(&label, "-") &&
                       ct_parse_u64(label, &magnitude);
    return is_negative && magnitude <= INT32_MAX ? -(int64_t)magnitude : 0;
}

/* Writes a thread's metadata events, and those of its process if `is_first` says that it is the
 * first thread of that. Also sets the track's `negative_tid` and `first_link`. The latter keeps
 * flows apart where several ranks' Chrome traces were merged, since each numbers its flows from 1.
 */
static void describe_thread(chrome_writer *writer, const ct_thread *thread, bool is_first)
{
    uint64_t rank = 0;
    bool has_rank = ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &rank) &&
                    (writer->has_many_ranks || !writer->is_from_chrome);
    writer->track.first_link = has_rank && writer->is_from_chrome ? rank << RANK_SHIFT : 0;
    writer->track.negative_tid = writer->is_from_chrome ? negative_tid_of(thread) : 0;
    if (is_first && has_rank) {
        write_ranked_name(writer, thread, rank);
    } else if (is_first) {
        write_name(writer, thread, CT_KEY_PROCESS_NAME, writer->track.pid, thread->key.pid);
    }
    write_settings(writer, thread, is_first);
    write_name(writer, thread, CT_KEY_THREAD_NAME, writer->track.tid, thread->key.tid);
}

/* ---- Lanes and threads ----------------------------------------------------------------------- */

/* Whether a call nests in the lane. This forgets the lane's calls that have ended by `start`. */
static bool fits_lane(lane *tried, uint64_t start, uint64_t end)
{
    while (tried->open_ends.count > 0 && *CT_LAST(&tried->open_ends) <= start) {
        tried->floor = tried->open_ends.items[--tried->open_ends.count];
    }
    return start >= tried->floor &&
           (tried->open_ends.count == 0 || end <= *CT_LAST(&tried->open_ends));
}

/* Puts a call in a lane, and sets `*chosen` to that lane's position. It tries the lane that
 * `*chosen` gives at first, then the newest LANES_TRIED lanes, and at last adds a lane and writes
 * its name. */
static bool enter_lane(chrome_writer *writer, const ct_call *call, size_t *chosen)
{
    uint64_t end = ct_saturating_add(call->start, call->duration);
    size_t count = writer->lanes.count;
    size_t next = count > LANES_TRIED ? count - LANES_TRIED : 0;
    while (*chosen < count && !fits_lane(&writer->lanes.items[*chosen], call->start, end)) {
        *chosen = next++;
    }
    if (*chosen == count) {
        lane added = {.tid = ct_fresh_number(&writer->numbering)};
        begin_event(&writer->track, writer->out, 'M', ct_str("thread_name"), added.tid);
        ct_write_format(writer->out, ",\"args\":{\"name\":\"overlapping calls of %" PRIu32 "\"}}",
                        writer->track.tid);
        if (!CT_APPEND(&writer->scope.heap, &writer->lanes, added)) {
            return false;
        }
    }
    lane *entered = &writer->lanes.items[*chosen];
    entered->floor = call->start;
    return CT_APPEND(&writer->scope.heap, &entered->open_ends, end);
}

/* Chooses a call's lane, and queues the call. A call stays in its caller's lane if it can. A tree
 * that came from a Chrome trace keeps to one lane, so that viewers show it as they did. */
static bool queue_call(void *context, const ct_thread *thread, const ct_call *call)
{
    (void)thread;
    chrome_writer *writer = context;
    writer->callers_lanes.count = call->depth - 1; /* keeps only this call's ancestors */
    size_t chosen = call->depth > 1 ? *CT_LAST(&writer->callers_lanes) : 0;
    if ((call->duration > 0 && !writer->is_from_chrome && !enter_lane(writer, call, &chosen)) ||
        !CT_APPEND(&writer->scope.heap, &writer->callers_lanes, chosen)) {
        return false;
    }

    /* Of the calls so far, `depth` are still open. The count of the others differs for each leaf,
     * so it can serve as the id of an async span. */
    uint64_t ended_count = ++writer->call_count - call->depth;
    ct_queue_call(&writer->queue, call, writer->lanes.items[chosen].tid, ended_count);
    return true;
}

static bool is_free(const chrome_writer *writer, uint64_t pid, uint64_t tid)
{
    return ct_map_get(&writer->written, pid, tid) == CT_MAP_ABSENT;
}

/* Sets the track's pid and tids, and returns whether the thread is the first of its process. A
 * number is replaced by a fresh one if it passes 31 bits, or is in use: the format has no hosts,
 * so equal pids from two hosts must differ. A tid of 0 is replaced too if the process has a main
 * thread (whose tid is the pid), since Perfetto may take the two for one. */
static bool choose_numbers(chrome_writer *writer, ct_thread_key key)
{
    track *own = &writer->track;
    size_t known = ct_map_get(&writer->pids, key.host, key.pid);
    if (known != CT_MAP_ABSENT) {
        own->pid = (uint32_t)known;
    } else {
        bool keeps_pid = key.pid <= INT32_MAX && is_free(writer, key.pid, CT_NO_LABEL);
        own->pid = keeps_pid ? key.pid : ct_fresh_number(&writer->numbering);
    }
    ct_thread_key main_thread = {key.pid, key.pid, key.host};
    bool is_new = is_free(writer, own->pid, key.tid);
    bool keeps_tid =
        is_new && key.tid <= INT32_MAX &&
        (key.tid != 0 || key.pid == 0 || !ct_tree_find_thread(writer->exporter->tree, main_thread));
    own->tid = keeps_tid ? key.tid : ct_fresh_number(&writer->numbering);
    own->home_tid = is_new ? key.tid : own->tid;
    return known == CT_MAP_ABSENT;
}

static bool begin_thread(void *context, const ct_thread *thread)
{
    chrome_writer *writer = context;
    ct_heap *heap = &writer->scope.heap;
    track *own = &writer->track;
    bool is_first = choose_numbers(writer, thread->key);
    describe_thread(writer, thread, is_first);
    own->needs_depths = ct_needs_depths(writer->exporter, thread, writer->exponent + MICROSECONDS);
    ct_queue_thread(&writer->queue, thread, own, sizeof *own);
    while (writer->lanes.count > 0) {
        ct_array_free(&writer->lanes.items[--writer->lanes.count].open_ends);
    }
    return CT_APPEND(heap, &writer->lanes, (lane){.tid = own->tid}) &&
           ct_map_set(heap, &writer->pids, thread->key.host, thread->key.pid, own->pid) &&
           ct_map_set(heap, &writer->written, own->pid, CT_NO_LABEL, 0) &&
           ct_map_set(heap, &writer->written, own->pid, thread->key.tid, 0);
}

/* ---- The file -------------------------------------------------------------------------------- */

/* Finds all that must be known before the first event: the unit, the shift that keeps times exact,
 * the pids and tids in use, and whether there are several ranks. */
static bool plan_file(chrome_writer *writer)
{
    const ct_exporter *exporter = writer->exporter;
    int unit = MICROSECONDS; /* the tree's unit is 10^unit seconds */
    writer->is_timed =
        ct_exporter_has_times(exporter) && ct_unit_exponent(exporter->measure.unit, &unit);
    writer->exponent = (writer->is_timed ? unit - MICROSECONDS : 0) - (int)exporter->measure.scale;
    ct_string source = ct_str("");
    ct_find_text_entry(exporter->tree->metadata, CT_KEY_SOURCE, &source);
    writer->is_from_chrome = ct_string_is(source, "chrome");
    const char *selected = ct_lack_entry(CT_LACKS_SELECTED, "").key.data;
    writer->is_selection = ct_metadata_find(exporter->tree->metadata, selected) != NULL;

    uint64_t earliest = UINT64_MAX;
    const ct_value *first_rank = NULL;
    for (size_t i = 0; i < exporter->tree->thread_count; i++) {
        const ct_thread *thread = &exporter->tree->threads[i];
        const ct_value *rank = ct_metadata_find(thread->metadata, CT_KEY_RANK);
        first_rank = first_rank ? first_rank : rank;
        writer->has_many_ranks |= rank && !ct_value_equal(rank, first_rank);
        if (thread->node_count > 0) {
            earliest = ct_u64_min(earliest, exporter->source->facts[i].earliest);
        }
        (void)ct_reserve_number(&writer->numbering, thread->key.pid);
        (void)ct_reserve_number(&writer->numbering, thread->key.tid);
    }

    /* Viewers read times as doubles, which would lose the fractions of very large ones. Such times
     * are written relative to the earliest, and write_ending() states the shift. */
    bool is_inexact = writer->is_timed && writer->exponent < 0 && earliest > LARGEST_EXACT_TIME / 2;
    writer->shift = is_inexact && earliest <= INT64_MAX ? earliest : 0;
    return classify_keys(writer);
}

/* Writes a first event that has no category. Then writes an event for each *lack entry* of the
 * metadata, which says why the tree is not the whole run, so that an import knows it too. */
static void write_opening(chrome_writer *writer)
{
    const ct_tree *tree = writer->exporter->tree;
    uint32_t pid = tree->thread_count > 0 ? tree->threads[0].key.pid & INT32_MAX : 0;
    writer->track = (track){.pid = pid, .tid = pid, .home_tid = pid};
    ct_write_format(writer->out,
                    "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_sort_index\","
                    "\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"args\":{\"sort_index\":0}}",
                    pid, pid);
    for (size_t i = 0; i < tree->metadata.count; i++) {
        const ct_arg *entry = &tree->metadata.entries[i];
        if (ct_is_lack_entry(entry)) {
            write_metadata(writer, entry->key, "name", entry->value);
        }
    }
}

/* Closes the array of events, and writes the time that all starts count from. Both fields are in
 * nanoseconds, hence the 3 that is added to the exponent. */
static void write_ending(const chrome_writer *writer, ct_writer *out)
{
    int64_t origin = writer->exporter->measure.origin;
    ct_write_text(out, "\n]");
    if (writer->is_timed && (origin != 0 || writer->shift != 0)) {
        ct_write_text(out, ",\n\"baseTimeNanoseconds\":");
        ct_write_time(out, writer->shift, origin, writer->exponent + 3);
    }
    if (writer->shift != 0) {
        ct_write_text(out, ",\n\"" CT_TRACE_SHIFT "\":");
        ct_write_time(out, writer->shift, 0, writer->exponent + 3);
    }
    ct_write_text(out, "}\n");
}

ct_status ct_chrome_write(ct_exporter *exporter)
{
    chrome_writer writer = {
        .exporter = exporter,
        .out = exporter->out,
        .numbering = {.heap = &writer.scope.heap, .next = CT_FIRST_FRESH_PID},
        .text.heap = &writer.scope.heap,
    };
    ct_status status = CT_OK;
    ct_scope_open(&writer.scope, exporter->heap);
    if (plan_file(&writer)) {
        write_opening(&writer);
        ct_spell_strings(&writer.json, exporter->tree, ct_write_json_string, exporter->out);
        ct_queue_open(&writer.queue, write_node, &writer, exporter->out,
                      exporter->options->save.threads);
        writer.out = writer.queue.between;
        status = ct_exporter_walk_all(exporter,
                                      &(ct_call_visitor){begin_thread, queue_call, NULL, &writer});
        ct_queue_close(&writer.queue);
        ct_free_spellings(&writer.json);
        write_ending(&writer, exporter->out);
    }
    ct_status own_status = ct_scope_close(&writer.scope, exporter->error);
    return own_status != CT_OK ? own_status : status;
}
