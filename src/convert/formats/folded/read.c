#include "convert/formats/folded/folded.h"
#include "convert/import/importer.h"
#include "core/base/arena.h"
#include "core/base/compiler.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/value.h"
#include "core/record/stacks.h"

#include <inttypes.h>

enum {
    BEFORE,
    AFTER,
    COLUMN_COUNT,
    /* After so many lines that end in two numbers, one that ends in one is more likely damaged. */
    TWOS_FOR_A_ONE = 10
};

/* A line that may have to wait until it is clear whether a first number belongs to the name. */
typedef struct doubtful_line {
    uint64_t number;
    uint64_t offset;
    uint32_t parent;
    ct_string leaf; /* with the first number */
    ct_decimal weight;
} doubtful_line;

typedef struct path_weights {
    ct_decimal column[COLUMN_COUNT];
} path_weights;

typedef struct folded_reader {
    ct_importer *importer;
    ct_recorder *recorder;
    unsigned columns; /* 1 or 2, or 0 while that is open */
    uint64_t ones;    /* the lines that end in one number */
    uint64_t twos;
    uint64_t threes; /* those of the twos that end in more */
    uint64_t title;  /* the number of the first line with a weight, while it seems to be one */
    bool has_numbered_names; /* as in "step 1 30" and "step 2 30" */
    ct_map seen_stacks;
    uint64_t line;
    uint64_t offset;
    ct_buffer weights;  /* of path_weights, by path */
    ct_buffer doubtful; /* of doubtful_line */
    ct_arena leaves;
    ct_incidents skipped;
    ct_incidents negative;
    ct_incidents short_lines; /* of a differential file */
    bool is_damaged;          /* not all that was skipped were comments */
} folded_reader;

/* ---- Stacks ---------------------------------------------------------------------------------- */

static uint32_t child_named(const folded_reader *reader, uint32_t parent, ct_string name)
{
    ct_frame frame = {.name = ct_intern(reader->recorder, name)};
    return ct_child_path(reader->recorder, parent, frame, 0);
}

static ct_status fail_for_size(const folded_reader *reader)
{
    return ct_fail(reader->importer->error, CT_ERR_LIMIT, reader->offset,
                   "by line %" PRIu64 " the weights add up to more than 64 bits hold",
                   reader->line);
}

static ct_status parse_weight(folded_reader *reader, ct_string text, ct_decimal *weight)
{
    if (!ct_parse_decimal(text, weight)) {
        return fail_for_size(reader);
    }
    if (weight->is_negative) {
        ct_note_incident(&reader->negative, reader->line, reader->offset);
        *weight = (ct_decimal){0};
    }
    return CT_OK;
}

/* After a semicolon, a number alone is a name. */
static bool take_before(ct_string *leaf, uint32_t parent, ct_string *before)
{
    return (parent == 0 || !ct_is_number(*leaf)) && ct_folded_take_weight(leaf, before);
}

static ct_status add_stack(folded_reader *reader, uint32_t parent, ct_string leaf,
                           ct_decimal weight)
{
    ct_importer *importer = reader->importer;
    ct_decimal before = {0};
    ct_string text;
    if (reader->columns == 2 && !take_before(&leaf, parent, &text)) {
        ct_note_incident(&reader->short_lines, reader->line, reader->offset);
        return CT_OK;
    }
    if (reader->columns == 2 && parse_weight(reader, text, &before) != CT_OK) {
        return importer->error->status;
    }
    size_t path =
        child_named(reader, parent, parent == 0 && leaf.size == 0 ? ct_str("(no stack)") : leaf);
    if (path == 0) {
        return ct_builder_status(importer->builder, importer->error);
    }
    while (reader->weights.size / sizeof(path_weights) <= path) {
        if (!ct_buffer_append(&reader->weights, &(path_weights){0}, sizeof(path_weights))) {
            return ct_importer_fail_memory(importer);
        }
    }
    path_weights *sums = (path_weights *)ct_buffer_items(&reader->weights) + path;
    bool fits = ct_decimal_add(&sums->column[BEFORE], before) &&
                ct_decimal_add(&sums->column[AFTER], weight);
    return fits ? CT_OK : fail_for_size(reader);
}

static ct_status settle_columns(folded_reader *reader, unsigned columns)
{
    reader->columns = columns;
    const doubtful_line *lines = ct_buffer_items(&reader->doubtful);
    ct_status status = CT_OK;
    for (size_t i = 0; i < reader->doubtful.size / sizeof *lines && status == CT_OK; i++) {
        reader->line = lines[i].number;
        reader->offset = lines[i].offset;
        status = add_stack(reader, lines[i].parent, lines[i].leaf, lines[i].weight);
    }
    ct_buffer_free(&reader->doubtful);
    ct_map_free(&reader->seen_stacks);
    ct_arena_free(&reader->leaves);
    return status;
}

/* `bare` is the stack without its numbers. A differential file lists each stack once. */
static ct_status put_off(folded_reader *reader, doubtful_line line, ct_string bare)
{
    uint64_t hash = ct_hash_string(bare, 0);
    reader->has_numbered_names |= ct_map_get(&reader->seen_stacks, hash, 0) != CT_MAP_ABSENT;
    line.leaf = ct_arena_copy(&reader->leaves, line.leaf);
    if (!line.leaf.data || !ct_buffer_append(&reader->doubtful, &line, sizeof line) ||
        !ct_map_put(&reader->seen_stacks, hash, 0, 0)) {
        return ct_importer_fail_memory(reader->importer);
    }
    return CT_OK;
}

/* Whether the latest line, which ends in one number, could be a differential file's and cut. */
static bool may_be_cut(const folded_reader *reader, const ct_line *source)
{
    return !reader->has_numbered_names && (reader->twos >= TWOS_FOR_A_ONE * reader->ones ||
                                           (!source->is_ended && reader->twos > 1));
}

/* A first line such as "Profile of run 2024" is a stack only if some other has a root like it. */
static void watch_for_title(folded_reader *reader, ct_string bare, uint64_t number)
{
    ct_string root;
    if (reader->ones + reader->twos == 0) {
        reader->title = ct_folded_is_like_title(bare) ? number : 0;
    } else if (reader->title > 0) {
        ct_take_until(&bare, ';', &root);
        reader->title = ct_folded_is_like_title(root) ? 0 : reader->title;
    }
}

static ct_status read_line(void *context, const ct_line *source)
{
    folded_reader *reader = context;
    ct_string stack = source->text;
    ct_string text;
    bool is_comment = stack.data[0] == '#';
    if (source->is_cut) {
        return CT_OK;
    }
    if (is_comment || !ct_folded_take_weight(&stack, &text)) {
        ct_note_incident(&reader->skipped, source->number, source->offset);
        reader->is_damaged |= !is_comment;
        return CT_OK;
    }
    ct_string bare = stack;
    ct_string before;
    bool has_two = ct_folded_take_weight(&bare, &before);
    watch_for_title(reader, bare, source->number);
    reader->threes += has_two && ct_folded_take_weight(&(ct_string){bare.data, bare.size}, &before);
    reader->twos += has_two;
    reader->ones += !has_two;
    if (reader->columns == 0 && !has_two && !may_be_cut(reader, source) &&
        settle_columns(reader, 1) != CT_OK) {
        return reader->importer->error->status;
    }
    reader->line = source->number;
    reader->offset = source->offset;
    doubtful_line line = {.number = source->number, .offset = source->offset};
    if (parse_weight(reader, text, &line.weight) != CT_OK) {
        return reader->importer->error->status;
    }
    while (ct_take_until(&stack, ';', &line.leaf)) {
        line.parent = child_named(reader, line.parent, line.leaf);
    }
    return reader->columns == 0 ? put_off(reader, line, bare)
                                : add_stack(reader, line.parent, line.leaf, line.weight);
}

/* ---- Weights --------------------------------------------------------------------------------- */

/* As many places as the weights have, or as their total leaves room for. */
static ct_status choose_scale(const folded_reader *reader, size_t column, unsigned *scale)
{
    const path_weights *weights = ct_buffer_items(&reader->weights);
    size_t count = reader->weights.size / sizeof *weights;
    ct_decimal total = {0};
    unsigned needed = 0;
    for (size_t i = 0; i < count; i++) {
        needed = (unsigned)ct_size_max(needed, ct_decimal_places(weights[i].column[column]));
        if (!ct_decimal_add(&total, weights[i].column[column])) {
            return fail_for_size(reader);
        }
    }
    uint64_t scaled = 0;
    *scale = needed;
    while (*scale > 0 &&
           (!ct_decimal_scale(total, *scale, &scaled) || scaled > UINT64_MAX - count)) {
        --*scale;
    }
    if (*scale < needed) {
        ct_warn(&reader->importer->warnings, CT_ERR_LIMIT, 0,
                "rounded the weights to %u decimal places, so that their total fits 64 bits",
                *scale);
    }
    return CT_OK;
}

static ct_raw_arg arg_of(ct_name key, ct_decimal number)
{
    ct_value value = ct_u64_value(number.whole);
    if (number.fraction != 0) {
        value = ct_double_value((double)number.whole + (double)number.fraction / 1e18);
    }
    return (ct_raw_arg){key, value.type, ct_value_bits(&value)};
}

static ct_status record_weights(const folded_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const ct_string names[COLUMN_COUNT] = {ct_str("before"), ct_str("after")};
    const char *unit = ct_importer_setting(importer, "folded-unit");
    ct_measure measure = {.is_profile = true, .unit = ct_str(unit ? unit : "samples")};
    bool has_two = reader->columns == 2;
    size_t chosen = AFTER;
    if ((has_two && ct_importer_choose_weight(importer, names, COLUMN_COUNT, &chosen) != CT_OK) ||
        choose_scale(reader, chosen, &measure.scale) != CT_OK) {
        return importer->error->status;
    }
    ct_builder_set_measure(importer->builder, &measure);

    size_t other = chosen == AFTER ? BEFORE : AFTER;
    ct_name other_key = has_two ? ct_intern(reader->recorder, names[other]) : CT_NAME_EMPTY;
    const path_weights *weights = ct_buffer_items(&reader->weights);
    for (size_t path = 1; path < reader->weights.size / sizeof *weights; path++) {
        uint64_t self = 0;
        ct_decimal_scale(weights[path].column[chosen], measure.scale, &self);
        ct_add_self_weight(reader->recorder, (uint32_t)path, self);
        ct_raw_arg arg = arg_of(other_key, weights[path].column[other]);
        if (arg.bits != 0) {
            ct_append_path_arg(reader->recorder, (uint32_t)path, arg);
        }
    }
    return CT_OK;
}

static ct_status refuse_doubts(const folded_reader *reader)
{
    ct_error *error = reader->importer->error;
    uint64_t count = reader->ones + reader->twos;
    if (reader->title > 0 && count > 1) {
        return ct_fail(error, CT_ERR_CORRUPT, 0,
                       "line %" PRIu64 " seems to be a title that ends in a number; remove it, or "
                       "give --folded-columns if it is a stack",
                       reader->title);
    }
    if (2 * reader->threes > count) {
        return ct_fail(error, CT_ERR_CORRUPT, 0,
                       "the lines end in three or more columns of numbers, and folded stacks have "
                       "one or two; cut the others out, or give --folded-columns if they belong to "
                       "the names");
    }
    return CT_OK;
}

static ct_status decide_columns(folded_reader *reader)
{
    const ct_importer *importer = reader->importer;
    if (reader->columns == 0 && reader->twos > 0 &&
        (reader->ones == 0 || !reader->has_numbered_names)) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "%s in two numbers, which were read as the weights before and after; "
                "if the first belongs to the name, give --folded-columns 1",
                reader->ones == 0 ? "every line ends" : "most lines end");
        return settle_columns(reader, 2);
    }
    if (reader->twos > 2 * reader->ones && !reader->has_numbered_names &&
        !ct_importer_setting(importer, "folded-columns")) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "most lines end in two numbers, and the first was read as part of the name; "
                "if the file is differential, give --folded-columns 2");
    }
    return reader->columns == 0 ? settle_columns(reader, 1) : CT_OK;
}

static ct_status report_losses(const folded_reader *reader)
{
    const ct_trouble troubles[] = {
        {&reader->skipped, "skipped", "line without a weight",
         "lines that are comments or lack a weight"},
        {&reader->short_lines, "skipped", "line without its second weight",
         "lines without their second weight"},
        {&reader->negative, "skipped", "negative weight", "negative weights"},
    };
    size_t first = reader->is_damaged ? 0 : 1;
    if (!reader->is_damaged) {
        ct_importer_mention(reader->importer, &reader->skipped, "skipped", "comment", "comments");
    }
    return ct_importer_report(reader->importer, troubles + first, CT_COUNT_OF(troubles) - first);
}

ct_status ct_folded_read(ct_importer *importer)
{
    const char *columns = ct_importer_setting(importer, "folded-columns");
    if (columns && strcmp(columns, "1") != 0 && strcmp(columns, "2") != 0) {
        return ct_fail(importer->error, CT_ERR_ARGUMENT, 0,
                       "folded-columns must be 1 or 2, not '%s'", columns);
    }
    folded_reader reader = {
        .importer = importer,
        .recorder = ct_builder_recorder(importer->builder, (ct_thread_key){0}),
        .columns = columns ? (unsigned)(columns[0] - '0') : 0,
        .weights.heap = importer->heap,
        .doubtful.heap = importer->heap,
        .seen_stacks.heap = importer->heap,
        .leaves.heap = importer->heap,
    };
    ct_status status = ct_read_lines(importer, read_line, &reader, NULL);
    if (status == CT_OK && !columns) {
        status = refuse_doubts(&reader);
    }
    if (status == CT_OK) {
        status = decide_columns(&reader);
    }
    if (status == CT_OK) {
        status = report_losses(&reader);
    }
    if (status == CT_OK) {
        status = record_weights(&reader);
    }
    importer->may_be_empty =
        !reader.is_damaged && reader.skipped.count > 0 && reader.ones + reader.twos == 0;
    ct_arena_free(&reader.leaves);
    ct_buffer_free(&reader.doubtful);
    ct_map_free(&reader.seen_stacks);
    ct_buffer_free(&reader.weights);
    return status;
}

/* ---- The row --------------------------------------------------------------------------------- */

static const ct_setting_info settings[] = {
    {"folded-columns", "N", "folded: lines end in 1 weight, or 2 (before, after)", false},
    {"folded-unit", "UNIT", "folded: what the weights count (default: samples)", false},
    {"folded-threads", NULL, "folded: start each stack with its thread", true},
};

const ct_format_row ct_folded_format = {
    .about = {"folded", "folded stacks", ".folded .collapsed", true, true, settings,
              CT_COUNT_OF(settings)},
    .probe = ct_folded_probe,
    .read = ct_folded_read,
    .is_text = true,
    .is_stream = true,
    .write = ct_folded_write,
};
