/* Finishing a builder, in steps. The builder gives up its recording only in the last, once nothing
 * can fail, so a failed attempt can be made again. */
#ifndef CT_RECORD_FINISH_H
#define CT_RECORD_FINISH_H

#include "record/recorder.h"

typedef struct ct_finisher {
    ct_builder *builder;
    bool holds_builder; /* its lock, and every recorder */
    size_t memory_limit;
    uint64_t end_time;
    ct_buffer used; /* of ct_recorder *: those that have nodes, by key */
    ct_buffer head;
    ct_tree *tree;
} ct_finisher;

/* Reports any error from recording, or else writes the head of the file. Whatever it returns,
 * ct_finisher_end() must follow. */
ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error);

/* Makes `work->tree`, which borrows its bytes from the builder. */
ct_status ct_finisher_make_tree(ct_finisher *work, ct_error *error);

/* Or writes the plain file, and makes no tree. */
ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error);

/* Returns `status`. If that is CT_OK the builder is finished, and unless `tree` is NULL the caller
 * gets the tree, with its bytes. */
ct_status ct_finisher_end(ct_finisher *work, ct_status status, ct_tree **tree);

static inline size_t ct_finisher_count(const ct_finisher *work)
{
    return work->used.size / sizeof(void *);
}

#endif
