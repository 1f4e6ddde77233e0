/* The process serializer. What DFTCGRP2 calls a process is one thread, and its section is
 *
 *     u32 pid, u32 tid, u32 host, u32 node count, nodes, list of roots, call sequence
 *
 * where both lists are a u32 count and u64 ids, and node.h gives the layout of a node. Reading a
 * section checks every byte of it once, and notes where each node begins. Nothing is copied.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. A *piece* is a
 * ct_tree that holds only a few of a file's threads. It borrows its strings from a *head tree*,
 * which describes the whole file but has no nodes. */
#include "core/format/process.h"

#include "core/base/error.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Each record's size depends on its content, so the processor cannot fetch ahead unaided. */
    NODE_PREFETCH_DISTANCE = 1024,
    THREAD_TEXT_SIZE = 200
};

typedef struct section_parser {
    ct_tree *tree;
    ct_thread *thread;
    uint32_t stored_strings; /* counts a last string that may be the metadata */
    const ct_tree *head;     /* describes the whole file; only for messages */
    size_t position;         /* of the thread in the whole file; only for messages */
    ct_cursor *cursor;
    ct_error *error;
} section_parser;

typedef struct thread_text {
    char text[THREAD_TEXT_SIZE];
} thread_text;

uint8_t *ct_put_section_head(uint8_t *at, ct_thread_key key, uint32_t node_count)
{
    at = ct_put_u32(at, key.pid);
    at = ct_put_u32(at, key.tid);
    at = ct_put_u32(at, key.host);
    return ct_put_u32(at, node_count);
}

uint8_t *ct_put_id_list(uint8_t *at, ct_ids ids)
{
    at = ct_put_u32(at, (uint32_t)ids.count);
    return ct_put_bytes(at, ids.encoded, ids.count * CT_ID_SIZE);
}

uint8_t *ct_put_counting_list(uint8_t *at, uint32_t count)
{
    at = ct_put_u32(at, count);
    for (uint64_t id = 1; id <= count; id++) {
        at = ct_put_u64(at, id);
    }
    return at;
}

ct_thread_key ct_read_thread_key(ct_cursor *cursor)
{
    ct_thread_key key;
    key.pid = ct_cursor_u32(cursor);
    key.tid = ct_cursor_u32(cursor);
    key.host = ct_cursor_u32(cursor);
    return key;
}

ct_ids ct_read_id_list(ct_cursor *cursor)
{
    uint32_t count = ct_cursor_u32(cursor);
    const uint8_t *encoded = ct_cursor_take(cursor, (uint64_t)count * CT_ID_SIZE);
    return (ct_ids){encoded ? count : 0, encoded};
}

ct_status ct_fail_cut(ct_error *error, const ct_cursor *cursor, const char *format, ...)
{
    char where[2 * THREAD_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(where, sizeof where, format, arguments);
    va_end(arguments);
    uint64_t size = cursor->file_offset + ct_cursor_size(cursor);
    return ct_fail(error, CT_ERR_TRUNCATED, size,
                   "the file is cut short at byte %" PRIu64 ", in %s", size, where);
}

static thread_text describe_thread(const section_parser *reader)
{
    thread_text thread;
    snprintf(thread.text, sizeof thread.text,
             "thread %zu of %" PRIu32 " (pid %" PRIu32 ", tid %" PRIu32 ")", reader->position + 1,
             reader->head->thread_count, reader->thread->key.pid, reader->thread->key.tid);
    return thread;
}

/* The count of strings as the file states it, which includes the metadata's entry. */
static uint32_t stored_string_count(const ct_tree *head)
{
    return head->stored_strings > head->string_count ? head->stored_strings : head->string_count;
}

static ct_status fail_in_node(const section_parser *reader, uint32_t position, ct_node_fault fault)
{
    const ct_cursor *cursor = reader->cursor;
    uint64_t offset = cursor->file_offset + ct_cursor_offset(cursor);
    thread_text thread = describe_thread(reader);
    if (fault == CT_NODE_CUT) {
        return ct_fail_cut(reader->error, cursor, "node %" PRIu32 " of %s", position + 1,
                           thread.text);
    }
    if (fault == CT_NODE_BAD_TYPE) {
        return ct_fail(reader->error, CT_ERR_CORRUPT, offset,
                       "unknown arg type %u at byte %" PRIu64 ", in node %" PRIu32 " of %s",
                       *cursor->next, offset, position + 1, thread.text);
    }
    return ct_fail(reader->error, CT_ERR_CORRUPT, offset,
                   "string id %" PRIu32 " at byte %" PRIu64 " is past the table of %" PRIu32
                   " strings, in node %" PRIu32 " of %s",
                   ct_get_u32(cursor->next), offset, stored_string_count(reader->head),
                   position + 1, thread.text);
}

/* The hot loop of a load. It checks and notes nodes from `*position` until the end or a fault, and
 * works on copies so that they stay in registers. */
static CT_NEVER_INLINE ct_node_fault scan_nodes(const section_parser *reader,
                                                ct_id_indexer *indexer, uint32_t *position)
{
    ct_cursor cursor = *reader->cursor;
    ct_id_indexer noted = *indexer;
    const uint32_t string_count = reader->tree->string_count;

    ct_node_fault fault = CT_NODE_VALID;
    uint32_t at = *position;
    for (; at < noted.count; at++) {
        const uint8_t *record = cursor.next;
        ct_prefetch(record, NODE_PREFETCH_DISTANCE);
        fault = ct_check_node(&cursor, string_count);
        if (CT_UNLIKELY(fault != CT_NODE_VALID)) {
            noted.records[at] = record; /* so that index_nodes() can try this node again */
            break;
        }
        ct_id_indexer_add(&noted, at, record);
    }
    *reader->cursor = cursor;
    *indexer = noted;
    *position = at;
    return fault;
}

static ct_status index_nodes(const section_parser *reader, ct_id_indexer *indexer)
{
    ct_tree *tree = reader->tree;
    uint32_t position = 0;
    ct_node_fault fault = scan_nodes(reader, indexer, &position);

    /* The last string was left out of `string_count` because it looks like metadata. If a node
     * refers to it, it is an ordinary string after all. So count it in, and go on from that
     * node. */
    if (fault == CT_NODE_BAD_STRING && tree->string_count < reader->stored_strings) {
        tree->string_count = reader->stored_strings;
        reader->cursor->next = indexer->records[position];
        fault = scan_nodes(reader, indexer, &position);
    }
    if (fault != CT_NODE_VALID) {
        return fail_in_node(reader, position, fault);
    }
    bool is_built = ct_id_indexer_finish(indexer, tree->seed, &reader->thread->index);
    return is_built ? CT_OK : ct_heap_fail(&tree->heap, reader->error);
}

static ct_status read_section_nodes(const section_parser *reader)
{
    ct_tree *tree = reader->tree;
    ct_id_indexer indexer;
    ct_status status = ct_id_indexer_begin(&indexer, reader->thread->node_count, &tree->arena)
                           ? index_nodes(reader, &indexer)
                           : ct_heap_fail(&tree->heap, reader->error);
    ct_id_indexer_free(&indexer);
    return status;
}

static ct_status read_section_head(const section_parser *reader)
{
    ct_thread *thread = reader->thread;
    ct_cursor *cursor = reader->cursor;
    thread->key = ct_read_thread_key(cursor);
    thread->node_count = ct_cursor_u32(cursor);
    if (cursor->is_cut) {
        return ct_fail_cut(reader->error, cursor, "the head of thread %zu of %" PRIu32,
                           reader->position + 1, reader->head->thread_count);
    }
    if (!ct_cursor_could_hold(cursor, thread->node_count, CT_NODE_LEAST_SIZE)) {
        return ct_fail_cut(
            reader->error, cursor, "%s, which counts %" PRIu32 " nodes with %zu bytes left",
            describe_thread(reader).text, thread->node_count, ct_cursor_left(cursor));
    }
    return CT_OK;
}

static ct_status read_section_list(const section_parser *reader, const char *name, ct_ids *ids)
{
    *ids = ct_read_id_list(reader->cursor);
    if (reader->cursor->is_cut) {
        return ct_fail_cut(reader->error, reader->cursor, "the %s of %s", name,
                           describe_thread(reader).text);
    }
    return CT_OK;
}

static ct_status parse_section(const section_parser *reader)
{
    ct_thread *thread = reader->thread;
    *thread = (ct_thread){.tree = reader->tree, .section.data = reader->cursor->next};
    ct_status status = read_section_head(reader);
    if (status == CT_OK) {
        status = read_section_nodes(reader);
    }
    if (status == CT_OK) {
        status = read_section_list(reader, "list of roots", &thread->roots);
    }
    if (status == CT_OK) {
        status = read_section_list(reader, "call sequence", &thread->sequence);
    }
    thread->section.size = (size_t)(reader->cursor->next - thread->section.data);
    return status;
}

ct_status ct_read_section(ct_tree *tree, uint32_t position, uint32_t stored_strings,
                          ct_cursor *cursor, ct_error *error)
{
    ct_thread *thread = &tree->threads[position];
    return parse_section(
        &(section_parser){tree, thread, stored_strings, tree, position, cursor, error});
}

ct_status ct_read_section_of(const ct_tree *head, size_t position, ct_tree *piece,
                             ct_cursor *cursor, ct_error *error)
{
    ct_thread *thread = &piece->threads[piece->thread_count++];
    return parse_section(
        &(section_parser){piece, thread, piece->string_count, head, position, cursor, error});
}
