/* The layout of a journal, which docs/reference/journal.md describes.
 *
 *     header: magic, u32 version, u32 flags, u64 length, u64 block count,
 *             and from version 2 u64 string count, u64 slot size, u64 serial
 *     notes:  a block with no events, whose body is that of core/record/journal/notes.h
 *     block:  head, events, any waiting calls of core/record/journal/waiting.h, zeros
 *     event:  one u64 (a tag, 28 bits and 32 bits), and for some tags more
 *
 * The blocks of one thread, or those of the strings and the tree's metadata, make a stream.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - Each block of a thread in a ring begins with a *context*, which repeats the thread's
 *     metadata and its open calls.
 *   - A call is *open* from its enter until its leave.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A *slot* is the room for one block in a ring, a *word* is a u64, and a *check* is a
 *     checksum. */
#ifndef CT_CORE_RECORD_JOURNAL_LAYOUT_H
#define CT_CORE_RECORD_JOURNAL_LAYOUT_H

#include "core/base/bytes.h"

#include <calltree/calltree.h>
#include <stdatomic.h>

#define CT_JOURNAL_MAGIC "CTJOURNL"

/* The last word of a ring's slot is this while it is being taken, and then a ct_slot_trailer(). */
#define CT_SLOT_CHANGING UINT64_MAX

/* A temporary string id. A ring has no room to keep every string for ever, so a thread may write a
 * text just before the enter or arg that uses it. The text gets this id or the next, for that one
 * event. */
#define CT_TEXT_ID (UINT32_MAX - 1)

enum {
    CT_JOURNAL_VERSION = 2,
    CT_JOURNAL_VERSION_AT = 8,
    CT_JOURNAL_FLAGS_AT = 12,
    CT_JOURNAL_LENGTH_AT = 16,
    CT_JOURNAL_BLOCK_COUNT_AT = 24,
    CT_JOURNAL_FIRST_HEADER_SIZE = 32, /* of version 1 */
    CT_JOURNAL_STRING_COUNT_AT = 32,
    CT_JOURNAL_SLOT_SIZE_AT = 40, /* 0 unless it is a ring */
    CT_JOURNAL_SERIAL_AT = 48,    /* counts the times that a ring's slots have been taken */
    CT_JOURNAL_HEADER_SIZE = 56,

    CT_BLOCK_MAGIC = 0x424a5443, /* "CTJB" */
    CT_BLOCK_STAMP_AT = 24,      /* u32 sequence number, u32 check of the head up to here */
    CT_BLOCK_COMMIT_AT = 32,     /* u32 size of the events, u32 check of them */
    CT_JOURNAL_BLOCK_HEAD_SIZE = 40,

    CT_JOURNAL_NOTES_AT = CT_JOURNAL_HEADER_SIZE + CT_JOURNAL_BLOCK_HEAD_SIZE,
    CT_JOURNAL_NOTES_END = CT_JOURNAL_NOTES_AT + 128,

    CT_WORD_SIZE = 8,
    CT_LONGEST_DELTA = (1 << 28) - 1
};

typedef enum ct_stream_kind {
    CT_STREAM_SHARED = 0,
    CT_STREAM_THREAD = 1
} ct_stream_kind;

typedef struct ct_stream_id {
    ct_stream_kind kind;
    ct_thread_key key;
} ct_stream_id;

/* The kinds of event. Each comment gives the meaning of the two numbers in the event's first word
 * (`small`, then `wide`; "-" if unused), and after "then" any words that follow. So an enter has
 * the time since the last event in `small`, and its name's id in `wide`. The time and the category
 * start from 0 in each block, so that the block can be read on its own. */
typedef enum ct_event_tag {
    CT_EVENT_ENTER = 1,    /* time since the last event, name */
    CT_EVENT_LEAVE = 2,    /* time since the last event */
    CT_EVENT_MARK = 3,     /* as an enter, and a leave follows its args */
    CT_EVENT_CATEGORY = 4, /* -, the category of the calls that follow */
    CT_EVENT_TIME = 5,     /* then the time */
    CT_EVENT_ARG = 6,      /* type, key; then the value */
    CT_EVENT_STRING = 7,   /* -, its id; then its size and its text */
    CT_EVENT_ENTRY = 8,    /* type, the key's size; then the value or its size, key, any text */
    CT_EVENT_LINK = 9,     /* first in a block: the words of its context, the last block's check */
    CT_EVENT_BEGAN = 10,   /* then the true start of the innermost call or mark */
    CT_EVENT_RESUME = 11,  /* ends a context: -, the open calls that it had no room for */
    CT_EVENT_REPAIRED = 12 /* a ct_repair */
} ct_event_tag;

/* The mistakes of its caller that a recorder repairs, and counts. */
typedef enum ct_repair {
    CT_CLAMPED_TIME,
    CT_UNMATCHED_LEAVE,
    CT_REPAIR_COUNT
} ct_repair;

/* The first word of an event. What its two numbers mean stands beside each tag, in this order. */
typedef struct ct_event {
    ct_event_tag tag;
    uint32_t small; /* 28 bits */
    uint32_t wide;
} ct_event;

static inline uint64_t ct_pair_word(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static inline uint64_t ct_event_word(ct_event_tag tag, uint32_t small, uint32_t wide)
{
    return ct_pair_word(small << 4 | (uint32_t)tag, wide);
}

static inline ct_event ct_event_of(uint64_t word)
{
    return (ct_event){(ct_event_tag)(word & 15), (uint32_t)word >> 4, (uint32_t)(word >> 32)};
}

/* Whether a u64 follows the event's first word, and nothing more. */
static inline bool ct_has_second_word(ct_event_tag tag)
{
    return tag == CT_EVENT_TIME || tag == CT_EVENT_ARG || tag == CT_EVENT_BEGAN;
}

/* Text is padded with zeros to whole words. */
static inline uint64_t ct_padded_size(uint64_t size)
{
    return (size + CT_WORD_SIZE - 1) / CT_WORD_SIZE * CT_WORD_SIZE;
}

static inline uint64_t ct_text_event_size(uint64_t key_size, uint64_t text_size)
{
    return 2 * CT_WORD_SIZE + ct_padded_size(key_size) + ct_padded_size(text_size);
}

/* A running check, cheap enough to keep up to date with every event. Each step can be undone, so
 * a change to one word always changes the state. */
static inline uint64_t ct_check_step(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    return state << 29 | state >> 35;
}

static inline uint32_t ct_check_of(uint64_t state)
{
    return (uint32_t)(state ^ state >> 32);
}

static inline uint64_t ct_check_words(uint64_t state, const uint8_t *words, size_t size)
{
    for (size_t at = 0; at < size; at += CT_WORD_SIZE) {
        state = ct_check_step(state, ct_get_u64(words + at));
    }
    return state;
}

/* The check of a block's events goes on from that of its head. */
static inline uint64_t ct_check_head(const uint8_t *head, uint32_t sequence)
{
    return ct_check_step(ct_check_words(0, head, CT_BLOCK_STAMP_AT), sequence);
}

/* The serial at which the slot was taken, over 16 bits that check it. */
static inline uint64_t ct_slot_trailer(uint64_t serial)
{
    return serial << 16 | (uint16_t)ct_check_of(ct_check_step(UINT64_MAX, serial));
}

/* A word of a mapping that changes in one step, so that a kill finds the old value or the new. */
static inline atomic_uint_least64_t *ct_mapped_word(uint8_t *at)
{
    return (atomic_uint_least64_t *)(void *)at;
}

/* Turns a number into the word that is stored for it, and back. */
static inline uint64_t ct_little_endian(uint64_t value)
{
    uint8_t bytes[sizeof value];
    ct_put_u64(bytes, value);
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline void ct_store_mapped(uint8_t *at, uint64_t value)
{
    atomic_store(ct_mapped_word(at), ct_little_endian(value));
}

/* Writes the head of a block that has no events yet. */
static inline void ct_put_block_head(uint8_t *head, uint32_t size, ct_stream_id stream,
                                     uint32_t sequence)
{
    uint8_t *at = ct_put_u32(head, CT_BLOCK_MAGIC);
    at = ct_put_u32(at, size);
    at = ct_put_u32(at, stream.kind);
    at = ct_put_u32(at, stream.key.pid);
    at = ct_put_u32(at, stream.key.tid);
    at = ct_put_u32(at, stream.key.host);
    at = ct_put_u64(at, ct_pair_word(sequence, ct_check_of(ct_check_head(head, sequence))));
    ct_put_u64(at, 0);
}

/* To a reader that does not know of notes, this is an empty block. */
static inline void ct_put_notes_head(uint8_t *head)
{
    ct_put_block_head(head, CT_JOURNAL_NOTES_END - CT_JOURNAL_HEADER_SIZE, (ct_stream_id){0}, 0);
}

#endif
