/* What a job's other files know. A forked worker inherits its parent's rank and table of hashes, so
 * its own file repeats neither. The files are read only when a question comes, and once. Any number
 * of imports may ask at a time, and no answer depends on their order. */
#ifndef CT_FORMATS_DFTRACER_NEIGHBOURS_H
#define CT_FORMATS_DFTRACER_NEIGHBOURS_H

#include "convert/formats/dftracer/parts.h"
#include "convert/import/importer.h"

typedef struct ct_neighbours ct_neighbours;

/* A process, by the text of its host's hash. */
typedef struct ct_process_label {
    ct_string host;
    ct_frame_header pid;
} ct_process_label;

/* These give NULL or false if the heap refuses. The heap and the paths must outlive the result. */
ct_neighbours *ct_neighbours_new(ct_heap *heap);
bool ct_neighbours_add(ct_neighbours *neighbours, const char *path);

/* Accepts NULL. */
void ct_neighbours_free(ct_neighbours *neighbours);

/* Both ask the importer's neighbours. A failure is left for the builder of `names` to report. */

/* The rank of the process or of its nearest ancestor that has one, or CT_NO_LABEL. */
ct_frame_header ct_ask_for_rank(const ct_importer *importer, ct_names *names,
                                ct_process_label process);

/* The name that the file of `parent`, or else the first file, gives a hash; or CT_NAME_EMPTY. */
ct_name ct_ask_for_hash(const ct_importer *importer, ct_names *names, ct_process_label parent,
                        ct_hash_kind kind, ct_string hash);

#endif
