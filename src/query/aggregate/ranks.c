/* Puts a tree's threads in order of rank, and numbers them.
 *
 * A process is the threads with one pid and host. Its rank is the CT_KEY_RANK of any of its
 * threads. Several processes may have one rank, as a forked worker has its parent's. Processes
 * without a rank come last, in the order in which they first appear:
 *
 *     pid  tid   given rank   rank_index   sibling   number
 *      40   40        5            0          0         0
 *      40   41        5            0          0         1
 *      52   52        5            0          1         0
 *      30   30        7            1          0         0
 *      10   10        -        CT_NO_RANK     0         0
 *
 * If the source gives no process a rank, each process stands for one, and its position is its rank.
 *
 * A selection must not move the processes that it keeps. So under a selection all threads are
 * numbered, and only then are those listed that still have calls. A stored selection no longer has
 * the other threads, so it states each process's old position as CT_KEY_PROCESS_INDEX.
 *
 * Terms:
 *
 *   - A *rank* is the number of an MPI process.
 *   - A *selection* is the set of options, such as --name and --since, that say which calls to
 *     keep.
 *   - A *stored* selection is a file that was saved after one was applied.
 *   - A *member* is one thread with the numbers above, and `head` is a tree of which only the
 *     threads' keys and the metadata are read. */
#include "query/aggregate/ranks.h"

#include "core/base/map.h"
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "text/number.h"

/* Makes a member in `all` for each thread, with the given rank of its process. For now, a
 * member's `process` is the index in the tree of that process's first thread. */
static bool find_processes(const ct_tree *head, const bool *is_listed, bool is_selection,
                           ct_heap *heap, ct_member *all)
{
    ct_map firsts = {0};
    bool is_ok = true;
    for (size_t i = 0; i < head->thread_count && is_ok; i++) {
        const ct_thread *thread = &head->threads[i];

        /* An absent key gives SIZE_MAX, so a new process gets this thread as its first. */
        size_t first = ct_size_min(ct_map_get(&firsts, thread->key.host, thread->key.pid), i);
        all[i] = (ct_member){thread, .is_listed = !is_listed || is_listed[i],
                             .process = (uint32_t)first, .rank_index = CT_NO_RANK};
        all[first].has_given_rank =
            all[first].has_given_rank ||
            ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &all[first].rank);
        is_ok = ct_map_set(heap, &firsts, thread->key.host, thread->key.pid, first);
    }
    bool has_rank = false;
    bool lists_rank = false;
    for (size_t i = 0; i < head->thread_count && is_ok; i++) {
        all[i].rank = all[all[i].process].rank;
        all[i].has_given_rank = all[all[i].process].has_given_rank;
        has_rank |= all[i].has_given_rank;
        lists_rank |= all[i].has_given_rank && all[i].is_listed;
    }

    /* A selection of only the processes that have no rank is shown like a job without ranks. */
    bool keeps_positions = is_selection && has_rank == lists_rank;
    for (size_t i = 0; i < head->thread_count && is_ok; i++) {
        all[i].has_position = keeps_positions || all[i].is_listed;
    }
    ct_map_free(&firsts);
    return is_ok;
}

static int compare_members(const void *a, const void *b)
{
    const ct_member *first = a;
    const ct_member *second = b;
    if (first->has_position != second->has_position) {
        return first->has_position ? -1 : 1;
    }
    if (first->has_given_rank != second->has_given_rank) {
        return first->has_given_rank ? -1 : 1;
    }
    if (first->rank != second->rank) {
        return first->rank < second->rank ? -1 : 1;
    }
    return (first->process > second->process) - (first->process < second->process);
}

/* Numbers the first `count` members, which are sorted. Each is compared with the one before it,
 * `own[-1]`. */
static void number_all(ct_ranks *ranks, size_t count)
{
    size_t process_count = 0;
    for (size_t i = 0; i < count; i++) {
        ct_member *own = &ranks->all[i];
        bool starts_process = i == 0 || own->process != own[-1].process;
        process_count += starts_process;
        own->number = starts_process ? 0 : own[-1].number + 1;
        own->rank = own->has_given_rank ? own->rank : process_count - 1;
        ranks->are_given |= own->has_given_rank;

        /* Given ranks sort first, so `are_given` is final by the time a process without one
         * comes. */
        bool is_rank = own->has_given_rank || !ranks->are_given;
        if (is_rank && (i == 0 || own->rank != own[-1].rank)) {
            ranks->all_ranks[ranks->all_rank_count++] = own->rank;
        }
        own->rank_index = is_rank ? (uint32_t)(ranks->all_rank_count - 1) : CT_NO_RANK;
        bool continues_rank = i > 0 && own->rank_index == own[-1].rank_index;
        own->sibling = continues_rank ? own[-1].sibling + starts_process : 0;
    }
}

/* Gives the processes of a stored selection their old positions, and counts those that it left out.
 * After a merge the stated positions may be missing or out of order, and are then ignored. */
static void restore_positions(const ct_tree *head, size_t count, ct_ranks *ranks)
{
    uint64_t old_count = 0;
    bool is_stated = !ranks->are_given &&
                     ct_find_u64_entry(head->metadata, CT_KEY_PROCESS_COUNT, &old_count) &&
                     old_count <= CT_NO_RANK;
    uint64_t position = 0;
    for (size_t i = 0; i < count && is_stated; i++) {
        /* The first thread of a process must state a higher position than the process before it. */
        uint64_t least = i > 0 ? position + (ranks->all[i].number == 0) : 0;
        is_stated =
            ct_find_u64_entry(ranks->all[i].thread->metadata, CT_KEY_PROCESS_INDEX, &position) &&
            position >= least && position < old_count;
    }
    if (!is_stated) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        ct_member *own = &ranks->all[i];
        ct_find_u64_entry(own->thread->metadata, CT_KEY_PROCESS_INDEX, &own->rank);
        own->rank_index = (uint32_t)own->rank;
    }
    ranks->all_rank_count = (size_t)old_count;
}

static void list_member(ct_ranks *ranks, ct_member member)
{
    const ct_member *last =
        ranks->member_count > 0 ? &ranks->members[ranks->member_count - 1] : NULL;
    bool starts_rank = !last || !ct_shares_rank(last, &member);
    ranks->process_count += starts_rank || member.sibling != last->sibling;
    ranks->rank_count += starts_rank && member.rank_index != CT_NO_RANK;
    ranks->most_threads = ct_size_max(ranks->most_threads, (size_t)member.number + 1);
    member.process = (uint32_t)(ranks->process_count - 1);
    member.leader = starts_rank ? (uint32_t)ranks->member_count : last->leader;
    ranks->members[ranks->member_count++] = member;
}

bool ct_rank_threads(const ct_tree *head, const bool *is_listed, bool is_selection, ct_arena *arena,
                     ct_ranks *ranks)
{
    size_t count = head->thread_count;
    *ranks = (ct_ranks){0};
    ranks->all = ct_arena_allocate(arena, ct_size_multiply(count, sizeof(ct_member)));

    /* If every thread is listed, `members` can be the same array as `all`. */
    bool lists_all = !is_listed || !memchr(is_listed, false, count);
    ranks->members = lists_all ? ranks->all : ct_arena_allocate(arena, count * sizeof(ct_member));
    ranks->all_ranks = ct_arena_allocate(arena, count * sizeof(uint64_t));
    if (!ranks->all || !ranks->members || !ranks->all_ranks ||
        !find_processes(head, is_listed, is_selection, arena->heap, ranks->all) ||
        !ct_sort_items(ranks->all, count, sizeof(ct_member), compare_members, arena->heap)) {
        return false;
    }

    /* The threads that are not to be numbered have been sorted to the end. */
    while (count > 0 && !ranks->all[count - 1].has_position) {
        count--;
    }
    number_all(ranks, count);
    restore_positions(head, count, ranks);
    for (size_t i = 0; i < count; i++) {
        if (ranks->all[i].is_listed) {
            list_member(ranks, ranks->all[i]);
        }
    }
    return true;
}

int ct_digit_count(uint64_t number)
{
    return (int)strlen(ct_decimal_text(ct_sum_of(number), 0).text);
}
