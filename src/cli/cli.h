/* What the files of the `calltree` command share.
 *
 * A subcommand describes its options in tables. Each row names the variable that takes the value,
 * which is mostly a field of one of the library's own option structs. A process runs one
 * subcommand, once, so those variables are static. Parsing and --help both work from the rows.
 *
 * A *job* is one call of the library on all of the input files (calltree/job.h). Under
 * calltree-mpi, the ranks that share a job are its *crew*. Rank 0 is the *leader*, and the others
 * are *followers*. */
#ifndef CT_CLI_CLI_H
#define CT_CLI_CLI_H

#include "core/base/array.h"
#include "core/base/compiler.h"
#include "core/io/stream.h"

#include <calltree/job.h>

typedef enum cli_exit {
    CLI_SUCCESS = 0,
    CLI_FAILURE = 1, /* bad input, failed I/O or a failed check */
    CLI_MISUSE = 2
} cli_exit;

/* ---- options.c: programs, subcommands and options -------------------------------------------- */

typedef struct cli_command {
    const char *name;
    const char *synopsis; /* what follows the name in the usage line */
    const char *summary;
    const char *examples; /* indented lines */
    size_t file_count;    /* how many files it takes, or 0 for one or more */
    bool runs_program;    /* its operands are a command line, and end its own options */

    void (*declare_options)(void);
    cli_exit (*run)(ct_text_list files);
} cli_command;

extern const cli_command cli_info, cli_print, cli_verify, cli_convert, cli_report, cli_diff,
    cli_flamegraph, cli_record;

typedef struct cli_program {
    const char *name;
    const char *summary;
    const cli_command *const *commands; /* ends in NULL */
} cli_program;

/* `arguments` follow the program's name, and end in NULL. */
cli_exit cli_run_program(const cli_program *chosen, char **arguments);

/* Explains a misuse on standard error, with the subcommand's usage, and returns CLI_MISUSE. */
cli_exit cli_misuse(const char *format, ...) CT_PRINTF(1, 2);

typedef struct cli_option cli_option;

/* Stores a value in the option's target and returns NULL. If the value is bad, returns the words
 * that complete the message "--option needs ...". */
typedef const char *cli_reader(const cli_option *option, const char *value);

/* One row of a table of options. A row that has only `help` is a heading for the rows after it.
 *
 * --help explains the options that come before the first heading, but only lists the names of
 * those under a heading; --help-all explains them all. So a subcommand declares its own options
 * first, before any heading. */
struct cli_option {
    const char *name;       /* without its dashes */
    const char *value_name; /* NULL for a flag */
    cli_reader *read;
    void *target;
    const char *help;
};

/* Adds copies of the rows to the running subcommand's options. */
void cli_declare(const cli_option *rows, size_t count);

/* The target of an option that takes one of a few words. */
typedef struct cli_choice {
    const char *words; /* as a message lists them: "red, green or blue" */
    int position;      /* of the word that was given, from 1; or 0 */
} cli_choice;

/* Each comment gives the type of the target. */
cli_reader cli_read_flag;   /* bool */
cli_reader cli_read_text;   /* const char * */
cli_reader cli_read_output; /* const char *; see cli_remove_temporary_on_signal() */
cli_reader cli_read_list;   /* ct_text_list, for an option that may be repeated */
cli_reader cli_read_ids;    /* ct_number_list */
cli_reader cli_read_number; /* size_t */
cli_reader cli_read_count;  /* size_t, above 0 */
cli_reader cli_read_size;   /* size_t, of bytes, with K, M, G or T for a power of 1024 */
cli_reader cli_read_choice; /* cli_choice */

/* The most values that a repeated option takes. */
#define CLI_MOST_REPEATS 64

/* ---- input.c: reading files as a job --------------------------------------------------------- */

/* calltree-mpi sets this before it runs a subcommand. */
typedef struct cli_mpi_rank {
    ct_crew *crew;          /* NULL in plain calltree */
    bool is_follower;       /* only rank 0, the leader, prints a result or a failure */
    void (*join_job)(void); /* called before the ranks first work together */
} cli_mpi_rank;

extern cli_mpi_rank cli_mpi;

/* What the options for reading and selecting have set. */
extern ct_job_options cli_job_options;

void cli_declare_input_options(void);

/* A list of regular expressions, in a ct_text_list. */
cli_reader cli_read_pattern;

/* The format to read or to write, with the settings that were given for it. */
typedef struct cli_format {
    const char *name; /* NULL unless it was given */
    const ct_setting *settings;
    size_t setting_count;
} cli_format;

/* Declares --from or --to, and the settings of all formats. */
void cli_declare_format_options(cli_format *chosen, bool is_for_export);

/* "one of chrome, csv, ...", for help and messages. */
const char *cli_format_names(bool is_for_export);

typedef struct cli_job {
    ct_text_list files;      /* or directories; "-" is standard input */
    const char *other_file;  /* a second input to compare with, or NULL */
    ct_inputs *inputs;       /* `files`, as a list for the library; cli_try_job() sets it */
    ct_inputs *other_inputs; /* such a list for `other_file`, or NULL */
    ct_error error;
} cli_job;

typedef ct_status cli_work(cli_job *job);

/* The caller sets `files` and `other_file`. This makes the two lists of inputs, calls `work`, and
 * frees the lists. A failure is left in `job->error`, and is not printed. */
ct_status cli_try_job(cli_job *job, cli_work *work);

/* Calls cli_try_job(), and prints any error.
 *
 * On an MPI follower it prints nothing and always returns CLI_FAILURE, even if the job succeeded.
 * That only keeps the subcommand from going on to print a result. It is not the exit status, since
 * every rank exits with the leader's. */
cli_exit cli_run_job(ct_text_list files, const char *other_file, cli_work *work);

/* ---- convert.c: what `record` uses to write its output --------------------------------------- */

/* Whether the path has an extension that belongs to no format. It is false for a name with no
 * extension, such as /dev/stdout, which is written as an uncompressed .ct file. */
bool cli_has_unknown_extension(const char *path);

/* Writes all selected calls of the job's inputs to `path`, with progress and warnings. */
ct_status cli_export(cli_job *job, const char *path, ct_export_options options);

/* ---- supervise.c: running the program that `record` profiles --------------------------------- */

typedef struct cli_ending {
    long pid;
    uint64_t time; /* of cli_now() */
} cli_ending;

typedef struct cli_outcome {
    int wait_status;
    CT_ARRAY(cli_ending) endings; /* of the program, and of descendants that lost their parent */
} cli_outcome;

/* Runs a program, and waits for it and for all of its descendants. Returns 0, or the errno of a
 * program that could not start. Afterwards only SIGQUIT and SIGKILL stop the command. */
int cli_supervise(ct_text_list program, cli_outcome *outcome);

/* Returns the program's exit status, or dies of the signal that killed the program. */
int cli_exit_like(int wait_status);

/* ---- process.c: standard output, standard error and memory ----------------------------------- */

/* Standard output, which cli_run_program() opens and closes. */
extern ct_writer cli_out;
void cli_open_output(void);

/* Returns `result`, unless that is success and the output could not be written. */
cli_exit cli_close_output(cli_exit result);

/* Prints an error and returns CLI_FAILURE. A reader that has had enough, such as `head`, is no
 * error: a closed pipe prints nothing and succeeds. */
cli_exit cli_fail(const ct_error *error);
cli_exit cli_fail_because(const char *format, ...) CT_PRINTF(1, 2);

/* An output of "-" or NULL is standard output. cli_output_path() spells it for the library. */
bool cli_is_standard_output(const char *output);
const char *cli_output_path(const char *output);

/* Makes Ctrl-C, SIGTERM and SIGHUP remove the temporary file that will become `output`. */
void cli_remove_temporary_on_signal(const char *output);

/* Callbacks for the library, which show a line of progress if standard error is a terminal, and
 * print warnings clear of that line. */
ct_progress cli_begin_progress(const char *verb);
void cli_clear_progress(void);
extern const ct_listener cli_warnings;

/* Nanoseconds of CLOCK_MONOTONIC. */
uint64_t cli_now(void);

/* The default allocator, with no limit. */
ct_heap *cli_heap(void);

/* These give memory that lasts as long as the process, and exit if there is none. cli_text()
 * formats as printf() does. cli_appended() returns a copy of an array of `count` items, with
 * `item` added at its end. */
void *cli_allocate(size_t size);
char *cli_text(const char *format, ...) CT_PRINTF(1, 2);
void *cli_appended(const void *items, size_t count, const void *item, size_t item_size);

#endif
