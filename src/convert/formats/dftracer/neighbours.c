#include "convert/formats/dftracer/neighbours.h"

#include "convert/formats/events/events.h"
#include "core/base/error.h"

#include <pthread.h>

typedef enum extent {
    READ_NOTHING,
    READ_HEADS, /* where a process mostly says who it is */
    READ_ALL
} extent;

typedef struct known_process {
    size_t file;
    extent found_in;
    ct_frame_header rank;
    ct_frame_header parent;
} known_process;

struct ct_neighbours {
    ct_heap *heap;
    ct_buffer paths; /* of const char * */

    pthread_mutex_t lock; /* guards all below */
    extent read;
    bool may_hide_ranks; /* a head gives a rank, in the layout that can hold many processes */
    ct_error failure;
    ct_buffer processes; /* of known_process */
    ct_map process_by_label;
    ct_map first_names; /* by kind and hash */
    ct_map other_names; /* by file, kind and hash: those that differ from the first */
    ct_names names;
};

typedef struct file_scan {
    ct_neighbours *all;
    size_t file;
    ct_name host; /* the latest */
    ct_event_reader events;
} file_scan;

ct_neighbours *ct_neighbours_new(ct_heap *heap)
{
    ct_neighbours *made = ct_heap_allocate_zeroed(heap, sizeof *made);
    if (made) {
        made->heap = heap;
        made->paths.heap = heap;
        made->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    return made;
}

bool ct_neighbours_add(ct_neighbours *neighbours, const char *path)
{
    return ct_buffer_append(&neighbours->paths, &path, sizeof path);
}

void ct_neighbours_free(ct_neighbours *neighbours)
{
    if (neighbours) {
        ct_buffer_free(&neighbours->paths);
        ct_buffer_free(&neighbours->processes);
        ct_map_free(&neighbours->process_by_label);
        ct_map_free(&neighbours->first_names);
        ct_map_free(&neighbours->other_names);
        ct_builder_free(neighbours->names.builder);
        pthread_mutex_destroy(&neighbours->lock);
        ct_heap_release(neighbours->heap, neighbours, sizeof *neighbours);
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

static known_process *find_process(const ct_neighbours *all, ct_name host, ct_frame_header pid)
{
    size_t found = ct_map_get(&all->process_by_label, host, pid);
    return found == CT_MAP_ABSENT ? NULL
                                  : (known_process *)ct_buffer_items(&all->processes) + found;
}

static void note_process(file_scan *scan, ct_frame_header pid, ct_frame_header rank,
                         ct_frame_header parent)
{
    ct_neighbours *all = scan->all;
    known_process *known = find_process(all, scan->host, pid);
    if (known) {
        known->rank = known->rank == CT_NO_LABEL ? rank : known->rank;
        known->parent = known->parent == CT_NO_LABEL ? parent : known->parent;
        return;
    }
    known_process added = {scan->file, all->read, rank, parent};
    size_t position = all->processes.size / sizeof added;
    if (ct_names_append(&all->names, &all->processes, &added, sizeof added)) {
        ct_names_put(&all->names, &all->process_by_label, scan->host, pid, position);
    }
}

static void note_hash(file_scan *scan, ct_hash_kind kind, ct_name hash, ct_name name)
{
    ct_neighbours *all = scan->all;
    size_t first = ct_map_get(&all->first_names, kind, hash);
    if (first == CT_MAP_ABSENT) {
        ct_names_put(&all->names, &all->first_names, kind, hash, name);
    } else if (first != name) {
        ct_names_put(&all->names, &all->other_names, scan->file * CT_HASH_KINDS + kind, hash, name);
    }
}

static void note_event(file_scan *scan, const ct_trace_event *event)
{
    ct_names *names = &scan->all->names;
    if (event->phase != 'M' && !ct_name_is(names, event->name, "start")) {
        return;
    }
    const ct_raw_arg *host = ct_find_event_arg(event, names, "hhash");
    const ct_raw_arg *name = ct_find_event_arg(event, names, "name");
    const ct_raw_arg *value = ct_find_event_arg(event, names, "value");
    ct_hash_kind kind = ct_kind_defined_by(names, event->name);
    bool has_pair = name && name->type == CT_STRING && value;
    host = has_pair && kind == CT_HOST_HASH ? value : host;
    scan->host = host ? ct_spell_hash(names, *host) : scan->host;
    uint64_t number = 0;
    if (event->phase != 'M') {
        bool has_parent = ct_count_in(names, ct_find_event_arg(event, names, "ppid"), &number);
        note_process(scan, event->pid, CT_NO_LABEL, has_parent ? number : CT_NO_LABEL);
    } else if (has_pair && kind != CT_HASH_KINDS && scan->all->read == READ_ALL) {
        note_hash(scan, kind, ct_spell_hash(names, *value), (ct_name)name->bits);
    } else if (has_pair && ct_name_is(names, (ct_name)name->bits, "rank") &&
               ct_count_in(names, value, &number) && number <= UINT32_MAX) {
        note_process(scan, event->pid, number, CT_NO_LABEL);
        scan->all->may_hide_ranks |= scan->all->read == READ_HEADS && event->has_numeric_phase;
    }
}

static ct_status scan_events(ct_neighbours *all, size_t file, ct_importer *importer,
                             ct_source *source)
{
    file_scan scan = {.all = all, .file = file};
    ct_event_reader_open(&scan.events, importer, source, &all->names, (ct_event_options){0});
    for (const ct_trace_event *event = NULL; (event = ct_next_event(&scan.events)) != NULL;) {
        note_event(&scan, event);
    }
    bool lacks_memory = scan.events.json.window.error.status == CT_ERR_MEMORY;
    ct_status status = lacks_memory ? ct_json_status(&scan.events.json, importer->error) : CT_OK;
    ct_event_reader_close(&scan.events);
    return status;
}

/* What is wrong with a file is left for its own import to report. */
static void scan_file(ct_neighbours *all, size_t file, const ct_import_options *options)
{
    static const char *const args[] = {"hhash", "ppid"};
    const ct_scan_options wants = {
        .limits_args = true, .args = args, .arg_count = CT_COUNT_OF(args)};
    const char *path = ((const char *const *)ct_buffer_items(&all->paths))[file];
    ct_error cause;
    ct_feed feed = {.heap = all->heap};
    ct_event_survey survey;
    ct_importer importer = {
        .options = options, .wants = &wants, .scratch = all->heap, .error = &cause};
    ct_status status = ct_survey_file(&importer, path, &feed, &survey);
    ct_memory_source head = ct_source_of_memory(feed.text_head.data, feed.text_head.size);
    ct_source *source = &head.source;
    if (status == CT_OK && survey.is_dftracer && all->read == READ_ALL) {
        status = ct_feed_start(&feed, &(ct_format_row){.is_text = true, .is_stream = true}, &source,
                               &cause);
    }
    if (status == CT_OK && survey.is_dftracer) {
        status = scan_events(all, file, &importer, source);
    }
    ct_feed_close(&feed);
    if (status == CT_ERR_MEMORY) {
        all->failure = cause;
    }
}

/* Returns whether all has gone well so far. */
static bool read_files(ct_neighbours *all, extent wanted, const ct_import_options *asked_with)
{
    ct_import_options options = *asked_with;
    options.load.allocator = &all->heap->allocator; /* the asker's may not last */
    if (all->read == READ_NOTHING && all->failure.status == CT_OK) {
        ct_builder_options limits = {options.load.allocator, options.load.max_memory};
        if (ct_builder_new_private(&limits, &all->names.builder, &all->failure) == CT_OK) {
            ct_heap *heap = &all->names.builder->heap;
            all->processes.heap = heap;
            all->process_by_label.heap = heap;
            all->first_names.heap = heap;
            all->other_names.heap = heap;
        }
    }
    while (all->read < wanted && all->failure.status == CT_OK) {
        all->read++;
        for (size_t i = 0; i < all->paths.size / sizeof(char *) && all->failure.status == CT_OK;
             i++) {
            scan_file(all, i, &options);
        }
    }
    return all->failure.status == CT_OK &&
           ct_builder_status(all->names.builder, &all->failure) == CT_OK;
}

/* ---- Answering ------------------------------------------------------------------------------- */

static void end_question(ct_neighbours *all, ct_names *asker)
{
    if (all->failure.status != CT_OK ||
        ct_builder_status(all->names.builder, &all->failure) != CT_OK) {
        ct_builder_keep_error(asker->builder, &all->failure);
        asker->has_failed = true;
    }
    pthread_mutex_unlock(&all->lock);
}

/* Most parents are launchers, which left no file, and they must not cost a reading of all. */
static ct_frame_header find_rank(ct_neighbours *all, ct_process_label process,
                                 const ct_import_options *options)
{
    ct_name host = ct_name_of(&all->names, process.host);
    const known_process *known = find_process(all, host, process.pid);
    bool is_in_head = known && known->found_in == READ_HEADS;
    if (is_in_head && known->rank != CT_NO_LABEL) {
        return known->rank;
    }
    if (!(is_in_head || all->may_hide_ranks) || !read_files(all, READ_ALL, options)) {
        return CT_NO_LABEL;
    }
    known = find_process(all, host, process.pid);
    for (size_t i = 0; i < CT_MOST_GENERATIONS && known && known->rank == CT_NO_LABEL; i++) {
        known = find_process(all, host, known->parent);
    }
    return known ? known->rank : CT_NO_LABEL;
}

ct_frame_header ct_ask_for_rank(const ct_importer *importer, ct_names *names,
                                ct_process_label process)
{
    ct_neighbours *all = importer->neighbours;
    if (!all) {
        return CT_NO_LABEL;
    }
    pthread_mutex_lock(&all->lock);
    ct_frame_header rank = read_files(all, READ_HEADS, importer->options)
                               ? find_rank(all, process, importer->options)
                               : CT_NO_LABEL;
    end_question(all, names);
    return rank;
}

static ct_string find_hash(ct_neighbours *all, ct_process_label parent, ct_hash_kind kind,
                           ct_string text)
{
    ct_name host = ct_name_of(&all->names, parent.host);
    const known_process *known = find_process(all, host, parent.pid);
    ct_name hash = ct_name_of(&all->names, text);
    size_t name = CT_MAP_ABSENT;
    for (size_t i = 0; i < CT_MOST_GENERATIONS && known && name == CT_MAP_ABSENT; i++) {
        name = ct_map_get(&all->other_names, known->file * CT_HASH_KINDS + kind, hash);
        known = find_process(all, host, known->parent);
    }
    name = name != CT_MAP_ABSENT ? name : ct_map_get(&all->first_names, kind, hash);
    return name != CT_MAP_ABSENT ? ct_text_of(&all->names, (ct_name)name) : ct_str("");
}

ct_name ct_ask_for_hash(const ct_importer *importer, ct_names *names, ct_process_label parent,
                        ct_hash_kind kind, ct_string hash)
{
    ct_neighbours *all = importer->neighbours;
    if (!all) {
        return CT_NAME_EMPTY;
    }
    pthread_mutex_lock(&all->lock);
    ct_name name = read_files(all, READ_ALL, importer->options)
                       ? ct_name_of(names, find_hash(all, parent, kind, hash))
                       : CT_NAME_EMPTY;
    end_question(all, names);
    return name;
}
