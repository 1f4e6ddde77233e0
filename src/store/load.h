/* Loading, for callers that have opened the input and looked at it themselves. */
#ifndef CT_STORE_LOAD_H
#define CT_STORE_LOAD_H

#include "io/intake.h"

/* The name of the container that begins with `head`: "dftcgrp2", "packed" or "journal". NULL if it
 * is none of them. A file that is cut inside its magic, or of another version, counts, so that
 * loading it says what is wrong. gzip is no container: it may wrap any. */
const char *ct_container_name(ct_string head);

/* As ct_load(), from an intake that nothing has read yet, and whose head was given room for
 * CT_HEADER_SIZE bytes or more. `options` is not NULL, and errors do not name the path. */
ct_status ct_load_intake(ct_intake *intake, const ct_load_options *options, ct_tree **tree,
                         ct_error *error);

/* Returns `status`. If that is a cut, adds to the message what salvage could do. */
ct_status ct_mention_salvage(ct_error *error, ct_status status);

#endif
