/* From the address of a function to its interned name. Looking one up is slow, so each thread
 * keeps a table of those that it has met. */
#ifndef PROFILER_NAMES_H
#define PROFILER_NAMES_H

#include <calltree/calltree.h>

typedef struct function_name {
    const void *address;
    ct_name name;   /* its symbol, or else module+0xoffset */
    ct_name module; /* the file name of the program or library */
} function_name;

/* Start from zero. */
typedef struct name_table {
    function_name *slots;
    size_t slot_count;
    size_t count;
} name_table;

function_name name_of(name_table *table, ct_recorder *recorder, const void *address);

#endif
