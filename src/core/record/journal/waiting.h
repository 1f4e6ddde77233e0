/* Waiting calls. A recorder that keeps only the calls of some least duration cannot write a call
 * when it begins. The call waits on a stack, with its args. If it ends too soon it is popped, and
 * otherwise the whole stack is written, since its callers have lasted longer still.
 *
 * A kill must still leave the open calls. So the stack is also shown in the free part of the
 * thread's live block, just after the events: three words an item, of which the last is a check
 * that goes on from the item before. A reader takes the items as far as their checks hold, which
 * gives it a true stack even while the thread is changing it.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A stream's *live* block is the one that it is writing to.
 *   - A call is *open* from its enter until its leave.
 *   - An *item* is a call or one of its args, and a *check* is a checksum. */
#ifndef CT_CORE_RECORD_JOURNAL_WAITING_H
#define CT_CORE_RECORD_JOURNAL_WAITING_H

#include "core/base/array.h"
#include "core/record/journal/log.h"

/* An arg's `kind` is this plus its type. No category has so high an id. */
#define CT_WAITING_ARG UINT32_C(0xfffffff0)

enum {
    CT_SHOWN_SIZE = 3 * CT_WORD_SIZE
};

typedef struct ct_waiting_item {
    uint32_t name;     /* a call's name or an arg's key; CT_TEXT_ID if the name is its text */
    uint32_t kind;     /* a call's category, or CT_WAITING_ARG plus a type */
    uint64_t value;    /* a call's start or an arg's bits; CT_TEXT_ID if a string is its text */
    uint32_t depth;    /* of the call, counting those that have been written */
    uint32_t text_end; /* its text follows that of the item before, up to here */
} ct_waiting_item;

/* The stack of one recorder. Start with the heap of `texts`. */
typedef struct ct_waiting {
    CT_ARRAY(ct_waiting_item) stack; /* each call, and then its args */
    ct_buffer texts;
    size_t shown_count; /* the items that the block shows, while its check is `shown_after` */
    uint64_t shown_after;
} ct_waiting;

static CT_ALWAYS_INLINE uint32_t ct_waiting_text_start(const ct_waiting *waiting, size_t index)
{
    return index > 0 ? waiting->stack.items[index - 1].text_end : 0;
}

/* Puts an item on top, in room that has been made. A jump out of this leaves it whole or absent. */
static CT_ALWAYS_INLINE void ct_waiting_put(ct_waiting *waiting, size_t count, ct_waiting_item item)
{
    waiting->stack.items[count] = item;
    atomic_signal_fence(memory_order_seq_cst);
    waiting->stack.count = count + 1;
}

/* Sets the item's `text_end`. False means that the heap is out of memory. */
bool ct_waiting_push(ct_waiting *waiting, ct_waiting_item item, ct_string text);

/* Shows the items that the log's block does not show yet, as far as it has room. Ids from
 * `known_ids` on are not in the journal, and are shown as the empty string. */
void ct_waiting_show(ct_waiting *waiting, ct_log *log, uint32_t known_ids);

/* Reads shown items from `shown`, and appends to `events` the enter and arg events that they stand
 * for. It stops at a wrong check, or at a call that began at the time `too_young` or later (0 for
 * no such time). `*check` starts as the check of the item before, and is updated. Returns how many
 * bytes of `shown` were taken. `events` must draw on a ct_scope, which notes if memory runs out. */
size_t ct_waiting_read(ct_cursor shown, uint64_t *check, uint64_t too_young, ct_buffer *events);

/* The check before the first item, from the size and the check of the block's events. */
static CT_ALWAYS_INLINE uint64_t ct_first_shown_check(uint32_t used, uint32_t events_check)
{
    return ct_pair_word(used, events_check);
}

/* The lowest bit is set, so that a cleared word is never a valid check. */
static CT_ALWAYS_INLINE uint64_t ct_next_shown_check(uint64_t check, uint64_t names, uint64_t value)
{
    return ct_check_step(ct_check_step(check, names), value) | 1;
}

static CT_ALWAYS_INLINE bool ct_can_show(const ct_log *log, size_t count)
{
    return ct_log_has_room(log, count * CT_SHOWN_SIZE);
}

static CT_ALWAYS_INLINE uint8_t *ct_shown_at(const ct_log *log, size_t index)
{
    return log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + log->used + index * CT_SHOWN_SIZE;
}

/* The block must have room, and show the items before this one. */
static CT_ALWAYS_INLINE void ct_show_item(const ct_log *log, size_t index, uint64_t names,
                                          uint64_t value)
{
    uint8_t *at = ct_shown_at(log, index);
    uint64_t check = index > 0 ? ct_get_u64(at - CT_WORD_SIZE)
                               : ct_first_shown_check((uint32_t)log->used, ct_check_of(log->check));
    ct_put_u64(ct_put_u64(ct_put_u64(at, names), value), ct_next_shown_check(check, names, value));
}

/* Pops down to `count` items, and clears the check of each shown item that goes. Otherwise, if an
 * equal call were pushed with an equal time, the stale items above it would be valid again. An
 * item's check is the word just before the next item. */
static CT_ALWAYS_INLINE void ct_waiting_pop(ct_waiting *waiting, const ct_log *log, size_t count)
{
    waiting->stack.count = count;
    while (waiting->shown_count > count) {
        ct_put_u64(ct_shown_at(log, waiting->shown_count--) - CT_WORD_SIZE, 0);
    }
}

#endif
