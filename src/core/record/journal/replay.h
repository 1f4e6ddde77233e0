/* Turns a journal's events back into calls. */
#ifndef CT_CORE_RECORD_JOURNAL_REPLAY_H
#define CT_CORE_RECORD_JOURNAL_REPLAY_H

#include "core/record/journal/reader.h"
#include "core/record/journal/spill.h"
#include "core/record/recorder.h"

/* A journal that is open for reading. Unless a builder is reading its own, the ids in the journal
 * stand for other ids in the builder. */
typedef struct ct_playback {
    ct_journal_index index;
    bool has_own_ids;
    ct_buffer dense_ids; /* of uint32_t: for those from 0 to the first that is missing */
    ct_map scattered_ids;
    uint64_t lost_uses; /* of strings that the journal lacks */
} ct_playback;

typedef enum ct_replay_purpose {
    CT_REPLAY_CALLS,  /* changes nothing but the nest, so threads may do it at once */
    CT_REPLAY_SURVEY, /* gives the builder all but the calls, and the playback the damage */
    CT_REPLAY_ALL
} ct_replay_purpose;

/* Start with the fields down to `context`. */
typedef struct ct_replay {
    ct_replay_purpose purpose;
    ct_playback *playback;
    ct_builder *builder;
    ct_recorder *recorder; /* NULL for the shared stream */
    ct_section_writer *nest;
    ct_spill *spill; /* NULL to leave the records in the nest */

    /* Optional, in place of a spill: follows each block, and may take records out of the nest. */
    ct_status (*drain)(void *context, ct_section_writer *nest, ct_error *error);
    void *context;

    uint64_t latest;       /* time in the stream */
    uint64_t lost_blocks;  /* in the stream */
    uint32_t texts[2];     /* the builder's ids for CT_TEXT_ID and the next */
    uint32_t unseen;       /* open calls that a context had no room for */
    uint32_t unseen_depth; /* that of the call that they are in, or 0 */
} ct_replay;

/* Calls that are open where a block is lost end there, as unfinished; those open at the end are
 * left open. */
ct_status ct_replay_stream(ct_replay *replay, ct_error *error);

/* Closes the open calls as unfinished, no earlier than the latest time in the stream. */
ct_status ct_replay_cut_short(ct_replay *replay, uint64_t end_time, ct_error *error);

#endif
