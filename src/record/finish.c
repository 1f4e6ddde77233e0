/* Turning a builder's recording into a tree. The tree takes the sections over only once nothing
 * can fail, so a failed attempt can be made again. */
#include "base/error.h"
#include "format/head.h"
#include "format/parse.h"
#include "format/process.h"
#include "record/calls.h"

#include <stdlib.h>

typedef struct finisher {
    ct_builder *builder;
    ct_buffer used;     /* of ct_recorder *: those that have nodes, by key */
    ct_buffer sections; /* of ct_range */
    ct_buffer metadata;
    ct_buffer head;
    ct_tree *tree;
} finisher;

static size_t used_count(const finisher *work)
{
    return work->used.size / sizeof(void *);
}

static int compare_recorders(const void *a, const void *b)
{
    const ct_recorder *const *first = a;
    const ct_recorder *const *second = b;
    return ct_thread_key_compare((*first)->key, (*second)->key);
}

static bool list_used_recorders(finisher *work)
{
    ct_recorder **all = ct_buffer_items(&work->builder->recorders);
    if (!ct_buffer_reserve(&work->used, work->builder->recorders.size)) {
        return false;
    }
    for (size_t i = 0; i < ct_builder_recorder_count(work->builder); i++) {
        if (all[i]->node_count > 0) {
            ct_buffer_append(&work->used, &all[i], sizeof(void *));
        }
    }
    qsort(work->used.data, used_count(work), sizeof(void *), compare_recorders);
    return true;
}

static uint64_t latest_time(const finisher *work)
{
    ct_recorder **used = ct_buffer_items(&work->used);
    uint64_t latest = 0;
    for (size_t i = 0; i < used_count(work); i++) {
        const ct_kept_span *spans = ct_buffer_items(&used[i]->spans.list);
        for (size_t span = 0; span < ct_span_count(&used[i]->spans); span++) {
            ct_recorder_advance(used[i], spans[span].end);
        }
        latest = used[i]->latest_time > latest ? used[i]->latest_time : latest;
    }
    return latest;
}

static ct_ids list_in(const ct_buffer *encoded)
{
    return (ct_ids){encoded->size / CT_ID_SIZE, encoded->data};
}

/* Writes the head and the lists around the records. The lists go into the buffer's spare room and
 * leave its size alone, so that recording can go on if finishing fails. */
static bool complete_section(ct_recorder *recorder, ct_range *section)
{
    bool is_counted = recorder->way != CT_RECORDING_NODES;
    ct_ids roots = list_in(&recorder->nest.ids);
    ct_ids sequence = list_in(&recorder->sequence);
    ct_buffer *bytes = &recorder->nest.section;
    uint64_t size = bytes->size + ct_id_list_size(roots.count) +
                    ct_id_list_size(is_counted ? recorder->node_count : sequence.count);
    if (!ct_buffer_set_capacity(bytes, ct_size_from_u64(size))) {
        return false;
    }
    ct_put_section_head(bytes->data, recorder->key, recorder->node_count);
    uint8_t *at = ct_put_id_list(bytes->data + bytes->size, roots);
    if (is_counted) {
        ct_put_counting_list(at, recorder->node_count);
    } else {
        ct_put_id_list(at, sequence);
    }
    *section = (ct_range){bytes->data, bytes->capacity};
    return true;
}

/* Spans and stacks are freed as soon as they are nested, so only one thread is ever held twice. */
static bool nest_kept_nodes(ct_recorder *recorder)
{
    bool is_nested = true;
    if (recorder->stacks) {
        is_nested = ct_stacks_nest(recorder->stacks, &recorder->nest);
    } else if (recorder->spans.list.size > 0) {
        is_nested = ct_spans_nest(&recorder->spans, &recorder->nest);
    } else {
        return true;
    }
    if (!is_nested) {
        ct_nest_clear(&recorder->nest);
        return false;
    }
    ct_spans_free(&recorder->spans);
    ct_stacks_free(recorder->stacks);
    recorder->stacks = NULL;
    recorder->accepts = CT_RECORDING_NOTHING;
    recorder->is_stopped = true;
    return true;
}

static bool complete_threads(finisher *work, uint64_t end_time)
{
    ct_recorder **used = ct_buffer_items(&work->used);
    ct_range *sections = ct_buffer_push(&work->sections, used_count(work) * sizeof *sections);
    if (!sections ||
        !ct_write_metadata_group(&work->metadata, CT_TREE_OWNER, &work->builder->metadata)) {
        return false;
    }
    for (size_t i = 0; i < used_count(work); i++) {
        if (!nest_kept_nodes(used[i]) || !ct_close_unfinished(used[i], end_time) ||
            !complete_section(used[i], &sections[i]) ||
            !ct_write_metadata_group(&work->metadata, (uint32_t)i + 1, &used[i]->metadata)) {
            return false;
        }
    }
    return true;
}

static ct_status make_tree(finisher *work, uint64_t end_time, ct_error *error)
{
    ct_builder *builder = work->builder;
    if (!list_used_recorders(work) ||
        !complete_threads(work, end_time != 0 ? end_time : latest_time(work))) {
        return ct_heap_fail(&builder->heap, error);
    }
    ct_string metadata = {(const char *)work->metadata.data, work->metadata.size};
    ct_status status =
        ct_write_head(&work->head, &builder->strings, metadata, (uint32_t)used_count(work), error);
    if (status == CT_OK) {
        status = ct_tree_new(&builder->heap.allocator, SIZE_MAX, &work->tree, error);
    }
    if (status != CT_OK) {
        return status;
    }
    if (!ct_tree_expect_blocks(work->tree, used_count(work) + 1)) {
        return ct_heap_fail(&work->tree->heap, error);
    }
    ct_range head = {work->head.data, work->head.size};
    return ct_tree_parse_pieces(work->tree, head, ct_buffer_items(&work->sections), error);
}

static ct_tree *hand_over(finisher *work)
{
    ct_builder *builder = work->builder;
    ct_tree *tree = work->tree;
    work->tree = NULL;
    ct_tree_own(tree, &work->head);
    ct_recorder **all = ct_buffer_items(&builder->recorders);
    for (size_t i = 0; i < ct_builder_recorder_count(builder); i++) {
        if (all[i]->node_count > 0) {
            ct_tree_own(tree, &all[i]->nest.section);
        }
        ct_recorder_retire(all[i]);
    }
    ct_string_table_free(&builder->strings);
    builder->is_finished = true;
    return tree;
}

static ct_status finish(ct_builder *builder, uint64_t end_time, ct_tree **tree, ct_error *error)
{
    ct_heap *heap = &builder->heap;
    finisher work = {
        .builder = builder,
        .used.heap = heap,
        .sections.heap = heap,
        .metadata.heap = heap,
        .head.heap = heap,
    };
    /* A recording that stopped at the limit could otherwise never be saved. */
    heap->limit = SIZE_MAX;

    ct_status status = make_tree(&work, end_time, error);
    if (status == CT_OK) {
        *tree = hand_over(&work);
    }
    ct_tree_free(work.tree);
    ct_buffer_free(&work.head);
    ct_buffer_free(&work.metadata);
    ct_buffer_free(&work.sections);
    ct_buffer_free(&work.used);
    return status;
}

static void describe_stacks(ct_builder *builder)
{
    ct_recorder **all = ct_buffer_items(&builder->recorders);
    for (size_t i = 0; i < ct_builder_recorder_count(builder); i++) {
        if (all[i]->way == CT_RECORDING_STACKS && !builder->has_kind) {
            ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("profile")));
        }
        if (all[i]->way == CT_RECORDING_STACKS && !builder->has_unit) {
            ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("samples")));
        }
    }
}

ct_status ct_builder_finish(ct_builder *builder, uint64_t end_time, ct_tree **tree, ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if (!builder || !tree) {
        return ct_fail_null(error, "ct_builder_finish", "a builder and a place for the tree");
    }
    if (builder->is_finished) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder has finished already");
    }
    describe_stacks(builder);
    ct_status status = ct_builder_status(builder, error);
    if (status != CT_OK) {
        ct_error_clear(&builder->error);
        return status;
    }
    return finish(builder, end_time, tree, error);
}
