/* A file's structure: its components, their facts, and their lists of rows or trees of nodes. */
#include "convert/formats/timemory/document.h"
#include "core/base/error.h"

typedef struct fact {
    const char *member;
    const char *key;
    bool is_count;
} fact;

static const fact component_facts[] = {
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

static const fact property_facts[] = {
    {"value", CT_KEY_TIMEMORY_ENUM_VALUE, true},
    {"enum", CT_KEY_TIMEMORY_ENUM, false},
    {"id", CT_KEY_TIMEMORY_ID, false},
    {"ids", CT_KEY_TIMEMORY_IDS, false},
    {NULL, NULL, false},
};

static size_t row_count(const ct_timemory_parser *parser)
{
    return parser->document->rows.size / sizeof(ct_timemory_row);
}

static size_t list_count(const ct_timemory_parser *parser)
{
    return parser->document->lists.size / sizeof(ct_timemory_list);
}

static size_t fact_count(const ct_timemory_parser *parser)
{
    return parser->document->facts.size / sizeof(ct_arg);
}

/* ---- Lists ----------------------------------------------------------------------------------- */

static void parse_flat_rows(ct_timemory_parser *parser)
{
    ct_timemory_open(parser, CT_JSON_ARRAY, "\"graph\"");
    while (ct_json_item(&parser->json)) {
        ct_timemory_row row = {.parent = CT_NO_PARENT};
        ct_timemory_parse_row(parser, &row);
        ct_timemory_append(parser, &parser->document->rows, &row, sizeof row);
    }
}

static void parse_flat_list(ct_timemory_parser *parser)
{
    ct_json *json = &parser->json;
    uint64_t stated_size = 0;
    bool has_size = false;
    ct_string key;
    ct_timemory_open(parser, CT_JSON_OBJECT, "an item of \"ranks\"");
    while (ct_json_key(json, &key)) {
        if (ct_string_is(key, "rank")) {
            parser->list.rank = ct_timemory_parse_count(parser, "\"rank\"");
        } else if (ct_string_is(key, "graph_size")) {
            stated_size = ct_timemory_parse_count(parser, "\"graph_size\"");
            has_size = true;
        } else if (ct_string_is(key, "graph")) {
            parse_flat_rows(parser);
        } else {
            ct_json_skip_value(&parser->json);
        }
    }
    if (has_size && stated_size != row_count(parser) - parser->list.rows.first) {
        ct_note_incident(&parser->miscounted_lists, json->line, ct_window_offset(&json->window));
    }
}

/* Reads a tree's members up to its children or its end, and returns whether children follow. */
static bool parse_until_children(ct_timemory_parser *parser, size_t index)
{
    ct_timemory_row *row = ct_timemory_row_at(parser->document, index);
    ct_string key;
    while (ct_json_key(&parser->json, &key)) {
        if (ct_string_is(key, "children")) {
            return ct_timemory_open(parser, CT_JSON_ARRAY, "\"children\"");
        }
        if (ct_string_is(key, "node")) {
            ct_timemory_parse_row(parser, row);
        } else {
            ct_json_skip_value(&parser->json);
        }
    }
    if (!row->name.data && !row->is_placeholder) {
        ct_timemory_refuse(parser, CT_ERR_CORRUPT, "a tree ends without its \"node\"");
    }
    return false;
}

/* A tree gets its row when it opens, so rows are in pre-order even where "children" comes before
 * "node", and their parents serve as the stack. */
static void parse_tree(ct_timemory_parser *parser)
{
    ct_timemory_document *document = parser->document;
    size_t innermost = CT_NO_PARENT; /* whose children are being read */
    do {
        size_t current = innermost;
        if (innermost == CT_NO_PARENT || ct_json_item(&parser->json)) {
            ct_timemory_row row = {.parent = innermost};
            current = row_count(parser);
            if (!ct_timemory_open(parser, CT_JSON_OBJECT, "a tree") ||
                !ct_timemory_append(parser, &document->rows, &row, sizeof row)) {
                return;
            }
        }
        bool has_children = parse_until_children(parser, current);
        innermost = has_children ? current : ct_timemory_row_at(document, current)->parent;
    } while (innermost != CT_NO_PARENT);
}

static void parse_trees(ct_timemory_parser *parser)
{
    if (ct_json_peek(&parser->json) == '{') {
        parse_tree(parser);
        return;
    }
    ct_timemory_open(parser, CT_JSON_ARRAY, "a rank's trees");
    while (ct_json_item(&parser->json)) {
        parse_tree(parser);
    }
}

static void parse_lists(ct_timemory_parser *parser, ct_timemory_component *component, bool is_flat)
{
    if (row_count(parser) > component->rows.first) {
        ct_json_skip_value(&parser->json); /* the same ranks in another layout */
        return;
    }
    parser->document->has_ranks = true;
    component->is_flat = is_flat;
    component->lists.first = list_count(parser);
    ct_timemory_open(parser, CT_JSON_ARRAY, "the list of ranks");
    for (uint64_t position = 0; ct_json_item(&parser->json); position++) {
        ct_timemory_list *list = &parser->list;
        *list = (ct_timemory_list){.rows.first = row_count(parser), .rank = position};
        if (is_flat) {
            parse_flat_list(parser);
        } else {
            parse_trees(parser);
        }
        list->rows.count = row_count(parser) - list->rows.first;
        ct_timemory_append(parser, &parser->document->lists, list, sizeof *list);
    }
    component->lists.count = list_count(parser) - component->lists.first;
}

/* ---- Components ------------------------------------------------------------------------------ */

static void add_fact(ct_timemory_parser *parser, const fact *known, const ct_json_token *token)
{
    ct_arg entry = {ct_str(known->key), ct_json_scalar(token)};
    uint64_t count = 0;
    if (known->is_count && ct_timemory_as_count(token, &count)) {
        entry.value = ct_u64_value(count);
    } else if (entry.value.type == CT_STRING) {
        entry.value.as.string = ct_timemory_keep(parser, entry.value.as.string);
    }
    ct_timemory_append(parser, &parser->document->facts, &entry, sizeof entry);
}

static void parse_fact(ct_timemory_parser *parser, const fact *known, ct_string member)
{
    while (known->member && !ct_string_is(member, known->member)) {
        known++;
    }
    if (!known->member) {
        ct_json_skip_value(&parser->json);
        return;
    }
    size_t first = fact_count(parser);
    ct_timemory_items items = ct_timemory_open_items(parser);
    while (ct_timemory_next_item(parser, &items)) {
        ct_json_type type = items.item.type;
        if (type == CT_JSON_OBJECT || type == CT_JSON_ARRAY || type == CT_JSON_NULL) {
            ct_json_skip(&parser->json, &items.item);
        } else {
            add_fact(parser, known, &items.item);
        }
        if (items.place == 0 && fact_count(parser) == first + 2) { /* "first" came second */
            ct_arg *pair = (ct_arg *)ct_buffer_items(&parser->document->facts) + first;
            ct_arg second = pair[0];
            pair[0] = pair[1];
            pair[1] = second;
        }
    }
}

static void parse_component_member(ct_timemory_parser *parser, ct_timemory_component *component,
                                   ct_string key)
{
    if (ct_string_is(key, "ranks")) {
        parse_lists(parser, component, true);
    } else if (ct_string_is(key, "graph") || ct_string_is(key, "mpi") ||
               ct_string_is(key, "upcxx")) {
        parse_lists(parser, component, false);
    } else if (ct_string_is(key, "properties")) {
        ct_timemory_open(parser, CT_JSON_OBJECT, "\"properties\"");
        while (ct_json_key(&parser->json, &key)) {
            parse_fact(parser, property_facts, key);
        }
    } else {
        parse_fact(parser, component_facts, key);
    }
}

static void parse_component(ct_timemory_parser *parser, ct_string name)
{
    ct_timemory_component component = {
        .key = ct_timemory_keep(parser, name),
        .facts.first = fact_count(parser),
        .rows.first = row_count(parser),
    };
    ct_json_token token;
    ct_json_type type = ct_json_value(&parser->json, &token);
    if (type == CT_JSON_ARRAY && ct_string_is(component.key, "ranks")) {
        ct_timemory_refuse(parser, CT_ERR_VERSION,
                           "this is the layout of timemory 3.1 or older; calltree reads 3.2 on");
    }
    if (type != CT_JSON_OBJECT) {
        ct_json_skip(&parser->json, &token);
        return;
    }
    ct_string key;
    while (ct_json_key(&parser->json, &key)) {
        parse_component_member(parser, &component, key);
    }
    component.facts.count = fact_count(parser) - component.facts.first;
    component.rows.count = row_count(parser) - component.rows.first;
    for (size_t i = component.rows.first; i < row_count(parser); i++) {
        size_t count = ct_timemory_row_at(parser->document, i)->values.count;
        component.value_count = ct_size_max(component.value_count, count);
    }
    if (component.value_count > 0) {
        ct_timemory_append(parser, &parser->document->components, &component, sizeof component);
    }
}

static void parse_file(ct_timemory_parser *parser)
{
    ct_json *json = &parser->json;
    ct_string key;
    ct_timemory_open(parser, CT_JSON_OBJECT, "the file");
    while (ct_json_key(json, &key)) {
        if (!ct_string_is(key, "timemory")) {
            ct_json_skip_value(&parser->json);
            continue;
        }
        ct_timemory_open(parser, CT_JSON_OBJECT, "\"timemory\"");
        while (ct_json_key(json, &key)) {
            parse_component(parser, key);
        }
    }
}

static ct_status check_ending(ct_timemory_parser *parser)
{
    const ct_importer *importer = parser->importer;
    ct_json *json = &parser->json;
    bool has_more = json->fault == CT_JSON_VALID && ct_json_peek(json) != CT_JSON_END;
    ct_status status = ct_json_status(json, importer->error);
    if (status == CT_OK && has_more) {
        status = ct_importer_damage(importer, CT_ERR_CORRUPT, ct_window_offset(&json->window),
                                    "the text after the end of the JSON is not read");
    }
    const ct_incidents *miscounted = &parser->miscounted_lists;
    if (status == CT_OK && miscounted->count > 0) {
        status = ct_importer_damage(importer, CT_ERR_CORRUPT, miscounted->offset,
                                    "a list has more or fewer rows than its \"graph_size\" says");
    }
    return status;
}

ct_status ct_timemory_parse(const ct_importer *importer, ct_timemory_document *document)
{
    ct_heap *heap = importer->heap;
    *document = (ct_timemory_document){
        .texts.heap = heap,
        .components.heap = heap,
        .facts.heap = heap,
        .lists.heap = heap,
        .rows.heap = heap,
        .values.heap = heap,
    };
    ct_timemory_parser parser = {.importer = importer, .document = document, .threads.heap = heap};
    ct_importer_open_json(importer, importer->source, &parser.json);
    parse_file(&parser);
    ct_status status = check_ending(&parser);
    ct_json_close(&parser.json);
    ct_buffer_free(&parser.threads);
    return status;
}

void ct_timemory_document_free(ct_timemory_document *document)
{
    ct_arena_free(&document->texts);
    ct_buffer_free(&document->components);
    ct_buffer_free(&document->facts);
    ct_buffer_free(&document->lists);
    ct_buffer_free(&document->rows);
    ct_buffer_free(&document->values);
}
