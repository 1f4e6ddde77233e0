/* Parses the JSON of the profiler timemory into a ct_timemory_file. A file has *components*
 * (metrics, such as the wall clock). A component has a *list* of rows for each *rank* (an MPI
 * process), and a *row* is one call path. In the flat layout the rows are an array, and in the
 * tree layout they nest:
 *
 *     {"timemory": {"wall": {..., "ranks": [{"rank": 0, "graph": [ROW, ROW]}]}}}
 *     {"timemory": {"wall": {..., "graph": [[{"node": ROW, "children": [...]}]]}}}
 *
 *     ROW: {"prefix": "main", "depth": 0, "entry": {"laps": 2, "repr_data": 1.5}, "stats": {...}}
 *
 * "prefix" is the name, "laps" the count of calls, and "repr_data" the total. A row has one
 * *value*, or several for a component such as bytes read and written. A value's *figures* are its
 * total, minimum, maximum and so on. A *placeholder* is a row that stands for no call.
 *
 * The members (keys and values) of an object may come in any order, and how a row is to be
 * understood depends on the other rows. So the whole file is parsed before read.c records any of
 * it. The functions follow the nesting of the file, from the innermost at the top to the outermost
 * at the bottom.
 *
 * Most of them return nothing. A failure is stored as the tokenizer's `fault`. From then on the
 * tokenizer gives no more keys or items, so every loop ends, and ct_timemory_parse() reports the
 * failure. */
#include "convert/formats/timemory/timemory.h"
#include "text/number.h"

#include <inttypes.h>
#include <math.h>
#include <stddef.h>

typedef struct timemory_parser {
    const ct_importer *importer;
    ct_json json;
    ct_arena texts;
    ct_timemory_file *file;
    ct_incidents miscounted_lists; /* those whose "graph_size" is wrong */

    /* What is being read. */
    ct_timemory_component component;
    ct_timemory_list list;
    ct_timemory_figures values[CT_MOST_METRICS]; /* of the row */
    size_t values_begun;                         /* how many of those have been reset */
    bool has_total;                              /* the row has had its "repr_data" */
    bool has_accum;                              /* the row has had its "accum" */
    ct_buffer ids; /* the latest list of thread or process ids, as "1,2,5" */
} timemory_parser;

/* ---- Tokens ---------------------------------------------------------------------------------- */

static bool is_valid(const timemory_parser *parser)
{
    return parser->json.fault == CT_JSON_VALID;
}

/* Takes the result of an allocation, and stops the tokenizer if memory ran out. */
static bool check_memory(timemory_parser *parser, bool has_memory)
{
    if (!has_memory) {
        ct_json_fail_memory(&parser->json, parser->importer->heap);
    }
    return has_memory;
}

/* Fails with the message "the JSON at line L, column C: SUBJECT FAULT", unless there has been a
 * failure already. The error is put where the tokenizer keeps its own, so the tokenizer stops, and
 * ct_json_status() returns it. */
static void refuse(timemory_parser *parser, ct_status status, const char *subject,
                   const char *fault)
{
    ct_json *json = &parser->json;
    uint64_t offset = ct_window_offset(&json->window);
    if (is_valid(parser)) {
        ct_fail(&json->window.error, status, offset,
                "the JSON at line %" PRIu64 ", column %" PRIu64 ": %s %s", json->line,
                offset - json->line_offset + 1, subject, fault);
        json->fault = CT_JSON_FAILED;
    }
}

static ct_string keep_text(timemory_parser *parser, ct_string text)
{
    ct_string copy = ct_arena_copy(&parser->texts, text);
    return check_memory(parser, copy.data != NULL) ? copy : ct_str("");
}

/* Reads the bracket that opens an object or an array. `what` names the value in a refusal. */
static bool open_value(timemory_parser *parser, ct_json_type type, const char *what)
{
    ct_json_token token;
    if (ct_json_value(&parser->json, &token) != type) {
        refuse(parser, CT_ERR_CORRUPT, what,
               type == CT_JSON_OBJECT ? "is not an object" : "is not an array");
    }
    return is_valid(parser);
}

/* Converts a token to a whole number, or gives 0 and returns false. It also accepts 3.0 and "3",
 * since a script that rewrites the file may produce those. */
static bool as_count(const ct_json_token *token, uint64_t *count)
{
    ct_decimal number = {.whole = token->number};
    bool has_text = token->type == CT_JSON_NUMBER || token->type == CT_JSON_STRING;
    bool is_count =
        token->type == CT_JSON_UNSIGNED || (has_text && ct_parse_decimal(token->text, &number) &&
                                            !number.is_negative && number.fraction == 0);
    *count = is_count ? number.whole : 0;
    return is_count;
}

static uint64_t parse_count(timemory_parser *parser, const char *what)
{
    ct_json_token token = {0};
    uint64_t count = 0;
    ct_json_value(&parser->json, &token);
    if (!as_count(&token, &count)) {
        refuse(parser, CT_ERR_CORRUPT, what, "is not a whole number of 64 bits");
    }
    return count;
}

/* timemory writes several values as an array, or as an object such as {"first": 1, "second": 2}. A
 * lone scalar is its own only item. Start from {0}, and call next_item() until it is false. */
typedef struct item_reader {
    ct_json_type container; /* an array, an object, or the type of the lone scalar */
    size_t count;           /* so far */
    ct_json_token item;
    size_t position; /* the item's index; "first" is 0 and "second" 1 in any order */
} item_reader;

static bool next_item(timemory_parser *parser, item_reader *items)
{
    ct_json *json = &parser->json;
    items->position = items->count++;
    if (items->position == 0) {
        items->container = ct_json_value(json, &items->item);
    }
    if (items->container == CT_JSON_ARRAY) {
        return ct_json_item(json) && ct_json_value(json, &items->item) != CT_JSON_NONE;
    }
    for (ct_string key; items->container == CT_JSON_OBJECT && ct_json_key(json, &key);) {
        if (ct_string_is(key, "first") || ct_string_is(key, "second")) {
            items->position = ct_string_is(key, "first") ? 0 : 1;
        }
        /* timemory's serializer, cereal, adds this member to some objects. It is not an item. */
        if (!ct_string_is(key, "cereal_class_version")) {
            return ct_json_value(json, &items->item) != CT_JSON_NONE;
        }
        ct_json_skip_value(json);
    }
    /* An object has ended if it gets here. A lone scalar is an item only on the first call. */
    return items->position == 0 && items->container != CT_JSON_OBJECT && is_valid(parser);
}

/* ---- Rows ------------------------------------------------------------------------------------ */

/* The figures of the row's value number `index`. They are reset to "missing" at their first use in
 * a row. Returns NULL after a failure. */
static ct_timemory_figures *figures_at(timemory_parser *parser, size_t index)
{
    _Static_assert(CT_MOST_METRICS == 64, "the message gives the limit");
    if (index >= CT_MOST_METRICS) {
        refuse(parser, CT_ERR_LIMIT, "a row", "has more than 64 values");
        return NULL;
    }
    while (parser->values_begun <= index) {
        parser->values[parser->values_begun++] =
            (ct_timemory_figures){0, NAN, NAN, NAN, NAN, NAN, NAN};
    }
    return &parser->values[index];
}

/* Reads a member such as "min", which has a number for each of the row's values. `field` is the
 * offsetof() the double in ct_timemory_figures that receives it. Returns how many values there
 * are. JSON has no NaN, so writers put null or a string in its place. */
static size_t parse_reals(timemory_parser *parser, size_t field, const char *what)
{
    size_t count = 0;
    for (item_reader items = {0}; next_item(parser, &items);) {
        ct_json_type type = items.item.type;
        double real = type == CT_JSON_UNSIGNED ? (double)items.item.number : (double)NAN;
        bool has_text = type == CT_JSON_NUMBER || type == CT_JSON_STRING;
        if (has_text ? !ct_parse_double(items.item.text, &real)
                     : type != CT_JSON_UNSIGNED && type != CT_JSON_NULL) {
            refuse(parser, CT_ERR_CORRUPT, what, "is not a number");
        }
        ct_timemory_figures *figures = figures_at(parser, items.position);
        if (figures) {
            memcpy((char *)figures + field, &real, sizeof real);
            count = ct_size_max(count, items.position + 1);
        }
    }
    return count;
}

/* Reads the raw totals, which are in the component's own unit, such as nanoseconds. A component
 * may put anything here, so whatever is not a whole number is skipped. */
static void parse_raw(timemory_parser *parser)
{
    for (item_reader items = {0}; next_item(parser, &items);) {
        ct_timemory_figures *figures = figures_at(parser, items.position);
        if (figures && !as_count(&items.item, &figures->raw)) {
            ct_json_skip(&parser->json, &items.item);
        }
    }
}

/* The raw total is in "accum". Some components have none, and then "value" is used. */
static void parse_entry(timemory_parser *parser, ct_timemory_row *row)
{
    open_value(parser, CT_JSON_OBJECT, "\"entry\"");
    for (ct_string key; ct_json_key(&parser->json, &key);) {
        bool is_accum = ct_string_is(key, "accum");
        if (ct_string_is(key, "laps")) {
            row->laps = parse_count(parser, "\"laps\"");
        } else if (is_accum || (ct_string_is(key, "value") && !parser->has_accum)) {
            parse_raw(parser);
            parser->has_accum = is_accum;
        } else if (ct_string_is(key, "repr_data")) {
            row->value_count =
                parse_reals(parser, offsetof(ct_timemory_figures, total), "\"repr_data\"");
            parser->has_total = true;
        } else {
            ct_json_skip_value(&parser->json);
        }
    }
}

static void parse_statistics(timemory_parser *parser, ct_timemory_row *row)
{
    open_value(parser, CT_JSON_OBJECT, "\"stats\"");
    for (ct_string key; ct_json_key(&parser->json, &key);) {
        if (ct_string_is(key, "count")) {
            row->sample_count = parse_count(parser, "\"count\"");
        } else if (ct_string_is(key, "sum")) {
            parse_reals(parser, offsetof(ct_timemory_figures, sum), "\"sum\"");
        } else if (ct_string_is(key, "min")) {
            parse_reals(parser, offsetof(ct_timemory_figures, min), "\"min\"");
        } else if (ct_string_is(key, "max")) {
            parse_reals(parser, offsetof(ct_timemory_figures, max), "\"max\"");
        } else if (ct_string_is(key, "sqr")) {
            parse_reals(parser, offsetof(ct_timemory_figures, squares), "\"sqr\"");
        } else if (ct_string_is(key, "stddev")) {
            parse_reals(parser, offsetof(ct_timemory_figures, deviation), "\"stddev\"");
        } else {
            ct_json_skip_value(&parser->json);
        }
    }
}

/* Reads a list of thread or process ids. Sets `*first` to the first, and leaves them all as text
 * in `parser->ids`. Returns how many there are. */
static size_t parse_ids(timemory_parser *parser, uint64_t *first)
{
    size_t count = 0;
    parser->ids.size = 0;
    for (item_reader items = {0}; next_item(parser, &items);) {
        uint64_t id = 0;
        if (!as_count(&items.item, &id)) {
            ct_json_skip(&parser->json, &items.item);
            continue;
        }
        ct_number_text number = ct_decimal_text(ct_sum_of(id), 0);
        check_memory(parser, ct_buffer_append(&parser->ids, ",", count > 0) &&
                                 ct_buffer_append(&parser->ids, number.text, strlen(number.text)));
        *first = count++ == 0 ? id : *first;
    }
    return count;
}

/* Whatever can be worked out again, such as "exclusive", is passed over. */
static void parse_row_member(timemory_parser *parser, ct_timemory_row *row, ct_string key)
{
    ct_json_token token;
    if (ct_string_is(key, "hash")) {
        row->hash = parse_count(parser, "\"hash\"");
        row->has_hash = true;
    } else if (ct_string_is(key, "rolling_hash")) {
        row->rolling_hash = parse_count(parser, "\"rolling_hash\"");
        row->has_rolling_hash = true;
    } else if (ct_string_is(key, "prefix")) {
        if (ct_json_value(&parser->json, &token) == CT_JSON_STRING) {
            row->name = keep_text(parser, token.text);
        } else {
            refuse(parser, CT_ERR_CORRUPT, "\"prefix\"", "is not a string");
        }
    } else if (ct_string_is(key, "depth")) {
        row->depth = parse_count(parser, "\"depth\"");
    } else if (ct_string_is(key, "entry")) {
        parse_entry(parser, row);
    } else if (ct_string_is(key, "stats")) {
        parse_statistics(parser, row);
    } else if (ct_string_is(key, "tid")) {
        size_t count = parse_ids(parser, &row->thread);
        row->has_thread = count > 0;
        row->threads = count > 1 ? keep_text(parser, ct_text_in(&parser->ids)) : ct_str("");
    } else if (ct_string_is(key, "pid") && !parser->list.has_pid) {
        parser->list.has_pid = parse_ids(parser, &parser->list.pid) > 0;
    } else if (ct_string_is(key, "is_dummy")) {
        row->is_placeholder = ct_json_value(&parser->json, &token) == CT_JSON_TRUE;
        ct_json_skip(&parser->json, &token);
    } else {
        ct_json_skip_value(&parser->json);
    }
}

/* Reads a flat row or a tree's "node", into all of `row` but its parent. A node keeps "entry" and
 * "stats" inside "inclusive", whose members are read as if they were the node's own. */
static void parse_row(timemory_parser *parser, ct_timemory_row *row)
{
    ct_json *json = &parser->json;
    ct_timemory_file *file = parser->file;
    open_value(parser, CT_JSON_OBJECT, "a row");
    *row = (ct_timemory_row){.first_value = file->values.count, .parent = row->parent};
    row->line = json->line;
    row->offset = ct_window_offset(&json->window);
    parser->values_begun = 0;
    parser->has_total = false;
    parser->has_accum = false;
    for (size_t open_objects = 1; open_objects > 0;) {
        ct_string key;
        if (!ct_json_key(json, &key)) {
            open_objects--;
        } else if (ct_string_is(key, "inclusive")) {
            open_objects += open_value(parser, CT_JSON_OBJECT, "\"inclusive\"");
        } else {
            parse_row_member(parser, row, key);
        }
    }
    /* The root that timemory puts above a tree is not flagged as a dummy, but has a hash of 0. */
    row->is_placeholder |= row->has_hash && row->hash == 0 && !row->has_rolling_hash;
    if (row->is_placeholder) {
        row->value_count = 0;
    } else if (!row->name.data || !parser->has_total) {
        refuse(parser, CT_ERR_CORRUPT, "a row ends without its",
               row->name.data ? "\"repr_data\"" : "\"prefix\"");
    }
    for (size_t i = 0; i < row->value_count; i++) {
        check_memory(parser, CT_APPEND(parser->importer->heap, &file->values, parser->values[i]));
    }
    parser->component.value_count = ct_size_max(parser->component.value_count, row->value_count);
}

/* ---- Lists ----------------------------------------------------------------------------------- */

static bool add_row(timemory_parser *parser, ct_timemory_row row)
{
    return check_memory(parser, CT_APPEND(parser->importer->heap, &parser->list.rows, row));
}

static void parse_flat_list(timemory_parser *parser)
{
    ct_json *json = &parser->json;
    uint64_t stated_size = 0;
    bool has_size = false;
    open_value(parser, CT_JSON_OBJECT, "an item of \"ranks\"");
    for (ct_string key; ct_json_key(json, &key);) {
        if (ct_string_is(key, "rank")) {
            parser->list.rank = parse_count(parser, "\"rank\"");
        } else if (ct_string_is(key, "graph_size")) {
            stated_size = parse_count(parser, "\"graph_size\"");
            has_size = true;
        } else if (ct_string_is(key, "graph")) {
            open_value(parser, CT_JSON_ARRAY, "\"graph\"");
            while (ct_json_item(json) && add_row(parser, (ct_timemory_row){0})) {
                parse_row(parser, CT_LAST(&parser->list.rows));
            }
        } else {
            ct_json_skip_value(json);
        }
    }
    /* Row 0 is the placeholder that parse_lists() added, and is not in the file. */
    if (has_size && stated_size != parser->list.rows.count - 1) {
        ct_note_incident(&parser->miscounted_lists, json->line, ct_window_offset(&json->window));
    }
}

/* A tree is {"node": ROW, "children": [trees]}. This reads its members until "children" opens, and
 * then returns true, or until the tree ends. After the children it is called again for the rest. */
static bool parse_until_children(timemory_parser *parser, ct_timemory_row *row)
{
    for (ct_string key; ct_json_key(&parser->json, &key);) {
        if (ct_string_is(key, "children")) {
            return open_value(parser, CT_JSON_ARRAY, "\"children\"");
        }
        if (ct_string_is(key, "node")) {
            parse_row(parser, row);
        } else {
            ct_json_skip_value(&parser->json);
        }
    }
    if (!row->name.data && !row->is_placeholder) {
        refuse(parser, CT_ERR_CORRUPT, "a tree ends without its", "\"node\"");
    }
    return false;
}

/* Reads a rank in the tree layout, which is one tree or an array of them.
 *
 * A file may nest deeply enough to overflow the C stack, so this does not recurse. Each turn of
 * the loop either opens the next child of the row `innermost` or, if there is none, goes back to
 * finish that row. The rows' `parent` links serve as the stack, and row 0 is above the roots. A
 * tree gets its row when it opens, which keeps the rows in pre-order even where "children" comes
 * before "node". */
static void parse_trees(timemory_parser *parser)
{
    ct_json *json = &parser->json;
    bool is_array =
        ct_json_peek(json) != '{' && open_value(parser, CT_JSON_ARRAY, "a rank's trees");
    size_t innermost = 0; /* the row whose children are being read */
    do {
        size_t current = innermost;
        if ((innermost == 0 && !is_array) || ct_json_item(json)) {
            current = parser->list.rows.count;
            if (!open_value(parser, CT_JSON_OBJECT, "a tree") ||
                !add_row(parser, (ct_timemory_row){.parent = innermost})) {
                return;
            }
        } else if (innermost == 0) {
            return;
        }
        ct_timemory_row *row = &parser->list.rows.items[current];
        innermost = parse_until_children(parser, row) ? current : row->parent;
    } while (innermost != 0 || is_array);
}

/* Reads a component's array of ranks. Each list begins with a placeholder, which is the parent of
 * its roots. If the component has given rows already, these are the same ranks again and are
 * skipped. */
static void parse_lists(timemory_parser *parser, bool is_flat)
{
    ct_timemory_component *component = &parser->component;
    if (component->value_count > 0) {
        ct_json_skip_value(&parser->json); /* the same ranks in another layout */
        return;
    }
    parser->file->has_ranks = true;
    component->is_flat = is_flat;
    component->lists.count = 0;
    open_value(parser, CT_JSON_ARRAY, "the list of ranks");
    while (ct_json_item(&parser->json)) {
        parser->list = (ct_timemory_list){.rank = component->lists.count};
        add_row(parser, (ct_timemory_row){.is_placeholder = true});
        if (is_flat) {
            parse_flat_list(parser);
        } else {
            parse_trees(parser);
        }
        check_memory(parser, CT_APPEND(parser->importer->heap, &component->lists, parser->list));
    }
}

/* ---- Components ------------------------------------------------------------------------------ */

/* A member that describes a component, and the key under which it is kept. */
typedef struct kept_member {
    const char *name;
    const char *key;
    bool is_count; /* store it as a u64, even if it is written as 3.0 or "3" */
} kept_member;

static const kept_member component_members[] = {
    {"type", CT_KEY_TABLE_METRIC, false},
    {"description", CT_KEY_TIMEMORY_DESCRIPTION, false},
    {"unit_value", CT_KEY_TIMEMORY_UNIT_VALUE, false},
    {"unit_repr", CT_KEY_TABLE_UNIT, false},
    {"thread_scope_only", CT_KEY_TIMEMORY_THREAD_SCOPE, false},
    {"thread_count", CT_KEY_TABLE_THREAD_COUNT, true},
    {"mpi_size", CT_KEY_TIMEMORY_MPI_SIZE, true},
    {"upcxx_size", CT_KEY_TIMEMORY_UPCXX_SIZE, true},
    {"process_count", CT_KEY_TIMEMORY_PROCESS_COUNT, true},
    {NULL, NULL, false},
};

static const kept_member property_members[] = {
    {"value", CT_KEY_TIMEMORY_ENUM_VALUE, true},
    {"enum", CT_KEY_TIMEMORY_ENUM, false},
    {"id", CT_KEY_TIMEMORY_ID, false},
    {"ids", CT_KEY_TIMEMORY_IDS, false},
    {NULL, NULL, false},
};

/* Reads the value of the member `name`. If `table` lists the name, each scalar item of the value
 * becomes an entry of the component's metadata. Otherwise the value is skipped. */
static void parse_kept_member(timemory_parser *parser, const kept_member *table, ct_string name)
{
    while (table->name && !ct_string_is(name, table->name)) {
        table++;
    }
    if (!table->name) {
        ct_json_skip_value(&parser->json);
        return;
    }
    ct_timemory_component *component = &parser->component;
    size_t first = component->metadata.count;
    for (item_reader items = {0}; next_item(parser, &items);) {
        ct_json_type type = items.item.type;
        if (type == CT_JSON_OBJECT || type == CT_JSON_ARRAY || type == CT_JSON_NULL) {
            ct_json_skip(&parser->json, &items.item);
            continue;
        }
        ct_arg entry = {ct_str(table->key), ct_json_scalar(&items.item)};
        uint64_t count = 0;
        if (table->is_count && as_count(&items.item, &count)) {
            entry.value = ct_u64_value(count);
        } else if (entry.value.type == CT_STRING) {
            entry.value.as.string = keep_text(parser, entry.value.as.string);
        }
        /* A pair may be written with "second" before "first", so item 0 is swapped to the front. */
        if (check_memory(parser, CT_APPEND(parser->importer->heap, &component->metadata, entry)) &&
            items.position == 0) {
            *CT_LAST(&component->metadata) = component->metadata.items[first];
            component->metadata.items[first] = entry;
        }
    }
}

static void parse_component(timemory_parser *parser, ct_string name)
{
    ct_json *json = &parser->json;
    ct_timemory_component *component = &parser->component;
    *component = (ct_timemory_component){.key = keep_text(parser, name)};
    if (ct_json_peek(json) == '[' && ct_string_is(component->key, "ranks")) {
        refuse(parser, CT_ERR_VERSION, "this is the layout of timemory 3.1 or older;",
               "calltree reads 3.2 on");
    }
    if (ct_json_peek(json) != '{' || !open_value(parser, CT_JSON_OBJECT, "a component")) {
        ct_json_skip_value(json);
        return;
    }
    for (ct_string key; ct_json_key(json, &key);) {
        bool is_flat = ct_string_is(key, "ranks");
        /* The tree layout has three names for its array of ranks. */
        if (is_flat || ct_string_is(key, "graph") || ct_string_is(key, "mpi") ||
            ct_string_is(key, "upcxx")) {
            parse_lists(parser, is_flat);
        } else if (ct_string_is(key, "properties")) {
            open_value(parser, CT_JSON_OBJECT, "\"properties\"");
            while (ct_json_key(json, &key)) {
                parse_kept_member(parser, property_members, key);
            }
        } else {
            parse_kept_member(parser, component_members, key);
        }
    }
    if (component->value_count > 0) {
        check_memory(parser,
                     CT_APPEND(parser->importer->heap, &parser->file->components, *component));
    }
}

bool ct_timemory_parse(const ct_importer *importer, ct_timemory_file *file)
{
    ct_heap *heap = importer->heap;
    timemory_parser parser = {importer, .file = file, .texts.heap = heap, .ids.heap = heap};
    ct_json *json = &parser.json;
    ct_importer_open_json(importer, importer->source, json);
    open_value(&parser, CT_JSON_OBJECT, "the file");
    for (ct_string key; ct_json_key(json, &key);) {
        if (!ct_string_is(key, "timemory")) {
            ct_json_skip_value(json);
            continue;
        }
        open_value(&parser, CT_JSON_OBJECT, "\"timemory\"");
        while (ct_json_key(json, &key)) {
            parse_component(&parser, key);
        }
    }
    bool has_more = is_valid(&parser) && ct_json_peek(json) != CT_JSON_END;
    ct_scope_check(importer->scope, ct_json_status(json, ct_scope_error(importer->scope)));
    if (has_more) {
        ct_importer_report_damage(importer, CT_ERR_CORRUPT, ct_window_offset(&json->window),
                                  "the text after the end of the JSON is not read");
    }
    if (parser.miscounted_lists.count > 0) {
        ct_importer_report_damage(importer, CT_ERR_CORRUPT, parser.miscounted_lists.offset,
                                  "a list has more or fewer rows than its \"graph_size\" says");
    }
    ct_json_close(json);
    return ct_scope_is_ok(importer->scope);
}
