/* Holding a large file a few threads at a time. Its head (the strings, the metadata and the number
 * of threads) is parsed once, into a tree that has no nodes. Each *piece* is then a tree of a few
 * threads, which borrows the strings and metadata of that head. So every function that reads a
 * tree also reads a piece, and the file is never in memory as a whole.
 *
 * A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its roots, and
 * the list of its calls in order. A piece here is a ct_tree. The struct ct_piece of
 * query/sources/reader.h is something else: a reader's unit of work, which may hold such a tree. */
#include "core/format/piece.h"

#include "core/format/head.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "core/format/metadata.h"
#include "core/format/parse.h"
#include "core/format/process.h"

static ct_status make_threads(ct_tree *tree, size_t count, ct_error *error)
{
    size_t size = ct_size_multiply(count, sizeof(ct_thread));
    tree->threads = ct_arena_allocate(&tree->arena, size);
    if (!tree->threads) {
        return ct_heap_fail(&tree->heap, error);
    }
    for (size_t i = 0; i < count; i++) {
        tree->threads[i] = (ct_thread){.tree = tree};
    }
    return CT_OK;
}

ct_status ct_tree_parse_head(ct_tree *head, ct_range bytes, ct_error *error)
{
    ct_cursor cursor = ct_cursor_over(bytes.data, bytes.size);
    ct_status status = ct_read_head(head, &cursor, error);
    if (status == CT_OK) {
        status = make_threads(head, head->thread_count, error);
    }
    if (status == CT_OK && head->string_count > 0 &&
        ct_looks_like_metadata(head->strings[head->string_count - 1])) {
        head->string_count--;
        status = ct_read_metadata(head, error);
    }
    return status == CT_OK ? ct_check_unit_mark(head, error) : status;
}

ct_status ct_adopt_head(ct_buffer *bytes, ct_tree **head, ct_error *error)
{
    ct_status status = ct_tree_new(&bytes->heap->allocator, SIZE_MAX, head, error);
    if (status == CT_OK && !ct_tree_expect_blocks(*head, 1)) {
        status = ct_heap_fail(&(*head)->heap, error);
    }
    if (status != CT_OK) {
        ct_buffer_free(bytes);
        return status;
    }
    ct_range range = {bytes->data, bytes->size};
    /* The tree frees the block from now on, so the buffer's heap must stop counting it. */
    ct_heap_disown(bytes->heap, bytes->capacity);
    ct_tree_own(*head, bytes);
    (*head)->file_size = range.size;
    return ct_tree_parse_head(*head, range, error);
}

ct_status ct_piece_new(const ct_tree *head, size_t thread_count, ct_tree **piece, ct_error *error)
{
    ct_status status = ct_tree_new(&head->heap.allocator, head->heap.limit, piece, error);
    if (status != CT_OK) {
        return status;
    }
    ct_tree *made = *piece;
    made->lender = head;
    made->strings = head->strings;
    made->string_count = head->string_count;
    made->strings_id = head->strings_id;
    made->key_kinds = head->key_kinds;
    made->has_known_keys = head->has_known_keys;
    made->metadata = head->metadata;
    status = make_threads(made, thread_count, error);
    if (status != CT_OK) {
        ct_tree_free(made);
        *piece = NULL;
    }
    return status;
}

ct_status ct_piece_add(ct_tree *piece, const ct_tree *head, size_t position, ct_cursor *cursor,
                       ct_error *error)
{
    uint32_t index = piece->thread_count;
    ct_status status = ct_read_section_of(head, position, piece, cursor, error);
    piece->threads[index].metadata = head->threads[position].metadata;
    piece->threads[index].file_offset = head->threads[position].file_offset;
    piece->file_size += piece->threads[index].section.size;
    return status;
}

ct_status ct_write_outline(ct_buffer *head, const ct_tree *tree, const ct_string_table *strings,
                           uint32_t thread_count, ct_error *error)
{
    ct_buffer encoded = {.heap = head->heap};
    ct_status status = ct_encode_metadata(&encoded, tree, NULL, thread_count, error);
    ct_string_table own;
    ct_string_table_init(&own, head->heap);
    /* The mere presence of this string tells ct_tree_lack() that a flight recorder overwrote older
     * calls, so even a head without the other strings keeps it. */
    if (status == CT_OK && !strings && ct_has_earlier_times(tree)) {
        const ct_interned *string = NULL;
        status = ct_string_table_intern(&own, ct_str(CT_ARG_EARLIER), &string, error);
    }
    if (status == CT_OK) {
        ct_string metadata = {(const char *)encoded.data, encoded.size};
        status = ct_write_head(head, strings ? strings : &own, metadata, thread_count, error);
    }
    ct_string_table_free(&own);
    ct_buffer_free(&encoded);
    return status;
}
