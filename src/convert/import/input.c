/* Prepares an input for a format's probe and reader. Opening it reads the *head*, the first 64 KiB,
 * which the probes look at. Once the format is known, the sources that it needs are stacked:
 *
 *     file or memory, inflated  ->  UTF-16 to UTF-8  ->  read ahead  ->  forgiving  ->  reader
 *     (core/io/input.h)             for text in UTF-16   with threads    for formats that can
 *                                                                        use a cut stream
 *
 * The forgiving source ends quietly where gzip data is cut or damaged, and notes that in `damage`.
 */
#include "convert/import/input.h"

#include "core/base/hash.h"
#include "core/io/read_ahead.h"
#include "text/line.h"
#include "text/window.h"

static ct_status count_bytes(void *observer, uint64_t size, ct_error *error)
{
    return ct_observer_advance(observer, size, error);
}

/* Sets `text_head` to the head as UTF-8, without any byte order mark. */
static ct_status decode_head(ct_import_input *input, ct_error *error)
{
    ct_string head = input->stream.head;
    if (!ct_is_utf16(head)) {
        input->text_head = ct_without_mark(head);
        return CT_OK;
    }
    ct_memory_source utf16 = ct_source_of_memory(head.data, head.size);
    ct_source *utf8 = NULL;
    ct_status status = ct_utf16_open(&utf8, &utf16.source, input->heap, error);
    status = status == CT_OK ? ct_source_read_all(utf8, &input->text_bytes, error) : status;
    ct_utf16_close(utf8);
    input->text_head = ct_text_in(&input->text_bytes);
    return status;
}

ct_status ct_import_input_open(ct_import_input *input, const char *path, ct_string bytes,
                               ct_error *error)
{
    ct_input *stream = &input->stream;
    *stream = (ct_input){.heap = input->heap, .count = count_bytes, .context = input->observer};
    input->head_bytes.heap = input->heap;
    input->text_bytes.heap = input->heap;
    if (!ct_buffer_set_capacity(&input->head_bytes, CT_HEAD_SIZE)) {
        return ct_heap_fail(input->heap, error);
    }
    ct_status status =
        ct_input_open(stream, path, bytes, input->head_bytes.data, CT_HEAD_SIZE, error);
    input->version = ct_hash_pair(input->version, stream->file.version, 1);
    input->is_head_whole = stream->head.size < CT_HEAD_SIZE;
    input->damage = stream->damage;
    return status == CT_OK ? decode_head(input, error) : status;
}

ct_status ct_import_input_start(ct_import_input *input, const ct_format_row *row,
                                ct_source **source, ct_error *error)
{
    ct_source *top = input->stream.source;
    ct_status status = CT_OK;
    if (row->is_text && ct_is_utf16(input->stream.head)) {
        status = ct_utf16_open(&input->utf8, top, input->heap, error);
        top = input->utf8;
    } else if (row->is_text) {
        /* The stream gives `unread_head` first, and then the rest of the file. We put the head
         * without its byte order mark there, so that the reader never sees the mark. */
        ct_string text = input->text_head;
        input->stream.content.unread_head = ct_source_of_memory(text.data, text.size);
    }
    if (status == CT_OK && !row->reads_ahead && ct_import_input_threads(input) > 1) {
        ct_read_ahead_options options = {.threads = 2};
        status = ct_read_ahead_open(&input->ahead, top, &options, input->heap, error);
        top = input->ahead;
    }
    input->forgiving = ct_forgive(top, true, &input->damage);
    *source = row->is_stream ? &input->forgiving.source : top;
    return status;
}

void ct_import_input_close(ct_import_input *input)
{
    ct_read_ahead_close(input->ahead);
    ct_utf16_close(input->utf8);
    ct_input_close(&input->stream);
    ct_buffer_free(&input->text_bytes);
    ct_buffer_free(&input->head_bytes);
    *input =
        (ct_import_input){input->heap, input->threads, input->observer, .version = input->version};
}
