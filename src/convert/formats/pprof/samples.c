/* Recording a profile's samples. One column weighs, and the others become args, each holding the
 * node's self value. Labels become args too: samples with one stack but other labels are siblings
 * of one name. The labels pid, tid and host say which thread a sample belongs to. */
#include "convert/formats/pprof/profile.h"
#include "convert/import/importer.h"
#include "core/base/hash.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/record/recorder.h"
#include "core/record/stacks.h"
#include "text/number.h"
#include "text/slices.h"

#include <inttypes.h>

/* A node at which samples end. Its sums stand in `sums`, one for each column. */
typedef struct leaf {
    ct_recorder *recorder;
    uint32_t path;
    const char *place; /* of its first sample */
} leaf;

typedef struct sample_reader {
    ct_pprof *profile;
    const ct_pprof_column *columns;
    size_t column_count;
    size_t weighing_column;
    uint64_t seed;
    ct_buffer leaves;
    ct_buffer sums;         /* of int64_t */
    ct_map leaf_by_labels;  /* from a thread's path and a hash of labels */
    ct_map label_set_count; /* for a thread's path */
    ct_map path_by_call;    /* from a thread's path and a location that it calls */
    ct_map key_by_label;    /* from the index of its string */
    ct_map unit_by_key;
    ct_incidents other_units;

    /* The current sample. */
    const char *place;
    ct_buffer locations; /* of uint64_t, the leaf first */
    ct_buffer values;    /* of uint64_t */
    ct_buffer labels;    /* of ct_raw_arg */
    ct_thread_key key;
    uint64_t label_hash;
    ct_recorder *recorder;
} sample_reader;

/* The part of the thread's key that a label gives, or NULL. */
static uint32_t *part_of_key(sample_reader *reader, ct_string label)
{
    if (ct_string_is(label, "pid")) {
        return &reader->key.pid;
    }
    if (ct_string_is(label, "tid")) {
        return &reader->key.tid;
    }
    return ct_string_is(label, "host") ? &reader->key.host : NULL;
}

static bool parse_id(ct_pprof *profile, const ct_varints *label, uint32_t *id)
{
    uint64_t number = label->of[CT_LABEL_NUMBER];
    uint64_t text = label->of[CT_LABEL_TEXT];
    if ((text != 0 && !ct_parse_u64(ct_pprof_string(profile, text), &number)) ||
        number > UINT32_MAX) {
        return false;
    }
    *id = (uint32_t)number;
    return true;
}

static ct_raw_arg number_arg(ct_name key, int64_t number)
{
    return (ct_raw_arg){key, number < 0 ? CT_I64 : CT_U64, (uint64_t)number};
}

/* Adds value * factor to `*sum`, or fails the profile. */
static void add_product(const sample_reader *reader, ct_name key, int64_t *sum, int64_t value,
                        int64_t factor)
{
    bool fits = factor == 1 || (value <= INT64_MAX / factor && value >= INT64_MIN / factor);
    value *= fits ? factor : 1;
    if (fits && (value < 0 ? *sum >= INT64_MIN - value : *sum <= INT64_MAX - value)) {
        *sum += value;
        return;
    }
    ct_pprof_fail(reader->profile, reader->place,
                  "has values of %.100s that add up to more than 64 bits hold",
                  ct_builder_text(reader->profile->importer->builder, key).data);
}

/* Returns the key of the label's arg, or CT_MAP_ABSENT if the heap refused. */
static size_t describe_label(const sample_reader *reader, ct_string text, ct_string unit)
{
    const ct_importer *importer = reader->profile->importer;
    bool is_size = ct_string_is(text, "request") || ct_string_is(text, "alignment");
    ct_name key = ct_shared_name(importer->builder, text);
    if (ct_string_starts_with(text, ct_str(CT_ARG_PREFIX)) ||
        ct_map_get(&reader->profile->column_by_name, key, 0) != CT_MAP_ABSENT) {
        ct_buffer longer = {.heap = importer->heap};
        text = ct_join_texts(&longer, ct_str(CT_PPROF_LABEL_PREFIX), "", text);
        key = text.data ? ct_shared_name(importer->builder, text) : CT_NAME_EMPTY;
        ct_buffer_free(&longer);
        if (!text.data) {
            return CT_MAP_ABSENT;
        }
        text = ct_builder_text(importer->builder, key);
    }
    ct_builder_add_metadata(importer->builder, CT_PPROF_LABEL, ct_string_value(text));
    if (unit.size > 0 || is_size) {
        ct_importer_set_arg_unit(importer, text, unit.size > 0 ? unit : ct_str("bytes"));
    }
    return key;
}

/* An arg has one unit. Like pprof, this takes the first, and says so. */
static bool note_unit(sample_reader *reader, size_t key, ct_string unit)
{
    ct_name name = ct_shared_name(reader->profile->importer->builder, unit);
    size_t first = ct_map_get(&reader->unit_by_key, key, 0);
    if (first != CT_MAP_ABSENT && first != name) {
        ct_note_incident(&reader->other_units, 0,
                         (uint64_t)(reader->place - reader->profile->bytes.data));
    }
    return first != CT_MAP_ABSENT || ct_map_put(&reader->unit_by_key, key, 0, name);
}

static bool read_label(sample_reader *reader, ct_string message)
{
    ct_pprof *profile = reader->profile;
    ct_varints numbers = ct_pprof_varints(profile, message);
    ct_string text = ct_pprof_string(profile, numbers.of[CT_LABEL_KEY]);
    uint32_t *part = part_of_key(reader, text);
    /* A difference of profiles marks the samples of its base, which are to cancel the others. */
    if ((part && parse_id(profile, &numbers, part)) || ct_string_is(text, "pprof::base")) {
        return true;
    }
    int64_t factor = 1;
    ct_string unit = ct_pprof_string(profile, numbers.of[CT_LABEL_UNIT]);
    unit = unit.size > 0 ? ct_unit_from_pprof(unit, &factor) : unit;
    size_t key = ct_map_get(&reader->key_by_label, numbers.of[CT_LABEL_KEY], 0);
    if (key == CT_MAP_ABSENT) {
        key = describe_label(reader, text, unit);
        if (key == CT_MAP_ABSENT ||
            !ct_map_put(&reader->key_by_label, numbers.of[CT_LABEL_KEY], 0, key)) {
            return false;
        }
    }
    int64_t number = 0;
    add_product(reader, (ct_name)key, &number, (int64_t)numbers.of[CT_LABEL_NUMBER], factor);
    ct_raw_arg label = number_arg((ct_name)key, number);
    if (numbers.of[CT_LABEL_TEXT] != 0) {
        label.type = CT_STRING;
        label.bits = ct_pprof_name(profile, numbers.of[CT_LABEL_TEXT]);
    }
    /* A sum, since the order of labels means nothing. */
    reader->label_hash +=
        ct_hash_pair((uint64_t)label.type << 32 | label.key, label.bits, reader->seed);
    return (unit.size == 0 || note_unit(reader, key, unit)) &&
           ct_buffer_append(&reader->labels, &label, sizeof label);
}

static bool read_sample(sample_reader *reader, ct_string message)
{
    reader->place = message.data;
    reader->locations.size = 0;
    reader->values.size = 0;
    reader->labels.size = 0;
    reader->key = (ct_thread_key){0};
    reader->label_hash = 0;
    ct_cursor cursor = ct_cursor_in(message);
    bool has_memory = true;
    for (ct_wire_field field; has_memory && ct_next_field(&cursor, &field);) {
        if (field.number == CT_SAMPLE_LABEL) {
            has_memory = read_label(reader, field.bytes);
        } else if (field.number <= CT_SAMPLE_VALUE) {
            bool is_value = field.number == CT_SAMPLE_VALUE;
            has_memory =
                ct_append_numbers(&cursor, &field, is_value ? &reader->values : &reader->locations);
        }
    }
    size_t count = reader->values.size / sizeof(uint64_t);
    if (has_memory && cursor.is_cut) {
        ct_pprof_fail(reader->profile, message.data, "has a damaged sample");
    } else if (has_memory && (count != reader->column_count || count == 0)) {
        ct_pprof_fail(reader->profile, message.data,
                      "has a sample of %zu value%s, but %zu column%s", count, ct_plural(count),
                      reader->column_count, ct_plural(reader->column_count));
    }
    return ct_pprof_has_memory(reader->profile, has_memory);
}

/* ---- Paths ----------------------------------------------------------------------------------- */

/* One number for a path of the current thread. */
static uint64_t place_of(const sample_reader *reader, uint32_t path)
{
    return ct_hash_pair((uintptr_t)reader->recorder, path, reader->seed);
}

static ct_frame frame_at(const sample_reader *reader, size_t position)
{
    const ct_name *names = ct_buffer_items(&reader->profile->frames);
    return (ct_frame){.name = names[position]};
}

/* How many of the sample's innermost locations drop_frames removes. As in pprof, it spares those
 * above the first that it leaves alone. */
static size_t count_dropped(const sample_reader *reader, const uint64_t *locations, size_t count)
{
    bool is_beneath_kept = false;
    for (size_t i = count; reader->profile->drop.is_compiled && i-- > 0;) {
        ct_pprof_cut cut = ct_pprof_locate(reader->profile, locations[i]).cut;
        if (cut != CT_PPROF_UNCUT && is_beneath_kept) {
            return cut == CT_PPROF_CUT_HERE ? i + 1 : i;
        }
        is_beneath_kept |= cut == CT_PPROF_UNCUT;
    }
    return 0;
}

/* The path through a location's frames, from the outermost down to but not including the last
 * `spared`, which is 0 or 1. Paths are remembered, since a location may hold any number. */
static uint32_t descend(sample_reader *reader, uint32_t path, uint64_t location, size_t spared)
{
    ct_pprof_location found = ct_pprof_locate(reader->profile, location);
    size_t count = found.frame_count;
    uint64_t place = place_of(reader, path) + spared;
    size_t known = count > 1 ? ct_map_get(&reader->path_by_call, place, location) : CT_MAP_ABSENT;
    if (known != CT_MAP_ABSENT) {
        return (uint32_t)known;
    }
    for (size_t i = count; i > spared; i--) {
        path =
            ct_child_path(reader->recorder, path, frame_at(reader, found.first_frame + i - 1), 0);
    }
    (void)ct_pprof_has_memory(
        reader->profile, count <= 1 || ct_map_put(&reader->path_by_call, place, location, path));
    return path;
}

/* The first set of labels on a path takes the path's own node. */
static size_t find_leaf(sample_reader *reader, uint32_t parent, ct_frame frame)
{
    uint64_t place = place_of(reader, ct_child_path(reader->recorder, parent, frame, 0));
    size_t position = ct_map_get(&reader->leaf_by_labels, place, reader->label_hash);
    if (position != CT_MAP_ABSENT) {
        return position;
    }
    size_t variant = ct_map_get(&reader->label_set_count, place, 0);
    variant = variant == CT_MAP_ABSENT ? 0 : variant;
    leaf added = {reader->recorder,
                  ct_child_path(reader->recorder, parent, frame, (uint32_t)variant), reader->place};
    position = reader->leaves.size / sizeof added;
    int64_t *sums = ct_buffer_push(&reader->sums, reader->values.size);
    if (!sums || !ct_buffer_append(&reader->leaves, &added, sizeof added) ||
        !ct_map_put(&reader->label_set_count, place, 0, variant + 1) ||
        !ct_map_put(&reader->leaf_by_labels, place, reader->label_hash, position)) {
        return CT_MAP_ABSENT;
    }
    memset(sums, 0, reader->values.size);
    const ct_raw_arg *labels = ct_buffer_items(&reader->labels);
    for (size_t i = 0; i < reader->labels.size / sizeof *labels; i++) {
        ct_append_path_arg(reader->recorder, added.path, labels[i]);
    }
    return position;
}

static void add_values(sample_reader *reader, size_t position)
{
    int64_t *sums = (int64_t *)ct_buffer_items(&reader->sums) + position * reader->column_count;
    const uint64_t *values = ct_buffer_items(&reader->values);
    for (size_t i = 0; i < reader->column_count; i++) {
        add_product(reader, reader->columns[i].key, &sums[i], (int64_t)values[i],
                    reader->columns[i].factor);
    }
}

static void record_sample(sample_reader *reader)
{
    ct_pprof *profile = reader->profile;
    ct_builder *builder = profile->importer->builder;
    reader->recorder = ct_builder_recorder(builder, reader->key);
    const uint64_t *locations = ct_buffer_items(&reader->locations);
    size_t count = reader->locations.size / sizeof *locations;
    size_t innermost = count_dropped(reader, locations, count);
    uint32_t parent = 0;
    for (size_t i = count; i-- > innermost;) {
        parent = descend(reader, parent, locations[i], i == innermost);
    }
    ct_frame frame = {0};
    if (count == 0) {
        frame.name = ct_intern(reader->recorder, ct_str("(no stack)"));
    } else if (profile->status == CT_OK) {
        frame = frame_at(reader, ct_pprof_locate(profile, locations[innermost]).first_frame);
    }
    if (!reader->recorder || reader->recorder->is_stopped) {
        profile->status = ct_builder_status(builder, profile->importer->error);
        return;
    }
    size_t position = find_leaf(reader, parent, frame);
    if (ct_pprof_has_memory(profile, position != CT_MAP_ABSENT)) {
        add_values(reader, position);
    }
}

/* In a difference of profiles a stack may have shrunk, which a tree cannot hold. */
static ct_status record_sums(const sample_reader *reader)
{
    const leaf *leaves = ct_buffer_items(&reader->leaves);
    const int64_t *sums = ct_buffer_items(&reader->sums);
    const ct_pprof *profile = reader->profile;
    ct_incidents shrunk = {0};
    ct_sum lost = ct_sum_of(0);
    for (size_t i = 0; i < reader->sums.size / sizeof *sums; i++) {
        const leaf *owner = &leaves[i / reader->column_count];
        size_t column = i % reader->column_count;
        if (column == reader->weighing_column && sums[i] >= 0) {
            ct_add_self_weight(owner->recorder, owner->path, (uint64_t)sums[i]);
        } else if (column == reader->weighing_column) {
            ct_note_incident(&shrunk, 0, (uint64_t)(owner->place - profile->bytes.data));
            lost = ct_sum_add(lost, ct_sum_of(0 - (uint64_t)sums[i]));
        } else if (sums[i] != 0) {
            ct_append_path_arg(owner->recorder, owner->path,
                               number_arg(reader->columns[column].key, sums[i]));
        }
    }
    if (shrunk.count == 0) {
        return CT_OK;
    }
    const ct_pprof_column *column = &reader->columns[reader->weighing_column];
    ct_builder *builder = profile->importer->builder;
    return ct_importer_damage(
        profile->importer, CT_ERR_CORRUPT, shrunk.offset,
        "%.100s is negative in %" PRIu64 " stack%s, the first at byte %" PRIu64
        "; the %s %.100s that shrank are left out, and `calltree diff` of "
        "the two profiles shows them",
        ct_builder_text(builder, column->key).data, shrunk.count, ct_plural(shrunk.count),
        shrunk.offset, ct_decimal_text(lost, 0).text, ct_builder_text(builder, column->unit).data);
}

void ct_pprof_record(ct_pprof *profile, size_t weighing_column)
{
    sample_reader reader = {
        .profile = profile,
        .columns = ct_buffer_items(&profile->columns),
        .column_count = profile->columns.size / sizeof(ct_pprof_column),
        .weighing_column = weighing_column,
        .seed = ct_hash_seed(profile),
    };
    ct_buffer *buffers[] = {&reader.leaves, &reader.sums, &reader.locations, &reader.values,
                            &reader.labels};
    ct_map *maps[] = {&reader.leaf_by_labels, &reader.label_set_count, &reader.path_by_call,
                      &reader.key_by_label, &reader.unit_by_key};
    for (size_t i = 0; i < CT_COUNT_OF(buffers); i++) {
        buffers[i]->heap = profile->importer->heap;
    }
    for (size_t i = 0; i < CT_COUNT_OF(maps); i++) {
        maps[i]->heap = profile->importer->heap;
    }
    ct_cursor cursor = ct_cursor_in(profile->bytes);
    for (ct_wire_field field; profile->status == CT_OK && ct_next_field(&cursor, &field);) {
        if (field.number == CT_PROFILE_SAMPLE && read_sample(&reader, field.bytes)) {
            record_sample(&reader);
        }
    }
    if (profile->status == CT_OK) {
        profile->status = record_sums(&reader);
    }
    ct_importer_mention(profile->importer, &reader.other_units, "assumed the key's first unit for",
                        "label in another unit", "labels in other units");
    for (size_t i = 0; i < CT_COUNT_OF(buffers); i++) {
        ct_buffer_free(buffers[i]);
    }
    for (size_t i = 0; i < CT_COUNT_OF(maps); i++) {
        ct_map_free(maps[i]);
    }
}
