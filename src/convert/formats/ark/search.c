/* Looking for a module's file, on a machine that is seldom the one that was profiled. */
#include "convert/formats/ark/ark.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/path.h"
#include "text/slices.h"

#include <inttypes.h>

typedef struct search {
    const ct_importer *importer;
    ct_string path;
    uint32_t checksum;
    ct_abc *abc;
    bool is_over;     /* the module was found, or memory ran out */
    ct_error refusal; /* why the first file of that name would not do */
} search;

/* The path comes from the profile, so no more than a header is read of a file that differs. */
static ct_status load_module(const search *work, ct_file_source *file, ct_error *error)
{
    uint8_t header[CT_ABC_HEADER_SIZE] = {0};
    size_t got = 0;
    uint32_t checksum = 0;
    if (file->source.read(&file->source, header, sizeof header, &got, error) != CT_OK) {
        return error->status;
    }
    if (!ct_abc_stated_checksum(header, &checksum)) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "it is not an .abc file");
    }
    if (checksum != work->checksum) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "its checksum is %" PRIu32 ", not %" PRIu32,
                       checksum, work->checksum);
    }
    if (!ct_buffer_append(&work->abc->bytes, header, got)) {
        return ct_heap_fail(work->importer->heap, error);
    }
    ct_status status = ct_source_read_all(&file->source, &work->abc->bytes, error);
    return status == CT_OK ? ct_abc_index(work->abc, error) : status;
}

static void try_file(search *work, const char *path)
{
    ct_file_source file;
    ct_error cause;
    ct_status status = ct_file_source_open(&file, path, &cause);
    if (status == CT_OK) {
        status = load_module(work, &file, &cause);
    }
    ct_file_source_close(&file);
    work->is_over = status == CT_OK || status == CT_ERR_MEMORY || status == CT_ERR_LIMIT;
    if (status == CT_OK) {
        ct_error_clear(&work->refusal);
        if (!ct_abc_is_intact(work->abc)) {
            ct_warn(&work->importer->warnings, CT_ERR_CORRUPT, 0,
                    "%s does not match its own checksum, so names from it may be wrong", path);
        }
        return;
    }
    ct_abc_free(work->abc);
    if (work->is_over || work->refusal.status == CT_OK) {
        work->refusal = cause;
        ct_error_name_path(&work->refusal, status, path);
    }
}

static void try_path(search *work, ct_string directory, ct_string name)
{
    char path[CT_PATH_MAX];
    if (work->is_over || directory.size + name.size + 2 > sizeof path) {
        return;
    }
    uint8_t *end = ct_put_bytes((uint8_t *)path, directory.data, directory.size);
    if (directory.size > 0 && end[-1] != '/') {
        *end++ = '/';
    }
    *ct_put_bytes(end, name.data, name.size) = '\0';
    /* A pipe, a device or a file of the kernel's, which has no size, could block for ever. */
    if (ct_path_file_size(path) > 0) {
        try_file(work, path);
    }
}

/* Tries "c.abc", "b/c.abc" and "a/b/c.abc" for "/a/b/c.abc", but never leaves the directory. */
static void try_under(search *work, ct_string directory)
{
    ct_string path = work->path;
    for (size_t at = path.size; at-- > 0;) {
        ct_string tail = ct_after(path, at);
        if (tail.data[0] == '/' || (at > 0 && path.data[at - 1] != '/')) {
            continue;
        }
        if (ct_string_starts_with(tail, ct_str("../"))) {
            return;
        }
        try_path(work, directory, tail);
    }
}

static void try_everywhere(search *work)
{
    const ct_importer *importer = work->importer;
    if (importer->path) {
        try_path(work, ct_str(""), work->path);
        try_under(work, (ct_string){importer->path, ct_path_directory_size(importer->path)});
    }
    for (size_t i = 0; i < importer->options->setting_count; i++) {
        const ct_setting *setting = &importer->options->settings[i];
        if (strcmp(setting->name, CT_ARK_MODULE_DIR) == 0) {
            try_under(work, ct_str(setting->value));
        }
    }
}

ct_status ct_ark_find_module(const ct_importer *importer, ct_string path, uint32_t checksum,
                             ct_abc *abc)
{
    search work = {.importer = importer, .path = path, .checksum = checksum, .abc = abc};
    try_everywhere(&work);
    if (work.is_over) {
        return work.refusal.status == CT_OK ? CT_OK : ct_fail_like(importer->error, &work.refusal);
    }
    bool has_refusal = work.refusal.status != CT_OK;
    ct_warn(&importer->warnings, has_refusal ? work.refusal.status : CT_ERR_IO, 0,
            "the methods of %.*s have no names: %s", (int)ct_size_min(path.size, 200), path.data,
            has_refusal ? work.refusal.message : "it was not found; give --" CT_ARK_MODULE_DIR);
    return CT_OK;
}
