/* What a job's other files know. A forked worker inherits its parent's rank and table of hashes, so
 * its own file repeats neither. The files are read only when a question comes, and once. Any number
 * of imports may ask at a time, and no answer depends on their order. */
#ifndef CT_FORMATS_DFTRACER_NEIGHBOURS_H
#define CT_FORMATS_DFTRACER_NEIGHBOURS_H

#include "convert/formats/dftracer/dftracer.h"

typedef struct ct_neighbours ct_neighbours;

/* These give NULL or false if the heap is out of memory. The heap and the paths must outlive the
 * neighbours. */
ct_neighbours *ct_neighbours_new(ct_heap *heap);
bool ct_neighbours_add(ct_neighbours *neighbours, const char *path);

/* Accepts NULL. */
void ct_neighbours_free(ct_neighbours *neighbours);

/* A process as any file of the job would know it. */
typedef struct ct_process_label {
    ct_string host; /* the text of its host's hash */
    ct_event_label pid;
} ct_process_label;

/* Its `pid` is CT_NO_LABEL if the process names no parent. */
ct_process_label ct_parent_of(const ct_trace *trace, const ct_trace_process *process);

/* These two ask the neighbours of the trace's importer, if it has any. A failure becomes the
 * importer's. */

/* The rank of the process or of its nearest ancestor that has one, or CT_NO_LABEL. */
ct_event_label ct_ask_for_rank(ct_trace *trace, ct_process_label process);

/* The name that the files of `parent` and its ancestors give a hash, or else the first file that
 * has the hash; or CT_NAME_EMPTY. */
ct_name ct_ask_for_hash(ct_trace *trace, ct_process_label parent, ct_hash_kind kind,
                        ct_string hash);

#endif
