/* Folded stacks: a line is the frames from root to leaf, joined by semicolons, and a weight. */
#ifndef CT_FORMATS_FOLDED_FOLDED_H
#define CT_FORMATS_FOLDED_FOLDED_H

#include "convert/formats/formats.h"
#include "text/decimal.h"
#include "text/line.h"

/* Takes the last word off `text`, if it is a number. */
static inline bool ct_folded_take_weight(ct_string *text, ct_string *weight)
{
    size_t at = text->size;
    while (at > 0 && (ct_is_digit(text->data[at - 1]) || strchr(".eE+-", text->data[at - 1]))) {
        at--;
    }
    *weight = ct_after(*text, at);
    if ((at > 0 && !ct_is_blank(text->data[at - 1])) || !ct_is_number(*weight)) {
        return false;
    }
    *text = ct_without_final_blanks((ct_string){text->data, at});
    return true;
}

/* Whether a stack is one frame of three words or more, or ends in a colon. */
static inline bool ct_folded_is_like_title(ct_string stack)
{
    size_t spaces = 0;
    for (size_t i = 0; i < stack.size; i++) {
        if (ct_is_one_of(stack.data[i], ";(<[")) {
            return false;
        }
        spaces += stack.data[i] == ' ';
    }
    return stack.size > 0 && (spaces > 1 || stack.data[stack.size - 1] == ':');
}

ct_status ct_folded_probe(struct ct_importer *importer);
ct_status ct_folded_read(struct ct_importer *importer);
ct_status ct_folded_write(struct ct_exporter *exporter);

#endif
