/* Puts a header before parts, copies their labels as they pass, and ends the file with the copy. */
#include "core/base/error.h"
#include "core/io/deflate.h"
#include "core/store/packed/packed.h"

/* Takes the next byte of a label. */
static ct_status note_byte(ct_packed_file *file, uint8_t byte, ct_error *error)
{
    ct_buffer *index = &file->index;
    if (index->size == UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the index passes the format's limit of 4 GiB");
    }
    if (!ct_buffer_append(index, &byte, 1)) {
        return ct_heap_fail(index->heap, error);
    }
    const uint8_t *label = index->data + file->label_at;
    size_t size = index->size - file->label_at;
    if (size < CT_LABEL_START_SIZE || size < ct_frame_header_size(label)) {
        return CT_OK;
    }
    ct_packed_frame frame = {0};
    ct_status status = ct_read_frame_header(label, &file->check, &frame, error);
    file->stored_left = ct_frame_size(&frame) - frame.label_size;
    file->label_at = index->size;
    return status;
}

static ct_status write_parts(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_packed_file *file = (ct_packed_file *)sink;
    ct_status status = CT_OK;
    for (size_t at = 0; at < size && status == CT_OK;) {
        size_t stored = ct_size_min(size - at, ct_size_from_u64(file->stored_left));
        file->stored_left -= stored;
        at += stored;
        if (at < size) {
            status = note_byte(file, ((const uint8_t *)bytes)[at++], error);
        }
    }
    file->size += size;
    return status == CT_OK ? file->out->write(file->out, bytes, size, error) : status;
}

ct_status ct_packed_file_open(ct_packed_file *file, ct_sink *out, ct_heap *heap, ct_error *error)
{
    uint8_t header[CT_PACKED_HEADER_SIZE];
    ct_put_packed_header(header);
    *file = (ct_packed_file){{write_parts}, out, .index.heap = heap, .size = sizeof header};
    return out->write(out, header, sizeof header, error);
}

ct_status ct_packed_file_close(ct_packed_file *file, ct_status status, ct_error *error)
{
    const ct_buffer *index = &file->index;
    if (status == CT_OK) {
        uint32_t size = (uint32_t)index->size;
        ct_packed_frame frame = {CT_FRAME_INDEX,
                                 .streams = {{size, size, ct_crc32(0, index->data, size)}}};
        status = ct_write_frame(file->out, &file->check, &frame, index->data, error);
    }
    if (status == CT_OK) {
        uint8_t trailer[CT_PACKED_TRAILER_SIZE];
        ct_put_u64(trailer, file->size);
        status = file->out->write(file->out, trailer, sizeof trailer, error);
    }
    ct_buffer_free(&file->index);
    return status;
}

ct_status ct_write_packed(void *packing, ct_sink *sink, ct_error *error)
{
    const ct_packing *part = packing;
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, sink, part->heap, error);
    if (status == CT_OK) {
        status = ct_pack_part(part, &file.sink, error);
    }
    return ct_packed_file_close(&file, status, error);
}
