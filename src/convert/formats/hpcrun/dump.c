/* HPCToolkit's text dump, made from the args that the reader leaves on a tree. */
#include "convert/formats/hpcrun/hpcrun.h"

#include "convert/export/exporter.h"
#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "core/format/string_table.h"
#include "text/escape.h"

#include <inttypes.h>

typedef struct dumped_event {
    ct_string name;
    uint64_t period;
} dumped_event;

typedef struct dumped_bucket {
    uint64_t address;
    uint64_t count;
    uint32_t event;
} dumped_bucket;

typedef struct dumper {
    ct_exporter *exporter;
    ct_buffer modules; /* of ct_node */

    /* Of one module. */
    ct_string_table keys; /* a key's id is its event's position */
    ct_buffer events;
    ct_buffer buckets;
} dumper;

static ct_status fail_memory(const dumper *dump)
{
    return ct_heap_fail(dump->exporter->heap, dump->exporter->error);
}

static int compare_paths(const void *a, const void *b)
{
    return ct_string_compare(((const ct_node *)a)->name, ((const ct_node *)b)->name);
}

static int compare_events(const void *a, const void *b)
{
    uint32_t first = ((const dumped_bucket *)a)->event;
    uint32_t second = ((const dumped_bucket *)b)->event;
    return (first > second) - (first < second);
}

static bool is_event_field(const ct_arg *arg, const char *field, ct_type type)
{
    return arg->value.type == type &&
           ct_string_starts_with(arg->key, ct_str(CT_HPCRUN_EVENT ".")) &&
           ct_string_ends_with(arg->key, ct_str(field));
}

/* An event's key is the last of its fields. */
static ct_status list_events(dumper *dump, const ct_node *module)
{
    dumped_event event = {ct_str(""), 0};
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(module); ct_next_arg(&args, &arg);) {
        const ct_interned *key = NULL;
        if (is_event_field(&arg, ".name", CT_STRING)) {
            event.name = arg.value.as.string;
        } else if (is_event_field(&arg, ".period", CT_U64)) {
            event.period = arg.value.as.u64;
        } else if (is_event_field(&arg, ".key", CT_STRING) &&
                   ct_string_table_intern(&dump->keys, arg.value.as.string, &key,
                                          dump->exporter->error) != CT_OK) {
            return dump->exporter->error->status;
        }
        if (key && key->id == dump->events.size / sizeof event &&
            !ct_buffer_append(&dump->events, &event, sizeof event)) {
            return fail_memory(dump);
        }
    }
    return CT_OK;
}

static bool list_buckets_of(dumper *dump, const ct_node *address, uint64_t load_address)
{
    uint64_t offset = 0;
    if (!ct_find_u64_arg(address, CT_HPCRUN_OFFSET, &offset)) {
        return true;
    }
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(address); ct_next_arg(&args, &arg);) {
        const ct_interned *key = ct_string_set_find(&dump->keys.set, arg.key,
                                                    ct_string_table_hash(&dump->keys, arg.key));
        if (!key || arg.value.type != CT_U64) {
            continue;
        }
        dumped_bucket bucket = {load_address + offset, arg.value.as.u64, key->id};
        if (!ct_buffer_append(&dump->buckets, &bucket, sizeof bucket)) {
            return false;
        }
    }
    return true;
}

static bool list_buckets(dumper *dump, const ct_node *module, uint64_t load_address)
{
    for (size_t i = 0; i < module->children.count; i++) {
        ct_node address;
        if (ct_thread_find_node(module->thread, ct_id_at(module->children, i), &address) &&
            !list_buckets_of(dump, &address, load_address)) {
            return false;
        }
    }
    return ct_sort_items(dump->buckets.data, dump->buckets.size / sizeof(dumped_bucket),
                         sizeof(dumped_bucket), compare_events, dump->exporter->heap);
}

static void write_events(const dumper *dump)
{
    ct_writer *out = dump->exporter->out;
    const dumped_event *events = ct_buffer_items(&dump->events);
    const dumped_bucket *buckets = ct_buffer_items(&dump->buckets);
    size_t next = 0;
    for (size_t i = 0; i < dump->events.size / sizeof *events; i++) {
        ct_write_text(out, "    { EventData: ");
        ct_write_shown(out, events[i].name);
        ct_write_format(out, ", period: %" PRIu64 ", outofrange: 0, overflow: 0 }\n",
                        events[i].period);
        for (; next < dump->buckets.size / sizeof *buckets && buckets[next].event == i; next++) {
            ct_write_format(out, "      { 0x%" PRIx64 ": %" PRIu64 " }\n", buckets[next].address,
                            buckets[next].count);
        }
    }
}

static ct_status dump_module(dumper *dump, const ct_node *module)
{
    ct_exporter *exporter = dump->exporter;
    uint64_t load_address = 0;
    if (!ct_find_u64_arg(module, CT_HPCRUN_LOAD_ADDRESS, &load_address)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "hpcrun-dump needs an hpcrun-flat profile, but '%.100s' is no load module",
                       module->name.data);
    }
    dump->events.size = 0;
    dump->buckets.size = 0;
    ct_string_table_init(&dump->keys, exporter->heap);
    ct_status status = list_events(dump, module);
    if (status == CT_OK && !list_buckets(dump, module, load_address)) {
        status = fail_memory(dump);
    }
    ct_string_table_free(&dump->keys);
    if (status != CT_OK) {
        return status;
    }
    ct_write_text(exporter->out, "  { LM: ");
    ct_write_shown(exporter->out, module->name);
    ct_write_format(exporter->out, ", loadAddr: 0x%" PRIx64 " }\n", load_address);
    write_events(dump);
    return ct_observer_advance(&exporter->observer, module->children.count + 1, exporter->error);
}

static bool list_modules(dumper *dump, const ct_thread *thread)
{
    dump->modules.size = 0;
    ct_ids roots = ct_thread_roots(thread);
    for (size_t i = 0; i < roots.count; i++) {
        ct_node module;
        if (ct_thread_find_node(thread, ct_id_at(roots, i), &module) &&
            !ct_buffer_append(&dump->modules, &module, sizeof module)) {
            return false;
        }
    }
    return ct_sort_items(dump->modules.data, dump->modules.size / sizeof(ct_node), sizeof(ct_node),
                         compare_paths, dump->exporter->heap);
}

/* Each of several merged profiles is a thread, and gets a dump of its own. */
static ct_status dump_thread(dumper *dump, const ct_thread *thread)
{
    ct_writer *out = dump->exporter->out;
    ct_string file_name = ct_str("");
    ct_find_text_entry(ct_thread_metadata(thread), CT_HPCRUN_FILE_NAME, &file_name);
    ct_write_text(out, "--- ProfileData Dump ---\n{ ProfileData: ");
    ct_write_shown(out, file_name);
    ct_write_text(out, " }\n");

    ct_status status = list_modules(dump, thread) ? CT_OK : fail_memory(dump);
    const ct_node *modules = ct_buffer_items(&dump->modules);
    for (size_t i = 0; i < dump->modules.size / sizeof *modules && status == CT_OK; i++) {
        status = dump_module(dump, &modules[i]);
    }
    ct_write_text(out, status == CT_OK ? "--- End ProfileData Dump ---\n" : "");
    return status;
}

static ct_status write_dump(ct_exporter *exporter)
{
    ct_heap *heap = exporter->heap;
    dumper dump = {exporter, .modules.heap = heap, .events.heap = heap, .buckets.heap = heap};
    ct_status status = CT_OK;
    for (size_t i = 0; i < exporter->tree->thread_count && status == CT_OK; i++) {
        status = dump_thread(&dump, &exporter->tree->threads[i]);
    }
    ct_buffer_free(&dump.modules);
    ct_buffer_free(&dump.events);
    ct_buffer_free(&dump.buckets);
    return status;
}

const ct_format_row ct_hpcrun_dump_format = {
    .about = {"hpcrun-dump", "HPCToolkit's text dump of a flat profile", "", false, true, NULL, 0},
    .prepare = ct_exporter_gather,
    .write = write_dump,
};
