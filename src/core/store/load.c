/* ct_load() and ct_load_memory(). They open the input, which inflates it if it is gzipped. Its
 * first bytes then show its *container*: a plain DFTCGRP2 file, a packed file or a journal. Each
 * container has a loader of its own, and this file holds what is the same for all of them.
 *
 * Terms:
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *plain* file is uncompressed, a *packed* one (.ctz) is compressed, and a *journal* is
 *     the log of events that a program writes while it records.
 *   - An input's *head* is its first few bytes.
 *   - A *lack* is a note in a tree's metadata that something is missing from the tree. */
#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/lacks.h"
#include "core/record/journal/layout.h"
#include "core/store/journal.h"
#include "core/store/packed/packed.h"
#include "core/store/store.h"

typedef struct stored_container {
    const char *name;
    const char *magic; /* without any byte that gives a version */

    /* Makes `*tree`, which the caller frees after a failure. It reads the source to its end, since
     * only that proves gzip's checksum. */
    ct_status (*load)(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                      ct_error *error);
} stored_container;

/* The first loader also gets a file that matches no magic, and says what that file seems to be. */
static const stored_container stored_containers[] = {
    {"dftcgrp2", "DFTCGRP", ct_load_plain},
    {"packed", CT_PACKED_MAGIC, ct_load_packed},
    {"journal", CT_JOURNAL_MAGIC, ct_load_journal},
};

static const stored_container *find_container(ct_string head)
{
    for (size_t i = 0; i < CT_COUNT_OF(stored_containers) && head.size > 0; i++) {
        const char *magic = stored_containers[i].magic;
        if (memcmp(head.data, magic, ct_size_min(head.size, strlen(magic))) == 0) {
            return &stored_containers[i];
        }
    }
    return NULL;
}

const char *ct_container_name(ct_string head)
{
    const stored_container *found = find_container(head);
    return found ? found->name : NULL;
}

ct_status ct_mention_salvage(ct_error *error, ct_status status)
{
    if (status == CT_ERR_TRUNCATED && error && error->offset >= CT_HEADER_SIZE) {
        ct_error cut = *error;
        ct_fail(error, cut.status, cut.offset,
                "%s; the salvage option (--salvage) keeps what comes before the cut", cut.message);
    }
    return status;
}

/* Under salvage, gzip data that is cut short just ends, so the loader sees a cut file. If that
 * fails all the same, the cut in the gzip data is the better explanation. */
static ct_status load_container(ct_input *input, const ct_load_options *options, ct_tree **tree,
                                ct_error *error)
{
    const ct_error *cut = &input->damage;
    bool is_forgiven = options->salvage && cut->status == CT_ERR_TRUNCATED;
    if (input->head.size < CT_HEADER_SIZE && cut->status != CT_OK && !is_forgiven) {
        return ct_fail_like(error, cut);
    }
    /* The loader reads `input->source`. Under salvage, that is for now a wrapper that turns a cut
     * into a quiet end, and notes the cut in `input->damage`. `forgiving.strict` is the original
     * source. */
    ct_forgiving_source forgiving = ct_forgive(input->source, false, &input->damage);
    input->source = options->salvage ? &forgiving.source : forgiving.strict;
    const stored_container *found = find_container(input->head);
    ct_status status = (found ? found : stored_containers)->load(input, options, tree, error);
    input->source = forgiving.strict;

    if (cut->status != CT_OK && status == CT_OK) {
        ct_warn(&options->warnings, cut->status, cut->offset,
                "%s, so no checksum covers the last of what was read", cut->message);
    }
    return cut->status != CT_OK && status == CT_ERR_TRUNCATED ? ct_fail_like(error, cut) : status;
}

/* Passes warnings on to the caller's listener, and keeps the first that is about a loss. */
typedef struct loss_listener {
    ct_listener callers;
    ct_error first;
} loss_listener;

static void hear_loss(void *context, const ct_error *problem)
{
    loss_listener *loss = context;
    bool is_loss = problem->status == CT_ERR_TRUNCATED || problem->status == CT_ERR_CORRUPT;
    if (is_loss && loss->first.status == CT_OK) {
        loss->first = *problem;
    }
    if (loss->callers.report) {
        loss->callers.report(loss->callers.context, problem);
    }
}

/* Every container warns of what salvage leaves out. The tree's metadata gets the first such
 * warning, so that it stays known that the tree is not the whole run. */
static ct_status salvage_container(ct_input *input, ct_load_options options, ct_tree **tree,
                                   ct_error *error)
{
    loss_listener loss = {.callers = options.warnings};
    options.warnings = (ct_listener){hear_loss, &loss};
    ct_status status = load_container(input, &options, tree, error);
    if (status != CT_OK || loss.first.status == CT_OK) {
        return status;
    }
    return ct_tree_add_lack(*tree, CT_LACKS_SALVAGED, loss.first.message, error);
}

ct_status ct_load_input(ct_input *input, const ct_load_options *options, ct_tree **tree,
                        ct_error *error)
{
    *tree = NULL;
    ct_status status = options->salvage
                           ? salvage_container(input, *options, tree, error)
                           : ct_mention_salvage(error, load_container(input, options, tree, error));
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

/* From `path` or, if that is NULL, from `bytes`. */
static ct_status load_path_or_bytes(const char *path, ct_string bytes,
                                    const ct_load_options *options, ct_tree **tree, ct_error *error)
{
    *tree = NULL;
    ct_error_clear(error);
    ct_load_options chosen = options ? *options : (ct_load_options){0};

    /* Inflating takes a bounded amount of memory, which is no part of the tree's. */
    ct_heap scratch;
    ct_heap_init(&scratch, chosen.allocator, SIZE_MAX);
    ct_input input = {.heap = &scratch};
    uint8_t head[CT_HEADER_SIZE];
    ct_status status = ct_input_open(&input, path, bytes, head, sizeof head, error);
    status = status == CT_OK ? ct_load_input(&input, &chosen, tree, error) : status;
    ct_input_close(&input);
    return ct_error_name_path(error, status, path);
}

ct_status ct_load(const char *path, const ct_load_options *options, ct_tree **tree, ct_error *error)
{
    if (!path || !tree) {
        return ct_refuse_to_make_tree(tree, "ct_load", "a path and a place for the tree", error);
    }
    return load_path_or_bytes(path, ct_str(""), options, tree, error);
}

ct_status ct_load_memory(const void *bytes, size_t size, const ct_load_options *options,
                         ct_tree **tree, ct_error *error)
{
    if ((!bytes && size > 0) || !tree) {
        return ct_refuse_to_make_tree(tree, "ct_load_memory", "bytes and a place for the tree",
                                      error);
    }
    return load_path_or_bytes(NULL, (ct_string){bytes, size}, options, tree, error);
}
