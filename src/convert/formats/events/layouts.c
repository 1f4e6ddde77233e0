/* Reads JSON records by their layouts, which is several times as fast as tokenizing them.
 *
 * A tracer writes a few layouts of record, millions of times. A layout is the constant text between
 * a record's values, and the type of each value:
 *
 *     {"name":  STRING  ,"ts":  TIME  ,"ph":"X","args":{"ret":  UNSIGNED  }}
 *     \---- step ----/  \-- step --/  \------------- step -------------/  \/ the last step
 *
 * To match a record, we compare the constant text and scan only the values. No key is looked up,
 * since the layout remembers what the tokenizer's caller did with each value of its first record
 * (a ct_value_use). Layouts that begin alike share their first steps, in a trie.
 *
 * A record with an array or an escaped value has no layout. Such records, the first of each
 * layout, and all damage go the general way, through the tokenizer.
 *
 * Matching changes nothing, and steps are only ever added to the trie. So other threads can match
 * the chunks of the input ahead of the reader, and leave their matches in each chunk's notes. The
 * reader's thread takes the matches in order, and makes the events.
 *
 * A *chunk* is a block of the input that core/io/read_ahead.h has read in advance, and its *notes*
 * are spare memory that comes with it. The *window* is the tokenizer's buffer. Both a chunk and
 * the window end in *padding* of NULs, so loads of eight bytes may pass the end of the text. */
#include "convert/formats/events/events.h"

#include "core/base/hash.h"
#include "core/io/read_ahead.h"

enum {
    MOST_STEPS = 4096,
    MOST_BRANCHES = 48, /* from one step, since they are tried one after another */
    LONGEST_CONSTANT = 256,

    /* A match counts no brackets, so layouts serve only where none can pass the limit on nesting.
     * An arg nests no deeper than its key is long, and lies inside four more brackets. */
    DEEPEST_LAYOUT = CT_LONGEST_FLATTENED_KEY + 5,

    NOTES_SIZE = CT_CHUNK_SIZE,
    READ_AMONG_MATCHES = 2 << 10 /* where other threads match, the window needs little text */
};

typedef struct layout {
    ct_trace_event event; /* what the constant text says */
    uint32_t line_breaks;
    uint32_t use_count;
    ct_value_use uses[]; /* of the values that are not skipped */
} layout;

/* Up to eight bytes of constant text. */
typedef struct word {
    uint64_t bytes;
    uint64_t mask; /* of those that count */
} word;

/* Constant text, and the value that follows it. The last step of a layout has no value. */
typedef struct step {
    struct step *_Atomic next;    /* the first of the steps that may follow */
    struct step *_Atomic sibling; /* the step to try if this one does not match */
    const layout *layout;         /* if this is the last step */
    size_t size;                  /* of the text */
    ct_json_type type;            /* of the value; see ct_matched_value */
    bool is_time;
    uint8_t kept_count; /* 1, or 0 for a value that is checked but that nobody needs */
    word text[];
} step;

/* A record that has matched, with the *gap* of white space and commas before it. */
typedef struct match {
    const layout *layout;
    uint32_t at; /* where the gap begins, if it lies in a chunk */
    uint32_t gap_size;
    uint32_t gap_line_breaks;
    uint32_t size;
    uint32_t fingerprint;
    bool has_comma;
    ct_matched_value values[]; /* one for each of the layout's uses */
} match;

/* A step that fails may leave one value more than any layout has. */
#define MOST_MATCH_SIZE (sizeof(match) + (CT_MOST_LAYOUT_VALUES + 1) * sizeof(ct_matched_value))

typedef struct ct_layouts {
    /* Any thread reads these. */
    step *_Atomic first;
    bool takes_fingerprints;
    size_t longest_record;

    match *own_match; /* room for a match on the reader's thread */
    ct_arena memory;  /* holds the steps and the layouts */
    size_t step_count;
    ct_source *ahead;      /* NULL, or the source whose threads match in advance */
    const match *noted;    /* the first of their matches that the reader has not passed */
    uint64_t noted_offset; /* of the chunk that `noted` belongs to */
} layouts;

/* A checksum of a record's text, by which DFTracer's reader finds lines that were written twice.
 * It runs for every line, so the products are independent and can overlap in the CPU. It has no
 * random seed, since an import must always give the same tree. A clash does harm only between
 * calls of one name, thread and interval. The lowest bit is set because 0 means no fingerprint. */
uint32_t ct_fingerprint_of(ct_string record)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    if (record.size < 16) {
        return 0;
    }
    const uint8_t *bytes = (const uint8_t *)record.data;
    uint64_t sum = record.size;
    uint64_t key = golden_ratio;
    for (size_t at = 0; at + 16 < record.size; at += 16) {
        sum += ct_fold_product(ct_get_u64(bytes + at) ^ key, ct_get_u64(bytes + at + 8) + key);
        key += golden_ratio;
    }
    const uint8_t *last = bytes + record.size - 16;
    sum += ct_fold_product(ct_get_u64(last) ^ key, ct_get_u64(last + 8) + key);
    return (uint32_t)(sum ^ sum >> 32) | 1;
}

/* ---- Values ---------------------------------------------------------------------------------- */

/* Finds the type of the value at `at`, and returns its end. NULL if no layout can hold it. */
static CT_NEVER_INLINE const char *scan_any_value(const char *at, bool is_time, ct_json_type *type)
{
    ct_decimal number;
    if (*at == '"') {
        *type = CT_JSON_STRING;
        return ct_json_scan_plain_string(at);
    }
    *type = is_time ? CT_JSON_NUMBER : CT_JSON_UNSIGNED;
    const char *end =
        is_time ? ct_json_scan_decimal(at, &number) : ct_json_scan_unsigned(at, &number.whole);
    if (end) {
        return end;
    }
    ct_json_token token;
    *type = CT_JSON_NONE;
    end = ct_json_scan_word(at, &token);
    return token.type != CT_JSON_NONE ? end : NULL;
}

/* Reads the step's value at `at`, and returns its end. NULL if the value has another type. */
static CT_ALWAYS_INLINE const char *scan_value(const step *here, const char *at,
                                               ct_matched_value *value)
{
    if (here->type == CT_JSON_UNSIGNED) {
        uint64_t unused = 0; /* so the compiler leaves out the arithmetic */
        value->as.text = at;
        return here->kept_count == 0 ? ct_json_scan_unsigned(at, &unused)
                                     : ct_json_scan_unsigned(at, &value->number);
    }
    if (here->type == CT_JSON_STRING) {
        const char *end = ct_json_scan_plain_string(at);
        *value = (ct_matched_value){end ? (uint64_t)(end - at - 2) : 0, {.text = at + 1}};
        return end;
    }
    if (here->type == CT_JSON_NUMBER) {
        ct_decimal time;
        const char *end = ct_json_scan_decimal(at, &time);
        *value = (ct_matched_value){time.whole, {.fraction = time.fraction}};
        return end;
    }
    ct_json_type type = CT_JSON_NONE;
    const char *end = scan_any_value(at, here->is_time, &type);
    value->as.text = at;
    return type == CT_JSON_NONE ? end : NULL; /* the other types have faster steps */
}

/* ---- Matching -------------------------------------------------------------------------------- */

/* Whether the step's text stands at `at`. It has no NULs, so this stops within the padding. */
static CT_ALWAYS_INLINE bool stands_at(const step *here, const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    bool is_equal = (ct_get_u64(bytes) & here->text[0].mask) == here->text[0].bytes;
    for (size_t i = 1; is_equal && 8 * i < here->size; i++) {
        is_equal = (ct_get_u64(bytes + 8 * i) & here->text[i].mask) == here->text[i].bytes;
    }
    return is_equal;
}

static step *follow(step *_Atomic const *link)
{
    return atomic_load_explicit(link, memory_order_acquire);
}

static CT_ALWAYS_INLINE const char *skip_gap(const char *gap, match *found)
{
    const char *at = gap;
    found->gap_line_breaks = 0;
    found->has_comma = false;
    for (; *at == '\n' || *at == ',' || *at == ' ' || *at == '\r' || *at == '\t'; at++) {
        found->gap_line_breaks += *at == '\n';
        found->has_comma |= *at == ',';
    }
    found->gap_size = (uint32_t)(at - gap);
    return at;
}

/* Whether a record of a known layout follows `gap`, in text that ends with padding. `found` has
 * MOST_MATCH_SIZE bytes. */
static bool match_record(const layouts *known, const char *gap, match *found)
{
    const char *record = skip_gap(gap, found);
    const char *at = record;
    ct_matched_value *value = found->values;
    for (const step *here = follow(&known->first); here;) {
        const char *end = stands_at(here, at) ? at + here->size : NULL;
        if (end && CT_UNLIKELY(here->layout != NULL)) {
            ct_string text = {record, (size_t)(end - record)};
            found->layout = here->layout;
            found->size = (uint32_t)text.size;
            found->fingerprint = known->takes_fingerprints ? ct_fingerprint_of(text) : 0;
            return (size_t)(end - gap) <= known->longest_record;
        }
        end = end ? scan_value(here, end, value) : NULL;
        if (CT_UNLIKELY(!end)) {
            here = follow(&here->sibling);
        } else {
            at = end;
            value += here->kept_count;
            here = follow(&here->next);
        }
    }
    return false;
}

static size_t size_of_match(const match *found)
{
    return sizeof *found + found->layout->use_count * sizeof *found->values;
}

/* Runs on any thread, and notes the chunk's matches in order. The last note has no layout.
 *
 * A chunk begins anywhere, so a match is tried after each closing brace. A match inside a string
 * does no harm, since the reader takes only a match that begins where its previous record ended. */
static void match_chunk(const ct_chunk *chunk, void *known)
{
    const char *text = (const char *)chunk->bytes;
    const char *end = text + chunk->size;
    uint8_t *notes = chunk->notes;

    /* This leaves room for one more match, and for the last note. */
    const uint8_t *notes_end = notes + NOTES_SIZE - 2 * MOST_MATCH_SIZE;
    for (const char *at = text; at < end && notes < notes_end;) {
        match *found = (void *)notes;
        if (match_record(known, at, found)) {
            found->at = (uint32_t)(at - text);
            at += found->gap_size + found->size;
            notes += size_of_match(found);
        } else {
            at = memchr(at, '}', (size_t)(end - at));
            at = at ? at + 1 : end;
        }
    }
    *(match *)(void *)notes = (match){.at = UINT32_MAX}; /* stops find_noted_match() */
}

/* ---- Learning -------------------------------------------------------------------------------- */

/* Whether a value is neither a field that we know nor an arg that we keep. */
static bool is_skipped(const ct_value_use *use)
{
    return use->field == 0 && use->key == CT_NO_ARG;
}

static const layout *new_layout(ct_event_reader *reader)
{
    size_t size = sizeof(layout) + reader->use_count * sizeof(ct_value_use);
    layout *made = ct_arena_allocate(&reader->layouts->memory, size);
    if (!made) {
        return NULL;
    }
    *made = (layout){.event = ct_blank_event};
    made->event.phase = reader->event.phase;
    made->event.has_numeric_phase = reader->event.has_numeric_phase;
    made->event.has_args = reader->event.has_args;
    for (size_t i = 0; i < reader->record.size; i++) {
        made->line_breaks += reader->record.data[i] == '\n';
    }
    for (size_t i = 0; i < reader->use_count; i++) {
        if (!is_skipped(&reader->uses[i])) {
            made->uses[made->use_count++] = reader->uses[i];
        }
    }
    return made;
}

/* `use` is that of the value after the text, or NULL for the last step. */
static step *new_step(ct_event_reader *reader, ct_string text, const ct_value_use *use)
{
    size_t word_count = (text.size + 7) / 8;
    step *made =
        ct_arena_allocate(&reader->layouts->memory, sizeof(step) + word_count * sizeof(word));
    if (!made) {
        return NULL;
    }
    *made = (step){.size = text.size};
    for (size_t i = 0; i < word_count; i++) {
        uint64_t mask = UINT64_MAX >> (64 - 8 * ct_size_min(text.size - 8 * i, 8));
        made->text[i] = (word){ct_get_u64((const uint8_t *)text.data + 8 * i) & mask, mask};
    }
    reader->layouts->step_count++;
    if (!use) {
        made->layout = new_layout(reader);
        return made->layout ? made : NULL;
    }
    made->type = use->type;
    made->is_time = use->is_time;
    made->kept_count = !is_skipped(use);
    return made;
}

/* Finds a step among the siblings at `link`, or else adds it. Returns the link to the steps that
 * follow it, or NULL if there is no room. Equal text has equal keys, and so equal uses. */
static step *_Atomic *learn_step(ct_event_reader *reader, step *_Atomic *link, ct_string text,
                                 const ct_value_use *use)
{
    size_t branches = 0;
    for (step *known = follow(link); known; known = follow(link), branches++) {
        if (known->size == text.size && stands_at(known, text.data) &&
            (!use || known->type == use->type)) {
            return &known->next;
        }
        link = &known->sibling;
    }
    if (branches == MOST_BRANCHES || reader->layouts->step_count == MOST_STEPS ||
        text.size > LONGEST_CONSTANT || memchr(text.data, '\0', text.size)) {
        return NULL;
    }
    step *added = new_step(reader, text, use);
    atomic_store_explicit(link, added, memory_order_release); /* other threads see it only now */
    return added ? &added->next : NULL;
}

/* Cuts the latest record into steps at its values, and adds those that the trie does not have. */
void ct_learn_layout(ct_event_reader *reader)
{
    if (!reader->fits_layout || reader->json.max_depth < DEEPEST_LAYOUT ||
        reader->record.size > reader->layouts->longest_record) {
        return;
    }
    const char *record = reader->record.data;
    const char *at = record;
    step *_Atomic *link = &reader->layouts->first;
    for (size_t i = 0; i < reader->use_count && link; i++) {
        ct_value_use *use = &reader->uses[i];
        const char *value = record + use->at + strspn(record + use->at, " \t\r\n");
        ct_string constant = {at, (size_t)(value - at)};
        at = scan_any_value(value, use->is_time, &use->type);
        link = at ? learn_step(reader, link, constant, use) : NULL;
    }
    if (link) {
        learn_step(reader, link, (ct_string){at, reader->record.size - (size_t)(at - record)},
                   NULL);
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

void ct_layouts_open(ct_event_reader *reader, unsigned threads)
{
    ct_window *window = &reader->json.window;
    layouts *known = ct_heap_allocate(reader->heap, sizeof *known);
    reader->layouts = known;
    if (!known) {
        return;
    }
    *known = (layouts){.takes_fingerprints = reader->options.takes_fingerprints,
                       .longest_record = ct_size_min(window->limit, UINT32_MAX),
                       .memory.heap = reader->heap};
    known->own_match = ct_arena_allocate(&known->memory, MOST_MATCH_SIZE);
    ct_read_ahead_options options = {
        .threads = threads, .examine = match_chunk, .context = known, .notes_size = NOTES_SIZE};
    if (threads > 1 && ct_read_ahead_open(&known->ahead, window->source, &options,
                                          reader->importer->scratch, &window->error) == CT_OK) {
        /* The window now fetches its text from the chunks. It is to fetch only a little at a time,
         * since matched records are used where they lie, and need no copy. */
        window->source = known->ahead;
        window->read_size = READ_AMONG_MATCHES;
        window->largest_read = READ_AMONG_MATCHES;
    }
}

void ct_layouts_close(ct_event_reader *reader)
{
    if (reader->layouts) {
        ct_read_ahead_close(reader->layouts->ahead);
        ct_arena_free(&reader->layouts->memory);
        ct_heap_release(reader->heap, reader->layouts, sizeof *reader->layouts);
    }
}

/* The match that another thread has found at `offset`, if any. Sets `*gap` to its text. */
static const match *find_noted_match(layouts *known, uint64_t offset, const char **gap)
{
    const ct_chunk *chunk = known->ahead ? ct_read_ahead_chunk(known->ahead) : NULL;
    if (!chunk || offset < chunk->offset) {
        return NULL;
    }
    if (!known->noted || known->noted_offset != chunk->offset) {
        known->noted = chunk->notes;
        known->noted_offset = chunk->offset;
    }
    uint64_t at = offset - chunk->offset;
    while (known->noted->at < at) {
        known->noted = (const void *)((const uint8_t *)known->noted + size_of_match(known->noted));
    }
    *gap = (const char *)chunk->bytes + at;
    return known->noted->at == at ? known->noted : NULL;
}

/* Moves the reader on by `size` bytes. What the window has not fetched yet is skipped in its
 * chunk, and so is never copied. Adding that to `bytes_dropped` keeps ct_window_offset() true. */
static void pass_text(ct_event_reader *reader, size_t size)
{
    ct_window *window = &reader->json.window;
    size_t in_view = ct_size_min(size, ct_window_left(window));
    window->next += in_view;
    if (size > in_view) {
        window->bytes_dropped += size - in_view;
        ct_read_ahead_skip(reader->layouts->ahead, size - in_view);
    }
}

bool ct_read_matched_event(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    uint64_t offset = ct_window_offset(&json->window);
    const char *gap = NULL;
    const match *found = find_noted_match(reader->layouts, offset, &gap);
    if (!found) {
        gap = json->window.next;
        found = reader->layouts->own_match;
        if (!match_record(reader->layouts, gap, reader->layouts->own_match)) {
            return false;
        }
    }
    reader->has_commas |= found->has_comma && !reader->is_recovering;
    reader->is_closed &= !found->has_comma;
    reader->record_count++;
    reader->record = (ct_string){gap + found->gap_size, found->size};
    reader->offset = offset + found->gap_size;
    json->line += found->gap_line_breaks;
    reader->line = json->line;

    reader->event = found->layout->event;
    reader->event.fingerprint = found->fingerprint;
    reader->args.count = 0;
    ct_use_matched_values(reader, found->layout->uses, found->values, found->layout->use_count);
    json->line += found->layout->line_breaks;
    pass_text(reader, found->gap_size + found->size);
    return true;
}
