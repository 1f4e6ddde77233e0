#include "profiler/elf_file.h"

#include "core/base/compiler.h"
#include "core/io/file.h"
#include "core/io/os.h"
#include "core/io/path.h"
#include "profiler/memory.h"

#include <link.h>
#include <stdio.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Sym) elf_symbol;
typedef ElfW(Nhdr) elf_note;

enum {
    NAME_SIZE = 2 * CT_PATH_MAX,
    LONGEST_BUILD_ID = 64
};

ct_string ct_elf_open(const char *path)
{
    ct_string file = {0};
    int descriptor = ct_file_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (descriptor < 0) {
        return file;
    }
    struct stat status;
    if (ct_os_fstat(descriptor, &status) == 0 && status.st_size >= (off_t)sizeof(elf_header)) {
        file.size = (size_t)status.st_size;
        file.data = (const char *)ct_os_map_for_reading(descriptor, file.size);
    }
    ct_os_release(descriptor);
    if (!file.data || memcmp(file.data, ELFMAG, SELFMAG) != 0) {
        ct_elf_close(file);
        return (ct_string){0};
    }
    return file;
}

void ct_elf_close(ct_string file)
{
    if (file.data) {
        ct_os_unmap((const uint8_t *)file.data, file.size);
    }
}

/* NULL unless the file holds these bytes. */
static const void *part_of(ct_string file, uint64_t offset, uint64_t size)
{
    bool is_within = file.data && offset <= file.size && size <= file.size - offset;
    return is_within ? file.data + offset : NULL;
}

uint64_t ct_elf_address(ct_string file, uint64_t offset)
{
    const elf_header *header = part_of(file, 0, sizeof *header);
    const elf_segment *segments =
        header ? part_of(file, header->e_phoff, header->e_phnum * sizeof *segments) : NULL;
    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        uint64_t within = offset - segments[i].p_offset;
        if (segments[i].p_type == PT_LOAD && within < segments[i].p_filesz) {
            return segments[i].p_vaddr + within;
        }
    }
    return offset;
}

/* ---- Sections -------------------------------------------------------------------------------- */

static const elf_section *section_at(ct_string file, size_t index)
{
    const elf_header *header = part_of(file, 0, sizeof *header);
    if (!header || index >= header->e_shnum) {
        return NULL;
    }
    return part_of(file, header->e_shoff + index * sizeof(elf_section), sizeof(elf_section));
}

static ct_string bytes_of(ct_string file, const elf_section *section)
{
    const char *bytes = section && section->sh_type != SHT_NOBITS
                            ? part_of(file, section->sh_offset, section->sh_size)
                            : NULL;
    return (ct_string){bytes, bytes ? section->sh_size : 0};
}

/* NULL unless a whole string lies there. */
static const char *text_at(ct_string table, size_t offset)
{
    bool is_whole = offset < table.size && memchr(table.data + offset, '\0', table.size - offset);
    return is_whole ? table.data + offset : NULL;
}

static const elf_section *find_section(ct_string file, const char *name)
{
    const elf_header *header = part_of(file, 0, sizeof *header);
    ct_string names = bytes_of(file, header ? section_at(file, header->e_shstrndx) : NULL);
    const elf_section *section = NULL;
    for (size_t i = 0; (section = section_at(file, i)); i++) {
        const char *own = text_at(names, section->sh_name);
        if (own && strcmp(own, name) == 0) {
            break;
        }
    }
    return section;
}

/* False if the file has no such table. */
static bool visit_table(ct_string file, const char *name, ct_function_visitor visitor)
{
    const elf_section *section = find_section(file, name);
    ct_string table = bytes_of(file, section);
    ct_string names = bytes_of(file, section ? section_at(file, section->sh_link) : NULL);
    const elf_symbol *symbols = (const void *)table.data;
    for (size_t i = 0; i < table.size / sizeof *symbols; i++) {
        const elf_symbol *each = &symbols[i];
        const char *text = text_at(names, each->st_name);
        if (ELF64_ST_TYPE(each->st_info) == STT_FUNC && each->st_value != 0 && text) {
            visitor.visit(visitor.context, text, each->st_value, each->st_size);
        }
    }
    return table.size > 0;
}

/* ---- Separate symbols ------------------------------------------------------------------------ */

/* Unless `checksum` is NULL, a file without it is left from another build. */
static bool visit_debug_file(const char *path, const char *checksum, ct_function_visitor visitor)
{
    ct_string file = ct_elf_open(path);
    uint32_t own = checksum ? (uint32_t)crc32_z(0, (const Bytef *)file.data, file.size) : 0;
    bool is_read = (!checksum || memcmp(checksum, &own, sizeof own) == 0) &&
                   visit_table(file, ".symtab", visitor);
    ct_elf_close(file);
    return is_read;
}

static bool follow_build_id(ct_string file, char *name, ct_function_visitor visitor)
{
    const size_t id_at = sizeof(elf_note) + sizeof "GNU";
    ct_string note = bytes_of(file, find_section(file, ".note.gnu.build-id"));
    const elf_note *head = part_of(note, 0, sizeof *head);
    const uint8_t *id = head ? part_of(note, id_at, head->n_descsz) : NULL;
    if (!id || head->n_descsz > LONGEST_BUILD_ID) {
        return false;
    }
    int size = snprintf(name, NAME_SIZE, DEBUG_FOLDER "/.build-id/");
    for (size_t i = 0; i < head->n_descsz; i++) {
        size += snprintf(name + size, NAME_SIZE - (size_t)size, "%02x%s", id[i], i == 0 ? "/" : "");
    }
    snprintf(name + size, NAME_SIZE - (size_t)size, ".debug");
    return visit_debug_file(name, NULL, visitor);
}

/* The link is a file's name, and in its last four bytes that file's CRC-32. */
static bool follow_link(ct_string file, const char *path, char *name, ct_function_visitor visitor)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    ct_string link = bytes_of(file, find_section(file, ".gnu_debuglink"));
    for (size_t i = 0; i < CT_COUNT_OF(places) && link.size > 4 && text_at(link, 0); i++) {
        snprintf(name, NAME_SIZE, "%s%.*s%s%s", places[i][0], (int)ct_path_directory_size(path),
                 path, places[i][1], link.data);
        if (visit_debug_file(name, link.data + link.size - 4, visitor)) {
            return true;
        }
    }
    return false;
}

/* A signal handler's stack may have no room for a path. */
static bool visit_separate(ct_string file, const char *path, ct_function_visitor visitor)
{
    char *name = ct_heap_allocate(&ct_profiler_heap, NAME_SIZE);
    bool is_read =
        name && (follow_build_id(file, name, visitor) || follow_link(file, path, name, visitor));
    ct_heap_release(&ct_profiler_heap, name, NAME_SIZE);
    return is_read;
}

void ct_elf_visit(ct_string file, const char *path, ct_function_visitor visitor)
{
    if (!path || (!visit_table(file, ".symtab", visitor) && !visit_separate(file, path, visitor))) {
        visit_table(file, ".dynsym", visitor);
    }
}
