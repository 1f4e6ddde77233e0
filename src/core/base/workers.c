/* Runs the tasks 0, 1, 2, ... on a few threads. Each worker takes the next number, calls `run` for
 * it, and then, if there is a `deliver` function, waits until all earlier tasks have been
 * delivered and calls that. So blocks can be compressed in parallel and still be written in order:
 *
 *     worker 0:  run 0 | deliver 0 | run 2         | deliver 2
 *     worker 1:  run 1 |  (waits)  | deliver 1 | run 3 | ...
 *
 * When a task fails, no later task is started or delivered. Earlier tasks still finish, and the
 * failure of the lowest number is reported, so the result is the same for any number of threads. */
#include "core/base/workers.h"

#include "core/base/bytes.h"
#include "core/base/error.h"

#include <signal.h>

static bool take_task(ct_running_tasks *shared, size_t *task)
{
    pthread_mutex_lock(&shared->lock);
    *task = shared->next_to_run++;
    bool taken = *task < shared->end;
    pthread_mutex_unlock(&shared->lock);
    return taken;
}

/* False if an earlier task has failed, so that the turn will never come. */
static bool wait_for_turn(ct_running_tasks *shared, size_t task)
{
    pthread_mutex_lock(&shared->lock);
    while (shared->next_to_deliver != task && task < shared->end) {
        pthread_cond_wait(&shared->changed, &shared->lock);
    }
    bool has_turn = task < shared->end;
    pthread_mutex_unlock(&shared->lock);
    return has_turn;
}

static void end_task(ct_running_tasks *shared, size_t task, ct_status status, const ct_error *cause)
{
    pthread_mutex_lock(&shared->lock);
    if (status == CT_OK) {
        shared->next_to_deliver = task + 1;
    } else if (task < shared->end) {
        shared->end = task;
        shared->failure = *cause;
        shared->failure.status = status;
    }
    pthread_cond_broadcast(&shared->changed);
    pthread_mutex_unlock(&shared->lock);
}

static void take_and_run_tasks(ct_running_tasks *shared, unsigned number)
{
    const ct_tasks *tasks = &shared->tasks;
    size_t task;
    while (take_task(shared, &task)) {
        ct_error cause = {0};
        ct_status status = tasks->run(tasks->context, task, number, &cause);
        if (status == CT_OK && tasks->deliver) {
            if (!wait_for_turn(shared, task)) {
                break;
            }
            status = tasks->deliver(tasks->context, task, number, &cause);
        }
        end_task(shared, task, status, &cause);
    }
}

/* Each helper thread takes the next worker number, from 1 on. The caller's thread is worker 0. */
static void *run_worker_thread(void *argument)
{
    ct_running_tasks *shared = argument;
    pthread_mutex_lock(&shared->lock);
    unsigned number = ++shared->workers_numbered;
    pthread_mutex_unlock(&shared->lock);
    take_and_run_tasks(shared, number);
    return NULL;
}

bool ct_start_thread(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all;
    sigset_t callers_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers_mask);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    return started;
}

unsigned ct_worker_count(const ct_tasks *tasks)
{
    size_t useful = ct_size_min(ct_size_min(tasks->threads, tasks->task_count), CT_MOST_WORKERS);
    return (unsigned)ct_size_max(useful, 1);
}

void ct_start_tasks(ct_running_tasks *running, const ct_tasks *tasks)
{
    *running = (ct_running_tasks){
        .tasks = *tasks,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .end = tasks->task_count,
    };
    while (running->helper_count + 1 < ct_worker_count(tasks) &&
           ct_start_thread(&running->helpers[running->helper_count], run_worker_thread, running)) {
        running->helper_count++;
    }
}

ct_status ct_finish_tasks(ct_running_tasks *running, ct_error *error)
{
    take_and_run_tasks(running, 0);
    for (unsigned i = 0; i < running->helper_count; i++) {
        pthread_join(running->helpers[i], NULL);
    }
    pthread_cond_destroy(&running->changed);
    pthread_mutex_destroy(&running->lock);
    return running->failure.status == CT_OK ? CT_OK : ct_fail_like(error, &running->failure);
}

ct_status ct_run_tasks(const ct_tasks *tasks, ct_error *error)
{
    ct_running_tasks running;
    ct_start_tasks(&running, tasks);
    return ct_finish_tasks(&running, error);
}
