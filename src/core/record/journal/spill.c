#include "core/record/journal/spill.h"

#include "core/base/error.h"
#include "core/format/process.h"
#include "core/io/os.h"

enum {
    COPY_SIZE = 128 << 10,
    MOST_IDS_SIZE = 4 << 20 /* more would save no time */
};

void ct_spill_open(ct_spill *spill, const char *beside, size_t budget, ct_writer *writer,
                   ct_heap *heap)
{
    *spill = (ct_spill){writer, .starts.heap = heap, .chunk.heap = heap};
    /* A list is held twice while its record is made, and each buffer may have doubled. */
    spill->most_held = ct_size_min(budget / 16, MOST_IDS_SIZE);
    ct_scratch_open(&spill->file, beside, heap);
    spill->file.most_held = 0;
}

void ct_spill_close(ct_spill *spill)
{
    ct_scratch_close(&spill->file);
    ct_buffer_free(&spill->starts);
    ct_buffer_free(&spill->chunk);
}

static ct_status writer_status(const ct_spill *spill, ct_error *error)
{
    return ct_writer_failed(spill->writer) ? ct_fail_like(error, &spill->writer->error) : CT_OK;
}

static void write_section_part(ct_spill *spill, const ct_section_writer *nest, size_t from,
                               size_t to)
{
    ct_write(spill->writer, nest->section.data + from, to - from);
}

static void write_count(ct_spill *spill, uint64_t count)
{
    uint8_t bytes[CT_COUNT_SIZE];
    ct_put_u32(bytes, (uint32_t)count);
    ct_write(spill->writer, bytes, sizeof bytes);
}

static ct_status put_ids_away(ct_spill *spill, ct_section_writer *nest, ct_error *error)
{
    uint64_t offset = 0;
    ct_status status =
        ct_scratch_append(&spill->file, nest->ids.data, nest->ids.size, &offset, error);
    if (status != CT_OK) {
        return status;
    }
    ct_open *open = ct_buffer_items(&nest->open);
    for (; spill->depth < nest->depth; spill->depth++) {
        uint64_t start = offset + open[spill->depth].children_at;
        if (!ct_buffer_append(&spill->starts, &start, sizeof start)) {
            return ct_heap_fail(spill->starts.heap, error);
        }
        open[spill->depth].children_at = 0;
    }
    nest->ids.size = 0;
    return CT_OK;
}

/* Moves the ids in the file from `start` on to the output. */
static ct_status take_ids_back(ct_spill *spill, uint64_t start, ct_error *error)
{
    ct_status status = CT_OK;
    for (uint64_t at = start; at < spill->file.size && status == CT_OK; at += COPY_SIZE) {
        size_t size = ct_size_min(ct_size_from_u64(spill->file.size - at), COPY_SIZE);
        if (!ct_buffer_reserve(&spill->chunk, size)) {
            return ct_heap_fail(spill->chunk.heap, error);
        }
        status = ct_scratch_read(&spill->file, at, spill->chunk.data, size, error);
        if (status == CT_OK) {
            ct_write(spill->writer, spill->chunk.data, size);
        }
    }
    spill->file.size = start;
    return status;
}

ct_status ct_spill_drain(ct_spill *spill, ct_section_writer *nest, ct_error *error)
{
    write_section_part(spill, nest, CT_SECTION_HEAD_SIZE, nest->section.size);
    nest->section.size = CT_SECTION_HEAD_SIZE;
    ct_status status = writer_status(spill, error);

    if (status == CT_OK && nest->ids.size > spill->most_held) {
        status = put_ids_away(spill, nest, error);
    }
    return status;
}

ct_status ct_spill_complete_record(ct_spill *spill, ct_section_writer *nest, size_t record,
                                   ct_error *error)
{
    uint64_t start = *(const uint64_t *)ct_buffer_last(&spill->starts, sizeof start);
    spill->starts.size -= sizeof start;
    spill->depth--;

    size_t count_at = record + CT_NODE_CHILD_COUNT_AT;
    write_section_part(spill, nest, CT_SECTION_HEAD_SIZE, count_at);
    write_count(spill, (spill->file.size - start) / CT_ID_SIZE +
                           ct_get_u32(nest->section.data + count_at));
    ct_status status = take_ids_back(spill, start, error);
    write_section_part(spill, nest, count_at + CT_COUNT_SIZE, nest->section.size);
    nest->section.size = CT_SECTION_HEAD_SIZE;
    return status;
}

static void write_sequence(ct_spill *spill, uint32_t earlier_id, uint32_t last_id)
{
    uint8_t chunk[512 * CT_ID_SIZE];
    write_count(spill, last_id - earlier_id);
    for (uint64_t id = (uint64_t)earlier_id + 1;
         id <= last_id && !ct_writer_failed(spill->writer);) {
        uint8_t *at = chunk;
        while (at < chunk + sizeof chunk && id <= last_id) {
            at = ct_put_u64(at, id++);
        }
        ct_write(spill->writer, chunk, (size_t)(at - chunk));
    }
}

ct_status ct_spill_end_section(ct_spill *spill, ct_section_writer *nest, uint32_t earlier_id,
                               ct_error *error)
{
    write_section_part(spill, nest, CT_SECTION_HEAD_SIZE, nest->section.size);
    write_count(spill, (spill->file.size + nest->ids.size) / CT_ID_SIZE);
    ct_status status = take_ids_back(spill, 0, error);
    if (status != CT_OK) {
        return status;
    }
    ct_write(spill->writer, nest->ids.data, nest->ids.size);
    write_sequence(spill, earlier_id, nest->node_count);
    return writer_status(spill, error);
}
