/* Turns a journal's events back into calls. */
#ifndef CT_RECORD_JOURNAL_REPLAY_H
#define CT_RECORD_JOURNAL_REPLAY_H

#include "record/journal/reader.h"
#include "record/journal/spill.h"
#include "record/recorder.h"

/* From the ids in a journal to the names of another builder. Start with both heaps set. */
typedef struct ct_journal_names {
    ct_buffer dense; /* of ct_name: from id 0 to the first that is missing */
    ct_map scattered;
    uint64_t lost_uses;
} ct_journal_names;

typedef struct ct_replay {
    ct_journal_reader *reader;
    ct_builder *builder;
    ct_journal_names *names; /* NULL if the builder wrote the journal, and so lacks only calls */
    ct_spill *spill;         /* NULL to leave the records in the nest */
    ct_recorder *recorder;   /* NULL for the shared stream */
    ct_nest *nest;
    uint64_t latest; /* time in the stream */
} ct_replay;

/* Replays the reader's current stream. Calls that are open where a block is lost end there, as
 * unfinished; those open at the end are left open. The reader keeps count of the damage. */
ct_status ct_replay_stream(ct_replay *replay, ct_error *error);

/* Closes the open calls as unfinished, no earlier than the latest time in the stream. */
ct_status ct_replay_cut_short(ct_replay *replay, uint64_t end_time, ct_error *error);

#endif
