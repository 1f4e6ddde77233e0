/* The way from a file or a block of memory to a reader: the bytes are counted for progress,
 * inflated, looked at, decoded and read in advance, each where it applies. */
#ifndef CT_CONVERT_IMPORT_FEED_H
#define CT_CONVERT_IMPORT_FEED_H

#include "convert/observer.h"
#include "convert/row.h"
#include "core/io/input.h"

enum {
    CT_HEAD_SIZE = 64 << 10
};

/* Start with `heap`, `threads` and `observer`, which may be NULL. Once open, a feed must not move.
 */
typedef struct ct_feed {
    ct_heap *heap;
    unsigned threads;
    ct_observer *observer;

    ct_string head;      /* the first CT_HEAD_SIZE bytes, inflated */
    ct_string text_head; /* the same as UTF-8 */
    bool is_head_whole;
    ct_error damage; /* what ended a forgiving source early */

    ct_input input;
    ct_buffer head_bytes;
    ct_buffer text_bytes;
    ct_source *utf8;
    ct_source *ahead;
    ct_forgiving_source forgiving;
} ct_feed;

/* Opens `path` or, if that is NULL, `bytes`. Whatever it returns, ct_feed_close() must follow. */
ct_status ct_feed_open(ct_feed *feed, const char *path, ct_string bytes, ct_error *error);

/* Leaves the feed ready to be opened again. */
void ct_feed_close(ct_feed *feed);

/* Gives the source for the format's reader. */
ct_status ct_feed_start(ct_feed *feed, const ct_format_row *row, ct_source **source,
                        ct_error *error);

/* How many threads are worth using on the input. */
static inline unsigned ct_feed_threads(const ct_feed *feed)
{
    return feed->is_head_whole ? 1 : feed->threads;
}

#endif
