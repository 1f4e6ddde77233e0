#include "profiler/files.h"

#include "core/base/error.h"
#include "core/io/host.h"
#include "core/record/lifetime.h"
#include "profiler/clock.h"
#include "profiler/host.h"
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

/* Pids repeat, but a process's identity does not. The number counts its programs, through exec. */
static void name_gathered(ct_file_name *name, const ct_request *request, unsigned number)
{
    snprintf(name->text, sizeof name->text, "%.*s/%s%016" PRIx64 "-%03u.ctj", PATH_MAX,
             request->output.text, ct_process_tag((long)getpid()).text, ct_host_identity(), number);
}

/* ---- Journals -------------------------------------------------------------------------------- */

/* The lock lasts as long as the mapping, so it ends with a kill or an exec, and needs no descriptor
 * that the program might close or a child inherit. */
static void *hold(const ct_file_name *journal)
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

static bool is_held(const ct_file_name *journal)
{
    int descriptor = ct_file_open(journal->text, O_RDONLY, 0);
    if (descriptor < 0) {
        return false;
    }
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return is_locked;
}

/* An output that exists keeps its permissions when it is replaced, and they may be narrow. */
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
    files->hold = status == CT_OK ? hold(&files->journal) : NULL;
    return status;
}

static bool is_taken(ct_status status, const ct_error *error, unsigned number)
{
    return status != CT_OK && error->system_error == EEXIST && number < MOST_JOURNALS;
}

static ct_status open_gathered(ct_files *files, const ct_request *request, ct_builder *builder,
                               ct_error *error)
{
    files->output = request->output;
    for (unsigned number = 0;; number++) {
        name_gathered(&files->journal, request, number);
        ct_status status = open_journal(files, request, builder, error);
        if (!is_taken(status, error, number)) {
            return status;
        }
    }
}

ct_status ct_files_open(ct_files *files, const ct_request *request, ct_builder *builder,
                        ct_error *error)
{
    if (request->is_gathered) {
        return open_gathered(files, request, builder, error);
    }
    bool has_pid = getpid() != request->first_pid;
    tag_name(&files->output, &request->output, has_pid, "", 0);
    if (request->journal.text[0] == '\0') {
        return request->keep_last > 0
                   ? ct_fail(error, CT_ERR_ARGUMENT, 0, "keep_last needs a journal")
                   : CT_OK;
    }
    for (unsigned number = 0;; number++) {
        tag_name(&files->journal, &request->journal, has_pid, "next", number);
        ct_status status = open_journal(files, request, builder, error);
        if (!is_taken(status, error, number)) {
            return status;
        }
        if (!has_pid && is_held(&files->journal)) {
            /* Another process is recording for the same output, which is therefore its own. */
            has_pid = true;
            tag_name(&files->output, &request->output, has_pid, "", 0);
            number = UINT_MAX;
        }
    }
}

void ct_files_close(ct_files *files)
{
    if (files->hold) {
        munmap(files->hold, 1);
    }
    files->hold = NULL;
}

/* Leaves alone a journal that some other run wrote. */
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
        tag_name(&files.journal, &request->journal, has_pid, "next", number);
        if (access(files.journal.text, F_OK) != 0 || is_held(&files.journal)) {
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
        name_gathered(&journal, request, number);
        ct_notes *notes = ct_notes_map(journal.text);
        if (!notes) {
            return;
        }
        if (ct_note_get(notes, CT_NOTE_END) == 0 && !is_held(&journal)) {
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
