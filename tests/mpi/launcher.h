/* For tests that start jobs. Each function skips the test where the build has no MPI. */
#ifndef TEST_MPI_LAUNCHER_H
#define TEST_MPI_LAUNCHER_H

/* The words of sh that run a program on this many ranks. */
const char *on_ranks(int count);

const char *mpi_compiler(void);

#endif
