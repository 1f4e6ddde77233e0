/* Real easy_profiler captures, against their README's figures and upstream's converter. */
#include "convert/checks.h"

#include "core/base/value.h"
#include "support/places.h"
#include "text/json.h"

#include <calltree/analyze.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_RECORDS = 200
};

/* A capture's nodes in the order of the file, and upstream's descriptors for them. */
typedef struct capture {
    ct_tree *tree;
    ct_node nodes[MOST_RECORDS];
    size_t count;
    uint64_t stored_descriptors;
    uint64_t descriptors[MOST_RECORDS];
    const ct_node *first_uses[MOST_RECORDS]; /* of each run-time name */
    size_t run_time_names;
} capture;

static bool is_of_kind(const ct_node *node, const char *kind)
{
    return ct_string_is(node->category, kind);
}

static uint64_t thread_id_of(const ct_node *node)
{
    return ct_thread_key_of(node->thread).tid;
}

static uint64_t count_items(const ct_tree *tree, const char *list, const char *field)
{
    uint64_t count = 0;
    while (ct_metadata_find(ct_tree_metadata(tree),
                            text_of("%s.%" PRIu64 ".%s", list, count, field))) {
        count++;
    }
    return count;
}

/* Upstream gives each run-time name a descriptor, which copies that of its first use. */
static uint64_t upstream_descriptor(capture *found, const ct_node *node)
{
    ct_value ignored;
    if (!ct_node_find_arg(node, ct_str("run_time_name"), &ignored)) {
        return is_of_kind(node, "switch") ? 0 : arg_of(node, "descriptor").as.u64;
    }
    size_t known = 0;
    while (known < found->run_time_names &&
           !ct_string_equal(found->first_uses[known]->name, node->name)) {
        known++;
    }
    if (known == found->run_time_names) {
        found->first_uses[found->run_time_names++] = node;
    }
    return found->stored_descriptors + known;
}

static void open_capture(capture *found, const char *name)
{
    const char *warning = strstr(name, "restarted") ? "skipped 16 records from before" : NULL;
    const char *path = shared_path(text_of("samples/easy-profiler/%s.prof", name));
    memset(found, 0, sizeof *found);
    found->tree = import_path(path, (ct_import_options){0}, warning);
    for (size_t i = 0; i < ct_tree_thread_count(found->tree); i++) {
        ct_node node;
        for (size_t j = 0; ct_thread_node(ct_tree_thread(found->tree, i), j, &node); j++) {
            uint64_t number = arg_of(&node, "record").as.u64;
            assert_true(number < MOST_RECORDS);
            found->nodes[number] = node;
            found->count++;
        }
    }
    found->stored_descriptors = count_items(found->tree, "descriptor", "name");
    for (size_t i = 0; i < found->count; i++) {
        found->descriptors[i] = upstream_descriptor(found, &found->nodes[i]);
    }
}

/* ---- The README ------------------------------------------------------------------------------ */

static const char *row_of(const capture *found)
{
    size_t events = 0;
    size_t values = 0;
    size_t switches = 0;
    int32_t depth = 0;
    for (size_t i = 0; i < found->count; i++) {
        events += is_of_kind(&found->nodes[i], "event");
        values += is_of_kind(&found->nodes[i], "value");
        switches += is_of_kind(&found->nodes[i], "switch");
        depth = found->nodes[i].level >= depth ? found->nodes[i].level + 1 : depth;
    }
    ct_statistics all;
    assert_ok(ct_tree_statistics(found->tree, &all, NULL), NULL);
    assert_int_equal(all.marks, events + values + switches);
    return text_of(
        "%s | %zu | %" PRIu64 " | %zu | %zu | %" PRIu64 " | %" PRIu64 " | %d | %zu | %" PRIu64,
        entry_of(found->tree, "version").as.string.data, ct_tree_thread_count(found->tree),
        all.calls, events, values, all.duration_sum.low, all.root_duration_sum.low, (int)depth,
        switches, count_items(found->tree, "bookmark", "time"));
}

/* ---- Upstream's JSON, as sorted lines "place.field=value" ------------------------------------ */

typedef struct facts {
    const char *lines[8 * MOST_RECORDS];
    size_t count;
} facts;

static void add_fact(facts *list, const char *line)
{
    assert_true(list->count < CT_COUNT_OF(list->lines));
    list->lines[list->count++] = line;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Threads come in any order, so they are placed by their id, which follows their children. */
static void place_thread(facts *list, size_t first)
{
    const char *id = strchr(ct_str(list->lines[list->count - 2]).data, '=') + 1;
    for (size_t i = first; i < list->count; i++) {
        list->lines[i] = text_of("%s%s", id, strchr(list->lines[i] + strlen(".threads."), '.'));
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the tokenizer limits the depth */
static void read_facts(ct_json *json, const char *place, facts *list)
{
    ct_json_token token;
    ct_string key;
    ct_json_type type = ct_json_value(json, &token);
    if (type != CT_JSON_OBJECT && type != CT_JSON_ARRAY) {
        add_fact(list, text_of("%s=%.*s", place, (int)token.text.size, token.text.data));
    }
    while (type == CT_JSON_OBJECT && ct_json_key(json, &key)) {
        read_facts(json, text_of("%s.%.*s", place, (int)key.size, key.data), list);
    }
    for (size_t i = 0; type == CT_JSON_ARRAY && ct_json_item(json); i++) {
        size_t first = list->count;
        read_facts(json, text_of("%s.%zu", place, i), list);
        if (strcmp(place, ".threads") == 0) {
            place_thread(list, first);
        }
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the samples are shallow */
static void tell_nodes(const capture *found, const ct_thread *thread, ct_ids ids, const char *place,
                       facts *list)
{
    size_t told = 0;
    for (size_t i = 0; i < ids.count; i++) {
        ct_node node = node_with_id(thread, ct_id_at(ids, i));
        if (is_of_kind(&node, "switch")) {
            continue;
        }
        const char *own = text_of("%s.children.%zu", place, told++);
        uint64_t number = arg_of(&node, "record").as.u64;
        add_fact(list, text_of("%s.id=%" PRIu64, own, number));
        add_fact(list, text_of("%s.name=%s", own, node.name.data));
        add_fact(list, text_of("%s.descriptor=%" PRIu64, own, found->descriptors[number]));
        add_fact(list, text_of("%s.start=%" PRIu64, own, node.start));
        add_fact(list, text_of("%s.stop=%" PRIu64, own, node.start + node.duration));
        tell_nodes(found, thread, node.children, own, list);
    }
}

static ct_value field_of(const capture *found, const char *list, uint64_t number, const char *field)
{
    return entry_of(found->tree, text_of("%s.%" PRIu64 ".%s", list, number, field));
}

static void tell_descriptor(const capture *found, uint64_t id, facts *list)
{
    const char *own = text_of(".blockDescriptors.%" PRIu64, id);
    const ct_node *use =
        id < found->stored_descriptors ? NULL : found->first_uses[id - found->stored_descriptors];
    uint64_t stored = use ? arg_of(use, "descriptor").as.u64 : id;
    ct_string name = use ? use->name : field_of(found, "descriptor", stored, "name").as.string;
    ct_string kind = field_of(found, "descriptor", stored, "kind").as.string;
    if (use) {
        add_fact(list, text_of("%s.parentId=%" PRIu64, own, stored));
    }
    add_fact(list, text_of("%s.id=%" PRIu64, own, id));
    add_fact(list, text_of("%s.name=%s", own, name.data));
    add_fact(list, text_of("%s.type=%d", own,
                           ct_string_is(kind, "block") + 2 * ct_string_is(kind, "value")));
    add_fact(list, text_of("%s.color=0x%" PRIx64, own,
                           field_of(found, "descriptor", stored, "color").as.u64));
    add_fact(list, text_of("%s.sourceFile=%s", own,
                           field_of(found, "descriptor", stored, "file").as.string.data));
    add_fact(list, text_of("%s.sourceLine=%" PRId64, own,
                           field_of(found, "descriptor", stored, "line").as.i64));
}

static void tell_capture(const capture *found, facts *list)
{
    add_fact(list, text_of(".version=%s", entry_of(found->tree, "version").as.string.data));
    add_fact(list, text_of(".timeUnits=%s", ct_tree_measure(found->tree).unit.data));
    for (uint64_t i = 0; i < found->stored_descriptors + found->run_time_names; i++) {
        tell_descriptor(found, i, list);
    }
    for (uint64_t i = 0; i < count_items(found->tree, "bookmark", "time"); i++) {
        const char *own = text_of(".bookmarks.%" PRIu64, i);
        add_fact(list, text_of("%s.timestamp=%" PRIu64, own,
                               field_of(found, "bookmark", i, "time").as.u64));
        add_fact(list, text_of("%s.color=0x%" PRIx64, own,
                               field_of(found, "bookmark", i, "color").as.u64));
        add_fact(list,
                 text_of("%s.text=%s", own, field_of(found, "bookmark", i, "text").as.string.data));
    }
    for (size_t i = 0; i < ct_tree_thread_count(found->tree); i++) {
        const ct_thread *thread = ct_tree_thread(found->tree, i);
        const char *id = text_of("%" PRIu32, ct_thread_key_of(thread).tid);
        const ct_value *name = ct_metadata_find(ct_thread_metadata(thread), CT_KEY_THREAD_NAME);
        add_fact(list, text_of("%s.threadId=%s", id, id));
        add_fact(list, text_of("%s.threadName=%s", id, name ? name->as.string.data : ""));
        tell_nodes(found, thread, ct_thread_roots(thread), id, list);
    }
}

static void compare_json(const capture *found, ct_string text)
{
    facts theirs = {0};
    facts ours = {0};
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    ct_memory_source source = ct_source_of_memory(text.data, text.size);
    ct_json json;
    ct_json_open(&json, &source.source, &heap, 1 << 20, 64);
    read_facts(&json, "", &theirs);
    assert_ok(ct_json_status(&json, NULL), NULL);
    ct_json_close(&json);
    tell_capture(found, &ours);

    qsort(theirs.lines, theirs.count, sizeof theirs.lines[0], compare_lines);
    qsort(ours.lines, ours.count, sizeof ours.lines[0], compare_lines);
    for (size_t i = 0; i < ct_size_min(ours.count, theirs.count); i++) {
        assert_string_equal(ours.lines[i], theirs.lines[i]);
    }
    assert_int_equal(ours.count, theirs.count);
}

/* ---- What the JSON omits --------------------------------------------------------------------- */

static const char *text_of_value(ct_value value)
{
    switch (value.type) {
    case CT_STRING:
        return value.as.string.data;
    case CT_DOUBLE:
        return text_of("%.17g", value.as.f64);
    case CT_I64:
        return text_of("%" PRId64, value.as.i64);
    default:
        return text_of("%" PRIu64, ct_value_bits(&value));
    }
}

static const char *value_line(const ct_node *node)
{
    static const char *const types[] = {"bool", "char", "i8",  "u8",    "i16",    "u16",   "i32",
                                        "u32",  "i64",  "u64", "float", "double", "string"};
    size_t type = 0;
    while (type + 1 < CT_COUNT_OF(types) &&
           !ct_string_is(arg_of(node, "type").as.string, types[type])) {
        type++;
    }
    const char *line = text_of("%s\t%zu\t%d\t%" PRIu64 "\t%" PRIu64, node->name.data, type,
                               arg_of(node, "array").as.boolean, arg_of(node, "data_size").as.u64,
                               arg_of(node, "series").as.u64);
    char separator = '\t';
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        if (ct_string_starts_with(arg.key, ct_str("value"))) {
            line = text_of("%s%c%s", line, separator, text_of_value(arg.value));
            separator = ',';
        }
    }
    return line;
}

static const char *switch_line(const ct_node *node)
{
    return text_of("%" PRIu64 "\t%" PRIu64 "\t%s", node->start + arg_of(node, "ct.length").as.u64,
                   arg_of(node, "to_thread").as.u64, arg_of(node, "to_process").as.string.data);
}

static const char *extras_of(const capture *found)
{
    const char *text = text_of("capture\t%" PRIu32 "\t%" PRIu64 "\t%" PRIu64 "\t%zu\n",
                               ct_thread_key_of(found->nodes[0].thread).pid,
                               entry_of(found->tree, "capture_begin").as.u64,
                               entry_of(found->tree, "capture_end").as.u64, found->count);
    for (size_t i = 0; i < found->count; i++) {
        const ct_node *node = &found->nodes[i];
        if (is_of_kind(node, "switch") || is_of_kind(node, "value")) {
            text = text_of("%s%s\t%zu\t%" PRIu64 "\t%" PRIu64 "\t%s\n", text, node->category.data,
                           i, thread_id_of(node), node->start,
                           is_of_kind(node, "value") ? value_line(node) : switch_line(node));
        }
    }
    return text;
}

static ct_string companion(const char *name)
{
    return read_file(shared_path(text_of("samples/easy-profiler/%s", name)));
}

static void each_capture_matches_its_row_and_its_companion_files(void **state)
{
    (void)state;
    static const char *const names[] = {
        "v1.0.0",           "v1.2.0", "v1.3.0",           "v2.0.1",
        "v2.0.1-restarted", "v2.1.0", "v2.1.0-bookmarks", "v2.1.0-overlaps",
    };
    for (size_t i = 0; i < CT_COUNT_OF(names); i++) {
        capture found;
        open_capture(&found, names[i]);
        assert_contains(companion("README.md").data,
                        text_of("| `%s.prof` | %s |\n", names[i], row_of(&found)));
        compare_json(&found, companion(text_of("%s.json", names[i])));
        if (!strstr(names[i], "restarted")) {
            assert_text(companion(text_of("%s.extra.tsv", names[i])), extras_of(&found));
        }
        ct_tree_free(found.tree);
        assert_cuts_are_refused(companion(text_of("%s.prof", names[i])), "easy-profiler");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_capture_matches_its_row_and_its_companion_files),
    };
    return RUN_TESTS(tests);
}
