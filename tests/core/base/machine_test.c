/* The defaults follow what the process is allowed, and not what the machine has. */
#include "core/base/linux.h"

#include "core/base/machine.h"
#include "support/shell.h"

#include <sched.h>

static void the_least_limit_of_a_group_and_those_above_it_counts(void **state)
{
    (void)state;
    assert_true(ct_os_group_memory("none") == UINT64_MAX);
    output_of("mkdir -p v2/proc/self v2/sys/fs/cgroup/job/step/task && cd v2 && "
              "echo 0::/job/step/task >proc/self/cgroup && cd sys/fs/cgroup && "
              "echo 3000 >job/memory.max && echo 5000 >job/step/memory.max && "
              "echo max >job/step/task/memory.max");
    assert_int_equal(ct_os_group_memory("v2"), 3000);
    output_of("cd v2 && echo 0::/ >proc/self/cgroup && echo 7000 >sys/fs/cgroup/memory.max");
    assert_int_equal(ct_os_group_memory("v2"), 7000);
}

static void a_container_of_version_1_sees_its_group_as_the_root(void **state)
{
    (void)state;
    output_of("mkdir -p v1/proc/self v1/sys/fs/cgroup/memory && cd v1 && "
              "printf '5:cpu:/a\\n4:memory:/docker/abc\\n0::/\\n' >proc/self/cgroup && "
              "echo 4096 >sys/fs/cgroup/memory/memory.limit_in_bytes");
    assert_int_equal(ct_os_group_memory("v1"), 4096);
}

static void only_the_processors_that_may_be_used_count(void **state)
{
    (void)state;
#ifdef CT_USE_LINUX
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(ct_os_processor_count(), 1);
#else
    assert_true(ct_os_processor_count() >= 1);
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_limit_of_a_group_and_those_above_it_counts),
        cmocka_unit_test(a_container_of_version_1_sees_its_group_as_the_root),
        cmocka_unit_test(only_the_processors_that_may_be_used_count),
    };
    return RUN_TESTS(tests);
}
