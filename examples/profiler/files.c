#include "files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_PID_VARIABLE "CALLTREE_FIRST_PID"

enum {
    MOST_JOURNALS = 1000,
    MOST_TAG_SIZE = 48
};

typedef struct path {
    char text[2 * PATH_MAX];
} path;

static struct {
    bool is_chosen;
    path output;
    path journal; /* empty for none */
    long first_pid;
    bool may_follow_exec;
    pid_t journal_pid; /* the process that opened a journal, and which one */
    unsigned journal_number;
} paths;

static void complain(const char *message)
{
    char line[sizeof(ct_error) + 32];
    int size = snprintf(line, sizeof line, "calltree profiler: %s\n", message);

    /* The program may have closed stdio's stream, or be inside it. */
    if (size < 0 || write(STDERR_FILENO, line, strlen(line)) < 0) {
        return;
    }
}

/* The program may change its directory before it exits. */
static void set_absolute(path *result, const char *text, const char *suffix)
{
    char directory[PATH_MAX];
    if (text[0] == '/' || !getcwd(directory, sizeof directory)) {
        snprintf(result->text, sizeof result->text, "%s%s", text, suffix);
    } else {
        snprintf(result->text, sizeof result->text, "%s/%s%s", directory, text, suffix);
    }
}

void choose_paths(void)
{
    if (paths.is_chosen) {
        return;
    }
    paths.is_chosen = true;
    const char *output = getenv("CALLTREE_OUTPUT");
    const char *journal = getenv("CALLTREE_JOURNAL");
    const char *first_pid = getenv(FIRST_PID_VARIABLE);
    output = output && output[0] ? output : "calltree.ct";
    set_absolute(&paths.output, output, "");
    const char *extension = strrchr(output, '.');
    bool is_plain_name = extension && strcmp(extension, ".ct") == 0;
    if (!journal) {
        set_absolute(&paths.journal, output, is_plain_name ? "j" : ".ctj");
    } else if (journal[0]) {
        set_absolute(&paths.journal, journal, "");
    }
    paths.first_pid = first_pid ? strtol(first_pid, NULL, 10) : (long)getpid();
    paths.may_follow_exec = first_pid != NULL;
}

void claim_paths(void)
{
    choose_paths();
    char pid[MOST_TAG_SIZE];
    snprintf(pid, sizeof pid, "%ld", paths.first_pid);
    setenv(FIRST_PID_VARIABLE, pid, 1);
    setenv("CALLTREE_OUTPUT", paths.output.text, 1);
    if (getenv("CALLTREE_JOURNAL")) {
        setenv("CALLTREE_JOURNAL", paths.journal.text, 1);
    }
}

/* run.ct becomes run.ct, run.1234.ct for a child, and run.1234.exec-1.ct with a label. */
static void tag_path(path *result, const path *plain, const char *label, unsigned number)
{
    char pid[MOST_TAG_SIZE] = "";
    char tag[MOST_TAG_SIZE] = "";
    if (getpid() != paths.first_pid) {
        snprintf(pid, sizeof pid, ".%ld", (long)getpid());
    }
    if (number > 0) {
        snprintf(tag, sizeof tag, ".%s%u", label, number);
    }
    const char *slash = strrchr(plain->text, '/');
    const char *name = slash ? slash + 1 : plain->text;
    const char *dot = name[0] ? strchr(name + 1, '.') : NULL;
    int stem_size = (int)(dot ? (size_t)(dot - plain->text) : strlen(plain->text));
    snprintf(result->text, sizeof result->text, "%.*s%s%s%s", stem_size, plain->text, pid, tag,
             dot ? dot : "");
}

static void name_journal(path *result, unsigned number)
{
    tag_path(result, &paths.journal, "next-", number);
}

bool open_journal(ct_builder *builder)
{
    static path journal; /* a signal handler's stack may be small */
    ct_error error = {.system_error = EEXIST};
    if (!paths.journal.text[0]) {
        return false;
    }
    for (unsigned number = 0; number < MOST_JOURNALS && error.system_error == EEXIST; number++) {
        name_journal(&journal, number);
        if (ct_builder_journal(builder, journal.text, 0, &error) == CT_OK) {
            paths.journal_pid = getpid();
            paths.journal_number = number;
            return true;
        }
    }
    complain(error.message);
    complain("recording to memory instead");
    return false;
}

static bool is_of_this_process(const ct_tree *tree)
{
    const ct_thread *thread = ct_tree_thread(tree, 0);
    return thread && ct_thread_key_of(thread).pid == (uint32_t)getpid();
}

/* Leaves alone a journal that some other run wrote. */
static bool convert_journal(const path *journal, const path *output)
{
    ct_tree *tree = NULL;
    ct_error error;
    ct_status status = ct_load(journal->text, NULL, &tree, &error);
    bool is_ours = status == CT_OK && is_of_this_process(tree);
    if (is_ours) {
        status = ct_save(tree, output->text, &(ct_save_options){.sync = true}, &error);
    }
    if (status != CT_OK) {
        complain(error.message);
    } else if (is_ours) {
        unlink(journal->text);
    }
    ct_tree_free(tree);
    return is_ours;
}

void save_profile(ct_builder *builder, bool has_journal, bool is_idle, uint64_t end_time)
{
    static path output;
    static path journal;
    tag_path(&output, &paths.output, "", 0);
    if (is_idle) {
        /* An error from recording is reported once. The second try saves what came before it. */
        ct_error error;
        for (int tries = 0; tries < 2; tries++) {
            if (ct_builder_save(builder, end_time, output.text, NULL, &error) == CT_OK) {
                return;
            }
            complain(error.message);
        }
    } else if (has_journal) {
        name_journal(&journal, paths.journal_number);
        convert_journal(&journal, &output);
    } else {
        complain("the program exited from inside the profiler; only a journal survives that");
    }
}

void save_earlier_programs(void)
{
    static path output;
    static path journal;
    unsigned saved = 0;
    for (unsigned number = 0; paths.may_follow_exec && paths.journal.text[0]; number++) {
        name_journal(&journal, number);
        if ((paths.journal_pid == getpid() && number == paths.journal_number) ||
            access(journal.text, F_OK) != 0) {
            return;
        }
        tag_path(&output, &paths.output, "exec-", saved + 1);
        saved += convert_journal(&journal, &output);
    }
}
