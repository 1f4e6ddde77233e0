/* A made-up program that does the same on every run, one call of the library at a time. */
#ifndef TEST_RECORD_SCRIPT_H
#define TEST_RECORD_SCRIPT_H

#include "support/trees.h"

#include <calltree/record.h>

#define MAIN_THREAD ((ct_thread_key){1, 1, 0})

typedef struct script {
    ct_recorder *recorders[2];
    ct_name names[8];
    const ct_recorder *has_just_entered; /* a call gets one arg, so that no key repeats */
    uint64_t random;
    uint64_t time; /* rises with every step, so a start identifies a call */
} script;

/* These use no cmocka, so a child or any thread may call them. The threads are `tid` and the next.
 */
script start_script(ct_builder *builder, uint32_t tid);
void take_step(script *program);
void run_script(ct_builder *builder, size_t steps);

/* What so many steps give with no journal. */
ct_tree *scripted_tree(size_t steps);

/* Replaces the file, if there is one. */
ct_builder *journaled_builder(const char *path, size_t budget);

/* Finishes the builder and frees it. */
void assert_finishes_as(ct_builder *builder, const char *outline);

void assert_finish_refused(ct_builder *builder, ct_status status, const char *cause);

/* The wait status of a child that runs `work`, and exits with 0 if that returns true. */
int in_child(bool (*work)(void *context), void *context);

#endif
