/* ct_transform(): copies a tree node by node, as the caller's editor decides. The editor sees whole
 * nodes with their links, so this file walks the tree and uses no batches.
 *
 * The nodes from the root down to the current one are on a stack, the path. A node with the verdict
 * CT_KEEP_IF_ENCLOSING waits there until a descendant is kept, which opens all waiting nodes in the
 * new tree. So the path is always some open nodes, and then some that wait:
 *
 *     path:  main  solve | step  loop        a CT_KEEP beneath `loop` opens `step` and `loop`;
 *            open_count = 2                  without one they are dropped when the walk leaves them
 *
 * A node's args are copied when the walk leaves it, since only then is a profile's self time known.
 *
 * The new tree is made by a builder. The first functions here set that up and copy metadata into
 * it, for ct_aggregate() too.
 *
 * Terms:
 *   - A *builder* is the object that records a new tree. It has one *recorder* for each thread.
 *   - A *trace* has a node for each call, at its real time. A *profile* has a node for each call
 *     path, and its durations are weights, such as counts of samples.
 *   - A call's *self time* is its duration less that of its callees.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - The *editor* is the caller's set of callbacks. Its *verdict* on a node is to keep it, to
 *     keep it only if a descendant is kept, to drop it with its subtree, or to *splice* it: to
 *     drop it alone, so that its children move up. */
#include "query/transform.h"
#include "core/base/array.h"
#include "core/base/sum.h"
#include "core/format/metadata.h"
#include "query/sections.h"

/* ---- The builder of a tree that is made from another ----------------------------------------- */

ct_status ct_rebuild_begin(ct_rebuild *rebuild, const ct_tree *source, ct_error *error)
{
    *rebuild = (ct_rebuild){.source = source, .hosts.heap = &rebuild->scope.heap};
    ct_tree_scratch_heap(source, &rebuild->heap);
    ct_scope_open(&rebuild->scope, &rebuild->heap);
    for (size_t i = 0; i < source->thread_count; i++) {
        ct_reserve_number(&rebuild->hosts, source->threads[i].key.host);
    }
    /* The old tree passed the caller's limit on memory, and it bounds the new one. */
    ct_builder_options options = {.allocator = &rebuild->heap.allocator, .max_memory = SIZE_MAX};
    return ct_builder_new_private(&options, &rebuild->builder, error);
}

ct_status ct_rebuild_end(ct_rebuild *rebuild, ct_status status, ct_tree **tree, ct_error *error)
{
    ct_status closing = ct_scope_close(&rebuild->scope, status == CT_OK ? error : NULL);
    status = status == CT_OK ? closing : status;
    if (status == CT_OK) {
        status = tree ? ct_builder_finish(rebuild->builder, 0, tree, error)
                      : ct_builder_status(rebuild->builder, error);
    }
    ct_builder_free(rebuild->builder);
    return status;
}

void ct_rebuild_copy_metadata(ct_rebuild *rebuild, ct_key_test *is_kept)
{
    ct_metadata metadata = rebuild->source->metadata;
    for (size_t i = 0; i < metadata.count; i++) {
        if (!is_kept || is_kept(metadata.entries[i].key)) {
            ct_builder_add_entry(rebuild->builder, metadata.entries[i]);
        }
    }
}

/* A damaged file may have two threads with one key, which a builder would give one recorder. The
 * second thread therefore moves to a host that the old tree does not use. */
void ct_rebuild_thread(ct_rebuild *rebuild, ct_thread_key key, ct_metadata metadata,
                       ct_key_test *is_kept)
{
    uint64_t process = (uint64_t)key.host << 32 | key.pid;
    bool is_taken = ct_map_get(&rebuild->keys, process, key.tid) != CT_MAP_ABSENT;
    ct_map_set(&rebuild->scope.heap, &rebuild->keys, process, key.tid, 0);
    uint32_t host = is_taken ? ct_fresh_number(&rebuild->hosts) : key.host;
    rebuild->recorder =
        ct_builder_recorder(rebuild->builder, (ct_thread_key){key.pid, key.tid, host});
    for (size_t i = 0; i < metadata.count; i++) {
        if (!is_kept || is_kept(metadata.entries[i].key)) {
            ct_recorder_add_entry(rebuild->recorder, metadata.entries[i]);
        }
    }
    if (is_taken) {
        ct_recorder_add_metadata(rebuild->recorder, CT_KEY_ORIGINAL_HOST, ct_u64_value(key.host));
    }
}

/* ---- The state of a transform ---------------------------------------------------------------- */

/* In place of a ct_name: the old tree's text, which is interned only if the node stays. */
#define OLD_TEXT UINT32_MAX

typedef struct path_node {
    const uint8_t *record;
    size_t depth;     /* in the old tree */
    ct_name name;     /* OLD_TEXT unless the editor has changed it */
    ct_name category; /* the same */
    uint64_t start;
    uint64_t duration;
    uint64_t children_sum; /* the durations of the children that have been copied so far */
    size_t added_at;       /* where its args begin in the transformer's `added_args` */
    bool has_new_self;     /* its duration or its children have changed */
} path_node;

typedef struct transformer {
    ct_edit edit; /* comes first, so that ct_edit_add_arg() can find the rest from it */
    ct_rebuild rebuild;
    const ct_editor *editor;
    bool is_profile;
    ct_name *names; /* for each string of the old tree: its name in the new one plus 1, or 0 */

    CT_ARRAY(path_node) path; /* the first item stands for the thread, and counts as open */
    size_t open_count;
    ct_metadata_group added_args; /* of each node on the path in turn, encoded as metadata is */

    bool has_changed;
    bool has_new_paths; /* two siblings may now have one name */
} transformer;

/* The id in the new tree of one of the old tree's strings, which is added there on first use. */
static ct_name new_name(transformer *work, uint32_t old_id)
{
    if (CT_UNLIKELY(work->names[old_id] == 0)) {
        ct_string text = work->rebuild.source->strings[old_id];
        work->names[old_id] = ct_intern(work->rebuild.recorder, text) + 1;
    }
    return work->names[old_id] - 1;
}

/* Notes that a child of the last node on the path has been removed, moved or resized. */
static void note_changed_child(transformer *work)
{
    CT_LAST(&work->path)->has_new_self = true;
    work->has_changed = true;
}

void ct_edit_add_arg(ct_edit *edit, const char *key, ct_value value)
{
    transformer *work = (transformer *)edit;
    ct_scope *scope = &work->rebuild.scope;
    ct_arg arg = {ct_str(key), value};
    work->has_changed = true;
    ct_scope_check(scope,
                   ct_metadata_group_add(&work->added_args, false, arg, ct_scope_error(scope)));
}

/* ---- Entering a node ------------------------------------------------------------------------- */

static ct_name edited_text(transformer *work, ct_string old, ct_string text)
{
    if (text.size == old.size &&
        (text.data == old.data || (text.data && ct_string_equal(text, old)))) {
        return OLD_TEXT;
    }
    work->has_changed = true;
    return ct_intern(work->rebuild.recorder, text);
}

/* Puts a node on the path, as the editor has left it. In a profile, starts are no times: a node
 * starts where its previous sibling ends, or where its parent starts. */
static bool push_node(transformer *work, const ct_node *node, size_t depth, size_t added_at)
{
    const ct_edit *edit = &work->edit;
    const path_node *parent = CT_LAST(&work->path);
    path_node own = {
        .record = ct_node_record(node),
        .depth = depth,
        .start =
            work->is_profile ? ct_saturating_add(parent->start, parent->children_sum) : edit->start,
        .duration = edit->duration,
        .added_at = added_at,
        .has_new_self = edit->duration != node->duration,
    };
    if (own.has_new_self || (edit->start != node->start && !work->is_profile)) {
        note_changed_child(work);
    }
    own.name = edited_text(work, node->name, edit->name);
    own.category = edited_text(work, node->category, edit->category);
    work->has_new_paths |= own.name != OLD_TEXT;
    return CT_APPEND(&work->rebuild.scope.heap, &work->path, own);
}

static void open_waiting_nodes(transformer *work)
{
    while (work->open_count < work->path.count) {
        const path_node *own = &work->path.items[work->open_count++];
        ct_node_head old = ct_get_node_head(own->record);
        ct_name name = own->name == OLD_TEXT ? new_name(work, old.name) : own->name;
        ct_name category = own->category == OLD_TEXT ? new_name(work, old.category) : own->category;
        ct_open_call(work->rebuild.recorder, name, category, own->start);
    }
}

static ct_step enter_node(void *context, const ct_node *node, size_t depth)
{
    transformer *work = context;
    const ct_editor *editor = work->editor;
    size_t added_at = work->added_args.entries.size;
    work->edit = (ct_edit){node->name, node->category, node->start, node->duration};
    ct_verdict verdict =
        editor->edit_node ? editor->edit_node(editor->context, node, depth, &work->edit) : CT_KEEP;
    if (verdict == CT_SPLICE || verdict == CT_DROP) {
        note_changed_child(work);
        work->added_args.entries.size = added_at;
        work->has_new_paths |= verdict == CT_SPLICE;
        return verdict == CT_SPLICE ? CT_CONTINUE : CT_SKIP;
    }
    if (verdict != CT_KEEP && verdict != CT_KEEP_IF_ENCLOSING) {
        ct_scope_fail(&work->rebuild.scope, CT_ERR_ARGUMENT, 0,
                      "the editor gave %d, which is no verdict", (int)verdict);
    } else if (push_node(work, node, depth, added_at) && verdict == CT_KEEP) {
        open_waiting_nodes(work);
    }
    return ct_scope_is_ok(&work->rebuild.scope) ? CT_CONTINUE : CT_STOP;
}

/* ---- Leaving a node -------------------------------------------------------------------------- */

/* Gives the innermost open call the node's own args, and then those that the editor added. */
static void copy_args(transformer *work, const path_node *own)
{
    ct_recorder *recorder = work->rebuild.recorder;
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
        ct_add_raw_arg(recorder, arg);
    }
    ct_cursor cursor = ct_cursor_over(work->added_args.entries.data, work->added_args.entries.size);
    ct_cursor_skip(&cursor, own->added_at);
    for (ct_arg added; ct_cursor_left(&cursor) > 0 && ct_read_metadata_entry(&cursor, &added);) {
        ct_add_arg(recorder, ct_intern(recorder, added.key), added.value);
    }
}

static void leave_node(void *context, const ct_node *node, size_t depth)
{
    (void)node;
    transformer *work = context;
    path_node *own = CT_LAST(&work->path);
    if (own->depth != depth) {
        return; /* the node was dropped or spliced, and so is not on the path */
    }
    /* `own` stays valid after the pop, and own[-1] is its parent. If it was never opened, it was
     * waiting in vain, and is dropped. */
    work->path.count--;
    if (work->open_count > work->path.count) {
        work->open_count--;
        copy_args(work, own);
        ct_close_call(work->rebuild.recorder, own->duration);
        own[-1].children_sum = ct_saturating_add(own[-1].children_sum, own->duration);
    } else {
        note_changed_child(work);
    }
    work->added_args.entries.size = own->added_at;
}

/* ---- The whole tree -------------------------------------------------------------------------- */

/* Adds the editor's entries to a recorder's thread or, if `recorder` is NULL, to the tree. */
static void add_metadata(transformer *work, ct_recorder *recorder, ct_metadata added)
{
    work->has_changed |= added.count > 0;
    for (size_t i = 0; i < added.count; i++) {
        if (ct_is_measure_key(added.entries[i].key)) {
            ct_scope_fail(&work->rebuild.scope, CT_ERR_ARGUMENT, 0,
                          "an editor cannot add a kind, a unit, a scale or an origin");
        } else if (recorder) {
            ct_recorder_add_entry(recorder, added.entries[i]);
        } else {
            ct_builder_add_entry(work->rebuild.builder, added.entries[i]);
        }
    }
}

static bool edit_thread(transformer *work, const ct_thread *thread)
{
    const ct_editor *editor = work->editor;
    ct_scope *scope = &work->rebuild.scope;
    if (editor->keeps_thread && !editor->keeps_thread(editor->context, thread)) {
        work->has_changed = true;
        return true;
    }
    ct_rebuild_thread(&work->rebuild, thread->key, thread->metadata, NULL);
    if (editor->thread_metadata && work->rebuild.recorder) {
        add_metadata(work, work->rebuild.recorder,
                     editor->thread_metadata(editor->context, thread));
    }
    work->path.count = 0;
    work->open_count = 1;
    ct_visitor visitor = {enter_node, leave_node, work};
    ct_error cause; /* not the scope's, which the visitor may fill during the walk */
    if (CT_APPEND(&scope->heap, &work->path, (path_node){0}) &&
        (ct_walk(thread, &visitor, &cause) != CT_OK ||
         ct_builder_status(work->rebuild.builder, &cause) != CT_OK)) {
        ct_scope_check(scope, ct_fail_like(ct_scope_error(scope), &cause));
    }
    return ct_scope_is_ok(scope);
}

/* The metadata entry CT_KEY_TABLE_READY promises that no two nodes have the same path of names.
 * Renaming or splicing may break that promise, so this test leaves the entry out. */
static bool is_not_table_ready(ct_string key)
{
    return !ct_string_is(key, CT_KEY_TABLE_READY);
}

static void edit_tree(transformer *work, const ct_tree *tree)
{
    work->names = ct_scope_allocate(&work->rebuild.scope, tree->string_count, sizeof(ct_name));
    for (size_t i = 0; i < tree->thread_count; i++) {
        if (!work->names || !edit_thread(work, &tree->threads[i])) {
            return;
        }
    }
    ct_rebuild_copy_metadata(&work->rebuild, work->has_new_paths ? is_not_table_ready : NULL);
    add_metadata(work, NULL, work->editor->metadata);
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
    transformer work = {
        .editor = editor,
        .is_profile = ct_tree_measure(tree).is_profile,
        .added_args.entries.heap = &work.rebuild.scope.heap,
    };
    ct_status status = ct_rebuild_begin(&work.rebuild, tree, error);
    if (status == CT_OK) {
        edit_tree(&work, tree);
    }
    status = ct_rebuild_end(&work.rebuild, status, work.has_changed ? edited : NULL, error);
    if (status != CT_OK || work.has_changed) {
        return status;
    }
    /* The builder has given the nodes new ids, but an unchanged tree must keep its bytes. */
    ct_thread_source unchanged = ct_source_of_tree(tree);
    return ct_load_source(&unchanged, &tree->heap.allocator, SIZE_MAX, edited, error);
}
