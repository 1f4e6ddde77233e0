#include "format/piece.h"

#include "format/head.h"
#include "format/metadata.h"
#include "format/parse.h"
#include "format/process.h"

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
    made->has_flags_key = head->has_flags_key;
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

static ct_status fetch_held(const ct_series *series, size_t index, ct_fetched *fetched,
                            ct_error *error)
{
    (void)error;
    *fetched = (ct_fetched){.thread = &series->head->threads[index]};
    return CT_OK;
}

ct_series ct_series_of(const ct_tree *tree)
{
    return (ct_series){tree, fetch_held};
}

ct_status ct_series_visit(const ct_series *series, ct_thread_visitor *visit, void *context,
                          ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t i = 0; i < series->head->thread_count && status == CT_OK; i++) {
        ct_fetched fetched = {0};
        status = series->fetch(series, i, &fetched, error);
        if (status == CT_OK) {
            status = visit(context, fetched.thread, i, error);
        }
        ct_tree_free(fetched.owner);
    }
    return status;
}

static ct_status append_section(void *bytes, const ct_thread *thread, size_t index, ct_error *error)
{
    (void)index;
    bool has_memory = ct_buffer_append(bytes, thread->section.data, thread->section.size);
    return has_memory ? CT_OK : ct_heap_fail(((const ct_buffer *)bytes)->heap, error);
}

static ct_status fill_from_series(ct_tree *whole, const ct_series *series, ct_error *error)
{
    const ct_tree *head = series->head;
    size_t size = head->head.size;
    for (uint32_t i = 0; i < head->thread_count; i++) {
        size = ct_size_add(size, head->threads[i].section.size);
    }
    ct_buffer bytes = {.heap = &whole->heap};
    bool has_memory = ct_tree_expect_blocks(whole, 1) &&
                      ct_buffer_set_capacity(&bytes, ct_size_add(size, 1)) &&
                      ct_buffer_append(&bytes, head->head.data, head->head.size);
    ct_status status = has_memory ? ct_series_visit(series, append_section, &bytes, error)
                                  : ct_heap_fail(&whole->heap, error);
    if (status != CT_OK) {
        ct_buffer_free(&bytes);
        return status;
    }
    ct_cursor cursor = ct_cursor_over(bytes.data, bytes.size);
    ct_tree_own(whole, &bytes);
    return ct_tree_parse(whole, cursor, error);
}

ct_status ct_gather_series(const ct_series *series, const ct_allocator *allocator,
                           size_t max_memory, ct_tree **tree, ct_error *error)
{
    ct_status status = ct_tree_new(allocator, max_memory, tree, error);
    if (status == CT_OK) {
        status = fill_from_series(*tree, series, error);
    }
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

ct_status ct_write_outline(ct_buffer *head, const ct_tree *tree, uint32_t thread_count,
                           ct_error *error)
{
    ct_buffer encoded = {.heap = head->heap};
    ct_status status = ct_encode_metadata(&encoded, tree, NULL, thread_count, error);
    if (status == CT_OK) {
        ct_string metadata = {(const char *)encoded.data, encoded.size};
        status = ct_write_head(head, &(ct_string_table){0}, metadata, thread_count, error);
    }
    ct_buffer_free(&encoded);
    return status;
}
