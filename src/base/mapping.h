/* Mapping a file that is only read. Like base/os.h, a seam that tests wrap. */
#ifndef CT_BASE_MAPPING_H
#define CT_BASE_MAPPING_H

#include <stddef.h>
#include <stdint.h>

/* The first `size` bytes of a file, or NULL. They outlive the descriptor. */
const uint8_t *ct_os_map_for_reading(int descriptor, size_t size);
void ct_os_unmap_after_reading(const uint8_t *bytes, size_t size);

#endif
