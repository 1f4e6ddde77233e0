/* What the files of this folder share. README.md has the way through them.
 *
 * A *job* is the work of one public call, on any number of inputs and within one budget of memory.
 * It makes a *pass* over its list of inputs, or over each of two lists for a diff. In a pass, a
 * *scan* opens each input and hands its *pieces*, some threads at a time, to workers. The pass
 * either streams the pieces to its caller, or keeps them in a *spool* and then merges them.
 *
 * A piece's threads are those of the traced program; a *worker* is one of our own threads. A
 * *part* is one tree of an input; only a packed file (.ctz) can hold several. A tree's *head* is
 * its strings, its metadata and its list of threads, without the calls. A *section* is the stored
 * bytes of one thread's calls. A *plain* file is an uncompressed .ct file. A *journal* is the file
 * to which a running program writes its calls as they happen, so that they survive a crash. A
 * *selection* is the calls that options such as --name keep. A *weight* is a number that stands in
 * for a call's duration, such as a count of samples or the arg that --weight names. A *scope*
 * (ct_scope) owns the memory of some work and keeps its first failure. A thread's *sums* are its
 * calls added up, which is all that most reports need. A *crew* is several MPI processes that
 * share a job. */
#ifndef CT_JOB_JOB_H
#define CT_JOB_JOB_H

#include "convert/convert.h"
#include "core/base/pages.h"
#include "job/inputs.h"
#include "query/aggregate/accumulator.h"
#include "query/filter/selection.h"
#include "query/sources/merged.h"

#include <calltree/job.h>

typedef struct ct_job ct_job;
typedef struct ct_pass ct_pass;

/* ---- Scanning: scan.c and input.c ------------------------------------------------------------ */

/* One input while it is open. It gives a row of pieces: many if it is one of calltree's own files,
 * one if it is in any other format, and none if it is skipped. */
typedef struct ct_job_input {
    ct_importing import;
    ct_reader *reader; /* NULL if the input is skipped */
    uint64_t size;     /* as listed */

    /* After the scan, it can be read again without being opened again: by its reader or, if that
     * is a stream and so used up, through `descriptor`. */
    bool stays_open;
    int descriptor;

    ct_part *part; /* of the latest piece */
    size_t next_part;
    size_t next_piece;     /* of that part */
    uint64_t size_taken;   /* the stored bytes of the pieces so far */
    uint64_t size_counted; /* as progress; 0 where the reads themselves are counted */
    double fraction_read;  /* after a failure: of the bytes left for the piece; 0 if unknown */
} ct_job_input;

/* Where a piece comes from. */
typedef struct ct_origin {
    uint64_t input;  /* its position in the list */
    uint64_t part;   /* of a packed file; else 0 */
    uint64_t number; /* counts the pieces of the input */
} ct_origin;

static inline bool ct_comes_before(ct_origin a, ct_origin b)
{
    return a.input != b.input ? a.input < b.input : a.number < b.number;
}

/* A piece, as a worker has it. */
typedef struct ct_scanned {
    ct_pass *pass;
    ct_piece *piece; /* it may still have to be loaded */
    ct_origin origin;
    bool opens_part;
    const ct_job_input *input;
    void *worker_state; /* for `handle`: it starts as NULL, and stays from piece to piece */
} ct_scanned;

typedef ct_status ct_piece_handler(void *context, ct_scanned *scanned, ct_error *error);

typedef struct ct_scan {
    ct_pass *pass;
    bool *is_pending; /* for each input: it is to be read. The scan clears each as it is done */
    ct_piece_options pieces;
    ct_observer *observer; /* hears the warnings and the progress; may be NULL */

    /* Unless NULL, this receives at their positions the inputs that stay open. */
    ct_job_input **open_inputs;

    ct_piece_handler *handle;  /* runs in parallel */
    ct_piece_handler *deliver; /* optional: follows `handle`, a piece at a time and in order */
    void (*end_worker)(ct_scanned *scanned); /* frees a `worker_state` that is not NULL */

    /* Optional: drops whatever `handle` has kept of the pending inputs, before they are read. */
    void (*forget)(ct_pass *pass, const bool *is_pending);
    void *context;
} ct_scan;

/* Neither the warnings nor an error depend on the number of threads, and no piece is delivered
 * twice. A failure goes to the job's scope. */
bool ct_run_scan(const ct_scan *scan);

/* Fails because the memory limit is too low, as ct_fail_room() does, and suggests a higher one.
 * `needer` names what needed the memory, such as "the answer". The suggestion is worked out from
 * `fraction`, which is how much of that work had been done, from 0 to 1. */
ct_status ct_refuse_job(const ct_heap *budget, const char *needer, double fraction,
                        ct_error *error);

/* The options and the listener must last until the input's end. Whatever it returns,
 * ct_end_input() must follow. Messages name the path, here and in ct_take_piece(). */
ct_status ct_open_input(const ct_scan *scan, size_t index, const ct_import_options *options,
                        ct_listener warnings, ct_job_input **input, ct_error *error);

/* Takes the input's next piece, and sets `piece`, `origin.part` and `opens_part` in `scanned`. At
 * the end of the input, `piece` stays NULL. The caller frees the piece, also after a failure, and
 * before it ends the input. */
ct_status ct_take_piece(const ct_scan *scan, ct_job_input *input, ct_scanned *scanned,
                        ct_error *error);

/* ct_end_input() closes an input and returns NULL. But if the input `stays_open`, it returns the
 * input, which ct_close_input() must close later. Both accept NULL. */
ct_job_input *ct_end_input(ct_job_input *input);
void ct_close_input(ct_job_input *input);

/* Finds the format of a regular file, or NULL for one that would be skipped. */
ct_status ct_peek_format(const ct_inputs *inputs, size_t index, const ct_import_options *options,
                         const ct_format_row **row, ct_error *error);

/* ---- Counting each thing once: fingerprints.c and duplicates.c ------------------------------- */

/* How much of a thread has gone into its fingerprint. */
enum {
    CT_READ_HEAD,  /* only what its file says of it */
    CT_READ_CALLS, /* its calls too, with the args that the job happens to want */
    CT_READ_ARGS   /* its calls with all of their args */
};

/* What tells one thread from another, in whatever format and unit. It has no pointers and no gaps,
 * so MPI can send it as bytes. */
typedef struct ct_fingerprint {
    uint64_t input;
    uint64_t ids; /* the pid and the tid */
    uint64_t host;
    uint64_t step; /* of its clock, in nanoseconds */

    /* Hashes of what the file says, or 0 where it says nothing. */
    uint64_t host_name;
    uint64_t rank;
    uint64_t identity; /* of the process */
    uint64_t format;
    uint64_t source; /* the format that the calls were first imported from */
    uint64_t selection;
    uint64_t weight;

    /* Hashes of its calls. From here to `unfinished`, all is 0 for CT_READ_HEAD. */
    uint64_t paths;   /* of each path's self time; they add up as the profiles do */
    uint64_t calls;   /* of their names and times; in a profile, the same as `paths` */
    uint64_t args;    /* 0 if there are none */
    uint64_t opening; /* of the first call's name and start */
    int64_t first;    /* start, in nanoseconds */
    int64_t last;     /* end */
    uint32_t count;
    uint32_t unfinished;

    uint16_t depth; /* CT_READ_HEAD or the like */
    uint16_t is_profile;
    uint16_t is_own_format;
    uint16_t may_be_partial; /* it may repeat some of a thread whose `calls` differ */
} ct_fingerprint;

typedef CT_ARRAY(ct_fingerprint) ct_fingerprints;

/* Adds the fingerprint of each thread of a piece to the pass's spool. With `reads_all`, it loads
 * the piece and reads every thread. */
ct_status ct_take_fingerprints(const ct_scanned *scanned, bool reads_all, ct_error *error);

/* Both functions need the fingerprints of all inputs in the pass's spool, and set a flag for each
 * input.
 *
 * ct_find_doubts() flags the inputs that must be read again, with all their args, to tell whether
 * they repeat another input. It returns whether there are any.
 *
 * Once there are none, ct_find_duplicates() flags the inputs to leave out, and warns of each. If
 * some calls might still count twice, it fails and names two files. */
bool ct_find_doubts(ct_pass *pass, bool *is_in_doubt);
bool ct_find_duplicates(ct_pass *pass, bool *is_duplicate, const ct_listener *warnings);

/* ---- The spool: keep.c and spool.c ----------------------------------------------------------- */

/* What a pass keeps of its pieces. Zeroed, it keeps the calls in the way that suits the query. */
typedef struct ct_keeping {
    /* Unless NULL, each piece is selected and added up at once, and only those sums are kept. That
     * suits a query which needs to know nothing of the whole job beforehand. */
    const ct_aggregator_options *sums;

    bool packs; /* a tree that must go to the scratch file is packed, at `level` */
    int level;
    bool needs_start; /* the merge must know when the job's first call began */
} ct_keeping;

typedef struct ct_spooled_thread {
    ct_extent bytes; /* its section or its sums; empty if the thread is not wanted */
    ct_thread_key key;
    uint32_t node_count;
} ct_spooled_thread;

/* Where one piece lies in the spool. It has `packed`, or `threads`, or neither if its input is
 * still open; keep.c has a table of these three forms. Until the parts are opened it has no
 * pointers, so MPI can send it as bytes. */
typedef struct ct_spooled {
    ct_origin origin;
    ct_query_counts counts;
    ct_first_start start;
    uint64_t base; /* is added to each of its offsets, once a crew has joined its scratch files */

    ct_extent packed;         /* the whole input as a packed file */
    uint64_t is_newly_packed; /* at the level that was asked for, and not just copied */
    ct_extent head;           /* in the first piece of a part */
    ct_extent threads;        /* an array of ct_spooled_thread */
    ct_reader *reader;        /* of the parts that begin with this piece, or NULL */
} ct_spooled;

/* Holds a pass's pieces, in any order and from any thread, until the last has been read. */
typedef struct ct_spool {
    ct_scratch scratch;
    pthread_mutex_t
        lock; /* guards the two arrays, and keeps a long stretch of `scratch` together */
    CT_ARRAY(ct_spooled) pieces;
    ct_fingerprints fingerprints;
    ct_job_input **open_inputs; /* for each input, or NULL where it has been closed */
    CT_ARRAY(ct_part_ref) parts;
} ct_spool;

/* ct_keep_piece() adds a piece to the pass's spool, in the form that the pass's `keeping` asks
 * for. A scan that calls it must have ct_end_keeping_worker() as its `end_worker`. */
ct_status ct_keep_piece(ct_scanned *scanned, ct_error *error);
void ct_end_keeping_worker(ct_scanned *scanned);

/* `is_dropped` has a flag for each input, and NULL stands for all inputs. ct_drop_inputs() removes
 * all that the spool has of the flagged inputs, and ct_drop_fingerprints() only their
 * fingerprints. No other thread may be adding to the spool. */
void ct_drop_inputs(ct_pass *pass, const bool *is_dropped);
void ct_drop_fingerprints(ct_pass *pass, const bool *is_dropped);

/* Once all pieces are in: puts them in order, gives them readers, and lists the spool's `parts`. */
bool ct_open_spooled_parts(ct_pass *pass);

/* After ct_open_spooled_parts(), ct_write_spooled_parts() writes all parts to the sink as one
 * packed file. It is a ct_content callback, and its `writing` points to this struct. */
typedef struct ct_parts_writing {
    ct_pass *pass;
    ct_save_options options;
    ct_observer progress; /* counts the parts */
} ct_parts_writing;

ct_status ct_write_spooled_parts(void *writing, ct_sink *sink, ct_error *error);

/* ---- The job and its passes: pass.c ---------------------------------------------------------- */

struct ct_pass {
    ct_job *job;
    const ct_inputs *inputs;

    /* These start as all of the inputs, the job's selection and weight, and every arg. */
    size_t first;
    size_t count;
    ct_query query;
    ct_piece_options pieces; /* the args that the query needs are added to its `wants` */

    bool replaces_input; /* the output is an input, which must prove to be a duplicate */

    /* The results of ct_merge_pass(). Each source that is needed reads the one before it, and
     * `source` is the last. Where only sums are kept, nothing but its head can be used. */
    ct_thread_source *source;
    ct_merged merged;
    ct_selected selected;
    ct_converted converted;

    /* What its scans have met. */
    uint64_t formats;   /* a bit for each row of the table of formats that some input has */
    uint64_t *versions; /* for each input: a hash of its files' identities and times of change */
    bool *has_changed;  /* for each input: some opening has found another version than the last */

    ct_keeping keeping;
    ct_spool spool;
    ct_matcher matcher;
};

/* It must not move. */
struct ct_job {
    ct_job_options options; /* settled; their allocator draws on the budget */
    const char *output;     /* its path, or NULL; scratch files go beside it */

    /* Unless NULL, the output is a plain file of all the calls, saved with these options. A crew
     * can write that from where the pieces are. */
    const ct_save_options *plain_output;

    ct_heap budget;        /* has the limit for all of the work together */
    ct_thrift thrift;      /* under a tight limit: the state of the budget's allocator */
    _Atomic(void *) spare; /* under a roomy limit: a freed block, kept for the next piece */
    ct_heap heap; /* for workers; draws on the budget, but running out does not fail the scope */
    atomic_long files_left; /* how many more inputs may stay open */

    /* The memory and the first failure of the caller's own thread. A step that returns false
     * without a failure has found that this process has no more to do. */
    ct_scope scope;
    ct_arena arena;

    ct_observer observer;

    /* `warnings` passes each warning on to the caller. But under the option `strict`, the first
     * warning about a damaged input is kept in `damage`, and fails the job once the inputs have
     * been read. */
    ct_listener warnings;
    ct_error damage;

    /* A *lack* is a file's own statement that it is not the whole run, as when calls were
     * dropped. Under `strict`, a lack of this level or a worse one fails the input. */
    ct_lack_level refused_lack;
    bool is_answering; /* all inputs have been read */

    ct_pass passes[2];
    size_t pass_count;
};

/* Begins a job with one pass. `options` and `output` may be NULL. Whatever it returns,
 * ct_close_job() must follow, which gives the outcome. */
bool ct_open_job(ct_job *job, const ct_job_options *options, const ct_inputs *inputs,
                 const char *output);
ct_status ct_close_job(ct_job *job, ct_error *error);

/* Adds the second pass. Call it before the first runs, so that progress counts both. */
ct_pass *ct_add_pass(ct_job *job, const ct_inputs *inputs);

/* Records the result of a step whose error went to the job's scope. */
static inline bool ct_job_check(ct_job *job, ct_status status)
{
    return ct_scope_check(&job->scope, status);
}

/* The two ways to run a pass. ct_stream_pass() gives `deliver` each piece, loaded and in order.
 * ct_merge_pass() keeps the pieces, drops duplicate files, and sets the pass's `source`. In a
 * crew, it returns false without a failure on each process that has no more to do. */
bool ct_stream_pass(ct_pass *pass, ct_piece_handler *deliver, void *context);
bool ct_merge_pass(ct_pass *pass, ct_keeping keeping);

/* ---- The output: export.c -------------------------------------------------------------------- */

/* Fails before any work if the job's output cannot be made, or if it is one of the pass's inputs
 * and overwriting that file would lose data. `format` is that of the output, or NULL for a report.
 * `keeps_everything` means that no option drops or changes anything on the way. */
bool ct_check_output(ct_pass *pass, const ct_format_row *format, bool keeps_everything);

static inline bool ct_fail_lost_input(ct_job *job, const char *input)
{
    return ct_scope_fail(
        &job->scope, CT_ERR_ARGUMENT, 0,
        "the output %s is the input %s, which would be lost; write to another file", job->output,
        input);
}

/* ---- A crew: mpi/crew.c ---------------------------------------------------------------------- */

/* Several processes that share a job. Each reads a run of the inputs, and the leader then makes the
 * result. These are the points at which they meet, so every process calls each in the same order. A
 * process that fails goes straight to `end`, and the others then fail at their next point. */
struct ct_crew {
    bool leads;

    ct_status (*list)(ct_crew *crew, const char *const *paths, size_t path_count,
                      const ct_import_options *options, ct_inputs **inputs, ct_error *error);

    /* Narrows the pass to this process's run of the inputs. */
    bool (*begin_pass)(ct_pass *pass);

    /* Replaces the items of a CT_ARRAY by those of all processes, in order. */
    bool (*share)(ct_job *job, void *array, size_t item_size);

    /* Moves all spools to the leader's, or writes the `plain_output` from where they are. Returns
     * true only where there is more to do. */
    bool (*gather)(ct_pass *pass);

    /* Gives every process the same outcome. `*outcome` is this process's own on entry. */
    void (*end)(ct_crew *crew, ct_error *outcome);
};

#endif
