/* Gives the sound blocks of one stream of a journal, in order. */
#ifndef CT_CORE_RECORD_JOURNAL_READER_H
#define CT_CORE_RECORD_JOURNAL_READER_H

#include "core/record/journal/index.h"

/* Once a stream has been read to its end, any number of threads may read it again at once, and get
 * the same blocks whatever has been written since. */
typedef struct ct_stream_reader {
    const ct_journal_index *index;
    ct_stream_id stream;
    size_t next; /* in the index */
    uint64_t next_order;
    uint32_t last_check;
    const ct_found_block *last; /* that was given, until its waiting calls have been */
    ct_buffer fetched;          /* to be freed */
    ct_journal_damage damage;
} ct_stream_reader;

typedef struct ct_journal_block {
    ct_range events; /* until the next block is read; NULL data at the end of the stream */
    uint64_t offset;
    bool follows_gap;
} ct_journal_block;

ct_stream_reader ct_read_stream(const ct_journal_index *index, ct_stream_id stream, ct_heap *heap);

/* After the last block come the waiting calls that it shows, as if they were one more. */
ct_status ct_next_block(ct_stream_reader *reader, ct_journal_block *block, ct_error *error);

#endif
