/* Loading and saving, for the layers that open an input or make a file's content themselves.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *container* is one of calltree's three kinds of file: plain, *packed* (.ctz,
 *     compressed), or a *journal* (the log of a recording program).
 *   - An input's `head` is something else than a tree's: the first few bytes of the file. */
#ifndef CT_CORE_STORE_STORE_H
#define CT_CORE_STORE_STORE_H

#include "core/base/error.h"
#include "core/format/piece.h"
#include "core/io/input.h"

/* ---- Loading: load.c ------------------------------------------------------------------------- */

/* The name of the container that begins with `head`: "dftcgrp2", "packed" or "journal". NULL if it
 * is none of them. A file that is cut inside its magic, or of another version, counts, so that
 * loading it says what is wrong. gzip is no container: it may wrap any. */
const char *ct_container_name(ct_string head);

/* As ct_load(), from an input that nothing has read yet, and whose head was given room for
 * CT_HEADER_SIZE bytes or more. `options` is not NULL, and errors do not name the path. */
ct_status ct_load_input(ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error);

/* As ct_fail_null(), for a public function whose result is `*tree`. It sets that to NULL, unless
 * `tree` is what is missing. */
static inline ct_status ct_refuse_to_make_tree(ct_tree **tree, const char *function,
                                               const char *needs, ct_error *error)
{
    if (tree) {
        *tree = NULL;
    }
    return ct_fail_null(error, function, needs);
}

/* Returns `status`. If that is a cut, adds to the message what salvage could do. */
ct_status ct_mention_salvage(ct_error *error, ct_status status);

/* ---- Plain files: plain.c -------------------------------------------------------------------- */

/* An *image* is the bytes of a plain DFTCGRP2 file, or of its start, in one block of memory. */

/* The caller frees `*tree`, also after a failure. */
ct_status ct_load_plain(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error);

/* Fills a new tree from an image on the tree's heap. Whatever happens, the tree takes the image
 * over and `image` is left empty. If it is cut short and the options allow, it is salvaged. */
ct_status ct_tree_adopt_image(ct_tree *tree, ct_buffer *image, const ct_load_options *options,
                              ct_error *error);

/* The input's bytes where they lie, if the options ask to borrow or to map them and that can be
 * done. Else NULL, and they must be read. A mapping belongs to `tree`. */
const uint8_t *ct_bytes_in_place(ct_tree *tree, const ct_input *input,
                                 const ct_load_options *options);

/* ---- Files that are not whole: salvage.c ----------------------------------------------------- */

enum {
    /* A file that is not whole, and that ends in this many zeros, has lost its last disk blocks. */
    CT_LEAST_ZERO_TAIL = 128
};

typedef enum ct_image_state {
    CT_IMAGE_WHOLE,  /* a whole tree, though other bytes may follow it */
    CT_IMAGE_CUT,    /* valid as far as it goes */
    CT_IMAGE_DAMAGED /* the node at `valid_size` is at fault */
} ct_image_state;

/* How much of a plain file an image holds. */
typedef struct ct_image_survey {
    size_t valid_size;   /* up to the end of the last whole node or section */
    uint64_t least_size; /* of a file that holds all that the counts so far announce */

    size_t head_size; /* 0 if the head is cut */
    uint32_t string_count;
    ct_string metadata; /* the last string, if it looks like metadata and no node refers to it */
    uint32_t thread_count;
    uint32_t whole_threads;
    uint64_t whole_nodes;

    struct ct_surveyed_section {
        size_t at;
        bool has_head;
        ct_thread_key key;
        uint32_t node_count; /* as its head says */
        uint32_t whole_nodes;
        size_t nodes_end; /* of the whole ones */
        bool has_roots;
        ct_ids roots;
    } last; /* the section in which the survey ended */
} ct_image_survey;

/* These walk an image, whose first CT_HEADER_SIZE bytes have been checked, and allocate nothing.
 * The first stops after the head. The second goes on to the end of the tree, a cut or a fault. */
ct_image_survey ct_survey_head(ct_range image);
ct_image_state ct_survey_image(ct_range image, ct_image_survey *survey);

/* Fills a new tree from an image whose header has been checked. If the image is cut short or ends
 * in zeros, the tree gets its whole nodes, and `warnings` hears what is missing. The image must
 * outlive the tree. Unless `owner` is NULL, it holds the image, and is cut to what the tree uses.
 */
ct_status ct_salvage(ct_tree *tree, ct_range image, ct_buffer *owner, const ct_listener *warnings,
                     ct_error *error);

/* The size of the image without the zeros at its end. */
size_t ct_size_before_zeros(ct_range image);

/* ---- Saving: save.c -------------------------------------------------------------------------- */

typedef struct ct_chosen_encoding {
    bool is_packed;
    bool is_gzipped; /* both, for a path that ends in .ctz.gz */
} ct_chosen_encoding;

/* What `asked` comes to for `path`, which is NULL for memory. */
ct_chosen_encoding ct_choose_encoding(ct_encoding asked, const char *path);

/* CT_ERR_ARGUMENT for an encoding or a level that does not exist. */
ct_status ct_check_save_options(const ct_save_options *options, ct_error *error);

/* CT_ERR_ARGUMENT, naming the path, if its extension is that of a format of other tools. */
ct_status ct_check_own_extension(const char *path, ct_error *error);

/* A file to be written. */
typedef struct ct_saving {
    ct_content *write; /* gives the file's content, before any packing or gzip */
    void *context;
    ct_heap *heap;
    ct_save_options options;
    const char *path;
    ct_bytes *bytes;        /* unless NULL, gets the file in place of `path` */
    size_t content_size;    /* if it is known, else 0 */
    bool is_packed_already; /* `write` gives a packed file */
} ct_saving;

/* Packs and gzips the content as the options and the path say. A path is replaced atomically, and
 * an error names it. The bytes come from the heap's allocator, and are untouched by a failure. */
ct_status ct_save_content(const ct_saving *saving, ct_error *error);

/* Writes a tree as one part of a packed file: see core/store/packed/packed.h. */
ct_status ct_pack_tree(const ct_tree *tree, const ct_save_options *options, ct_sink *sink,
                       ct_error *error);

#endif
