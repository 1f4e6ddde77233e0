/* Asks the system how much memory, and how many processors and open files, the process may use.
 *
 * In a container, the machine's memory says little. The real limit is that of the process's
 * control group, which Linux gives in a small file such as /sys/fs/cgroup/GROUP/memory.max. Every
 * group above that one has a limit too, and the smallest applies. */
#include "core/base/linux.h"

#include "core/base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_PROCESSORS = 8192,
    LONGEST_TEXT = 4096
};

size_t ct_os_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

uint64_t ct_os_physical_memory(void)
{
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (uint64_t)pages * ct_os_page_size() : UINT64_MAX;
}

uint64_t ct_os_address_space(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return UINT64_MAX;
    }
    return limit.rlim_cur;
}

unsigned ct_os_processor_count(void)
{
#ifdef CT_USE_LINUX
    cpu_set_t allowed[MOST_PROCESSORS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0) {
        return (unsigned)CPU_COUNT_S(sizeof allowed, allowed);
    }
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 1 ? (unsigned)count : 1;
}

/* ---- Control groups. Where there are none, their files are missing. -------------------------- */

void ct_os_read_text(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = descriptor >= 0 ? read(descriptor, text, size - 1) : 0;
    text[got > 0 ? got : 0] = '\0';
    if (descriptor >= 0) {
        close(descriptor);
    }
}

/* Where one version of Linux's control groups keeps the memory limit. */
typedef struct hierarchy {
    const char *label; /* what precedes the group in the process's list */
    const char *mount;
    const char *limit_file;
} hierarchy;

/* The smallest limit of a group and those above it: for "/a/b", of /a/b, /a and /. A container may
 * see its own group as the root, so a missing file is no fault. */
static uint64_t least_limit(const char *root, const hierarchy *groups, const char *group)
{
    uint64_t least = UINT64_MAX;
    for (int size = (int)strcspn(group, "\n"); size >= 0; size--) {
        /* Try each prefix of `group` that ends at a slash or at the line's end, longest first.
         * strchr() also matches the NUL that ends the text. */
        bool ends_a_name = strchr("/\n", group[size]) && (size == 0 || group[size - 1] != '/');
        char path[LONGEST_TEXT];
        char number[32] = "";
        if (ends_a_name) {
            snprintf(path, sizeof path, "%s%s%.*s/%s", root, groups->mount, size, group,
                     groups->limit_file);
            ct_os_read_text(path, number, sizeof number);
        }
        uint64_t limit = strtoull(number, NULL, 10); /* "max" gives 0 */
        least = limit > 0 && limit < least ? limit : least;
    }
    return least;
}

uint64_t ct_os_group_memory(const char *root)
{
    static const hierarchy versions[] = {
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"},
        {"0::", "/sys/fs/cgroup", "memory.max"},
    };
    int callers_errno = errno;
    char path[LONGEST_TEXT];
    char list[LONGEST_TEXT];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    ct_os_read_text(path, list, sizeof list);
    const hierarchy *groups = &versions[strstr(list, versions[0].label) ? 0 : 1];
    const char *line = strstr(list, groups->label);
    uint64_t limit = line ? least_limit(root, groups, line + strlen(groups->label)) : UINT64_MAX;
    errno = callers_errno;
    return limit;
}

uint64_t ct_os_most_open_files(void)
{
    long count = sysconf(_SC_OPEN_MAX);
    return count > 0 ? (uint64_t)count : UINT64_MAX;
}
