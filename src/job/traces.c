/* Finds which files of a list make up one DFTracer trace, and so must be imported together: a call
 * in one may enclose calls in another. There are three kinds of further file:
 *
 *     host.pfw.gz  host-1.pfw.gz  host-2.pfw.gz    the numbered parts of one host's trace
 *     app-spill.pfw  app-fork.pfw                  what a process could not hand to its host's
 *                                                  trace, and the file of a forked child
 *     any other name                               a worker's file that begins with lines which it
 *                                                  inherited, unwritten, from its parent
 *
 * The files of separate ranks are numbered too, so names alone prove nothing. A file joins a trace
 * only if its first events fit: their host, their pid, and whether they begin with the "start" call
 * with which DFTracer opens a process. Each file gets a *leader*, the first file of its trace.
 *
 * DFTracer is a tracer of I/O, and its files end in .pfw. Below, a *spill* file is one of the
 * second kind, and a file's *survey* is what its first events say. A *position* is an index into
 * the list of files. */
#include "convert/formats/events/events.h"
#include "core/base/hash.h"
#include "core/base/sort.h"
#include "core/io/file.h"
#include "job/inputs.h"

#include <stdio.h>

enum {
    COMPARED_SIZE = 8 << 10
};

typedef struct trace_file {
    const char *path;
    ct_listed_input listed;
    size_t leader; /* its position among the files */
    bool is_copy;

    /* Only the files whose names give cause are opened. */
    bool is_surveyed;
    ct_event_probe survey;
    uint64_t head_hash;
} trace_file;

typedef struct joiner {
    ct_scope *scope;
    const ct_import_options *options;
    trace_file *files;
    size_t count;
} joiner;

/* What a file's first events say. A file that cannot be read has none. */
static const ct_event_probe *survey_of(joiner *work, size_t position)
{
    trace_file *file = &work->files[position];
    ct_scope *scope = work->scope;
    if (!file->is_surveyed && file->listed.is_rereadable && ct_scope_is_ok(scope)) {
        ct_import_input input = {.heap = scope->heap.outer};
        ct_importer importer = {
            .options = work->options, .scratch = input.heap, .error = &scope->error};
        ct_scope_check(scope, ct_probe_file(&importer, file->path, &input, &file->survey));
        file->head_hash = ct_hash_string(importer.head, 0);
        ct_import_input_close(&input);
    }
    file->is_surveyed = true;
    return &file->survey;
}

/* Adds a position to a map, unless the key has one. */
static void note_first(joiner *work, ct_map *map, uint64_t a, uint64_t b, size_t position)
{
    if (ct_map_get(map, a, b) == CT_MAP_ABSENT) {
        ct_map_set(&work->scope->heap, map, a, b, position);
    }
}

static bool name_contains(const trace_file *file, const char *text)
{
    return strstr(file->path + ct_path_directory_size(file->path), text) != NULL;
}

/* A fork's file counts as a spill file too, since it begins with what its parent had not yet
 * written. */
static bool is_spill(const trace_file *file)
{
    return name_contains(file, "-spill.") || name_contains(file, "-fork.");
}

/* A file's *site* is a hash of its host and its directory. Files are joined by pid only within one
 * site, since the traces of different runs lie in different directories. */
static uint64_t site_of(joiner *work, size_t position)
{
    const char *path = work->files[position].path;
    return survey_of(work, position)->host ^
           ct_hash_string((ct_string){path, ct_path_directory_size(path)}, 0);
}

/* ---- Numbered parts -------------------------------------------------------------------------- */

static bool differ_only_in_gzip(const char *a, const char *b)
{
    return ct_string_equal(ct_path_without_gz(a), ct_path_without_gz(b));
}

/* Whether two paths differ only in one number, which lies in their last components and rises. */
static bool differ_in_number(const char *earlier, const char *later)
{
    size_t at = 0;
    while (earlier[at] == later[at] && earlier[at] != '\0') {
        at++;
    }
    while (at > 0 && ct_is_digit(earlier[at - 1])) {
        at--;
    }
    size_t earlier_digits = strspn(earlier + at, CT_DIGITS);
    size_t later_digits = strspn(later + at, CT_DIGITS);
    return earlier_digits > 0 && later_digits > 0 && !strchr(earlier + at, '/') &&
           differ_only_in_gzip(earlier + at + earlier_digits, later + at + later_digits) &&
           ct_compare_paths(earlier, later) < 0;
}

static uint64_t hash_of_path(const char *path)
{
    return ct_hash_string(ct_path_without_gz(path), 1);
}

/* The position of "base.pfw.gz" for "base-1.pfw.gz", or CT_MAP_ABSENT. */
static size_t find_base(const joiner *work, const ct_map *by_path, const char *path)
{
    const char *dash = strrchr(path, '-');
    size_t digits = dash ? strspn(dash + 1, CT_DIGITS) : 0;
    char base[CT_PATH_MAX];
    if (digits == 0 || dash[1 + digits] != '.' || strlen(path) >= sizeof base) {
        return CT_MAP_ABSENT;
    }
    snprintf(base, sizeof base, "%.*s%s", (int)(dash - path), path, dash + 1 + digits);
    size_t found = ct_map_get(by_path, hash_of_path(base), 0);
    return found != CT_MAP_ABSENT && differ_only_in_gzip(work->files[found].path, base)
               ? found
               : CT_MAP_ABSENT;
}

/* Whether the file at `position` goes on with the leader's trace. A file that opens a process is a
 * trace of its own, except that a part of a host's trace may begin just where a process does. */
static bool continues(joiner *work, size_t leader, size_t position, bool leader_is_base)
{
    const ct_event_probe *first = survey_of(work, leader);
    if (!first->is_dftracer) {
        return false;
    }
    const ct_event_probe *later = survey_of(work, position);
    bool is_host_trace = leader_is_base && later->is_newest && later->first_pid != first->first_pid;
    if (!later->is_dftracer || later->is_our_export ||
        (later->begins_with_start && !is_host_trace)) {
        return false;
    }
    return later->host != 0 ? later->host == first->host : first->begins_with_start;
}

static void join_numbered(joiner *work, const ct_map *by_path, size_t position)
{
    trace_file *file = &work->files[position];
    size_t base = find_base(work, by_path, file->path);
    if (base != CT_MAP_ABSENT && continues(work, base, position, true)) {
        file->leader = base;
    } else if (position > 0 && differ_in_number(file[-1].path, file->path)) {
        /* If the file before is not DFTracer's, this one is taken not to be either, and keeps an
         * empty survey. So a series in another format costs one look, and not one for each file. */
        if (!survey_of(work, position - 1)->is_dftracer && file[-1].listed.size > 0) {
            file->is_surveyed = true;
        } else if (continues(work, file[-1].leader, position, false)) {
            file->leader = file[-1].leader;
        }
    }
}

/* ---- Files of one process -------------------------------------------------------------------- */

/* A worker's file that begins with its parent's lines joins the trace that opens the parent. */
static void join_workers(joiner *work)
{
    ct_map openers = {0}; /* by site and pid */
    for (size_t i = 0; i < work->count; i++) {
        const trace_file *file = &work->files[i];
        if (name_contains(file, ".pfw") && !is_spill(file) &&
            survey_of(work, i)->begins_with_start) {
            note_first(work, &openers, site_of(work, i), file->survey.first_pid, file->leader);
        }
    }
    for (size_t i = 0; i < work->count; i++) {
        size_t first = work->files[i].leader;
        const ct_event_probe *survey = &work->files[first].survey;
        if (survey->host != 0 && !survey->begins_with_start && !survey->is_our_export) {
            size_t parent = ct_map_get(&openers, site_of(work, first), survey->first_pid);
            work->files[i].leader = parent != CT_MAP_ABSENT ? parent : first;
        }
    }
}

/* Finds the leader of one spill file. `traces` maps a site and a first pid to a leader, and a site
 * and CT_NO_LABEL to the first leader of that site.
 *
 * A "-fork." file joins the trace of its first pid. A "-spill." file that begins with the "start"
 * call is a trace of its own. Any other joins the trace of its first pid, or else its site's first
 * trace. A file that begins with "start" is added to `traces`, so that later files can join it. */
static void join_spill(joiner *work, ct_map *traces, size_t position)
{
    trace_file *file = &work->files[position];
    uint64_t site = site_of(work, position);
    size_t leader = ct_map_get(traces, site, file->survey.first_pid);
    if (!name_contains(file, "-fork.")) {
        leader = leader != CT_MAP_ABSENT ? leader : ct_map_get(traces, site, CT_NO_LABEL);
        leader = file->survey.begins_with_start ? CT_MAP_ABSENT : leader;
    }
    file->leader = leader != CT_MAP_ABSENT ? leader : position;
    if (file->survey.begins_with_start) {
        note_first(work, traces, site, file->survey.first_pid, file->leader);
    }
}

static void join_spills(joiner *work)
{
    ct_map traces = {0};
    for (size_t i = 0; i < work->count; i++) {
        const trace_file *file = &work->files[i];
        if (survey_of(work, i)->is_dftracer && !is_spill(file)) {
            note_first(work, &traces, site_of(work, i), file->survey.first_pid, file->leader);
            note_first(work, &traces, site_of(work, i), CT_NO_LABEL, file->leader);
        }
    }
    static const char *const kinds[] = {"-fork.", "-spill."};
    for (size_t kind = 0; kind < CT_COUNT_OF(kinds); kind++) {
        for (size_t i = 0; i < work->count; i++) {
            if (work->files[i].survey.is_dftracer && name_contains(&work->files[i], kinds[kind])) {
                join_spill(work, &traces, i);
            }
        }
    }
}

/* Gives every file its leader. With `may_have_copies`, workers' files are not joined: a copy of a
 * trace's later part also begins without a "start" call, and would be taken for a worker's file. */
static void find_leaders(joiner *work, bool may_have_copies)
{
    ct_map by_path = {0};
    bool has_spills = false;
    for (size_t i = 0; i < work->count; i++) {
        work->files[i].leader = i;
        note_first(work, &by_path, hash_of_path(work->files[i].path), 0, i);
        has_spills |= is_spill(&work->files[i]);
    }
    for (size_t i = 0; i < work->count; i++) {
        if (!is_spill(&work->files[i])) {
            join_numbered(work, &by_path, i);
        }
    }
    if (!may_have_copies) {
        join_workers(work);
    }
    if (has_spills) {
        join_spills(work);
    }
}

/* ---- Copies ---------------------------------------------------------------------------------- */

/* Whether two files are equal once they are inflated. One that cannot be read equals none. */
static bool have_equal_contents(ct_scope *scope, const char *a, const char *b)
{
    ct_input first = {.heap = &scope->heap};
    ct_input second = {.heap = &scope->heap};
    uint8_t heads[2];
    bool are_equal = ct_input_open(&first, a, ct_str(""), &heads[0], 1, NULL) == CT_OK &&
                     ct_input_open(&second, b, ct_str(""), &heads[1], 1, NULL) == CT_OK;
    for (size_t sizes[2] = {COMPARED_SIZE}; are_equal && sizes[0] == COMPARED_SIZE;) {
        uint8_t bytes[2][COMPARED_SIZE];
        are_equal =
            first.source->read(first.source, bytes[0], COMPARED_SIZE, &sizes[0], NULL) == CT_OK &&
            second.source->read(second.source, bytes[1], COMPARED_SIZE, &sizes[1], NULL) == CT_OK &&
            sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0;
    }
    ct_input_close(&first);
    ct_input_close(&second);
    return are_equal;
}

/* duplicates.c knows a copy by its threads. But one file of a trace holds only some of each
 * thread's calls, so a copy of such a file in a directory must be found here, by its bytes. */
static void drop_copies(joiner *work)
{
    ct_map by_head = {0}; /* the files of the traces that have several */
    for (size_t i = 0; i < work->count; i++) {
        size_t leader = work->files[i].leader;
        if (leader != i) {
            note_first(work, &by_head, work->files[leader].head_hash, 0, leader);
            note_first(work, &by_head, work->files[i].head_hash, 0, i);
        }
    }
    for (size_t i = 0; by_head.count > 0 && i < work->count; i++) {
        trace_file *file = &work->files[i];
        bool is_suspect = file->listed.is_unasked && survey_of(work, i)->is_dftracer;
        size_t twin = is_suspect ? ct_map_get(&by_head, file->head_hash, 0) : i;
        file->is_copy = twin != CT_MAP_ABSENT && twin != i &&
                        have_equal_contents(work->scope, work->files[twin].path, file->path);
        if (file->is_copy) {
            ct_warn(&work->options->load.warnings, CT_ERR_ARGUMENT, 0,
                    "skipped %s: it repeats the calls of %s", file->path, work->files[twin].path);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < work->count; i++) {
        work->files[kept] = work->files[i];
        kept += !work->files[i].is_copy;
    }
    work->count = kept;
}

/* ---- The list -------------------------------------------------------------------------------- */

/* Puts each trace where its leader stood, and its other files after that, spill files last. */
static bool list_by_leader(joiner *work, ct_inputs *inputs)
{
    ct_scope *scope = work->scope;
    ct_sort_entry *order = ct_scope_allocate(scope, work->count, sizeof *order);
    for (size_t i = 0; order && i < work->count; i++) {
        const trace_file *file = &work->files[i];

        /* The key is the leader's position, and below it two bits for the order within the
         * trace. */
        order[i] =
            (ct_sort_entry){4 * (uint64_t)file->leader + (file->leader != i) + is_spill(file), i};
    }
    if (!order || !ct_sort_entries(order, work->count, NULL, NULL, &scope->heap)) {
        return false;
    }
    for (size_t i = 0; i < work->count; i++) {
        const trace_file *file = &work->files[order[i].item];
        bool is_first = i == 0 || file->leader != work->files[order[i - 1].item].leader;
        ct_listed_input input = {i, 0, 0, file->listed.is_rereadable, file->listed.is_unasked};
        if (!CT_APPEND(&inputs->heap, &inputs->paths, file->path) ||
            (is_first && !CT_APPEND(&inputs->heap, &inputs->listed, input))) {
            return ct_scope_check(scope, ct_heap_fail(&inputs->heap, &scope->error));
        }
        CT_LAST(&inputs->listed)->path_count++;
        CT_LAST(&inputs->listed)->size += file->listed.size;
    }
    return true;
}

bool ct_list_traces(ct_inputs *inputs, const ct_found_file *files, size_t count, bool joins,
                    const ct_import_options *options, ct_scope *scope)
{
    joiner work = {scope, options, ct_scope_allocate(scope, count, sizeof(trace_file)), count};
    for (size_t i = 0; work.files && i < count; i++) {
        work.files[i] = (trace_file){files[i].path, files[i].listed, .leader = i};
    }
    if (work.files && joins) {
        /* Copies can be found only among files that have been joined, and dropping them changes
         * the positions. So the leaders are found twice. */
        find_leaders(&work, true);
        drop_copies(&work);
        find_leaders(&work, false);
    }
    return work.files && ct_scope_is_ok(scope) && list_by_leader(&work, inputs);
}
