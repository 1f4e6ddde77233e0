/* Saying what a file is that calltree cannot read. */
#ifndef CT_TEXT_GUESS_H
#define CT_TEXT_GUESS_H

#include <calltree/calltree.h>

/* A phrase such as "a zip archive". `head` is the file's first bytes as they are, and `text_head`
 * is the same converted to UTF-8. */
const char *ct_guess_content(ct_string head, ct_string text_head);

/* As ct_guess_content(), but NULL unless the file is surely of a kind that calltree does not read.
 */
const char *ct_foreign_content(ct_string head, ct_string text_head);

/* Whether a line begins with a date or a time; whether it has columns of numbers. */
bool ct_looks_like_log_line(ct_string line);
bool ct_looks_like_table_row(ct_string line);

/* Whether few of the bytes are control characters. */
bool ct_looks_like_text(ct_string head);

#endif
