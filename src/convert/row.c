/* Small functions that the formats share and that do not depend on the table of formats: matching
 * a path with a format's extensions, finding a setting, and calling the user's callbacks from one
 * thread at a time. */
#include "convert/row.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/file.h"
#include "text/slices.h"

/* Takes the next extension off a list such as ".ct .calltree". */
static bool next_extension(const char **list, ct_string *extension)
{
    *list += strspn(*list, " ");
    *extension = (ct_string){*list, strcspn(*list, " ")};
    *list += extension->size;
    return extension->size > 0;
}

bool ct_is_extension_of(const ct_format *format, const char *name)
{
    ct_string extension;
    for (const char *list = format->extensions; next_extension(&list, &extension);) {
        if (ct_string_is(ct_after(extension, 1), name)) {
            return true;
        }
    }
    return false;
}

size_t ct_extension_size(const ct_format *format, const char *path)
{
    size_t longest = 0;
    ct_string extension;
    for (const char *list = format->extensions; path && next_extension(&list, &extension);) {
        if (extension.size > longest && ct_string_ends_with(ct_path_without_gz(path), extension)) {
            longest = extension.size;
        }
    }
    return longest;
}

const char *ct_find_setting(const ct_setting *settings, size_t count, const char *name)
{
    for (size_t i = count; i-- > 0;) {
        if (strcmp(settings[i].name, name) == 0) {
            return settings[i].value ? settings[i].value : "";
        }
    }
    return NULL;
}

ct_observer ct_observer_of(ct_listener warnings, ct_progress progress)
{
    return (ct_observer){PTHREAD_MUTEX_INITIALIZER, warnings, .progress = progress};
}

void ct_observer_warn(ct_observer *observer, const ct_error *problem)
{
    if (observer && observer->warnings.report) {
        pthread_mutex_lock(&observer->lock);
        observer->warnings.report(observer->warnings.context, problem);
        pthread_mutex_unlock(&observer->lock);
    }
}

ct_status ct_observer_advance(ct_observer *observer, uint64_t amount, ct_error *error)
{
    if (!observer || !observer->progress.report) {
        return CT_OK;
    }
    const ct_progress *progress = &observer->progress;
    pthread_mutex_lock(&observer->lock);
    observer->done += amount;
    if (observer->total < observer->done) { /* a pipe or a growing file: the total is unknown */
        observer->total = 0;
    }
    bool is_cancelled = observer->is_cancelled ||
                        !progress->report(progress->context, observer->done, observer->total);
    observer->is_cancelled = is_cancelled;
    pthread_mutex_unlock(&observer->lock);
    return is_cancelled ? ct_fail(error, CT_ERR_CANCELLED, 0, "the work was cancelled") : CT_OK;
}
