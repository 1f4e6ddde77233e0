/* Answers an import's questions from the other DFTracer files of its job, its *neighbours*.
 *
 * A forked worker inherits its parent's rank and table of hashes, so its own file repeats neither.
 * Its "start" record only names the parent's pid. When a question comes, we scan the job's files
 * for records of processes and hashes, in two stages. The head of each file is cheap to read, and
 * mostly gives the rank. Only if that is not enough, or a hash is asked for, do we read all files
 * to their ends. Each stage runs once, under a lock, since several imports may ask at a time.
 *
 * A *job* is all the inputs of one command, and a file's *head* is its first 64 KiB. The tracer
 * writes a *hash* in place of each host, path and command, and a metadata record ("ph":"M") gives
 * the name that the hash stands for. A *rank* is the number of an MPI process. */
#include "convert/formats/dftracer/dftracer.h"

#include "core/base/error.h"

typedef enum stage {
    READ_NOTHING,
    READ_HEADS,
    READ_ALL
} stage;

/* The numbers under which ct_tagged_arg() finds the args "hhash" and "ppid". */
enum {
    TAG_HOST = 1,
    TAG_PARENT
};

typedef struct known_process {
    size_t file; /* the position in `paths` of the file in which it was first seen */
    stage found_in;
    ct_event_label rank;
    ct_event_label parent;
} known_process;

struct ct_neighbours {
    ct_heap *heap;
    CT_ARRAY(const char *) paths;

    pthread_mutex_t lock; /* guards all below */
    ct_scope scope;       /* holds what has been found, and any failure */
    stage read;           /* the latest stage that has begun */

    /* Some head gives a rank in the tracer's newest format. Such a file can hold many processes, so
     * more ranks may follow after its head. */
    bool may_hide_ranks;
    CT_ARRAY(known_process) processes;
    ct_map process_by_label; /* by host and pid */
    ct_map first_names;      /* the first name seen for each kind and hash */
    ct_map other_names;      /* by file, kind and hash: those that differ from the first */
    ct_names names;          /* in a builder that serves only for its strings */
};

typedef struct file_scan {
    ct_neighbours *all;
    size_t file;
    ct_name host; /* the latest host hash */
    ct_event_reader events;
} file_scan;

ct_neighbours *ct_neighbours_new(ct_heap *heap)
{
    ct_neighbours *made = ct_heap_allocate_zeroed(heap, sizeof *made);
    if (made) {
        made->heap = heap;
        made->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        made->names.scope = &made->scope;
        ct_scope_open(&made->scope, heap);
    }
    return made;
}

bool ct_neighbours_add(ct_neighbours *neighbours, const char *path)
{
    return CT_APPEND(&neighbours->scope.heap, &neighbours->paths, path);
}

void ct_neighbours_free(ct_neighbours *neighbours)
{
    if (neighbours) {
        ct_scope_close(&neighbours->scope, NULL);
        ct_builder_free(neighbours->names.builder);
        pthread_mutex_destroy(&neighbours->lock);
        ct_heap_release(neighbours->heap, neighbours, sizeof *neighbours);
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

static known_process *find_process(const ct_neighbours *all, ct_name host, ct_event_label pid)
{
    size_t found = ct_map_get(&all->process_by_label, host, pid);
    return found == CT_MAP_ABSENT ? NULL : &all->processes.items[found];
}

/* The first rank and the first parent that we see for a process stay. */
static void note_process(file_scan *scan, ct_event_label rank, ct_event_label parent)
{
    ct_neighbours *all = scan->all;
    ct_heap *heap = &all->scope.heap;
    ct_event_label pid = scan->events.event.pid;
    known_process *known = find_process(all, scan->host, pid);
    if (known) {
        known->rank = known->rank == CT_NO_LABEL ? rank : known->rank;
        known->parent = known->parent == CT_NO_LABEL ? parent : known->parent;
    } else if (CT_APPEND(heap, &all->processes,
                         (known_process){scan->file, all->read, rank, parent})) {
        (void)ct_map_set(heap, &all->process_by_label, scan->host, pid, all->processes.count - 1);
    }
}

static void note_hash(file_scan *scan, ct_hash_kind kind, ct_name hash, ct_name name)
{
    ct_neighbours *all = scan->all;
    size_t first = ct_map_get(&all->first_names, kind, hash);
    if (first == CT_MAP_ABSENT) {
        (void)ct_map_set(&all->scope.heap, &all->first_names, kind, hash, name);
    } else if (first != name) {
        /* A map takes two numbers as its key, so the file and the kind share the first. */
        (void)ct_map_set(&all->scope.heap, &all->other_names, scan->file * CT_HASH_KINDS + kind,
                         hash, name);
    }
}

/* Notes a metadata record, or the call "start". */
static void note_event(file_scan *scan)
{
    const ct_event_reader *events = &scan->events;
    ct_names *names = events->names;
    const ct_raw_arg *name = ct_find_event_arg(events, "name");
    const ct_raw_arg *value = ct_find_event_arg(events, "value");
    bool has_pair = name && name->type == CT_STRING && value;
    ct_hash_kind kind = has_pair ? ct_kind_defined_by(events) : CT_NO_HASH;
    const ct_raw_arg *host = kind == CT_HOST_HASH ? value : ct_tagged_arg(events, TAG_HOST);
    scan->host = host ? ct_spell_hash(names, *host) : scan->host;
    if (events->event.phase != 'M') {
        uint64_t parent = ct_count_in(names, ct_tagged_arg(events, TAG_PARENT));
        note_process(scan, CT_NO_LABEL, parent <= UINT32_MAX ? parent : CT_NO_LABEL);
    } else if (kind != CT_NO_HASH && scan->all->read == READ_ALL) {
        note_hash(scan, kind, ct_spell_hash(names, *value), (ct_name)name->bits);
    } else if (has_pair && ct_name_is(names, (ct_name)name->bits, "rank") &&
               ct_count_in(names, value) <= UINT32_MAX) {
        note_process(scan, ct_count_in(names, value), CT_NO_LABEL);
        scan->all->may_hide_ranks |=
            scan->all->read == READ_HEADS && events->event.has_numeric_phase;
    }
}

static ct_arg_use classify_arg(void *names, ct_name key)
{
    static const char *const tagged[] = {"hhash", "ppid", NULL}; /* in the order of their tags */
    return (ct_arg_use){.tag = (uint8_t)ct_name_among(names, key, tagged)};
}

static void scan_events(ct_neighbours *all, size_t file, ct_importer *importer, ct_source *source)
{
    file_scan scan = {.all = all, .file = file};
    ct_event_reader_open(&scan.events, importer, source, &all->names,
                         (ct_event_options){.classify_arg = classify_arg, .context = &all->names});
    while (ct_next_event(&scan.events)) {
        const ct_trace_event *event = &scan.events.event;
        if (event->phase == 'M' || ct_name_is(&all->names, event->name, "start")) {
            note_event(&scan);
        }
    }
    ct_event_reader_close(&scan.events);
}

/* Reads a file's head or, in the stage READ_ALL, all of it. Only running out of memory is a
 * failure here. Any other fault is left for the file's own import to report. */
static void scan_file(ct_neighbours *all, size_t file, const ct_import_options *options)
{
    ct_error cause;
    ct_import_input input = {.heap = all->heap};
    ct_event_probe probe;
    ct_importer importer = {.options = options, .scratch = all->heap, .error = &cause};
    ct_status status = ct_probe_file(&importer, all->paths.items[file], &input, &probe);
    ct_memory_source head = ct_source_of_memory(input.text_head.data, input.text_head.size);
    ct_source *source = &head.source;
    if (status == CT_OK && probe.is_dftracer && all->read == READ_ALL) {
        /* The made-up format asks for UTF-8, and for a quiet end where gzip data is cut. */
        status = ct_import_input_start(&input, &(ct_format_row){.is_text = true, .is_stream = true},
                                       &source, &cause);
    }
    if (status == CT_OK && probe.is_dftracer) {
        scan_events(all, file, &importer, source);
    } else if (status == CT_ERR_MEMORY) {
        ct_scope_check(&all->scope, ct_fail_like(ct_scope_error(&all->scope), &cause));
    }
    ct_import_input_close(&input);
}

/* Runs the stages up to `wanted` that have not run yet. Returns whether all has gone well so far.
 */
static bool read_files(ct_neighbours *all, stage wanted, const ct_importer *asker)
{
    ct_scope *scope = &all->scope;
    ct_import_options options = *asker->options;
    options.load.allocator = &all->heap->allocator; /* the asker's may not last */
    if (!all->names.builder && ct_scope_is_ok(scope)) {
        ct_builder_options limits = {options.load.allocator, options.load.max_memory};
        ct_scope_check(scope,
                       ct_builder_new_private(&limits, &all->names.builder, ct_scope_error(scope)));
    }
    while (all->read < wanted && ct_scope_is_ok(scope)) {
        all->read++;
        for (size_t i = 0; i < all->paths.count && ct_scope_is_ok(scope); i++) {
            scan_file(all, i, &options);
        }
    }
    return ct_scope_is_ok(scope);
}

/* ---- Answering ------------------------------------------------------------------------------- */

ct_process_label ct_parent_of(const ct_trace *trace, const ct_trace_process *process)
{
    ct_string host = ct_text_of(&trace->names, ct_host_of(trace, process).hash);
    return (ct_process_label){host, process->parent};
}

/* Passes any failure on to the asker, and unlocks. */
static void end_question(ct_neighbours *all, ct_scope *asker)
{
    ct_scope_check(asker, ct_scope_status(&all->scope, ct_scope_error(asker)));
    pthread_mutex_unlock(&all->lock);
}

/* The rank of `process` or of its nearest ancestor that has one. The heads have been read. Most
 * parents that we are asked about are launchers such as mpirun, which left no file. So we read the
 * files to their ends only if a head shows the process, or if a file may hold further processes. */
static ct_event_label find_rank(ct_neighbours *all, ct_process_label process,
                                const ct_importer *asker)
{
    ct_name host = ct_name_of(&all->names, process.host);
    const known_process *known = find_process(all, host, process.pid);
    bool is_in_head = known && known->found_in == READ_HEADS;
    if (is_in_head && known->rank != CT_NO_LABEL) {
        return known->rank;
    }
    if (!(is_in_head || all->may_hide_ranks) || !read_files(all, READ_ALL, asker)) {
        return CT_NO_LABEL;
    }
    known = find_process(all, host, process.pid);
    for (size_t i = 0; i < CT_MOST_GENERATIONS && known && known->rank == CT_NO_LABEL; i++) {
        known = find_process(all, host, known->parent);
    }
    return known ? known->rank : CT_NO_LABEL;
}

ct_event_label ct_ask_for_rank(ct_trace *trace, ct_process_label process)
{
    const ct_importer *asker = trace->importer;
    ct_neighbours *all = asker->neighbours;
    if (!all) {
        return CT_NO_LABEL;
    }
    pthread_mutex_lock(&all->lock);
    ct_event_label rank =
        read_files(all, READ_HEADS, asker) ? find_rank(all, process, asker) : CT_NO_LABEL;
    end_question(all, asker->scope);
    return rank;
}

/* The name behind the hash `text`, or "". Files may disagree, so one that belongs to `parent` or
 * an ancestor, and gives a name other than the first, takes precedence. */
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

ct_name ct_ask_for_hash(ct_trace *trace, ct_process_label parent, ct_hash_kind kind, ct_string hash)
{
    const ct_importer *asker = trace->importer;
    ct_neighbours *all = asker->neighbours;
    if (!all) {
        return CT_NAME_EMPTY;
    }
    pthread_mutex_lock(&all->lock);
    ct_name name = read_files(all, READ_ALL, asker)
                       ? ct_name_of(&trace->names, find_hash(all, parent, kind, hash))
                       : CT_NAME_EMPTY;
    end_question(all, asker->scope);
    return name;
}
