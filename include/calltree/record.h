/* calltree: recording beyond enter and leave. The rules of <calltree/calltree.h> hold here too:
 * every function accepts a NULL builder or recorder, a recorder is used by one thread at a time
 * and for one way in (enter and leave, spans, stacks or whole nodes), and a failure stops the
 * recorder and is reported when the builder finishes. */
#ifndef CALLTREE_RECORD_H
#define CALLTREE_RECORD_H

#include <calltree/calltree.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Marks: what is not a call --------------------------------------------------------------- */

/* These go with enter and leave, in memory or in a journal. Each records a leaf of duration 0,
 * with CT_MARK, inside the innermost open call. */

/* An instant. */
void ct_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
             const ct_arg *args, size_t arg_count);

/* The value that a counter has from `time` on. Anything but a number is CT_ERR_ARGUMENT. */
void ct_counter(ct_recorder *recorder, ct_name name, uint64_t time, ct_value value);

/* Work that does not nest, such as a request or a coroutine. Keep its `start` with the work, and
 * call this on whichever thread ends it: the recorder's time moves on to `end`. The mark lies at
 * `start`, with the arg "ct.length". */
void ct_async_span(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start,
                   uint64_t end, const ct_arg *args, size_t arg_count);

/* The two ends of an arrow from one call to another, on any threads or processes. The caller picks
 * an `id` that no other link has at the time. */
void ct_link_from(ct_recorder *recorder, uint64_t id, uint64_t time);
void ct_link_to(ct_recorder *recorder, uint64_t id, uint64_t time);

/* ---- Enter and leave in a program that misbehaves -------------------------------------------- */

/* A thread's metadata counts the mistakes that its recorder had to repair, each as a u64 and only
 * if above 0. A thread with no calls is not saved, so its counts go to the tree's first thread. */
#define CT_KEY_DROPPED "dropped_calls"      /* see ct_dropped() */
#define CT_KEY_CLAMPED "clamped_times"      /* times before the recorder's latest */
#define CT_KEY_UNMATCHED "unmatched_leaves" /* leaves with no call open */

/* Whether the recorder takes nothing more: it has failed, or its builder has finished, is finishing
 * or belongs to the parent process. True for NULL. Any thread may call it. */
bool ct_has_stopped(const ct_recorder *recorder);

/* The count of open calls. */
size_t ct_depth(const ct_recorder *recorder);

/* After a longjmp() or an exception: ends calls at `time`, as CT_UNFINISHED, until only `depth`
 * are open. */
void ct_unwind(ct_recorder *recorder, size_t depth, uint64_t time);

/* When a thread exits: unwinds all of its calls, and gives back the memory that it needed only to
 * record. The recorder may be used again, as when the system reuses the thread's id. */
void ct_end_thread(ct_recorder *recorder, uint64_t time);

/* Does what ct_end_thread() does, and promises that the caller will not use the pointer again. A
 * flight recorder then gives the recorder to a new thread, so its memory does not grow with the
 * number of threads that have ever run. */
void ct_retire_thread(ct_recorder *recorder, uint64_t time);

/* A function that is called on a recorder from inside another, by way of a signal handler or a
 * wrapped malloc() or write(), does nothing, and ct_intern() then gives 0. This is the count of
 * nodes so dropped, which the tree keeps as CT_KEY_DROPPED. Any thread may call it. */
uint64_t ct_dropped(const ct_recorder *recorder);

/* Sets CT_KEY_THREAD_NAME for a thread that has a recorder, which may be running. Any thread may
 * call it, but no signal handler. */
void ct_builder_name_thread(ct_builder *builder, ct_thread_key key, ct_string name);

/* For the child of a fork(), before it records: from now on the builder and its recorders do
 * nothing, and neither does ct_builder_free(). Takes no lock, and allocates and frees nothing,
 * whatever the parent's other threads were doing. A builder with a journal stops in a child even
 * without this. */
void ct_builder_abandon(ct_builder *builder);

/* An allocator that takes whole pages from the system and never calls malloc(), so a builder that
 * has it may record from a signal handler or a wrapped malloc(). New blocks hold zeros. */
ct_allocator ct_signal_safe_allocator(void);

/* ---- The journal ----------------------------------------------------------------------------- */

/* Sends the builder's calls to a new file in place of memory. Each is there when ct_leave()
 * returns, so ct_load() of the journal gives every finished call of a program that was killed, and
 * the open ones as CT_UNFINISHED. Recording and ct_builder_save() stay within `budget` bytes (0:
 * 64 MiB), beside the strings, the open calls and a little for each thread and block.
 *
 * Call it before the builder has any recorder or metadata. It then takes enter and leave only. A
 * full disk stops the recorder that meets it, and is CT_ERR_IO when the builder finishes.
 *
 * Fails with CT_ERR_IO (EEXIST if the path exists: a journal is never overwritten), CT_ERR_MEMORY
 * or CT_ERR_ARGUMENT, and the builder then records to memory as before. */
ct_status ct_builder_journal(ct_builder *builder, const char *path, size_t budget, ct_error *error);

/* Like ct_builder_journal(), but the file never grows past `keep_last` bytes (at least 16 pages):
 * the oldest calls make way. What is kept hangs under the calls that were open around it. The text
 * of args and of ct_enter_text() goes with its call, so memory grows only with ct_intern(). */
ct_status ct_builder_flight_recorder(ct_builder *builder, const char *path, size_t keep_last,
                                     ct_error *error);

/* Like ct_enter(), for a name that may never come again. A flight recorder does not intern it. */
void ct_enter_text(ct_recorder *recorder, ct_string name, ct_name category, uint64_t time);

/* ---- Saving ---------------------------------------------------------------------------------- */

/* Does the work of ct_builder_finish() and ct_save(), and fails as they do, but loses nothing if
 * saving fails: call again, with another path perhaps. It makes no tree. With a journal it waits
 * for the disk, unless the options say `no_sync`, and then removes the journal. No other function
 * removes a journal. */
ct_status ct_builder_save(ct_builder *builder, uint64_t end_time, const char *path,
                          const ct_save_options *options, ct_error *error);

/* Saves what has been recorded so far, with open calls as CT_UNFINISHED, while the threads go on.
 * It changes nothing in the builder, and leaves an error from recording for the finish to report.
 * With a journal it stays within the budget; without, it copies the recording. Any thread may call
 * it, but no signal handler. Fails as ct_save() does, or with CT_ERR_ARGUMENT after the finish. */
ct_status ct_builder_snapshot(ct_builder *builder, uint64_t end_time, const char *path,
                              const ct_save_options *options, ct_error *error);

/* ---- Spans ----------------------------------------------------------------------------------- */

/* A call whose end is known. Start from {0}.
 *
 * `order` and `end_order` settle what equal times leave open, and may stay 0. They number the
 * span's beginning and its end among the events of its thread. */
typedef struct ct_span {
    ct_name name;
    ct_name category;
    uint64_t start;
    uint64_t duration; /* a CT_MARK is stored with 0, and any other length as the arg "ct.length" */
    uint32_t flags;
    uint32_t order;
    uint32_t end_order;
} ct_span;

/* Adds a span, to which ct_add_arg() then gives args. Spans come in any order, and are nested
 * when the builder finishes, in O(n log n):
 *   - A span's parent is the innermost one that contains it: the child starts before the parent
 *     ends, and ends no later. Two that overlap without nesting are kept whole, as siblings.
 *   - Of equal intervals, the outer is the one with the lower `order`, else the higher `end_order`,
 *     else the one that was added later.
 *   - A span of duration 0 is inside what starts at its time, and after what ends then, unless its
 *     `end_order` says otherwise. It holds other spans only if `end_order` says so, and a mark
 *     never holds any.
 *   - Children are in start order.
 * A span that ends past 2^64 is CT_ERR_ARGUMENT. */
void ct_add_span(ct_recorder *recorder, const ct_span *span);

/* ---- Weighted stacks ------------------------------------------------------------------------- */

typedef struct ct_frame {
    ct_name name;
    ct_name category;
} ct_frame;

/* Adds `weight` to the path through `frames`, outermost first. Equal paths merge into one node,
 * whose duration is the weight of all stacks through it; siblings lie side by side in the order in
 * which they were first seen. A stack of no frames is counted under "(no stack)". Unless its
 * metadata says otherwise, the tree is a profile in "samples". A builder therefore takes either
 * stacks or timed calls, and whichever kind comes second is CT_ERR_ARGUMENT.
 *
 * ct_add_arg() then gives an arg to the innermost frame alone: numbers with one key and type add
 * up, and of other values the first is kept. A sum that passes 64 bits is CT_ERR_LIMIT. */
void ct_add_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth, uint64_t weight);

/* A further weight of the latest stack, such as its bytes: ct_add_arg() for a number. It is stored
 * once, on the innermost frame, and reports add it up. Any other value is CT_ERR_ARGUMENT. */
void ct_add_metric(ct_recorder *recorder, ct_name key, ct_value value);

#ifdef __cplusplus
}
#endif

#endif
