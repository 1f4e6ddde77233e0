#include "core/base/bytes.h"
#include "core/format/head.h"
#include "core/format/process.h"
#include "core/store/encoded.h"
#include "core/store/store.h"
#include "support/exercise.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

static const ct_load_options strictly = {0};
static const ct_load_options salvaging = {.salvage = true};

static ct_string first_bytes(ct_string bytes, size_t size)
{
    return (ct_string){bytes.data, size};
}

/* Where a node's record ends in the file. */
static size_t end_of_node(const ct_thread *thread, size_t index)
{
    ct_node next;
    const uint8_t *end = ct_thread_node(thread, index + 1, &next)
                             ? ct_node_record(&next)
                             : thread->roots.encoded - CT_COUNT_SIZE;
    return (size_t)thread->file_offset + (size_t)(end - thread->section.data);
}

static size_t nodes_before(const ct_tree *tree, size_t cut)
{
    size_t count = 0;
    for (size_t t = 0; t < tree->thread_count; t++) {
        for (size_t i = 0; i < tree->threads[t].node_count; i++) {
            count += end_of_node(&tree->threads[t], i) <= cut;
        }
    }
    return count;
}

/* main:0+100[a:10+30[b:20+5] c:50+10], with its records in the order given, and a second thread. */
static ct_tree *tree_in_order(const char *order)
{
    static const uint64_t under_main[] = {2, 4};
    static const uint64_t under_a[] = {3};
    const ct_arg size = {ct_str("size"), ct_u64_value(7)};
    const ct_node_fields nodes[] = {
        {1, ct_str("main"), .duration = 100, .children = under_main, .child_count = 2},
        {2, ct_str("a"), .start = 10, .duration = 30, .parent_id = 1, .children = under_a,
         .child_count = 1, .args = &size, .arg_count = 1},
        {3, ct_str("b"), .start = 20, .duration = 5, .parent_id = 2},
        {4, ct_str("c"), .start = 50, .duration = 10, .parent_id = 1},
    };
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    for (const char *id = order; *id != '\0'; id++) {
        ct_add_node(recorder, &nodes[*id - '1']);
    }
    record_outline(builder, "@1.2.0 other:0+1");
    return finish_builder(builder);
}

/* Cuts one byte into what follows the first `kept` nodes. Frees `whole`. */
static ct_tree *salvage_after(ct_tree *whole, size_t kept, heard *report)
{
    size_t cut = end_of_node(ct_tree_thread(whole, 0), kept - 1) + 1;
    ct_load_options options = {.salvage = true, .warnings = listen_with(report)};
    ct_tree *tree = load_bytes_with(first_bytes(bytes_of(whole), cut), options);
    assert_verifies(tree);
    assert_int_equal(report->count, 1);
    assert_contains(report->text, text_of("cut short at byte %zu", cut));
    ct_tree_free(whole);
    return tree;
}

static void orphans_become_roots_and_are_counted(void **state)
{
    (void)state;
    heard report;
    ct_tree *tree = salvage_after(tree_in_order("4321"), 3, &report);
    assert_string_equal(outline_of(tree), "a:10+30{size=7}[b:20+5] c:50+10");
    assert_contains(report.text, "salvaged 3 nodes; 1 of 2 threads lost; pid 1, tid 1 is missing 1 "
                                 "of its 4 nodes (orphans made roots: 2,");
    const ct_thread *thread = ct_tree_thread(tree, 0);
    assert_int_equal(node_with_id(thread, 2).parent_id, 0);
    assert_int_equal(node_with_id(thread, 3).parent_id, 2);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(ct_id_at(ct_thread_sequence(thread), i), 2 + i);
    }
    ct_tree_free(tree);
}

static void links_to_lost_children_are_dropped_and_counted(void **state)
{
    (void)state;
    heard report;
    ct_tree *tree = salvage_after(tree_in_order("1234"), 2, &report);
    assert_string_equal(outline_of(tree), "main:0+100[a:10+30{size=7}]");
    assert_contains(report.text, "orphans made roots: 0, links to lost children: 2");
    ct_tree_free(tree);
}

static void a_cut_in_the_lists_loses_no_node(void **state)
{
    (void)state;
    heard report;
    ct_tree *tree = salvage_after(tree_in_order("3241"), 4, &report);
    assert_string_equal(outline_of(tree), "main:0+100[a:10+30{size=7}[b:20+5] c:50+10]");
    assert_contains(report.text, "missing 0 of its 4 nodes");
    ct_tree_free(tree);
}

static ct_string with_zeros_from(ct_string file, size_t at, size_t size)
{
    char *bytes = memset(scratch_memory(size), 0, size);
    return (ct_string){memcpy(bytes, file.data, at), size};
}

static void zeros_in_place_of_the_last_blocks_count_as_a_cut(void **state)
{
    (void)state;
    ct_tree *whole = tree_in_order("1234");
    ct_string file = bytes_of(whole);
    size_t cut = end_of_node(ct_tree_thread(whole, 0), 1) + 1;
    const size_t sizes[] = {file.size, cut + CT_LEAST_ZERO_TAIL, 3 << 20};
    for (size_t i = 0; i < CT_COUNT_OF(sizes); i++) {
        ct_string zeroed = with_zeros_from(file, cut, sizes[i]);
        heard report;
        ct_load_options options = {.salvage = true, .warnings = listen_with(&report)};
        ct_tree *tree = load_bytes_with(zeroed, options);
        assert_verifies(tree);
        assert_string_equal(outline_of(tree), "main:0+100[a:10+30{size=7}]");
        assert_contains(report.text,
                        text_of("has only zeros from byte %zu: salvaged 2 nodes", cut));
        ct_tree_free(tree);

        write_file("zeroed.ct", zeroed);
        assert_int_equal(run("calltree info zeroed.ct").exit_status, 1);
        assert_contains(output_of("gzip -1 <zeroed.ct | calltree info --json --salvage -"),
                        "\"calls\": 2,");
    }
    ct_tree *padded = load_bytes_with(with_zeros_from(file, file.size, file.size + 1), salvaging);
    assert_string_equal(outline_of(padded), outline_of(whole));
    ct_tree_free(padded);
    ct_tree_free(whole);
}

static void check_cut(const ct_tree *whole, ct_string file, size_t cut)
{
    ct_error error = refusal_of(first_bytes(file, cut), strictly);
    assert_status(error.status, CT_ERR_TRUNCATED, &error);
    assert_contains(error.message, "--salvage");

    ct_load_options options = {.salvage = true, .borrow = cut % 2 == 0};
    ct_tree *tree = load_bytes_with(first_bytes(file, cut), options);
    assert_int_equal(total_nodes(tree), nodes_before(whole, cut));
    assert_verifies(tree);
    assert_sound(tree);
    assert_non_null(ct_metadata_find(tree->metadata, "lacks.salvaged"));
    assert_int_equal(tree->metadata.count - 1, cut < whole->head.size ? 0 : whole->metadata.count);
    for (size_t i = 0; i < tree->thread_count; i++) {
        const ct_thread *is = &tree->threads[i];
        const ct_thread *was = &whole->threads[i];
        assert_int_equal(is->metadata.count, was->metadata.count);
        assert_int_equal(is->sequence.count, is->node_count);
        if (was->file_offset + was->section.size <= cut) {
            assert_memory_equal(is->section.data, was->section.data, was->section.size);
        }
    }
    ct_tree_free(tree);
}

static void a_cut_at_any_byte_keeps_every_whole_node_and_verifies(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 8; seed++) {
        ct_tree *whole = random_tree(seed, seed == 0 ? TREE_TIDY : TREE_WILD, 12);
        ct_string file = bytes_of(whole);
        for (size_t cut = CT_HEADER_SIZE; cut < file.size; cut++) {
            check_cut(whole, file, cut);
        }
        ct_tree_free(whole);
    }
}

static void a_cut_gzip_file_gives_what_gunzip_can_still_get(void **state)
{
    (void)state;
    ct_tree *whole = random_tree(1, TREE_TIDY, 2000);
    ct_string file = encoded_as(whole, CT_ENCODING_GZIP);
    const size_t cuts[] = {file.size / 7, file.size / 2, file.size - 9, file.size - 1};
    for (size_t i = 0; i < CT_COUNT_OF(cuts); i++) {
        ct_error error = refusal_of(first_bytes(file, cuts[i]), strictly);
        assert_status(error.status, CT_ERR_TRUNCATED, &error);
        assert_int_equal(error.offset, cuts[i]);
        assert_contains(error.message, "--salvage");

        write_file("cut.gz", first_bytes(file, cuts[i]));
        assert_int_equal(run("gunzip -c cut.gz >cut.ct").exit_status, 1);
        heard report;
        ct_tree *tree = load_file_with(
            "cut.gz", (ct_load_options){.salvage = true, .warnings = listen_with(&report)});
        assert_true(total_nodes(tree) >= nodes_before(whole, read_file("cut.ct").size));
        assert_true(total_nodes(tree) > 0);
        assert_contains(report.text, "no checksum covers");
        assert_verifies(tree);
        ct_tree_free(tree);
    }
    ct_tree_free(whole);
}

static void a_whole_file_is_unchanged_and_draws_no_warning(void **state)
{
    (void)state;
    ct_tree *whole = random_tree(1, TREE_TANGLED, 50);
    for (ct_encoding encoding = CT_ENCODING_PLAIN; encoding <= CT_ENCODING_GZIP; encoding++) {
        heard report;
        ct_load_options options = {.salvage = true, .warnings = listen_with(&report)};
        ct_tree *tree = load_bytes_with(encoded_as(whole, encoding), options);
        assert_true(are_same_trees(tree, whole));
        assert_int_equal(report.count, 0);
        ct_tree_free(tree);
    }
    ct_tree_free(whole);
}

static void salvage_accepts_no_damage_and_needs_a_header(void **state)
{
    (void)state;
    ct_tree *whole = tree_in_order("1234");
    ct_string file = bytes_of(whole);
    uint8_t *copy = memcpy(scratch_memory(file.size), file.data, file.size);
    ct_put_u32(copy + end_of_node(&whole->threads[0], 0) + CT_NODE_NAME_AT, 99);
    ct_string damaged = {(const char *)copy, file.size - 1};
    assert_int_equal(refusal_of(damaged, salvaging).status, CT_ERR_CORRUPT);

    ct_string gzipped = encoded_as(whole, CT_ENCODING_GZIP);
    copy = memcpy(scratch_memory(gzipped.size), gzipped.data, gzipped.size);
    copy[gzipped.size - 8] ^= 1;
    ct_error error = refusal_of((ct_string){(const char *)copy, gzipped.size}, salvaging);
    assert_status(error.status, CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "checksum");

    for (size_t cut = 0; cut < CT_HEADER_SIZE; cut++) {
        assert_int_equal(refusal_of(first_bytes(file, cut), salvaging).status, CT_ERR_TRUNCATED);
        assert_int_equal(refusal_of(first_bytes(gzipped, cut), salvaging).status, CT_ERR_TRUNCATED);
        assert_null(strstr(refusal_of(first_bytes(file, cut), strictly).message, "salvage"));
    }
    ct_tree_free(whole);
}

static void the_command_salvages_files_and_pipes(void **state)
{
    (void)state;
    ct_tree *whole = random_tree(4, TREE_TIDY, 500);
    save_file(whole, "whole.ct");
    output_of("head -c 20000 whole.ct >cut.ct");
    outcome refused = run("calltree convert cut.ct -o out.ct");
    assert_int_equal(refused.exit_status, 1);
    assert_contains(refused.err, "--salvage");

    outcome salvaged = run("calltree convert cut.ct --salvage -o out.ct");
    assert_int_equal(salvaged.exit_status, 0);
    assert_contains(salvaged.err, text_of("salvaged %zu nodes", nodes_before(whole, 20000)));
    output_of("calltree verify out.ct");
    output_of("cat cut.ct | calltree convert - --salvage -o piped.ct && cmp piped.ct out.ct");
    output_of("gzip <cut.ct | calltree convert - --salvage -o piped.ct && cmp piped.ct out.ct");
    output_of("calltree convert cut.ct --salvage --map -o mapped.ct && cmp mapped.ct out.ct");
    assert_contains(run("calltree convert cut.ct --salvage -o cut.ct").err, "which would be lost");
    output_of("gzip <whole.ct >whole.gz && head -c 4000 whole.gz | calltree info - --salvage");
    outcome checked = run("head -c 4000 whole.gz | calltree verify - --salvage");
    assert_int_equal(checked.exit_status, 1);
    assert_contains(checked.err, "cut short");
    ct_tree_free(whole);
}

static void the_reference_reads_a_salvaged_tree(void **state)
{
    (void)state;
    reference_program(); /* may skip the test, and would then leak the tree */
    heard report;
    ct_tree *tree = salvage_after(tree_in_order("4321"), 3, &report);
    assert_reference_keeps(tree);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orphans_become_roots_and_are_counted),
        cmocka_unit_test(links_to_lost_children_are_dropped_and_counted),
        cmocka_unit_test(a_cut_in_the_lists_loses_no_node),
        cmocka_unit_test(zeros_in_place_of_the_last_blocks_count_as_a_cut),
        cmocka_unit_test(a_cut_at_any_byte_keeps_every_whole_node_and_verifies),
        cmocka_unit_test(a_cut_gzip_file_gives_what_gunzip_can_still_get),
        cmocka_unit_test(a_whole_file_is_unchanged_and_draws_no_warning),
        cmocka_unit_test(salvage_accepts_no_damage_and_needs_a_header),
        cmocka_unit_test(the_command_salvages_files_and_pipes),
        cmocka_unit_test(the_reference_reads_a_salvaged_tree),
    };
    return RUN_TESTS(tests);
}
