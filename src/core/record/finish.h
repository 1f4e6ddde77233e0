/* Makes a tree or a file of a recording, in three steps:
 *
 *     ct_finisher_begin()        or _begin_snapshot(), or _begin_journal(): writes the file's head
 *     ct_finisher_write()        or _make_journal_tree(): makes the threads' sections
 *     ct_finisher_end()
 *
 * A builder gives up its recording only in the last step, once nothing can fail. So an attempt that
 * fails, say on a full disk, can be made again.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *private* builder is one that the library makes for its own use on one thread, as when
 *     it imports a trace.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A file's *head* is all that comes before its threads: the header, the strings and the
 *     count of threads.
 *   - A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 *     roots, and the list of its calls in order. */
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
    ct_playback playback; /* reads the journal; its `builder` is NULL if calls are in memory */
    uint64_t end_time;
    CT_ARRAY(ct_recorder *) threads; /* the recorders that have nodes, by key */
    ct_buffer head;                  /* for a tree, a journal's sections follow it there */
    ct_tree *tree;
} ct_finisher;

/* Three ways to begin. Whatever they return, ct_finisher_end() must follow.
 *
 * ct_finisher_begin() stops the builder's recorders, or fails with any error that recording met.
 * ct_finisher_begin_snapshot() copies the builder, which goes on recording. For both, calls that
 * have not ended do so at `end_time`, where 0 means the latest time recorded.
 * ct_finisher_begin_journal() reads a journal without its builder; its arguments are those of
 * ct_playback_scan(). */
ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error);
ct_status ct_finisher_begin_snapshot(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                                     ct_error *error);
ct_status ct_finisher_begin_journal(ct_finisher *work, ct_journal_place place,
                                    ct_scan_observer *observer, const ct_load_options *options,
                                    ct_error *error);

/* Makes `work->tree` of a journal, which borrows its bytes until ct_finisher_end(). */
ct_status ct_finisher_make_journal_tree(ct_finisher *work, ct_error *error);

/* Writes an uncompressed DFTCGRP2 file to `sink`, and makes no tree. If the calls are in a journal
 * and the sink is a ct_call_sink, it gets them as structs instead of bytes. */
ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error);

/* Asks for the threads from `first` up to `end`, as positions in the finisher's `threads`. Lists
 * of children that outgrow a share of `budget` bytes go to a scratch file near the path `beside`;
 * see ct_spill_open(). */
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
