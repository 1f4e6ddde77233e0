/* The steps of core/store/merge/plan.h, shared among the ranks. */
#include "mpi/save.h"

#include "core/base/error.h"
#include "core/store/merge/plan.h"
#include "mpi/team.h"

#include <stdio.h>

/* ---- Planning together ----------------------------------------------------------------------- */

/* Making one plan of a merge, along a binomial tree of the ranks.
 *
 * On the way up, a rank joins its children's plans to its own, which keeps the order of ranks, and
 * passes the whole to its parent. On the way down, only the final ids and the places travel. So no
 * rank but 0 sees more strings than its own subtree has. */

enum {
    MOST_CHILDREN = 31 /* one for each bit of a rank */
};

typedef struct child {
    int rank;
    size_t ids_size; /* the bytes that it is owed */
    size_t places_size;
} child;

typedef struct reduction {
    ct_team *team;
    ct_plan *plan;       /* this rank's inputs first, then each child's */
    ct_buffer final_ids; /* of uint32_t, for each of the plan's strings; unused on rank 0 */
    child children[MOST_CHILDREN];
    size_t child_count;
} reduction;

/* A rank's parent is the rank without its lowest set bit. */
static int parent_of(const ct_team *team)
{
    return team->rank & (team->rank - 1);
}

static void hear_strings(ct_team *team, int rank, ct_plan *plan)
{
    ct_buffer encoded = {.heap = plan->heap};
    ct_team_accept(team, rank, &encoded);
    ct_cursor cursor = ct_cursor_over(encoded.data, encoded.size);
    while (ct_team_is_well(team) && ct_cursor_left(&cursor) > 0) {
        team->status = ct_plan_add_string(plan, ct_cursor_string(&cursor), &team->error);
    }
    ct_buffer_free(&encoded);
}

static void hear_child(reduction *work, int rank)
{
    ct_plan *plan = work->plan;
    size_t earlier = plan->string_ids.size;
    uint32_t input_count = 0;
    hear_strings(work->team, rank, plan);
    ct_team_receive(work->team, rank, &input_count, sizeof input_count);
    ct_team_accept(work->team, rank, &plan->descriptions);
    size_t places_size = ct_team_accept(work->team, rank, &plan->places);
    plan->input_count += input_count;
    work->children[work->child_count++] =
        (child){rank, plan->string_ids.size - earlier, places_size};
}

static void tell_parent(reduction *work)
{
    ct_team *team = work->team;
    ct_plan *plan = work->plan;
    ct_buffer encoded = {.heap = plan->heap};
    size_t ids_size = ct_string_table_count(&plan->strings) * sizeof(uint32_t);
    bool has_memory = ct_buffer_push(&work->final_ids, ids_size) &&
                      ct_buffer_push(&encoded, ct_size_from_u64(plan->strings.encoded_size));
    if (ct_team_check_memory(team, has_memory, plan->heap)) {
        ct_string_table_encode(&plan->strings, encoded.data);
    }
    ct_string_table_free(&plan->strings);
    ct_team_offer(team, parent_of(team), &encoded);
    ct_team_send(team, parent_of(team), &plan->input_count, sizeof plan->input_count);
    ct_team_offer(team, parent_of(team), &plan->descriptions);
    ct_team_offer(team, parent_of(team), &plan->places);
    ct_buffer_free(&encoded);
    ct_buffer_free(&plan->descriptions);
}

static void reduce_up(reduction *work)
{
    int64_t rank = work->team->rank;
    for (int64_t step = 1; (rank & step) == 0 && rank + step < work->team->size; step *= 2) {
        hear_child(work, (int)(rank + step));
    }
    if (!ct_team_leads(work->team)) {
        tell_parent(work);
    }
}

static void hear_parent(reduction *work)
{
    ct_team *team = work->team;
    ct_plan *plan = work->plan;
    ct_team_receive(team, parent_of(team), work->final_ids.data, work->final_ids.size);
    ct_team_receive(team, parent_of(team), plan->places.data, plan->places.size);

    const uint32_t *final_ids = ct_buffer_items(&work->final_ids);
    uint32_t *ids = ct_buffer_items(&plan->string_ids);
    for (size_t i = 0; ct_team_is_well(team) && i < plan->string_ids.size / sizeof *ids; i++) {
        ids[i] = final_ids[ids[i]];
    }
    for (size_t i = 0; i < ct_place_count(plan); i++) {
        ct_place_at(plan, i)->keeps_ids = false;
    }
}

/* Sends the last `size` bytes of a buffer, and drops them. */
static void send_end(ct_team *team, int to, ct_buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        ct_team_send(team, to, buffer->data + buffer->size, size);
    }
}

/* Needs no memory, so it cannot fail on one rank alone. */
static void reduce_down(reduction *work)
{
    if (!ct_team_leads(work->team)) {
        hear_parent(work);
    }
    /* The last child has the most ranks beneath it, so it is served first. */
    while (work->child_count > 0) {
        child last = work->children[--work->child_count];
        send_end(work->team, last.rank, &work->plan->string_ids, last.ids_size);
        send_end(work->team, last.rank, &work->plan->places, last.places_size);
    }
}

/* Collective. Takes a plan of this rank's inputs, and decides its places and string ids for the
 * merge of all. Rank 0 gets the rest of the decision, and the file's `head`. False means that the
 * team has failed. */
static bool ct_plan_together(ct_team *team, ct_plan *plan, ct_buffer *head)
{
    reduction work = {.team = team, .plan = plan, .final_ids.heap = plan->heap};
    reduce_up(&work);
    if (ct_team_agree(team) && ct_team_leads(team)) {
        team->status = ct_plan_decide(plan, head, &team->error);
    }
    bool is_decided = ct_team_broadcast(team, &plan->arg_rules);
    if (is_decided) {
        reduce_down(&work);
    }
    ct_buffer_free(&work.final_ids);
    return is_decided;
}

/* ---- Writing --------------------------------------------------------------------------------- */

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
