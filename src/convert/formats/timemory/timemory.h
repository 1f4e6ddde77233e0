/* timemory's JSON. A file holds one or more *components*, which is timemory's word for metrics such
 * as the wall clock. A component has a list of *rows* for each rank, and a row is one call path
 * with its count of calls ("laps"), its total and its statistics. Most components have one *value*
 * in a row, but some have a pair or a vector, such as bytes read and bytes written.
 *
 * There are two layouts. In the flat one, a row has its depth and a decorated name:
 *
 *     {"timemory": {"wall": {"unit_repr": "sec", ..., "ranks": [{"rank": 0, "graph": [
 *         {"prefix": ">>> main",    "depth": 0, "entry": {...}, "stats": {...}},
 *         {"prefix": ">>> |_solve", "depth": 1, "entry": {...}, "stats": {...}}]}]}}}
 *
 * In the tree layout, the rows nest:
 *
 *     {"timemory": {"wall": {"unit_repr": "sec", ..., "graph": [[
 *         {"node": {"prefix": "main", "inclusive": {"entry": ..., "stats": ...}, "exclusive": ...},
 *          "children": [...]}]]}}}
 *
 * A *rank* is one process of an MPI job. A value's *figures* are its total and its statistics. They
 * are in the *display unit*, which "unit_repr" names. README.md lists the files of this folder. */
#ifndef CT_FORMATS_TIMEMORY_TIMEMORY_H
#define CT_FORMATS_TIMEMORY_TIMEMORY_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/format/keys.h"
#include "report/timemory_table.h"

/* The reader keeps what it does not otherwise use under the keys below, so that the writer can
 * give it back.
 *
 * These are keys of the tree's metadata. A JSON array, such as "ids", has an entry for each item.
 */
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

/* Of a thread's metadata. */
#define CT_KEY_TIMEMORY_PID "timemory.pid"

/* Of a node that came from the tree layout. */
#define CT_ARG_TIMEMORY_THREADS "timemory.threads" /* "1,2,5", if it has more than one */
#define CT_ARG_TIMEMORY_LAPS "timemory.laps"       /* as written, if that is not the true count */

/* ---- parse.c: a file in memory --------------------------------------------------------------- */

/* One value of a row. All but `raw` are in the display unit. */
typedef struct ct_timemory_figures {
    uint64_t raw; /* the total in the component's own unit, or 0 if that is no whole number */
    double total;
    double sum; /* this and the rest are statistics of the laps */
    double min;
    double max;
    double squares;
    double deviation;
} ct_timemory_figures;

typedef struct ct_timemory_row {
    ct_string name;     /* the whole "prefix" */
    size_t first_value; /* an index in the file's `values`, where a missing figure is NaN */
    size_t value_count;
    size_t parent;         /* the index of an earlier row; parsing a flat row leaves it 0 */
    uint64_t thread;       /* the first of its threads */
    ct_string threads;     /* all of them, as "1,2,5", or empty unless there are several */
    uint64_t hash;         /* timemory's hash of the name */
    uint64_t rolling_hash; /* the sum of the hashes from the root down to this row */
    uint64_t depth;
    uint64_t laps;
    uint64_t sample_count; /* how many laps the statistics cover */
    uint64_t line;         /* this and the byte offset say where it is in the file */
    uint64_t offset;
    bool has_thread;
    bool has_hash;
    bool has_rolling_hash;
    bool is_placeholder; /* it stands for no call, and its children take its place */
} ct_timemory_row;

/* The rows of one rank, or of several that were collapsed. Row 0 is a placeholder above the roots.
 */
typedef struct ct_timemory_list {
    CT_ARRAY(ct_timemory_row) rows;
    uint64_t rank;
    uint64_t pid;
    bool has_pid;
} ct_timemory_list;

typedef struct ct_timemory_component {
    ct_string key;             /* its name in the JSON, such as "wall" */
    CT_ARRAY(ct_arg) metadata; /* its description, under the keys above */
    CT_ARRAY(ct_timemory_list) lists;
    size_t value_count; /* the most that a row has */
    bool is_flat;
} ct_timemory_component;

typedef struct ct_timemory_file {
    CT_ARRAY(ct_timemory_component) components; /* those that have values */
    CT_ARRAY(ct_timemory_figures) values;
    bool has_ranks; /* some component lists its ranks, even if it has none */
} ct_timemory_file;

/* Fills a zeroed file from the importer's source, with memory from the importer's scope. */
bool ct_timemory_parse(const ct_importer *importer, ct_timemory_file *file);

/* ---- component.c: a component's description -------------------------------------------------- */

/* A unit in which timemory shows values. */
typedef struct ct_timemory_unit {
    const char *name;
    const char *base; /* the unit of a tree that holds such values */
    double size;      /* how many of `base` make one of this unit: 1e9 for "sec" */
} ct_timemory_unit;

/* NULL for what is neither a time nor a size. */
const ct_timemory_unit *ct_timemory_find_unit(ct_string name);

/* Looks up a text in a component's metadata, where a key has one entry for each of the component's
 * values. Gives the entry number `index` of those with that key, or the last if there are fewer.
 * Gives `otherwise` if there is no such key, or if the entry is not a string. */
ct_string ct_timemory_text(ct_metadata metadata, const char *key, size_t index,
                           ct_string otherwise);

static inline ct_metadata ct_timemory_metadata(const ct_timemory_component *component)
{
    return (ct_metadata){component->metadata.items, component->metadata.count};
}

/* Adds a component's description to a tree's metadata. */
void ct_timemory_describe(ct_builder *builder, const ct_timemory_component *component);

/* Writes the start of a file: the component's name and description, up to but not including
 * "ranks" or "graph". `metadata` is that of the profile that is being written, and `content` has
 * the names and units of its values. */
void ct_timemory_write_head(const ct_exporter *exporter, ct_metadata metadata,
                            const ct_timemory_content *content, uint64_t process_count);

/* Writes the punctuation of a list of `count` values. Call it with each `index` before writing
 * that value, and once more with `index` equal to `count`. One value comes out as 1, two as
 * {"first":1,"second":2}, and more as [1,2,3]. */
void ct_timemory_write_between(ct_writer *out, size_t index, size_t count);

/* ---- write.c --------------------------------------------------------------------------------- */

ct_status ct_timemory_write_flat(ct_exporter *exporter);
ct_status ct_timemory_write_tree(ct_exporter *exporter);

#endif
