#include "core/record/journal/context.h"

#include "core/record/journal/layout.h"

enum {
    MOST_DEPTH = 256,
    CALL_SIZE = 4 * CT_WORD_SIZE /* its category, its enter, and when it began */
};

typedef struct kept_call {
    uint32_t at;      /* where its events begin in the context */
    uint32_t time_at; /* where the time at which it began stands */
} kept_call;

/* The context is a stack: a call's events are pushed as they come, and popped by its leave. */
typedef struct tracker {
    uint8_t *context;
    size_t size;
    size_t room;
    kept_call open[MOST_DEPTH];
    uint32_t depth;
    uint32_t unseen; /* open calls below those, for which there was no room */
    uint32_t category;
    uint64_t time;
    uint64_t latest;
} tracker;

static void push_word(tracker *state, uint64_t word)
{
    ct_put_u64(state->context + state->size, word);
    state->size += CT_WORD_SIZE;
}

static void push_bytes(tracker *state, const uint8_t *first, const uint8_t *end)
{
    ct_put_bytes(state->context + state->size, first, (size_t)(end - first));
    state->size += (size_t)(end - first);
}

/* The texts that an event uses stand just before it, from `texts` to `texts_end`. */
static void push_call(tracker *state, ct_event event, const uint8_t *texts,
                      const uint8_t *texts_end)
{
    size_t size = (size_t)(texts_end - texts) + CALL_SIZE;
    if (state->unseen > 0 || state->depth == MOST_DEPTH || size > state->room - state->size) {
        state->unseen++;
        return;
    }
    state->open[state->depth++] =
        (kept_call){(uint32_t)state->size, (uint32_t)(state->size + size - CT_WORD_SIZE)};
    push_bytes(state, texts, texts_end);
    push_word(state, ct_event_word(CT_EVENT_CATEGORY, 0, state->category));
    push_word(state, ct_event_word(event.tag, 0, event.wide));
    push_word(state, ct_event_word(CT_EVENT_BEGAN, 0, 0));
    push_word(state, state->time);
}

static void pop_call(tracker *state)
{
    if (state->unseen > 0) {
        state->unseen--;
    } else if (state->depth > 0) {
        state->size = state->open[--state->depth].at;
    }
}

static void pass_time(tracker *state, uint32_t delta)
{
    state->time += delta;
    state->latest = state->time;
}

static size_t event_size(const uint8_t *at, ct_event event)
{
    if (event.tag == CT_EVENT_STRING || event.tag == CT_EVENT_ENTRY) {
        uint64_t key_size = event.tag == CT_EVENT_ENTRY ? event.wide : 0;
        uint64_t text_size = event.small == CT_STRING ? ct_get_u64(at + CT_WORD_SIZE) : 0;
        return (size_t)ct_text_event_size(key_size, text_size);
    }
    bool has_number =
        event.tag == CT_EVENT_TIME || event.tag == CT_EVENT_ARG || event.tag == CT_EVENT_BEGAN;
    return has_number ? 2 * CT_WORD_SIZE : CT_WORD_SIZE;
}

static void track(tracker *state, ct_event event, const uint8_t *at, const uint8_t *texts,
                  const uint8_t *texts_end)
{
    bool is_kept = state->unseen == 0 && state->depth > 0;
    if (event.tag == CT_EVENT_ENTER || event.tag == CT_EVENT_MARK) {
        pass_time(state, event.small);
        push_call(state, event, texts, texts_end);
    } else if (event.tag == CT_EVENT_LEAVE) {
        pass_time(state, event.small);
        pop_call(state);
    } else if (event.tag == CT_EVENT_CATEGORY) {
        state->category = event.wide;
    } else if (event.tag == CT_EVENT_TIME) {
        state->time = ct_get_u64(at + CT_WORD_SIZE);
        pass_time(state, 0);
    } else if (event.tag == CT_EVENT_BEGAN && is_kept) {
        memcpy(state->context + state->open[state->depth - 1].time_at, at + CT_WORD_SIZE,
               CT_WORD_SIZE);
    } else if (event.tag == CT_EVENT_ARG && is_kept) {
        /* Args leave a third of the room to the calls below. */
        const uint8_t *end = at + 2 * CT_WORD_SIZE;
        if (state->size + (size_t)(end - texts) <= state->room - state->room / 3) {
            push_bytes(state, texts, end);
        }
    } else if (event.tag == CT_EVENT_RESUME) {
        state->unseen += event.wide;
        state->category = 0;
        state->time = 0;
    }
}

size_t ct_write_context(ct_range events, uint8_t *context, size_t room)
{
    tracker state = {context, .size = 2 * CT_WORD_SIZE, .room = room - CT_WORD_SIZE};
    const uint8_t *texts = events.data;
    const uint8_t *texts_end = texts;
    for (const uint8_t *at = events.data; at < events.data + events.size;) {
        ct_event event = ct_event_of(ct_get_u64(at));
        const uint8_t *end = at + event_size(at, event);
        if (event.tag == CT_EVENT_STRING) {
            texts = texts_end == at ? texts : at;
            texts_end = end;
        } else {
            track(&state, event, at, texts, texts_end);
            if (event.tag != CT_EVENT_CATEGORY && event.tag != CT_EVENT_TIME) {
                texts = end;
                texts_end = end;
            }
        }
        at = end;
    }
    ct_put_u64(ct_put_u64(context, ct_event_word(CT_EVENT_TIME, 0, 0)), state.latest);
    push_word(&state, ct_event_word(CT_EVENT_RESUME, 0, state.unseen));
    return state.size;
}

uint32_t ct_depth_after(ct_range events, uint32_t depth)
{
    size_t at = (1 + (size_t)ct_event_of(ct_get_u64(events.data)).small) * CT_WORD_SIZE;
    while (at < events.size) {
        ct_event event = ct_event_of(ct_get_u64(events.data + at));
        depth += event.tag == CT_EVENT_ENTER || event.tag == CT_EVENT_MARK;
        depth -= event.tag == CT_EVENT_LEAVE;
        at += event_size(events.data + at, event);
    }
    return depth;
}
