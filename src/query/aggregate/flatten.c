/* ct_flatten(): lists a tree's calls as the rows of timemory's table, in pre-order and rank by
 * rank.
 *
 * timemory knows a row by a hash of its name and depth, and shows it with a label:
 *
 *     |03|0>>> main               rank 3, thread 0, depth 0
 *     |03|0>>> |_step             depth 1
 *     |03|0>>>   |_solve          depth 2
 *
 * A label, like the list of hashes from the root down, grows with the depth. So both are made on
 * demand, and the rows take memory in proportion to the nodes.
 *
 * timemory is a profiler whose output this library can imitate. A *rank* is the number of an MPI
 * process. A row's *rolling hash* is the sum of its own hash and those of its callers. A *mark*
 * is a node of no duration that is not a call, such as an instant event. Marks get no rows. */
#include "core/base/array.h"
#include "core/base/error.h"
#include "core/format/keys.h"
#include "query/aggregate/ranks.h"

#include <inttypes.h>
#include <stdio.h>

/* What a thread's metadata adds to its rows' labels. It is looked up once, not for every row. */
typedef struct thread_tags {
    const ct_thread *thread;
    ct_string rank;
    uint64_t number;
    bool has_number;
} thread_tags;

typedef struct stored_row {
    const thread_tags *tags;
    size_t parent;
    uint64_t hash;
    uint64_t rolling_hash;
    uint32_t node; /* its index in its thread */
    uint32_t depth;
} stored_row;

struct ct_rows {
    ct_heap heap;
    ct_arena arena;
    CT_ARRAY(stored_row) rows;
    int thread_digits;

    /* While a thread is being listed. */
    const thread_tags *tags;
    size_t innermost; /* the row of the innermost open call, or CT_NO_PARENT */
};

static const stored_row *stored_at(const ct_rows *rows, size_t index)
{
    return index < rows->rows.count ? &rows->rows.items[index] : NULL;
}

/* ---- Hashes ---------------------------------------------------------------------------------- */

static uint64_t mix(uint64_t value)
{
    return value ^ (value >> 47);
}

/* GNU's std::hash of a string where size_t has 64 bits, which is a MurmurHash. */
static uint64_t hash_name(ct_string name)
{
    const uint64_t multiplier = 0xc6a4a7935bd1e995;
    const uint8_t *bytes = (const uint8_t *)name.data;
    uint64_t hash = 0xc70f6907 ^ (name.size * multiplier);
    size_t at = 0;
    for (; name.size - at >= 8; at += 8) {
        hash = (hash ^ (mix(ct_get_u64(bytes + at) * multiplier) * multiplier)) * multiplier;
    }
    if (at < name.size) {
        uint8_t tail[8] = {0};
        memcpy(tail, bytes + at, name.size - at);
        hash = (hash ^ ct_get_u64(tail)) * multiplier;
    }
    return mix(mix(hash) * multiplier);
}

/* The hash by which timemory knows a row: that of its name, combined with its depth in the
 * manner of Boost's hash_combine(). A node that came from timemory keeps the hash that it had
 * there. */
static uint64_t hash_node(const ct_node *node, uint64_t depth)
{
    uint64_t hash = 0;
    if (ct_find_u64_arg(node, CT_ARG_HASH, &hash)) {
        return hash;
    }
    hash = hash_name(node->name);
    return hash ^ (depth + 1 + 0x9e3779b9 + (hash << 6) + (hash >> 2));
}

/* ---- Listing the rows ------------------------------------------------------------------------ */

static ct_step enter_node(void *context, const ct_node *node, size_t depth)
{
    (void)depth; /* it counts marks, which have no rows */
    ct_rows *rows = context;
    if (node->flags & CT_MARK) {
        return CT_CONTINUE;
    }
    const stored_row *parent = stored_at(rows, rows->innermost);
    stored_row row = {rows->tags, rows->innermost, .node = (uint32_t)node->index,
                      .depth = parent ? parent->depth + 1 : 0};
    row.hash = hash_node(node, row.depth);
    row.rolling_hash = row.hash + (parent ? parent->rolling_hash : 0);
    rows->innermost = rows->rows.count;
    return CT_APPEND(&rows->heap, &rows->rows, row) ? CT_CONTINUE : CT_STOP;
}

static void leave_node(void *context, const ct_node *node, size_t depth)
{
    (void)depth;
    ct_rows *rows = context;
    if (!(node->flags & CT_MARK)) {
        rows->innermost = stored_at(rows, rows->innermost)->parent;
    }
}

static ct_status list_thread(ct_rows *rows, const ct_thread *thread, thread_tags *tags,
                             ct_error *error)
{
    *tags = (thread_tags){.thread = thread};
    ct_find_text_entry(thread->metadata, CT_KEY_TABLE_RANK, &tags->rank);
    tags->has_number = ct_find_u64_entry(thread->metadata, CT_KEY_TABLE_THREAD, &tags->number);
    rows->tags = tags;
    ct_status status = ct_walk(thread, &(ct_visitor){enter_node, leave_node, rows}, error);

    /* enter_node() can only stop the walk if memory runs out, so the heap is asked whether it
     * did. */
    return atomic_load(&rows->heap.has_run_out) ? ct_heap_fail(&rows->heap, error) : status;
}

static ct_status list_tree(ct_rows *rows, const ct_tree *tree, ct_error *error)
{
    uint64_t thread_count = 0;
    ct_find_u64_entry(tree->metadata, CT_KEY_TABLE_THREAD_COUNT, &thread_count);
    *rows = (ct_rows){.arena.heap = &rows->heap,
                      .thread_digits = ct_digit_count(thread_count),
                      .innermost = CT_NO_PARENT};
    ct_tree_scratch_heap(tree, &rows->heap);

    ct_ranks ranks;
    thread_tags *tags = ct_arena_allocate(&rows->arena, tree->thread_count * sizeof *tags);
    if (!tags || !ct_rank_threads(tree, NULL, false, &rows->arena, &ranks)) {
        return ct_heap_fail(&rows->heap, error);
    }
    ct_status status = CT_OK;
    for (size_t i = 0; i < ranks.member_count && status == CT_OK; i++) {
        status = list_thread(rows, ranks.members[i].thread, &tags[i], error);
    }
    return status;
}

ct_status ct_flatten(const ct_tree *tree, ct_rows **rows, ct_error *error)
{
    ct_error_clear(error);
    if (rows) {
        *rows = NULL;
    }
    if (!tree || !rows) {
        return ct_fail_null(error, "ct_flatten", "a tree and a place for the rows");
    }
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    *rows = ct_heap_allocate(&heap, sizeof **rows);
    ct_status status = *rows ? list_tree(*rows, tree, error) : ct_heap_fail(&heap, error);
    if (status != CT_OK) {
        ct_rows_free(*rows);
        *rows = NULL;
    }
    return status;
}

void ct_rows_free(ct_rows *rows)
{
    if (rows) {
        ct_array_free(&rows->rows);
        ct_arena_free(&rows->arena);
        ct_allocator_release(rows->heap.allocator, rows, sizeof *rows);
    }
}

/* ---- Reading them ---------------------------------------------------------------------------- */

size_t ct_row_count(const ct_rows *rows)
{
    return rows->rows.count;
}

bool ct_row_at(const ct_rows *rows, size_t index, ct_row *row)
{
    const stored_row *stored = stored_at(rows, index);
    if (stored) {
        *row = (ct_row){.depth = stored->depth, stored->parent, stored->hash, stored->rolling_hash};
    }
    return stored && ct_thread_node(stored->tags->thread, stored->node, &row->node);
}

size_t ct_row_hierarchy(const ct_rows *rows, size_t index, uint64_t *hashes, size_t capacity)
{
    const stored_row *row = stored_at(rows, index);
    size_t count = row ? (size_t)row->depth + 1 : 0;

    /* If the hashes do not all fit, none is written, and the caller only learns the count. */
    for (; row && count <= capacity; row = stored_at(rows, row->parent)) {
        hashes[row->depth] = row->hash;
    }
    return count;
}

/* A label that is written as snprintf() does: what does not fit is only counted. */
typedef struct label_text {
    char *text;
    size_t room; /* without the NUL */
    size_t size;
} label_text;

/* A text whose `data` is NULL stands for so many spaces. */
static void append(label_text *label, ct_string text)
{
    size_t kept = ct_size_min(text.size, label->room - ct_size_min(label->size, label->room));
    for (size_t i = 0; i < kept; i++) {
        label->text[label->size + i] = (char)(text.data ? text.data[i] : ' ');
    }
    label->size = ct_size_add(label->size, text.size);
}

static void append_row(label_text *label, const ct_rows *rows, const stored_row *row)
{
    ct_node node;
    ct_thread_node(row->tags->thread, row->node, &node);
    append(label, ct_str(row->tags->rank.size > 0 ? "|" : ""));
    append(label, row->tags->rank);
    uint64_t thread = row->tags->number;
    if (ct_find_u64_arg(&node, CT_ARG_THREAD, &thread) || row->tags->has_number) {
        char tag[32];
        snprintf(tag, sizeof tag, "|%0*" PRIu64, rows->thread_digits, thread);
        append(label, ct_str(tag));
    }
    append(label, ct_str(">>> "));
    if (row->depth > 0) {
        append(label, (ct_string){NULL, ct_size_multiply(row->depth - 1, 2)});
        append(label, ct_str("|_"));
    }
    append(label, node.name);
}

size_t ct_row_label(const ct_rows *rows, size_t index, char *label, size_t capacity)
{
    label_text made = {.text = label, .room = capacity > 0 ? capacity - 1 : 0};
    if (index < rows->rows.count) {
        append_row(&made, rows, &rows->rows.items[index]);
    }
    if (capacity > 0) {
        label[ct_size_min(made.size, made.room)] = '\0';
    }
    return made.size;
}
