/* The steps of store/merge/planner.h, shared among the ranks. */
#include "mpi/save.h"

#include "base/error.h"
#include "mpi/reduction.h"
#include "store/merge/planner.h"

#include <stdio.h>

enum {
    /* A common stripe of parallel file systems, and small enough to stay in the cache. */
    WRITE_SIZE = 1 << 20
};

/* Sections go to their places through a buffer, so that small ones share a write. */
struct ct_place_writer {
    ct_sink sink;
    const ct_plan *plan;
    ct_shared_file file;
    size_t place;
    uint64_t done; /* of that place */
    ct_buffer pending;
    uint64_t offset; /* of the pending bytes */
    bool has_rounded;
};

static void flush(ct_place_writer *out)
{
    ct_shared_file_write(&out->file, out->offset, out->pending.data, out->pending.size);
    out->pending.size = 0;
}

static ct_status write_sections(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_place_writer *out = (ct_place_writer *)sink;
    ct_team *team = out->file.team;
    for (const uint8_t *next = bytes; size > 0 && ct_team_is_well(team);) {
        if (out->place == ct_place_count(out->plan)) {
            return ct_fail(error, CT_ERR_CORRUPT, 0, "the threads are not those that were listed");
        }
        const ct_place *place = ct_place_at(out->plan, out->place);
        uint64_t offset = place->offset + out->done;
        if (offset != out->offset + out->pending.size || out->pending.size == WRITE_SIZE) {
            flush(out);
            out->offset = offset;
        }
        size_t taken = (size_t)ct_u64_min(ct_size_min(size, WRITE_SIZE - out->pending.size),
                                          place->size - out->done);
        if (!ct_buffer_append(&out->pending, next, taken)) {
            return ct_heap_fail(out->pending.heap, error);
        }
        next += taken;
        size -= taken;
        out->done += taken;
        out->place += out->done == place->size;
        out->done = out->done == place->size ? 0 : out->done;
    }
    team->error.status = team->status;
    return ct_team_is_well(team) ? CT_OK : ct_fail_like(error, &team->error);
}

/* A thread without nodes has no place. */
ct_status ct_write_places(ct_place_writer *out, ct_thread_source *input, const char *name,
                          ct_error *error)
{
    const ct_tree *head = input->head;
    ct_status status = CT_OK;
    for (size_t first = 0, end = 0; first < head->thread_count && status == CT_OK; first = ++end) {
        while (end < head->thread_count && head->threads[end].node_count > 0) {
            end++;
        }
        ct_patching patching = {out->plan, out->place, name, &out->has_rounded};
        status = ct_write_patched(&patching, input, first, end, &out->sink, error);
    }
    return status;
}

void ct_team_save(ct_team *team, ct_plan *plan, ct_place_filler *fill, void *context,
                  const char *path, const ct_mpi_save_options *options)
{
    ct_mpi_save_options chosen = options ? *options : (ct_mpi_save_options){0};
    plan->unit = chosen.unit;
    plan->rounds_traces = true;
    ct_place_writer out = {{write_sections}, plan, .pending.heap = plan->heap};
    bool has_rounded = false;
    if (ct_plan_together(team, plan, &out.pending)) {
        ct_shared_file_open(&out.file, team, path, chosen.sync, plan->heap);
        flush(&out); /* the head, which is empty but on rank 0 */
        ct_buffer_free(&out.pending);
        ct_error cause;
        if (ct_team_is_well(team) && fill(context, &out, &cause) != CT_OK) {
            team->status = ct_fail_like(&team->error, &cause);
        }
        flush(&out);
        has_rounded = ct_team_any(team, out.has_rounded);
        ct_shared_file_close(&out.file, true);
    }
    if (ct_team_leads(team) && ct_team_is_well(team)) {
        ct_plan_warn(plan, has_rounded, &chosen.warnings);
    }
    ct_buffer_free(&out.pending);
}

typedef struct own_tree {
    const ct_tree *tree;
    char name[sizeof "the tree of rank -2147483648"];
} own_tree;

static ct_status write_tree(void *context, ct_place_writer *out, ct_error *error)
{
    const own_tree *own = context;
    ct_thread_source source = ct_source_of_tree(own->tree);
    return ct_write_places(out, &source, own->name, error);
}

ct_status ct_mpi_save(MPI_Comm ranks, const ct_tree *tree, const char *path,
                      const ct_mpi_save_options *options, ct_error *error)
{
    ct_team team;
    ct_status status = ct_team_open(&team, ranks, error);
    if (status != CT_OK) {
        return status;
    }
    if (!tree || !path) {
        team.status = ct_fail_null(&team.error, "ct_mpi_save", "a tree and a path");
    }
    ct_heap heap;
    ct_heap_init(&heap, tree ? &tree->heap.allocator : NULL, SIZE_MAX);
    own_tree own = {.tree = tree};
    snprintf(own.name, sizeof own.name, "the tree of rank %d", team.rank);
    ct_plan plan;
    ct_plan_init(&plan, &heap);
    if (ct_team_is_well(&team)) {
        team.status = ct_plan_add(&plan, tree, own.name, &team.error);
    }
    ct_team_save(&team, &plan, write_tree, &own, path, options);
    ct_plan_free(&plan);
    return ct_team_close(&team, error);
}
