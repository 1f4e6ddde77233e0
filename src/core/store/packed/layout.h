/* What the writer and the reader of a block must agree on. */
#ifndef CT_CORE_STORE_PACKED_LAYOUT_H
#define CT_CORE_STORE_PACKED_LAYOUT_H

#include "core/format/node.h"

/* ---- Columns --------------------------------------------------------------------------------- */

/* The numbers that stand in a block's body. Files hold them, so none may ever change.
 *
 *     body:  column count, each column's coding and factor, their sizes, shape count, shapes,
 *            each column's values, text
 *     shape: name, category, three columns, arg count, and a key, type and column for each arg */

enum {
    CT_MOST_COLUMNS = 1 << 16
};

typedef enum ct_coding {
    CT_CODING_UNSIGNED = 0,
    CT_CODING_SIGNED = 1,
    CT_CODING_DELTA = 2,
    CT_CODING_COUNT,

    CT_CODING_APART = 4 /* is added for a column in the stream of other args */
} ct_coding;

/* Every body starts with these columns. Shapes name the others. */
typedef enum ct_fixed_column {
    CT_COLUMN_ITEMS = 0,
    CT_COLUMN_COUNTS = 1,
    CT_COLUMN_IDS = 2,
    CT_COLUMN_PID = 3,
    CT_COLUMN_TID = 4,
    CT_COLUMN_HOST = 5,
    CT_COLUMN_NODE_COUNT = 6,
    CT_COLUMN_FIRST_START = 7,
    CT_COLUMN_LEVEL = 8,
    CT_COLUMN_START = 9,
    CT_COLUMN_CHILD_COUNT = 10,
    CT_COLUMN_NEAR_ID = 11,
    CT_COLUMN_NEAR_PARENT = 12,
    CT_COLUMN_NEAR_CHILDREN = 13,
    CT_FIXED_COLUMN_COUNT
} ct_fixed_column;

/* Each item stands for the next few bytes of the plain file. */
enum {
    CT_ITEM_BYTES = 0,
    CT_ITEM_STRINGS = 1,
    CT_ITEM_IDS = 2,
    CT_ITEM_THREAD = 3,
    CT_ITEM_ROOTS = 4,
    CT_ITEM_SEQUENCE = 5,
    CT_ITEM_FIRST_SHAPE = 6 /* from here on: a record of that shape */
};

/* A shape's three columns. */
enum {
    CT_SHAPE_STEP = 0,
    CT_SHAPE_START = 1,
    CT_SHAPE_END = 2,
    CT_SHAPE_COLUMN_COUNT
};

/* How a record stands to the one before it. */
enum {
    CT_STEP_LOOSE = 0,     /* in no foreseen way, so its links are stored, as differences */
    CT_STEP_SCATTERED = 1, /* likewise, but ids lie too far apart for differences to help */
    CT_STEP_CALLER = 2,    /* it is that one's parent */
    CT_STEP_LEAF = 3       /* from here on: it has no children, and lies 0, 1, 2... levels deeper */
};

/* ---- Links ----------------------------------------------------------------------------------- */

/* Predicts a record's links from the records before it, for the order in which the builder writes:
 * a call after its children, with ids counted as the calls began. The encoder and the decoder
 * share this, so they cannot disagree. All arithmetic wraps. */

typedef struct ct_links {
    uint64_t id;
    uint64_t parent_id;
    uint64_t start;
    uint32_t level;
} ct_links;

/* Start with {.waiting.heap = heap}. */
typedef struct ct_nesting {
    ct_buffer waiting; /* of ct_links: the records whose parent has yet to come */
    uint64_t record_count;
    uint64_t highest_id;
    ct_links last;
    uint64_t last_end;
} ct_nesting;

/* Begins a block or a thread. */
static inline void ct_nesting_reset(ct_nesting *nesting, uint64_t time)
{
    nesting->waiting.size = 0;
    *nesting = (ct_nesting){.waiting = nesting->waiting, .last.start = time, .last_end = time};
}

static inline size_t ct_waiting_count(const ct_nesting *nesting)
{
    return nesting->waiting.size / sizeof(ct_links);
}

/* Takes the latest waiting records that name `id` as their parent. They stay readable until the
 * next ct_nesting_add(). */
static inline const ct_links *ct_take_children(ct_nesting *nesting, uint64_t id, size_t *count)
{
    const ct_links *waiting = ct_buffer_items(&nesting->waiting);
    size_t end = ct_waiting_count(nesting);
    size_t first = end;
    while (first > 0 && waiting[first - 1].parent_id == id) {
        first--;
    }
    nesting->waiting.size = first * sizeof *waiting;
    *count = end - first;
    return first < end ? &waiting[first] : NULL;
}

/* The id and the level of the last record's parent. */
static inline ct_links ct_predict_caller(const ct_nesting *nesting)
{
    return (ct_links){.id = nesting->last.parent_id, .level = nesting->last.level - 1};
}

/* The id and the level of a leaf that lies `descent` levels below the last record. */
static inline ct_links ct_predict_leaf(const ct_nesting *nesting, uint64_t descent)
{
    return (ct_links){
        .id = nesting->highest_id + descent + 1,
        .level = nesting->last.level + (uint32_t)descent,
    };
}

/* For a record whose children have been taken: its sibling's parent, or if it is a first child,
 * the call that began just before it. */
static inline uint64_t ct_predict_parent(const ct_nesting *nesting, const ct_links *record)
{
    if (nesting->waiting.size > 0) {
        const ct_links *sibling = ct_buffer_last(&nesting->waiting, sizeof *sibling);
        if (sibling->level == record->level) {
            return sibling->parent_id;
        }
    }
    return record->level == 0 ? 0 : record->id - 1;
}

/* False means that the heap refused. */
static inline bool ct_nesting_add(ct_nesting *nesting, ct_links record, uint64_t duration)
{
    ct_links *added = ct_buffer_push(&nesting->waiting, sizeof record);
    if (!added) {
        return false;
    }
    *added = record;
    nesting->last = record;
    nesting->last_end = record.start + duration;
    nesting->highest_id = record.id > nesting->highest_id ? record.id : nesting->highest_id;
    nesting->record_count++;
    return true;
}

#endif
