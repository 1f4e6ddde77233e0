/* The plain container: DFTCGRP2 as it is. */
#ifndef CT_STORE_PLAIN_H
#define CT_STORE_PLAIN_H

#include "store/container.h"

ct_container_loader ct_load_plain;
ct_container_writer ct_write_plain;

/* Fills a new tree from `image`, the bytes of a plain file on the tree's heap. Whatever happens,
 * the tree takes them over and `image` is left empty. If they are cut short and the options allow,
 * it salvages them and warns of what is missing. */
ct_status ct_tree_adopt_image(ct_tree *tree, ct_buffer *image, const ct_load_options *options,
                              ct_error *error);

#endif
