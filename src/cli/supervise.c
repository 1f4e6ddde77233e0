/* Runs a program for `calltree record` as if the shell had run it: the program gets the signals
 * that are sent to the command, and the command ends the way that the program did.
 *
 * The command blocks those signals and waits for them in a loop. On Linux it also becomes the
 * parent of any descendant that loses its own, so that it can wait until all have stopped
 * recording. */
#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

extern char **environ;

enum {
    EXIT_BY_SIGNAL = 128
};

typedef struct supervisor {
    pid_t child; /* 0 once it has ended */
    int witness; /* a socket to the witness process, or -1 */
    cli_outcome *outcome;
} supervisor;

static sigset_t set_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void unblock(int number)
{
    sigset_t set = set_of(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/* ---- The witness ----------------------------------------------------------------------------- */

/* A signal that was sent to the whole process group has reached the program already, and one that
 * was sent to this process alone must be passed on. Nothing in a signal tells which it was. So a
 * further process, the witness, waits in the group with the signals blocked. Sent a signal's
 * number, it answers whether it has that signal too. The kernel signals a group's newer members
 * first, so the answer cannot come too early. The witness ends when its socket is closed. */
static _Noreturn void bear_witness(int socket)
{
#ifdef __linux__
    prctl(PR_SET_NAME, "signal-witness"); /* so that `pkill calltree` passes it by */
#endif
    int number = 0;
    while (recv(socket, &number, sizeof number, MSG_WAITALL) == sizeof number) {
        sigset_t one = set_of(number);
        bool has_it = sigtimedwait(&one, NULL, &(struct timespec){0}) == number;
        send(socket, &has_it, sizeof has_it, MSG_NOSIGNAL);
    }
    _exit(0);
}

static int start_witness(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return -1;
    }
    if (fork() == 0) {
        close(ends[0]);
        bear_witness(ends[1]);
    }
    close(ends[1]);
    return ends[0];
}

static bool was_witnessed(const supervisor *work, int number)
{
    bool has_it = false;
    return send(work->witness, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           recv(work->witness, &has_it, sizeof has_it, 0) == sizeof has_it && has_it;
}

/* ---- Waiting --------------------------------------------------------------------------------- */

/* Notes the descendants that have ended. Returns false once none is left. */
static bool reap(supervisor *work)
{
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        (void)CT_APPEND(cli_heap(), &work->outcome->endings, (cli_ending){ended, cli_now()});
        if (ended == work->child) {
            work->child = 0;
            work->outcome->wait_status = status;
            close(work->witness);
        }
    }
    return ended == 0;
}

/* Sends a signal on to the program, unless the program has had it as a member of the process
 * group, or is itself the sender. A signal that the kernel raised, and no process sent, is passed
 * on only if it is SIGHUP: the kernel sends the others, such as that of Ctrl-C, to the whole
 * group. */
static void pass_on(const supervisor *work, const siginfo_t *signal)
{
    if (work->child == 0) {
        return;
    }
    bool has_it = was_witnessed(work, signal->si_signo) && getpgid(work->child) == getpgrp();
    bool is_sent = signal->si_code == SI_USER || signal->si_code == SI_QUEUE;
    if (!has_it && (is_sent ? signal->si_pid != work->child : signal->si_signo == SIGHUP)) {
        kill(work->child, signal->si_signo);
    }
}

/* After a signal that asks to end, descendants that outlive the program get only a second more. */
static void wait_for_descendants(supervisor *work, const sigset_t *signals)
{
    bool is_told_to_end = false;
    bool has_explained = false;
    while (reap(work)) {
        siginfo_t signal;
        int number = work->child != 0 ? sigwaitinfo(signals, &signal)
                                      : sigtimedwait(signals, &signal, &(struct timespec){1, 0});
        if (number > 0 && number != SIGCHLD) {
            is_told_to_end |= number != SIGUSR1 && number != SIGUSR2;
            pass_on(work, &signal);
        } else if (number < 0 && errno == EAGAIN && is_told_to_end) {
            break;
        } else if (number < 0 && errno == EAGAIN && !has_explained) {
            fputs("calltree: waiting for the program's children; Ctrl-C saves now\n", stderr);
            has_explained = true;
        }
    }
}

static int spawn(pid_t *child, ct_text_list program, const sigset_t *blocked)
{
    const char *end = NULL;
    char **words = cli_appended(program.items, program.count, &end, sizeof end);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(child, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

int cli_supervise(ct_text_list program, cli_outcome *outcome)
{
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t original;
    sigemptyset(&signals);
    for (size_t i = 0; i < CT_COUNT_OF(awaited); i++) {
        sigaddset(&signals, awaited[i]);
    }
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_BLOCK, &signals, &original);
#ifdef __linux__
    prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
    supervisor work = {.outcome = outcome};
    int failure = spawn(&work.child, program, &original);
    if (failure == 0) {
        work.witness = start_witness();
        wait_for_descendants(&work, &signals);
    }

    /* The others stay blocked: `timeout`, for one, sends its signal twice. */
    unblock(SIGQUIT);
    return failure;
}

/* Dying of the same signal matters to the caller: a shell's loop, for one, stops only if Ctrl-C
 * killed its command. The program has dumped its own core, if any, so this process dumps none. */
int cli_exit_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status)) {
        return WEXITSTATUS(wait_status);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(WTERMSIG(wait_status), &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    unblock(WTERMSIG(wait_status));
    raise(WTERMSIG(wait_status));
    return EXIT_BY_SIGNAL + WTERMSIG(wait_status);
}
