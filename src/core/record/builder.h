/* What a builder's threads share: the strings, the metadata and the first error. */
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
    atomic_uint_least32_t name_count;
    atomic_uint_least32_t logged_count; /* the same, unless a ring has no room for more names */
    uint32_t name_base;                 /* added to a string's id, gives its ct_name */

    /* While the gate is open, recorders need look at nothing else; see ct_recorder_claim(). With a
     * journal it lies in a page that fork() wipes, and else it is `own_gate`. */
    atomic_bool *gate;
    atomic_bool own_gate;
    void *wiped_page;
    bool can_open_gate;      /* the system can fence for us, and closes the gate at a fork */
    atomic_bool is_stopping; /* recorders take nothing more */
    atomic_bool is_finished; /* or is being finished: nor does the builder */
    bool is_abandoned;
    bool is_private;
    pid_t process;
    uint64_t process_identity;
    atomic_int family; /* of its recorders' ways in */
    atomic_int error_state;
    ct_error error; /* the first that has not been reported */

    ct_notes *notes; /* the journal's, or else `own_notes` */
    ct_notes own_notes;
    bool has_overwritten;     /* it was recovered from a ring that had come round */
    atomic_bool needs_replay; /* only the journal knows how many calls the recorders have */

    /* A profiler may set these before there is any recorder. */
    uint64_t least_duration; /* calls that end sooner are left out; no marks may be recorded */
    bool (*admits_mark)(void *context, ct_string name);
    void *context;

    ct_heap heap;
    ct_recorder *_Atomic newest; /* heads a list of all, which is whole at every moment */
    ct_lock saving;              /* is held by whoever closes the gate */

    ct_lock lock; /* guards all below */
    ct_string_table strings;
    ct_map recorder_by_key; /* gives the address, of one that may have had another key since */
    size_t recorder_count;
    ct_recorder *spares; /* for a flight recorder to give to new threads */
    ct_metadata_group metadata;
    bool has_kind;
    bool has_unit;
    ct_log log; /* of the strings and the metadata; its `journal` is NULL if there is none */
};

/* A builder for the library's own use, on one thread. A ct_name is then simply the string's id. It
 * lets ways of recording mix and metadata repeat, as sources do, and adds no metadata. */
ct_status ct_builder_new_private(const ct_builder_options *options, ct_builder **builder,
                                 ct_error *error);

static CT_ALWAYS_INLINE uint32_t ct_builder_logged_count(const ct_builder *builder)
{
    return atomic_load_explicit(&builder->logged_count, memory_order_relaxed);
}

static inline bool ct_builder_has_ring(const ct_builder *builder)
{
    return builder->log.journal && builder->log.journal->slot_size != 0;
}

static inline bool ct_builder_blocks_signals(const ct_builder *builder)
{
    return builder->log.journal && builder->log.journal->blocks_signals;
}

/* Whether this is the child of a fork(), and the journal its parent's. */
bool ct_builder_is_inherited(const ct_builder *builder);

bool ct_builder_has_stopped(const ct_builder *builder);

/* From its return on, every call on a recorder finds the gate closed or is seen to be busy. */
void ct_builder_close_gate(ct_builder *builder);
void ct_builder_open_gate(ct_builder *builder);

/* Keeps `cause` for ct_builder_finish(), unless there was an error before it. */
void ct_builder_keep_error(ct_builder *builder, const ct_error *cause);

/* The error that ct_builder_finish() would report, so that long work can end early. */
ct_status ct_builder_status(ct_builder *builder, ct_error *error);

/* Likewise, and forgets it. */
ct_status ct_builder_take_error(ct_builder *builder, ct_error *error);

/* False if this thread is inside the builder already. Or if it has finished. */
bool ct_builder_lock(ct_builder *builder);

/* Interns for the whole builder, under its lock. CT_ERR_CANCELLED means that this thread holds the
 * lock already, or that the builder has finished. */
ct_status ct_builder_intern(ct_builder *builder, ct_string text, const ct_interned **string,
                            ct_error *error);

/* The text of a string, which lives until the builder finishes. */
ct_string ct_builder_text(ct_builder *builder, uint32_t id);

/* Like ct_builder_add_metadata(), for a key that may hold any bytes. */
void ct_builder_add_entry(ct_builder *builder, ct_arg entry);

/* Likewise, for the holder of the lock. */
ct_status ct_builder_add_locked(ct_builder *builder, ct_arg entry, ct_error *error);

/* Adds the metadata that ct_tree_measure() reads, leaving out the defaults. */
void ct_builder_set_measure(ct_builder *builder, const ct_measure *measure);

#endif
