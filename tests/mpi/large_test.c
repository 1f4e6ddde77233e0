/* Sizes that MPI's int counts cannot hold. Opt in with -DCALLTREE_MPI_LARGE_TEST=ON. */
#include "mpi/job.h"
#include "mpi/ranks.h"
#include "support/trees.h"

#include <sys/stat.h>

enum {
    LARGE_RANK = 1,
    CALLS = 10000000,
    ARGS = 14
};

static uint64_t calls_of(int rank)
{
    return rank == LARGE_RANK ? CALLS : 10;
}

static ct_tree *own_tree(void)
{
    ct_builder *builder = new_builder();
    ct_thread_key key = {.pid = (uint32_t)own_rank()};
    ct_recorder *recorder = ct_builder_recorder(builder, key);
    ct_name name = ct_intern(recorder, ct_str(text_of("f%d", own_rank())));
    for (uint64_t time = 0; time < calls_of(own_rank()); time++) {
        ct_enter(recorder, name, 0, time);
        for (int i = 0; i < ARGS; i++) {
            ct_add_arg(recorder, name, ct_u64_value(time));
        }
        ct_leave(recorder, time + 1);
    }
    return finish_builder(builder);
}

static void assert_holds_own_calls(const ct_thread *thread)
{
    const char *name = text_of("f%d", own_rank());
    assert_int_equal(ct_thread_node_count(thread), calls_of(own_rank()));
    ct_node node;
    for (size_t i = 0; ct_thread_node(thread, i, &node); i++) {
        ct_arg arg;
        assert_true(ct_node_arg(&node, ARGS - 1, &arg));
        assert_text(node.name, name);
        assert_text(arg.key, name);
        assert_true(node.start == i && arg.value.as.u64 == i);
        assert_int_equal(ct_id_at(ct_thread_sequence(thread), i), node.id);
    }
}

static void one_rank_saves_a_thread_of_more_than_2_gib_and_the_next_writes_past_it(void **state)
{
    (void)state;
    ct_error error;
    ct_tree *tree = own_tree();
    assert_ok(ct_mpi_save(MPI_COMM_WORLD, tree, "all.ct", NULL, &error), &error);
    ct_tree_free(tree);

    struct stat file;
    assert_int_equal(stat("all.ct", &file), 0);
    assert_true(file.st_size > (off_t)INT32_MAX + (1 << 20));
    assert_ok(ct_load("all.ct", &(ct_load_options){.map = true}, &tree, &error), &error);
    assert_holds_own_calls(ct_tree_thread(tree, (size_t)own_rank()));
    ct_tree_free(tree);
}

static void a_message_of_more_than_2_gib_arrives_whole(void **state)
{
    (void)state;
    const size_t count = ((size_t)1 << 28) + 5;
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    CT_ARRAY(uint64_t) numbers = {0};
    ct_communicator comm;
    assert_ok(ct_comm_open(&comm, MPI_COMM_WORLD, &heap, NULL), NULL);
    if (own_rank() == LARGE_RANK) {
        for (uint64_t i = 0; i < count; i++) {
            assert_true(CT_APPEND(&heap, &numbers, i));
        }
        ct_comm_offer(&comm, 0, numbers.items, count, sizeof(uint64_t));
    } else if (own_rank() == 0) {
        assert_int_equal(ct_comm_accept(&comm, LARGE_RANK, &numbers, sizeof(uint64_t)), count);
        for (size_t i = 0; i < count; i++) {
            assert_true(numbers.items[i] == i);
        }
    }
    assert_ok(ct_comm_close(&comm, NULL), NULL);
    ct_array_free(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(one_rank_saves_a_thread_of_more_than_2_gib_and_the_next_writes_past_it),
        job_test(a_message_of_more_than_2_gib_arrives_whole),
    };
    return RUN_JOB(tests);
}
