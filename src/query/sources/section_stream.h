/* Looking at DFTCGRP2 sections as their bytes go by, in writes of any size and in bounded memory. A
 * section is one thread. A stream calls a visitor for each field, and may pass the bytes on.
 *
 * Terms:
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - DFTCGRP2 is the plain, uncompressed file format.
 *   - A section's *head* is its thread's key and count of nodes. A *node head* is the fields of
 *     fixed size with which a stored node begins. */
#ifndef CT_QUERY_SOURCES_SECTION_STREAM_H
#define CT_QUERY_SOURCES_SECTION_STREAM_H

#include "core/format/process.h"
#include "core/io/stream.h"
#include "query/batch.h"

/* In the order in which they come. A node is the fields from its head to its args. */
typedef enum ct_section_field {
    CT_SECTION_FIELD_HEAD,
    CT_SECTION_FIELD_NODE_HEAD,
    CT_SECTION_FIELD_CHILDREN,
    CT_SECTION_FIELD_ARG_COUNT,
    CT_SECTION_FIELD_ARGS,
    CT_SECTION_FIELD_ROOT_COUNT,
    CT_SECTION_FIELD_ROOTS,
    CT_SECTION_FIELD_SEQUENCE_COUNT,
    CT_SECTION_FIELD_SEQUENCE
} ct_section_field;

/* A visitor may change the bytes, but not their layout. A list of ids or args may come in several
 * runs, each of `count` items. */
typedef ct_status ct_field_visitor(void *context, ct_section_field field, uint8_t *bytes,
                                   uint32_t count, ct_error *error);

typedef struct ct_section_stream {
    ct_sink sink;
    ct_sink *out; /* gets the bytes after `visit`, or is NULL */
    ct_field_visitor *visit;
    void *context;
    uint32_t string_count; /* a string id past this, or an unknown type, is CT_ERR_CORRUPT */

    ct_buffer pending; /* the start of a field that is not yet whole */
    ct_section_field next;
    uint32_t nodes_left;
    uint32_t items_left; /* of the next field; one that is no list has 1 */
} ct_section_stream;

/* Set `out`, `visit`, `context` and `string_count` first. After this, write the bytes to
 * `stream->sink`, and then call ct_close_section_stream(). */
void ct_open_section_stream(ct_section_stream *stream, ct_heap *heap);

/* Returns `status`, or CT_ERR_CORRUPT if the bytes ended inside a section. */
ct_status ct_close_section_stream(ct_section_stream *stream, ct_status status, ct_error *error);

/* Sets `*are_valid` if the threads of a source that can be written are in the builder's order, and
 * have no fault that ct_verify() would find. For any other threads, only ct_verify() can tell. */
ct_status ct_check_ordered_links(ct_thread_source *source, bool *are_valid, ct_error *error);

#endif
