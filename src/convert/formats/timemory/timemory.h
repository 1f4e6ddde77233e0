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
 * README.md lists the files of this folder. */
#ifndef CT_FORMATS_TIMEMORY_TIMEMORY_H
#define CT_FORMATS_TIMEMORY_TIMEMORY_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/format/keys.h"
#include "report/timemory_table.h"

/* The reader records these beside the keys of core/format/keys.h, and the writer gives them back.
 * Of the tree's metadata, where a list has one entry for each of its items: */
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
    size_t first_value; /* in the file's `values`, where a missing figure is NaN */
    size_t value_count;
    size_t parent; /* an earlier row of the list; the flat layout does not say, and has 0 */
    uint64_t thread;
    ct_string threads; /* as CT_ARG_TIMEMORY_THREADS */
    uint64_t hash;
    uint64_t rolling_hash;
    uint64_t depth;
    uint64_t laps;
    uint64_t sample_count; /* of the statistics */
    uint64_t line;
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
    ct_string key;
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
    double size;      /* in the base */
} ct_timemory_unit;

/* NULL for what is neither a time nor a size. */
const ct_timemory_unit *ct_timemory_find_unit(ct_string name);

/* The text at `index` among the entries with that key, or the last if there are fewer. It gives
 * `otherwise` if there is no entry, or if the entry is no text. */
ct_string ct_timemory_text(ct_metadata metadata, const char *key, size_t index,
                           ct_string otherwise);

static inline ct_metadata ct_timemory_metadata(const ct_timemory_component *component)
{
    return (ct_metadata){component->metadata.items, component->metadata.count};
}

/* Adds a component's description to a tree's metadata. */
void ct_timemory_describe(ct_builder *builder, const ct_timemory_component *component);

/* Writes a file up to the member that holds the ranks, from the metadata of a profile. */
void ct_timemory_write_head(const ct_exporter *exporter, ct_metadata metadata,
                            const ct_timemory_content *content, uint64_t process_count);

/* Writes what comes before the value at `index` of `count`, or after the last if the two are equal.
 */
void ct_timemory_write_between(ct_writer *out, size_t index, size_t count);

/* ---- write.c --------------------------------------------------------------------------------- */

ct_status ct_timemory_write_flat(ct_exporter *exporter);
ct_status ct_timemory_write_tree(ct_exporter *exporter);

#endif
