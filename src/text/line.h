/* Taking lines of text apart, however they were saved. */
#ifndef CT_TEXT_LINE_H
#define CT_TEXT_LINE_H

#include "text/slices.h"

#define CT_BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool ct_is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline ct_string ct_without_final_blanks(ct_string text)
{
    while (text.size > 0 && ct_is_blank(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

/* The text without any UTF-8 byte-order mark at its start. */
static inline ct_string ct_without_mark(ct_string text)
{
    (void)ct_take_prefix(&text, CT_BYTE_ORDER_MARK);
    return text;
}

/* Trims blanks, and a byte-order mark, which joining files leaves at the starts of lines. */
static inline ct_string ct_trimmed_line(ct_string text)
{
    size_t first = text.size - ct_without_mark(text).size;
    while (first < text.size && ct_is_blank(text.data[first])) {
        first++;
    }
    return ct_without_final_blanks(ct_after(text, first));
}

/* The character that ends lines in a file that begins with `head`: CR only if there is no LF. */
static inline char ct_line_ending(ct_string head)
{
    return !memchr(head.data, '\n', head.size) && memchr(head.data, '\r', head.size) ? '\r' : '\n';
}

/* Sets `*taken` to the text before the first `separator`, and moves `*text` past that separator.
 * If there is none, it takes all of the text and returns false. */
static inline bool ct_take_until(ct_string *text, char separator, ct_string *taken)
{
    const char *found = memchr(text->data, separator, text->size);
    *taken = (ct_string){text->data, found ? (size_t)(found - text->data) : text->size};
    *text = ct_after(*text, taken->size + (found != NULL));
    return found != NULL;
}

#endif
