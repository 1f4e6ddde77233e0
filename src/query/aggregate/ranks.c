#include "query/aggregate/ranks.h"

#include "core/base/map.h"
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "text/number.h"

static bool has_node_without(const ct_thread *thread, uint32_t flags)
{
    ct_node node;
    for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
        if (!(node.flags & flags)) {
            return true;
        }
    }
    return false;
}

/* For now `process` is the position of the process's first member, which holds its rank. */
static bool add_member(ct_ranks *ranks, const ct_thread *thread, ct_map *processes)
{
    size_t position = ranks->member_count++;
    size_t first = ct_map_get(processes, thread->key.host, thread->key.pid);
    first = first == CT_MAP_ABSENT ? position : first;
    ranks->members[position] = (ct_member){thread, .process = (uint32_t)first};
    ct_member *leader = &ranks->members[first];
    if (!leader->has_given_rank) {
        leader->has_given_rank = ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &leader->rank);
    }
    return ct_map_put(processes, thread->key.host, thread->key.pid, first);
}

static int compare_members(const void *a, const void *b)
{
    const ct_member *first = a;
    const ct_member *second = b;
    if (first->has_given_rank != second->has_given_rank) {
        return first->has_given_rank ? -1 : 1;
    }
    if (first->rank != second->rank) {
        return first->rank < second->rank ? -1 : 1;
    }
    return (first->process > second->process) - (first->process < second->process);
}

static void number_members(ct_ranks *ranks)
{
    uint32_t leader = 0;
    for (size_t i = 0; i < ranks->member_count; i++) {
        ct_member *member = &ranks->members[i];
        bool is_first = i == 0 || member->process != leader;
        leader = member->process;
        ranks->process_count += is_first;
        member->process = (uint32_t)(ranks->process_count - 1);
        member->number = is_first ? 0 : member[-1].number + 1;
        member->rank = member->has_given_rank ? member->rank : member->process;
        ranks->are_given |= member->has_given_rank;
        bool is_rank = member->has_given_rank || !ranks->are_given;
        ranks->rank_count += is_rank && (i == 0 || member->rank != member[-1].rank);
        member->place = is_rank ? (uint32_t)(ranks->rank_count - 1) : CT_NO_RANK;
        bool shares_rank = i > 0 && member->place == member[-1].place;
        member->sibling = shares_rank ? member[-1].sibling + is_first : 0;
        ranks->most_threads = ct_size_max(ranks->most_threads, (size_t)member->number + 1);
    }
}

bool ct_rank_threads(const ct_tree *head, const bool *is_listed, ct_arena *arena, ct_ranks *ranks)
{
    size_t size = ct_size_multiply(head->thread_count, sizeof(ct_member));
    *ranks = (ct_ranks){.members = ct_arena_allocate(arena, size)};
    ct_map processes = {.heap = arena->heap};
    bool has_memory = ranks->members != NULL;
    for (size_t i = 0; i < head->thread_count && has_memory; i++) {
        if (!is_listed || is_listed[i]) {
            has_memory = add_member(ranks, &head->threads[i], &processes);
        }
    }
    ct_map_free(&processes);
    if (!has_memory) {
        return false;
    }
    for (size_t i = 0; i < ranks->member_count; i++) {
        ct_member *member = &ranks->members[i];
        member->rank = ranks->members[member->process].rank;
        member->has_given_rank = ranks->members[member->process].has_given_rank;
    }
    has_memory = ct_sort_items(ranks->members, ranks->member_count, sizeof(ct_member),
                               compare_members, arena->heap);
    number_members(ranks);
    return has_memory;
}

bool ct_list_ranks(const ct_tree *tree, uint32_t ignored_flags, ct_arena *arena, ct_ranks *ranks)
{
    bool *is_listed = ct_arena_allocate(arena, tree->thread_count * sizeof(bool));
    for (size_t i = 0; is_listed && i < tree->thread_count; i++) {
        is_listed[i] = has_node_without(&tree->threads[i], ignored_flags);
    }
    return is_listed && ct_rank_threads(tree, is_listed, arena, ranks);
}

int ct_digit_count(uint64_t number)
{
    return (int)strlen(ct_decimal_text(ct_sum_of(number), 0).text);
}
