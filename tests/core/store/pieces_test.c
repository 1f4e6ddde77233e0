/* Reading a plain file in pieces gives what loading it gives: the same threads or the same error.
 */
#include "support/faulty_heap.h"
#include "support/faulty_io.h"
#include "support/packing.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

#include <stdio.h>

typedef struct reading {
    const char *path;
    size_t piece_size;
    ct_load_options options;
    const ct_tree *expected; /* optional */
    size_t pieces;
    size_t threads;
} reading;

static void compare_piece(void *context, const ct_tree *piece, size_t part)
{
    (void)part;
    reading *work = context;
    for (size_t i = 0; i < piece->thread_count && work->expected; i++) {
        const ct_thread *got = &piece->threads[i];
        const ct_thread *wanted = ct_tree_thread(work->expected, work->threads + i);
        assert_non_null(wanted);
        assert_int_equal(got->section.size, wanted->section.size);
        assert_memory_equal(got->section.data, wanted->section.data, got->section.size);
        assert_int_equal(got->file_offset, wanted->file_offset);
        assert_int_equal(got->metadata.count, wanted->metadata.count);
        assert_int_equal(piece->string_count, work->expected->string_count);
    }
    work->threads += piece->thread_count;
    work->pieces++;
}

static ct_status read_all(void *context, ct_error *error)
{
    reading *work = context;
    work->threads = 0;
    piece_reading how = {work->options, work->piece_size, .visit = compare_piece, .context = work};
    return read_pieces(work->path, ct_str(""), &how, error);
}

/* Threads of very different sizes, whose calls have few args or many. */
static ct_tree *uneven_tree(uint32_t thread_count, uint32_t most_calls)
{
    uint64_t seed = 1;
    ct_builder *builder = new_builder();
    for (uint32_t tid = 0; tid < thread_count; tid++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
        ct_recorder_add_metadata(recorder, "tid", ct_u64_value(tid));
        ct_name name = ct_intern(recorder, ct_str("f"));
        uint64_t calls = 1 + next_random(&seed) % (tid % 3 == 0 ? most_calls : 2);
        for (uint64_t call = 0; call < calls; call++) {
            ct_enter(recorder, name, 0, call);
            for (uint32_t arg = 0; arg < (tid % 6 == 3 ? 25U : 1U); arg++) {
                ct_add_arg(recorder, name, ct_u64_value(arg));
            }
            ct_leave(recorder, call + 1);
        }
    }
    return finish_builder(builder);
}

static void every_route_and_piece_size_gives_the_threads_of_the_file(void **state)
{
    (void)state;
    ct_tree *tree = uneven_tree(700, 60);
    save_file(tree, "a.ct");
    save_file(tree, "a.ct.gz");
    const size_t sizes[] = {1, 5000, 300000, 0};
    for (size_t i = 0; i < 3 * CT_COUNT_OF(sizes); i++) {
        reading work = {
            i % 3 == 2 ? "a.ct.gz" : "a.ct", sizes[i / 3], {.map = i % 3 == 1}, .expected = tree};
        ct_error error;
        assert_ok(read_all(&work, &error), &error);
        assert_int_equal(work.threads, 700);
        assert_true(work.piece_size == 0 || work.pieces > 3);
    }
    ct_tree_free(tree);
}

static void assert_fares_like_loading(ct_string bytes)
{
    remove("b.ct"); /* ext4 would wait for the disk to truncate it */
    write_file("b.ct", bytes);
    ct_tree *whole = NULL;
    ct_error expected;
    ct_load_memory(bytes.data, bytes.size, NULL, &whole, &expected);
    for (int map = 0; map < 2; map++) {
        reading work = {"b.ct", 64, {.map = map}, .expected = whole};
        ct_error error = {0};
        assert_int_equal(read_all(&work, &error), expected.status);
        assert_string_equal(whole ? "" : error.message, expected.message);
    }
    ct_tree_free(whole);
}

static void cuts_and_excess_and_damaged_nodes_give_the_errors_of_loading(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+9[b:1+2{k=1}] @1.2.0 c:0+5{k=\"v\"} @1.3.0 a:0+1 b:1+1");
    ct_string file = bytes_of(tree);
    char *copy = memcpy(scratch_memory(file.size + 1), file.data, file.size);
    copy[file.size] = 'x';
    for (size_t size = 0; size <= file.size + 1; size++) {
        assert_fares_like_loading((ct_string){copy, size});
    }
    for (size_t at = 0; at < file.size; at++) {
        copy[at] ^= 0x40;
        assert_fares_like_loading((ct_string){copy, file.size});
        copy[at] ^= 0x40;
    }
    ct_tree_free(tree);
}

static void a_file_far_larger_than_the_budget_is_read_within_it(void **state)
{
    (void)state;
    ct_tree *tree = uneven_tree(600, 200);
    save_file(tree, "c.ct");
    ct_heap budget;
    ct_heap_init(&budget, NULL, 500000);
    assert_true(tree->file_size > 8 * budget.limit);
    ct_allocator allocator = ct_heap_allocator(&budget);
    reading work = {"c.ct", 10000, {.allocator = &allocator}, .expected = tree};
    ct_error error;
    assert_ok(read_all(&work, &error), &error);

    budget.limit = 200000;
    assert_status(read_all(&work, &error), CT_ERR_LIMIT, &error);
    assert_contains(error.message, "the work needs more memory than the limit of 200000 bytes");
    assert_int_equal(budget.used, 0);
    ct_tree_free(tree);
}

static ct_status read_with(const ct_allocator *allocator, void *context)
{
    reading *work = context;
    work->options.allocator = allocator;
    return read_all(work, NULL);
}

static void every_failure_of_the_system_or_of_memory_is_reported(void **state)
{
    (void)state;
    ct_tree *tree = uneven_tree(5, 6);
    save_file(tree, "d.ct");
    reading work = {"d.ct", 100, .expected = tree};
    sweep_io_faults(&(io_sweep){.run = read_all, .context = &work});
    sweep_allocations(read_with, &work);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_route_and_piece_size_gives_the_threads_of_the_file),
        cmocka_unit_test(cuts_and_excess_and_damaged_nodes_give_the_errors_of_loading),
        cmocka_unit_test(a_file_far_larger_than_the_budget_is_read_within_it),
        cmocka_unit_test(every_failure_of_the_system_or_of_memory_is_reported),
    };
    return RUN_TESTS(tests);
}
