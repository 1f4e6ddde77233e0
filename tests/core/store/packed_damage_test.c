/* Packed files that are cut, damaged, forged or too large, and memory that runs out. */
#include "core/base/bytes.h"
#include "core/format/head.h"
#include "core/store/packed/layout.h"
#include "core/store/packed/packed.h"
#include "core/store/packed_trees.h"
#include "support/exercise.h"
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"
#include "support/trees.h"

#include <zlib.h>

static const ct_load_options strict = {0};

/* The same tree, in some five blocks. */
static ct_string old_file(void)
{
    return read_file(fixture_path("packed-v1-blocks.ctz"));
}

static ct_string small_file(void)
{
    ct_tree *tree = nested_calls(2, 20);
    ct_string packed = packed_in_blocks(tree, 800, 1);
    ct_tree_free(tree);
    return packed;
}

static uint8_t *copy_of(ct_string bytes)
{
    return memcpy(scratch_memory(bytes.size + 1), bytes.data, bytes.size);
}

static void assert_refused(ct_string file, ct_status status, const char *part)
{
    ct_error error = refusal_of(file, strict);
    assert_status(error.status, status, &error);
    assert_contains(error.message, part);
}

/* ---- Accidents ------------------------------------------------------------------------------- */

static void flip_every_bit(ct_string file)
{
    uint8_t *copy = copy_of(file);
    ct_string damaged = {(char *)copy, file.size};
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
        ct_error error = refusal_of(damaged, (ct_load_options){.salvage = true});
        assert_status(error.status, bit < 32 ? CT_ERR_FORMAT : CT_ERR_CORRUPT, &error);
        if (bit % 9 == 0) {
            assert_int_equal(read_pieces(NULL, damaged, &(piece_reading){0}, NULL), error.status);
        }
        copy[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void every_flipped_bit_is_found_and_never_taken_for_a_cut(void **state)
{
    (void)state;
    flip_every_bit(old_file());
    flip_every_bit(small_file());
}

/* The frames at the given places, in that order, and then those from the tenth on. */
static ct_string reordered(ct_string file, const char *order)
{
    uint8_t *copy = scratch_memory(2 * file.size);
    uint8_t *at = ct_put_bytes(copy, file.data, CT_PACKED_HEADER_SIZE);
    for (; *order != '\0'; order++) {
        size_t index = (size_t)(*order - '0');
        size_t from = block_offset(file, index);
        at = ct_put_bytes(at, file.data + from, block_offset(file, index + 1) - from);
    }
    size_t rest = block_offset(file, 10);
    at = ct_put_bytes(at, file.data + rest, file.size - rest);
    return (ct_string){(char *)copy, (size_t)(at - copy)};
}

static void a_lost_moved_or_repeated_block_and_a_tail_are_found(void **state)
{
    (void)state;
    const ct_string files[] = {old_file(), small_file()};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        ct_string file = files[i];
        assert_same_bytes(reordered(file, "0123456789"), file);
        assert_refused(reordered(file, "023456789"), CT_ERR_CORRUPT, "block 2 ");
        assert_refused(reordered(file, "0132456789"), CT_ERR_CORRUPT, "block 3 ");
        assert_refused(reordered(file, "00123456789"), CT_ERR_CORRUPT, "block 2 ");
        assert_refused((ct_string){(char *)copy_of(file), file.size + 1}, CT_ERR_CORRUPT,
                       "goes on");
    }
}

static ct_string three_parts(void)
{
    ct_tree *trees[] = {tree_of("a:0+1"), tree_of("@2.2.0 b:0+1"), tree_of("@3.3.0 c:0+5[d:1+1]")};
    ct_string file = packed_parts(trees, CT_COUNT_OF(trees), 0);
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        ct_tree_free(trees[i]);
    }
    return file;
}

static void a_lost_or_moved_part_is_found(void **state)
{
    (void)state;
    ct_string file = three_parts();
    assert_same_bytes(reordered(file, "012345678"), file);
    assert_refused(reordered(file, "012678"), CT_ERR_CORRUPT, "not the index of this file");
    assert_refused(reordered(file, "345012678"), CT_ERR_CORRUPT, "not the one in the index");
}

static void a_cut_at_any_byte_is_reported_with_its_place(void **state)
{
    (void)state;
    const ct_string files[] = {old_file(), small_file(), three_parts()};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        for (size_t size = 1; size < files[i].size; size++) {
            ct_string cut = {files[i].data, size};
            ct_error error = refusal_of(cut, strict);
            assert_status(error.status, CT_ERR_TRUNCATED, &error);
            assert_int_equal(error.offset, size);
            assert_int_equal(read_pieces(NULL, cut, &(piece_reading){0}, &error), CT_ERR_TRUNCATED);
            assert_int_equal(error.offset, size);
        }
    }
}

static ct_tree *salvaged(ct_string file, size_t size, const char *warning)
{
    heard warnings = {0};
    ct_load_options options = {.salvage = true, .warnings = listen_with(&warnings)};
    ct_tree *tree = load_bytes_with((ct_string){file.data, size}, options);
    assert_int_equal(warnings.count, 1);
    assert_contains(warnings.text, warning);
    return tree;
}

/* The heads differ, since each salvaged tree says where its own file was cut. */
static void assert_same_threads(const ct_tree *tree, const ct_tree *expected)
{
    assert_int_equal(tree->string_count, expected->string_count);
    assert_int_equal(tree->thread_count, expected->thread_count);
    for (size_t i = 0; i < tree->thread_count; i++) {
        ct_range section = expected->threads[i].section;
        assert_int_equal(tree->threads[i].section.size, section.size);
        assert_memory_equal(tree->threads[i].section.data, section.data, section.size);
    }
}

/* `implied` is how much of the plain file no block holds. Returns the nodes before the last cut. */
static size_t salvage_every_cut(ct_string file, size_t implied)
{
    ct_tree *whole = load_bytes(file);
    ct_string plain = {bytes_of(whole).data, implied};
    size_t kept = 0;
    for (size_t block = 0; frame_at(file, block).kind != CT_FRAME_INDEX; block++) {
        ct_string known = {plain.data, ct_size_max(plain.size, CT_HEADER_SIZE)};
        ct_tree *expected = load_bytes_with(known, (ct_load_options){.salvage = true});
        size_t end = block_offset(file, block + 1);
        for (size_t size = block_offset(file, block); size < end; size++) {
            const char *place = text_of("at byte %zu, in block %zu;", size, block + 1);
            ct_tree *tree = salvaged(file, size, place);
            assert_same_threads(tree, expected);
            assert_non_null(ct_metadata_find(tree->metadata, "lacks.salvaged"));
            ct_tree_free(tree);
        }
        assert_verifies(expected);
        kept = total_nodes(expected);
        ct_tree_free(expected);
        plain.size += frame_at(file, block).plain_size;
    }
    ct_tree_free(whole);
    return kept;
}

static void salvage_keeps_exactly_the_blocks_before_a_cut(void **state)
{
    (void)state;
    assert_in_range(salvage_every_cut(old_file(), CT_HEADER_SIZE), 30, 40);
    assert_int_equal(salvage_every_cut(small_file(), 0), 40);
}

static void salvage_merges_the_parts_before_a_cut_and_needs_no_index(void **state)
{
    (void)state;
    static const char *const two = "a:0+1 @2.2.0 b:0+1";
    static const char *const three = "a:0+1 @2.2.0 b:0+1 @3.3.0 c:0+5[d:1+1]";
    ct_string file = three_parts();
    size_t third_nodes_end = block_offset(file, 8);
    for (size_t size = block_offset(file, 5); size < file.size; size++) {
        ct_tree *tree = salvaged(file, size, text_of("cut short at byte %zu", size));
        assert_string_equal(outline_of(tree), size < third_nodes_end ? two : three);
        ct_tree_free(tree);
    }
    ct_tree_free(salvaged(file, third_nodes_end - 1, "earlier parts are kept"));
}

/* ---- Forgeries, whose checksums are right ---------------------------------------------------- */

/* Sets a u32 in the header or the first label of version 1, and mends the checks. */
static ct_string forged(ct_string file, size_t offset, uint32_t value)
{
    uint8_t *copy = copy_of(file);
    ct_put_u32(copy + offset, value);
    uLong check = crc32(0, copy, 16);
    ct_put_u32(copy + 16, (uint32_t)check);
    for (size_t i = 0; block_offset(file, i) < file.size; i++) {
        uint8_t *label = copy + block_offset(file, i);
        check = crc32(check, label, 16);
        ct_put_u32(label + 16, (uint32_t)check);
    }
    return (ct_string){(char *)copy, file.size};
}

static void a_later_version_and_impossible_sizes_are_refused_by_name(void **state)
{
    (void)state;
    ct_string file = old_file();
    assert_refused(forged(file, 4, 3), CT_ERR_VERSION, "version 3");
    assert_refused(forged(file, 8, 100), CT_ERR_CORRUPT, "past the size that the header gives");
    assert_refused(forged(file, 20, 0), CT_ERR_CORRUPT, "limits");
    assert_refused(forged(file, 20, CT_BLOCK_MOST_PLAIN_SIZE + 1), CT_ERR_CORRUPT, "limits");
    assert_refused(forged(file, 24, 5000), CT_ERR_CORRUPT, "limits");
    assert_refused(forged(file, 28, 5000), CT_ERR_CORRUPT, "limits");
    assert_refused(forged(file, 24, 10), CT_ERR_CORRUPT, "does not inflate");
    assert_refused(forged(file, 24, 2000), CT_ERR_CORRUPT, "does not inflate");
}

/* A file of one block. Its items and counts have a byte each, and its other columns are empty. */
typedef struct made_block {
    const char *fault; /* NULL for one that loads */
    size_t plain_size;
    ct_string items;
    ct_string counts;
    ct_string shapes;
    ct_string text;
    uint8_t coding;
    uint8_t missing_columns;
} made_block;

static ct_string file_of(const made_block *block)
{
    uint8_t body[256] = {0};
    size_t count = CT_FIXED_COLUMN_COUNT - (size_t)block->missing_columns;
    uint8_t *at = ct_put_integer(body, count, 1);
    for (size_t i = 0; i < count; i++) {
        at = ct_put_integer(ct_put_integer(at, block->coding, 1), 1, 1);
    }
    at[CT_COLUMN_ITEMS] = (uint8_t)block->items.size;
    at[CT_COLUMN_COUNTS] = (uint8_t)block->counts.size;
    at += count;
    const ct_string parts[] = {block->shapes, block->items, block->counts, block->text};
    for (size_t i = 0; i < CT_COUNT_OF(parts); i++) {
        at = ct_put_bytes(at, parts[i].data, parts[i].size);
    }
    return sealed_as_old(block->plain_size, (ct_string){(char *)body, (size_t)(at - body)});
}

static void each_fault_in_a_body_is_named(void **state)
{
    (void)state;
    const ct_string none = {"", 0};
    const ct_string zero = {"", 1};
    const ct_string zeros = {"\0\0\0\0\0\0\0\0", 8};
    const made_block blocks[] = {
        {NULL, 8, zero, {"\10", 1}, zero, zeros, 0, 0},
        {"too few or too many columns", 8, zero, {"\10", 1}, zero, zeros, 0, 1},
        {"unknown coding", 8, zero, {"\10", 1}, zero, zeros, 3, 0},
        {"tables overrun", 8, none, none, none, none, 0, 0},
        {"column that is not there", 99, none, none, {"\1\0\0\16\0\0\0", 7}, none, 0, 0},
        {"unknown arg type", 99, none, none, {"\1\0\0\0\0\0\1\0\5\0", 10}, none, 0, 0},
        {"more shapes than it could use", 51, none, none, {"\1\0\0\0\0\0\0", 7}, none, 0, 0},
        {"shape that is not there", 99, {"\6", 1}, none, zero, none, 0, 0},
        {"missing or empty", 8, zero, zero, zero, zeros, 0, 0},
        {"missing or empty", 9, zero, {"\10", 1}, zero, zeros, 0, 0},
        {"text runs out", 9, zero, {"\11", 1}, zero, zeros, 0, 0},
        {"text runs out", 9, {"\1", 1}, {"\1", 1}, zero, {"abc", 3}, 0, 0},
        {"more bytes than its frame header says", 7, zero, {"\10", 1}, zero, zeros, 0, 0},
        {"more bytes than its frame header says", 7, {"\1", 1}, {"\2", 1}, zero, zeros, 0, 0},
        {"more bytes than its frame header says", 7, {"\2", 1}, {"\1", 1}, zero, none, 0, 0},
        {"more bytes than its frame header says", 15, {"\3", 1}, none, zero, none, 0, 0},
        {"more bytes than its frame header says", 3, {"\4", 1}, none, zero, none, 0, 0},
        {"more bytes than its frame header says", 3, {"\5", 1}, none, zero, none, 0, 0},
        {"more or fewer values", 7, zero, {"\7", 1}, zero, zeros, 0, 0},
        {"more or fewer values", 8, {"\2", 1}, {"\1", 1}, zero, none, 0, 0},
        {"more or fewer values", 8, zero, {"\10\1", 2}, zero, zeros, 0, 0},
        {"holds no valid tree", 4, {"\4", 1}, none, zero, none, 0, 0},
    };
    for (const made_block *block = blocks; block < blocks + CT_COUNT_OF(blocks); block++) {
        if (block->fault) {
            assert_refused(file_of(block), CT_ERR_CORRUPT, block->fault);
        } else {
            ct_tree_free(load_bytes(file_of(block)));
        }
    }
}

/* Sets a number in the label of the frame that has `skipped` before it. */
static ct_string relabelled(ct_string file, size_t skipped, size_t field, uint16_t value)
{
    const size_t numbers_size = 8 * sizeof value;
    ct_string bodies = unsealed(file);
    uint8_t *copy = copy_of(bodies);
    uint8_t *at = copy;
    for (size_t i = 0; i < skipped; i++) {
        ct_packed_frame frame = frame_at(file, i);
        at += numbers_size + frame.streams[0].size + frame.streams[1].size;
    }
    ct_put_integer(at + field * sizeof value, value, sizeof value);
    return sealed((ct_string){(char *)copy, bodies.size});
}

static void labels_that_contradict_their_part_are_refused(void **state)
{
    (void)state;
    enum {
        KIND = 0,
        THREADS = 2
    };
    ct_string file = three_parts();
    ct_tree_free(load_bytes(relabelled(file, 1, KIND, CT_FRAME_NODES)));
    assert_refused(relabelled(file, 0, KIND, CT_FRAME_NODES), CT_ERR_CORRUPT, "cannot stand there");
    assert_refused(relabelled(file, 1, THREADS, 0), CT_ERR_CORRUPT, "cannot stand there");
    assert_refused(relabelled(file, 1, THREADS, 2), CT_ERR_CORRUPT, "does not list the threads");
    assert_refused(relabelled(file, 2, THREADS, 2), CT_ERR_CORRUPT, "does not list the threads");
}

/* ---- Limits and memory ----------------------------------------------------------------------- */

static void a_small_file_cannot_unpack_past_the_memory_limit(void **state)
{
    (void)state;
    ct_tree *chain = chain_of(100000);
    const ct_string bombs[] = {read_file(fixture_path("packed-v1-chain.ctz")),
                               packed_in_blocks(chain, 1 << 16, 1)};
    ct_tree_free(chain);
    for (size_t i = 0; i < 2 * CT_COUNT_OF(bombs); i++) {
        faulty_heap heap = {0};
        ct_load_options options = {allocator_of(&heap), .max_memory = 2 << 20, .salvage = i % 2};
        ct_error error = refusal_of(bombs[i / 2], options);
        assert_status(error.status, CT_ERR_LIMIT, &error);
        assert_contains(error.message, "max_memory");
        assert_in_range(heap.peak_bytes, 1, 32 << 10);
    }
}

static void a_header_that_claims_a_gigabyte_costs_no_memory(void **state)
{
    (void)state;
    ct_string file = old_file();
    ct_string claim = {forged(file, 8, 1 << 30).data, block_offset(file, 1)};
    faulty_heap heap = {0};
    ct_load_options options = {.allocator = allocator_of(&heap), .max_memory = SIZE_MAX};
    assert_int_equal(refusal_of(claim, options).status, CT_ERR_TRUNCATED);
    assert_in_range(heap.peak_bytes, 1, 100000);
}

static ct_status pack_and_unpack(const ct_allocator *allocator, void *tree)
{
    ct_heap heap;
    ct_heap_init(&heap, allocator, SIZE_MAX);
    ct_buffer packed = {.heap = &heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&packed);
    ct_save_options two = {.threads = 2};
    ct_packing packing = {write_plain_file, tree, &two, &heap, 2000};
    ct_status status = ct_write_packed(&packing, &sink.sink, NULL);
    for (size_t cut = 0; cut <= 1 && status == CT_OK; cut++) {
        ct_tree *unpacked = NULL;
        ct_load_options options = {.allocator = allocator, .threads = 2, .salvage = true};
        status = ct_load_memory(packed.data, packed.size >> cut, &options, &unpacked, NULL);
        assert_true(status != CT_OK || cut || total_nodes(unpacked) == total_nodes(tree));
        ct_tree_free(unpacked);
    }
    ct_buffer_free(&packed);
    return status;
}

static ct_status load_parts(const ct_allocator *allocator, void *file)
{
    const ct_string *bytes = file;
    ct_tree *tree = NULL;
    ct_load_options options = {.allocator = allocator, .salvage = true};
    ct_status status = ct_load_memory(bytes->data, bytes->size, &options, &tree, NULL);
    ct_tree_free(tree);
    return status;
}

static void running_out_of_memory_in_any_block_leaks_nothing(void **state)
{
    (void)state;
    ct_tree *trees[] = {nested_calls(2, 30), random_tree(3, TREE_WILD, 20)};
    for (size_t i = 0; i < CT_COUNT_OF(trees); i++) {
        sweep_allocations(pack_and_unpack, trees[i]);
        ct_tree_free(trees[i]);
    }
    ct_string parts = three_parts();
    parts.size = block_offset(parts, 8);
    sweep_allocations(load_parts, &parts);
}

static void a_tail_of_zeros_is_salvaged_as_a_cut_is(void **state)
{
    (void)state;
    const ct_string files[] = {old_file(), small_file(), three_parts()};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        uint8_t *zeroed = copy_of(files[i]);
        for (size_t size = files[i].size; size-- > CT_PACKED_HEADER_SIZE;) {
            if (zeroed[size] == 0) {
                continue;
            }
            zeroed[size] = 0;
            ct_string file = {(char *)zeroed, files[i].size};
            ct_tree *tree = salvaged(file, file.size, "cut short by zeros");
            ct_tree *expected = salvaged(files[i], size, "cut short");
            assert_same_threads(tree, expected);
            ct_tree_free(expected);
            ct_tree_free(tree);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flipped_bit_is_found_and_never_taken_for_a_cut),
        cmocka_unit_test(a_lost_moved_or_repeated_block_and_a_tail_are_found),
        cmocka_unit_test(a_lost_or_moved_part_is_found),
        cmocka_unit_test(a_cut_at_any_byte_is_reported_with_its_place),
        cmocka_unit_test(salvage_keeps_exactly_the_blocks_before_a_cut),
        cmocka_unit_test(salvage_merges_the_parts_before_a_cut_and_needs_no_index),
        cmocka_unit_test(a_later_version_and_impossible_sizes_are_refused_by_name),
        cmocka_unit_test(each_fault_in_a_body_is_named),
        cmocka_unit_test(labels_that_contradict_their_part_are_refused),
        cmocka_unit_test(a_small_file_cannot_unpack_past_the_memory_limit),
        cmocka_unit_test(a_header_that_claims_a_gigabyte_costs_no_memory),
        cmocka_unit_test(running_out_of_memory_in_any_block_leaks_nothing),
        cmocka_unit_test(a_tail_of_zeros_is_salvaged_as_a_cut_is),
    };
    return RUN_TESTS(tests);
}
