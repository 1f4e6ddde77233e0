#include "job/source.h"

#include "core/base/error.h"

enum {
    JOURNAL_COST = 8 /* an open journal holds its strings and a list of its blocks */
};

static ct_status name_path(const ct_job_source *source, ct_status status, ct_error *error)
{
    return ct_error_name_path(error, status, source->task.parts[0]);
}

static void note_share(ct_job_source *source)
{
    double size = (double)ct_listed_at(source->request.inputs, source->request.index)->size;
    double read = (double)source->import.feed.input.size_read;
    double earlier = source->size_counted > 0 ? (double)source->size_taken : 0;
    source->share_read = size > earlier ? (read - earlier) / (size - earlier) : 0;
}

static ct_status open_own_file(ct_job_source *source, ct_input *file, ct_error *error)
{
    if (file->descriptor >= 0) { /* a reader may go past the intake, so pieces count from here on */
        file->count = NULL;
        source->size_counted = file->size_read;
    }
    size_t piece_size = source->request.pieces->piece_size;
    return name_path(source,
                     ct_open_reader(file, &source->import.load, piece_size, &source->reader, error),
                     error);
}

static ct_status open_other_file(ct_job_source *source, ct_error *error)
{
    ct_status status = ct_import_read(&source->import, error);
    note_share(source);
    ct_import_close(&source->import);
    return status == CT_OK ? ct_open_tree_reader(source->task.tree, &source->reader, error)
                           : status;
}

/* What a reader holds in memory is kept only for a lone input. */
static bool may_keep(const ct_job_source *source)
{
    const ct_reader *reader = source->reader;
    atomic_long *left = source->request.keeps_left;
    if (left && !reader->next_tree && ct_inputs_count(source->request.inputs) == 1) {
        return true;
    }
    if (!left || !(reader->load || reader->next_tree) || source->import.feed.input.descriptor < 0) {
        return false;
    }
    long cost = reader->load && !ct_packed_contents(reader) ? JOURNAL_COST : 1;
    return atomic_fetch_sub(left, cost) >= cost;
}

static bool may_skip(const ct_source_request *request, const ct_import_task *task, ct_status status)
{
    if (task->is_empty) {
        return !request->options->strict &&
               (task->is_unasked || ct_inputs_count(request->inputs) > 1);
    }
    return status == CT_ERR_FORMAT && task->is_unasked;
}

static ct_status open_file(ct_job_source *source, ct_error *error)
{
    const ct_source_request *request = &source->request;
    ct_status status =
        ct_import_open(&source->import, &source->task, request->options, request->observer, error);
    if (status == CT_OK) {
        ct_input *own_file = ct_import_own_file(&source->import);
        status = own_file ? open_own_file(source, own_file, error) : open_other_file(source, error);
    }
    if (status == CT_OK) {
        source->reader->path = source->task.parts[0];
        source->row = source->import.importer.row;
        source->is_kept = may_keep(source);
    } else if (may_skip(request, &source->task, status)) {
        ct_close_reader(source->reader);
        source->reader = NULL;
        ct_warn(&request->warnings, status, 0, "skipped %s", error->message);
        return CT_OK;
    }
    return status;
}

static ct_import_task task_for(const ct_source_request *request)
{
    const ct_listed_input *input = ct_listed_at(request->inputs, request->index);
    const char *const *paths = ct_buffer_items(&request->inputs->paths);
    return (ct_import_task){
        .parts = paths + input->first_part,
        .part_count = input->part_count,
        .is_unasked = input->is_unasked,
        .wants = request->pieces ? &request->pieces->wants : NULL,
        .neighbours = request->inputs->neighbours,
        .warnings = request->warnings,
    };
}

ct_status ct_open_source(const ct_source_request *request, ct_job_source **source, ct_error *error)
{
    ct_heap heap;
    ct_heap_init(&heap, request->options->load.allocator, SIZE_MAX);
    ct_job_source *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    *source = made;
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    made->descriptor = -1;
    made->users = 1;
    made->request = *request;
    made->allocator = heap.allocator;
    made->task = task_for(request);
    return open_file(made, error);
}

ct_job_source *ct_share_source(ct_job_source *source)
{
    atomic_fetch_add(&source->users, 1);
    return source;
}

void ct_end_source(ct_job_source *source)
{
    if (!source) {
        return;
    }
    ct_release_part(source->part);
    if (!source->is_kept || source->reader->next_tree) {
        ct_close_reader(source->reader);
        source->reader = NULL;
    }
    ct_input *input = &source->import.feed.input;
    if (source->is_kept && input->has_file) {
        source->descriptor = input->file.descriptor;
        input->file.descriptor = -1;
    }
    ct_import_close(&source->import);
    source->task.warnings = (ct_listener){0};
    ct_release_source(source);
}

void ct_release_source(ct_job_source *source)
{
    if (source && atomic_fetch_sub(&source->users, 1) == 1) {
        ct_close_reader(source->reader);
        ct_file_source_close(&(ct_file_source){.descriptor = source->descriptor});
        ct_allocator_release(source->allocator, source, sizeof *source);
    }
}

static ct_status take_from_stream(ct_job_source *source, ct_piece **piece, ct_error *error)
{
    ct_tree *tree = NULL;
    ct_status status = source->reader->next_tree(source->reader, &tree, error);
    if (status != CT_OK || !tree) {
        note_share(source);
        return name_path(source, status, error);
    }
    source->size_taken += tree->file_size;
    return ct_piece_of_tree(tree, source->request.pieces, piece, error);
}

static ct_status take_from_part(ct_job_source *source, ct_piece **piece, ct_error *error)
{
    ct_status status = CT_OK;
    if (!source->part || source->next_piece == ct_piece_count(source->part)) {
        if (source->next_part == source->reader->part_count) {
            return CT_OK;
        }
        ct_release_part(source->part);
        source->next_piece = 0;
        status = ct_open_part(source->reader, source->next_part++, &source->part, error);
    }
    if (status != CT_OK) {
        return status;
    }
    source->size_taken += ct_piece_range_at(source->part, source->next_piece)->stored_size;
    ct_piece_options options = *source->request.pieces;

    /* Workers that have a piece each leave no core for the blocks of a long one. */
    bool is_alone =
        source->reader->part_count == 1 && ct_piece_count(source->part) < options.threads;
    options.threads = is_alone ? source->request.options->load.threads : 1;
    return ct_open_piece(source->part, source->next_piece++, &options, piece, error);
}

ct_status ct_source_take(ct_job_source *source, ct_piece **piece, size_t *part, ct_error *error)
{
    if (!source->reader) {
        return CT_OK;
    }
    ct_status status = source->reader->next_tree ? take_from_stream(source, piece, error)
                                                 : take_from_part(source, piece, error);
    *part = source->next_part > 0 ? source->next_part - 1 : 0;
    uint64_t counted = source->size_counted;
    if (status != CT_OK || counted == 0 || source->size_taken <= counted) {
        return status;
    }
    source->size_counted = source->size_taken;
    status = ct_observer_advance(source->request.observer, source->size_taken - counted, error);
    return name_path(source, status, error);
}

ct_status ct_peek_format(const ct_inputs *inputs, size_t index, const ct_import_options *options,
                         bool reads_all, const ct_format_row **row, ct_error *error)
{
    ct_source_request request = {.inputs = inputs, .index = index, .options = options};
    ct_import_task task = task_for(&request);
    ct_observer deaf;
    ct_observer_open(&deaf, (ct_listener){0}, (ct_progress){0}, 0);
    ct_open_import import;
    ct_status status = ct_import_open(&import, &task, options, &deaf, error);
    if (status == CT_OK && reads_all && !ct_import_own_file(&import)) {
        status = ct_import_read(&import, error);
        ct_tree_free(task.tree);
    }
    *row = status == CT_OK ? import.importer.row : NULL;
    ct_import_close(&import);
    ct_observer_close(&deaf);
    return status != CT_OK && may_skip(&request, &task, status) ? CT_OK : status;
}
