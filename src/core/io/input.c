/* Opens an input for any reader. Both gzip and the format are found from the first bytes, and a
 * pipe cannot be rewound, so the input is a stack of sources, two of which give their first bytes
 * again after they have been looked at:
 *
 *     file or memory -> stored -> after_magic -> gzip, if need be -> content
 *                       counts    2 bytes show                       the head shows
 *                       the bytes whether it is gzip                 the format
 *
 * A reader that can do better than a stream, as with a plain file, uses `descriptor` or `bytes`.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h).
 *   - The *stored* bytes are those of the file, and the *content* is those bytes after any
 *     inflating. The *head* is the start of the content.
 *   - A *peeked* source gives again the bytes that were looked at, and then the rest. A
 *     *forgiving* source turns damage into a quiet end, and notes the error. */
#include "core/io/input.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/io/file.h"
#include "core/io/gzip.h"

#include <errno.h>

/* ---- Files and pipes ------------------------------------------------------------------------- */

enum {
    /* A read of such a size is most likely one of the steps by which a file fills fresh memory. */
    FILLING_READ_LEAST = 128 << 10,
    FILLING_READ_MOST = 1 << 20
};

static ct_status read_file_source(ct_source *source, void *bytes, size_t size, size_t *got,
                                  ct_error *error)
{
    const ct_file_source *file = (const ct_file_source *)source;
    if (file->has_size && size >= FILLING_READ_LEAST && size <= FILLING_READ_MOST) {
        /* This has the system map all the pages at once, which is cheaper than a fault for each. */
        ct_os_expect_pages(bytes, size);
    }
    *got = 0;
    while (*got < size) {
        ssize_t count = ct_os_read(file->descriptor, (uint8_t *)bytes + *got, size - *got);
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

ct_status ct_file_source_open(ct_file_source *file, const char *path, ct_error *error)
{
    *file = (ct_file_source){.source.read = read_file_source};
    int inherited = ct_path_descriptor(path);
    file->descriptor = inherited >= 0 ? ct_os_dup(inherited) : ct_file_open(path, O_RDONLY, 0);
    struct stat status;
    if (file->descriptor < 0 || ct_os_fstat(file->descriptor, &status) != 0) {
        return ct_fail_system(error, errno, "open");
    }
    if (S_ISDIR(status.st_mode)) {
        return ct_fail_system(error, EISDIR, "read a directory as a file");
    }

    /* Files under /proc claim a size of 0 and have content all the same. */
    file->has_size = S_ISREG(status.st_mode) && status.st_size > 0 &&
                     (inherited < 0 || ct_os_is_at(file->descriptor, 0));
    file->size = file->has_size ? (uint64_t)status.st_size : 0;
    const uint64_t marks[] = {status.st_dev, status.st_ino, file->size,
                              (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    file->version = ct_hash_string((ct_string){(const char *)marks, sizeof marks}, 1);
    return CT_OK;
}

void ct_file_source_close(ct_file_source *file)
{
    if (file->descriptor >= 0) {
        ct_os_close(file->descriptor); /* nothing that was read can be lost */
        file->descriptor = -1;
    }
}

/* ---- Sources on top of others ---------------------------------------------------------------- */

static ct_status read_peeked_source(ct_source *source, void *bytes, size_t size, size_t *got,
                                    ct_error *error)
{
    ct_peeked_source *peeked = (ct_peeked_source *)source;
    ct_source *head = &peeked->unread_head.source;
    ct_status status = head->read(head, bytes, size, got, error);
    if (*got < size && peeked->rest) {
        size_t more = 0;
        status =
            peeked->rest->read(peeked->rest, (uint8_t *)bytes + *got, size - *got, &more, error);
        *got += more;
    }
    return status;
}

/* `head` has been read from `rest`. Unless there `may_be_more`, `rest` is not read again. */
static ct_peeked_source peeked_source(ct_string head, ct_source *rest, bool may_be_more)
{
    return (ct_peeked_source){
        {read_peeked_source}, ct_source_of_memory(head.data, head.size), may_be_more ? rest : NULL};
}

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

/* ---- The input ------------------------------------------------------------------------------- */

static ct_status read_stored_bytes(ct_source *source, void *bytes, size_t size, size_t *got,
                                   ct_error *error)
{
    /* `stored` is the first member of the input. */
    ct_input *input = (ct_input *)source;
    ct_source *raw = input->has_file ? &input->file.source : &input->memory.source;
    ct_status status = raw->read(raw, bytes, size, got, error);
    input->size_read += *got;
    return status == CT_OK && input->count ? input->count(input->context, *got, error) : status;
}

/* Reads the first two bytes, and adds a gzip source to the stack if they call for one. */
static ct_status detect_gzip(ct_input *input, ct_error *error)
{
    ct_string magic = {(const char *)input->magic, 0};
    ct_status status =
        read_stored_bytes(&input->stored, input->magic, sizeof input->magic, &magic.size, error);
    input->after_magic = peeked_source(magic, &input->stored, magic.size == sizeof input->magic);
    return status == CT_OK && ct_is_gzip(magic)
               ? ct_gzip_source_open(&input->gzip, &input->after_magic.source, input->heap, error)
               : status;
}

ct_status ct_input_open(ct_input *input, const char *path, ct_string bytes, void *storage,
                        size_t head_size, ct_error *error)
{
    input->stored.read = read_stored_bytes;
    input->has_file = path != NULL;
    input->memory = ct_source_of_memory(bytes.data, bytes.size);
    input->size = CT_UNKNOWN_SIZE;
    input->descriptor = -1;
    ct_status status = path ? ct_file_source_open(&input->file, path, error) : CT_OK;
    status = status == CT_OK ? detect_gzip(input, error) : status;
    if (status != CT_OK) {
        return status;
    }
    if (!input->gzip && (!path || input->file.has_size)) {
        input->size = path ? input->file.size : bytes.size;
        input->bytes = path ? NULL : (const uint8_t *)bytes.data;
        input->descriptor = path ? input->file.descriptor : -1;
    }

    /* The bytes before any damage may still show the format, so reading the head forgives it. */
    ct_source *inflated = input->gzip ? input->gzip : &input->after_magic.source;
    ct_forgiving_source forgiving = ct_forgive(inflated, true, &input->damage);
    input->head.data = storage;
    status = read_forgivingly(&forgiving.source, storage, head_size, &input->head.size, error);
    bool may_be_more = input->head.size == head_size || input->damage.status != CT_OK;
    input->content = peeked_source(input->head, inflated, may_be_more);
    input->source = &input->content.source;
    return status;
}

void ct_input_close(ct_input *input)
{
    ct_gzip_source_close(input->gzip);
    if (input->has_file) {
        ct_file_source_close(&input->file);
    }
}
