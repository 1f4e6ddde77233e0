/* Importing one input: finding its format, and running that format's reader. */
#ifndef CT_CONVERT_IMPORT_H
#define CT_CONVERT_IMPORT_H

#include "convert/observer.h"

typedef struct ct_import_task {
    const char *const *parts; /* NULL for memory */
    size_t part_count;
    ct_string bytes;
    bool is_unasked; /* it was found in a directory */

    /* The results. */
    ct_tree *tree;
    const char *format;
    bool is_empty; /* it failed because there was nothing in it to keep */
} ct_import_task;

/* Copies the options, which may be NULL, checks them and fills in the default limits. */
ct_status ct_settle_import_options(const ct_import_options *options, ct_import_options *settled,
                                   ct_error *error);

/* The options are settled, and `error` is not NULL. Its message names the path. */
ct_status ct_run_import(ct_import_task *task, const ct_import_options *options,
                        ct_observer *observer, ct_error *error);

#endif
