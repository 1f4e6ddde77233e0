/* For test programs that are MPI jobs. Every rank runs each case, and a failed check on any of them
 * ends the job. */
#ifndef TEST_MPI_JOB_H
#define TEST_MPI_JOB_H

#include "support/test.h"

#include <calltree/mpi.h>

/* Returns main()'s result. */
int run_job(const char *name, const struct CMUnitTest *tests, size_t count);
#define RUN_JOB(tests) run_job(__FILE__, tests, CT_COUNT_OF(tests))

/* Moves all ranks to one new, empty folder. */
int enter_shared_folder(void **state);

/* Keeps the folder until every rank is done with it. */
int leave_shared_folder(void **state);

#define job_test(test)                                                                             \
    cmocka_unit_test_setup_teardown(test, enter_shared_folder, leave_shared_folder)

int own_rank(void);
int last_rank(void);

/* Collective. Unlike MPI_Barrier(), it leaves the cores to the ranks that still work. */
void meet(void);

/* Collective. Every rank has this very error, whose message names `culprit` and holds `cause`. */
void assert_all_blame(const ct_error *error, int culprit, const char *cause);

#endif
