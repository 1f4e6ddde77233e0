/* Threads change neither a packed file, nor its tree, nor its errors. */
#include "core/store/packed_trees.h"
#include "support/random_tree.h"
#include "support/trees.h"

static const unsigned thread_counts[] = {2, 3, 1000};

static void any_number_of_threads_packs_and_unpacks_the_same_bytes(void **state)
{
    (void)state;
    ct_tree *trees[] = {nested_calls(3, 3000), random_tree(1, TREE_WILD, 2000)};
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_string serial = packed_in_blocks(trees[i], 5000, 1);
        for (size_t k = 0; k < CT_COUNT_OF(thread_counts); k++) {
            assert_same_bytes(packed_in_blocks(trees[i], 5000, thread_counts[k]), serial);
            assert_unpacks_to(serial, trees[i], thread_counts[k]);
        }
        ct_tree_free(trees[i]);
    }
}

static void a_tight_limit_means_fewer_workers_and_the_same_bytes(void **state)
{
    (void)state;
    ct_tree *tree = nested_calls(1, 150000);
    ct_heap heap;
    ct_heap_init(&heap, NULL, 20 << 20);
    ct_buffer packed = {.heap = &heap};
    pack_in_blocks(&tree, 1, 0, 16, &packed);
    assert_same_bytes((ct_string){(char *)packed.data, packed.size}, packed_in_blocks(tree, 0, 3));
    ct_buffer_free(&packed);
    ct_tree_free(tree);
}

static void of_several_faults_the_first_in_the_file_is_reported(void **state)
{
    (void)state;
    ct_tree *tree = nested_calls(1, 3000);
    ct_string packed = packed_in_blocks(tree, 5000, 1);
    ct_tree_free(tree);
    char *damaged = memcpy(scratch_memory(packed.size), packed.data, packed.size);
    damaged[block_offset(packed, 20) - 1] ^= 1;
    damaged[block_offset(packed, 21) - 1] ^= 1;
    ct_string cut = {damaged, block_offset(packed, 22) + 1};
    for (unsigned threads = 1; threads <= 3; threads++) {
        ct_error error = refusal_of(cut, (ct_load_options){.threads = threads, .salvage = true});
        assert_int_equal(error.status, CT_ERR_CORRUPT);
        assert_int_equal(error.offset, block_offset(packed, 19));
        assert_contains(error.message, "block 20 ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_packs_and_unpacks_the_same_bytes),
        cmocka_unit_test(a_tight_limit_means_fewer_workers_and_the_same_bytes),
        cmocka_unit_test(of_several_faults_the_first_in_the_file_is_reported),
    };
    return RUN_TESTS(tests);
}
