/* Packing loses nothing, saves what it should, and is what docs/reference/packed.md says. */
#include "core/base/bytes.h"
#include "core/base/value.h"
#include "core/store/packed_trees.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/analyze.h>
#include <stdlib.h>

static const char *const reference_files[] = {"reference-edges.ct", "reference-io.ct",
                                              "reference-func.ct"};

static size_t saved_size(const ct_tree *tree, ct_encoding encoding, int level)
{
    ct_bytes saved;
    ct_save_options options = {.encoding = encoding, .level = level};
    assert_ok(ct_save_memory(tree, &options, &saved, NULL), NULL);
    size_t size = saved.size;
    ct_bytes_free(&saved);
    return size;
}

/* ---- Choosing the form ----------------------------------------------------------------------- */

static void the_extension_or_the_option_packs_and_the_content_unpacks(void **state)
{
    (void)state;
    ct_tree *tree = nested_calls(2, 50);
    save_file(tree, "a.ctz");
    save_file(tree, "a.ct");
    save_file(tree, "a.ctz.gz");
    assert_ok(ct_save(tree, "b.ct", &(ct_save_options){.encoding = CT_ENCODING_PACKED}, NULL),
              NULL);
    assert_true(ct_string_starts_with(read_file("a.ctz"), ct_str("\211CTZ")));
    assert_true(ct_string_starts_with(read_file("a.ct"), ct_str("DFTCGRP2")));
    assert_same_bytes(read_file("b.ct"), read_file("a.ctz"));
    assert_unpacks_to(read_file("b.ct"), tree, 1);
    assert_unpacks_to(read_file("a.ctz.gz"), tree, 1);
    output_of("calltree convert a.ct -o c.ctz && cat c.ctz | calltree convert /dev/stdin -o c.ct");
    assert_same_bytes(read_file("c.ctz"), read_file("a.ctz"));
    assert_same_bytes(read_file("c.ct"), read_file("a.ct"));
    ct_tree_free(tree);
}

static void a_higher_level_packs_tighter(void **state)
{
    (void)state;
    ct_tree *tree = nested_calls(1, 5000);
    assert_true(saved_size(tree, CT_ENCODING_PACKED, 9) < saved_size(tree, CT_ENCODING_PACKED, 1));
    ct_tree_free(tree);
}

/* ---- Nothing is lost ------------------------------------------------------------------------- */

static void a_block_may_end_at_any_place_in_a_string_a_record_or_a_list(void **state)
{
    (void)state;
    ct_tree *edges = load_file(fixture_path("reference-edges.ct"));
    ct_tree *built = tree_of("a:0+9[b:1+3{n=4}[c:2+1] d:5+1 e:6+1 f:7+1] g:9+1 @1.2.0 h:0+1");
    for (size_t size = CT_NODE_HEAD_SIZE; size < 300; size += 1 + size / 64) {
        assert_unpacks_to(packed_in_blocks(edges, size, 1), edges, 1);
        assert_unpacks_to(packed_in_blocks(built, size, 1), built, 1);
    }
    ct_tree_free(edges);
    ct_tree_free(built);
}

static void any_file_that_loads_comes_back_to_the_byte(void **state)
{
    (void)state;
    size_t accepted = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        tree_style style = (tree_style)(seed % (TREE_TANGLED + 1));
        ct_tree *original = seed % 2 ? random_tree(seed, style, 30) : nested_calls(2, 15);
        ct_string plain = bytes_of(original);
        uint64_t random = seed;
        for (int i = 0; i < 30; i++) {
            ct_string file = i == 0 ? plain : randomly_damaged(plain, &random);
            ct_tree *tree = NULL;
            if (ct_load_memory(file.data, file.size, NULL, &tree, NULL) == CT_OK) {
                assert_unpacks_to(packed_in_blocks(tree, i % 2 ? 700 : 70000, 1), tree, 1);
                accepted++;
            }
            ct_tree_free(tree);
        }
        ct_tree_free(original);
    }
    assert_true(accepted > 200);
}

static void a_tree_with_no_threads_or_with_an_empty_one_packs(void **state)
{
    (void)state;
    static const char nothing[24] = "DFTCGRP2\2";
    static const char empty_thread[48] = "DFTCGRP2\2\0\0\0\0\0\0\0\0\0\0\0\1";
    const ct_string files[] = {{nothing, sizeof nothing}, {empty_thread, sizeof empty_thread}};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        ct_tree *tree = load_bytes(files[i]);
        assert_unpacks_to(encoded_as(tree, CT_ENCODING_PACKED), tree, 1);
        ct_tree_free(tree);
    }
}

/* ---- Parts ----------------------------------------------------------------------------------- */

static ct_tree *in_unit(const char *unit, const char *outline)
{
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(unit)));
    record_outline(builder, outline);
    return finish_builder(builder);
}

static void several_parts_unpack_to_their_merge(void **state)
{
    (void)state;
    ct_tree *trees[] = {nested_calls(3, 100), in_unit("ns", "a:5+9[b:6+1{n=\"x\"}]"),
                        nested_calls(2, 30), tree_of(""), random_tree(1, TREE_TIDY, 200)};
    for (size_t count = 2; count <= CT_COUNT_OF(trees); count++) {
        ct_tree *merged = NULL;
        assert_ok(ct_merge((const ct_tree *const *)trees, count, NULL, &merged, NULL), NULL);
        ct_string file = packed_parts(trees, count, 1000);
        assert_unpacks_to(file, merged, 1);
        assert_unpacks_to(file, merged, 4);
        ct_tree_free(merged);
    }
    ct_tree *nothing = load_bytes(packed_parts(NULL, 0, 0));
    assert_int_equal(ct_tree_thread_count(nothing), 0);
    ct_tree_free(nothing);
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_tree_free(trees[i]);
    }
}

static void parts_that_measure_different_things_are_refused(void **state)
{
    (void)state;
    ct_tree *trees[] = {in_unit("ns", "a:5+9"), in_unit("bytes", "a:5+9")};
    ct_error error = refusal_of(packed_parts(trees, 2, 0), (ct_load_options){0});
    assert_status(error.status, CT_ERR_CORRUPT, &error);
    assert_contains(error.message, "bytes");
    ct_tree_free(trees[0]);
    ct_tree_free(trees[1]);
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

static void assert_packs_within(ct_tree *tree, size_t most_bytes)
{
    ct_string packed = packed_in_blocks(tree, 0, 1);
    assert_in_range(packed.size, 1, most_bytes);
    assert_unpacks_to(packed, tree, 1);
    ct_tree_free(tree);
}

/* A call holds some 10 bits of chance, in its name, its end, its place and its arg. */
static void the_builders_links_and_lists_cost_nothing(void **state)
{
    (void)state;
    assert_packs_within(nested_calls(1, 20000), 30000);
    assert_packs_within(nested_calls(5000, 4), 30000);
    assert_packs_within(chain_of(100000), 1700);
}

static ct_tree *one_root_with(size_t children)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    ct_enter(recorder, 0, 0, 0);
    for (uint64_t i = 0; i < children; i++) {
        ct_enter(recorder, 0, 0, 2 * i);
        ct_leave(recorder, 2 * i + 1);
    }
    ct_leave(recorder, 2 * (uint64_t)children);
    return finish_builder(builder);
}

static void a_child_list_larger_than_a_block_stays_small(void **state)
{
    (void)state;
    assert_packs_within(one_root_with(CT_PACKED_BLOCK_SIZE / 8 + 1000), 5000);
}

static void assert_beats_gzip(ct_tree *tree)
{
    assert_packs_within(tree, saved_size(tree, CT_ENCODING_GZIP, 0) - 1);
}

static uint64_t hashed(uint64_t id)
{
    return id == 0 ? 0 : next_random(&id);
}

static uint64_t unchanged(uint64_t id)
{
    return id;
}

static void copy_node(ct_recorder *recorder, const ct_node *node, uint64_t (*rename)(uint64_t id))
{
    uint64_t *children = scratch_memory(node->children.count * sizeof *children);
    for (size_t i = 0; i < node->children.count; i++) {
        children[i] = rename(ct_id_at(node->children, i));
    }
    ct_add_node(recorder, &(ct_node_fields){.id = rename(node->id),
                                            .name = node->name,
                                            .start = node->start,
                                            .duration = node->duration,
                                            .parent_id = rename(node->parent_id),
                                            .level = node->level,
                                            .children = children,
                                            .child_count = node->children.count});
}

/* The nodes stand `stride` ids apart, or in the builder's order for a stride of 0. */
static ct_tree *rearranged(size_t stride, uint64_t (*rename)(uint64_t id))
{
    const size_t prime_count = 4999;
    ct_tree *original = nested_calls(1, prime_count);
    const ct_thread *thread = ct_tree_thread(original, 0);
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, ct_thread_key_of(thread));
    for (size_t i = 0; i < prime_count; i++) {
        ct_node node = node_with_id(thread, 1 + i * stride % prime_count);
        assert_true(stride > 0 || ct_thread_node(thread, i, &node));
        copy_node(recorder, &node, rename);
    }
    ct_tree_free(original);
    return finish_builder(builder);
}

static void other_orders_and_other_ids_come_out_smaller_than_gzip(void **state)
{
    (void)state;
    /* These have a kilobyte or two, so the labels and the index outweigh what columns save. */
    const size_t framing_size = 250;
    for (size_t i = 0; i < CT_COUNT_OF(reference_files); i++) {
        ct_tree *small = load_file(fixture_path(reference_files[i]));
        assert_packs_within(small, saved_size(small, CT_ENCODING_GZIP, 0) + framing_size);
    }
    static const size_t strides[] = {0, 1, 4998, 1931};
    for (size_t i = 0; i < CT_COUNT_OF(strides); i++) {
        assert_beats_gzip(rearranged(strides[i], unchanged));
        assert_beats_gzip(rearranged(strides[i], hashed));
    }
}

static void a_file_of_little_but_strings_comes_out_smaller_than_gzip(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    uint64_t random = 0;
    for (int i = 0; i < 20000; i++) {
        unsigned number = (unsigned)(next_random(&random) % 1000000);
        ct_intern(recorder, ct_str(text_of("/data/set_%u/image_%u.npz", number % 7, number)));
    }
    ct_enter(recorder, 0, 0, 0);
    assert_beats_gzip(finish_builder(builder));
}

/* ---- Memory ---------------------------------------------------------------------------------- */

typedef struct extra_memory {
    size_t packing;
    size_t loading;
} extra_memory;

static extra_memory extra_memory_for(ct_tree *tree)
{
    save_file(tree, "plain.ct");
    ct_tree_free(tree);
    faulty_heap heap = {0};
    tree = load_file_with("plain.ct", (ct_load_options){.allocator = allocator_of(&heap)});
    size_t tree_size = heap.live_bytes;
    save_file(tree, "packed.ctz");
    ct_tree_free(tree);
    extra_memory extra = {.packing = heap.peak_bytes - tree_size};

    heap.peak_bytes = 0;
    ct_tree_free(load_file_with("packed.ctz", (ct_load_options){.allocator = allocator_of(&heap)}));
    extra.loading = heap.peak_bytes - tree_size;
    return extra;
}

static void extra_memory_does_not_grow_with_the_tree(void **state)
{
    (void)state;
    extra_memory extra = extra_memory_for(one_root_with(600000));
    assert_in_range(extra.packing, 1, 8 * CT_PACKED_BLOCK_SIZE);
    assert_in_range(extra.loading, 0, 2 * CT_PACKED_BLOCK_SIZE);
}

/* ---- The specification ----------------------------------------------------------------------- */

static void the_golden_files_open(void **state)
{
    (void)state;
    ct_tree *tree = load_file(fixture_path("packed-v1.ctz"));
    assert_same_bytes(bytes_of(tree), read_file(fixture_path("packed-v1.ct")));
    ct_tree_free(tree);

    tree = load_file(fixture_path("packed-v2.ctz"));
    assert_string_equal(outline_of(tree),
                        "a:0+9[b:1+3{n=4,s=\"x\"}[c:1+1 d:2+1] e:4+1{ct.flags=1} f:5+1] "
                        "g:9+1 @1.2.0 h:3+1 @1.3.0 i:4+1");
    ct_tree_free(tree);
}

static void assert_other_reader_gives(ct_string packed, ct_string plain)
{
    write_file("in.ctz", packed);
    output_of("python3 '%s' in.ctz out.ct", source_path("tests/core/store/read_packed.py"));
    assert_same_bytes(read_file("out.ct"), plain);
}

static void a_reader_written_from_the_page_agrees(void **state)
{
    (void)state;
    require_program("python3");
    assert_other_reader_gives(read_file(fixture_path("packed-v1.ctz")),
                              read_file(fixture_path("packed-v1.ct")));
    ct_tree *trees[] = {
        nested_calls(3, 1000),
        widely_nested_calls(1000, 1),
        tree_of("a:5+9[m:6+0{ct.flags=2,ct.count=2,ct.length=3} b:7+1]"),
        tree_of("a:5+9[m:1+0{ct.flags=2,ct.length=70} s:6+1{ct.flags=4} b:7+1{n=1}]"),
        random_tree(1, TREE_WILD, 500),
        random_tree(2, TREE_TANGLED, 500),
        load_file(fixture_path("reference-edges.ct")),
        load_file(fixture_path("reference-io.ct")),
    };
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_string plain = bytes_of(trees[i]);
        assert_other_reader_gives(encoded_as(trees[i], CT_ENCODING_PACKED), plain);
        assert_other_reader_gives(packed_in_blocks(trees[i], plain.size / 40, 1), plain);
        ct_tree_free(trees[i]);
    }
}

/* The page's example is the indented lines that begin with pairs of hex digits. */
static void the_pages_example_is_a_body_that_unpacks_as_it_says(void **state)
{
    (void)state;
    const char *digits = output_of("sed -nE 's/^    (([0-9a-f]{2} ?)+).*/\\1/p' '%s'",
                                   source_path("docs/reference/packed.md"));
    uint8_t *body = scratch_memory(strlen(digits));
    uint8_t *at = body;
    for (char *end; *(digits += strspn(digits, " \n")) != '\0'; digits = end) {
        *at++ = (uint8_t)strtoul(digits, &end, 16);
    }
    ct_tree *tree = load_bytes(sealed_as_old(287, (ct_string){(char *)body, (size_t)(at - body)}));
    assert_string_equal(outline_of(tree), "main:100+50[read:110+10{n=4096} read:125+10{n=8192}]");
    assert_verifies(tree);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_extension_or_the_option_packs_and_the_content_unpacks),
        cmocka_unit_test(a_higher_level_packs_tighter),
        cmocka_unit_test(a_block_may_end_at_any_place_in_a_string_a_record_or_a_list),
        cmocka_unit_test(any_file_that_loads_comes_back_to_the_byte),
        cmocka_unit_test(a_tree_with_no_threads_or_with_an_empty_one_packs),
        cmocka_unit_test(several_parts_unpack_to_their_merge),
        cmocka_unit_test(parts_that_measure_different_things_are_refused),
        cmocka_unit_test(the_builders_links_and_lists_cost_nothing),
        cmocka_unit_test(a_child_list_larger_than_a_block_stays_small),
        cmocka_unit_test(other_orders_and_other_ids_come_out_smaller_than_gzip),
        cmocka_unit_test(a_file_of_little_but_strings_comes_out_smaller_than_gzip),
        cmocka_unit_test(extra_memory_does_not_grow_with_the_tree),
        cmocka_unit_test(the_golden_files_open),
        cmocka_unit_test(a_reader_written_from_the_page_agrees),
        cmocka_unit_test(the_pages_example_is_a_body_that_unpacks_as_it_says),
    };
    return RUN_TESTS(tests);
}
