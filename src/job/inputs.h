/* A list of inputs: the files that some paths stand for, grouped into traces. */
#ifndef CT_JOB_INPUTS_H
#define CT_JOB_INPUTS_H

#include "core/base/arena.h"
#include "core/base/buffer.h"

#include <calltree/convert.h>

typedef struct ct_listed_input {
    size_t first_part; /* a position in `paths` */
    size_t part_count;
    uint64_t size;
    bool is_rereadable; /* not a pipe, nor an inherited descriptor, which keeps its position */
    bool is_unasked;    /* it was found in a directory */
} ct_listed_input;

struct ct_inputs {
    ct_heap heap;
    ct_arena texts;
    ct_buffer paths;                  /* of const char * */
    ct_buffer listed;                 /* of ct_listed_input */
    struct ct_neighbours *neighbours; /* for each import; may be NULL */
};

static inline const ct_listed_input *ct_listed_at(const ct_inputs *inputs, size_t index)
{
    return (const ct_listed_input *)ct_buffer_items(&inputs->listed) + index;
}

/* An empty list, which the caller owns. */
ct_status ct_inputs_new(const ct_allocator *allocator, ct_inputs **inputs, ct_error *error);

/* The bytes of `count` inputs from `first` on. */
uint64_t ct_size_of_run(const ct_inputs *inputs, size_t first, size_t count);

/* Whether any input can be read only once. */
bool ct_has_pipe(const ct_inputs *inputs);

/* CT_ERR_FORMAT: every input was skipped. */
ct_status ct_fail_no_profile(ct_error *error);

#endif
