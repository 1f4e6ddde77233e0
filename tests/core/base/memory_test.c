/* The default allocator, heaps, and the containers on them. */
#include "core/base/arena.h"
#include "core/base/array.h"
#include "core/base/buffer.h"
#include "core/base/map.h"
#include "core/base/scope.h"
#include "core/base/value.h"
#include "support/faulty_heap.h"

#include <errno.h>

static void a_block_keeps_its_content_into_and_out_of_huge_pages(void **state)
{
    (void)state;
    static const size_t sizes[] = {100, 3 << 20, 9 << 20, 2 << 20, (2 << 20) - 1, 50};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    size_t size = sizeof "content";
    char *block = ct_heap_allocate(&heap, size);
    memcpy(block, "content", size);
    for (size_t i = 0; i < CT_COUNT_OF(sizes); i++) {
        block = ct_heap_resize(&heap, block, size, sizes[i]);
        size = sizes[i];
        assert_string_equal(block, "content");
        block[size - 1] = 1;
    }
    ct_heap_release(&heap, block, size);
    assert_int_equal(ct_heap_room(&heap), SIZE_MAX);

    assert_null(ct_heap_allocate(&heap, SIZE_MAX));
    assert_int_equal(ct_heap_fail(&heap, NULL), CT_ERR_MEMORY);
}

static void a_buffer_can_fill_its_heap_to_the_limit(void **state)
{
    (void)state;
    const size_t limit = 100000;
    ct_heap heap;
    ct_heap_init(&heap, NULL, limit);
    ct_buffer buffer = {.heap = &heap};
    while (ct_buffer_append(&buffer, "ten bytes", 10)) {
    }
    assert_int_equal(buffer.size, limit);
    ct_error error;
    assert_status(ct_heap_fail(&heap, &error), CT_ERR_LIMIT, &error);
    assert_contains(error.message, "limit of 100000 bytes");
    assert_null(ct_buffer_push(&buffer, SIZE_MAX));
    ct_buffer_free(&buffer);
    assert_int_equal(ct_heap_room(&heap), limit);
}

static void *refuse(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    (void)block;
    (void)old_size;
    (void)new_size;
    errno = ENOMEM;
    return NULL;
}

static void the_allocator_cannot_change_the_programs_errno(void **state)
{
    (void)state;
    ct_heap heap;
    ct_heap_init(&heap, &(ct_allocator){.resize = refuse}, 0);
    errno = EINTR;
    assert_null(ct_heap_allocate(&heap, 1));
    assert_int_equal(errno, EINTR);
}

static ct_status fill_map(const ct_allocator *allocator, void *context)
{
    (void)context;
    const size_t count = 500;
    ct_heap heap;
    ct_heap_init(&heap, allocator, 0);
    ct_map map = {0};
    size_t added = 0;
    while (added < count && ct_map_set(&heap, &map, added % 7, (uint64_t)added << 40, added)) {
        added++;
    }
    for (size_t i = 0; i <= count; i++) {
        assert_int_equal(ct_map_get(&map, i % 7, (uint64_t)i << 40), i < added ? i : CT_MAP_ABSENT);
    }
    ct_map_free(&map);
    return added == count ? CT_OK : ct_heap_fail(&heap, NULL);
}

static void a_map_keeps_what_it_has_when_it_cannot_grow(void **state)
{
    (void)state;
    sweep_allocations(fill_map, NULL);
}

static ct_status fill_arena(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_heap heap;
    ct_heap_init(&heap, allocator, 0);
    ct_arena arena = {.heap = &heap};
    ct_string first = ct_arena_copy(&arena, ct_str("first"));
    bool has_room = first.data != NULL;
    for (size_t size = 0; has_room && size < 5 << 20; size = 3 * size + 1) {
        void *block = ct_arena_allocate(&arena, size);
        has_room = block != NULL;
        if (has_room) {
            assert_int_equal((uintptr_t)block % 8, 0);
            memset(block, 0xff, size);
            assert_string_equal(first.data, "first");
        }
    }
    ct_arena_free(&arena);
    return has_room ? CT_OK : ct_heap_fail(&heap, NULL);
}

static void blocks_of_an_arena_never_move_or_overlap(void **state)
{
    (void)state;
    sweep_allocations(fill_arena, NULL);
}

static ct_status fill_scope(const ct_allocator *allocator, void *context)
{
    (void)context;
    ct_heap heap;
    ct_heap_init(&heap, allocator, SIZE_MAX);
    ct_scope scope;
    ct_scope_open(&scope, &heap);
    CT_ARRAY(uint32_t) numbers = {0};
    CT_ARRAY(uint64_t) zeros = {0};
    for (uint32_t i = 0; i < 1000 && CT_APPEND(&scope.heap, &numbers, i); i++) {
        const uint64_t *added = CT_EXTEND(&scope.heap, &zeros, i % 3);
        assert_true(!added || i % 3 == 0 || *added == 0);
    }
    for (size_t i = 0; i < numbers.count; i++) {
        assert_int_equal(numbers.items[i], i);
    }
    ct_array_free(&zeros);
    ct_status status = ct_scope_close(&scope, NULL);
    assert_true(status != CT_OK || numbers.count == 1000);
    assert_int_equal(ct_heap_room(&heap), SIZE_MAX);
    return status;
}

static void a_scope_frees_all_and_reports_memory_that_ran_out_unnoticed(void **state)
{
    (void)state;
    sweep_allocations(fill_scope, NULL);
}

static void a_scope_keeps_its_first_failure_and_the_outer_limit(void **state)
{
    (void)state;
    ct_heap heap;
    ct_heap_init(&heap, NULL, 1000);
    ct_scope scope;
    ct_error error;
    ct_scope_open(&scope, &heap);
    assert_false(ct_scope_fail(&scope, CT_ERR_CORRUPT, 7, "first"));
    assert_false(ct_scope_check(&scope, ct_fail(ct_scope_error(&scope), CT_ERR_IO, 0, "second")));
    assert_int_equal(ct_scope_close(&scope, &error), CT_ERR_CORRUPT);
    assert_string_equal(error.message, "first");

    ct_scope_open(&scope, &heap);
    assert_null(ct_scope_allocate(&scope, 1001, 1));
    ct_scope_fail(&scope, CT_ERR_CORRUPT, 0, "a consequence");
    assert_true(ct_is_for_room(&heap, ct_scope_close(&scope, &error)));
    assert_contains(error.message, "limit of 1000 bytes");
}

static void strings_compare_by_their_bytes(void **state)
{
    (void)state;
    assert_true(ct_string_compare(ct_str("a"), ct_str("\377")) < 0);
    assert_true(ct_string_compare((ct_string){"a\0", 2}, ct_str("a")) > 0);
    assert_int_equal(ct_string_compare((ct_string){0}, ct_str("")), 0);
    assert_true(ct_string_ends_with(ct_str("a.ct"), ct_str(".ct")));
    assert_false(ct_string_ends_with(ct_str("ct"), ct_str(".ct")));

    const ct_value values[] = {ct_u64_value(1), ct_i64_value(1), ct_string_value(ct_str("1"))};
    assert_false(ct_value_equal(&values[0], &values[1]));
    assert_true(ct_value_equal(&values[2], &values[2]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_keeps_its_content_into_and_out_of_huge_pages),
        cmocka_unit_test(a_buffer_can_fill_its_heap_to_the_limit),
        cmocka_unit_test(the_allocator_cannot_change_the_programs_errno),
        cmocka_unit_test(a_map_keeps_what_it_has_when_it_cannot_grow),
        cmocka_unit_test(blocks_of_an_arena_never_move_or_overlap),
        cmocka_unit_test(a_scope_frees_all_and_reports_memory_that_ran_out_unnoticed),
        cmocka_unit_test(a_scope_keeps_its_first_failure_and_the_outer_limit),
        cmocka_unit_test(strings_compare_by_their_bytes),
    };
    return RUN_TESTS(tests);
}
