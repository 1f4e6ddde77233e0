/* Makes a tree of whatever a journal holds. */
#ifndef CT_RECORD_JOURNAL_RECOVER_H
#define CT_RECORD_JOURNAL_RECOVER_H

#include "format/tree.h"

/* Damage past the header is no failure: it is dropped, and the options' listener hears of it. */
ct_status ct_recover_journal(ct_range bytes, const ct_load_options *options, ct_tree **tree,
                             ct_error *error);

#endif
