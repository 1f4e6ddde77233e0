/* Turns a journal's events back into calls.
 *
 * A journal is read twice. The first pass, its *scan*, checks every block, and gives a builder all
 * but the calls: the strings, the metadata, and a recorder for each thread that knows its count of
 * calls. That is enough to write the head of a file. Then each thread is replayed whenever its
 * calls are wanted, and any number of threads at once. A builder that saves its own journal knows
 * all that a scan would tell, and only replays.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A journal is made of *blocks* of events, such as enter and leave.
 *   - A *stream* is the blocks of one thread, or those of the shared strings and metadata.
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - Each block of a thread in a ring begins with a *context*, which repeats the thread's
 *     metadata and its open calls.
 *   - A call is *open* from its enter until its leave.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A ct_playback is the open journal, which all readers share, and a ct_replay is one
 *     reader's state. */
#ifndef CT_CORE_RECORD_JOURNAL_REPLAY_H
#define CT_CORE_RECORD_JOURNAL_REPLAY_H

#include "core/record/journal/index.h"
#include "core/record/journal/spill.h"
#include "core/record/recorder.h"

/* A journal that is open for reading. It must not move. */
typedef struct ct_playback {
    ct_scope scope; /* draws on the builder's heap */
    ct_builder *builder;
    ct_journal_index index;

    /* With `has_own_ids`, the journal is the builder's own, and its string ids need no translation.
     * Otherwise `dense_ids` and `scattered_ids` give the builder's id for each of the journal's. */
    bool has_own_ids;
    CT_ARRAY(uint32_t) dense_ids; /* for the ids from 0 to the first that is missing */
    ct_map scattered_ids;
    uint64_t lost_uses; /* of strings that the journal lacks */
} ct_playback;

/* A call that has begun and not ended. */
typedef struct ct_replayed_call {
    uint64_t start;
    uint64_t callee_time; /* only in a scan: the durations of its children so far */
    uint32_t id;
    uint32_t child_count; /* right only outside a scan */
    uint32_t name;
    uint32_t category;
    uint64_t flags;
    size_t args_at; /* where its args begin in the replay's `open_args` */
    uint32_t arg_count;
} ct_replayed_call;

/* How far a stream has been replayed. Between two blocks, a copy lets a replay go on from there. */
typedef struct ct_replay_position {
    ct_stream_position stream;
    uint64_t block_count; /* that have been replayed */
    bool has_ended;
    uint64_t latest_time;
    uint32_t node_count; /* of the calls that have begun */
    uint32_t depth;      /* the count of those that are open */
    uint32_t texts[2];   /* the builder's ids for CT_TEXT_ID and the next */

    /* Open calls that a ring's context had no room for, and the depth of the call that they are in,
     * or else 0. Their args and their leaves are ignored. */
    uint32_t unseen_count;
    uint32_t unseen_depth;
} ct_replay_position;

/* Start with the fields down to `observer`. One replay may serve for thread after thread. */
typedef struct ct_replay {
    ct_scope *scope;
    ct_playback *playback;
    ct_call_sink *sink; /* gets the calls as they end; NULL in a scan */
    struct ct_scan_observer *observer;

    ct_recorder *recorder; /* of the thread; NULL for the stream of the strings */
    ct_replay_position at;
    ct_replayed_call first_call;     /* the first to begin that is no mark; else its id is 0 */
    CT_ARRAY(ct_replayed_call) open; /* by depth: the first stands above the roots, with the id 0 */
    ct_buffer open_args;
    CT_ARRAY(ct_closed_call) closed; /* that the sink has yet to get */
    ct_buffer closed_args;

    /* The block that is being replayed. */
    ct_buffer fetched;
    ct_cursor events;
    uint64_t time; /* behind `at.latest_time` only in a journal that we did not write */
    uint32_t category;
} ct_replay;

/* Watches the threads of a scan. It is the first member of the struct that implements it. */
typedef struct ct_scan_observer {
    /* Hears of at least those calls that have args or flags, or that began in an earlier block.
     * `ended` has just left the replay's `open`. Calls that never end come after the last block,
     * and last until the time UINT64_MAX. */
    ct_status (*see_call)(struct ct_scan_observer *observer, ct_replay *replay,
                          const ct_replayed_call *ended, const ct_closed_call *call,
                          ct_error *error);
    ct_status (*see_block_end)(struct ct_scan_observer *observer, ct_replay *replay,
                               ct_error *error);
} ct_scan_observer;

/* Opens the builder's own journal, with no scan. After this or the next, whatever they return,
 * ct_playback_close() must follow, before the builder is freed. It also accepts a zeroed one. */
ct_status ct_playback_open_own(ct_playback *playback, ct_builder *builder, ct_error *error);

/* Scans a journal, which must outlive the playback, into a new private builder. Damage gives
 * CT_ERR_CORRUPT or CT_ERR_TRUNCATED; or under `salvage` it is left out, and the options' listener
 * hears of it. `observer` may be NULL. */
ct_status ct_playback_scan(ct_playback *playback, ct_builder *builder, ct_journal_place place,
                           ct_scan_observer *observer, const ct_load_options *options,
                           ct_error *error);
void ct_playback_close(ct_playback *playback);

/* These return false after a failure, which the replay's scope holds. */

/* Gives the sink all of a thread's calls. Those that never ended do so at `end_time`. */
bool ct_replay_thread(ct_replay *replay, ct_recorder *recorder, uint64_t end_time);

/* Gives the sink the calls that end between two positions that the scan passed; a NULL `from` is
 * the thread's start. Of a call that began before `from`, only the level is sure to be right. */
bool ct_replay_between(ct_replay *replay, ct_recorder *recorder, const ct_replay_position *from,
                       const ct_replay_position *to);

#endif
