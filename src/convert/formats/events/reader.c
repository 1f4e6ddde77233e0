/* Finds the events in a file of JSON, and carries on after damage. They may stand in three ways:
 *
 *     {"traceEvents": [ {...}, {...} ], ...}     in a *wrapper*
 *     [ {...}, {...}                             in a bare array, which need not be closed
 *     {...} {...}                                one after another
 *
 * So commas and square brackets between records are simply passed over. Each record is first tried
 * against the known layouts (layouts.c), and else goes through the tokenizer (fields.c). While it
 * does, the window holds on to the record's start, so that the reader can go back: to repair a
 * decimal comma, or to search a damaged record for the next valid one.
 *
 * A *record* is the text of one object, and it is an *event* if it has a phase ("ph"). A *layout*
 * is the constant text between the values of a record, which later records often repeat. The
 * *window* is the tokenizer's buffer: `next` is its place in the text, and it keeps all text from
 * `held` on. */
#include "convert/formats/events/events.h"

#include "core/base/error.h"
#include "core/base/hash.h"

#include <inttypes.h>

enum {
    MOST_DECIMAL_COMMAS = 64 /* in one record, which is read again for each */
};

void ct_event_reader_open(ct_event_reader *reader, ct_importer *importer, ct_source *source,
                          ct_names *names, ct_event_options options)
{
    *reader = (ct_event_reader){
        .wrapper.rank = CT_NO_LABEL,
        .importer = importer,
        .names = names,
        .heap = &names->scope->heap,
        .options = options,
        .seed = ct_hash_seed(reader),
        .text.heap = &names->scope->heap,
    };
    ct_importer_open_json(importer, source, &reader->json);
    ct_layouts_open(reader,
                    source == importer->source ? ct_import_input_threads(importer->input) : 1);
}

/* One scope may see many files, so a reader does not leave its memory to the scope. */
void ct_event_reader_close(ct_event_reader *reader)
{
    ct_scope *scope = reader->names->scope;
    if (reader->json.window.error.status == CT_ERR_MEMORY) {
        ct_scope_check(scope, ct_json_status(&reader->json, ct_scope_error(scope)));
    }
    reader->end_offset = ct_window_offset(&reader->json.window);
    ct_layouts_close(reader);
    ct_json_close(&reader->json);
    ct_array_free(&reader->args);
    ct_buffer_free(&reader->text);
    ct_map_free(&reader->json_keys);
}

/* Counts a damaged record, and goes back to its second byte to search for the next valid one. We
 * go back because an unclosed quote or bracket may have swallowed valid records. The search will
 * fail on many fragments of the same record, so until an event is found, only a failure at the
 * start of a line counts as more damage. */
static void recover(ct_event_reader *reader, bool starts_line)
{
    ct_json *json = &reader->json;
    if (json->fault == CT_JSON_FAILED) {
        return;
    }
    if (ct_note_event(reader, !reader->is_recovering || starts_line, &reader->damaged)) {
        /* The count is 1 if the file ended inside this record, and else 0. */
        reader->cut = (ct_incidents){json->fault == CT_JSON_CUT, reader->line, reader->offset};
    }
    if (json->window.held) {
        json->window.next = json->window.held + 1;
        json->line = reader->line;
    }
    json->fault = CT_JSON_VALID;
    reader->is_recovering = true;
}

/* A writer that heeds its locale prints 2,5 for 2.5, and the 5 then stands where a key is due. If
 * that is the fault, this makes the comma a point, and goes back to the start of the record. */
static bool repair_decimal_comma(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    ct_window *window = &json->window;
    const char *at = window->next;
    if (json->fault != CT_JSON_DAMAGED || !window->held || at - window->held < 2 ||
        !ct_is_digit(at[0]) || at[-1] != ',' || !ct_is_digit(at[-2])) {
        return false;
    }
    ptrdiff_t comma = (const uint8_t *)at - 1 - window->bytes.data; /* `at` itself is const */
    window->bytes.data[comma] = '.';
    window->next = window->held;
    json->line = reader->line;
    json->fault = CT_JSON_VALID;
    return true;
}

static ct_record_kind read_object(ct_event_reader *reader)
{
    ct_json_token bracket;

    /* The tokenizer does not see what stands between records, so we tell it how many brackets are
     * open, for its limit on nesting. */
    reader->json.depth = reader->is_in_wrapper ? 2 : 0;
    return ct_json_value(&reader->json, &bracket) == CT_JSON_OBJECT ? ct_read_fields(reader)
                                                                    : CT_RECORD_FULL;
}

/* Reads whatever begins with the next byte, `first`. Returns whether that was an event. */
static bool read_record(ct_event_reader *reader, int first)
{
    ct_json *json = &reader->json;
    reader->line = json->line;
    reader->offset = ct_window_offset(&json->window);
    reader->record_count++;
    bool starts_line = reader->offset == json->line_offset;
    json->window.held = json->window.next;

    /* The tokenizer counts these two faults, which it accepts. We want those of this record. */
    json->extra_commas = 0;
    json->odd_escapes = 0;

    ct_record_kind kind = first == '{' ? read_object(reader) : CT_RECORD_FULL;
    unsigned repairs = 0;
    for (; repairs < MOST_DECIMAL_COMMAS && repair_decimal_comma(reader); repairs++) {
        kind = read_object(reader);
    }
    bool is_valid = first == '{' && json->fault == CT_JSON_VALID;
    bool is_event = is_valid && kind == CT_RECORD_FULL && reader->event.phase != '\0';
    if (is_event) {
        const char *start = json->window.held ? json->window.held : json->window.next;
        reader->record = (ct_string){start, (size_t)(json->window.next - start)};
        if (reader->options.takes_fingerprints) {
            reader->event.fingerprint = ct_fingerprint_of(reader->record);
        }
        /* A record that matches a layout skips the tokenizer, so these two faults would go
         * uncounted in later records. A record that has one therefore must not become a layout. */
        reader->fits_layout &=
            !ct_note_event(reader, json->extra_commas > 0, &reader->stray_commas);
        reader->fits_layout &= !ct_note_event(reader, json->odd_escapes > 0, &reader->backslashes);
        ct_note_event(reader, repairs > 0, &reader->decimal_commas);
        ct_learn_layout(reader);
    } else if (is_valid && kind == CT_RECORD_WRAPPER) {
        reader->has_wrapper = true;
        reader->is_in_wrapper = true;
    } else if (!is_valid || (kind == CT_RECORD_FULL && reader->is_recovering)) {
        recover(reader, starts_line);
    } else {
        ct_note_event(reader, kind == CT_RECORD_FULL, &reader->damaged); /* it has no phase */
    }
    json->window.held = NULL;
    return is_event;
}

/* Reads the wrapper's fields after the array of events. While the reader is recovering, the bracket
 * may have closed some other array; the fields are then damaged, and the events go on. */
static void leave_wrapper(ct_event_reader *reader)
{
    ct_json *json = &reader->json;
    reader->line = json->line;
    reader->offset = ct_window_offset(&json->window);

    /* Puts the tokenizer just after a value in the wrapper, where a comma or a brace is due. */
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

/* Files that were joined may each begin with a byte order mark. */
static bool skip_byte_order_mark(ct_window *window)
{
    size_t size = strlen(CT_BYTE_ORDER_MARK);
    bool is_mark =
        ct_window_has(window, size) && memcmp(window->next, CT_BYTE_ORDER_MARK, size) == 0;
    window->next += is_mark ? size : 0;
    return is_mark;
}

/* Reads a record or what stands between records. Returns whether that was an event. */
static bool read_generally(ct_event_reader *reader, int next)
{
    ct_window *window = &reader->json.window;
    if (next != ',' && next != '[' && next != ']') {
        return (next == '{' || !skip_byte_order_mark(window)) && read_record(reader, next);
    }
    window->next++;
    reader->has_commas |= next == ',' && !reader->is_recovering;
    reader->is_closed = next == ']';
    if (next == ']' && reader->is_in_wrapper) {
        leave_wrapper(reader);
    }
    return false;
}

bool ct_next_event(ct_event_reader *reader)
{
    const ct_scope *scope = reader->names->scope;
    while (reader->json.fault == CT_JSON_VALID && ct_scope_is_ok(scope)) {
        bool is_event = ct_read_matched_event(reader);
        int next = is_event ? 0 : ct_json_peek(&reader->json);
        if (next == CT_JSON_END) {
            break;
        }
        if (is_event || read_generally(reader, next)) {
            reader->is_recovering = false;
            reader->cut.count = 0;
            return ct_scope_is_ok(scope);
        }
    }
    return false;
}

bool ct_event_reader_report(ct_event_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const ct_json *json = &reader->json;
    if (json->window.error.status != CT_OK || !ct_scope_is_ok(importer->scope)) {
        return ct_scope_check(importer->scope,
                              ct_json_status(json, ct_scope_error(importer->scope)));
    }
    reader->damaged.count -= reader->cut.count; /* a cut record gets its own message, below */
    ct_importer_mention(importer, &reader->stray_commas, "accepted", "record with a stray comma",
                        "records with a stray comma");
    ct_importer_report_incidents(importer, &reader->decimal_commas, "repaired",
                                 "record with a decimal comma", "records with decimal commas");
    ct_importer_report_incidents(
        importer, &reader->backslashes, "kept",
        "record whose backslashes were not escaped, so names may have changed",
        "records whose backslashes were not escaped, so names may have changed");
    ct_importer_report_incidents(importer, &reader->clashes, "applied to all of the joined traces",
                                 "later rank or time base", "later ranks or time bases");
    ct_importer_report_incidents(importer, &reader->samples, "skipped", "sample", "samples");
    ct_importer_report_incidents(importer, &reader->timeless, "skipped",
                                 "event whose ts or dur is not a number",
                                 "events whose ts or dur is not a number");
    ct_importer_report_incidents(importer, &reader->damaged, "skipped", "damaged record",
                                 "damaged records");
    if (reader->cut.count > 0) {
        ct_importer_report_damage(importer, CT_ERR_TRUNCATED, reader->cut.offset,
                                  "the file is cut short, which costs 1 record, at line %" PRIu64,
                                  reader->cut.line);
    } else if (reader->is_in_wrapper && !reader->is_recovering) {
        ct_importer_report_damage(importer, CT_ERR_TRUNCATED, reader->end_offset,
                                  "the file is cut short after a whole event, at line %" PRIu64,
                                  json->line);
    }
    return ct_scope_is_ok(importer->scope);
}
