/* Lets a cursor read a file while it is still arriving. The caller allocates one block for the
 * whole file, and a ct_supply fills that block from the source, 128 KiB at a time, whenever the
 * cursor reaches the end of what has arrived. */
#include "core/format/cursor.h"

#include "core/base/error.h"

enum {
    /* Small enough to stay in a core's own cache between the kernel's copy and our check. */
    FILL_SIZE = 128 << 10
};

ct_cursor ct_cursor_supplied(ct_supply *supply, ct_source *source, uint8_t *block, size_t size)
{
    supply->source = source;
    supply->filled = block;
    supply->end = block + size;
    ct_error_clear(&supply->error);

    ct_cursor cursor = ct_cursor_over(block, size);
    cursor.ready = cursor.start;
    cursor.supply = supply;
    return cursor;
}

const uint8_t *ct_supply_fill(ct_supply *supply, const uint8_t *wanted)
{
    if (wanted > supply->filled && supply->error.status == CT_OK) {
        size_t size = ct_size_max((size_t)(wanted - supply->filled), FILL_SIZE);
        size = ct_size_min(size, (size_t)(supply->end - supply->filled));
        size_t got = 0;
        supply->error.status =
            supply->source->read(supply->source, supply->filled, size, &got, &supply->error);
        supply->filled += got;
    }
    return supply->filled;
}
