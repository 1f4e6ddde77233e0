/* Opens any of calltree's own files for reading in pieces, and is itself the reader of plain ones.
 *
 * A plain file is a head and then a section for each thread. It has no index, and a section does
 * not state its size, so it is read as a stream: each piece is the next few sections. Once a
 * section's nodes are indexed it cannot move. So each piece is read into a block of a guessed size,
 * and checked as it arrives. Where the guess was too small, the block grows and the checking starts
 * again. What was read past the piece's last section is copied, and begins the next block.
 *
 * A file keeps its metadata in its last string. If a node refers to that string, ct_load() takes
 * it for an ordinary string after all. This reader refuses such a node, since earlier pieces have
 * gone out with that metadata.
 *
 * Terms:
 *   - A *piece* is some threads of one tree, which are read together.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *heap* (ct_heap) is an allocator that counts its bytes against a limit. Its *room* is
 *     what is left.
 *   - A *plain file* is the uncompressed format, DFTCGRP2. The other two kinds are the
 *     compressed *packed* file, and the *journal* that a running program writes.
 *   - A *block* here is one allocation. The *unused* bytes have been read but belong to no piece
 *     yet. */
#include "query/sources/reader.h"

#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/io/os.h"
#include "core/store/store.h"

enum {
    FIRST_READ = 64 << 10,
    FIRST_NODE_SIZE = 192, /* a call with some eight args, and its place in the sequence */
    MOST_THREADS_PER_PIECE = 256
};

typedef struct plain_reader {
    ct_reader reader;
    ct_source *source;
    ct_tree *head;
    const uint8_t *in_place; /* the whole file, if it is mapped or borrowed */
    uint64_t size;           /* of the file, or CT_UNKNOWN_SIZE until its end has been met */

    uint32_t position;  /* of the next thread */
    uint64_t offset;    /* of that thread's section */
    ct_buffer unused;   /* what has been read from there on */
    uint64_t node_size; /* the mean in the latest section */
} plain_reader;

static uint64_t size_left(const plain_reader *self)
{
    return self->size - self->offset;
}

/* Reads until `size` bytes are unused or the file ends. */
static ct_status read_unused(plain_reader *self, size_t size, ct_error *error)
{
    ct_status status = ct_source_read_up_to(self->source, &self->unused, size, error);
    if (status == CT_OK && self->unused.size < size) {
        self->size = self->offset + self->unused.size;
    }
    return status;
}

/* ---- Pieces ---------------------------------------------------------------------------------- */

/* Of the section at the cursor, or 0 if its head is not there. */
static uint64_t next_node_count(ct_cursor cursor)
{
    ct_read_thread_key(&cursor);
    return ct_cursor_u32(&cursor);
}

/* Assumes that nodes are a quarter larger than in the latest section. */
static uint64_t guess_section_size(const plain_reader *self, uint64_t node_count)
{
    return CT_SECTION_LEAST_SIZE + node_count * (self->node_size + self->node_size / 4);
}

/* Adds sections while they fit the cursor's block, and leaves the cursor after the last. A later
 * one that is cut or damaged gets another try as the first of the next piece. */
static ct_status add_sections(plain_reader *self, ct_tree *piece, ct_cursor *cursor,
                              ct_error *error)
{
    do {
        ct_cursor after = *cursor;
        uint32_t position = self->position + piece->thread_count;
        self->head->threads[position].file_offset = self->offset + ct_cursor_offset(cursor);
        ct_status status = ct_piece_add(piece, self->head, position, &after, error);
        const ct_thread *added = &piece->threads[piece->thread_count - 1];
        if (status != CT_OK) {
            /* ct_piece_add() counts a thread even if it fails, so take that back. A piece's
             * `file_size` is the bytes of its sections. */
            piece->file_size = ct_cursor_offset(cursor);
            piece->thread_count--;
            bool is_of_the_bytes = status == CT_ERR_TRUNCATED || status == CT_ERR_CORRUPT;
            return piece->thread_count > 0 && is_of_the_bytes ? CT_OK : status;
        }
        if (added->node_count > 0) {
            self->node_size = ct_size_min(added->section.size / added->node_count, UINT16_MAX);
        }
        *cursor = after;
    } while (piece->thread_count < MOST_THREADS_PER_PIECE &&
             self->position + piece->thread_count < self->head->thread_count &&
             ct_cursor_offset(cursor) + guess_section_size(self, next_node_count(*cursor)) <=
                 self->reader.piece_size);
    return CT_OK;
}

/* Leaves `*piece` NULL after a failure. */
static ct_status make_piece(plain_reader *self, ct_cursor *cursor, ct_tree **piece, ct_error *error)
{
    size_t count = ct_size_min(self->head->thread_count - self->position, MOST_THREADS_PER_PIECE);
    cursor->file_offset = self->offset;
    ct_status status = ct_piece_new(self->head, count, piece, error);
    if (status == CT_OK && !ct_tree_expect_blocks(*piece, 1)) {
        status = ct_heap_fail(&(*piece)->heap, error);
    }
    if (status == CT_OK) {
        status = add_sections(self, *piece, cursor, error);
    }
    if (status != CT_OK) {
        ct_tree_free(*piece);
        *piece = NULL;
    }
    return status;
}

static void forget_pages(ct_range bytes)
{
    ct_os_forget_pages(bytes.data, bytes.size);
}

/* The pages of a mapped file are let go with each piece, so that few stay resident. */
static ct_status take_in_place(plain_reader *self, ct_tree **piece, ct_error *error)
{
    ct_cursor cursor = ct_cursor_over(self->in_place + self->offset, (size_t)size_left(self));
    ct_status status = make_piece(self, &cursor, piece, error);
    if (status == CT_OK && self->head->release_foreign) {
        /* ct_tree_free() calls `release_foreign` on the range `foreign`. The head has such a
         * function only if the file is mapped. */
        (*piece)->foreign = (ct_range){cursor.start, ct_cursor_offset(&cursor)};
        (*piece)->release_foreign = forget_pages;
    }
    return status;
}

/* Gives the block to the piece, and keeps a copy of what lies past its sections. */
static ct_status hand_over_block(plain_reader *self, ct_tree **piece, ct_error *error)
{
    ct_buffer block = self->unused;
    size_t used = (size_t)(*piece)->file_size;
    self->unused = (ct_buffer){.heap = &self->reader.heap};
    bool is_kept = ct_buffer_append(&self->unused, block.data + used, block.size - used);
    ct_heap_disown(&self->reader.heap, block.capacity);
    ct_tree_own(*piece, &block);
    return is_kept ? CT_OK : ct_heap_fail(&self->reader.heap, error);
}

/* Tries to read a piece into a block of `size` bytes. If that is too small, it succeeds with no
 * piece. */
static ct_status try_block(plain_reader *self, size_t size, ct_tree **piece, ct_error *error)
{
    ct_buffer *block = &self->unused;
    size = ct_size_min(ct_size_max(size, block->size), ct_size_from_u64(size_left(self)));
    if (size > block->capacity && !ct_buffer_set_capacity(block, size)) {
        return ct_heap_fail(&self->reader.heap, error);
    }
    ct_supply supply;
    ct_cursor cursor = ct_cursor_supplied(&supply, self->source, block->data, size);
    /* The cursor reads from the source into the block as parsing needs more. `filled` tells it that
     * the unused bytes are there already. */
    supply.filled += ct_size_min(block->size, size);
    ct_status status = make_piece(self, &cursor, piece, error);
    block->size = (size_t)(supply.filled - block->data);
    if (supply.error.status != CT_OK) {
        return ct_fail_like(error, &supply.error);
    }
    if (status == CT_ERR_TRUNCATED && size < size_left(self)) {
        return read_unused(self, size, error); /* which shows whether it was the file that ended */
    }
    return status == CT_OK ? hand_over_block(self, piece, error) : status;
}

static ct_status take_from_source(plain_reader *self, ct_tree **piece, ct_error *error)
{
    ct_status status = read_unused(self, CT_SECTION_HEAD_SIZE, error);
    uint64_t node_count = next_node_count(ct_cursor_over(self->unused.data, self->unused.size));
    size_t least = ct_size_from_u64(CT_SECTION_LEAST_SIZE + node_count * CT_NODE_LEAST_SIZE);
    size_t size = ct_size_from_u64(guess_section_size(self, node_count));

    /* Neither a guess nor a damaged count may cause a refusal by itself. */
    size = ct_size_max(size <= ct_heap_room(&self->reader.heap) / 2 ? size : 0,
                       self->reader.piece_size);
    while (status == CT_OK && !*piece) {
        status = try_block(self, size, piece, error);
        /* For the next try, double the size if memory allows, and else add at least an eighth. */
        size_t growth = ct_size_min(size, ct_heap_room(&self->reader.heap) / 2);
        size = ct_size_max(ct_size_add(size, ct_size_max(growth, size / 8)), least);
    }
    return status;
}

static ct_status check_end(plain_reader *self, ct_error *error)
{
    ct_status status = self->size == CT_UNKNOWN_SIZE ? read_unused(self, 1, error) : CT_OK;
    if (status != CT_OK || size_left(self) == 0) {
        return status;
    }
    return ct_fail_excess(error, self->offset, self->size == CT_UNKNOWN_SIZE ? 0 : self->size);
}

static ct_status take_piece(ct_reader *reader, ct_tree **piece, ct_error *error)
{
    plain_reader *self = (plain_reader *)reader;
    if (self->position == self->head->thread_count) {
        return check_end(self, error);
    }
    ct_status status =
        self->in_place ? take_in_place(self, piece, error) : take_from_source(self, piece, error);
    if (status != CT_OK) {
        ct_tree_free(*piece);
        *piece = NULL;
        return ct_mention_salvage(error, status);
    }
    self->position += (*piece)->thread_count;
    self->offset += (*piece)->file_size;
    return CT_OK;
}

static void close_reader(ct_reader *reader)
{
    plain_reader *self = (plain_reader *)reader;
    ct_tree_free(self->head);
    ct_buffer_free(&self->unused);
}

/* ---- The head -------------------------------------------------------------------------------- */

/* Reads until the head is there, and also enough bytes for the threads that it counts, since those
 * get memory. Sets `*size` to that of the head, or to 0 if the file ends first. */
static ct_status read_head(plain_reader *self, size_t *size, ct_error *error)
{
    ct_buffer *unused = &self->unused;
    size_t wanted = ct_size_min(self->reader.piece_size, FIRST_READ);
    for (; *size == 0 && unused->size < self->size; wanted = ct_size_multiply(wanted, 2)) {
        ct_status status = read_unused(self, wanted, error);
        if (status != CT_OK) {
            return status;
        }
        ct_image_survey survey = ct_survey_head((ct_range){unused->data, unused->size});
        uint64_t least = survey.least_size;
        *size = least <= unused->size ? survey.head_size : 0;

        /* A head that cannot fit is refused now. Asking for the memory gives the heap's error. */
        if (least > ct_size_add(unused->capacity, ct_heap_room(unused->heap)) &&
            least <= self->size && !ct_buffer_set_capacity(unused, ct_size_from_u64(least))) {
            return ct_heap_fail(unused->heap, error);
        }
    }
    return CT_OK;
}

/* Reads and parses the head. If the file turns out to be small, or to end inside its head, it is
 * parsed whole into `*whole` instead, and the caller must close the reader. That parse also says
 * where a cut file ends. */
static ct_status start_from_source(plain_reader *self, const ct_load_options *options,
                                   ct_tree **whole, ct_error *error)
{
    ct_buffer *unused = &self->unused;
    size_t size = 0;
    ct_status status = read_head(self, &size, error);
    if (status != CT_OK) {
        return status;
    }
    if (size == 0 || self->size <= self->reader.piece_size) {
        *whole = self->head;
        self->head = NULL;
        return ct_tree_adopt_image(*whole, unused, options, error);
    }
    uint8_t *head = ct_arena_allocate(&self->head->arena, size);
    if (!head) {
        return ct_heap_fail(&self->head->heap, error);
    }
    memcpy(head, unused->data, size);
    unused->size -= size;
    memmove(unused->data, unused->data + size, unused->size);
    self->offset = size;
    return ct_tree_parse_head(self->head, (ct_range){head, size}, error);
}

static ct_status start_in_place(plain_reader *self, ct_error *error)
{
    ct_range file = {self->in_place, (size_t)self->size};
    ct_image_survey survey = ct_survey_head(file);
    if (survey.head_size == 0 || survey.least_size > file.size) { /* this says where it is cut */
        return ct_tree_parse(self->head, ct_cursor_over(file.data, file.size), error);
    }
    self->offset = survey.head_size;
    return ct_tree_parse_head(self->head, (ct_range){file.data, survey.head_size}, error);
}

static ct_status open_plain_reader(const ct_input *input, const ct_load_options *options,
                                   size_t piece_size, ct_reader **reader, ct_tree **whole,
                                   ct_error *error)
{
    ct_cursor header = ct_cursor_over(input->head.data, input->head.size);
    ct_status status = ct_read_header(&header, error);
    status = status == CT_OK ? ct_new_reader(sizeof(plain_reader), options, reader, error) : status;
    if (status != CT_OK) {
        return status;
    }
    plain_reader *self = (plain_reader *)*reader;
    ct_heap *heap = &self->reader.heap;
    self->reader.next_tree = take_piece;
    self->reader.close = close_reader;
    self->reader.piece_size = ct_size_max(piece_size, CT_SECTION_LEAST_SIZE);
    self->source = input->source;
    self->size = input->size;
    self->unused.heap = heap;
    self->node_size = FIRST_NODE_SIZE;
    status = ct_tree_new(&heap->allocator, heap->limit, &self->head, error);
    if (status != CT_OK) {
        return status;
    }
    self->in_place = ct_bytes_in_place(self->head, input, options);
    return self->in_place ? start_in_place(self, error)
                          : start_from_source(self, options, whole, error);
}

/* ---- Any of calltree's own files ------------------------------------------------------------- */

/* A small plain file, a packed one of version 1, and any file under salvage are loaded whole. */
ct_status ct_open_reader(ct_input *input, const ct_load_options *options, size_t piece_size,
                         ct_reader **reader, ct_error *error)
{
    *reader = NULL;
    const char *name = ct_container_name(input->head);
    ct_tree *whole = NULL;
    ct_status status = CT_OK;
    if (name && !options->salvage && input->head.size >= CT_HEADER_SIZE) {
        if (strcmp(name, "packed") == 0) {
            status = ct_open_packed_reader(input, options, reader, error);
        } else if (strcmp(name, "journal") == 0) {
            status = ct_open_journal_reader(input, options, piece_size, reader, error);
        } else if (input->size > piece_size) {
            status = open_plain_reader(input, options, piece_size, reader, &whole, error);
        }
    }
    if (status != CT_OK || (*reader && !whole)) {
        ct_tree_free(whole);
        return ct_mention_salvage(error, status);
    }
    /* There is no reader of pieces, so the file is loaded whole, unless that has happened
     * already. */
    ct_close_reader(*reader);
    *reader = NULL;
    status = whole ? CT_OK : ct_load_input(input, options, &whole, error);
    return status == CT_OK ? ct_open_tree_reader(whole, reader, error) : status;
}
