/* A random job and a random selection, and what the documented rules make of them, worked out call
 * by call in plain arrays. Everything lives until the program ends. */
#ifndef TEST_JOB_MODEL_H
#define TEST_JOB_MODEL_H

#include "support/test.h"

#include <calltree/analyze.h>

#define NO_CALL SIZE_MAX

enum {
    NAME_COUNT = 7, /* a to f; g is for aggregates */
    PROCESS_COUNT = 3
};

typedef struct model_call {
    size_t parent;
    size_t depth;
    uint32_t process; /* its rank, and its pid less 1 */
    uint32_t tid;
    unsigned name;
    uint32_t flags;
    uint64_t start;
    uint64_t duration;
    uint64_t bytes;  /* of a call */
    uint64_t length; /* of a mark */
    uint64_t count;  /* of an aggregate, else 0 */
} model_call;

/* The calls stand in pre-order, thread by thread. */
typedef struct model_job {
    model_call *calls;
    size_t count;
    bool is_tidy; /* every call lies inside its parent, and after its sibling */
} model_job;

/* The first `spine` calls are each inside the one before. */
model_job random_job(uint64_t *random, size_t count, size_t spine, bool is_tidy);

/* Sets of names are bits, and 0 leaves an option out. */
typedef struct model_selection {
    unsigned names;
    unsigned excluded;
    unsigned hidden;
    uint64_t pid;
    uint64_t tid;
    uint64_t rank_plus_one;
    uint64_t least_bytes;
    uint64_t since;
    uint64_t until;
    uint64_t least_duration;
    size_t depth;
    bool keeps_callees;
    bool clips;

    bool has_busy;
    unsigned outside;

    /* For tidy jobs without aggregates: a tick of interval N, from 1, counts N times in answers. */
    uint64_t every;
} model_selection;

model_selection random_selection(uint64_t *random, const model_job *job);
ct_selection selection_of(const model_selection *asked);
ct_text_list pattern_of(unsigned names);

typedef struct model_row {
    uint64_t calls;
    uint64_t total;
    uint64_t self;
    uint64_t bytes;
} model_row;

typedef struct model_answer {
    model_row flat[NAME_COUNT];
    model_row spans[NAME_COUNT];
    uint64_t longest[NAME_COUNT]; /* of the timed calls, however they are clipped */
    uint64_t busy[NAME_COUNT];    /* likewise of the timed calls */
    uint64_t rank_busy[PROCESS_COUNT];
    model_row paths;     /* the rows of the tree's report, each times path_key(), added up */
    uint64_t kept_nodes; /* by a conversion */
} model_answer;

model_answer answer_of(const model_job *job, const model_selection *asked);

/* A root's caller has the key 0. */
uint64_t path_key(uint64_t caller, unsigned name);
void add_row(model_row *sum, model_row row, uint64_t factor);

#endif
