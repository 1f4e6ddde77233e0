#include "core/record/journal/ring.h"

#include "core/base/error.h"

/* A slot's turn is 0 until it is first used, and then the moment at which it was given back. */
#define HELD UINT64_MAX

enum {
    SPARE_SLOTS = 4 /* for threads to move on to, and for further names */
};

static uint8_t *slot_at(const ct_journal *journal, size_t slot)
{
    return journal->header + (slot + 1) * journal->slot_size;
}

/* Gives the turn of the slot that it took, or HELD if there was none to take. */
static uint64_t take_oldest(ct_journal *journal, size_t *slot)
{
    uint_least64_t oldest;
    do {
        oldest = HELD;
        for (size_t i = 0; i < journal->slot_count; i++) {
            uint64_t turn = atomic_load_explicit(&journal->turns[i], memory_order_relaxed);
            if (turn < oldest) {
                oldest = turn;
                *slot = i;
            }
        }
    } while (oldest != HELD &&
             !atomic_compare_exchange_strong(&journal->turns[*slot], &oldest, HELD));
    return oldest;
}

/* A stream that moves on holds two slots for a moment. Only that is worth waiting for. */
static uint64_t await_slot(ct_journal *journal, size_t *slot)
{
    for (unsigned naps = 0; naps < CT_PATIENCE / 10; naps++) {
        uint64_t given = atomic_load(&journal->last_turn);
        atomic_fetch_add(&journal->moving, 1);
        uint64_t turn = take_oldest(journal, slot);
        if (turn != HELD) {
            return turn;
        }
        if (atomic_fetch_sub(&journal->moving, 1) == 1 &&
            atomic_load(&journal->last_turn) == given) {
            break;
        }
        ct_nap();
    }
    return HELD;
}

/* The trailer tells a reader that found the slot half changed, or a kill left it so, that this is
 * no damage. */
static void begin_block(ct_journal *journal, uint8_t *block, const uint8_t *head)
{
    uint8_t *trailer = block + journal->slot_size - CT_WORD_SIZE;
    ct_store_mapped(trailer, CT_SLOT_CHANGING);
    ct_store_mapped(block + CT_BLOCK_COMMIT_AT, 0);
    for (size_t at = 0; at < CT_BLOCK_COMMIT_AT; at += CT_WORD_SIZE) {
        ct_store_mapped(block + at, ct_get_u64(head + at));
    }
    ct_store_mapped(trailer, ct_slot_trailer(ct_journal_count(journal, CT_JOURNAL_SERIAL_AT)));
}

ct_status ct_ring_take(ct_journal *journal, const uint8_t *head, uint8_t **block, ct_error *error)
{
    ct_lock_await(&journal->copying, CT_PATIENCE);
    size_t slot = 0;
    uint64_t turn = await_slot(journal, &slot);
    if (turn == HELD) {
        size_t wanted = journal->slot_count + atomic_fetch_add(&journal->refused, 1) + 1;
        ct_note_set(ct_notes_in(journal->header), CT_NOTE_RING_SIZE,
                    ct_journal_budget_for(journal, wanted + SPARE_SLOTS));
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "the flight recorder's %zu blocks are all in use, as each thread holds one "
                       "until ct_end_thread(); raise keep_last",
                       journal->slot_count);
    }
    *block = slot_at(journal, slot);
    begin_block(journal, *block, head);
    if (turn == 0) {
        ct_journal_count(journal, CT_JOURNAL_BLOCK_COUNT_AT);
    }
    return CT_OK;
}

void ct_ring_give(ct_journal *journal, const uint8_t *block)
{
    size_t slot = (size_t)(block - slot_at(journal, 0)) / journal->slot_size;
    atomic_store(&journal->turns[slot], atomic_fetch_add(&journal->last_turn, 1) + 1);
}

void ct_ring_settle(ct_journal *journal)
{
    atomic_fetch_sub(&journal->moving, 1);
}
