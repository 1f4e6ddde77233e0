/* Decoding a packed block straight into calls, with no records made.
 *
 * A block holds records in the order in which calls ended. But in the builder's order a call's id
 * is its number in the order in which calls began, so each goes straight to its place in a batch.
 * A call with the id N at depth D began when N - D calls had ended. */
#ifndef CT_QUERY_SOURCES_COLUMNS_H
#define CT_QUERY_SOURCES_COLUMNS_H

#include "core/store/packed/reading.h"
#include "query/batch.h"

/* Fills `calls` with those of each of the piece's threads in turn. `args` gets their args.
 * `*is_ordered` is false, with no error, unless the block holds just these threads, undamaged and
 * in the builder's order. */
ct_status ct_decode_threads(ct_block *block, const ct_tree *piece, ct_buffer *calls,
                            ct_buffer *args, bool *is_ordered, ct_error *error);

/* Decodes one block of a long thread, of whose calls `ended` ended in earlier blocks. Each call
 * that begins and ends in the block goes to `calls[id - ended - 1]`, which has room for `capacity`
 * calls. Other places are left as they were. */
ct_status ct_decode_stretch(ct_block *block, const ct_tree *head, uint64_t ended, ct_call *calls,
                            size_t capacity, ct_buffer *args, ct_error *error);

#endif
