/* Making one thread's section fit a merge. Only fields of fixed size change, so a copy is patched
 * in place. */
#ifndef CT_STORE_MERGE_PATCHER_H
#define CT_STORE_MERGE_PATCHER_H

#include "store/merge/plan.h"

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
