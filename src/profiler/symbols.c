/* Finds the name of a function from its address, as a debugger would.
 *
 * A *module* is the code of the program or of one library. /proc/self/maps says which file an
 * address was loaded from, and that file's ELF symbol table has the name. For a stripped file, the
 * table is sought in the separate debug file that its build id or its .gnu_debuglink names.
 *
 * A module is read whole when its first function is called. Demangling needs malloc(), which is
 * safe then, and would not be on the first call of a signal handler. Nothing here waits for a lock:
 * a thread inside dlopen() holds the loader's, and may be waiting for this thread. That is why
 * modules are found through /proc, and not by asking the loader.
 *
 * A *mapping* is one line of /proc/self/maps. An ELF file that is mapped for reading is held as a
 * ct_string of all its bytes. */
#include "profiler/profiler.h"

#include "core/base/value.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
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

/* ---- ELF files, which are mapped and may be damaged ------------------------------------------ */

static void close_elf(ct_string file)
{
    if (file.data) {
        ct_os_unmap((const uint8_t *)file.data, file.size);
    }
}

/* Gives no bytes if the file is not ELF. */
static ct_string open_elf(const char *path)
{
    ct_string file = {0};
    int descriptor = ct_file_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (descriptor < 0) {
        return file;
    }
    struct stat status;
    if (fstat(descriptor, &status) == 0 && status.st_size >= (off_t)sizeof(elf_header)) {
        file.size = (size_t)status.st_size;
        file.data = (const char *)ct_os_map_for_reading(descriptor, file.size);
    }
    close(descriptor);
    if (!file.data || memcmp(file.data, ELFMAG, SELFMAG) != 0) {
        close_elf(file);
        return (ct_string){0};
    }
    return file;
}

/* NULL unless the file holds these bytes. */
static const void *bytes_at(ct_string file, uint64_t offset, uint64_t size)
{
    bool is_within = file.data && offset <= file.size && size <= file.size - offset;
    return is_within ? file.data + offset : NULL;
}

/* The address that the file gives to its byte at `offset`. */
static uint64_t address_in_file(ct_string file, uint64_t offset)
{
    const elf_header *header = bytes_at(file, 0, sizeof *header);
    const elf_segment *segments =
        header ? bytes_at(file, header->e_phoff, header->e_phnum * sizeof *segments) : NULL;
    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        uint64_t within = offset - segments[i].p_offset;
        if (segments[i].p_type == PT_LOAD && within < segments[i].p_filesz) {
            return segments[i].p_vaddr + within;
        }
    }
    return offset;
}

static const elf_section *section_at(ct_string file, size_t index)
{
    const elf_header *header = bytes_at(file, 0, sizeof *header);
    if (!header || index >= header->e_shnum) {
        return NULL;
    }
    return bytes_at(file, header->e_shoff + index * sizeof(elf_section), sizeof(elf_section));
}

static ct_string bytes_of(ct_string file, const elf_section *section)
{
    const char *bytes = section && section->sh_type != SHT_NOBITS
                            ? bytes_at(file, section->sh_offset, section->sh_size)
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
    const elf_header *header = bytes_at(file, 0, sizeof *header);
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

typedef struct symbol_table {
    const elf_symbol *symbols;
    size_t count; /* 0 if the file has no such table */
    ct_string names;
} symbol_table;

static symbol_table find_symbols(ct_string file, const char *section_name)
{
    const elf_section *section = find_section(file, section_name);
    ct_string table = bytes_of(file, section);
    ct_string names = bytes_of(file, section ? section_at(file, section->sh_link) : NULL);
    return (symbol_table){(const void *)table.data, table.size / sizeof(elf_symbol), names};
}

/* NULL unless the symbol is a function that this file defines. */
static const char *function_name(const symbol_table *table, size_t index)
{
    const elf_symbol *symbol = &table->symbols[index];
    bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value != 0;
    return is_function ? text_at(table->names, symbol->st_name) : NULL;
}

/* ---- Separate debug files. Each function has a buffer `name` of NAME_SIZE bytes. ------------- */

/* Gives no bytes unless the file has symbols and, if `checksum` is not NULL, that CRC-32. A file
 * with another checksum is left from another build. */
static ct_string open_debug_file(const char *name, const char *checksum)
{
    ct_string file = open_elf(name);
    uint32_t own = checksum ? (uint32_t)crc32_z(0, (const Bytef *)file.data, file.size) : 0;
    if ((checksum && memcmp(checksum, &own, sizeof own) != 0) ||
        find_symbols(file, ".symtab").count == 0) {
        close_elf(file);
        return (ct_string){0};
    }
    return file;
}

/* The build id abcdef names /usr/lib/debug/.build-id/ab/cdef.debug. */
static ct_string open_by_build_id(ct_string file, char *name)
{
    ct_string note = bytes_of(file, find_section(file, ".note.gnu.build-id"));
    const elf_note *head = bytes_at(note, 0, sizeof *head);
    const uint8_t *id = head ? bytes_at(note, sizeof *head + sizeof "GNU", head->n_descsz) : NULL;
    if (!id || head->n_descsz > LONGEST_BUILD_ID) {
        return (ct_string){0};
    }
    int size = snprintf(name, NAME_SIZE, DEBUG_FOLDER "/.build-id/");
    for (size_t i = 0; i < head->n_descsz; i++) {
        size += snprintf(name + size, NAME_SIZE - (size_t)size, "%02x%s", id[i], i == 0 ? "/" : "");
    }
    snprintf(name + size, NAME_SIZE - (size_t)size, ".debug");
    return open_debug_file(name, NULL);
}

/* The link is a file's name, and in its last four bytes that file's CRC-32. The file lies in the
 * directory of `path`, with a prefix or a subdirectory from the table. */
static ct_string open_by_link(ct_string file, const char *path, char *name)
{
    static const char *const folders[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    ct_string link = bytes_of(file, find_section(file, ".gnu_debuglink"));
    bool has_link = link.size > 4 && text_at(link, 0);
    ct_string found = {0};
    for (size_t i = 0; i < CT_COUNT_OF(folders) && has_link && !found.data; i++) {
        snprintf(name, NAME_SIZE, "%s%.*s%s%s", folders[i][0], (int)ct_path_directory_size(path),
                 path, folders[i][1], link.data);
        found = open_debug_file(name, link.data + link.size - 4);
    }
    return found;
}

static ct_string open_separate_symbols(ct_string file, const char *path)
{
    /* A signal handler's stack may have no room for a path. */
    char *name = ct_heap_allocate(&ct_profiler_heap, NAME_SIZE);
    ct_string found = name ? open_by_build_id(file, name) : (ct_string){0};
    found = name && !found.data ? open_by_link(file, path, name) : found;
    ct_heap_release(&ct_profiler_heap, name, NAME_SIZE);
    return found;
}

/* ---- Mappings -------------------------------------------------------------------------------- */

/* A line of /proc/self/maps. */
typedef struct mapping {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset;
    uint64_t inode;
    bool is_code;
    bool is_deleted; /* or replaced, as by a new build */
    const char *path;
} mapping;

/* Reads the list of mappings, and puts a NUL after it. */
static ct_buffer read_maps(void)
{
    ct_buffer maps = {.heap = &ct_profiler_heap};
    int descriptor = ct_file_open("/proc/thread-self/maps", O_RDONLY, 0);
    for (ssize_t size = 1; descriptor >= 0 && size > 0 && ct_buffer_reserve(&maps, PATH_MAX);) {
        size = read(descriptor, maps.data + maps.size, maps.capacity - maps.size - 1);
        maps.size += size > 0 ? (size_t)size : 0;
        maps.data[maps.size] = '\0';
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    return maps;
}

/* Reads "start-end r-xp offset device inode path", and moves on. False means the end. */
static bool take_mapping(char **lines, mapping *found)
{
    static const char deleted[] = " (deleted)";
    char *at = *lines;
    if (!at || *at == '\0') {
        return false;
    }
    char *end = strchrnul(at, '\n');

    /* The line is cut off in place, before any " (deleted)", so that its path ends in a NUL. */
    *lines = end + (*end != '\0');
    found->is_deleted = ct_string_ends_with((ct_string){at, (size_t)(end - at)}, ct_str(deleted));
    *(found->is_deleted ? end - strlen(deleted) : end) = '\0';
    found->start = (uintptr_t)strtoull(at, &at, 16);
    found->end = (uintptr_t)strtoull(at + 1, &at, 16);
    found->is_code = at[strlen(" r-")] == 'x';
    found->offset = strtoull(at + strlen(" r-xp "), &at, 16);
    found->inode = strtoull(strchrnul(at + 1, ' '), &at, 10);
    found->path = strchr(at, '/') ? strchr(at, '/') : "?";
    return true;
}

/* Opens the file that a mapping was loaded from. If the file has been deleted or replaced, the
 * kernel still has it, and /proc leads there. Any process may open its own program that way, but
 * only a privileged one may open a library. */
static ct_string open_mapped(const mapping *code)
{
    if (!code->is_deleted) {
        return open_elf(code->path);
    }
    struct stat program;
    char path[64] = "/proc/self/exe";
    if (stat(path, &program) != 0 || program.st_ino != code->inode) {
        snprintf(path, sizeof path, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, code->start,
                 code->end);
    }
    return open_elf(path);
}

/* What the loader added to the file's addresses. A mapping may begin before its segment and end
 * after it, so `address` must lie well inside. */
static uintptr_t base_of(ct_string file, const mapping *code, uintptr_t address)
{
    return address - (uintptr_t)address_in_file(file, address - code->start + code->offset);
}

/* ---- The demangler --------------------------------------------------------------------------- */

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

/* NOLINTNEXTLINE(bugprone-reserved-identifier): NULL unless the program has a C++ library */
extern demangler __cxa_demangle __attribute__((weak));

/* The address of the demangler in a mapped C++ library, or 0. */
static uintptr_t demangler_in(const mapping *code)
{
    ct_string file = open_mapped(code);
    symbol_table table = find_symbols(file, ".dynsym");
    uintptr_t found = 0;
    for (size_t i = 0; i < table.count; i++) {
        const char *name = function_name(&table, i);
        if (name && strcmp(name, "__cxa_demangle") == 0) {
            uintptr_t middle = code->start + (code->end - code->start) / 2;
            found = base_of(file, code, middle) + table.symbols[i].st_value;
        }
    }
    close_elf(file);
    return found;
}

static uintptr_t find_loaded_demangler(void)
{
    ct_buffer maps = read_maps();
    uintptr_t found = 0;
    mapping each;
    for (char *lines = (char *)maps.data; found == 0 && take_mapping(&lines, &each);) {
        if (each.is_code &&
            (strstr(each.path, "/libstdc++.so") || strstr(each.path, "/libc++abi.so"))) {
            found = demangler_in(&each);
        }
    }
    ct_buffer_free(&maps);
    return found;
}

static bool is_only_thread(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3; /* with . and .. */
}

/* Finds the function that turns C++ symbols into readable names, or gives NULL. The linker leaves
 * the C++ library out of a program that needs none of it, so it may have to be opened here. That
 * takes the loader's lock, which is safe only if no other thread could hold it. dlopen() is looked
 * up by name, since calling it directly would make the linker warn about every static program. */
static demangler *find_demangler(void)
{
    if (__cxa_demangle) {
        return __cxa_demangle;
    }
    uintptr_t found = find_loaded_demangler();
    if (found == 0 && is_only_thread()) {
        void *(*open_library)(const char *name, int flags) = NULL;
        *(void **)&open_library = dlsym(RTLD_DEFAULT, "dlopen");
        if (open_library && open_library("libstdc++.so.6", RTLD_LAZY)) {
            found = find_loaded_demangler();
        }
    }
    return (demangler *)found; /* NOLINT(performance-no-int-to-ptr): as the loader would */
}

/* ---- Modules --------------------------------------------------------------------------------- */

/* The code of a program or a library. Modules are never freed. */
typedef struct module {
    struct module *older;
    mapping code;            /* without its path */
    struct timespec changed; /* when its file was */
    atomic_uint unloads;     /* the value of ct_unloads when it was last seen to be loaded */
    uintptr_t base;          /* what the loader added to the file's addresses */
    ct_map functions;        /* from a function's address in the file to its offset in `names` */
    ct_buffer names;         /* the module's name, and then each function's size and name */
} module;

static module *_Atomic newest;

atomic_uint ct_unloads;

static bool add_name(module *self, const char *name)
{
    return ct_buffer_append(&self->names, name, strlen(name) + 1);
}

/* Of several names for one address the last stays, and a table has the global ones last. */
static void add_functions(module *self, symbol_table table)
{
    demangler *demangle = NULL;
    bool has_sought_demangler = false;
    for (size_t i = 0; i < table.count; i++) {
        const char *name = function_name(&table, i);
        bool is_mangled = name && strncmp(name, "_Z", 2) == 0;
        if (is_mangled && !has_sought_demangler) {
            has_sought_demangler = true;
            demangle = find_demangler();
        }
        char *plain = is_mangled && demangle ? demangle(name, NULL, NULL, NULL) : NULL;
        size_t size = table.symbols[i].st_size;
        size_t at = self->names.size;
        if (name && ct_buffer_append(&self->names, &size, sizeof size) &&
            add_name(self, plain ? plain : name)) {
            ct_map_set(&ct_profiler_heap, &self->functions, table.symbols[i].st_value, 0, at);
        }
        if (plain) {
            free(plain); /* not for NULL: in a C program this may run inside its free() */
        }
    }
}

/* With no full table anywhere, the functions that the file exports are better than none. */
static void read_functions(module *self, ct_string file, const char *path)
{
    bool is_stripped = find_symbols(file, ".symtab").count == 0;
    ct_string separate = is_stripped ? open_separate_symbols(file, path) : (ct_string){0};
    symbol_table table = find_symbols(is_stripped ? separate : file, ".symtab");
    add_functions(self, table.count > 0 ? table : find_symbols(file, ".dynsym"));
    close_elf(separate);
}

static module *add_module(const mapping *code, struct timespec changed, uintptr_t function)
{
    ct_heap *heap = &ct_profiler_heap;
    module *added = ct_heap_allocate(heap, sizeof *added);
    if (!added) {
        return NULL;
    }
    *added = (module){.code = *code, .changed = changed, .names.heap = heap};
    added->code.path = NULL;
    const char *slash = strrchr(code->path, '/');
    if (!add_name(added, slash ? slash + 1 : code->path)) {
        ct_heap_release(heap, added, sizeof *added);
        return NULL;
    }
    ct_string file = slash ? open_mapped(code) : (ct_string){0};
    added->base = base_of(file, code, function);
    read_functions(added, file, code->path);
    close_elf(file);

    /* Push the module on the list without a lock. A failed exchange reloads `older`. */
    added->older = atomic_load(&newest);
    while (!atomic_compare_exchange_weak(&newest, &added->older, added)) {
    }
    return added;
}

/* Finds or adds the module of a mapping. A new build may get the inode of the old, but not while
 * the old is mapped. Two threads may each add the same module, which only wastes memory. */
static module *module_for(const mapping *code, uintptr_t function)
{
    struct stat file = {0};
    stat(code->path, &file);
    for (module *each = atomic_load(&newest); each; each = each->older) {
        bool is_unchanged = each->changed.tv_sec == file.st_mtim.tv_sec &&
                            each->changed.tv_nsec == file.st_mtim.tv_nsec;
        if (each->code.start == code->start && each->code.end == code->end &&
            each->code.inode == code->inode && (is_unchanged || code->is_deleted)) {
            return each;
        }
    }
    return add_module(code, file.st_mtim, function);
}

static bool holds(const mapping *code, uintptr_t address)
{
    return address >= code->start && address < code->end;
}

/* Code that lies in no mapping gets a module of its own, named "?". */
static const module *module_of(uintptr_t function)
{
    unsigned unloads = atomic_load(&ct_unloads);
    for (module *each = atomic_load(&newest); each; each = each->older) {
        if (holds(&each->code, function) && atomic_load(&each->unloads) == unloads) {
            return each;
        }
    }
    ct_buffer maps = read_maps();
    mapping code = {0};
    for (char *lines = (char *)maps.data; !holds(&code, function) && take_mapping(&lines, &code);) {
    }
    if (!holds(&code, function)) {
        code = (mapping){function, function + 1, function, .path = "?"};
    }
    module *found = module_for(&code, function);
    if (found) {
        atomic_store(&found->unloads, unloads);
    }
    ct_buffer_free(&maps);
    return found;
}

void ct_find_symbol(uintptr_t function, ct_symbol *symbol)
{
    const module *home = module_of(function);
    uintptr_t address = function - (home ? home->base : 0);
    size_t at = home ? ct_map_get(&home->functions, address, 0) : CT_MAP_ABSENT;
    symbol->module = home ? (const char *)home->names.data : "?";
    symbol->size = 0;
    symbol->name = symbol->unnamed;
    if (at == CT_MAP_ABSENT) {
        snprintf(symbol->unnamed, sizeof symbol->unnamed, "%s+0x%" PRIxPTR, symbol->module,
                 address);
    } else {
        /* `symbol->module` is the start of the module's `names`, and `at` is an offset into
         * those. */
        memcpy(&symbol->size, symbol->module + at, sizeof symbol->size);
        symbol->name = symbol->module + at + sizeof symbol->size;
    }
}
