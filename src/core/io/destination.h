/* Where a saved or exported tree goes: a path, replaced atomically, or memory; gzipped if asked. */
#ifndef CT_CORE_IO_DESTINATION_H
#define CT_CORE_IO_DESTINATION_H

#include "core/io/stream.h"

/* Writes the content, uncompressed. */
typedef ct_status ct_content(void *context, ct_sink *sink, ct_error *error);

typedef struct ct_chosen_encoding {
    bool is_packed;
    bool is_gzipped; /* both, for a path that ends in .ctz.gz */
} ct_chosen_encoding;

/* What `asked` comes to for `path`, which is NULL for memory. */
ct_chosen_encoding ct_choose_encoding(ct_encoding asked, const char *path);

/* CT_ERR_ARGUMENT for an encoding or a level that does not exist. */
ct_status ct_check_save_options(const ct_save_options *options, ct_error *error);

/* CT_ERR_ARGUMENT, naming the path, if its extension is that of a format of other tools. */
ct_status ct_check_own_extension(const char *path, ct_error *error);

/* Gzips if that is chosen; packing is up to `write`. The file appears whole or not at all, as
 * core/io/output.h describes, and an error names the path. `options` is not NULL. */
ct_status ct_write_to_path(const char *path, const ct_save_options *options, ct_heap *heap,
                           ct_content *write, void *context, ct_error *error);

/* Likewise, to a block from the heap's allocator. `size` is that of the result if it is known, and
 * else 0. After a failure `*bytes` is untouched. */
ct_status ct_write_to_memory(ct_bytes *bytes, size_t size, const ct_save_options *options,
                             ct_heap *heap, ct_content *write, void *context, ct_error *error);

/* The path without its .gz, if it has one. */
ct_string ct_path_without_gz(const char *path);

#endif
