/* A program that misbehaves in the way that its argument names, for the profiler to follow. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_uint ticks;
static jmp_buf escape;
static char *program;

void tick(void);
void leap(void);
void jump(void);
void *quit_early(void *unused);
void *run_on(void *unused);
void threads(void);
void spawn(void);
void replace(void);
void hang(void);
void exit_now(int number);
void interrupted(void);
void plain(void);

void tick(void)
{
    ticks++;
}

static void hidden(void)
{
    tick();
}

void plain(void)
{
    hidden();
}

void leap(void)
{
    tick();
    longjmp(escape, 1);
}

void jump(void)
{
    if (setjmp(escape) == 0) {
        leap();
    }
}

void *quit_early(void *unused)
{
    tick();
    pthread_exit(unused);
}

void *run_on(void *unused)
{
    while (!unused) {
        tick();
    }
    return unused;
}

void threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++) {
        pthread_create(&thread, NULL, quit_early, NULL);
        pthread_join(thread, NULL);
    }
    pthread_create(&thread, NULL, run_on, NULL);
    pthread_detach(thread);
    while (ticks < 1000) {
    }
}

void replace(void)
{
    tick();
    if (mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0) {
        execl(program, program, "plain", (char *)NULL);
    }
    abort();
}

void spawn(void)
{
    pid_t child = fork();
    if (child == 0) {
        replace();
    }
    waitpid(child, NULL, 0);
    printf("%ld", (long)child);
}

void hang(void)
{
    tick();
    raise(SIGKILL);
}

void exit_now(int number)
{
    (void)number;
    exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as many programs do */
}

void interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = exit_now}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
    run_on(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"plain", plain},     {"jump", jump}, {"threads", threads},        {"spawn", spawn},
                {"replace", replace}, {"hang", hang}, {"interrupted", interrupted}};
    program = argv[0];
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof ways[0]; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
