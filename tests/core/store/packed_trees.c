#include "core/store/packed_trees.h"

#include "support/exercise.h"
#include "support/trees.h"

static ct_buffer new_buffer(void)
{
    ct_heap *heap = scratch_memory(sizeof *heap);
    ct_heap_init(heap, NULL, SIZE_MAX);
    return (ct_buffer){.heap = heap};
}

static ct_string keep(ct_buffer *buffer)
{
    ct_string copy = {memcpy(scratch_memory(buffer->size), buffer->data, buffer->size),
                      buffer->size};
    ct_buffer_free(buffer);
    return copy;
}

ct_string packed_in_blocks(ct_tree *tree, size_t block_size, unsigned threads)
{
    ct_buffer packed = new_buffer();
    pack_in_blocks(&tree, 1, block_size, threads, &packed);
    return keep(&packed);
}

ct_string packed_parts(ct_tree *const *trees, size_t count, size_t block_size)
{
    ct_buffer packed = new_buffer();
    pack_in_blocks(trees, count, block_size, 1, &packed);
    return keep(&packed);
}

ct_string sealed(ct_string bodies)
{
    ct_buffer packed = new_buffer();
    packed_of_bodies(bodies, &packed);
    return keep(&packed);
}

ct_string unsealed(ct_string packed)
{
    ct_buffer bodies = new_buffer();
    bodies_of_packed(packed, &bodies);
    return keep(&bodies);
}

ct_string sealed_as_old(size_t plain_size, ct_string body)
{
    ct_buffer packed = new_buffer();
    old_packed_of_body(plain_size, body, &packed);
    return keep(&packed);
}

static void record_calls(ct_recorder *recorder, size_t calls, uint64_t *random)
{
    static const char *const names[] = {"open", "read", "write", "close"};
    ct_name offset = ct_intern(recorder, ct_str("offset"));
    uint64_t time = 1750000000000000;
    size_t depth = 0;
    for (size_t i = 0; i < calls; i++) {
        uint64_t choice = next_random(random);
        ct_name name = ct_intern(recorder, ct_str(names[choice % CT_COUNT_OF(names)]));
        ct_enter(recorder, name, 0, time);
        ct_add_arg(recorder, offset, ct_u64_value(4096 * (uint64_t)i));
        for (depth++; depth > 0 && (i + 1 == calls || next_random(random) % 5 < 3); depth--) {
            time += 1000 * (next_random(random) % 4);
            ct_leave(recorder, time);
        }
    }
}

ct_tree *nested_calls(uint32_t thread_count, size_t calls_a_thread)
{
    ct_builder *builder = new_builder();
    uint64_t random = 0;
    for (uint32_t i = 0; i < thread_count; i++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){7, 100 + i, 0});
        record_calls(recorder, calls_a_thread, &random);
    }
    return finish_builder(builder);
}

ct_tree *widely_nested_calls(size_t calls, uint64_t seed)
{
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){7, 100, 0});
    ct_name offset = ct_intern(recorder, ct_str("offset"));
    uint64_t time = 0;
    size_t depth = 0;
    for (size_t i = 0; i < calls; i++) {
        ct_enter(recorder, offset, 0, time);
        ct_add_arg(recorder, offset, ct_u64_value(4096 * (uint64_t)i));
        uint64_t choice = next_random(&seed) % 32;
        size_t ends = choice == 0 ? 0 : choice == 1 ? 3 : 1;
        for (depth++; depth > 0 && (i + 1 == calls || (depth > 1 && ends-- > 0)); depth--) {
            time += 1000 * (next_random(&seed) % 4);
            ct_leave(recorder, time);
        }
    }
    return finish_builder(builder);
}

ct_packed_frame frame_at(ct_string packed, size_t index)
{
    ct_buffer list = new_buffer();
    list_frames(packed, &list);
    const ct_packed_frame *frames = (const void *)list.data;
    const ct_packed_frame *last = &frames[list.size / sizeof *frames - 1];
    ct_packed_frame frame = {CT_FRAME_INDEX, .offset = last->offset + ct_frame_size(last)};
    if (index < last->number) {
        frame = frames[index];
    }
    ct_buffer_free(&list);
    return frame;
}

size_t block_offset(ct_string packed, size_t index)
{
    return (size_t)frame_at(packed, index).offset;
}

void assert_unpacks_to(ct_string packed, const ct_tree *tree, unsigned threads)
{
    ct_tree *unpacked = load_bytes_with(packed, (ct_load_options){.threads = threads});
    assert_true(are_same_trees(unpacked, tree));
    ct_tree_free(unpacked);
}
