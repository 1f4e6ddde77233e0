/* Finds the .abc file of a module that an Ark profile names, and reads the names of its methods. A
 * module is a file of bytecode for ArkCompiler's virtual machine. It has these parts:
 *
 *     header   magic, checksum, version, size, the range of foreign items, the list of classes
 *     class    name, superclass, flags, count of fields, count of methods, tags, fields, methods
 *     member   (a field or a method) two u16 indexes, the offset of its name, flags, tags
 *     tags     optional attributes, each a byte and a payload, up to a zero byte
 *
 * A foreign item is one that the module only declares, and that another module defines.
 *
 * A profile identifies a method by its offset in the module. The method's name can be found from
 * there, but its class cannot, and the offset may be stale. So ct_abc_index() walks every class,
 * and notes where each of its methods begins.
 *
 * Reading goes through a ct_cursor. Past the end of the file, a cursor gives zeros and sets its
 * `is_cut`, so one check after several reads is enough. */
#include "convert/formats/ark/ark.h"

#include "core/format/varint.h"
#include "core/io/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

enum {
    CHECKSUM_AT = 8,   /* a name with _AT is a byte offset, in the header unless noted */
    CHECKED_FROM = 12, /* the checksum covers the file from here on */
    FILE_SIZE_AT = 16,
    FOREIGN_AT = 20,     /* a u32 start, and then a u32 size */
    CLASS_COUNT_AT = 32, /* a u32 count, and then the u32 offset of the list of classes */
    HEADER_SIZE = 40,
    MEMBER_NAME_AT = 4, /* from the start of a field or method */
    LONGEST_STRING = 1 << 16
};

/* How to skip each tag's payload. The first character is for tag 1, the second for tag 2, and so
 * on. A digit means so many bytes, "v" a varint, and "l" (a letter) a varint count and so many
 * u16. */
static const char class_tags[] = "l144444";
static const char field_tags[] = "v44444";
static const char method_tags[] = "4144444442";

bool ct_abc_stated_checksum(const uint8_t *header, uint32_t *checksum)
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

/* A string is a varint length, the bytes and a NUL. The length counts UTF-16 units, so only the
 * NUL says where the bytes end. If there is no NUL, this skips past the end, which sets `is_cut`.
 */
static ct_string take_string(ct_cursor *cursor)
{
    ct_cursor_varint(cursor);
    const uint8_t *first = cursor->next;
    const uint8_t *nul = memchr(first, '\0', ct_size_min(ct_cursor_left(cursor), LONGEST_STRING));
    ct_cursor_skip(cursor, nul ? (uint64_t)(nul - first) + 1 : UINT64_MAX);
    return (ct_string){(const char *)first, nul ? (size_t)(nul - first) : 0};
}

/* `payloads` is one of the three tables above. False for an unknown tag, or at the end of the
 * file. */
static bool skip_tags(ct_cursor *cursor, const char *payloads)
{
    for (size_t tag = ct_cursor_u8(cursor); tag != 0; tag = ct_cursor_u8(cursor)) {
        if (tag > strlen(payloads)) {
            return false;
        }
        char payload = payloads[tag - 1];
        if (payload == 'v') {
            /* Not ct_cursor_varint(), since a signed one may set bits past the 64th. */
            while (ct_cursor_u8(cursor) >= CT_VARINT_MORE) {
            }
        } else if (payload == 'l') {
            ct_cursor_skip(cursor, ct_size_multiply(ct_size_from_u64(ct_cursor_varint(cursor)), 2));
        } else {
            ct_cursor_skip(cursor, (uint64_t)(payload - '0'));
        }
    }
    return !cursor->is_cut;
}

static bool skip_member(ct_cursor *cursor, const char *payloads)
{
    ct_cursor_skip(cursor, MEMBER_NAME_AT + sizeof(uint32_t)); /* the indexes and the name */
    ct_cursor_varint(cursor);
    return skip_tags(cursor, payloads);
}

static ct_status fail_at(size_t offset, const char *fault, ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, offset, "it is damaged at byte %zu: %s", offset, fault);
}

/* Reads past the class at the cursor, and adds its methods to `class_by_method`. */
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
        if (!ct_map_set(abc->bytes.heap, &abc->class_by_method, ct_cursor_offset(cursor), 0,
                        class_at)) {
            return ct_heap_fail(abc->bytes.heap, error);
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
    if (abc->bytes.size < HEADER_SIZE || abc->bytes.size < ct_get_u32(header + FILE_SIZE_AT)) {
        return fail_at(abc->bytes.size, "the rest is missing", error);
    }
    uint32_t foreign_start = ct_get_u32(header + FOREIGN_AT);
    uint32_t foreign_size = ct_get_u32(header + FOREIGN_AT + 4);
    ct_cursor index = cursor_at(abc, ct_get_u32(header + CLASS_COUNT_AT + 4));
    /* In a valid file no two classes overlap, so their sizes add up to no more than the file's.
     * Checking that keeps a damaged file from costing quadratic time. */
    size_t unread = abc->bytes.size;
    for (uint32_t left = ct_get_u32(header + CLASS_COUNT_AT); left > 0; left--) {
        uint32_t offset = ct_cursor_u32(&index);
        if (index.is_cut) {
            return fail_at(CLASS_COUNT_AT, "the list of classes runs past the end", error);
        }
        if (offset >= foreign_start && offset - foreign_start < foreign_size) {
            continue; /* the class is only declared here, and has no methods */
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
    return size >= HEADER_SIZE &&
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
    owner->size -= owner->size > 0 && owner->data[owner->size - 1] == ';'; /* drops a final ';' */
    ct_cursor name_offset = cursor_at(abc, offset + MEMBER_NAME_AT);
    cursor = cursor_at(abc, ct_cursor_u32(&name_offset));
    *name = take_string(&cursor);
    return !cursor.is_cut;
}

void ct_abc_free(ct_abc *abc)
{
    ct_buffer_free(&abc->bytes);
    ct_map_free(&abc->class_by_method);
}

/* ---- Finding a module's file ----------------------------------------------------------------- */

/* The machine that reads a profile is seldom the one that was profiled, so several paths are tried.
 * The first file with the right checksum is the module. */
typedef struct module_search {
    const ct_importer *importer;
    ct_string path; /* this and the checksum are as the profile states them */
    uint32_t checksum;
    ct_abc abc;       /* has bytes once the module has been found */
    ct_error refusal; /* why the first file of that name would not do */
} module_search;

/* Reads and indexes the file if it is the module that is sought. The path comes from the profile
 * and could name any file, so only the header is read until the magic and the checksum have
 * matched. */
static ct_status load_module(module_search *search, ct_source *file, ct_error *error)
{
    ct_buffer *bytes = &search->abc.bytes;
    uint8_t header[HEADER_SIZE] = {0};
    uint32_t checksum = 0;
    ct_status status = ct_source_read_up_to(file, bytes, HEADER_SIZE, error);
    if (status != CT_OK) {
        return status;
    }
    ct_put_bytes(header, bytes->data, ct_size_min(bytes->size, HEADER_SIZE));
    if (!ct_abc_stated_checksum(header, &checksum)) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "it is not an .abc file");
    }
    if (checksum != search->checksum) {
        return ct_fail(error, CT_ERR_FORMAT, 0, "its checksum is %" PRIu32 ", not %" PRIu32,
                       checksum, search->checksum);
    }
    status = ct_source_read_all(file, bytes, error);
    return status == CT_OK ? ct_abc_index(&search->abc, error) : status;
}

/* Loads the file as the module or, if it will not do, notes why. */
static void try_file(module_search *search, const char *path)
{
    ct_file_source file;
    ct_error cause;
    ct_status status = ct_file_source_open(&file, path, &cause);
    if (status == CT_OK) {
        status = load_module(search, &file.source, &cause);
    }
    ct_file_source_close(&file);
    if (status != CT_OK) {
        ct_abc_free(&search->abc);
        ct_error_name_path(&cause, status, path);
        search->refusal = search->refusal.status == CT_OK ? cause : search->refusal;
    } else if (!ct_abc_is_intact(&search->abc)) {
        ct_warn(&search->importer->warnings, CT_ERR_CORRUPT, 0,
                "%s does not match its own checksum, so names from it may be wrong", path);
    }
}

/* Tries the file `name` in `directory`, unless the module has been found already. */
static void try_path(module_search *search, ct_string directory, ct_string name)
{
    char path[CT_PATH_MAX];
    if (search->abc.bytes.size > 0 || directory.size + name.size + 2 > sizeof path) {
        return;
    }
    bool lacks_slash = directory.size > 0 && directory.data[directory.size - 1] != '/';
    snprintf(path, sizeof path, "%.*s%s%.*s", (int)directory.size, directory.data,
             lacks_slash ? "/" : "", (int)name.size, name.data);
    /* A pipe, a device or a file of the kernel's, which has no size, could block for ever. */
    if (ct_path_file_size(path) > 0) {
        try_file(search, path);
    }
}

/* For a module "/a/b/c.abc", tries "c.abc", "b/c.abc" and "a/b/c.abc" in the directory. It stops
 * at a component "..", which could lead out of the directory. */
static void try_under(module_search *search, ct_string directory)
{
    ct_string path = search->path;
    for (size_t at = path.size; at-- > 0;) {
        bool starts_component = path.data[at] != '/' && (at == 0 || path.data[at - 1] == '/');
        if (starts_component && ct_string_starts_with(ct_after(path, at), ct_str("../"))) {
            return;
        }
        if (starts_component) {
            try_path(search, directory, ct_after(path, at));
        }
    }
}

ct_abc ct_ark_find_module(const ct_importer *importer, ct_string path, uint32_t checksum)
{
    module_search search = {importer, path, checksum, .abc.bytes.heap = importer->heap};
    /* First the path as the profile states it, and then the profile's own directory. A profile that
     * is read from memory has no path, and gets only the directories that the user gave. */
    if (importer->path) {
        try_path(&search, ct_str(""), path);
        try_under(&search, (ct_string){importer->path, ct_path_directory_size(importer->path)});
    }
    for (size_t i = 0; i < importer->options->setting_count; i++) {
        const ct_setting *setting = &importer->options->settings[i];
        if (strcmp(setting->name, CT_ARK_MODULE_DIR) == 0) {
            try_under(&search, ct_str(setting->value));
        }
    }
    if (search.refusal.status == CT_OK) {
        ct_fail(&search.refusal, CT_ERR_IO, 0, "it was not found; give --" CT_ARK_MODULE_DIR);
    }
    if (search.abc.bytes.size == 0 && ct_scope_is_ok(importer->scope)) {
        ct_warn(&importer->warnings, search.refusal.status, 0,
                "the methods of %.*s have no names: %s", (int)ct_size_min(path.size, 200),
                path.data, search.refusal.message);
    }
    return search.abc;
}
