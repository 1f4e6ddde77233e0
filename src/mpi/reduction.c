#include "mpi/reduction.h"

void ct_reduction_init(ct_reduction *reduction, ct_team *team, ct_heap *heap)
{
    *reduction = (ct_reduction){
        .team = team,
        .heap = heap,
        .summary = {.descriptions.heap = heap, .places.heap = heap},
        .ids.heap = heap,
        .final_ids.heap = heap,
    };
    ct_string_union_init(&reduction->strings, heap);
}

void ct_reduction_free(ct_reduction *reduction)
{
    ct_string_union_free(&reduction->strings);
    ct_buffer_free(&reduction->summary.descriptions);
    ct_buffer_free(&reduction->summary.places);
    ct_buffer_free(&reduction->ids);
    ct_buffer_free(&reduction->final_ids);
}

void ct_reduction_add(ct_reduction *reduction, const ct_tree *tree, const char *name)
{
    ct_team *team = reduction->team;
    team->status = ct_string_union_add(&reduction->strings, tree, &reduction->ids, &team->error);
    if (ct_team_is_well(team)) {
        team->status = ct_summary_add(&reduction->summary, tree, name, &team->error);
    }
}

/* A rank's parent is the rank without its lowest set bit. */
static int parent_of(const ct_team *team)
{
    return team->rank & (team->rank - 1);
}

static void hear_child(ct_reduction *reduction, int rank)
{
    ct_team *team = reduction->team;
    ct_buffer *ids = &reduction->ids;
    size_t strings_size = ct_team_accept(team, rank, &reduction->strings.encoded);
    ct_team_accept(team, rank, &reduction->summary.descriptions);
    size_t places_size = ct_team_accept(team, rank, &reduction->summary.places);
    size_t earlier = ids->size;
    if (ct_team_is_well(team)) {
        team->status = ct_string_union_absorb(&reduction->strings, strings_size, ids, &team->error);
    }
    reduction->children[reduction->child_count++] =
        (ct_child){rank, ids->size - earlier, places_size};
}

static void tell_parent(ct_reduction *reduction)
{
    ct_team *team = reduction->team;
    size_t ids_size = ct_string_union_count(&reduction->strings) * sizeof(uint32_t);
    ct_team_check_memory(team, ct_buffer_push(&reduction->final_ids, ids_size) != NULL,
                         reduction->heap);
    ct_team_offer(team, parent_of(team), &reduction->strings.encoded);
    ct_team_offer(team, parent_of(team), &reduction->summary.descriptions);
    ct_team_offer(team, parent_of(team), &reduction->summary.places);
    ct_string_union_free(&reduction->strings);
    ct_buffer_free(&reduction->summary.descriptions);
}

void ct_reduce_up(ct_reduction *reduction)
{
    const ct_team *team = reduction->team;
    int64_t rank = team->rank;
    for (int64_t step = 1; (rank & step) == 0 && rank + step < team->size; step *= 2) {
        hear_child(reduction, (int)(rank + step));
    }
    if (!ct_team_leads(team)) {
        tell_parent(reduction);
    }
}

static void hear_parent(ct_reduction *reduction)
{
    ct_team *team = reduction->team;
    ct_buffer *places = &reduction->summary.places;
    ct_team_receive(team, parent_of(team), reduction->final_ids.data, reduction->final_ids.size);
    ct_team_receive(team, parent_of(team), places->data, places->size);

    const uint32_t *final_ids = ct_buffer_items(&reduction->final_ids);
    uint32_t *ids = ct_buffer_items(&reduction->ids);
    for (size_t i = 0; ct_team_is_well(team) && i < reduction->ids.size / sizeof *ids; i++) {
        ids[i] = final_ids[ids[i]];
    }
    ct_buffer_free(&reduction->final_ids);
}

/* Sends the last `size` bytes of a buffer, and drops them. */
static void send_end(ct_team *team, int to, ct_buffer *buffer, size_t size)
{
    if (size > 0) {
        buffer->size -= size;
        ct_team_send(team, to, buffer->data + buffer->size, size);
    }
}

void ct_reduce_down(ct_reduction *reduction)
{
    ct_team *team = reduction->team;
    if (!ct_team_leads(team)) {
        hear_parent(reduction);
    }
    /* The last child has the most ranks beneath it, so it is served first. */
    while (reduction->child_count > 0) {
        ct_child child = reduction->children[--reduction->child_count];
        send_end(team, child.rank, &reduction->ids, child.ids_size);
        send_end(team, child.rank, &reduction->summary.places, child.places_size);
    }
}
