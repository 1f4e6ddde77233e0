/* Saving, for callers that write the rest of the file themselves. */
#ifndef CT_STORE_SAVE_H
#define CT_STORE_SAVE_H

#include "format/piece.h"

/* Writes a tree as one part of a packed file: see store/packed/packed.h. */
ct_status ct_pack_tree(const ct_tree *tree, const ct_save_options *options, ct_sink *sink,
                       ct_error *error);

#endif
