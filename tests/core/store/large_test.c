/* Large inputs: gzip, pipes, mapping and the limits. With CALLTREE_HUGE in the environment it runs
 * instead the one test that needs 5 GiB of disk and 9 GiB of memory. */
#include "core/base/bytes.h"
#include "core/store/encoded.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    MIB = 1 << 20
};

static ct_error refusal_of_file(const char *path, ct_load_options options)
{
    ct_tree *tree = NULL;
    ct_error error;
    assert_int_not_equal(ct_load(path, &options, &tree, &error), CT_OK);
    return error;
}

/* ---- gzip and pipes -------------------------------------------------------------------------- */

static void gzip_is_chosen_by_name_or_option_and_found_by_content(void **state)
{
    (void)state;
    ct_tree *tree = random_tree(1, TREE_WILD, 300);
    save_file(tree, "tree.ct");
    save_file(tree, "tree.ct.gz");
    assert_ok(ct_save(tree, "asked", &(ct_save_options){.encoding = CT_ENCODING_GZIP}, NULL), NULL);
    assert_ok(ct_save(tree, "not.gz", &(ct_save_options){.encoding = CT_ENCODING_PLAIN}, NULL),
              NULL);
    output_of("gunzip -c tree.ct.gz | cmp - tree.ct && cmp asked tree.ct.gz && cmp not.gz tree.ct");
    output_of("{ head -c 5 tree.ct | gzip; tail -c +6 tree.ct | gzip -1; } >split");
    const char *const paths[] = {"asked", "not.gz", "split"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        ct_tree *loaded = load_file_with(paths[i], (ct_load_options){.map = true, .threads = 2});
        assert_true(are_same_trees(loaded, tree));
        ct_tree_free(loaded);
    }
    ct_tree_free(tree);
}

static void the_level_is_obeyed_and_impossible_options_are_refused(void **state)
{
    (void)state;
    ct_tree *tree = random_tree(1, TREE_TIDY, 300);
    ct_error error;
    assert_ok(ct_save(tree, "1.gz", &(ct_save_options){.level = 1}, &error), &error);
    assert_ok(ct_save(tree, "9.gz", &(ct_save_options){.level = 9}, &error), &error);
    assert_true(read_file("9.gz").size < read_file("1.gz").size);
    const ct_save_options impossible[] = {{.level = 10}, {.level = -1}, {.encoding = 99}};
    for (size_t i = 0; i < CT_COUNT_OF(impossible); i++) {
        assert_status(ct_save(tree, "no.gz", &impossible[i], &error), CT_ERR_ARGUMENT, &error);
    }
    output_of("test ! -e no.gz");
    ct_tree_free(tree);
}

static void gzip_of_something_else_is_refused(void **state)
{
    (void)state;
    output_of("echo '{\"json\": \"of some length\"}' | gzip >json.gz; gzip </dev/null >none.gz");
    assert_contains(refusal_of_file("json.gz", (ct_load_options){0}).message, "JSON");
    assert_contains(refusal_of_file("none.gz", (ct_load_options){0}).message, "empty");
}

static void large_trees_pass_through_pipes_plain_or_gzipped(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(20000);
    save_file(tree, "tree.ct");
    ct_tree_free(tree);
    output_of("cat tree.ct | calltree convert - --map -o a.ct.gz --threads 3");
    output_of("calltree convert tree.ct -o b.ct.gz --threads 1 && cmp a.ct.gz b.ct.gz");
    output_of("cat a.ct.gz | calltree convert - -o back.ct && cmp back.ct tree.ct");
}

/* ---- Mapping --------------------------------------------------------------------------------- */

static void a_mapped_file_does_not_count_towards_the_limit(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(20000);
    save_file(tree, "tree.ct");
    ct_load_options options = {.max_memory = MIB};
    ct_error error = refusal_of_file("tree.ct", options);
    assert_status(error.status, CT_ERR_LIMIT, &error);
    assert_contains(error.message, "1048576 bytes (max_memory)");

    options.map = true;
    ct_tree *mapped = load_file_with("tree.ct", options);
    assert_true(are_same_trees(mapped, tree));
    assert_sound(mapped);
    ct_tree_free(mapped);
    ct_tree_free(tree);
}

static void a_tree_outlives_saving_over_its_file(void **state)
{
    (void)state;
    ct_tree *original = random_tree(1, TREE_WILD, 500);
    ct_tree *small = tree_of("main:0+1");
    for (int map = 0; map <= 1; map++) {
        save_file(original, "tree.ct");
        ct_tree *loaded = load_file_with("tree.ct", (ct_load_options){.map = map});
        save_file(loaded, "tree.ct");
        assert_same_bytes(read_file("tree.ct"), bytes_of(original));
        save_file(small, "tree.ct");
        assert_true(are_same_trees(loaded, original));
        output_of("rm tree.ct");
        assert_sound(loaded);
        ct_tree_free(loaded);
    }
    ct_tree_free(small);
    ct_tree_free(original);
}

/* ---- Limits ---------------------------------------------------------------------------------- */

typedef struct bomb {
    size_t word_count;
    uint32_t words[24]; /* follow the header, and are followed by zeros */
    ct_status status;
} bomb;

/* Writes "start", and "bomb.gz" which goes on from it with 1 GiB of zeros. */
static void write_bomb(const bomb *shape)
{
    uint8_t start[16 + sizeof shape->words];
    uint8_t *at = ct_put_bytes(start, "DFTCGRP2\2\0\0\0\0\0\0\0", 16);
    for (size_t i = 0; i < shape->word_count; i++) {
        at = ct_put_u32(at, shape->words[i]);
    }
    write_file("start", (ct_string){(const char *)start, (size_t)(at - start)});
    output_of("if ! test -e zeros.gz; then head -c 1M /dev/zero | gzip >zeros.gz;"
              "  for i in 1 2 3 4 5; do cat zeros.gz zeros.gz zeros.gz zeros.gz >more.gz;"
              "  mv more.gz zeros.gz; done; fi; gzip <start | cat - zeros.gz >bomb.gz");
}

static const bomb bombs[] = {
    {2, {0, 0}, CT_ERR_CORRUPT},                                  /* the tree ends at once */
    {6, {0, 1, 0, 0, 0, 1}, CT_ERR_CORRUPT},                      /* a node with no strings */
    {1, {UINT32_MAX}, CT_ERR_LIMIT},                              /* strings */
    {2, {1, UINT32_MAX}, CT_ERR_LIMIT},                           /* the bytes of a string */
    {2, {0, UINT32_MAX}, CT_ERR_LIMIT},                           /* threads */
    {7, {1, 0, 1, 0, 0, 0, UINT32_MAX}, CT_ERR_LIMIT},            /* nodes */
    {7, {0, 1, 0, 0, 0, 0, UINT32_MAX}, CT_ERR_LIMIT},            /* roots */
    {8, {0, 1, 0, 0, 0, 0, 0, UINT32_MAX}, CT_ERR_LIMIT},         /* the sequence */
    {19, {1, 0, 1, 0, 0, 0, 1, [18] = UINT32_MAX}, CT_ERR_LIMIT}, /* children */
    {20, {1, 0, 1, 0, 0, 0, 1, [19] = UINT32_MAX}, CT_ERR_LIMIT}, /* args */
};

static void a_false_count_is_refused_before_it_costs_memory(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(bombs); i++) {
        write_bomb(&bombs[i]);
        faulty_heap heap = {0};
        ct_load_options options = {.allocator = allocator_of(&heap), .max_memory = 2000 * MIB};
        if (bombs[i].status == CT_ERR_LIMIT) {
            assert_int_equal(refusal_of_file("start", options).status, CT_ERR_TRUNCATED);
            assert_true(heap.peak_bytes < 8192);
        }
        ct_error error = refusal_of_file("bomb.gz", options);
        assert_status(error.status, bombs[i].status, &error);
        assert_contains(error.message, error.status == CT_ERR_LIMIT ? "max_memory" : "at byte");
        assert_true(heap.peak_bytes < 2 * MIB);
    }
}

/* Salvage cannot go by the counts, since the stream may end long before they are met. */
static void a_stream_stops_at_the_limit(void **state)
{
    (void)state;
    write_bomb(&bombs[5]);
    faulty_heap heap = {0};
    ct_load_options options = {allocator_of(&heap), .max_memory = 8 * MIB, .salvage = true};
    ct_error error = refusal_of_file("bomb.gz", options);
    assert_status(error.status, CT_ERR_LIMIT, &error);
    assert_contains(error.message, "8388608 bytes (max_memory)");
    assert_true(heap.peak_bytes < 9 * MIB);
}

static void a_gzipped_tree_just_inside_the_limit_loads(void **state)
{
    (void)state;
    ct_tree *tree = chain_of(20000);
    faulty_heap heap = {0};
    ct_tree_free(
        load_bytes_with(bytes_of(tree), (ct_load_options){.allocator = allocator_of(&heap)}));
    ct_load_options options = {.max_memory = heap.peak_bytes + 4096, .threads = 4};
    ct_tree_free(load_bytes_with(encoded_as(tree, CT_ENCODING_GZIP), options));
    ct_tree_free(tree);
}

static void under_ulimit_the_refusal_names_it(void **state)
{
    (void)state;
    write_bomb(&bombs[5]);
    output_of("cp start sparse.ct && truncate -s 3G sparse.ct");
    static const char *const lines[] = {
        "calltree verify sparse.ct",         "calltree verify --map sparse.ct",
        "calltree verify bomb.gz",           "calltree verify --salvage bomb.gz",
        "cat sparse.ct | calltree verify -",
    };
    for (size_t i = 0; i < CT_COUNT_OF(lines); i++) {
        outcome result = run("ulimit -v 100000; %s", lines[i]);
        assert_int_equal(result.exit_status, 1);
        assert_contains(result.err, "limit of 102400000 bytes");
        assert_contains(result.err, "ulimit -v");
    }
}

/* A sanitizer or an emulator cannot even start in a small address space. */
static bool can_run_under_ulimit(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return false;
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
    return false;
#endif
#endif
    return getenv("CALLTREE_PROGRAMS") == NULL;
}

/* ---- Past 4 GiB ------------------------------------------------------------------------------ */

enum {
    HUGE_NODES = 4200,
    HUGE_ARGS = 80000 /* a little over 1 MB a node */
};

/* One section passes 4 GiB, and a second starts beyond it. */
static ct_tree *huge_tree(void)
{
    ct_builder *builder = NULL;
    assert_ok(ct_builder_new(&(ct_builder_options){.max_memory = SIZE_MAX}, &builder, NULL), NULL);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    ct_name name = ct_intern(recorder, ct_str("call"));
    for (uint64_t node = 1; node <= HUGE_NODES; node++) {
        ct_enter(recorder, name, 0, node);
        for (size_t i = 0; i < HUGE_ARGS; i++) {
            ct_add_arg(recorder, name, ct_u64_value(node));
        }
        ct_leave(recorder, node + 1);
    }
    record_outline(builder, "@2.2.0 last:5+6");
    return finish_builder(builder);
}

static void check_huge_file(const char *path, ct_load_options options, size_t thread_count)
{
    ct_tree *tree = load_file_with(path, options);
    assert_verifies(tree);
    assert_int_equal(ct_tree_thread_count(tree), thread_count);
    for (uint64_t id = 1; id <= HUGE_NODES; id++) {
        ct_node node = node_with_id(ct_tree_thread(tree, 0), id);
        ct_arg arg;
        assert_true(ct_node_arg(&node, HUGE_ARGS - 1, &arg) && arg.value.as.u64 == id);
    }
    if (thread_count > 1) {
        assert_text(node_with_id(ct_tree_thread(tree, 1), 1).name, "last");
    }
    ct_tree_free(tree);
}

static void a_file_over_4_gib_saves_loads_and_maps(void **state)
{
    (void)state;
    ct_tree *tree = huge_tree();
    save_file(tree, "huge.ct");
    assert_ok(ct_save(tree, "huge.gz", &(ct_save_options){.level = 1, .threads = 8}, NULL), NULL);
    ct_tree_free(tree);
    struct stat file;
    assert_true(stat("huge.ct", &file) == 0 && (uint64_t)file.st_size > UINT32_MAX);

    check_huge_file("huge.ct", (ct_load_options){.max_memory = SIZE_MAX}, 2);
    check_huge_file("huge.ct", (ct_load_options){.max_memory = MIB, .map = true}, 2);
    check_huge_file("huge.gz", (ct_load_options){.max_memory = SIZE_MAX, .threads = 8}, 2);
    output_of("truncate -s -200 huge.ct");
    assert_int_equal(refusal_of_file("huge.ct", (ct_load_options){.map = true}).offset,
                     file.st_size - 200);
    check_huge_file("huge.ct",
                    (ct_load_options){.max_memory = SIZE_MAX, .map = true, .salvage = true}, 1);
}

int main(void)
{
    const struct CMUnitTest huge[] = {cmocka_unit_test(a_file_over_4_gib_saves_loads_and_maps)};
    if (getenv("CALLTREE_HUGE")) {
        return RUN_TESTS(huge);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_chosen_by_name_or_option_and_found_by_content),
        cmocka_unit_test(the_level_is_obeyed_and_impossible_options_are_refused),
        cmocka_unit_test(gzip_of_something_else_is_refused),
        cmocka_unit_test(large_trees_pass_through_pipes_plain_or_gzipped),
        cmocka_unit_test(a_mapped_file_does_not_count_towards_the_limit),
        cmocka_unit_test(a_tree_outlives_saving_over_its_file),
        cmocka_unit_test(a_false_count_is_refused_before_it_costs_memory),
        cmocka_unit_test(a_stream_stops_at_the_limit),
        cmocka_unit_test(a_gzipped_tree_just_inside_the_limit_loads),
        cmocka_unit_test(under_ulimit_the_refusal_names_it), /* last, so that it can be left out */
    };
    if (!can_run_under_ulimit()) {
        print_message("Left out: the test under ulimit -v, which this build cannot run.\n");
        return run_test_group(__FILE__, tests, CT_COUNT_OF(tests) - 1);
    }
    return RUN_TESTS(tests);
}
