/* What the files that load and save calltree's own files share. */
#ifndef CT_CORE_STORE_STORE_H
#define CT_CORE_STORE_STORE_H

#include "core/format/piece.h"
#include "core/format/tree.h"
#include "core/io/input.h"

/* ---- Surveying: survey.c --------------------------------------------------------------------- */

/* Finding out how much of a plain file is there, with no memory and no tree. */

typedef enum ct_image_state {
    CT_IMAGE_WHOLE,   /* a whole tree, though other bytes may follow it */
    CT_IMAGE_CUT,     /* sound as far as it goes */
    CT_IMAGE_FOREIGN, /* it has no whole header of ours */
    CT_IMAGE_DAMAGED  /* the node at `sound_size` is at fault */
} ct_image_state;

typedef struct ct_section_survey {
    size_t at;
    bool has_head;
    ct_thread_key key;
    uint32_t node_count; /* as the head claims */
    uint32_t whole_nodes;
    size_t nodes_end; /* of the whole ones */
    bool has_roots;
    ct_ids roots;
} ct_section_survey;

typedef struct ct_survey {
    ct_range image;
    size_t sound_size;   /* up to the end of the last whole node or section */
    uint64_t least_size; /* of a file that holds all that the counts so far claim */

    size_t head_size; /* 0 if the head is cut */
    uint32_t string_count;
    ct_string metadata; /* the last string, if it looks like metadata and no node refers to it */
    uint32_t thread_count;
    uint32_t whole_threads;
    uint64_t whole_nodes;
    ct_section_survey last; /* the section in which the survey ended */
} ct_survey;

ct_image_state ct_survey_image(ct_range image, ct_survey *survey);

/* Goes only as far as the count of threads. The header has been checked. */
void ct_survey_head(ct_range image, ct_survey *survey);

/* The size of the whole section that begins `at` bytes into a surveyed image. */
size_t ct_surveyed_section_size(const ct_survey *survey, size_t at);

/* ---- Salvaging: salvage.c -------------------------------------------------------------------- */

/* Making a tree of the whole nodes in a plain file that is cut short. */

/* Fills a new tree from an image surveyed as CT_IMAGE_CUT, and tells `warnings` what is missing.
 * The whole sections are used in place, so the image must outlive the tree. If `owner` is not NULL
 * it holds the image, and is shortened to what the tree uses. */
ct_status ct_salvage(ct_tree *tree, const ct_survey *survey, ct_buffer *owner,
                     const ct_listener *warnings, ct_error *error);

/* ---- Plain files: plain.c -------------------------------------------------------------------- */

/* The plain container: DFTCGRP2 as it is. */

ct_status ct_load_plain(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error);

/* Fills a new tree from `image`, the bytes of a plain file on the tree's heap. Whatever happens,
 * the tree takes them over and `image` is left empty. If they are cut short and the options allow,
 * it salvages them and warns of what is missing. */
ct_status ct_tree_adopt_image(ct_tree *tree, ct_buffer *image, const ct_load_options *options,
                              ct_error *error);

/* The bytes where they lie, or NULL if they must be read: also if the system cannot map them. A
 * mapping belongs to `tree`. */
const uint8_t *ct_bytes_in_place(ct_tree *tree, const ct_input *input,
                                 const ct_load_options *options);

/* ---- Loading: load.c ------------------------------------------------------------------------- */

/* Loading, for callers that have opened the input and looked at it themselves. */

/* The name of the container that begins with `head`: "dftcgrp2", "packed" or "journal". NULL if it
 * is none of them. A file that is cut inside its magic, or of another version, counts, so that
 * loading it says what is wrong. gzip is no container: it may wrap any. */
const char *ct_container_name(ct_string head);

/* As ct_load(), from an intake that nothing has read yet, and whose head was given room for
 * CT_HEADER_SIZE bytes or more. `options` is not NULL, and errors do not name the path. */
ct_status ct_load_input(ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error);

/* Returns `status`. If that is a cut, adds to the message what salvage could do. */
ct_status ct_mention_salvage(ct_error *error, ct_status status);

/* ---- Saving: save.c -------------------------------------------------------------------------- */

/* Saving, for callers that write the rest of the file themselves. */

/* Writes a tree as one part of a packed file: see core/store/packed/packed.h. */
ct_status ct_pack_tree(const ct_tree *tree, const ct_save_options *options, ct_sink *sink,
                       ct_error *error);

#endif
