#include "mpi/launcher.h"

#include "support/places.h"
#include "support/test.h"

#ifndef MPIEXEC
#define MPIEXEC ""
#define MPICC ""
#endif

static const char *required(const char *program)
{
    if (program[0] == '\0') {
        skip_without("MPI");
    }
    return program;
}

const char *on_ranks(int count)
{
    return text_of("'%s' '%s' %d", source_path("tests/mpi/launch.sh"), required(MPIEXEC), count);
}

const char *mpi_compiler(void)
{
    return required(MPICC);
}
