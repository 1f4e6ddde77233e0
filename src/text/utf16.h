/* UTF-16, as some Windows tools save text, read as UTF-8. */
#ifndef CT_TEXT_UTF16_H
#define CT_TEXT_UTF16_H

#include "core/io/stream.h"

/* Whether the text begins with UTF-16's byte-order mark. */
bool ct_is_utf16(ct_string head);

/* Makes `*utf8` a source of what follows the mark of `utf16`; it is NULL after a failure. What is
 * not a character becomes U+FFFD, and one that the end cuts is dropped. */
ct_status ct_utf16_open(ct_source **utf8, ct_source *utf16, ct_heap *heap, ct_error *error);

/* Accepts NULL. */
void ct_utf16_close(ct_source *utf8);

#endif
