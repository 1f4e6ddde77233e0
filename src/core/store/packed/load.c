/* Makes one tree of a packed file, or of the frames before a cut. */
#include "core/store/packed/packed.h"

#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/store/merge/plan.h"
#include "core/store/packed/reading.h"
#include "core/store/store.h"

#include <inttypes.h>

enum {
    MOST_WORKER_MEMORY = 32 << 20 /* for any block that we have written */
};

typedef struct loader {
    const ct_load_options *options; /* with the default limit filled in */
    ct_contents contents;
    ct_error cut;  /* where the file ends, if it is being salvaged */
    ct_error loss; /* what that does to the last part */
} loader;

/* ---- One part -------------------------------------------------------------------------------- */

typedef struct part_image {
    const ct_contents *contents;
    const ct_packed_frame *frames;
    uint8_t *plain;
} part_image;

static ct_status unpack_in_place(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    const part_image *image = context;
    const ct_packed_frame *frame = &image->frames[task];
    uint8_t *place = image->plain + (frame->plain_offset - image->frames->plain_offset);
    return ct_unpack_frame(image->contents, frame, (ct_wanted_keys){0}, &place, error);
}

static bool is_whole(const loader *work, ct_packed_frames part)
{
    bool has_ended = part.first != part.end && part.end[-1].kind == CT_FRAME_THREADS;
    return has_ended || work->cut.status == CT_OK;
}

static void note_loss(void *loss, const ct_error *problem)
{
    *(ct_error *)loss = *problem;
}

/* The caller frees `*tree`, also after a failure. */
static ct_status load_part(loader *work, ct_packed_frames part, unsigned threads, ct_tree **tree,
                           ct_error *error)
{
    ct_status status =
        ct_tree_new(work->options->allocator, work->options->max_memory, tree, error);
    if (status != CT_OK) {
        return status;
    }
    /* Version 1 leaves out the header. */
    size_t size = ct_size_from_u64(ct_plain_size_of(part));
    size_t implied = work->contents.version == 1 ? CT_HEADER_SIZE : 0;
    implied = size == 0 && work->contents.version > 1 ? sizeof ct_empty_file : implied;

    ct_buffer image = {.heap = &(*tree)->heap};
    if (!ct_buffer_set_capacity(&image, ct_size_add(implied, size))) {
        return ct_heap_fail(image.heap, error);
    }
    image.size = image.capacity;
    part_image blocks = {&work->contents, part.first,
                         ct_put_bytes(image.data, ct_empty_file, implied)};
    size_t count = part.first ? (size_t)(part.end - part.first) : 0;
    status = ct_run_tasks(&(ct_tasks){count, threads, unpack_in_place, NULL, &blocks}, error);
    if (status != CT_OK) {
        ct_buffer_free(&image);
        return status;
    }
    ct_load_options options = {.salvage = !is_whole(work, part)};
    options.warnings = (ct_listener){note_loss, &work->loss};
    return ct_blame_packed(error, ct_tree_adopt_image(*tree, &image, &options, error));
}

/* ---- Several parts --------------------------------------------------------------------------- */

typedef struct planned_part {
    ct_packed_frames frames;
    uint32_t string_count;
} planned_part;

typedef struct merger {
    loader *work;
    ct_buffer parts; /* of planned_part */
    ct_plan plan;
    ct_buffer file;
    unsigned threads_a_part;
} merger;

static ct_status plan_part(merger *merge, ct_packed_frames part, ct_error *error)
{
    loader *work = merge->work;
    ct_tree *head = NULL;
    bool is_cut = !is_whole(work, part);
    ct_status status = is_cut ? load_part(work, part, work->options->threads, &head, error)
                              : ct_unpack_head(&work->contents, part, &head, error);

    /* A part that is cut before its threads may also have lost its unit. */
    if (status == CT_OK && (!is_cut || head->thread_count > 0)) {
        planned_part planned = {part, head->string_count};
        status = ct_buffer_append(&merge->parts, &planned, sizeof planned)
                     ? ct_plan_add(&merge->plan, head, NULL, error)
                     : ct_heap_fail(merge->parts.heap, error);
    }
    ct_tree_free(head);
    return status;
}

static ct_status copy_thread(const merger *merge, const ct_tree *tree, size_t index,
                             ct_error *error)
{
    const ct_place *place = ct_place_at(&merge->plan, index);
    const ct_thread *thread = ct_tree_thread(tree, place->thread);
    if (!thread || thread->section.size != place->size || thread->node_count != place->node_count ||
        ct_thread_key_compare(thread->key, merge->plan.threads[index].key) != 0) {
        return ct_fail_unlisted(error);
    }
    ct_patcher patcher = ct_patcher_for(&merge->plan, index);
    uint8_t *copy = merge->file.data + place->offset;
    memcpy(copy, thread->section.data, thread->section.size);
    ct_patch_section(&patcher, copy);
    return patcher.is_too_large ? ct_fail_conversion(&merge->plan, place->input, error) : CT_OK;
}

static ct_status copy_part(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    const merger *merge = context;
    const planned_part *parts = ct_buffer_items(&merge->parts);
    const ct_plan_input *input = &merge->plan.inputs[task];
    ct_tree *tree = NULL;
    ct_status status =
        load_part(merge->work, parts[task].frames, merge->threads_a_part, &tree, error);
    if (status == CT_OK && tree->string_count != parts[task].string_count) {
        status = ct_fail(error, CT_ERR_CORRUPT, 0, "a node names the metadata of its part");
    }
    for (size_t i = 0; i < input->place_count && status == CT_OK; i++) {
        status = copy_thread(merge, tree, input->first_place + i, error);
    }
    ct_tree_free(tree);
    return status;
}

static ct_status plan_parts(merger *merge, ct_error *error)
{
    const ct_contents *contents = &merge->work->contents;
    ct_status status = CT_OK;
    for (ct_packed_frames rest = ct_all_frames(contents);
         rest.first != rest.end && status == CT_OK;) {
        status = plan_part(merge, ct_take_part(&rest), error);
    }
    return status == CT_OK ? ct_plan_decide(&merge->plan, &merge->file, error) : status;
}

static ct_status copy_parts(merger *merge, ct_tree *tree, ct_error *error)
{
    if (!ct_buffer_set_capacity(&merge->file, ct_size_from_u64(merge->plan.file_size))) {
        return ct_heap_fail(&tree->heap, error);
    }
    merge->file.size = merge->file.capacity;
    unsigned threads = merge->work->options->threads;
    ct_tasks tasks = {merge->plan.input_count, threads, copy_part, NULL, merge};
    merge->threads_a_part = threads / ct_worker_count(&tasks);
    ct_status status = ct_run_tasks(&tasks, error);
    return status == CT_OK ? ct_tree_adopt_image(tree, &merge->file, &(ct_load_options){0}, error)
                           : status;
}

/* The heads alone decide where each thread goes, so only a part for each thread is held twice. */
static ct_status load_merge(loader *work, ct_tree **tree, ct_error *error)
{
    ct_status status =
        ct_tree_new(work->options->allocator, work->options->max_memory, tree, error);
    if (status != CT_OK) {
        return status;
    }
    merger merge = {work, .parts.heap = work->contents.heap, .file.heap = &(*tree)->heap};
    ct_plan_init(&merge.plan, work->contents.heap);
    status = plan_parts(&merge, error);
    if (status == CT_OK) {
        status = copy_parts(&merge, *tree, error);
    }
    if (status == CT_OK) {
        ct_plan_warn(&merge.plan, false, &work->options->warnings);
    }
    ct_plan_free(&merge.plan);
    ct_buffer_free(&merge.parts);
    ct_buffer_free(&merge.file);
    return status == CT_ERR_ARGUMENT ? ct_blame_packed(error, status) : status;
}

/* ---- The file -------------------------------------------------------------------------------- */

static ct_status check_size(const loader *work, uint64_t plain_size, ct_error *error)
{
    size_t limit = work->options->max_memory;
    if (plain_size <= limit) {
        return CT_OK;
    }
    return ct_fail(error, CT_ERR_LIMIT, 0,
                   "the file unpacks to %" PRIu64
                   " bytes, past the limit of %zu bytes (max_memory)",
                   plain_size, limit);
}

/* The loss is in the plain bytes and threads of one part, which mean little on their own. */
static void warn_of_cut(const loader *work, bool has_several_parts)
{
    const char *link = "unpacked, ";
    if (work->loss.status == CT_OK) {
        link = "all that comes before it is kept";
    } else if (has_several_parts) {
        link = "earlier parts are kept and any later ones lost; in this part alone, unpacked, ";
    }
    ct_warn(&work->options->warnings, CT_ERR_TRUNCATED, work->cut.offset, "%s; %s%s",
            work->cut.message, link, work->loss.message);
}

static ct_status load_file(loader *work, ct_tree **tree, ct_error *error)
{
    const ct_load_options *options = work->options;
    ct_error fault;
    ct_status status = ct_list_frames(&work->contents, &fault);
    if (status == CT_ERR_TRUNCATED && options->salvage) {
        work->cut = fault;
    } else if (status != CT_OK) {
        return ct_fail_like(error, &fault);
    }
    ct_packed_frames rest = ct_all_frames(&work->contents);
    status = check_size(work, ct_plain_size_of(rest), error);
    if (status != CT_OK) {
        return status;
    }
    ct_packed_frames first = ct_take_part(&rest);
    bool has_several_parts = rest.first != rest.end;
    status = has_several_parts ? load_merge(work, tree, error)
                               : load_part(work, first, options->threads, tree, error);
    if (status == CT_OK && work->cut.status != CT_OK) {
        warn_of_cut(work, has_several_parts);
    }
    return status;
}

ct_status ct_load_packed(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                         ct_error *error)
{
    /* What unpacking takes is no part of the tree's memory. Only a pipe's copy could be large. */
    ct_heap scratch;
    ct_heap_init(&scratch, options->allocator, options->max_memory);
    ct_load_options settled = *options;
    settled.max_memory = scratch.limit;
    size_t allowance = ct_size_multiply(ct_size_max(options->threads, 1), MOST_WORKER_MEMORY);
    scratch.limit = ct_size_add(scratch.limit, allowance);
    loader work = {&settled, .contents.heap = &scratch};
    ct_status status = ct_contents_open(&work.contents, input, error);
    if (status == CT_OK) {
        status = load_file(&work, tree, error);
    }
    if (status == CT_OK && input->count && work.contents.unseen_size > 0) {
        status = input->count(input->context, work.contents.unseen_size, error);
    }
    ct_contents_close(&work.contents);
    return status;
}
