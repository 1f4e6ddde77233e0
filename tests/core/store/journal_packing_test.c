/* A journal hands the packer its calls with no records made, and gets the file that its tree does.
 */
#include "core/record/finish.h"
#include "core/store/packed/packed.h"
#include "core/store/packed_trees.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

#include <stdio.h>

static void add_args(ct_recorder *recorder, size_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        ct_add_arg(recorder, ct_intern(recorder, ct_str("n")), ct_u64_value(i));
    }
}

/* Calls that nest at random. Some have many args or very many children, and some never end. */
static void record_thread(ct_recorder *recorder, size_t call_count, uint64_t *random)
{
    uint64_t time = 0;
    uint64_t width = 2 + next_random(random) % 200;
    for (size_t i = 0; i < call_count; i++) {
        uint64_t choice = next_random(random);
        ct_enter(recorder, ct_intern(recorder, ct_str(choice % 3 ? "a" : "b")), 0, time++);
        add_args(recorder, choice % 97 == 0 ? 30 : choice % 5 == 0);
        if (choice % 31 == 0) {
            ct_async_span(recorder, 0, 0, time / 2, time, NULL, 0);
        }
        uint64_t turn = next_random(random) % width;
        for (size_t ends = turn == 0 ? 0 : 1 + (turn == 1); ends > 0 && ct_depth(recorder);
             ends--) {
            time += next_random(random) % 4;
            ct_leave(recorder, time);
        }
    }
}

/* The least budget sends all but the latest few ids to the scratch file. */
static ct_builder *recorded_journal(const ct_allocator *allocator, size_t call_count, uint64_t seed)
{
    ct_builder *builder = NULL;
    remove("calls.ctj");
    if (ct_builder_new(&(ct_builder_options){.allocator = allocator}, &builder, NULL) == CT_OK &&
        ct_builder_journal(builder, "calls.ctj", 1, NULL) != CT_OK) {
        ct_builder_free(builder);
        return NULL;
    }
    for (uint32_t tid = 0; builder && tid < 5; tid++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
        record_thread(recorder, tid == 2 ? call_count : 1 + (size_t)(next_random(&seed) % 9),
                      &seed);
    }
    return builder;
}

static ct_status write_recording(void *work, ct_sink *sink, ct_error *error)
{
    return ct_finisher_write(work, sink, error);
}

static ct_status pack_recording(ct_builder *builder, ct_content *write, size_t block_size,
                                ct_buffer *packed)
{
    ct_finisher work;
    ct_buffer_sink sink = ct_sink_to_buffer(packed);
    ct_packing packing = {write, &work, &(ct_save_options){.threads = 2}, packed->heap, block_size};
    ct_status status = ct_finisher_begin(&work, builder, 0, NULL);
    status = status == CT_OK ? ct_write_packed(&packing, &sink.sink, NULL) : status;
    return ct_finisher_end(&work, status, NULL);
}

static void a_journal_packs_to_the_bytes_that_its_tree_does(void **state)
{
    (void)state;
    require_program("python3");
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    for (uint64_t seed = 0; seed < 50; seed++) {
        size_t block_size = CT_NODE_HEAD_SIZE + (size_t)(seed * seed * seed);
        ct_builder *builder = recorded_journal(NULL, 1500, seed);
        ct_tree *tree = load_file("calls.ctj");
        ct_buffer packed = {.heap = &heap};
        assert_ok(pack_recording(builder, write_recording, block_size, &packed), NULL);
        ct_string file = {(const char *)packed.data, packed.size};
        assert_same_bytes(file, packed_in_blocks(tree, block_size, 1));
        assert_unpacks_to(file, tree, 1);
        if (seed % 7 == 0) {
            write_file("in.ctz", file);
            output_of("python3 '%s' in.ctz out.ct", source_path("tests/core/store/read_packed.py"));
            assert_same_bytes(read_file("out.ct"), bytes_of(tree));
        }
        ct_buffer_free(&packed);
        ct_tree_free(tree);
        ct_builder_free(builder);
    }
}

static ct_status record_and_pack(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_heap heap;
    ct_heap_init(&heap, allocator, SIZE_MAX);
    ct_buffer packed = {.heap = &heap};
    ct_builder *builder = recorded_journal(allocator, 500, 3);
    ct_status status =
        builder ? pack_recording(builder, write_recording, 1000, &packed) : CT_ERR_MEMORY;
    ct_buffer_free(&packed);
    ct_builder_free(builder);
    return status;
}

static void running_out_of_memory_on_the_way_leaks_nothing(void **state)
{
    (void)state;
    sweep_allocations(record_and_pack, NULL);
}

static ct_status cancel_after_a_while(void *total, uint64_t plain_size, ct_error *error)
{
    *(uint64_t *)total += plain_size;
    return *(uint64_t *)total < 20000 ? CT_OK : ct_fail(error, CT_ERR_CANCELLED, 0, "enough");
}

static ct_status write_until_cancelled(void *work, ct_sink *sink, ct_error *error)
{
    uint64_t total = 0;
    ct_as_call_sink(sink)->advance = cancel_after_a_while;
    ct_as_call_sink(sink)->context = &total;
    ct_status status = ct_finisher_write(work, sink, error);
    assert_in_range(total, 20000, 60000);
    return status;
}

static void a_replay_that_is_cancelled_says_so_and_is_no_damage(void **state)
{
    (void)state;
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_buffer packed = {.heap = &heap};
    ct_builder *builder = recorded_journal(NULL, 5000, 1);
    assert_int_equal(pack_recording(builder, write_until_cancelled, 0, &packed), CT_ERR_CANCELLED);
    ct_buffer_free(&packed);
    ct_builder_free(builder);
}

/* The root's callees have one of their own or none, so their ids are irregular. */
static void the_ids_of_a_million_callees_wait_in_less_room_than_the_packed_file(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    uint64_t random = 0;
    ct_enter(recorder, 0, 0, 0);
    for (size_t i = 0; i < 1000000; i++) {
        for (uint64_t depth = 1 + next_random(&random) % 2; depth > 0; depth--) {
            ct_enter(recorder, 0, 0, 0);
        }
        while (ct_depth(recorder) > 1) {
            ct_leave(recorder, 0);
        }
    }
    ct_tree *tree = finish_builder(builder);
    ct_ids children = node_with_id(ct_tree_thread(tree, 0), 1).children;

    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_spill spill;
    ct_spill_open(&spill, "out.ctz", 8 << 20, NULL, &heap);
    for (size_t i = 0; i < children.count; i++) {
        ct_id_stack_push(&spill.ids, ct_id_at(children, i));
        assert_ok(ct_id_stack_settle(&spill.ids, NULL), NULL);
    }
    assert_in_range(spill.ids.scratch.size, 1, encoded_as(tree, CT_ENCODING_PACKED).size);
    assert_in_range(heap.used, 1, 2 << 20);

    ct_buffer popped = {.heap = &heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&popped);
    assert_ok(ct_id_stack_pop(&spill.ids, children.count, &sink.sink, NULL), NULL);
    assert_int_equal(popped.size, children.count * CT_ID_SIZE);
    assert_memory_equal(popped.data, children.encoded, popped.size);
    ct_buffer_free(&popped);
    ct_spill_close(&spill);
    ct_tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_journal_packs_to_the_bytes_that_its_tree_does),
        cmocka_unit_test(running_out_of_memory_on_the_way_leaks_nothing),
        cmocka_unit_test(a_replay_that_is_cancelled_says_so_and_is_no_damage),
        cmocka_unit_test(the_ids_of_a_million_callees_wait_in_less_room_than_the_packed_file),
    };
    return RUN_TESTS(tests);
}
