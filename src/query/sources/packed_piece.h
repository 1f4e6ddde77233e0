/* What the three files that read a packed file in pieces share. packed.c lists the pieces and loads
 * them, long_thread.c reads a thread that fills several blocks, and columns.c decodes one block.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A *piece* is some threads of one tree, which are read together.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A *long thread* is one that fills several blocks. */
#ifndef CT_QUERY_SOURCES_PACKED_PIECE_H
#define CT_QUERY_SOURCES_PACKED_PIECE_H

#include "core/store/packed/reading.h"
#include "query/sources/reader.h"

typedef struct ct_packed_reader {
    ct_reader reader;
    ct_scratch copy; /* of a pipe or of gzip, since frames are read in any order */
    ct_contents contents;
    CT_ARRAY(ct_packed_frames) parts;
} ct_packed_reader;

static inline const ct_contents *ct_contents_of_piece(const ct_piece *piece)
{
    return &((const ct_packed_reader *)piece->part->reader)->contents;
}

static inline ct_packed_frames ct_frames_of_piece(const ct_piece *piece)
{
    const ct_packed_frame *all = ct_all_frames(ct_contents_of_piece(piece)).first;
    return (ct_packed_frames){all + piece->range.first_frame, all + piece->range.end_frame};
}

/* ---- columns.c ------------------------------------------------------------------------------- */

/* Tells ct_open_block() which args to unpack: those that the piece's scan options ask for. */
ct_wanted_keys ct_keys_of_piece(const ct_piece *piece);

/* How many calls to make room for. That is the block's count of nodes, but no more than its size
 * could hold, since a damaged count must not cost memory. */
static inline size_t ct_most_calls(const ct_packed_frame *block)
{
    return (size_t)ct_u64_min(block->node_count, block->plain_size / CT_NODE_LEAST_SIZE + 1);
}

/* Where a block's calls are to go. A block of whole threads must hold just those of `head`, and
 * `calls` then gets the calls of each thread in turn. */
typedef struct ct_decoding {
    const ct_tree *head;
    ct_call *calls;  /* has room for ct_most_calls() at least */
    ct_buffer *args; /* the calls point into its memory, and its size stays 0 */

    /* For a block of a long thread, of whose calls `ended` ended in earlier blocks. Each call that
     * begins and ends in the block goes to `calls[id - ended - 1]`, which has room for `capacity`
     * calls. The other items of `calls` are left as they were. */
    bool is_long_thread;
    uint64_t ended;
    size_t capacity;
} ct_decoding;

/* Decodes an open block into `asked->calls`. `*fits` is false, with no error, if the block is
 * damaged or not in the builder's order. */
ct_status ct_decode_calls(ct_block *block, const ct_decoding *asked, bool *fits, ct_error *error);

/* ---- long_thread.c --------------------------------------------------------------------------- */

/* The functions of a piece's source, if the piece is one thread in several blocks. */
ct_status ct_read_long_thread(ct_thread_source *source, const ct_reading *reading,
                              ct_batch_sink *sink, ct_error *error);
ct_status ct_write_long_thread(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                               ct_error *error);

#endif
