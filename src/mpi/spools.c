#include "mpi/spools.h"

#include "base/error.h"
#include "mpi/save.h"
#include "store/merge/planner.h"

enum {
    CHUNK_SIZE = 1 << 20
};

bool ct_settle_spools(ct_team *team, ct_pass *pass)
{
    ct_spool *spool = &pass->spool;
    ct_buffer prints = {.heap = spool->prints.heap};
    ct_team_exchange(team, spool->prints.data, spool->prints.size, &prints);
    ct_buffer_free(&spool->prints);
    spool->prints = prints;
    if (ct_team_is_well(team)) {
        const ct_listener *warnings = ct_team_leads(team) ? &pass->job->warnings : NULL;
        team->status = ct_spool_settle(spool, pass->inputs, warnings, &team->error);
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

void ct_gather_spools(ct_team *team, ct_spool *spool)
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

void ct_save_spools(ct_team *team, ct_pass *pass, const ct_mpi_save_options *options)
{
    ct_plan plan;
    ct_plan_init(&plan, &pass->heap);
    if (ct_team_is_well(team)) {
        team->status = plan_parts(pass, &plan, &team->error);
    }
    ct_team_save(team, &plan, write_spooled, pass, pass->plain_path, options);
    ct_plan_free(&plan);
}
