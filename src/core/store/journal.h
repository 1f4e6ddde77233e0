/* A builder's journal as a container. */
#ifndef CT_CORE_STORE_JOURNAL_H
#define CT_CORE_STORE_JOURNAL_H

#include "core/io/input.h"
#include "core/io/scratch.h"
#include "core/record/finish.h"

/* A journal's blocks are read out of order, so one from a pipe or gzip is copied: to a scratch
 * file, unless it is small. A file is never mapped, since its program may still be running. */
typedef struct ct_open_journal {
    ct_heap heap;
    ct_buffer bytes;
    ct_scratch scratch;
    ct_finisher work;
} ct_open_journal;

/* Whatever it returns, ct_end_journal() must follow, which is as ct_finisher_end(). The journal
 * must not move in between. */
ct_status ct_begin_journal(ct_open_journal *journal, const ct_input *input,
                           ct_replay_purpose purpose, const ct_load_options *options,
                           ct_error *error);
ct_status ct_end_journal(ct_open_journal *journal, ct_status status, ct_tree **tree);

ct_status ct_load_journal(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                          ct_error *error);

#endif
