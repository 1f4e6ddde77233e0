/* The input of an import: a file or a block of memory, as a format's reader wants it. Opening it
 * reads the *head*, its first 64 KiB after any gzip is undone, from which the format is
 * recognised. ct_import_input_start() then gives the reader a source of all the bytes, the head
 * included. */
#ifndef CT_CONVERT_IMPORT_INPUT_H
#define CT_CONVERT_IMPORT_INPUT_H

#include "convert/row.h"
#include "core/io/input.h"

enum {
    CT_HEAD_SIZE = 64 << 10
};

/* Set `heap`, `threads` and `observer`, and zero the rest. The observer hears how many bytes have
 * been read, and may be NULL. Once open, the struct must not move. */
typedef struct ct_import_input {
    ct_heap *heap;
    unsigned threads;
    ct_observer *observer;

    /* A hash of the `version` of each file that it has been opened on, which shows if one of them
     * changes between two readings. */
    uint64_t version;

    ct_input stream;     /* whose head is the first CT_HEAD_SIZE bytes, inflated */
    ct_string text_head; /* that head as UTF-8 */
    bool is_head_whole;  /* nothing follows the head */
    ct_error damage;     /* the cut or fault in gzip data that ended the bytes early, if any */

    /* The memory of the two heads, and the sources that input.c stacks on `stream`. */
    ct_buffer head_bytes;
    ct_buffer text_bytes;
    ct_source *utf8;
    ct_source *ahead;
    ct_forgiving_source forgiving;
} ct_import_input;

/* Opens `path` or, if that is NULL, `bytes`. Whatever it returns, ct_import_input_close() must
 * follow. */
ct_status ct_import_input_open(ct_import_input *input, const char *path, ct_string bytes,
                               ct_error *error);

/* Leaves the input ready to be opened again. Accepts a zeroed one. */
void ct_import_input_close(ct_import_input *input);

/* Gives the source that the reader of the format `row` is to read. The input owns it. */
ct_status ct_import_input_start(ct_import_input *input, const ct_format_row *row,
                                ct_source **source, ct_error *error);

/* How many threads are worth using on the input. */
static inline unsigned ct_import_input_threads(const ct_import_input *input)
{
    return input->is_head_whole ? 1 : input->threads;
}

#endif
