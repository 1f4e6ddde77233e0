/* calltree: reading and writing other tools' formats. The rules at the head of calltree.h hold
 * here too. docs/formats describes each format. */
#ifndef CALLTREE_CONVERT_H
#define CALLTREE_CONVERT_H

#include <calltree/calltree.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Formats --------------------------------------------------------------------------------- */

/* An option that only some formats know. A flag has a NULL `value`. Names may repeat. */
typedef struct ct_setting {
    const char *name;
    const char *value;
} ct_setting;

typedef struct ct_setting_info {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;
    bool is_for_export;
} ct_setting_info;

typedef struct ct_format {
    const char *name;
    const char *summary;
    const char *extensions; /* of the files that it writes, such as ".ct .calltree"; may be "" */
    bool can_import;
    bool can_export;
    const ct_setting_info *settings;
    size_t setting_count;
} ct_format;

/* Formats are constants. NULL means that there is no such format. ct_format_named() also takes an
 * extension without its dot, and ct_format_of_path() looks past a final ".gz". */
const ct_format *ct_format_at(size_t index);
const ct_format *ct_format_named(const char *name);
const ct_format *ct_format_of_path(const char *path);

/* Hears how far long work has come; `total` is 0 if it is not known. Returning false ends the work
 * with CT_ERR_CANCELLED. Calls may come from any of the work's threads, but never overlap. */
typedef struct ct_progress {
    bool (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
} ct_progress;

/* ---- Importing ------------------------------------------------------------------------------- */

typedef struct ct_import_options {
    /* Several `threads` share the parsing of a DFTracer or Chrome trace; for other formats they
     * overlap reading and inflating with parsing. `borrow`, `map` and `salvage` apply to calltree's
     * own files. */
    ct_load_options load;
    const char *format;   /* default: found from the content */
    const char *weight;   /* the value column that weighs, where there are several */
    bool strict;          /* damage is an error, not a warning */
    size_t max_nesting;   /* of JSON; default: 512 */
    size_t max_line;      /* the bytes of one line, string or event; default: 64 MiB */
    ct_progress progress; /* in bytes of input */
    const ct_setting *settings;
    size_t setting_count;
    const char **found; /* if not NULL, receives the name of the input's format, or "mixed" */
} ct_import_options;

/* Read any format, gzipped or not, from a file, a pipe or memory. The caller owns `*tree`. What is
 * skipped or repaired goes to `load.warnings`. An input in no known format, or with nothing usable,
 * gives CT_ERR_FORMAT. The other failures are ct_load()'s, CT_ERR_ARGUMENT and CT_ERR_CANCELLED. */
ct_status ct_import(const char *path, const ct_import_options *options, ct_tree **tree,
                    ct_error *error);
ct_status ct_import_memory(const void *bytes, size_t size, const ct_import_options *options,
                           ct_tree **tree, ct_error *error);

/* A list of inputs. An input is one file, or all the files of a trace that DFTracer wrote in
 * several. */
typedef struct ct_inputs ct_inputs;

/* Lists the paths in the order given. A directory stands for the files beneath it, by name, with
 * numbers compared by value. The caller owns `*inputs`, which any number of threads may read. Fails
 * with CT_ERR_IO or CT_ERR_MEMORY, or with CT_ERR_FORMAT for a directory with no files. */
ct_status ct_inputs_list(const char *const *paths, size_t path_count,
                         const ct_import_options *options, ct_inputs **inputs, ct_error *error);
void ct_inputs_free(ct_inputs *inputs);

/* An input's path is that of its first file. Its size is that of all its files, or 0 for a pipe.
 * Past the end of the list they are NULL and 0. */
size_t ct_inputs_count(const ct_inputs *inputs);
const char *ct_inputs_path(const ct_inputs *inputs, size_t index);
uint64_t ct_inputs_size(const ct_inputs *inputs, size_t index);

/* Imports `count` inputs from `first` on, in parallel, and merges their trees in order. An input
 * gives the same tree whichever others are imported with it. A directory's files of no known
 * format, and empty files among several, are skipped with a warning. If that leaves nothing,
 * importing the whole list fails with CT_ERR_FORMAT, and importing some of it gives a tree with no
 * threads. Other failures are those of ct_import(). */
ct_status ct_inputs_import(const ct_inputs *inputs, size_t first, size_t count,
                           const ct_import_options *options, ct_tree **tree, ct_error *error);

/* ---- Exporting ------------------------------------------------------------------------------- */

typedef struct ct_export_options {
    ct_save_options save; /* by default, gzip is for pprof and for a path that ends in .gz */
    const char *format;   /* default: by the path's extension, else DFTCGRP2 */
    bool omit_args;
    ct_listener warnings; /* hears what the format could not carry */
    ct_progress progress; /* in nodes */
    const ct_setting *settings;
    size_t setting_count;
} ct_export_options;

/* These write as ct_save() and ct_save_memory() do, and have their failures; also CT_ERR_ARGUMENT,
 * CT_ERR_CANCELLED, or CT_ERR_LIMIT for a number that the format cannot hold. */
ct_status ct_export(const ct_tree *tree, const char *path, const ct_export_options *options,
                    ct_error *error);
ct_status ct_export_memory(const ct_tree *tree, const ct_export_options *options, ct_bytes *bytes,
                           ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
