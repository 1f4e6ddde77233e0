/* No expression here draws two random numbers, since compilers differ in which they draw first. */
#include "support/random_tree.h"

#include "core/base/bytes.h"
#include "core/base/value.h"
#include "support/trees.h"

enum {
    MOST_THREADS = 4,
    MOST_ARGS = 4,
    MOST_TEXT = 24,
    MOST_DAMAGES = 3,
    MOST_MOVED = 64
};

#define NO_PARENT SIZE_MAX

typedef struct generator {
    uint64_t state;
    tree_style style;
} generator;

static size_t below(generator *random, size_t bound)
{
    return (size_t)(next_random(&random->state) % bound);
}

static bool one_in(generator *random, size_t chances)
{
    return below(random, chances) == 0;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static uint64_t wild_number(generator *random)
{
    static const uint64_t extremes[] = {
        0,
        1,
        INT32_MAX,
        UINT32_MAX,
        (uint64_t)UINT32_MAX + 1,
        ((uint64_t)1 << 53) + 1, /* the first that a double cannot hold */
        0x7ff0000000000000,      /* as a double, infinity */
        0x7ff0000000000001,      /* as a double, a signalling NaN */
        INT64_MAX,
        (uint64_t)INT64_MAX + 1,
        UINT64_MAX,
    };
    if (one_in(random, 2)) {
        return extremes[below(random, CT_COUNT_OF(extremes))];
    }
    size_t shift = below(random, 64);
    return next_random(&random->state) >> shift;
}

static ct_string random_text(generator *random)
{
    static const char *const plain[] = {"main", "read", "write", "solve", "size", "path", "io"};
    static const char *const awkward[] = {
        "",         "a;b c",         "\"q\",\\",         "<b>&amp;]]>", "line\r\nbreak", "=1+1",
        "\033[31m", "\303\251t\303", "\360\237\214\263", "%s%n",        "ct.flags",
    };
    if (random->style == TREE_TIDY || one_in(random, 3)) {
        return ct_str(plain[below(random, CT_COUNT_OF(plain))]);
    }
    if (one_in(random, 2)) {
        return ct_str(awkward[below(random, CT_COUNT_OF(awkward))]);
    }
    size_t size = below(random, MOST_TEXT);
    uint8_t *bytes = scratch_memory(size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = one_in(random, 8) ? 0 : (uint8_t)below(random, 256);
    }
    return (ct_string){(const char *)bytes, size};
}

static ct_value random_value(generator *random)
{
    ct_type type = (ct_type)below(random, CT_BOOL + 1);
    if (type == CT_STRING) {
        return ct_string_value(random_text(random));
    }
    if (random->style == TREE_TIDY && type == CT_DOUBLE) {
        return ct_double_value((double)below(random, 4096) / 8);
    }
    ct_value value = {0};
    ct_value_set_bits(&value, type,
                      random->style == TREE_TIDY ? below(random, 4096) : wild_number(random));
    return value;
}

static const ct_arg *random_args(generator *random, size_t *count)
{
    *count = one_in(random, 2) ? 0 : 1 + below(random, MOST_ARGS);
    ct_arg *args = scratch_memory(*count * sizeof *args);
    for (size_t i = 0; i < *count; i++) {
        args[i].key = random_text(random);
        args[i].value = random_value(random);
    }
    return args;
}

static ct_metadata random_metadata(generator *random)
{
    static const char *const keys[] = {"note", "rank", ""};
    size_t count = one_in(random, 2) ? 0 : 1 + below(random, MOST_ARGS);
    ct_arg *entries = scratch_memory(count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[i].key = ct_str(keys[below(random, CT_COUNT_OF(keys))]);
        entries[i].value = random_value(random);
    }
    return (ct_metadata){entries, count};
}

/* ---- Shapes ---------------------------------------------------------------------------------- */

/* Ends the call at `open` and returns its parent. */
static size_t end_call(thread_model *thread, const size_t *parents, size_t open, uint64_t time)
{
    thread->nodes[open].duration = time - thread->nodes[open].start;
    return parents[open];
}

/* Plays calls and returns, and gives each node's parent. The odds of a return, drawn once, make
 * anything from a row of roots to a single chain. */
static const size_t *grow_shape(generator *random, thread_model *thread)
{
    static const size_t return_percents[] = {0, 30, 50, 50, 70, 100};
    size_t return_percent = return_percents[below(random, CT_COUNT_OF(return_percents))];
    size_t *parents = scratch_memory(thread->node_count * sizeof *parents);
    size_t open = NO_PARENT;
    uint64_t time = 1000;
    for (size_t i = 0; i < thread->node_count; i++) {
        while (open != NO_PARENT && below(random, 100) < return_percent) {
            time += 1 + below(random, 100);
            open = end_call(thread, parents, open, time);
        }
        time += 1 + below(random, 100);
        thread->nodes[i].start = time;
        thread->nodes[i].level = open == NO_PARENT ? 0 : thread->nodes[open].level + 1;
        parents[i] = open;
        open = i;
    }
    while (open != NO_PARENT) {
        open = end_call(thread, parents, open, ++time);
    }
    return parents;
}

static void fill_nodes(generator *random, thread_model *thread)
{
    /* An odd step visits every id before it repeats one. */
    bool is_tidy = random->style == TREE_TIDY;
    uint64_t id = is_tidy ? 1 : wild_number(random);
    uint64_t step = is_tidy ? 1 : wild_number(random) | 1;
    for (size_t i = 0; i < thread->node_count; i++, id += step) {
        ct_node_fields *node = &thread->nodes[i];
        node->id = id;
        thread->sequence[i] = id;
        node->name = random_text(random);
        node->category = random_text(random);
        node->args = random_args(random, &node->arg_count);
        if (!is_tidy && one_in(random, 3)) {
            node->start = wild_number(random);
            node->duration = wild_number(random);
            node->level = (int32_t)(uint32_t)wild_number(random);
        }
    }
}

/* In a tangled tree, now and then the id of some other node, or of none. */
static uint64_t link_to(generator *random, const thread_model *thread, size_t index)
{
    if (random->style != TREE_TANGLED || !one_in(random, 6)) {
        return thread->sequence[index];
    }
    return one_in(random, 3) ? wild_number(random)
                             : thread->sequence[below(random, thread->node_count)];
}

static void link_nodes(generator *random, thread_model *thread, const size_t *parents)
{
    ct_node_fields *nodes = thread->nodes;
    uint64_t **next_child = scratch_memory(thread->node_count * sizeof *next_child);
    for (size_t i = 0; i < thread->node_count; i++) {
        if (parents[i] != NO_PARENT) {
            nodes[parents[i]].child_count++;
        }
    }
    for (size_t i = 0; i < thread->node_count; i++) {
        next_child[i] = scratch_memory(nodes[i].child_count * sizeof(uint64_t));
        nodes[i].children = next_child[i];
        nodes[i].id = link_to(random, thread, i);
        if (parents[i] == NO_PARENT) {
            thread->roots[thread->root_count++] = link_to(random, thread, i);
        } else {
            nodes[i].parent_id = link_to(random, thread, parents[i]);
            *next_child[parents[i]]++ = link_to(random, thread, i);
        }
    }
}

static void shuffle_nodes(generator *random, thread_model *thread)
{
    for (size_t left = thread->node_count; left > 1; left--) {
        size_t other = below(random, left);
        ct_node_fields node = thread->nodes[other];
        thread->nodes[other] = thread->nodes[left - 1];
        thread->nodes[left - 1] = node;
    }
}

static thread_model random_thread(generator *random, uint32_t position, size_t node_count)
{
    thread_model thread = {
        .key = {.pid = 100 + position / 2, .tid = 200 + position},
        .nodes = scratch_memory(node_count * sizeof(ct_node_fields)),
        .node_count = node_count,
        .roots = scratch_memory(node_count * sizeof(uint64_t)),
        .sequence = scratch_memory(node_count * sizeof(uint64_t)),
    };
    const size_t *parents = grow_shape(random, &thread);
    fill_nodes(random, &thread);
    link_nodes(random, &thread, parents);
    if (random->style != TREE_TIDY) {
        /* The pids still rise, since a builder sorts its threads. */
        thread.key.pid = position * (UINT32_MAX / (MOST_THREADS - 1));
        thread.key.tid = (uint32_t)wild_number(random);
        thread.key.host = (uint32_t)wild_number(random);
        thread.metadata = random_metadata(random);
        if (one_in(random, 2)) {
            shuffle_nodes(random, &thread);
        }
    }
    return thread;
}

tree_model random_model(uint64_t seed, tree_style style, uint64_t node_count)
{
    generator random = {seed, style};
    size_t total = ct_size_from_u64(node_count);
    tree_model model = {.thread_count = 1 + below(&random, ct_size_min(total, MOST_THREADS))};
    model.threads = scratch_memory(model.thread_count * sizeof *model.threads);
    for (uint32_t i = 0; i < model.thread_count; i++) {
        size_t share = (total + i) / model.thread_count;
        model.threads[i] = random_thread(&random, i, share);
    }
    if (style != TREE_TIDY) {
        model.metadata = random_metadata(&random);
    }
    return model;
}

/* ---- From a model to a tree, and back -------------------------------------------------------- */

void record_model(ct_builder *builder, const tree_model *model)
{
    for (size_t i = 0; i < model->metadata.count; i++) {
        const ct_arg *entry = &model->metadata.entries[i];
        ct_builder_add_metadata(builder, entry->key.data, entry->value);
    }
    for (size_t t = 0; t < model->thread_count; t++) {
        const thread_model *thread = &model->threads[t];
        ct_recorder *recorder = ct_builder_recorder(builder, thread->key);
        for (size_t i = 0; i < thread->metadata.count; i++) {
            const ct_arg *entry = &thread->metadata.entries[i];
            ct_recorder_add_metadata(recorder, entry->key.data, entry->value);
        }
        for (size_t i = 0; i < thread->node_count; i++) {
            ct_add_node(recorder, &thread->nodes[i]);
        }
        ct_set_lists(recorder, thread->roots, thread->root_count, thread->sequence,
                     thread->node_count);
    }
}

ct_tree *random_tree(uint64_t seed, tree_style style, uint64_t node_count)
{
    tree_model model = random_model(seed, style, node_count);
    ct_builder *builder = new_builder();
    record_model(builder, &model);
    return finish_builder(builder);
}

static void assert_same_arg(const ct_arg *actual, const ct_arg *expected)
{
    assert_true(ct_string_equal(actual->key, expected->key));
    assert_true(ct_value_equal(&actual->value, &expected->value));
}

static void assert_same_ids(ct_ids actual, const uint64_t *expected, size_t count)
{
    assert_int_equal(actual.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_true(ct_id_at(actual, i) == expected[i]);
    }
}

static void assert_same_metadata(ct_metadata actual, ct_metadata expected)
{
    assert_int_equal(actual.count, expected.count);
    for (size_t i = 0; i < expected.count; i++) {
        assert_same_arg(&actual.entries[i], &expected.entries[i]);
    }
}

static void assert_same_node(const ct_node *actual, const ct_node_fields *expected)
{
    assert_true(actual->id == expected->id);
    assert_true(ct_string_equal(actual->name, expected->name));
    assert_true(ct_string_equal(actual->category, expected->category));
    assert_true(actual->start == expected->start);
    assert_true(actual->duration == expected->duration);
    assert_true(actual->parent_id == expected->parent_id);
    assert_true(actual->level == expected->level);
    assert_same_ids(actual->children, expected->children, expected->child_count);
    assert_int_equal(actual->arg_count, expected->arg_count);
    ct_arg_iterator args = ct_node_args(actual);
    ct_arg arg;
    for (size_t i = 0; ct_next_arg(&args, &arg); i++) {
        assert_same_arg(&arg, &expected->args[i]);
    }
}

void assert_matches_model(const ct_tree *tree, const tree_model *model)
{
    assert_int_equal(ct_tree_thread_count(tree), model->thread_count);
    assert_same_metadata(ct_tree_metadata(tree), model->metadata);
    for (size_t t = 0; t < model->thread_count; t++) {
        const thread_model *expected = &model->threads[t];
        const ct_thread *thread = ct_tree_thread(tree, t);
        assert_ptr_equal(ct_tree_find_thread(tree, expected->key), thread);
        assert_same_metadata(ct_thread_metadata(thread), expected->metadata);
        assert_same_ids(ct_thread_roots(thread), expected->roots, expected->root_count);
        assert_same_ids(ct_thread_sequence(thread), expected->sequence, expected->node_count);
        assert_int_equal(ct_thread_node_count(thread), expected->node_count);
        ct_node node;
        for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
            assert_same_node(&node, &expected->nodes[i]);
        }
    }
}

/* ---- Damage ---------------------------------------------------------------------------------- */

/* Returns the new size, which is at most MOST_MOVED more. */
static size_t damage_once(generator *random, uint8_t *bytes, size_t size)
{
    size_t at = below(random, size);
    size_t span = 1 + below(random, ct_size_min(size - at, MOST_MOVED));
    switch (below(random, 8)) {
    case 0:
        memmove(bytes + at, bytes + at + span, size - at - span);
        return size - span;
    case 1:
        memmove(bytes + at + span, bytes + at, size - at);
        return size + span;
    case 2:
        memset(bytes + at, 0, span);
        return size;
    case 3:
    case 4:
        ct_put_integer(bytes + at, wild_number(random), ct_size_min(span, 8));
        return size;
    default:
        bytes[at] ^= (uint8_t)(1U << below(random, 8));
        return size;
    }
}

ct_string randomly_damaged(ct_string bytes, uint64_t *state)
{
    generator random = {next_random(state), TREE_WILD};
    uint8_t *copy = scratch_memory(bytes.size + MOST_DAMAGES * MOST_MOVED);
    ct_put_bytes(copy, bytes.data, bytes.size);
    size_t size = bytes.size;
    for (size_t left = 1 + below(&random, MOST_DAMAGES); left > 0 && size > 0; left--) {
        size = damage_once(&random, copy, size);
    }
    return (ct_string){(const char *)copy, size};
}
