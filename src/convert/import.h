/* Importing one input: finding its format, and running that format's reader. */
#ifndef CT_CONVERT_IMPORT_H
#define CT_CONVERT_IMPORT_H

#include "convert/import/importer.h"
#include "convert/table.h"

typedef struct ct_import_task {
    const char *const *parts; /* NULL for memory */
    size_t part_count;
    ct_string bytes;
    bool is_unasked;                  /* it was found in a directory */
    const ct_scan_options *wants;     /* may be NULL; an importer heeds only its args */
    struct ct_neighbours *neighbours; /* the job's other inputs, or NULL */
    ct_listener warnings;

    /* The results. */
    ct_tree *tree;
    const char *format;
    bool is_empty; /* it failed because there was nothing in it to keep */
} ct_import_task;

/* Copies the options, which may be NULL, checks them and fills in the default limits. */
ct_status ct_settle_import_options(const ct_import_options *options, ct_import_options *settled,
                                   ct_error *error);

/* One input that is open. It must not move. */
typedef struct ct_open_import {
    ct_import_task *task;
    ct_heap scratch;
    ct_feed feed;
    ct_format_list readable;
    ct_importer importer;
    ct_load_options load; /* for ct_import_own_file()'s reader: its warnings name the path */
} ct_open_import;

/* Opens the input and sets the task's `format`. The options are settled, and `error` is not NULL;
 * messages name the path. The task, the options and the observer must outlive the import. Whatever
 * it returns, ct_import_close() must follow. */
ct_status ct_import_open(ct_open_import *import, ct_import_task *task,
                         const ct_import_options *options, ct_observer *observer, ct_error *error);
void ct_import_close(ct_open_import *import);

/* The unread input, if it is one of calltree's own files, for the store to read piece by piece in
 * place of ct_import_read(). Else NULL. */
ct_input *ct_import_own_file(ct_open_import *import);

/* Reads all of the input into the task's `tree`, on any thread. */
ct_status ct_import_read(ct_open_import *import, ct_error *error);

#endif
