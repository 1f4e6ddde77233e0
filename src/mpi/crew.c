/* A job's crew, whose members are the ranks of a team. */
#include "job/crew.h"
#include "core/base/error.h"
#include "core/store/merge/plan.h"
#include "job/pass.h"
#include "mpi/file.h"
#include "mpi/inputs.h"
#include "mpi/save.h"
#include "mpi/team.h"

/* ---- Spools ---------------------------------------------------------------------------------- */

/* Bringing together what the ranks have spooled. All of these are collective. */

enum {
    CHUNK_SIZE = 1 << 20
};

static void share_prints(ct_team *team, ct_spool *spool)
{
    ct_buffer prints = {.heap = spool->prints.heap};
    ct_team_exchange(team, spool->prints.data, spool->prints.size, &prints);
    ct_buffer_free(&spool->prints);
    spool->prints = prints;
}

/* Puts each rank's records in order, without those of inputs that duplicate any rank's. Returns
 * whether more than one input or part is left in all. */
static bool ct_settle_spools(ct_team *team, ct_pass *pass)
{
    ct_spool *spool = &pass->spool;
    share_prints(team, spool);
    if (ct_team_is_well(team)) {
        team->status = ct_refine_prints(pass, &team->error);
    }
    share_prints(team, spool);
    if (ct_team_is_well(team)) {
        const ct_listener *warnings = ct_team_leads(team) ? &pass->job->warnings : NULL;
        team->status = ct_settle_pass(pass, warnings, &team->error);
    }
    if (ct_team_is_well(team) && pass->job->damage.status != CT_OK) {
        team->status = ct_fail_like(&team->error, &pass->job->damage);
    }
    size_t count = ct_record_count(spool);
    bool has_several = count > 0 && (ct_record_at(spool, count - 1)->origin.part > 0 ||
                                     ct_record_at(spool, count - 1)->origin.input !=
                                         ct_record_at(spool, 0)->origin.input);
    int first = ct_team_first(team, count > 0);
    return ct_team_any(team, has_several || (count > 0 && first != team->rank));
}

/* ---- Gathering ------------------------------------------------------------------------------- */

static void send_spool(ct_team *team, ct_spool *spool, ct_buffer *chunk)
{
    uint64_t size = spool->scratch.size;
    ct_team_send(team, 0, &size, sizeof size);
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        ct_extent next = {done, size - done < CHUNK_SIZE ? size - done : CHUNK_SIZE};
        chunk->size = 0;
        if (ct_team_is_well(team)) {
            team->status = ct_scratch_fetch(&spool->scratch, next, chunk, &team->error);
        }
        ct_team_offer(team, 0, chunk);
    }
    ct_team_offer(team, 0, &spool->records);
}

static void receive_spool(ct_team *team, int rank, ct_spool *spool, ct_buffer *chunk)
{
    uint64_t base = spool->scratch.size;
    uint64_t size = 0;
    ct_team_receive(team, rank, &size, sizeof size);
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        ct_extent written;
        chunk->size = 0;
        if (ct_team_accept(team, rank, chunk) > 0) {
            team->status = ct_spool_write(spool, chunk->data, chunk->size, &written, &team->error);
        }
    }
    size_t first = ct_record_count(spool);
    ct_team_accept(team, rank, &spool->records);
    ct_spooled *records = ct_buffer_items(&spool->records);
    for (size_t i = first; i < ct_record_count(spool); i++) {
        records[i].base += base;
    }
}

/* Appends every other rank's spool to that of rank 0. */
static void ct_gather_spools(ct_team *team, ct_spool *spool)
{
    ct_buffer chunk = {.heap = spool->records.heap};
    if (ct_team_agree(team) && !ct_team_leads(team)) {
        send_spool(team, spool, &chunk);
    }
    for (int rank = 1; ct_team_leads(team) && rank < team->size; rank++) {
        receive_spool(team, rank, spool, &chunk);
    }
    ct_buffer_free(&chunk);
}

/* ---- Saving ---------------------------------------------------------------------------------- */

static ct_status write_spooled(void *context, ct_place_writer *out, ct_error *error)
{
    const ct_pass *pass = context;
    const ct_part_place *parts = ct_buffer_items(&pass->spool.places);
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_spooled_part_count(&pass->spool) && status == CT_OK; i++) {
        ct_merged lone = {.parts = &parts[i], .part_count = 1, .options = pass->pieces};
        status = ct_open_merged(&lone, error);
        if (status == CT_OK) {
            status = ct_write_places(out, &lone.source, parts[i].reader->path, error);
        }
        ct_close_merged(&lone);
    }
    return status;
}

static ct_status plan_parts(ct_pass *pass, ct_plan *plan, ct_error *error)
{
    ct_spool *spool = &pass->spool;
    ct_status status =
        ct_spool_open_parts(spool, pass->inputs, NULL, pass->pieces.piece_size, error);
    const ct_part_place *parts = ct_buffer_items(&spool->places);
    for (size_t i = 0; i < ct_spooled_part_count(spool) && status == CT_OK; i++) {
        ct_part *part = NULL;
        status = ct_open_part(parts[i].reader, parts[i].number, &part, error);
        if (status == CT_OK) {
            status = ct_plan_add(plan, part->head, parts[i].reader->path, error);
        }
        ct_release_part(part);
    }
    return status;
}

/* Writes the merge of the spooled parts as the `plain_path`. None leaves its rank. */
static void ct_save_spools(ct_team *team, ct_pass *pass, const ct_mpi_save_options *options)
{
    ct_plan plan;
    ct_plan_init(&plan, &pass->heap);
    if (ct_team_is_well(team)) {
        team->status = plan_parts(pass, &plan, &team->error);
    }
    ct_team_save(team, &plan, write_spooled, pass, pass->plain_path, options);
    ct_plan_free(&plan);
}

/* ---- The crew -------------------------------------------------------------------------------- */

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
