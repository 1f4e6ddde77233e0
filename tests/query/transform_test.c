#include "support/faulty_heap.h"
#include "support/random_tree.h"
#include "support/samples.h"

/* A name's first letter decides its fate. */
static ct_verdict edit_by_initial(void *context, const ct_node *node, size_t depth, ct_edit *edit)
{
    (void)context;
    (void)depth;
    switch (node->name.data[0]) {
    case 'D':
        return CT_DROP;
    case 'S':
        return CT_SPLICE;
    case 'E':
        return CT_KEEP_IF_ENCLOSING;
    case 'R':
        edit->name = ct_str("renamed");
        return CT_KEEP;
    case 'X':
        return (ct_verdict)99;
    default:
        return CT_KEEP;
    }
}

static bool is_first_tid(void *context, const ct_thread *thread)
{
    (void)context;
    return ct_thread_key_of(thread).tid == 1;
}

static const ct_editor by_initial = {.edit_node = edit_by_initial, .keeps_thread = is_first_tid};

static ct_tree *edited(ct_tree *tree, const ct_editor *editor)
{
    ct_tree *result = NULL;
    ct_error error;
    assert_ok(ct_transform(tree, editor, &result, &error), &error);
    ct_tree_free(tree);
    return result;
}

static const char *edited_outline(const char *outline)
{
    return take_outline(edited(tree_of(outline), &by_initial));
}

static void nodes_are_dropped_spliced_and_renamed(void **state)
{
    (void)state;
    assert_string_equal(
        edited_outline("a:0+9[D:1+2[b:1+1] S:4+3[c:4+1{k=\"v\"} R:5+1]] @1.2.0 d:0+1"),
        "a:0+9[c:4+1{k=\"v\"} renamed:5+1]");
    assert_string_equal(edited_outline("S:0+9[a:1+1{ct.flags=1} b:2+1]"),
                        "a:1+1{ct.flags=1} b:2+1");
}

static void an_enclosing_node_stays_only_with_a_descendant(void **state)
{
    (void)state;
    assert_string_equal(edited_outline("E1:0+9[E2:1+2[E3:1+1] E4:4+3[S:4+2[a:4+1]]] E5:9+1[D:9+1]"),
                        "E1:0+9[E4:4+3[a:4+1]]");
}

static void what_was_dropped_leaves_no_text_behind(void **state)
{
    (void)state;
    ct_string with = take_bytes(edited(tree_of("a:0+9[Dsecret:1+1{k=\"v\"}]"), &by_initial));
    ct_string without = take_bytes(edited(tree_of("a:0+9[D:1+1]"), &by_initial));
    assert_same_bytes(with, without);
}

static void a_profile_gets_new_self_times_and_starts(void **state)
{
    (void)state;
    ct_tree *profile = edited(
        profile_of("ns", 0, "a:0+9{ct.self=2}[D:0+3{ct.self=3} b:3+4{ct.self=4}]"), &by_initial);
    assert_text(ct_tree_measure(profile).unit, "ns");
    assert_string_equal(take_outline(profile), "a:0+9{ct.self=5}[b:0+4{ct.self=4}]");
}

static ct_verdict keep_with_own_name(void *context, const ct_node *node, size_t depth,
                                     ct_edit *edit)
{
    (void)context;
    (void)depth;
    edit->name.data = memcpy(scratch_memory(node->name.size + 1), node->name.data, node->name.size);
    return CT_KEEP;
}

static void a_transform_that_keeps_everything_changes_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 90; seed++) {
        ct_tree *tree = random_tree(seed, (tree_style)(seed % 3), 1 + seed);
        ct_string before = bytes_of(tree);
        ct_editor editor = {.edit_node = seed % 2 ? keep_with_own_name : NULL};
        assert_same_bytes(take_bytes(edited(tree, &editor)), before);
    }
}

static ct_verdict splice_every_third(void *context, const ct_node *node, size_t depth,
                                     ct_edit *edit)
{
    (void)depth;
    (void)edit;
    *(uint64_t *)context += node->index % 3 != 0;
    return node->index % 3 == 0 ? CT_SPLICE : CT_KEEP;
}

static void any_change_mends_the_links_and_loses_no_other_node(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t kept = 0;
        ct_tree *tree = edited(random_tree(seed, TREE_TANGLED, 1 + seed),
                               &(ct_editor){.edit_node = splice_every_third, .context = &kept});
        ct_statistics statistics;
        assert_ok(ct_tree_statistics(tree, &statistics, NULL), NULL);
        assert_int_equal(statistics.nodes, kept);
        assert_verifies(tree);
        ct_tree_free(tree);
    }
}

static void an_unknown_verdict_is_refused(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+2[X:0+1]");
    ct_tree *result = tree;
    ct_error error;
    assert_status(ct_transform(tree, &by_initial, &result, &error), CT_ERR_ARGUMENT, &error);
    assert_null(result);
    ct_tree_free(tree);
}

/* The text lies on the stack, since it is copied at once. */
static ct_verdict add_depth_and_name(void *context, const ct_node *node, size_t depth,
                                     ct_edit *edit)
{
    char initial[] = {node->name.data[0], '\0'};
    ct_edit_add_arg(edit, "depth", ct_u64_value(depth));
    ct_edit_add_arg(edit, "was", ct_string_value(ct_str(initial)));
    initial[0] = '?';
    return edit_by_initial(context, node, depth, edit);
}

static void added_args_follow_a_nodes_own_and_go_with_a_node_that_goes(void **state)
{
    (void)state;
    ct_editor editor = {.edit_node = add_depth_and_name};
    assert_string_equal(
        take_outline(edited(tree_of("E:0+9{depth=7}[D:0+1 S:1+3[b:1+1] E:5+1]"), &editor)),
        "E:0+9{depth=7,depth=1,was=\"E\"}[b:1+1{depth=3,was=\"b\"}]");
    assert_same_bytes(take_bytes(edited(tree_of("a:0+9[D:0+1 E:5+1]"), &editor)),
                      take_bytes(edited(tree_of("a:0+9"), &editor)));
}

static ct_metadata give_tid(void *context, const ct_thread *thread)
{
    ct_arg *entry = context;
    *entry = (ct_arg){ct_str("tid"), ct_u64_value(ct_thread_key_of(thread).tid)};
    return (ct_metadata){entry, 1};
}

static void metadata_is_added_to_the_tree_and_to_each_thread(void **state)
{
    (void)state;
    ct_arg note = {ct_str("note"), ct_string_value(ct_str("fast"))};
    ct_tree *tree =
        edited(trace_of("ns", 5, "a:0+1 @1.2.0 b:0+1"), &(ct_editor){.metadata = {&note, 1}});
    tree =
        edited(tree, &(ct_editor){.context = &(ct_arg){.key = {0}}, .thread_metadata = give_tid});
    assert_text(ct_metadata_find(ct_tree_metadata(tree), "note")->as.string, "fast");
    assert_text(ct_tree_measure(tree).unit, "ns");
    for (size_t i = 0; i < 2; i++) {
        ct_metadata metadata = ct_thread_metadata(ct_tree_thread(tree, i));
        assert_int_equal(ct_metadata_find(metadata, "tid")->as.u64, i + 1);
    }
    assert_string_equal(take_outline(tree), "a:0+1 @1.2.0 b:0+1");
}

static ct_verdict add_invalid_arg(void *context, const ct_node *node, size_t depth, ct_edit *edit)
{
    (void)context;
    (void)node;
    (void)depth;
    ct_edit_add_arg(edit, "k", (ct_value){.type = (ct_type)99});
    return CT_KEEP;
}

static void an_invalid_value_or_a_new_unit_is_refused(void **state)
{
    (void)state;
    ct_arg unit = {ct_str(CT_KEY_UNIT), ct_string_value(ct_str("ns"))};
    ct_arg invalid = {ct_str("k"), {.type = (ct_type)99}};
    const ct_editor editors[] = {
        {.edit_node = add_invalid_arg}, {.metadata = {&unit, 1}}, {.metadata = {&invalid, 1}}};
    ct_tree *tree = tree_of("a:0+2");
    for (size_t i = 0; i < CT_COUNT_OF(editors); i++) {
        ct_tree *result = tree;
        ct_error error;
        assert_status(ct_transform(tree, &editors[i], &result, &error), CT_ERR_ARGUMENT, &error);
        assert_null(result);
    }
    ct_tree_free(tree);
}

static ct_tree *weighed(const char *outline, heard *warnings)
{
    ct_tree *tree = tree_of(outline);
    ct_tree *profile = NULL;
    ct_listener listener = listen_with(warnings);
    ct_error error;
    assert_ok(ct_weigh(tree, "n", &listener, &profile, &error), &error);
    ct_tree_free(tree);
    return profile;
}

static void weighing_adds_up_an_arg_of_calls_and_marks(void **state)
{
    (void)state;
    heard warnings = {0};
    ct_tree *profile = weighed(
        "a:0+9{n=1}[b:1+1 c:2+2[m:3+0{ct.flags=2,n=20}] d:5+1{n=-4} e:6+1{n=+300}]", &warnings);
    assert_true(ct_tree_measure(profile).is_profile);
    assert_text(ct_tree_measure(profile).unit, "n");
    assert_contains(warnings.text, "negative or not finite in 1 call");
    assert_string_equal(take_outline(profile),
                        "a:0+321{n=1}[c:0+20[m:0+20{n=20}] d:20+0{n=-4} e:20+300{n=+300}]");
}

static void fractions_weigh_exactly_by_a_scale(void **state)
{
    (void)state;
    heard warnings = {0};
    ct_tree *profile = weighed("a:0+1{n=0.25} b:1+1{n=3}", &warnings);
    assert_int_equal(ct_tree_measure(profile).scale, 2);
    assert_string_equal(take_outline(profile), "a:0+25{n=0.25} b:25+300{n=3}");
}

static void a_weight_that_is_absent_or_too_large_is_refused(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+2{n=18446744073709551615}[b:0+1{n=1}]");
    ct_tree *profile = NULL;
    ct_error error;
    assert_status(ct_weigh(tree, "n", NULL, &profile, &error), CT_ERR_LIMIT, &error);
    assert_status(ct_weigh(tree, "size", NULL, &profile, &error), CT_ERR_ARGUMENT, &error);
    assert_contains(error.message, "\"size\"");
    ct_tree_free(tree);
}

static ct_status edit_copy_and_weigh(const ct_allocator *allocator, void *context)
{
    ct_tree *trees[4] = {0};
    ct_status status = load_with(allocator, *(ct_string *)context, &trees[0]);
    if (status == CT_OK) {
        status = ct_transform(trees[0], &by_initial, &trees[1], NULL);
    }
    if (status == CT_OK) {
        status = ct_transform(trees[1], &(ct_editor){0}, &trees[2], NULL);
    }
    if (status == CT_OK) {
        status = ct_weigh(trees[2], "n", NULL, &trees[3], NULL);
    }
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_tree_free(trees[i]);
    }
    return status;
}

static ct_status add_everything(const ct_allocator *allocator, void *context)
{
    ct_arg note = {ct_str("note"), ct_string_value(ct_str("fast"))};
    ct_editor editor = {add_depth_and_name, NULL, &(ct_arg){.key = {0}}, {&note, 1}, give_tid};
    ct_tree *tree = NULL;
    ct_tree *result = NULL;
    ct_status status = load_with(allocator, *(ct_string *)context, &tree);
    status = status == CT_OK ? ct_transform(tree, &editor, &result, NULL) : status;
    ct_tree_free(result);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    ct_string bytes = take_bytes(trace_of("ns", 5, "E:0+9[R:1+2{n=1,k=\"v\"} D:4+1] @2.1.0 a:0+1"));
    sweep_allocations(edit_copy_and_weigh, &bytes);
    sweep_allocations(add_everything, &bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_are_dropped_spliced_and_renamed),
        cmocka_unit_test(an_enclosing_node_stays_only_with_a_descendant),
        cmocka_unit_test(what_was_dropped_leaves_no_text_behind),
        cmocka_unit_test(a_profile_gets_new_self_times_and_starts),
        cmocka_unit_test(a_transform_that_keeps_everything_changes_nothing),
        cmocka_unit_test(any_change_mends_the_links_and_loses_no_other_node),
        cmocka_unit_test(an_unknown_verdict_is_refused),
        cmocka_unit_test(added_args_follow_a_nodes_own_and_go_with_a_node_that_goes),
        cmocka_unit_test(metadata_is_added_to_the_tree_and_to_each_thread),
        cmocka_unit_test(an_invalid_value_or_a_new_unit_is_refused),
        cmocka_unit_test(weighing_adds_up_an_arg_of_calls_and_marks),
        cmocka_unit_test(fractions_weigh_exactly_by_a_scale),
        cmocka_unit_test(a_weight_that_is_absent_or_too_large_is_refused),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
