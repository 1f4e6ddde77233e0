/* Reads the text of Linux's `perf script` into a profile, a tree with one node for each call path.
 * A *sample* is a *header* line and then a line for each *frame* of the call stack, innermost
 * first:
 *
 *     dd 29776 666709.771979:   10101010 cpu-clock:
 *               414b3b fsnotify+0x1b ([kernel.kallsyms])
 *               4005b1 main+0x20 (/bin/dd)
 *
 * The header names a thread, the *event* that perf counted (cpu-clock), and the *period*
 * (10101010), which is how many such events the sample stands for. syntax.c parses the single
 * lines.
 *
 * A file may mix several events. Each is a *column* of numbers, and so is the count of samples.
 * The user picks one column to give the nodes' durations, or *weights*, and the others become
 * *args* (keys and values on a node). The choice needs all events to be known. So each stack first
 * goes with no weight to its thread's recorder, which builds the tree and numbers its *paths*. The
 * periods are summed here by path and event, and recorded at the end. */
#include "convert/formats/formats.h"
#include "convert/formats/perf/perf.h"
#include "convert/import/importer.h"
#include "core/record/stacks.h"
#include "text/guess.h"

#include <inttypes.h>

#define SAMPLES "samples"

enum {
    MOST_REMEMBERED_BYTES = 1 << 20 /* `known_lines` is emptied when it grows beyond this */
};

typedef struct event {
    ct_name name;   /* with its modifiers, as in "cycles:u" */
    ct_name column; /* what the user calls it, and the key of its arg */
    bool has_periods;
} event;

/* The samples of one event with one stack. */
typedef struct stack_sum {
    ct_recorder *recorder;
    uint32_t path;
    uint32_t event;
    uint64_t periods;
    uint64_t samples;
} stack_sum;

typedef struct sampled_thread {
    ct_recorder *recorder;
    ct_name command; /* the latest, since exec() changes it */
} sampled_thread;

/* The sample whose frames are being read. */
typedef struct sample {
    ct_recorder *recorder; /* NULL between samples */
    uint32_t event;
    uint64_t period;
    uint64_t last_line; /* the number of the latest line that belongs to the sample */
    bool has_own_frame; /* its only frame so far came from the header line */

    /* Names are numbered in the order in which they are first seen. So a name with this number or
     * a higher one occurs in no earlier sample. */
    ct_name first_new_name;
} sample;

typedef struct perf_reader {
    ct_importer *importer;
    bool has_full_headers; /* headers have a time or an event, so "foo 12" is not one */
    bool has_blank_lines;  /* a blank line has been seen between two samples */
    sample current;
    CT_ARRAY(ct_frame) frames; /* of that sample, innermost first */
    ct_buffer text;            /* for putting a name together */

    CT_ARRAY(event) events;
    ct_map event_by_name;
    CT_ARRAY(sampled_thread) threads;
    ct_map thread_by_key;
    CT_ARRAY(stack_sum) sums;
    ct_map sum_by_path;
    ct_map roots; /* a set of the names of the outermost frames so far */

    /* Samples hit the same few addresses again and again, so each line is parsed only once. */
    ct_string_table known_lines;
    CT_ARRAY(ct_frame) known_frames; /* by the line's id; with no name if the line is no frame */

    ct_incidents damaged;  /* lines that could not be parsed */
    ct_incidents overruns; /* places where perf says that it lost samples */
    ct_incidents cut;      /* the sample in which the file ends early */
} perf_reader;

/* ---- Samples --------------------------------------------------------------------------------- */

/* A frame with no symbol is named by its module, as in "[libc.so.6]". */
static ct_frame frame_of(perf_reader *reader, const ct_perf_frame *parsed)
{
    ct_string name = parsed->symbol;
    if (name.size == 0) {
        name = parsed->module.size > 0 ? parsed->module : ct_str("[unknown]");
    }
    if (parsed->symbol.size == 0 && name.data[0] != '[') {
        ct_join_texts(&reader->text, ct_str("["), "", name);
        ct_buffer_append(&reader->text, "]", 1);
        name = ct_text_in(&reader->text);
    }
    ct_frame frame = {.name = ct_intern(reader->current.recorder, name)};
    frame.category = ct_intern(reader->current.recorder, parsed->module);
    return frame;
}

/* A processor with several kinds of core has an event for each, such as "cpu_atom/cycles/P". All of
 * them add to one event, "cycles:P". */
static ct_string name_of_event(perf_reader *reader, ct_string printed)
{
    ct_string rest = printed;
    ct_string name;
    bool is_of_core = ct_take_prefix(&rest, "cpu_") || ct_take_prefix(&rest, "armv") ||
                      ct_take_prefix(&rest, "apple_");
    if (is_of_core && ct_take_until(&rest, '/', &name) && ct_take_until(&rest, '/', &name) &&
        name.size > 0) {
        (void)ct_take_prefix(&rest, ":");
        return ct_join_texts(&reader->text, name, rest.size > 0 ? ":" : "", rest);
    }
    return printed.size > 0 ? printed : ct_str("events");
}

static bool begin_sample(perf_reader *reader, const ct_perf_header *header, uint64_t line)
{
    const ct_importer *importer = reader->importer;
    ct_heap *heap = importer->heap;
    ct_thread_key key = header->thread;
    sampled_thread *thread =
        CT_FIND_OR_ADD(heap, &reader->threads, &reader->thread_by_key, key.pid, key.tid);
    if (!thread) {
        return false;
    }
    if (!thread->recorder) {
        thread->recorder = ct_builder_recorder(importer->builder, key);
    }
    thread->command = ct_intern(thread->recorder, header->command);
    ct_name name = ct_intern(thread->recorder, name_of_event(reader, header->event));
    event *counted = CT_FIND_OR_ADD(heap, &reader->events, &reader->event_by_name, name, 0);
    if (!counted || !ct_importer_is_ok(importer)) {
        return false;
    }
    if (counted->name == CT_NAME_EMPTY) {
        *counted = (event){.name = name, .has_periods = header->has_period};
    }
    ct_perf_frame frame;
    reader->frames.count = 0;
    reader->current = (sample){
        .recorder = thread->recorder,
        .event = (uint32_t)(counted - reader->events.items),
        .period = header->has_period ? header->period : 1,
        .last_line = line,
        .has_own_frame = ct_perf_parse_own_frame(header, &frame),
        .first_new_name = ct_string_table_count(&importer->builder->strings),
    };
    return !reader->current.has_own_frame ||
           CT_APPEND(heap, &reader->frames, frame_of(reader, &frame));
}

/* Records the current sample's stack, and adds its period to the sum for that stack and event.
 * Does nothing if no sample is being read. */
static bool end_sample(perf_reader *reader)
{
    sample ended = reader->current;
    if (!ended.recorder) {
        return true;
    }
    reader->current.recorder = NULL;
    ct_frame *frames = reader->frames.items;
    size_t depth = reader->frames.count;
    for (size_t i = 0; i < depth / 2; i++) { /* the recorder takes the root first */
        ct_frame inner = frames[i];
        frames[i] = frames[depth - 1 - i];
        frames[depth - 1 - i] = inner;
    }
    ct_add_stack(ended.recorder, frames, depth, 0);

    ct_heap *heap = reader->importer->heap;
    uint32_t path = ct_latest_path(ended.recorder);
    stack_sum *sum = CT_FIND_OR_ADD(heap, &reader->sums, &reader->sum_by_path,
                                    (uintptr_t)ended.recorder, (uint64_t)ended.event << 32 | path);
    /* The first time that a stack is seen, its root is noted for end_last_sample(). */
    if (!sum ||
        (sum->samples == 0 && depth > 0 && !ct_map_set(heap, &reader->roots, frames->name, 0, 0))) {
        return false;
    }
    *sum = (stack_sum){ended.recorder, path, ended.event, sum->periods + ended.period,
                       sum->samples + 1};
    /* The sum is less than the period only if it has wrapped around. */
    return sum->periods >= ended.period ||
           ct_scope_fail(reader->importer->scope, CT_ERR_LIMIT, 0,
                         "the periods add up to more than 64 bits hold");
}

/* ---- Lines ----------------------------------------------------------------------------------- */

/* Gives the frame for a line of a stack, from the cache `known_lines` if it is there. The frame
 * has no name if the line is something else, or after a failure. */
static ct_frame frame_of_line(perf_reader *reader, ct_string text)
{
    ct_heap *heap = reader->importer->heap;
    if (reader->known_lines.encoded_size > MOST_REMEMBERED_BYTES) {
        ct_string_table_free(&reader->known_lines);
        ct_string_table_init(&reader->known_lines, heap);
        reader->known_frames.count = 0;
    }
    /* The table numbers its texts from 0, so a new line's id is the next index in
     * `known_frames`. */
    const ct_interned *known = NULL;
    if (ct_string_table_intern(&reader->known_lines, text, &known, NULL) == CT_OK &&
        known->id < reader->known_frames.count) {
        return reader->known_frames.items[known->id];
    }
    ct_perf_frame parsed;
    ct_frame frame = ct_perf_parse_frame(text, &parsed) ? frame_of(reader, &parsed) : (ct_frame){0};
    return known && CT_APPEND(heap, &reader->known_frames, frame) ? frame : (ct_frame){0};
}

static bool read_frame(perf_reader *reader, const ct_line *line)
{
    sample *current = &reader->current;
    ct_frame frame = current->recorder ? frame_of_line(reader, line->text) : (ct_frame){0};
    if (frame.name == CT_NAME_EMPTY) {
        ct_note_incident(&reader->damaged, line->number, line->offset);
        return ct_importer_is_ok(reader->importer);
    }
    /* The sample has a stack after all, which replaces the frame from its header. */
    reader->frames.count = current->has_own_frame ? 0 : reader->frames.count;
    current->has_own_frame = false;
    current->last_line = line->number;
    return CT_APPEND(reader->importer->heap, &reader->frames, frame);
}

/* Ends the current sample and begins the next. But a header whose event begins with PERF_RECORD_
 * begins no sample: it reports something else, such as a library being mapped. */
static bool read_header(perf_reader *reader, const ct_perf_header *header, const ct_line *line)
{
    if (ct_string_starts_with(header->event, ct_str("PERF_RECORD_LOST"))) {
        ct_note_incident(&reader->overruns, line->number, line->offset);
    }
    return end_sample(reader) && (ct_string_starts_with(header->event, ct_str("PERF_RECORD_")) ||
                                  begin_sample(reader, header, line->number));
}

/* Decides what a line is, mostly by its indent. perf indents a frame by a tab, a frame's source
 * location by two spaces, and notes (such as registers) by one. But a header may be indented by
 * spaces too, and an editor may have changed the tabs. Blank lines never come here, and show only
 * as a gap in the line numbers. */
static bool read_line(void *context, const ct_line *line)
{
    perf_reader *reader = context;
    sample *current = &reader->current;
    bool is_adjacent = current->last_line + 1 == line->number; /* it directly follows the sample */
    if (line->is_cut || (!line->is_ended && line->text.data[line->text.size - 1] != ')')) {
        /* The file ends inside this line. (A last line with no newline counts as whole if it ends
         * in its module's parenthesis.) Callers come last, so what is left of a cut stack would
         * hang from the wrong root. Setting the recorder to NULL drops that sample. */
        bool is_in_stack = line->indent.size > 0 || is_adjacent;
        current->recorder = is_in_stack && !current->has_own_frame ? NULL : current->recorder;
        ct_note_incident(&reader->cut, line->number, line->offset);
        return true;
    }
    if (ct_perf_is_comment(line->text) ||
        ct_string_starts_with(line->text, ct_str("PERF_RECORD_")) ||
        (ct_string_is(line->indent, " ") && ct_perf_without_notes(line->text).size == 0)) {
        return true;
    }
    ct_perf_header header;
    ct_string whole = {line->indent.data, line->indent.size + line->text.size};
    /* A header with no time and no event, such as "dd 29776", is believed only if the file has no
     * fuller headers, and the line does not directly follow a sample. */
    if (whole.data[0] != '\t' && ct_perf_parse_header(whole, &header) &&
        (ct_perf_is_full(&header) ||
         (!reader->has_full_headers && !(current->recorder && is_adjacent)))) {
        reader->has_blank_lines |= current->recorder && !is_adjacent;
        return read_header(reader, &header, line);
    }
    ct_perf_frame frame;
    /* A line with no indent passes for a frame only if it follows the sample and names a module. */
    if (line->indent.size == 0 &&
        !(is_adjacent && ct_perf_parse_frame(line->text, &frame) && frame.has_module)) {
        /* This may be a damaged header, so the frames that follow are not the current sample's. */
        ct_note_incident(&reader->damaged, line->number, line->offset);
        return end_sample(reader);
    }
    if (current->recorder && ct_string_is(line->indent, "  ")) { /* a source location */
        current->last_line = line->number;
        return true;
    }
    return read_frame(reader, line);
}

/* Ends the sample that is open at the end of the file, or drops it if its stack seems cut short.
 *
 * perf ends every stack with a blank line. If the last stack has none, either the file was cut or
 * an editor has trimmed it. The stack's outermost frame tells which. If that was the root of an
 * earlier stack, the stack is whole. If the name occurred earlier but never as a root, its callers
 * have been cut off. If the name is new there is no telling, and the sample is kept with a
 * warning. */
static bool end_last_sample(perf_reader *reader, uint64_t line_count)
{
    sample *last = &reader->current;
    ct_name root = reader->frames.count > 0 ? CT_LAST(&reader->frames)->name : CT_NAME_EMPTY;
    if (!last->recorder || last->has_own_frame || !reader->has_blank_lines ||
        last->last_line < line_count || ct_map_get(&reader->roots, root, 0) != CT_MAP_ABSENT) {
        return end_sample(reader);
    }
    if (root < last->first_new_name) {
        ct_note_incident(&reader->cut, last->last_line, 0);
        return true;
    }
    ct_importer_mention(reader->importer, &(ct_incidents){1, last->last_line, 0}, "kept",
                        "last stack that has no blank line after it and may be cut", "");
    return end_sample(reader);
}

/* ---- The profile ----------------------------------------------------------------------------- */

/* Returns the names of the columns: one for each event, and last "samples". Also sets each event's
 * `column`. An event loses its modifiers, so that "cycles:u" is called "cycles", unless two events
 * would then have one name. Returns NULL after a failure. */
static ct_string *name_columns(perf_reader *reader)
{
    const ct_importer *importer = reader->importer;
    event *events = reader->events.items;
    size_t count = reader->events.count;
    ct_string *columns = ct_scope_allocate(importer->scope, count + 1, sizeof *columns);
    ct_map event_by_bare_name = {0};
    for (size_t i = 0; columns && i < count; i++) {
        ct_string name = ct_builder_text(importer->builder, events[i].name);
        ct_string bare = ct_perf_bare_event(name);
        ct_name bare_name = ct_shared_name(importer->builder, bare);
        size_t namesake = ct_map_get(&event_by_bare_name, bare_name, 0);
        events[i].column = namesake == CT_MAP_ABSENT ? bare_name : events[i].name;
        columns[i] = ct_builder_text(importer->builder, events[i].column);
        if (namesake != CT_MAP_ABSENT) {
            events[namesake].column = events[namesake].name;
            columns[namesake] = ct_builder_text(importer->builder, events[namesake].name);
        }
        ct_map_set(importer->heap, &event_by_bare_name, bare_name, 0, i);
    }
    if (columns) {
        columns[count] = ct_str(SAMPLES);
    }
    return columns;
}

static ct_string unit_of(const event *counted, ct_string column)
{
    ct_string bare = ct_perf_bare_event(column);
    if (!counted->has_periods) {
        return ct_str(SAMPLES);
    }
    return ct_string_is(bare, "cpu-clock") || ct_string_is(bare, "task-clock") ? ct_str("ns")
                                                                               : bare;
}

/* Puts the sums into the tree. `chosen` is the index of the column that gives the weights.
 *
 * If that is an event, its periods become weights and its count of samples becomes an arg. If it
 * is the last column, "samples", the first event's count of samples becomes the weight. Periods
 * that do not become weights become an arg, named after their event. */
static void record_sums(const perf_reader *reader, size_t chosen)
{
    for (size_t i = 0; i < reader->sums.count; i++) {
        const stack_sum *sum = &reader->sums.items[i];
        ct_raw_arg arg = {reader->events.items[sum->event].column, CT_U64, sum->periods};
        if (sum->event == chosen) {
            ct_add_self_weight(sum->recorder, sum->path, sum->periods);
            arg = (ct_raw_arg){ct_intern(sum->recorder, ct_str(SAMPLES)), CT_U64, sum->samples};
        } else if (chosen == reader->events.count && sum->event == 0) {
            ct_add_self_weight(sum->recorder, sum->path, sum->samples);
        }
        ct_append_path_arg(sum->recorder, sum->path, arg);
    }
}

static bool record_profile(perf_reader *reader)
{
    const ct_importer *importer = reader->importer;
    size_t count = reader->events.count;
    if (count == 0 && reader->damaged.count > 0) {
        return ct_scope_fail(importer->scope, CT_ERR_FORMAT, 0,
                             "no sample has a header that calltree can read; run `perf script` "
                             "without -F, or with the field time or event");
    }
    for (size_t i = 0; i < reader->threads.count; i++) {
        const sampled_thread *thread = &reader->threads.items[i];
        ct_string name = ct_builder_text(importer->builder, thread->command);
        if (name.size > 0) {
            ct_recorder_add_metadata(thread->recorder, CT_KEY_THREAD_NAME, ct_string_value(name));
        }
    }
    const ct_string *columns = name_columns(reader);
    size_t chosen = 0;
    if (!columns || !ct_importer_choose_weight(importer, columns, count + 1, &chosen)) {
        return false;
    }
    ct_measure measure = {.is_profile = true, .unit = ct_str(SAMPLES)};
    for (size_t i = 0; i < count; i++) {
        ct_string unit = unit_of(&reader->events.items[i], columns[i]);
        if (i == chosen) {
            measure.unit = unit;
        } else {
            ct_importer_set_arg_unit(importer, columns[i], unit);
        }
    }
    ct_builder_set_measure(importer->builder, &measure);
    if (count > 1 && !importer->options->weight) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "the weights are those of '%.100s', the first of %zu events; --weight picks "
                "another, such as '%.100s'",
                columns[0].data, count, columns[1].data);
    }
    record_sums(reader, chosen);
    return true;
}

static void report_losses(const perf_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_importer_mention(importer, &reader->overruns, "perf lost samples in", "place", "places");
    ct_importer_report_incidents(importer, &reader->damaged, "skipped", "damaged line",
                                 "damaged lines");
    if (reader->cut.count > 0) {
        ct_importer_report_damage(importer, CT_ERR_TRUNCATED, reader->cut.offset,
                                  "%s 1 sample that is cut short, at line %" PRIu64,
                                  importer->options->strict ? "found" : "skipped",
                                  reader->cut.line);
    }
}

static void read_perf(ct_importer *importer)
{
    perf_reader reader = {
        .importer = importer,
        .has_full_headers = ct_perf_examine(importer->head).has_full_headers,
        .text.heap = importer->heap,
    };
    ct_string_table_init(&reader.known_lines, importer->heap);
    uint64_t line_count = 0;
    if (ct_read_lines(importer, read_line, &reader, &line_count) &&
        end_last_sample(&reader, line_count) && record_profile(&reader)) {
        report_losses(&reader);
    }
    /* The caller refuses a tree with no calls unless this is set. */
    importer->may_be_empty = reader.damaged.count + reader.cut.count == 0;
}

/* Says whether the first bytes of an input, its `head`, are perf's text. One line that only perf
 * would print outweighs about four lines of other text. */
static ct_status probe_perf(ct_importer *importer)
{
    ct_perf_evidence seen = ct_perf_examine(importer->head);
    bool is_likely = seen.sure_lines > seen.other_lines / 4 && ct_looks_like_text(importer->head);
    return is_likely ? CT_OK : CT_ERR_FORMAT;
}

const ct_format_row ct_perf_format = {
    .about = {"perf", "the output of perf script", "", .can_import = true},
    .probe = probe_perf,
    .read = read_perf,
    .is_text = true,
    .is_stream = true,
};
