/* The default allocator. */
#ifndef CT_CORE_BASE_PAGES_H
#define CT_CORE_BASE_PAGES_H

#include <calltree/calltree.h>
#include <stdatomic.h>

ct_allocator ct_default_allocator(void);

/* The state of a frugal allocator. Start with {.step = bytes}. */
typedef struct ct_thrift {
    size_t step;
    atomic_size_t freed;
} ct_thrift;

/* An allocator that keeps the size of the process close to what was asked for. It uses no huge
 * pages, and whenever `step` bytes have been freed, it gives the system back what malloc() holds
 * unused. */
ct_allocator ct_frugal_allocator(ct_thrift *thrift);

/* Lets the system take back the pages of bytes that will never be read again. They stay allocated.
 */
void ct_discard_pages(uint8_t *bytes, size_t size);

#endif
