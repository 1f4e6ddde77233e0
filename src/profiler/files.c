/* Names the files of a recording, so that no two processes of a run write the same one. With the
 * output run.ctz:
 *
 *     run.ctz, run.ctj                 the tree and the journal of the first process
 *     run.rank-3.1234.ctz              those of its descendant 1234, in rank 3 of a job
 *     run.next-1.ctj                   a journal whose name was taken, by an earlier run or program
 *     run.exec-1.ctz                   the tree of the program that this process ran before an exec
 *
 * A process keeps its journal locked, which tells one that is in use from one that was left behind.
 * Under `calltree record` there are only journals, in that command's folder.
 *
 * A *journal* is the file to which a running program writes its calls as they happen, so that they
 * survive a crash. Its *notes* are a few numbers in its header, such as when the process ended.
 * The *request* holds the names that the user asked for, and the *builder* collects the calls. */
#include "profiler/profiler.h"

#include "core/base/error.h"
#include "core/io/os.h"
#include "profiler/clock.h"
#include "profiler/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_JOURNALS = 1000,
    MOST_TAG_SIZE = 48
};

/* ---- Names ----------------------------------------------------------------------------------- */

/* run.ct becomes run.1234.ct with the pid, and run.1234.exec-1.ct with a number too. Any rank comes
 * before both. */
static void tag_name(ct_file_name *name, const ct_file_name *plain, bool has_pid, const char *label,
                     unsigned number)
{
    ct_tag tag = ct_rank_tag();
    if (has_pid) {
        snprintf(strchr(tag.text, '\0'), MOST_TAG_SIZE, ".%ld", (long)getpid());
    }
    if (number > 0) {
        snprintf(strchr(tag.text, '\0'), MOST_TAG_SIZE, ".%s-%u", label, number);
    }
    ct_tag_path(name->text, sizeof name->text, plain->text, tag.text);
}

/* `number` counts the journals of that name that exist already. In the folder of `calltree record`
 * the name has the process's identity, which unlike a pid never repeats. */
static void name_journal(ct_file_name *name, const ct_request *request, bool has_pid,
                         unsigned number)
{
    if (request->is_under_record) {
        snprintf(name->text, sizeof name->text, "%.*s/%s%016" PRIx64 "-%03u.ctj", PATH_MAX,
                 request->output.text, ct_process_tag((long)getpid()).text, ct_host_identity(),
                 number);
    } else {
        tag_name(name, &request->journal, has_pid, "next", number);
    }
}

/* ---- Journals -------------------------------------------------------------------------------- */

/* Locks a journal, and returns a mapping of it that holds the lock, or NULL. A lock from flock()
 * lasts while any descriptor or mapping refers to the open file. So this one ends with a kill or
 * an exec, and needs no descriptor that the program might close or a child inherit. */
static void *lock_journal(const ct_file_name *journal)
{
    int descriptor = ct_file_open(journal->text, O_RDWR, 0);
    if (descriptor < 0) {
        return NULL;
    }
    void *page = flock(descriptor, LOCK_EX) == 0
                     ? mmap(NULL, 1, PROT_NONE, MAP_SHARED, descriptor, 0)
                     : MAP_FAILED;
    close(descriptor);
    if (page == MAP_FAILED) {
        return NULL;
    }
    madvise(page, 1, MADV_DONTFORK);
    return page;
}

static bool is_in_use(const ct_file_name *journal)
{
    int descriptor = ct_file_open(journal->text, O_RDONLY, 0);
    if (descriptor < 0) {
        return false;
    }
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return is_locked;
}

/* An output that exists keeps its permissions when it is replaced. They may be narrow, so the
 * journal is then for its owner alone. */
static ct_status open_journal(ct_files *files, const ct_request *request, ct_builder *builder,
                              ct_error *error)
{
    ct_journal_options options = {
        .budget = request->keep_last,
        .is_ring = request->keep_last > 0,
        .is_private = access(files->output.text, F_OK) == 0,
        .blocks_signals = true,
    };
    ct_status status = ct_builder_add_journal(builder, files->journal.text, options, error);
    files->lock = status == CT_OK ? lock_journal(&files->journal) : NULL;
    return status;
}

ct_status ct_files_open(ct_files *files, const ct_request *request, ct_builder *builder,
                        ct_error *error)
{
    bool has_pid = getpid() != request->first_pid;
    if (request->is_under_record) {
        files->output = request->output;
    } else {
        tag_name(&files->output, &request->output, has_pid, "", 0);
    }
    if (!request->is_under_record && request->journal.text[0] == '\0') {
        return request->keep_last > 0
                   ? ct_fail(error, CT_ERR_ARGUMENT, 0, "keep_last needs a journal")
                   : CT_OK;
    }

    /* Try the names in turn until one is free. */
    for (unsigned number = 0;;) {
        name_journal(&files->journal, request, has_pid, number);
        ct_status status = open_journal(files, request, builder, error);
        if (status == CT_OK || error->system_error != EEXIST || number++ == MOST_JOURNALS) {
            return status;
        }
        if (!request->is_under_record && !has_pid && is_in_use(&files->journal)) {
            /* Another process is recording for the same output. It keeps the plain names, and
             * this process starts again with its pid in them. */
            has_pid = true;
            tag_name(&files->output, &request->output, has_pid, "", 0);
            number = 0;
        }
    }
}

void ct_files_close(ct_files *files)
{
    if (files->lock) {
        munmap(files->lock, 1);
    }
    files->lock = NULL;
}

/* ---- Earlier programs of this process -------------------------------------------------------- */

/* Saves a journal as the output. Returns false, and leaves it alone, if another process wrote it.
 */
static bool convert_journal(const ct_files *files)
{
    ct_tree *tree = NULL;
    ct_error error;
    ct_status status = ct_load(files->journal.text, NULL, &tree, &error);
    const ct_thread *thread = status == CT_OK ? ct_tree_thread(tree, 0) : NULL;
    bool is_ours = thread && ct_thread_key_of(thread).pid == (uint32_t)getpid();
    if (is_ours) {
        status = ct_save(tree, files->output.text, &(ct_save_options){.sync = true}, &error);
    }
    if (status != CT_OK) {
        ct_profiler_complain(error.message);
    } else if (is_ours) {
        unlink(files->journal.text);
    }
    ct_tree_free(tree);
    return is_ours;
}

void ct_save_earlier_programs(const ct_request *request)
{
    static ct_files files; /* a signal handler's stack may be small */
    bool has_pid = getpid() != request->first_pid;
    unsigned saved = 0;
    for (unsigned number = 0; request->may_follow_exec && request->journal.text[0]; number++) {
        name_journal(&files.journal, request, has_pid, number);
        if (access(files.journal.text, F_OK) != 0 || is_in_use(&files.journal)) {
            return;
        }
        tag_name(&files.output, &request->output, has_pid, "exec", saved + 1);
        saved += convert_journal(&files);
    }
}

/* Another library's constructor may have begun this program's own journal already. */
void ct_end_earlier_programs(const ct_request *request)
{
    ct_file_name journal;
    for (unsigned number = 0;; number++) {
        name_journal(&journal, request, false, number);
        ct_notes *notes = ct_notes_map(journal.text);
        if (!notes) {
            return;
        }
        if (ct_note_get(notes, CT_NOTE_END) == 0 && !is_in_use(&journal)) {
            ct_note_set(notes, CT_NOTE_END, ct_system_time());
        }
        ct_notes_unmap(notes);
    }
}

ct_notes *ct_map_run_notes(const ct_request *request)
{
    static ct_file_name name; /* a signal handler's stack may be small */
    snprintf(name.text, sizeof name.text, "%.*s/" CT_RUN_JOURNAL, PATH_MAX, request->output.text);
    return ct_notes_map(name.text);
}
