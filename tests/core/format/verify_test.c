#include "core/format/wire.h"
#include "support/faulty_heap.h"
#include "support/places.h"

static ct_step count_visit(void *context, const ct_node *node, size_t depth)
{
    (void)depth;
    ((unsigned *)context)[node->index]++;
    return CT_CONTINUE;
}

static void assert_each_node_is_visited_once(const ct_thread *thread)
{
    unsigned visits[8] = {0};
    assert_ok(ct_walk(thread, &(ct_visitor){.enter = count_visit, .context = visits}, NULL), NULL);
    for (size_t i = 0; i < ct_thread_node_count(thread); i++) {
        assert_int_equal(visits[i], 1);
    }
}

/* The file loads and walks, and verifying it names this one fault. */
static void assert_one_fault(const char *spelling, uint64_t offset, const char *fault)
{
    ct_tree *tree = load_bytes(wire(spelling));
    assert_each_node_is_visited_once(ct_tree_thread(tree, 0));
    heard faults;
    ct_listener listener = listen_with(&faults);
    ct_error error;
    assert_status(ct_verify(tree, &listener, &error), CT_ERR_LINKS, &error);
    assert_string_equal(faults.text, text_of("pid 7, tid 8, host 9: %s\n", fault));
    assert_contains(error.message, fault);
    assert_int_equal(error.offset, offset);
    ct_tree_free(tree);
}

static void repeats_are_named(void **state)
{
    (void)state;
    assert_one_fault(ONE_THREAD "2" NODE(1, 0) "0 0" NODE(1, 0) "0 0  1 8:1 0", 45,
                     "repeated node id 1");
    assert_one_fault("H 1 'f 2  7 8 9 0 0 0  7 8 9 0 0 0", 53, "repeated thread key");
    assert_one_fault(ONE_THREAD "1" NODE(1, 0) "0 0  2 8:1 8:1 0", 109,
                     "repeated root: node 1 is listed again");
    assert_one_fault(ONE_THREAD "2" NODE(1, 0) "2 8:2 8:2 0" NODE(2, 1) "0 0  1 8:1 0", 101,
                     "repeated child: node 1 lists child 2, which is listed already");
    assert_one_fault(ONE_THREAD "2" NODE(1, 0) "1 8:2 0" NODE(2, 1) "0 0  2 8:1 8:2 0", 93,
                     "repeated child: node 1 lists child 2, which is also a root");
}

static void ids_that_lead_nowhere_are_named(void **state)
{
    (void)state;
    assert_one_fault(ONE_THREAD "1" NODE(1, 0) "1 8:2 0  1 8:1 0", 93,
                     "dangling child: node 1 lists child 2, which does not exist");
    assert_one_fault(ONE_THREAD "0  1 8:3 0", 49, "dangling root: there is no node 3");
    assert_one_fault(ONE_THREAD "0  0 1 8:4", 53,
                     "dangling entry in the call sequence: there is no node 4");
}

static void broken_shapes_are_named(void **state)
{
    (void)state;
    assert_one_fault(ONE_THREAD "1" NODE(1, 0) "1 8:1 0  1 8:1 0", 93,
                     "cycle: node 1 lists child 1, which leads back to it");
    assert_one_fault(ONE_THREAD "2" NODE(1, 0) "1 8:2 0" NODE(2, 1) "1 8:1 0  1 8:1 0", 153,
                     "cycle: node 2 lists child 1, which leads back to it");
    assert_one_fault(ONE_THREAD "2" NODE(2, 1) "0 0" NODE(1, 0) "1 8:2 0  0 0", 97,
                     "unlinked node 1: no root leads to it");
    assert_one_fault(ONE_THREAD "2" NODE(1, 0) "1 8:2 0" NODE(2, 6) "0 0  1 8:1 0", 93,
                     "wrong parent: node 1 lists child 2, which has another parent id");
}

static void times_and_repeats_in_the_sequence_are_not_faults(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("short:10+1[longer:0+100]");
    assert_verifies(tree);
    ct_tree_free(tree);

    tree = load_bytes(wire(ONE_THREAD "1" NODE(1, 0) "0 0  1 8:1  2 8:1 8:1"));
    assert_verifies(tree);
    ct_tree_free(tree);
}

static void every_fault_is_heard_and_the_first_is_returned(void **state)
{
    (void)state;
    ct_tree *tree = load_file(fixture_path("reference-edges.ct"));
    heard faults;
    ct_listener listener = listen_with(&faults);
    assert_int_equal(ct_verify(tree, &listener, NULL), CT_ERR_LINKS);
    assert_int_equal(faults.count, 4);

    ct_error error;
    assert_int_equal(ct_verify(tree, NULL, &error), CT_ERR_LINKS);
    assert_contains(error.message, "pid 2, tid 2, host 1: repeated root");
    ct_tree_free(tree);
}

static ct_status load_and_verify(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_tree *tree = NULL;
    const ct_load_options options = {.allocator = allocator};
    ct_status status = ct_load(fixture_path("reference-io.ct"), &options, &tree, NULL);
    if (status == CT_OK) {
        status = ct_verify(tree, NULL, NULL);
    }
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_while_verifying_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(load_and_verify, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_are_named),
        cmocka_unit_test(ids_that_lead_nowhere_are_named),
        cmocka_unit_test(broken_shapes_are_named),
        cmocka_unit_test(times_and_repeats_in_the_sequence_are_not_faults),
        cmocka_unit_test(every_fault_is_heard_and_the_first_is_returned),
        cmocka_unit_test(running_out_of_memory_while_verifying_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
