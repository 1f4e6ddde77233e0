/* timemory's flat and tree JSON. */
#ifndef CT_FORMATS_TIMEMORY_TIMEMORY_H
#define CT_FORMATS_TIMEMORY_TIMEMORY_H

#include "convert/formats/formats.h"
#include "core/format/keys.h"

/* ---- The formats ----------------------------------------------------------------------------- */

/* timemory's flat and tree JSON. docs/formats/timemory.md describes them. */

/* Each reads both layouts, and writes its own. */

ct_status ct_timemory_probe(struct ct_importer *importer);
ct_status ct_timemory_read(struct ct_importer *importer);
ct_status ct_timemory_write_flat(struct ct_exporter *exporter);
ct_status ct_timemory_write_tree(struct ct_exporter *exporter);

/* ---- Components: component.c ----------------------------------------------------------------- */

/* What a tree keeps of a component, which is timemory's word for a metric. The reader records these
 * beside the keys of core/format/keys.h, and the writer gives them back. */

/* Of a tree. A list is one entry for each of its items. */
#define CT_KEY_TIMEMORY_COMPONENT "timemory.component"
#define CT_KEY_TIMEMORY_ENUM_VALUE "timemory.enum_value"
#define CT_KEY_TIMEMORY_ENUM "timemory.enum"
#define CT_KEY_TIMEMORY_ID "timemory.id"
#define CT_KEY_TIMEMORY_IDS "timemory.ids"
#define CT_KEY_TIMEMORY_DESCRIPTION "timemory.description"
#define CT_KEY_TIMEMORY_UNIT_VALUE "timemory.unit_value"
#define CT_KEY_TIMEMORY_THREAD_SCOPE "timemory.thread_scope_only"
#define CT_KEY_TIMEMORY_MPI_SIZE "timemory.mpi_size"
#define CT_KEY_TIMEMORY_UPCXX_SIZE "timemory.upcxx_size"
#define CT_KEY_TIMEMORY_PROCESS_COUNT "timemory.process_count"

/* Of a thread. */
#define CT_KEY_TIMEMORY_PID "timemory.pid"

/* Of a node of the tree layout. */
#define CT_ARG_TIMEMORY_THREADS "timemory.threads" /* "1,2,5", if it has more than one */
#define CT_ARG_TIMEMORY_LAPS "timemory.laps"       /* as written, if that is not the true count */

/* A unit in which timemory shows values. */
typedef struct ct_timemory_unit {
    const char *name;
    const char *base; /* the unit of a tree that holds such values */
    double size;      /* in the base */
} ct_timemory_unit;

/* NULL for what is neither a time nor a size. */
const ct_timemory_unit *ct_timemory_find_unit(ct_string name);

/* The item at `index` of the list under `key`, or if the list is shorter its last, or NULL. */
const ct_value *ct_timemory_item(ct_metadata metadata, const char *key, size_t index);

/* Likewise, but `otherwise` unless the item is a string. */
ct_string ct_timemory_text(ct_metadata metadata, const char *key, size_t index,
                           ct_string otherwise);

#endif
