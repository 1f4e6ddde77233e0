/* What all the threads of one recording share: the interned strings, the tree's metadata, the first
 * error, and the gate, a flag that is closed to send every recorder down its slow path.
 *
 * A signal handler or a wrapped malloc() may come back in here on a thread that holds the builder's
 * lock. Taking the lock then fails instead of waiting, and the inner call does nothing.
 *
 * If the builder has a journal, each string and each entry of metadata is also written to the
 * builder's own stream in that file, its `log`.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. A *journal* is a file that calls are recorded into instead of memory, so
 * that they survive a kill. A *private* builder is one that the library makes for its own use on
 * one thread, as when it imports a trace. */
#include "core/record/builder.h"

#include "core/base/error.h"
#include "core/format/keys.h"
#include "core/io/os.h"

/* The values of `error_state`. Of several threads that fail at once, one gets to keep its error. */
enum {
    NO_ERROR_KEPT = 0,
    ERROR_BEING_KEPT,
    ERROR_IS_KEPT
};

/* A ct_name is an id plus a base below 2^31. */
#define MOST_BUILDER_NAMES (UINT32_C(1) << 31)

/* ---- The gate -------------------------------------------------------------------------------- */

/* Whether this process is a child of fork(), and the journal is its parent's. Such a child always
 * finds the gate closed, so the costly getpid() is needed only then. */
bool ct_builder_is_inherited(const ct_builder *builder)
{
    return builder->log.journal && !atomic_load(builder->gate) &&
           ct_os_process() != builder->process;
}

bool ct_builder_has_stopped(const ct_builder *builder)
{
    return builder->is_stopping || ct_builder_is_inherited(builder);
}

/* Recorders pay for no memory fence of their own. The system makes every thread pass one here. */
void ct_builder_close_gate(ct_builder *builder)
{
    if (atomic_exchange(builder->gate, false) && !builder->is_private) {
        ct_host_fence();
    }
}

void ct_builder_open_gate(ct_builder *builder)
{
    atomic_store(builder->gate, builder->can_open_gate);
}

/* ---- The first error, which needs no lock ---------------------------------------------------- */

/* Where this is inlined, GCC mistakes a caller's `cause` for a dangling pointer. */
CT_NEVER_INLINE void ct_builder_keep_error(ct_builder *builder, const ct_error *cause)
{
    int state = NO_ERROR_KEPT;
    if (atomic_compare_exchange_strong(&builder->error_state, &state, ERROR_BEING_KEPT)) {
        builder->error = *cause;
        atomic_store(&builder->error_state, ERROR_IS_KEPT);
    }
}

ct_status ct_builder_status(ct_builder *builder, ct_error *error)
{
    bool has_error = atomic_load(&builder->error_state) == ERROR_IS_KEPT;
    return has_error ? ct_fail_like(error, &builder->error) : CT_OK;
}

ct_status ct_builder_take_error(ct_builder *builder, ct_error *error)
{
    ct_status status = ct_builder_status(builder, error);
    if (status != CT_OK) {
        atomic_store(&builder->error_state, NO_ERROR_KEPT);
    }
    return status;
}

/* ---- What the lock guards -------------------------------------------------------------------- */

bool ct_builder_lock(ct_builder *builder)
{
    if (!builder || builder->is_finished || ct_builder_is_inherited(builder) ||
        !ct_lock_take(&builder->lock)) {
        return false;
    }
    if (builder->is_finished) {
        ct_lock_give(&builder->lock);
        return false;
    }
    return true;
}

/* Whether a new string goes into the journal's shared stream of strings. It always does, except in
 * a *ring*, a journal of fixed size, which gives about half of its blocks to strings. Once one
 * string is refused so are all later ones, which keeps the logged ids contiguous. A recorder
 * writes the text of such a string beside each use instead. */
static bool can_log_name(const ct_builder *builder, uint32_t id, ct_string text)
{
    const ct_log *log = &builder->log;
    return id == ct_builder_logged_count(builder) &&
           (!ct_builder_has_ring(builder) || log->next_sequence < log->journal->slot_count / 2 ||
            ct_log_has_room(log, ct_log_string_size(log, text)));
}

/* Lets recorders use the strings that are new in the table. A name is given out only once the
 * journal has it, so one that could not be written is tried again with the next. */
static ct_status publish_names(ct_builder *builder, ct_error *error)
{
    ct_log *log = &builder->log;
    uint32_t id = atomic_load_explicit(&builder->name_count, memory_order_relaxed);
    for (; id < ct_string_table_count(&builder->strings); id++) {
        if (id == MOST_BUILDER_NAMES) {
            return ct_fail(error, CT_ERR_LIMIT, 0, "the strings pass a builder's 31-bit count");
        }
        ct_string text = ct_string_table_get(&builder->strings, id);
        bool is_logged = can_log_name(builder, id, text);
        if (is_logged && log->journal) {
            ct_status status = ct_log_make_room(log, ct_log_string_size(log, text), error);
            if (status != CT_OK) {
                return status;
            }
            ct_log_string(log, id, text);
            ct_log_commit(log);
            ct_store_mapped(log->journal->header + CT_JOURNAL_STRING_COUNT_AT, id + UINT64_C(1));
        }
        /* Recorders read both counts without the lock. They accept ids below `name_count`, and
         * write an id without its text only if it is below `logged_count`. */
        if (is_logged) {
            atomic_store_explicit(&builder->logged_count, id + 1, memory_order_relaxed);
        }
        atomic_store_explicit(&builder->name_count, id + 1, memory_order_relaxed);
    }
    return CT_OK;
}

ct_status ct_builder_intern(ct_builder *builder, ct_string text, const ct_interned **string,
                            ct_error *error)
{
    *string = NULL;
    if (!ct_builder_lock(builder)) {
        return ct_fail(error, CT_ERR_CANCELLED, 0, "the builder has finished or is in use");
    }
    ct_status status = ct_string_table_intern(&builder->strings, text, string, error);
    if (status == CT_OK && (*string)->id >= builder->name_count) {
        status = publish_names(builder, error);
    }
    ct_lock_give(&builder->lock);
    return status;
}

ct_string ct_builder_text(ct_builder *builder, uint32_t id)
{
    if (!ct_builder_lock(builder)) {
        return ct_str("");
    }
    ct_string text = ct_string_table_get(&builder->strings, id);
    ct_lock_give(&builder->lock);
    return text;
}

/* The kind, unit, scale and origin say what every time means, so none of them may change. */
static ct_status add_tree_entry(ct_builder *builder, ct_arg entry, ct_error *error)
{
    ct_value first;
    if (!builder->is_private && ct_is_measure_key(entry.key) && ct_value_is_valid(&entry.value) &&
        ct_metadata_group_find(&builder->metadata, entry.key, &first) &&
        !ct_value_equal(&first, &entry.value)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the tree's %.*s was set twice, differently; the first stands",
                       (int)entry.key.size, entry.key.data);
    }
    ct_log *log = &builder->log;
    ct_status status =
        log->journal ? ct_log_make_room(log, ct_log_entry_size(log, &entry), error) : CT_OK;
    if (status == CT_OK) {
        status = ct_metadata_group_add(&builder->metadata, true, entry, error);
    }
    if (status == CT_OK && log->journal) {
        ct_log_entry(log, &entry);
        ct_log_commit(log);
    }
    return status;
}

void ct_builder_add_entry(ct_builder *builder, ct_arg entry)
{
    if (!ct_builder_lock(builder)) {
        return;
    }
    ct_error cause;
    if (add_tree_entry(builder, entry, &cause) != CT_OK) {
        ct_builder_keep_error(builder, &cause);
    }
    ct_lock_give(&builder->lock);
}

void ct_builder_add_metadata(ct_builder *builder, const char *key, ct_value value)
{
    ct_builder_add_entry(builder, (ct_arg){ct_str(key), value});
}

void ct_builder_set_measure(ct_builder *builder, const ct_measure *measure)
{
    if (measure->is_profile) {
        ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("profile")));
    }
    if (ct_string_is(measure->unit, "us")) {
        builder->is_in_microseconds = true; /* or describe.c would give stacks the unit "samples" */
    } else {
        ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(measure->unit));
    }
    if (measure->scale != 0) {
        ct_builder_add_metadata(builder, CT_KEY_SCALE, ct_u64_value(measure->scale));
    }
    if (measure->origin != 0) {
        ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(measure->origin));
    }
}
