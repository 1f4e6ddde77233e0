/* A window shows a stream of text a stretch at a time, in one buffer:
 *
 *     dropped | held ... next ... end | NULs
 *
 * A scanner moves `next` through the buffer. When it reaches `end`, ct_window_extend() moves the
 * text that is still needed to the front, and reads more behind it. That text begins at `next`, or
 * at `held` if the scanner may have to go back. Its size is limited, so that one endless line
 * cannot take all memory. */
#include "text/window.h"

#include "core/base/bytes.h"
#include "core/base/error.h"

enum {
    FIRST_READ = 4 << 10,
    /* Few system calls, and the text is still in the core's cache when it is scanned. */
    USUAL_READ = 128 << 10
};

void ct_window_open(ct_window *window, ct_source *source, ct_heap *heap, size_t limit)
{
    static const char nothing[CT_WINDOW_PADDING] = {0};
    *window = (ct_window){
        .next = nothing,
        .end = nothing,
        .source = source,
        .bytes.heap = heap,
        .read_size = FIRST_READ,
        .largest_read = USUAL_READ,
        .limit = limit,
    };
}

void ct_window_close(ct_window *window)
{
    ct_buffer_free(&window->bytes);
}

void ct_window_fail_limit(ct_window *window, uint64_t offset)
{
    ct_fail(&window->error, CT_ERR_LIMIT, offset,
            "a line, string or event is longer than the limit of %zu bytes (max_line)",
            window->limit);
}

/* Moves the last `kept` bytes to the front, and makes room for `wanted` more. */
static bool slide(ct_window *window, size_t kept, size_t wanted)
{
    ct_buffer *bytes = &window->bytes;
    size_t left = ct_window_left(window);
    size_t capacity = ct_size_add(ct_size_add(kept, wanted), CT_WINDOW_PADDING);
    if (capacity > bytes->capacity && !ct_buffer_set_capacity(bytes, capacity)) {
        ct_heap_fail(bytes->heap, &window->error);
        return false;
    }
    memmove(bytes->data, bytes->data + bytes->size - kept, kept);
    window->bytes_dropped += bytes->size - kept;
    bytes->size = kept;
    window->next = (const char *)bytes->data + kept - left;
    window->held = window->held ? (const char *)bytes->data : NULL;
    return true;
}

bool ct_window_extend(ct_window *window)
{
    if (window->is_drained || window->error.status != CT_OK) {
        return false;
    }
    size_t kept = (size_t)(window->end - (window->held ? window->held : window->next));
    if (kept > window->limit) {
        ct_window_fail_limit(window, window->bytes_dropped + window->bytes.size - kept);
        return false;
    }
    /* Reading as much again as is kept makes a long line take linear time. Reading at most one byte
     * past the limit ensures that the check above sees every line that is too long. */
    size_t wanted = ct_size_max(window->read_size, kept);
    wanted = ct_size_min(wanted - 1, window->limit - kept) + 1;
    if (!slide(window, kept, wanted)) {
        return false;
    }
    ct_buffer *bytes = &window->bytes;
    size_t got = 0;
    window->error.status =
        window->source->read(window->source, bytes->data + kept, wanted, &got, &window->error);
    bytes->size += got;
    memset(bytes->data + bytes->size, 0, CT_WINDOW_PADDING);
    window->end = (const char *)bytes->data + bytes->size;
    window->is_drained = got < wanted;
    window->read_size = ct_size_min(2 * window->read_size, window->largest_read);
    return got > 0 && window->error.status == CT_OK;
}

bool ct_window_line(ct_window *window, char ending, ct_string *line)
{
    size_t searched = 0;
    do {
        size_t left = ct_window_left(window);
        const char *found = memchr(window->next + searched, ending, left - searched);
        if (found) {
            *line = (ct_string){window->next, (size_t)(found - window->next)};
            window->next = found + 1;
            return true;
        }
        searched = left;
    } while (ct_window_extend(window));

    *line = (ct_string){window->next, searched};
    window->next = window->end;
    return searched > 0 && window->error.status == CT_OK;
}
