/* Merging several trees into one file, in steps that can run on any thread or MPI rank.
 *
 * A merge never changes the size of a thread's section. It only changes fields of fixed size in it:
 * the thread's key, string ids, and numbers that move to a common unit. So a merge can be *planned*
 * from the heads of its inputs, without any node:
 *
 *   1. ct_plan_add() takes each input's strings, metadata and list of threads.
 *   2. ct_plan_decide() gives each thread a *place* in the merged file, and makes the file's head.
 *   3. A *patcher* fits a copy of each section to its place, in any order.
 *   4. ct_plan_warn() says what the result has lost.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *position* numbers a thread within one tree. The result is sorted by key, so a thread's
 *     position there differs from the number of its place.
 *   - A *measure* says what a tree's numbers mean: a unit, a power-of-ten scale, and the origin
 *     from which starts count.
 *   - A *trace* has a node for each call, at its real time. A *profile* has a node for each call
 *     path, and its durations are weights, such as counts of samples.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory. */
#ifndef CT_CORE_STORE_MERGE_PLAN_H
#define CT_CORE_STORE_MERGE_PLAN_H

#include "core/base/scope.h"
#include "core/base/sort.h"
#include "core/format/string_table.h"
#include "core/format/tree.h"

/* How one input's numbers change. A start becomes (start * factor + offset) / divisor. */
typedef struct ct_conversion {
    uint64_t factor;
    uint64_t offset;
    uint64_t divisor;
    uint64_t first_rule; /* in the plan's `arg_rules` */
    uint64_t rule_count;
} ct_conversion;

/* The values of one arg are multiplied by factor / divisor. An input's rules are sorted by key. */
typedef struct ct_arg_rule {
    uint32_t key;        /* its string id in the result */
    uint32_t is_squared; /* 1 for a variance, else 0 */
    uint64_t factor;
    uint64_t divisor;
} ct_arg_rule;

/* The unit that an arg has in the result. */
typedef struct ct_arg_unit {
    ct_string unit;
    ct_string rival; /* one that another input gives, and that cannot be converted */
} ct_arg_unit;

/* Where one thread goes, and all that a patcher must know of it. A thread without nodes has no
 * place. There are no pointers and no gaps here, so MPI can send it as bytes. */
typedef struct ct_place {
    uint64_t size;      /* of its section */
    uint64_t first_id;  /* where its input's strings begin in the plan's `string_ids` */
    uint32_t keeps_ids; /* true if none of those strings gets another id */
    uint32_t input;     /* counts the trees that the plan had taken before */
    uint32_t thread;    /* its position in that tree */
    uint32_t node_count;

    /* ct_plan_decide() sets these. */
    ct_thread_key key; /* until then, the key that it has in its input */
    uint32_t padding;
    uint64_t offset; /* in the file */
    ct_conversion conversion;
} ct_place;

/* One tree that the plan took. */
typedef struct ct_plan_input {
    const char *name; /* for messages; if empty, "tree N" */
    ct_measure measure;
    ct_metadata metadata;
    size_t first_place;
    size_t place_count;
    ct_conversion conversion;
} ct_plan_input;

/* A thread as its input has it. */
typedef struct ct_plan_thread {
    const ct_plan_input *input;
    ct_thread_key key;
    ct_metadata metadata;
} ct_plan_thread;

/* It must not move. */
typedef struct ct_plan {
    ct_scope scope;

    /* The caller may set these before deciding. */
    const char *unit;     /* of the result; NULL for the finest of the inputs' */
    bool rounds_traces;   /* to whole numbers of `unit`, where a scale would keep them exact */
    bool rounds_profiles; /* the same for a profile */

    /* ct_plan_add() gathers these. Strings stand in order of first sight, and the rest in the order
     * of the inputs. So if one MPI rank plans inputs 0 to 9 and another 10 to 19, appending the
     * second plan to the first gives the plan of all twenty. */
    ct_string_table strings;
    CT_ARRAY(uint32_t) string_ids; /* the id in `strings` of each string of each input */
    ct_buffer descriptions;        /* the inputs' names and metadata, as planner.c encodes them */
    CT_ARRAY(ct_place) places;
    uint32_t input_count;

    /* ct_plan_decide() sets these. */
    ct_plan_input *inputs;
    ct_plan_thread *threads; /* in step with the places */
    ct_sort_entry *order;    /* whose items number the places, in the order of the file */
    ct_measure measure;
    uint64_t file_size;
    ct_string_table unit_keys;       /* the args that have a unit of their own */
    CT_ARRAY(ct_arg_unit) arg_units; /* in step with `unit_keys` */
    CT_ARRAY(ct_arg_rule) arg_rules;
} ct_plan;

static inline ct_place *ct_place_at(const ct_plan *plan, size_t index)
{
    return &plan->places.items[index];
}

/* Turns a thread's position in the result into the index of its place in `places`. */
static inline size_t ct_place_in_file(const ct_plan *plan, size_t position)
{
    return plan->order[position].item;
}

/* ---- Planning: planner.c --------------------------------------------------------------------- */

void ct_plan_init(ct_plan *plan, ct_heap *heap);

/* Accepts a zeroed plan, and leaves one. */
void ct_plan_free(ct_plan *plan);

/* Copies the strings, the metadata, and the key and size of each thread that has nodes. It reads no
 * node and keeps no pointer. `name` is for messages, and may be NULL. */
ct_status ct_plan_add(ct_plan *plan, const ct_tree *tree, const char *name, ct_error *error);

/* Appends the id of one more string to `string_ids`. A failure goes to the plan's scope. */
bool ct_plan_add_string(ct_plan *plan, ct_string text);

/* Needs one input or more, and fills the empty `head`. The plan's `strings` are then gone. */
ct_status ct_plan_decide(ct_plan *plan, ct_buffer *head, ct_error *error);

/* ---- Units: units.c -------------------------------------------------------------------------- */

/* A step of ct_plan_decide(): sets the plan's measure, the inputs' conversions and the arg rules.
 */
bool ct_plan_units(ct_plan *plan);

/* The value that an input's entry of metadata has in the result. It differs only if it gives the
 * unit of an arg, and another input gives a finer one. */
ct_value ct_merged_entry_value(const ct_plan *plan, const ct_arg *entry);

/* CT_ERR_LIMIT: an input's numbers do not fit the plan's measure. */
ct_status ct_fail_conversion(const ct_plan *plan, size_t input, ct_error *error);

/* `has_rounded` is whether any patcher has. */
void ct_plan_warn(const ct_plan *plan, bool has_rounded, const ct_listener *warnings);

static inline int ct_compare_rules(const void *a, const void *b)
{
    uint32_t first = ((const ct_arg_rule *)a)->key;
    uint32_t second = ((const ct_arg_rule *)b)->key;
    return (first > second) - (first < second);
}

/* ---- Threads: threads.c ---------------------------------------------------------------------- */

/* Steps of ct_plan_decide(). The first sets the places' keys and the plan's order. The second fills
 * an empty buffer with the result's metadata, as the last string of its head holds it. */
bool ct_plan_keys(ct_plan *plan);
bool ct_plan_metadata(ct_plan *plan, ct_buffer *encoded);

/* ---- Patching: merge.c ----------------------------------------------------------------------- */

typedef struct ct_patcher {
    const ct_place *place;
    const uint32_t *string_ids; /* NULL if every string keeps its id */
    const ct_arg_rule *rules;   /* NULL if there are none */
    bool moves_times;

    /* What patching has met so far. */
    bool has_rounded;
    bool is_too_large; /* ct_fail_conversion() explains */
} ct_patcher;

/* For a place of a decided plan. Patchers may run at once. */
ct_patcher ct_patcher_for(const ct_plan *plan, size_t place);

static inline bool ct_patches_nodes(const ct_patcher *patcher)
{
    return patcher->moves_times || patcher->string_ids || patcher->rules;
}

/* Patches a copy of the place's whole section. */
void ct_patch_section(ct_patcher *patcher, uint8_t *copy);

/* The steps of ct_patch_section(), for a section that is never whole in memory. The first converts
 * a call's times. The second patches the fixed fields at the start of a stored node. The third
 * patches `count` args, and returns their end. */
void ct_patch_times(ct_patcher *patcher, uint64_t *start, uint64_t *duration);
void ct_patch_node_head(ct_patcher *patcher, uint8_t *record);
uint8_t *ct_patch_args(ct_patcher *patcher, uint8_t *at, uint32_t count);

#endif
