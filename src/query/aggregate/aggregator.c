/* The rows of an aggregator, which holds calls that have been added up: finding and adding rows,
 * putting them in an order, and following how each row's total is spread over the ranks.
 *
 * Rows form a forest, with one row for each call path or name; aggregator.h has a drawing. add.c
 * fills an aggregator from one thread's calls, and join.c fills another from all threads' sums.
 *
 * Terms:
 *
 *   - A *rank* is an MPI process together with the processes that it forked. It is identified by
 *     its *leader*, the index of its first thread.
 *   - A row's *spread* is the least, the greatest and the sum of the ranks' totals for that row.
 *   - A row's `tag` tells it from siblings of the same name.
 *   - A row of depth 0 stands for a *group* of threads.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#include "query/aggregate/aggregator.h"

enum {
    /* Most rows have few children, which lie close together, so a list finds them sooner than a
     * map does. Only the children beyond this many are in the map. */
    MOST_LISTED_CHILDREN = 8
};

/* Most rows of a large aggregator have calls from only one rank, whose total is then the row's. So
 * a row starts with only this, and gets a ct_open_spread when a second rank adds to it. */
typedef struct ct_row_ranks {
    /* The leader of the rank that added last, plus 2. CT_NO_RANK is UINT32_MAX and so wraps to
     * 1, and 0 means that nothing has been added yet. */
    uint32_t latest;

    uint32_t spread; /* the position in the aggregator's `spreads` plus one, or 0 */
} row_ranks;

/* A spread that is still being made. Ranks add to a row one after another, and a rank's total is
 * known only when the next rank begins. */
typedef struct ct_open_spread {
    ct_spread earlier; /* of the ranks before the latest */
    ct_sum latest;     /* what the latest rank has added so far */
} open_spread;

void ct_aggregator_open(ct_aggregator *aggregator, const ct_heap *like,
                        const ct_aggregator_options *options)
{
    *aggregator = (ct_aggregator){.arena.heap = &aggregator->scope.heap, .options = *options};
    ct_aggregate_options *calls = &aggregator->options.calls;
    calls->by = calls->by == CT_BY_DEFAULT ? CT_BY_ALL : calls->by;
    ct_heap_init(&aggregator->heap, &like->allocator, like->limit);
    ct_scope_open(&aggregator->scope, &aggregator->heap);
    ct_string_table_init(&aggregator->names, &aggregator->scope.heap);
    ct_aggregator_intern(aggregator, ct_str(""));
    aggregator->summed_args =
        ct_aggregator_array(aggregator, calls->sum_count, sizeof(ct_summed_arg));
    for (size_t i = 0; aggregator->summed_args && i < calls->sum_count; i++) {
        aggregator->summed_args[i].key = ct_str(calls->sums[i]);
    }
}

void ct_aggregator_init(ct_aggregator *aggregator, const ct_tree *head,
                        const ct_aggregator_options *options)
{
    ct_heap like;
    ct_tree_scratch_heap(head, &like);
    ct_aggregator_open(aggregator, &like, options);
    aggregator->measure = ct_tree_measure(head);
    aggregator->metric_count = options->has_metrics ? ct_metric_count(head) : 0;
}

ct_status ct_aggregator_close(ct_aggregator *aggregator, ct_error *error)
{
    return ct_scope_close(&aggregator->scope, error);
}

void ct_aggregator_free(ct_aggregator *aggregator)
{
    ct_scope_close(&aggregator->scope, NULL);
}

void *ct_aggregator_array(ct_aggregator *aggregator, size_t count, size_t item_size)
{
    return ct_scope_allocate(&aggregator->scope, count, item_size);
}

/* ---- Making rows ----------------------------------------------------------------------------- */

uint32_t ct_aggregator_intern(ct_aggregator *aggregator, ct_string text)
{
    ct_scope *scope = &aggregator->scope;
    const ct_interned *string = NULL;
    ct_scope_check(
        scope, ct_string_table_intern(&aggregator->names, text, &string, ct_scope_error(scope)));
    return ct_scope_is_ok(scope) ? string->id : 0;
}

/* Makes room for one more row in each of the arrays beside the rows that the options need. */
static bool add_statistics(ct_aggregator *aggregator)
{
    const ct_aggregator_options *options = &aggregator->options;
    ct_heap *heap = &aggregator->scope.heap;
    size_t sums = options->calls.sum_count;
    size_t metrics = aggregator->metric_count;
    return (!options->has_moments || CT_APPEND(heap, &aggregator->moments, (ct_moments){0})) &&
           (!options->has_spreads || CT_APPEND(heap, &aggregator->row_ranks, (row_ranks){0})) &&
           (!options->has_histograms || CT_APPEND(heap, &aggregator->histograms.latest, 0)) &&
           (!options->has_busy || CT_APPEND(heap, &aggregator->busy, ct_sum_of(0))) &&
           (sums == 0 || CT_EXTEND(heap, &aggregator->amounts, sums)) &&
           (metrics == 0 || CT_EXTEND(heap, &aggregator->metrics, metrics));
}

uint32_t ct_aggregator_add_row(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t tag)
{
    uint32_t index = ct_aggregator_size(aggregator);
    if (index == CT_NO_ROW) {
        ct_scope_fail(&aggregator->scope, CT_ERR_LIMIT, 0, "the call paths pass a 32-bit count");
    }
    if (index == CT_NO_ROW || !add_statistics(aggregator) ||
        !CT_RESERVE(&aggregator->scope.heap, &aggregator->rows, 1)) {
        return CT_NO_ROW;
    }
    bool is_group = parent == CT_NO_ROW;
    aggregator->rows.items[aggregator->rows.count++] = (ct_aggregator_row){
        .name = name,
        .tag = tag,
        .parent = parent,
        .depth = is_group ? 0 : ct_aggregator_at(aggregator, parent)->depth + 1,
        .category = is_group ? 0 : CT_NO_CATEGORY,
        .first_child = CT_NO_ROW,
        .next_sibling = CT_NO_ROW,
    };
    return index;
}

uint32_t ct_aggregator_row_for(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t tag)
{
    const ct_aggregator_row *rows = aggregator->rows.items;
    size_t listed = 0;
    for (uint32_t at = rows[parent].first_child; at != CT_NO_ROW; at = rows[at].next_sibling) {
        if (rows[at].name == name && rows[at].tag == tag) {
            return at;
        }
        listed++;
    }
    ct_map *map = &aggregator->row_by_key;
    uint64_t key = (uint64_t)tag << 32 | name;
    size_t found = listed < MOST_LISTED_CHILDREN ? CT_MAP_ABSENT : ct_map_get(map, parent, key);
    if (found != CT_MAP_ABSENT) {
        return (uint32_t)found;
    }
    uint32_t row = ct_aggregator_add_row(aggregator, parent, name, tag);
    if (row != CT_NO_ROW && listed < MOST_LISTED_CHILDREN) {
        ct_aggregator_link(aggregator, row);
        return row;
    }
    return row != CT_NO_ROW && ct_map_set(&aggregator->scope.heap, map, parent, key, row)
               ? row
               : CT_NO_ROW;
}

void ct_aggregator_clear(ct_aggregator *aggregator)
{
    aggregator->rows.count = 0;
    aggregator->moments.count = 0;
    aggregator->amounts.count = 0;
    aggregator->metrics.count = 0;
    aggregator->busy.count = 0;
    aggregator->histograms.latest.count = 0;
    aggregator->histograms.log.count = 0;
    aggregator->notes = (ct_aggregator_notes){0};

    /* A map that one large thread has grown would be slow to clear for each of many small ones. */
    ct_map *map = &aggregator->row_by_key;
    if (map->count < map->slot_count / 16) {
        ct_map_free(map);
    } else {
        ct_map_clear(map);
    }
}

void ct_fail_row_count(ct_aggregator *aggregator, uint32_t row)
{
    ct_scope_fail(&aggregator->scope, CT_ERR_LIMIT, 0,
                  "the count of the calls of \"%s\" passes 64 bits",
                  ct_aggregator_name(aggregator, row).data);
}

const ct_moments *ct_row_moments(const ct_aggregator *aggregator, uint32_t row)
{
    uint64_t calls = ct_aggregator_at(aggregator, row)->calls;
    bool are_whole = aggregator->options.has_moments && calls > 0 &&
                     aggregator->moments.items[row].count == calls;
    return are_whole ? &aggregator->moments.items[row] : NULL;
}

/* ---- Putting rows in an order ---------------------------------------------------------------- */

void ct_aggregator_unlink(const ct_aggregator *aggregator)
{
    for (size_t i = 0; i < aggregator->rows.count; i++) {
        aggregator->rows.items[i].first_child = CT_NO_ROW;
        aggregator->rows.items[i].next_sibling = CT_NO_ROW;
    }
}

void ct_aggregator_link(const ct_aggregator *aggregator, uint32_t row)
{
    ct_aggregator_row *child = ct_aggregator_at(aggregator, row);
    if (child->parent != CT_NO_ROW) {
        ct_aggregator_row *parent = ct_aggregator_at(aggregator, child->parent);
        child->next_sibling = parent->first_child;
        parent->first_child = row;
    }
}

uint32_t ct_aggregator_next(const ct_aggregator *aggregator, uint32_t row)
{
    const ct_aggregator_row *at = ct_aggregator_at(aggregator, row);
    if (at->first_child != CT_NO_ROW) {
        return at->first_child;
    }
    while (at->next_sibling == CT_NO_ROW && at->parent != CT_NO_ROW) {
        at = ct_aggregator_at(aggregator, at->parent);
    }
    return at->next_sibling;
}

/* ---- The spread over the ranks --------------------------------------------------------------- */

/* Returns a row's spread as it would be if the latest rank added no more to it. */
static ct_spread spread_so_far(const ct_aggregator *aggregator, uint32_t row)
{
    row_ranks ranks = aggregator->row_ranks.items[row];
    open_spread open = ranks.spread > 0
                           ? aggregator->spreads.items[ranks.spread - 1]
                           : (open_spread){.latest = ct_aggregator_at(aggregator, row)->total};
    ct_spread spread = open.earlier;

    /* Nothing was added, or it came from a process without a rank, which does not count. */
    if (ranks.latest < 2) {
        return spread;
    }
    bool is_first = spread.rank_count++ == 0;
    spread.sum = ct_sum_add(spread.sum, open.latest);
    spread.min = is_first || ct_sum_compare(open.latest, spread.min) < 0 ? open.latest : spread.min;
    int order = is_first ? 1 : ct_sum_compare(open.latest, spread.max);
    if (order >= 0) {
        spread.is_tied = order == 0;
        spread.max = open.latest;
        spread.slowest = ranks.latest - 2;
    }
    return spread;
}

static void add_to_spread(ct_aggregator *aggregator, uint32_t row, uint32_t leader, ct_sum total)
{
    row_ranks *ranks = &aggregator->row_ranks.items[row];

    /* When another rank begins, the total of the one before it is final. */
    if (ranks->latest != 0 && ranks->latest != leader + 2) {
        open_spread next = {.earlier = spread_so_far(aggregator, row)};
        if (ranks->spread > 0) {
            aggregator->spreads.items[ranks->spread - 1] = next;
        } else if (CT_APPEND(&aggregator->scope.heap, &aggregator->spreads, next)) {
            ranks->spread = (uint32_t)aggregator->spreads.count;
        }
    }
    ranks->latest = leader + 2;
    if (ranks->spread > 0) {
        ct_sum *latest = &aggregator->spreads.items[ranks->spread - 1].latest;
        *latest = ct_sum_add(*latest, total);
    }
}

void ct_add_row_total(ct_aggregator *aggregator, uint32_t row, uint32_t leader, ct_sum total)
{
    if (aggregator->options.has_spreads) {
        add_to_spread(aggregator, row, leader, total);
    }
    aggregator->rows.items[row].total = ct_sum_add(aggregator->rows.items[row].total, total);
}

ct_spread ct_row_spread(const ct_aggregator *aggregator, uint32_t row)
{
    ct_spread spread = spread_so_far(aggregator, row);
    if (spread.rank_count < ct_group_of(aggregator, row)->rank_count) {
        /* Some rank never made such a call, and so has a total of 0. */
        spread.min = ct_sum_of(0);
        spread.is_tied |= ct_sum_is_zero(spread.max);
    }
    return spread;
}
