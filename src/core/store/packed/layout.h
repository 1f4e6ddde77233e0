/* The layout of a packed file (.ctz): what its writer and its readers must agree on. Files hold all
 * of these numbers, so none may ever change. docs/reference/packed.md is the specification.
 *
 *     file:  header, parts, the frame of the index, u64 offset of that frame
 *     part:  one tree: blocks of its head, blocks of its threads, a frame that lists the threads
 *     frame: frame header, the core stream, the stream of other args (each deflated)
 *
 * A block is a frame that unpacks to some bytes of the plain file, with no help from other blocks.
 * The checksum of a frame header continues that of the one before it in the part. So a frame that
 * is lost or moved is noticed, and yet a part may stand anywhere in a file. The index is a copy of
 * all the frame headers.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - A *long thread* fills several blocks. Its *open calls* are those that have begun but not
 *     ended where one of its blocks ends. A frame after its last block may list them.
 *   - A frame has two deflated *streams*. Columns of args that are not calltree's own (ct.*) lie
 *     *apart*, in the second, so that most reports need not inflate them. All else is in the
 *     *core* stream. */
#ifndef CT_CORE_STORE_PACKED_LAYOUT_H
#define CT_CORE_STORE_PACKED_LAYOUT_H

#include "core/base/array.h"
#include "core/format/node.h"
#include "core/format/tree.h"

/* ---- Frames ---------------------------------------------------------------------------------- */

#define CT_PACKED_MAGIC "\211CTZ"

/* In a list of open calls, an entry of skipped time is a leaf that adds up the callees that one
 * open call has in one block. Its id is this, plus the number of the block within the thread. */
#define CT_FIRST_SKIPPED_TIME ((uint64_t)1 << 32)

enum {
    CT_PACKED_VERSION = 2,
    CT_PACKED_VERSION_AT = 4,
    CT_PACKED_HEADER_SIZE = 20,
    CT_PACKED_TRAILER_SIZE = 8,

    /* A frame header is a u8 size, the same inverted, that many bytes of varints, and a u32 CRC. */
    CT_FRAME_HEADER_START_SIZE = 2,
    CT_FRAME_HEADER_MOST_SIZE = CT_FRAME_HEADER_START_SIZE + UINT8_MAX + 4,
    CT_OLD_FRAME_HEADER_SIZE = 20, /* in version 1, which has only blocks */

    CT_BLOCK_MOST_PLAIN_SIZE = 1 << 24,

    /* The plain bytes in a block that we write. Larger blocks save little more, and leave fewer to
     * share between threads, to skip and to salvage. */
    CT_PACKED_BLOCK_SIZE = 2 << 20
};

/* The first two kinds are blocks. */
typedef enum ct_frame_kind {
    CT_FRAME_HEAD = 0,
    CT_FRAME_NODES = 1,      /* whole threads, or a stretch of one long thread */
    CT_FRAME_OPEN_CALLS = 2, /* after a long thread: the calls that span the end of a block */
    CT_FRAME_THREADS = 3,    /* ends a part */
    CT_FRAME_INDEX = 4
} ct_frame_kind;

enum {
    CT_CORE_STREAM = 0,
    CT_ARG_STREAM = 1,
    CT_STREAM_COUNT
};

typedef struct ct_packed_stream {
    uint32_t size;
    uint32_t stored_size;
    uint32_t crc; /* of the stored bytes */
} ct_packed_stream;

/* What a frame header says. */
typedef struct ct_packed_frame {
    ct_frame_kind kind;
    uint32_t plain_size;
    uint32_t thread_count; /* the threads that begin in the block */
    uint64_t node_count;   /* the nodes that end in it; for CT_FRAME_THREADS, the part's calls */
    uint64_t least_time;   /* those nodes lie between these two times */
    uint64_t most_time;
    ct_packed_stream streams[CT_STREAM_COUNT];

    /* Only a frame that was read has the rest. */
    uint32_t header_size;
    uint32_t earlier_check; /* the CRC that its own continues */
    uint32_t check;
    size_t number; /* in the file, from 1 */
    uint64_t offset;
    uint64_t plain_offset; /* the plain bytes that the earlier frames of the file give */
} ct_packed_frame;

static inline uint64_t ct_frame_size(const ct_packed_frame *frame)
{
    return (uint64_t)frame->header_size + frame->streams[CT_CORE_STREAM].stored_size +
           frame->streams[CT_ARG_STREAM].stored_size;
}

/* Writes the frame's header and then its `stored` streams. In this function and the next, `*check`
 * is the running CRC of the part's frame headers, and starts at 0. */
ct_status ct_write_frame(ct_sink *sink, uint32_t *check, const ct_packed_frame *frame,
                         const uint8_t *stored, ct_error *error);

/* Fills in a frame whose number and offset are set. `header` has ct_frame_header_size() bytes, or
 * in version 1 CT_OLD_FRAME_HEADER_SIZE. */
ct_status ct_read_frame_header(const uint8_t *header, uint32_t version, uint32_t *check,
                               ct_packed_frame *frame, ct_error *error);

/* Looks only at the first CT_FRAME_HEADER_START_SIZE bytes. If those disagree, they count as the
 * whole header, which ct_read_frame_header() then refuses. */
size_t ct_frame_header_size(const uint8_t *header);

/* Whether these are the bytes that the frame was read from, or a copy of them. */
bool ct_is_header_of_frame(const ct_packed_frame *frame, const uint8_t *header);

/* CT_ERR_CORRUPT: "block 2 of the packed file, at byte 9000, is damaged: " and the `fault`. */
ct_status ct_fail_frame(ct_error *error, const ct_packed_frame *frame, const char *fault);

/* ---- Blocks ---------------------------------------------------------------------------------- */

/* A block is a series of items, each of which stands for the next few bytes of the plain file.
 * Items take their numbers from columns, and their strings from the text. A shape holds what many
 * records have in common, and says which columns hold the rest.
 *
 *     core stream: the columns' codings and sizes, the shapes, the columns' values, the text
 *     shape:       name, category, three columns, and a key, a type and a column for each arg */

enum {
    CT_ITEM_BYTES = 0,
    CT_ITEM_STRINGS = 1,
    CT_ITEM_IDS = 2,
    CT_ITEM_THREAD = 3,
    CT_ITEM_ROOTS = 4,
    CT_ITEM_SEQUENCE = 5,
    CT_ITEM_FIRST_SHAPE = 6 /* from here on: a record of shape 0, 1, 2... */
};

typedef enum ct_coding {
    CT_CODING_UNSIGNED = 0,
    CT_CODING_SIGNED = 1,
    CT_CODING_DELTA = 2,
    CT_CODING_COUNT,

    CT_CODING_APART = 4 /* is added for a column that lies in the stream of other args */
} ct_coding;

/* Every block starts with these columns. Shapes name the others. */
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
    CT_FIXED_COLUMN_COUNT,

    CT_MOST_COLUMNS = 1 << 16
} ct_fixed_column;

/* A shape's three columns. */
enum {
    CT_SHAPE_STEP = 0,
    CT_SHAPE_START = 1,
    CT_SHAPE_END = 2,
    CT_SHAPE_COLUMN_COUNT
};

/* A record's step says how it stands to the record before it. */
enum {
    CT_STEP_LOOSE = 0,     /* its links cannot be predicted, and are stored as differences */
    CT_STEP_SCATTERED = 1, /* its links are stored whole, as its ids lie too far apart */
    CT_STEP_CALLER = 2,    /* it is the parent of the record before */
    CT_STEP_LEAF = 3       /* from here on: it has no children, and lies 0, 1, 2... levels deeper */
};

/* ---- Predicting links ------------------------------------------------------------------------ */

/* The builder writes a call after its callees, and numbers calls in the order in which they began.
 * In that order, a record's id, level, parent and children all follow from its step. The writer and
 * the decoder share the functions below, so they cannot disagree. All arithmetic wraps.
 *
 *     call        step   waiting afterwards
 *       2 read     4     2
 *       3 parse    3     2 3
 *     1 main       2     1
 */

typedef struct ct_links {
    uint64_t id;
    uint64_t parent_id;
    uint64_t start;
    uint64_t duration;
    uint32_t level;
} ct_links;

/* What is known of the records so far, of one thread in one block. */
typedef struct ct_nesting {
    /* The records whose parent has yet to come, with the latest record last. They lie above one
     * item that is no record, which counts as the latest until there is one. */
    CT_ARRAY(ct_links) waiting;
    uint64_t record_count;
    uint64_t highest_id;
} ct_nesting;

/* Begins a block or a thread. False means that the heap is out of memory. */
static inline bool ct_nesting_reset(ct_heap *heap, ct_nesting *nesting, uint64_t time)
{
    nesting->waiting.count = 0;
    nesting->record_count = 0;
    nesting->highest_id = 0;
    return CT_APPEND(heap, &nesting->waiting, (ct_links){.start = time});
}

/* How many of the latest waiting records name `id` as their parent. */
static inline size_t ct_count_waiting_children(const ct_nesting *nesting, uint64_t id)
{
    size_t first = nesting->waiting.count;
    while (first > 1 && nesting->waiting.items[first - 1].parent_id == id) {
        first--;
    }
    return nesting->waiting.count - first;
}

/* Whether a record is a caller or a leaf is hard for the processor to guess, so the predictions
 * choose between two numbers without a branch. */
static inline uint64_t ct_choose_u64(bool condition, uint64_t if_true, uint64_t if_false)
{
    return if_false ^ ((if_true ^ if_false) & (0 - (uint64_t)condition));
}

/* The id of the next record, whose step is CT_STEP_CALLER or more. */
static inline uint64_t ct_predict_id(const ct_nesting *nesting, uint64_t step)
{
    return ct_choose_u64(step == CT_STEP_CALLER, CT_LAST(&nesting->waiting)->parent_id,
                         nesting->highest_id + step - CT_STEP_CALLER);
}

/* The parent of the next record, whose children are the latest `child_count` waiting ones. That is
 * the parent of its sibling or, for a first child, the call that began just before it. */
static inline uint64_t ct_predict_parent(const ct_nesting *nesting, uint64_t id, uint32_t level,
                                         size_t child_count)
{
    const ct_links *sibling = CT_LAST(&nesting->waiting) - child_count;
    return ct_choose_u64(sibling->level == level, sibling->parent_id, level == 0 ? 0 : id - 1);
}

/* Puts the next record in place of its children. `waiting` must have room for one more. */
static inline void ct_nesting_add(ct_nesting *nesting, ct_links record, size_t child_count)
{
    nesting->waiting.count -= child_count;
    nesting->waiting.items[nesting->waiting.count++] = record;
    nesting->highest_id = ct_u64_max(nesting->highest_id, record.id);
    nesting->record_count++;
}

#endif
