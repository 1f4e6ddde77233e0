#include "core/record/journal/waiting.h"

bool ct_waiting_push(ct_waiting *waiting, ct_waiting_item item, ct_string text)
{
    waiting->texts.size = ct_waiting_text_start(waiting, ct_waiting_count(waiting));
    if (text.size > UINT32_MAX - waiting->texts.size) {
        return false;
    }
    item.text_end = (uint32_t)(waiting->texts.size + text.size);
    if ((text.size > 0 && !ct_buffer_append(&waiting->texts, text.data, text.size)) ||
        !ct_buffer_reserve(&waiting->items, sizeof item)) {
        return false;
    }
    ct_waiting_put(waiting, ct_waiting_count(waiting), item);
    return true;
}

static uint32_t shown_id(uint64_t id, uint32_t known_ids)
{
    return id < known_ids ? (uint32_t)id : 0;
}

void ct_waiting_show(ct_waiting *waiting, ct_log *log, uint32_t known_ids)
{
    size_t count = ct_waiting_count(waiting);

    /* A ring's blocks cannot grow. A failure here is met again when a call is written. */
    uint64_t size = (uint64_t)count * CT_SHOWN_SIZE;
    uint64_t slot_size = log->journal->slot_size;
    if (!ct_can_show(log, count) && (slot_size == 0 || size <= slot_size / 4)) {
        ct_log_turn_over(log, slot_size == 0 ? 2 * size : size, NULL);
    }
    if (waiting->shown_after != log->check || !log->block) {
        waiting->shown_after = log->check;
        waiting->shown_count = 0;
    }
    for (size_t i = waiting->shown_count; i < count && ct_can_show(log, i + 1); i++) {
        const ct_waiting_item *item = ct_waiting_at(waiting, i);
        uint32_t kind = item->kind >= CT_WAITING_ARG ? item->kind : shown_id(item->kind, known_ids);
        bool is_string = item->kind == CT_WAITING_ARG + CT_STRING;
        ct_show_item(log, i, ct_pair_word(shown_id(item->name, known_ids), kind),
                     is_string ? shown_id(item->value, known_ids) : item->value);
        waiting->shown_count = i + 1;
    }
}

static bool append_events(ct_buffer *events, uint32_t name, uint32_t kind, uint64_t value)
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
    return ct_buffer_append(events, words, (size_t)(at - words));
}

size_t ct_waiting_read(ct_range shown, uint64_t *check, uint64_t too_young, ct_buffer *events)
{
    size_t at = 0;
    for (; shown.size - at >= CT_SHOWN_SIZE; at += CT_SHOWN_SIZE) {
        uint64_t names = ct_get_u64(shown.data + at);
        uint64_t value = ct_get_u64(shown.data + at + CT_WORD_SIZE);
        uint32_t kind = (uint32_t)(names >> 32);
        *check = ct_next_shown_check(*check, names, value);
        if (*check != ct_get_u64(shown.data + at + 2 * CT_WORD_SIZE) ||
            (kind < CT_WAITING_ARG && too_young != 0 && value >= too_young)) {
            break;
        }
        if (!append_events(events, (uint32_t)names, kind, value)) {
            return SIZE_MAX;
        }
    }
    return at;
}
