/* A collective save gives the bytes of a serial merge. */
#include "core/format/metadata.h"
#include "core/format/process.h"
#include "mpi/job.h"
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/analyze.h>
#include <stdlib.h>
#include <unistd.h>

/* Gives any rank's tree, so that rank 0 can make them all again. */
typedef ct_tree *tree_maker(int rank);

static void assert_holds_merge(const char *path, tree_maker *make, const ct_merge_options *options)
{
    size_t count = (size_t)last_rank() + 1;
    ct_tree **trees = scratch_memory(count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        trees[i] = make((int)i);
    }
    ct_tree *merged = NULL;
    ct_error error;
    assert_ok(ct_merge((const ct_tree *const *)trees, count, options, &merged, &error), &error);
    assert_same_bytes(read_file(path), bytes_of(merged));
    assert_int_equal(temporary_file_count(), 0);
    ct_tree_free(merged);
    for (size_t i = 0; i < count; i++) {
        ct_tree_free(trees[i]);
    }
}

static void save_together(tree_maker *make, const char *path, const ct_mpi_save_options *options)
{
    ct_tree *tree = make(own_rank());
    ct_error error = {.status = CT_ERR_IO};
    assert_ok(ct_mpi_save(MPI_COMM_WORLD, tree, path, options, &error), &error);
    assert_int_equal(error.status, CT_OK);
    assert_int_equal(access(path, R_OK), 0);
    ct_tree_free(tree);
}

static void assert_saves_as_merge(tree_maker *make)
{
    save_together(make, "all.ct", NULL);
    if (own_rank() == 0) {
        assert_holds_merge("all.ct", make, NULL);
    }
    meet();
}

static void assert_saved_outline(const char *outline)
{
    ct_tree *tree = load_file("all.ct");
    assert_contains(outline_of(tree), outline);
    assert_verifies(tree);
    ct_tree_free(tree);
}

/* The keys fall as the ranks rise, and interleave. */
static ct_tree *small_tree(int rank)
{
    return tree_of(text_of("@%d.1.0 main:0+90[read%d:%d+5{path=\"f%d\",size=8}] @%d.1.0 idle:0+1",
                           20 - rank, rank, rank, rank / 2, 40 - rank));
}

static void the_ranks_share_one_table_and_sections_stand_in_the_order_of_keys(void **state)
{
    (void)state;
    assert_saves_as_merge(small_tree);
    int last = last_rank();
    assert_saved_outline(text_of("@%d.1.0 main:0+90[read%d:%d+5{path=\"f%d\",size=8}]", 20 - last,
                                 last, last, last / 2));
}

static uint64_t round_seed;

static ct_tree *wild_tree(int rank)
{
    tree_model model = random_model(100 * round_seed + (uint64_t)rank, round_seed % 3, 200);
    model.metadata.count = round_seed % 2 ? 0 : model.metadata.count;
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_builder_add_metadata(builder, CT_KEY_SCALE, ct_u64_value(0));
    ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(-7));
    record_model(builder, &model);
    return finish_builder(builder);
}

static void random_trees_of_any_bytes_and_links_give_the_serial_merge(void **state)
{
    (void)state;
    for (round_seed = 0; round_seed < 6; round_seed++) {
        assert_saves_as_merge(wild_tree);
    }
}

/* Each rank shares half of its strings with the next. The last of all could pass for metadata. */
static ct_tree *many_strings(int rank)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){.pid = (uint32_t)rank});
    for (int i = 0; i < 2000; i++) {
        ct_enter(recorder, ct_intern(recorder, ct_str(text_of("%d", 1000 * rank + i * 7 % 2000))),
                 0, 0);
        ct_leave(recorder, 0);
    }
    if (rank == last_rank()) {
        ct_intern(recorder, ct_empty_metadata());
    }
    return finish_builder(builder);
}

static void strings_stand_once_in_order_of_first_sight(void **state)
{
    (void)state;
    assert_saves_as_merge(many_strings);
}

static ct_tree *no_calls(int rank)
{
    (void)rank;
    return finish_builder(new_builder());
}

static ct_tree *calls_on_odd_ranks(int rank)
{
    return rank % 2 ? small_tree(rank) : no_calls(rank);
}

/* The builder never writes a thread with no nodes, but a file may have one. */
static ct_tree *empty_thread_at_the_end(int rank)
{
    ct_tree *tree = small_tree(rank);
    ct_string bytes = bytes_of(tree);
    uint8_t *longer = scratch_memory(bytes.size + CT_SECTION_LEAST_SIZE);
    memcpy(longer, bytes.data, bytes.size);
    ct_put_u32(longer + tree->head.size - CT_COUNT_SIZE, tree->thread_count + 1);
    ct_tree_free(tree);
    return load_bytes((ct_string){(const char *)longer, bytes.size + CT_SECTION_LEAST_SIZE});
}

static void ranks_and_threads_may_have_no_calls(void **state)
{
    (void)state;
    assert_saves_as_merge(calls_on_odd_ranks);
    assert_saves_as_merge(empty_thread_at_the_end);
    assert_saves_as_merge(no_calls);
}

static ct_tree *same_keys(int rank)
{
    ct_builder *builder = new_builder();
    record_outline(builder, text_of("@7.1.0 a:0+%d @7.2.0 b:0+1", rank));
    ct_recorder_add_metadata(ct_builder_recorder(builder, (ct_thread_key){7, 2, 0}),
                             CT_KEY_THREAD_NAME, ct_string_value(ct_str(text_of("w%d", rank))));
    return finish_builder(builder);
}

static void repeated_thread_keys_move_to_hosts_of_their_own(void **state)
{
    (void)state;
    assert_saves_as_merge(same_keys);
    assert_saved_outline(text_of("@7.1.%d a:0+%d @7.2.0", last_rank(), last_rank()));
}

static ct_tree *own_unit(int rank)
{
    static const char *const units[] = {"ns", "us", "ms"};
    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(units[rank % 3])));
    ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(-rank));
    ct_builder_add_metadata(builder, "rank", ct_i64_value(rank));
    record_outline(builder, text_of("@%d.1.0 a:1+1500[b:2+3]", rank));
    return finish_builder(builder);
}

static void units_and_origins_are_reconciled(void **state)
{
    (void)state;
    assert_saves_as_merge(own_unit);
}

static void rank_0_chooses_the_unit_and_hears_of_rounding(void **state)
{
    (void)state;
    heard warnings;
    ct_mpi_save_options options = {own_rank() ? "s" : "us", true, listen_with(&warnings)};
    save_together(own_unit, "all.ct", &options);
    assert_string_equal(warnings.text, own_rank() ? "" : "times were rounded to whole us\n");
    if (own_rank() == 0) {
        assert_holds_merge("all.ct", own_unit, &(ct_merge_options){.unit = "us", .rounds = true});
    }
}

/* Many pieces of nodes, lists that pass a piece, and one node that does. */
static ct_tree *large_on_last_rank(int rank)
{
    enum {
        CALLS = 140000
    };
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){.pid = 99});
    ct_name name = ct_intern(recorder, ct_str(text_of("f%d", rank)));
    ct_enter(recorder, name, 0, 0);
    for (uint64_t time = 0; rank == last_rank() && time < CALLS; time++) {
        ct_enter(recorder, name, name, time);
        ct_leave(recorder, time + 1);
    }
    ct_leave(recorder, CALLS);
    return finish_builder(builder);
}

static void a_section_of_many_pieces_arrives_whole(void **state)
{
    (void)state;
    assert_saves_as_merge(large_on_last_rank);
}

static void no_rank_needs_memory_for_nodes(void **state)
{
    (void)state;
    faulty_heap heap = {0};
    ct_tree *chain = chain_of(own_rank() == last_rank() ? 200000 : 1);
    ct_string bytes = bytes_of(chain);
    ct_load_options options = {.allocator = allocator_of(&heap), .borrow = true};
    ct_tree *tree = NULL;
    assert_ok(ct_load_memory(bytes.data, bytes.size, &options, &tree, NULL), NULL);
    size_t before = heap.live_bytes;
    heap.peak_bytes = before;
    assert_ok(ct_mpi_save(MPI_COMM_WORLD, tree, "all.ct", NULL, NULL), NULL);
    assert_true(own_rank() != last_rank() || bytes.size > 10 << 20);
    assert_in_range(heap.peak_bytes - before, 1, own_rank() == last_rank() ? 3 << 20 : 64 << 10);
    ct_tree_free(tree);
    ct_tree_free(chain);
}

static void a_link_is_followed_and_a_longer_file_replaced_with_its_permissions(void **state)
{
    (void)state;
    if (own_rank() == 0) {
        output_of("mkdir 12:30 && head -c 99999 /dev/zero >12:30/old && chmod 640 12:30/old && "
                  "ln -s 12:30/old link.ct");
    }
    save_together(small_tree, "link.ct", NULL);
    if (own_rank() == 0) {
        assert_holds_merge("12:30/old", small_tree, NULL);
        assert_string_equal(output_of("test -L link.ct && ls -A 12:30 && stat -c %%a 12:30/old"),
                            "old\n640\n");
    }
}

static void a_part_of_the_job_saves_alone_and_the_callers_messages_are_left_alone(void **state)
{
    (void)state;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, 0, &half);
    int rank = own_rank() / 2;
    int received = -1;
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);

    const char *path = own_rank() % 2 ? "odd.ct" : "even.ct";
    ct_tree *tree = small_tree(own_rank());
    ct_status status = ct_mpi_save(half, tree, path, NULL, NULL);
    ct_tree_free(tree);

    MPI_Send(&rank, 1, MPI_INT, rank, 0, half);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_ok(status, NULL);
    assert_int_equal(received, rank);
    tree = load_file(path);
    assert_int_equal(ct_tree_thread_count(tree), 2 * ((last_rank() + 2 - own_rank() % 2) / 2));
    ct_tree_free(tree);
    MPI_Comm_free(&half);
}

static void the_reference_keeps_every_call(void **state)
{
    (void)state;
    unsetenv("CMOCKA_TEST_ABORT"); /* it would take a skip for a failure */
    reference_program();
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    save_together(empty_thread_at_the_end, "all.ct", NULL);
    if (own_rank() == 0) {
        ct_tree *tree = load_file("all.ct");
        assert_int_equal(ct_tree_thread_count(tree), 2 * (last_rank() + 1));
        assert_reference_keeps(tree);
        ct_tree_free(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(the_ranks_share_one_table_and_sections_stand_in_the_order_of_keys),
        job_test(random_trees_of_any_bytes_and_links_give_the_serial_merge),
        job_test(strings_stand_once_in_order_of_first_sight),
        job_test(ranks_and_threads_may_have_no_calls),
        job_test(repeated_thread_keys_move_to_hosts_of_their_own),
        job_test(units_and_origins_are_reconciled),
        job_test(rank_0_chooses_the_unit_and_hears_of_rounding),
        job_test(a_section_of_many_pieces_arrives_whole),
        job_test(no_rank_needs_memory_for_nodes),
        job_test(a_link_is_followed_and_a_longer_file_replaced_with_its_permissions),
        job_test(a_part_of_the_job_saves_alone_and_the_callers_messages_are_left_alone),
        job_test(the_reference_keeps_every_call),
    };
    return RUN_JOB(tests);
}
