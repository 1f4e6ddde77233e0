/* Importing an .aspt file. A module may follow the samples that use it, so names come last. */
#include "convert/formats/ark/ark.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/value.h"
#include "core/record/stacks.h"
#include "text/slices.h"

enum {
    /* So many likely records are no accident, whatever follows them. */
    CONVINCING_RECORDS = 3
};

/* The samples of one thread that have the same frames. */
typedef struct raw_stack {
    const uint8_t *frames; /* of the first */
    size_t offset;
    uint32_t depth;
    uint32_t thread;
    uint64_t counts[CT_ARK_STATUS_COUNT];
} raw_stack;

typedef struct aspt_reader {
    const ct_importer *importer;
    ct_aspt_layout layout;
    ct_buffer stacks;
    ct_map stack_by_hash;
    uint64_t seed;
    ct_ark_names names;
    ct_name method_key;
    ct_name module_key;
} aspt_reader;

/* Moves `*path` on to one of its children. Overloads share a name but stay apart. */
static ct_status descend(aspt_reader *reader, ct_recorder *recorder, ct_aspt_frame method,
                         size_t offset, uint32_t *path)
{
    size_t position = 0;
    ct_status status = ct_ark_name_frame(&reader->names, method, offset, &position);
    if (status != CT_OK) {
        return status;
    }
    const ct_frame *frames = ct_buffer_items(&reader->names.frames);
    uint32_t known_paths = recorder->node_count;
    *path = ct_child_path(recorder, *path, frames[position], (uint32_t)position);
    if (*path > known_paths) {
        ct_append_path_arg(recorder, *path, (ct_raw_arg){reader->module_key, CT_U64, method.key});
        ct_append_path_arg(recorder, *path,
                           (ct_raw_arg){reader->method_key, CT_U64, method.method});
    }
    return CT_OK;
}

static ct_status record_stack(aspt_reader *reader, const raw_stack *stack)
{
    const ct_importer *importer = reader->importer;
    ct_recorder *recorder =
        ct_builder_recorder(importer->builder, (ct_thread_key){.tid = stack->thread});
    ct_status status = recorder ? CT_OK : ct_builder_status(importer->builder, importer->error);
    uint32_t path = 0;
    for (size_t i = stack->depth; recorder && status == CT_OK && i-- > 0;) {
        ct_aspt_frame method = ct_aspt_frame_at(&reader->layout, stack->frames, i);
        status = descend(reader, recorder, method, stack->offset, &path);
    }
    if (stack->depth == 0) {
        ct_frame none = {.name = ct_intern(recorder, ct_str(CT_ARK_NO_STACK))};
        path = ct_child_path(recorder, 0, none, 0);
    }
    for (size_t i = 0; i < CT_ARK_STATUS_COUNT; i++) {
        ct_add_self_weight(recorder, path, stack->counts[i]);
        if (i != CT_ARK_UNSET && stack->counts[i] > 0) {
            ct_name key = ct_intern(recorder, ct_str(ct_ark_status_name(i)));
            ct_append_path_arg(recorder, path, (ct_raw_arg){key, CT_U64, stack->counts[i]});
        }
    }
    return status;
}

static uint64_t hash_frames(const aspt_reader *reader, const ct_aspt_record *sample)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        ct_aspt_frame frame = ct_aspt_frame_at(&reader->layout, sample->frames, i);
        hash += ct_hash_pair(frame.method, frame.key, reader->seed + i);
    }
    return hash;
}

static bool has_frames_of(const aspt_reader *reader, const raw_stack *stack,
                          const ct_aspt_record *sample)
{
    bool is_same = stack->depth == sample->depth;
    for (size_t i = 0; i < sample->depth && is_same; i++) {
        ct_aspt_frame ours = ct_aspt_frame_at(&reader->layout, stack->frames, i);
        ct_aspt_frame theirs = ct_aspt_frame_at(&reader->layout, sample->frames, i);
        is_same = ours.method == theirs.method && ours.key == theirs.key;
    }
    return is_same;
}

/* Most samples repeat an earlier stack, and then cost one search instead of two for each frame.
 * A hash that is taken by another stack gives way to the next. */
static ct_status count_sample(aspt_reader *reader, const ct_aspt_record *sample)
{
    uint64_t hash = hash_frames(reader, sample);
    raw_stack *stacks = ct_buffer_items(&reader->stacks);
    size_t position = 0;
    for (; (position = ct_map_get(&reader->stack_by_hash, hash, sample->thread)) != CT_MAP_ABSENT;
         hash++) {
        if (has_frames_of(reader, &stacks[position], sample)) {
            stacks[position].counts[sample->status]++;
            return CT_OK;
        }
    }
    raw_stack added = {
        sample->frames, sample->offset, (uint32_t)sample->depth, sample->thread, {0}};
    added.counts[sample->status] = 1;
    position = reader->stacks.size / sizeof added;
    if (!ct_buffer_append(&reader->stacks, &added, sizeof added) ||
        !ct_map_put(&reader->stack_by_hash, hash, sample->thread, position)) {
        return ct_importer_fail_memory(reader->importer);
    }
    return CT_OK;
}

static ct_status read_records(aspt_reader *reader, ct_string file)
{
    ct_cursor cursor = ct_cursor_over(file.data, file.size);
    ct_status status = CT_OK;
    while (status == CT_OK) {
        ct_aspt_record record;
        ct_aspt_step step = ct_aspt_next(&cursor, &reader->layout, &record);
        if (step >= CT_ASPT_END) {
            break;
        }
        status = step == CT_ASPT_MODULE ? ct_ark_announce(&reader->names, &record)
                                        : count_sample(reader, &record);
    }
    ct_map_free(&reader->stack_by_hash);
    return status;
}

static ct_status record_profile(const ct_importer *importer, ct_string file, ct_aspt_layout layout)
{
    aspt_reader reader = {
        .importer = importer,
        .layout = layout,
        .stacks.heap = importer->heap,
        .stack_by_hash.heap = importer->heap,
        .seed = ct_hash_seed(importer),
    };
    ct_ark_set_measure(importer);
    reader.names = ct_ark_open_names(importer);
    reader.module_key = ct_shared_name(importer->builder, ct_str(CT_ARK_MODULE_KEY));
    reader.method_key = ct_shared_name(importer->builder, ct_str(CT_ARK_METHOD_OFFSET));
    ct_builder_add_metadata(importer->builder, "frame_size", ct_u64_value(layout.frame_size));
    ct_status status = read_records(&reader, file);
    const raw_stack *stacks = ct_buffer_items(&reader.stacks);
    for (size_t i = 0; i < reader.stacks.size / sizeof *stacks && status == CT_OK; i++) {
        status = record_stack(&reader, &stacks[i]);
    }
    ct_buffer_free(&reader.stacks);
    if (status == CT_OK) {
        ct_ark_mention_unnamed(&reader.names);
    }
    ct_ark_close_names(&reader.names);
    return status;
}

static ct_status judge_walk(const ct_importer *importer, const ct_aspt_walk *walk, size_t size)
{
    if (walk->end == CT_ASPT_BAD && (!walk->layout.is_given || walk->samples == 0)) {
        bool could_help = walk->samples > 0;
        return ct_fail(importer->error, CT_ERR_CORRUPT, walk->size,
                       "the record at byte %zu makes no sense%s%zu%s", walk->size,
                       could_help ? "; --" CT_ARK_FRAME_SIZE " " : " with frames of ",
                       walk->layout.frame_size,
                       could_help ? " reads the samples before it" : " bytes");
    }
    if (walk->end == CT_ASPT_CUT && walk->samples == 0) {
        return ct_fail(importer->error, CT_ERR_TRUNCATED, size,
                       "the profile is cut short at byte %zu, before any whole sample", size);
    }
    if (walk->rival_size != 0 && walk->samples > 0) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "frames were read as %zu bytes, but %zu fit as well; --" CT_ARK_FRAME_SIZE
                " decides",
                walk->layout.frame_size, walk->rival_size);
    }
    if (walk->end == CT_ASPT_END) {
        return CT_OK;
    }
    bool is_cut = walk->end == CT_ASPT_CUT;
    return ct_importer_damage(importer, is_cut ? CT_ERR_TRUNCATED : CT_ERR_CORRUPT,
                              is_cut ? size : walk->size,
                              "the record at byte %zu is %s; whole samples before it: %zu",
                              walk->size, is_cut ? "cut short" : "damaged", walk->samples);
}

ct_status ct_aspt_read(ct_importer *importer)
{
    const char *frame_size = ct_importer_setting(importer, CT_ARK_FRAME_SIZE);
    ct_aspt_layout given = {0};
    if (frame_size && !ct_aspt_given_layout(frame_size, &given)) {
        return ct_fail(importer->error, CT_ERR_ARGUMENT, 0,
                       CT_ARK_FRAME_SIZE " must be 16, 24 or 40, or from a 32-bit device 8, 12 or "
                                         "20, not '%s'",
                       frame_size);
    }
    ct_buffer bytes;
    ct_status status = ct_importer_read_all(importer, &bytes);
    if (status == CT_OK) {
        ct_string file = ct_text_in(&bytes);
        ct_aspt_walk walk = frame_size ? ct_aspt_walk_as(file, given) : ct_aspt_best_walk(file);
        importer->may_be_empty = walk.end == CT_ASPT_END;
        status = judge_walk(importer, &walk, file.size);
        if (status == CT_OK) {
            status = record_profile(importer, (ct_string){file.data, walk.size}, walk.layout);
        }
    }
    ct_buffer_free(&bytes);
    return status;
}

ct_status ct_aspt_probe(ct_importer *importer)
{
    ct_aspt_walk walk = ct_aspt_best_walk(importer->head);
    bool is_named = ct_string_ends_with(ct_str(importer->path), ct_str(".aspt"));
    size_t records = walk.modules + walk.samples;
    size_t needed = walk.end == CT_ASPT_BAD && !is_named ? CONVINCING_RECORDS : 1;
    return records >= needed || (is_named && walk.end == CT_ASPT_CUT) ? CT_OK : CT_ERR_FORMAT;
}
