/* Waiting calls. Under a least duration, a call is not written when it begins, since it may prove
 * too short. It waits on a stack, with its args. So that a kill still leaves the open calls, the
 * stack is also *shown* in the free part of the thread's live block, just after the events. This
 * file pushes items, shows them, and turns what a block shows back into events for a reader.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A call is *open* from its enter until its leave.
 *   - A stream's *live* block is the one that it is writing to.
 *   - An *item* on the stack is a call, or an arg of the call before it. */
#include "core/record/journal/waiting.h"

bool ct_waiting_push(ct_waiting *waiting, ct_waiting_item item, ct_string text)
{
    waiting->texts.size = ct_waiting_text_start(waiting, waiting->stack.count);
    if (text.size > UINT32_MAX - waiting->texts.size) {
        return false;
    }
    item.text_end = (uint32_t)(waiting->texts.size + text.size);
    if ((text.size > 0 && !ct_buffer_append(&waiting->texts, text.data, text.size)) ||
        !CT_RESERVE(waiting->texts.heap, &waiting->stack, 1)) {
        return false;
    }
    ct_waiting_put(waiting, waiting->stack.count, item);
    return true;
}

/* A string that the journal does not have is shown as id 0, the empty string. */
static uint32_t shown_id(uint64_t id, uint32_t known_ids)
{
    return id < known_ids ? (uint32_t)id : 0;
}

void ct_waiting_show(ct_waiting *waiting, ct_log *log, uint32_t known_ids)
{
    size_t count = waiting->stack.count;

    /* Moves on to a block that can show them all, though a ring's blocks cannot grow. A failure
     * here is met again when a call is written. */
    uint64_t size = (uint64_t)count * CT_SHOWN_SIZE;
    uint64_t slot_size = log->journal->slot_size;
    if (!ct_can_show(log, count) && (slot_size == 0 || size <= slot_size / 4)) {
        /* A file that grows gets twice the room, so that a deepening stack seldom moves. */
        log->journal->turn_over(log, slot_size == 0 ? 2 * size : size, NULL);
    }
    /* The items are shown after the events, and their checksums go on from the events' checksum. So
     * if that has changed, all items must be shown again. */
    if (waiting->shown_after != log->check || !log->block) {
        waiting->shown_after = log->check;
        waiting->shown_count = 0;
    }
    for (size_t i = waiting->shown_count; i < count && ct_can_show(log, i + 1); i++) {
        const ct_waiting_item *item = &waiting->stack.items[i];
        uint32_t kind = item->kind >= CT_WAITING_ARG ? item->kind : shown_id(item->kind, known_ids);
        bool is_string = item->kind == CT_WAITING_ARG + CT_STRING;
        ct_show_item(log, i, ct_pair_word(shown_id(item->name, known_ids), kind),
                     is_string ? shown_id(item->value, known_ids) : item->value);
        waiting->shown_count = i + 1;
    }
}

/* Appends the events that would have written one item. */
static void append_shown_events(ct_buffer *events, uint32_t name, uint32_t kind, uint64_t value)
{
    uint8_t words[4 * CT_WORD_SIZE];
    uint8_t *at = words;
    if (kind >= CT_WAITING_ARG) {
        at = ct_put_u64(at, ct_event_word(CT_EVENT_ARG, kind - CT_WAITING_ARG, name));
        at = ct_put_u64(at, value);
    } else {
        at = ct_put_u64(at, ct_event_word(CT_EVENT_CATEGORY, 0, kind));
        at = ct_put_u64(at, ct_event_word(CT_EVENT_TIME, 0, 0));
        at = ct_put_u64(at, value);
        at = ct_put_u64(at, ct_event_word(CT_EVENT_ENTER, 0, name));
    }
    ct_buffer_append(events, words, (size_t)(at - words));
}

size_t ct_waiting_read(ct_cursor shown, uint64_t *check, uint64_t too_young, ct_buffer *events)
{
    size_t taken = 0;
    for (; ct_cursor_left(&shown) >= CT_SHOWN_SIZE; taken += CT_SHOWN_SIZE) {
        uint64_t names = ct_cursor_u64(&shown);
        uint64_t value = ct_cursor_u64(&shown);
        uint32_t kind = (uint32_t)(names >> 32);
        *check = ct_next_shown_check(*check, names, value);
        if (*check != ct_cursor_u64(&shown) ||
            (kind < CT_WAITING_ARG && too_young != 0 && value >= too_young)) {
            break;
        }
        append_shown_events(events, (uint32_t)names, kind, value);
    }
    return taken;
}
