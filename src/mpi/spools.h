/* Bringing together what the ranks have spooled. All of these are collective. */
#ifndef CT_MPI_SPOOLS_H
#define CT_MPI_SPOOLS_H

#include "job/pass.h"
#include "mpi/team.h"

/* Puts each rank's records in order, without those of inputs that duplicate any rank's. Returns
 * whether more than one input or part is left in all. */
bool ct_settle_spools(ct_team *team, ct_pass *pass);

/* Appends every other rank's spool to that of rank 0. */
void ct_gather_spools(ct_team *team, ct_spool *spool);

/* Writes the merge of the spooled parts as the `plain_path`. None leaves its rank. */
void ct_save_spools(ct_team *team, ct_pass *pass, const ct_mpi_save_options *options);

#endif
