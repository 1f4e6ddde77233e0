#include "convert/formats/ark/ark.h"

#include "core/base/error.h"
#include "core/format/varint.h"

#include <zlib.h>

enum {
    CHECKSUM_AT = 8,
    CHECKED_FROM = 12,
    FILE_SIZE_AT = 16,
    FOREIGN_AT = 20,
    CLASS_COUNT_AT = 32,
    MEMBER_NAME_AT = 4,
    LONGEST_STRING = 1 << 16
};

/* What follows each tag from 1 on: so many bytes, a (v)arint, or a (l)ist of u16. */
static const char class_tags[] = "l144444";
static const char field_tags[] = "v44444";
static const char method_tags[] = "4144444442";

bool ct_abc_stated_checksum(const uint8_t header[CT_ABC_HEADER_SIZE], uint32_t *checksum)
{
    *checksum = ct_get_u32(header + CHECKSUM_AT);
    return memcmp(header, "PANDA\0\0", CHECKSUM_AT) == 0;
}

static ct_cursor cursor_at(const ct_abc *abc, uint64_t offset)
{
    ct_cursor cursor = ct_cursor_over(abc->bytes.data, abc->bytes.size);
    ct_cursor_skip(&cursor, offset);
    return cursor;
}

/* The stored length counts UTF-16 units, so only the NUL says where the bytes end. */
static ct_string take_string(ct_cursor *cursor)
{
    ct_cursor_varint(cursor);
    const uint8_t *first = cursor->next;
    const uint8_t *nul = memchr(first, '\0', ct_size_min(ct_cursor_left(cursor), LONGEST_STRING));
    ct_cursor_skip(cursor, nul ? (uint64_t)(nul - first) + 1 : UINT64_MAX);
    return (ct_string){(const char *)first, nul ? (size_t)(nul - first) : 0};
}

/* Not ct_cursor_varint(): a signed one may set bits past the 64th. */
static void skip_varint(ct_cursor *cursor)
{
    bool has_more = true;
    while (has_more) {
        has_more = ct_cursor_u8(cursor) >= CT_VARINT_MORE;
    }
}

/* False for an unknown tag, or at the end of the file. */
static bool skip_tags(ct_cursor *cursor, const char *payloads)
{
    for (size_t tag = ct_cursor_u8(cursor); tag != 0; tag = ct_cursor_u8(cursor)) {
        if (tag > strlen(payloads)) {
            return false;
        }
        char payload = payloads[tag - 1];
        if (payload == 'v') {
            skip_varint(cursor);
        } else if (payload == 'l') {
            ct_cursor_skip(cursor, ct_size_multiply(ct_size_from_u64(ct_cursor_varint(cursor)), 2));
        } else {
            ct_cursor_skip(cursor, (uint64_t)(payload - '0'));
        }
    }
    return !cursor->is_cut;
}

/* Fields and methods begin alike: two indexes, the offset of a name, and flags. */
static bool skip_member(ct_cursor *cursor, const char *payloads)
{
    ct_cursor_skip(cursor, MEMBER_NAME_AT + sizeof(uint32_t));
    ct_cursor_varint(cursor);
    return skip_tags(cursor, payloads);
}

static ct_status fail_at(size_t offset, const char *fault, ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, offset, "it is damaged at byte %zu: %s", offset, fault);
}

static ct_status index_class(ct_abc *abc, ct_cursor *cursor, ct_error *error)
{
    size_t class_at = ct_cursor_offset(cursor);
    take_string(cursor);
    ct_cursor_skip(cursor, sizeof(uint32_t)); /* the superclass */
    ct_cursor_varint(cursor);                 /* the flags */
    uint64_t field_count = ct_cursor_varint(cursor);
    uint64_t method_count = ct_cursor_varint(cursor);
    bool is_valid = skip_tags(cursor, class_tags);
    for (uint64_t i = 0; i < field_count && is_valid; i++) {
        is_valid = skip_member(cursor, field_tags);
    }
    for (uint64_t i = 0; i < method_count && is_valid; i++) {
        if (!ct_map_put(&abc->class_by_method, ct_cursor_offset(cursor), 0, class_at)) {
            return ct_heap_fail(abc->class_by_method.heap, error);
        }
        is_valid = skip_member(cursor, method_tags);
    }
    if (is_valid) {
        return CT_OK;
    }
    return fail_at(ct_cursor_offset(cursor),
                   cursor->is_cut ? "a class runs past the end" : "a tag is unknown", error);
}

ct_status ct_abc_index(ct_abc *abc, ct_error *error)
{
    const uint8_t *header = abc->bytes.data;
    if (abc->bytes.size < CT_ABC_HEADER_SIZE ||
        abc->bytes.size < ct_get_u32(header + FILE_SIZE_AT)) {
        return fail_at(abc->bytes.size, "the rest is missing", error);
    }
    uint32_t foreign_start = ct_get_u32(header + FOREIGN_AT);
    uint32_t foreign_size = ct_get_u32(header + FOREIGN_AT + 4);
    ct_cursor index = cursor_at(abc, ct_get_u32(header + CLASS_COUNT_AT + 4));
    /* Classes lie apart. Were they allowed to overlap, the work could be quadratic. */
    size_t unread = abc->bytes.size;
    for (uint32_t left = ct_get_u32(header + CLASS_COUNT_AT); left > 0; left--) {
        uint32_t offset = ct_cursor_u32(&index);
        if (index.is_cut) {
            return fail_at(CLASS_COUNT_AT, "the list of classes runs past the end", error);
        }
        if (offset >= foreign_start && offset - foreign_start < foreign_size) {
            continue;
        }
        ct_cursor cursor = cursor_at(abc, offset);
        ct_status status = index_class(abc, &cursor, error);
        if (status != CT_OK) {
            return status;
        }
        if (ct_cursor_offset(&cursor) - offset > unread) {
            return fail_at(offset, "classes overlap", error);
        }
        unread -= ct_cursor_offset(&cursor) - offset;
    }
    return CT_OK;
}

bool ct_abc_is_intact(const ct_abc *abc)
{
    const uint8_t *file = abc->bytes.data;
    uint32_t size = ct_get_u32(file + FILE_SIZE_AT);
    return size >= CT_ABC_HEADER_SIZE &&
           adler32(1, file + CHECKED_FROM, size - CHECKED_FROM) == ct_get_u32(file + CHECKSUM_AT);
}

bool ct_abc_find_method(const ct_abc *abc, uint64_t offset, ct_string *owner, ct_string *name)
{
    size_t class_at = ct_map_get(&abc->class_by_method, offset, 0);
    if (class_at == CT_MAP_ABSENT) {
        return false;
    }
    ct_cursor cursor = cursor_at(abc, class_at);
    *owner = take_string(&cursor);
    owner->size -= owner->size > 0 && owner->data[owner->size - 1] == ';';
    cursor = cursor_at(abc, offset + MEMBER_NAME_AT);
    cursor = cursor_at(abc, ct_cursor_u32(&cursor));
    *name = take_string(&cursor);
    return !cursor.is_cut;
}

void ct_abc_free(ct_abc *abc)
{
    ct_buffer_free(&abc->bytes);
    ct_map_free(&abc->class_by_method);
}
