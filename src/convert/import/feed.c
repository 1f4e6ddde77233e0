#include "convert/import/feed.h"

#include "core/io/read_ahead.h"
#include "text/line.h"
#include "text/utf16.h"

static ct_status count_bytes(void *observer, uint64_t size, ct_error *error)
{
    return observer ? ct_observer_advance(observer, size, error) : CT_OK;
}

static ct_status decode_head(ct_feed *feed, ct_error *error)
{
    ct_string head = feed->head;
    if (!ct_is_utf16(head)) {
        feed->text_head = ct_without_mark(head);
        return CT_OK;
    }
    ct_memory_source utf16 = ct_source_of_memory(head.data, head.size);
    ct_source *utf8 = NULL;
    ct_status status = ct_utf16_open(&utf8, &utf16.source, feed->heap, error);
    if (status == CT_OK) {
        status = ct_source_read_all(utf8, &feed->text_bytes, error);
    }
    ct_utf16_close(utf8);
    feed->text_head = ct_text_in(&feed->text_bytes);
    return status;
}

ct_status ct_feed_open(ct_feed *feed, const char *path, ct_string bytes, ct_error *error)
{
    feed->head_bytes.heap = feed->heap;
    feed->text_bytes.heap = feed->heap;
    feed->input = (ct_input){
        .heap = feed->heap,
        .count = count_bytes,
        .context = feed->observer,
    };
    if (!ct_buffer_set_capacity(&feed->head_bytes, CT_HEAD_SIZE)) {
        return ct_heap_fail(feed->heap, error);
    }
    ct_status status =
        ct_input_open(&feed->input, path, bytes, feed->head_bytes.data, CT_HEAD_SIZE, error);
    feed->head = feed->input.head;
    feed->is_head_whole = feed->head.size < CT_HEAD_SIZE;
    feed->damage = feed->input.damage;
    return status == CT_OK ? decode_head(feed, error) : status;
}

ct_status ct_feed_start(ct_feed *feed, const ct_format_row *row, ct_source **source,
                        ct_error *error)
{
    ct_source *strict = feed->input.source;
    ct_status status = CT_OK;
    if (row->is_text && ct_is_utf16(feed->head)) {
        status = ct_utf16_open(&feed->utf8, strict, feed->heap, error);
        strict = feed->utf8;
    } else if (row->is_text) { /* this leaves out any mark */
        ct_string text = feed->text_head;
        feed->input.content.unread_head = ct_source_of_memory(text.data, text.size);
    }
    if (status == CT_OK && !row->reads_ahead && ct_feed_threads(feed) > 1) {
        ct_read_ahead_options options = {.threads = 2};
        status = ct_read_ahead_open(&feed->ahead, strict, &options, feed->heap, error);
        strict = feed->ahead;
    }
    feed->forgiving = ct_forgive(strict, true, &feed->damage);
    *source = row->is_stream ? &feed->forgiving.source : strict;
    return status;
}

void ct_feed_close(ct_feed *feed)
{
    ct_read_ahead_close(feed->ahead);
    ct_utf16_close(feed->utf8);
    ct_input_close(&feed->input);
    ct_buffer_free(&feed->text_bytes);
    ct_buffer_free(&feed->head_bytes);
    *feed = (ct_feed){.heap = feed->heap, .threads = feed->threads, .observer = feed->observer};
}
