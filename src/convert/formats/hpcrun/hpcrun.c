/* Reads HPCToolkit's flat profiles, and writes HPCToolkit's text dump of them.
 *
 * A flat profile has no stacks. For each load module (the program or a library) and each event
 * (such as cycles), it has a histogram of the addresses that were sampled. Numbers are
 * little-endian, and a string is a u32 size and its bytes:
 *
 *     file       magic, version, u32 count, modules
 *     module     path, u64 load address, u32 count, histograms
 *     histogram  event's name, description, u64 period, u64 count, buckets
 *     bucket     u32 samples, u64 offset in the module
 *
 * An event's period is how often it occurs between two samples.
 *
 * In the tree, a module is a root. Each sampled address is a child of its module, with one *arg* (a
 * key and a value) for each event that hit it, such as cycles = 5. One event's samples are also the
 * node's duration, or *weight*. The dump is made from the args, so it works on a saved tree too:
 *
 *     { LM: /bin/app, loadAddr: 0x400000 }
 *       { EventData: cycles, period: 1000, outofrange: 0, overflow: 0 }
 *         { 0x4005b1: 5 }
 */
#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/base/sort.h"
#include "core/format/cursor.h"
#include "core/format/keys.h"
#include "core/io/file.h"
#include "core/record/calls.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

#define MAGIC "HPCRUN-FLAT_______"
#define VERSION "01.00l" /* the letter is the byte order */

#define FILE_NAME_KEY "file_name"       /* metadata of the thread */
#define LOAD_ADDRESS_KEY "load_address" /* an arg of a module */
#define EVENT_LIST "event"              /* "event.N.name" and so on, of a module and of the tree */
#define OFFSET_KEY "offset"             /* an arg of an address */

enum {
    BUCKET_SIZE = 12,
    LONGEST_ADDRESS = sizeof "0xffffffffffffffff" - 1,
    NAMES_AHEAD = 32 /* the size of a batch in name_addresses() */
};

/* ---- Reading --------------------------------------------------------------------------------- */

/* An event, over all modules. Its first histogram gives its description. */
typedef struct event {
    ct_string name;
    ct_string description;
    uint64_t period;
    uint64_t buckets;
    uint64_t samples;
    uint32_t latest_module; /* the last that had this event, from 1; 0 for a new entry */
} event;

/* The samples of one event at one address.
 *
 * Offsets should rise within a histogram. Each time that they do not, a new *run* begins: the
 * offsets 4, 8, 2, 6 are in the runs 0, 0, 1, 1. Sorting a module's buckets by run and then by
 * offset brings the events of one address together, without reordering any histogram. */
typedef struct bucket {
    uint64_t run;
    uint64_t offset;
    uint32_t samples;
    ct_name key;  /* of its event's arg */
    ct_name name; /* the address as text */
} bucket;

typedef struct flat_reader {
    ct_importer *importer;
    ct_recorder *recorder;
    ct_cursor file;
    uint32_t module; /* the number of the current one, from 1 */
    CT_ARRAY(event) events;
    CT_ARRAY(ct_string) event_keys; /* in step with `events` */
    ct_map event_by_key;
    ct_name weight_key;       /* of the event that gives the durations */
    CT_ARRAY(bucket) buckets; /* of the current module */
    uint64_t next_start; /* a profile has no times, so each node starts where the last one ended */
} flat_reader;

static bool check_not_cut(const flat_reader *reader)
{
    size_t size = ct_cursor_size(&reader->file);
    uint32_t whole = reader->module - 1;
    return !reader->file.is_cut ||
           ct_scope_fail(reader->importer->scope, CT_ERR_TRUNCATED, size,
                         "the profile is cut short at byte %zu, after %" PRIu32 " whole module%s",
                         size, whole, ct_plural(whole));
}

/* Chooses the key of the arg that holds a histogram's samples. That is normally the event's name.
 * It is "#N", where N is the histogram's `number` in its module, if the name is empty, could be
 * taken for another of the tree's keys, or has been used by an earlier histogram of this module. */
static ct_name choose_key(const flat_reader *reader, ct_string name, uint32_t number)
{
    if (name.size > 0 && name.data[0] != '#' &&
        !ct_string_starts_with(name, ct_str(CT_ARG_PREFIX)) &&
        !ct_string_starts_with(name, ct_str(EVENT_LIST ".")) && !ct_string_is(name, OFFSET_KEY) &&
        !ct_string_is(name, LOAD_ADDRESS_KEY)) {
        ct_name key = ct_intern(reader->recorder, name);
        size_t known = ct_map_get(&reader->event_by_key, key, 0);
        if (known == CT_MAP_ABSENT || reader->events.items[known].latest_module != reader->module) {
            return key;
        }
    }
    char text[16];
    snprintf(text, sizeof text, "#%" PRIu32, number);
    return ct_intern(reader->recorder, ct_str(text));
}

/* Finds the event with that key, or adds a copy of `described`. Returns NULL after a failure. A
 * new event is made the one that gives the durations if the option `weight` names it or, without
 * that option, if it is the first. */
static event *event_with_key(flat_reader *reader, ct_name key, const event *described)
{
    const ct_importer *importer = reader->importer;
    event *found = CT_FIND_OR_ADD(importer->heap, &reader->events, &reader->event_by_key, key, 0);
    if (!found || found->latest_module != 0) {
        return found;
    }
    *found = *described;
    ct_string text = ct_builder_text(importer->builder, key);
    const char *wanted = importer->options->weight;
    if (wanted ? ct_string_is(text, wanted) : reader->events.count == 1) {
        reader->weight_key = key;
    }
    return CT_APPEND(importer->heap, &reader->event_keys, text) ? found : NULL;
}

/* Gives the module's node the args "event.N.name" and so on. list_headings() needs "key" to be
 * last. */
static void describe_histogram(const flat_reader *reader, uint32_t number, const event *described,
                               ct_name key)
{
    const ct_arg fields[] = {
        {ct_str("name"), ct_string_value(described->name)},
        {ct_str("description"), ct_string_value(described->description)},
        {ct_str("period"), ct_u64_value(described->period)},
        {ct_str("key"), ct_string_value(ct_builder_text(reader->importer->builder, key))},
    };
    for (size_t i = 0; i < CT_COUNT_OF(fields); i++) {
        ct_item_key field = ct_key_of_item(EVENT_LIST, number, fields[i].key.data);
        ct_add_named_arg(reader->recorder, field.text, fields[i].value);
    }
}

static bool read_histogram(flat_reader *reader, uint32_t number)
{
    ct_cursor *file = &reader->file;
    event described = {.name = ct_cursor_string(file)};
    described.description = ct_cursor_string(file);
    described.period = ct_cursor_u64(file);
    size_t count = ct_size_from_u64(ct_cursor_u64(file));
    const uint8_t *stored = ct_cursor_take(file, ct_size_multiply(count, BUCKET_SIZE));
    if (!check_not_cut(reader) || !stored) {
        return false;
    }
    ct_name key = choose_key(reader, described.name, number);
    describe_histogram(reader, number, &described, key);
    event *total = event_with_key(reader, key, &described);
    bucket *buckets = CT_EXTEND(reader->importer->heap, &reader->buckets, count);
    if (!total || !buckets) {
        return false;
    }
    total->latest_module = reader->module;
    total->buckets += count;
    uint64_t run = 0;
    for (size_t i = 0; i < count; i++, stored += BUCKET_SIZE) {
        uint64_t offset = ct_get_u64(stored + sizeof(uint32_t));
        run += i > 0 && offset <= buckets[i - 1].offset;
        buckets[i] = (bucket){run, offset, ct_get_u32(stored), key, CT_NAME_EMPTY};
        total->samples += buckets[i].samples;
    }
    return true;
}

static int compare_buckets(const void *a, const void *b)
{
    const bucket *first = a;
    const bucket *second = b;
    if (first->run != second->run) {
        return first->run < second->run ? -1 : 1;
    }
    return (first->offset > second->offset) - (first->offset < second->offset);
}

/* Like "0x%x" in printf(), but several times as fast. */
static ct_string spell_address(char text[LONGEST_ADDRESS], uint64_t address)
{
    size_t at = LONGEST_ADDRESS;
    do {
        text[--at] = "0123456789abcdef"[address % 16];
        address /= 16;
    } while (address != 0);
    text[--at] = 'x';
    text[--at] = '0';
    return (ct_string){text + at, LONGEST_ADDRESS - at};
}

/* Names each bucket by its address, which is `base` plus its offset.
 *
 * Nearly every address is a new name, so the builder's hash table of names outgrows the
 * processor's cache. ct_string_table_expect() prefetches a name's slot. Doing that for a batch of
 * names, before any of them is added, lets the fetches overlap. */
static void name_addresses(const flat_reader *reader, uint64_t base)
{
    ct_builder *builder = reader->importer->builder;
    for (size_t first = 0; first < reader->buckets.count; first += NAMES_AHEAD) {
        bucket *batch = &reader->buckets.items[first];
        size_t size = ct_size_min(reader->buckets.count - first, NAMES_AHEAD);
        char texts[NAMES_AHEAD][LONGEST_ADDRESS];
        ct_string names[NAMES_AHEAD];
        for (size_t i = 0; i < size; i++) {
            names[i] = spell_address(texts[i], base + batch[i].offset);
            ct_string_table_expect(&builder->strings, names[i]);
        }
        for (size_t i = 0; i < size; i++) {
            bool is_repeat = i > 0 && batch[i].offset == batch[i - 1].offset;
            batch[i].name = is_repeat ? batch[i - 1].name : ct_shared_name(builder, names[i]);
        }
    }
}

/* Neighbouring buckets of one address make one node. */
static void record_addresses(flat_reader *reader)
{
    ct_recorder *recorder = reader->recorder;
    ct_name category = ct_intern(recorder, ct_str("address"));
    ct_name offset_key = ct_intern(recorder, ct_str(OFFSET_KEY));
    const bucket *buckets = reader->buckets.items;
    for (size_t i = 0; i < reader->buckets.count;) {
        const bucket *first = &buckets[i];
        uint64_t weight = 0;
        ct_open_call(recorder, first->name, category, reader->next_start);
        ct_add_raw_arg(recorder, (ct_raw_arg){offset_key, CT_U64, first->offset});
        for (; i < reader->buckets.count && compare_buckets(&buckets[i], first) == 0; i++) {
            ct_add_raw_arg(recorder, (ct_raw_arg){buckets[i].key, CT_U64, buckets[i].samples});
            weight += buckets[i].key == reader->weight_key ? buckets[i].samples : 0;
        }
        ct_close_call(recorder, weight);
        reader->next_start += weight;
    }
}

static bool read_module(flat_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_recorder *recorder = reader->recorder;
    ct_name path = ct_intern(recorder, ct_cursor_string(&reader->file));
    uint64_t load_address = ct_cursor_u64(&reader->file);
    uint32_t histogram_count = ct_cursor_u32(&reader->file);
    uint64_t start = reader->next_start;
    ct_open_call(recorder, path, ct_intern(recorder, ct_str("module")), start);
    ct_add_named_arg(recorder, LOAD_ADDRESS_KEY, ct_u64_value(load_address));
    reader->buckets.count = 0;
    bool is_ok = check_not_cut(reader);
    for (uint32_t i = 0; is_ok && i < histogram_count; i++) {
        is_ok = read_histogram(reader, i);
    }
    if (!is_ok || !ct_sort_items(reader->buckets.items, reader->buckets.count, sizeof(bucket),
                                 compare_buckets, importer->heap)) {
        return false;
    }
    name_addresses(reader, ct_importer_setting(importer, "hpcrun-offsets") ? 0 : load_address);
    record_addresses(reader);
    ct_close_call(recorder, reader->next_start - start);
    return ct_importer_is_ok(importer);
}

static bool read_header(flat_reader *reader, uint32_t *module_count)
{
    ct_scope *scope = reader->importer->scope;
    const uint8_t *magic = ct_cursor_take(&reader->file, strlen(MAGIC));
    if (magic && memcmp(magic, MAGIC, strlen(MAGIC)) != 0) {
        return ct_scope_fail(scope, CT_ERR_FORMAT, 0, "the file does not begin with " MAGIC);
    }
    const uint8_t *version = ct_cursor_take(&reader->file, strlen(VERSION));
    if (version && memcmp(version, VERSION, strlen(VERSION)) != 0) {
        return ct_scope_fail(scope, CT_ERR_VERSION, strlen(MAGIC),
                             "the profile's version and byte order are '%.6s', not '" VERSION "'",
                             (const char *)version);
    }
    *module_count = ct_cursor_u32(&reader->file);
    return check_not_cut(reader) &&
           (*module_count > 0 || ct_scope_fail(scope, CT_ERR_CORRUPT, strlen(MAGIC VERSION),
                                               "the profile has no modules"));
}

static bool read_modules(flat_reader *reader)
{
    uint32_t count = 0;
    bool is_ok = read_header(reader, &count);
    for (; is_ok && reader->module - 1 < count; reader->module++) {
        is_ok = read_module(reader);
    }
    /* Each byte that is left over counts as one incident, so there is no report if none is left. */
    ct_incidents rest = {ct_cursor_left(&reader->file), 0, ct_cursor_offset(&reader->file)};
    return ct_importer_report_incidents(reader->importer, &rest, "skipped",
                                        "byte after the last module",
                                        "bytes after the last module");
}

/* Records the unit, the file's name and each event's totals as metadata. */
static void describe_profile(const flat_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_measure measure = {.is_profile = true, .unit = ct_str("samples")};
    ct_builder_set_measure(importer->builder, &measure);
    if (importer->path) {
        ct_string name = ct_str(importer->path + ct_path_directory_size(importer->path));
        ct_recorder_add_metadata(reader->recorder, FILE_NAME_KEY, ct_string_value(name));
    }
    const ct_string *keys = reader->event_keys.items;
    /* event_with_key() has made the choice already, so the result is not needed. This call records
     * the name of the chosen event, and fails the import if the user asked for one that is not
     * there. */
    ct_importer_choose_weight(importer, keys, reader->event_keys.count, &(size_t){0});
    for (size_t i = 0; i < reader->events.count; i++) {
        const event *total = &reader->events.items[i];
        const ct_arg fields[] = {
            {ct_str("name"), ct_string_value(total->name)},
            {ct_str("description"), ct_string_value(total->description)},
            {ct_str("period"), ct_u64_value(total->period)},
            {ct_str("buckets"), ct_u64_value(total->buckets)},
            {ct_str("samples"), ct_u64_value(total->samples)},
        };
        ct_add_item(importer->builder, EVENT_LIST, i, fields, CT_COUNT_OF(fields));
        ct_importer_set_arg_unit(importer, keys[i], measure.unit);
    }
}

static void read_flat(ct_importer *importer)
{
    ct_string bytes;
    bool is_read = ct_importer_read_all(importer, &bytes);
    flat_reader reader = {
        .importer = importer,
        .recorder = ct_builder_recorder(importer->builder, (ct_thread_key){0}),
        .file = ct_cursor_over(bytes.data, bytes.size),
        .module = 1,
    };
    if (is_read && read_modules(&reader)) {
        describe_profile(&reader);
    }
}

static ct_status probe_flat(ct_importer *importer)
{
    return ct_string_starts_with(importer->head, ct_str(MAGIC)) ? CT_OK : CT_ERR_FORMAT;
}

/* ---- Writing the dump ------------------------------------------------------------------------ */

/* A line of the dump, which is an event's heading or one of its buckets.
 *
 * The tree has a module's samples by address, and the dump lists them by event. So the lines of a
 * module are gathered, and then sorted by event. The headings are gathered first and the sort is
 * stable, so each heading stays before its event's buckets. */
typedef struct dump_line {
    const char *heading; /* the event's name, or NULL for a bucket */
    uint32_t heading_size;
    uint32_t event; /* the index of the event's histogram in the module */
    uint64_t address;
    uint64_t number; /* the event's period, or the bucket's samples */
} dump_line;

typedef struct dumper {
    ct_exporter *exporter;
    ct_scope scope;
    CT_ARRAY(ct_node) modules;
    CT_ARRAY(dump_line) lines;

    /* From the key of an arg to its event's index. A tree holds each text only once, so the map is
     * keyed by the pointer to the key's text. */
    ct_map event_by_key;
} dumper;

static int compare_paths(const void *a, const void *b)
{
    return ct_string_compare(((const ct_node *)a)->name, ((const ct_node *)b)->name);
}

static int compare_events(const void *a, const void *b)
{
    uint32_t first = ((const dump_line *)a)->event;
    uint32_t second = ((const dump_line *)b)->event;
    return (first > second) - (first < second);
}

static bool is_event_field(const ct_arg *arg, const char *field, ct_type type)
{
    return arg->value.type == type && ct_string_starts_with(arg->key, ct_str(EVENT_LIST ".")) &&
           ct_string_ends_with(arg->key, ct_str(field));
}

/* Adds a heading for each event of a module, from the args that describe_histogram() gave the
 * module. `line` collects an event's fields, and is complete at "event.N.key", which comes last. */
static void list_headings(dumper *dump, const ct_node *module)
{
    ct_heap *heap = &dump->scope.heap;
    dump_line line = {.heading = ""};
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(module); ct_next_arg(&args, &arg);) {
        if (is_event_field(&arg, ".name", CT_STRING)) {
            line.heading = arg.value.as.string.data;
            line.heading_size = (uint32_t)arg.value.as.string.size;
        } else if (is_event_field(&arg, ".period", CT_U64)) {
            line.number = arg.value.as.u64;
        } else if (is_event_field(&arg, ".key", CT_STRING) && CT_APPEND(heap, &dump->lines, line)) {
            uintptr_t key = (uintptr_t)arg.value.as.string.data;
            ct_map_set(heap, &dump->event_by_key, key, 0, line.event++);
        }
    }
}

/* Adds a line for each arg of an address's node that holds an event's samples. */
static void list_buckets(dumper *dump, const ct_node *node, uint64_t address)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        size_t found = ct_map_get(&dump->event_by_key, (uintptr_t)arg.key.data, 0);
        if (found != CT_MAP_ABSENT && arg.value.type == CT_U64) {
            dump_line line = {NULL, 0, (uint32_t)found, address, arg.value.as.u64};
            (void)CT_APPEND(&dump->scope.heap, &dump->lines, line);
        }
    }
}

static bool list_lines(dumper *dump, const ct_node *module, uint64_t load_address)
{
    dump->lines.count = 0;
    ct_map_free(&dump->event_by_key);
    list_headings(dump, module);
    for (size_t i = 0; i < module->children.count; i++) {
        ct_node child;
        uint64_t offset = 0;
        if (ct_thread_find_node(module->thread, ct_id_at(module->children, i), &child) &&
            ct_find_u64_arg(&child, OFFSET_KEY, &offset)) {
            list_buckets(dump, &child, load_address + offset);
        }
    }
    return ct_sort_items(dump->lines.items, dump->lines.count, sizeof(dump_line), compare_events,
                         &dump->scope.heap);
}

static bool dump_module(dumper *dump, const ct_node *module)
{
    ct_exporter *exporter = dump->exporter;
    ct_writer *out = exporter->out;
    uint64_t load_address = 0;
    if (!ct_find_u64_arg(module, LOAD_ADDRESS_KEY, &load_address)) {
        return ct_scope_fail(
            &dump->scope, CT_ERR_ARGUMENT, 0,
            "hpcrun-dump needs an hpcrun-flat profile, but '%.100s' is no load module",
            module->name.data);
    }
    if (!list_lines(dump, module, load_address)) {
        return false;
    }
    ct_write_text(out, "  { LM: ");
    ct_write_shown(out, module->name);
    ct_write_format(out, ", loadAddr: 0x%" PRIx64 " }\n", load_address);
    for (size_t i = 0; i < dump->lines.count; i++) {
        const dump_line *line = &dump->lines.items[i];
        if (line->heading) {
            ct_write_text(out, "    { EventData: ");
            ct_write_shown(out, (ct_string){line->heading, line->heading_size});
            ct_write_format(out, ", period: %" PRIu64 ", outofrange: 0, overflow: 0 }\n",
                            line->number);
        } else {
            ct_write_format(out, "      { 0x%" PRIx64 ": %" PRIu64 " }\n", line->address,
                            line->number);
        }
    }
    ct_error *error = ct_scope_error(&dump->scope);
    return ct_scope_check(&dump->scope,
                          ct_exporter_advance(exporter, module->children.count + 1, error));
}

/* Where several profiles were merged, each is a thread and gets a dump of its own. */
static bool dump_thread(dumper *dump, const ct_thread *thread)
{
    ct_writer *out = dump->exporter->out;
    ct_string file_name = ct_str("");
    ct_find_text_entry(ct_thread_metadata(thread), FILE_NAME_KEY, &file_name);
    ct_write_text(out, "--- ProfileData Dump ---\n{ ProfileData: ");
    ct_write_shown(out, file_name);
    ct_write_text(out, " }\n");

    dump->modules.count = 0;
    ct_ids roots = ct_thread_roots(thread);
    for (size_t i = 0; i < roots.count; i++) {
        ct_node module;
        if (ct_thread_find_node(thread, ct_id_at(roots, i), &module)) {
            (void)CT_APPEND(&dump->scope.heap, &dump->modules, module);
        }
    }
    bool is_ok = ct_sort_items(dump->modules.items, dump->modules.count, sizeof(ct_node),
                               compare_paths, &dump->scope.heap);
    for (size_t i = 0; is_ok && i < dump->modules.count; i++) {
        is_ok = dump_module(dump, &dump->modules.items[i]);
    }
    ct_write_text(out, is_ok ? "--- End ProfileData Dump ---\n" : "");
    return is_ok;
}

static ct_status write_dump(ct_exporter *exporter)
{
    dumper dump = {.exporter = exporter};
    ct_scope_open(&dump.scope, exporter->heap);
    bool is_ok = true;
    for (size_t i = 0; is_ok && i < ct_tree_thread_count(exporter->tree); i++) {
        is_ok = dump_thread(&dump, ct_tree_thread(exporter->tree, i));
    }
    return ct_scope_close(&dump.scope, exporter->error);
}

static const ct_setting_info settings[] = {
    {"hpcrun-offsets", NULL, "hpcrun-flat: name addresses by offset, to compare runs", false},
};

const ct_format_row ct_hpcrun_flat_format = {
    .about = {"hpcrun-flat", "an HPCToolkit flat profile", "", .can_import = true,
              .settings = settings, CT_COUNT_OF(settings)},
    .probe = probe_flat,
    .read = read_flat,
};

const ct_format_row ct_hpcrun_dump_format = {
    .about = {"hpcrun-dump", "HPCToolkit's text dump of a flat profile", "", .can_export = true},
    .prepare = ct_exporter_gather, /* loads the whole tree, for write_dump() to walk */
    .write = write_dump,
};
