/* Writes nested calls as a thread's section will hold them. A call gets its id when it opens and
 * its record when it closes, so ids count from 1 in pre-order and records stand in post-order.
 *
 * Enter and leave, spans, stacks and the journal all end here. It checks nothing but memory: false
 * means that the heap refused, and that nothing changed. */
#ifndef CT_CORE_RECORD_SECTION_WRITER_H
#define CT_CORE_RECORD_SECTION_WRITER_H

#include "core/format/node.h"

/* Every builder interns these first. */
enum {
    CT_NAME_EMPTY = 0,
    CT_NAME_FLAGS = 1
};

enum {
    CT_WRITE_AHEAD = 1024 /* bytes; the kernel's zeros have mostly left the nearest caches */
};

/* As ct_put_arg() writes them, with names of the same builder, and without the flags. */
typedef struct ct_encoded_args {
    const uint8_t *data;
    size_t size;
    uint32_t count;
} ct_encoded_args;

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
    ct_buffer section;   /* room for the section's head, then the finished records */
    ct_buffer ids;       /* encoded: the roots, then the children of each open call in turn */
    ct_buffer open;      /* of ct_open, outermost first */
    ct_buffer args;      /* encoded: those of each open call in turn */
    uint32_t depth;      /* the count of `open` */
    uint32_t node_count; /* open calls included */
} ct_section_writer;

/* Whatever it returns, ct_section_free() is safe. */
bool ct_section_init(ct_section_writer *nest, ct_heap *heap);
void ct_section_free(ct_section_writer *nest);

/* Forgets every call, and keeps the memory. */
void ct_section_clear(ct_section_writer *nest);

/* Likewise, but gives back what memory it can. */
void ct_section_trim(ct_section_writer *nest);

/* Forgets the closed calls, for a pass that only counts. */
void ct_section_discard_closed(ct_section_writer *nest);

/* Closes the innermost call as one that never ended. A mark just closes. */
bool ct_section_cut_short(ct_section_writer *nest, uint64_t end_time);

bool ct_section_add_encoded(ct_section_writer *nest, ct_encoded_args args);

/* The long forms of ct_section_open() and ct_section_close(). */
bool ct_section_make_room_to_open(ct_section_writer *nest);
bool ct_section_close_any(ct_section_writer *nest, uint64_t duration);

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

static inline ct_open *ct_section_innermost(const ct_section_writer *nest)
{
    return ct_buffer_last(&nest->open, sizeof(ct_open));
}

/* Opening and closing each have a short form, for the usual case in which they need nothing from
 * any other function. A caller that keeps all else out of line then saves no registers. */
static CT_ALWAYS_INLINE bool ct_section_can_open_shortly(const ct_section_writer *nest)
{
    return nest->ids.size + CT_ID_SIZE <= nest->ids.capacity &&
           nest->open.size + sizeof(ct_open) <= nest->open.capacity;
}

static CT_ALWAYS_INLINE void ct_section_open_shortly(ct_section_writer *nest, ct_name name,
                                                     ct_name category, uint64_t start,
                                                     uint64_t flags)
{
    uint32_t id = ++nest->node_count;
    uint8_t *listed = nest->ids.data + nest->ids.size;
    nest->ids.size += CT_ID_SIZE;
    nest->open.size += sizeof(ct_open);
    nest->depth++;
    *ct_section_innermost(nest) = (ct_open){
        .start = start,
        .flags = flags,
        .children_at = nest->ids.size,
        .args_at = nest->args.size,
        .id = id,
        .name = name,
        .category = category,
    };
    ct_put_u64(listed, id);
}

static CT_ALWAYS_INLINE bool ct_section_open(ct_section_writer *nest, ct_name name,
                                             ct_name category, uint64_t start, uint64_t flags)
{
    if (CT_UNLIKELY(!ct_section_can_open_shortly(nest)) && !ct_section_make_room_to_open(nest)) {
        return false;
    }
    ct_section_open_shortly(nest, name, category, start, flags);
    return true;
}

/* A CT_U64 named CT_NAME_FLAGS joins the call's flags. */
static inline bool ct_section_add_arg(ct_section_writer *nest, ct_raw_arg arg)
{
    ct_open *call = ct_section_innermost(nest);
    if (ct_is_flags_arg(arg)) {
        call->flags |= arg.bits;
        return true;
    }
    /* The format counts args in 32 bits, and one place is kept for the flags. */
    if (call->arg_count == UINT32_MAX - 1 || !ct_append_arg(&nest->args, arg)) {
        return false;
    }
    call->arg_count++;
    return true;
}

/* Takes the innermost call off the stack, and writes the head of its record. */
static CT_ALWAYS_INLINE uint8_t *ct_section_pop(ct_section_writer *nest, uint8_t *at,
                                                uint64_t duration, size_t children_size)
{
    const ct_open *call = ct_section_innermost(nest);
    nest->open.size -= sizeof *call;
    uint32_t level = --nest->depth;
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

static CT_ALWAYS_INLINE bool ct_section_can_close_shortly(const ct_section_writer *nest)
{
    const ct_open *call = ct_section_innermost(nest);
    size_t size = CT_NODE_LEAST_SIZE + nest->ids.size - call->children_at;
    return (call->flags | call->arg_count) == 0 &&
           size <= nest->section.capacity - nest->section.size;
}

static CT_ALWAYS_INLINE void ct_section_close_shortly(ct_section_writer *nest, uint64_t duration)
{
    size_t children_at = ct_section_innermost(nest)->children_at;
    size_t children_size = nest->ids.size - children_at;
    uint8_t *at = nest->section.data + nest->section.size;
    nest->section.size += CT_NODE_LEAST_SIZE + children_size;
    nest->ids.size = children_at;
    ct_prefetch(at, CT_WRITE_AHEAD);
    at = ct_section_pop(nest, at, duration, children_size);
    ct_put_u32(at + children_size, 0);

    /* Most calls have so few children that calling memcpy() would cost more. */
    for (size_t left = children_size; left > 0; left -= CT_ID_SIZE) {
        memcpy(at + left - CT_ID_SIZE, nest->ids.data + children_at + left - CT_ID_SIZE,
               CT_ID_SIZE);
    }
}

static CT_ALWAYS_INLINE bool ct_section_close(ct_section_writer *nest, uint64_t duration)
{
    if (!ct_section_can_close_shortly(nest)) {
        return ct_section_close_any(nest, duration);
    }
    ct_section_close_shortly(nest, duration);
    return true;
}

/* Closes the innermost call at `time`. A mark lasts no time, wherever it lies. */
static CT_ALWAYS_INLINE bool ct_section_leave(ct_section_writer *nest, uint64_t time)
{
    const ct_open *call = ct_section_innermost(nest);
    return ct_section_close(nest, call->flags & CT_MARK ? 0 : time - call->start);
}

#endif
