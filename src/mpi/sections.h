/* Writing a rank's sections to their places through a small buffer, so that none is held twice. */
#ifndef CT_MPI_SECTIONS_H
#define CT_MPI_SECTIONS_H

#include "mpi/file.h"
#include "mpi/plan.h"

/* Start with {.file = file, .pending.heap = heap}. Failures go to the file's team. */
typedef struct ct_section_writer {
    ct_shared_file *file;
    ct_buffer pending;
    uint64_t offset; /* of the pending bytes */
    bool has_rounded;
} ct_section_writer;

/* `name` is that of the thread's tree, for messages. */
void ct_write_section(ct_section_writer *writer, const ct_thread *thread, const ct_place *place,
                      const uint32_t *string_ids, const char *name);

/* Flushes, and frees the buffer. */
void ct_section_writer_close(ct_section_writer *writer);

#endif
