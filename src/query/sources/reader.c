/* What all readers of calltree's own files share. A reader is an open file, which holds one *part*
 * or several, each a tree. A *piece* is some threads of a part. Opening a part reads only its head,
 * and opening a piece only copies its threads' entries from that head, so both are cheap. Loading a
 * piece is the real work, which each kind of reader does in its own way and on any thread.
 *
 * A part counts its users, since workers may still hold its pieces when its opener has moved on. */
#include "query/sources/reader.h"

#include "core/base/error.h"
#include "core/format/process.h"

enum {
    LEAST_NODE_SIZE = CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE /* in a section */
};

ct_status ct_new_reader(size_t size, const ct_load_options *options, ct_reader **reader,
                        ct_error *error)
{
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
        range.first = range.end;
        for (uint64_t size = 0;
             range.end < head->thread_count && size < part->reader->piece_size;) {
            const ct_thread *thread = &head->threads[range.end++];
            size += ct_size_max(thread->section.size, (size_t)thread->node_count * LEAST_NODE_SIZE);
        }
        range.stored_size =
            stored_size / ct_size_max(head->thread_count, 1) * (range.end - range.first);
        status = ct_add_piece_range(part, range, error);
    } while (status == CT_OK && range.end < head->thread_count);
    return status;
}

/* ---- Pieces ---------------------------------------------------------------------------------- */

static ct_status new_piece(const ct_tree *head, const ct_piece_options *options, ct_piece **piece,
                           ct_error *error)
{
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

/* Makes the piece a source of a tree that has its nodes. Small pieces mean that memory is short, so
 * they get small batches too. */
static void use_nodes(ct_piece *piece, const ct_tree *tree)
{
    piece->source = ct_source_of_tree(tree);
    piece->source.batch_size =
        ct_size_min(piece->options.piece_size / LEAST_NODE_SIZE + 1, CT_USUAL_BATCH_SIZE);
    piece->has_nodes = true;
}

ct_status ct_piece_of_tree(ct_tree *tree, const ct_piece_options *options, ct_piece **piece,
                           ct_error *error)
{
    ct_status status = new_piece(tree, options, piece, error);
    if (!*piece) {
        ct_tree_free(tree);
        return status;
    }
    (*piece)->tree = tree;
    use_nodes(*piece, tree);
    return CT_OK;
}

ct_status ct_open_piece(ct_part *part, size_t number, const ct_piece_options *options,
                        ct_piece **piece, ct_error *error)
{
    ct_status status = new_piece(part->head, options, piece, error);
    if (!*piece) {
        return status;
    }
    ct_piece *made = *piece;
    atomic_fetch_add(&part->users, 1);
    made->part = part;
    made->range = part->ranges.items[number];
    if (part->reader->tree) {
        use_nodes(made, part->head);
        return CT_OK;
    }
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
    if (!ct_tree_expect_blocks(tree, 1)) {
        ct_buffer_free(sections);
        return ct_heap_fail(&tree->heap, error);
    }
    ct_cursor cursor = ct_cursor_over(sections->data, sections->size);
    ct_tree_own(tree, sections);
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
    use_nodes(piece, tree);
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
