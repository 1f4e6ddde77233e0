/* The string-interning table: equal strings get one id, and ids count from 0 in order of first
 * sight. It takes no lock of its own. */
#ifndef CT_CORE_FORMAT_STRING_TABLE_H
#define CT_CORE_FORMAT_STRING_TABLE_H

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/buffer.h"

/* It never moves or changes, so other threads may keep a pointer to it. */
typedef struct ct_interned {
    uint32_t id;
    uint32_t size;
    char text[]; /* NUL-terminated */
} ct_interned;

/* Finds interned strings by their text, and owns none. A table has one for all of its strings; a
 * thread may keep another of those that it has seen. Start with {.heap = heap}. */
typedef struct ct_string_set {
    ct_heap *heap;
    struct ct_string_slot *slots;
    size_t slot_count;
    size_t count;
} ct_string_set;

typedef struct ct_string_table {
    ct_string_set set;
    ct_arena storage;
    CT_ARRAY(const ct_interned *) by_id;
    uint64_t encoded_size; /* of the strings, with their sizes */
    uint64_t seed;
} ct_string_table;

/* Returns the string, or NULL if the set lacks it. `hash` comes from ct_string_table_hash(). */
const ct_interned *ct_string_set_find(const ct_string_set *set, ct_string text, uint64_t hash);

/* Adds a string that the set lacks. False means that the heap is out of memory. */
bool ct_string_set_add(ct_string_set *set, const ct_interned *string, uint64_t hash);
void ct_string_set_free(ct_string_set *set);

void ct_string_table_init(ct_string_table *table, ct_heap *heap);
void ct_string_table_free(ct_string_table *table);

/* Reads only the seed, so it needs no lock. */
uint64_t ct_string_table_hash(const ct_string_table *table, ct_string text);

/* Starts to fetch the memory that interning `text` will need, for a caller that knows it ahead. */
void ct_string_table_expect(const ct_string_table *table, ct_string text);

/* Finds `text` or adds a copy. After a failure (CT_ERR_MEMORY or CT_ERR_LIMIT) the table is as it
 * was. */
ct_status ct_string_table_intern(ct_string_table *table, ct_string text, const ct_interned **string,
                                 ct_error *error);

static inline uint32_t ct_string_table_count(const ct_string_table *table)
{
    return (uint32_t)table->set.count;
}

/* `id` must be less than the count. */
ct_string ct_string_table_get(const ct_string_table *table, uint32_t id);

/* Writes the `encoded_size` bytes of the strings as a file holds them, and returns their end. */
uint8_t *ct_string_table_encode(const ct_string_table *table, uint8_t *at);

#endif
