/* Takes an input three ways: as a packed file; as the bodies of frames, which are given true
 * checksums so that the decoder is reached; and as a plain file, which must survive packing. */
#include "fuzz/fuzz.h"
#include "support/packing.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/trees.h"

enum {
    MOST_BLOCKS = 8,
    LARGEST_REPACKED = 1 << 20
};

static ct_string content_of(const ct_buffer *buffer)
{
    return (ct_string){(const char *)buffer->data, buffer->size};
}

/* Every operator relies on this much. */
static ct_status check_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)sink;
    (void)error;
    const ct_tree *head = batch->thread->tree;
    for (size_t i = 0; i < batch->count; i++) {
        const ct_call *call = &batch->calls[i];
        bool nests =
            i > 0 ? call->depth <= call[-1].depth + 1 : !batch->is_first || call->depth == 1;
        fuzz_require(nests && call->depth > 0, "a call is a root or follows its caller");
        fuzz_require(call->name < head->string_count && call->category < head->string_count,
                     "a call has the head's strings");
        ct_raw_args args = ct_raw_args_at(call->args);
        for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
            fuzz_require(arg.key < head->string_count &&
                             (arg.type != CT_STRING || arg.bits < head->string_count),
                         "an arg has the head's strings");
        }
    }
    return CT_OK;
}

static void count_nodes(void *count, const ct_tree *piece, size_t part)
{
    (void)part;
    for (size_t i = 0; i < piece->thread_count; i++) {
        *(uint64_t *)count += piece->threads[i].node_count;
    }
}

/* Returns the result of reading whole threads, and their count of nodes. */
static ct_status read_in_pieces(ct_string file, uint64_t *count)
{
    piece_reading how = {.load.max_memory = FUZZ_MAX_MEMORY, .sink = &(ct_batch_sink){check_calls}};
    read_pieces(NULL, file, &how, NULL);
    how.asked =
        (ct_reading){.scan_options.limits_args = true, .has_window = true, .since = 4, .until = 5};
    read_pieces(NULL, file, &how, NULL);
    how = (piece_reading){.load = how.load, .visit = count_nodes};
    how.context = count;
    return read_pieces(NULL, file, &how, NULL);
}

static void check_repacking(ct_tree *tree, size_t size, ct_heap *heap)
{
    ct_buffer packed = {.heap = heap};
    pack_in_blocks(&tree, 1, 1 + size / (1 + size % MOST_BLOCKS), 1, &packed);
    ct_tree *unpacked = NULL;
    ct_status status = ct_load_memory(packed.data, packed.size, NULL, &unpacked, NULL);
    fuzz_require(status == CT_OK && are_same_trees(tree, unpacked), "packing loses nothing");
    ct_tree_free(unpacked);
    ct_buffer_free(&packed);
}

static void try_file(ct_string file, ct_heap *heap)
{
    fuzz_result serial = fuzz_load(file.data, file.size, (ct_load_options){0});
    fuzz_result other = fuzz_load(file.data, file.size, (ct_load_options){.salvage = true});
    if (serial.status == CT_OK) {
        fuzz_check_agreement(&serial, &other);
    }
    ct_tree_free(other.tree);

    other = fuzz_load(file.data, file.size, (ct_load_options){.threads = 2});
    fuzz_check_agreement(&serial, &other);
    ct_tree_free(other.tree);

    uint64_t in_pieces = 0;
    if (read_in_pieces(file, &in_pieces) == CT_OK && serial.tree) {
        uint64_t in_whole = 0;
        count_nodes(&in_whole, serial.tree, 0);
        fuzz_require(in_pieces == in_whole, "the pieces hold the nodes of the whole");
    }

    ct_bytes plain;
    if (serial.tree && ct_save_memory(serial.tree, NULL, &plain, NULL) == CT_OK) {
        if (plain.size <= LARGEST_REPACKED) {
            check_repacking(serial.tree, plain.size, heap);
        }
        ct_bytes_free(&plain);
    }
    ct_tree_free(serial.tree);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_string input = {(const char *)data, size};
    try_file(input, &heap);

    ct_buffer sealed = {.heap = &heap};
    packed_of_bodies(input, &sealed);
    try_file(content_of(&sealed), &heap);
    ct_buffer_free(&sealed);
    fuzz_require(heap.used == 0, "nothing leaks");
}

static void add_every_form(ct_tree *tree)
{
    static const size_t block_sizes[] = {200, UINT16_MAX};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    fuzz_add_saved(tree, CT_ENCODING_PLAIN);
    for (size_t i = 0; i < CT_COUNT_OF(block_sizes); i++) {
        ct_buffer packed = {.heap = &heap};
        ct_buffer bodies = {.heap = &heap};
        pack_in_blocks((ct_tree *[]){tree, tree}, 1 + i, block_sizes[i], 1, &packed);
        bodies_of_packed(content_of(&packed), &bodies);
        fuzz_add_seed(content_of(&packed));
        fuzz_add_seed(content_of(&bodies));
        ct_buffer_free(&packed);
        ct_buffer_free(&bodies);
    }
    ct_tree_free(tree);
}

void fuzz_seeds(void)
{
    fuzz_add_fixtures("*.ctz");
    add_every_form(load_file(fixture_path("reference-edges.ct")));
    add_every_form(tree_of("a:0+9[b:1+3{n=4,s=\"x\"}[c:2+1] d:5+1{t=true}] e:9+1 @1.2.0 f:0+1"));
    for (tree_style style = TREE_TIDY; style <= TREE_TANGLED; style++) {
        add_every_form(random_tree(style, style, 8));
    }
}
