#include "mpi/job.h"

#include "core/io/file.h"
#include "mpi/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static ct_communicator everybody;
static char first_folder[CT_PATH_MAX];

int own_rank(void)
{
    return everybody.rank;
}

int last_rank(void)
{
    return everybody.size - 1;
}

void meet(void)
{
    assert_true(ct_comm_agree(&everybody));
}

/* Overwrites the bytes with rank 0's. */
static void share(void *bytes, size_t size)
{
    for (int rank = 1; own_rank() == 0 && rank <= last_rank(); rank++) {
        ct_comm_send(&everybody, rank, bytes, size);
    }
    if (own_rank() != 0) {
        ct_comm_receive(&everybody, 0, bytes, size);
    }
}

int enter_shared_folder(void **state)
{
    (void)state;
    static unsigned count;
    if (count++ == 0) {
        assert_non_null(getcwd(first_folder, sizeof first_folder));
        share(first_folder, sizeof first_folder);
    }
    const char *folder = text_of("%s/%u", first_folder, count);
    assert_true(own_rank() != 0 || mkdir(folder, S_IRWXU) == 0);
    meet();
    return chdir(folder);
}

int leave_shared_folder(void **state)
{
    (void)state;
    meet();
    return 0;
}

void assert_all_blame(const ct_error *error, int culprit, const char *cause)
{
    ct_error first = *error;
    share(&first, sizeof first);
    assert_int_equal(error->status, first.status);
    assert_int_equal(error->system_error, first.system_error);
    assert_int_equal(error->offset, first.offset);
    assert_string_equal(error->message, first.message);
    assert_contains(text_of("^%s", error->message), text_of("^rank %d: ", culprit));
    assert_contains(error->message, cause);
}

int run_job(const char *name, const struct CMUnitTest *tests, size_t count)
{
    /* Else cmocka would go on to the next case while the other ranks wait in this one. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    MPI_Init(NULL, NULL);
    if (ct_comm_open(&everybody, MPI_COMM_WORLD, NULL, NULL) != CT_OK ||
        (own_rank() != 0 && !freopen("/dev/null", "w", stdout))) {
        abort();
    }
    int result = run_test_group(name, tests, count);
    ct_comm_close(&everybody, NULL);
    MPI_Finalize();
    return result;
}
