/* A line on the terminal that says how far long work has come. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <calltree/convert.h>

typedef struct cli_progress {
    const char *verb;
    double next_time;
    bool is_shown;
} cli_progress;

/* The callback is empty unless standard error is a terminal. Short work shows nothing. */
ct_progress cli_progress_begin(cli_progress *progress, const char *verb);

/* Prints each problem as a warning, clear of the line. */
ct_listener cli_progress_warnings(cli_progress *progress);

/* Takes the line away. */
void cli_progress_clear(cli_progress *progress);

#endif
