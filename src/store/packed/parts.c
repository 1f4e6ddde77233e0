#include "store/packed/parts.h"

#include "format/head.h"
#include "format/process.h"

/* Moves on to the part that follows, which has this kind and size. */
static void become(ct_part *part, ct_part_kind kind, uint64_t size)
{
    part->kind = kind;
    part->bytes = (ct_range){part->bytes.data + part->bytes.size, (size_t)size};
}

static void next_string(const ct_tree *tree, ct_part *part)
{
    const uint8_t *next = part->bytes.data + part->bytes.size;
    if (next + CT_COUNT_SIZE == tree->head.data + tree->head.size) {
        become(part, CT_PART_THREAD_COUNT, CT_COUNT_SIZE);
    } else {
        become(part, CT_PART_STRING, CT_COUNT_SIZE + (uint64_t)ct_get_u32(next));
    }
}

static void begin_thread(const ct_tree *tree, size_t index, ct_part *part)
{
    *part = (ct_part){.kind = CT_PART_END, .thread = ct_tree_thread(tree, index)};
    if (part->thread) {
        part->kind = CT_PART_THREAD_HEAD;
        part->bytes = (ct_range){part->thread->section.data, CT_SECTION_HEAD_SIZE};
    }
}

static void begin_record(ct_part *part, uint32_t position)
{
    const ct_thread *thread = part->thread;
    if (position == thread->node_count) {
        become(part, CT_PART_ROOTS, ct_id_list_size(thread->roots.count));
        return;
    }
    const uint8_t *const *records = thread->index.records;
    bool is_last = position + 1 == thread->node_count;
    const uint8_t *end = is_last ? thread->roots.encoded - CT_COUNT_SIZE : records[position + 1];
    part->record = position;
    become(part, CT_PART_RECORD, (size_t)(end - records[position]));
}

void ct_next_part(const ct_tree *tree, ct_part *part)
{
    switch (part->kind) {
    case CT_PART_STRING_COUNT:
    case CT_PART_STRING:
        next_string(tree, part);
        break;
    case CT_PART_THREAD_COUNT:
        begin_thread(tree, 0, part);
        break;
    case CT_PART_THREAD_HEAD:
        begin_record(part, 0);
        break;
    case CT_PART_RECORD:
        begin_record(part, part->record + 1);
        break;
    case CT_PART_ROOTS:
        become(part, CT_PART_SEQUENCE, ct_id_list_size(part->thread->sequence.count));
        break;
    case CT_PART_SEQUENCE:
        begin_thread(tree, (size_t)(part->thread - tree->threads) + 1, part);
        break;
    case CT_PART_END:
        break;
    }
}

/* A part is cut only if no block could hold it. */
bool ct_plan_blocks(const ct_tree *tree, size_t block_size, ct_buffer *stretches)
{
    ct_part part = {.bytes = {tree->head.data + CT_HEADER_SIZE, CT_COUNT_SIZE}};
    ct_stretch stretch = {.first = part};
    for (; part.kind != CT_PART_END; ct_next_part(tree, &part)) {
        size_t taken = 0;
        while (part.bytes.size - taken > block_size - stretch.size) {
            if (part.bytes.size > block_size) {
                taken += block_size - stretch.size;
                stretch.size = block_size;
            }
            if (!ct_buffer_append(stretches, &stretch, sizeof stretch)) {
                return false;
            }
            stretch = (ct_stretch){.first = part, .skipped = taken};
        }
        stretch.size += part.bytes.size - taken;
    }
    return ct_buffer_append(stretches, &stretch, sizeof stretch);
}
