#include "mpi/string_union.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/value.h"
#include "format/head.h"

enum {
    FIRST_SLOT_COUNT = 16,
    BEFORE_STRINGS = CT_HEADER_SIZE + CT_COUNT_SIZE
};

void ct_string_union_init(ct_string_union *strings, ct_heap *heap)
{
    *strings = (ct_string_union){.encoded.heap = heap, .starts.heap = heap, .slots.heap = heap};
    strings->seed = ct_hash_seed(strings);
}

void ct_string_union_free(ct_string_union *strings)
{
    ct_buffer_free(&strings->encoded);
    ct_buffer_free(&strings->starts);
    ct_buffer_free(&strings->slots);
}

static ct_string string_at(const ct_string_union *strings, size_t start)
{
    const uint8_t *at = strings->encoded.data + start;
    return (ct_string){(const char *)at + CT_COUNT_SIZE, ct_get_u32(at)};
}

static size_t start_of(const ct_string_union *strings, size_t id)
{
    return ((const size_t *)ct_buffer_items(&strings->starts))[id];
}

/* The slot that holds the text, or else the empty one where it belongs. */
static uint32_t *slot_for(const ct_string_union *strings, ct_string text)
{
    uint32_t *slots = ct_buffer_items(&strings->slots);
    size_t mask = strings->slots.size / sizeof *slots - 1;
    size_t at = (size_t)ct_hash_string(text, strings->seed) & mask;
    while (slots[at] != 0 &&
           !ct_string_equal(string_at(strings, start_of(strings, slots[at] - 1)), text)) {
        at = (at + 1) & mask;
    }
    return &slots[at];
}

/* Keeps a third of the slots empty. The old ones go first, so that both are never held. */
static bool make_room(ct_string_union *strings)
{
    size_t count = ct_string_union_count(strings);
    size_t slot_count = strings->slots.size / sizeof(uint32_t);
    if (count < slot_count / 3 * 2) {
        return true;
    }
    size_t size = ct_size_multiply(ct_size_max(2 * slot_count, FIRST_SLOT_COUNT), sizeof(uint32_t));
    ct_buffer_free(&strings->slots);
    if (!ct_buffer_set_capacity(&strings->slots, size)) {
        return false;
    }
    strings->slots.size = size;
    memset(strings->slots.data, 0, size);
    for (size_t id = 0; id < count; id++) {
        *slot_for(strings, string_at(strings, start_of(strings, id))) = (uint32_t)id + 1;
    }
    return true;
}

/* Moves the string at `start` to the end of those that are kept, unless it is one of them. */
static ct_status absorb_one(ct_string_union *strings, size_t start, uint32_t *id, ct_error *error)
{
    ct_buffer *kept = &strings->encoded;
    if (!make_room(strings)) {
        return ct_heap_fail(kept->heap, error);
    }
    ct_string text = string_at(strings, start);
    uint32_t *slot = slot_for(strings, text);
    if (*slot == 0) {
        /* The last id is kept for the metadata. */
        if (ct_string_union_count(strings) == UINT32_MAX - 1) {
            return ct_fail(error, CT_ERR_LIMIT, 0, "the strings pass the format's 32-bit count");
        }
        if (!ct_buffer_append(&strings->starts, &kept->size, sizeof kept->size)) {
            return ct_heap_fail(kept->heap, error);
        }
        *slot = (uint32_t)ct_string_union_count(strings);
        memmove(kept->data + kept->size, kept->data + start, CT_COUNT_SIZE + text.size);
        kept->size += CT_COUNT_SIZE + text.size;
    }
    *id = *slot - 1;
    return CT_OK;
}

ct_status ct_string_union_absorb(ct_string_union *strings, size_t size, ct_buffer *ids,
                                 ct_error *error)
{
    size_t end = strings->encoded.size;
    strings->encoded.size -= size;
    ct_status status = CT_OK;
    for (size_t start = end - size, next = 0; start < end && status == CT_OK; start = next) {
        next = start + CT_COUNT_SIZE + string_at(strings, start).size;
        uint32_t *id = ct_buffer_push(ids, sizeof *id);
        status = id ? absorb_one(strings, start, id, error) : ct_heap_fail(ids->heap, error);
    }
    return status;
}

ct_status ct_string_union_add(ct_string_union *strings, const ct_tree *tree, ct_buffer *ids,
                              ct_error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < tree->string_count; i++) {
        size += CT_COUNT_SIZE + tree->strings[i].size;
    }
    if (!ct_buffer_append(&strings->encoded, tree->head.data + BEFORE_STRINGS, size)) {
        return ct_heap_fail(strings->encoded.heap, error);
    }
    return ct_string_union_absorb(strings, size, ids, error);
}

/* Wraps `encoded`, which holds `count` strings, in a head that has the strings after those. */
static bool wrap_in(ct_buffer *encoded, uint32_t count, const ct_buffer *head)
{
    size_t size = encoded->size;
    if (!ct_buffer_push(encoded, head->size)) {
        return false;
    }
    uint8_t *first = encoded->data + BEFORE_STRINGS;
    memmove(first, encoded->data, size);
    uint8_t *count_at = ct_put_bytes(encoded->data, head->data, CT_HEADER_SIZE);
    ct_put_u32(count_at, count + ct_get_u32(head->data + CT_HEADER_SIZE));
    ct_put_bytes(first + size, head->data + BEFORE_STRINGS, head->size - BEFORE_STRINGS);
    return true;
}

/* Only the last string bears on the rest of a head, so ct_write_head() sees that one alone. */
ct_status ct_string_union_make_head(ct_string_union *strings, ct_string metadata,
                                    uint32_t thread_count, ct_error *error)
{
    ct_buffer head = {.heap = strings->encoded.heap};
    ct_string_table last;
    ct_string_table_init(&last, head.heap);
    ct_status status = CT_OK;
    size_t count = ct_string_union_count(strings);
    if (count > 0) {
        const ct_interned *string = NULL;
        size_t start = start_of(strings, --count);
        status = ct_string_table_intern(&last, string_at(strings, start), &string, error);
        strings->encoded.size = start;
    }
    ct_buffer_free(&strings->starts);
    ct_buffer_free(&strings->slots);
    if (status == CT_OK) {
        status = ct_write_head(&head, &last, metadata, thread_count, error);
    }
    if (status == CT_OK && !wrap_in(&strings->encoded, (uint32_t)count, &head)) {
        status = ct_heap_fail(head.heap, error);
    }
    ct_string_table_free(&last);
    ct_buffer_free(&head);
    return status;
}
