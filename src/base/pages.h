/* The default allocator. This is the one place with a Linux-only path; defining CT_PORTABLE turns
 * it off. */
#ifndef CT_BASE_PAGES_H
#define CT_BASE_PAGES_H

#include <calltree/calltree.h>

ct_allocator ct_default_allocator(void);

#endif
