/* One row. The two layouts name its members alike, but a tree's node holds "entry" and "stats"
 * inside "inclusive". Whatever can be worked out again, such as "exclusive", is passed over. */
#include "convert/formats/timemory/document.h"
#include "query/aggregate/metrics.h"
#include "text/number.h"
#include "text/slices.h"

#include <math.h>
#include <stddef.h>

typedef struct row_reader {
    ct_timemory_parser *parser;
    ct_json *json;
    ct_timemory_row *row;
    size_t total_count; /* of the values that have a total */
    bool has_total;
    bool has_accum;
} row_reader;

/* The row's values are the document's last, so they can grow. NULL after a failure. */
static ct_timemory_figures *figures_at(const row_reader *reader, size_t index)
{
    ct_timemory_document *document = reader->parser->document;
    if (index >= CT_MOST_METRICS) {
        ct_timemory_refuse(reader->parser, CT_ERR_LIMIT, "a row has more than %d values",
                           CT_MOST_METRICS);
        return NULL;
    }
    while (index >= reader->row->values.count) {
        const ct_timemory_figures none = {0, NAN, NAN, NAN, NAN, NAN, NAN};
        if (!ct_timemory_append(reader->parser, &document->values, &none, sizeof none)) {
            return NULL;
        }
        reader->row->values.count++;
    }
    return ct_timemory_figures_of(document, reader->row, index);
}

/* JSON has no NaN, so writers put null or a string in its place. */
static double real_of(const row_reader *reader, const ct_json_token *token, const char *what)
{
    double real = NAN;
    if (token->type == CT_JSON_UNSIGNED) {
        return (double)token->number;
    }
    bool has_text = token->type == CT_JSON_NUMBER || token->type == CT_JSON_STRING;
    if (token->type != CT_JSON_NULL && !(has_text && ct_parse_double(token->text, &real))) {
        ct_timemory_refuse(reader->parser, CT_ERR_CORRUPT, "\"%s\" is not a number", what);
    }
    return real;
}

/* Reads one figure of every value into the double at offset `field`, and returns how many. */
static size_t parse_reals(const row_reader *reader, size_t field, const char *what)
{
    ct_timemory_items items = ct_timemory_open_items(reader->parser);
    size_t count = 0;
    while (ct_timemory_next_item(reader->parser, &items)) {
        double real = real_of(reader, &items.item, what);
        ct_timemory_figures *figures = figures_at(reader, items.place);
        if (!figures) {
            break;
        }
        memcpy((char *)figures + field, &real, sizeof real);
        count = ct_size_max(count, items.place + 1);
    }
    return count;
}

/* Raw values have whatever shape a component likes, and serve only where they are whole numbers. */
static void parse_raw(const row_reader *reader)
{
    ct_timemory_items items = ct_timemory_open_items(reader->parser);
    while (ct_timemory_next_item(reader->parser, &items)) {
        ct_timemory_figures *figures = figures_at(reader, items.place);
        if (!figures) {
            break;
        }
        if (!ct_timemory_as_count(&items.item, &figures->raw)) {
            figures->raw = 0;
            ct_json_skip(reader->json, &items.item);
        }
    }
}

static void parse_entry(row_reader *reader)
{
    ct_string key;
    ct_timemory_open(reader->parser, CT_JSON_OBJECT, "\"entry\"");
    while (ct_json_key(reader->json, &key)) {
        if (ct_string_is(key, "laps")) {
            reader->row->laps = ct_timemory_parse_count(reader->parser, "\"laps\"");
        } else if (ct_string_is(key, "accum")) {
            parse_raw(reader);
            reader->has_accum = true;
        } else if (ct_string_is(key, "value") && !reader->has_accum) {
            parse_raw(reader);
        } else if (ct_string_is(key, "repr_data")) {
            size_t field = offsetof(ct_timemory_figures, total);
            reader->total_count = parse_reals(reader, field, "repr_data");
            reader->has_total = true;
        } else {
            ct_json_skip_value(reader->json);
        }
    }
}

static void parse_statistics(const row_reader *reader)
{
    ct_string key;
    ct_timemory_open(reader->parser, CT_JSON_OBJECT, "\"stats\"");
    while (ct_json_key(reader->json, &key)) {
        if (ct_string_is(key, "count")) {
            reader->row->sample_count = ct_timemory_parse_count(reader->parser, "\"count\"");
        } else if (ct_string_is(key, "sum")) {
            parse_reals(reader, offsetof(ct_timemory_figures, sum), "sum");
        } else if (ct_string_is(key, "min")) {
            parse_reals(reader, offsetof(ct_timemory_figures, min), "min");
        } else if (ct_string_is(key, "max")) {
            parse_reals(reader, offsetof(ct_timemory_figures, max), "max");
        } else if (ct_string_is(key, "sqr")) {
            parse_reals(reader, offsetof(ct_timemory_figures, squares), "sqr");
        } else if (ct_string_is(key, "stddev")) {
            parse_reals(reader, offsetof(ct_timemory_figures, deviation), "stddev");
        } else {
            ct_json_skip_value(reader->json);
        }
    }
}

static void parse_measurement_member(row_reader *reader, ct_string key)
{
    if (ct_string_is(key, "entry")) {
        parse_entry(reader);
    } else if (ct_string_is(key, "stats")) {
        parse_statistics(reader);
    } else {
        ct_json_skip_value(reader->json);
    }
}

static void parse_inclusive(row_reader *reader)
{
    ct_string key;
    ct_timemory_open(reader->parser, CT_JSON_OBJECT, "\"inclusive\"");
    while (ct_json_key(reader->json, &key)) {
        parse_measurement_member(reader, key);
    }
}

static void parse_prefix(const row_reader *reader)
{
    ct_json_token token;
    if (ct_json_value(reader->json, &token) == CT_JSON_STRING) {
        reader->row->name = ct_timemory_keep(reader->parser, token.text);
    } else {
        ct_timemory_refuse(reader->parser, CT_ERR_CORRUPT, "\"prefix\" is not a string");
    }
}

/* Gives the first of a list of ids, and leaves the text of them all in the parser's `threads`.
 * Returns how many there are. */
static size_t parse_ids(const row_reader *reader, uint64_t *first)
{
    ct_timemory_parser *parser = reader->parser;
    ct_timemory_items items = ct_timemory_open_items(parser);
    parser->threads.size = 0;
    size_t count = 0;
    while (ct_timemory_next_item(parser, &items)) {
        uint64_t id = 0;
        if (!ct_timemory_as_count(&items.item, &id)) {
            ct_json_skip(reader->json, &items.item);
            continue;
        }
        if (count++ == 0) {
            *first = id;
        } else {
            ct_timemory_append(parser, &parser->threads, ",", 1);
        }
        ct_number_text number = ct_decimal_text(ct_sum_of(id), 0);
        ct_timemory_append(parser, &parser->threads, number.text, strlen(number.text));
    }
    return count;
}

static void parse_threads(const row_reader *reader)
{
    const ct_buffer *text = &reader->parser->threads;
    size_t count = parse_ids(reader, &reader->row->thread);
    reader->row->has_thread = count > 0;
    if (count > 1 && reader->json->fault == CT_JSON_VALID) {
        reader->row->threads = ct_timemory_keep(reader->parser, ct_text_in(text));
    }
}

static void parse_member(row_reader *reader, ct_string key)
{
    ct_timemory_parser *parser = reader->parser;
    ct_timemory_row *row = reader->row;
    ct_json_token token;
    if (ct_string_is(key, "hash")) {
        row->hash = ct_timemory_parse_count(parser, "\"hash\"");
        row->has_hash = true;
    } else if (ct_string_is(key, "rolling_hash")) {
        row->rolling_hash = ct_timemory_parse_count(parser, "\"rolling_hash\"");
        row->has_rolling_hash = true;
    } else if (ct_string_is(key, "prefix")) {
        parse_prefix(reader);
    } else if (ct_string_is(key, "depth")) {
        row->depth = ct_timemory_parse_count(parser, "\"depth\"");
    } else if (ct_string_is(key, "inclusive")) {
        parse_inclusive(reader);
    } else if (ct_string_is(key, "tid")) {
        parse_threads(reader);
    } else if (ct_string_is(key, "pid") && !parser->list.has_pid) {
        parser->list.has_pid = parse_ids(reader, &parser->list.pid) > 0;
    } else if (ct_string_is(key, "is_dummy")) {
        row->is_placeholder = ct_json_value(reader->json, &token) == CT_JSON_TRUE;
        ct_json_skip(reader->json, &token);
    } else {
        parse_measurement_member(reader, key);
    }
}

void ct_timemory_parse_row(ct_timemory_parser *parser, ct_timemory_row *row)
{
    ct_json *json = &parser->json;
    ct_buffer *values = &parser->document->values;
    ct_timemory_open(parser, CT_JSON_OBJECT, "a row");
    *row = (ct_timemory_row){
        .values.first = values->size / sizeof(ct_timemory_figures),
        .line = json->line,
        .offset = ct_window_offset(&json->window),
        .parent = row->parent,
    };
    row_reader reader = {.parser = parser, .json = json, .row = row};
    ct_string key;
    while (ct_json_key(json, &key)) {
        parse_member(&reader, key);
    }
    row->is_placeholder |= row->has_hash && row->hash == 0 && !row->has_rolling_hash;
    if (!row->is_placeholder && (!row->name.data || !reader.has_total)) {
        ct_timemory_refuse(parser, CT_ERR_CORRUPT, "a row ends without its \"%s\"",
                           row->name.data ? "repr_data" : "prefix");
    }
    row->values.count = row->is_placeholder ? 0 : reader.total_count;
    values->size = (row->values.first + row->values.count) * sizeof(ct_timemory_figures);
}
