/* A source of UTF-8 that reads from a source of UTF-16, as some Windows tools save text. iconv()
 * does the conversion, a block at a time, and takes the byte order from the mark at the start. */
#include "text/utf16.h"

#include "core/base/error.h"
#include "core/base/value.h"

#include <errno.h>
#include <iconv.h>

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
