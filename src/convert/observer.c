#include "convert/observer.h"

#include "core/base/error.h"

void ct_observer_open(ct_observer *observer, ct_listener warnings, ct_progress progress,
                      uint64_t total)
{
    *observer = (ct_observer){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .warnings = warnings,
        .progress = progress,
        .total = total,
    };
}

void ct_observer_close(ct_observer *observer)
{
    pthread_mutex_destroy(&observer->lock);
}

void ct_observer_warn(ct_observer *observer, const ct_error *problem)
{
    if (!observer->warnings.report) {
        return;
    }
    pthread_mutex_lock(&observer->lock);
    observer->warnings.report(observer->warnings.context, problem);
    pthread_mutex_unlock(&observer->lock);
}

ct_status ct_observer_advance(ct_observer *observer, uint64_t amount, ct_error *error)
{
    const ct_progress *progress = &observer->progress;
    if (!progress->report) {
        return CT_OK;
    }
    pthread_mutex_lock(&observer->lock);
    observer->done += amount;
    if (observer->total < observer->done) { /* a pipe, or a file that grows */
        observer->total = 0;
    }
    bool is_cancelled = observer->is_cancelled ||
                        !progress->report(progress->context, observer->done, observer->total);
    observer->is_cancelled = is_cancelled;
    pthread_mutex_unlock(&observer->lock);
    return is_cancelled ? ct_fail(error, CT_ERR_CANCELLED, 0, "the work was cancelled") : CT_OK;
}
