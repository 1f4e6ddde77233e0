/* Opens one block of a packed file: checks and inflates its streams, and reads the tables at the
 * front of the core stream. Each column then has a cursor at its first value.
 *
 *     core stream:   columns' codings and sizes | shapes | the values of most columns | text
 *     other stream:  the values of the columns that lie *apart*, which hold only args
 *
 * The other stream is not even read unless some wanted arg lies in it. A block's checksums may be
 * right and its tables still be forged, so every count and number in them is checked.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A block stores its numbers in *columns*. A *shape* is what many of its records share: a
 *     name, a category, the keys and types of the args, and the columns that hold the rest.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A block's *text* is its strings and raw bytes. The *fixed* columns are those that every
 *     block has.
 *   - The *index*, at the end of the file, is a copy of all the frame headers. */
#include "core/store/packed/reading.h"

#include "core/base/sum.h"
#include "core/io/deflate.h"

static bool fail_open_block(ct_block *block, const char *fault)
{
    ct_scope *scope = &block->scope;
    return ct_scope_check(scope, ct_fail_frame(ct_scope_error(scope), block->frame, fault));
}

/* ---- Streams --------------------------------------------------------------------------------- */

/* Fills an empty buffer with one of the frame's streams. The frame's header is read along with the
 * core stream and checked, since it may so far be known only from the index. */
static bool inflate_frame_stream(ct_block *block, size_t number, ct_buffer *out)
{
    const ct_packed_frame *frame = block->frame;
    ct_packed_stream stream = frame->streams[number];
    bool is_core = number == CT_CORE_STREAM;
    size_t header_size = is_core ? frame->header_size : 0;
    uint64_t offset = frame->offset + (is_core ? 0 : ct_frame_size(frame) - stream.stored_size);
    ct_buffer room = {.heap = &block->scope.heap};
    const uint8_t *stored = NULL;
    if (!ct_scope_check(&block->scope,
                        ct_contents_read(block->contents, offset,
                                         ct_size_add(header_size, stream.stored_size), &room,
                                         &stored, &block->scope.error))) {
        return false;
    }
    if (is_core && !ct_is_header_of_frame(frame, stored)) {
        return fail_open_block(block, "its frame header is not the one in the index");
    }
    stored += header_size;
    if (ct_crc32(0, stored, stream.stored_size) != stream.crc) {
        return fail_open_block(block, "the checksum of its content is wrong");
    }
    ct_inflate_buffers buffers = {stored, stream.stored_size, ct_buffer_push(out, stream.size),
                                  stream.size};
    if (!buffers.out) {
        return ct_scope_check(&block->scope, ct_heap_fail(out->heap, &block->scope.error));
    }
    bool is_whole = (stream.size == 0 && stream.stored_size == 0) ||
                    ct_inflate_exactly(buffers, &block->scope.heap) == CT_INFLATE_ENDED;
    ct_buffer_free(&room);
    return is_whole ||
           fail_open_block(block, "it does not inflate to the size that its frame header gives");
}

ct_status ct_unpack_table(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_buffer *table, ct_error *error)
{
    ct_block block = {.contents = contents, .frame = frame};
    ct_scope_open(&block.scope, contents->heap);
    inflate_frame_stream(&block, CT_CORE_STREAM, table);
    return ct_scope_close(&block.scope, error);
}

/* ---- Tables ---------------------------------------------------------------------------------- */

typedef struct block_table_reader {
    ct_block *block;
    ct_cursor cursor;
    ct_column *columns;
    size_t column_count;

    /* Every shape is used, so one record of each fits in the block. This bounds their memory. */
    uint32_t plain_left;
} block_table_reader;

/* Fails with `fault` unless `condition` holds. A cursor that has run past its end gives zeros,
 * which may look like other faults, so that overrun is reported first. */
static bool require_of_tables(block_table_reader *reader, bool condition, const char *fault)
{
    return reader->cursor.is_cut ? fail_open_block(reader->block, "its tables overrun its body")
                                 : condition || fail_open_block(reader->block, fault);
}

/* Reads each column's coding and factor, and then each one's size. Those three take a byte or more
 * each, which bounds the count before memory is taken for it. That check needs no message of its
 * own: if it fails, the cursor is cut. */
static bool read_column_table(block_table_reader *reader)
{
    uint64_t count = ct_cursor_varint(&reader->cursor);
    if (!require_of_tables(reader, count >= CT_FIXED_COLUMN_COUNT && count <= CT_MOST_COLUMNS,
                           "it has too few or too many columns") ||
        !require_of_tables(reader, ct_cursor_has(&reader->cursor, 3 * count), "")) {
        return false;
    }
    reader->column_count = (size_t)count;
    reader->columns =
        CT_EXTEND(&reader->block->scope.heap, &reader->block->body.columns, (size_t)count);
    bool is_ok = reader->columns != NULL;
    for (size_t i = 0; is_ok && i < count; i++) {
        uint64_t coding = ct_cursor_varint(&reader->cursor);
        bool is_apart = coding >= CT_CODING_APART && i >= CT_FIXED_COLUMN_COUNT;
        coding -= is_apart ? CT_CODING_APART : 0;
        is_ok =
            require_of_tables(reader, coding < CT_CODING_COUNT, "a column has an unknown coding");
        reader->columns[i] = (ct_column){
            .coding = (ct_coding)coding,
            .factor = ct_cursor_varint(&reader->cursor),
            .is_apart = is_apart,
            .is_used = i < CT_FIXED_COLUMN_COUNT || !reader->block->keys.is_wanted,
        };
    }
    for (size_t i = 0; is_ok && i < count; i++) {
        reader->columns[i].size = ct_cursor_varint(&reader->cursor);
    }
    return is_ok;
}

static bool read_column_number(block_table_reader *reader, ct_column **column)
{
    uint64_t number = ct_cursor_varint(&reader->cursor);
    *column = &reader->columns[number < reader->column_count ? number : 0];
    return require_of_tables(reader, number < reader->column_count,
                             "a shape names a column that is not there");
}

static uint32_t plain_size_of_arg(ct_type type)
{
    uint8_t example[CT_ARG_MOST_SIZE];
    return (uint32_t)(ct_put_arg(example, (ct_raw_arg){.type = type}) - example);
}

static bool add_to_shape_size(block_table_reader *reader, ct_shape *shape, uint32_t size)
{
    bool fits = size <= reader->plain_left;
    reader->plain_left -= size;
    shape->least_size += size;
    return require_of_tables(reader, fits, "it has more shapes than it could use");
}

/* `*key` is that of the shape's previous arg, and becomes that of this one. */
static bool read_shape_arg(block_table_reader *reader, ct_shape *shape, uint32_t *key)
{
    *key += (uint32_t)ct_unzigzag(ct_cursor_varint(&reader->cursor));
    uint64_t type = ct_cursor_varint(&reader->cursor);
    ct_shape_arg arg = {*key, .type = (ct_type)type};
    if (!require_of_tables(reader, type <= CT_BOOL, "a shape has an unknown arg type") ||
        !read_column_number(reader, &arg.column)) {
        return false;
    }
    ct_wanted_keys keys = reader->block->keys;
    /* If `is_wanted` is NULL, every column is marked as used already, so it is not called. */
    arg.column->is_used = arg.column->is_used || keys.is_wanted(keys.context, *key);
    shape->arg_count++;
    return add_to_shape_size(reader, shape, plain_size_of_arg(arg.type)) &&
           CT_APPEND(&reader->block->scope.heap, &reader->block->body.args, arg);
}

/* `*name` is that of the previous shape, and becomes that of this one. */
static bool read_block_shape(block_table_reader *reader, uint32_t *name)
{
    ct_body *body = &reader->block->body;
    *name += (uint32_t)ct_unzigzag(ct_cursor_varint(&reader->cursor));
    ct_shape shape = {*name, (uint32_t)ct_cursor_varint(&reader->cursor),
                      .first_arg = (uint32_t)body->args.count};
    bool is_ok = true;
    for (size_t i = 0; is_ok && i < CT_SHAPE_COLUMN_COUNT; i++) {
        is_ok = read_column_number(reader, &shape.columns[i]) &&
                require_of_tables(reader, !shape.columns[i]->is_apart,
                                  "a shape's times lie among the args");
        shape.columns[i]->is_used = true;
    }
    is_ok = is_ok && add_to_shape_size(reader, &shape, CT_NODE_LEAST_SIZE);
    uint64_t arg_count = ct_cursor_varint(&reader->cursor);
    for (uint32_t key = 0; is_ok && shape.arg_count < arg_count;) {
        is_ok = read_shape_arg(reader, &shape, &key);
    }
    return is_ok && CT_APPEND(&reader->block->scope.heap, &body->shapes, shape);
}

/* Columns are shared, so only after the last shape is it known which of them nobody wants. */
static void omit_unwanted_args(ct_body *body)
{
    ct_shape_arg *args = body->args.items;
    for (size_t number = 0; number < body->shapes.count; number++) {
        ct_shape *shape = &body->shapes.items[number];
        uint32_t end = shape->first_arg + shape->arg_count;
        shape->arg_count = 0;
        for (uint32_t i = shape->first_arg; i < end; i++) {
            if (args[i].column->is_used) {
                args[shape->first_arg + shape->arg_count++] = args[i];
            } else {
                shape->omitted_size += plain_size_of_arg(args[i].type);
            }
        }
        shape->least_size -= shape->omitted_size;
    }
}

/* Gives their values to the columns that lie in one stream. */
static void find_column_values(block_table_reader *reader, ct_cursor *stream, bool are_apart)
{
    for (size_t i = 0; i < reader->column_count; i++) {
        ct_column *column = &reader->columns[i];
        if (column->is_apart == are_apart) {
            const uint8_t *values = ct_cursor_take(stream, column->size);
            column->cursor = ct_cursor_over(values, values ? (size_t)column->size : 0);
        }
    }
}

/* The columns that lie apart must fill their stream exactly, whether or not it is read. */
static bool find_values_apart(block_table_reader *reader)
{
    ct_block *block = reader->block;
    ct_buffer *stream = &block->streams[CT_ARG_STREAM];
    uint64_t size = 0;
    bool is_needed = !block->keys.is_wanted;
    for (size_t i = 0; i < reader->column_count; i++) {
        const ct_column *column = &reader->columns[i];
        size = ct_saturating_add(size, column->is_apart ? column->size : 0);
        is_needed |= column->is_apart && column->is_used;
    }
    if (!require_of_tables(reader, size == block->frame->streams[CT_ARG_STREAM].size,
                           "its tables overrun its body") ||
        (is_needed && !stream->data && !inflate_frame_stream(block, CT_ARG_STREAM, stream))) {
        return false;
    }
    ct_cursor values = ct_cursor_over(stream->data, stream->size);
    find_column_values(reader, &values, true);
    return true;
}

/* Reads the tables, which puts each column's cursor at its start. Opening a block does this too. */
ct_status ct_rewind_block(ct_block *block, ct_error *error)
{
    ct_body *body = &block->body;
    const ct_buffer *core = &block->streams[CT_CORE_STREAM];
    block_table_reader reader = {block, ct_cursor_over(core->data, core->size),
                                 .plain_left = block->frame->plain_size};
    body->columns.count = 0;
    body->shapes.count = 0;
    body->args.count = 0;
    bool is_ok = read_column_table(&reader);
    uint32_t name = 0;
    for (uint64_t left = ct_cursor_varint(&reader.cursor); is_ok && left > 0; left--) {
        is_ok = read_block_shape(&reader, &name);
    }
    if (is_ok) {
        omit_unwanted_args(body);
        find_column_values(&reader, &reader.cursor, false);
        body->text = ct_cursor_over(reader.cursor.next, ct_cursor_left(&reader.cursor));
        find_values_apart(&reader);
    }
    return ct_scope_status(&block->scope, error);
}

ct_status ct_open_block(ct_block *block, const ct_contents *contents, const ct_packed_frame *frame,
                        ct_wanted_keys keys, ct_error *error)
{
    ct_heap *heap = &block->scope.heap;
    *block = (ct_block){
        .contents = contents,
        .frame = frame,
        .keys = keys,
        .streams = {{.heap = heap}, {.heap = heap}},
    };
    ct_scope_open(&block->scope, contents->heap);
    bool is_block = frame->plain_size > 0;
    return inflate_frame_stream(block, CT_CORE_STREAM, &block->streams[CT_CORE_STREAM]) && is_block
               ? ct_rewind_block(block, error)
               : ct_scope_status(&block->scope, error);
}

void ct_close_block(ct_block *block)
{
    ct_scope_close(&block->scope, NULL);
}

static bool is_cursor_used_up(const ct_cursor *cursor)
{
    return !cursor->is_cut && ct_cursor_left(cursor) == 0;
}

bool ct_body_is_used_up(const ct_body *body)
{
    const ct_column *columns = body->columns.items;
    for (size_t i = 0; i < body->columns.count; i++) {
        if (columns[i].is_used && !is_cursor_used_up(&columns[i].cursor)) {
            return false;
        }
    }
    return is_cursor_used_up(&body->text);
}
