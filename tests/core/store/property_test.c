/* What holds for any tree, and for any damage to one. */
#include "core/store/encoded.h"
#include "support/exercise.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/convert.h>
#include <zlib.h>

static tree_style style_for(uint64_t seed)
{
    return (tree_style)(seed % (TREE_TANGLED + 1));
}

static void any_tree_survives_building_saving_and_loading(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 240; seed++) {
        size_t node_count = seed % 40 == 39 ? 2000 : 1 + (size_t)seed % 50;
        tree_model model = random_model(seed, style_for(seed), node_count);
        ct_builder *builder = new_builder();
        record_model(builder, &model);
        ct_tree *built = finish_builder(builder);
        assert_matches_model(built, &model);
        assert_sound(built);
        if (style_for(seed) != TREE_TANGLED) {
            assert_verifies(built);
        }
        for (ct_encoding encoding = CT_ENCODING_PLAIN; encoding <= CT_ENCODING_PACKED; encoding++) {
            ct_tree *loaded = load_bytes(encoded_as(built, encoding));
            assert_matches_model(loaded, &model);
            assert_true(are_same_trees(loaded, built));
            ct_tree_free(loaded);
        }
        ct_tree_free(built);
    }
}

/* NULL if the file is refused, which must be for a fault of its own. */
static ct_tree *load_damaged(ct_string file, bool salvage)
{
    ct_tree *tree = NULL;
    ct_error error;
    ct_load_options options = {.salvage = salvage};
    ct_status status = ct_load_memory(file.data, file.size, &options, &tree, &error);
    if (status == CT_OK) {
        assert_sound(tree);
        return tree;
    }
    assert_in_range(status, CT_ERR_FORMAT, CT_ERR_CORRUPT);
    assert_null(tree);
    assert_true(error.message[0] != '\0');
    return NULL;
}

static void damage_gives_an_error_or_a_tree_that_every_accessor_handles(void **state)
{
    (void)state;
    size_t accepted = 0;
    size_t tries = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        ct_tree *original = random_tree(seed, style_for(seed), 20);
        ct_string file = bytes_of(original);
        for (uint64_t random = seed; tries < 100 * (seed + 1); tries++) {
            ct_string damaged = randomly_damaged(file, &random);
            ct_tree *tree = load_damaged(damaged, false);
            if (tree) {
                assert_same_bytes(bytes_of(tree), damaged);
                accepted++;
            }
            ct_tree_free(tree);
            ct_tree_free(load_damaged(damaged, true));
        }
        ct_tree_free(original);
    }
    assert_in_range(accepted, tries / 10, tries - tries / 10);
}

static void damage_under_a_checksum_never_gives_another_tree(void **state)
{
    (void)state;
    ct_tree *original = random_tree(7, TREE_WILD, 30);
    for (ct_encoding encoding = CT_ENCODING_GZIP; encoding <= CT_ENCODING_PACKED; encoding++) {
        ct_string file = encoded_as(original, encoding);
        uint64_t random = 1;
        for (int i = 0; i < 1000; i++) {
            ct_string damaged = randomly_damaged(file, &random);
            ct_tree *tree = load_damaged(damaged, false);
            assert_true(!tree || are_same_trees(tree, original));
            ct_tree_free(tree);
            ct_tree_free(load_damaged(damaged, true));
        }
    }
    ct_tree_free(original);
}

static void write_damaged_file_that_loads(uint64_t seed, const char *path)
{
    ct_tree *original = random_tree(seed, style_for(seed), 25);
    ct_string file = bytes_of(original);
    ct_tree *tree = NULL;
    while (!tree) {
        tree = load_damaged(randomly_damaged(file, &seed), false);
    }
    save_file(tree, path);
    ct_tree_free(tree);
    ct_tree_free(original);
}

/* It may refuse the tree, but not in silence, and it must not crash. */
static void assert_handled(uint64_t seed, const char *arguments)
{
    outcome result = run("calltree %s", arguments);
    bool is_explained = result.exit_status == 1 && (*result.err || *result.out);
    if (result.exit_status != 0 && !is_explained) {
        fail_test("seed %d: calltree %s exited with %d: %s", (int)seed, arguments,
                  result.exit_status, result.err);
    }
}

static void every_command_handles_a_damaged_tree(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "info a.ct --json",
        "print a.ct --args",
        "verify a.ct",
        "convert a.ct b.ct --hide read --unit ns -o merged.ct",
        "report a.ct --by thread",
        "report a.ct b.ct --flat --format json",
        "report a.ct --format timemory",
        "diff a.ct b.ct",
        "flamegraph a.ct --base b.ct -o graph.svg",
    };
    for (uint64_t seed = 0; seed < 6; seed++) {
        write_damaged_file_that_loads(seed, "a.ct");
        write_damaged_file_that_loads(seed + 100, "b.ct");
        for (size_t i = 0; i < CT_COUNT_OF(lines); i++) {
            assert_handled(seed, lines[i]);
        }
        for (size_t i = 0; ct_format_at(i); i++) {
            if (ct_format_at(i)->can_export) {
                const char *name = ct_format_at(i)->name;
                assert_handled(seed, text_of("convert a.ct --to %s -o out.%s", name, name));
            }
        }
    }
}

/* The sum was taken on x86-64. A change to the generator or to the builder's order changes it. */
static void every_machine_writes_the_same_bytes(void **state)
{
    (void)state;
    uLong sum = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        ct_tree *tree = random_tree(seed, style_for(seed), 100);
        ct_string file = bytes_of(tree);
        sum = crc32(sum, (const Bytef *)file.data, (uInt)file.size);
        ct_tree_free(tree);
    }
    assert_int_equal(sum, 0x1f76f36c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_tree_survives_building_saving_and_loading),
        cmocka_unit_test(damage_gives_an_error_or_a_tree_that_every_accessor_handles),
        cmocka_unit_test(damage_under_a_checksum_never_gives_another_tree),
        cmocka_unit_test(every_command_handles_a_damaged_tree),
        cmocka_unit_test(every_machine_writes_the_same_bytes),
    };
    return RUN_TESTS(tests);
}
