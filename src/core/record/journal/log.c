/* Writes one stream of a journal: a thread's events, or the strings. Events go into the stream's
 * *live* block, which is a shared mapping of the file, so they survive a kill. This file does what
 * the few lines in log.h cannot: it moves on to another block when the live one is full, and it
 * writes text.
 *
 * In a file that grows, a full block is copied to the end and then used again, which saves the
 * cost of mapping fresh pages. In a ring it stays where it is, and older blocks are overwritten. So
 * there each of a thread's blocks begins with a *context*: the thread's metadata and its open
 * calls, with which the block can be read after all earlier ones have gone.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A call is *open* from its enter until its leave.
 *   - To *commit* events is to store their size and checksum in the block's head, which makes
 *     them visible to readers.
 *   - To *turn over* is to move on to another block.
 *   - A block's first event, its *link*, repeats the checksum (*check*) of the block before, so
 *     that a reader notices a gap. */
#include "core/record/journal/log.h"

#include "core/base/error.h"
#include "core/base/value.h"

enum {
    /* A block starts as one page, so that idle threads cost little, and grows each time it fills
     * until writing it out costs next to nothing beside its bytes. */
    LIVE_BLOCK_GROWTH = 4,
    FULL_LIVE_BLOCK_SIZE = 256 << 10,
    LARGEST_EVENT = 1 << 30,
    LIVE_BLOCK_OVERHEAD = CT_JOURNAL_BLOCK_HEAD_SIZE + CT_LOG_LAST_WORDS_SIZE,

    /* These divide a ring's block: the metadata may take an eighth, the context a half, and each
     * text a fifth. A context and two texts then leave room for any event. */
    METADATA_SHARE = 8,
    CONTEXT_SHARE = 2, /* the metadata included */
    TEXT_SHARE = 5,

    MOST_CONTEXT_DEPTH = 256,
    CONTEXT_CALL_SIZE = 4 * CT_WORD_SIZE /* its category, its enter, and when it began */
};

#define CUT_TEXT_SIGN "..."

static size_t live_block_size(const ct_log *log)
{
    return log->block ? LIVE_BLOCK_OVERHEAD + log->room : 0;
}

void ct_log_rest(ct_log *log)
{
    if (!log->block) {
        return;
    }
    ct_log_commit(log);
    if (log->journal->slot_size) {
        ct_ring_give(log->journal, log->block);
    } else {
        ct_journal_unmap_block(log->journal, log->block, live_block_size(log));
    }
    log->block = NULL;
    log->room = 0;
    log->used = 0;
}

/* ---- A file that grows ----------------------------------------------------------------------- */

/* All live blocks together may take half of the budget, and each a 64th. */
static size_t next_live_block_size(const ct_log *log, size_t event_size)
{
    const ct_journal *journal = log->journal;
    size_t full_size = ct_size_min(journal->budget / 64, FULL_LIVE_BLOCK_SIZE);
    size_t size = ct_size_min(live_block_size(log), full_size);
    size_t grown = ct_size_min(size * LIVE_BLOCK_GROWTH, full_size);
    if (atomic_load(&journal->mapped) + grown - size <= journal->budget / 2) {
        size = grown;
    }
    size = ct_size_max(size, LIVE_BLOCK_OVERHEAD + event_size);
    return (size + journal->page_size - 1) / journal->page_size * journal->page_size;
}

/* Maps a new block of another size. The old one stays where it is in the file. */
static ct_status replace_live_block(ct_log *log, const uint8_t *head, size_t size, ct_error *error)
{
    uint8_t *block = NULL;
    ct_range start = {head, CT_JOURNAL_BLOCK_HEAD_SIZE};
    ct_status status = ct_journal_add_block(log->journal, start, size, &block, error);
    if (status == CT_OK) {
        ct_log_rest(log);
        log->block = block;
        log->room = size - LIVE_BLOCK_OVERHEAD;
    }
    return status;
}

/* Copies the live block to the end of the file, empties it, and gives it the next number. A kill
 * between those steps leaves the block twice, or once beside an empty one, so nothing is lost. */
static ct_status reuse_live_block(ct_log *log, const uint8_t *head, ct_error *error)
{
    ct_range whole = {log->block, live_block_size(log)};
    /* The free part may hold older events or waiting calls, which must not reach the copy. */
    memset(log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + log->used, 0, log->room - log->used);
    ct_status status = ct_journal_add_block(log->journal, whole, whole.size, NULL, error);
    if (status == CT_OK) {
        ct_store_mapped(log->block + CT_BLOCK_COMMIT_AT, 0);
        ct_store_mapped(log->block + CT_BLOCK_STAMP_AT, ct_get_u64(head + CT_BLOCK_STAMP_AT));
    }
    return status;
}

static void begin_live_block(ct_log *log, const uint8_t *head)
{
    uint32_t last_check = ct_check_of(log->check);
    log->check = ct_check_head(head, log->next_sequence++);
    log->used = 0;
    log->time = 0;
    log->category = 0;
    log->first_depth = log->depth ? atomic_load(log->depth) : 0;
    ct_log_word(log, ct_event_word(CT_EVENT_LINK, 0, last_check));
}

static ct_status grow_journal_file(ct_log *log, size_t event_size, ct_error *error)
{
    size_t size = next_live_block_size(log, CT_WORD_SIZE + event_size);
    uint8_t head[CT_JOURNAL_BLOCK_HEAD_SIZE];
    ct_put_block_head(head, (uint32_t)size, log->stream, log->next_sequence);
    ct_status status = log->block && size == live_block_size(log)
                           ? reuse_live_block(log, head, error)
                           : replace_live_block(log, head, size, error);
    if (status == CT_OK) {
        begin_live_block(log, head);
    }
    return status;
}

/* ---- The ring -------------------------------------------------------------------------------- */

/* Works out a block's context from the events of the block before, so that recording need keep no
 * stack of its own. The context is itself a stack: a call's enter and args are pushed as they come,
 * and popped by its leave. What is left at the end is the open calls. */
typedef struct context_writer {
    uint8_t *context;
    size_t size;
    size_t room;
    struct {
        uint32_t at;      /* where its events begin in the context */
        uint32_t time_at; /* where the time at which it began stands */
    } open[MOST_CONTEXT_DEPTH];
    uint32_t depth;
    uint32_t unseen; /* deeper open calls, for which the context had no room */
    uint32_t category;
    uint64_t time;
    uint64_t latest;
    ct_range texts; /* the events that define the texts which the next enter or arg uses */
} context_writer;

static size_t logged_event_size(const uint8_t *at)
{
    ct_event event = ct_event_of(ct_get_u64(at));
    if (event.tag == CT_EVENT_STRING || event.tag == CT_EVENT_ENTRY) {
        uint64_t key_size = event.tag == CT_EVENT_ENTRY ? event.wide : 0;
        uint64_t text_size = event.small == CT_STRING ? ct_get_u64(at + CT_WORD_SIZE) : 0;
        return (size_t)ct_text_event_size(key_size, text_size);
    }
    return ct_has_second_word(event.tag) ? 2 * CT_WORD_SIZE : CT_WORD_SIZE;
}

static void push_context_call(context_writer *state, ct_event event)
{
    size_t size = state->texts.size + CONTEXT_CALL_SIZE;
    if (state->unseen > 0 || state->depth == MOST_CONTEXT_DEPTH ||
        size > state->room - state->size) {
        state->unseen++;
        return;
    }
    uint8_t *at = ct_put_bytes(state->context + state->size, state->texts.data, state->texts.size);
    at = ct_put_u64(at, ct_event_word(CT_EVENT_CATEGORY, 0, state->category));
    at = ct_put_u64(at, ct_event_word(event.tag, 0, event.wide));
    at = ct_put_u64(at, ct_event_word(CT_EVENT_BEGAN, 0, 0));
    ct_put_u64(at, state->time);
    state->open[state->depth].at = (uint32_t)state->size;
    state->open[state->depth++].time_at = (uint32_t)(at - state->context);
    state->size += size;
}

/* Args may fill only two thirds of the context, so that deeper calls still find room. An arg that
 * does not fit is left out. */
static void push_context_arg(context_writer *state, const uint8_t *arg)
{
    size_t size = state->texts.size + 2 * CT_WORD_SIZE;
    if (state->size + size <= state->room - state->room / 3) {
        uint8_t *at = state->context + state->size;
        memcpy(ct_put_bytes(at, state->texts.data, state->texts.size), arg, 2 * CT_WORD_SIZE);
        state->size += size;
    }
}

static void follow_logged_event(context_writer *state, const uint8_t *at, size_t size)
{
    ct_event event = ct_event_of(ct_get_u64(at));
    bool has_kept_call = state->unseen == 0 && state->depth > 0;
    /* The tags up to CT_EVENT_MARK are enter, leave and mark, which hold a step in time. */
    if (event.tag <= CT_EVENT_MARK || event.tag == CT_EVENT_TIME) {
        state->time =
            event.tag == CT_EVENT_TIME ? ct_get_u64(at + CT_WORD_SIZE) : state->time + event.small;
        state->latest = state->time;
    }
    if (event.tag == CT_EVENT_ENTER || event.tag == CT_EVENT_MARK) {
        push_context_call(state, event);
    } else if (event.tag == CT_EVENT_LEAVE && has_kept_call) {
        state->size = state->open[--state->depth].at;
    } else if (event.tag == CT_EVENT_LEAVE) {
        state->unseen -= state->unseen > 0;
    } else if (event.tag == CT_EVENT_CATEGORY) {
        state->category = event.wide;
    } else if (event.tag == CT_EVENT_BEGAN && has_kept_call) {
        memcpy(state->context + state->open[state->depth - 1].time_at, at + CT_WORD_SIZE,
               CT_WORD_SIZE);
    } else if (event.tag == CT_EVENT_ARG && has_kept_call) {
        push_context_arg(state, at);
    } else if (event.tag == CT_EVENT_RESUME) {
        state->unseen += event.wide;
        state->category = 0;
        state->time = 0;
    }

    /* Only a category or a time may stand between a text and its use. */
    if (event.tag == CT_EVENT_STRING) {
        bool is_second = state->texts.size > 0 && state->texts.data + state->texts.size == at;
        state->texts = is_second ? (ct_range){state->texts.data, state->texts.size + size}
                                 : (ct_range){at, size};
    } else if (event.tag != CT_EVENT_CATEGORY && event.tag != CT_EVENT_TIME) {
        state->texts.size = 0;
    }
}

/* Writes the open calls that follow `events`, in at most `room` bytes, and returns their size. They
 * come after the time at which the events ended, and before an event that ends the context. */
static size_t write_open_calls_context(ct_range events, uint8_t *context, size_t room)
{
    /* Two words are kept in front for the time event, and one at the end for CT_EVENT_RESUME. */
    context_writer state = {context, .size = 2 * CT_WORD_SIZE, .room = room - CT_WORD_SIZE};
    for (size_t at = 0, size = 0; at < events.size; at += size) {
        size = logged_event_size(events.data + at);
        follow_logged_event(&state, events.data + at, size);
    }
    ct_put_u64(ct_put_u64(context, ct_event_word(CT_EVENT_TIME, 0, 0)), state.latest);
    ct_put_u64(context + state.size, ct_event_word(CT_EVENT_RESUME, 0, state.unseen));
    return state.size + CT_WORD_SIZE;
}

static void repeat_metadata(ct_log *log)
{
    ct_cursor cursor = ct_cursor_over(log->metadata->entries.data, log->metadata->entries.size);
    ct_arg entry;
    while (ct_read_metadata_entry(&cursor, &entry)) {
        if (log->used + ct_log_entry_size(log, &entry) <= log->room / METADATA_SHARE) {
            ct_log_entry(log, &entry);
        }
    }
}

/* The block's first event, its link, gives the context's size. So the link and the running check
 * are settled last. */
static void add_block_context(ct_log *log, ct_range last_events)
{
    uint8_t *events = log->block + CT_JOURNAL_BLOCK_HEAD_SIZE;
    repeat_metadata(log);
    log->used += write_open_calls_context(last_events, events + log->used,
                                          log->room / CONTEXT_SHARE - log->used);
    uint32_t words = (uint32_t)(log->used / CT_WORD_SIZE - 1);
    ct_put_u64(events, ct_event_word(CT_EVENT_LINK, words, ct_event_of(ct_get_u64(events)).wide));
    log->check =
        ct_check_words(ct_check_head(log->block, log->next_sequence - 1), events, log->used);
}

/* The blocks of the strings and the tree's metadata are never given back. */
static ct_status turn_ring(ct_log *log, ct_error *error)
{
    ct_journal *journal = log->journal;
    uint8_t head[CT_JOURNAL_BLOCK_HEAD_SIZE];
    ct_put_block_head(head, (uint32_t)journal->slot_size, log->stream, log->next_sequence);
    ct_log last = *log;
    ct_status status = ct_ring_take(journal, head, &log->block, error);
    if (status != CT_OK) {
        return status;
    }
    /* The last word of a ring's block is kept for the serial number that file.c puts there. */
    log->room = journal->slot_size - LIVE_BLOCK_OVERHEAD - CT_WORD_SIZE;
    begin_live_block(log, head);
    if (log->stream.kind == CT_STREAM_THREAD) {
        /* A first block has no earlier events. `head` then only stands in for NULL, with size 0. */
        const uint8_t *events = last.block ? last.block + CT_JOURNAL_BLOCK_HEAD_SIZE : head;
        add_block_context(log, (ct_range){events, last.used});
        ct_log_commit(log); /* before the last block may go */
        ct_log_rest(&last);
    }
    ct_ring_settle(journal);
    return CT_OK;
}

/* ---- Either kind ----------------------------------------------------------------------------- */

ct_status ct_log_turn_over(ct_log *log, uint64_t size, ct_error *error)
{
    if (size > LARGEST_EVENT) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "a string passes the journal's limit of 1 GiB");
    }
    if (log->next_sequence == UINT32_MAX && !log->journal->slot_size) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the blocks pass the journal's 32-bit count");
    }
    if (log->block) {
        ct_log_commit(log);
    }
    ct_signal_mask signals;
    ct_block_signals(&signals, log->journal->blocks_signals);
    ct_host_state host = ct_save_host_state();
    log->is_turning_over = true;
    ct_status status = log->journal->slot_size ? turn_ring(log, error)
                                               : grow_journal_file(log, (size_t)size, error);
    if (status == CT_OK) {
        ct_log_commit(log);
    }
    log->is_turning_over = false;
    ct_restore_host_state(host);
    ct_unblock_signals(&signals);
    return status;
}

uint32_t ct_log_repair(ct_log *log)
{
    if (!log->block) {
        return atomic_load(log->depth);
    }
    const uint8_t *events = log->block + CT_JOURNAL_BLOCK_HEAD_SIZE;
    log->used = ct_get_u32(log->block + CT_BLOCK_COMMIT_AT);
    log->check =
        ct_check_words(ct_check_head(log->block, log->next_sequence - 1), events, log->used);

    /* No call has this time or this category, so the next event states its own. */
    log->time = UINT64_C(1) << 63;
    log->category = CT_TEXT_ID - 1;

    /* The enters of a context are of calls that were open already. */
    uint32_t depth = log->first_depth;
    size_t context_words = ct_event_of(ct_get_u64(events)).small;
    for (size_t at = (1 + context_words) * CT_WORD_SIZE; at < log->used;
         at += logged_event_size(events + at)) {
        ct_event_tag tag = ct_event_of(ct_get_u64(events + at)).tag;
        depth += tag == CT_EVENT_ENTER || tag == CT_EVENT_MARK;
        depth -= tag == CT_EVENT_LEAVE;
    }
    return depth;
}

/* ---- Text ------------------------------------------------------------------------------------ */

/* A ring cuts a text that would fill its block, and ends it with a sign of that. */
static size_t logged_text_size(const ct_log *log, ct_string text)
{
    size_t most = log->journal->slot_size / TEXT_SHARE;
    if (most == 0 || text.size <= most) {
        return text.size;
    }
    size_t size = most - strlen(CUT_TEXT_SIGN);
    while (size > most - 2 * strlen(CUT_TEXT_SIGN) && (text.data[size] & 0xc0) == 0x80) {
        size--; /* to the start of a character of UTF-8 */
    }
    return size + strlen(CUT_TEXT_SIGN);
}

static void put_logged_text(ct_log *log, ct_string text)
{
    size_t size = logged_text_size(log, text);
    size_t padded_size = (size_t)ct_padded_size(size);
    uint8_t *first = log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + log->used;
    memset(ct_put_bytes(first, text.data, size), 0, padded_size - size);
    if (size < text.size) {
        ct_put_bytes(first + size - strlen(CUT_TEXT_SIGN), CUT_TEXT_SIGN, strlen(CUT_TEXT_SIGN));
    }
    log->check = ct_check_words(log->check, first, padded_size);
    log->used += padded_size;
}

uint64_t ct_log_string_size(const ct_log *log, ct_string text)
{
    return ct_text_event_size(0, logged_text_size(log, text));
}

void ct_log_string(ct_log *log, uint32_t id, ct_string text)
{
    ct_log_word(log, ct_event_word(CT_EVENT_STRING, 0, id));
    ct_log_word(log, logged_text_size(log, text));
    put_logged_text(log, text);
}

static ct_string text_of_entry_value(const ct_value *value)
{
    return value->type == CT_STRING && value->as.string.data ? value->as.string : ct_str("");
}

uint64_t ct_log_entry_size(const ct_log *log, const ct_arg *entry)
{
    return ct_text_event_size(logged_text_size(log, entry->key),
                              logged_text_size(log, text_of_entry_value(&entry->value)));
}

void ct_log_entry(ct_log *log, const ct_arg *entry)
{
    const ct_value *value = &entry->value;
    uint32_t key_size = (uint32_t)logged_text_size(log, entry->key);
    ct_log_word(log, ct_event_word(CT_EVENT_ENTRY, value->type, key_size));
    ct_log_word(log, value->type == CT_STRING ? logged_text_size(log, text_of_entry_value(value))
                                              : ct_value_bits(value));
    put_logged_text(log, entry->key);
    put_logged_text(log, text_of_entry_value(value));
}
