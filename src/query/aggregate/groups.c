#include "query/aggregate/groups.h"

static void name_inputs(const ct_ranks *ranks, const ct_digests *digests)
{
    ct_member *members = ranks->members;
    bool has_several = false;
    for (size_t i = 0; i < ranks->member_count; i++) {
        members[i].input = digests->inputs[members[i].thread - digests->head->threads];
        has_several |=
            members[i].input && members[0].input && strcmp(members[i].input, members[0].input) != 0;
    }
    for (size_t i = 0; i < ranks->member_count && !has_several; i++) {
        members[i].input = NULL;
    }
}

/* A selection that empties one process or thread must not move the others into its place. */
static bool restore_places(ct_tally *tally, const ct_tree *head)
{
    ct_arena arena = {.heap = &tally->heap};
    ct_ranks all;
    size_t *positions = ct_arena_allocate(&arena, head->thread_count * sizeof *positions);
    bool has_memory = positions && ct_rank_threads(head, NULL, &arena, &all);
    for (size_t i = 0; has_memory && i < all.member_count; i++) {
        positions[all.members[i].thread - head->threads] = i;
    }
    for (size_t i = 0; has_memory && i < tally->ranks.member_count; i++) {
        ct_member *member = &tally->ranks.members[i];
        const ct_member *unselected = &all.members[positions[member->thread - head->threads]];
        member->rank = unselected->rank;
        member->sibling = unselected->sibling;
        member->number = unselected->number;
    }
    ct_arena_free(&arena);
    return has_memory;
}

ct_status ct_rank_digests(ct_tally *tally, ct_digest_reader *reader, ct_error *error)
{
    const ct_tree *head = reader->digests->head;
    bool *has_calls = ct_tally_array(tally, head->thread_count, sizeof(bool));
    for (size_t i = 0; has_calls && i < head->thread_count; i++) {
        ct_status status = ct_digest_has_calls(reader->digests, i, &has_calls[i], error);
        if (status != CT_OK) {
            return status;
        }
    }
    if (!has_calls || !ct_rank_threads(head, has_calls, &tally->arena, &tally->ranks) ||
        (reader->digests->selection && !restore_places(tally, head))) {
        return ct_heap_fail(&tally->heap, error);
    }
    if (reader->digests->inputs) {
        name_inputs(&tally->ranks, reader->digests);
    }
    return CT_OK;
}

/* How many neighbouring ranks share a bin. timemory counts that in one way where it merges them,
 * and in another where it only labels them; 0 means that they keep their own labels. */
static size_t bin_size(const ct_tally *tally)
{
    size_t count = tally->ranks.rank_count;
    size_t bins = ct_size_max(tally->options.calls.bins, 1);
    size_t merged = ct_size_max(count / bins + (count % bins != 0), 1);
    if (tally->options.calls.by == CT_BY_ALL) {
        return merged;
    }
    return tally->options.calls.bins > 0 && bins < count ? count / merged : 0;
}

typedef struct group_key {
    uint64_t rank;
    uint64_t within;
} group_key;

static group_key key_of(const ct_tally *tally, const ct_member *member)
{
    const ct_aggregate_options *options = &tally->options.calls;
    bool is_rank = member->place != CT_NO_RANK;
    if (options->by == CT_BY_ALL && options->bins == 0) {
        return (group_key){0};
    }
    if (options->by == CT_BY_ALL) {
        return (group_key){.rank = is_rank ? member->place / bin_size(tally) : UINT64_MAX};
    }
    uint64_t process = member->sibling;
    return (group_key){is_rank ? member->rank : UINT64_MAX,
                       process << 32 | (options->by == CT_BY_THREAD ? member->number : 0)};
}

static ct_group *begin_group(ct_tally *tally, group_key key, const ct_member *member)
{
    size_t position = ct_map_get(&tally->group_by_key, key.rank, key.within);
    if (position == CT_MAP_ABSENT) {
        position = tally->group_count;
        uint32_t row = ct_tally_add_row(tally, CT_NO_ROW, 0, CT_NO_THREAD);
        if (row == CT_NO_ROW || !ct_map_put(&tally->group_by_key, key.rank, key.within, position)) {
            return NULL;
        }
        ct_tally_at(tally, row)->group = (uint32_t)position;
        tally->groups[tally->group_count++].row = row;
    }
    ct_group *group = &tally->groups[position];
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
static void label_bins(const ct_tally *tally, const uint32_t *rows, size_t size)
{
    const ct_member *members = tally->ranks.members;
    size_t count = tally->ranks.member_count;
    for (size_t first = 0, end = 0; first < count && members[first].place != CT_NO_RANK;
         first = end) {
        while (end < count && members[end].place / size == members[first].place / size) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            ct_group *group = &tally->groups[ct_tally_at(tally, rows[i])->group];
            group->has_bin = true;
            group->first_rank = members[first].rank;
            group->last_rank = members[end - 1].rank;
        }
    }
}

const uint32_t *ct_make_groups(ct_tally *tally)
{
    const ct_ranks *ranks = &tally->ranks;
    ct_group *groups =
        ct_tally_array(tally, tally->group_count + ranks->member_count, sizeof *groups);
    uint32_t *rows = ct_tally_array(tally, ranks->member_count, sizeof *rows);
    if (!groups || !rows) {
        return NULL;
    }
    ct_put_bytes((uint8_t *)groups, tally->groups, tally->group_count * sizeof *groups);
    tally->groups = groups;
    tally->options.has_spreads &= tally->options.calls.by == CT_BY_ALL && bin_size(tally) > 1;

    ct_group *group = NULL;
    group_key latest = {0};
    for (size_t i = 0; i < ranks->member_count; i++) {
        const ct_member *member = &ranks->members[i];
        group_key key = key_of(tally, member);
        if (!group || key.rank != latest.rank || key.within != latest.within) {
            group = begin_group(tally, key, member);
            latest = key;
        }
        if (!group) {
            return NULL;
        }
        add_member(group, member);
        rows[i] = group->row;
    }
    if (tally->options.calls.by != CT_BY_ALL && bin_size(tally) > 0) {
        label_bins(tally, rows, bin_size(tally));
    }
    return rows;
}
