/* Making a tree of the whole nodes in a plain file that is cut short. */
#ifndef CT_STORE_SALVAGE_H
#define CT_STORE_SALVAGE_H

#include "store/survey.h"

/* Fills a new tree from an image surveyed as CT_IMAGE_CUT, and tells `warnings` what is missing.
 * The whole sections are used in place, so the image must outlive the tree. If `owner` is not NULL
 * it holds the image, and is shortened to what the tree uses. */
ct_status ct_salvage(ct_tree *tree, const ct_survey *survey, ct_buffer *owner,
                     const ct_listener *warnings, ct_error *error);

#endif
