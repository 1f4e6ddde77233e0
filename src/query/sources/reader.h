/* Reading one of calltree's own files, or a tree in memory, a piece at a time.
 *
 *     reader -> part -> piece -> calls, through the piece's `source`
 *
 * A *reader* is an open file. The file holds one *part* or several, each a tree with a head of its
 * own; only a packed file has several. A *piece* is some threads of one part: a few megabytes of
 * short threads, which are held once the piece is loaded, or one long thread, which is never held.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *journal* is the log of events that a program writes while it records. To *replay* it is
 *     to turn those events into calls.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *scratch file* is a temporary file for bytes that are put aside. */
#ifndef CT_QUERY_SOURCES_READER_H
#define CT_QUERY_SOURCES_READER_H

#include "core/base/array.h"
#include "core/io/input.h"
#include "core/io/scratch.h"
#include "query/batch.h"

enum {
    CT_USUAL_PIECE_SIZE = 4 << 20
};

typedef struct ct_piece_options {
    ct_scan_options scan_options;
    bool needs_records; /* the piece is to be written, or used as a tree */
    unsigned threads;   /* to decode a long thread with */
    size_t piece_size;  /* the plain bytes to aim for; not 0 */
    const char *beside; /* for a scratch file, as for ct_scratch_open() */
} ct_piece_options;

/* What a part says of one of its pieces. */
typedef struct ct_piece_range {
    size_t first; /* its threads are those of the part from `first` to before `end` */
    size_t end;
    uint64_t least_time; /* no call lies outside these */
    uint64_t most_time;
    size_t first_frame; /* in a packed file, its frames are these, up to before `end_frame` */
    size_t end_frame;
    uint64_t stored_size; /* as a measure of progress */
} ct_piece_range;

/* One tree of a file. It lives until its opener has released it, and all of its pieces have been
 * freed. */
typedef struct ct_part {
    struct ct_reader *reader;
    const ct_tree *head;             /* with each thread's key and count of nodes */
    ct_tree *owned;                  /* the head, unless that is the reader's */
    CT_ARRAY(ct_piece_range) ranges; /* there is at least one */
    ct_first_start start;
    atomic_size_t users;
} ct_part;

typedef struct ct_piece {
    ct_thread_source source; /* its head lists only this piece's threads */
    ct_tree *tree;           /* that head, unless it is the part's own */
    bool has_nodes;          /* the head is a tree that can be walked */
    bool has_valid_links;    /* a journal's parent and child ids need no verifying */

    ct_heap heap;
    ct_part *part; /* NULL for a piece of a stream */
    ct_piece_range range;
    ct_piece_options options;
    CT_ARRAY(ct_call) calls; /* of each thread in turn, if they are held so; `tree` counts them */
    ct_buffer args;
} ct_piece;

/* The first member of the struct that implements it. */
typedef struct ct_reader {
    ct_heap heap;
    size_t size;      /* of that struct */
    const char *path; /* for messages, or NULL */
    size_t piece_size;

    /* Only the reader of a plain file has this function. Such a reader is a *stream*: it gives each
     * piece once and in order, as a tree that the caller frees. `*piece` stays NULL at the end. */
    ct_status (*next_tree)(struct ct_reader *reader, ct_tree **piece, ct_error *error);

    /* Any other reader opens any part, and loads any piece, on any number of threads at once. */
    size_t part_count;
    ct_status (*open_part)(struct ct_reader *reader, size_t number, ct_part *part, ct_error *error);
    ct_status (*load)(ct_piece *piece, ct_error *error);

    /* A reader of a tree in memory has none of those functions. The tree is its only piece. */
    const ct_tree *tree;
    ct_tree *owned; /* that tree, unless it is borrowed */

    void (*close)(struct ct_reader *reader); /* optional: frees what the reader holds */
} ct_reader;

/* Opens an input that nothing has read yet. If the reader turns out to be a stream, `input` must
 * outlive it. Any other reader needs only that the input's file stays open. `piece_size` is the
 * plain bytes to aim for in a piece. A file that cannot be read in pieces, and any file under
 * salvage, is loaded whole. Messages do not name the path. Whatever it returns, close `*reader`. */
ct_status ct_open_reader(ct_input *input, const ct_load_options *options, size_t piece_size,
                         ct_reader **reader, ct_error *error);

/* A reader whose only piece is `tree`. It takes the tree over, even if it fails. */
ct_status ct_open_tree_reader(ct_tree *tree, ct_reader **reader, ct_error *error);

/* The same for a tree that outlives the reader, which needs no closing. `name` may be NULL. */
void ct_borrow_tree(ct_reader *reader, const ct_tree *tree, const char *name);

/* Accepts NULL. */
void ct_close_reader(ct_reader *reader);

/* `*part` is NULL after a failure. The caller releases it before the reader is closed. */
ct_status ct_open_part(ct_reader *reader, size_t number, ct_part **part, ct_error *error);

/* Accepts NULL. */
void ct_release_part(ct_part *part);

/* Opens the piece that `part->ranges` has at `number`. Its calls can be read only after
 * ct_load_piece(). It keeps its part alive. Whatever this returns, free `*piece`. */
ct_status ct_open_piece(ct_part *part, size_t number, const ct_piece_options *options,
                        ct_piece **piece, ct_error *error);
/* Makes a piece of a whole tree, and takes the tree over even if it fails. The piece is loaded
 * already. Whatever this returns, free `*piece`. */
ct_status ct_piece_of_tree(ct_tree *tree, const ct_piece_options *options, ct_piece **piece,
                           ct_error *error);
/* Makes the piece's `source` ready to read. It does nothing if that is so already. */
ct_status ct_load_piece(ct_piece *piece, ct_error *error);

/* Accepts NULL. */
void ct_free_piece(ct_piece *piece);

/* ---- For the readers themselves -------------------------------------------------------------- */

/* Either may succeed and leave `*reader` NULL, having read nothing, to have the file loaded whole.
 */
ct_status ct_open_packed_reader(const ct_input *input, const ct_load_options *options,
                                ct_reader **reader, ct_error *error);
ct_status ct_open_journal_reader(const ct_input *input, const ct_load_options *options,
                                 size_t piece_size, ct_reader **reader, ct_error *error);

/* Opens a packed file that lies in a scratch file, which must outlive the reader. */
ct_status ct_open_packed_extent(ct_scratch *scratch, ct_extent extent,
                                const ct_load_options *options, ct_reader **reader,
                                ct_error *error);

/* The file that a packed reader reads, or NULL for any other reader. */
const struct ct_contents *ct_packed_contents(const ct_reader *reader);

/* Makes a zeroed struct of `size` bytes that begins with a reader. */
ct_status ct_new_reader(size_t size, const ct_load_options *options, ct_reader **reader,
                        ct_error *error);

/* Appends to the list of a part's pieces. */
ct_status ct_add_piece_range(ct_part *part, ct_piece_range range, ct_error *error);

/* Lists the pieces of a part whose head is set, so that each takes about `piece_size`. */
ct_status ct_divide_part(ct_part *part, uint64_t stored_size, ct_error *error);

/* Parses `sections`, the plain bytes of the piece's threads, into the piece's tree. The buffer must
 * come from the piece's heap. It is taken over even after a failure. */
ct_status ct_fill_piece(ct_piece *piece, ct_buffer *sections, ct_error *error);

#endif
