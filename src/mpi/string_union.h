/* The union of string tables, in order of first sight, held as a file holds it. Rank 0 has the
 * strings of the whole job, and a ct_string_table would cost it three times their size: here the
 * same bytes arrive, lose their repeats, and go on as the next message or as the file's head. */
#ifndef CT_MPI_STRING_UNION_H
#define CT_MPI_STRING_UNION_H

#include "format/tree.h"

typedef struct ct_string_union {
    ct_buffer encoded; /* each string is a u32 size and the bytes */
    ct_buffer starts;  /* of size_t: where each string is in `encoded` */
    ct_buffer slots;   /* of uint32_t: an id plus one, or 0 for none */
    uint64_t seed;
} ct_string_union;

void ct_string_union_init(ct_string_union *strings, ct_heap *heap);
void ct_string_union_free(ct_string_union *strings);

static inline size_t ct_string_union_count(const ct_string_union *strings)
{
    return strings->starts.size / sizeof(size_t);
}

/* Takes in the strings that were appended to `encoded`, its last `size` bytes, and appends the id
 * of each to `ids`, as a uint32_t. After a failure the union is only fit to be freed. */
ct_status ct_string_union_absorb(ct_string_union *strings, size_t size, ct_buffer *ids,
                                 ct_error *error);

/* Likewise, for a tree's strings. */
ct_status ct_string_union_add(ct_string_union *strings, const ct_tree *tree, ct_buffer *ids,
                              ct_error *error);

/* Turns `encoded` into what ct_write_head() would make of these strings. Nothing more can be added.
 */
ct_status ct_string_union_make_head(ct_string_union *strings, ct_string metadata,
                                    uint32_t thread_count, ct_error *error);

#endif
