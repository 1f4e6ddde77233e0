/* A file that appears whole or not at all: it is written beside its target, with no name where
 * the system allows and else under a hidden one, and then renamed. Pipes, devices and inherited
 * descriptors are written directly. Messages do not name the path; ct_error_name_path() adds it. */
#ifndef CT_CORE_IO_OUTPUT_H
#define CT_CORE_IO_OUTPUT_H

#include "core/io/file.h"
#include "core/io/stream.h"

typedef struct ct_output {
    ct_sink sink;
    int descriptor;
    bool is_direct;
    bool is_new; /* it replaces nothing */
    uint64_t size;
    char target[CT_PATH_MAX];
    char temporary[CT_PATH_MAX]; /* empty while it has no name */
} ct_output;

/* After this, write the content to `output->sink`. Whatever it returns, ct_output_close() must
 * follow. */
ct_status ct_output_open(ct_output *output, const char *path, ct_error *error);

/* Gives the file its `temporary` name now, so that other processes can write to it. */
ct_status ct_output_name(ct_output *output, ct_error *error);

/* Puts the file in place if `status`, the result of writing it, is CT_OK, and else discards it.
 * Returns the first failure. With `sync`, waits until the file and its name are on the disk. */
ct_status ct_output_close(ct_output *output, ct_status status, bool sync, ct_error *error);

/* Writes all of the bytes, through short writes and interruptions. */
ct_status ct_write_all(int descriptor, const void *bytes, size_t size, ct_error *error);

#endif
