/* Finding the files that some paths stand for. */
#include "convert/formats/formats.h"
#include "convert/import.h"
#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/sort.h"
#include "core/io/os.h"
#include "core/io/path.h"
#include "job/parts.h"

#include <errno.h>
#include <stdio.h>

typedef struct found_file {
    const char *path;
    uint64_t size;
} found_file;

typedef struct search {
    ct_inputs *inputs;
    const ct_listener *warnings;
    ct_buffer directories; /* of found_file */
    ct_buffer files;       /* likewise */
    ct_map seen;           /* directories, by device and inode, since links may form a ring */
} search;

static int compare_files(const void *a, const void *b)
{
    return ct_compare_paths(((const found_file *)a)->path, ((const found_file *)b)->path);
}

static bool add_input(ct_inputs *inputs, const char *path, ct_listed_input input)
{
    input.first_part = ct_inputs_count(inputs);
    input.part_count = 1;
    return ct_buffer_append(&inputs->paths, &path, sizeof path) &&
           ct_buffer_append(&inputs->listed, &input, sizeof input);
}

/* False if the heap refused. */
static bool note_entry(search *work, const char *directory, const char *name)
{
    size_t size = strlen(directory) + strlen(name) + 2;
    char *path = ct_arena_allocate(&work->inputs->texts, size);
    if (!path) {
        return false;
    }
    snprintf(path, size, "%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/",
             name);
    struct stat entry;
    if (ct_os_stat(path, &entry) != 0 || !(S_ISREG(entry.st_mode) || S_ISDIR(entry.st_mode))) {
        ct_warn(work->warnings, CT_ERR_FORMAT, 0, "skipped %s: it is not a regular file", path);
        return true;
    }
    found_file file = {path, (uint64_t)entry.st_size};
    return ct_buffer_append(S_ISDIR(entry.st_mode) ? &work->directories : &work->files, &file,
                            sizeof file);
}

static ct_status visit_entry(void *context, const char *directory, const char *name,
                             ct_error *error)
{
    search *work = context;
    bool has_memory = name[0] == '.' || note_entry(work, directory, name);
    return has_memory ? CT_OK : ct_heap_fail(&work->inputs->heap, error);
}

/* Says whether a directory `*is_new`, if it can be examined. False if the heap refused. */
static bool meet(search *work, const char *path, bool *is_new)
{
    struct stat entry;
    if (ct_os_stat(path, &entry) != 0) {
        return true;
    }
    *is_new = ct_map_get(&work->seen, entry.st_dev, entry.st_ino) == CT_MAP_ABSENT;
    return ct_map_put(&work->seen, entry.st_dev, entry.st_ino, 0);
}

/* A link that leads upwards would bring in all that lies beside the directory. */
static bool meet_parents(search *work, const char *path)
{
    char parent[CT_PATH_MAX];
    size_t size = (size_t)snprintf(parent, sizeof parent, "%s", path);
    bool has_memory = true;
    for (bool is_new = true; is_new && has_memory && size + sizeof "/.." <= sizeof parent;
         size += strlen("/..")) {
        is_new = false;
        has_memory = meet(work, parent, &is_new);
        memcpy(parent + size, "/..", sizeof "/..");
    }
    return has_memory;
}

/* Its subdirectories are sorted, so that the same name always wins for one that has two. */
static ct_status read_directory(search *work, const char *path, ct_error *error)
{
    size_t first = work->directories.size / sizeof(found_file);
    ct_status status = ct_error_name_path(error, ct_os_list(path, visit_entry, work, error), path);
    size_t count = work->directories.size / sizeof(found_file) - first;
    if (status == CT_OK && count > 0 &&
        !ct_sort_items((found_file *)ct_buffer_items(&work->directories) + first, count,
                       sizeof(found_file), compare_files, work->seen.heap)) {
        return ct_heap_fail(work->seen.heap, error);
    }
    return status;
}

static ct_status read_subdirectory(search *work, const char *path, ct_error *error)
{
    bool is_new = true;
    if (!meet(work, path, &is_new)) {
        return ct_heap_fail(work->seen.heap, error);
    }
    if (!is_new) {
        ct_warn(work->warnings, CT_ERR_ARGUMENT, 0,
                "skipped %s: it leads upwards, or to a directory that is read already", path);
    }
    return is_new ? read_directory(work, path, error) : CT_OK;
}

static ct_status add_found_files(search *work, const char *path, ct_error *error)
{
    found_file *files = ct_buffer_items(&work->files);
    size_t count = work->files.size / sizeof *files;
    if (count == 0) {
        ct_fail(error, CT_ERR_FORMAT, 0, "the directory holds no files");
        return ct_error_name_path(error, CT_ERR_FORMAT, path);
    }
    if (!ct_sort_items(files, count, sizeof *files, compare_files, &work->inputs->heap)) {
        return ct_heap_fail(&work->inputs->heap, error);
    }
    for (size_t i = 0; i < count; i++) {
        ct_listed_input input = {.size = files[i].size, .is_rereadable = true, .is_unasked = true};
        if (!add_input(work->inputs, files[i].path, input)) {
            return ct_heap_fail(&work->inputs->heap, error);
        }
    }
    return CT_OK;
}

static ct_status add_directory(ct_inputs *inputs, const char *path, const ct_listener *warnings,
                               ct_error *error)
{
    ct_heap *heap = &inputs->heap;
    search work = {inputs, warnings, {.heap = heap}, {.heap = heap}, {.heap = heap}};
    ct_status status =
        meet_parents(&work, path) ? read_directory(&work, path, error) : ct_heap_fail(heap, error);
    for (size_t i = 0; status == CT_OK && i < work.directories.size / sizeof(found_file); i++) {
        const found_file *found = ct_buffer_items(&work.directories);
        status = read_subdirectory(&work, found[i].path, error);
    }
    if (status == CT_OK) {
        status = add_found_files(&work, path, error);
    }
    ct_map_free(&work.seen);
    ct_buffer_free(&work.files);
    ct_buffer_free(&work.directories);
    return status;
}

static ct_status add_path(ct_inputs *inputs, const char *path, const ct_listener *warnings,
                          ct_error *error)
{
    struct stat file;
    if (!path) {
        return ct_fail_null(error, "ct_inputs_list", "paths that are not NULL");
    }
    if (ct_os_stat(path, &file) != 0) {
        return ct_error_name_path(error, ct_fail_system(error, errno, "open"), path);
    }
    if (S_ISDIR(file.st_mode)) {
        return add_directory(inputs, path, warnings, error);
    }
    ct_listed_input input = {
        .size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0,
        .is_rereadable = S_ISREG(file.st_mode) && ct_path_descriptor(path) < 0,
    };
    const char *copy = ct_arena_copy(&inputs->texts, ct_str(path)).data;
    return copy && add_input(inputs, copy, input) ? CT_OK : ct_heap_fail(&inputs->heap, error);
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
    if (status == CT_OK) {
        status = ct_inputs_new(settled.load.allocator, inputs, error);
    }
    for (size_t i = 0; i < path_count && status == CT_OK; i++) {
        status = add_path(*inputs, paths[i], &settled.load.warnings, error);
    }
    if (status == CT_OK &&
        (!settled.format || ct_format_named(settled.format) == &ct_dftracer_format.about)) {
        status = ct_join_parts(*inputs, &settled, error);
    }
    if (status != CT_OK) {
        ct_inputs_free(*inputs);
        *inputs = NULL;
    }
    return status;
}
