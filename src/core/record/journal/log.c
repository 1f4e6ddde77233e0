#include "core/record/journal/log.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/record/journal/context.h"
#include "core/record/journal/ring.h"

enum {
    /* A block starts as one page, so that idle threads cost little, and grows each time it fills
     * until writing it out costs next to nothing beside its bytes. */
    GROWTH = 4,
    FULL_BLOCK_SIZE = 256 << 10,
    LARGEST_EVENT = 1 << 30,
    BLOCK_OVERHEAD = CT_JOURNAL_BLOCK_HEAD_SIZE + CT_LOG_LAST_WORDS_SIZE,

    /* The shares of a ring's block. With two texts, they leave room for any event. */
    METADATA_SHARE = 8,
    CONTEXT_SHARE = 2, /* the metadata included */
    TEXT_SHARE = 5
};

#define CUT_SIGN "..."

static size_t block_size(const ct_log *log)
{
    return log->block ? BLOCK_OVERHEAD + log->room : 0;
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
        ct_journal_unmap_block(log->journal, log->block, block_size(log));
    }
    log->block = NULL;
    log->room = 0;
    log->used = 0;
}

/* Live blocks may take half of the budget. One may take far less, since saving turns it into
 * records of several times its size. */
static size_t next_block_size(const ct_log *log, size_t event_size)
{
    const ct_journal *journal = log->journal;
    size_t full_size = ct_size_min(journal->budget / 64, FULL_BLOCK_SIZE);
    size_t size = ct_size_min(block_size(log), full_size);
    size_t grown = ct_size_min(size * GROWTH, full_size);
    if (atomic_load(&journal->mapped) + grown - size <= journal->budget / 2) {
        size = grown;
    }
    size = ct_size_max(size, BLOCK_OVERHEAD + event_size);
    return (size + journal->page_size - 1) / journal->page_size * journal->page_size;
}

/* The old block stays where it is, as one that has been written out. */
static ct_status replace_block(ct_log *log, const uint8_t *head, size_t size, ct_error *error)
{
    uint8_t *block = NULL;
    ct_range start = {head, CT_JOURNAL_BLOCK_HEAD_SIZE};
    ct_status status = ct_journal_add_block(log->journal, start, size, &block, error);
    if (status == CT_OK) {
        ct_log_rest(log);
        log->block = block;
        log->room = size - BLOCK_OVERHEAD;
    }
    return status;
}

/* A kill between the steps finds the block twice, or once beside an empty one. */
static ct_status reuse_block(ct_log *log, const uint8_t *head, ct_error *error)
{
    ct_range whole = {log->block, block_size(log)};
    memset(log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + log->used, 0, log->room - log->used);
    ct_status status = ct_journal_add_block(log->journal, whole, whole.size, NULL, error);
    if (status == CT_OK) {
        ct_store_mapped(log->block + CT_BLOCK_COMMIT_AT, 0);
        ct_store_mapped(log->block + CT_BLOCK_STAMP_AT, ct_get_u64(head + CT_BLOCK_STAMP_AT));
    }
    return status;
}

static void begin_block(ct_log *log, const uint8_t *head)
{
    uint32_t last_check = ct_check_of(log->check);
    log->check = ct_check_head(head, log->next_sequence++);
    log->used = 0;
    log->time = 0;
    log->category = 0;
    log->first_depth = log->depth ? atomic_load(log->depth) : 0;
    ct_log_word(log, ct_event_word(CT_EVENT_LINK, 0, last_check));
}

static ct_status grow_file(ct_log *log, size_t event_size, ct_error *error)
{
    size_t size = next_block_size(log, CT_WORD_SIZE + event_size);
    uint8_t head[CT_JOURNAL_BLOCK_HEAD_SIZE];
    ct_put_block_head(head, (uint32_t)size, log->stream, log->next_sequence);
    ct_status status = log->block && size == block_size(log)
                           ? reuse_block(log, head, error)
                           : replace_block(log, head, size, error);
    if (status == CT_OK) {
        begin_block(log, head);
    }
    return status;
}

/* ---- The ring -------------------------------------------------------------------------------- */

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

/* The link gives the context's size, so it and the check are settled last. */
static void add_context(ct_log *log, ct_range last_events)
{
    uint8_t *events = log->block + CT_JOURNAL_BLOCK_HEAD_SIZE;
    repeat_metadata(log);
    log->used +=
        ct_write_context(last_events, events + log->used, log->room / CONTEXT_SHARE - log->used);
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
    log->room = journal->slot_size - BLOCK_OVERHEAD - CT_WORD_SIZE;
    begin_block(log, head);
    if (log->stream.kind == CT_STREAM_THREAD) {
        const uint8_t *events = last.block ? last.block + CT_JOURNAL_BLOCK_HEAD_SIZE : head;
        add_context(log, (ct_range){events, last.used});
        ct_log_commit(log); /* before the last block may go */
        ct_log_rest(&last);
    }
    ct_ring_settle(journal);
    return CT_OK;
}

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
    ct_host_state host = ct_shield_host();
    log->is_turning_over = true;
    ct_status status =
        log->journal->slot_size ? turn_ring(log, error) : grow_file(log, (size_t)size, error);
    if (status == CT_OK) {
        ct_log_commit(log);
    }
    log->is_turning_over = false;
    ct_restore_host(host);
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

    /* No call has these, so the next event states its own. */
    log->time = UINT64_C(1) << 63;
    log->category = CT_TEXT_ID - 1;
    return ct_depth_after((ct_range){events, log->used}, log->first_depth);
}

/* ---- Text ------------------------------------------------------------------------------------ */

static size_t kept_size(const ct_log *log, ct_string text)
{
    size_t most = log->journal->slot_size / TEXT_SHARE;
    if (most == 0 || text.size <= most) {
        return text.size;
    }
    size_t size = most - strlen(CUT_SIGN);
    while (size > most - 2 * strlen(CUT_SIGN) && (text.data[size] & 0xc0) == 0x80) {
        size--; /* to the start of a character of UTF-8 */
    }
    return size + strlen(CUT_SIGN);
}

static void put_text(ct_log *log, ct_string text)
{
    size_t size = kept_size(log, text);
    size_t padded_size = (size_t)ct_padded_size(size);
    uint8_t *first = log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + log->used;
    memset(ct_put_bytes(first, text.data, size), 0, padded_size - size);
    if (size < text.size) {
        ct_put_bytes(first + size - strlen(CUT_SIGN), CUT_SIGN, strlen(CUT_SIGN));
    }
    log->check = ct_check_words(log->check, first, padded_size);
    log->used += padded_size;
}

uint64_t ct_log_string_size(const ct_log *log, ct_string text)
{
    return ct_text_event_size(0, kept_size(log, text));
}

void ct_log_string(ct_log *log, uint32_t id, ct_string text)
{
    ct_log_word(log, ct_event_word(CT_EVENT_STRING, 0, id));
    ct_log_word(log, kept_size(log, text));
    put_text(log, text);
}

static ct_string text_in(const ct_value *value)
{
    return value->type == CT_STRING && value->as.string.data ? value->as.string : ct_str("");
}

uint64_t ct_log_entry_size(const ct_log *log, const ct_arg *entry)
{
    return ct_text_event_size(kept_size(log, entry->key), kept_size(log, text_in(&entry->value)));
}

void ct_log_entry(ct_log *log, const ct_arg *entry)
{
    const ct_value *value = &entry->value;
    uint32_t key_size = (uint32_t)kept_size(log, entry->key);
    ct_log_word(log, ct_event_word(CT_EVENT_ENTRY, value->type, key_size));
    ct_log_word(log,
                value->type == CT_STRING ? kept_size(log, text_in(value)) : ct_value_bits(value));
    put_text(log, entry->key);
    put_text(log, text_in(value));
}
