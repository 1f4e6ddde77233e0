#include "names.h"

#include "memory.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
    FIRST_SLOT_COUNT = 256
};

static function_name look_up(ct_recorder *recorder, const void *address)
{
    Dl_info found = {0};
    const char *module = dladdr(address, &found) && found.dli_fname ? found.dli_fname : "?";
    const char *slash = strrchr(module, '/');
    module = slash ? slash + 1 : module;

    /* For a static function, dladdr() gives no symbol, or that of a neighbour. */
    char unnamed[NAME_MAX + 32];
    const char *name = found.dli_sname;
    if (!name || found.dli_saddr != address) {
        snprintf(unnamed, sizeof unnamed, "%s+0x%" PRIxPTR, module,
                 (uintptr_t)address - (uintptr_t)found.dli_fbase);
        name = unnamed;
    }
    function_name function = {.address = address};
    function.name = ct_intern(recorder, ct_str(name));
    function.module = ct_intern(recorder, ct_str(module));
    return function;
}

/* The slot that holds the address, or the empty one where it belongs. */
static function_name *slot_for(const name_table *table, const void *address)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (size_t at = (size_t)((uintptr_t)address * golden_ratio >> 32);; at++) {
        function_name *slot = &table->slots[at & (table->slot_count - 1)];
        if (slot->address == address || !slot->address) {
            return slot;
        }
    }
}

static bool grow(name_table *table)
{
    name_table larger = *table;
    larger.slot_count = table->slots ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    larger.slots = resize_pages(NULL, NULL, 0, larger.slot_count * sizeof(function_name));
    if (!larger.slots) {
        return false;
    }
    if (table->slots) {
        for (size_t i = 0; i < table->slot_count; i++) {
            if (table->slots[i].address) {
                *slot_for(&larger, table->slots[i].address) = table->slots[i];
            }
        }
        resize_pages(NULL, table->slots, table->slot_count * sizeof(function_name), 0);
    }
    *table = larger;
    return true;
}

function_name name_of(name_table *table, ct_recorder *recorder, const void *address)
{
    if (table->count >= table->slot_count / 2 && !grow(table)) {
        return look_up(recorder, address);
    }
    function_name *slot = slot_for(table, address);
    if (!slot->address) {
        *slot = look_up(recorder, address);
        table->count++;
    }
    return *slot;
}
