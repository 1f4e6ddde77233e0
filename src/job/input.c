/* Opens one input of a job, and cuts it into *pieces* of a few threads for the workers of scan.c.
 * Every input becomes a reader (query/sources/reader.h), of one of three kinds:
 *
 *   - A file of another tool is imported whole, and its tree is the only piece.
 *   - A plain file is a stream, whose pieces are read one after another.
 *   - A packed file or a journal lists its pieces, which the workers then load in parallel.
 *
 * An input may *stay open* after the scan. Its calls then need no copy in the scratch file, and the
 * job still reads the old file if the path is replaced meanwhile.
 *
 * A *job* is the work of one public call on a list of input files. A *plain* file is an
 * uncompressed .ct file. A *packed* file is a compressed .ctz file, which may hold several trees,
 * its *parts*. A *journal* is the file to which a running program writes its calls as they happen,
 * so that they survive a crash. An input is *unasked* if the user did not name it, but only a
 * directory that holds it.
 *
 * A reader's fields tell its kind: `tree` is set for an imported file, and `next_tree` for a
 * stream. */
#include "core/format/lacks.h"
#include "job/job.h"

enum {
    JOURNAL_COST = 8 /* in open files: an open journal holds its strings and a list of its blocks */
};

static ct_importing import_of(const ct_inputs *inputs, size_t index,
                              const ct_import_options *options)
{
    const ct_listed_input *listed = &inputs->listed.items[index];
    const char *const *paths = &inputs->paths.items[listed->first_path];
    return (ct_importing){.importer = {
                              .options = options,
                              .path = paths[0],
                              .later_paths = paths + 1,
                              .later_path_count = listed->path_count - 1,
                              .is_unasked = listed->is_unasked,
                              .neighbours = inputs->neighbours,
                          }};
}

/* Whether an import that has failed is only worth a warning: a directory may hold other files, and
 * a rank that was killed early may have left an empty one. */
static bool may_skip(const ct_inputs *inputs, const ct_importing *import, ct_status status)
{
    const ct_importer *importer = &import->importer;
    if (import->is_empty) {
        return !importer->options->strict && (importer->is_unasked || inputs->listed.count > 1);
    }
    return status == CT_ERR_FORMAT && importer->is_unasked;
}

/* Notes how far into the rest of the file the reading has got. If memory has run out, scan.c works
 * out from this what limit to suggest. */
static void note_fraction_read(ct_job_input *input)
{
    double size = (double)input->size;
    double read = (double)input->import.input.stream.size_read;
    double earlier = input->size_counted > 0 ? (double)input->size_taken : 0;
    input->fraction_read = size > earlier ? (read - earlier) / (size - earlier) : 0;
}

static ct_status open_reader(ct_job_input *input, size_t piece_size, ct_error *error)
{
    ct_importing *import = &input->import;
    if (!ct_is_own_format(import->importer.row)) {
        ct_tree *tree = NULL;
        ct_status status = ct_import_read(import, &tree, error);
        note_fraction_read(input);
        ct_import_input_close(&import->input);
        return status == CT_OK ? ct_open_tree_reader(tree, &input->reader, error) : status;
    }

    /* The stream reports progress through its callback `count`. But a reader may bypass the
     * stream and use the descriptor. So the callback is removed, and ct_take_piece() reports
     * each piece's size instead. */
    ct_input *stream = &import->input.stream;
    if (stream->descriptor >= 0) {
        stream->count = NULL;
        input->size_counted = stream->size_read;
    }
    ct_status status = ct_open_reader(stream, &import->load, piece_size, &input->reader, error);
    return ct_error_name_path(error, status, import->importer.path);
}

/* The only input of a job always stays open, unless it is a stream. Any other input stays open
 * only if it is read straight from a regular file, and the job's allowance of open files is not
 * used up. */
static bool may_stay_open(const ct_scan *scan, const ct_job_input *input)
{
    const ct_reader *reader = input->reader;
    if (!reader->next_tree && scan->pass->inputs->listed.count == 1) {
        return true;
    }
    if (reader->tree || input->import.input.stream.descriptor < 0) {
        return false;
    }
    long cost = reader->next_tree || ct_packed_contents(reader) ? 1 : JOURNAL_COST;
    return atomic_fetch_sub(&scan->pass->job->files_left, cost) >= cost;
}

ct_status ct_open_input(const ct_scan *scan, size_t index, const ct_import_options *options,
                        ct_listener warnings, ct_job_input **input, ct_error *error)
{
    const ct_inputs *inputs = scan->pass->inputs;
    ct_heap *budget = &scan->pass->job->budget;
    ct_job_input *made = ct_heap_allocate(budget, sizeof *made);
    *input = made;
    if (!made) {
        return ct_heap_fail(budget, error);
    }
    *made = (ct_job_input){import_of(inputs, index, options), .size = ct_inputs_size(inputs, index),
                           .descriptor = -1};
    made->import.importer.scan_options = &scan->pieces.scan_options;
    made->import.warnings = warnings;
    made->import.observer = scan->observer;
    ct_status status = ct_import_open(&made->import, error);
    status = status == CT_OK ? open_reader(made, scan->pieces.piece_size, error) : status;

    /* pass.c reads this after it has opened a file a second time, to see whether it is still the
     * same. */
    scan->pass->has_changed[index] |= scan->pass->versions[index] != made->import.input.version;
    scan->pass->versions[index] = made->import.input.version;
    if (status == CT_OK) {
        made->reader->path = ct_inputs_path(inputs, index);
        made->stays_open = scan->open_inputs && may_stay_open(scan, made);
    } else if (may_skip(inputs, &made->import, status)) {
        ct_close_reader(made->reader);
        made->reader = NULL;
        ct_warn(&warnings, status, 0, "skipped %s", error->message);
        return CT_OK;
    }
    return status;
}

ct_job_input *ct_end_input(ct_job_input *input)
{
    if (!input) {
        return NULL;
    }
    ct_release_part(input->part);
    if (!input->stays_open || input->reader->next_tree) {
        ct_close_reader(input->reader);
        input->reader = NULL;
    }
    ct_input *stream = &input->import.input.stream;
    if (input->stays_open && stream->has_file) { /* the descriptor outlives the stream */
        input->descriptor = stream->file.descriptor;
        stream->file.descriptor = -1;
    }
    ct_import_input_close(&input->import.input);
    input->import.warnings = (ct_listener){0};
    if (input->stays_open) {
        return input;
    }
    ct_close_input(input);
    return NULL;
}

void ct_close_input(ct_job_input *input)
{
    if (input) {
        ct_close_reader(input->reader);
        ct_file_source_close(&(ct_file_source){.descriptor = input->descriptor});
        ct_allocator_release(input->import.heap.allocator, input, sizeof *input);
    }
}

static ct_status take_from_stream(const ct_scan *scan, ct_job_input *input, ct_scanned *scanned,
                                  ct_error *error)
{
    ct_tree *tree = NULL;
    ct_status status = input->reader->next_tree(input->reader, &tree, error);
    if (status != CT_OK || !tree) {
        note_fraction_read(input);
        return ct_error_name_path(error, status, input->reader->path);
    }
    input->size_taken += tree->file_size;
    scanned->origin.part = 0;
    scanned->opens_part = scanned->origin.number == 0;
    return ct_piece_of_tree(tree, &scan->pieces, &scanned->piece, error);
}

static ct_status take_from_part(const ct_scan *scan, ct_job_input *input, ct_scanned *scanned,
                                ct_error *error)
{
    scanned->opens_part = !input->part || input->next_piece == input->part->ranges.count;
    if (scanned->opens_part) {
        if (input->next_part == input->reader->part_count) {
            return CT_OK;
        }
        ct_release_part(input->part);
        input->next_piece = 0;
        ct_status status = ct_open_part(input->reader, input->next_part++, &input->part, error);
        if (status != CT_OK) {
            return status;
        }
    }
    scanned->origin.part = input->next_part - 1;
    input->size_taken += input->part->ranges.items[input->next_piece].stored_size;

    /* A long piece can decode its blocks on several threads, but only if the workers are idle. */
    ct_piece_options options = scan->pieces;
    bool has_few_pieces =
        input->reader->part_count == 1 && input->part->ranges.count < options.threads;
    options.threads = has_few_pieces ? input->import.load.threads : 1;
    return ct_open_piece(input->part, input->next_piece++, &options, &scanned->piece, error);
}

ct_status ct_take_piece(const ct_scan *scan, ct_job_input *input, ct_scanned *scanned,
                        ct_error *error)
{
    if (!input->reader) {
        return CT_OK;
    }
    scanned->input = input;
    ct_status status = input->reader->next_tree ? take_from_stream(scan, input, scanned, error)
                                                : take_from_part(scan, input, scanned, error);
    const ct_job *job = scan->pass->job;
    if (status == CT_OK && scanned->piece && job->options.import.strict) {
        /* A *lack* is a file's own statement that it is not the whole run. */
        status = ct_refuse_lacks(scanned->piece->source.head, job->refused_lack, error);
        ct_error_name_path(error, status, input->reader->path);
    }

    /* Report progress, unless the stream does so itself (`size_counted` is then 0). */
    uint64_t counted = input->size_counted;
    if (status != CT_OK || counted == 0 || input->size_taken <= counted) {
        return status;
    }
    input->size_counted = input->size_taken;
    status = ct_observer_advance(scan->observer, input->size_taken - counted, error);
    return ct_error_name_path(error, status, input->reader->path);
}

/* Some JSON shows only at its end that it is no trace. Where that would have it skipped, all of the
 * file is read. */
ct_status ct_peek_format(const ct_inputs *inputs, size_t index, const ct_import_options *options,
                         const ct_format_row **row, ct_error *error)
{
    ct_importing import = import_of(inputs, index, options);
    ct_status status = ct_import_open(&import, error);
    if (status == CT_OK && import.importer.is_unasked && !ct_is_own_format(import.importer.row)) {
        ct_tree *tree = NULL;
        status = ct_import_read(&import, &tree, error);
        ct_tree_free(tree);
    }
    ct_import_input_close(&import.input);
    *row = status == CT_OK ? import.importer.row : NULL;
    return status != CT_OK && may_skip(inputs, &import, status) ? CT_OK : status;
}
