/* The newest tracer can write one trace for each host, in numbered parts, and a process writes what
 * it cannot hand over to a spill file. Ranks' files are numbered too, so names alone prove nothing:
 * a file joins a trace only if its first events fit. */
#include "job/parts.h"

#include "convert/formats/dftracer/neighbours.h"
#include "convert/formats/events/events.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/sort.h"
#include "core/io/destination.h"
#include "core/io/path.h"

#include <stdio.h>

#define DIGITS "0123456789"

typedef struct candidate {
    const char *path;
    ct_listed_input listed;
    size_t leader; /* the position of its trace's first part */
    bool is_surveyed;
    bool is_copy;
    uint64_t head_print;
    ct_event_survey survey;
} candidate;

typedef struct joiner {
    ct_inputs *inputs;
    const ct_import_options *options;
    candidate *files;
    size_t count;
    ct_string_table stems;
    ct_map positions; /* by a stem's id */
    ct_map traces;    /* the first of each host, and of each pid there */
    ct_error failure;
} joiner;

static const ct_event_survey *survey_of(joiner *work, size_t position)
{
    candidate *file = &work->files[position];
    if (!file->is_surveyed && file->listed.is_rereadable && work->failure.status == CT_OK) {
        ct_error cause;
        ct_feed feed = {.heap = &work->inputs->heap};
        ct_importer importer = {.options = work->options, .scratch = feed.heap, .error = &cause};
        if (ct_survey_file(&importer, file->path, &feed, &file->survey) != CT_OK) {
            work->failure = cause;
        }
        file->head_print = ct_hash_string(importer.head, 0);
        ct_feed_close(&feed);
    }
    file->is_surveyed = true;
    return &file->survey;
}

static void put(joiner *work, ct_map *map, uint64_t first, uint64_t second, size_t position)
{
    if (ct_map_get(map, first, second) == CT_MAP_ABSENT &&
        !ct_map_put(map, first, second, position)) {
        ct_heap_fail(map->heap, &work->failure);
    }
}

static size_t id_of_stem(joiner *work, const char *path)
{
    ct_string stem = ct_path_without_gz(path);
    const ct_interned *interned = NULL;
    ct_error cause;
    if (ct_string_table_intern(&work->stems, stem, &interned, &cause) != CT_OK) {
        work->failure = cause;
        return SIZE_MAX;
    }
    return interned->id;
}

/* ---- Numbered parts -------------------------------------------------------------------------- */

static bool differ_only_in_gzip(const char *a, const char *b)
{
    return ct_string_equal(ct_path_without_gz(a), ct_path_without_gz(b));
}

/* Whether two paths differ only in one number, in their last components. */
static bool differ_in_number(const char *earlier, const char *later)
{
    size_t at = 0;
    while (earlier[at] == later[at] && earlier[at] != '\0') {
        at++;
    }
    while (at > 0 && ct_is_digit(earlier[at - 1])) {
        at--;
    }
    size_t earlier_digits = strspn(earlier + at, DIGITS);
    size_t later_digits = strspn(later + at, DIGITS);
    return earlier_digits > 0 && later_digits > 0 && !strchr(earlier + at, '/') &&
           differ_only_in_gzip(earlier + at + earlier_digits, later + at + later_digits) &&
           ct_compare_paths(earlier, later) < 0;
}

/* The position of "base.pfw.gz" for "base-1.pfw.gz", or CT_MAP_ABSENT. */
static size_t find_base(joiner *work, const char *path)
{
    const char *dash = strrchr(path, '-');
    size_t digits = dash ? strspn(dash + 1, DIGITS) : 0;
    char base[CT_PATH_MAX];
    if (digits == 0 || dash[1 + digits] != '.' || strlen(path) >= sizeof base) {
        return CT_MAP_ABSENT;
    }
    snprintf(base, sizeof base, "%.*s%s", (int)(dash - path), path, dash + 1 + digits);
    return ct_map_get(&work->positions, id_of_stem(work, base), 0);
}

/* In a host's trace, a part may begin just where another process does. */
static bool continues(joiner *work, size_t leader, size_t position, bool is_base)
{
    const ct_event_survey *first = survey_of(work, leader);
    if (!first->is_dftracer) {
        return false;
    }
    const ct_event_survey *later = survey_of(work, position);
    bool opens_process = later->begins_with_start &&
                         !(is_base && later->is_newest && later->first_pid != first->first_pid);
    if (!later->is_dftracer || later->is_our_export || opens_process) {
        return false;
    }
    return later->host != 0 ? later->host == first->host : first->begins_with_start;
}

static void join_numbered(joiner *work, size_t position)
{
    candidate *file = &work->files[position];
    size_t base = find_base(work, file->path);
    if (base != CT_MAP_ABSENT && continues(work, base, position, true)) {
        file->leader = base;
    } else if (position > 0 && differ_in_number(file[-1].path, file->path)) {
        /* A series of another kind costs one look, not one for each file. */
        if (!survey_of(work, position - 1)->is_dftracer && file[-1].listed.size > 0) {
            file->is_surveyed = true;
        } else if (continues(work, file[-1].leader, position, false)) {
            file->leader = file[-1].leader;
        }
    }
}

/* ---- Spill files ----------------------------------------------------------------------------- */

static bool is_named(const candidate *file, const char *part)
{
    return strstr(file->path + ct_path_directory_size(file->path), part) != NULL;
}

/* A fork's file begins with what its parent had not yet written, if there was any. */
static bool is_spill(const candidate *file)
{
    return is_named(file, "-spill.") || is_named(file, "-fork.");
}

/* Traces of different runs lie in different directories. */
static uint64_t place_of(joiner *work, size_t position)
{
    const char *path = work->files[position].path;
    return survey_of(work, position)->host ^
           ct_hash_string((ct_string){path, ct_path_directory_size(path)}, 0);
}

static size_t trace_of_spill(joiner *work, size_t position)
{
    const ct_event_survey *survey = survey_of(work, position);
    size_t leader = ct_map_get(&work->traces, place_of(work, position), survey->first_pid);
    if (is_named(&work->files[position], "-fork.")) {
        return leader;
    }
    if (survey->begins_with_start) {
        return CT_MAP_ABSENT;
    }
    return leader != CT_MAP_ABSENT
               ? leader
               : ct_map_get(&work->traces, place_of(work, position), CT_NO_LABEL);
}

/* Each such file joins a trace, or else is one that later files may join. */
static void join_named(joiner *work, const char *part)
{
    for (size_t i = 0; i < work->count; i++) {
        if (survey_of(work, i)->is_dftracer && is_named(&work->files[i], part)) {
            size_t leader = trace_of_spill(work, i);
            work->files[i].leader = leader != CT_MAP_ABSENT ? leader : i;
            if (survey_of(work, i)->begins_with_start) {
                put(work, &work->traces, place_of(work, i), survey_of(work, i)->first_pid,
                    work->files[i].leader);
            }
        }
    }
}

/* A spill file that does not open its process joins the trace that does, or else its host's. */
static void join_spills(joiner *work)
{
    for (size_t i = 0; i < work->count; i++) {
        const ct_event_survey *survey = survey_of(work, i);
        if (survey->is_dftracer && !is_spill(&work->files[i])) {
            put(work, &work->traces, place_of(work, i), survey->first_pid, work->files[i].leader);
            put(work, &work->traces, place_of(work, i), CT_NO_LABEL, work->files[i].leader);
        }
    }
    join_named(work, "-fork.");
    join_named(work, "-spill.");
}

/* Whatever its name, a worker's file may begin with lines that it inherited from its parent. */
static void join_heirs(joiner *work)
{
    ct_map openers = {.heap = &work->inputs->heap};
    for (size_t i = 0; i < work->count; i++) {
        const candidate *file = &work->files[i];
        if (is_named(file, ".pfw") && !is_spill(file) && survey_of(work, i)->begins_with_start) {
            put(work, &openers, place_of(work, i), file->survey.first_pid, file->leader);
        }
    }
    for (size_t i = 0; i < work->count; i++) {
        size_t first = work->files[i].leader;
        const ct_event_survey *survey = &work->files[first].survey;
        if (survey->host != 0 && !survey->begins_with_start && !survey->is_our_export) {
            size_t parent = ct_map_get(&openers, place_of(work, first), survey->first_pid);
            work->files[i].leader = parent != CT_MAP_ABSENT ? parent : first;
        }
    }
    ct_map_free(&openers);
}

/* ---- The list -------------------------------------------------------------------------------- */

/* Until copies are gone, one of a later part would pass for an heir. */
static void find_leaders(joiner *work, bool may_have_copies)
{
    bool has_spills = false;
    for (size_t i = 0; i < work->count; i++) {
        work->files[i].leader = i;
        put(work, &work->positions, id_of_stem(work, work->files[i].path), 0, i);
        has_spills |= is_spill(&work->files[i]);
    }
    for (size_t i = 0; i < work->count; i++) {
        if (!is_spill(&work->files[i])) {
            join_numbered(work, i);
        }
    }
    if (!may_have_copies) {
        join_heirs(work);
    }
    if (has_spills) {
        join_spills(work);
    }
    ct_map_free(&work->positions);
    ct_map_free(&work->traces);
}

static bool is_copy(joiner *work, size_t position, const ct_map *parts)
{
    const candidate *file = &work->files[position];
    if (!file->listed.is_unasked || !survey_of(work, position)->is_dftracer) {
        return false;
    }
    size_t part = ct_map_get(parts, file->head_print, 0);
    bool is_equal = false;
    if (part != CT_MAP_ABSENT && part != position && work->failure.status == CT_OK) {
        ct_compare_contents(work->files[part].path, file->path, &work->inputs->heap, &is_equal,
                            &work->failure);
    }
    if (is_equal) {
        ct_warn(&work->options->load.warnings, CT_ERR_ARGUMENT, 0,
                "skipped %s: it repeats the calls of %s", file->path, work->files[part].path);
    }
    return is_equal;
}

/* Other copies are known by their threads, but that of one part holds only a share of each. */
static void drop_copies_of_parts(joiner *work)
{
    ct_map parts = {.heap = &work->inputs->heap};
    for (size_t i = 0; i < work->count; i++) {
        size_t leader = work->files[i].leader;
        if (leader != i) {
            put(work, &parts, work->files[leader].head_print, 0, leader);
            put(work, &parts, work->files[i].head_print, 0, i);
        }
    }
    for (size_t i = 0; parts.count > 0 && i < work->count; i++) {
        work->files[i].is_copy = is_copy(work, i, &parts);
    }
    ct_map_free(&parts);
    size_t kept = 0;
    for (size_t i = 0; i < work->count; i++) {
        if (!work->files[i].is_copy) {
            work->files[kept++] = work->files[i];
        }
    }
    work->count = kept;
}

/* Puts each trace where its first part stood, and its other parts after that, spill files last. */
static bool list_traces(joiner *work)
{
    ct_inputs *inputs = work->inputs;
    ct_sort_entry *order = ct_heap_allocate(&inputs->heap, work->count * sizeof *order);
    for (size_t i = 0; order && i < work->count; i++) {
        const candidate *file = &work->files[i];
        order[i] =
            (ct_sort_entry){4 * (uint64_t)file->leader + (file->leader != i) + is_spill(file), i};
    }
    bool has_memory = order && ct_sort_entries(order, work->count, NULL, NULL, &inputs->heap);
    const char **paths = ct_buffer_items(&inputs->paths);
    ct_listed_input *listed = ct_buffer_items(&inputs->listed);
    size_t kept = 0;
    for (size_t i = 0; has_memory && i < work->count; i++) {
        const candidate *file = &work->files[order[i].item];
        paths[i] = file->path;
        if (i > 0 && file->leader == work->files[order[i - 1].item].leader) {
            listed[kept - 1].part_count++;
            listed[kept - 1].size += file->listed.size;
        } else {
            listed[kept] = file->listed;
            listed[kept++].first_part = i;
        }
        has_memory =
            !file->listed.is_rereadable || ct_neighbours_add(inputs->neighbours, file->path);
    }
    inputs->listed.size = kept * sizeof *listed;
    inputs->paths.size = work->count * sizeof *paths;
    ct_heap_release(&inputs->heap, order, work->count * sizeof *order);
    return has_memory;
}

ct_status ct_join_parts(ct_inputs *inputs, const ct_import_options *options, ct_error *error)
{
    ct_heap *heap = &inputs->heap;
    size_t count = ct_inputs_count(inputs);
    if (count < 2) {
        return CT_OK;
    }
    joiner work = {inputs, options, .count = count, .positions.heap = heap, .traces.heap = heap};
    ct_string_table_init(&work.stems, heap);
    work.files = ct_heap_allocate(heap, count * sizeof *work.files);
    inputs->neighbours = work.files ? ct_neighbours_new(heap) : NULL;
    for (size_t i = 0; inputs->neighbours && i < count; i++) {
        work.files[i] = (candidate){ct_inputs_path(inputs, i), .listed = *ct_listed_at(inputs, i)};
    }
    if (inputs->neighbours) {
        find_leaders(&work, true);
        drop_copies_of_parts(&work);
        find_leaders(&work, false);
    }
    if (work.failure.status == CT_OK && !(inputs->neighbours && list_traces(&work))) {
        ct_heap_fail(heap, &work.failure);
    }
    ct_heap_release(heap, work.files, count * sizeof *work.files);
    ct_string_table_free(&work.stems);
    return work.failure.status == CT_OK ? CT_OK : ct_fail_like(error, &work.failure);
}
