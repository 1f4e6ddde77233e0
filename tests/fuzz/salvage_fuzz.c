/* Cuts a file that loads, where its own content says, and compares what is salvaged with it. */
#include "core/base/hash.h"
#include "core/base/value.h"
#include "core/format/head.h"
#include "core/format/tree.h"
#include "core/store/store.h"
#include "fuzz/fuzz.h"
#include "support/random_tree.h"

enum {
    CUTS = 3
};

/* Worked out from the whole tree's index, which salvage never sees. */
static size_t nodes_before(const ct_thread *thread, size_t cut)
{
    size_t count = 0;
    for (; count < thread->node_count; count++) {
        const uint8_t *end = count + 1 < thread->node_count ? thread->index.records[count + 1]
                                                            : thread->roots.encoded - CT_COUNT_SIZE;
        if (thread->file_offset + (size_t)(end - thread->section.data) > cut) {
            break;
        }
    }
    return count;
}

static void compare_threads(const ct_thread *whole, const ct_thread *salvaged, size_t cut)
{
    size_t count = nodes_before(whole, cut);
    fuzz_require(count == (salvaged ? salvaged->node_count : 0), "every whole node is kept");
    for (size_t i = 0; salvaged && i < count; i++) {
        ct_node was;
        ct_node is;
        ct_thread_node(whole, i, &was);
        ct_thread_node(salvaged, i, &is);
        fuzz_require(is.id == was.id && is.start == was.start && is.duration == was.duration &&
                         is.level == was.level && is.arg_count == was.arg_count &&
                         ct_string_equal(is.name, was.name) &&
                         (is.parent_id == was.parent_id || is.parent_id == 0) &&
                         is.children.count <= was.children.count,
                     "a kept node loses nothing but links");
    }
}

static void cut_and_compare(const ct_tree *whole, const ct_bytes *file, size_t cut, bool borrow)
{
    fuzz_result salvaged =
        fuzz_load(file->data, cut, (ct_load_options){.salvage = true, .borrow = borrow});
    if (salvaged.status != CT_OK) {
        /* With the nodes that named it lost, a string that only looks like metadata is read so. */
        fuzz_require(salvaged.error.offset < whole->head.size && whole->metadata.count == 0,
                     "a cut file can be salvaged");
        return;
    }
    for (size_t i = 0; i < whole->thread_count; i++) {
        compare_threads(&whole->threads[i], ct_tree_thread(salvaged.tree, i), cut);
    }
    fuzz_require(ct_verify(whole, NULL, NULL) != CT_OK ||
                     ct_verify(salvaged.tree, NULL, NULL) == CT_OK,
                 "what is salvaged from a sound tree verifies");
    ct_tree_free(salvaged.tree);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    ct_tree *whole = NULL;
    ct_load_options options = {.max_memory = FUZZ_MAX_MEMORY / 4};
    if (ct_load_memory(data, size, &options, &whole, NULL) != CT_OK) {
        return;
    }
    ct_bytes file;
    fuzz_require(ct_save_memory(whole, NULL, &file, NULL) == CT_OK, "a tree saves");
    uint64_t state = ct_hash_string((ct_string){file.data, file.size}, 1);
    for (int i = 0; i < CUTS; i++) {
        size_t cut = CT_HEADER_SIZE + (size_t)(next_random(&state) % (file.size - CT_HEADER_SIZE));

        /* Nodes that are only zeros cannot be told from lost disk blocks. */
        if (cut - ct_size_before_zeros((ct_range){file.data, cut}) < CT_LEAST_ZERO_TAIL) {
            cut_and_compare(whole, &file, cut, i == 0);
        }
    }
    ct_bytes_free(&file);
    ct_tree_free(whole);
}

void fuzz_seeds(void)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        ct_tree *tree = random_tree(seed, (tree_style)(seed % 3), 2 + (size_t)seed);
        fuzz_add_saved(tree, CT_ENCODING_PLAIN);
        ct_tree_free(tree);
    }
}
