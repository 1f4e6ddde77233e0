/* A module is read whole when its first function is called. Demangling needs malloc(), which is
 * safe then, and would not be on the first call of a signal handler. Nothing here waits for a lock:
 * a thread inside dlopen() holds the loader's, and may be waiting for this one. So modules are
 * found through /proc, and not through the loader. */
#include "profiler/symbols.h"

#include "core/base/buffer.h"
#include "core/base/map.h"
#include "core/base/value.h"
#include "core/io/file.h"
#include "core/io/os.h"
#include "profiler/elf_file.h"
#include "profiler/memory.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

/* NOLINTNEXTLINE(bugprone-reserved-identifier): NULL unless the program has a C++ library */
extern demangler __cxa_demangle __attribute__((weak));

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

/* The code of a program or a library. Modules are never freed. */
typedef struct module {
    struct module *older;
    mapping code; /* without its path */
    struct timespec changed;
    atomic_uint unloads; /* as of which it is known to be loaded */
    uintptr_t base;      /* what the loader added to the file's addresses */
    ct_map functions;    /* by the file's addresses: where in `names` each one's size is */
    ct_buffer names;     /* its own, and then each function's size and name */
    demangler *demangle;
    bool has_sought_demangler;
} module;

static module *_Atomic newest;

/* ---- Mappings -------------------------------------------------------------------------------- */

/* The text has a NUL after it. */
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

/* A file that has lost its name is still open to the kernel. Anyone may have the program's back,
 * but only a privileged process a library's. */
static ct_string open_mapped(const mapping *code)
{
    if (!code->is_deleted) {
        return ct_elf_open(code->path);
    }
    struct stat program;
    char path[64] = "/proc/self/exe";
    if (stat(path, &program) != 0 || program.st_ino != code->inode) {
        snprintf(path, sizeof path, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, code->start,
                 code->end);
    }
    return ct_elf_open(path);
}

/* A mapping may begin before its segment and end after it, so `address` must lie well inside. */
static uintptr_t base_of(ct_string file, const mapping *code, uintptr_t address)
{
    return address - (uintptr_t)ct_elf_address(file, address - code->start + code->offset);
}

/* ---- The demangler --------------------------------------------------------------------------- */

static void note_demangler(void *found, const char *name, uintptr_t address, size_t size)
{
    (void)size;
    if (strcmp(name, "__cxa_demangle") == 0) {
        *(uintptr_t *)found = address;
    }
}

static uintptr_t find_loaded_demangler(void)
{
    ct_buffer maps = read_maps();
    uintptr_t found = 0;
    mapping each;
    for (char *lines = (char *)maps.data; found == 0 && take_mapping(&lines, &each);) {
        if (each.is_code &&
            (strstr(each.path, "/libstdc++.so") || strstr(each.path, "/libc++abi.so"))) {
            ct_string file = open_mapped(&each);
            ct_elf_visit(file, NULL, (ct_function_visitor){note_demangler, &found});
            found +=
                found != 0 ? base_of(file, &each, each.start + (each.end - each.start) / 2) : 0;
            ct_elf_close(file);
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

/* The linker leaves the C++ library out of a program that needs none of it. Opening it takes the
 * loader's lock, which is safe if no other thread could hold that. Naming dlopen() would make the
 * linker warn of every static program. */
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

static bool add_name(module *self, const char *name)
{
    return ct_buffer_append(&self->names, name, strlen(name) + 1);
}

/* Of several names for one address, the last stays. */
static void add_function(void *context, const char *name, uintptr_t address, size_t size)
{
    module *self = context;
    bool is_mangled = strncmp(name, "_Z", 2) == 0;
    if (is_mangled && !self->has_sought_demangler) {
        self->has_sought_demangler = true;
        self->demangle = find_demangler();
    }
    char *plain = is_mangled && self->demangle ? self->demangle(name, NULL, NULL, NULL) : NULL;
    size_t at = self->names.size;
    if (ct_buffer_append(&self->names, &size, sizeof size) &&
        add_name(self, plain ? plain : name)) {
        ct_map_put(&self->functions, address, 0, at);
    }
    if (plain) {
        free(plain); /* not for NULL: in a C program this may run inside its free() */
    }
}

static module *add_module(const mapping *code, struct timespec changed, uintptr_t function)
{
    ct_heap *heap = &ct_profiler_heap;
    module *added = ct_heap_allocate(heap, sizeof *added);
    if (!added) {
        return NULL;
    }
    *added =
        (module){.code = *code, .changed = changed, .functions.heap = heap, .names.heap = heap};
    added->code.path = NULL;
    const char *slash = strrchr(code->path, '/');
    if (!add_name(added, slash ? slash + 1 : code->path)) {
        ct_heap_release(heap, added, sizeof *added);
        return NULL;
    }
    ct_string file = slash ? open_mapped(code) : (ct_string){0};
    added->base = base_of(file, code, function);
    ct_elf_visit(file, code->path, (ct_function_visitor){add_function, added});
    ct_elf_close(file);
    added->older = atomic_load(&newest);
    while (!atomic_compare_exchange_weak(&newest, &added->older, added)) {
    }
    return added;
}

/* A new build may get the inode of the old, but not while the old is mapped. Two threads may each
 * add the same module, which only wastes memory. */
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

static const module *module_of(uintptr_t function, unsigned unloads)
{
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

void ct_find_symbol(uintptr_t function, unsigned unloads, ct_symbol *symbol)
{
    const module *home = module_of(function, unloads);
    uintptr_t address = function - (home ? home->base : 0);
    size_t at = home ? ct_map_get(&home->functions, address, 0) : CT_MAP_ABSENT;
    symbol->module = home ? (const char *)home->names.data : "?";
    symbol->size = 0;
    symbol->name = symbol->unnamed;
    if (at == CT_MAP_ABSENT) {
        snprintf(symbol->unnamed, sizeof symbol->unnamed, "%s+0x%" PRIxPTR, symbol->module,
                 address);
    } else {
        memcpy(&symbol->size, symbol->module + at, sizeof symbol->size);
        symbol->name = symbol->module + at + sizeof symbol->size;
    }
}
