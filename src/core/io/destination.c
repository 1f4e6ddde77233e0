#include "core/io/destination.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/gzip.h"
#include "core/io/output.h"

ct_string ct_path_without_gz(const char *path)
{
    ct_string name = ct_str(path);
    ct_string suffix = ct_str(".gz");
    if (ct_string_ends_with(name, suffix)) {
        name.size -= suffix.size;
    }
    return name;
}

ct_chosen_encoding ct_choose_encoding(ct_encoding asked, const char *path)
{
    if (asked != CT_ENCODING_AUTO) {
        return (ct_chosen_encoding){asked == CT_ENCODING_PACKED, asked == CT_ENCODING_GZIP};
    }
    ct_string stem = ct_path_without_gz(path);
    return (ct_chosen_encoding){ct_string_ends_with(stem, ct_str(".ctz")),
                                stem.size < ct_str(path).size};
}

ct_status ct_check_save_options(const ct_save_options *options, ct_error *error)
{
    if ((unsigned)options->encoding > CT_ENCODING_PACKED) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "there is no encoding %u",
                       (unsigned)options->encoding);
    }
    return ct_check_level(options->level, error);
}

/* The table of formats lies above, and a program that only saves must not link it. */
ct_status ct_check_own_extension(const char *path, ct_error *error)
{
    static const char *const foreign[] = {".json", ".pfw", ".folded", ".collapsed",
                                          ".csv",  ".pb",  ".pprof",  ".svg"};
    for (size_t i = 0; i < CT_COUNT_OF(foreign); i++) {
        if (ct_string_ends_with(ct_path_without_gz(path), ct_str(foreign[i]))) {
            ct_fail(error, CT_ERR_ARGUMENT, 0,
                    "%s is another format's extension; use ct_export() for that, or save as .ct or "
                    ".ctz",
                    foreign[i]);
            return ct_error_name_path(error, CT_ERR_ARGUMENT, path);
        }
    }
    return CT_OK;
}

static ct_status write_to_sink(ct_sink *sink, const char *path, const ct_save_options *options,
                               ct_heap *heap, ct_content *write, void *context, ct_error *error)
{
    if (!ct_choose_encoding(options->encoding, path).is_gzipped) {
        return write(context, sink, error);
    }
    ct_sink *plain = NULL;
    ct_status status =
        ct_gzip_sink_open(&plain, sink, options->level, options->threads, heap, error);
    if (status == CT_OK) {
        status = write(context, plain, error);
    }
    return ct_gzip_sink_close(plain, status, error);
}

ct_status ct_write_to_path(const char *path, const ct_save_options *options, ct_heap *heap,
                           ct_content *write, void *context, ct_error *error)
{
    ct_output output;
    ct_status status = ct_output_open(&output, path, error);
    if (status == CT_OK) {
        status = write_to_sink(&output.sink, path, options, heap, write, context, error);
    }
    status = ct_output_close(&output, status, options->sync, error);
    return ct_error_name_path(error, status, path);
}

ct_status ct_write_to_memory(ct_bytes *bytes, size_t size, const ct_save_options *options,
                             ct_heap *heap, ct_content *write, void *context, ct_error *error)
{
    ct_buffer block = {.heap = heap};
    if (size > 0 && !ct_buffer_set_capacity(&block, size)) {
        return ct_heap_fail(heap, error);
    }
    ct_buffer_sink sink = ct_sink_to_buffer(&block);
    ct_status status = write_to_sink(&sink.sink, NULL, options, heap, write, context, error);

    /* A ct_bytes has no capacity, so the block must be exactly as large as its content. */
    if (status == CT_OK && block.capacity != block.size &&
        !ct_buffer_set_capacity(&block, block.size)) {
        status = ct_heap_fail(heap, error);
    }
    if (status != CT_OK) {
        ct_buffer_free(&block);
        return status;
    }
    *bytes = (ct_bytes){block.data, block.size, heap->allocator};
    return CT_OK;
}
