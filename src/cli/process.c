/* What the command's process has one of: standard output for results, standard error for failures,
 * warnings and progress, its signal handlers, and memory for the values of options. */
#include "cli/cli.h"

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/io/file.h"
#include "core/io/output.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* ---- Memory ---------------------------------------------------------------------------------- */

ct_heap *cli_heap(void)
{
    static ct_heap heap;
    if (heap.limit == 0) {
        ct_heap_init(&heap, NULL, SIZE_MAX);
    }
    return &heap;
}

void *cli_allocate(size_t size)
{
    static ct_arena arena;
    arena.heap = cli_heap();
    void *block = ct_arena_allocate(&arena, size);
    if (!block) {
        exit((int)cli_fail_because("out of memory"));
    }
    return block;
}

char *cli_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = cli_allocate(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *cli_appended(const void *items, size_t count, const void *item, size_t item_size)
{
    uint8_t *copy = cli_allocate((count + 1) * item_size);
    ct_put_bytes(ct_put_bytes(copy, items, count * item_size), item, item_size);
    return copy;
}

/* ---- Results and failures -------------------------------------------------------------------- */

ct_writer cli_out;

static ct_status write_standard_output(ct_sink *sink, const void *bytes, size_t size,
                                       ct_error *error)
{
    (void)sink;
    return ct_write_all(STDOUT_FILENO, bytes, size, error);
}

void cli_open_output(void)
{
    static ct_sink sink = {.write = write_standard_output};
    ct_writer_open(&cli_out, &sink, cli_heap());
}

cli_exit cli_close_output(cli_exit result)
{
    ct_error error;
    bool is_written = ct_writer_close(&cli_out, &error) == CT_OK;
    return is_written || result != CLI_SUCCESS ? result : cli_fail(&error);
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

/* ---- Output files ---------------------------------------------------------------------------- */

bool cli_is_standard_output(const char *output)
{
    return !output || strcmp(output, "-") == 0;
}

const char *cli_output_path(const char *output)
{
    return cli_is_standard_output(output) ? "/dev/stdout" : output;
}

/* The library writes a file under a temporary name on file systems that cannot make one with no
 * name. It installs no signal handler, so the command must remove that file when it is ended. */
static char temporary[CT_PATH_MAX];

static void remove_temporary_and_die(int number)
{
    unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

void cli_remove_temporary_on_signal(const char *output)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    char followed[CT_PATH_MAX];
    bool has_name = ct_path_follow_links(output, followed, NULL) == CT_OK &&
                    ct_file_first_temporary_name(followed, temporary);
    for (size_t i = 0; has_name && i < CT_COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL) {
            sigaction(numbers[i], &(struct sigaction){.sa_handler = remove_temporary_and_die},
                      NULL);
        }
    }
}

/* ---- Progress and warnings ------------------------------------------------------------------- */

enum {
    PROGRESS_DELAY = 500000000, /* nanoseconds, so that short work shows nothing */
    PROGRESS_INTERVAL = 100000000,
    PROGRESS_WIDTH = 32
};

/* Reading and writing share the line, and may report from different threads. */
static atomic_uint_least64_t next_progress_time;
static atomic_bool is_progress_shown;

uint64_t cli_now(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void cli_clear_progress(void)
{
    if (atomic_exchange(&is_progress_shown, false)) {
        fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH, "");
    }
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    const char *verb = context;
    if (done == total) { /* results may follow on the same terminal */
        cli_clear_progress();
    } else if (cli_now() >= next_progress_time) {
        next_progress_time = cli_now() + PROGRESS_INTERVAL;
        is_progress_shown = true;
        if (total > 0) {
            fprintf(stderr, "\r%s: %3.0f%%", verb, 100 * (double)done / (double)total);
        } else {
            fprintf(stderr, "\r%s: %.0f MB", verb, (double)done / 1e6);
        }
    }
    return true;
}

ct_progress cli_begin_progress(const char *verb)
{
    next_progress_time = cli_now() + PROGRESS_DELAY;
    return (ct_progress){isatty(STDERR_FILENO) ? show_progress : NULL, cli_text("%s", verb)};
}

static void print_warning(void *context, const ct_error *problem)
{
    (void)context;
    cli_clear_progress();
    fprintf(stderr, "calltree: warning: %s\n", problem->message);
}

const ct_listener cli_warnings = {print_warning, NULL};
