/* The slow paths of the section writer, which turns nested calls into the records of a thread's
 * section. A call waits on a stack while it is open, with its args and the ids of its children, and
 * becomes a record when it closes. The usual cases, which need no more memory and have no args, are
 * in line in the header.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. A *section* is
 * the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its roots, and the list of
 * its calls in order. A call is *open* from its enter until its leave. A *mark* is a node of no
 * duration that is not a call, such as an instant or a counter's value. */
#include "core/record/section_writer.h"

#include "core/format/process.h"

bool ct_section_init(ct_section_writer *writer, ct_heap *heap)
{
    *writer = (ct_section_writer){.section.heap = heap, .ids.heap = heap, .args.heap = heap};
    return ct_buffer_push(&writer->section, CT_SECTION_HEAD_SIZE) != NULL;
}

void ct_section_free(ct_section_writer *writer)
{
    ct_buffer_free(&writer->section);
    ct_buffer_free(&writer->ids);
    ct_array_free(&writer->open);
    ct_buffer_free(&writer->args);
    writer->node_count = 0;
}

void ct_section_clear(ct_section_writer *writer)
{
    writer->section.size = CT_SECTION_HEAD_SIZE;
    writer->ids.size = 0;
    writer->open.count = 0;
    writer->args.size = 0;
    writer->node_count = 0;
}

bool ct_section_cut_short(ct_section_writer *writer, uint64_t end_time)
{
    ct_open *call = ct_section_innermost(writer);
    if (call->flags & CT_MARK) {
        return ct_section_close(writer, 0);
    }
    call->flags |= CT_UNFINISHED;
    return ct_section_close(writer, end_time > call->start ? end_time - call->start : 0);
}

bool ct_section_add_encoded(ct_section_writer *writer, ct_encoded_args args)
{
    if (!ct_buffer_append(&writer->args, args.data, args.size)) {
        return false;
    }
    ct_section_innermost(writer)->arg_count += args.count;
    return true;
}

bool ct_section_make_room_to_open(ct_section_writer *writer)
{
    return ct_buffer_reserve(&writer->ids, CT_ID_SIZE) &&
           CT_RESERVE(writer->ids.heap, &writer->open, 1);
}

/* Moves the last `size` bytes of a buffer into a record. */
static uint8_t *move_buffer_tail(uint8_t *at, ct_buffer *buffer, size_t size)
{
    if (size == 0) {
        return at;
    }
    buffer->size -= size;
    return ct_put_bytes(at, buffer->data + buffer->size, size);
}

bool ct_section_close_any(ct_section_writer *writer, uint64_t duration)
{
    const ct_open *call = ct_section_innermost(writer);
    size_t children_size = writer->ids.size - call->children_at;
    size_t args_size = writer->args.size - call->args_at;
    size_t flags_size = call->flags != 0 ? CT_ARG_MOST_SIZE : 0;
    uint8_t *at = ct_buffer_push(&writer->section,
                                 CT_NODE_LEAST_SIZE + children_size + flags_size + args_size);
    if (!at) {
        return false;
    }
    /* A record is its fixed fields, the children's ids, the count of args, and the args. Any flags
     * become the first arg. Popping only lowers a count, so `call` stays readable. */
    ct_prefetch(at, CT_WRITE_AHEAD);
    at = ct_section_pop(writer, at, duration, children_size);
    at = move_buffer_tail(at, &writer->ids, children_size);
    at = ct_put_u32(at, call->arg_count + (flags_size != 0));
    if (flags_size != 0) {
        at = ct_put_arg(at, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, call->flags});
    }
    move_buffer_tail(at, &writer->args, args_size);
    return true;
}
