/* Decides which of a block's fields get a column of their own.
 *
 * A field is something like "the arg `offset` of calls named `read`". If it is rare, or follows
 * its neighbours more closely than its own past, it joins a wider one: "the arg `offset`". The
 * format leaves all of this to the writer. */
#ifndef CT_STORE_PACKED_FIELDS_H
#define CT_STORE_PACKED_FIELDS_H

#include "base/buffer.h"
#include "base/map.h"
#include "format/node.h"

/* A refusal by the heap sticks. */
typedef struct ct_fields {
    ct_buffer fields;
    ct_map by_role;
    const uint8_t *roles; /* of the strings: the args of keys with none go apart */
    bool was_refused;
} ct_fields;

/* The values of one column, in memory that has room for them all. */
typedef struct ct_column_values {
    uint64_t *first;
    uint64_t *end;
    bool is_apart;
} ct_column_values;

typedef struct ct_columns {
    ct_buffer columns; /* of ct_column_values; the fixed ones come first, and have no room */
    ct_buffer values;  /* of uint64_t */
} ct_columns;

void ct_fields_init(ct_fields *fields, ct_heap *heap);
void ct_fields_free(ct_fields *fields);

/* Begins a block. */
void ct_fields_reset(ct_fields *fields, const uint8_t *roles);

/* These find or add a field. The times of a name are one field, which stands for a shape's three
 * columns: step, start and end. */
uint32_t ct_time_field(ct_fields *fields, uint32_t name);
uint32_t ct_arg_field(ct_fields *fields, uint32_t name, ct_raw_arg arg);

/* Says how many more values a field has, and shows it one of a sample of an arg's values. */
void ct_count_values(ct_fields *fields, uint32_t field, uint32_t count);
void ct_sample_value(ct_fields *fields, uint32_t field, uint64_t value);

/* Makes the block's columns, all empty. False means that the heap refused, now or earlier. */
bool ct_make_columns(ct_fields *fields, ct_columns *columns);

/* Where ct_make_columns() put a field; for times, the first of the three. */
uint32_t ct_field_column(const ct_fields *fields, uint32_t field);

#endif
