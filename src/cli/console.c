#include "cli/console.h"

#include "core/base/error.h"
#include "core/io/deflate.h"
#include "core/io/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static ct_status write_standard_output(ct_sink *sink, const void *bytes, size_t size,
                                       ct_error *error)
{
    (void)sink;
    return ct_write_all(STDOUT_FILENO, bytes, size, error);
}

ct_writer *cli_console_open(cli_console *console)
{
    console->sink.write = write_standard_output;
    ct_heap_init(&console->heap, NULL, SIZE_MAX);
    ct_writer_open(&console->writer, &console->sink, &console->heap);
    return &console->writer;
}

cli_exit cli_console_close(cli_console *console, ct_status status, const ct_error *error)
{
    ct_error write_error;
    ct_status write_status = ct_writer_close(&console->writer, &write_error);
    if (status != CT_OK) {
        return cli_fail(error);
    }
    return write_status == CT_OK ? CLI_SUCCESS : cli_fail(&write_error);
}

cli_exit cli_fail(const ct_error *error)
{
    if (error->system_error == EPIPE) {
        return CLI_SUCCESS;
    }
    fprintf(stderr, "calltree: %s\n", error->message);
    return CLI_FAILURE;
}

cli_exit cli_fail_because(const char *format, ...)
{
    ct_error error;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&error, CT_ERR_ARGUMENT, 0, format, arguments);
    va_end(arguments);
    return cli_fail(&error);
}

cli_exit cli_show_version(const char *program)
{
    cli_console console;
    ct_write_format(cli_console_open(&console), "%s %d.%d.%d\ndeflate: %s\n", program,
                    CT_VERSION_MAJOR, CT_VERSION_MINOR, CT_VERSION_PATCH, ct_deflate_library());
    return cli_console_close(&console, CT_OK, NULL);
}

bool cli_is_standard_output(const char *output)
{
    return !output || strcmp(output, "-") == 0;
}

const char *cli_output_path(const char *output)
{
    return cli_is_standard_output(output) ? "/dev/stdout" : output;
}

bool cli_wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (!refusal || refusal[0] == '\0') &&
           (!terminal || strcmp(terminal, "dumb") != 0);
}
