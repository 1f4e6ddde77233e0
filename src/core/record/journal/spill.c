/* Writes a thread's section of a plain file in bounded memory. Each call's record leaves as soon as
 * the call ends. Only the ids of the roots, and of the children of calls that are still open, must
 * wait, since a later record lists them. They wait on a stack, whose older part is compressed and
 * put in a scratch file. The packer uses the same stack for the same reason.
 *
 * Words used here:
 *   - A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 *     roots, and the list of its calls in order.
 *   - A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file.
 *   - A call is *open* from its enter until its leave.
 *   - The *packer* is the writer of calltree's compressed format, and a *plain* file is an
 *     uncompressed DFTCGRP2 file.
 *   - To *spill* ids is to move them to the scratch file, a *chunk* of fixed count at a time.
 *   - A *section writer* (section_writer.h) encodes calls in memory; the last functions here
 *     empty one as it fills. */
#include "core/record/journal/spill.h"

#include "core/format/process.h"
#include "core/format/varint.h"
#include "core/io/deflate.h"

enum {
    LEAST_IDS_A_CHUNK = 64,
    MOST_IDS_A_CHUNK = 32 << 10,
    ID_STACK_SHARE = 32 /* of the budget, for each of a chunk and the deflated ids in memory */
};

const uint8_t ct_empty_args[CT_COUNT_SIZE] = {0};

/* ---- The stack of ids ------------------------------------------------------------------------ */

static bool spill_id_chunk(ct_id_stack *stack, ct_ids ids)
{
    ct_scope *scope = &stack->scope;
    ct_buffer *differences = &stack->differences;
    ct_buffer *deflated = &stack->deflated;
    differences->size = 0;
    deflated->size = 0;
    for (size_t i = 0; i < ids.count; i++) {
        ct_buffer_append_varint(differences,
                                ct_get_id(ids, i) - (i > 0 ? ct_get_id(ids, i - 1) : 0));
    }
    /* The buffers draw on the scope, which notes if memory runs out. So one check covers them
     * all. */
    stack->deflater = stack->deflater ? stack->deflater : ct_deflater_new(1, &scope->heap);
    if (!ct_scope_is_ok(scope) || !ct_deflate_begin(stack->deflater, CT_DEFLATE_COLUMNS) ||
        !ct_deflate(stack->deflater, differences->data, differences->size, CT_DEFLATE_LAST,
                    deflated)) {
        return false;
    }
    ct_id_chunk place = {.stored.size = deflated->size, .size = differences->size};
    return ct_scope_check(scope, ct_scratch_append(&stack->scratch, deflated->data, deflated->size,
                                                   &place.stored.offset, &scope->error)) &&
           CT_APPEND(&scope->heap, &stack->chunks, place);
}

/* Replaces the content of `ids` with the ids of one chunk. */
static bool fetch_id_chunk(ct_id_stack *stack, size_t number, ct_buffer *ids)
{
    ct_scope *scope = &stack->scope;
    ct_id_chunk place = stack->chunks.items[number];
    ct_buffer *deflated = &stack->deflated;
    deflated->size = 0;
    ids->size = 0;
    uint8_t *at = ct_buffer_push(ids, stack->ids_a_chunk * CT_ID_SIZE);
    if (!ct_scope_check(scope, ct_scratch_fetch(&stack->scratch, place.stored, deflated,
                                                ct_scope_error(scope)))) {
        return false;
    }
    /* `differences` has held this chunk before, so it has the room. */
    ct_inflate_buffers buffers = {deflated->data, deflated->size, stack->differences.data,
                                  place.size};
    if (ct_inflate_exactly(buffers, &scope->heap) != CT_INFLATE_ENDED) {
        return ct_scope_fail(scope, CT_ERR_IO, 0, "a scratch file has been damaged");
    }
    ct_cursor differences = ct_cursor_over(stack->differences.data, place.size);
    uint64_t id = 0;
    for (size_t i = 0; i < stack->ids_a_chunk; i++) {
        id += ct_cursor_varint(&differences);
        at = ct_put_u64(at, id);
    }
    return true;
}

/* At least one chunk's worth stays in memory, or a stack that hovers at the edge of a chunk would
 * spill it and fetch it again and again. */
ct_status ct_id_stack_settle(ct_id_stack *stack, ct_error *error)
{
    ct_buffer *top = &stack->top;
    size_t chunk_size = stack->ids_a_chunk * CT_ID_SIZE;
    size_t spilled = 0;
    while (top->data && top->size - spilled >= 2 * chunk_size &&
           spill_id_chunk(stack, (ct_ids){stack->ids_a_chunk, top->data + spilled})) {
        spilled += chunk_size;
    }
    if (spilled > 0) {
        top->size -= spilled;
        memmove(top->data, top->data + spilled, top->size);
    }
    return ct_scope_status(&stack->scope, error);
}

/* Writes the ids from position `first` on, if any. The buffer begins at position `offset`. */
static bool write_stacked_ids(ct_id_stack *stack, const ct_buffer *ids, uint64_t offset,
                              uint64_t first, ct_sink *sink)
{
    size_t skipped = first > offset ? (size_t)(first - offset) * CT_ID_SIZE : 0;
    return !sink || skipped == ids->size ||
           ct_scope_check(&stack->scope, sink->write(sink, ids->data + skipped, ids->size - skipped,
                                                     &stack->scope.error));
}

ct_status ct_id_stack_pop(ct_id_stack *stack, uint64_t count, ct_sink *sink, ct_error *error)
{
    uint64_t each = stack->ids_a_chunk;
    uint64_t first = ct_id_stack_count(stack) - count;
    size_t kept_chunks = (size_t)ct_u64_min(first / each, stack->chunks.count);
    bool is_ok = ct_scope_is_ok(&stack->scope);
    for (size_t i = kept_chunks; is_ok && i < stack->chunks.count; i++) {
        is_ok = fetch_id_chunk(stack, i, &stack->fetched) &&
                write_stacked_ids(stack, &stack->fetched, i * each, first, sink);
    }
    /* If the pop reached into the chunks, the chunk in which it ended becomes the new `top`. */
    if (is_ok && write_stacked_ids(stack, &stack->top, stack->chunks.count * each, first, sink) &&
        (kept_chunks == stack->chunks.count || fetch_id_chunk(stack, kept_chunks, &stack->top))) {
        stack->chunks.count = kept_chunks;
        stack->top.size = (size_t)(first - kept_chunks * each) * CT_ID_SIZE;
    }
    return ct_scope_status(&stack->scope, error);
}

ct_status ct_write_counting_ids(uint32_t earlier_id, uint32_t last_id, ct_sink *sink,
                                ct_error *error)
{
    uint8_t ids[512 * CT_ID_SIZE];
    ct_status status = CT_OK;
    for (uint64_t id = earlier_id; id < last_id && status == CT_OK;) {
        uint8_t *at = ids;
        while (at < ids + sizeof ids && id < last_id) {
            at = ct_put_u64(at, ++id);
        }
        status = sink->write(sink, ids, (size_t)(at - ids), error);
    }
    return status;
}

/* ---- Sinks ----------------------------------------------------------------------------------- */

ct_status ct_write_to_call_sink(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    return ((ct_call_sink *)sink)->take_bytes(sink, bytes, size, error);
}

/* A sink that takes calls has ct_write_to_call_sink() as its `write` function, so that function's
 * address tells the type. */
ct_call_sink *ct_as_call_sink(ct_sink *sink)
{
    return sink->write == ct_write_to_call_sink ? (ct_call_sink *)sink : NULL;
}

static ct_status spill_writer_status(const ct_spill *spill, ct_error *error)
{
    return ct_writer_failed(spill->writer) ? ct_fail_like(error, &spill->writer->error) : CT_OK;
}

/* The function of a spill's own `calls.bytes`, through which lists of ids reach its writer. */
static ct_status write_to_spill(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_spill *spill = (ct_spill *)sink;
    ct_write(spill->writer, bytes, size);
    return spill_writer_status(spill, error);
}

static void write_spilled_count(ct_spill *spill, uint64_t count)
{
    uint8_t bytes[CT_COUNT_SIZE];
    ct_put_u32(bytes, (uint32_t)count);
    ct_write(spill->writer, bytes, sizeof bytes);
}

/* The two lists that end a section: the roots, which are all that is left on the stack, and the
 * sequence. */
static ct_status write_section_lists(ct_spill *spill, uint32_t earlier_id, uint32_t last_id,
                                     ct_error *error)
{
    uint64_t root_count = ct_id_stack_count(&spill->ids);
    write_spilled_count(spill, root_count);
    ct_status status = ct_id_stack_pop(&spill->ids, root_count, &spill->calls.bytes, error);
    write_spilled_count(spill, last_id - earlier_id);
    return status == CT_OK ? ct_write_counting_ids(earlier_id, last_id, &spill->calls.bytes, error)
                           : status;
}

/* ---- From closed calls ----------------------------------------------------------------------- */

static ct_status begin_spilled_thread(ct_call_sink *sink, ct_thread_key key, uint32_t node_count,
                                      ct_id_stack *ids, ct_error *error)
{
    (void)ids; /* the spill has its own */
    uint8_t head[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(head, key, node_count);
    ((ct_spill *)sink)->node_count = node_count;
    return write_to_spill(&sink->bytes, head, sizeof head, error);
}

/* Writes the record of a call with no args whose children are all in memory, if the writer has room
 * for it. Most calls have so few children that calling memcpy() would cost more than this loop. */
static bool write_small_record(ct_spill *spill, const ct_closed_call *call)
{
    ct_buffer *top = &spill->ids.top;
    uint64_t children_size = (uint64_t)call->child_count * CT_ID_SIZE;
    if (call->args_size > CT_COUNT_SIZE || children_size > top->size ||
        !ct_writer_has_room(spill->writer, CT_NODE_LEAST_SIZE + (size_t)children_size)) {
        return false;
    }
    uint8_t *at = ct_put_call_head(ct_writer_next(spill->writer), call, call->child_count);
    size_t first = top->size - (size_t)children_size;
    for (size_t done = 0; done < children_size; done += CT_ID_SIZE) {
        at = ct_put_u64(at, ct_get_u64(top->data + first + done));
    }
    top->size = first;
    ct_writer_advance(spill->writer, ct_put_u32(at, 0));
    return true;
}

static ct_status write_closed_calls(ct_call_sink *sink, const ct_closed_call *calls, size_t count,
                                    ct_error *error)
{
    ct_spill *spill = (ct_spill *)sink;
    for (const ct_closed_call *call = calls; call < calls + count; call++) {
        if (!write_small_record(spill, call)) {
            uint8_t head[CT_NODE_HEAD_SIZE];
            ct_put_call_head(head, call, call->child_count);
            ct_write(spill->writer, head, sizeof head);
            if (call->child_count > 0) {
                ct_id_stack_pop(&spill->ids, call->child_count, &sink->bytes, NULL);
            }
            ct_write(spill->writer, call->args, call->args_size);
        }
        ct_id_stack_push(&spill->ids, call->id);
    }
    ct_status status = ct_id_stack_settle(&spill->ids, error);
    return status == CT_OK ? spill_writer_status(spill, error) : status;
}

static ct_status end_spilled_thread(ct_call_sink *sink, ct_error *error)
{
    return write_section_lists((ct_spill *)sink, 0, ((ct_spill *)sink)->node_count, error);
}

void ct_spill_open(ct_spill *spill, const char *beside, size_t budget, ct_writer *writer,
                   ct_heap *heap)
{
    ct_id_stack *ids = &spill->ids;
    ct_heap *own_heap = &ids->scope.heap;
    size_t share = budget / ID_STACK_SHARE;
    *spill = (ct_spill){
        .calls = {{write_to_spill},
                  NULL,
                  begin_spilled_thread,
                  write_closed_calls,
                  .end_thread = end_spilled_thread},
        .writer = writer,
        .ids = {.top.heap = own_heap,
                .ids_a_chunk = ct_size_max(ct_size_min(share / CT_ID_SIZE, MOST_IDS_A_CHUNK),
                                           LEAST_IDS_A_CHUNK),
                .differences.heap = own_heap,
                .deflated.heap = own_heap,
                .fetched.heap = own_heap},
        .starts.heap = own_heap,
    };
    ct_scope_open(&ids->scope, heap);
    ct_scratch_open(&ids->scratch, beside, own_heap);
    ids->scratch.most_held =
        budget == SIZE_MAX ? budget : ct_size_min(ids->scratch.most_held, share);
}

void ct_spill_close(ct_spill *spill)
{
    ct_scratch_close(&spill->ids.scratch);
    ct_scope_close(&spill->ids.scope, NULL);
}

/* ---- From a section writer ------------------------------------------------------------------- */

/* Writes the section writer's records from the offset `from` on, and takes them all out of it. */
static void write_finished_records(ct_spill *spill, ct_section_writer *source, size_t from)
{
    ct_write(spill->writer, source->section.data + from, source->section.size - from);
    source->section.size = CT_SECTION_HEAD_SIZE;
}

ct_status ct_spill_drain(ct_spill *spill, ct_section_writer *source, ct_error *error)
{
    write_finished_records(spill, source, CT_SECTION_HEAD_SIZE);
    if (source->ids.size / CT_ID_SIZE > spill->ids.ids_a_chunk) {
        /* All of the section writer's ids move to our stack. For each open call that has no entry
         * in `starts` yet, note where its children begin on our stack. Its `children_at` becomes 0,
         * so that the section writer lists only the children that come from now on. */
        ct_open *outermost = source->open.items;
        for (; spill->depth < source->open.count; spill->depth++) {
            uint8_t start[sizeof(uint64_t)];
            ct_put_u64(start, ct_id_stack_count(&spill->ids) +
                                  outermost[spill->depth].children_at / CT_ID_SIZE);
            ct_buffer_append(&spill->starts, start, sizeof start);
            outermost[spill->depth].children_at = 0;
        }
        ct_buffer_append(&spill->ids.top, source->ids.data, source->ids.size);
        source->ids.size = 0;
    }
    ct_status status = ct_id_stack_settle(&spill->ids, error);
    return status == CT_OK ? spill_writer_status(spill, error) : status;
}

/* The section writer has just closed a call whose earlier children were moved to our stack, so its
 * record lists only the later ones. This writes the records up to that one's count of children,
 * then the full count, the earlier children, and the rest. */
ct_status ct_spill_complete_record(ct_spill *spill, ct_section_writer *source, size_t record,
                                   ct_error *error)
{
    spill->depth--;
    spill->starts.size -= sizeof(uint64_t);
    uint64_t earlier_count =
        ct_id_stack_count(&spill->ids) - ct_get_u64(spill->starts.data + spill->starts.size);
    const uint8_t *records = source->section.data;
    size_t count_at = record + CT_NODE_CHILD_COUNT_AT;
    ct_write(spill->writer, records + CT_SECTION_HEAD_SIZE, count_at - CT_SECTION_HEAD_SIZE);
    write_spilled_count(spill, earlier_count + ct_get_u32(records + count_at));
    ct_status status = ct_id_stack_pop(&spill->ids, earlier_count, &spill->calls.bytes, error);
    write_finished_records(spill, source, count_at + CT_COUNT_SIZE);
    return status;
}

ct_status ct_spill_end_section(ct_spill *spill, ct_section_writer *source, uint32_t earlier_id,
                               ct_error *error)
{
    write_finished_records(spill, source, CT_SECTION_HEAD_SIZE);
    ct_buffer_append(&spill->ids.top, source->ids.data, source->ids.size);
    return write_section_lists(spill, earlier_id, source->node_count, error);
}
