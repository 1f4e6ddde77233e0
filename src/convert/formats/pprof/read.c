/* Reads a pprof profile into a tree with one node for each call path. tables.c indexes everything
 * but the samples, and this file then goes through those. A sample is a protobuf message that
 * holds:
 *
 *     locations   [3, 2, 1]       its call stack, innermost first
 *     values      [1, 10000000]   one for each *column*, such as "samples" and "cpu"
 *     labels      user = "ann"    keys with a text or a number
 *
 * A location is an address in the code. It has one *frame* (a function), or several if code was
 * inlined there.
 *
 * One column gives the nodes' durations, or *weights*. The others become *args*, which are keys
 * and values on a node. Labels become args too, so samples with one stack but different labels end
 * at sibling nodes of one name. The labels pid, tid and host instead say which thread a sample
 * belongs to. A recorder builds one thread, and knows each of its nodes by a number, its *path*.
 *
 * In a difference of two profiles, values may be negative and cancel each other. So the values are
 * summed here for each node, and recorded at the end. */
#include "convert/formats/pprof/pprof.h"
#include "core/base/hash.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "core/record/stacks.h"
#include "text/guess.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FIELDS_PROBED = 8
};

typedef struct column {
    ct_name key; /* of its arg */
    ct_string unit;
    int64_t factor; /* turns its values into that unit */
} column;

/* A node at which samples end. It may have children too, from other samples. */
typedef struct leaf {
    ct_recorder *recorder;
    uint32_t path;
    uint64_t offset; /* of its first sample */
} leaf;

typedef struct pprof_reader {
    ct_pprof profile;
    ct_importer *importer;
    uint64_t seed;
    column *columns;
    size_t column_count;
    size_t weight_column;
    ct_map column_by_name;
    ct_map unit_by_label;     /* the first unit that was seen for each label's key */
    ct_incidents other_units; /* labels that had a different unit */

    CT_ARRAY(leaf) leaves;
    CT_ARRAY(int64_t) sums; /* for each leaf, one for each column */
    ct_map leaf_by_labels;  /* by a path and a hash of the labels */
    ct_map paths_with_leaf; /* the set of paths that have a leaf for some labels */
    ct_map path_by_call;    /* descend()'s results, by the caller's path and a location's id */

    /* The current sample. */
    const char *sample;        /* where it begins in the file */
    ct_wire_numbers locations; /* innermost first */
    ct_wire_numbers values;
    CT_ARRAY(ct_raw_arg) labels;
    uint64_t label_hash;
    ct_thread_key thread;
    ct_recorder *recorder;
} pprof_reader;

/* ---- Columns and metadata -------------------------------------------------------------------- */

static bool is_column(const pprof_reader *reader, ct_name name)
{
    return ct_map_get(&reader->column_by_name, name, 0) != CT_MAP_ABSENT;
}

/* Gives a column a name that no other has. That is normally its type, such as "cpu". A second
 * column of that type is called "cpu.N", where N is its position. One whose type is empty, or
 * could be taken for one of calltree's own names, is called "column.N". */
static ct_string name_column(pprof_reader *reader, ct_string type, size_t position)
{
    ct_builder *builder = reader->importer->builder;
    ct_name name = ct_shared_name(builder, type);
    if (is_column(reader, name)) {
        char numbered[256];
        snprintf(numbered, sizeof numbered, "%.*s.%zu", (int)ct_size_min(type.size, 200), type.data,
                 position);
        name = ct_shared_name(builder, ct_str(numbered));
    }
    if (type.size == 0 || ct_string_starts_with(type, ct_str(CT_ARG_PREFIX)) ||
        ct_string_starts_with(type, ct_str("column.")) || is_column(reader, name)) {
        name = ct_shared_name(builder, ct_str(ct_key_of_item("column", position, NULL).text));
    }
    ct_map_set(reader->importer->heap, &reader->column_by_name, name, 0, position);
    return ct_builder_text(builder, name);
}

/* Lists a column and its unit in the tree's metadata, and completes its entry in `columns`, whose
 * `unit` is still in pprof's spelling. */
static void describe_column(const pprof_reader *reader, size_t position, ct_string name)
{
    const ct_importer *importer = reader->importer;
    column *described = &reader->columns[position];
    ct_string unit = ct_unit_from_pprof(described->unit, &described->factor);
    if (unit.size == 0 || ct_string_is(unit, "count")) {
        unit = ct_str(ct_string_is(name, "samples") ? "samples" : "count");
    }
    ct_builder_add_metadata(importer->builder, CT_PPROF_COLUMN, ct_string_value(name));
    if (position == reader->weight_column) {
        ct_builder_set_measure(importer->builder, &(ct_measure){.is_profile = true, .unit = unit});
    } else if (ct_string_is(name, CT_PPROF_CALLS)) {
        name = ct_str(CT_ARG_COUNT);
    } else {
        ct_importer_set_arg_unit(importer, name, unit);
    }
    described->unit = unit;
    described->key = ct_shared_name(importer->builder, name);
}

/* Names the columns, and chooses the one that gives the weights. Unless the user picks one, it is
 * the one that pprof would show: the default that the profile names, or else the last. */
static bool read_columns(pprof_reader *reader)
{
    const ct_pprof *profile = &reader->profile;
    ct_scope *scope = reader->importer->scope;
    size_t count = profile->types.count;
    ct_string *names = ct_scope_allocate(scope, count, sizeof *names);
    reader->columns = ct_scope_allocate(scope, count, sizeof(column));
    reader->column_count = count;
    reader->weight_column = count - 1;
    if (!names || !reader->columns) {
        return false;
    }
    ct_string preferred = ct_pprof_text(profile, profile->numbers.of[CT_PROFILE_DEFAULT_TYPE]);
    for (size_t i = 0; i < count; i++) {
        ct_varints type = ct_pprof_varints(profile, profile->types.items[i]);
        names[i] = name_column(reader, ct_pprof_text(profile, type.of[CT_VALUE_TYPE_NAME]), i);
        reader->columns[i].unit = ct_pprof_text(profile, type.of[CT_VALUE_TYPE_UNIT]);
        reader->weight_column = ct_string_equal(names[i], preferred) ? i : reader->weight_column;
    }
    bool is_ok = ct_importer_choose_weight(reader->importer, names, count, &reader->weight_column);
    for (size_t i = 0; is_ok && i < count; i++) {
        describe_column(reader, i, names[i]);
    }
    return is_ok;
}

static void keep_text(const ct_pprof *profile, const char *key, uint64_t index)
{
    ct_builder_add_metadata(profile->importer->builder, key,
                            ct_string_value(ct_pprof_text(profile, index)));
}

static void keep_metadata(const ct_pprof *profile)
{
    ct_builder *builder = profile->importer->builder;
    for (size_t i = 0; i <= CT_PROFILE_LAST_FIELD; i++) {
        int64_t number = (int64_t)profile->numbers.of[i];
        if (ct_pprof_number_keys[i] && number != 0) {
            ct_builder_add_metadata(builder, ct_pprof_number_keys[i], ct_i64_value(number));
        }
    }
    if (profile->period_type.size > 0) {
        ct_varints type = ct_pprof_varints(profile, profile->period_type);
        keep_text(profile, CT_PPROF_PERIOD_TYPE, type.of[CT_VALUE_TYPE_NAME]);
        keep_text(profile, CT_PPROF_PERIOD_UNIT, type.of[CT_VALUE_TYPE_UNIT]);
    }
    /* A "lack" is an entry of the metadata which says that part of the run is missing from a tree.
     * calltree's export writes each as a comment, such as "lacks.cut: the reason", and this turns
     * such comments back into entries. */
    for (size_t i = 0; i < profile->comments.count; i++) {
        ct_string rest = ct_pprof_text(profile, profile->comments.items[i]);
        ct_arg entry;
        bool is_pair = ct_take_until(&rest, ':', &entry.key) && ct_take_prefix(&rest, " ");
        entry.value = ct_string_value(rest);
        if (is_pair && ct_is_lack_entry(&entry)) {
            ct_builder_add_entry(builder, entry);
        } else {
            keep_text(profile, CT_PPROF_COMMENT, profile->comments.items[i]);
        }
    }
}

/* ---- Reading a sample ------------------------------------------------------------------------ */

static uint64_t sample_offset(const pprof_reader *reader)
{
    return (uint64_t)(reader->sample - reader->profile.bytes.data);
}

static ct_raw_arg number_arg(ct_name key, int64_t number)
{
    return (ct_raw_arg){key, number < 0 ? CT_I64 : CT_U64, (uint64_t)number};
}

/* Returns sum + value * factor, or fails the scope. `key` names the values in the message. */
static int64_t add_product(const pprof_reader *reader, ct_name key, int64_t sum, int64_t value,
                           int64_t factor)
{
    bool fits = factor == 1 || (value <= INT64_MAX / factor && value >= INT64_MIN / factor);
    value *= fits ? factor : 1;
    if (fits && (value < 0 ? sum >= INT64_MIN - value : sum <= INT64_MAX - value)) {
        return sum + value;
    }
    ct_pprof_fail(&reader->profile, reader->sample,
                  "has values of %.100s that add up to more than 64 bits hold",
                  ct_builder_text(reader->importer->builder, key).data);
    return 0;
}

/* If the label is pid, tid or host, and holds a number of 32 bits, puts it in the thread's key. */
static bool take_as_thread(pprof_reader *reader, ct_string name, const ct_varints *label)
{
    uint32_t *id = ct_string_is(name, "pid") ? &reader->thread.pid : NULL;
    id = ct_string_is(name, "tid") ? &reader->thread.tid : id;
    id = ct_string_is(name, "host") ? &reader->thread.host : id;
    uint64_t number = label->of[CT_LABEL_NUMBER];
    uint64_t text = label->of[CT_LABEL_TEXT];
    if (!id || (text != 0 && !ct_parse_u64(ct_pprof_text(&reader->profile, text), &number)) ||
        number > UINT32_MAX) {
        return false;
    }
    *id = (uint32_t)number;
    return true;
}

/* Lists a label in the metadata, and returns the key of its arg. */
static ct_name describe_label(const pprof_reader *reader, ct_string name, ct_string unit)
{
    const ct_importer *importer = reader->importer;
    if (unit.size == 0 && (ct_string_is(name, "request") || ct_string_is(name, "alignment"))) {
        unit = ct_str("bytes"); /* as pprof assumes */
    }
    ct_buffer text = {.heap = importer->heap};
    if (ct_string_starts_with(name, ct_str(CT_ARG_PREFIX)) ||
        is_column(reader, ct_shared_name(importer->builder, name))) {
        name = ct_join_texts(&text, ct_str(CT_PPROF_LABEL_PREFIX), "", name);
    }
    ct_builder_add_metadata(importer->builder, CT_PPROF_LABEL, ct_string_value(name));
    if (unit.size > 0) {
        ct_importer_set_arg_unit(importer, name, unit);
    }
    return ct_shared_name(importer->builder, name);
}

/* An arg has one unit. Like pprof, this takes the first, and counts the labels that differ. */
static void note_unit(pprof_reader *reader, ct_name key, ct_string unit)
{
    ct_name name = ct_shared_name(reader->importer->builder, unit);
    size_t first = ct_map_get(&reader->unit_by_label, key, 0);
    if (first == CT_MAP_ABSENT) {
        ct_map_set(reader->importer->heap, &reader->unit_by_label, key, 0, name);
    } else if (first != name) {
        ct_note_incident(&reader->other_units, 0, sample_offset(reader));
    }
}

static void read_label(pprof_reader *reader, ct_string message)
{
    ct_pprof *profile = &reader->profile;
    ct_varints label = ct_pprof_varints(profile, message);
    ct_string name = ct_pprof_text(profile, label.of[CT_LABEL_KEY]);
    /* In a difference of two profiles, pprof gives the negated samples the label "pprof::base". It
     * is ignored, so that those samples end at the same nodes as the others and cancel them. */
    if (take_as_thread(reader, name, &label) || ct_string_is(name, "pprof::base") ||
        !ct_scope_is_ok(reader->importer->scope)) {
        return;
    }
    int64_t factor = 1;
    ct_string unit = ct_pprof_text(profile, label.of[CT_LABEL_UNIT]);
    unit = unit.size > 0 ? ct_unit_from_pprof(unit, &factor) : unit;
    ct_pprof_string *string = &profile->strings.items[label.of[CT_LABEL_KEY]];
    if (!string->is_label) {
        string->is_label = true;
        string->label_key = describe_label(reader, name, unit);
    }
    ct_name key = string->label_key;
    if (unit.size > 0) {
        note_unit(reader, key, unit);
    }
    ct_raw_arg arg =
        label.of[CT_LABEL_TEXT] != 0
            ? (ct_raw_arg){key, CT_STRING, ct_pprof_name(profile, label.of[CT_LABEL_TEXT])}
            : number_arg(key,
                         add_product(reader, key, 0, (int64_t)label.of[CT_LABEL_NUMBER], factor));
    /* The hashes are added, since the order of labels means nothing. */
    reader->label_hash += ct_hash_pair((uint64_t)arg.type << 32 | key, arg.bits, reader->seed);
    (void)CT_APPEND(reader->importer->heap, &reader->labels, arg);
}

/* Decodes a sample into the reader's fields for the current sample. */
static bool read_sample(pprof_reader *reader, ct_string message)
{
    reader->sample = message.data;
    reader->locations.count = 0;
    reader->values.count = 0;
    reader->labels.count = 0;
    reader->label_hash = 0;
    reader->thread = (ct_thread_key){0};
    ct_cursor cursor = ct_cursor_in(message);
    for (ct_wire_field field; ct_next_field(&cursor, &field);) {
        if (field.number == CT_SAMPLE_LABEL) {
            read_label(reader, field.bytes);
        } else if (field.number <= CT_SAMPLE_VALUE) { /* locations or values */
            ct_append_numbers(reader->importer->heap, &cursor, &field,
                              field.number == CT_SAMPLE_VALUE ? &reader->values
                                                              : &reader->locations);
        }
    }
    size_t count = reader->values.count;
    if (cursor.is_cut) {
        return ct_pprof_fail(&reader->profile, message.data, "has a damaged sample");
    }
    return (count == reader->column_count && count > 0) ||
           ct_pprof_fail(&reader->profile, message.data,
                         "has a sample of %zu value%s, but %zu column%s", count, ct_plural(count),
                         reader->column_count, ct_plural(reader->column_count));
}

/* ---- Recording a sample ---------------------------------------------------------------------- */

/* Each thread numbers its own paths, so a key for the maps must mix in the thread. */
static uint64_t key_of_path(const pprof_reader *reader, uint32_t path)
{
    return ct_hash_pair((uintptr_t)reader->recorder, path, reader->seed);
}

/* Returns how many of the sample's innermost locations are to be removed. A profile's pattern
 * drop_frames names functions that are removed together with their callees, and tables.c has
 * flagged the locations that match. The search goes from the root inwards. As in pprof, a match
 * counts only below a location that has none, so a stack never loses its root. */
static size_t count_dropped(pprof_reader *reader)
{
    bool is_beneath_kept = false;
    for (size_t i = reader->locations.count; reader->profile.has_drop && i-- > 0;) {
        const ct_pprof_item *location =
            ct_pprof_location(&reader->profile, reader->locations.items[i]);
        if (location && location->drops_callees && is_beneath_kept) {
            /* The i locations that it calls go, and so does this one if none of its frames is
             * left. */
            return i + location->is_dropped;
        }
        is_beneath_kept |= location && !location->drops_callees;
    }
    return 0;
}

/* Extends a stack by the location `id`. The innermost frame so far is always held back in
 * `*frame`, and `path` leads to its caller. That is because the last frame of all is added by
 * sums_of_leaf(), which picks its node by the labels.
 *
 * So this adds the held frame, if there is one, and then all the location's frames but the
 * innermost, which it holds back in turn. It returns the new path. A location may have any number
 * of frames, so the result for one with several is remembered. */
static uint32_t descend(pprof_reader *reader, uint32_t path, ct_frame *frame, uint64_t id)
{
    const ct_pprof_item *location = ct_pprof_location(&reader->profile, id);
    if (!location) {
        return 0;
    }
    if (frame->name != CT_NAME_EMPTY) {
        path = ct_child_path(reader->recorder, path, *frame, 0);
    }
    const ct_name *names = &reader->profile.frames.items[location->first_frame];
    frame->name = names[0];
    if (location->frame_count == 1) {
        return path;
    }
    uint64_t caller = key_of_path(reader, path);
    size_t known = ct_map_get(&reader->path_by_call, caller, id);
    if (known != CT_MAP_ABSENT) {
        return (uint32_t)known;
    }
    for (size_t i = location->frame_count - 1; i > 0; i--) {
        path = ct_child_path(reader->recorder, path, (ct_frame){.name = names[i]}, 0);
    }
    ct_map_set(reader->importer->heap, &reader->path_by_call, caller, id, path);
    return path;
}

/* Finds or adds the node for `frame` under `parent` that has the current sample's labels. Returns
 * its sums, one for each column, or NULL after a failure.
 *
 * The first set of labels to end here gets the ordinary node, which deeper stacks also pass
 * through. Each further set gets a sibling of the same name, which ct_child_path() makes for a new
 * `variant`. */
static int64_t *sums_of_leaf(pprof_reader *reader, uint32_t parent, ct_frame frame)
{
    ct_heap *heap = reader->importer->heap;
    uint64_t plain_path_key =
        key_of_path(reader, ct_child_path(reader->recorder, parent, frame, 0));
    leaf *found = CT_FIND_OR_ADD(heap, &reader->leaves, &reader->leaf_by_labels, plain_path_key,
                                 reader->label_hash);
    if (!found || !ct_importer_is_ok(reader->importer)) {
        return NULL;
    }
    if (found->recorder) { /* a new leaf is all zeros */
        return &reader->sums.items[(size_t)(found - reader->leaves.items) * reader->column_count];
    }
    bool is_taken = ct_map_get(&reader->paths_with_leaf, plain_path_key, 0) != CT_MAP_ABSENT;
    uint32_t variant = is_taken ? (uint32_t)reader->leaves.count : 0;
    *found = (leaf){reader->recorder, ct_child_path(reader->recorder, parent, frame, variant),
                    sample_offset(reader)};
    for (size_t i = 0; i < reader->labels.count; i++) {
        ct_append_path_arg(reader->recorder, found->path, reader->labels.items[i]);
    }
    ct_map_set(heap, &reader->paths_with_leaf, plain_path_key, 0, 0);
    return CT_EXTEND(heap, &reader->sums, reader->column_count);
}

static bool record_sample(pprof_reader *reader)
{
    reader->recorder = ct_builder_recorder(reader->importer->builder, reader->thread);
    size_t dropped = count_dropped(reader);
    uint32_t parent = 0;
    ct_frame frame = {0};
    for (size_t i = reader->locations.count; i-- > dropped;) {
        parent = descend(reader, parent, &frame, reader->locations.items[i]);
    }
    if (reader->locations.count == 0) {
        frame.name = ct_intern(reader->recorder, ct_str(CT_NO_STACK));
    }
    int64_t *sums = sums_of_leaf(reader, parent, frame);
    for (size_t i = 0; sums && i < reader->column_count; i++) {
        const column *about = &reader->columns[i];
        sums[i] = add_product(reader, about->key, sums[i], (int64_t)reader->values.items[i],
                              about->factor);
    }
    return sums != NULL;
}

static bool record_samples(pprof_reader *reader)
{
    ct_cursor cursor = ct_cursor_in(reader->profile.bytes);
    bool is_ok = true;
    for (ct_wire_field field; is_ok && ct_next_field(&cursor, &field);) {
        is_ok = field.number != CT_PROFILE_SAMPLE ||
                (read_sample(reader, field.bytes) && record_sample(reader));
    }
    return is_ok && ct_scope_is_ok(reader->importer->scope);
}

/* Puts the sums into the tree, as weights and args. In a difference of two profiles a weight may
 * be negative, which a tree cannot hold. Such weights are left out and reported. */
static void record_sums(const pprof_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_incidents shrunk = {0};
    ct_sum lost = ct_sum_of(0);
    for (size_t i = 0; i < reader->sums.count; i++) {
        const leaf *owner = &reader->leaves.items[i / reader->column_count];
        size_t position = i % reader->column_count;
        int64_t sum = reader->sums.items[i];
        if (position == reader->weight_column && sum >= 0) {
            ct_add_self_weight(owner->recorder, owner->path, (uint64_t)sum);
        } else if (position == reader->weight_column) {
            ct_note_incident(&shrunk, 0, owner->offset);
            lost = ct_sum_add(lost, ct_sum_of(0 - (uint64_t)sum));
        } else if (sum != 0) {
            ct_append_path_arg(owner->recorder, owner->path,
                               number_arg(reader->columns[position].key, sum));
        }
    }
    if (shrunk.count > 0) {
        const column *weight = &reader->columns[reader->weight_column];
        ct_importer_report_damage(
            importer, CT_ERR_CORRUPT, shrunk.offset,
            "%.100s is negative in %" PRIu64 " stack%s, the first at byte %" PRIu64
            "; the %s %.*s that shrank are left out, and `calltree diff` of the two profiles shows "
            "them",
            ct_builder_text(importer->builder, weight->key).data, shrunk.count,
            ct_plural(shrunk.count), shrunk.offset, ct_decimal_text(lost, 0).text,
            (int)ct_size_min(weight->unit.size, 100), weight->unit.data);
    }
    ct_importer_mention(importer, &reader->other_units, "assumed the key's first unit for",
                        "label in another unit", "labels in other units");
}

static void read_pprof(ct_importer *importer)
{
    pprof_reader reader = {{.importer = importer}, importer, .seed = ct_hash_seed(importer)};
    if (ct_importer_read_all(importer, &reader.profile.bytes) && ct_pprof_open(&reader.profile) &&
        read_columns(&reader)) {
        keep_metadata(&reader.profile);
        if (record_samples(&reader)) {
            record_sums(&reader);
        }
    }
    ct_pprof_close(&reader.profile);
    /* The caller refuses a tree with no calls unless this is set. */
    importer->may_be_empty = reader.column_count > 0;
}

/* ---- Probing --------------------------------------------------------------------------------- */

/* Whether a field has the wire type that a profile's field of that number has. The fields before
 * CT_PROFILE_STRING, and the period's type, must be well-formed messages. Comments may be packed
 * or not, and unknown fields may be anything. */
static bool fits_profile(const ct_wire_field *field)
{
    if (field->number < CT_PROFILE_STRING || field->number == CT_PROFILE_PERIOD_TYPE) {
        ct_cursor message = ct_cursor_in(field->bytes);
        for (ct_wire_field inner; ct_next_field(&message, &inner);) {
        }
        return field->type == CT_WIRE_BYTES && !message.is_cut;
    }
    return field->type == (field->number == CT_PROFILE_STRING ? CT_WIRE_BYTES : CT_WIRE_VARINT) ||
           field->number == CT_PROFILE_COMMENT || field->number > CT_PROFILE_LAST_FIELD;
}

/* Says whether the first bytes of an input, its `head`, are a pprof profile's. There is no magic
 * number. So the first fields must have the right types, at least two must be entries of the
 * profile's tables, and the bytes must not look like text, which can parse as protobuf by chance.
 */
static ct_status probe_pprof(ct_importer *importer)
{
    ct_cursor cursor = ct_cursor_in(importer->head);
    size_t messages = 0;
    size_t count = 0;
    for (ct_wire_field field; count < FIELDS_PROBED && ct_next_field(&cursor, &field); count++) {
        if (!fits_profile(&field)) {
            return CT_ERR_FORMAT;
        }
        messages += field.number <= CT_PROFILE_STRING;
    }
    ct_string probed = {importer->head.data, ct_size_min(ct_cursor_offset(&cursor), 32)};
    return messages >= 2 && !ct_looks_like_text(probed) ? CT_OK : CT_ERR_FORMAT;
}

const ct_format_row ct_pprof_format = {
    .about = {"pprof", "a pprof profile", ".pb .pprof", .can_import = true, .can_export = true},
    .probe = probe_pprof,
    .read = read_pprof,
    .write = ct_pprof_write,
    .encoding = CT_ENCODING_GZIP,
};
