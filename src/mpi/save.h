/* The collective save, for ranks that each have a plan of any number of inputs. */
#ifndef CT_MPI_SAVE_H
#define CT_MPI_SAVE_H

#include "mpi/file.h"
#include "query/sources/merged.h"

typedef struct ct_place_writer ct_place_writer;

/* Patches the threads of the plan's next input, and writes them to their places. `name` is for
 * messages. */
ct_status ct_write_places(ct_place_writer *out, ct_thread_source *input, const char *name,
                          ct_error *error);

/* Calls that for each of this rank's inputs. */
typedef ct_status ct_place_filler(void *context, ct_place_writer *out, ct_error *error);

/* Collective, also for a rank that has failed. The plan has this rank's inputs, and at least one
 * rank has one. `options` may be NULL. */
void ct_team_save(ct_team *team, ct_plan *plan, ct_place_filler *fill, void *context,
                  const char *path, const ct_mpi_save_options *options);

#endif
