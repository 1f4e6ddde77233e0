/* A journal's notes are a few numbers that say how its recording ended and what it lacks. They lie
 * in the mapped page of the header, and each is one word that changes in one atomic step. So a
 * signal handler or another process can make a note, even on a full disk. A word checks itself: its
 * lowest byte is the XOR of the other seven, which hold the number.
 *
 * A *journal* is a file that calls are recorded into instead of memory, so that they survive a
 * kill. A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 */
#include "core/record/journal/notes.h"

#include "core/base/error.h"
#include "core/io/file.h"
#include "core/io/os.h"
#include "core/record/journal/layout.h"

#include <inttypes.h>
#include <stdio.h>

/* Times are stored in steps, so that 56 bits of them last for years. */
static uint64_t step_of_note(ct_note note)
{
    return note == CT_NOTE_END || note == CT_NOTE_TOO_YOUNG ? CT_NOTE_TIME_STEP : 1;
}

static uint64_t note_word_of(uint64_t number)
{
    uint64_t word = number << 8;
    for (unsigned shift = 8; shift < 64; shift += 8) {
        word ^= word >> shift & 0xff;
    }
    return ct_little_endian(word);
}

/* Gives 0 for a word that is damaged. */
static uint64_t number_in_note(uint64_t word)
{
    uint64_t number = ct_little_endian(word) >> 8;
    return word == note_word_of(number) ? number : 0;
}

uint64_t ct_note_get(const ct_notes *notes, ct_note note)
{
    return number_in_note(atomic_load(&notes->words[note])) * step_of_note(note);
}

void ct_note_set(ct_notes *notes, ct_note note, uint64_t value)
{
    atomic_store(&notes->words[note], note_word_of(value / step_of_note(note)));
}

uint64_t ct_note_add(ct_notes *notes, ct_note note, uint64_t more)
{
    uint_least64_t word = atomic_load(&notes->words[note]);
    while (!atomic_compare_exchange_weak(&notes->words[note], &word,
                                         note_word_of(number_in_note(word) + more))) {
    }
    return number_in_note(word) + more;
}

bool ct_has_notes(const uint8_t *header, size_t size)
{
    uint8_t head[CT_JOURNAL_BLOCK_HEAD_SIZE];
    ct_put_notes_head(head);
    return size >= CT_JOURNAL_NOTES_END &&
           memcmp(header + CT_JOURNAL_HEADER_SIZE, head, sizeof head) == 0;
}

bool ct_notes_read(ct_notes *notes, const uint8_t *header, size_t size)
{
    bool is_there = ct_has_notes(header, size);
    bool is_valid = true;
    for (size_t i = 0; i < CT_NOTE_COUNT; i++) {
        uint64_t word = 0;
        if (is_there) {
            memcpy(&word, header + CT_JOURNAL_NOTES_AT + i * sizeof word, sizeof word);
        }
        atomic_store(&notes->words[i], word);
        is_valid &= word == note_word_of(number_in_note(word));
    }
    return is_valid;
}

ct_notes *ct_notes_in(uint8_t *header)
{
    return (ct_notes *)(void *)(header + CT_JOURNAL_NOTES_AT);
}

ct_notes *ct_notes_map(const char *path)
{
    int descriptor = ct_file_open(path, O_RDWR, 0);
    if (descriptor < 0) {
        return NULL;
    }
    uint8_t header[CT_JOURNAL_NOTES_END];
    bool is_there = ct_file_read_at(descriptor, header, sizeof header, 0) &&
                    ct_has_notes(header, sizeof header);
    uint8_t *mapped = is_there ? ct_os_map_shared(descriptor, sizeof header, 0) : NULL;
    ct_os_release(descriptor);
    return mapped ? ct_notes_in(mapped) : NULL;
}

void ct_notes_unmap(ct_notes *notes)
{
    if (notes) {
        ct_os_unmap((uint8_t *)notes - CT_JOURNAL_NOTES_AT, CT_JOURNAL_NOTES_END);
    }
}

bool ct_notes_explain(const ct_notes *notes, ct_note note, ct_error *reason)
{
    uint64_t count = ct_note_get(notes, note);
    uint64_t cause = ct_note_get(notes, CT_NOTE_CAUSE);
    uint64_t ring_size = ct_note_get(notes, CT_NOTE_RING_SIZE);
    ct_error why = {.message = "recording failed"};
    if (note == CT_NOTE_STOPPED && ring_size > 0) {
        snprintf(why.message, sizeof why.message,
                 "the flight recorder has too few blocks, and needs a --keep-last of %" PRIu64 "K",
                 ring_size / 1024);
    } else if (cause > 0 && cause <= INT16_MAX) {
        ct_fail_system(&why, (int)cause, "write the journal");
    }
    if (note == CT_NOTE_STOPPED) {
        ct_fail(reason, CT_ERR_TRUNCATED, 0, "the recording of %" PRIu64 " %s was cut short: %s",
                count, count == 1 ? "thread" : "threads", why.message);
    } else {
        ct_fail(reason, CT_ERR_TRUNCATED, 0, "%" PRIu64 " %s missing: %s", count,
                count == 1 ? "process is" : "processes are", why.message);
    }
    return count > 0;
}
