/* Each function that returns a bool gives false if what comes next does not fit in the block, and
 * then has taken nothing. */
#include "core/store/packed/writing.h"

#include "core/base/sum.h"
#include "core/format/head.h"
#include "core/format/keys.h"
#include "core/format/process.h"
#include "core/format/varint.h"

enum {
    /* Ids take more memory to encode than records of their size, so they fill less of a block. */
    SLICED_IDS_END = CT_PACKED_BLOCK_SIZE / 4
};

/* What comes next, once no bytes or ids are left of a slice. */
enum {
    HEADER = 0,
    STRING,
    THREAD,
    RECORD,
    ARG_COUNT, /* of a sliced record */
    ARG,
    SEQUENCE,
    THREAD_END
};

void ct_cutter_init(ct_cutter *cutter, ct_heap *heap)
{
    *cutter = (ct_cutter){
        .roles.heap = heap,
        .place.calls.kind = CT_FRAME_THREADS,
        .threads.heap = heap,
        .sliced.heap = heap,
        .spine = {.section.heap = heap, .open.heap = heap},
    };
}

void ct_cutter_free(ct_cutter *cutter)
{
    ct_buffer_free(&cutter->roles);
    ct_buffer_free(&cutter->threads);
    ct_buffer_free(&cutter->sliced);
    ct_buffer_free(&cutter->spine.section);
    ct_buffer_free(&cutter->spine.open);
}

static void append(ct_cutter *cutter, ct_buffer *buffer, const void *bytes, size_t size)
{
    cutter->was_refused |= !ct_buffer_append(buffer, bytes, size);
}

static bool is_block_empty(const ct_cutter *cutter)
{
    return cutter->place.block.frame.plain_size == 0;
}

/* Adds the first `size` bytes of `rest` to the block. */
static bool take(ct_cutter *cutter, ct_range rest, ct_element_kind kind, uint64_t size)
{
    if (size == 0 || size > rest.size) {
        return false;
    }
    ct_draft *block = &cutter->place.block;
    ct_element *elements = ct_buffer_items(&cutter->drafts->elements);
    if (kind <= CT_ELEMENT_IDS && block->end > block->first &&
        elements[block->end - 1].kind == kind) {
        elements[block->end - 1].size += (uint32_t)size;
    } else {
        append(cutter, &cutter->drafts->elements, &(ct_element){kind, (uint32_t)size},
               sizeof *elements);
        block->end = cutter->drafts->elements.size / sizeof *elements;
    }
    block->frame.plain_size += (uint32_t)size;
    cutter->place.thread_size += size;
    return true;
}

/* ---- The head -------------------------------------------------------------------------------- */

static ct_key_role role_of(ct_string key)
{
    if (!ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
        return CT_ROLE_NONE;
    }
    if (ct_string_is(key, CT_ARG_FLAGS)) {
        return CT_ROLE_FLAGS;
    }
    if (ct_string_is(key, CT_ARG_COUNT)) {
        return CT_ROLE_COUNT;
    }
    return ct_string_is(key, CT_ARG_LENGTH) ? CT_ROLE_LENGTH : CT_ROLE_OURS;
}

static bool take_header(ct_cutter *cutter, ct_range rest)
{
    if (!take(cutter, rest, CT_ELEMENT_BYTES, CT_HEADER_SIZE + CT_COUNT_SIZE)) {
        return false;
    }
    cutter->place.strings_left = ct_get_u32(rest.data + CT_HEADER_SIZE);
    cutter->place.expected = STRING;
    return true;
}

static bool take_string(ct_cutter *cutter, ct_range rest)
{
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    ct_string text = ct_cursor_string(&cursor);
    if (!cursor.is_cut) {
        bool has_nul = memchr(text.data, '\0', text.size) != NULL;
        take(cutter, rest, has_nul ? CT_ELEMENT_BYTES : CT_ELEMENT_STRINGS,
             ct_cursor_offset(&cursor));
    } else if (is_block_empty(cutter) && take(cutter, rest, CT_ELEMENT_BYTES, CT_COUNT_SIZE)) {
        cutter->place.bytes_left = ct_get_u32(rest.data);
    } else {
        return false;
    }
    uint8_t role = (uint8_t)role_of(text);
    append(cutter, &cutter->roles, &role, 1);
    cutter->place.strings_left--;
    return true;
}

static bool take_thread_count(ct_cutter *cutter, ct_range rest)
{
    if (!take(cutter, rest, CT_ELEMENT_BYTES, CT_COUNT_SIZE)) {
        return false;
    }
    cutter->place.threads_left = ct_get_u32(rest.data);
    cutter->place.calls.thread_count = cutter->place.threads_left;
    cutter->place.expected = THREAD;
    return true;
}

/* ---- Records --------------------------------------------------------------------------------- */

/* How many nodes there are, and between which times. */
typedef struct extent {
    uint64_t count;
    uint64_t least;
    uint64_t most;
} extent;

static const extent no_nodes = {0, UINT64_MAX, 0};

static extent with_node(extent nodes, uint64_t least, uint64_t most)
{
    return (extent){nodes.count + 1, least < nodes.least ? least : nodes.least,
                    most > nodes.most ? most : nodes.most};
}

static void count_nodes(ct_packed_frame *frame, extent nodes)
{
    if (nodes.count > 0 && (frame->node_count == 0 || nodes.least < frame->least_time)) {
        frame->least_time = nodes.least;
    }
    frame->most_time = nodes.most > frame->most_time ? nodes.most : frame->most_time;
    frame->node_count += nodes.count;
}

/* For a record that may have flags or a length. */
static void note_any_record(ct_cutter *cutter, const uint8_t *record, bool has_children)
{
    ct_node_head head = ct_get_node_head(record);
    bool has_count = false;
    uint64_t flags = 0;
    uint64_t length = head.duration;
    ct_raw_args args = ct_raw_args_of(record);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        uint8_t role = arg.type == CT_U64 ? cutter->roles.data[arg.key] : CT_ROLE_NONE;
        has_count |= role == CT_ROLE_COUNT;
        flags |= role == CT_ROLE_FLAGS ? arg.bits : 0;
        length = role == CT_ROLE_LENGTH && arg.bits > length ? arg.bits : length;
    }
    extent node = {1, head.start, ct_saturating_add(head.start, length)};
    if ((flags & (CT_MARK | CT_SUMMARY)) == 0) {
        count_nodes(&cutter->place.calls, node);
    }

    /* A stand-in adds up durations. Summaries, aggregates and odd marks take some other time from
     * their callers, so their blocks are always read. */
    bool is_odd_mark = (flags & CT_MARK) != 0 && head.level != 0 &&
                       (has_count || has_children || head.duration > 0);
    bool is_timeless = is_odd_mark || (flags & CT_SUMMARY) != 0;
    count_nodes(&cutter->place.block.frame, is_timeless ? (extent){1, 0, UINT64_MAX} : node);
}

/* Does what ct_check_node() does, and sets `*is_plain` unless the record has flags or a length. */
static CT_ALWAYS_INLINE bool skip_record(const ct_cutter *cutter, ct_cursor *cursor, bool *is_plain)
{
    uint32_t string_count = (uint32_t)cutter->roles.size;
    if (ct_check_node_head(cursor, string_count) != CT_NODE_VALID) {
        return false;
    }
    *is_plain = true;
    for (uint32_t left = ct_get_u32(cursor->next - CT_COUNT_SIZE); left > 0; left--) {
        const uint8_t *arg = cursor->next;
        if (ct_check_arg(cursor, string_count) != CT_NODE_VALID) {
            return false;
        }
        *is_plain &= cutter->roles.data[ct_get_u32(arg)] < CT_ROLE_FLAGS;
    }
    return true;
}

static bool begin_slicing_record(ct_cutter *cutter, ct_range rest)
{
    if (!is_block_empty(cutter) || !take(cutter, rest, CT_ELEMENT_BYTES, CT_NODE_HEAD_SIZE)) {
        return false;
    }
    cutter->sliced.size = 0;
    append(cutter, &cutter->sliced, rest.data, CT_NODE_CHILD_COUNT_AT);
    cutter->was_refused |= !ct_buffer_append_u32(&cutter->sliced, 0);
    cutter->place.ids_left = ct_get_u32(rest.data + CT_NODE_CHILD_COUNT_AT);
    cutter->place.expected = ARG_COUNT;

    /* A cut takes a sliced record from the spine, where no leaf stands. */
    cutter->has_sliced_children = cutter->place.ids_left > 0;
    cutter->spine.is_wanted &= cutter->has_sliced_children;
    return true;
}

static bool take_records(ct_cutter *cutter, ct_range rest)
{
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    extent plain_calls = no_nodes;
    const uint8_t *record = rest.data;
    uint32_t left = cutter->place.nodes_left;
    for (bool is_plain = true; left > 0 && skip_record(cutter, &cursor, &is_plain); left--) {
        ct_node_head head = ct_get_node_head(record);
        if (is_plain) {
            plain_calls =
                with_node(plain_calls, head.start, ct_saturating_add(head.start, head.duration));
        } else {
            note_any_record(cutter, record, head.child_count > 0);
        }
        record = cursor.next;
    }
    size_t size = (size_t)(record - rest.data);
    cutter->place.nodes_left = left;
    count_nodes(&cutter->place.calls, plain_calls);
    count_nodes(&cutter->place.block.frame, plain_calls);
    ct_open_calls_add_records(&cutter->spine, (ct_range){rest.data, size},
                              &cutter->place.block.frame);
    return take(cutter, rest, CT_ELEMENT_RECORDS, size) || begin_slicing_record(cutter, rest);
}

static bool take_sliced_args(ct_cutter *cutter, ct_range rest)
{
    ct_cut_place *place = &cutter->place;
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    uint32_t args_left = place->expected == ARG ? place->args_left - 1 : ct_cursor_u32(&cursor);
    bool is_valid = place->expected == ARG
                        ? ct_check_arg(&cursor, (uint32_t)cutter->roles.size) == CT_NODE_VALID
                        : !cursor.is_cut;
    if (!is_valid || !take(cutter, rest, CT_ELEMENT_BYTES, ct_cursor_offset(&cursor))) {
        return false;
    }
    append(cutter, &cutter->sliced, rest.data, ct_cursor_offset(&cursor));
    place->args_left = args_left;
    place->expected = args_left > 0 ? ARG : RECORD;
    if (args_left == 0 && !cutter->was_refused) {
        ct_range record = {cutter->sliced.data, cutter->sliced.size};
        note_any_record(cutter, record.data, cutter->has_sliced_children);
        ct_open_calls_add_sliced(&cutter->spine, record, &place->block.frame);
        place->nodes_left--;
    }
    return true;
}

/* ---- Threads --------------------------------------------------------------------------------- */

static void list_thread(ct_cutter *cutter, ct_thread_key key, uint32_t node_count)
{
    ct_cut_place *place = &cutter->place;
    ct_buffer *table = &cutter->threads;
    cutter->was_refused |=
        !ct_buffer_append_varint(table, ct_zigzag((uint64_t)key.pid - place->last_key.pid)) ||
        !ct_buffer_append_varint(table, ct_zigzag((uint64_t)key.tid - place->last_key.tid)) ||
        !ct_buffer_append_varint(table, ct_zigzag((uint64_t)key.host - place->last_key.host)) ||
        !ct_buffer_append_varint(table, node_count);
    place->last_key = key;
    place->thread_size = CT_SECTION_HEAD_SIZE;
}

static bool end_thread(ct_cutter *cutter)
{
    ct_cut_place *place = &cutter->place;
    cutter->was_refused |= !ct_buffer_append_varint(&cutter->threads, place->thread_size);
    place->threads_size = cutter->threads.size;
    place->expected = THREAD;
    return place->block.frame.thread_count > 0;
}

static bool take_thread_head(ct_cutter *cutter, ct_range rest)
{
    ct_cut_place *place = &cutter->place;
    cutter->thread_start = *place;
    if (!take(cutter, rest, CT_ELEMENT_THREAD_HEAD, CT_SECTION_HEAD_SIZE)) {
        return false;
    }
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    ct_thread_key key = ct_read_thread_key(&cursor);
    place->nodes_left = ct_cursor_u32(&cursor);
    place->threads_left--;
    place->expected = RECORD;
    list_thread(cutter, key, place->nodes_left);

    /* Only a block's first thread can go on in the next. */
    cutter->spine.is_wanted = false;
    if (place->block.frame.thread_count++ == 0) {
        ct_open_calls_begin(&cutter->spine, place->nodes_left);
    }
    return true;
}

static bool take_list(ct_cutter *cutter, ct_range rest, ct_element_kind kind)
{
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    ct_ids ids = ct_read_id_list(&cursor);
    if (!cursor.is_cut) {
        take(cutter, rest, kind, ct_cursor_offset(&cursor));
    } else if (take(cutter, rest, CT_ELEMENT_BYTES, CT_COUNT_SIZE)) {
        cutter->place.ids_left = ct_get_u32(rest.data);
    } else {
        return false;
    }
    if (kind == CT_ELEMENT_ROOTS) {
        ct_open_calls_list(&cutter->spine, ids);
    }
    cutter->place.expected = kind == CT_ELEMENT_ROOTS ? SEQUENCE : THREAD_END;
    return true;
}

static bool take_slice(ct_cutter *cutter, ct_range rest)
{
    ct_cut_place *place = &cutter->place;
    if (place->bytes_left > 0) {
        size_t size = ct_size_min(ct_size_from_u64(place->bytes_left), rest.size);
        place->bytes_left -= size;
        return take(cutter, rest, CT_ELEMENT_BYTES, size);
    }
    size_t used = place->block.frame.plain_size;
    size_t room = ct_size_min(rest.size, used < SLICED_IDS_END ? SLICED_IDS_END - used : 0);
    ct_ids ids = {ct_size_min(place->ids_left, room / CT_ID_SIZE), rest.data};
    place->ids_left -= (uint32_t)ids.count;
    if (place->expected != THREAD_END) {
        ct_open_calls_list(&cutter->spine, ids);
    }
    return take(cutter, rest, CT_ELEMENT_IDS, ids.count * CT_ID_SIZE);
}

/* ---- Frames ---------------------------------------------------------------------------------- */

/* It also gives false where the head, a long thread or the file ends. */
static bool take_next(ct_cutter *cutter, ct_range rest)
{
    ct_cut_place *place = &cutter->place;
    if (place->bytes_left > 0 || place->ids_left > 0) {
        return take_slice(cutter, rest);
    }
    switch (place->expected) {
    case HEADER:
        return take_header(cutter, rest);
    case STRING:
        return place->strings_left > 0 ? take_string(cutter, rest)
                                       : take_thread_count(cutter, rest);
    case THREAD:
        return place->block.frame.kind == CT_FRAME_NODES && place->threads_left > 0 &&
               take_thread_head(cutter, rest);
    case RECORD:
        return place->nodes_left > 0 ? take_records(cutter, rest)
                                     : take_list(cutter, rest, CT_ELEMENT_ROOTS);
    case SEQUENCE:
        return take_list(cutter, rest, CT_ELEMENT_SEQUENCE);
    case THREAD_END:
        return end_thread(cutter);
    default:
        return take_sliced_args(cutter, rest);
    }
}

static void draft_table(ct_cutter *cutter, ct_packed_frame frame, const ct_buffer *table)
{
    ct_draft draft = {frame, NULL, cutter->drafts->tables.size,
                      cutter->drafts->tables.size + table->size};
    append(cutter, &cutter->drafts->tables, table->data, table->size);
    append(cutter, &cutter->drafts->frames, &draft, sizeof draft);
}

static void end_block(ct_cutter *cutter)
{
    ct_cut_place *place = &cutter->place;
    ct_packed_frame *frame = &place->block.frame;
    if (place->expected != THREAD && frame->thread_count > 1) {
        *place = cutter->thread_start;
        cutter->drafts->elements.size = place->block.end * sizeof(ct_element);
        cutter->threads.size = place->threads_size;
    }
    ct_open_calls_end_block(&cutter->spine, frame);
    append(cutter, &cutter->drafts->frames, &place->block, sizeof place->block);
    if (place->expected != THREAD) {
        return;
    }
    if (frame->thread_count == 0 && ct_open_calls_end(&cutter->spine)) {
        draft_table(cutter, (ct_packed_frame){.kind = CT_FRAME_OPEN_CALLS}, &cutter->spine.section);
    }
    cutter->is_done = place->threads_left == 0;
    if (cutter->is_done) {
        draft_table(cutter, place->calls, &cutter->threads);
    }
}

size_t ct_cut_block(ct_cutter *cutter, ct_range plain)
{
    ct_draft *block = &cutter->place.block;
    size_t first = cutter->drafts->elements.size / sizeof(ct_element);
    ct_frame_kind kind = cutter->place.expected <= STRING ? CT_FRAME_HEAD : CT_FRAME_NODES;
    *block = (ct_draft){{.kind = kind}, plain.data, first, first};
    for (bool fits = true; fits && !cutter->was_refused;) {
        size_t used = block->frame.plain_size;
        fits = take_next(cutter, (ct_range){plain.data + used, plain.size - used});
    }
    if (!cutter->was_refused) {
        end_block(cutter);
    }
    cutter->was_refused |= cutter->spine.was_refused;
    return cutter->was_refused ? 0 : block->frame.plain_size;
}
