/* A job's crew, whose members are the ranks of a team. */
#include "job/crew.h"
#include "base/error.h"
#include "job/pass.h"
#include "mpi/file.h"
#include "mpi/inputs.h"
#include "mpi/spools.h"

typedef struct mpi_crew {
    ct_crew crew;
    ct_team team;

    /* Set by ct_mpi_convert(), which merges even a lone input. */
    const ct_mpi_save_options *saving;
} mpi_crew;

static ct_team *team_of(ct_crew *crew)
{
    return &((mpi_crew *)crew)->team;
}

static ct_status outcome_of(ct_team *team, ct_error *error)
{
    team->error.status = team->status;
    return ct_team_is_well(team) ? CT_OK : ct_fail_like(error, &team->error);
}

static ct_status end(ct_crew *crew, ct_status status, ct_error *error)
{
    ct_team *team = team_of(crew);
    if (status != CT_OK && ct_team_is_well(team)) {
        team->error = *error;
        team->status = status;
    }
    return ct_team_conclude(team, error);
}

static ct_status list(ct_crew *crew, const char *const *paths, size_t path_count,
                      const ct_import_options *options, ct_inputs **inputs, ct_error *error)
{
    *inputs = ct_team_list_inputs(team_of(crew), paths, path_count, options);
    ct_status status = ct_team_conclude(team_of(crew), error);
    if (status != CT_OK) {
        ct_inputs_free(*inputs);
        *inputs = NULL;
    }
    return status;
}

/* Ranks that took different steps would wait for each other for ever. */
static void check_same_steps(ct_team *team, const ct_pass *pass)
{
    const bool steps[] = {
        pass->plain_path != NULL,
        pass->counting != NULL,
        pass->keeping.packs,
        pass->keeping.needs_start,
    };
    ct_buffer all = {.heap = &pass->job->budget};
    if (ct_team_exchange(team, steps, sizeof steps, &all) &&
        memcmp(all.data, steps, sizeof steps) != 0) {
        team->status = ct_fail(&team->error, CT_ERR_ARGUMENT, 0, "rank 0 gave other options");
    }
    ct_buffer_free(&all);
}

static ct_status begin_pass(ct_crew *crew, ct_pass *pass, ct_error *error)
{
    ct_team *team = team_of(crew);
    check_same_steps(team, pass);
    if (ct_team_agree(team) && pass->plain_path) {
        ct_try_shared_file(team, pass->plain_path, &pass->job->budget);
    }
    ct_share share = ct_share_of(pass->inputs, team->rank, team->size);
    pass->first = share.first;
    pass->count = share.count;
    return outcome_of(team, error);
}

static ct_status join_findings(ct_crew *crew, ct_pass *pass, ct_error *error)
{
    ct_findings *joined = &pass->findings;
    ct_buffer all = {.heap = &pass->job->budget};
    if (ct_team_exchange(team_of(crew), joined, sizeof *joined, &all)) {
        const ct_findings *each = ct_buffer_items(&all);
        *joined = (ct_findings){0};
        for (size_t i = 0; i < all.size / sizeof *each; i++) {
            ct_add_query_counts(&joined->counts, &each[i].counts);
            joined->formats |= each[i].formats;
        }
    }
    ct_buffer_free(&all);
    return outcome_of(team_of(crew), error);
}

static ct_status gather(ct_crew *crew, ct_pass *pass, ct_error *error)
{
    mpi_crew *self = (mpi_crew *)crew;
    ct_team *team = &self->team;
    bool has_several_parts = ct_settle_spools(team, pass);
    bool is_written = pass->plain_path && (has_several_parts || self->saving);
    if (is_written) {
        ct_mpi_save_options options = {pass->job->options.unit, pass->sync, pass->job->warnings};
        ct_save_spools(team, pass, self->saving ? self->saving : &options);
    } else {
        ct_gather_spools(team, &pass->spool);
    }
    ct_team_agree(team);
    pass->job->is_relieved = ct_team_is_well(team) && (is_written || !crew->leads);
    return outcome_of(team, error);
}

static ct_status open_crew(mpi_crew *crew, MPI_Comm ranks, ct_error *error)
{
    *crew = (mpi_crew){.crew = {false, list, begin_pass, join_findings, gather, end}};
    ct_status status = ct_team_open(&crew->team, ranks, error);
    crew->crew.leads = ct_team_leads(&crew->team);
    return status;
}

ct_status ct_mpi_open_crew(MPI_Comm ranks, ct_crew **crew, ct_error *error)
{
    mpi_crew opened;
    if (crew) {
        *crew = NULL;
    }
    ct_status status = open_crew(&opened, ranks, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    mpi_crew *made = crew ? ct_heap_allocate(&heap, sizeof *made) : NULL;
    if (!crew) {
        opened.team.status = ct_fail_null(&opened.team.error, "ct_mpi_open_crew", "a place for it");
    }
    ct_team_check_memory(&opened.team, made != NULL, &heap);
    if (!ct_team_agree(&opened.team) || !made) {
        ct_heap_release(&heap, made, sizeof *made);
        return ct_team_close(&opened.team, error);
    }
    *made = opened;
    *crew = &made->crew;
    ct_error_clear(error);
    return CT_OK;
}

void ct_mpi_close_crew(ct_crew *crew)
{
    if (crew) {
        ct_heap heap;
        ct_heap_init(&heap, NULL, SIZE_MAX);
        ct_team_close(team_of(crew), NULL);
        ct_allocator_release(heap.allocator, crew, sizeof(mpi_crew));
    }
}

ct_status ct_mpi_convert(MPI_Comm ranks, const char *const *inputs, size_t input_count,
                         const ct_import_options *import, const char *path,
                         const ct_mpi_save_options *options, ct_error *error)
{
    mpi_crew crew;
    ct_status status = open_crew(&crew, ranks, error);
    if (status != CT_OK) {
        return status;
    }
    ct_team *team = &crew.team;
    crew.saving = options ? options : &(const ct_mpi_save_options){0};
    ct_job_options job = {.crew = &crew.crew};
    job.import = import ? *import : job.import;
    job.import.found = NULL;
    if (!path || (ct_team_leads(team) && (!inputs || input_count == 0))) {
        team->status = ct_fail_null(&team->error, "ct_mpi_convert", "an input and a path");
    }
    ct_heap heap;
    ct_heap_init(&heap, job.import.load.allocator, SIZE_MAX);
    ct_try_shared_file(team, path, &heap);

    ct_inputs *listed = NULL;
    status = ct_job_list(inputs, input_count, &job, &listed, error);
    if (status == CT_OK) {
        status =
            ct_job_export(listed, &job, path, &(ct_export_options){.format = "dftcgrp2"}, error);
    }
    ct_inputs_free(listed);
    ct_team_close(team, NULL);
    return status;
}
