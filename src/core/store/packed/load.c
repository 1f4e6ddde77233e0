/* Makes one tree of a packed file, or under salvage of the frames before a cut.
 *
 * A file of one part unpacks to one plain file, whose blocks are decoded in parallel, each straight
 * to its place. A file of several parts stands for their merge. That is planned from the parts'
 * heads alone, which give each thread's key and size. Each part is then unpacked, and its threads
 * are copied to their places. So beside the result, each worker holds only one part.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - To *patch* a thread is to rewrite its key, its string ids and its times for the merged
 *     file.
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - An *image* is the bytes of a plain file in one block of memory. */
#include "core/store/packed/packed.h"

#include "core/base/sum.h"
#include "core/base/workers.h"
#include "core/format/parse.h"
#include "core/format/piece.h"
#include "core/store/merge/plan.h"
#include "core/store/packed/reading.h"
#include "core/store/store.h"

#include <inttypes.h>

enum {
    MOST_UNPACKING_MEMORY = 32 << 20 /* for each worker, and any block that we have written */
};

/* The magic and version 2. The rest is zeros, which makes no strings and no threads. */
const uint8_t ct_empty_file[CT_EMPTY_FILE_SIZE] = CT_MAGIC "\2";

ct_status ct_blame_packed(ct_error *error, ct_status status)
{
    if (status == CT_OK || status == CT_ERR_MEMORY || status == CT_ERR_LIMIT) {
        return status;
    }
    ct_error fault = error ? *error : (ct_error){0};
    return ct_fail(error, status == CT_ERR_VERSION ? status : CT_ERR_CORRUPT, 0,
                   "the packed file holds no valid tree: unpacked, %s", fault.message);
}

ct_status ct_fail_unlisted(ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, 0,
                   "the threads of the packed file are not those that it lists");
}

/* ---- The head of a part ---------------------------------------------------------------------- */

static ct_status fail_thread_list(ct_packed_frames part, ct_error *error)
{
    return ct_fail_frame(error, part.end - 1, "it does not list the threads of its part");
}

static ct_status unpack_head_blocks(const ct_contents *contents, ct_packed_frames part,
                                    ct_tree *head, ct_error *error)
{
    const ct_packed_frame *list = part.end - 1;
    /* The head's blocks come first in a part, so counting them finds their end. */
    ct_packed_frames blocks = {part.first, part.first};
    uint64_t thread_count = 0;
    for (const ct_packed_frame *frame = part.first; frame != list; frame++) {
        blocks.end += frame->kind == CT_FRAME_HEAD;
        thread_count += frame->kind == CT_FRAME_NODES ? frame->thread_count : 0;
    }
    if (!ct_tree_expect_blocks(head, 1)) {
        return ct_heap_fail(&head->heap, error);
    }
    ct_buffer plain = {.heap = &head->heap};
    ct_status status = ct_unpack_frames(contents, blocks, (ct_wanted_keys){0}, &plain, error);
    ct_range bytes = {plain.data, plain.size};
    ct_tree_own(head, &plain);
    if (status != CT_OK) {
        return status;
    }
    /* The head ends with its count of threads. The size of their list bounds their memory. */
    if (bytes.size < CT_COUNT_SIZE ||
        ct_get_u32(bytes.data + bytes.size - CT_COUNT_SIZE) != thread_count ||
        list->thread_count != thread_count || thread_count > list->streams[CT_CORE_STREAM].size) {
        return fail_thread_list(part, error);
    }
    status = ct_blame_packed(error, ct_tree_parse_head(head, bytes, error));
    return status == CT_OK && head->thread_count != thread_count ? fail_thread_list(part, error)
                                                                 : status;
}

/* Gives the head's threads their keys, counts and sizes from the part's list, where each key is a
 * difference from the one before. False unless the list has just those threads, and the sizes add
 * up to `plain_size`. */
static bool read_thread_list(ct_tree *head, ct_cursor list, uint64_t plain_size)
{
    ct_thread_key key = {0};
    head->file_size = head->head.size;
    for (size_t i = 0; i < head->thread_count && head->file_size <= plain_size; i++) {
        ct_thread *thread = &head->threads[i];
        key.pid += (uint32_t)ct_unzigzag(ct_cursor_varint(&list));
        key.tid += (uint32_t)ct_unzigzag(ct_cursor_varint(&list));
        key.host += (uint32_t)ct_unzigzag(ct_cursor_varint(&list));
        thread->key = key;
        thread->node_count = (uint32_t)ct_cursor_varint(&list);
        thread->section.size = ct_size_from_u64(ct_cursor_varint(&list));
        thread->file_offset = head->file_size;
        head->file_size = ct_saturating_add(head->file_size, thread->section.size);
    }
    return !list.is_cut && ct_cursor_left(&list) == 0 && head->file_size == plain_size;
}

ct_status ct_unpack_head(const ct_contents *contents, ct_packed_frames part, ct_tree **head,
                         ct_error *error)
{
    ct_buffer list = {.heap = contents->heap};
    ct_status status = ct_tree_new(&contents->heap->allocator, contents->heap->limit, head, error);
    status = status == CT_OK ? unpack_head_blocks(contents, part, *head, error) : status;
    status = status == CT_OK ? ct_unpack_table(contents, part.end - 1, &list, error) : status;
    if (status == CT_OK &&
        !read_thread_list(*head, ct_cursor_over(list.data, list.size), ct_plain_size_of(part))) {
        status = fail_thread_list(part, error);
    }
    ct_buffer_free(&list);
    return status;
}

/* ---- One part -------------------------------------------------------------------------------- */

typedef struct packed_loader {
    const ct_load_options *options; /* with the default limit filled in */
    ct_contents contents;
    ct_error cut;  /* where the file ends, if it is being salvaged */
    ct_error loss; /* what the cut does to the last part */
} packed_loader;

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

static bool is_whole_part(const packed_loader *work, ct_packed_frames part)
{
    bool has_ended = part.first != part.end && part.end[-1].kind == CT_FRAME_THREADS;
    return has_ended || work->cut.status == CT_OK;
}

static void note_salvage_loss(void *loss, const ct_error *problem)
{
    *(ct_error *)loss = *problem;
}

/* The caller frees `*tree`, also after a failure. */
static ct_status load_packed_part(packed_loader *work, ct_packed_frames part, unsigned threads,
                                  ct_tree **tree, ct_error *error)
{
    ct_status status =
        ct_tree_new(work->options->allocator, work->options->max_memory, tree, error);
    if (status != CT_OK) {
        return status;
    }
    /* `implied` counts the first bytes of the image that no block holds, and that are taken from
     * ct_empty_file. In version 1 that is the plain file's header. In a file of no parts it is
     * everything. */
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
    ct_load_options options = {.salvage = !is_whole_part(work, part)};
    options.warnings = (ct_listener){note_salvage_loss, &work->loss};
    return ct_blame_packed(error, ct_tree_adopt_image(*tree, &image, &options, error));
}

/* ---- Several parts --------------------------------------------------------------------------- */

typedef struct planned_part {
    ct_packed_frames frames;
    uint32_t string_count;
} planned_part;

typedef struct part_merger {
    packed_loader *work;
    CT_ARRAY(planned_part) parts;
    ct_plan plan;
    ct_buffer file;
    unsigned threads_a_part;
} part_merger;

static ct_status plan_packed_part(part_merger *merge, ct_packed_frames part, ct_error *error)
{
    packed_loader *work = merge->work;
    ct_tree *head = NULL;
    bool is_cut = !is_whole_part(work, part);
    ct_status status = is_cut ? load_packed_part(work, part, work->options->threads, &head, error)
                              : ct_unpack_head(&work->contents, part, &head, error);

    /* A part that is cut before its first thread is left out. It may have lost the metadata that
     * gives its unit, and adds nothing. */
    if (status == CT_OK && (!is_cut || head->thread_count > 0)) {
        status =
            CT_APPEND(work->contents.heap, &merge->parts, (planned_part){part, head->string_count})
                ? ct_plan_add(&merge->plan, head, NULL, error)
                : ct_heap_fail(work->contents.heap, error);
    }
    ct_tree_free(head);
    return status;
}

/* Copies the thread at one of the plan's places out of its part's tree, and fits it to the merge.
 */
static ct_status copy_packed_thread(const part_merger *merge, const ct_tree *tree, size_t index,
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

static ct_status copy_packed_part(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    const part_merger *merge = context;
    const planned_part *part = &merge->parts.items[task];
    const ct_plan_input *input = &merge->plan.inputs[task];
    ct_tree *tree = NULL;
    ct_status status =
        load_packed_part(merge->work, part->frames, merge->threads_a_part, &tree, error);
    if (status == CT_OK && tree->string_count != part->string_count) {
        status = ct_fail(error, CT_ERR_CORRUPT, 0, "a node names the metadata of its part");
    }
    for (size_t i = 0; i < input->place_count && status == CT_OK; i++) {
        status = copy_packed_thread(merge, tree, input->first_place + i, error);
    }
    ct_tree_free(tree);
    return status;
}

static ct_status plan_packed_parts(part_merger *merge, ct_error *error)
{
    const ct_contents *contents = &merge->work->contents;
    ct_status status = CT_OK;
    for (ct_packed_frames rest = ct_all_frames(contents);
         rest.first != rest.end && status == CT_OK;) {
        status = plan_packed_part(merge, ct_take_part(&rest), error);
    }
    return status == CT_OK ? ct_plan_decide(&merge->plan, &merge->file, error) : status;
}

static ct_status copy_packed_parts(part_merger *merge, ct_tree *tree, ct_error *error)
{
    if (!ct_buffer_set_capacity(&merge->file, ct_size_from_u64(merge->plan.file_size))) {
        return ct_heap_fail(&tree->heap, error);
    }
    merge->file.size = merge->file.capacity;
    unsigned threads = merge->work->options->threads;
    ct_tasks tasks = {merge->plan.input_count, threads, copy_packed_part, NULL, merge};
    merge->threads_a_part = threads / ct_worker_count(&tasks);
    ct_status status = ct_run_tasks(&tasks, error);
    return status == CT_OK ? ct_tree_adopt_image(tree, &merge->file, &(ct_load_options){0}, error)
                           : status;
}

static ct_status load_merged_parts(packed_loader *work, ct_tree **tree, ct_error *error)
{
    ct_status status =
        ct_tree_new(work->options->allocator, work->options->max_memory, tree, error);
    if (status != CT_OK) {
        return status;
    }
    part_merger merge = {work, .file.heap = &(*tree)->heap};
    ct_plan_init(&merge.plan, work->contents.heap);
    status = plan_packed_parts(&merge, error);
    if (status == CT_OK) {
        status = copy_packed_parts(&merge, *tree, error);
    }
    if (status == CT_OK) {
        ct_plan_warn(&merge.plan, false, &work->options->warnings);
    }
    ct_plan_free(&merge.plan);
    ct_array_free(&merge.parts);
    ct_buffer_free(&merge.file);
    /* The plan gives this status for units that cannot be merged. Here that is the file's fault. */
    return status == CT_ERR_ARGUMENT ? ct_blame_packed(error, status) : status;
}

/* ---- The file -------------------------------------------------------------------------------- */

/* The loss counts the plain bytes and threads of one part, so the message says what they are of. */
static void warn_of_packed_cut(const packed_loader *work, bool has_several_parts)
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

static ct_status load_packed_file(packed_loader *work, ct_tree **tree, ct_error *error)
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
    if (ct_plain_size_of(rest) > options->max_memory) {
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "the file unpacks to %" PRIu64
                       " bytes, past the limit of %zu bytes (max_memory)",
                       ct_plain_size_of(rest), options->max_memory);
    }
    ct_packed_frames first = ct_take_part(&rest);
    bool has_several_parts = rest.first != rest.end;
    status = has_several_parts ? load_merged_parts(work, tree, error)
                               : load_packed_part(work, first, options->threads, tree, error);
    if (status == CT_OK && work->cut.status != CT_OK) {
        warn_of_packed_cut(work, has_several_parts);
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
    size_t allowance = ct_size_multiply(ct_size_max(options->threads, 1), MOST_UNPACKING_MEMORY);
    scratch.limit = ct_size_add(scratch.limit, allowance);
    packed_loader work = {&settled, .contents.heap = &scratch};
    ct_status status = ct_contents_open(&work.contents, input, error);
    if (status == CT_OK) {
        status = load_packed_file(&work, tree, error);
    }
    /* What was read in place never passed through the input, whose progress must still reach 100%.
     */
    bool was_in_place = input->bytes || input->descriptor >= 0;
    if (status == CT_OK && input->count && was_in_place && input->size > input->size_read) {
        status = input->count(input->context, input->size - input->size_read, error);
    }
    ct_contents_close(&work.contents);
    return status;
}
