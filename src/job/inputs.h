/* A list of inputs: the files that some paths stand for. An input is one file, or all the files of
 * a trace that was written in several. */
#ifndef CT_JOB_INPUTS_H
#define CT_JOB_INPUTS_H

#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/scope.h"

#include <calltree/convert.h>

/* One input of a list. It has no pointers, so MPI can send it as bytes. */
typedef struct ct_listed_input {
    size_t first_path; /* in the list's `paths` */
    size_t path_count;
    uint64_t size;
    bool is_rereadable; /* not a pipe, nor an inherited descriptor, which keeps its position */
    bool is_unasked;    /* the user named only a directory that holds it */
} ct_listed_input;

struct ct_inputs {
    ct_heap heap;
    ct_arena texts;
    CT_ARRAY(const char *) paths;
    CT_ARRAY(ct_listed_input) listed;
    struct ct_neighbours *neighbours; /* see ct_introduce_neighbours(); or NULL */
};

/* ---- Listing: listing.c ---------------------------------------------------------------------- */

/* An empty list, which the caller owns. */
ct_status ct_inputs_new(const ct_allocator *allocator, ct_inputs **inputs, ct_error *error);

/* The last step in making a list. It sets `neighbours`, through which the importer of one DFTracer
 * file can consult the list's other files. False means that the list's heap is out of memory. */
bool ct_introduce_neighbours(ct_inputs *inputs, const ct_import_options *options);

/* The bytes of `count` inputs from `first` on. */
uint64_t ct_size_of_inputs(const ct_inputs *inputs, size_t first, size_t count);

/* Whether any input can be read only once. */
bool ct_has_pipe(const ct_inputs *inputs);

/* ---- Traces of several files: traces.c ------------------------------------------------------- */

typedef struct ct_found_file {
    const char *path;
    ct_listed_input listed; /* as if it were an input of its own */
} ct_found_file;

/* Fills an empty list with the files, in their order. With `joins`, the files of each DFTracer
 * trace become one input. A failure goes to the scope. */
bool ct_list_traces(ct_inputs *inputs, const ct_found_file *files, size_t count, bool joins,
                    const ct_import_options *options, ct_scope *scope);

#endif
