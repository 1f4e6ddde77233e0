/* A journal as an input: a file, a pipe, gzip or memory that is loaded or read as a tree. */
#ifndef CT_CORE_STORE_JOURNAL_H
#define CT_CORE_STORE_JOURNAL_H

#include "core/io/input.h"
#include "core/record/finish.h"

/* It must not move while it is open. */
typedef struct ct_open_journal {
    ct_heap heap;
    ct_buffer bytes; /* this or `scratch` holds the copy of a pipe or of gzip */
    ct_scratch scratch;
    ct_finisher work;
} ct_open_journal;

/* Scans the journal as ct_finisher_begin_journal() does. Whatever it returns, ct_end_journal() must
 * follow, which is as ct_finisher_end(). */
ct_status ct_begin_journal(ct_open_journal *journal, const ct_input *input,
                           ct_scan_observer *observer, const ct_load_options *options,
                           ct_error *error);
ct_status ct_end_journal(ct_open_journal *journal, ct_status status, ct_tree **tree);

ct_status ct_load_journal(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                          ct_error *error);

#endif
