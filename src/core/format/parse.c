/* Fills a tree from DFTCGRP2 bytes: first the head (head.c), then each thread's section
 * (process.c), and last the metadata (metadata.c). The tree keeps pointers into the bytes, and
 * copies only the strings. Built trees pass through here as loaded ones do, so no reader ever
 * meets an unchecked byte.
 *
 * The metadata comes last because it is the table's last string only if no node refers to that
 * string, and that is not known until every node has been checked.
 *
 * A file's *head* is all that comes before its threads: the header, the strings and the count of
 * threads. A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 * roots, and the list of its calls in order. */
#include "core/format/parse.h"

#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/format/process.h"

#include <inttypes.h>

/* Works out each thread's offset in the file, the file's size, and whether the keys are sorted. */
static void locate_threads(ct_tree *tree)
{
    tree->file_size = tree->head.size;
    tree->threads_are_sorted = true;
    for (size_t i = 0; i < tree->thread_count; i++) {
        ct_thread *thread = &tree->threads[i];
        thread->file_offset = tree->file_size;
        tree->file_size += thread->section.size;
        if (i > 0 && ct_thread_key_compare(thread[-1].key, thread->key) > 0) {
            tree->threads_are_sorted = false;
        }
    }
}

/* Reads each section from `sections`, or if that is NULL from the cursor. */
static ct_status parse_threads(ct_tree *tree, ct_cursor *cursor, const ct_range *sections,
                               ct_error *error)
{
    size_t size = ct_size_multiply(tree->thread_count, sizeof(ct_thread));
    tree->threads = ct_arena_allocate(&tree->arena, size);
    if (!tree->threads) {
        return ct_heap_fail(&tree->heap, error);
    }
    /* A last string that looks like metadata is left out of `string_count`. If a node refers to it
     * after all, ct_read_section() counts it back in, and it is not read as metadata below. */
    uint32_t stored_strings = tree->string_count;
    if (stored_strings > 0 && ct_looks_like_metadata(tree->strings[stored_strings - 1])) {
        tree->string_count--;
    }
    for (uint32_t i = 0; i < tree->thread_count; i++) {
        if (sections) {
            *cursor = ct_cursor_over(sections[i].data, sections[i].size);
        }
        ct_status status = ct_read_section(tree, i, stored_strings, cursor, error);
        if (status != CT_OK) {
            return status;
        }
    }
    locate_threads(tree);
    ct_status status = tree->string_count < stored_strings ? ct_read_metadata(tree, error) : CT_OK;
    return status == CT_OK ? ct_check_unit_mark(tree, error) : status;
}

/* "%.0" prints no digits for 0, so an unknown `file_size` is left out of the message. */
ct_status ct_fail_excess(ct_error *error, uint64_t tree_size, uint64_t file_size)
{
    return ct_fail(error, CT_ERR_CORRUPT, tree_size,
                   "the tree ends at byte %" PRIu64 ", but the file goes on%s%.0" PRIu64, tree_size,
                   file_size > 0 ? " to byte " : "", file_size);
}

static ct_status parse_file(ct_tree *tree, ct_cursor *cursor, ct_error *error)
{
    ct_status status = ct_read_head(tree, cursor, error);
    if (status != CT_OK) {
        return status;
    }
    if (!ct_cursor_could_hold(cursor, tree->thread_count, CT_SECTION_LEAST_SIZE)) {
        return ct_fail_cut(error, cursor, "the threads: it counts %" PRIu32 " with %zu bytes left",
                           tree->thread_count, ct_cursor_left(cursor));
    }
    status = parse_threads(tree, cursor, NULL, error);
    if (status == CT_OK && ct_cursor_left(cursor) > 0) {
        return ct_fail_excess(error, ct_cursor_offset(cursor), ct_cursor_size(cursor));
    }
    return status;
}

ct_status ct_tree_parse(ct_tree *tree, ct_cursor cursor, ct_error *error)
{
    ct_status status = parse_file(tree, &cursor, error);
    /* If reading the file failed, the parser saw only that its bytes ended. Report the true
     * cause. */
    if (cursor.supply && cursor.supply->error.status != CT_OK) {
        return ct_fail_like(error, &cursor.supply->error);
    }
    return status;
}

ct_status ct_tree_parse_sections(ct_tree *tree, ct_range head, const ct_range *sections,
                                 ct_error *error)
{
    ct_cursor cursor = ct_cursor_over(head.data, head.size);
    ct_status status = ct_read_head(tree, &cursor, error);
    return status == CT_OK ? parse_threads(tree, &cursor, sections, error) : status;
}

ct_status ct_tree_replace_metadata(ct_tree *tree, ct_string metadata, ct_error *error)
{
    uint32_t count = tree->string_count;
    /* The new head is the old one up to the end of its ordinary strings, which is `kept` bytes,
     * then the new metadata with its size, and then the count of threads. */
    size_t kept = tree->head.size - CT_COUNT_SIZE;
    if (tree->stored_strings > count) {
        kept -= CT_COUNT_SIZE + tree->strings[count].size;
    }
    size_t size = kept + CT_COUNT_SIZE + metadata.size + CT_COUNT_SIZE;
    uint8_t *head = ct_arena_allocate(&tree->arena, size);
    ct_string *strings = ct_arena_allocate(&tree->arena, ((size_t)count + 1) * sizeof *strings);
    if (!head || !strings) {
        return ct_heap_fail(&tree->heap, error);
    }
    uint8_t *entry = ct_put_u32(ct_put_bytes(head, tree->head.data, kept), (uint32_t)metadata.size);
    ct_put_u32(ct_put_bytes(entry, metadata.data, metadata.size), tree->thread_count);
    ct_put_u32(head + CT_HEADER_SIZE, count + 1); /* the count of strings */
    ct_put_bytes((uint8_t *)strings, tree->strings, count * sizeof *strings);
    strings[count] = (ct_string){(const char *)entry, metadata.size};

    tree->head = (ct_range){head, size};
    tree->strings = strings;
    tree->stored_strings = count + 1;
    locate_threads(tree);
    return ct_read_metadata(tree, error);
}
