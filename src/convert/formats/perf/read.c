/* Importing. One event weighs; the others, and the count of its samples, become args that hold each
 * node's self value. */
#include "convert/formats/perf/perf.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/record/stacks.h"
#include "text/guess.h"
#include "text/slices.h"

#include <inttypes.h>

#define SAMPLES "samples"

enum {
    MOST_KNOWN_SIZE = 1 << 20 /* of the remembered lines; they are forgotten when they pass it */
};

/* A line of a stack that has been parsed. Samples hit the same few places again and again. */
typedef struct known_line {
    ct_frame frame;
    size_t text_at;
} known_line;

typedef struct event {
    ct_name name; /* with its modifiers */
    ct_name column;
    bool has_periods;
} event;

/* The samples of one event with one stack. They wait, since which event weighs and what the columns
 * are called depend on the events still to come. */
typedef struct stack_sum {
    ct_recorder *recorder;
    uint32_t path;
    uint32_t event;
    uint64_t periods;
    uint64_t samples;
} stack_sum;

typedef struct task {
    ct_recorder *recorder;
    ct_name command; /* the latest, since exec() changes it */
} task;

/* The sample whose frames are being read. */
typedef struct sample {
    ct_recorder *recorder; /* NULL between samples */
    size_t task;
    size_t event;
    uint64_t period;
    uint64_t last_line;
    bool has_own_frame; /* from its header; a stack replaces it */
} sample;

typedef struct perf_reader {
    const ct_importer *importer;
    ct_buffer events;
    ct_map event_by_name; /* and 0; or by its bare name, and 1 */
    ct_buffer sums;       /* of stack_sum */
    ct_map sum_by_place;
    ct_map roots;          /* the names of the outermost frames so far */
    bool has_blank_lines;  /* between its samples */
    bool has_full_headers; /* so a title that ends in a number is none */
    ct_buffer tasks;
    ct_map task_by_key;
    sample current;
    ct_buffer frames; /* of ct_frame, innermost first */
    ct_buffer text;
    ct_buffer known_lines;
    ct_buffer known_text;
    ct_map line_by_hash; /* and by size */
    uint64_t seed;
    ct_incidents damaged;
    ct_incidents overruns;
    ct_incidents cut;
} perf_reader;

/* ---- Samples --------------------------------------------------------------------------------- */

/* A frame with no symbol is named by its module, as in "[libc.so.6]". */
static bool add_frame(perf_reader *reader, const ct_perf_frame *parsed)
{
    ct_recorder *recorder = reader->current.recorder;
    ct_string name = parsed->symbol;
    if (name.size == 0) {
        name = parsed->module.size > 0 ? parsed->module : ct_str("[unknown]");
    }
    if (parsed->symbol.size == 0 && name.data[0] != '[') {
        name = ct_join_texts(&reader->text, ct_str("["), "", name);
        if (!name.data || !ct_buffer_append(&reader->text, "]", 1)) {
            return false;
        }
        name = ct_text_in(&reader->text);
    }
    ct_frame frame = {.name = ct_intern(recorder, name)};
    frame.category = ct_intern(recorder, parsed->module);
    return ct_buffer_append(&reader->frames, &frame, sizeof frame);
}

static ct_status add_period(perf_reader *reader, ct_recorder *recorder, uint32_t path)
{
    const sample *current = &reader->current;
    uint64_t place = (uint64_t)current->task << 32 | path;
    size_t position = ct_map_get(&reader->sum_by_place, place, current->event);
    if (position == CT_MAP_ABSENT) {
        stack_sum added = {recorder, path, .event = (uint32_t)current->event};
        const ct_frame *root = reader->frames.size > 0 ? ct_buffer_items(&reader->frames) : NULL;
        position = reader->sums.size / sizeof added;
        if (!ct_buffer_append(&reader->sums, &added, sizeof added) ||
            !ct_map_put(&reader->sum_by_place, place, current->event, position) ||
            (root && !ct_map_put(&reader->roots, root->name, 0, 0))) {
            return ct_importer_fail_memory(reader->importer);
        }
    }
    stack_sum *sum = (stack_sum *)ct_buffer_items(&reader->sums) + position;
    sum->samples++;
    sum->periods += current->period;
    return sum->periods >= current->period
               ? CT_OK
               : ct_fail(reader->importer->error, CT_ERR_LIMIT, 0,
                         "the periods add up to more than 64 bits hold");
}

static ct_status end_sample(perf_reader *reader)
{
    sample *current = &reader->current;
    ct_frame *frames = ct_buffer_items(&reader->frames);
    size_t depth = reader->frames.size / sizeof *frames;
    ct_recorder *recorder = current->recorder;
    if (!recorder) {
        return CT_OK;
    }
    for (size_t i = 0; i < depth / 2; i++) {
        ct_frame inner = frames[i];
        frames[i] = frames[depth - 1 - i];
        frames[depth - 1 - i] = inner;
    }
    ct_add_stack(recorder, frames, depth, 0);
    current->recorder = NULL;
    return recorder->is_stopped
               ? ct_builder_status(reader->importer->builder, reader->importer->error)
               : add_period(reader, recorder, ct_latest_path(recorder));
}

/* Every kind of core adds to one event. */
static size_t find_event(perf_reader *reader, const ct_perf_header *header)
{
    ct_string text = header->event.size > 0 ? header->event : ct_str("events");
    ct_string modifiers;
    ct_string bare;
    if (ct_perf_event_of_core(text, &bare, &modifiers)) {
        text = ct_join_texts(&reader->text, bare, modifiers.size > 0 ? ":" : "", modifiers);
    }
    if (!text.data) {
        return CT_MAP_ABSENT;
    }
    event added = {ct_intern(reader->current.recorder, text), .has_periods = header->has_period};
    size_t position = ct_map_get(&reader->event_by_name, added.name, 0);
    if (position != CT_MAP_ABSENT) {
        return position;
    }

    /* A column has the event's bare name, unless two have that, as "cycles:u" and "cycles" do. */
    added.column = ct_intern(reader->current.recorder, ct_perf_bare_event(text));
    position = reader->events.size / sizeof added;
    ct_name bare_name = added.column;
    size_t namesake = ct_map_get(&reader->event_by_name, bare_name, 1);
    if (namesake != CT_MAP_ABSENT) {
        event *other = (event *)ct_buffer_items(&reader->events) + namesake;
        other->column = other->name;
        added.column = added.name;
    }
    bool is_added = ct_buffer_append(&reader->events, &added, sizeof added) &&
                    ct_map_put(&reader->event_by_name, added.name, 0, position) &&
                    ct_map_put(&reader->event_by_name, bare_name, 1, position);
    return is_added ? position : CT_MAP_ABSENT;
}

static bool enter_task(perf_reader *reader, const ct_perf_header *header)
{
    ct_thread_key key = header->thread;
    size_t position = ct_map_get(&reader->task_by_key, key.pid, key.tid);
    if (position == CT_MAP_ABSENT) {
        task added = {ct_builder_recorder(reader->importer->builder, key), 0};
        position = reader->tasks.size / sizeof added;
        if (!added.recorder || !ct_buffer_append(&reader->tasks, &added, sizeof added) ||
            !ct_map_put(&reader->task_by_key, key.pid, key.tid, position)) {
            return false;
        }
    }
    task *found = (task *)ct_buffer_items(&reader->tasks) + position;
    found->command = ct_intern(found->recorder, header->command);
    reader->current.recorder = found->recorder;
    reader->current.task = position;
    return true;
}

static ct_status begin_sample(perf_reader *reader, const ct_perf_header *header,
                              const ct_line *line)
{
    sample *current = &reader->current;
    *current =
        (sample){.period = header->has_period ? header->period : 1, .last_line = line->number};
    reader->frames.size = 0;
    if (!enter_task(reader, header)) {
        return ct_importer_fail_memory(reader->importer);
    }
    current->event = find_event(reader, header);
    ct_perf_frame frame;
    current->has_own_frame = ct_perf_parse_own_frame(header, &frame);
    if (current->event == CT_MAP_ABSENT || (current->has_own_frame && !add_frame(reader, &frame))) {
        return ct_importer_fail_memory(reader->importer);
    }
    return current->recorder->is_stopped
               ? ct_builder_status(reader->importer->builder, reader->importer->error)
               : CT_OK;
}

/* ---- Lines ----------------------------------------------------------------------------------- */

/* A command's name may begin as a comment does. The lines of -F srccode begin "|12". */
static bool is_comment(ct_string line)
{
    ct_perf_header header;
    if (line.data[0] == '#' && (line.size == 1 || line.data[1] == ' ')) {
        return !ct_perf_parse_header(line, &header) ||
               !(header.has_time || (header.has_period && header.event.size > 0));
    }
    return line.size > 1 && line.data[0] == '|' && ct_is_digit(line.data[1]);
}

static bool is_full(const ct_perf_header *header)
{
    return header->has_time || header->event.size > 0;
}

/* One that has lost its indentation. */
static bool is_bare_frame(ct_string line)
{
    ct_perf_frame frame;
    return ct_perf_parse_frame(line, &frame) && frame.has_module;
}

/* Frames begin with a tab, unless an editor has been over the file. */
static bool is_header(const perf_reader *reader, const ct_line *line, ct_perf_header *header)
{
    ct_string whole = {line->indent.data, line->indent.size + line->text.size};
    if (whole.data[0] == '\t' || !ct_perf_parse_header(whole, header)) {
        return false;
    }
    bool is_after_blank = !reader->current.recorder || reader->current.last_line + 1 < line->number;
    return is_full(header) || (is_after_blank && !reader->has_full_headers);
}

static ct_status read_header(perf_reader *reader, const ct_perf_header *header, const ct_line *line)
{
    const sample *ended = &reader->current;
    reader->has_blank_lines |= ended->recorder && ended->last_line + 1 < line->number;
    ct_status status = end_sample(reader);
    if (ct_string_starts_with(header->event, ct_str("PERF_RECORD_LOST"))) {
        ct_note_incident(&reader->overruns, line->number, line->offset);
    }
    if (status != CT_OK || ct_string_starts_with(header->event, ct_str("PERF_RECORD_"))) {
        return status;
    }
    return begin_sample(reader, header, line);
}

/* The first line of a stack replaces any frame that the header had. */
static void begin_stack_line(perf_reader *reader, const ct_line *line)
{
    sample *current = &reader->current;
    reader->frames.size = current->has_own_frame ? 0 : reader->frames.size;
    current->has_own_frame = false;
    current->last_line = line->number;
}

static ct_status read_any_line(perf_reader *reader, const ct_line *line)
{
    sample *current = &reader->current;
    ct_perf_header header;
    ct_perf_frame frame;
    /* Callers come last, so what is left of a stack would hang from the wrong root. */
    if (line->is_cut || (!line->is_ended && line->text.data[line->text.size - 1] != ')')) {
        bool is_in_stack = line->indent.size > 0 || current->last_line + 1 == line->number;
        current->recorder = is_in_stack && !current->has_own_frame ? NULL : current->recorder;
        ct_note_incident(&reader->cut, line->number, line->offset);
        return CT_OK;
    }
    if (is_comment(line->text) || ct_string_starts_with(line->text, ct_str("PERF_RECORD_"))) {
        return CT_OK;
    }
    if (ct_string_is(line->indent, " ") && ct_perf_without_notes(line->text).size == 0) {
        return CT_OK;
    }
    if (is_header(reader, line, &header)) {
        return read_header(reader, &header, line);
    }
    /* The frames that follow a damaged header are not this sample's. */
    if (line->indent.size == 0 &&
        !(current->last_line + 1 == line->number && is_bare_frame(line->text))) {
        ct_note_incident(&reader->damaged, line->number, line->offset);
        return end_sample(reader);
    }
    if (current->recorder && ct_string_is(line->indent, "  ")) { /* a source line */
        current->last_line = line->number;
        return CT_OK;
    }
    if (!current->recorder || !ct_perf_parse_frame(line->text, &frame)) {
        ct_note_incident(&reader->damaged, line->number, line->offset);
        return CT_OK;
    }
    begin_stack_line(reader, line);
    return add_frame(reader, &frame) ? CT_OK : ct_importer_fail_memory(reader->importer);
}

static const ct_frame *find_known_line(const perf_reader *reader, ct_string text, uint64_t hash)
{
    size_t position = ct_map_get(&reader->line_by_hash, hash, text.size);
    if (position == CT_MAP_ABSENT) {
        return NULL;
    }
    const known_line *known = (known_line *)ct_buffer_items(&reader->known_lines) + position;
    bool is_same = memcmp(reader->known_text.data + known->text_at, text.data, text.size) == 0;
    return is_same ? &known->frame : NULL;
}

/* Remembers that the text gave the latest frame. */
static bool remember_line(perf_reader *reader, ct_string text, uint64_t hash)
{
    if (reader->known_text.size > MOST_KNOWN_SIZE) {
        reader->known_lines.size = 0;
        reader->known_text.size = 0;
        ct_map_clear(&reader->line_by_hash);
    }
    const ct_frame *frame = ct_buffer_last(&reader->frames, sizeof *frame);
    known_line known = {*frame, reader->known_text.size};
    size_t position = reader->known_lines.size / sizeof known;
    return ct_buffer_append(&reader->known_text, text.data, text.size) &&
           ct_buffer_append(&reader->known_lines, &known, sizeof known) &&
           ct_map_put(&reader->line_by_hash, hash, text.size, position);
}

/* Within a sample, what a whole line after a tab means depends on nothing but its text. */
static ct_status read_line(void *context, const ct_line *line)
{
    perf_reader *reader = context;
    if (!reader->current.recorder || !line->is_ended || line->indent.data[0] != '\t') {
        return read_any_line(reader, line);
    }
    uint64_t hash = ct_hash_string(line->text, reader->seed);
    const ct_frame *known = find_known_line(reader, line->text, hash);
    if (known) {
        begin_stack_line(reader, line);
        bool is_added = ct_buffer_append(&reader->frames, known, sizeof *known);
        return is_added ? CT_OK : ct_importer_fail_memory(reader->importer);
    }
    ct_status status = read_any_line(reader, line);
    bool was_frame = status == CT_OK && reader->current.last_line == line->number;
    if (was_frame && !remember_line(reader, line->text, hash)) {
        return ct_importer_fail_memory(reader->importer);
    }
    return status;
}

/* ---- The profile ----------------------------------------------------------------------------- */

static ct_string unit_of(const event *counted, ct_string column)
{
    ct_string bare = ct_perf_bare_event(column);
    if (!counted->has_periods) {
        return ct_str(SAMPLES);
    }
    return ct_string_is(bare, "cpu-clock") || ct_string_is(bare, "task-clock") ? ct_str("ns")
                                                                               : bare;
}

/* `chosen` is an event, or else their count: the number of the first one's samples then weighs. */
static void record_sums(const perf_reader *reader, size_t chosen, size_t count)
{
    const event *events = ct_buffer_items(&reader->events);
    const stack_sum *sums = ct_buffer_items(&reader->sums);
    for (size_t i = 0; i < reader->sums.size / sizeof *sums; i++) {
        const stack_sum *sum = &sums[i];
        ct_raw_arg arg = {events[sum->event].column, CT_U64, sum->periods};
        if (sum->event == chosen) {
            ct_add_self_weight(sum->recorder, sum->path, sum->periods);
            arg = (ct_raw_arg){ct_intern(sum->recorder, ct_str(SAMPLES)), CT_U64, sum->samples};
        } else if (chosen == count && sum->event == 0) {
            ct_add_self_weight(sum->recorder, sum->path, sum->samples);
        }
        ct_append_path_arg(sum->recorder, sum->path, arg);
    }
}

/* `columns` has room for the events and the count of samples. */
static ct_status describe_events(const perf_reader *reader, ct_string *columns, size_t count)
{
    const ct_importer *importer = reader->importer;
    const event *events = ct_buffer_items(&reader->events);
    for (size_t i = 0; i < count; i++) {
        columns[i] = ct_builder_text(importer->builder, events[i].column);
    }
    columns[count] = ct_str(SAMPLES);
    size_t chosen = 0;
    ct_status status = ct_importer_choose_weight(importer, columns, count + 1, &chosen);
    if (status != CT_OK) {
        return status;
    }
    ct_measure measure = {.is_profile = true, .unit = ct_str(SAMPLES)};
    for (size_t i = 0; i < count; i++) {
        if (i == chosen) {
            measure.unit = unit_of(&events[i], columns[i]);
        } else {
            ct_importer_set_arg_unit(importer, columns[i], unit_of(&events[i], columns[i]));
        }
    }
    ct_builder_set_measure(importer->builder, &measure);
    if (count > 1 && !importer->options->weight) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "the weights are those of '%.100s', the first of %zu events; --weight picks "
                "another, such as '%.100s'",
                columns[0].data, count, columns[1].data);
    }
    record_sums(reader, chosen, count);
    return CT_OK;
}

/* perf ends every stack with a blank line. An editor may have removed the last, so a stack that has
 * come as far as a known root counts as whole. */
static bool ends_inside_stack(const perf_reader *reader, uint64_t line_count)
{
    const sample *last = &reader->current;
    if (!last->recorder || last->has_own_frame || !reader->has_blank_lines ||
        last->last_line < line_count) {
        return false;
    }
    const ct_frame *root =
        reader->frames.size > 0 ? ct_buffer_last(&reader->frames, sizeof *root) : NULL;
    return !root || ct_map_get(&reader->roots, root->name, 0) == CT_MAP_ABSENT;
}

static ct_status end_reading(perf_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const task *tasks = ct_buffer_items(&reader->tasks);
    for (size_t i = 0; i < reader->tasks.size / sizeof *tasks; i++) {
        if (tasks[i].command != CT_NAME_EMPTY) {
            ct_string name = ct_builder_text(importer->builder, tasks[i].command);
            ct_recorder_add_metadata(tasks[i].recorder, CT_KEY_THREAD_NAME, ct_string_value(name));
        }
    }
    size_t count = reader->events.size / sizeof(event);
    if (count == 0 && reader->damaged.count > 0) {
        return ct_fail(importer->error, CT_ERR_FORMAT, 0,
                       "no sample has a header that calltree can read; run `perf script` without "
                       "-F, or with the field time or event");
    }
    reader->text.size = 0;
    ct_string *columns = ct_buffer_push(&reader->text, (count + 1) * sizeof *columns);
    ct_status status = columns ? describe_events(reader, columns, count)
                               : ct_importer_fail_memory(reader->importer);
    ct_importer_mention(importer, &reader->overruns, "perf lost samples in", "place", "places");
    if (status == CT_OK) {
        status = ct_importer_lose(importer, &reader->damaged, "damaged line", "damaged lines");
    }
    if (status != CT_OK || reader->cut.count == 0) {
        return status;
    }
    return ct_importer_damage(importer, CT_ERR_TRUNCATED, reader->cut.offset,
                              "%s 1 sample that is cut short, at line %" PRIu64,
                              importer->options->strict ? "found" : "skipped", reader->cut.line);
}

/* ---- Files ----------------------------------------------------------------------------------- */

/* Whether a frame has what neither prose nor a table would. */
static bool is_sure_frame(const ct_perf_frame *frame)
{
    return frame->has_module || (frame->address.size > 4 && frame->symbol.size > 0);
}

/* perf begins the lines of a stack with a tab and a padded address. */
static bool is_sure_stack(ct_string whole, bool is_after_header)
{
    ct_perf_frame frame;
    if (!ct_perf_parse_frame(ct_trimmed_line(whole), &frame)) {
        return false;
    }
    bool is_padded = whole.data[0] == '\t' && ct_perf_find_frame(whole).data == frame.address.data;
    return is_after_header ? is_padded || is_sure_frame(&frame)
                           : is_padded && is_sure_frame(&frame);
}

/* A log's lines may have a time and a word with a colon too. */
static bool is_sure_header(const ct_perf_header *header)
{
    ct_perf_frame frame;
    bool is_tracepoint = header->has_time && memchr(header->event.data, ':', header->event.size);
    bool has_task = header->command.size > 0 || header->thread.tid != 0;
    if (!has_task && ct_perf_find_frame(header->rest).size == 0) {
        return false;
    }
    return is_tracepoint || (ct_perf_parse_own_frame(header, &frame) && is_sure_frame(&frame) &&
                             (frame.has_module || header->has_period || header->has_time));
}

typedef struct survey {
    size_t samples;
    size_t others;
    bool has_full_headers;
} survey;

static survey survey_head(ct_string rest)
{
    char ending = ct_line_ending(rest);
    survey seen = {.samples = ct_string_starts_with(rest, ct_str("# ========\n# captured on"))};
    bool is_after_header = false;
    while (rest.size > 0) {
        ct_string whole;
        ct_take_until(&rest, ending, &whole);
        ct_string line = ct_trimmed_line(whole);
        if (line.size == 0 || is_comment(line)) {
            continue;
        }
        ct_perf_header header;
        bool is_indented = ct_is_blank(whole.data[0]);
        bool has_header =
            whole.data[0] != '\t' && ct_perf_parse_header(ct_without_final_blanks(whole), &header);
        if (has_header) {
            seen.samples += is_sure_header(&header);
            seen.has_full_headers |= is_full(&header);
        } else if (is_indented || is_bare_frame(line)) {
            seen.samples += is_sure_stack(whole, is_after_header);
        } else {
            seen.others++;
        }
        is_after_header = has_header;
    }
    return seen;
}

static ct_status probe_perf(ct_importer *importer)
{
    survey seen = survey_head(importer->head);
    return seen.samples > seen.others / 4 && ct_looks_like_text(importer->head) ? CT_OK
                                                                                : CT_ERR_FORMAT;
}

static ct_status read_perf(ct_importer *importer)
{
    ct_heap *heap = importer->heap;
    perf_reader reader = {
        .importer = importer,
        .events.heap = heap,
        .event_by_name.heap = heap,
        .sums.heap = heap,
        .sum_by_place.heap = heap,
        .roots.heap = heap,
        .has_full_headers = survey_head(importer->head).has_full_headers,
        .tasks.heap = heap,
        .task_by_key.heap = heap,
        .frames.heap = heap,
        .text.heap = heap,
        .known_lines.heap = heap,
        .known_text.heap = heap,
        .line_by_hash.heap = heap,
        .seed = ct_hash_seed(importer),
    };
    uint64_t line_count = 0;
    ct_status status = ct_read_lines(importer, read_line, &reader, &line_count);
    if (ends_inside_stack(&reader, line_count)) {
        reader.current.recorder = NULL;
        ct_note_incident(&reader.cut, reader.current.last_line, 0);
    }
    status = status == CT_OK ? end_sample(&reader) : status;
    status = status == CT_OK ? end_reading(&reader) : status;
    importer->may_be_empty = reader.damaged.count + reader.cut.count == 0;
    ct_buffer_free(&reader.events);
    ct_map_free(&reader.event_by_name);
    ct_buffer_free(&reader.sums);
    ct_map_free(&reader.sum_by_place);
    ct_map_free(&reader.roots);
    ct_buffer_free(&reader.tasks);
    ct_map_free(&reader.task_by_key);
    ct_buffer_free(&reader.frames);
    ct_buffer_free(&reader.text);
    ct_buffer_free(&reader.known_lines);
    ct_buffer_free(&reader.known_text);
    ct_map_free(&reader.line_by_hash);
    return status;
}

const ct_format_row ct_perf_format = {
    .about = {"perf", "the output of perf script", "", true, false, NULL, 0},
    .probe = probe_perf,
    .read = read_perf,
    .is_text = true,
    .is_stream = true,
};
