/* Reaching into recorders whose threads are running, by making each wait for a moment. */
#ifndef CT_CORE_RECORD_PAUSE_H
#define CT_CORE_RECORD_PAUSE_H

#include "core/record/recorder.h"

/* Fills a new private builder with what `builder`, which has no journal, holds in memory. The
 * caller holds the builder's `saving`. */
ct_status ct_copy_recording(ct_builder *builder, ct_builder *copy, ct_error *error);

#endif
