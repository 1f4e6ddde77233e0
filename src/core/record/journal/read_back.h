/* Reads a thread's calls back from a journal, whose recorder says how many there must be. */
#ifndef CT_CORE_RECORD_JOURNAL_READ_BACK_H
#define CT_CORE_RECORD_JOURNAL_READ_BACK_H

#include "core/record/journal/replay.h"

/* Fills the replay's nest, with open calls ended at `end_time`. Or, given a spill, it only passes
 * through the nest, and the whole section is written in bounded memory. */
ct_status ct_read_back(ct_replay *replay, uint64_t end_time, ct_error *error);

#endif
