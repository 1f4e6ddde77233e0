#include "record/nest.h"

#include "format/process.h"

bool ct_nest_init(ct_nest *nest, ct_heap *heap)
{
    *nest = (ct_nest){.section.heap = heap, .ids.heap = heap, .open.heap = heap, .args.heap = heap};
    return ct_buffer_push(&nest->section, CT_SECTION_HEAD_SIZE) != NULL;
}

void ct_nest_free(ct_nest *nest)
{
    ct_buffer_free(&nest->section);
    ct_buffer_free(&nest->ids);
    ct_buffer_free(&nest->open);
    ct_buffer_free(&nest->args);
    nest->depth = 0;
    nest->node_count = 0;
}

void ct_nest_clear(ct_nest *nest)
{
    nest->section.size = CT_SECTION_HEAD_SIZE;
    nest->ids.size = 0;
    nest->open.size = 0;
    nest->args.size = 0;
    nest->depth = 0;
    nest->node_count = 0;
}

void ct_nest_trim(ct_nest *nest)
{
    ct_nest_clear(nest);
    ct_buffer_set_capacity(&nest->section, nest->section.size); /* if refused, it stays large */
    ct_buffer_free(&nest->ids);
}

bool ct_nest_cut_short(ct_nest *nest, uint64_t end_time)
{
    ct_open *call = ct_nest_innermost(nest);
    if (call->flags & CT_MARK) {
        return ct_nest_close(nest, 0);
    }
    call->flags |= CT_UNFINISHED;
    return ct_nest_close(nest, end_time > call->start ? end_time - call->start : 0);
}

bool ct_nest_add_encoded(ct_nest *nest, ct_encoded_args args)
{
    if (!ct_buffer_append(&nest->args, args.data, args.size)) {
        return false;
    }
    ct_nest_innermost(nest)->arg_count += args.count;
    return true;
}
