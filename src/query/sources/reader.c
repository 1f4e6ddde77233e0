/* What all readers of calltree's own files share. A reader is an open file, which holds one *part*
 * or several, each a tree. A *piece* is some threads of a part. Opening a part reads only its head,
 * and opening a piece only copies its threads' entries from that head, so both are cheap. Loading a
 * piece is the real work, which each kind of reader does in its own way and on any thread.
 *
 * A part counts its users, since workers may still hold its pieces when its opener has moved on.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *heap* (ct_heap) is an allocator that counts its bytes against a limit. Its *room* is
 *     what is left.
 *   - A piece's `source` is how its calls are read (query/batch.h). It gives them in arrays,
 *     called *batches*.
 *   - A ct_piece is this file's handle on a piece. Its `tree` is a ct_tree of just those
 *     threads, which borrows the strings of the part's head. */
#include "query/sources/reader.h"

#include "core/base/error.h"
#include "core/format/process.h"

enum {
    /* The fewest bytes that a node takes in a section: the node itself, its id among its parent's
     * children or the roots, and its id in the list of all nodes. */
    LEAST_NODE_SIZE = CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE
};

ct_status ct_new_reader(size_t size, const ct_load_options *options, ct_reader **reader,
                        ct_error *error)
{
    /* The reader's own heap lies inside the reader, so it cannot allocate the reader. A temporary
     * heap does that. ct_close_reader() gives the memory straight back to the allocator. */
    ct_heap heap;
    ct_heap_init(&heap, options->allocator, options->max_memory);
    *reader = ct_heap_allocate_zeroed(&heap, size);
    if (!*reader) {
        return ct_heap_fail(&heap, error);
    }
    ct_heap_init(&(*reader)->heap, &heap.allocator, heap.limit);
    (*reader)->size = size;
    (*reader)->piece_size = CT_USUAL_PIECE_SIZE;
    return CT_OK;
}

void ct_close_reader(ct_reader *reader)
{
    if (reader && reader->close) {
        reader->close(reader);
    }
    if (reader) {
        ct_tree_free(reader->owned);
        ct_allocator_release(reader->heap.allocator, reader, reader->size);
    }
}

void ct_borrow_tree(ct_reader *reader, const ct_tree *tree, const char *name)
{
    *reader = (ct_reader){.path = name, .part_count = 1, .tree = tree};
    ct_tree_scratch_heap(tree, &reader->heap);
}

ct_status ct_open_tree_reader(ct_tree *tree, ct_reader **reader, ct_error *error)
{
    ct_load_options options = {&tree->heap.allocator, .max_memory = SIZE_MAX};
    ct_status status = ct_new_reader(sizeof **reader, &options, reader, error);
    if (!*reader) {
        ct_tree_free(tree);
        return status;
    }
    (*reader)->part_count = 1;
    (*reader)->tree = tree;
    (*reader)->owned = tree;
    return CT_OK;
}

/* ---- Parts ----------------------------------------------------------------------------------- */

ct_status ct_add_piece_range(ct_part *part, ct_piece_range range, ct_error *error)
{
    ct_heap *heap = &part->reader->heap;
    return CT_APPEND(heap, &part->ranges, range) ? CT_OK : ct_heap_fail(heap, error);
}

ct_status ct_open_part(ct_reader *reader, size_t number, ct_part **part, ct_error *error)
{
    *part = ct_heap_allocate(&reader->heap, sizeof **part);
    if (!*part) {
        return ct_heap_fail(&reader->heap, error);
    }
    **part = (ct_part){reader, reader->tree, .users = 1};
    ct_status status = CT_OK;
    /* A tree that is in memory already is one part, and all of it is one piece. */
    if (reader->tree) {
        ct_piece_range all = {.end = reader->tree->thread_count, .most_time = UINT64_MAX};
        status = ct_add_piece_range(*part, all, error);
    } else {
        status = reader->open_part(reader, number, *part, error);
    }
    if (status != CT_OK) {
        ct_release_part(*part);
        *part = NULL;
    }
    return ct_error_name_path(error, status, reader->path);
}

void ct_release_part(ct_part *part)
{
    if (part && atomic_fetch_sub(&part->users, 1) == 1) {
        ct_tree_free(part->owned);
        ct_array_free(&part->ranges);
        ct_heap_release(&part->reader->heap, part, sizeof *part);
    }
}

ct_status ct_divide_part(ct_part *part, uint64_t stored_size, ct_error *error)
{
    const ct_tree *head = part->head;
    ct_piece_range range = {.most_time = UINT64_MAX};
    ct_status status = CT_OK;
    do {
        /* Each piece takes threads until it reaches `piece_size`. A head that does not know the
         * size of a section has 0 there, so the count of nodes gives an estimate. */
        range.first = range.end;
        for (uint64_t size = 0;
             range.end < head->thread_count && size < part->reader->piece_size;) {
            const ct_thread *thread = &head->threads[range.end++];
            size += ct_size_max(thread->section.size, (size_t)thread->node_count * LEAST_NODE_SIZE);
        }
        /* Progress needs only a rough size, so each thread gets an equal share of the file. */
        range.stored_size =
            stored_size / ct_size_max(head->thread_count, 1) * (range.end - range.first);
        status = ct_add_piece_range(part, range, error);
    } while (status == CT_OK && range.end < head->thread_count);
    return status;
}

/* ---- Pieces ---------------------------------------------------------------------------------- */

/* Makes an empty ct_piece, with no tree yet. It uses the allocator of `head`. */
static ct_status allocate_handle(const ct_tree *head, const ct_piece_options *options,
                                 ct_piece **piece, ct_error *error)
{
    /* As in ct_new_reader(), a temporary heap allocates the struct that holds the lasting heap. */
    ct_heap heap;
    ct_tree_scratch_heap(head, &heap);
    *piece = ct_heap_allocate(&heap, sizeof **piece);
    if (!*piece) {
        return ct_heap_fail(&heap, error);
    }
    ct_piece *made = *piece;
    *made = (ct_piece){.options = *options, .args.heap = &made->heap};
    ct_tree_scratch_heap(head, &made->heap);
    return CT_OK;
}

/* Has the piece give its calls by walking `tree`, which must be a full tree and not only a head.
 * The piece then counts as loaded. A small `piece_size` means that memory is short, so it makes the
 * batches small too. */
static void read_from_tree(ct_piece *piece, const ct_tree *tree)
{
    piece->source = ct_source_of_tree(tree);
    piece->source.batch_size =
        ct_size_min(piece->options.piece_size / LEAST_NODE_SIZE + 1, CT_USUAL_BATCH_SIZE);
    piece->has_nodes = true;
}

ct_status ct_piece_of_tree(ct_tree *tree, const ct_piece_options *options, ct_piece **piece,
                           ct_error *error)
{
    ct_status status = allocate_handle(tree, options, piece, error);
    if (!*piece) {
        ct_tree_free(tree);
        return status;
    }
    (*piece)->tree = tree;
    read_from_tree(*piece, tree);
    return CT_OK;
}

ct_status ct_open_piece(ct_part *part, size_t number, const ct_piece_options *options,
                        ct_piece **piece, ct_error *error)
{
    ct_status status = allocate_handle(part->head, options, piece, error);
    if (!*piece) {
        return status;
    }
    ct_piece *made = *piece;
    atomic_fetch_add(&part->users, 1);
    made->part = part;
    made->range = part->ranges.items[number];
    if (part->reader->tree) {
        read_from_tree(made, part->head);
        return CT_OK;
    }
    /* Make the piece's tree. Until the piece is loaded, its threads have keys and counts but no
     * nodes. */
    size_t count = made->range.end - made->range.first;
    status = ct_piece_new(part->head, count, &made->tree, error);
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        made->tree->threads[i] = part->head->threads[made->range.first + i];
        made->tree->threads[i].tree = made->tree;
        made->tree->thread_count++;
    }
    made->source.head = made->tree;
    return status;
}

ct_status ct_load_piece(ct_piece *piece, ct_error *error)
{
    if (piece->source.read) { /* it is loaded already */
        return CT_OK;
    }
    ct_reader *reader = piece->part->reader;
    return ct_error_name_path(error, reader->load(piece, error), reader->path);
}

ct_status ct_fill_piece(ct_piece *piece, ct_buffer *sections, ct_error *error)
{
    ct_tree *tree = piece->tree;
    /* Make room for the tree to own one block of memory, so that ct_tree_own() cannot fail. */
    if (!ct_tree_expect_blocks(tree, 1)) {
        ct_buffer_free(sections);
        return ct_heap_fail(&tree->heap, error);
    }
    ct_cursor cursor = ct_cursor_over(sections->data, sections->size);
    ct_tree_own(tree, sections);
    /* ct_open_piece() filled the tree with threads that have no nodes. Drop those, since
     * ct_piece_add() appends each thread again as it parses the thread's section. */
    tree->thread_count = 0;
    const ct_tree *head = piece->part->head;
    bool is_as_listed = true;
    for (size_t i = piece->range.first; i < piece->range.end && is_as_listed; i++) {
        ct_status status = ct_piece_add(tree, head, i, &cursor, error);
        if (status != CT_OK) {
            return status;
        }
        const ct_thread *added = &tree->threads[tree->thread_count - 1];
        is_as_listed = ct_thread_key_compare(added->key, head->threads[i].key) == 0 &&
                       added->node_count == head->threads[i].node_count;
    }
    if (!is_as_listed || ct_cursor_left(&cursor) > 0) {
        return ct_fail(error, CT_ERR_CORRUPT, 0, "the threads are not those that were listed");
    }
    read_from_tree(piece, tree);
    return CT_OK;
}

void ct_free_piece(ct_piece *piece)
{
    if (piece) {
        ct_array_free(&piece->calls);
        ct_buffer_free(&piece->args);
        ct_tree_free(piece->tree);
        ct_release_part(piece->part);
        ct_allocator_release(piece->heap.allocator, piece, sizeof *piece);
    }
}
