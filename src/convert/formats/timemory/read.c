/* Importing: which component and value weigh, and what the tree is told of them. */
#include "convert/formats/timemory/document.h"
#include "convert/formats/timemory/timemory.h"
#include "core/base/compiler.h"
#include "core/base/error.h"
#include "core/io/path.h"
#include "text/slices.h"

#include <stdio.h>

enum {
    PERCENT_PRECISION = 1,
    PERCENT_WIDTH = 6
};

typedef struct choice {
    const ct_timemory_component *component;
    size_t value;
} choice;

/* ---- Choosing -------------------------------------------------------------------------------- */

static ct_string metric_of(const ct_timemory_document *document, choice which)
{
    return ct_timemory_text(ct_timemory_facts(document, which.component), CT_KEY_TABLE_METRIC,
                            which.value, which.component->key);
}

/* Lists what the option `weight` can name: the component's key, and then each of its values. */
static bool offer(ct_buffer *names, const ct_timemory_document *document,
                  const ct_timemory_component *component)
{
    bool has_memory = true;
    for (size_t i = 0; i <= component->value_count && has_memory; i++) {
        ct_string name = i == 0 ? component->key : metric_of(document, (choice){component, i - 1});
        size_t padding = strspn(name.data, " "); /* the names of a pair have one length */
        name = ct_after(name, padding);
        has_memory = ct_buffer_append(names, &name, sizeof name);
    }
    return has_memory;
}

static ct_status choose(const ct_importer *importer, const ct_timemory_document *document,
                        choice *chosen)
{
    const ct_timemory_component *components = ct_buffer_items(&document->components);
    size_t count = document->components.size / sizeof *components;
    ct_buffer names = {.heap = importer->heap};
    bool has_memory = true;
    for (size_t i = 0; i < count && has_memory; i++) {
        has_memory = offer(&names, document, &components[i]);
    }
    size_t position = 0;
    ct_status status = has_memory
                           ? ct_importer_choose_weight(importer, ct_buffer_items(&names),
                                                       names.size / sizeof(ct_string), &position)
                           : ct_importer_fail_memory(importer);
    for (; status == CT_OK && position > chosen->component->value_count; chosen->component++) {
        position -= chosen->component->value_count + 1;
    }
    chosen->value = position > 0 ? position - 1 : 0;
    if (status == CT_OK && count > 1 && !importer->options->weight) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "read only '%.100s', the first of %zu components; --weight picks another, such as "
                "'%.100s'",
                components[0].key.data, count, components[1].key.data);
    }
    ct_buffer_free(&names);
    return status;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

static void add_text(ct_builder *builder, const char *key, ct_string text)
{
    ct_builder_add_metadata(builder, key, ct_string_value(text));
}

/* timemory's own table knows more of a component than its JSON says. */
static void describe_table(ct_builder *builder, const ct_timemory_document *document,
                           const ct_timemory_component *component)
{
    ct_metadata facts = ct_timemory_facts(document, component);
    ct_string key = component->key;
    ct_string none = ct_str("");
    add_text(builder, CT_KEY_TABLE_DESCRIPTION,
             component->value_count > 1
                 ? key
                 : ct_timemory_text(facts, CT_KEY_TIMEMORY_DESCRIPTION, 0, key));
    for (size_t i = 0; i < component->value_count; i++) {
        add_text(builder, CT_KEY_TABLE_METRIC, metric_of(document, (choice){component, i}));
        add_text(builder, CT_KEY_TABLE_UNIT, ct_timemory_text(facts, CT_KEY_TABLE_UNIT, i, none));
    }
    if (ct_string_is(ct_timemory_text(facts, CT_KEY_TIMEMORY_ID, 0, key), "current_peak_rss")) {
        add_text(builder, CT_KEY_TABLE_OMIT, ct_str("SUM"));
    }
    if (ct_string_is(ct_timemory_text(facts, CT_KEY_TABLE_UNIT, 0, none), "%")) {
        ct_builder_add_metadata(builder, CT_KEY_TABLE_PRECISION, ct_u64_value(PERCENT_PRECISION));
        ct_builder_add_metadata(builder, CT_KEY_TABLE_WIDTH, ct_u64_value(PERCENT_WIDTH));
    }
    if (component->is_flat) {
        ct_builder_add_metadata(builder, CT_KEY_TABLE_READY, ct_bool_value(true));
    }
}

static void describe(ct_builder *builder, const ct_timemory_document *document,
                     const ct_timemory_component *component)
{
    describe_table(builder, document, component);
    add_text(builder, CT_KEY_TIMEMORY_COMPONENT, component->key);
    ct_metadata facts = ct_timemory_facts(document, component);
    for (size_t i = 0; i < facts.count; i++) {
        ct_string key = facts.entries[i].key;
        if (!ct_string_is(key, CT_KEY_TABLE_METRIC) && !ct_string_is(key, CT_KEY_TABLE_UNIT)) {
            ct_builder_add_entry(builder, facts.entries[i]);
        }
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* A run writes its profile as both NAME.json and NAME.tree.json, and a directory that holds the two
 * would count everything twice. The flat one knows more. */
static bool has_flat_twin(const ct_importer *importer)
{
    const ct_string ending = ct_str(".tree.json");
    ct_string path = ct_str(importer->path);
    if (!importer->is_unasked || !ct_string_ends_with(path, ending)) {
        return false;
    }
    char twin[CT_PATH_MAX];
    snprintf(twin, sizeof twin, "%.*s.json", (int)(path.size - ending.size), path.data);
    return ct_path_file_size(twin) > 0;
}

static ct_status record_document(const ct_importer *importer, const ct_timemory_document *document)
{
    choice chosen = {ct_buffer_items(&document->components), 0};
    ct_status status = choose(importer, document, &chosen);
    if (status == CT_ERR_ARGUMENT && importer->is_unasked) {
        /* A run's directory has a file for each component, and this is another's: skip it. */
        importer->error->status = CT_ERR_FORMAT;
        return CT_ERR_FORMAT;
    }
    if (status == CT_OK) {
        status = ct_timemory_link(importer, document, chosen.component);
    }
    if (status == CT_OK) {
        describe(importer->builder, document, chosen.component);
        status = ct_timemory_record(importer, document, chosen.component, chosen.value);
    }
    return status;
}

ct_status ct_timemory_probe(ct_importer *importer)
{
    ct_memory_source head = ct_source_of_memory(importer->head.data, importer->head.size);
    ct_json json;
    ct_importer_open_json(importer, &head.source, &json);
    bool is_found = false;
    ct_json_token token;
    ct_string key;
    bool is_object = ct_json_peek(&json) == '{' && ct_json_value(&json, &token) == CT_JSON_OBJECT;
    while (is_object && !is_found && ct_json_key(&json, &key)) {
        is_found = ct_string_is(key, "timemory");
        if (!is_found) {
            ct_json_skip_value(&json);
        }
    }
    ct_status status = is_found ? CT_OK : CT_ERR_FORMAT;
    if (json.window.error.status == CT_ERR_MEMORY) {
        status = ct_json_status(&json, importer->error);
    }
    ct_json_close(&json);
    return status;
}

ct_status ct_timemory_read(ct_importer *importer)
{
    if (has_flat_twin(importer)) {
        return ct_fail(
            importer->error, CT_ERR_FORMAT, 0,
            "the flat file beside this one has the same profile, and is read in its place");
    }
    ct_timemory_document document;
    ct_status status = ct_timemory_parse(importer, &document);
    if (status == CT_OK && document.components.size > 0) {
        status = record_document(importer, &document);
    }
    if (status == CT_OK && document.components.size == 0 && document.has_ranks) {
        importer->may_be_empty = true;
        ct_builder_set_measure(importer->builder,
                               &(ct_measure){.is_profile = true, .unit = ct_str("ns")});
    }
    ct_timemory_document_free(&document);
    return status;
}

/* ---- The rows of the table of formats -------------------------------------------------------- */

static const ct_setting_info settings[] = {
    {"collapse", "WHAT", "timemory: merge none, threads or all (default)", true},
    {"node-count", "N", "timemory: merge ranks into N groups, or label them", true},
};

const ct_format_row ct_timemory_format = {
    .about = {"timemory", "timemory's JSON", "", true, true, settings, CT_COUNT_OF(settings)},
    .probe = ct_timemory_probe,
    .read = ct_timemory_read,
    .is_text = true,
    .write = ct_timemory_write_flat,
};

const ct_format_row ct_timemory_tree_format = {
    .about = {"timemory-tree", "timemory's tree JSON", ".tree.json", true, true, NULL, 0},
    .read = ct_timemory_read,
    .is_text = true,
    .write = ct_timemory_write_tree,
};
