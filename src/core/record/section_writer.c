#include "core/record/section_writer.h"

#include "core/format/process.h"

bool ct_section_init(ct_section_writer *nest, ct_heap *heap)
{
    *nest = (ct_section_writer){
        .section.heap = heap, .ids.heap = heap, .open.heap = heap, .args.heap = heap};
    return ct_buffer_push(&nest->section, CT_SECTION_HEAD_SIZE) != NULL;
}

void ct_section_free(ct_section_writer *nest)
{
    ct_buffer_free(&nest->section);
    ct_buffer_free(&nest->ids);
    ct_buffer_free(&nest->open);
    ct_buffer_free(&nest->args);
    nest->depth = 0;
    nest->node_count = 0;
}

void ct_section_clear(ct_section_writer *nest)
{
    nest->section.size = CT_SECTION_HEAD_SIZE;
    nest->ids.size = 0;
    nest->open.size = 0;
    nest->args.size = 0;
    nest->depth = 0;
    nest->node_count = 0;
}

void ct_section_trim(ct_section_writer *nest)
{
    ct_section_clear(nest);
    ct_buffer_set_capacity(&nest->section, nest->section.size); /* if refused, it stays large */
    ct_buffer_free(&nest->ids);
    ct_buffer_free(&nest->open);
    ct_buffer_free(&nest->args);
}

void ct_section_discard_closed(ct_section_writer *nest)
{
    ct_open *open = ct_buffer_items(&nest->open);
    for (size_t i = nest->depth; i > 0 && open[i - 1].children_at != 0; i--) {
        open[i - 1].children_at = 0;
    }
    nest->ids.size = 0;
    nest->section.size = CT_SECTION_HEAD_SIZE;
}

bool ct_section_cut_short(ct_section_writer *nest, uint64_t end_time)
{
    ct_open *call = ct_section_innermost(nest);
    if (call->flags & CT_MARK) {
        return ct_section_close(nest, 0);
    }
    call->flags |= CT_UNFINISHED;
    return ct_section_close(nest, end_time > call->start ? end_time - call->start : 0);
}

bool ct_section_add_encoded(ct_section_writer *nest, ct_encoded_args args)
{
    if (!ct_buffer_append(&nest->args, args.data, args.size)) {
        return false;
    }
    ct_section_innermost(nest)->arg_count += args.count;
    return true;
}

bool ct_section_make_room_to_open(ct_section_writer *nest)
{
    return ct_buffer_reserve(&nest->ids, CT_ID_SIZE) &&
           ct_buffer_reserve(&nest->open, sizeof(ct_open));
}

/* Moves the last `size` bytes of a buffer into a record. */
static uint8_t *move_tail(uint8_t *at, ct_buffer *buffer, size_t size)
{
    if (size == 0) {
        return at;
    }
    buffer->size -= size;
    return ct_put_bytes(at, buffer->data + buffer->size, size);
}

bool ct_section_close_any(ct_section_writer *nest, uint64_t duration)
{
    const ct_open *call = ct_section_innermost(nest);
    size_t children_size = nest->ids.size - call->children_at;
    size_t args_size = nest->args.size - call->args_at;
    size_t flags_size = call->flags != 0 ? CT_ARG_MOST_SIZE : 0;
    uint8_t *at =
        ct_buffer_push(&nest->section, CT_NODE_LEAST_SIZE + children_size + flags_size + args_size);
    if (!at) {
        return false;
    }
    ct_prefetch(at, CT_WRITE_AHEAD);
    at = ct_section_pop(nest, at, duration, children_size);
    at = move_tail(at, &nest->ids, children_size);
    at = ct_put_u32(at, call->arg_count + (flags_size != 0));
    if (flags_size != 0) {
        at = ct_put_arg(at, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, call->flags});
    }
    move_tail(at, &nest->args, args_size);
    return true;
}
