/* Importing. One event weighs; the others, and the count of its samples, become args that hold each
 * node's self value. */
#include "base/error.h"
#include "base/hash.h"
#include "convert/formats/perf/perf.h"
#include "convert/import/importer.h"
#include "record/recorder.h"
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
    ct_name column;
    bool has_periods;
} event;

typedef struct task {
    ct_recorder *recorder;
    ct_name command; /* the latest, since exec() changes it */
} task;

/* The sample whose frames are being read. */
typedef struct sample {
    ct_recorder *recorder; /* NULL between samples */
    size_t event;
    uint64_t period;
    uint64_t last_line;
    bool has_own_frame; /* from its header; a stack replaces it */
} sample;

typedef struct perf_reader {
    const ct_importer *importer;
    ct_buffer events;
    ct_map event_by_name;
    ct_map event_by_column;
    size_t weighing_event; /* CT_MAP_ABSENT until it has been met */
    bool weighs_samples;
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

static void end_sample(perf_reader *reader)
{
    sample *current = &reader->current;
    ct_frame *frames = ct_buffer_items(&reader->frames);
    size_t depth = reader->frames.size / sizeof *frames;
    if (!current->recorder) {
        return;
    }
    for (size_t i = 0; i < depth / 2; i++) {
        ct_frame inner = frames[i];
        frames[i] = frames[depth - 1 - i];
        frames[depth - 1 - i] = inner;
    }
    bool is_chosen = current->event == reader->weighing_event;
    uint64_t weight = reader->weighs_samples ? 1 : current->period;
    ct_add_stack(current->recorder, frames, depth, is_chosen ? weight : 0);
    if (is_chosen && !reader->weighs_samples) {
        ct_add_named_arg(current->recorder, SAMPLES, ct_u64_value(1));
    } else {
        const event *events = ct_buffer_items(&reader->events);
        ct_add_arg(current->recorder, events[current->event].column, ct_u64_value(current->period));
    }
    current->recorder = NULL;
}

/* An event's column has its bare name, unless another has that, as "cycles:u" and "cycles:k" do. */
static size_t find_event(perf_reader *reader, const ct_perf_header *header)
{
    ct_recorder *recorder = reader->current.recorder;
    ct_string text = header->event.size > 0 ? header->event : ct_str("events");
    ct_name name = ct_intern(recorder, text);
    size_t position = ct_map_get(&reader->event_by_name, name, 0);
    if (position != CT_MAP_ABSENT) {
        return position;
    }
    event added = {ct_intern(recorder, ct_perf_bare_event(text)), header->has_period};
    if (ct_map_get(&reader->event_by_column, added.column, 0) != CT_MAP_ABSENT) {
        added.column = name;
    }
    position = reader->events.size / sizeof added;
    const char *wanted = reader->importer->options->weight;
    if (reader->weighing_event == CT_MAP_ABSENT &&
        (!wanted || reader->weighs_samples ||
         ct_string_is(ct_builder_text(reader->importer->builder, added.column), wanted))) {
        reader->weighing_event = position;
    }
    bool is_added = ct_buffer_append(&reader->events, &added, sizeof added) &&
                    ct_map_put(&reader->event_by_name, name, 0, position) &&
                    ct_map_put(&reader->event_by_column, added.column, 0, position);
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
    end_sample(reader);
    if (ct_string_starts_with(header->event, ct_str("PERF_RECORD_LOST"))) {
        ct_note_incident(&reader->overruns, line->number, line->offset);
    }
    if (ct_string_starts_with(header->event, ct_str("PERF_RECORD_"))) {
        return CT_OK;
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
        current->recorder =
            line->indent.size > 0 && !current->has_own_frame ? NULL : current->recorder;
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
    if (line->indent.size == 0) {
        end_sample(reader); /* the frames that follow a damaged header are not this sample's */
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

/* `columns` has room for the events and the count of samples. */
static ct_status describe_events(const perf_reader *reader, ct_string *columns, size_t count)
{
    const ct_importer *importer = reader->importer;
    const event *events = ct_buffer_items(&reader->events);
    ct_measure measure = {.is_profile = true, .unit = ct_str(SAMPLES)};
    size_t chosen = reader->weighs_samples ? count : reader->weighing_event;
    for (size_t i = 0; i < count; i++) {
        columns[i] = ct_builder_text(importer->builder, events[i].column);
        if (i == chosen) {
            measure.unit = unit_of(&events[i], columns[i]);
        } else {
            ct_importer_set_arg_unit(importer, columns[i], unit_of(&events[i], columns[i]));
        }
    }
    columns[count] = ct_str(SAMPLES);
    ct_builder_set_measure(importer->builder, &measure);
    if (count > 1 && !importer->options->weight) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "the weights are those of '%.100s', the first of %zu events; --weight picks "
                "another, such as '%.100s'",
                columns[0].data, count, columns[1].data);
    }
    return ct_importer_choose_weight(importer, columns, count + 1, &chosen);
}

static ct_status end_reading(perf_reader *reader)
{
    const ct_importer *importer = reader->importer;
    end_sample(reader);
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
        } else if (is_indented) {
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
        .event_by_column.heap = heap,
        .weighing_event = CT_MAP_ABSENT,
        .weighs_samples = ct_string_is(ct_str(importer->options->weight), SAMPLES),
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
    ct_status status = ct_read_lines(importer, read_line, &reader);
    if (status == CT_OK) {
        status = end_reading(&reader);
    }
    importer->may_be_empty = reader.damaged.count + reader.cut.count == 0;
    ct_buffer_free(&reader.events);
    ct_map_free(&reader.event_by_name);
    ct_map_free(&reader.event_by_column);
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
