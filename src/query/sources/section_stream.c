#include "query/sources/section_stream.h"

#include "core/base/error.h"

enum {
    CHUNK_SIZE = 256 << 10
};

/* Steps over as many whole args as there are, and returns their count. */
static uint32_t take_args(const ct_section_stream *stream, ct_cursor *cursor, bool *is_damaged)
{
    uint32_t count = 0;
    for (ct_cursor ahead = *cursor; count < stream->items_left; count++) {
        ct_node_fault fault = ct_check_arg(&ahead, stream->string_count);
        if (fault != CT_NODE_VALID) {
            *is_damaged = fault != CT_NODE_CUT;
            break;
        }
        cursor->next = ahead.next;
    }
    return count;
}

static uint32_t take_ids(const ct_section_stream *stream, ct_cursor *cursor)
{
    uint32_t count = (uint32_t)ct_size_min(stream->items_left, ct_cursor_left(cursor) / CT_ID_SIZE);
    ct_cursor_skip(cursor, (uint64_t)count * CT_ID_SIZE);
    return count;
}

/* A head or a count. Its last four bytes count what follows. */
static bool take_fixed(ct_section_stream *stream, ct_cursor *cursor, bool *is_damaged)
{
    size_t size = stream->next == CT_SECTION_FIELD_NODE_HEAD ? CT_NODE_HEAD_SIZE : CT_COUNT_SIZE;
    size = stream->next == CT_SECTION_FIELD_HEAD ? CT_SECTION_HEAD_SIZE : size;
    const uint8_t *at = ct_cursor_take(cursor, size);
    if (!at) {
        return false;
    }
    uint32_t count = ct_get_u32(at + size - CT_COUNT_SIZE);
    *(stream->next == CT_SECTION_FIELD_HEAD ? &stream->nodes_left : &stream->items_left) = count;
    if (stream->next == CT_SECTION_FIELD_NODE_HEAD) {
        stream->nodes_left--;
        *is_damaged = ct_get_u32(at + CT_NODE_NAME_AT) >= stream->string_count ||
                      ct_get_u32(at + CT_NODE_CATEGORY_AT) >= stream->string_count;
    }
    return true;
}

static bool is_list(ct_section_field field)
{
    return field == CT_SECTION_FIELD_CHILDREN || field == CT_SECTION_FIELD_ARGS ||
           field == CT_SECTION_FIELD_ROOTS || field == CT_SECTION_FIELD_SEQUENCE;
}

static ct_section_field field_after(const ct_section_stream *stream)
{
    if (stream->next == CT_SECTION_FIELD_HEAD || stream->next == CT_SECTION_FIELD_ARGS) {
        return stream->nodes_left > 0 ? CT_SECTION_FIELD_NODE_HEAD : CT_SECTION_FIELD_ROOT_COUNT;
    }
    return stream->next == CT_SECTION_FIELD_SEQUENCE ? CT_SECTION_FIELD_HEAD : stream->next + 1;
}

/* Visits the fields that are pending and whole, and sets `*used` to their size. */
static ct_status visit_fields(ct_section_stream *stream, size_t *used, ct_error *error)
{
    ct_cursor cursor = ct_cursor_over(stream->pending.data, stream->pending.size);
    ct_status status = CT_OK;
    for (bool is_whole = true; is_whole && status == CT_OK; *used = ct_cursor_offset(&cursor)) {
        ct_section_field field = stream->next;
        uint8_t *bytes = stream->pending.data + ct_cursor_offset(&cursor);
        bool is_damaged = false;
        uint32_t count = 0;
        if (is_list(field)) {
            count = field == CT_SECTION_FIELD_ARGS ? take_args(stream, &cursor, &is_damaged)
                                                   : take_ids(stream, &cursor);
            stream->items_left -= count;
            is_whole = stream->items_left == 0;
        } else {
            is_whole = take_fixed(stream, &cursor, &is_damaged);
            count = is_whole;
        }
        if (is_damaged) {
            return ct_fail(error, CT_ERR_CORRUPT, 0,
                           "a node has a string id past the table or an unknown arg type");
        }
        stream->next = is_whole ? field_after(stream) : field;
        status = count > 0 ? stream->visit(stream->context, field, bytes, count, error) : CT_OK;
    }
    return status;
}

static ct_status take_bytes(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_section_stream *stream = (ct_section_stream *)sink;
    ct_buffer *pending = &stream->pending;
    ct_status status = CT_OK;
    for (size_t done = 0; done < size && status == CT_OK; done += CHUNK_SIZE) {
        if (!ct_buffer_append(pending, (const uint8_t *)bytes + done,
                              ct_size_min(size - done, CHUNK_SIZE))) {
            return ct_heap_fail(pending->heap, error);
        }
        size_t used = 0;
        status = visit_fields(stream, &used, error);
        if (status == CT_OK && stream->out) {
            status = stream->out->write(stream->out, pending->data, used, error);
        }
        pending->size -= used;
        memmove(pending->data, pending->data + used, pending->size);
    }
    return status;
}

void ct_open_section_stream(ct_section_stream *stream, ct_heap *heap)
{
    stream->sink.write = take_bytes;
    stream->pending = (ct_buffer){.heap = heap};
    stream->next = CT_SECTION_FIELD_HEAD;
}

ct_status ct_close_section_stream(ct_section_stream *stream, ct_status status, ct_error *error)
{
    if (status == CT_OK && (stream->next != CT_SECTION_FIELD_HEAD || stream->pending.size > 0)) {
        status = ct_fail(error, CT_ERR_CORRUPT, 0, "a thread's section ends too soon");
    }
    ct_buffer_free(&stream->pending);
    return status;
}
