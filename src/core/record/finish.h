/* Making a tree or a file of a recording, in steps. A builder gives up its recording only in the
 * last, once nothing can fail, so a failed attempt can be made again. */
#ifndef CT_CORE_RECORD_FINISH_H
#define CT_CORE_RECORD_FINISH_H

#include "core/record/journal/recover.h"

/* Once begun, it must not move. */
typedef struct ct_finisher {
    ct_builder *owner; /* the caller's builder, once its `saving` is held */
    bool has_stopped_owner;
    size_t memory_limit;

    ct_builder *builder; /* what is being finished: the owner, or else that of the recovery */
    ct_recovery recovery;
    bool reads_journal; /* the calls are in the recovery's playback */
    uint64_t end_time;
    ct_buffer used; /* of ct_recorder *: those that have nodes, by key */
    ct_buffer head;
    ct_tree *tree;
} ct_finisher;

/* Each of these writes the head of the file. Whatever it returns, ct_finisher_end() must follow.
 * The first stops the builder, or reports an error from recording; the second lets it go on. */
ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error);
ct_status ct_finisher_begin_snapshot(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                                     ct_error *error);
ct_status ct_finisher_begin_journal(ct_finisher *work, ct_journal_place place,
                                    ct_replay_purpose purpose, const ct_load_options *options,
                                    ct_error *error);

/* Makes `work->tree`, which borrows its bytes from the builder. */
ct_status ct_finisher_make_tree(ct_finisher *work, ct_error *error);

/* Or writes the plain file, and makes no tree. */
ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error);

/* Or, after a survey of a journal, these write the sections of some threads, or prepare to read one
 * thread with ct_read_back(). Any number of threads may use them at once. */
ct_status ct_finisher_write_threads(ct_finisher *work, size_t first, size_t end, ct_spill *spill,
                                    ct_error *error);
ct_replay ct_finisher_replay(ct_finisher *work, size_t thread, ct_section_writer *nest);

/* Returns `status`. If that is CT_OK a stopped builder is finished, and unless `tree` is NULL the
 * caller gets the tree, with its bytes. */
ct_status ct_finisher_end(ct_finisher *work, ct_status status, ct_tree **tree);

static inline size_t ct_finisher_count(const ct_finisher *work)
{
    return work->used.size / sizeof(void *);
}

static inline ct_recorder *ct_finisher_thread(const ct_finisher *work, size_t thread)
{
    return ((ct_recorder **)ct_buffer_items(&work->used))[thread];
}

#endif
