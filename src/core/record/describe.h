/* The metadata that follows from what was recorded: what the tree lacks, counts of mistakes,
 * ranks, and a profile's kind. */
#ifndef CT_CORE_RECORD_DESCRIBE_H
#define CT_CORE_RECORD_DESCRIBE_H

#include "core/record/recorder.h"

/* `used` are the recorders that will be saved, in the file's order. Unless `is_recording`, no
 * thread gets another's counts or rank. */
ct_status ct_describe_threads(ct_builder *builder, ct_recorder *const *used, size_t count,
                              bool is_recording, ct_error *error);

#endif
