/* Reads the *spool* back. That is where keep.c has put each piece (a few threads) of a job's inputs
 * aside, in any order. Once the last is in, this file sorts the pieces and gives each *part* (an
 * input, or one tree of a packed input) a reader, so that query/sources/merged.c can merge the
 * parts as if they were files.
 *
 * An input that stayed open still has its reader. One that was kept as a packed file gets the usual
 * reader for those. Any other was kept as a head and lists of threads, and gets the reader below.
 *
 * A *job* is the work of one public call on a list of input files. A *pass* is one reading of that
 * list. A tree's *head* is its strings, its metadata and its list of threads, without the calls. A
 * *section* is the stored bytes of one thread's calls. A *plain* file is an uncompressed .ct file.
 * Where a report needs only each thread's *sums*, which are its calls added up, those stand in
 * place of its section. A *weight* is a number that stands in for a call's duration, such as a
 * count of samples or the arg that --weight names. */
#include "core/base/sort.h"
#include "job/job.h"

#include <errno.h>

/* ---- Dropping -------------------------------------------------------------------------------- */

void ct_drop_fingerprints(ct_pass *pass, const bool *is_dropped)
{
    ct_fingerprints *all = &pass->spool.fingerprints;
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        all->items[kept] = all->items[i];
        kept += is_dropped && !is_dropped[all->items[i].input];
    }
    all->count = kept;
}

void ct_drop_inputs(ct_pass *pass, const bool *is_dropped)
{
    ct_drop_fingerprints(pass, is_dropped);
    ct_spool *spool = &pass->spool;
    size_t kept = 0;
    for (size_t i = 0; i < spool->pieces.count; i++) {
        const ct_spooled *piece = &spool->pieces.items[i];
        if (is_dropped && !is_dropped[piece->origin.input]) {
            spool->pieces.items[kept++] = *piece;
        } else {
            ct_close_reader(piece->reader);
        }
    }
    spool->pieces.count = kept;
    for (size_t i = 0; spool->open_inputs && i < pass->inputs->listed.count; i++) {
        if (!is_dropped || is_dropped[i]) {
            ct_close_input(spool->open_inputs[i]);
            spool->open_inputs[i] = NULL;
        }
    }
}

/* ---- A part that was kept as a head and threads ---------------------------------------------- */

typedef struct spool_reader {
    ct_reader reader;
    ct_pass *pass;
    const ct_spooled *first; /* the part's pieces */
    const ct_spooled *end;
    int descriptor; /* of the plain file that has the sections, or -1 for the scratch file */
} spool_reader;

/* Gives the head's threads their keys and sizes, and sets each one's `file_offset` to where its
 * bytes lie. `list` is only room to read into. A piece's `base` is 0 unless the piece came from
 * another MPI rank, whose scratch file was appended to this one at that offset. */
static ct_status describe_threads(const spool_reader *self, ct_tree *head, ct_buffer *list,
                                  ct_error *error)
{
    ct_thread *thread = head->threads;
    for (const ct_spooled *piece = self->first; piece != self->end; piece++) {
        ct_extent extent = {piece->base + piece->threads.offset, piece->threads.size};
        list->size = 0;
        ct_status status = ct_scratch_fetch(&self->pass->spool.scratch, extent, list, error);
        if (status != CT_OK) {
            return status;
        }
        for (size_t at = 0; at < list->size; at += sizeof(ct_spooled_thread), thread++) {
            ct_spooled_thread kept;
            memcpy(&kept, list->data + at, sizeof kept);
            thread->key = kept.key;
            thread->node_count = kept.node_count;
            thread->section.size = ct_size_from_u64(kept.bytes.size);
            thread->file_offset = piece->base + kept.bytes.offset;
        }
    }
    return CT_OK;
}

/* Divides a part anew into the pieces in which it will be read back. Each is a run of threads
 * whose bytes lie next to each other, so that one read loads it. Threads that the selection did
 * not want have no bytes, and get pieces of their own, which nobody loads. */
static ct_status divide_into_pieces(ct_part *part, ct_error *error)
{
    const ct_thread *threads = part->head->threads;
    ct_piece_range range = {.most_time = UINT64_MAX};
    ct_status status = CT_OK;
    for (; range.end < part->head->thread_count && status == CT_OK; range.end++) {
        const ct_thread *next = &threads[range.end];
        bool follows = range.stored_size < part->reader->piece_size &&
                       (next->section.size == 0) == (range.stored_size == 0) &&
                       next->file_offset == threads[range.first].file_offset + range.stored_size;
        if (range.end > range.first && !follows) {
            status = ct_add_piece_range(part, range, error);
            range.first = range.end;
            range.stored_size = 0;
        }
        range.stored_size += next->section.size;
    }
    return status == CT_OK ? ct_add_piece_range(part, range, error) : status;
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    (void)number;
    const spool_reader *self = (const spool_reader *)reader;
    ct_pass *pass = self->pass;
    ct_buffer bytes = {.heap = &reader->heap};
    ct_extent head = {self->first->base + self->first->head.offset, self->first->head.size};
    ct_status status = ct_scratch_fetch(&pass->spool.scratch, head, &bytes, error);
    status = status == CT_OK ? ct_adopt_head(&bytes, &part->owned, error) : status;
    part->head = part->owned;
    status = status == CT_OK ? describe_threads(self, part->owned, &bytes, error) : status;
    status = status == CT_OK ? divide_into_pieces(part, error) : status;
    ct_buffer_free(&bytes);
    ct_query_counts counts = {0};
    for (const ct_spooled *piece = self->first; piece != self->end; piece++) {
        ct_join_first_start(&part->start, piece->start);
        ct_add_query_counts(&counts, &piece->counts);
    }
    if (status != CT_OK || !pass->keeping.sums || !ct_must_weigh(part->head, pass->query.weight)) {
        return status;
    }

    /* The sums have been weighed, so the head must say so too. A part in which nothing has a weight
     * loses its nodes, and so has no say in the unit of the merge. */
    for (size_t i = 0; i < part->head->thread_count && counts.weighing.found == 0; i++) {
        part->owned->threads[i].node_count = 0;
    }
    return ct_weigh_head(part->owned, pass->query.weight, (unsigned)counts.scale, error);
}

static ct_status load_piece(ct_piece *piece, ct_error *error)
{
    const spool_reader *self = (const spool_reader *)piece->part->reader;
    size_t size = ct_size_from_u64(piece->range.stored_size);
    uint64_t offset = size > 0 ? piece->tree->threads->file_offset : 0;
    ct_buffer sections = {.heap = &piece->heap};
    if (!ct_buffer_set_capacity(&sections, ct_size_add(size, 1))) {
        return ct_heap_fail(sections.heap, error);
    }
    sections.size = size;
    ct_status status = CT_OK;
    if (self->descriptor < 0) {
        status = ct_scratch_read(&self->pass->spool.scratch, offset, sections.data, size, error);
    } else if (!ct_file_read_at(self->descriptor, sections.data, size, offset)) {
        status = ct_fail_system(error, errno, "read");
    }
    status = status == CT_OK ? ct_fill_piece(piece, &sections, error) : status;
    ct_buffer_free(&sections);
    return status;
}

/* ---- All parts ------------------------------------------------------------------------------- */

/* Gives `first` the reader for the pieces from there to before `end`. */
static ct_status open_reader(ct_pass *pass, ct_spooled *first, const ct_spooled *end,
                             ct_error *error)
{
    ct_job_input *input = pass->spool.open_inputs[first->origin.input];
    if (input && input->reader) {
        /* The input stayed open, and the spool takes over its reader. */
        first->reader = input->reader;
        input->reader = NULL;
        return CT_OK;
    }
    ct_load_options options = {&pass->job->heap.allocator, .max_memory = SIZE_MAX};
    if (first->packed.size > 0) {
        ct_extent file = {first->base + first->packed.offset, first->packed.size};
        return ct_open_packed_extent(&pass->spool.scratch, file, &options, &first->reader, error);
    }
    ct_status status = ct_new_reader(sizeof(spool_reader), &options, &first->reader, error);
    if (status == CT_OK) {
        spool_reader *made = (spool_reader *)first->reader;
        made->reader.piece_size = pass->pieces.piece_size;
        made->reader.part_count = 1;
        made->reader.open_part = open_part;
        made->reader.load = load_piece;
        made->pass = pass;
        made->first = first;
        made->end = end;
        made->descriptor = input ? input->descriptor : -1;
    }
    return status;
}

static int compare_pieces(const void *a, const void *b)
{
    ct_origin first = ((const ct_spooled *)a)->origin;
    ct_origin second = ((const ct_spooled *)b)->origin;
    return ct_comes_before(second, first) - ct_comes_before(first, second);
}

bool ct_open_spooled_parts(ct_pass *pass)
{
    ct_scope *scope = &pass->job->scope;
    ct_spooled *pieces = pass->spool.pieces.items;
    size_t count = pass->spool.pieces.count;
    ct_sort_items(pieces, count, sizeof *pieces, compare_pieces, &scope->heap);

    /* Each turn takes the pieces of one part, from `first` to before `end`. An input that was
     * kept whole has one piece, whose reader may have several parts. */
    for (size_t first = 0, end = 0; first < count && ct_scope_is_ok(scope); first = end) {
        ct_origin origin = pieces[first].origin;
        while (end < count && pieces[end].origin.input == origin.input &&
               pieces[end].origin.part == origin.part) {
            end++;
        }
        if (!ct_scope_check(scope,
                            open_reader(pass, &pieces[first], &pieces[end], &scope->error))) {
            return false;
        }
        ct_reader *reader = pieces[first].reader;
        reader->path = ct_inputs_path(pass->inputs, (size_t)origin.input);
        for (size_t i = 0; i < reader->part_count; i++) {
            (void)CT_APPEND(&scope->heap, &pass->spool.parts, (ct_part_ref){reader, i});
        }
    }
    return ct_scope_is_ok(scope);
}
