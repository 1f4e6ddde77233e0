/* The default allocator. */
#ifndef CT_CORE_BASE_PAGES_H
#define CT_CORE_BASE_PAGES_H

#include <calltree/calltree.h>
#include <stdatomic.h>

ct_allocator ct_default_allocator(void);

/* Start with `step`. */
typedef struct ct_thrift {
    size_t step;
    atomic_size_t freed;
} ct_thrift;

/* Likewise, but it keeps the process close to what it has asked for. No page is huge, and whenever
 * `step` bytes have been freed, the system gets back what malloc() holds unused. */
ct_allocator ct_frugal_allocator(ct_thrift *thrift);

/* Lets the system take back the pages of bytes that will never be read again. They stay allocated.
 */
void ct_discard_pages(uint8_t *bytes, size_t size);

#endif
