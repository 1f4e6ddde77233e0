/* Loading any bytes as a journal. Chance never passes a checksum, so each input is also tried as
 * the events of blocks that do. */
#include "core/base/hash.h"
#include "core/record/journal/layout.h"
#include "fuzz/fuzz.h"
#include "support/packing.h"
#include "support/places.h"
#include "support/shell.h"

#include <stdlib.h>

enum {
    BLOCK_COUNT = 4,
    PAGE_SIZE = 4096
};

typedef struct hasher {
    ct_batch_sink sink;
    uint64_t hash;
} hasher;

static ct_status hash_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)error;
    uint64_t *hash = &((hasher *)sink)->hash;
    for (size_t i = 0; i < batch->count; i++) {
        const ct_call *call = &batch->calls[i];
        const uint64_t fields[] = {call->start, call->duration, call->id, call->name, call->depth};
        *hash = ct_hash_string((ct_string){(const char *)fields, sizeof fields}, *hash + 1);
        *hash =
            ct_hash_string((ct_string){(const char *)call->args, ct_args_size(call->args)}, *hash);
    }
    return CT_OK;
}

static void check_batches(const uint8_t *data, size_t size, const ct_tree *tree)
{
    hasher replayed = {{hash_calls}, 0};
    hasher walked = replayed;
    piece_reading how = {{.max_memory = FUZZ_MAX_MEMORY}, 1 + size % 1000, .sink = &replayed.sink};
    if (read_pieces(NULL, (ct_string){(const char *)data, size}, &how, NULL) == CT_OK && tree) {
        ct_thread_source source = ct_source_of_tree(tree);
        ct_reading all = ct_reading_of_all(&source, (ct_scan_options){0});
        source.read(&source, &all, &walked.sink, NULL);
        fuzz_require(replayed.hash == walked.hash,
                     "a journal's batches have the calls of its tree");
    }
}

static void check_load(const uint8_t *data, size_t size, bool has_header)
{
    fuzz_result result = fuzz_load(data, size, (ct_load_options){.salvage = true});
    fuzz_require(!has_header || result.status == CT_OK || result.status == CT_ERR_LIMIT,
                 "salvage drops damage past the header");
    fuzz_require(!has_header || !result.tree || ct_verify(result.tree, NULL, NULL) == CT_OK,
                 "a journal gives a tree whose links hold");
    check_batches(data, size, has_header ? result.tree : NULL);
    ct_tree_free(result.tree);
}

static uint8_t *put_block(uint8_t *at, uint8_t choice, const uint8_t *events, uint32_t size)
{
    ct_stream_id stream = {choice % 4 == 0 ? CT_STREAM_SHARED : CT_STREAM_THREAD,
                           {choice % 2, 0, 0}};
    uint32_t sequence = choice / 4 % 4;
    ct_put_block_head(at, CT_JOURNAL_BLOCK_HEAD_SIZE + size, stream, sequence);
    uint64_t check = ct_check_words(ct_check_head(at, sequence), events, size);
    ct_put_u64(at + CT_BLOCK_COMMIT_AT, ct_pair_word(size, ct_check_of(check)));
    return ct_put_bytes(at + CT_JOURNAL_BLOCK_HEAD_SIZE, events, size);
}

/* The first word gives each block's stream, number and size. */
static void check_as_events(const uint8_t *data, size_t size)
{
    uint8_t *journal =
        calloc(CT_JOURNAL_HEADER_SIZE + BLOCK_COUNT * CT_JOURNAL_BLOCK_HEAD_SIZE + size, 1);
    if (!journal) {
        fuzz_fail("there is memory for the input");
    }
    ct_put_u32(ct_put_bytes(journal, CT_JOURNAL_MAGIC, CT_JOURNAL_VERSION_AT), CT_JOURNAL_VERSION);
    ct_put_u64(journal + CT_JOURNAL_LENGTH_AT, size);
    ct_put_u64(journal + CT_JOURNAL_STRING_COUNT_AT, data[0]);
    uint8_t *at = journal + CT_JOURNAL_HEADER_SIZE;
    size_t used = CT_WORD_SIZE;
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        size_t share = ct_size_min(data[2 * i + 1], (size - used) / CT_WORD_SIZE) * CT_WORD_SIZE;
        at = put_block(at, data[2 * i], data + used, (uint32_t)share);
        used += share;
    }
    check_load(journal, (size_t)(at - journal), true);
    free(journal);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    check_load(data, size, false);
    if (size >= CT_WORD_SIZE) {
        check_as_events(data, size);
    }
}

/* The first slots of a ring, and the events of one, which begin with a context. */
static void add_ring_seeds(void)
{
    output_of("gzip -d <%s >ring.ctj", fixture_path("journal/version-2-ring.ctj.gz"));
    ct_string ring = read_file("ring.ctj");
    fuzz_add_seed((ct_string){ring.data, 4 * PAGE_SIZE});
    char *events = memset(scratch_memory(PAGE_SIZE), 0, PAGE_SIZE);
    memcpy(events + CT_WORD_SIZE, ring.data + 2 * PAGE_SIZE + CT_JOURNAL_BLOCK_HEAD_SIZE, 512);
    events[0] = 9;
    events[1] = 512 / CT_WORD_SIZE;
    fuzz_add_seed((ct_string){events, CT_WORD_SIZE + 512});
}

/* The others are the golden journal without its padding, and its events alone. */
void fuzz_seeds(void)
{
    ct_string golden = read_file(fixture_path("journal/version-2.ctj"));
    uint8_t *journal = memcpy(scratch_memory(golden.size), golden.data, CT_JOURNAL_HEADER_SIZE);
    uint8_t *events = memset(scratch_memory(golden.size), 0, CT_WORD_SIZE);
    uint8_t *journal_end = journal + CT_JOURNAL_HEADER_SIZE;
    uint8_t *events_end = events + CT_WORD_SIZE;
    for (uint8_t i = 0; i < 2; i++) {
        const uint8_t *block = (const uint8_t *)golden.data + PAGE_SIZE * (i + 1);
        uint32_t size = ct_get_u32(block + CT_BLOCK_COMMIT_AT);
        journal_end = put_block(journal_end, i, block + CT_JOURNAL_BLOCK_HEAD_SIZE, size);
        events_end = ct_put_bytes(events_end, block + CT_JOURNAL_BLOCK_HEAD_SIZE, size);
        events[2 * i] = i;
        events[2 * i + 1] = (uint8_t)(size / CT_WORD_SIZE);
    }
    add_ring_seeds();
    fuzz_add_seed((ct_string){(const char *)journal, (size_t)(journal_end - journal)});
    fuzz_add_seed((ct_string){(const char *)events, (size_t)(events_end - events)});
}
