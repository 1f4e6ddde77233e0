/* Reads the tables at the front of a block's body, and the values in its columns. */
#ifndef CT_STORE_PACKED_BODY_H
#define CT_STORE_PACKED_BODY_H

#include "format/varint.h"
#include "store/packed/frame.h"
#include "store/packed/layout.h"

typedef struct ct_column {
    ct_cursor cursor;
    ct_coding coding;
    uint64_t factor;
    uint64_t size;
    uint64_t last;
    bool is_apart; /* it lies in the stream of other args */
    bool is_used;
} ct_column;

typedef struct ct_shape_arg {
    uint32_t key;
    ct_type type;
    ct_column *column;
} ct_shape_arg;

typedef struct ct_shape {
    uint32_t name;
    uint32_t category;
    ct_column *columns[CT_SHAPE_COLUMN_COUNT];
    uint32_t first_arg;
    uint32_t arg_count;
    uint32_t least_size;   /* of a record with no children */
    uint32_t omitted_size; /* of the args that have been left out */
} ct_shape;

/* Start with heaps for the buffers. */
typedef struct ct_body {
    ct_buffer columns; /* of ct_column */
    ct_buffer shapes;  /* of ct_shape */
    ct_buffer args;    /* of ct_shape_arg */
    ct_cursor text;
    bool needs_args; /* ct_find_arg_values() must follow */
} ct_body;

/* Which args to read. Without a function, all are. */
typedef struct ct_wanted_keys {
    bool (*is_wanted)(const void *context, uint32_t key);
    const void *context;
} ct_wanted_keys;

void ct_body_free(ct_body *body);

/* Reads the core stream, which the body borrows. Shapes lose their args in columns that hold
 * nothing that is wanted. Fails with CT_ERR_CORRUPT, CT_ERR_MEMORY or CT_ERR_LIMIT. */
ct_status ct_read_body(ct_body *body, const ct_packed_frame *block, const uint8_t *core,
                       ct_wanted_keys keys, ct_error *error);

/* Borrows the other stream. */
void ct_find_arg_values(ct_body *body, ct_range stream);

/* Whether the columns and the text have been read to their ends, and no further. */
bool ct_body_is_used_up(const ct_body *body);

static CT_ALWAYS_INLINE uint64_t ct_value_of_number(ct_column *column, uint64_t number)
{
    if (column->coding != CT_CODING_UNSIGNED) {
        number = ct_unzigzag(number) + (column->coding == CT_CODING_DELTA ? column->last : 0);
        column->last = number;
    }
    return number * column->factor;
}

/* Past its end a column gives harmless values, and ct_body_is_used_up() tells. */
static CT_ALWAYS_INLINE uint64_t ct_next_value(ct_column *column)
{
    return ct_value_of_number(column, ct_cursor_varint(&column->cursor));
}

/* Likewise. Times take one byte or two at random, so arithmetic stands in for that branch. */
static CT_ALWAYS_INLINE uint64_t ct_next_time(ct_column *column)
{
    const uint8_t *at = column->cursor.next;
    if (column->cursor.ready - at < 2 || (at[0] & at[1]) >= CT_VARINT_MORE) {
        return ct_next_value(column);
    }
    uint64_t has_second = at[0] / CT_VARINT_MORE;
    column->cursor.next = at + 1 + has_second;
    return ct_value_of_number(column, at[0] % CT_VARINT_MORE | (at[1] * has_second)
                                                                   << CT_VARINT_BITS);
}

#endif
