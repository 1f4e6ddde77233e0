/* What calltree.h promises of the builder. */
#include "support/faulty_heap.h"
#include "support/trees.h"

static ct_recorder *main_thread(ct_builder *builder)
{
    return ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
}

static void enter(ct_recorder *recorder, const char *name, uint64_t time)
{
    ct_enter(recorder, ct_intern(recorder, ct_str(name)), 0, time);
}

static void add(ct_recorder *recorder, const char *key, ct_value value)
{
    ct_add_arg(recorder, ct_intern(recorder, ct_str(key)), value);
}

static void assert_finishes_as(ct_builder *builder, const char *outline)
{
    ct_tree *tree = finish_builder(builder);
    assert_string_equal(outline_of(tree), outline);
    assert_verifies(tree);
    ct_tree_free(tree);
}

static void assert_finish_fails(ct_builder *builder, ct_status status, const char *cause)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_status(ct_builder_finish(builder, 0, &tree, &error), status, &error);
    assert_contains(error.message, cause);
    assert_null(tree);
}

static void enter_and_leave_assign_ids_levels_and_links(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = main_thread(builder);
    enter(recorder, "main", 0);
    ct_enter(recorder, ct_intern(recorder, ct_str("read")), ct_intern(recorder, ct_str("io")), 2);
    ct_leave(recorder, 5);
    ct_leave(recorder, 9);
    enter(recorder, "exit", 9);
    ct_leave(recorder, 10);
    ct_tree *tree = finish_builder(builder);

    assert_string_equal(outline_of(tree), "main:0+9[read:2+3] exit:9+1");
    const ct_thread *thread = ct_tree_thread(tree, 0);
    ct_node read = node_with_id(thread, 2);
    assert_text(read.category, "io");
    assert_int_equal(read.level, 1);
    assert_int_equal(read.parent_id, 1);
    assert_int_equal(node_with_id(thread, 3).level, 0);
    assert_int_equal(node_with_id(thread, 3).parent_id, 0);
    assert_int_equal(ct_thread_sequence(thread).count, 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(ct_id_at(ct_thread_sequence(thread), i), i + 1);
    }
    ct_tree_free(tree);
}

static void args_of_every_type_go_to_the_innermost_open_call(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = main_thread(builder);
    enter(recorder, "outer", 0);
    add(recorder, "s", ct_string_value(ct_str("text")));
    add(recorder, "u", ct_u64_value(UINT64_MAX));
    enter(recorder, "inner", 1);
    add(recorder, "i", ct_i64_value(INT64_MIN));
    ct_leave(recorder, 2);
    add(recorder, "d", ct_double_value(-0.0));
    add(recorder, "b", ct_bool_value(true));
    add(recorder, "ct.flags", ct_u64_value(CT_SUMMARY));
    ct_leave(recorder, 3);
    assert_finishes_as(builder, "outer:0+3{ct.flags=4,s=\"text\",u=18446744073709551615,d=-0.0,"
                                "b=true}[inner:1+1{i=-9223372036854775808}]");
}

static void open_calls_end_at_the_given_time_or_else_the_latest(void **state)
{
    (void)state;
    static const char *const expected[] = {"open:5+15{ct.flags=1} @1.2.0 done:0+20",
                                           "open:5+95{ct.flags=1} @1.2.0 done:0+20"};
    for (size_t i = 0; i < 2; i++) {
        ct_builder *builder = new_builder();
        enter(main_thread(builder), "open", 5);
        ct_recorder *other = ct_builder_recorder(builder, (ct_thread_key){1, 2, 0});
        enter(other, "done", 0);
        ct_leave(other, 20);
        ct_tree *tree = NULL;
        assert_ok(ct_builder_finish(builder, i * 100, &tree, NULL), NULL);
        ct_builder_free(builder);
        assert_string_equal(outline_of(tree), expected[i]);
        ct_tree_free(tree);
    }
}

static void whole_nodes_get_default_lists(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    const uint64_t child = 70;
    const ct_arg size = {ct_str("size"), ct_u64_value(4)};
    const ct_node_fields nodes[] = {
        {.id = child, .name = ct_str("read"), .parent_id = 9, .args = &size, .arg_count = 1},
        {.id = 9, .name = ct_str("main"), .duration = 8, .children = &child, .child_count = 1},
    };
    ct_add_node(main_thread(builder), &nodes[0]);
    ct_add_node(main_thread(builder), &nodes[1]);
    ct_tree *tree = finish_builder(builder);
    assert_string_equal(outline_of(tree), "main:0+8[read:0+0{size=4}]");
    assert_verifies(tree);
    assert_int_equal(ct_id_at(ct_thread_sequence(ct_tree_thread(tree, 0)), 0), child);
    ct_tree_free(tree);
}

static void threads_are_sorted_by_key_and_empty_ones_left_out(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    record_outline(builder, "@2.1.0 d:0+1 @1.2.0 c:0+1 @3.3.3 @1.1.5 b:0+1 @1.1.0 a:0+1");
    assert_ptr_equal(main_thread(builder), main_thread(builder));
    assert_finishes_as(builder, "a:0+1 @1.1.5 b:0+1 @1.2.0 c:0+1 @2.1.0 d:0+1");
    assert_finishes_as(new_builder(), "");
}

static void a_name_is_good_on_every_recorder(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *other = ct_builder_recorder(builder, (ct_thread_key){1, 2, 0});
    ct_name name = ct_intern(main_thread(builder), ct_str("shared"));
    assert_int_equal(ct_intern(other, ct_str("shared")), name);
    assert_int_equal(ct_intern(other, ct_str(NULL)), 0);
    ct_enter(other, name, 0, 0);
    ct_leave(other, 1);
    assert_finishes_as(builder, "@1.2.0 shared:0+1");
}

static void the_first_error_is_reported_once_and_what_came_before_is_kept(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = main_thread(builder);
    enter(recorder, "main", 0);
    enter(recorder, "done", 1);
    ct_leave(recorder, 4);
    ct_enter(recorder, 12345, 0, 4);
    ct_add_node(recorder, &(ct_node_fields){.id = 1});
    enter(recorder, "too late", 4);
    assert_finish_fails(builder, CT_ERR_ARGUMENT, "did not come from this builder");
    assert_finishes_as(builder, "main:0+4{ct.flags=1}[done:1+3]");
}

static void assert_node_is_refused(const ct_node_fields *node, const char *cause)
{
    ct_builder *builder = new_builder();
    ct_add_node(main_thread(builder), node);
    assert_finish_fails(builder, CT_ERR_ARGUMENT, cause);
    assert_finishes_as(builder, "");
}

static void misuse_is_named(void **state)
{
    (void)state;
    const ct_arg untyped = {.value.type = (ct_type)7};
    assert_node_is_refused(NULL, "needs a node");
    assert_node_is_refused(&(ct_node_fields){.child_count = 1}, "a count but no items");
    assert_node_is_refused(&(ct_node_fields){.name.size = 1}, "a size but no data");
    assert_node_is_refused(&(ct_node_fields){.args = &untyped, .arg_count = 1}, "valid ct_value");

    ct_builder *builder = new_builder();
    record_outline(builder, "main:0+1");
    ct_add_node(main_thread(builder), &(ct_node_fields){.id = 2});
    assert_finish_fails(builder, CT_ERR_ARGUMENT, "cannot mix");
    assert_finishes_as(builder, "main:0+1");
}

static void a_finished_builder_and_a_null_one_do_nothing(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorders[] = {main_thread(builder), main_thread(NULL)};
    enter(recorders[0], "main", 0);
    ct_tree *tree = NULL;
    assert_ok(ct_builder_finish(builder, 0, &tree, NULL), NULL);
    for (size_t i = 0; i < CT_COUNT_OF(recorders); i++) {
        enter(recorders[i], "late", 1);
        add(recorders[i], "late", ct_u64_value(1));
        ct_leave(recorders[i], 2);
        ct_add_node(recorders[i], &(ct_node_fields){.id = 2});
        ct_set_lists(recorders[i], NULL, 0, NULL, 0);
        ct_recorder_add_metadata(recorders[i], "late", ct_u64_value(1));
    }
    ct_builder_add_metadata(NULL, "late", ct_u64_value(1));
    assert_finish_fails(builder, CT_ERR_ARGUMENT, "finished already");
    assert_finish_fails(NULL, CT_ERR_ARGUMENT, "needs a builder");
    ct_builder_free(builder);
    assert_string_equal(outline_of(tree), "main:0+0{ct.flags=1}");
    ct_tree_free(tree);
}

static void a_recording_that_reached_the_limit_can_still_be_saved(void **state)
{
    (void)state;
    const size_t limit = 1 << 20;
    ct_builder *builder = NULL;
    assert_ok(ct_builder_new(&(ct_builder_options){.max_memory = limit}, &builder, NULL), NULL);
    ct_recorder *recorder = main_thread(builder);
    for (uint64_t time = 0; time < limit; time += 16) {
        enter(recorder, "call", time);
        ct_leave(recorder, time + 1);
    }
    assert_finish_fails(builder, CT_ERR_LIMIT, "max_memory");
    ct_tree *tree = finish_builder(builder);
    assert_verifies(tree);
    assert_in_range(bytes_of(tree).size, limit * 3 / 4, limit * 5 / 4);
    ct_tree_free(tree);
}

/* After any refusal while finishing, a later attempt gives the whole tree. */
static void finishing_can_be_tried_again(void **state)
{
    (void)state;
    bool was_refused = true;
    for (size_t attempt = 1; was_refused; attempt++) {
        faulty_heap heap = {0};
        const ct_builder_options options = {.allocator = allocator_of(&heap)};
        ct_builder *builder = NULL;
        assert_ok(ct_builder_new(&options, &builder, NULL), NULL);
        record_outline(builder, "a:0+9{n=1}[b:1+2] @1.2.0 c:0+5");
        enter(main_thread(builder), "open", 9);

        heap.refuse_at = heap.requests + attempt;
        ct_tree *tree = NULL;
        was_refused = ct_builder_finish(builder, 0, &tree, NULL) == CT_ERR_MEMORY;
        heap.refuse_at = 0;
        if (was_refused) {
            assert_ok(ct_builder_finish(builder, 0, &tree, NULL), NULL);
        }
        assert_string_equal(outline_of(tree),
                            "a:0+9{n=1}[b:1+2] open:9+0{ct.flags=1} @1.2.0 c:0+5");
        ct_builder_free(builder);
        ct_tree_free(tree);
        assert_int_equal(heap.live_bytes, 0);
    }
}

static ct_status build_both_ways(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_builder *builder = NULL;
    ct_status status =
        ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL);
    ct_recorder *calls = main_thread(builder);
    ct_recorder *nodes = ct_builder_recorder(builder, (ct_thread_key){1, 2, 0});
    const uint64_t ids[100] = {0};
    for (uint64_t i = 0; i < 40; i++) {
        const ct_arg arg = {ct_str("key"), ct_string_value(ct_str(text_of("v%u", (unsigned)i)))};
        enter(calls, "call", i);
        add(calls, "key", arg.value);
        ct_add_node(nodes, &(ct_node_fields){.id = i << 40, .args = &arg, .arg_count = 1});
    }
    for (uint64_t i = 0; i < 20; i++) {
        ct_leave(calls, 50);
    }
    ct_set_lists(nodes, ids, CT_COUNT_OF(ids), ids, CT_COUNT_OF(ids));
    ct_tree *tree = NULL;
    if (status == CT_OK) {
        status = ct_builder_finish(builder, 0, &tree, NULL);
    }
    ct_builder_free(builder);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_while_building_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(build_both_ways, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(enter_and_leave_assign_ids_levels_and_links),
        cmocka_unit_test(args_of_every_type_go_to_the_innermost_open_call),
        cmocka_unit_test(open_calls_end_at_the_given_time_or_else_the_latest),
        cmocka_unit_test(whole_nodes_get_default_lists),
        cmocka_unit_test(threads_are_sorted_by_key_and_empty_ones_left_out),
        cmocka_unit_test(a_name_is_good_on_every_recorder),
        cmocka_unit_test(the_first_error_is_reported_once_and_what_came_before_is_kept),
        cmocka_unit_test(misuse_is_named),
        cmocka_unit_test(a_finished_builder_and_a_null_one_do_nothing),
        cmocka_unit_test(a_recording_that_reached_the_limit_can_still_be_saved),
        cmocka_unit_test(finishing_can_be_tried_again),
        cmocka_unit_test(running_out_of_memory_while_building_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
