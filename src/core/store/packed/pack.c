/* Packs one plain file. Its bytes arrive in writes of any size, and this file reads them as they
 * pass, to hand whole strings, calls and lists to the packer in blocks.c. A writer that knows how
 * its calls nest, such as a journal's replay, writes only the head of the file as bytes. It gives
 * its threads through the ct_call_sink, and those go straight to the packer.
 *
 * The reader expects one of these things next:
 *
 *     HEADER -> STRING -> THREAD -> RECORD -> ROOTS -> SEQUENCE -> THREAD_END -> THREAD ...
 *               (each)              (each)
 *                                    |  ^
 *                                    v  |    only for a record whose children no block could hold
 *                                  LONG_ARGS
 *
 * It waits until it has all of that thing, unless that is larger than a block. Then it passes on
 * the bytes or ids as they come, before it looks at what it expects next.
 *
 * Only a thread in the builder's order may have a list of open calls, so the reader also checks
 * whether the records are in that order. A thread that is not is packed all the same.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A *long thread* fills several blocks. Its *open calls* are those that have begun but not
 *     ended where one of its blocks ends. A frame after its last block may list them.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A *piece* here is one of the things that the reader expects, such as a string or a record.
 *   - A *nested* thread is one that comes through the ct_call_sink, and not as bytes.
 *   - The packer's `thread.lists_open_calls` starts true for each thread. This file clears it
 *     when the thread leaves the builder's order. blocks.c then writes no list of open calls,
 *     and checks every prediction. */
#include "core/store/packed/writing.h"

#include "core/base/hash.h"
#include "core/format/head.h"
#include "core/format/keys.h"
#include "core/format/process.h"

enum {
    PLAIN_CHUNK_SIZE = 64 << 10, /* to read at a time, while it is still in the cache */
    CALLS_TO_PACK_AT_ONCE = 64
};

typedef enum plain_piece {
    EXPECTS_HEADER = 0,
    EXPECTS_STRING, /* or, after the last, the count of threads */
    EXPECTS_THREAD,
    EXPECTS_RECORD,
    EXPECTS_LONG_ARGS,
    EXPECTS_ROOTS,
    EXPECTS_SEQUENCE,
    EXPECTS_THREAD_END
} plain_piece;

/* Stands for a list of ids, in constant space. */
typedef struct id_list_hash {
    uint64_t count;
    uint64_t hash;
} id_list_hash;

/* A call that has begun, as its descendants have shown, and whose record has yet to come. */
typedef struct expected_caller {
    uint64_t id;
    id_list_hash children;
} expected_caller;

typedef struct plain_reader {
    ct_call_sink sink;
    ct_scope scope;
    ct_packer packer;
    uint64_t reported_size; /* of the plain bytes, as progress */

    ct_buffer pending;  /* the bytes that have arrived, from the first that has not been read */
    size_t wanted_size; /* reading is not worth another try until `pending` is this large */
    ct_cursor cursor;   /* over `pending` */

    plain_piece expected;
    uint32_t strings_left;
    uint32_t threads_left;
    uint32_t nodes_left;
    uint32_t bytes_left; /* of a long string */
    uint32_t ids_left;   /* of a long list */
    ct_closed_call long_call;

    /* For checking the order. The first of `callers` stands above the roots, and has the id 0. */
    CT_ARRAY(expected_caller) callers;
    uint64_t highest_id;
    id_list_hash listed; /* what has passed of the current list of children or roots */
    uint64_t seed;
} plain_reader;

static bool fail_invalid_plain(plain_reader *reader)
{
    return ct_scope_fail(&reader->scope, CT_ERR_CORRUPT, 0,
                         "what is being packed is no valid tree");
}

/* ---- Checking the builder's order ------------------------------------------------------------ */

static id_list_hash hash_one_more_id(id_list_hash list, uint64_t id, uint64_t seed)
{
    return (id_list_hash){list.count + 1, ct_fold_product(list.hash + (id ^ seed), seed | 1)};
}

static void hash_listed_ids(plain_reader *reader, ct_ids ids)
{
    id_list_hash listed = reader->listed;
    for (size_t i = 0; i < ids.count; i++) {
        listed = hash_one_more_id(listed, ct_get_id(ids, i), reader->seed);
    }
    reader->listed = listed;
}

/* Whether the list that has just passed has exactly the children of the innermost caller. */
static bool has_listed_children(plain_reader *reader)
{
    id_list_hash listed = reader->listed;
    id_list_hash children = CT_LAST(&reader->callers)->children;
    reader->listed = (id_list_hash){0};
    return listed.count == children.count && listed.hash == children.hash;
}

/* The builder numbers calls as they begin. So a leaf shows which of its callers began just before
 * it: one for each level that it lies below the innermost caller that is known. */
static bool is_next_leaf(plain_reader *reader, const ct_closed_call *leaf)
{
    size_t depth = reader->callers.count - 1;
    if (leaf->level < depth || leaf->id > reader->packer.thread.node_count ||
        leaf->id != reader->highest_id + (leaf->level - depth) + 1) {
        return false;
    }
    for (uint64_t id = reader->highest_id + 1; id < leaf->id; id++) {
        if (!CT_APPEND(&reader->scope.heap, &reader->callers, (expected_caller){.id = id})) {
            return false;
        }
    }
    reader->highest_id = leaf->id;
    return true;
}

/* Whether the call is the innermost expected caller, at the right level and with the right
 * children. If so, it is popped. `callers` then has the entry above the roots, `level` callers and
 * the call itself, hence the 2. */
static bool is_next_caller(plain_reader *reader, const ct_closed_call *call)
{
    bool is_next = reader->callers.count == (uint64_t)call->level + 2 &&
                   CT_LAST(&reader->callers)->id == call->id && has_listed_children(reader);
    reader->callers.count -= is_next;
    return is_next;
}

/* Whether the thread is still in the builder's order after this call, whose children have passed
 * through hash_listed_ids(). */
static bool keeps_builders_order(plain_reader *reader, const ct_closed_call *call)
{
    if (!(call->child_count == 0 ? is_next_leaf(reader, call) : is_next_caller(reader, call))) {
        return false;
    }
    expected_caller *caller = CT_LAST(&reader->callers);
    caller->children = hash_one_more_id(caller->children, call->id, reader->seed);
    return call->parent_id == caller->id;
}

/* ---- Reading. Each function returns false after a failure, or to wait for more bytes. -------- */

/* Takes `size` bytes if they have all arrived, and else returns NULL. */
static const uint8_t *take_if_whole(plain_reader *reader, uint64_t size)
{
    return size <= ct_cursor_left(&reader->cursor) ? ct_cursor_take(&reader->cursor, size) : NULL;
}

/* Takes a u32 count, and with it that many items unless they are more than a block could hold.
 * `*left` is then 0, or else the count of the items, which are all still to come. */
static const uint8_t *take_counted(plain_reader *reader, size_t item_size, uint32_t *left)
{
    ct_cursor ahead = reader->cursor;
    uint32_t count = ct_cursor_u32(&ahead);
    uint64_t size = CT_COUNT_SIZE + (uint64_t)count * item_size;
    *left = size > reader->packer.block_size ? count : 0;
    return take_if_whole(reader, *left > 0 ? CT_COUNT_SIZE : size);
}

static bool read_plain_header(plain_reader *reader)
{
    const uint8_t *header = take_if_whole(reader, CT_HEADER_SIZE + CT_COUNT_SIZE);
    if (!header) {
        return false;
    }
    reader->strings_left = ct_get_u32(header + CT_HEADER_SIZE);
    reader->expected = EXPECTS_STRING;
    return ct_pack_bytes(&reader->packer, header, CT_HEADER_SIZE + CT_COUNT_SIZE);
}

static bool read_plain_string(plain_reader *reader)
{
    const uint8_t *string = take_counted(reader, 1, &reader->bytes_left);
    if (!string) {
        return false;
    }
    uint32_t size = ct_get_u32(string);
    reader->strings_left--;
    return ct_pack_string(
        &reader->packer, size,
        (ct_string){(const char *)string + CT_COUNT_SIZE, size - reader->bytes_left});
}

static bool read_plain_thread_count(plain_reader *reader)
{
    const uint8_t *count = take_if_whole(reader, CT_COUNT_SIZE);
    if (!count) {
        return false;
    }
    reader->threads_left = ct_get_u32(count);
    reader->expected = EXPECTS_THREAD;
    return ct_pack_bytes(&reader->packer, count, CT_COUNT_SIZE);
}

static bool read_plain_thread_head(plain_reader *reader)
{
    if (reader->threads_left == 0 || ct_cursor_left(&reader->cursor) < CT_SECTION_HEAD_SIZE) {
        return false;
    }
    ct_thread_key key = ct_read_thread_key(&reader->cursor);
    reader->nodes_left = ct_cursor_u32(&reader->cursor);
    reader->threads_left--;
    reader->expected = EXPECTS_RECORD;
    reader->callers.count = 0;
    reader->highest_id = 0;
    reader->listed = (id_list_hash){0};
    return CT_APPEND(&reader->scope.heap, &reader->callers, (expected_caller){0}) &&
           ct_pack_thread_head(&reader->packer, key, reader->nodes_left, NULL);
}

static CT_ALWAYS_INLINE bool read_call_head(plain_reader *reader, ct_cursor *cursor,
                                            ct_closed_call *call)
{
    const uint8_t *record = ct_cursor_take(cursor, CT_NODE_HEAD_SIZE);
    if (!record) {
        return false;
    }
    ct_node_head head = ct_get_node_head(record);
    *call = (ct_closed_call){
        .id = head.id,
        .parent_id = head.parent_id,
        .start = head.start,
        .duration = head.duration,
        .name = head.name,
        .category = head.category,
        .level = (uint32_t)head.level,
        .child_count = head.child_count,
    };
    size_t string_count = reader->packer.key_kinds.size;
    return (head.name < string_count && head.category < string_count) || fail_invalid_plain(reader);
}

static CT_ALWAYS_INLINE bool read_call_args(plain_reader *reader, ct_cursor *cursor,
                                            ct_closed_call *call)
{
    const ct_buffer *kinds = &reader->packer.key_kinds;
    bool may_have_flags = false;
    call->args = cursor->next;
    for (uint32_t left = ct_cursor_u32(cursor); left > 0; left--) {
        const uint8_t *arg = cursor->next;
        ct_node_fault fault = ct_check_arg(cursor, (uint32_t)kinds->size);
        if (fault != CT_NODE_VALID) {
            return fault != CT_NODE_CUT && fail_invalid_plain(reader);
        }
        uint8_t kind = kinds->data[ct_get_u32(arg)];
        may_have_flags |= kind == CT_FLAGS_KEY || kind == CT_LENGTH_KEY;
    }
    call->may_have_flags = may_have_flags;
    call->args_size = (size_t)(cursor->next - call->args);
    return !cursor->is_cut;
}

static bool begin_long_call(plain_reader *reader)
{
    ct_cursor cursor = reader->cursor;
    ct_closed_call *call = &reader->long_call;
    if (!read_call_head(reader, &cursor, call) ||
        CT_NODE_HEAD_SIZE + (uint64_t)call->child_count * CT_ID_SIZE <= reader->packer.block_size) {
        return false;
    }
    reader->cursor = cursor;
    reader->ids_left = call->child_count;
    reader->expected = EXPECTS_LONG_ARGS;
    return ct_pack_long_call_head(&reader->packer, call);
}

static bool end_long_call(plain_reader *reader)
{
    ct_cursor cursor = reader->cursor;
    if (!read_call_args(reader, &cursor, &reader->long_call)) {
        return false;
    }
    reader->cursor = cursor;
    reader->nodes_left--;
    reader->expected = EXPECTS_RECORD;
    bool *is_ordered = &reader->packer.thread.lists_open_calls;
    *is_ordered = *is_ordered && keeps_builders_order(reader, &reader->long_call);
    return ct_pack_long_call_args(&reader->packer, &reader->long_call);
}

/* Reads some whole records, but none after the first that leaves the builder's order. The packer
 * thus learns of that at the same call however the bytes arrive, and writes the same file. */
static bool read_plain_records(plain_reader *reader)
{
    ct_closed_call calls[CALLS_TO_PACK_AT_ONCE];
    ct_packer *packer = &reader->packer;
    ct_cursor cursor = reader->cursor;
    size_t most = ct_size_min(reader->nodes_left, CALLS_TO_PACK_AT_ONCE);
    size_t count = 0;
    bool has_left_order = false;
    for (; count < most && !has_left_order; count++) {
        ct_closed_call *call = &calls[count];
        if (!read_call_head(reader, &cursor, call)) {
            break;
        }
        ct_ids children = {call->child_count, cursor.next};
        uint64_t children_size = (uint64_t)call->child_count * CT_ID_SIZE;
        if (CT_NODE_HEAD_SIZE + children_size > packer->block_size ||
            !ct_cursor_skip(&cursor, children_size) || !read_call_args(reader, &cursor, call)) {
            break;
        }
        reader->cursor.next = cursor.next;
        if (packer->thread.lists_open_calls) {
            hash_listed_ids(reader, children);
            has_left_order = !keeps_builders_order(reader, call);
        }
    }
    /* No record was whole. Either more bytes must come, or the record is too long for a block. */
    if (count == 0) {
        return begin_long_call(reader);
    }
    reader->nodes_left -= (uint32_t)count;
    size_t unordered_count = has_left_order ? 1 : 0; /* it can only be the last call */
    ct_pack_calls(packer, calls, count - unordered_count);
    packer->thread.lists_open_calls &= !has_left_order;
    return ct_pack_calls(packer, &calls[count - 1], unordered_count);
}

static bool read_plain_list(plain_reader *reader)
{
    const uint8_t *list = take_counted(reader, CT_ID_SIZE, &reader->ids_left);
    if (!list) {
        return false;
    }
    /* The states are numbered in order: the roots, the sequence, and the end of the thread. */
    bool is_roots = reader->expected++ == EXPECTS_ROOTS;
    ct_ids ids = {ct_get_u32(list) - reader->ids_left, list + CT_COUNT_SIZE};
    if (is_roots) {
        hash_listed_ids(reader, ids);
    }
    return ct_pack_list(&reader->packer, is_roots ? CT_ITEM_ROOTS : CT_ITEM_SEQUENCE,
                        ct_get_u32(list), ids);
}

static bool end_plain_thread(plain_reader *reader)
{
    reader->expected = EXPECTS_THREAD;
    reader->packer.thread.lists_open_calls &=
        reader->callers.count == 1 && has_listed_children(reader);
    return ct_pack_thread_end(&reader->packer);
}

/* Passes on what has arrived of a string or a list that is longer than a block. */
static bool read_long_piece(plain_reader *reader)
{
    size_t available = ct_cursor_left(&reader->cursor);
    if (reader->bytes_left > 0) {
        size_t size = ct_size_min(reader->bytes_left, available);
        reader->bytes_left -= (uint32_t)size;
        return size > 0 && ct_pack_bytes(&reader->packer, take_if_whole(reader, size), size);
    }
    size_t count = ct_size_min(reader->ids_left, available / CT_ID_SIZE);
    ct_ids ids = {count, take_if_whole(reader, count * CT_ID_SIZE)};
    reader->ids_left -= (uint32_t)count;
    /* `expected` has moved on already, so in that state these ids are the sequence, which is not
     * checked. */
    if (reader->expected != EXPECTS_THREAD_END) {
        hash_listed_ids(reader, ids);
    }
    return count > 0 && ct_pack_ids(&reader->packer, ids);
}

static bool read_plain_piece(plain_reader *reader)
{
    if (reader->bytes_left > 0 || reader->ids_left > 0) {
        return read_long_piece(reader);
    }
    if (reader->expected == EXPECTS_RECORD && reader->nodes_left == 0) {
        reader->expected = EXPECTS_ROOTS;
    }
    switch (reader->expected) {
    case EXPECTS_HEADER:
        return read_plain_header(reader);
    case EXPECTS_STRING:
        return reader->strings_left > 0 ? read_plain_string(reader)
                                        : read_plain_thread_count(reader);
    case EXPECTS_THREAD:
        return read_plain_thread_head(reader);
    case EXPECTS_RECORD:
        return read_plain_records(reader);
    case EXPECTS_LONG_ARGS:
        return end_long_call(reader);
    case EXPECTS_THREAD_END:
        return end_plain_thread(reader);
    default:
        return read_plain_list(reader);
    }
}

/* Reads all that it can. A piece that is not whole yet is tried again only when the pending bytes
 * have doubled, so that a huge record in small writes takes linear time. */
static bool read_pending_bytes(plain_reader *reader)
{
    ct_buffer *pending = &reader->pending;
    reader->cursor = ct_cursor_over(pending->data, pending->size);
    for (bool has_read = ct_scope_is_ok(&reader->scope); has_read;) {
        has_read = read_plain_piece(reader);
    }
    pending->size = ct_cursor_left(&reader->cursor);
    if (pending->size > 0) {
        memmove(pending->data, reader->cursor.next, pending->size);
    }
    reader->wanted_size = 2 * pending->size;
    return ct_scope_is_ok(&reader->scope);
}

/* Reads the pending bytes, which must end between two threads. */
static bool read_up_to_thread(plain_reader *reader)
{
    return read_pending_bytes(reader) &&
           ((reader->expected == EXPECTS_THREAD && reader->pending.size == 0) ||
            fail_invalid_plain(reader));
}

/* ---- The sink -------------------------------------------------------------------------------- */

/* Ends each function of the sink. It tells the writer of progress, and gives any failure. */
static ct_status report_packing(plain_reader *reader, ct_error *error)
{
    ct_call_sink *sink = &reader->sink;
    uint64_t taken = reader->packer.plain_offset + reader->packer.block->frame.plain_size;
    if (sink->advance && ct_scope_is_ok(&reader->scope)) {
        ct_scope_check(&reader->scope, sink->advance(sink->context, taken - reader->reported_size,
                                                     &reader->scope.error));
    }
    reader->reported_size = taken;
    return ct_scope_status(&reader->scope, error);
}

static ct_status pack_plain_bytes(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    plain_reader *reader = (plain_reader *)sink;
    for (size_t done = 0; done < size && ct_scope_is_ok(&reader->scope); done += PLAIN_CHUNK_SIZE) {
        size_t taken = ct_size_min(size - done, PLAIN_CHUNK_SIZE);
        if (ct_buffer_append(&reader->pending, (const uint8_t *)bytes + done, taken) &&
            reader->pending.size >= reader->wanted_size) {
            read_pending_bytes(reader);
        }
    }
    return report_packing(reader, error);
}

static ct_status begin_nested_thread(ct_call_sink *sink, ct_thread_key key, uint32_t node_count,
                                     ct_id_stack *ids, ct_error *error)
{
    plain_reader *reader = (plain_reader *)sink;
    if (read_up_to_thread(reader)) {
        reader->threads_left--;
        ct_pack_thread_head(&reader->packer, key, node_count, ids);
    }
    return report_packing(reader, error);
}

static ct_status pack_nested_calls(ct_call_sink *sink, const ct_closed_call *calls, size_t count,
                                   ct_error *error)
{
    plain_reader *reader = (plain_reader *)sink;
    ct_pack_calls(&reader->packer, calls, count);
    return report_packing(reader, error);
}

static ct_status end_nested_thread(ct_call_sink *sink, ct_error *error)
{
    plain_reader *reader = (plain_reader *)sink;
    ct_pack_thread_end(&reader->packer);
    return report_packing(reader, error);
}

ct_status ct_pack_part(const ct_packing *packing, ct_sink *sink, ct_error *error)
{
    plain_reader reader = {
        .sink = {{ct_write_to_call_sink},
                 pack_plain_bytes,
                 begin_nested_thread,
                 pack_nested_calls,
                 .end_thread = end_nested_thread},
        .pending.heap = &reader.scope.heap,
        .seed = ct_hash_seed(&reader),
    };
    ct_scope *scope = &reader.scope;
    ct_scope_open(scope, packing->heap);
    if (ct_open_packer(&reader.packer, scope, packing, sink)) {
        if (ct_scope_check(scope,
                           packing->write(packing->context, &reader.sink.bytes, &scope->error)) &&
            read_up_to_thread(&reader) && reader.threads_left > 0) {
            fail_invalid_plain(&reader);
        }
        ct_close_packer(&reader.packer);
    }
    return ct_scope_close(scope, error);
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
