/* Importing the lines of Ark's converter: "thread_id = 7; status = active; main; draw; 8". */
#include "convert/formats/ark/ark.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "text/decimal.h"
#include "text/guess.h"
#include "text/slices.h"

typedef struct line_reader {
    const ct_importer *importer;
    ct_buffer frames; /* of ct_frame */
    ct_incidents skipped;
} line_reader;

typedef struct line_parts {
    uint32_t thread;
    ct_ark_status status;
    ct_string frames; /* each with its separator */
    uint64_t count;
} line_parts;

/* False, with `rest` unchanged, if no separator is left. */
static bool take_part(ct_string *rest, ct_string *part)
{
    const char *end = rest->data + rest->size;
    for (const char *at = rest->data; (at = memchr(at, ';', (size_t)(end - at))) != NULL; at++) {
        if (end - at >= 2 && at[1] == ' ') {
            *part = (ct_string){rest->data, (size_t)(at - rest->data)};
            *rest = (ct_string){at + 2, (size_t)(end - at) - 2};
            return true;
        }
    }
    return false;
}

/* Takes the first part if it begins with `prefix`, and gives what follows that. */
static bool take_attribute(ct_string *rest, const char *prefix, ct_string *value)
{
    return ct_string_starts_with(*rest, ct_str(prefix)) && take_part(rest, value) &&
           ct_take_prefix(value, prefix);
}

static bool parse_line(ct_string line, line_parts *parts)
{
    size_t count_at = line.size;
    while (count_at > 0 && ct_is_digit(line.data[count_at - 1])) {
        count_at--;
    }
    *parts = (line_parts){.frames = {line.data, count_at}};
    if (!ct_parse_u64(ct_after(line, count_at), &parts->count) ||
        (count_at > 0 && !ct_string_ends_with(parts->frames, ct_str(CT_ARK_SEPARATOR)))) {
        return false;
    }
    ct_string value;
    uint64_t thread = 0;
    if (take_attribute(&parts->frames, CT_ARK_THREAD_PREFIX, &value) &&
        (!ct_parse_u64(value, &thread) || thread > UINT32_MAX)) {
        return false;
    }
    parts->thread = (uint32_t)thread;
    if (take_attribute(&parts->frames, CT_ARK_STATUS_PREFIX, &value)) {
        bool is_active = ct_string_is(value, ct_ark_status_name(CT_ARK_ACTIVE));
        parts->status = is_active ? CT_ARK_ACTIVE : CT_ARK_SUSPENDED;
        return ct_string_is(value, ct_ark_status_name(parts->status));
    }
    return true;
}

/* Ordinary folded stacks may end in a Java descriptor's semicolon, but have no spaces between. */
static bool has_only_spaced_semicolons(ct_string line)
{
    for (size_t i = 0; i + 1 < line.size; i++) {
        if (line.data[i] == ';' && line.data[i + 1] != ' ' && line.data[i + 1] != ';') {
            return false;
        }
    }
    return true;
}

/* A table may have "; " between its columns, but some of those hold numbers. */
static bool has_likely_frames(ct_string line, ct_string frames)
{
    for (ct_string frame; take_part(&frames, &frame);) {
        if (ct_is_number(ct_trimmed_line(frame))) {
            return false;
        }
    }
    return has_only_spaced_semicolons(line) && !ct_looks_like_log_line(line);
}

static size_t count_separators(ct_string line)
{
    size_t count = 0;
    for (ct_string part; take_part(&line, &part);) {
        count++;
    }
    return count;
}

/* For a line without a count: whether it has a title for each part of the next. */
static bool is_header_of_table(ct_string line, ct_string rest, char ending)
{
    ct_string next = ct_str("");
    while (rest.size > 0 && ct_trimmed_line(next).size == 0) {
        ct_take_until(&rest, ending, &next);
    }
    return count_separators(line) > 0 && count_separators(line) == count_separators(next);
}

ct_status ct_ark_probe_lines(ct_importer *importer)
{
    ct_string rest = importer->head;
    char ending = ct_line_ending(rest);
    size_t stacks = 0;
    size_t others = 0;
    while (rest.size > 0) {
        ct_string line;
        line_parts parts;
        bool is_whole = ct_take_until(&rest, ending, &line);
        line = ct_trimmed_line(line);
        bool is_tagged = ct_string_starts_with(line, ct_str(CT_ARK_THREAD_PREFIX)) ||
                         ct_string_starts_with(line, ct_str(CT_ARK_STATUS_PREFIX));
        if (parse_line(line, &parts) && (is_tagged || has_likely_frames(line, parts.frames))) {
            stacks += is_tagged || parts.frames.size > 0;
        } else if (stacks == 0 && !is_tagged && is_header_of_table(line, rest, ending)) {
            return CT_ERR_FORMAT;
        } else {
            others += line.size > 0 && line.data[0] != '#' && is_whole;
        }
    }
    return stacks > others && ct_looks_like_text(importer->head) ? CT_OK : CT_ERR_FORMAT;
}

static ct_status add_line(void *context, const ct_line *line)
{
    line_reader *reader = context;
    line_parts parts;
    if (!parse_line(line->text, &parts) || line->is_cut) {
        ct_note_incident(&reader->skipped, line->number, line->offset);
        return CT_OK;
    }
    /* The converter ends every line, so a count with no ending may have lost digits. */
    ct_incidents unended = {!line->is_ended, line->number, line->offset};
    ct_importer_mention(reader->importer, &unended, "kept",
                        "last line that has no ending and may be cut", "");
    ct_recorder *recorder =
        ct_builder_recorder(reader->importer->builder, (ct_thread_key){.tid = parts.thread});
    reader->frames.size = 0;
    ct_string name;
    while (take_part(&parts.frames, &name)) {
        ct_frame frame = {.name = ct_intern(recorder, name)};
        if (ct_string_is(name, CT_ARK_SYSTEM_FRAME)) {
            frame.category = ct_intern(recorder, ct_str("system"));
        }
        if (!ct_buffer_append(&reader->frames, &frame, sizeof frame)) {
            return ct_importer_fail_memory(reader->importer);
        }
    }
    ct_add_stack(recorder, ct_buffer_items(&reader->frames), reader->frames.size / sizeof(ct_frame),
                 parts.count);
    if (parts.status != CT_ARK_UNSET && parts.count > 0) {
        ct_add_named_arg(recorder, ct_ark_status_name(parts.status), ct_u64_value(parts.count));
    }
    return CT_OK;
}

void ct_ark_set_measure(const ct_importer *importer)
{
    ct_builder_set_measure(importer->builder,
                           &(ct_measure){.is_profile = true, .unit = ct_str("samples")});
    for (size_t status = CT_ARK_ACTIVE; status < CT_ARK_STATUS_COUNT; status++) {
        ct_importer_set_arg_unit(importer, ct_str(ct_ark_status_name(status)), ct_str("samples"));
    }
}

ct_status ct_ark_read_lines(ct_importer *importer)
{
    if (!ct_looks_like_text(importer->head)) {
        return ct_fail(importer->error, CT_ERR_FORMAT, 0,
                       "the file is not text; the Ark sampler's binary format is called aspt");
    }
    ct_ark_set_measure(importer);
    line_reader reader = {importer, .frames.heap = importer->heap};
    ct_status status = ct_read_lines(importer, add_line, &reader, NULL);
    ct_buffer_free(&reader.frames);
    return status == CT_OK
               ? ct_importer_lose(importer, &reader.skipped, "damaged line", "damaged lines")
               : status;
}
