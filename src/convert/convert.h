/* Importing one input and exporting one source of calls, for src/job, which works on many inputs.
 * An import has two steps, so that a caller can learn the format before it reads the rest:
 * ct_import_open(), and then ct_import_read(). A *row* describes a format (row.h). */
#ifndef CT_CONVERT_CONVERT_H
#define CT_CONVERT_CONVERT_H

#include "convert/import/importer.h"
#include "convert/table.h"

/* Copies the options, which may be NULL, checks them and fills in the default limits. */
ct_status ct_settle_import_options(const ct_import_options *options, ct_import_options *settled,
                                   ct_error *error);

/* The import of one input. Zero it, and then set:
 *
 *     - `importer.options`, from ct_settle_import_options();
 *     - `importer.path`, or else `bytes`;
 *     - if wanted, `warnings` and `observer`, and the importer's `later_paths`, `is_unasked`,
 *       `scan_options` and `neighbours`, which import/importer.h describes.
 *
 * Once open, it must not move. */
typedef struct ct_importing {
    ct_importer importer;
    ct_string bytes;
    ct_listener warnings;  /* gets each warning with the path in front */
    ct_observer *observer; /* hears how many bytes have been read */

    bool is_empty; /* the import has failed because there was nothing in the input to keep */
    ct_heap heap;
    ct_import_input input;
    ct_format_list readable; /* the names of the formats that can be read, for messages */
    ct_load_options load; /* for reading one of calltree's own files; its warnings get the path */
} ct_importing;

/* Opens the input and finds its format, which becomes the importer's `row`. `error` is not NULL,
 * and messages name the path. Whatever it returns, ct_import_input_close() of the `input` must
 * follow. */
ct_status ct_import_open(ct_importing *import, ct_error *error);

/* Reads all of an open input, on any thread. `*tree` is NULL after a failure. */
ct_status ct_import_read(ct_importing *import, ct_tree **tree, ct_error *error);

/* Checks the options, and finds the format that they or the path ask for. */
ct_status ct_check_export(const char *path, const ct_export_options *options,
                          const ct_format_row **row, ct_error *error);

/* Exports the calls of `source`: into `bytes` as ct_export_memory() does or, if that is NULL, to
 * `path` as ct_export() does. Memory comes from the allocator of the tree `source->head`. */
ct_status ct_export_source(ct_thread_source *source, const char *path, ct_bytes *bytes,
                           const ct_export_options *options, ct_error *error);

#endif
