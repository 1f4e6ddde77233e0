/* Running numbered tasks on several threads. */
#ifndef CT_CORE_BASE_WORKERS_H
#define CT_CORE_BASE_WORKERS_H

#include <calltree/calltree.h>
#include <pthread.h>

enum {
    CT_MOST_WORKERS = 64
};

/* `worker` is below ct_worker_count(), and no two threads share one: it picks scratch memory. */
typedef ct_status ct_task(void *context, size_t task, unsigned worker, ct_error *error);

typedef struct ct_tasks {
    size_t task_count;
    unsigned threads; /* the most to use, the caller's included; 0 means 1 */
    ct_task *run;     /* runs in parallel */
    ct_task *deliver; /* optional: follows `run` on the same worker, one task at a time, in order */
    void *context;
} ct_tasks;

unsigned ct_worker_count(const ct_tasks *tasks);

/* Runs the tasks until one fails, and returns the failure of the lowest-numbered one, so that the
 * result does not depend on the threads. If a thread cannot start, the others do its share. */
ct_status ct_run_tasks(const ct_tasks *tasks, ct_error *error);

/* Tasks that are under way. It must not move, and only workers.c looks inside. */
typedef struct ct_running_tasks {
    ct_tasks tasks;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t next_to_run;
    size_t next_to_deliver;
    size_t end; /* the task count, or the lowest task that has failed */
    ct_error failure;
    unsigned workers_numbered;
    unsigned helper_count;
    pthread_t helpers[CT_MOST_WORKERS];
} ct_running_tasks;

/* The two halves of ct_run_tasks(). The first sets the other threads to work, so the caller can do
 * something else for a while. In the second, which must follow, it helps with what is left. */
void ct_start_tasks(ct_running_tasks *running, const ct_tasks *tasks);
ct_status ct_finish_tasks(ct_running_tasks *running, ct_error *error);

/* Starts a thread that takes none of the host program's signals. False if the system refuses. */
bool ct_start_thread(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
