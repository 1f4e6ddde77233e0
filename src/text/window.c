/* Reading a stream of text: a window through which a scanner sees it, and a decoder of UTF-16.
 *
 * A window shows a stream of text a stretch at a time, in one buffer:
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
#include "core/base/value.h"

#include <errno.h>
#include <iconv.h>

/* ---- The window ------------------------------------------------------------------------------ */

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

/* ---- UTF-16 ---------------------------------------------------------------------------------- */

/* A source of UTF-8 that reads from a source of UTF-16. iconv() converts a block at a time, and
 * takes the byte order from the mark at the start. */

#define REPLACEMENT "\xef\xbf\xbd" /* U+FFFD, for what is not a character */

enum {
    UNIT_SIZE = 2,
    UNITS_PER_READ = 2048,
    MOST_UTF8_PER_UNIT = sizeof REPLACEMENT - 1
};

typedef struct converter {
    ct_source source; /* stands first, so that a pointer to it points to the converter */
    ct_source *utf16;
    ct_heap *heap;
    iconv_t state;
    ct_error failure; /* of `utf16`, kept until all that came before it has been read */
    bool is_drained;
    size_t held; /* the bytes of a character that the latest read split */
    char units[UNITS_PER_READ * UNIT_SIZE];
    char text[UNITS_PER_READ * MOST_UTF8_PER_UNIT];
    ct_memory_source unread; /* the end of `text` that the caller has not taken yet */
} converter;

bool ct_is_utf16(ct_string head)
{
    return ct_string_starts_with(head, ct_str("\xff\xfe")) ||
           ct_string_starts_with(head, ct_str("\xfe\xff"));
}

/* Fills `text` from the next block of UTF-16. */
static void convert_more(converter *self)
{
    size_t got = 0;
    self->failure.status = self->utf16->read(self->utf16, self->units + self->held,
                                             sizeof self->units - self->held, &got, &self->failure);
    self->held += got;
    self->is_drained = self->failure.status != CT_OK || self->held < sizeof self->units;

    char *in = self->units;
    char *out = self->text;
    size_t room = sizeof self->text;
    while (iconv(self->state, &in, &self->held, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        memcpy(out, REPLACEMENT, MOST_UTF8_PER_UNIT);
        out += MOST_UTF8_PER_UNIT;
        room -= MOST_UTF8_PER_UNIT;
        in += UNIT_SIZE;
        self->held -= UNIT_SIZE;
    }
    memmove(self->units, in, self->held);
    self->unread = ct_source_of_memory(self->text, sizeof self->text - room);
}

static ct_status read_text(ct_source *source, void *bytes, size_t size, size_t *got,
                           ct_error *error)
{
    converter *self = (converter *)source;
    ct_source *unread = &self->unread.source;
    unread->read(unread, bytes, size, got, NULL);
    while (*got < size && !self->is_drained) {
        size_t more = 0;
        convert_more(self);
        unread->read(unread, (char *)bytes + *got, size - *got, &more, NULL);
        *got += more;
    }
    bool has_failed = *got < size && self->failure.status != CT_OK;
    return has_failed ? ct_fail_like(error, &self->failure) : CT_OK;
}

ct_status ct_utf16_open(ct_source **utf8, ct_source *utf16, ct_heap *heap, ct_error *error)
{
    *utf8 = NULL;
    converter *made = ct_heap_allocate_zeroed(heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(heap, error);
    }
    made->state = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)made->state == -1) {
        ct_heap_release(heap, made, sizeof *made);
        return ct_fail_system(error, errno, "convert UTF-16 with iconv");
    }
    made->source.read = read_text;
    made->utf16 = utf16;
    made->heap = heap;
    made->unread = ct_source_of_memory(NULL, 0);
    *utf8 = &made->source;
    return CT_OK;
}

void ct_utf16_close(ct_source *utf8)
{
    converter *self = (converter *)utf8;
    if (self) {
        iconv_close(self->state);
        ct_heap_release(self->heap, self, sizeof *self);
    }
}
