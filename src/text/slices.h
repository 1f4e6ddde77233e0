/* Taking strings apart, and putting them together. */
#ifndef CT_TEXT_SLICES_H
#define CT_TEXT_SLICES_H

#include "core/base/buffer.h"
#include "core/base/value.h"

/* The text without its first `size` bytes. */
static inline ct_string ct_after(ct_string text, size_t size)
{
    return (ct_string){text.data + size, text.size - size};
}

/* Takes `prefix` off the text, if it is there. */
static inline bool ct_take_prefix(ct_string *text, const char *prefix)
{
    bool is_there = ct_string_starts_with(*text, ct_str(prefix));
    *text = is_there ? ct_after(*text, strlen(prefix)) : *text;
    return is_there;
}

static inline bool ct_is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static inline ct_string ct_text_in(const ct_buffer *buffer)
{
    return (ct_string){(const char *)buffer->data, buffer->size};
}

/* Replaces what `text` holds by `first`, `middle` and `last`, and returns the result. No NUL is
 * added. The result's `data` is NULL if the heap is out of memory. */
static inline ct_string ct_join_texts(ct_buffer *text, ct_string first, const char *middle,
                                      ct_string last)
{
    text->size = 0;
    bool is_joined = ct_buffer_append(text, first.data, first.size) &&
                     ct_buffer_append(text, middle, strlen(middle)) &&
                     ct_buffer_append(text, last.data, last.size);
    return is_joined ? ct_text_in(text) : (ct_string){0};
}

#endif
