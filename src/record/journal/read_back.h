/* Reads a builder's calls back from its own journal. Any damage is CT_ERR_CORRUPT. */
#ifndef CT_RECORD_JOURNAL_READ_BACK_H
#define CT_RECORD_JOURNAL_READ_BACK_H

#include "record/finish.h"

/* Into the nests of its recorders. */
ct_status ct_read_back_calls(ct_finisher *work, ct_error *error);

/* Into a plain file, in bounded memory. */
ct_status ct_read_back_file(ct_finisher *work, ct_sink *sink, ct_error *error);

#endif
