#include "job/inputs.h"
#include "convert/formats/dftracer/neighbours.h"

#include "convert/table.h"
#include "core/base/error.h"

ct_status ct_inputs_new(const ct_allocator *allocator, ct_inputs **inputs, ct_error *error)
{
    ct_heap heap;
    ct_heap_init(&heap, allocator, SIZE_MAX);
    ct_inputs *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        ct_heap_fail(&heap, error);
        return CT_ERR_MEMORY;
    }
    ct_heap_init(&made->heap, allocator, SIZE_MAX);
    made->texts.heap = &made->heap;
    made->paths.heap = &made->heap;
    made->listed.heap = &made->heap;
    *inputs = made;
    return CT_OK;
}

void ct_inputs_free(ct_inputs *inputs)
{
    if (inputs) {
        ct_neighbours_free(inputs->neighbours);
        ct_buffer_free(&inputs->listed);
        ct_buffer_free(&inputs->paths);
        ct_arena_free(&inputs->texts);
        ct_allocator_release(inputs->heap.allocator, inputs, sizeof *inputs);
    }
}

size_t ct_inputs_count(const ct_inputs *inputs)
{
    return inputs->listed.size / sizeof(ct_listed_input);
}

const char *ct_inputs_path(const ct_inputs *inputs, size_t index)
{
    const char *const *paths = ct_buffer_items(&inputs->paths);
    return index < ct_inputs_count(inputs) ? paths[ct_listed_at(inputs, index)->first_part] : NULL;
}

uint64_t ct_inputs_size(const ct_inputs *inputs, size_t index)
{
    return index < ct_inputs_count(inputs) ? ct_listed_at(inputs, index)->size : 0;
}

uint64_t ct_size_of_run(const ct_inputs *inputs, size_t first, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += ct_inputs_size(inputs, first + i);
    }
    return size;
}

bool ct_has_pipe(const ct_inputs *inputs)
{
    for (size_t i = 0; i < ct_inputs_count(inputs); i++) {
        if (!ct_listed_at(inputs, i)->is_rereadable) {
            return true;
        }
    }
    return false;
}

ct_status ct_fail_no_profile(ct_error *error)
{
    return ct_fail(error, CT_ERR_FORMAT, 0, "no file holds a profile; calltree reads %s",
                   ct_list_formats(false).text);
}
