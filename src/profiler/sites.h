/* What a thread has learnt of each place in the program that begins a zone. */
#ifndef CT_PROFILER_SITES_H
#define CT_PROFILER_SITES_H

#include <calltree/calltree.h>

typedef enum ct_fate {
    CT_RECORDED = 0,
    CT_HIDDEN,  /* its callees take its place */
    CT_EXCLUDED /* with its callees */
} ct_fate;

typedef struct ct_site {
    uintptr_t code;    /* the instruction after the call of the profiler; 0 in an empty slot */
    uintptr_t subject; /* the function or the literal that gives the name */
    uint32_t name;     /* these two as ct_id_of_name() gives them */
    uint32_t category;
    uint32_t frame_size; /* from the stack pointer there to the return address, when last seen */
    uint32_t own_size; /* of the function's code; 0 if `code` lies in one that it was inlined in */
    uint8_t level;     /* that of its ct_open_zone, when last seen */
    uint8_t fate;      /* a ct_fate */
} ct_site;

/* A hash table, since ct_map is too slow for every call. Start from zero. */
typedef struct ct_sites {
    ct_site *slots;
    size_t slot_count;
    size_t count;
} ct_sites;

/* The slot that holds the site, or the empty one where it belongs. */
static inline ct_site *ct_site_slot(const ct_sites *table, uintptr_t code, uintptr_t subject)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (size_t at = (size_t)((code + 3 * subject) * golden_ratio >> 32);; at++) {
        ct_site *slot = &table->slots[at & (table->slot_count - 1)];
        if ((slot->code == code && slot->subject == subject) || slot->code == 0) {
            return slot;
        }
    }
}

static inline ct_site *ct_find_site(const ct_sites *table, uintptr_t code, uintptr_t subject)
{
    ct_site *slot = table->slots ? ct_site_slot(table, code, subject) : NULL;
    return slot && slot->code != 0 ? slot : NULL;
}

/* Returns the table's copy, which lasts until the next is added. NULL means that memory ran out. */
ct_site *ct_add_site(ct_sites *table, ct_site site);
void ct_sites_free(ct_sites *table);

#endif
