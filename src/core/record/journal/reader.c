#include "core/record/journal/reader.h"

ct_stream_reader ct_read_stream(const ct_journal_index *index, ct_stream_id stream, ct_heap *heap)
{
    const ct_found_block *blocks = ct_buffer_items(&index->blocks);
    size_t low = 0;
    for (size_t high = ct_index_count(index); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ct_compare_streams(blocks[middle].stream, stream) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (ct_stream_reader){index, stream, low, .fetched.heap = heap};
}

/* The next that has not been given already, in a copy or itself. NULL at the end. */
static ct_found_block *take_found(ct_stream_reader *reader)
{
    ct_found_block *blocks = ct_buffer_items(&reader->index->blocks);
    while (reader->next < ct_index_count(reader->index) &&
           ct_compare_streams(blocks[reader->next].stream, reader->stream) == 0) {
        ct_found_block *found = &blocks[reader->next++];
        if (found->order >= reader->next_order) {
            return found;
        }
    }
    return NULL;
}

/* Blocks are counted as lost from the gaps in their numbers, except where a ring has made way. */
ct_status ct_next_block(ct_stream_reader *reader, ct_journal_block *block, ct_error *error)
{
    *block = (ct_journal_block){0};
    bool expects_gaps = reader->index->slot_size != 0 && reader->stream.kind == CT_STREAM_THREAD;
    uint64_t lost = 0;
    uint64_t first_offset = 0;
    for (ct_found_block *found; !block->events.data && (found = take_found(reader));) {
        ct_range events;
        ct_status status = ct_index_events(reader->index, found, &reader->fetched, &events, error);
        if (status != CT_OK) {
            return status;
        }
        if (!events.data && found->is_whole) {
            found->is_whole = false; /* it may be half written, and sound by the next reading */
        }
        uint64_t gap = expects_gaps ? 0 : found->order - reader->next_order;
        bool follows =
            events.data && gap == 0 && ct_index_links(reader->index, events, reader->last_check);
        if (found->is_new && !follows && !expects_gaps) {
            continue;
        }
        first_offset = first_offset == 0 ? found->offset : first_offset;
        if (events.data) {
            lost = gap + (gap == 0 && !follows);
            *block = (ct_journal_block){events, found->offset, .follows_gap = !follows};
            reader->next_order = found->order + 1;
            reader->last_check = found->check;
            reader->last = found;
        } else {
            gap += found->used != 0 || found->check != 0;
            lost = gap > lost ? gap : lost;
        }
    }
    if (!block->events.data && lost == 0 && reader->last && reader->last->waiting_size > 0) {
        const ct_found_block *last = reader->last;
        block->events =
            (ct_range){reader->index->waiting.data + last->waiting_at, last->waiting_size};
        block->offset = last->offset;
        reader->last = NULL;
    }
    block->follows_gap |= lost > 0;
    ct_note_loss(&reader->damage, expects_gaps ? 0 : lost, first_offset);
    return CT_OK;
}
