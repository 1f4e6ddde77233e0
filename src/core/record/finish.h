/* Makes a tree or a file of a recording, in three steps:
 *
 *     ct_finisher_begin()        or _begin_snapshot(), or _begin_journal(): writes the file's head
 *     ct_finisher_write()        or _make_journal_tree(): makes the threads' sections
 *     ct_finisher_end()
 *
 * A builder gives up its recording only in the last step, once nothing can fail. So an attempt that
 * fails, say on a full disk, can be made again. */
#ifndef CT_CORE_RECORD_FINISH_H
#define CT_CORE_RECORD_FINISH_H

#include "core/record/journal/replay.h"

/* Once begun, it must not move. */
typedef struct ct_finisher {
    ct_builder *owner; /* the caller's builder, once its `saving` is held */
    bool has_stopped_owner;
    size_t memory_limit; /* the builder's own, which is lifted meanwhile */

    /* What is being finished: the owner, or else a private copy of it or of a journal. */
    ct_builder *builder;
    ct_playback playback; /* has the calls if its `builder` is set; else the recorders have */
    uint64_t end_time;
    CT_ARRAY(ct_recorder *) threads; /* the recorders that have nodes, by key */
    ct_buffer head;                  /* for a tree, a journal's sections follow it there */
    ct_tree *tree;
} ct_finisher;

/* Whatever these return, ct_finisher_end() must follow. The first stops the builder, or reports an
 * error from recording. The second lets it go on. The third is as ct_playback_scan(). */
ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error);
ct_status ct_finisher_begin_snapshot(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                                     ct_error *error);
ct_status ct_finisher_begin_journal(ct_finisher *work, ct_journal_place place,
                                    ct_scan_observer *observer, const ct_load_options *options,
                                    ct_error *error);

/* Makes `work->tree` of a journal, which borrows its bytes until ct_finisher_end(). */
ct_status ct_finisher_make_journal_tree(ct_finisher *work, ct_error *error);

/* Writes the plain file, and makes no tree. A ct_call_sink gets a journal's calls as they are. */
ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error);

/* Some of a journal's threads, and the means to write them: see ct_spill_open(). */
typedef struct ct_journal_threads {
    size_t first;
    size_t end;
    const char *beside;
    size_t budget;
    ct_heap *heap;
} ct_journal_threads;

/* Writes only the sections of those threads. Any number of threads may call it at once. */
ct_status ct_finisher_write_threads(ct_finisher *work, ct_journal_threads asked, ct_sink *sink,
                                    ct_error *error);

/* Returns `status`. If that is CT_OK, a builder that was stopped is finished for good, and unless
 * `tree` is NULL the caller gets the tree, with its bytes. */
ct_status ct_finisher_end(ct_finisher *work, ct_status status, ct_tree **tree);

#endif
