/* A tree's strings as a format writes them. Calls repeat a few strings endlessly, so each short one
 * is escaped once. Any threads may use them at once. */
#ifndef CT_CONVERT_EXPORT_SPELLINGS_H
#define CT_CONVERT_EXPORT_SPELLINGS_H

#include "format/tree.h"

enum {
    CT_SPELLING_STEP = 32 /* so many bytes can be read from the start of any spelling */
};

typedef void ct_speller(ct_writer *out, ct_string text);

typedef struct ct_spellings {
    const ct_string *strings;
    ct_speller *spell;
    ct_buffer text;
    ct_buffer starts; /* of size_t: for each string, and then the end */
} ct_spellings;

/* A failure is left in `out`. ct_free_spellings() must follow. */
void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out);
void ct_free_spellings(ct_spellings *spellings);

static inline void ct_write_spelled(ct_writer *out, const ct_spellings *spellings, uint32_t id)
{
    const size_t *starts = ct_buffer_items(&spellings->starts);
    size_t size = spellings->text.size > 0 ? starts[id + 1] - starts[id] : 0;
    if (size == 0) {
        spellings->spell(out, spellings->strings[id]);
    } else if (size <= CT_SPELLING_STEP && ct_writer_has_room(out, CT_SPELLING_STEP)) {
        memcpy(ct_writer_next(out), spellings->text.data + starts[id], CT_SPELLING_STEP);
        ct_writer_advance(out, ct_writer_next(out) + size);
    } else {
        ct_write(out, spellings->text.data + starts[id], size);
    }
}

#endif
