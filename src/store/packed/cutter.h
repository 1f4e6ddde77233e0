/* Cuts a plain file into frames as its bytes go by.
 *
 * The head has blocks of its own. Any other block holds whole threads, or else a stretch of one
 * thread that no block could hold. A string, record or list is sliced only for the same reason. */
#ifndef CT_STORE_PACKED_CUTTER_H
#define CT_STORE_PACKED_CUTTER_H

#include "store/packed/spine.h"

/* What a block is made of. Each of the first four is a run. */
typedef enum ct_element_kind {
    CT_ELEMENT_BYTES,
    CT_ELEMENT_STRINGS,
    CT_ELEMENT_RECORDS,
    CT_ELEMENT_IDS,
    CT_ELEMENT_THREAD_HEAD,
    CT_ELEMENT_ROOTS,
    CT_ELEMENT_SEQUENCE
} ct_element_kind;

typedef struct ct_element {
    ct_element_kind kind;
    uint32_t size;
} ct_element;

/* A frame that has yet to be encoded and compressed. */
typedef struct ct_draft {
    ct_packed_frame frame;
    const uint8_t *plain; /* of a block */
    size_t first;         /* a block's elements, or another frame's bytes among the tables */
    size_t end;
} ct_draft;

/* What a string means as the key of an arg. All but the first begin with CT_ARG_PREFIX. */
typedef enum ct_key_role {
    CT_ROLE_NONE = 0,
    CT_ROLE_OURS,
    CT_ROLE_COUNT,
    CT_ROLE_FLAGS,
    CT_ROLE_LENGTH
} ct_key_role;

/* How far the file has been cut. A thread that does not fit is undone by going back to a copy. */
typedef struct ct_cut_place {
    int expected;
    uint64_t bytes_left; /* of what is being sliced, which comes first */
    uint32_t ids_left;
    uint32_t strings_left;
    uint32_t threads_left;
    uint32_t nodes_left;
    uint32_t args_left;
    ct_draft block;
    ct_packed_frame calls; /* the label for the part's threads */
    ct_thread_key last_key;
    uint64_t thread_size; /* so far */
    size_t threads_size;  /* of their table */
} ct_cut_place;

/* The frames of one or more cuts. */
typedef struct ct_drafts {
    ct_buffer frames;   /* of ct_draft */
    ct_buffer elements; /* of ct_element */
    ct_buffer tables;
} ct_drafts;

typedef struct ct_cutter {
    ct_drafts *drafts; /* the caller's, to which each cut adds */
    ct_buffer roles;   /* a ct_key_role in a byte for each string */
    bool is_done;      /* the file has ended, and has all its drafts */
    bool was_refused;  /* by the heap */

    ct_cut_place place;
    ct_cut_place thread_start;
    ct_buffer threads; /* their table */
    ct_buffer sliced;  /* the record that is being sliced, without its children */
    bool has_sliced_children;
    ct_spine spine;
} ct_cutter;

enum {
    CT_LEAST_BLOCK_SIZE = CT_NODE_HEAD_SIZE
};

void ct_cutter_init(ct_cutter *cutter, ct_heap *heap);
void ct_cutter_free(ct_cutter *cutter);

/* Drafts a block of the first of the bytes, and any frames that follow from it. `plain` is as large
 * as a block may be, or the rest of the file. Returns the size of the block, which is 0 only if the
 * heap refused or the file is not sound. */
size_t ct_cut_block(ct_cutter *cutter, ct_range plain);

#endif
