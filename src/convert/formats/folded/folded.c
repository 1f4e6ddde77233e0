/* Reads and writes folded stacks, the text that flamegraph.pl reads. A line holds a call stack and
 * its *weight*, such as a count of samples. The stack is function names (*frames*) from root to
 * leaf, joined by semicolons. A *differential* file compares two runs, and has two columns of
 * weights:
 *
 *     main;load;read 30        one column
 *     main;load;read 30 45     two columns: before and after
 *     main;step 1 30           one column again, for a function that is called "step 1"
 *
 * The format has no header, no quoting and no signature. So most of this file decides what a text
 * is: whether it holds stacks at all, and whether a number is a weight or the end of a name.
 *
 * The tree that is read has one node for each call path. The recorder, which builds it, knows a
 * *path* by a number, of which 0 is above the roots. */
#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/base/hash.h"
#include "core/record/stacks.h"
#include "text/escape.h"
#include "text/guess.h"
#include "text/number.h"

#include <inttypes.h>

/* If the last word of `text` is a number, moves that word to `*weight` and returns true. */
static bool take_weight(ct_string *text, ct_string *weight)
{
    size_t at = text->size;
    while (at > 0 && (ct_is_digit(text->data[at - 1]) || strchr(".eE+-", text->data[at - 1]))) {
        at--;
    }
    *weight = ct_after(*text, at);
    if ((at > 0 && !ct_is_blank(text->data[at - 1])) || !ct_is_number(*weight)) {
        return false;
    }
    *text = ct_without_final_blanks((ct_string){text->data, at});
    return true;
}

/* Takes up to three numbers off the end of a line, and returns how many there were. */
static size_t take_weights(ct_string *line)
{
    size_t count = 0;
    for (ct_string weight; count < 3 && take_weight(line, &weight);) {
        count++;
    }
    return count;
}

/* A title such as "Profile of run 2024" reads as a stack of one frame, with the weight 2024. */
typedef enum title_likeness {
    NO_TITLE,
    POSSIBLE_TITLE, /* several words, of which the first has a capital */
    LIKELY_TITLE    /* three words or more with no bracket, or a final colon */
} title_likeness;

static title_likeness likeness_to_title(ct_string stack)
{
    if (stack.size == 0 || memchr(stack.data, ';', stack.size)) {
        return NO_TITLE;
    }
    size_t spaces = 0;
    bool has_bracket = false;
    for (size_t i = 0; i < stack.size; i++) {
        spaces += stack.data[i] == ' ';
        has_bracket |= ct_is_one_of(stack.data[i], "(<[");
    }
    if (!has_bracket && (spaces > 1 || stack.data[stack.size - 1] == ':')) {
        return LIKELY_TITLE;
    }
    return spaces > 0 && stack.data[0] >= 'A' && stack.data[0] <= 'Z' ? POSSIBLE_TITLE : NO_TITLE;
}

/* ---- Probing --------------------------------------------------------------------------------- */

/* The lines of tables, logs and prose may end in numbers too. */
typedef enum line_kind {
    DEEP,  /* "main;solve 5" */
    FLAT,  /* "main 5" */
    WORDY, /* "operator new 5", but also "loss after epoch 5" */
    TABLE_OR_LOG,
    NO_WEIGHT,
    KIND_COUNT
} line_kind;

/* In prose, a space follows each semicolon. */
static bool has_several_frames(ct_string stack)
{
    for (size_t i = 0; i + 1 < stack.size; i++) {
        if (stack.data[i] == ';' && stack.data[i + 1] != ' ') {
            return true;
        }
    }
    return false;
}

static line_kind kind_of(ct_string line)
{
    ct_string stack = line;
    if (take_weights(&stack) == 0) {
        return NO_WEIGHT;
    }
    ct_string root;
    ct_take_until(&(ct_string){stack.data, stack.size}, ';', &root);
    bool is_deep = has_several_frames(stack);
    if (memchr(stack.data, '\t', stack.size) || ct_looks_like_log_line(line) ||
        ct_looks_like_table_row(is_deep ? root : line)) {
        return TABLE_OR_LOG;
    }
    if (is_deep) {
        return DEEP;
    }
    return stack.size > 0 && !memchr(stack.data, ' ', stack.size) ? FLAT : WORDY;
}

/* Says whether the first bytes of an input, its `head`, are folded stacks. The lines are counted
 * by kind, and any one of three kinds of evidence is enough. */
static ct_status probe_folded(ct_importer *importer)
{
    ct_string rest = importer->head;
    char ending = ct_line_ending(rest);
    size_t seen[KIND_COUNT] = {0};
    while (rest.size > 0) {
        ct_string line;
        bool is_partial = !ct_take_until(&rest, ending, &line) && !importer->is_head_whole;
        line = ct_trimmed_line(line);
        if (line.size > 0 && line.data[0] != '#') {
            /* The head may end in the middle of a long stack, before its weight. */
            seen[is_partial && has_several_frames(line) ? DEEP : kind_of(line)]++;
        }
    }
    size_t stacks = seen[DEEP] + seen[FLAT];
    size_t doubts = seen[WORDY] + seen[TABLE_OR_LOG] + seen[NO_WEIGHT];
    bool has_extension = ct_extension_size(&importer->row->about, importer->path) > 0;

    /* Deep stacks are strong evidence, so a fifth of the lines being stacks is enough. But
     * a table with semicolons has "deep" lines too, so stacks must outnumber table rows. */
    bool by_depth = seen[DEEP] > 0 && stacks > seen[TABLE_OR_LOG] && 4 * stacks >= doubts;
    /* With an extension such as ".folded", one line with a weight is enough, or no lines at all. */
    bool by_extension = has_extension && (stacks + doubts > seen[NO_WEIGHT] || doubts == 0);
    /* Otherwise most lines must be stacks, and the user must have named the file: an "unasked" file
     * was only found in a directory. A tie is enough if some of the doubtful lines are WORDY, since
     * those may be stacks too. */
    bool has_majority = stacks > doubts || (stacks == doubts && seen[WORDY] > 0);
    bool by_majority = has_majority && !importer->is_unasked;
    bool is_likely = by_depth || by_extension || by_majority;
    return is_likely && ct_looks_like_text(importer->head) ? CT_OK : CT_ERR_FORMAT;
}

/* ---- Reading --------------------------------------------------------------------------------- */

enum {
    BEFORE,
    AFTER, /* also the only column of a file that has one */
    COLUMN_COUNT,
    /* If there are so many lines that end in two numbers for each line that ends in one, the latter
     * are taken for damaged lines of a differential file. */
    TWOS_PER_DAMAGED_LINE = 10
};

/* A line whose callers have been recorded, and whose last number has been parsed. */
typedef struct stack_line {
    uint64_t number; /* of the line in the file; this and the byte offset are for messages */
    uint64_t offset;
    uint32_t parent; /* the recorder's path through the callers */
    ct_string leaf;  /* the last frame, perhaps with the weight "before" still on its end */
    ct_decimal weight;
} stack_line;

typedef struct path_weights {
    ct_decimal column[COLUMN_COUNT];
} path_weights;

/* The line "main;step 1 30" cannot be recorded until it is known whether the file has one column
 * of weights or two. So as long as the lines end in two numbers, they are put aside in `waiting`.
 * A line that ends in one number usually shows that there is one column. Failing that,
 * decide_columns() decides at the end of the file.
 *
 * The weights are summed here and recorded last, since their scale depends on all of them. */
typedef struct folded_reader {
    ct_importer *importer;
    ct_recorder *recorder;
    CT_ARRAY(path_weights) weights; /* indexed by the number of the path */

    unsigned columns; /* 1 or 2, or 0 while that is undecided */
    uint64_t ones;    /* how many lines end in one number */
    uint64_t twos;    /* in two or more */
    uint64_t threes;  /* in three or more */
    CT_ARRAY(stack_line) waiting;
    ct_arena waiting_leaves; /* copies of their `leaf` texts */
    ct_map waiting_stacks;   /* a set of hashes, of stacks without their numbers */
    bool has_numbered_names; /* two of those were equal, as in "step 1 30" and "step 2 30" */

    uint64_t first_line;      /* the number of the first line that has a weight */
    bool is_first_flat;       /* that line has only one frame */
    uint64_t first_root_hash; /* of its first frame */
    title_likeness title;     /* how much that line still seems to be a title */
    ct_incidents skipped;     /* comments, and lines with no weight */
    ct_incidents negative;
    ct_incidents short_lines; /* lines of a differential file with only one weight */
    bool is_damaged;          /* some skipped line was not a comment */
} folded_reader;

static uint32_t child_named(const folded_reader *reader, uint32_t parent, ct_string name)
{
    ct_frame frame = {.name = ct_intern(reader->recorder, name)};
    return ct_child_path(reader->recorder, parent, frame, /* variant */ 0);
}

static bool fail_for_size(const folded_reader *reader, const stack_line *line)
{
    return ct_scope_fail(reader->importer->scope, CT_ERR_LIMIT, line->offset,
                         "by line %" PRIu64 " the weights add up to more than 64 bits hold",
                         line->number);
}

static bool parse_weight(folded_reader *reader, const stack_line *line, ct_string text,
                         ct_decimal *weight)
{
    if (!ct_parse_decimal(text, weight)) {
        return fail_for_size(reader, line);
    }
    if (weight->is_negative) {
        ct_note_incident(&reader->negative, line->number, line->offset);
        *weight = (ct_decimal){0};
    }
    return true;
}

/* Adds a line's weights to the sums of its path. The number of columns must have been decided. */
static bool add_stack(folded_reader *reader, const stack_line *line)
{
    ct_string leaf = line->leaf;
    ct_decimal before = {0};
    if (reader->columns == 2) {
        ct_string text;
        bool is_name = line->parent != 0 && ct_is_number(leaf); /* as in "main;7 30" */
        if (is_name || !take_weight(&leaf, &text)) {
            ct_note_incident(&reader->short_lines, line->number, line->offset);
            return true;
        }
        if (!parse_weight(reader, line, text, &before)) {
            return false;
        }
    }
    bool is_empty = line->parent == 0 && leaf.size == 0;
    size_t path = child_named(reader, line->parent, is_empty ? ct_str(CT_NO_STACK) : leaf);
    size_t known = reader->weights.count;
    /* Path 0 means that the recorder has failed. A new path needs room in `weights`. */
    if (path == 0 ||
        (path >= known && !CT_EXTEND(reader->importer->heap, &reader->weights, path + 1 - known))) {
        return false;
    }
    ct_decimal *sums = reader->weights.items[path].column;
    return (ct_decimal_add(&sums[BEFORE], before) && ct_decimal_add(&sums[AFTER], line->weight)) ||
           fail_for_size(reader, line);
}

/* Puts a line aside until the number of columns is decided. A differential file lists each stack
 * once. So if two lines are equal `without_numbers`, their first numbers must belong to the names.
 */
static bool add_waiting(folded_reader *reader, stack_line line, ct_string without_numbers)
{
    ct_heap *heap = reader->importer->heap;
    uint64_t hash = ct_hash_string(without_numbers, 0);
    reader->has_numbered_names |= ct_map_get(&reader->waiting_stacks, hash, 0) != CT_MAP_ABSENT;
    line.leaf = ct_arena_copy(&reader->waiting_leaves, line.leaf);

    /* The map serves as a set of hashes, so its second key and its value are 0. */
    return line.leaf.data && CT_APPEND(heap, &reader->waiting, line) &&
           ct_map_set(heap, &reader->waiting_stacks, hash, 0, 0);
}

/* Fixes the number of columns, and adds the lines that were waiting for it. */
static bool settle_columns(folded_reader *reader, unsigned columns)
{
    reader->columns = columns;
    for (size_t i = 0; i < reader->waiting.count; i++) {
        if (!add_stack(reader, &reader->waiting.items[i])) {
            return false;
        }
    }
    ct_array_free(&reader->waiting);
    ct_map_free(&reader->waiting_stacks);
    ct_arena_free(&reader->waiting_leaves);
    return true;
}

/* Whether a line that ends in one number could be a line of a differential file that has lost its
 * second weight. It could if such lines are rare, or if it is the last and has no newline. */
static bool may_have_lost_a_weight(const folded_reader *reader, const ct_line *line)
{
    return !reader->has_numbered_names && (reader->twos >= TWOS_PER_DAMAGED_LINE * reader->ones ||
                                           (!line->is_ended && reader->twos > 1));
}

/* Keeps `reader->title` up to date, and is called for each line that has a weight. The first such
 * line may be a title, like "Profile of run 2024". It is cleared of that suspicion once a later
 * stack has the same root frame, or a root that looks at least as much like a title. */
static void watch_for_title(folded_reader *reader, ct_string stack, uint64_t line)
{
    uint64_t index = reader->ones + reader->twos; /* of this line, among those with a weight */
    bool is_settled = index > 1 && reader->title == NO_TITLE;
    if (is_settled) {
        return;
    }
    ct_string root;
    bool is_deep = ct_take_until(&stack, ';', &root);
    uint64_t hash = ct_hash_string(root, 0);

    /* The first line: a title has no semicolon, and its wording says how likely it is one. */
    if (index == 0) {
        reader->first_line = line;
        reader->is_first_flat = !is_deep;
        reader->first_root_hash = hash;
        reader->title = is_deep ? NO_TITLE : likeness_to_title(root);
        return;
    }

    /* The second line is the last chance to raise the suspicion. Even one word, as in "Run 3", may
     * be a title if a gap follows it. */
    if (reader->title == NO_TITLE && reader->is_first_flat && line > reader->first_line + 1) {
        reader->title = POSSIBLE_TITLE;
    }

    /* Any later line can lift it for good. */
    if (hash == reader->first_root_hash || likeness_to_title(root) >= reader->title) {
        reader->title = NO_TITLE;
    }
}

/* How many numbers stand at the end of a text. */
static size_t count_final_numbers(ct_string text)
{
    return take_weights(&text);
}

static bool read_line(void *context, const ct_line *text)
{
    folded_reader *reader = context;
    ct_string stack = text->text;
    ct_string weight;
    bool is_comment = stack.data[0] == '#';
    /* Damaged gzip data ended this line, so its weight may have lost digits. */
    if (text->is_cut) {
        return true;
    }
    if (is_comment || !take_weight(&stack, &weight)) {
        ct_note_incident(&reader->skipped, text->number, text->offset);
        reader->is_damaged |= !is_comment;
        return true;
    }
    ct_string without_numbers = stack;
    ct_string before;
    bool has_two = take_weight(&without_numbers, &before);
    watch_for_title(reader, without_numbers, text->number);
    reader->ones += !has_two;
    reader->twos += has_two;
    reader->threes += has_two && count_final_numbers(stack) >= 2; /* before the one just taken */
    bool shows_one_column =
        reader->columns == 0 && !has_two && !may_have_lost_a_weight(reader, text);
    stack_line line = {.number = text->number, .offset = text->offset};
    if ((shows_one_column && !settle_columns(reader, 1)) ||
        !parse_weight(reader, &line, weight, &line.weight)) {
        return false;
    }
    /* Records every frame but the last, which the loop leaves in `line.leaf`. */
    while (ct_take_until(&stack, ';', &line.leaf)) {
        line.parent = child_named(reader, line.parent, line.leaf);
    }
    return reader->columns == 0 ? add_waiting(reader, line, without_numbers)
                                : add_stack(reader, &line);
}

/* At the end of a file whose columns the user did not give: refuses what would probably be
 * misread, and settles the columns. read_line() has settled them at 1 already if it met a line
 * with one number that could not be damage. So three cases are left:
 *
 *     still open, and the lines with two numbers rule     two columns, with a warning
 *     settled at 1, but most lines had two numbers        one column, with a warning
 *     anything else                                       one column
 *
 * Settling at 1 a second time does nothing, since no line is waiting by then. */
static bool decide_columns(folded_reader *reader)
{
    const ct_importer *importer = reader->importer;
    uint64_t count = reader->ones + reader->twos;
    if (reader->title == LIKELY_TITLE && count > 1) {
        return ct_scope_fail(importer->scope, CT_ERR_CORRUPT, 0,
                             "line %" PRIu64 " seems to be a title that ends in a number; remove "
                             "it, or give --folded-columns if it is a stack",
                             reader->first_line);
    }
    if (2 * reader->threes > count) {
        return ct_scope_fail(importer->scope, CT_ERR_CORRUPT, 0,
                             "the lines end in three or more columns of numbers, and folded stacks "
                             "have one or two; cut the others out, or give --folded-columns if "
                             "they belong to the names");
    }
    if (reader->title == POSSIBLE_TITLE && count > 1) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "line %" PRIu64 " was read as a stack; remove it if it is a title",
                reader->first_line);
    }
    if (reader->columns == 0 && reader->twos > 0 &&
        (reader->ones == 0 || !reader->has_numbered_names)) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "%s in two numbers, which were read as the weights before and after; "
                "if the first belongs to the name, give --folded-columns 1",
                reader->ones == 0 ? "every line ends" : "most lines end");
        return settle_columns(reader, 2);
    }
    if (reader->twos > 2 * reader->ones && !reader->has_numbered_names) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "most lines end in two numbers, and the first was read as part of the name; "
                "if the file is differential, give --folded-columns 2");
    }
    return settle_columns(reader, 1);
}

static bool report_skipped_lines(const folded_reader *reader)
{
    const ct_importer *importer = reader->importer;
    if (reader->is_damaged) {
        ct_importer_report_incidents(importer, &reader->skipped, "skipped", "line without a weight",
                                     "lines that are comments or lack a weight");
    } else {
        ct_importer_mention(importer, &reader->skipped, "skipped", "comment", "comments");
    }
    return ct_importer_report_incidents(importer, &reader->short_lines, "skipped",
                                        "line without its second weight",
                                        "lines without their second weight") &&
           ct_importer_report_incidents(importer, &reader->negative, "skipped", "negative weight",
                                        "negative weights");
}

/* A tree stores whole numbers, so weights are multiplied by 10^scale. The scale is as many decimal
 * places as the weights have, or as their total leaves room for in 64 bits. */
static bool choose_scale(const folded_reader *reader, size_t column, unsigned *scale)
{
    ct_decimal total = {0};
    unsigned needed = 0;
    for (size_t i = 0; i < reader->weights.count; i++) {
        ct_decimal weight = reader->weights.items[i].column[column];
        needed = (unsigned)ct_size_max(needed, ct_decimal_places(weight));
        if (!ct_decimal_add(&total, weight)) {
            return ct_scope_fail(reader->importer->scope, CT_ERR_LIMIT, 0,
                                 "the weights add up to more than 64 bits hold");
        }
    }
    uint64_t most = UINT64_MAX - reader->weights.count; /* each weight may be rounded up */
    uint64_t scaled = 0;
    *scale = needed;
    while (*scale > 0 && (!ct_decimal_scale(total, *scale, &scaled) || scaled > most)) {
        --*scale;
    }
    if (*scale < needed) {
        ct_warn(&reader->importer->warnings, CT_ERR_LIMIT, 0,
                "rounded the weights to %u decimal places, so that their total fits 64 bits",
                *scale);
    }
    return true;
}

/* Makes an arg, which is a key and a value for a node. A ct_decimal's fraction has 18 places. */
static ct_raw_arg arg_of(ct_name key, ct_decimal number)
{
    ct_value value = ct_u64_value(number.whole);
    if (number.fraction != 0) {
        value = ct_double_value((double)number.whole + (double)number.fraction / 1e18);
    }
    return (ct_raw_arg){key, value.type, ct_value_bits(&value)};
}

/* One column gives the weights, and the other column, if there is one, becomes an arg. */
static void record_weights(const folded_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const ct_string names[COLUMN_COUNT] = {ct_str("before"), ct_str("after")};
    const char *unit = ct_importer_setting(importer, "folded-unit");
    ct_measure measure = {.is_profile = true, .unit = ct_str(unit ? unit : "samples")};
    bool has_two = reader->columns == 2;
    size_t chosen = AFTER;
    if ((has_two && !ct_importer_choose_weight(importer, names, COLUMN_COUNT, &chosen)) ||
        !choose_scale(reader, chosen, &measure.scale)) {
        return;
    }
    ct_builder_set_measure(importer->builder, &measure);

    size_t other = chosen == AFTER ? BEFORE : AFTER;
    ct_name other_key = has_two ? ct_intern(reader->recorder, names[other]) : CT_NAME_EMPTY;
    for (uint32_t path = 1; path < reader->weights.count; path++) {
        const ct_decimal *weights = reader->weights.items[path].column;
        uint64_t self = 0;
        ct_decimal_scale(weights[chosen], measure.scale, &self);
        ct_add_self_weight(reader->recorder, path, self);
        ct_raw_arg arg = arg_of(other_key, weights[other]);
        if (arg.bits != 0) {
            ct_append_path_arg(reader->recorder, path, arg);
        }
    }
}

static void read_folded(ct_importer *importer)
{
    const char *columns = ct_importer_setting(importer, "folded-columns");
    if (columns && strcmp(columns, "1") != 0 && strcmp(columns, "2") != 0) {
        ct_scope_fail(importer->scope, CT_ERR_ARGUMENT, 0,
                      "folded-columns must be 1 or 2, not '%s'", columns);
        return;
    }
    folded_reader reader = {
        .importer = importer,
        .recorder = ct_builder_recorder(importer->builder, (ct_thread_key){0}),
        .columns = columns ? (unsigned)(columns[0] - '0') : 0,
        .waiting_leaves.heap = importer->heap,
    };
    if (ct_read_lines(importer, read_line, &reader, NULL) && (columns || decide_columns(&reader)) &&
        report_skipped_lines(&reader)) {
        record_weights(&reader);
    }
    /* The caller refuses a tree with no calls unless this is set. A file of nothing but comments is
     * a valid profile with no samples. */
    importer->may_be_empty =
        !reader.is_damaged && reader.skipped.count > 0 && reader.first_line == 0;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* The tree is added up by call path, and the paths are visited in pre-order. So each path's text is
 * that of its parent and one more frame. */
typedef struct folded_writer {
    ct_exporter *exporter;
    ct_scope scope;
    ct_aggregator paths;         /* the sums, with one "row" for each call path */
    ct_buffer stack;             /* the text of the current path */
    ct_writer to_stack;          /* appends to that text */
    CT_ARRAY(size_t) stack_size; /* the size of that text at each depth, from depth 0 */
    bool has_lines;
} folded_writer;

/* Changes what readers would take for syntax, in the frame that starts at byte `from`. A final
 * number would be a weight, so "step 1" becomes "step_1". A # that begins the line would make it a
 * comment, and becomes "_". A semicolon becomes a colon. */
static void replace_syntax(ct_buffer *stack, size_t from)
{
    char *text = (char *)stack->data;
    ct_string frame = {text + from, stack->size - from};
    ct_string number;
    if (take_weight(&frame, &number) && number.data > frame.data) {
        text[(size_t)(number.data - text) - 1] = '_';
    }
    if (text[0] == '#') {
        text[0] = '_';
    }
    for (size_t i = from; i < stack->size; i++) {
        if (text[i] == ';') {
            text[i] = ':';
        }
    }
}

static bool append_frame(folded_writer *writer, ct_string name)
{
    while (name.size > 0 && name.data[name.size - 1] == ' ') {
        name.size--;
    }
    size_t from = writer->stack.size + (writer->stack.size > 0); /* after the semicolon, if any */
    ct_write_text(&writer->to_stack, from > 0 ? ";" : "");
    ct_write_shown(&writer->to_stack, name.size > 0 ? name : ct_str("(unnamed)"));
    ct_writer_flush(&writer->to_stack);
    if (!ct_scope_is_ok(&writer->scope)) {
        return false;
    }
    replace_syntax(&writer->stack, from);
    return CT_APPEND(&writer->scope.heap, &writer->stack_size, writer->stack.size);
}

static void write_line(const folded_writer *writer, ct_sum weight)
{
    ct_writer *out = writer->exporter->out;
    ct_write(out, writer->stack.data, writer->stack.size);
    ct_write_char(out, ' ');
    ct_write_decimal(out, weight, 0);
    ct_write_char(out, '\n');
}

static bool write_path(folded_writer *writer, uint32_t index)
{
    const ct_aggregator_row *path = ct_aggregator_at(&writer->paths, index);
    /* Cuts the text back to that of the path's parent. A root has depth 1. */
    writer->stack_size.count = path->depth;
    writer->stack.size = *CT_LAST(&writer->stack_size);
    if (!append_frame(writer, ct_aggregator_name(&writer->paths, index))) {
        return false;
    }
    if (!ct_sum_is_zero(path->self)) {
        /* The reader above refuses a first line that looks like a title, unless another line has
         * the same root. So the stack is written twice, first with a weight of 0. */
        if (!writer->has_lines && likeness_to_title(ct_text_in(&writer->stack)) == LIKELY_TITLE) {
            write_line(writer, ct_sum_of(0));
        }
        writer->has_lines = true;
        write_line(writer, path->self);
    }
    return ct_export_step(&writer->scope, writer->exporter, ct_path_written(writer->exporter));
}

/* Writes the paths of a group, which is the threads that were added up together (its `members`).
 * If `shows_thread`, the group is one thread, and each stack begins with a frame such as
 * "P12/T13". Otherwise the group is all threads. */
static bool write_group(folded_writer *writer, const ct_group *group, bool shows_thread)
{
    writer->stack.size = 0;
    writer->stack_size.count = 0;
    if (shows_thread) {
        ct_thread_key key = ct_thread_key_of(group->members[0].thread);
        ct_write_format(&writer->to_stack, "P%" PRIu32 "/T%" PRIu32, key.pid, key.tid);
        if (key.host != 0) {
            ct_write_format(&writer->to_stack, "@%" PRIu32, key.host);
        }
        ct_writer_flush(&writer->to_stack);
    }
    bool is_ok = CT_APPEND(&writer->scope.heap, &writer->stack_size, writer->stack.size);
    uint32_t index = group->row;
    while (is_ok && (index = ct_aggregator_next(&writer->paths, index)) != CT_NO_ROW) {
        is_ok = write_path(writer, index);
    }
    return is_ok;
}

static ct_status write_folded(ct_exporter *exporter)
{
    folded_writer writer = {.exporter = exporter, .stack.heap = &writer.scope.heap};
    ct_scope_open(&writer.scope, exporter->heap);
    ct_buffer_sink sink = ct_sink_to_buffer(&writer.stack);
    ct_writer_open(&writer.to_stack, &sink.sink, &writer.scope.heap);
    bool shows_threads = ct_exporter_setting(exporter, "folded-threads") != NULL;
    ct_grouping by = shows_threads ? CT_BY_THREAD : CT_BY_ALL;
    bool is_ok =
        ct_export_step(&writer.scope, exporter,
                       ct_aggregator_paths(exporter, by, /* spells_all */ false, &writer.paths));
    for (size_t i = 0; is_ok && i < writer.paths.group_count; i++) {
        is_ok = write_group(&writer, &writer.paths.groups[i], shows_threads);
    }
    const ct_measure *measure = &exporter->measure;
    if (is_ok && (measure->scale != 0 || !ct_string_is(measure->unit, "samples"))) {
        ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
                "folded stacks hold no unit: a weight of 1 stands for %s %.100s",
                ct_decimal_text(ct_sum_of(1), measure->scale).text, measure->unit.data);
    }
    ct_aggregator_free(&writer.paths);
    return ct_scope_close(&writer.scope, exporter->error);
}

static const ct_setting_info settings[] = {
    {"folded-columns", "N", "folded: lines end in 1 weight, or 2 (before, after)", false},
    {"folded-unit", "UNIT", "folded: what the weights count (default: samples)", false},
    {"folded-threads", NULL, "folded: start each stack with its thread", true},
};

const ct_format_row ct_folded_format = {
    .about = {"folded", "folded stacks", ".folded .collapsed", .can_import = true,
              .can_export = true, .settings = settings, CT_COUNT_OF(settings)},
    .probe = probe_folded,
    .read = read_folded,
    .is_text = true,
    .is_stream = true,
    .write = write_folded,
};
