/* Writes and checks the head of a DFTCGRP2 file, which is all that comes before its threads:
 *
 *     "DFTCGRP2", u32 version, u32 flags, u32 string count, strings, u32 thread count
 *
 * Each string is a u32 size and its bytes. Nodes refer to strings by their position in this table.
 * If the tree has metadata, that is one more string at the end (see metadata.c). */
#include "core/format/head.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/metadata.h"
#include "core/format/process.h"
#include "core/format/signatures.h"

#include <inttypes.h>

ct_status ct_write_head(ct_buffer *head, const ct_string_table *strings, ct_string metadata,
                        uint32_t thread_count, ct_error *error)
{
    /* A reader takes the last string for metadata if it begins with the metadata's prefix. If a
     * user's string happens to begin so, empty metadata is written after it to prevent that. */
    uint32_t count = ct_string_table_count(strings);
    if (metadata.size == 0 && count > 0 &&
        ct_looks_like_metadata(ct_string_table_get(strings, count - 1))) {
        metadata = ct_empty_metadata();
    }
    if (metadata.size >= UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the metadata passes the format's limit of 4 GiB");
    }
    bool has_metadata = metadata.size > 0;
    uint64_t size = CT_HEADER_SIZE + CT_COUNT_SIZE + strings->encoded_size + CT_COUNT_SIZE;
    size += has_metadata ? CT_COUNT_SIZE + (uint64_t)metadata.size : 0;
    uint8_t *at = ct_buffer_push(head, ct_size_from_u64(size));
    if (!at) {
        return ct_heap_fail(head->heap, error);
    }

    at = ct_put_bytes(at, CT_MAGIC, CT_MAGIC_SIZE);
    /* The *unit mark* is a bit in the version that is set unless the times are microseconds. It
     * makes readers that know no other unit refuse the file. */
    at = ct_put_u32(at, ct_metadata_means_microseconds(metadata)
                            ? CT_FORMAT_VERSION
                            : CT_FORMAT_VERSION | CT_OTHER_UNIT_MARK);
    at = ct_put_u32(at, 0); /* the flags */
    at = ct_put_u32(at, count + has_metadata);
    at = ct_string_table_encode(strings, at);
    if (has_metadata) {
        at = ct_put_u32(at, (uint32_t)metadata.size);
        at = ct_put_bytes(at, metadata.data, metadata.size);
    }
    ct_put_u32(at, thread_count);
    return CT_OK;
}

static ct_status read_magic(ct_cursor *cursor, ct_error *error)
{
    size_t size = ct_size_min(ct_cursor_left(cursor), CT_MAGIC_SIZE);
    ct_string start = {(const char *)ct_cursor_take(cursor, size), size};
    if (size == 0 || !start.data) {
        return ct_fail(error, CT_ERR_TRUNCATED, 0, "the file is empty");
    }
    /* A file that ends within the magic passes here, and the caller finds it cut short. */
    if (memcmp(start.data, CT_MAGIC, size) == 0) {
        return CT_OK;
    }
    if (size == CT_MAGIC_SIZE && memcmp(start.data, CT_MAGIC, size - 1) == 0) {
        return ct_fail(error, CT_ERR_VERSION, size - 1,
                       "the file is %.8s, another version of the format; only DFTCGRP2 is read",
                       start.data);
    }
    bool is_json = start.data[0] == '{' || start.data[0] == '[';
    const char *content = is_json ? "JSON" : ct_name_by_signature(start);
    return ct_fail(error, CT_ERR_FORMAT, 0, "not a DFTCGRP2 file%s%s",
                   content ? ": it seems to be " : "", content ? content : "");
}

ct_status ct_read_header(ct_cursor *cursor, ct_error *error)
{
    ct_status status = read_magic(cursor, error);
    if (status != CT_OK) {
        return status;
    }
    uint32_t version = ct_cursor_u32(cursor);
    if (!cursor->is_cut && (version & ~CT_OTHER_UNIT_MARK) != CT_FORMAT_VERSION) {
        return ct_fail(error, CT_ERR_VERSION, CT_MAGIC_SIZE,
                       "the file has format version %" PRIu32 "; only version 2 is read",
                       version & ~CT_OTHER_UNIT_MARK);
    }
    uint32_t flags = ct_cursor_u32(cursor);
    if (flags != 0) {
        return ct_fail(error, CT_ERR_VERSION, CT_MAGIC_SIZE + sizeof version,
                       "the file sets flags 0x%" PRIx32 ", and version 2 defines none", flags);
    }
    return cursor->is_cut ? ct_fail_cut(error, cursor, "the header") : CT_OK;
}

/* The file's strings have no NUL after them, and users get C strings, so the table is copied. One
 * block holds a ct_string for each string, then a ct_key_kind for each, and then the texts. */
static ct_status copy_string_table(ct_tree *tree, ct_cursor table, ct_error *error)
{
    size_t count = tree->string_count;
    /* Each string loses its u32 size and gains one byte, the NUL. */
    size_t text_size = ct_cursor_left(&table) - count * (CT_COUNT_SIZE - 1);
    size_t size = ct_size_add(ct_size_multiply(count, sizeof(ct_string) + 1), text_size);
    tree->strings = ct_arena_allocate(&tree->arena, size);
    if (!tree->strings) {
        return ct_heap_fail(&tree->heap, error);
    }
    tree->key_kinds = (uint8_t *)(tree->strings + count);
    uint8_t *text = tree->key_kinds + count;
    for (size_t i = 0; i < count; i++) {
        ct_string stored = ct_cursor_string(&table);
        tree->strings[i] = (ct_string){(const char *)text, stored.size};
        text = ct_put_bytes(text, stored.data, stored.size);
        *text++ = '\0';
        tree->key_kinds[i] = (uint8_t)ct_kind_of_key(stored);
        tree->has_known_keys |= tree->key_kinds[i] != CT_OTHER_KEY;
    }
    return CT_OK;
}

static ct_status read_string_table(ct_tree *tree, ct_cursor *cursor, ct_error *error)
{
    uint32_t count = ct_cursor_u32(cursor);
    if (cursor->is_cut) {
        return ct_fail_cut(error, cursor, "the count of strings");
    }
    const uint8_t *first = cursor->next;
    for (uint32_t i = 0; i < count; i++) {
        ct_cursor_string(cursor);
        if (cursor->is_cut) {
            return ct_fail_cut(error, cursor, "string %" PRIu32 " of %" PRIu32, i + 1, count);
        }
    }
    tree->string_count = count;
    tree->stored_strings = count;
    return copy_string_table(tree, ct_cursor_over(first, (size_t)(cursor->next - first)), error);
}

ct_status ct_read_head(ct_tree *tree, ct_cursor *cursor, ct_error *error)
{
    ct_status status = ct_read_header(cursor, error);
    if (status == CT_OK) {
        status = read_string_table(tree, cursor, error);
    }
    if (status != CT_OK) {
        return status;
    }
    tree->thread_count = ct_cursor_u32(cursor);
    tree->head = (ct_range){cursor->start, ct_cursor_offset(cursor)};
    return cursor->is_cut ? ct_fail_cut(error, cursor, "the count of threads") : CT_OK;
}

ct_status ct_check_unit_mark(const ct_tree *tree, ct_error *error)
{
    bool is_marked = ct_get_u32(tree->head.data + CT_MAGIC_SIZE) & CT_OTHER_UNIT_MARK;
    if (is_marked && tree->thread_count > 0 && tree->metadata.count == 0) {
        return ct_fail(error, CT_ERR_CORRUPT, CT_MAGIC_SIZE,
                       "the file is marked as not in microseconds, but no metadata gives its unit");
    }
    return CT_OK;
}
