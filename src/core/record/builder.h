/* The builder: what all the threads of one recording share.
 *
 * Each thread records through a recorder of its own (recorder.h), and takes no lock to do so. The
 * builder holds the rest: the interned strings, the tree's metadata, the list of recorders, any
 * journal, and the first error. Recording reports no errors as it goes. The first is kept here,
 * and the caller hears of it when the builder finishes.
 *
 * The *gate* is one flag that every call on a recorder reads. While it is open, the call goes
 * straight on. A thread that wants to stop or pause the recorders closes it, and each call then
 * takes a slow path to find out why. recorder.h explains why that is safe.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A *span* is a call that is given whole, after it has ended.
 *   - A *stack* is a sampled call stack with a *weight*, such as a count of samples. */
#ifndef CT_CORE_RECORD_BUILDER_H
#define CT_CORE_RECORD_BUILDER_H

#include "core/base/map.h"
#include "core/format/metadata.h"
#include "core/format/string_table.h"
#include "core/record/journal/log.h"
#include "core/record/lock.h"
#include "core/record/section_writer.h"

#include <calltree/record.h>

struct ct_builder {
    /* Every call reads these, without the lock. They stand beside fields that seldom change, so
     * that other threads do not take them from the cache. */
    atomic_uint_least32_t name_count;   /* string ids below this may be used */
    atomic_uint_least32_t logged_count; /* equals `name_count` until a ring has no room for names */
    uint32_t name_base;                 /* added to a string's id, gives its ct_name */

    /* With a journal the gate lies in a page that fork() wipes, so a child finds it closed.
     * Otherwise it is `own_gate`. */
    atomic_bool *gate;
    atomic_bool own_gate;
    void *wiped_page;
    bool can_open_gate;      /* false where the system cannot fence for us, or wipe that page */
    atomic_bool is_stopping; /* the recorders take nothing more */
    atomic_bool is_finished; /* nor does the builder: it has finished, or is being finished */
    bool is_abandoned;       /* by ct_builder_abandon() */
    bool is_private;         /* it came from ct_builder_new_private() */
    pid_t process;
    uint64_t process_identity;
    atomic_int family; /* whether the recorders take timed calls or weighted stacks */
    atomic_int error_state;
    ct_error error; /* the first that has not been reported */

    ct_notes *notes; /* how the recording ended: in the journal, or else `own_notes` */
    ct_notes own_notes;
    bool has_overwritten;     /* it was recovered from a ring that had dropped its older calls */
    atomic_bool needs_replay; /* only the journal knows how many calls the recorders have */

    /* A profiler may set these filters before there is any recorder. */
    uint64_t least_duration; /* shorter calls are left out, and no marks may be recorded */
    bool (*admits_mark)(void *context, ct_string name);
    void *context;

    ct_heap heap;
    ct_recorder *_Atomic newest; /* heads the list of recorders, which any thread may walk */
    ct_lock saving;              /* is held while saving, copying or pausing the recorders */

    ct_lock lock; /* guards all below */
    ct_string_table strings;
    ct_map recorder_by_key; /* gives a recorder's address; it may have had another key since */
    size_t recorder_count;
    ct_recorder *spares; /* recorders that a flight recorder can give to new threads */
    ct_metadata_group metadata;
    bool is_in_microseconds; /* that unit was asked for, and as the default it has no entry */
    ct_log log; /* of the strings and the metadata; its `journal` is NULL if there is none */
};

/* A builder for the library's own use, on one thread. A ct_name is then simply the string's id. It
 * lets ways of recording mix and metadata repeat, as other tools' files do, and adds no metadata.
 */
ct_status ct_builder_new_private(const ct_builder_options *options, ct_builder **builder,
                                 ct_error *error);

/* The body of ct_builder_journal() and ct_builder_flight_recorder(). */
ct_status ct_builder_add_journal(ct_builder *builder, const char *path, ct_journal_options options,
                                 ct_error *error);

/* Like ct_builder_recorder(), but gives NULL instead of making a recorder. */
ct_recorder *ct_builder_find_recorder(ct_builder *builder, ct_thread_key key);

static CT_ALWAYS_INLINE uint32_t ct_builder_logged_count(const ct_builder *builder)
{
    return atomic_load_explicit(&builder->logged_count, memory_order_relaxed);
}

/* Whether the journal is a flight recorder: a ring of blocks in which new calls replace old. */
static inline bool ct_builder_has_ring(const ct_builder *builder)
{
    return builder->log.journal && builder->log.journal->slot_size != 0;
}

static inline bool ct_builder_blocks_signals(const ct_builder *builder)
{
    return builder->log.journal && builder->log.journal->blocks_signals;
}

/* Whether this process is the child of a fork(), and the journal its parent's. */
bool ct_builder_is_inherited(const ct_builder *builder);

bool ct_builder_has_stopped(const ct_builder *builder);

/* Once closing returns, every call on a recorder finds the gate closed or is seen to be busy. */
void ct_builder_close_gate(ct_builder *builder);
void ct_builder_open_gate(ct_builder *builder);

/* Keeps `cause` for ct_builder_finish(), unless there was an error before it. */
void ct_builder_keep_error(ct_builder *builder, const ct_error *cause);

/* Gives the error that ct_builder_finish() would report, so that long work can end early. */
ct_status ct_builder_status(ct_builder *builder, ct_error *error);

/* Gives that error, and forgets it. */
ct_status ct_builder_take_error(ct_builder *builder, ct_error *error);

/* Takes `builder->lock`. False if this thread holds it already, or if the builder has finished. */
bool ct_builder_lock(ct_builder *builder);

/* Interns a string under the lock. CT_ERR_CANCELLED means that ct_builder_lock() failed. */
ct_status ct_builder_intern(ct_builder *builder, ct_string text, const ct_interned **string,
                            ct_error *error);

/* The text of a string, which lives until the builder finishes. */
ct_string ct_builder_text(ct_builder *builder, uint32_t id);

/* Like ct_builder_add_metadata(), for a key that may hold any bytes. */
void ct_builder_add_entry(ct_builder *builder, ct_arg entry);

/* Adds the metadata that ct_tree_measure() reads, leaving out the defaults. */
void ct_builder_set_measure(ct_builder *builder, const ct_measure *measure);

#endif
