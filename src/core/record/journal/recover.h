/* Makes a builder of whatever a journal holds, ready to be finished. */
#ifndef CT_CORE_RECORD_JOURNAL_RECOVER_H
#define CT_CORE_RECORD_JOURNAL_RECOVER_H

#include "core/record/journal/replay.h"

typedef struct ct_recovery {
    ct_builder *builder;
    ct_playback playback; /* has the calls, unless the builder does */
} ct_recovery;

/* With CT_REPLAY_SURVEY the calls stay in the journal, which must then outlive the recovery.
 * Damage is CT_ERR_CORRUPT or CT_ERR_TRUNCATED; or under `salvage` it is left out, and the options'
 * listener hears of it. Whatever this returns, ct_recovery_close() must follow. */
ct_status ct_recovery_open(ct_recovery *recovery, ct_journal_place place, ct_replay_purpose purpose,
                           const ct_load_options *options, ct_error *error);

/* Accepts a zeroed one. */
void ct_recovery_close(ct_recovery *recovery);

#endif
