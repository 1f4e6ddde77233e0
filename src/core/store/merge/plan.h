/* Merging, in steps that can run anywhere. */
#ifndef CT_CORE_STORE_MERGE_PLAN_H
#define CT_CORE_STORE_MERGE_PLAN_H

#include "core/base/sort.h"
#include "core/format/string_table.h"
#include "core/format/tree.h"

/* ---- The plan -------------------------------------------------------------------------------- */

/* The plan of a merge: all that is known of the inputs, which is all but their nodes, and all that
 * is decided. planner.c makes a plan, and patcher.c carries it out. */

/* A start becomes (start * factor + offset) / divisor. */
typedef struct ct_conversion {
    uint64_t factor;
    uint64_t offset;
    uint64_t divisor;
    uint64_t first_rule; /* in the plan's `arg_rules` */
    uint64_t rule_count;
} ct_conversion;

/* Numbers under this key are multiplied by factor / divisor. An input's rules are sorted. */
typedef struct ct_arg_rule {
    uint32_t key;        /* its id in the result */
    uint32_t is_squared; /* 1 for a variance, else 0 */
    uint64_t factor;
    uint64_t divisor;
} ct_arg_rule;

typedef struct ct_arg_unit {
    ct_string unit;
    ct_string rival; /* one that another input gives, and that cannot be converted */
} ct_arg_unit;

/* One thread that has nodes. It has no pointers and no gaps, so it can travel. */
typedef struct ct_place {
    uint64_t size;      /* of its section, which never changes */
    uint64_t first_id;  /* where its input's strings are in the plan's `string_ids` */
    uint32_t keeps_ids; /* true if none of those changes */
    uint32_t input;     /* counts the trees that the plan had taken before */
    uint32_t thread;    /* its position in that tree */
    uint32_t node_count;

    /* Decided. */
    ct_thread_key key; /* until then, its own */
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

typedef struct ct_plan {
    /* Set these before deciding. */
    const char *unit;     /* of the result; NULL for the finest of the inputs' */
    bool rounds_traces;   /* to whole numbers of `unit`, where a scale would keep them exact */
    bool rounds_profiles; /* likewise */

    /* Gathered. Strings stand in order of first sight, and the rest in the order of the inputs, so
     * the plans of neighbouring runs of inputs may be joined in any grouping. */
    ct_heap *heap;
    ct_string_table strings;
    ct_buffer string_ids;   /* of uint32_t: the id in `strings` of each string of each input */
    ct_buffer descriptions; /* the inputs' names and metadata, encoded */
    ct_buffer places;       /* of ct_place */
    uint32_t input_count;

    /* Decided. */
    ct_arena arena;
    ct_plan_input *inputs;
    ct_plan_thread *threads; /* in step with the places */
    ct_sort_entry *order;    /* whose items number the places, in the order of the file */
    ct_measure measure;
    uint64_t file_size;
    ct_string_table unit_keys; /* the args that have a unit of their own */
    ct_buffer arg_units;       /* of ct_arg_unit, in step with those */
    ct_buffer arg_rules;       /* of ct_arg_rule */
} ct_plan;

static inline size_t ct_place_count(const ct_plan *plan)
{
    return plan->places.size / sizeof(ct_place);
}

static inline ct_place *ct_place_at(const ct_plan *plan, size_t index)
{
    return (ct_place *)ct_buffer_items(&plan->places) + index;
}

static inline size_t ct_place_in_file(const ct_plan *plan, size_t position)
{
    return plan->order[position].item;
}

static inline int ct_compare_rules(const void *a, const void *b)
{
    uint32_t first = ((const ct_arg_rule *)a)->key;
    uint32_t second = ((const ct_arg_rule *)b)->key;
    return (first > second) - (first < second);
}

/* The steps of ct_plan_decide(), in order. The last makes the string table's entry. */
ct_status ct_plan_measure(ct_plan *plan, ct_error *error);
ct_status ct_plan_arg_units(ct_plan *plan, ct_error *error);
ct_status ct_plan_keys(ct_plan *plan, ct_error *error);
ct_status ct_plan_metadata(const ct_plan *plan, ct_buffer *encoded, ct_error *error);

/* The value that an input's entry has in the result, where an arg may have a finer unit. */
ct_value ct_merged_entry_value(const ct_plan *plan, const ct_arg *entry);

/* CT_ERR_LIMIT: an input's numbers do not fit the plan's measure. */
ct_status ct_fail_conversion(const ct_plan *plan, size_t input, ct_error *error);

/* ---- Planning: planner.c --------------------------------------------------------------------- */

/* Planning a merge from the heads of its inputs, wherever their nodes are:
 *
 *   1. ct_plan_add() takes each input in turn.
 *   2. ct_plan_decide() gives each thread its key and its place, and makes the file's head.
 *   3. A patcher fits each thread to its place, in any order and on any thread or rank.
 *   4. ct_plan_warn() says what the result has lost. */

void ct_plan_init(ct_plan *plan, ct_heap *heap);
void ct_plan_free(ct_plan *plan);

/* Copies the strings, the metadata, and the key and size of each thread that has nodes. It reads no
 * node and keeps no pointer. `name` is for messages, and may be NULL. */
ct_status ct_plan_add(ct_plan *plan, const ct_tree *tree, const char *name, ct_error *error);

/* Appends the id of one more string to `string_ids`, for joining another plan's. */
ct_status ct_plan_add_string(ct_plan *plan, ct_string text, ct_error *error);

/* Needs one input or more, and fills the empty `head`. The plan's `strings` are then gone. */
ct_status ct_plan_decide(ct_plan *plan, ct_buffer *head, ct_error *error);

/* `has_rounded` is whether any patcher has. */
void ct_plan_warn(const ct_plan *plan, bool has_rounded, const ct_listener *warnings);

/* ---- Patching: patcher.c --------------------------------------------------------------------- */

/* Making one thread's section fit a merge. Only fields of fixed size change, so a copy is patched
 * in place. */

typedef struct ct_patcher {
    const ct_place *place;
    const uint32_t *string_ids; /* NULL if every string keeps its id */
    const ct_arg_rule *rules;
    bool moves_times;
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

/* The steps of that, for a section that is never whole. The last returns the end of the args. */
void ct_patch_times(ct_patcher *patcher, uint64_t *start, uint64_t *duration);
void ct_patch_node_head(ct_patcher *patcher, uint8_t *record);
uint8_t *ct_patch_args(ct_patcher *patcher, uint8_t *at, uint32_t count);

#endif
