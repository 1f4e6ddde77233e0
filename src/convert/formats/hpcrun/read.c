#include "convert/formats/hpcrun/hpcrun.h"

#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/base/value.h"
#include "core/format/cursor.h"
#include "core/format/keys.h"
#include "core/io/path.h"
#include "core/record/calls.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

#define MAGIC "HPCRUN-FLAT_______"
#define VERSION "01.00l" /* the letter is the byte order */

enum {
    BUCKET_SIZE = 12,
    ADDRESS_SIZE = 18,
    NAMES_AHEAD = 32
};

/* One event of one module. */
typedef struct histogram {
    ct_string name;
    ct_string description;
    uint64_t period;
    size_t bucket_count;
    const uint8_t *buckets;
    ct_name key; /* of the arg that holds its counts */
} histogram;

typedef struct module {
    ct_string path;
    uint64_t load_address;
    size_t first_histogram;
    uint32_t histogram_count;
} module;

/* One event of the whole profile. */
typedef struct event {
    size_t first_histogram;
    size_t latest_module;
    uint64_t buckets;
    uint64_t samples;
} event;

typedef struct bucket {
    uint64_t run;
    uint64_t offset;
    uint32_t count;
    ct_name key;
    ct_name name;
} bucket;

typedef struct flat_reader {
    ct_importer *importer;
    ct_recorder *recorder;
    ct_cursor file;
    ct_buffer modules;
    ct_buffer histograms;
    ct_buffer events;
    ct_buffer event_keys; /* of ct_string, beside `events` */
    ct_map event_by_key;

    ct_name weight_key;
    ct_name offset_key;
    bool names_offsets;
    uint64_t position; /* where the next node starts */
    ct_buffer buckets; /* those of one module */
} flat_reader;

static ct_status fail_cut(const flat_reader *reader)
{
    size_t size = ct_cursor_size(&reader->file);
    size_t count = reader->modules.size / sizeof(module);
    return ct_fail(reader->importer->error, CT_ERR_TRUNCATED, size,
                   "the profile is cut short at byte %zu, after %zu whole module%s", size, count,
                   ct_plural(count));
}

static histogram *histogram_at(const flat_reader *reader, size_t position)
{
    return (histogram *)ct_buffer_items(&reader->histograms) + position;
}

/* ---- Events ---------------------------------------------------------------------------------- */

static event *event_with_key(const flat_reader *reader, ct_name key)
{
    size_t position = ct_map_get(&reader->event_by_key, key, 0);
    return position != CT_MAP_ABSENT ? (event *)ct_buffer_items(&reader->events) + position : NULL;
}

static bool can_be_key(ct_string name)
{
    static const char *const taken[] = {"#", CT_ARG_PREFIX, CT_HPCRUN_EVENT "."};
    for (size_t i = 0; i < CT_COUNT_OF(taken); i++) {
        if (ct_string_starts_with(name, ct_str(taken[i]))) {
            return false;
        }
    }
    return name.size > 0 && !ct_string_is(name, CT_HPCRUN_OFFSET) &&
           !ct_string_is(name, CT_HPCRUN_LOAD_ADDRESS);
}

/* The event's name, unless that means something else or the module has used it: then "#N". */
static ct_name choose_key(const flat_reader *reader, ct_string name, uint32_t number)
{
    if (can_be_key(name)) {
        ct_name key = ct_intern(reader->recorder, name);
        const event *known = event_with_key(reader, key);
        if (!known || known->latest_module != reader->modules.size / sizeof(module)) {
            return key;
        }
    }
    char text[16];
    snprintf(text, sizeof text, "#%" PRIu32, number);
    return ct_intern(reader->recorder, ct_str(text));
}

static bool count_histogram(flat_reader *reader, const histogram *counts)
{
    if (!event_with_key(reader, counts->key)) {
        event added = {.first_histogram = reader->histograms.size / sizeof *counts};
        ct_string key = ct_builder_text(reader->importer->builder, counts->key);
        if (!ct_buffer_append(&reader->events, &added, sizeof added) ||
            !ct_buffer_append(&reader->event_keys, &key, sizeof key) ||
            !ct_map_put(&reader->event_by_key, counts->key, 0, reader->event_by_key.count)) {
            return false;
        }
    }
    event *total = event_with_key(reader, counts->key);
    total->latest_module = reader->modules.size / sizeof(module);
    total->buckets += counts->bucket_count;
    for (size_t i = 0; i < counts->bucket_count; i++) {
        total->samples += ct_get_u32(counts->buckets + i * BUCKET_SIZE);
    }
    return ct_buffer_append(&reader->histograms, counts, sizeof *counts);
}

static ct_status describe_events(flat_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const event *events = ct_buffer_items(&reader->events);
    const ct_string *keys = ct_buffer_items(&reader->event_keys);
    size_t count = reader->events.size / sizeof *events;
    size_t chosen = 0;
    ct_status status = ct_importer_choose_weight(importer, keys, count, &chosen);
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        const histogram *first = histogram_at(reader, events[i].first_histogram);
        const ct_arg fields[] = {
            {ct_str("name"), ct_string_value(first->name)},
            {ct_str("description"), ct_string_value(first->description)},
            {ct_str("period"), ct_u64_value(first->period)},
            {ct_str("buckets"), ct_u64_value(events[i].buckets)},
            {ct_str("samples"), ct_u64_value(events[i].samples)},
        };
        ct_add_item(importer->builder, CT_HPCRUN_EVENT, i, fields, CT_COUNT_OF(fields));
        ct_importer_set_arg_unit(importer, keys[i], ct_str("samples"));
        reader->weight_key = i == chosen ? first->key : reader->weight_key;
    }
    return status;
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static ct_status read_histogram(flat_reader *reader, uint32_t number)
{
    ct_cursor *file = &reader->file;
    histogram counts = {.name = ct_cursor_string(file)};
    counts.description = ct_cursor_string(file);
    counts.period = ct_cursor_u64(file);
    counts.bucket_count = ct_size_from_u64(ct_cursor_u64(file));
    counts.buckets = ct_cursor_take(file, ct_size_multiply(counts.bucket_count, BUCKET_SIZE));
    if (file->is_cut || !counts.buckets) {
        return fail_cut(reader);
    }
    counts.key = choose_key(reader, counts.name, number);
    return count_histogram(reader, &counts) ? CT_OK : ct_importer_fail_memory(reader->importer);
}

static ct_status read_module(flat_reader *reader)
{
    module added = {.path = ct_cursor_string(&reader->file)};
    added.load_address = ct_cursor_u64(&reader->file);
    added.histogram_count = ct_cursor_u32(&reader->file);
    added.first_histogram = reader->histograms.size / sizeof(histogram);
    ct_status status = reader->file.is_cut ? fail_cut(reader) : CT_OK;
    for (uint32_t i = 0; i < added.histogram_count && status == CT_OK; i++) {
        status = read_histogram(reader, i);
    }
    if (status == CT_OK && !ct_buffer_append(&reader->modules, &added, sizeof added)) {
        return ct_importer_fail_memory(reader->importer);
    }
    return status;
}

static ct_status read_header(flat_reader *reader, uint32_t *module_count)
{
    ct_error *error = reader->importer->error;
    const uint8_t *magic = ct_cursor_take(&reader->file, strlen(MAGIC));
    if (!reader->file.is_cut && memcmp(magic, MAGIC, strlen(MAGIC)) != 0) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "the file does not begin with " MAGIC);
    }
    const uint8_t *version = ct_cursor_take(&reader->file, strlen(VERSION));
    if (!reader->file.is_cut && memcmp(version, VERSION, strlen(VERSION)) != 0) {
        return ct_fail(error, CT_ERR_VERSION, strlen(MAGIC),
                       "the profile's version and byte order are '%.6s', not '" VERSION "'",
                       (const char *)version);
    }
    size_t count_at = ct_cursor_offset(&reader->file);
    *module_count = ct_cursor_u32(&reader->file);
    if (reader->file.is_cut) {
        return fail_cut(reader);
    }
    return *module_count > 0
               ? CT_OK
               : ct_fail(error, CT_ERR_CORRUPT, count_at, "the profile has no modules");
}

static ct_status read_modules(flat_reader *reader)
{
    uint32_t count = 0;
    ct_status status = read_header(reader, &count);
    for (uint32_t i = 0; i < count && status == CT_OK; i++) {
        status = read_module(reader);
    }
    if (status != CT_OK) {
        return status;
    }
    ct_incidents rest = {ct_cursor_left(&reader->file), 0, ct_cursor_offset(&reader->file)};
    return ct_importer_lose(reader->importer, &rest, "byte after the last module",
                            "bytes after the last module");
}

/* ---- Recording ------------------------------------------------------------------------------- */

/* Offsets should rise. Each time that they do not, a new run begins, and sorting by run and then
 * by offset brings the events of one address together without reordering any histogram. */
static bool list_buckets(flat_reader *reader, const histogram *counts)
{
    size_t count = counts->bucket_count;
    bucket *buckets = ct_buffer_push(&reader->buckets, ct_size_multiply(count, sizeof *buckets));
    uint64_t run = 0;
    for (size_t i = 0; buckets && i < count; i++) {
        const uint8_t *stored = counts->buckets + i * BUCKET_SIZE;
        uint64_t offset = ct_get_u64(stored + 4);
        run += i > 0 && offset <= buckets[i - 1].offset;
        buckets[i] = (bucket){run, offset, ct_get_u32(stored), counts->key, 0};
    }
    return buckets != NULL;
}

static int compare_places(const void *a, const void *b)
{
    const bucket *first = a;
    const bucket *second = b;
    if (first->run != second->run) {
        return first->run < second->run ? -1 : 1;
    }
    return (first->offset > second->offset) - (first->offset < second->offset);
}

static ct_string spell_address(char text[ADDRESS_SIZE], uint64_t address)
{
    size_t at = ADDRESS_SIZE;
    do {
        text[--at] = "0123456789abcdef"[address % 16];
        address /= 16;
    } while (address != 0);
    text[--at] = 'x';
    text[--at] = '0';
    return (ct_string){text + at, ADDRESS_SIZE - at};
}

/* Each address is a name, so the table of names outgrows the cache, and fetching ahead pays. */
static void name_addresses(const flat_reader *reader, uint64_t base)
{
    ct_builder *builder = reader->importer->builder;
    bucket *buckets = ct_buffer_items(&reader->buckets);
    size_t count = reader->buckets.size / sizeof *buckets;
    for (size_t first = 0; first < count; first += NAMES_AHEAD) {
        char texts[NAMES_AHEAD][ADDRESS_SIZE];
        ct_string names[NAMES_AHEAD];
        size_t size = ct_size_min(count - first, NAMES_AHEAD);
        for (size_t i = 0; i < size; i++) {
            names[i] = spell_address(texts[i], base + buckets[first + i].offset);
            ct_string_table_expect(&builder->strings, names[i]);
        }
        for (size_t i = 0; i < size; i++) {
            bool is_repeat = i > 0 && buckets[first + i].offset == buckets[first + i - 1].offset;
            buckets[first + i].name =
                is_repeat ? buckets[first + i - 1].name : ct_shared_name(builder, names[i]);
        }
    }
}

static void record_addresses(flat_reader *reader, uint64_t base)
{
    ct_recorder *recorder = reader->recorder;
    ct_name category = ct_intern(recorder, ct_str("address"));
    name_addresses(reader, base);
    const bucket *buckets = ct_buffer_items(&reader->buckets);
    size_t count = reader->buckets.size / sizeof *buckets;
    for (size_t i = 0; i < count;) {
        const bucket *first = &buckets[i];
        uint64_t weight = 0;
        ct_open_call(recorder, first->name, category, reader->position);
        ct_add_raw_arg(recorder, (ct_raw_arg){reader->offset_key, CT_U64, first->offset});
        for (; i < count && compare_places(&buckets[i], first) == 0; i++) {
            ct_add_raw_arg(recorder, (ct_raw_arg){buckets[i].key, CT_U64, buckets[i].count});
            weight += buckets[i].key == reader->weight_key ? buckets[i].count : 0;
        }
        ct_close_call(recorder, weight);
        reader->position += weight;
    }
}

static void describe_histogram(const flat_reader *reader, const histogram *counts, uint32_t number)
{
    const ct_arg fields[] = {
        {ct_str("name"), ct_string_value(counts->name)},
        {ct_str("description"), ct_string_value(counts->description)},
        {ct_str("period"), ct_u64_value(counts->period)},
        {ct_str("key"), ct_string_value(ct_builder_text(reader->importer->builder, counts->key))},
    };
    for (size_t i = 0; i < CT_COUNT_OF(fields); i++) {
        ct_item_key key = ct_key_of_item(CT_HPCRUN_EVENT, number, fields[i].key.data);
        ct_add_named_arg(reader->recorder, key.text, fields[i].value);
    }
}

static ct_status record_module(flat_reader *reader, const module *mapped)
{
    ct_recorder *recorder = reader->recorder;
    uint64_t start = reader->position;
    ct_name name = ct_intern(recorder, mapped->path);
    ct_open_call(recorder, name, ct_intern(recorder, ct_str("module")), start);
    ct_add_named_arg(recorder, CT_HPCRUN_LOAD_ADDRESS, ct_u64_value(mapped->load_address));
    reader->buckets.size = 0;
    for (uint32_t i = 0; i < mapped->histogram_count; i++) {
        const histogram *counts = histogram_at(reader, mapped->first_histogram + i);
        describe_histogram(reader, counts, i);
        if (!list_buckets(reader, counts)) {
            return ct_importer_fail_memory(reader->importer);
        }
    }
    if (!ct_sort_items(reader->buckets.data, reader->buckets.size / sizeof(bucket), sizeof(bucket),
                       compare_places, reader->importer->heap)) {
        return ct_importer_fail_memory(reader->importer);
    }
    record_addresses(reader, reader->names_offsets ? 0 : mapped->load_address);
    ct_close_call(recorder, reader->position - start);
    return ct_builder_status(reader->importer->builder, reader->importer->error);
}

static ct_status record_profile(flat_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_builder_set_measure(importer->builder,
                           &(ct_measure){.is_profile = true, .unit = ct_str("samples")});
    if (importer->path) {
        ct_string name = ct_str(importer->path + ct_path_directory_size(importer->path));
        ct_recorder_add_metadata(reader->recorder, CT_HPCRUN_FILE_NAME, ct_string_value(name));
    }
    reader->offset_key = ct_intern(reader->recorder, ct_str(CT_HPCRUN_OFFSET));
    ct_status status = describe_events(reader);
    const module *modules = ct_buffer_items(&reader->modules);
    for (size_t i = 0; i < reader->modules.size / sizeof *modules && status == CT_OK; i++) {
        status = record_module(reader, &modules[i]);
    }
    return status;
}

static ct_status read_flat(ct_importer *importer)
{
    ct_buffer bytes;
    ct_status status = ct_importer_read_all(importer, &bytes);
    flat_reader reader = {
        .importer = importer,
        .recorder = ct_builder_recorder(importer->builder, (ct_thread_key){0}),
        .file = ct_cursor_over(bytes.data, bytes.size),
        .event_by_key.heap = importer->heap,
        .names_offsets = ct_importer_setting(importer, "hpcrun-offsets") != NULL,
    };
    ct_buffer *lists[] = {&reader.modules, &reader.histograms, &reader.events, &reader.event_keys,
                          &reader.buckets};
    for (size_t i = 0; i < CT_COUNT_OF(lists); i++) {
        lists[i]->heap = importer->heap;
    }
    if (status == CT_OK) {
        status = read_modules(&reader);
    }
    if (status == CT_OK) {
        status = record_profile(&reader);
    }
    for (size_t i = 0; i < CT_COUNT_OF(lists); i++) {
        ct_buffer_free(lists[i]);
    }
    ct_map_free(&reader.event_by_key);
    ct_buffer_free(&bytes);
    return status;
}

static ct_status probe_flat(ct_importer *importer)
{
    return ct_string_starts_with(importer->head, ct_str(MAGIC)) ? CT_OK : CT_ERR_FORMAT;
}

static const ct_setting_info settings[] = {
    {"hpcrun-offsets", NULL, "hpcrun-flat: name addresses by offset, to compare runs", false},
};

const ct_format_row ct_hpcrun_flat_format = {
    .about = {"hpcrun-flat", "an HPCToolkit flat profile", "", true, false, settings,
              CT_COUNT_OF(settings)},
    .probe = probe_flat,
    .read = read_flat,
};
