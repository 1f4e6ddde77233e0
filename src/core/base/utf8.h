/* Decoding and encoding UTF-8, and escaping text that may hold any bytes. This is in core/base
 * because error messages are escaped with it. */
#ifndef CT_CORE_BASE_UTF8_H
#define CT_CORE_BASE_UTF8_H

#include <calltree/calltree.h>

enum {
    CT_NOT_UTF8 = -1,
    CT_SHOWN_CHARACTER_MAX = 8
};

/* Takes one character off the front of `text`, which is not empty, and returns its code point.
 * For anything malformed it takes one byte and returns CT_NOT_UTF8. */
int32_t ct_utf8_next(ct_string *text);

/* Takes one character off `text`, and spells it so that a terminal shows it and does not
 * obey it: as itself, or as \n, \x1b or \u202e. Returns the size of the spelling. */
size_t ct_show_character(ct_string *text, char shown[CT_SHOWN_CHARACTER_MAX]);

/* Returns the size of the UTF-8. A surrogate or a code past U+10FFFF is spelled as U+FFFD. */
size_t ct_spell_utf8(uint32_t code, uint8_t spelled[4]);

#endif
