/* What the formats and their callers share: the description of a format, which is one *row* of the
 * table in table.c, and the observer, through which an import or export reports to its caller. */
#ifndef CT_CONVERT_ROW_H
#define CT_CONVERT_ROW_H

#include <calltree/convert.h>
#include <pthread.h>

struct ct_importer;
struct ct_exporter;

typedef struct ct_format_row {
    ct_format about;

    /* Looks at the importer's `head`, the first 64 KiB of the input. Returns CT_OK if the input is
     * in this format, and CT_ERR_FORMAT to let the next format try. */
    ct_status (*probe)(struct ct_importer *importer);
    /* Reads the importer's `source`, a stream of the input's bytes, and records it in the
     * importer's builder, which the caller then finishes. A failure is left in the importer's
     * ct_scope. */
    void (*read)(struct ct_importer *importer);
    bool is_text; /* `head` and `source` are UTF-8, whatever the input's encoding */
    /* The start of an input is of use by itself, as with lines of text. So cut or damaged gzip just
     * ends `source`, with a warning. */
    bool is_stream;
    /* `read` uses the import's other threads itself, so none is started to fill `source`. */
    bool reads_ahead;

    /* Optional: may give the exporter other calls to write than the caller's, such as the same
     * calls in another unit. */
    ct_status (*prepare)(struct ct_exporter *exporter);
    /* Writes to the exporter's `out`. Without it, the tree is saved in `encoding`. */
    ct_status (*write)(struct ct_exporter *exporter);
    /* Optional: takes over an export to a path, and calls ct_exporter_save() for each file. */
    ct_status (*save)(struct ct_exporter *exporter);
    ct_encoding encoding; /* unless the options give one */
} ct_format_row;

/* Whether a format is one of calltree's own, which core/store loads and which so has no `read`.
 * Ask this only of a format that can be imported. */
static inline bool ct_is_own_format(const ct_format_row *row)
{
    return !row->read;
}

/* Whether `name` is one of the format's extensions, without the dot. */
bool ct_is_extension_of(const ct_format *format, const char *name);

/* The size of the longest of the format's extensions that ends `path`, before any ".gz". It is 0 if
 * there is none, or if `path` is NULL. */
size_t ct_extension_size(const ct_format *format, const char *path);

/* The value of the last setting of that name, "" for a flag, or NULL. */
const char *ct_find_setting(const ct_setting *settings, size_t count, const char *name);

/* The caller's callbacks for warnings and progress, which the threads of one piece of work take
 * turns to call. */
typedef struct ct_observer {
    pthread_mutex_t lock;
    ct_listener warnings;
    ct_progress progress;
    uint64_t done;
    uint64_t total; /* the work sets it; 0 if it is not known */
    bool is_cancelled;
} ct_observer;

ct_observer ct_observer_of(ct_listener warnings, ct_progress progress);

/* Both accept a NULL observer. ct_observer_advance() adds `amount` to the work done and reports
 * it. It fails with CT_ERR_CANCELLED once the callback has asked to stop. */
void ct_observer_warn(ct_observer *observer, const ct_error *problem);
ct_status ct_observer_advance(ct_observer *observer, uint64_t amount, ct_error *error);

#endif
