/* A journal as an input: a file, a pipe, gzip or memory that is loaded or read as a tree.
 *
 * Terms:
 *   - A *journal* is the log of events that a program writes while it records. To *replay* it is
 *     to turn those events into calls.
 *   - A *finisher* (core/record/finish.h) turns recorded events into a tree or into the bytes of
 *     a file.
 *   - A *scratch file* is a temporary file for bytes that are put aside. */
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

/* Scans the whole journal for its strings and threads. `observer`, which may be NULL, hears of each
 * call on the way. Whatever this returns, ct_end_journal() must follow. */
ct_status ct_begin_journal(ct_open_journal *journal, const ct_input *input,
                           ct_scan_observer *observer, const ct_load_options *options,
                           ct_error *error);
/* Frees the journal, and returns `status`, the result of the work so far. If that is CT_OK and
 * `tree` is not NULL, `*tree` gets the tree that the finisher made. */
ct_status ct_end_journal(ct_open_journal *journal, ct_status status, ct_tree **tree);

/* Makes a tree of a whole journal. */
ct_status ct_load_journal(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                          ct_error *error);

#endif
