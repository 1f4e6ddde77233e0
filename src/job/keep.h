/* Putting a piece in the spool, so that it can be read again. */
#ifndef CT_JOB_KEEP_H
#define CT_JOB_KEEP_H

#include "job/spool.h"

/* Lists the threads of a piece's head and, if the piece opens a part, writes that part's head: all
 * of it, or only an outline. `extents` says where the threads' bytes are. */
ct_status ct_keep_threads(ct_spool *spool, const ct_scanned *scanned, bool is_outline,
                          const ct_extent *extents, ct_spooled *record, ct_error *error);

/* Fills in the record for a piece whose calls are needed later. An input that stays open is not
 * copied. Of any other, a packed file is copied and a journal is packed; so is a tree, if `packs`.
 * Else the sections of the threads that the selection allows are copied. */
typedef struct ct_keeping {
    const ct_selection *selection;
    bool packs;
    ct_save_options packing;
    bool needs_start;
} ct_keeping;

ct_status ct_keep_piece(ct_spool *spool, const ct_keeping *keeping, const ct_scanned *scanned,
                        ct_spooled *record, ct_error *error);

/* Writes a part as one of a packed file. */
ct_status ct_pack_place(ct_part_place place, const ct_piece_options *pieces,
                        const ct_save_options *options, ct_sink *sink, ct_error *error);

/* Copies the parts that a packed reader reads. */
ct_status ct_copy_frames(const ct_reader *reader, ct_sink *sink, ct_error *error);

#endif
