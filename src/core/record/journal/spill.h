/* Writes a section straight out of a nest, in bounded memory. Finished records leave at once. The
 * ids of the roots, and of the children of open calls, wait in a scratch file when they are many;
 * like the nest's own `ids`, that file is a stack. */
#ifndef CT_CORE_RECORD_JOURNAL_SPILL_H
#define CT_CORE_RECORD_JOURNAL_SPILL_H

#include "core/io/scratch.h"
#include "core/io/writer.h"
#include "core/record/section_writer.h"

typedef struct ct_spill {
    ct_writer *writer;
    ct_scratch file;
    size_t most_held; /* bytes of ids that stay in the nest */
    uint32_t depth;   /* the open calls down to here may have children in the file */
    ct_buffer starts; /* of uint64_t: where in the file those of each begin */
    ct_buffer chunk;  /* for copying */
} ct_spill;

/* `beside` is as for ct_scratch_open(), and `budget` is the memory that the caller may use. */
void ct_spill_open(ct_spill *spill, const char *beside, size_t budget, ct_writer *writer,
                   ct_heap *heap);
void ct_spill_close(ct_spill *spill);

/* Takes the finished records out of the nest, and its ids if they have grown too many. */
ct_status ct_spill_drain(ct_spill *spill, ct_section_writer *nest, ct_error *error);

/* Must follow the closing of a call at or above the spill's depth, whose record begins at `record`
 * in the nest's section. */
ct_status ct_spill_complete_record(ct_spill *spill, ct_section_writer *nest, size_t record,
                                   ct_error *error);

/* Writes the rest of a section that has no open calls, and whose ids begin after `earlier_id`. */
ct_status ct_spill_end_section(ct_spill *spill, ct_section_writer *nest, uint32_t earlier_id,
                               ct_error *error);

#endif
