/* Random trees and random damage. A seed gives the same result on every machine. */
#ifndef TEST_SUPPORT_RANDOM_TREE_H
#define TEST_SUPPORT_RANDOM_TREE_H

#include "support/test.h"

typedef enum tree_style {
    TREE_TIDY,   /* as a profiler makes them: plain names, counted ids, times that nest */
    TREE_WILD,   /* any bytes, extreme values, any ids, records in any order; it verifies */
    TREE_TANGLED /* wild, with repeated ids, cycles and dangling links */
} tree_style;

/* What a tree should hold, in plain arrays that live until the program ends. */
typedef struct thread_model {
    ct_thread_key key;
    ct_node_fields *nodes;
    size_t node_count;
    uint64_t *roots;
    size_t root_count;
    uint64_t *sequence; /* one for each node */
    ct_metadata metadata;
} thread_model;

typedef struct tree_model {
    thread_model *threads;
    size_t thread_count;
    ct_metadata metadata;
} tree_model;

/* One to four threads, with `node_count` nodes between them, which is at least 1. */
tree_model random_model(uint64_t seed, tree_style style, uint64_t node_count);

/* Failure is left for the builder to report. */
void record_model(ct_builder *builder, const tree_model *model);

/* Compares every field. */
void assert_matches_model(const ct_tree *tree, const tree_model *model);

/* The tree of that model. The caller frees it. */
ct_tree *random_tree(uint64_t seed, tree_style style, uint64_t node_count);

/* A copy with a few bits flipped, fields overwritten, or pieces lost or repeated. */
ct_string randomly_damaged(ct_string bytes, uint64_t *state);

#endif
