/* Filling in a ct_error, whose message is one line of printable UTF-8. A message often quotes a
 * path or text from a file, so every message is escaped here, and cut between two characters if it
 * is too long. */
#include "core/base/error.h"

#include "core/base/utf8.h"

#include <stdio.h>

enum {
    /* Of a longer path only the end is shown, so that the cause still fits in the message. */
    PATH_SHOWN = 200
};

void ct_error_clear(ct_error *error)
{
    if (error) {
        error->status = CT_OK;
        error->system_error = 0;
        error->offset = 0;
        error->message[0] = '\0';
    }
}

static void set_message(ct_error *error, ct_string text)
{
    size_t used = 0;
    while (text.size > 0) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t size = ct_show_character(&text, shown);
        if (size >= sizeof error->message - used) {
            break;
        }
        memcpy(error->message + used, shown, size);
        used += size;
    }
    error->message[used] = '\0';
}

ct_status ct_fail_with_list(ct_error *error, ct_status status, uint64_t offset, const char *format,
                            va_list arguments)
{
    if (error) {
        char text[sizeof error->message];
        vsnprintf(text, sizeof text, format, arguments);
        error->status = status;
        error->system_error = 0;
        error->offset = offset;
        set_message(error, ct_str(text));
    }
    return status;
}

ct_status ct_fail(ct_error *error, ct_status status, uint64_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(error, status, offset, format, arguments);
    va_end(arguments);
    return status;
}

ct_status ct_fail_like(ct_error *error, const ct_error *cause)
{
    if (error) {
        *error = *cause;
    }
    return cause->status;
}

ct_status ct_fail_null(ct_error *error, const char *function, const char *needs)
{
    return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s() needs %s", function, needs);
}

ct_status ct_fail_system(ct_error *error, int system_error, const char *action)
{
    if (error) {
        ct_fail(error, CT_ERR_IO, 0, "cannot %s: %s", action, strerror(system_error));
        error->system_error = system_error;
    }
    return CT_ERR_IO;
}

static size_t shown_size(ct_string text)
{
    char shown[CT_SHOWN_CHARACTER_MAX];
    size_t size = 0;
    while (text.size > 0) {
        size += ct_show_character(&text, shown);
    }
    return size;
}

/* The end of a path that takes at most PATH_SHOWN bytes once it is escaped. */
static const char *end_of_path(const char *path)
{
    char shown[CT_SHOWN_CHARACTER_MAX];
    ct_string rest = ct_str(path);
    for (size_t size = shown_size(rest); size > PATH_SHOWN;) {
        size -= ct_show_character(&rest, shown);
    }
    return rest.data;
}

ct_status ct_error_name_path(ct_error *error, ct_status status, const char *path)
{
    if (error && path && status != CT_OK) {
        const char *end = end_of_path(path);
        char text[PATH_SHOWN + sizeof "...: " + sizeof error->message];
        snprintf(text, sizeof text, "%s%s: %s", end > path ? "..." : "", end, error->message);
        set_message(error, ct_str(text));
    }
    return status;
}

void ct_warn(const ct_listener *listener, ct_status status, uint64_t offset, const char *format,
             ...)
{
    if (!listener || !listener->report) {
        return;
    }
    ct_error problem;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&problem, status, offset, format, arguments);
    va_end(arguments);
    listener->report(listener->context, &problem);
}
