/* A tree as timemory's rows. Labels and hierarchies grow with the depth, so they are made on demand
 * and the rows stay linear in size. */
#include "core/base/error.h"
#include "core/format/keys.h"
#include "query/aggregate/ranks.h"

#include <inttypes.h>
#include <stdio.h>

/* A thread's metadata is searched once, not for every row. */
typedef struct tags {
    const ct_thread *thread;
    ct_string rank;
    uint64_t number;
    bool has_number;
} tags;

typedef struct stored_row {
    const tags *tags;
    size_t parent;
    uint64_t hash;
    uint64_t rolling_hash;
    uint32_t node;
    uint32_t depth;
} stored_row;

struct ct_rows {
    ct_heap heap;
    ct_arena arena;
    ct_buffer rows;
    int thread_digits;
};

typedef struct lister {
    ct_rows *rows;
    const tags *tags;
    size_t innermost;
    bool is_out_of_memory;
} lister;

static uint64_t mix(uint64_t value)
{
    return value ^ (value >> 47);
}

/* GNU's std::hash of a string where size_t has 64 bits: a MurmurHash. */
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

static uint64_t hash_node(const ct_node *node, uint64_t depth)
{
    uint64_t hash = 0;
    if (ct_find_u64_arg(node, CT_ARG_HASH, &hash)) {
        return hash;
    }
    hash = hash_name(node->name);
    return hash ^ (depth + 1 + 0x9e3779b9 + (hash << 6) + (hash >> 2));
}

size_t ct_row_count(const ct_rows *rows)
{
    return rows->rows.size / sizeof(stored_row);
}

static const stored_row *stored_at(const ct_rows *rows, size_t index)
{
    const stored_row *all = ct_buffer_items(&rows->rows);
    return index < ct_row_count(rows) ? &all[index] : NULL;
}

static ct_step enter_node(void *context, const ct_node *node, size_t depth)
{
    (void)depth;
    lister *list = context;
    if (node->flags & CT_MARK) {
        return CT_CONTINUE;
    }
    const stored_row *parent = stored_at(list->rows, list->innermost);
    stored_row row = {
        .tags = list->tags,
        .parent = list->innermost,
        .node = (uint32_t)node->index,
        .depth = parent ? parent->depth + 1 : 0,
    };
    row.hash = hash_node(node, row.depth);
    row.rolling_hash = row.hash + (parent ? parent->rolling_hash : 0);
    list->innermost = ct_row_count(list->rows);
    list->is_out_of_memory = !ct_buffer_append(&list->rows->rows, &row, sizeof row);
    return list->is_out_of_memory ? CT_STOP : CT_CONTINUE;
}

static void leave_node(void *context, const ct_node *node, size_t depth)
{
    (void)depth;
    lister *list = context;
    if (!(node->flags & CT_MARK)) {
        list->innermost = stored_at(list->rows, list->innermost)->parent;
    }
}

static ct_status list_thread(ct_rows *rows, const ct_thread *thread, ct_error *error)
{
    tags *found = ct_arena_allocate(&rows->arena, sizeof *found);
    if (!found) {
        return ct_heap_fail(&rows->heap, error);
    }
    *found = (tags){.thread = thread};
    ct_find_text_entry(thread->metadata, CT_KEY_TABLE_RANK, &found->rank);
    found->has_number = ct_find_u64_entry(thread->metadata, CT_KEY_TABLE_THREAD, &found->number);

    lister list = {.rows = rows, .tags = found, .innermost = CT_NO_PARENT};
    ct_status status = ct_walk(thread, &(ct_visitor){enter_node, leave_node, &list}, error);
    return list.is_out_of_memory ? ct_heap_fail(&rows->heap, error) : status;
}

static ct_status list_tree(ct_rows *rows, const ct_tree *tree, ct_error *error)
{
    ct_tree_scratch_heap(tree, &rows->heap);
    rows->arena.heap = &rows->heap;
    rows->rows.heap = &rows->heap;
    uint64_t thread_count = 0;
    ct_find_u64_entry(tree->metadata, CT_KEY_TABLE_THREAD_COUNT, &thread_count);
    rows->thread_digits = ct_digit_count(thread_count);

    ct_ranks ranks;
    if (!ct_list_ranks(tree, CT_MARK, &rows->arena, &ranks)) {
        return ct_heap_fail(&rows->heap, error);
    }
    ct_status status = CT_OK;
    for (size_t i = 0; i < ranks.member_count && status == CT_OK; i++) {
        status = list_thread(rows, ranks.members[i].thread, error);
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
    ct_rows *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    ct_status status = list_tree(made, tree, error);
    if (status != CT_OK) {
        ct_rows_free(made);
        return status;
    }
    *rows = made;
    return CT_OK;
}

void ct_rows_free(ct_rows *rows)
{
    if (rows) {
        ct_buffer_free(&rows->rows);
        ct_arena_free(&rows->arena);
        ct_allocator_release(rows->heap.allocator, rows, sizeof *rows);
    }
}

bool ct_row_at(const ct_rows *rows, size_t index, ct_row *row)
{
    const stored_row *stored = stored_at(rows, index);
    if (!stored) {
        return false;
    }
    *row = (ct_row){.depth = stored->depth,
                    .parent = stored->parent,
                    .hash = stored->hash,
                    .rolling_hash = stored->rolling_hash};
    return ct_thread_node(stored->tags->thread, stored->node, &row->node);
}

size_t ct_row_hierarchy(const ct_rows *rows, size_t index, uint64_t *hashes, size_t capacity)
{
    const stored_row *row = stored_at(rows, index);
    size_t count = row ? (size_t)row->depth + 1 : 0;
    for (; row && count <= capacity; row = stored_at(rows, row->parent)) {
        hashes[row->depth] = row->hash;
    }
    return count;
}

/* ---- Labels ---------------------------------------------------------------------------------- */

typedef struct label_text {
    char *text;
    size_t room; /* for text, without the NUL */
    size_t size; /* that all of it would have */
} label_text;

/* A NULL `bytes` stands for spaces. */
static void append(label_text *label, const char *bytes, size_t size)
{
    if (label->size < label->room) {
        size_t kept = ct_size_min(size, label->room - label->size);
        if (bytes) {
            memcpy(label->text + label->size, bytes, kept);
        } else {
            memset(label->text + label->size, ' ', kept);
        }
    }
    label->size = ct_size_add(label->size, size);
}

static void append_row(label_text *label, const ct_rows *rows, const stored_row *row)
{
    ct_node node;
    ct_thread_node(row->tags->thread, row->node, &node);
    if (row->tags->rank.size > 0) {
        append(label, "|", 1);
        append(label, row->tags->rank.data, row->tags->rank.size);
    }
    uint64_t thread = row->tags->number;
    if (ct_find_u64_arg(&node, CT_ARG_THREAD, &thread) || row->tags->has_number) {
        char tag[32];
        snprintf(tag, sizeof tag, "|%0*" PRIu64, rows->thread_digits, thread);
        append(label, tag, strlen(tag));
    }
    append(label, ">>> ", 4);
    if (row->depth > 0) {
        append(label, NULL, ct_size_multiply(row->depth - 1, 2));
        append(label, "|_", 2);
    }
    append(label, node.name.data, node.name.size);
}

size_t ct_row_label(const ct_rows *rows, size_t index, char *label, size_t capacity)
{
    label_text made = {.text = label, .room = capacity > 0 ? capacity - 1 : 0};
    const stored_row *row = stored_at(rows, index);
    if (row) {
        append_row(&made, rows, row);
    }
    if (capacity > 0) {
        label[ct_size_min(made.size, made.room)] = '\0';
    }
    return made.size;
}
