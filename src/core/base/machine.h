/* How much memory and how many processors the work may count on. */
#ifndef CT_CORE_BASE_MACHINE_H
#define CT_CORE_BASE_MACHINE_H

#include <stddef.h>
#include <stdint.h>

/* In bytes; UINT64_MAX where there is no limit or the system does not say. */
uint64_t ct_os_physical_memory(void);
uint64_t ct_os_address_space(void);

/* The least memory that the process's control group, or any above it, allows; UINT64_MAX if there
 * is no limit. `root` stands before /proc and /sys in the paths, and is empty except in tests. */
uint64_t ct_os_group_memory(const char *root);

/* Reads the start of one of the system's own small files. The text is empty if there is none. */
void ct_os_read_text(const char *path, char *text, size_t size);

size_t ct_os_page_size(void);

/* The processors that this thread may run on; at least 1. */
unsigned ct_os_processor_count(void);

/* How many files the process may have open. */
uint64_t ct_os_most_open_files(void);

#endif
