/* What the files that read a packed file share, from the bottom up:
 *
 *     contents.c  gives the file's bytes at any offset, and lists its frames
 *     unpack.c    checks and inflates a frame, and reads the tables at the front of a block
 *     decode.c    rebuilds the plain bytes of a block from its columns
 *     load.c      makes one tree of all the blocks
 *
 * Reports do not need plain bytes, and decode the columns for themselves in query/sources.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A block stores its numbers in *columns*. A *shape* is what many of its records share: a
 *     name, a category, the keys and types of the args, and the columns that hold the rest.
 *   - A frame has two deflated *streams*. Columns of args that are not calltree's own (ct.*) lie
 *     *apart*, in the second, so that most reports need not inflate them. All else is in the
 *     *core* stream.
 *   - A *scratch file* is a temporary file for bytes that are put aside.
 *   - A block's *body* is its tables of columns and shapes, and its *text*: strings and raw
 *     bytes. */
#ifndef CT_CORE_STORE_PACKED_READING_H
#define CT_CORE_STORE_PACKED_READING_H

#include "core/base/scope.h"
#include "core/format/head.h"
#include "core/format/varint.h"
#include "core/io/input.h"
#include "core/io/scratch.h"
#include "core/store/packed/layout.h"

/* ---- The file and its frames: contents.c ----------------------------------------------------- */

/* A packed file that can be read at any offset, and the list of its frames. Start with `heap`. A
 * pipe or gzip is copied to `scratch` or, if that is NULL, to memory. */
typedef struct ct_contents {
    ct_heap *heap;
    ct_scratch *scratch;
    const uint8_t *bytes; /* if the file is in memory */
    int descriptor;       /* if it is a regular file; else -1 */
    ct_buffer copy;
    uint64_t base; /* where the file begins in `scratch` */
    uint64_t size;

    uint32_t version;
    uint64_t plain_size; /* as the header of version 1 claims */
    uint32_t header_check;
    CT_ARRAY(ct_packed_frame) frames; /* without the index */
} ct_contents;

/* The input begins with the magic. Whatever this returns, ct_contents_close() must follow. */
ct_status ct_contents_open(ct_contents *contents, const ct_input *input, ct_error *error);
void ct_contents_close(ct_contents *contents);

/* Lists the frames, which then are in an order that the format allows. After CT_ERR_TRUNCATED it
 * has listed those before the cut. */
ct_status ct_list_frames(ct_contents *contents, ct_error *error);

/* Sets `*bytes` to a stretch that lies within the file, which it may read into `room`. Any threads
 * may call it at once. */
ct_status ct_contents_read(const ct_contents *contents, uint64_t offset, size_t size,
                           ct_buffer *room, const uint8_t **bytes, ct_error *error);

/* Some of the listed frames, in a row. */
typedef struct ct_packed_frames {
    const ct_packed_frame *first;
    const ct_packed_frame *end;
} ct_packed_frames;

ct_packed_frames ct_all_frames(const ct_contents *contents);

/* Takes the frames of the next part off the front. Unless the file is cut, the last of them lists
 * the part's threads. */
ct_packed_frames ct_take_part(ct_packed_frames *rest);

uint64_t ct_plain_size_of(ct_packed_frames frames);

/* ---- One block: unpack.c --------------------------------------------------------------------- */

/* A column that is being read. */
typedef struct ct_column {
    ct_cursor cursor;
    ct_coding coding;
    uint64_t factor;
    uint64_t size;
    uint64_t last; /* the previous number, to which a difference adds */
    bool is_apart; /* it lies in the stream of other args */
    bool is_used;
} ct_column;

typedef struct ct_shape_arg {
    uint32_t key;
    ct_type type;
    ct_column *column;
} ct_shape_arg;

typedef struct ct_shape {
    uint32_t name;
    uint32_t category;
    ct_column *columns[CT_SHAPE_COLUMN_COUNT];
    uint32_t first_arg; /* in the body's `args` */
    uint32_t arg_count;
    uint32_t least_size;   /* of a record with no children */
    uint32_t omitted_size; /* of the args that have been left out */
} ct_shape;

/* A block's tables, which point into its inflated streams. */
typedef struct ct_body {
    CT_ARRAY(ct_column) columns;
    CT_ARRAY(ct_shape) shapes;
    CT_ARRAY(ct_shape_arg) args;
    ct_cursor text;
} ct_body;

/* Which args to read. If `is_wanted` is NULL, all are. Otherwise an arg is left out unless its
 * column also holds something that is wanted. */
typedef struct ct_wanted_keys {
    bool (*is_wanted)(const void *context, uint32_t key);
    const void *context;
} ct_wanted_keys;

/* A block whose columns are ready to be read. It must not move. */
typedef struct ct_block {
    ct_scope scope;
    const ct_contents *contents;
    const ct_packed_frame *frame;
    ct_wanted_keys keys;
    ct_buffer streams[CT_STREAM_COUNT]; /* inflated; the second only if a wanted arg lies there */
    ct_body body;
} ct_block;

/* Any threads may open blocks at once. Whatever this returns, ct_close_block() must follow. */
ct_status ct_open_block(ct_block *block, const ct_contents *contents, const ct_packed_frame *frame,
                        ct_wanted_keys keys, ct_error *error);
void ct_close_block(ct_block *block);

/* Goes back to the start of each column. */
ct_status ct_rewind_block(ct_block *block, ct_error *error);

/* Whether the columns and the text have been read to their ends, and no further. */
bool ct_body_is_used_up(const ct_body *body);

/* Fills an empty buffer with the content of a frame that is no block. */
ct_status ct_unpack_table(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_buffer *table, ct_error *error);

static CT_ALWAYS_INLINE uint64_t ct_value_of_number(ct_column *column, uint64_t number)
{
    if (column->coding != CT_CODING_UNSIGNED) {
        number = ct_unzigzag(number) + (column->coding == CT_CODING_DELTA ? column->last : 0);
        column->last = number;
    }
    return number * column->factor;
}

/* Past its end a column gives harmless values, and ct_body_is_used_up() tells. */
static CT_ALWAYS_INLINE uint64_t ct_next_value(ct_column *column)
{
    return ct_value_of_number(column, ct_cursor_varint(&column->cursor));
}

/* The same for times. They take one byte or two at random, so arithmetic replaces that branch. */
static CT_ALWAYS_INLINE uint64_t ct_next_time(ct_column *column)
{
    const uint8_t *at = column->cursor.next;
    if (column->cursor.ready - at < 2 || (at[0] & at[1]) >= CT_VARINT_MORE) {
        return ct_next_value(column);
    }
    uint64_t has_second = at[0] / CT_VARINT_MORE;
    column->cursor.next = at + 1 + has_second;
    return ct_value_of_number(column, at[0] % CT_VARINT_MORE | (at[1] * has_second)
                                                                   << CT_VARINT_BITS);
}

/* ---- Plain bytes: decode.c ------------------------------------------------------------------- */

/* Writes the plain bytes of an open block at `*plain`, and moves that past them. Whatever the block
 * holds, they are at most its plain size. */
ct_status ct_decode_block(const ct_body *body, const ct_packed_frame *block, uint8_t **plain,
                          ct_error *error);

/* Opens, decodes and closes a block. A frame that is no block is only checked. */
ct_status ct_unpack_frame(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_wanted_keys keys, uint8_t **plain, ct_error *error);

/* The same for several frames, into an empty buffer. */
ct_status ct_unpack_frames(const ct_contents *contents, ct_packed_frames frames,
                           ct_wanted_keys keys, ct_buffer *plain, ct_error *error);

/* ---- Trees: load.c --------------------------------------------------------------------------- */

/* Makes the head of a whole part of version 2, with each thread's key, count of nodes and size. The
 * caller frees `*head`, also after a failure. */
ct_status ct_unpack_head(const ct_contents *contents, ct_packed_frames part, ct_tree **head,
                         ct_error *error);

/* Takes `status`, the result of parsing unpacked bytes, and rewords a fault as damage of the packed
 * file. The checksums were right, so the fault was there before packing. It is thus never reported
 * as a cut, and its offset is dropped. Failures for memory or a limit pass unchanged. */
ct_status ct_blame_packed(ct_error *error, ct_status status);

/* CT_ERR_CORRUPT, for threads that differ from their part's list of them. */
ct_status ct_fail_unlisted(ct_error *error);

enum {
    CT_EMPTY_FILE_SIZE = CT_HEADER_SIZE + 2 * CT_COUNT_SIZE
};

/* What a packed file with no blocks unpacks to. */
extern const uint8_t ct_empty_file[CT_EMPTY_FILE_SIZE];

#endif
