/* The names of functions, from the symbol tables of the program and its libraries. */
#ifndef CT_PROFILER_SYMBOLS_H
#define CT_PROFILER_SYMBOLS_H

#include <calltree/calltree.h>
#include <limits.h>

typedef struct ct_symbol {
    const char *name;   /* lasts for ever, or lies in `unnamed` */
    const char *module; /* the name of its file */
    size_t size;        /* of its code, or 0 if that is not known */
    char unnamed[NAME_MAX + 32];
} ct_symbol;

/* A function with no symbol is named module+0xoffset. `unloads` counts the calls of dlclose(),
 * after which an address may mean something new. Call it behind a shield. */
void ct_find_symbol(uintptr_t function, unsigned unloads, ct_symbol *symbol);

#endif
