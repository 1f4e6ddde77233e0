/* What the profiler was asked to record, by its caller or by the environment. */
#ifndef CT_PROFILER_REQUEST_H
#define CT_PROFILER_REQUEST_H

#include "profiler/sites.h"

#include <calltree/profiler.h>
#include <limits.h>
#include <sys/types.h>

typedef struct ct_file_name {
    char text[2 * PATH_MAX];
} ct_file_name;

/* As in ct_profiler_options. An empty pattern is none. */
typedef struct ct_filter {
    uint64_t min_duration;
    size_t depth;
    char exclude[2 * PATH_MAX];
    char hide[2 * PATH_MAX];
} ct_filter;

/* Paths are absolute, since the program may change its directory. */
typedef struct ct_request {
    ct_file_name output;
    ct_file_name journal; /* empty for none */
    size_t keep_last;
    ct_filter filter;
    pid_t first_pid;  /* any other process adds its pid to the names */
    bool is_asked;    /* the environment names an output */
    bool is_gathered; /* `output` is the folder of `calltree record` */
    bool may_follow_exec;
} ct_request;

/* A variable that makes no sense is complained of, and ignored. */
void ct_request_from_environment(ct_request *request);

/* Gives a request the limits that the options set, except where it has its own. Fails with
 * CT_ERR_ARGUMENT for a bad pattern. */
ct_status ct_request_add_limits(ct_request *request, const ct_profiler_options *options,
                                ct_error *error);

/* The environment gives whatever the options leave open. Fails likewise. */
ct_status ct_request_from_caller(ct_request *request, const char *path,
                                 const ct_profiler_options *options, ct_error *error);

/* Tells the programs that this process starts where to write, and that they are not the first. */
void ct_request_to_environment(const ct_request *request);

void ct_make_absolute(ct_file_name *name, const char *path);

static inline bool ct_has_patterns(const ct_filter *filter)
{
    return filter->exclude[0] != '\0' || filter->hide[0] != '\0';
}

/* Safe in a signal handler. */
ct_fate ct_fate_of(const ct_filter *filter, ct_string name);

/* Spells a filter as options of the command: " --depth 3", or "" if it leaves nothing out. */
void ct_describe_filter(const ct_filter *filter, char *text, size_t capacity);

#endif
