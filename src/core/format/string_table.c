/* The string-interning table. A file stores each name once, and its nodes refer to the name by an
 * id, so a writer must give equal strings one id.
 *
 * The table has three parts: an arena that holds a copy of each string, a hash set (with linear
 * probing) that finds a string by its text, and an array that finds it by its id. The set is a
 * type of its own because each recording thread also keeps one, as a cache that needs no lock. */
#include "core/format/string_table.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/value.h"

enum {
    FIRST_STRING_SLOTS = 16
};

/* The format counts in 32 bits, and the last id is kept for the metadata. */
#define MOST_STRINGS (UINT32_MAX - 1)

typedef struct ct_string_slot {
    const ct_interned *string;
    uint64_t hash;
} string_slot;

static ct_string text_of_interned(const ct_interned *string)
{
    return (ct_string){string->text, string->size};
}

const ct_interned *ct_string_set_find(const ct_string_set *set, ct_string text, uint64_t hash)
{
    if (set->count == 0) {
        return NULL;
    }
    /* The set is at most half full, so an empty slot always ends the search. */
    for (size_t at = (size_t)hash;; at++) {
        const string_slot *candidate = &set->slots[at & (set->slot_count - 1)];
        if (!candidate->string || (candidate->hash == hash &&
                                   ct_string_equal(text_of_interned(candidate->string), text))) {
            return candidate->string;
        }
    }
}

static void put_in_slot(string_slot *slots, size_t slot_count, string_slot entry)
{
    size_t at = (size_t)entry.hash & (slot_count - 1);
    while (slots[at].string) {
        at = (at + 1) & (slot_count - 1);
    }
    slots[at] = entry;
}

static bool grow_string_set(ct_string_set *set)
{
    if (set->count < set->slot_count / 2) {
        return true;
    }
    size_t slot_count = ct_size_max(2 * set->slot_count, FIRST_STRING_SLOTS);
    string_slot *slots =
        ct_heap_allocate_zeroed(set->heap, ct_size_multiply(slot_count, sizeof(string_slot)));
    if (!slots) {
        return false;
    }
    for (size_t i = 0; i < set->slot_count; i++) {
        if (set->slots[i].string) {
            put_in_slot(slots, slot_count, set->slots[i]);
        }
    }
    ct_heap_release(set->heap, set->slots, set->slot_count * sizeof(string_slot));
    set->slots = slots;
    set->slot_count = slot_count;
    return true;
}

bool ct_string_set_add(ct_string_set *set, const ct_interned *string, uint64_t hash)
{
    if (!grow_string_set(set)) {
        return false;
    }
    put_in_slot(set->slots, set->slot_count, (string_slot){string, hash});
    set->count++;
    return true;
}

void ct_string_set_free(ct_string_set *set)
{
    ct_heap_release(set->heap, set->slots, set->slot_count * sizeof(string_slot));
    *set = (ct_string_set){.heap = set->heap};
}

void ct_string_table_init(ct_string_table *table, ct_heap *heap)
{
    *table = (ct_string_table){.set.heap = heap, .storage.heap = heap};
    table->seed = ct_hash_seed(table);
}

void ct_string_table_free(ct_string_table *table)
{
    ct_string_set_free(&table->set);
    ct_arena_free(&table->storage);
    ct_array_free(&table->by_id);
    table->encoded_size = 0;
}

uint64_t ct_string_table_hash(const ct_string_table *table, ct_string text)
{
    return ct_hash_string(text, table->seed);
}

void ct_string_table_expect(const ct_string_table *table, ct_string text)
{
    const ct_string_set *set = &table->set;
    if (set->count > 0) {
        ct_prefetch(&set->slots[ct_string_table_hash(table, text) & (set->slot_count - 1)], 0);
    }
}

static const ct_interned *add_to_table(ct_string_table *table, ct_string text, uint64_t hash)
{
    if (!CT_RESERVE(table->set.heap, &table->by_id, 1)) {
        return NULL;
    }
    ct_interned *string =
        ct_arena_allocate(&table->storage, ct_size_add(sizeof(ct_interned) + 1, text.size));
    if (!string) {
        return NULL;
    }
    string->id = ct_string_table_count(table);
    string->size = (uint32_t)text.size;
    *ct_put_bytes((uint8_t *)string->text, text.data, text.size) = '\0';
    if (!ct_string_set_add(&table->set, string, hash)) {
        return NULL;
    }
    table->by_id.items[table->by_id.count++] = string;
    table->encoded_size += sizeof(uint32_t) + (uint64_t)text.size;
    return string;
}

ct_status ct_string_table_intern(ct_string_table *table, ct_string text, const ct_interned **string,
                                 ct_error *error)
{
    *string = NULL;
    if (text.size >= UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "a string passes the format's limit of 4 GiB");
    }
    uint64_t hash = ct_string_table_hash(table, text);
    *string = ct_string_set_find(&table->set, text, hash);
    if (*string) {
        return CT_OK;
    }
    if (ct_string_table_count(table) == MOST_STRINGS) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the strings pass the format's 32-bit count");
    }
    *string = add_to_table(table, text, hash);
    return *string ? CT_OK : ct_heap_fail(table->set.heap, error);
}

ct_string ct_string_table_get(const ct_string_table *table, uint32_t id)
{
    return text_of_interned(table->by_id.items[id]);
}

uint8_t *ct_string_table_encode(const ct_string_table *table, uint8_t *at)
{
    for (uint32_t id = 0; id < ct_string_table_count(table); id++) {
        ct_string text = ct_string_table_get(table, id);
        at = ct_put_u32(at, (uint32_t)text.size);
        at = ct_put_bytes(at, text.data, text.size);
    }
    return at;
}
