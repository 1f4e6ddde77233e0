/* What the files that write a packed file share. A call passes through them in this order:
 *
 *     pack.c      reads it from a record, unless it comes straight from a journal
 *     blocks.c    predicts its links, and adds what is left to a raw block
 *     output.c    hands the full block to a worker thread, and later writes the result
 *     columns.c   (on the worker) sorts the block's numbers into columns
 *     compress.c  (on the worker) turns the columns into varints, and deflates them
 *
 * All of their memory comes from one scope, so nothing is freed. A function that returns a bool
 * gives false after a failure, which the scope holds.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A *long thread* fills several blocks. Its *open calls* are those that have begun but not
 *     ended where one of its blocks ends. A frame after its last block may list them.
 *   - A *raw block* is a block that has been filled but not yet compressed.
 *   - A block stores its numbers in *columns*. A *shape* is what many of its records share: a
 *     name, a category, the keys and types of the args, and the columns that hold the rest.
 *   - An *item* is one entry in a block's first column. It says what comes next in the plain
 *     file: a record, the start of a thread, a list, or some bytes, strings or ids.
 *   - A record's *step* says how it stands to the record before: as its caller, or as a leaf so
 *     many levels deeper. The two lowest steps mean that its links are stored instead.
 *   - A *mark* is a node that is no call, such as an instant. A *summary* is a call that repeats
 *     time that is counted elsewhere.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A *part* is all the frames of one tree. */
#ifndef CT_CORE_STORE_PACKED_WRITING_H
#define CT_CORE_STORE_PACKED_WRITING_H

#include "core/base/map.h"
#include "core/base/scope.h"
#include "core/base/workers.h"
#include "core/record/journal/spill.h"
#include "core/store/packed/packed.h"

enum {
    /* Stands beside the ct_key_kinds, for a key that does not begin with CT_ARG_PREFIX. The args of
     * such keys lie apart, in a stream that most reports need not inflate. */
    CT_FOREIGN_KEY = UINT8_MAX,

    CT_SHAPE_GUESS_COUNT = 4096
};

typedef CT_ARRAY(uint64_t) ct_column_numbers;

/* What is left to store of a call once its links are predicted. */
typedef struct ct_raw_call {
    uint64_t start; /* this, `end` and `step` are the values for its shape's three columns */
    uint64_t end;
    uint32_t step;
    uint32_t name;
    uint32_t category;
    uint32_t arg_count;
} ct_raw_call;

/* A frame on its way to the file. One that is no block has only `text`. */
typedef struct ct_raw_block {
    ct_packed_frame frame;
    ct_column_numbers fixed[CT_FIXED_COLUMN_COUNT]; /* each call's item is CT_ITEM_FIRST_SHAPE */
    CT_ARRAY(ct_raw_call) calls;
    ct_buffer args; /* those of each call in turn, as a record holds them */
    ct_buffer text;

    ct_buffer stored; /* the compressed streams */
    bool is_compressed;
} ct_raw_block;

/* ---- On a worker thread: columns.c and compress.c -------------------------------------------- */

/* The values of one column, in memory that has room for them all, and then how they were coded. */
typedef struct ct_column_values {
    uint64_t *first;
    uint64_t *end;
    bool is_apart;

    ct_coding coding;
    uint64_t factor;
    size_t size;
} ct_column_values;

/* One worker's memory, used for block after block. Start with the fields down to `level`, and the
 * heaps of the buffers. */
typedef struct ct_block_encoder {
    ct_heap *heap;
    const ct_buffer *key_kinds; /* the packer's */
    int level;

    /* The results of ct_make_columns(). */
    CT_ARRAY(ct_column_values) columns;
    ct_buffer shape_table;

    CT_ARRAY(struct ct_call_shape) shapes;
    CT_ARRAY(struct ct_arg_slot) slots;
    CT_ARRAY(struct ct_value_group) groups;
    ct_column_numbers values;
    ct_map shape_by_hash;
    ct_map group_by_key;
    uint16_t shape_guesses[CT_SHAPE_GUESS_COUNT];

    ct_buffer tables;
    ct_buffer column_bytes[CT_STREAM_COUNT];
    struct ct_deflater *deflater;
} ct_block_encoder;

/* These two fail only for memory. The first changes the block's items, and the second fills its
 * `stored` and the streams of its frame. */
bool ct_make_columns(ct_block_encoder *encoder, ct_raw_block *block);
bool ct_compress_block(ct_block_encoder *encoder, ct_raw_block *block);

/* ---- The queue of blocks: output.c ----------------------------------------------------------- */

/* A ring of raw blocks. The packer's thread fills them, any thread compresses them, and the
 * packer's thread writes them in order. The three counts only rise:
 *
 *     written <= taken <= submitted < written + block_count */
typedef struct ct_block_queue {
    ct_scope *scope;
    ct_sink *out;
    uint32_t check;
    ct_raw_block *blocks;
    size_t block_count;
    ct_block_encoder *encoders; /* one for each thread */
    ct_running_tasks helpers;

    pthread_mutex_t lock; /* guards all below, and each block's `is_compressed` */
    pthread_cond_t changed;
    size_t submitted;
    size_t taken;
    size_t written;
    bool is_closed;
} ct_block_queue;

/* Returns the first block to fill. Unless that is NULL, ct_close_block_queue() must follow. */
ct_raw_block *ct_open_block_queue(ct_block_queue *queue, ct_scope *scope, const ct_packing *packing,
                                  const ct_buffer *key_kinds, ct_sink *out);

/* Takes the block that has been filled, and returns another that is empty, even after a failure. */
ct_raw_block *ct_submit_block(ct_block_queue *queue);

/* Writes the blocks that have been submitted, and ends the other threads. */
void ct_close_block_queue(ct_block_queue *queue);

/* ---- The packer: blocks.c -------------------------------------------------------------------- */

/* A count of nodes, and the times between which they lie. */
typedef struct ct_node_span {
    uint64_t count;
    uint64_t least;
    uint64_t most;
} ct_node_span;

/* The thread that is being packed. */
typedef struct ct_packed_thread {
    ct_thread_key key;
    uint32_t node_count;
    uint64_t plain_offset;
    ct_id_stack *ids; /* the children of open calls in earlier blocks; NULL if calls list theirs */

    uint64_t earlier_count; /* of the nodes that ended in earlier blocks */
    ct_node_span calls;     /* in this block: the nodes that are neither marks nor summaries */
    ct_node_span others;
    uint32_t depth; /* the count of open calls */

    /* In the builder's order, a reader can predict the next call if it has this level or more. */
    uint32_t predictable_level;

    /* Its list of open calls is wanted until it proves too deep, or not in the builder's order. */
    bool lists_open_calls;
    uint32_t listed_count;
    uint64_t depth_allowance;
    uint64_t block_number;
} ct_packed_thread;

/* Takes the pieces of one plain file in order, and makes blocks of them. It must not move. */
typedef struct ct_packer {
    ct_scope *scope;
    size_t block_size;
    ct_buffer key_kinds; /* for each string, a byte: a ct_key_kind or CT_FOREIGN_KEY */
    ct_block_queue queue;
    ct_raw_block *block;
    uint64_t plain_offset; /* of that block */
    ct_nesting nesting;
    bool is_list_cut; /* the current list of ids does not fit in one block */

    ct_packed_thread thread;
    ct_raw_block before_thread; /* a copy of the block's counts when the thread began */
    ct_buffer open_calls;       /* the thread's list of them, laid out as a section */
    ct_buffer children;         /* of one call */

    ct_packed_frame part; /* the header of the frame that lists the threads */
    ct_buffer threads;    /* that list */
} ct_packer;

/* If this succeeds, ct_close_packer() must follow, which ends the part unless the scope failed. */
bool ct_open_packer(ct_packer *packer, ct_scope *scope, const ct_packing *packing, ct_sink *out);
void ct_close_packer(ct_packer *packer);

/* Any bytes of the plain file, and the next ids of a list that has been begun, as they are. They
 * may be cut between blocks. */
bool ct_pack_bytes(ct_packer *packer, const void *bytes, size_t size);
bool ct_pack_ids(ct_packer *packer, ct_ids ids);

/* The next entry of the string table, which has `size` bytes. If it is longer than a block, `text`
 * may be empty, and the bytes then follow through ct_pack_bytes(). */
bool ct_pack_string(ct_packer *packer, uint32_t size, ct_string text);

/* A thread is its head, its calls, its two lists and its end.
 *
 * Given `ids`, the calls are in the builder's order. The packer then works out their children and
 * the two lists, with the help of that empty stack. Without it, each call's children stand just
 * before its args as in a record, and ct_pack_list() gives the lists. */
bool ct_pack_thread_head(ct_packer *packer, ct_thread_key key, uint32_t node_count,
                         ct_id_stack *ids);
bool ct_pack_calls(ct_packer *packer, const ct_closed_call *calls, size_t count);
bool ct_pack_thread_end(ct_packer *packer);

/* A call whose children no block could hold may come in three steps instead: its head, its children
 * through ct_pack_ids(), and its args. */
bool ct_pack_long_call_head(ct_packer *packer, const ct_closed_call *call);
bool ct_pack_long_call_args(ct_packer *packer, const ct_closed_call *call);

/* `item` is CT_ITEM_ROOTS or CT_ITEM_SEQUENCE. If the list of `count` ids is longer than a block,
 * `ids` may be empty, and they then follow through ct_pack_ids(). */
bool ct_pack_list(ct_packer *packer, uint64_t item, uint32_t count, ct_ids ids);

#endif
