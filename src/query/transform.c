/* ct_transform(): copying a tree node by node, as the caller's editor rules. The editor sees whole
 * nodes with their links, so this walks the tree and takes no batches. */
#include "core/base/error.h"
#include "core/base/sum.h"
#include "query/rebuild.h"
#include "query/sections.h"

#define OLD_TEXT UINT32_MAX

/* A node on the path being walked. It is recorded only once it is known to stay. */
typedef struct draft {
    const uint8_t *record;
    size_t depth;     /* in the old tree */
    ct_name name;     /* or OLD_TEXT */
    ct_name category; /* likewise */
    uint64_t start;
    uint64_t duration;
    uint64_t children_sum; /* of those recorded so far; saturates */
    bool has_new_self;     /* its duration or its children changed */
} draft;

typedef struct transformer {
    ct_rebuild rebuild;
    ct_editor editor;
    ct_name *names; /* for each old string, or OLD_TEXT until it is needed */
    ct_buffer drafts;
    size_t opened_count; /* the outermost drafts, which the recorder has open */
    bool is_profile;
    uint64_t roots_sum;
    bool has_changed;
    bool has_new_paths; /* so that two siblings may now have one name */
} transformer;

static size_t draft_count(const transformer *work)
{
    return work->drafts.size / sizeof(draft);
}

/* NULL if there is none. */
static draft *innermost_draft(const transformer *work)
{
    return work->drafts.size > 0 ? ct_buffer_last(&work->drafts, sizeof(draft)) : NULL;
}

static ct_name new_name(transformer *work, uint32_t old_id)
{
    ct_name *name = &work->names[old_id];
    if (CT_UNLIKELY(*name == OLD_TEXT)) {
        *name = ct_intern(work->rebuild.recorder, work->rebuild.source->strings[old_id]);
    }
    return *name;
}

static void note_change(transformer *work)
{
    draft *caller = innermost_draft(work);
    if (caller) {
        caller->has_new_self = true;
    }
    work->has_changed = true;
}

/* ---- Entering -------------------------------------------------------------------------------- */

static ct_name edited_text(transformer *work, ct_string old, ct_string text)
{
    bool is_same = text.size == old.size &&
                   (text.data == old.data || (text.data && ct_string_equal(text, old)));
    if (is_same) {
        return OLD_TEXT;
    }
    work->has_changed = true;
    return ct_intern(work->rebuild.recorder, text);
}

static uint64_t next_start_in_profile(const transformer *work)
{
    const draft *caller = innermost_draft(work);
    return caller ? ct_saturating_add(caller->start, caller->children_sum) : work->roots_sum;
}

static bool draft_node(transformer *work, const ct_node *node, size_t depth, const ct_edit *edit)
{
    if (edit->duration != node->duration || (edit->start != node->start && !work->is_profile)) {
        note_change(work);
    }
    draft own = {
        .record = ct_node_record(node),
        .depth = depth,
        .start = work->is_profile ? next_start_in_profile(work) : edit->start,
        .duration = edit->duration,
        .has_new_self = edit->duration != node->duration,
    };
    own.name = edited_text(work, node->name, edit->name);
    own.category = edited_text(work, node->category, edit->category);
    work->has_new_paths |= own.name != OLD_TEXT;
    return ct_rebuild_check(&work->rebuild, ct_buffer_append(&work->drafts, &own, sizeof own));
}

static void open_drafts(transformer *work)
{
    while (work->opened_count < draft_count(work)) {
        const draft *own = (const draft *)ct_buffer_items(&work->drafts) + work->opened_count++;
        ct_node_head old = ct_get_node_head(own->record);
        ct_name name = own->name == OLD_TEXT ? new_name(work, old.name) : own->name;
        ct_name category = own->category == OLD_TEXT ? new_name(work, old.category) : own->category;
        ct_open_call(work->rebuild.recorder, name, category, own->start);
    }
}

static ct_step enter_node(void *context, const ct_node *node, size_t depth)
{
    transformer *work = context;
    const ct_editor *editor = &work->editor;
    ct_edit edit = {node->name, node->category, node->start, node->duration};
    ct_verdict verdict =
        editor->edit_node ? editor->edit_node(editor->context, node, depth, &edit) : CT_KEEP;
    if ((unsigned)verdict > CT_KEEP_IF_ENCLOSING) {
        ct_error cause;
        ct_fail(&cause, CT_ERR_ARGUMENT, 0, "the editor gave %d, which is no verdict",
                (int)verdict);
        ct_builder_keep_error(work->rebuild.builder, &cause);
        return CT_STOP;
    }
    if (verdict == CT_SPLICE || verdict == CT_DROP) {
        note_change(work);
        work->has_new_paths |= verdict == CT_SPLICE;
        return verdict == CT_SPLICE ? CT_CONTINUE : CT_SKIP;
    }
    if (!draft_node(work, node, depth, &edit)) {
        return CT_STOP;
    }
    if (verdict == CT_KEEP) {
        open_drafts(work);
    }
    return CT_CONTINUE;
}

/* ---- Leaving --------------------------------------------------------------------------------- */

static void close_draft(transformer *work, const draft *own)
{
    const uint8_t *kinds = work->rebuild.source->key_kinds;
    bool mends_self = work->is_profile && own->has_new_self;
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_of(own->record); ct_next_raw_arg(&args, &arg);) {
        if (mends_self && arg.type == CT_U64 && kinds[arg.key] == CT_SELF_KEY) {
            arg.bits = own->duration;
            ct_take_self_time(&arg.bits, own->children_sum);
        }
        arg.key = new_name(work, arg.key);
        arg.bits = arg.type == CT_STRING ? new_name(work, (uint32_t)arg.bits) : arg.bits;
        ct_add_raw_arg(work->rebuild.recorder, arg);
    }
    ct_close_call(work->rebuild.recorder, own->duration);
    draft *caller = innermost_draft(work);
    uint64_t *sum = caller ? &caller->children_sum : &work->roots_sum;
    *sum = ct_saturating_add(*sum, own->duration);
}

static void leave_node(void *context, const ct_node *node, size_t depth)
{
    (void)node;
    transformer *work = context;
    const draft *own = innermost_draft(work);
    if (!own || own->depth != depth) {
        return;
    }
    bool is_open = work->opened_count == draft_count(work);
    work->drafts.size -= sizeof *own;
    work->opened_count -= is_open;
    if (is_open) {
        close_draft(work, own);
    } else {
        note_change(work);
    }
}

/* ---- The whole tree -------------------------------------------------------------------------- */

static ct_status edit_thread(transformer *work, const ct_thread *thread, ct_error *error)
{
    if (work->editor.keeps_thread && !work->editor.keeps_thread(work->editor.context, thread)) {
        work->has_changed = true;
        return CT_OK;
    }
    ct_rebuild_thread(&work->rebuild, thread->key, thread->metadata, NULL);
    work->roots_sum = 0;
    ct_status status = ct_walk(thread, &(ct_visitor){enter_node, leave_node, work}, error);
    return status == CT_OK ? ct_builder_status(work->rebuild.builder, error) : status;
}

static bool outlasts_new_paths(ct_string key)
{
    return !ct_string_is(key, CT_KEY_TABLE_READY);
}

/* `*edited` stays NULL if nothing was changed. */
static ct_status edit_tree(const ct_tree *tree, const ct_editor *editor, ct_tree **edited,
                           ct_error *error)
{
    transformer work = {.editor = *editor, .is_profile = ct_tree_measure(tree).is_profile};
    ct_status status = ct_rebuild_begin(&work.rebuild, tree, error);
    ct_heap *heap = &work.rebuild.heap;
    size_t names_size = ct_size_multiply(tree->string_count, sizeof(ct_name));
    work.drafts.heap = heap;
    work.names = ct_heap_allocate(heap, names_size);
    if (work.names) {
        memset(work.names, 0xff, names_size); /* every one becomes OLD_TEXT */
    } else if (status == CT_OK) {
        status = ct_heap_fail(heap, error);
    }
    for (size_t i = 0; i < tree->thread_count && status == CT_OK; i++) {
        status = edit_thread(&work, &tree->threads[i], error);
    }
    if (status == CT_OK) {
        ct_rebuild_copy_metadata(&work.rebuild, work.has_new_paths ? outlasts_new_paths : NULL);
    }
    ct_heap_release(heap, work.names, names_size);
    ct_buffer_free(&work.drafts);
    return ct_rebuild_end(&work.rebuild, status, work.has_changed ? edited : NULL, error);
}

ct_status ct_transform(const ct_tree *tree, const ct_editor *editor, ct_tree **edited,
                       ct_error *error)
{
    ct_error_clear(error);
    if (edited) {
        *edited = NULL;
    }
    if (!tree || !editor || !edited) {
        return ct_fail_null(error, "ct_transform", "a tree, an editor and a place for the result");
    }
    ct_status status = edit_tree(tree, editor, edited, error);
    if (status != CT_OK || *edited) {
        return status;
    }
    ct_thread_source unchanged = ct_source_of_tree(tree);
    return ct_load_source(&unchanged, &tree->heap.allocator, SIZE_MAX, edited, error);
}
