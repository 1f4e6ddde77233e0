/* Makes the list of inputs that some paths stand for. A file stands for itself, and a directory for
 * all the files beneath it that are not hidden, in order of path. Nothing is read here, so a file
 * that holds no profile is skipped only when the job opens it.
 *
 * An input is one file, or all the files of one DFTracer trace (traces.c). A file that was found
 * in a directory is flagged `is_unasked`. A *scope* (ct_scope) owns the memory of some work and
 * keeps its first failure. */
#include "convert/formats/dftracer/dftracer.h"
#include "convert/formats/formats.h"
#include "core/base/map.h"
#include "core/base/sort.h"
#include "job/job.h"

#include <errno.h>
#include <stdio.h>

/* ---- The list -------------------------------------------------------------------------------- */

ct_status ct_inputs_new(const ct_allocator *allocator, ct_inputs **inputs, ct_error *error)
{
    ct_heap heap;
    ct_heap_init(&heap, allocator, SIZE_MAX);
    *inputs = ct_heap_allocate_zeroed(&heap, sizeof **inputs);
    if (!*inputs) {
        return ct_heap_fail(&heap, error);
    }
    ct_heap_init(&(*inputs)->heap, allocator, SIZE_MAX);
    (*inputs)->texts.heap = &(*inputs)->heap;
    return CT_OK;
}

void ct_inputs_free(ct_inputs *inputs)
{
    if (inputs) {
        ct_neighbours_free(inputs->neighbours);
        ct_array_free(&inputs->listed);
        ct_array_free(&inputs->paths);
        ct_arena_free(&inputs->texts);
        ct_allocator_release(inputs->heap.allocator, inputs, sizeof *inputs);
    }
}

size_t ct_inputs_count(const ct_inputs *inputs)
{
    return inputs->listed.count;
}

const char *ct_inputs_path(const ct_inputs *inputs, size_t index)
{
    return index < inputs->listed.count
               ? inputs->paths.items[inputs->listed.items[index].first_path]
               : NULL;
}

uint64_t ct_inputs_size(const ct_inputs *inputs, size_t index)
{
    return index < inputs->listed.count ? inputs->listed.items[index].size : 0;
}

uint64_t ct_size_of_inputs(const ct_inputs *inputs, size_t first, size_t count)
{
    uint64_t size = 0;
    for (size_t i = first; i < first + count; i++) {
        size += inputs->listed.items[i].size;
    }
    return size;
}

bool ct_has_pipe(const ct_inputs *inputs)
{
    bool has_pipe = false;
    for (size_t i = 0; i < inputs->listed.count; i++) {
        has_pipe |= !inputs->listed.items[i].is_rereadable;
    }
    return has_pipe;
}

static bool may_be_dftracer_files(size_t count, const ct_import_options *options)
{
    return count > 1 &&
           (!options->format || ct_format_named(options->format) == &ct_dftracer_format.about);
}

bool ct_introduce_neighbours(ct_inputs *inputs, const ct_import_options *options)
{
    if (!may_be_dftracer_files(inputs->paths.count, options)) {
        return true;
    }
    inputs->neighbours = ct_neighbours_new(&inputs->heap);
    for (size_t i = 0; inputs->neighbours && i < inputs->listed.count; i++) {
        const ct_listed_input *input = &inputs->listed.items[i];
        for (size_t k = 0; k < input->path_count && input->is_rereadable; k++) {
            if (!ct_neighbours_add(inputs->neighbours,
                                   inputs->paths.items[input->first_path + k])) {
                return false;
            }
        }
    }
    return inputs->neighbours != NULL;
}

/* ---- Finding the files ----------------------------------------------------------------------- */

typedef CT_ARRAY(ct_found_file) found_files;

typedef struct search {
    ct_scope scope;
    ct_arena *texts; /* for the paths, which the list keeps */
    const ct_listener *warnings;
    found_files files;

    /* For the directory that is being searched. */
    found_files directories; /* beneath it, in the order in which they are read */
    ct_map seen;             /* directories, by device and inode, since links may form a ring */
} search;

/* Records the result of a step, whose error is in the scope, and puts `path` before its message. */
static bool check_step(search *work, ct_status status, const char *path)
{
    return ct_scope_check(&work->scope, ct_error_name_path(&work->scope.error, status, path));
}

static int compare_files(const void *a, const void *b)
{
    return ct_compare_paths(((const ct_found_file *)a)->path, ((const ct_found_file *)b)->path);
}

static bool sort_from(search *work, found_files *files, size_t first)
{
    return first == files->count ||
           ct_sort_items(&files->items[first], files->count - first, sizeof *files->items,
                         compare_files, &work->scope.heap);
}

static ct_status note_entry(void *context, const char *directory, const char *name, ct_error *error)
{
    search *work = context;
    if (name[0] == '.') {
        return CT_OK;
    }
    size_t size = strlen(directory) + strlen(name) + 2;
    char *path = ct_arena_allocate(work->texts, size);
    if (!path) {
        return ct_heap_fail(work->texts->heap, error);
    }
    snprintf(path, size, "%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/",
             name);
    struct stat entry;
    if (ct_os_stat(path, &entry) != 0 || !(S_ISREG(entry.st_mode) || S_ISDIR(entry.st_mode))) {
        ct_warn(work->warnings, CT_ERR_FORMAT, 0, "skipped %s: it is not a regular file", path);
        return CT_OK;
    }
    ct_found_file file = {
        path, {.size = (uint64_t)entry.st_size, .is_rereadable = true, .is_unasked = true}};
    found_files *list = S_ISDIR(entry.st_mode) ? &work->directories : &work->files;
    return CT_APPEND(&work->scope.heap, list, file) ? CT_OK
                                                    : ct_heap_fail(&work->scope.heap, error);
}

/* Notes a directory as seen, and returns whether it was not before. `if_unknown` is the result for
 * one that cannot be examined. */
static bool see_directory(search *work, const char *path, bool if_unknown)
{
    struct stat entry;
    if (ct_os_stat(path, &entry) != 0) {
        return if_unknown;
    }
    return ct_map_get(&work->seen, entry.st_dev, entry.st_ino) == CT_MAP_ABSENT &&
           ct_map_set(&work->scope.heap, &work->seen, entry.st_dev, entry.st_ino, 0);
}

/* Adds a directory's files and subdirectories to the lists. Through a link, one subdirectory may
 * have two names. They are sorted so that the same name is always the one that is read. */
static bool read_directory(search *work, const char *path)
{
    size_t first = work->directories.count;
    return check_step(work, ct_os_list(path, note_entry, work, &work->scope.error), path) &&
           sort_from(work, &work->directories, first);
}

static bool add_directory(search *work, const char *path)
{
    ct_map_free(&work->seen);
    work->directories.count = 0;

    /* Note path, path/.., path/../.. and so on as seen, up to the root, which is its own parent.
     * A link to any of them is then skipped, and does not bring in files from outside the
     * directory. */
    char above[CT_PATH_MAX];
    size_t size = (size_t)snprintf(above, sizeof above, "%s", path);
    for (; size + sizeof "/.." <= sizeof above && see_directory(work, above, false);
         size += strlen("/..")) {
        memcpy(above + size, "/..", sizeof "/..");
    }
    size_t first = work->files.count;
    read_directory(work, path);

    /* The list grows during this loop, as each directory adds its own subdirectories. */
    for (size_t i = 0; i < work->directories.count && ct_scope_is_ok(&work->scope); i++) {
        const char *beneath = work->directories.items[i].path;
        if (see_directory(work, beneath, true)) {
            read_directory(work, beneath);
        } else if (ct_scope_is_ok(&work->scope)) {
            ct_warn(work->warnings, CT_ERR_ARGUMENT, 0,
                    "skipped %s: it leads upwards, or to a directory that is read already",
                    beneath);
        }
    }
    if (work->files.count == first) {
        return ct_scope_fail(&work->scope, CT_ERR_FORMAT, 0, "%s: the directory holds no files",
                             path);
    }
    return ct_scope_is_ok(&work->scope) && sort_from(work, &work->files, first);
}

static bool add_path(search *work, const char *path)
{
    ct_error *error = &work->scope.error;
    struct stat status;
    if (!path) {
        return check_step(work, ct_fail_null(error, "ct_inputs_list", "paths that are not NULL"),
                          NULL);
    }
    if (ct_os_stat(path, &status) != 0) {
        return check_step(work, ct_fail_system(error, errno, "open"), path);
    }
    if (S_ISDIR(status.st_mode)) {
        return add_directory(work, path);
    }
    ct_found_file file = {
        .path = ct_arena_copy(work->texts, ct_str(path)).data,
        .listed.size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0,
        .listed.is_rereadable = S_ISREG(status.st_mode) && ct_path_descriptor(path) < 0,
    };
    return file.path ? CT_APPEND(&work->scope.heap, &work->files, file)
                     : check_step(work, ct_heap_fail(work->texts->heap, error), NULL);
}

static ct_status fill_list(ct_inputs *inputs, const char *const *paths, size_t path_count,
                           const ct_import_options *options, ct_error *error)
{
    search work = {.texts = &inputs->texts, .warnings = &options->load.warnings};
    ct_scope_open(&work.scope, &inputs->heap);
    size_t added = 0;
    while (added < path_count && add_path(&work, paths[added])) {
        added++;
    }
    bool joins = may_be_dftracer_files(work.files.count, options);
    if (added == path_count &&
        ct_list_traces(inputs, work.files.items, work.files.count, joins, options, &work.scope) &&
        !ct_introduce_neighbours(inputs, options)) {
        check_step(&work, ct_heap_fail(&inputs->heap, &work.scope.error), NULL);
    }
    return ct_scope_close(&work.scope, error);
}

ct_status ct_inputs_list(const char *const *paths, size_t path_count,
                         const ct_import_options *options, ct_inputs **inputs, ct_error *error)
{
    ct_error_clear(error);
    if (inputs) {
        *inputs = NULL;
    }
    if (!paths || path_count == 0 || !inputs) {
        return ct_fail_null(error, "ct_inputs_list", "a path and a place for the list");
    }
    ct_import_options settled;
    ct_status status = ct_settle_import_options(options, &settled, error);
    status = status == CT_OK ? ct_inputs_new(settled.load.allocator, inputs, error) : status;
    status = *inputs ? fill_list(*inputs, paths, path_count, &settled, error) : status;
    if (status != CT_OK) {
        ct_inputs_free(*inputs);
        *inputs = NULL;
    }
    return status;
}

ct_status ct_job_list(const char *const *paths, size_t path_count, const ct_job_options *options,
                      ct_inputs **inputs, ct_error *error)
{
    if (options && options->crew && inputs) {
        return options->crew->list(options->crew, paths, path_count, &options->import, inputs,
                                   error);
    }
    return ct_inputs_list(paths, path_count, options ? &options->import : NULL, inputs, error);
}
