#include "convert/formats/events/events.h"

#include "convert/formats/events/state.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "text/line.h"

#include <inttypes.h>

enum {
    MOST_DECIMAL_COMMAS = 64 /* in one record, which is read again for each */,

    /* Where other threads have matched most records, the window fetches little else. */
    READ_AMONG_MATCHES = 2 << 10
};

static void start_matching_ahead(ct_event_reader *reader)
{
    ct_window *window = &reader->json.window;
    ct_read_ahead_options options = {
        .threads = ct_feed_threads(reader->importer->feed),
        .examine = ct_match_chunk,
        .context = &reader->layouts,
        .notes_size = CT_MATCH_NOTES_SIZE,
    };
    if (options.threads < 2) {
        return;
    }
    if (ct_read_ahead_open(&reader->ahead, window->source, &options, reader->importer->scratch,
                           &window->error) == CT_OK) {
        window->source = reader->ahead;
        window->read_size = READ_AMONG_MATCHES;
        window->largest_read = READ_AMONG_MATCHES;
    }
}

void ct_event_reader_open(ct_event_reader *reader, ct_importer *importer, ct_source *source,
                          ct_names *names, ct_event_options options)
{
    ct_heap *heap = &names->builder->heap;
    *reader = (ct_event_reader){
        .importer = importer,
        .names = names,
        .blank = {.pid = CT_NO_LABEL,
                  .tid = CT_NO_LABEL,
                  .host = CT_NO_LABEL,
                  .home_tid = CT_NO_LABEL,
                  .rank = CT_NO_LABEL},
        .keeps_extras = options.keeps_extras,
        .needs_arg = options.needs_arg,
        .layouts = {.takes_fingerprints = options.takes_fingerprints, .memory.heap = heap},
        .facts.rank = CT_NO_LABEL,
        .seed = ct_hash_seed(reader),
        .args.heap = heap,
        .key.heap = heap,
        .key_ends.heap = heap,
        .text.heap = heap,
        .json_keys.heap = heap,
    };
    ct_importer_open_json(importer, source, &reader->json);
    ct_key_guesser_open(&reader->field_keys, names, ct_classify_field, reader);
    ct_key_guesser_open(&reader->arg_keys, names, ct_classify_arg, reader);
    reader->layouts.longest_record = ct_size_min(reader->json.window.limit, UINT32_MAX);
    reader->match = ct_arena_allocate(&reader->layouts.memory, CT_MOST_MATCH_SIZE);
    if (!reader->match ||
        !ct_buffer_reserve(&reader->args, CT_MOST_LAYOUT_VALUES * sizeof(ct_raw_arg))) {
        ct_names_fail_memory(names);
    } else if (source == importer->source) {
        start_matching_ahead(reader);
    }
}

void ct_event_reader_close(ct_event_reader *reader)
{
    ct_read_ahead_close(reader->ahead);
    ct_arena_free(&reader->layouts.memory);
    ct_json_close(&reader->json);
    ct_buffer_free(&reader->args);
    ct_buffer_free(&reader->key);
    ct_buffer_free(&reader->key_ends);
    ct_buffer_free(&reader->text);
    ct_map_free(&reader->json_keys);
    ct_key_guesser_close(&reader->field_keys);
    ct_key_guesser_close(&reader->arg_keys);
}

/* Goes back to just after the start of a damaged record, whose quotes and brackets may have drawn
 * sound ones in. Until an event is found, only what starts a line counts as more damage. */
static void recover(ct_event_reader *reader, bool starts_line)
{
    ct_json *json = &reader->json;
    if (json->fault == CT_JSON_FAILED) {
        return;
    }
    if (!reader->is_recovering || starts_line) {
        ct_note_event(reader, &reader->damaged);
        reader->cut = (ct_incidents){json->fault == CT_JSON_CUT, reader->line, reader->offset};
    }
    if (json->window.held) {
        json->window.next = json->window.held + 1;
        json->line = reader->line;
    }
    json->fault = CT_JSON_VALID;
    reader->is_recovering = true;
}

/* A writer that heeds its locale prints 2,5 for 2.5, and the 5 then stands where a key is due. This
 * makes such a comma a point, and goes back to the start of the record. */
static bool mend_decimal_comma(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    ct_window *window = &json->window;
    const char *at = window->next;
    if (json->fault != CT_JSON_DAMAGED || !window->held || at - window->held < 2 ||
        !ct_is_digit(at[0]) || at[-1] != ',' || !ct_is_digit(at[-2])) {
        return false;
    }
    window->bytes.data[(const uint8_t *)at - 1 - window->bytes.data] = '.';
    window->next = window->held;
    json->line = reader->line;
    json->fault = CT_JSON_VALID;
    return true;
}

static ct_record_kind read_object(ct_event_reader *reader)
{
    ct_json_token bracket;
    reader->json.depth = reader->is_in_wrapper ? 2 : 0;
    return ct_json_value(&reader->json, &bracket) == CT_JSON_OBJECT ? ct_read_fields(reader)
                                                                    : CT_RECORD_FULL;
}

static void note_if(ct_event_reader *reader, bool has_happened, ct_incidents *incidents)
{
    if (CT_UNLIKELY(has_happened)) {
        ct_note_event(reader, incidents);
    }
}

/* The next byte is `first`. Returns whether it began an event. */
static bool read_record(ct_event_reader *reader, int first)
{
    ct_json *json = &reader->json;
    uint64_t extra_commas = json->extra_commas;
    uint64_t odd_escapes = json->odd_escapes;
    reader->line = json->line;
    reader->offset = ct_window_offset(&json->window);
    reader->record_count++;
    bool starts_line = reader->offset == json->line_offset;
    json->window.held = json->window.next;

    ct_record_kind kind = first == '{' ? read_object(reader) : CT_RECORD_FULL;
    unsigned mended = 0;
    for (;
         json->fault != CT_JSON_VALID && mended < MOST_DECIMAL_COMMAS && mend_decimal_comma(reader);
         mended++) {
        kind = read_object(reader);
    }
    bool is_whole = first == '{' && json->fault == CT_JSON_VALID;
    bool is_event = is_whole && kind == CT_RECORD_FULL && reader->event.phase != '\0';
    if (is_event) {
        reader->is_recovering = false;
        reader->cut.count = 0;
        const char *text = json->window.held ? json->window.held : json->window.next;
        reader->event.text = (ct_string){text, (size_t)(json->window.next - text)};
        note_if(reader, json->extra_commas != extra_commas, &reader->stray_commas);
        note_if(reader, json->odd_escapes != odd_escapes, &reader->backslashes);
        note_if(reader, mended > 0, &reader->decimal_commas);
        if (reader->layouts.takes_fingerprints) {
            reader->event.fingerprint = ct_fingerprint_of(reader->event.text);
        }
        if (json->extra_commas == extra_commas) {
            ct_learn_layout(reader);
        }
    } else if (is_whole && kind == CT_RECORD_WRAPPER) {
        reader->has_wrapper = true;
        reader->is_in_wrapper = true;
    } else if (!is_whole || (kind == CT_RECORD_FULL && reader->is_recovering)) {
        recover(reader, starts_line);
    } else if (kind == CT_RECORD_FULL) {
        ct_note_event(reader, &reader->damaged);
    }
    json->window.held = NULL;
    return is_event;
}

/* Reads what follows the array of events. While recovering, the bracket may have been another's. */
static void leave_wrapper(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    reader->line = json->line;
    reader->offset = ct_window_offset(&json->window);
    json->depth = 1;
    json->is_opening = false;
    bool is_left = ct_read_fields(reader) != CT_RECORD_WRAPPER && json->fault == CT_JSON_VALID;
    if (json->fault == CT_JSON_CUT) {
        json->fault = CT_JSON_VALID;
    } else if (json->fault == CT_JSON_DAMAGED) {
        recover(reader, false);
    }
    reader->is_in_wrapper = !is_left;
}

static bool skip_byte_order_mark(ct_window *window)
{
    size_t size = strlen(CT_BYTE_ORDER_MARK);
    bool is_mark =
        ct_window_has(window, size) && memcmp(window->next, CT_BYTE_ORDER_MARK, size) == 0;
    window->next += is_mark ? size : 0;
    return is_mark;
}

ct_trace_event *ct_next_event(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    while (json->fault == CT_JSON_VALID && !reader->names->has_failed) {
        if (ct_read_matched_event(reader)) {
            return reader->names->has_failed ? NULL : &reader->event;
        }
        int next = ct_json_peek(json);
        if (next == CT_JSON_END) {
            break;
        }
        if (next == ',' || next == '[' || next == ']') {
            json->window.next++;
            reader->has_commas |= next == ',' && !reader->is_recovering;
            reader->is_closed = next == ']';
            if (next == ']' && reader->is_in_wrapper) {
                leave_wrapper(reader);
            }
        } else if ((next == '{' || !skip_byte_order_mark(&json->window)) &&
                   read_record(reader, next)) {
            return reader->names->has_failed ? NULL : &reader->event;
        }
    }
    return NULL;
}

static ct_status report_repairs(const ct_event_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_importer_mention(importer, &reader->stray_commas, "accepted", "record with a stray comma",
                        "records with a stray comma");
    const ct_trouble troubles[] = {
        {&reader->decimal_commas, "repaired", "record with a decimal comma",
         "records with decimal commas"},
        {&reader->backslashes, "kept",
         "record whose backslashes were not escaped, so names may have changed",
         "records whose backslashes were not escaped, so names may have changed"},
        {&reader->clashes, "applied to all of the joined traces", "later rank or time base",
         "later ranks or time bases"},
        {&reader->samples, "skipped", "sample", "samples"},
        {&reader->timeless, "skipped", "event whose ts or dur is not a number",
         "events whose ts or dur is not a number"},
        {&reader->damaged, "skipped", "damaged record", "damaged records"},
    };
    return ct_importer_report(importer, troubles, CT_COUNT_OF(troubles));
}

ct_status ct_event_reader_report(ct_event_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const ct_json *json = &reader->json;
    if (reader->names->has_failed) {
        return ct_builder_status(reader->names->builder, importer->error);
    }
    if (json->window.error.status != CT_OK) {
        return ct_json_status(json, importer->error);
    }
    reader->damaged.count -= reader->cut.count;
    ct_status status = report_repairs(reader);
    if (status == CT_OK && reader->cut.count > 0) {
        return ct_importer_damage(importer, CT_ERR_TRUNCATED, reader->cut.offset,
                                  "the file is cut short, which costs 1 record, at line %" PRIu64,
                                  reader->cut.line);
    }
    if (status == CT_OK && reader->is_in_wrapper && !reader->is_recovering) {
        return ct_importer_damage(importer, CT_ERR_TRUNCATED, ct_window_offset(&json->window),
                                  "the file is cut short after a whole event, at line %" PRIu64,
                                  json->line);
    }
    return status;
}
