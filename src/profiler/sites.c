#include "profiler/sites.h"

#include "profiler/memory.h"

enum {
    FIRST_SLOT_COUNT = 128
};

static bool grow(ct_sites *table)
{
    ct_sites larger = *table;
    larger.slot_count = table->slots ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    larger.slots = ct_heap_allocate_zeroed(&ct_profiler_heap, larger.slot_count * sizeof(ct_site));
    if (!larger.slots) {
        return false;
    }
    for (size_t i = 0; table->slots && i < table->slot_count; i++) {
        const ct_site *site = &table->slots[i];
        *ct_site_slot(&larger, site->code, site->subject) = *site;
    }
    ct_sites_free(table);
    *table = larger;
    return true;
}

ct_site *ct_add_site(ct_sites *table, ct_site site)
{
    if (table->count >= table->slot_count / 2 && !grow(table)) {
        return NULL;
    }
    ct_site *slot = ct_site_slot(table, site.code, site.subject);
    table->count++;
    *slot = site;
    return slot;
}

void ct_sites_free(ct_sites *table)
{
    ct_heap_release(&ct_profiler_heap, table->slots, table->slot_count * sizeof(ct_site));
    *table = (ct_sites){0};
}
