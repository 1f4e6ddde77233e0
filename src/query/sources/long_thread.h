/* Reading a thread that fills several blocks of a packed file, a block at a time. */
#ifndef CT_QUERY_SOURCES_LONG_THREAD_H
#define CT_QUERY_SOURCES_LONG_THREAD_H

#include "core/store/packed/reading.h"
#include "query/sources/reader.h"

/* The piece has one thread, whose blocks are followed by its spine. */
ct_status ct_read_long_thread(const ct_piece *piece, const ct_contents *contents,
                              ct_packed_frames blocks, ct_wanted_keys keys,
                              const ct_reading *reading, ct_batch_sink *sink, ct_error *error);

#endif
