#include "query/aggregate/groups.h"

static void name_inputs(const ct_ranks *ranks, const ct_partials *partials)
{
    ct_member *members = ranks->members;
    bool has_several = false;
    for (size_t i = 0; i < ranks->member_count; i++) {
        members[i].input = partials->inputs[members[i].thread - partials->head->threads];
        has_several |=
            members[i].input && members[0].input && strcmp(members[i].input, members[0].input) != 0;
    }
    for (size_t i = 0; i < ranks->member_count && !has_several; i++) {
        members[i].input = NULL;
    }
}

/* A selection that empties one process or thread must not move the others into its place. */
static bool restore_places(ct_aggregator *aggregator, const ct_tree *head)
{
    ct_arena arena = {.heap = &aggregator->heap};
    ct_ranks all;
    size_t *positions = ct_arena_allocate(&arena, head->thread_count * sizeof *positions);
    bool has_memory = positions && ct_rank_threads(head, NULL, &arena, &all);
    for (size_t i = 0; has_memory && i < all.member_count; i++) {
        positions[all.members[i].thread - head->threads] = i;
    }
    for (size_t i = 0; has_memory && i < aggregator->ranks.member_count; i++) {
        ct_member *member = &aggregator->ranks.members[i];
        const ct_member *unselected = &all.members[positions[member->thread - head->threads]];
        member->rank = unselected->rank;
        member->sibling = unselected->sibling;
        member->number = unselected->number;
    }
    ct_arena_free(&arena);
    return has_memory;
}

ct_status ct_rank_partials(ct_aggregator *aggregator, ct_partial_reader *reader, ct_error *error)
{
    const ct_tree *head = reader->partials->head;
    bool *has_calls = ct_aggregator_array(aggregator, head->thread_count, sizeof(bool));
    for (size_t i = 0; has_calls && i < head->thread_count; i++) {
        ct_status status = ct_partial_has_calls(reader->partials, i, &has_calls[i], error);
        if (status != CT_OK) {
            return status;
        }
    }
    if (!has_calls || !ct_rank_threads(head, has_calls, &aggregator->arena, &aggregator->ranks) ||
        (reader->partials->selection && !restore_places(aggregator, head))) {
        return ct_heap_fail(&aggregator->heap, error);
    }
    if (reader->partials->inputs) {
        name_inputs(&aggregator->ranks, reader->partials);
    }
    return CT_OK;
}

/* How many neighbouring ranks share a bin. timemory counts that in one way where it merges them,
 * and in another where it only labels them; 0 means that they keep their own labels. */
static size_t bin_size(const ct_aggregator *aggregator)
{
    size_t count = aggregator->ranks.rank_count;
    size_t bins = ct_size_max(aggregator->options.calls.bins, 1);
    size_t merged = ct_size_max(count / bins + (count % bins != 0), 1);
    if (aggregator->options.calls.by == CT_BY_ALL) {
        return merged;
    }
    return aggregator->options.calls.bins > 0 && bins < count ? count / merged : 0;
}

typedef struct group_key {
    uint64_t rank;
    uint64_t within;
} group_key;

static group_key key_of(const ct_aggregator *aggregator, const ct_member *member)
{
    const ct_aggregate_options *options = &aggregator->options.calls;
    bool is_rank = member->place != CT_NO_RANK;
    if (options->by == CT_BY_ALL && options->bins == 0) {
        return (group_key){0};
    }
    if (options->by == CT_BY_ALL) {
        return (group_key){.rank = is_rank ? member->place / bin_size(aggregator) : UINT64_MAX};
    }
    uint64_t process = member->sibling;
    return (group_key){is_rank ? member->rank : UINT64_MAX,
                       process << 32 | (options->by == CT_BY_THREAD ? member->number : 0)};
}

static ct_group *begin_group(ct_aggregator *aggregator, group_key key, const ct_member *member)
{
    size_t position = ct_map_get(&aggregator->group_by_key, key.rank, key.within);
    if (position == CT_MAP_ABSENT) {
        position = aggregator->group_count;
        uint32_t row = ct_aggregator_add_row(aggregator, CT_NO_ROW, 0, CT_NO_THREAD);
        if (row == CT_NO_ROW ||
            !ct_map_put(&aggregator->group_by_key, key.rank, key.within, position)) {
            return NULL;
        }
        ct_aggregator_at(aggregator, row)->group = (uint32_t)position;
        aggregator->groups[aggregator->group_count++].row = row;
    }
    ct_group *group = &aggregator->groups[position];
    *group = (ct_group){group->row, member, .first_rank = member->rank, .last_rank = member->rank,
                        .first_start = {UINT64_MAX, UINT64_MAX}};
    return group;
}

static void add_member(ct_group *group, const ct_member *member)
{
    bool is_new_rank = group->member_count++ == 0 || member->place != member[-1].place;
    if (is_new_rank && member->place != CT_NO_RANK) {
        group->has_bin = ++group->rank_count > 1;
        group->last_rank = member->rank;
    }
}

/* Gives each group of one process the range of ranks that shares its label. */
static void label_bins(const ct_aggregator *aggregator, const uint32_t *rows, size_t size)
{
    const ct_member *members = aggregator->ranks.members;
    size_t count = aggregator->ranks.member_count;
    for (size_t first = 0, end = 0; first < count && members[first].place != CT_NO_RANK;
         first = end) {
        while (end < count && members[end].place / size == members[first].place / size) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            ct_group *group = &aggregator->groups[ct_aggregator_at(aggregator, rows[i])->group];
            group->has_bin = true;
            group->first_rank = members[first].rank;
            group->last_rank = members[end - 1].rank;
        }
    }
}

const uint32_t *ct_make_groups(ct_aggregator *aggregator)
{
    const ct_ranks *ranks = &aggregator->ranks;
    ct_group *groups = ct_aggregator_array(
        aggregator, aggregator->group_count + ranks->member_count, sizeof *groups);
    uint32_t *rows = ct_aggregator_array(aggregator, ranks->member_count, sizeof *rows);
    if (!groups || !rows) {
        return NULL;
    }
    ct_put_bytes((uint8_t *)groups, aggregator->groups, aggregator->group_count * sizeof *groups);
    aggregator->groups = groups;
    aggregator->options.has_spreads &=
        aggregator->options.calls.by == CT_BY_ALL && bin_size(aggregator) > 1;

    ct_group *group = NULL;
    group_key latest = {0};
    for (size_t i = 0; i < ranks->member_count; i++) {
        const ct_member *member = &ranks->members[i];
        group_key key = key_of(aggregator, member);
        if (!group || key.rank != latest.rank || key.within != latest.within) {
            group = begin_group(aggregator, key, member);
            latest = key;
        }
        if (!group) {
            return NULL;
        }
        add_member(group, member);
        rows[i] = group->row;
    }
    if (aggregator->options.calls.by != CT_BY_ALL && bin_size(aggregator) > 0) {
        label_bins(aggregator, rows, bin_size(aggregator));
    }
    return rows;
}
