#include "core/io/input.h"

#include "core/base/error.h"
#include "core/io/file.h"
#include "core/io/gzip.h"
#include "core/io/os.h"

#include <errno.h>

/* ---- Files and pipes ------------------------------------------------------------------------- */

enum {
    /* Reads of these sizes are the steps by which a file fills fresh memory. */
    LEAST_STRETCH = 128 << 10,
    LONGEST_STRETCH = 1 << 20
};

static ct_status read_input(ct_source *source, void *bytes, size_t size, size_t *got,
                            ct_error *error)
{
    const ct_file_source *input = (const ct_file_source *)source;
    if (input->has_size && size >= LEAST_STRETCH && size <= LONGEST_STRETCH) {
        ct_os_expect_pages(bytes, size);
    }
    *got = 0;
    while (*got < size) {
        ssize_t count = ct_os_read(input->descriptor, (uint8_t *)bytes + *got, size - *got);
        if (count > 0) {
            *got += (size_t)count;
        } else if (count == 0) {
            break;
        } else if (errno != EINTR) {
            return ct_fail_system(error, errno, "read");
        }
    }
    return CT_OK;
}

ct_status ct_file_source_open(ct_file_source *input, const char *path, ct_error *error)
{
    *input = (ct_file_source){.source.read = read_input};
    int inherited = ct_path_descriptor(path);
    if (inherited >= 0) {
        input->descriptor = ct_os_dup(inherited);
    } else {
        input->descriptor = ct_file_open(path, O_RDONLY, 0);
    }

    struct stat status;
    if (input->descriptor < 0 || ct_os_fstat(input->descriptor, &status) != 0) {
        return ct_fail_system(error, errno, "open");
    }
    if (S_ISDIR(status.st_mode)) {
        return ct_fail_system(error, EISDIR, "read a directory as a file");
    }

    /* Files under /proc claim a size of 0 and have content all the same. */
    input->has_size = S_ISREG(status.st_mode) && status.st_size > 0 &&
                      (inherited < 0 || ct_os_is_at(input->descriptor, 0));
    input->size = input->has_size ? (uint64_t)status.st_size : 0;
    return CT_OK;
}

void ct_file_source_close(ct_file_source *input)
{
    if (input->descriptor >= 0) {
        ct_os_close(input->descriptor); /* nothing that was read can be lost */
        input->descriptor = -1;
    }
}

/* ---- The intake ------------------------------------------------------------------------------ */

enum {
    COMPARED_SIZE = 8 << 10
};

static ct_status read_forgivingly(ct_source *source, void *bytes, size_t size, size_t *got,
                                  ct_error *error)
{
    const ct_forgiving_source *forgiving = (const ct_forgiving_source *)source;
    ct_error cause;
    ct_status status = forgiving->strict->read(forgiving->strict, bytes, size, got, &cause);
    if (status == CT_ERR_TRUNCATED || (status == CT_ERR_CORRUPT && forgiving->forgives_faults)) {
        *forgiving->damage = cause;
        return CT_OK;
    }
    return status == CT_OK ? CT_OK : ct_fail_like(error, &cause);
}

ct_forgiving_source ct_forgive(ct_source *strict, bool forgives_faults, ct_error *damage)
{
    return (ct_forgiving_source){{read_forgivingly}, strict, forgives_faults, damage};
}

static ct_status read_stored(ct_source *source, void *bytes, size_t size, size_t *got,
                             ct_error *error)
{
    ct_input *input = (ct_input *)source;
    ct_source *raw = input->has_file ? &input->file.source : &input->memory.source;
    ct_status status = raw->read(raw, bytes, size, got, error);
    input->size_read += *got;
    return status == CT_OK && input->count ? input->count(input->context, *got, error) : status;
}

static ct_status read_head(ct_input *input, void *storage, size_t size, ct_error *error)
{
    ct_source *inflated = input->gzip ? input->gzip : &input->after_magic.source;
    ct_forgiving_source forgiving = ct_forgive(inflated, true, &input->damage);
    ct_status status = ct_source_peek(&input->content, &forgiving.source, storage, size, error);
    bool has_more = input->content.rest || input->damage.status != CT_OK;
    input->content.rest = has_more ? inflated : NULL;
    input->source = &input->content.source;
    input->head = input->content.head;
    return status;
}

ct_status ct_input_open(ct_input *input, const char *path, ct_string bytes, void *storage,
                        size_t head_size, ct_error *error)
{
    input->stored.read = read_stored;
    input->has_file = path != NULL;
    input->memory = ct_source_of_memory(bytes.data, bytes.size);
    input->size = CT_UNKNOWN_SIZE;
    input->descriptor = -1;
    ct_status status = path ? ct_file_source_open(&input->file, path, error) : CT_OK;
    if (status == CT_OK) {
        status = ct_source_peek(&input->after_magic, &input->stored, input->magic,
                                sizeof input->magic, error);
    }
    if (status == CT_OK && ct_is_gzip(input->after_magic.head)) {
        status = ct_gzip_source_open(&input->gzip, &input->after_magic.source, input->heap, error);
    } else if (!path) {
        input->size = bytes.size;
        input->bytes = (const uint8_t *)bytes.data;
    } else if (input->file.has_size) {
        input->size = input->file.size;
        input->descriptor = input->file.descriptor;
    }
    return status == CT_OK ? read_head(input, storage, head_size, error) : status;
}

void ct_input_close(ct_input *input)
{
    ct_gzip_source_close(input->gzip);
    if (input->has_file) {
        ct_file_source_close(&input->file);
    }
}

ct_status ct_compare_contents(const char *a, const char *b, ct_heap *heap, bool *are_equal,
                              ct_error *error)
{
    ct_input *files[2] = {&(ct_input){.heap = heap}, &(ct_input){.heap = heap}};
    uint8_t heads[2];
    uint8_t bytes[2][COMPARED_SIZE];
    size_t sizes[2] = {COMPARED_SIZE, COMPARED_SIZE};
    ct_error cause;
    ct_status status = CT_OK;
    for (size_t i = 0; i < 2 && status == CT_OK; i++) {
        status = ct_input_open(files[i], i == 0 ? a : b, ct_str(""), &heads[i], 1, &cause);
    }
    *are_equal = status == CT_OK;
    while (*are_equal && sizes[0] == COMPARED_SIZE) {
        for (size_t i = 0; i < 2 && status == CT_OK; i++) {
            ct_source *source = files[i]->source;
            status = source->read(source, bytes[i], COMPARED_SIZE, &sizes[i], &cause);
        }
        *are_equal =
            status == CT_OK && sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0;
    }
    ct_input_close(files[0]);
    ct_input_close(files[1]);
    return status == CT_ERR_MEMORY ? ct_fail_like(error, &cause) : CT_OK;
}
