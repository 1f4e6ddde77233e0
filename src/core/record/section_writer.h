/* Writes nested calls as a thread's section will hold them. A call gets its id when it opens and
 * its record when it closes, since only then are its children and its args known. So ids count from
 * 1 in the order in which calls began, and a record follows those of its callees:
 *
 *     open main, open read, close, open parse       open:     main (1), parse (3)
 *                                                   ids:      1 | 2 3 |
 *                                                   section:  the record of read (2)
 *
 * Enter and leave, spans and stacks all end here. The writer checks nothing but memory: false means
 * that the heap is out of memory, and that nothing has changed.
 *
 * Words used here:
 *   - A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file.
 *   - A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 *     roots, and the list of its calls in order.
 *   - A call is *open* from its enter until its leave.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A record's *head* is its fields of fixed size. */
#ifndef CT_CORE_RECORD_SECTION_WRITER_H
#define CT_CORE_RECORD_SECTION_WRITER_H

#include "core/base/array.h"
#include "core/format/node.h"

/* Every builder interns these first. */
enum {
    CT_NAME_EMPTY = 0,
    CT_NAME_FLAGS = 1
};

enum {
    /* How far ahead of a new record to prefetch, in bytes. The zeros with which the kernel filled a
     * fresh page have mostly left the nearest caches by then. */
    CT_WRITE_AHEAD = 1024
};

/* Args as ct_put_arg() writes them, with names of the same builder, and without the flags. */
typedef struct ct_encoded_args {
    const uint8_t *data;
    size_t size;
    uint32_t count;
} ct_encoded_args;

/* A call that is open. */
typedef struct ct_open {
    uint64_t start;
    uint64_t flags;
    size_t children_at; /* where its children begin in `ids` */
    size_t args_at;     /* where its args begin in `args` */
    uint32_t id;
    ct_name name;
    ct_name category;
    uint32_t arg_count;
} ct_open;

typedef struct ct_section_writer {
    ct_buffer section;      /* room for the section's head, then the finished records */
    ct_buffer ids;          /* encoded: the roots, then the children of each open call in turn */
    CT_ARRAY(ct_open) open; /* outermost first */
    ct_buffer args;         /* encoded: those of each open call in turn */
    uint32_t node_count;    /* open calls included */
} ct_section_writer;

/* Whatever it returns, ct_section_free() is safe. */
bool ct_section_init(ct_section_writer *writer, ct_heap *heap);
void ct_section_free(ct_section_writer *writer);

/* Forgets every call, and keeps the memory. */
void ct_section_clear(ct_section_writer *writer);

/* Closes the innermost call as one that never ended. A mark just closes. */
bool ct_section_cut_short(ct_section_writer *writer, uint64_t end_time);

/* Gives the innermost call these args. */
bool ct_section_add_encoded(ct_section_writer *writer, ct_encoded_args args);

/* The long forms of ct_section_open() and ct_section_close(). */
bool ct_section_make_room_to_open(ct_section_writer *writer);
bool ct_section_close_any(ct_section_writer *writer, uint64_t duration);

static inline bool ct_is_flags_arg(ct_raw_arg arg)
{
    return arg.key == CT_NAME_FLAGS && arg.type == CT_U64;
}

static inline bool ct_append_arg(ct_buffer *args, ct_raw_arg arg)
{
    if (!ct_buffer_reserve(args, CT_ARG_MOST_SIZE)) {
        return false;
    }
    args->size = (size_t)(ct_put_arg(args->data + args->size, arg) - args->data);
    return true;
}

static inline ct_open *ct_section_innermost(const ct_section_writer *writer)
{
    return CT_LAST(&writer->open);
}

/* Opening and closing each have a short form, for the usual case in which they call no function.
 * A caller that keeps all other cases out of line then needs to save no registers. */
static CT_ALWAYS_INLINE bool ct_section_can_open_shortly(const ct_section_writer *writer)
{
    return writer->ids.size + CT_ID_SIZE <= writer->ids.capacity &&
           writer->open.count < writer->open.memory.capacity;
}

static CT_ALWAYS_INLINE void ct_section_open_shortly(ct_section_writer *writer, ct_name name,
                                                     ct_name category, uint64_t start,
                                                     uint64_t flags)
{
    uint32_t id = ++writer->node_count;
    uint8_t *listed = writer->ids.data + writer->ids.size;
    writer->ids.size += CT_ID_SIZE;
    writer->open.count++;
    *ct_section_innermost(writer) = (ct_open){
        .start = start,
        .flags = flags,
        .children_at = writer->ids.size,
        .args_at = writer->args.size,
        .id = id,
        .name = name,
        .category = category,
    };
    ct_put_u64(listed, id); /* lists the call among its caller's children, or among the roots */
}

static CT_ALWAYS_INLINE bool ct_section_open(ct_section_writer *writer, ct_name name,
                                             ct_name category, uint64_t start, uint64_t flags)
{
    if (CT_UNLIKELY(!ct_section_can_open_shortly(writer)) &&
        !ct_section_make_room_to_open(writer)) {
        return false;
    }
    ct_section_open_shortly(writer, name, category, start, flags);
    return true;
}

/* A CT_U64 named CT_NAME_FLAGS joins the call's flags. */
static inline bool ct_section_add_arg(ct_section_writer *writer, ct_raw_arg arg)
{
    ct_open *call = ct_section_innermost(writer);
    if (ct_is_flags_arg(arg)) {
        call->flags |= arg.bits;
        return true;
    }
    /* The format counts args in 32 bits, and one place is kept for the flags. */
    if (call->arg_count == UINT32_MAX - 1 || !ct_append_arg(&writer->args, arg)) {
        return false;
    }
    call->arg_count++;
    return true;
}

/* Takes the innermost call off the stack, and writes the head of its record. */
static CT_ALWAYS_INLINE uint8_t *ct_section_pop(ct_section_writer *writer, uint8_t *at,
                                                uint64_t duration, size_t children_size)
{
    const ct_open *call = ct_section_innermost(writer);
    size_t level = --writer->open.count;
    ct_node_head head = {
        .id = call->id,
        .name = call->name,
        .category = call->category,
        .start = call->start,
        .duration = duration,
        .level = (int32_t)level,
        .parent_id = level > 0 ? call[-1].id : 0,
        .child_count = (uint32_t)(children_size / CT_ID_SIZE),
    };
    return ct_put_node_head(at, &head);
}

static CT_ALWAYS_INLINE bool ct_section_can_close_shortly(const ct_section_writer *writer)
{
    const ct_open *call = ct_section_innermost(writer);
    size_t size = CT_NODE_LEAST_SIZE + writer->ids.size - call->children_at;
    return (call->flags | call->arg_count) == 0 &&
           size <= writer->section.capacity - writer->section.size;
}

static CT_ALWAYS_INLINE void ct_section_close_shortly(ct_section_writer *writer, uint64_t duration)
{
    size_t children_at = ct_section_innermost(writer)->children_at;
    size_t children_size = writer->ids.size - children_at;
    uint8_t *at = writer->section.data + writer->section.size;
    writer->section.size += CT_NODE_LEAST_SIZE + children_size;
    writer->ids.size = children_at;
    ct_prefetch(at, CT_WRITE_AHEAD);
    at = ct_section_pop(writer, at, duration, children_size);
    ct_put_u32(at + children_size, 0); /* the count of args, which follows the children */

    /* Most calls have so few children that calling memcpy() would cost more. */
    for (size_t left = children_size; left > 0; left -= CT_ID_SIZE) {
        memcpy(at + left - CT_ID_SIZE, writer->ids.data + children_at + left - CT_ID_SIZE,
               CT_ID_SIZE);
    }
}

static CT_ALWAYS_INLINE bool ct_section_close(ct_section_writer *writer, uint64_t duration)
{
    if (!ct_section_can_close_shortly(writer)) {
        return ct_section_close_any(writer, duration);
    }
    ct_section_close_shortly(writer, duration);
    return true;
}

/* Closes the innermost call at `time`. A mark lasts no time, wherever it lies. */
static CT_ALWAYS_INLINE bool ct_section_leave(ct_section_writer *writer, uint64_t time)
{
    const ct_open *call = ct_section_innermost(writer);
    return ct_section_close(writer, call->flags & CT_MARK ? 0 : time - call->start);
}

#endif
