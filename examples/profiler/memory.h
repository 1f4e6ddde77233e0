/* Memory straight from the kernel. A hook may run inside the program's malloc(), or in a signal
 * handler that has interrupted it, so the profiler never calls malloc() while it records. */
#ifndef PROFILER_MEMORY_H
#define PROFILER_MEMORY_H

#include <stddef.h>

/* The `resize` of a ct_allocator. A new block holds zeros. */
void *resize_pages(void *context, void *block, size_t old_size, size_t new_size);

#endif
