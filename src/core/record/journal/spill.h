/* Writing a thread whose calls are never all in memory.
 *
 * A call's record comes where the call ends, and lists the ids of its children. Everything else
 * about a call that has ended can leave at once. So a writer needs only the open calls and a stack
 * of ids: the roots so far, and then the children so far of each open call in turn.
 *
 *     open:   main (id 1) > loop (id 3)
 *     stack:  2  4 5 6        when `loop` ends, its children 4, 5 and 6 make way for 3
 *
 * One call may have millions of children, so the older part of that stack *spills* to a file.
 *
 * Words used here:
 *   - A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file.
 *   - A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 *     roots, and the list of its calls in order.
 *   - A call is *open* from its enter until its leave.
 *   - The *packer* is the writer of calltree's compressed format, and a *plain* file is an
 *     uncompressed DFTCGRP2 file.
 *   - A *section writer* (section_writer.h) encodes calls in memory as a section. */
#ifndef CT_CORE_RECORD_JOURNAL_SPILL_H
#define CT_CORE_RECORD_JOURNAL_SPILL_H

#include "core/base/array.h"
#include "core/base/scope.h"
#include "core/io/scratch.h"
#include "core/io/stream.h"
#include "core/record/section_writer.h"

/* ---- The stack of ids ------------------------------------------------------------------------ */

typedef struct ct_id_chunk {
    ct_extent stored; /* in the scratch file */
    size_t size;      /* once inflated */
} ct_id_chunk;

/* The latest ids lie in `top`. The ones before lie in the scratch file, in chunks of equal count,
 * as deflated differences: so they take about the room that a packed file gives them. The first
 * failure sticks, also one to grow `top`. The stack must not move. */
typedef struct ct_id_stack {
    ct_buffer top; /* encoded as in a record */
    size_t ids_a_chunk;
    CT_ARRAY(ct_id_chunk) chunks;
    ct_scratch scratch;

    ct_scope scope;
    struct ct_deflater *deflater;
    ct_buffer differences;
    ct_buffer deflated;
    ct_buffer fetched;
} ct_id_stack;

static inline uint64_t ct_id_stack_count(const ct_id_stack *stack)
{
    return (uint64_t)stack->chunks.count * stack->ids_a_chunk + stack->top.size / CT_ID_SIZE;
}

static inline void ct_id_stack_push(ct_id_stack *stack, uint64_t id)
{
    uint8_t *at = ct_buffer_push(&stack->top, CT_ID_SIZE);
    if (at) {
        ct_put_u64(at, id);
    }
}

/* Follows some pushes, or any other additions to `top`: spills the older ids if they are many. */
ct_status ct_id_stack_settle(ct_id_stack *stack, ct_error *error);

/* Takes off the latest `count` ids, and writes them in order to `sink`, unless that is NULL. */
ct_status ct_id_stack_pop(ct_id_stack *stack, uint64_t count, ct_sink *sink, ct_error *error);

/* Writes the ids after `earlier_id`, up to `last_id`. */
ct_status ct_write_counting_ids(uint32_t earlier_id, uint32_t last_id, ct_sink *sink,
                                ct_error *error);

/* ---- Calls that have ended ------------------------------------------------------------------- */

/* All of a call's record but its list of children. */
typedef struct ct_closed_call {
    uint64_t id;
    uint64_t parent_id;
    uint64_t start;
    uint64_t duration;
    const uint8_t *args; /* their count and then the args, as a record holds them */
    size_t args_size;
    uint32_t name;
    uint32_t category;
    uint32_t level;
    uint32_t child_count;
    bool may_have_flags; /* false if no arg is CT_ARG_FLAGS or CT_ARG_LENGTH */
} ct_closed_call;

/* The args of a call that has none. */
extern const uint8_t ct_empty_args[CT_COUNT_SIZE];

/* Writes the head of the call's record, but with this count of children. Returns its end. */
static inline uint8_t *ct_put_call_head(uint8_t *at, const ct_closed_call *call,
                                        uint32_t child_count)
{
    ct_node_head head = {call->id,       call->name,           call->category,  call->start,
                         call->duration, (int32_t)call->level, call->parent_id, child_count};
    return ct_put_node_head(at, &head);
}

/* Takes threads as closed calls in the builder's order: each call follows its callees, and ids
 * count from 1 in the order in which the calls began. That says who calls whom, so no call lists
 * its children. The sink keeps those on `ids`, which is empty before and after each thread.
 *
 * It is the first member of the struct that implements it. It is also a sink for the bytes of a
 * plain file, so it can pass through code that knows only a ct_sink: see ct_as_call_sink(). */
typedef struct ct_call_sink {
    ct_sink bytes; /* its function is ct_write_to_call_sink(), which calls `take_bytes` */
    ct_status (*take_bytes)(ct_sink *sink, const void *bytes, size_t size, ct_error *error);

    ct_status (*begin_thread)(struct ct_call_sink *sink, ct_thread_key key, uint32_t node_count,
                              ct_id_stack *ids, ct_error *error);
    ct_status (*take_calls)(struct ct_call_sink *sink, const ct_closed_call *calls, size_t count,
                            ct_error *error);
    ct_status (*end_thread)(struct ct_call_sink *sink, ct_error *error);

    /* A writer that reports progress cannot count bytes that it never makes. So it may set these,
     * and then hears how many more plain bytes the packer has taken. A failure ends the work. */
    ct_status (*advance)(void *context, uint64_t plain_size, ct_error *error);
    void *context;
} ct_call_sink;

ct_status ct_write_to_call_sink(ct_sink *sink, const void *bytes, size_t size, ct_error *error);

/* Returns NULL for a sink that takes only bytes. */
ct_call_sink *ct_as_call_sink(ct_sink *sink);

/* ---- Writing plain sections ------------------------------------------------------------------ */

/* Writes the sections of a plain file, and owns the stack of ids that this takes. The calls come
 * either through `calls`, or out of a section writer by way of the last three functions below. */
typedef struct ct_spill {
    ct_call_sink calls;
    ct_writer *writer;
    ct_id_stack ids;
    uint32_t node_count; /* of the thread that comes through `calls` */

    /* A section writer's open calls down to this depth have their earlier children on the stack.
     * `starts` has a u64 for each: the count of ids that lie before its children there. */
    uint32_t depth;
    ct_buffer starts;
} ct_spill;

/* `beside` is as for ct_scratch_open(), and `budget` is the memory that the caller may use. With
 * a budget of SIZE_MAX there is never a file. */
void ct_spill_open(ct_spill *spill, const char *beside, size_t budget, ct_writer *writer,
                   ct_heap *heap);
void ct_spill_close(ct_spill *spill);

/* Takes the finished records out of a section writer, and its ids if they have grown many. */
ct_status ct_spill_drain(ct_spill *spill, ct_section_writer *source, ct_error *error);

/* Must follow the closing of a call at or above the spill's depth, whose record begins at the
 * offset `record` in the section writer's `section`. */
ct_status ct_spill_complete_record(ct_spill *spill, ct_section_writer *source, size_t record,
                                   ct_error *error);

/* Writes the rest of a section that has no open calls, and whose ids begin after `earlier_id`. */
ct_status ct_spill_end_section(ct_spill *spill, ct_section_writer *source, uint32_t earlier_id,
                               ct_error *error);

#endif
