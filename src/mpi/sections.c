#include "mpi/sections.h"

#include "base/error.h"
#include "format/process.h"

enum {
    /* A common stripe of parallel file systems, and small enough to stay in the cache. */
    PIECE_SIZE = 1 << 20
};

static void flush(ct_section_writer *writer)
{
    ct_shared_file_write(writer->file, writer->offset, writer->pending.data, writer->pending.size);
    writer->offset += writer->pending.size;
    writer->pending.size = 0;
}

/* Returns the copy, or NULL if this rank has failed. Only a huge node passes PIECE_SIZE. */
static uint8_t *append(ct_section_writer *writer, const uint8_t *bytes, size_t size)
{
    ct_team *team = writer->file->team;
    if (writer->pending.size + size >= PIECE_SIZE) {
        flush(writer);
    }
    uint8_t *copy = ct_team_is_well(team) ? ct_buffer_push(&writer->pending, size) : NULL;
    if (ct_team_check_memory(team, copy != NULL, writer->pending.heap)) {
        ct_put_bytes(copy, bytes, size);
    }
    return copy;
}

/* Past the last record, the start of the two lists. */
static const uint8_t *record_at(const ct_thread *thread, size_t index)
{
    return index < thread->node_count ? thread->index.records[index]
                                      : thread->roots.encoded - CT_COUNT_SIZE;
}

/* The end of the longest run of records from `first` on that fits a piece; one always does. */
static size_t end_of_piece(const ct_thread *thread, size_t first)
{
    const uint8_t *start = record_at(thread, first);
    size_t end = first + 1;
    while (end < thread->node_count && record_at(thread, end + 1) - start < PIECE_SIZE) {
        end++;
    }
    return end;
}

static void write_nodes(ct_section_writer *writer, const ct_thread *thread,
                        const ct_section_edit *edit, const char *name)
{
    ct_team *team = writer->file->team;
    for (size_t first = 0, end = 0; first < thread->node_count; first = end) {
        end = end_of_piece(thread, first);
        const uint8_t *start = record_at(thread, first);
        uint8_t *copy = append(writer, start, (size_t)(record_at(thread, end) - start));
        if (!copy) {
            return;
        }
        ct_rewritten result = ct_rewrite_nodes(thread, edit, first, end - first, copy);
        writer->has_rounded |= result == CT_REWRITTEN_ROUNDED;
        if (result == CT_REWRITTEN_TOO_LARGE) {
            team->status =
                ct_fail(&team->error, CT_ERR_LIMIT, 0,
                        "a number of %s passes 64 bits in the file's unit and origin", name);
        }
    }
}

/* They need no change, so long ones go straight from the tree. */
static void write_lists(ct_section_writer *writer, const ct_thread *thread)
{
    const uint8_t *lists = record_at(thread, thread->node_count);
    size_t size = (size_t)(thread->section.data + thread->section.size - lists);
    if (size < PIECE_SIZE) {
        append(writer, lists, size);
        return;
    }
    flush(writer);
    ct_shared_file_write(writer->file, writer->offset, lists, size);
    writer->offset += size;
}

void ct_write_section(ct_section_writer *writer, const ct_thread *thread, const ct_place *place,
                      const uint32_t *string_ids, const char *name)
{
    if (place->offset != writer->offset + writer->pending.size) {
        flush(writer);
        writer->offset = place->offset;
    }
    uint8_t head[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(head, place->key, thread->node_count);
    append(writer, head, sizeof head);
    write_nodes(writer, thread, &(ct_section_edit){place->key, string_ids, place->conversion},
                name);
    write_lists(writer, thread);
}

void ct_section_writer_close(ct_section_writer *writer)
{
    flush(writer);
    ct_buffer_free(&writer->pending);
}
