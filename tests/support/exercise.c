#include "support/exercise.h"

#include "core/base/value.h"

#include <stdlib.h>

enum {
    /* Look-ups by index or key start from the first arg, so only so many are tried on a node. */
    MOST_ARGS_SOUGHT = 16,
    MOST_THREADS_SOUGHT = 256
};

typedef struct exercise {
    const char *broken;
    uint8_t *visits; /* for each node: 0, then 1 once entered, then 2 once left */
    size_t depth;
    size_t top_nodes;
} exercise;

static void expect(exercise *run, bool holds, const char *promise)
{
    if (!holds && !run->broken) {
        run->broken = promise;
    }
}

static void read_string(exercise *run, ct_string string)
{
    expect(run, string.data && string.data[string.size] == '\0', "a string ends in a NUL");
}

static void read_arg(exercise *run, const ct_arg *arg)
{
    read_string(run, arg->key);
    expect(run, ct_value_is_valid(&arg->value), "a value has a known type");
    if (arg->value.type == CT_STRING) {
        read_string(run, arg->value.as.string);
    }
}

static void read_metadata(exercise *run, ct_metadata metadata)
{
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        read_arg(run, entry);
        if (i < MOST_ARGS_SOUGHT && strlen(entry->key.data) == entry->key.size) {
            const ct_value *found = ct_metadata_find(metadata, entry->key.data);
            expect(run, found && found <= &entry->value, "a key finds its first entry");
        }
    }
}

static void read_args(exercise *run, const ct_node *node)
{
    size_t count = 0;
    ct_arg arg;
    ct_arg again;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg); count++) {
        read_arg(run, &arg);
        if (count < MOST_ARGS_SOUGHT) {
            expect(run,
                   ct_node_arg(node, count, &again) && ct_string_equal(arg.key, again.key) &&
                       ct_value_equal(&arg.value, &again.value),
                   "an arg is the same by index as by iterator");
            expect(run, ct_node_find_arg(node, arg.key, &again.value), "an arg's key finds one");
        }
    }
    expect(run, count == node->arg_count, "a node has as many args as it counts");
    expect(run, !ct_node_arg(node, count, &again), "there is no arg past the last");
}

static void read_ids(exercise *run, const ct_thread *thread, ct_ids ids, bool is_verified)
{
    for (size_t i = 0; i < ids.count; i++) {
        ct_node node;
        bool is_found = ct_thread_find_node(thread, ct_id_at(ids, i), &node);
        expect(run, is_found ? node.id == ct_id_at(ids, i) : !is_verified,
               "a listed id finds its node, or else verifying fails");
    }
    expect(run, ct_id_at(ids, ids.count) == 0, "an id past the end of a list is 0");
}

static void read_nodes(exercise *run, const ct_thread *thread, bool is_verified)
{
    size_t count = 0;
    for (ct_node node; ct_thread_node(thread, count, &node); count++) {
        expect(run, node.index == count && node.thread == thread, "a node knows its place");
        read_string(run, node.name);
        read_string(run, node.category);
        read_args(run, &node);
        read_ids(run, thread, node.children, is_verified);
        ct_node found;
        expect(run,
               ct_thread_find_node(thread, node.id, &found) && found.id == node.id &&
                   (is_verified ? found.index == count : found.index >= count),
               "an id finds the last node that has it");
    }
    expect(run, count == ct_thread_node_count(thread), "a thread has as many nodes as it counts");
}

static ct_step enter(void *context, const ct_node *node, size_t depth)
{
    exercise *run = context;
    expect(run, run->visits[node->index]++ == 0, "a walk enters a node once");
    expect(run, depth == ++run->depth, "a walk goes down one level at a time");
    run->top_nodes += depth == 1;
    return CT_CONTINUE;
}

static void leave(void *context, const ct_node *node, size_t depth)
{
    exercise *run = context;
    expect(run, run->visits[node->index]++ == 1, "a walk leaves a node once, after entering it");
    expect(run, depth == run->depth--, "a walk comes up one level at a time");
}

static void walk(exercise *run, const ct_thread *thread, bool is_verified)
{
    size_t count = ct_thread_node_count(thread);
    run->visits = calloc(count + 1, 1);
    run->top_nodes = 0;
    if (!run->visits) {
        abort();
    }
    expect(run, ct_walk(thread, &(ct_visitor){enter, leave, run}, NULL) == CT_OK, "a walk ends");
    for (size_t i = 0; i < count; i++) {
        expect(run, run->visits[i] == 2, "a walk visits every node");
    }
    expect(run, !is_verified || run->top_nodes == ct_thread_roots(thread).count,
           "a walk of a tree that verifies starts from its roots alone");
    free(run->visits);
}

static void read_thread(exercise *run, const ct_tree *tree, size_t index, bool is_verified)
{
    const ct_thread *thread = ct_tree_thread(tree, index);
    if (index < MOST_THREADS_SOUGHT) {
        const ct_thread *found = ct_tree_find_thread(tree, ct_thread_key_of(thread));
        expect(run, is_verified ? found == thread : found != NULL, "a key finds its thread");
    }
    read_metadata(run, ct_thread_metadata(thread));
    read_nodes(run, thread, is_verified);
    read_ids(run, thread, ct_thread_roots(thread), is_verified);
    read_ids(run, thread, ct_thread_sequence(thread), is_verified);
    walk(run, thread, is_verified);
}

bool are_same_trees(const ct_tree *a, const ct_tree *b)
{
    ct_bytes first = {0};
    ct_bytes second = {0};
    bool are_same = ct_save_memory(a, NULL, &first, NULL) == CT_OK &&
                    ct_save_memory(b, NULL, &second, NULL) == CT_OK && first.size == second.size &&
                    memcmp(first.data, second.data, first.size) == 0;
    ct_bytes_free(&first);
    ct_bytes_free(&second);
    return are_same;
}

static void save_and_load(exercise *run, const ct_tree *tree)
{
    ct_bytes saved = {0};
    ct_tree *loaded = NULL;
    expect(run,
           ct_save_memory(tree, NULL, &saved, NULL) == CT_OK &&
               ct_load_memory(saved.data, saved.size, NULL, &loaded, NULL) == CT_OK &&
               are_same_trees(tree, loaded),
           "a saved tree loads, and saves as the same bytes");
    ct_tree_free(loaded);
    ct_bytes_free(&saved);
}

const char *broken_promise(const ct_tree *tree)
{
    exercise run = {0};
    ct_status verdict = ct_verify(tree, NULL, NULL);
    expect(&run, verdict == CT_OK || verdict == CT_ERR_LINKS, "verifying gives a verdict");

    size_t thread_count = ct_tree_thread_count(tree);
    for (size_t i = 0; i < thread_count; i++) {
        read_thread(&run, tree, i, verdict == CT_OK);
    }
    expect(&run, !ct_tree_thread(tree, thread_count), "there is no thread past the last");
    read_metadata(&run, ct_tree_metadata(tree));
    ct_measure measure = ct_tree_measure(tree);
    read_string(&run, measure.unit);
    expect(&run, measure.scale <= 18, "the scale is at most 18");
    save_and_load(&run, tree);
    return run.broken;
}
