#include "support/faulty_heap.h"
#include "support/trees.h"

/* Logs "(name" on the way in and ")" on the way out, and answers `step` at the node `at`. */
typedef struct walk_log {
    const char *text;
    const char *at;
    ct_step step;
} walk_log;

static ct_step log_enter(void *context, const ct_node *node, size_t depth)
{
    walk_log *log = context;
    log->text = text_of("%s(%s%zu", log->text, node->name.data, depth);
    return log->at && strcmp(node->name.data, log->at) == 0 ? log->step : CT_CONTINUE;
}

static void log_leave(void *context, const ct_node *node, size_t depth)
{
    walk_log *log = context;
    log->text = text_of("%s %s%zu)", log->text, node->name.data, depth);
}

static const char *log_of_walk(const char *at, ct_step step)
{
    ct_tree *tree = tree_of("a:0+9[b:1+3[c:2+1] d:5+1] e:9+1");
    walk_log log = {"", at, step};
    assert_ok(ct_walk(ct_tree_thread(tree, 0), &(ct_visitor){log_enter, log_leave, &log}, NULL),
              NULL);
    ct_tree_free(tree);
    return log.text;
}

static void a_walk_enters_before_the_children_and_leaves_after_them(void **state)
{
    (void)state;
    assert_string_equal(log_of_walk(NULL, CT_CONTINUE), "(a1(b2(c3 c3) b2)(d2 d2) a1)(e1 e1)");
}

static void skipped_descendants_do_not_come_back_as_roots(void **state)
{
    (void)state;
    assert_string_equal(log_of_walk("b", CT_SKIP), "(a1(b2 b2)(d2 d2) a1)(e1 e1)");
    assert_string_equal(log_of_walk("a", CT_SKIP), "(a1 a1)(e1 e1)");
}

static void a_stopped_walk_calls_nothing_more(void **state)
{
    (void)state;
    assert_string_equal(log_of_walk("c", CT_STOP), "(a1(b2(c3");
}

static void add_linked(ct_recorder *recorder, uint64_t id, const char *name, uint64_t child)
{
    ct_add_node(recorder,
                &(ct_node_fields){
                    .id = id, .name = ct_str(name), .children = &child, .child_count = child != 0});
}

static void nodes_that_no_root_reaches_come_last_and_keep_their_shape(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    add_linked(recorder, 1, "ring", 2);
    add_linked(recorder, 2, "back", 1);
    add_linked(recorder, 3, "leaf", 0);
    add_linked(recorder, 4, "stem", 3);
    add_linked(recorder, 5, "root", 99);
    const uint64_t roots[] = {5, 98, 5};
    ct_set_lists(recorder, roots, CT_COUNT_OF(roots), NULL, 0);
    ct_tree *tree = finish_builder(builder);

    assert_string_equal(outline_of(tree), "root:0+0 stem:0+0[leaf:0+0] ring:0+0[back:0+0]");
    ct_tree_free(tree);
}

static ct_step note_depth(void *context, const ct_node *node, size_t depth)
{
    (void)node;
    *(size_t *)context = depth;
    return CT_CONTINUE;
}

static void a_chain_a_million_deep_loads_walks_verifies_and_frees(void **state)
{
    (void)state;
    ct_tree *built = chain_of(1000000);
    save_file(built, "chain.ct");
    ct_tree_free(built);

    ct_tree *tree = load_file("chain.ct");
    size_t depth = 0;
    const ct_visitor visitor = {.enter = note_depth, .context = &depth};
    assert_ok(ct_walk(ct_tree_thread(tree, 0), &visitor, NULL), NULL);
    assert_int_equal(depth, 1000000);
    assert_verifies(tree);
    ct_tree_free(tree);
}

static ct_status load_and_walk(const ct_allocator *allocator, void *context)
{
    const ct_string *file = context;
    ct_tree *tree = NULL;
    const ct_load_options options = {.allocator = allocator};
    ct_status status = ct_load_memory(file->data, file->size, &options, &tree, NULL);
    if (status == CT_OK) {
        status = ct_walk(ct_tree_thread(tree, 0), &(ct_visitor){0}, NULL);
    }
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_in_a_walk_leaks_nothing(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(100);
    ct_string file = bytes_of(tree);
    ct_tree_free(tree);
    sweep_allocations(load_and_walk, &file);
}

static void a_thread_that_is_not_there_reads_as_an_empty_one(void **state)
{
    (void)state;
    ct_node node;
    assert_int_equal(ct_thread_node_count(NULL), 0);
    assert_false(ct_thread_node(NULL, 0, &node));
    assert_false(ct_thread_find_node(NULL, 1, &node));
    assert_int_equal(ct_thread_roots(NULL).count, 0);
    assert_int_equal(ct_thread_sequence(NULL).count, 0);
    assert_int_equal(ct_thread_metadata(NULL).count, 0);
    assert_int_equal(ct_thread_key_of(NULL).pid, 0);
    assert_int_equal(ct_walk(NULL, &(ct_visitor){0}, NULL), CT_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_enters_before_the_children_and_leaves_after_them),
        cmocka_unit_test(skipped_descendants_do_not_come_back_as_roots),
        cmocka_unit_test(a_stopped_walk_calls_nothing_more),
        cmocka_unit_test(nodes_that_no_root_reaches_come_last_and_keep_their_shape),
        cmocka_unit_test(a_chain_a_million_deep_loads_walks_verifies_and_frees),
        cmocka_unit_test(running_out_of_memory_in_a_walk_leaks_nothing),
        cmocka_unit_test(a_thread_that_is_not_there_reads_as_an_empty_one),
    };
    return RUN_TESTS(tests);
}
