/* The growable array. C has no generic types, so a few macros supply the size of an item:
 *
 *     CT_ARRAY(frame) stack = {0};
 *     if (!CT_APPEND(heap, &stack, (frame){.name = name})) { ... the heap is out of memory ... }
 *     for (size_t i = 0; i < stack.count; i++) { ... stack.items[i] ... }
 *     ct_array_free(&stack);
 *
 * A zeroed array is empty. To drop items, lower `count`. Growing may move the items, and a failure
 * to grow leaves the array as it was. Give an array a typedef if it is passed to functions. The
 * macros name their `array` more than once, so that argument must have no side effect. */
#ifndef CT_CORE_BASE_ARRAY_H
#define CT_CORE_BASE_ARRAY_H

#include "core/base/heap.h"

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression, *.NullDereference):
 * a type cannot stand in parentheses, an item may be a pointer, and the analyzer does not know that
 * an array with room for an item has memory. */

#define CT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        ct_array_memory memory;                                                                    \
    }

/* Makes room for `extra` more items. False means that the heap is out of memory. */
#define CT_RESERVE(heap, array, extra)                                                             \
    ((extra) <= (array)->memory.capacity - (array)->count ||                                       \
     ct_array_grow(heap, array, sizeof *(array)->items, extra))

/* Adds one item, which must not be read from the array itself through an older pointer. False means
 * that the heap is out of memory. */
#define CT_APPEND(heap, array, ...)                                                                \
    (CT_RESERVE(heap, array, 1)                                                                    \
         ? ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count, true)                \
         : false)

/* Adds `count` zeroed items and returns the first, or NULL if the heap is out of memory. */
#define CT_EXTEND(heap, array, count) ct_array_extend(heap, array, sizeof *(array)->items, count)

/* Adds the items of another array of the same type. False means that the heap is out of memory. */
#define CT_APPEND_ALL(heap, array, other)                                                          \
    ct_array_append(heap, array, sizeof *(array)->items, (other)->items, (other)->count)

/* A pointer to the last item of an array that is not empty. */
#define CT_LAST(array) (&(array)->items[(array)->count - 1])

/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression, *.NullDereference) */

/* What an array needs to grow and to be freed. */
typedef struct ct_array_memory {
    size_t capacity; /* in items */
    size_t size;     /* in bytes */
    ct_heap *heap;
} ct_array_memory;

/* Leaves a CT_ARRAY empty and ready for use. An array in a ct_scope need not be freed. */
void ct_array_free(void *array);

/* For the macros. */
bool ct_array_grow(ct_heap *heap, void *array, size_t item_size, size_t extra);
void *ct_array_extend(ct_heap *heap, void *array, size_t item_size, size_t count);
bool ct_array_append(ct_heap *heap, void *array, size_t item_size, const void *items, size_t count);

#endif
