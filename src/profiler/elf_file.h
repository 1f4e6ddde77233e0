/* Reading the functions of an ELF file, or of the separate file that has its debugging symbols. */
#ifndef CT_PROFILER_ELF_FILE_H
#define CT_PROFILER_ELF_FILE_H

#include <calltree/calltree.h>

/* Maps a file, or gives no bytes if it is not ELF. ct_elf_close() accepts either. */
ct_string ct_elf_open(const char *path);
void ct_elf_close(ct_string file);

/* The address that the file gives to its byte at `offset`. */
uint64_t ct_elf_address(ct_string file, uint64_t offset);

typedef struct ct_function_visitor {
    void (*visit)(void *context, const char *name, uintptr_t address, size_t size);
    void *context;
} ct_function_visitor;

/* Of several names for one address, the global ones come last. For a stripped file, looks for its
 * symbols where a debugger would, by its build id and its .gnu_debuglink. With a NULL `path`, gives
 * only the functions that the file exports. */
void ct_elf_visit(ct_string file, const char *path, ct_function_visitor visitor);

#endif
