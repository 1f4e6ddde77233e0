/* Metadata is a list of keys and values for the tree, and one for each thread: the unit, the names
 * of threads and so on. DFTCGRP2 has no place for it, so it travels as the last string of the
 * string table, which no node refers to. Other readers of the format ignore that string. It holds:
 *
 *     "\0ct.metadata", u32 version, groups to the end
 *     group: u32 owner (0 for the tree, else a thread's position plus one), u32 count, entries
 *     entry: key, u8 type, value
 *
 * A key or a string value is a u32 size, the bytes and a NUL; any other value is a u64. A trace in
 * microseconds with nothing else to say has no such string, so its file is just what
 * dftracer-utils would write.
 *
 * So an *entry* is one key with its value, and a *group* is all the entries of one *owner*, which
 * is the tree or a thread. */
#include "core/format/metadata.h"

#include "core/base/error.h"
#include "core/base/value.h"

#include <inttypes.h>

enum {
    METADATA_VERSION = 1,
    PREFIX_SIZE = 12,
    LEAST_TEXT_SIZE = 5, /* a u32 size and a NUL */
    LEAST_ENTRY_SIZE = 2 * LEAST_TEXT_SIZE + 1
};

/* The prefix and the version. */
static const char metadata_opening[] = {
    0, 'c', 't', '.', 'm', 'e', 't', 'a', 'd', 'a', 't', 'a', METADATA_VERSION, 0, 0, 0};

bool ct_looks_like_metadata(ct_string string)
{
    return ct_string_starts_with(string, (ct_string){metadata_opening, PREFIX_SIZE});
}

ct_string ct_empty_metadata(void)
{
    return (ct_string){metadata_opening, sizeof metadata_opening};
}

/* ---- The keys that say what a tree's numbers mean -------------------------------------------- */

static bool is_text(const ct_value *value, const char *text)
{
    return value->type == CT_STRING && ct_string_is(value->as.string, text);
}

/* If the entry gives the kind, unit, scale or origin an impossible value, says what the value must
 * be. Otherwise NULL. */
static const char *expected_value(const ct_arg *entry)
{
    const ct_value *value = &entry->value;
    if (ct_string_is(entry->key, CT_KEY_KIND)) {
        return is_text(value, "trace") || is_text(value, "profile") ? NULL : "trace or profile";
    }
    if (ct_string_is(entry->key, CT_KEY_UNIT)) {
        return value->type == CT_STRING ? NULL : "a string";
    }
    if (ct_string_is(entry->key, CT_KEY_SCALE)) {
        return value->type == CT_U64 && value->as.u64 <= CT_LARGEST_SCALE ? NULL : "a u64 up to 18";
    }
    if (ct_string_is(entry->key, CT_KEY_ORIGIN)) {
        return value->type == CT_I64 ? NULL : "an i64";
    }
    return NULL;
}

static bool is_default(const ct_arg *entry)
{
    if (ct_string_is(entry->key, CT_KEY_SCALE) || ct_string_is(entry->key, CT_KEY_ORIGIN)) {
        return ct_value_bits(&entry->value) == 0;
    }
    return (ct_string_is(entry->key, CT_KEY_KIND) && is_text(&entry->value, "trace")) ||
           (ct_string_is(entry->key, CT_KEY_UNIT) && is_text(&entry->value, "us"));
}

ct_metadata ct_tree_metadata(const ct_tree *tree)
{
    return tree->metadata;
}

ct_metadata ct_thread_metadata(const ct_thread *thread)
{
    return thread ? thread->metadata : (ct_metadata){0};
}

const ct_value *ct_metadata_find(ct_metadata metadata, const char *key)
{
    for (size_t i = 0; i < metadata.count; i++) {
        if (ct_string_is(metadata.entries[i].key, key)) {
            return &metadata.entries[i].value;
        }
    }
    return NULL;
}

ct_measure ct_measure_in(ct_metadata metadata)
{
    const ct_value *kind = ct_metadata_find(metadata, CT_KEY_KIND);
    const ct_value *unit = ct_metadata_find(metadata, CT_KEY_UNIT);
    const ct_value *scale = ct_metadata_find(metadata, CT_KEY_SCALE);
    const ct_value *origin = ct_metadata_find(metadata, CT_KEY_ORIGIN);
    return (ct_measure){
        .is_profile = kind && is_text(kind, "profile"),
        .unit = unit ? unit->as.string : ct_str("us"),
        .scale = scale ? (unsigned)scale->as.u64 : 0,
        .origin = origin ? origin->as.i64 : 0,
    };
}

ct_measure ct_tree_measure(const ct_tree *tree)
{
    return ct_measure_in(tree->metadata);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static uint8_t *put_metadata_text(uint8_t *at, ct_string text)
{
    at = ct_put_u32(at, (uint32_t)text.size);
    at = ct_put_bytes(at, text.data, text.size);
    *at = '\0';
    return at + 1;
}

ct_status ct_metadata_group_add(ct_metadata_group *group, bool is_for_tree, ct_arg entry,
                                ct_error *error)
{
    const char *expected = ct_value_is_valid(&entry.value) ? NULL : "a valid ct_value";
    if (!expected && is_for_tree) {
        expected = expected_value(&entry);
    }
    if (expected) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the metadata \"%.*s\" must be %s",
                       (int)ct_size_min(entry.key.size, 100), entry.key.data, expected);
    }

    bool is_string = entry.value.type == CT_STRING;
    size_t size = is_string ? ct_size_add(LEAST_TEXT_SIZE, entry.value.as.string.size) : 8;
    size = ct_size_add(ct_size_add(LEAST_TEXT_SIZE + 1, entry.key.size), size);
    if (ct_size_add(group->entries.size, size) >= UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the metadata passes the format's limit of 4 GiB");
    }
    uint8_t *at = ct_buffer_push(&group->entries, size);
    if (!at) {
        return ct_heap_fail(group->entries.heap, error);
    }
    at = put_metadata_text(at, entry.key);
    *at++ = (uint8_t)entry.value.type;
    if (is_string) {
        put_metadata_text(at, entry.value.as.string);
    } else {
        ct_put_u64(at, ct_value_bits(&entry.value));
    }
    group->count++;
    /* ct_write_metadata_group() leaves out a group that does not matter, which is one that only
     * repeats the tree's defaults, such as unit = "us". */
    group->matters = group->matters || !is_for_tree || !is_default(&entry);
    return CT_OK;
}

/* Finds the first entry with this key, and sets `*value`. Returns the entry's encoded bytes, or an
 * empty range if there is none. */
static ct_range find_entry(const ct_metadata_group *group, ct_string key, ct_value *value)
{
    ct_cursor cursor = ct_cursor_over(group->entries.data, group->entries.size);
    ct_arg entry;
    for (const uint8_t *at = cursor.next; ct_read_metadata_entry(&cursor, &entry);
         at = cursor.next) {
        if (ct_string_equal(entry.key, key)) {
            *value = entry.value;
            return (ct_range){at, (size_t)(cursor.next - at)};
        }
    }
    return (ct_range){0};
}

bool ct_metadata_group_find(const ct_metadata_group *group, ct_string key, ct_value *value)
{
    return find_entry(group, key, value).size > 0;
}

ct_status ct_metadata_group_set(ct_metadata_group *group, ct_arg entry, ct_error *error)
{
    ct_value value;
    ct_buffer *entries = &group->entries;
    ct_range old = find_entry(group, entry.key, &value);
    /* The new entry is added before the old is removed, so that a failure changes nothing. Adding
     * may move the buffer, so the old entry is remembered by its offset. */
    size_t at = old.size > 0 ? (size_t)(old.data - entries->data) : 0;
    ct_status status = ct_metadata_group_add(group, false, entry, error);
    if (status == CT_OK && old.size > 0) {
        entries->size -= old.size;
        memmove(entries->data + at, entries->data + at + old.size, entries->size - at);
        group->count--;
    }
    return status;
}

bool ct_write_metadata_group(ct_buffer *encoded, uint32_t owner, const ct_metadata_group *group)
{
    if (!group->matters) {
        return true;
    }
    return (encoded->size > 0 ||
            ct_buffer_append(encoded, metadata_opening, sizeof metadata_opening)) &&
           ct_buffer_append_u32(encoded, owner) && ct_buffer_append_u32(encoded, group->count) &&
           ct_buffer_append(encoded, group->entries.data, group->entries.size);
}

static ct_status encode_group(ct_buffer *encoded, uint32_t owner, ct_metadata metadata,
                              const ct_arg *extra, ct_error *error)
{
    ct_metadata_group group = {.entries.heap = encoded->heap};
    ct_status status = CT_OK;
    for (size_t i = 0; i < metadata.count && status == CT_OK; i++) {
        status = ct_metadata_group_add(&group, false, metadata.entries[i], error);
    }
    if (status == CT_OK && extra) {
        status = ct_metadata_group_add(&group, false, *extra, error);
    }
    if (status == CT_OK && !ct_write_metadata_group(encoded, owner, &group)) {
        status = ct_heap_fail(encoded->heap, error);
    }
    ct_buffer_free(&group.entries);
    return status;
}

ct_status ct_encode_metadata(ct_buffer *encoded, const ct_tree *tree, const ct_arg *extra,
                             uint32_t thread_count, ct_error *error)
{
    ct_status status = encode_group(encoded, CT_TREE_OWNER, tree->metadata, extra, error);
    for (uint32_t i = 0; i < thread_count && status == CT_OK; i++) {
        status = encode_group(encoded, i + 1, tree->threads[i].metadata, NULL, error);
    }
    return status;
}

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct metadata_reader {
    ct_tree *tree;
    ct_cursor cursor;
    size_t file_offset; /* of the cursor's start */
    ct_error *error;
    ct_range latest; /* the entries of the previous group */
} metadata_reader;

static ct_status fail_metadata(const metadata_reader *reader, size_t at, const char *cause)
{
    size_t offset = reader->file_offset + at;
    return ct_fail(reader->error, CT_ERR_CORRUPT, offset, "the metadata is damaged at byte %zu: %s",
                   offset, cause);
}

static bool read_metadata_text(ct_cursor *cursor, ct_string *text)
{
    *text = ct_cursor_string(cursor);
    return ct_cursor_u8(cursor) == '\0' && !cursor->is_cut;
}

bool ct_read_metadata_entry(ct_cursor *cursor, ct_arg *entry)
{
    bool has_key = read_metadata_text(cursor, &entry->key);
    uint8_t type = ct_cursor_u8(cursor);
    if (!has_key || type > CT_BOOL) {
        return false;
    }
    if (type == CT_STRING) {
        entry->value.type = CT_STRING;
        return read_metadata_text(cursor, &entry->value.as.string);
    }
    ct_value_set_bits(&entry->value, (ct_type)type, ct_cursor_u64(cursor));
    return !cursor->is_cut;
}

static ct_status read_entries(metadata_reader *reader, uint32_t owner, uint32_t count)
{
    ct_tree *tree = reader->tree;
    const uint8_t *first = reader->cursor.next;
    /* The threads of one process mostly have the same entries, and then share one decoded copy.
     * This thread is threads[owner - 1], and the one before it is threads[owner - 2]. */
    if (owner > 1 && reader->latest.size > 0 && count == tree->threads[owner - 2].metadata.count &&
        reader->latest.size <= ct_cursor_left(&reader->cursor) &&
        memcmp(first, reader->latest.data, reader->latest.size) == 0) {
        tree->threads[owner - 1].metadata = tree->threads[owner - 2].metadata;
        ct_cursor_skip(&reader->cursor, reader->latest.size);
        return CT_OK;
    }
    ct_arg *entries = ct_arena_allocate(&tree->arena, ct_size_multiply(count, sizeof *entries));
    if (!entries) {
        return ct_heap_fail(&tree->heap, reader->error);
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = ct_cursor_offset(&reader->cursor);
        if (!ct_read_metadata_entry(&reader->cursor, &entries[i])) {
            return fail_metadata(reader, at, "an entry is malformed");
        }
        if (owner == CT_TREE_OWNER && expected_value(&entries[i])) {
            return fail_metadata(reader, at, "the kind, unit, scale or origin is impossible");
        }
    }
    ct_metadata *metadata =
        owner == CT_TREE_OWNER ? &tree->metadata : &tree->threads[owner - 1].metadata;
    *metadata = (ct_metadata){entries, count};
    reader->latest = (ct_range){first, (size_t)(reader->cursor.next - first)};
    return CT_OK;
}

static ct_status read_groups(metadata_reader *reader)
{
    ct_cursor *cursor = &reader->cursor;
    ct_status status = CT_OK;
    uint64_t least_owner = CT_TREE_OWNER;
    while (status == CT_OK && ct_cursor_left(cursor) > 0) {
        size_t at = ct_cursor_offset(cursor);
        uint32_t owner = ct_cursor_u32(cursor);
        uint32_t count = ct_cursor_u32(cursor);
        if (cursor->is_cut || !ct_cursor_could_hold(cursor, count, LEAST_ENTRY_SIZE)) {
            return fail_metadata(reader, at, "a group runs past its end");
        }
        if (owner < least_owner || owner > reader->tree->thread_count) {
            return fail_metadata(reader, at, "a group is out of order or belongs to no thread");
        }
        least_owner = (uint64_t)owner + 1;
        status = read_entries(reader, owner, count);
    }
    return status;
}

ct_status ct_read_metadata(ct_tree *tree, ct_error *error)
{
    ct_string encoded = tree->strings[tree->string_count];
    /* In the file, only the u32 count of threads follows the metadata before the head ends. */
    metadata_reader reader = {
        .tree = tree,
        .cursor = ct_cursor_over(encoded.data, encoded.size),
        .file_offset = tree->head.size - CT_COUNT_SIZE - encoded.size,
        .error = error,
    };
    ct_cursor_skip(&reader.cursor, PREFIX_SIZE);
    uint32_t version = ct_cursor_u32(&reader.cursor);
    if (reader.cursor.is_cut) {
        return fail_metadata(&reader, PREFIX_SIZE, "it has no version");
    }
    if (version != METADATA_VERSION) {
        return ct_fail(error, CT_ERR_VERSION, reader.file_offset + PREFIX_SIZE,
                       "the metadata has version %" PRIu32 "; this release reads version %d",
                       version, METADATA_VERSION);
    }
    return read_groups(&reader);
}

ct_string ct_metadata_of_first_threads(ct_string encoded, uint32_t thread_count)
{
    ct_cursor cursor = ct_cursor_over(encoded.data, encoded.size);
    ct_cursor_skip(&cursor, sizeof metadata_opening);
    while (ct_cursor_left(&cursor) > 0) {
        size_t group_at = ct_cursor_offset(&cursor);
        if (ct_cursor_u32(&cursor) > thread_count) {
            return (ct_string){encoded.data, group_at};
        }
        for (uint32_t count = ct_cursor_u32(&cursor); count > 0; count--) {
            ct_arg entry;
            if (!ct_read_metadata_entry(&cursor, &entry)) {
                return encoded;
            }
        }
    }
    return encoded;
}

bool ct_metadata_means_microseconds(ct_string encoded)
{
    ct_cursor cursor = ct_cursor_over(encoded.data, encoded.size);
    ct_cursor_skip(&cursor, sizeof metadata_opening);
    /* Only the tree's group can give the unit, and if there is one it comes first. */
    uint32_t count = ct_cursor_u32(&cursor) == CT_TREE_OWNER ? ct_cursor_u32(&cursor) : 0;
    bool has_unit = false; /* of repeated keys, the first counts */
    bool has_scale = false;
    for (ct_arg entry; count > 0 && ct_read_metadata_entry(&cursor, &entry); count--) {
        bool is_unit = !has_unit && ct_string_is(entry.key, CT_KEY_UNIT);
        bool is_scale = !has_scale && ct_string_is(entry.key, CT_KEY_SCALE);
        if ((is_unit || is_scale) && !is_default(&entry)) {
            return false;
        }
        has_unit |= is_unit;
        has_scale |= is_scale;
    }
    return true;
}
