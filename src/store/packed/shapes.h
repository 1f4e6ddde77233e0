/* The shapes of a block's records, for the writer. Records have one shape if they agree in name,
 * category and the keys and types of their args. This is the first of the writer's two passes over
 * a block. It tells how many values each column will have, so the second puts them in place. */
#ifndef CT_STORE_PACKED_SHAPES_H
#define CT_STORE_PACKED_SHAPES_H

#include "format/tree.h"
#include "store/packed/fields.h"

enum {
    CT_RECENT_SHAPES = 4096
};

/* In both of these, `place` is a field until the columns are made, and then a column. */
typedef struct ct_arg_slot {
    uint32_t key;
    uint8_t type;
    uint8_t size; /* in a record */
    uint32_t place;
} ct_arg_slot;

typedef struct ct_record_shape {
    uint64_t name_and_category;
    uint32_t first_slot;
    uint32_t arg_count;
    uint32_t record_count;
    uint32_t place; /* of its times */
} ct_record_shape;

typedef struct ct_shapes {
    ct_buffer shapes;  /* of ct_record_shape */
    ct_buffer slots;   /* of ct_arg_slot */
    ct_buffer numbers; /* of uint16_t: the shape of each record */
    ct_fields fields;
    ct_map by_hash;
    uint16_t recent[CT_RECENT_SHAPES]; /* guesses, by name and count of args */
} ct_shapes;

void ct_shapes_init(ct_shapes *shapes, ct_heap *heap);
void ct_shapes_free(ct_shapes *shapes);

/* Begins a block. `roles` has a ct_key_role for each string. */
void ct_shapes_reset(ct_shapes *shapes, const uint8_t *roles);

/* Finds or adds the shape of each record. These three return false if the heap refused. */
bool ct_find_shapes(ct_shapes *shapes, ct_range records);

/* Follows the block's last records. Makes the columns, and gives the shapes their places there. */
bool ct_place_shapes(ct_shapes *shapes, ct_columns *columns);

/* Appends the table of shapes, once they have been placed. */
bool ct_write_shapes(const ct_shapes *shapes, ct_buffer *table);

#endif
