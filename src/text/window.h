/* Reading a stream of text. A window is a sliding view of the stream. NULs follow its end, so a
 * scanner needs no bounds check: when it meets a NUL, it asks whether that is the end. */
#ifndef CT_TEXT_WINDOW_H
#define CT_TEXT_WINDOW_H

#include "core/io/stream.h"

enum {
    CT_WINDOW_PADDING = 32
};

typedef struct ct_window {
    const char *next;
    const char *end;
    const char *held; /* NULL, or a place before `next` from which the text is kept */
    ct_source *source;
    ct_buffer bytes;
    uint64_t bytes_dropped; /* all that came before the first of `bytes` */
    size_t read_size;       /* doubles with each read, up to the largest */
    size_t largest_read;
    size_t limit;    /* on what must be in view at once */
    bool is_drained; /* the source has no more */
    ct_error error;  /* a failure to read, to allocate or to keep to the limit; it sticks */
} ct_window;

/* `limit` is the most bytes that a scanner may need in view at once, such as one line. */
void ct_window_open(ct_window *window, ct_source *source, ct_heap *heap, size_t limit);
void ct_window_close(ct_window *window);

/* Brings more text into view, and may move what is there. False at the end or after a failure. */
bool ct_window_extend(ct_window *window);

static inline size_t ct_window_left(const ct_window *window)
{
    return (size_t)(window->end - window->next);
}

/* Whether `count` bytes from `next` on are in view, or could be brought there. */
static inline bool ct_window_has(ct_window *window, size_t count)
{
    while (ct_window_left(window) < count) {
        if (!ct_window_extend(window)) {
            return false;
        }
    }
    return true;
}

/* Where `next` is in the stream. */
static inline uint64_t ct_window_offset(const ct_window *window)
{
    return window->bytes_dropped + window->bytes.size - ct_window_left(window);
}

/* Fails the window, because the text at `offset` is longer than the limit. */
void ct_window_fail_limit(ct_window *window, uint64_t offset);

/* Takes the text up to the next `ending`, or all that is left. The line lasts until the window is
 * next used. False at the end or after a failure. */
bool ct_window_line(ct_window *window, char ending, ct_string *line);

/* ---- UTF-16, as some Windows tools save text ------------------------------------------------- */

/* Whether the text begins with UTF-16's byte-order mark. */
bool ct_is_utf16(ct_string head);

/* Makes `*utf8` a source of what follows the mark of `utf16`; it is NULL after a failure. What is
 * not a character becomes U+FFFD, and one that the end cuts is dropped. */
ct_status ct_utf16_open(ct_source **utf8, ct_source *utf16, ct_heap *heap, ct_error *error);

/* Accepts NULL. */
void ct_utf16_close(ct_source *utf8);

#endif
