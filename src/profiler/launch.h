/* How the processes of a run tell their files apart. The profiler and `calltree record` share it.
 *
 * A *journal* is the file to which a running program writes its calls as they happen, so that they
 * survive a crash. Its *notes* are a few numbers in its header, such as when the process ended. A
 * *tag* is a bit of a file's name. */
#ifndef CT_PROFILER_LAUNCH_H
#define CT_PROFILER_LAUNCH_H

#include <calltree/calltree.h>

/* In the folder of `calltree record`: a journal with no calls, whose notes count the processes that
 * could not make a journal of their own. */
#define CT_RUN_JOURNAL "run.ctj"

typedef struct ct_tag {
    char text[128];
} ct_tag;

/* The rank that a launcher such as mpiexec or srun gave this process. False unless it is one of a
 * job of several. */
bool ct_launcher_rank(uint64_t *rank);

/* ".rank-3" for that rank, and else "". */
ct_tag ct_rank_tag(void);

/* "host-1234-", with which the journals of that process begin in the folder of `calltree record`.
 */
ct_tag ct_process_tag(long pid);

/* Puts a tag before all of a file's extensions: run.ct.gz becomes run.rank-3.ct.gz. */
void ct_tag_path(char *tagged, size_t capacity, const char *path, const char *tag);

#endif
