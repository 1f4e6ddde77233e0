#include "convert/export/spellings.h"

enum {
    LONGEST_STRING = 256,
    MOST_TEXT = 4 << 20
};

void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out)
{
    ct_heap *heap = out->pending.heap;
    *spellings = (ct_spellings){head->strings, spell, .text.heap = heap, .starts.heap = heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&spellings->text);
    ct_writer writer;
    ct_writer_open(&writer, &sink.sink, heap);
    size_t *starts =
        ct_buffer_push(&spellings->starts, (head->string_count + (size_t)1) * sizeof *starts);
    for (size_t i = 0; starts && i <= head->string_count; i++) {
        starts[i] = spellings->text.size + writer.pending.size;
        if (i < head->string_count && head->strings[i].size <= LONGEST_STRING &&
            starts[i] < MOST_TEXT) {
            spell(&writer, head->strings[i]);
        }
    }
    ct_write_repeated(&writer, ' ', CT_SPELLING_STEP);
    if (ct_writer_close(&writer, NULL) != CT_OK || !starts) {
        spellings->text.size = 0;
        ct_heap_fail(heap, ct_writer_failed(out) ? NULL : &out->error);
    }
}

void ct_free_spellings(ct_spellings *spellings)
{
    ct_buffer_free(&spellings->text);
    ct_buffer_free(&spellings->starts);
}
