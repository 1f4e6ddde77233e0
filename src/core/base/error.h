/* Filling in a ct_error. Every function accepts a NULL `error`. Messages are escaped here, so text
 * from a file may go straight into one. */
#ifndef CT_CORE_BASE_ERROR_H
#define CT_CORE_BASE_ERROR_H

#include "core/base/compiler.h"

#include <calltree/calltree.h>
#include <stdarg.h>

/* Public functions start with this, so that `*error` says CT_OK after success. */
void ct_error_clear(ct_error *error);

/* Each returns the status that it records. */
CT_COLD ct_status ct_fail(ct_error *error, ct_status status, uint64_t offset, const char *format,
                          ...) CT_PRINTF(4, 5);
ct_status ct_fail_with_list(ct_error *error, ct_status status, uint64_t offset, const char *format,
                            va_list arguments) CT_PRINTF(4, 0);
ct_status ct_fail_like(ct_error *error, const ct_error *cause);

/* CT_ERR_ARGUMENT: "ct_save() needs a tree and a path", for a `needs` of "a tree and a path". */
CT_COLD ct_status ct_fail_null(ct_error *error, const char *function, const char *needs);

/* CT_ERR_IO: "cannot open: No such file or directory", for an `action` of "open". */
CT_COLD ct_status ct_fail_system(ct_error *error, int system_error, const char *action);

/* Puts "path: " before the message, and returns `status`. Does nothing for CT_OK, or for a NULL
 * path. */
ct_status ct_error_name_path(ct_error *error, ct_status status, const char *path);

/* Tells a listener, which may be NULL or empty, of a problem that did not end the work. */
CT_COLD void ct_warn(const ct_listener *listener, ct_status status, uint64_t offset,
                     const char *format, ...) CT_PRINTF(4, 5);

#endif
