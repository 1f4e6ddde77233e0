/* Finds the rank that a launcher such as mpiexec or srun gave this process, from its environment,
 * and makes the tags that keep the files of ranks and processes apart. The profiler and `calltree
 * record` are both built with this file, so that they agree on the names.
 *
 * A *tag* is a bit of a file's name, such as ".rank-3". A job's *size* is its number of ranks. */
#include "profiler/launch.h"

#include "core/base/compiler.h"
#include "core/io/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MPI's own come first, since mpiexec may run inside a step of Slurm or Flux with other numbers. */
static const struct {
    const char *rank;
    const char *size; /* NULL if the launcher gives none, and that of a later row stands for it */
    bool needs_size;  /* Slurm gives a rank, but no size, to the script that starts the ranks */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", false},
    {"PMI_RANK", "PMI_SIZE", false},
    {"PMIX_RANK", NULL, false},
    {"PALS_RANKID", NULL, false},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", false},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", true},
};

static bool read_number(const char *variable, uint64_t *number)
{
    const char *text = variable ? getenv(variable) : NULL;
    if (!text || text[0] == '\0' || text[strspn(text, "0123456789")] != '\0') {
        return false;
    }
    *number = strtoull(text, NULL, 10);
    return true;
}

/* Whether the job has more than one rank. The size comes from the launcher's own row of the table,
 * or else from a later row. A later row's size may be that of an outer job, so a rank above 0
 * overrules it. If no size is given, the job is taken to have several ranks, since a file for each
 * is sure to lose nothing; but not for a launcher that `needs_size`. */
static bool is_one_of_several(size_t launcher, uint64_t rank)
{
    uint64_t size = 0;
    for (size_t i = launcher; i < CT_COUNT_OF(launchers); i++) {
        if (read_number(launchers[i].size, &size)) {
            return size > 1 || (i > launcher && rank > 0);
        }
    }
    return !launchers[launcher].needs_size;
}

bool ct_launcher_rank(uint64_t *rank)
{
    for (size_t i = 0; i < CT_COUNT_OF(launchers); i++) {
        if (read_number(launchers[i].rank, rank)) {
            return is_one_of_several(i, *rank);
        }
    }
    return false;
}

ct_tag ct_rank_tag(void)
{
    ct_tag tag = {""};
    uint64_t rank = 0;
    if (ct_launcher_rank(&rank)) {
        snprintf(tag.text, sizeof tag.text, ".rank-%" PRIu64, rank);
    }
    return tag;
}

/* This tag goes at the front of a journal's name, so it has no leading dot. */
ct_tag ct_process_tag(long pid)
{
    char host[96] = "";
    gethostname(host, sizeof host - 1);
    ct_tag tag;
    snprintf(tag.text, sizeof tag.text, "%.*s-%ld-", (int)strcspn(host, "./"), host, pid);
    return tag;
}

void ct_tag_path(char *tagged, size_t capacity, const char *path, const char *tag)
{
    size_t at = ct_path_directory_size(path);
    at += path[at] != '\0'; /* a leading dot begins no extension */
    at += strcspn(path + at, ".");
    snprintf(tagged, capacity, "%.*s%s%s", (int)at, path, tag, path + at);
}
