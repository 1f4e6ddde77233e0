/* A selection's patterns and conditions. What they say of each string of a tree is worked out once,
 * when the string is first met. A matcher serves one thread at a time. */
#ifndef CT_QUERY_FILTER_MATCHER_H
#define CT_QUERY_FILTER_MATCHER_H

#include "query/batch.h"
#include "text/number.h"
#include "text/patterns.h"

/* The lists of patterns. Where no names or no categories are asked for, all are wanted. */
typedef enum ct_pattern_list {
    CT_WANTED_NAMES,
    CT_WANTED_CATEGORIES,
    CT_EXCLUDED_NAMES,
    CT_EXCLUDED_CATEGORIES,
    CT_HIDDEN_NAMES,
    CT_RENAMES,
    CT_PATTERN_LIST_COUNT
} ct_pattern_list;

/* A key, one of = == != < <= > >=, and a number; or after the first three, a pattern. */
typedef struct ct_condition {
    ct_string key;
    ct_buffer sum_key;   /* under which an aggregated record has the sum of its calls' values */
    ct_patterns pattern; /* has none if the condition compares */
    ct_value bound;
    unsigned passing;   /* a bit for each relation to the bound, or to the pattern, that passes */
    ct_buffer verdicts; /* a byte for each string of the tree, 0 until it has been tried */
} ct_condition;

static inline ct_string ct_condition_key(const char *condition)
{
    size_t size = strcspn(condition, "=<>");
    bool is_negated = size > 0 && strncmp(condition + size - 1, "!=", 2) == 0;
    return (ct_string){condition, size - is_negated};
}

/* Which keys were met, so that a misspelt one can be named. The bits are of the first 64
 * conditions, and add up by OR. */
typedef struct ct_key_search {
    uint64_t sought;
    uint64_t found;
} ct_key_search;

typedef struct ct_matcher {
    ct_heap *heap;
    ct_patterns patterns[CT_PATTERN_LIST_COUNT];
    ct_buffer conditions;
    ct_key_search keys;
    bool is_out_of_memory;

    /* Of the latest tree. The strings are its own, then the keys that a selection adds, and then a
     * place for the new name of each. */
    uint64_t strings_id;
    uint32_t own_count;
    ct_buffer strings;
    ct_buffer key_kinds;
    ct_buffer matches; /* a byte for each own string: a bit for each list that matches it */
    ct_arena new_names;
} ct_matcher;

enum {
    CT_IS_MATCHED = 1 << CT_PATTERN_LIST_COUNT, /* the other bits are set */
    CT_ADDED_FLAGS_KEY = 0,                     /* these count from `own_count` */
    CT_ADDED_UNSELECTED_KEY,
    CT_ADDED_WHOLE_KEY,
    CT_FIRST_NEW_NAME
};

/* Fails with CT_ERR_ARGUMENT or CT_ERR_MEMORY. Free it either way; a zeroed one may be freed too.
 */
ct_status ct_matcher_init(ct_matcher *matcher, const ct_selection *selection, ct_heap *heap,
                          ct_error *error);
void ct_matcher_free(ct_matcher *matcher);

/* Turns to the strings of `head`, and gives it the matcher's in their place. */
ct_status ct_matcher_turn_to(ct_matcher *matcher, ct_tree *head, ct_error *error);

unsigned ct_match_new_string(ct_matcher *matcher, uint32_t id);

/* The bit of CT_RENAMES says that the string has a new name. */
static inline unsigned ct_match_string(ct_matcher *matcher, uint32_t id)
{
    unsigned matches = matcher->matches.data[id];
    return matches != 0 ? matches : ct_match_new_string(matcher, id);
}

/* The first arg with a condition's key decides, and a call with none fails. An aggregated record is
 * judged by the mean of its calls. */
bool ct_meets_conditions(ct_matcher *matcher, const ct_tree *head, const ct_call *call);

/* The text that a number or a bool is matched as, and grouped by. */
ct_number_text ct_scalar_text(const ct_value *value);

#endif
