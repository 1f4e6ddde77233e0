/* Loading any bytes: copied, borrowed, as a stream and in pieces, strictly and with salvage. */
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/store/store.h"
#include "fuzz/fuzz.h"
#include "support/packing.h"
#include "support/random_tree.h"

static fuzz_result load_as_stream(const uint8_t *data, size_t size)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_input input = {.heap = &heap};
    uint8_t head[CT_HEADER_SIZE];
    ct_load_options options = {.max_memory = FUZZ_MAX_MEMORY};
    fuzz_result result = {0};
    ct_string bytes = {(const char *)data, size};
    result.status = ct_input_open(&input, NULL, bytes, head, sizeof head, &result.error);
    input.bytes = NULL;
    input.size = CT_UNKNOWN_SIZE;
    if (result.status == CT_OK) {
        result.status = ct_load_input(&input, &options, &result.tree, &result.error);
    }
    ct_input_close(&input);
    return result;
}

typedef struct comparison {
    const ct_tree *whole;
    size_t position;
} comparison;

/* Every piece must be the next threads of `whole`, if there is one. */
static void compare_piece(void *context, const ct_tree *piece, size_t part)
{
    (void)part;
    comparison *seen = context;
    for (size_t i = 0; seen->whole && i < piece->thread_count; i++) {
        ct_range got = piece->threads[i].section;
        ct_range wanted = seen->whole->threads[seen->position++].section;
        fuzz_require(got.size == wanted.size && memcmp(got.data, wanted.data, got.size) == 0,
                     "a piece has the file's threads");
    }
}

static void check_pieces(const uint8_t *data, size_t size, const ct_tree *whole)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, FUZZ_MAX_MEMORY);
    ct_allocator allocator = ct_heap_allocator(&heap);
    ct_input input = {.heap = &heap};
    uint8_t head[CT_HEADER_SIZE];
    ct_input_open(&input, NULL, (ct_string){(const char *)data, size}, head, sizeof head, NULL);
    if (size % 3 == 0) {
        input.bytes = NULL;
        input.size = CT_UNKNOWN_SIZE;
    }
    ct_load_options options = {.allocator = &allocator, .borrow = size % 3 == 1};
    comparison seen = {whole, 0};
    piece_reading how = {options, 1 + size % 200, .visit = compare_piece, .context = &seen};
    ct_status status = read_pieces_of(&input, &how, NULL);
    fuzz_require(status != CT_OK || (whole && seen.position == whole->thread_count),
                 "pieces hide no damage and no thread");
    bool uses_the_entry = whole && whole->string_count == whole->stored_strings &&
                          whole->string_count > 0 &&
                          ct_looks_like_metadata(whole->strings[whole->string_count - 1]);
    fuzz_require(status == CT_OK || !whole || uses_the_entry, "what loads can be read in pieces");
    ct_input_close(&input);
    fuzz_require(heap.used == 0, "nothing leaks");
}

static bool is_plain(const uint8_t *data, size_t size)
{
    const char *name = ct_container_name((ct_string){(const char *)data, size});
    return name && strcmp(name, "dftcgrp2") == 0;
}

static void check_saves_as_input(const ct_tree *tree, const uint8_t *data, size_t size)
{
    ct_bytes saved;
    fuzz_require(ct_save_memory(tree, NULL, &saved, NULL) == CT_OK && saved.size == size &&
                     memcmp(saved.data, data, size) == 0,
                 "a plain file saves as it was loaded");
    ct_bytes_free(&saved);
}

/* Salvage takes a tail of zeros for a cut, so the bytes before the zeros must have no other fault.
 */
static bool is_cut_by_zeros(const uint8_t *data, size_t size)
{
    while (size > 0 && data[size - 1] == 0) {
        size--;
    }
    fuzz_result shorter = fuzz_load(data, size, (ct_load_options){0});
    ct_tree_free(shorter.tree);
    return shorter.status == CT_OK || shorter.status == CT_ERR_TRUNCATED;
}

void fuzz_one(const uint8_t *data, size_t size)
{
    fuzz_result copied = fuzz_load(data, size, (ct_load_options){0});
    fuzz_result borrowed = fuzz_load(data, size, (ct_load_options){.borrow = true});
    fuzz_result streamed = load_as_stream(data, size);
    fuzz_result salvaged = fuzz_load(data, size, (ct_load_options){.salvage = true});
    fuzz_check_agreement(&copied, &borrowed);
    fuzz_check_agreement(&copied, &streamed);
    if (copied.status == CT_OK) {
        fuzz_check_agreement(&copied, &salvaged);
    }
    if (is_plain(data, size)) {
        check_pieces(data, size, copied.tree);
    }
    if (is_plain(data, size) && copied.status == CT_OK) {
        check_saves_as_input(copied.tree, data, size);
    } else if (is_plain(data, size) && copied.status != CT_ERR_TRUNCATED) {
        fuzz_require(salvaged.status != CT_OK || is_cut_by_zeros(data, size),
                     "salvage does not hide damage");
    }
    ct_tree_free(copied.tree);
    ct_tree_free(borrowed.tree);
    ct_tree_free(streamed.tree);
    ct_tree_free(salvaged.tree);
}

void fuzz_seeds(void)
{
    for (uint64_t seed = 0; seed < 18; seed++) {
        ct_tree *tree = random_tree(seed, (tree_style)(seed % 3), 1 + (size_t)seed / 2);
        fuzz_add_saved(tree, seed % 8 == 7 ? CT_ENCODING_GZIP : CT_ENCODING_PLAIN);
        ct_tree_free(tree);
    }
}
