/* Makes a profile (a tree with one node for each call path) of a file of the profiler timemory,
 * which parse.c has put in memory. timemory.h shows the JSON.
 *
 * A file has *components*, which are metrics such as the wall clock. A component has a *list* of
 * rows for each *rank* (an MPI process). A *row* is a call path with its count of calls (*laps*)
 * and one or more *values*, each with a total and statistics. A *placeholder* is a row that stands
 * for no call.
 *
 * One component is chosen, and one of its values gives the nodes' durations, or *weights*. Each
 * list becomes a thread of the tree, and each row a node. A row's other numbers become *args*,
 * which are keys and values on the node.
 *
 * A file has one of two layouts. The tree layout states each row's parent and threads. The flat
 * layout states neither, so they are worked out here: the parent from the depth and the hashes,
 * and the thread from the row's *prefix*, which is its decorated name. The prefix "|03|1>>>
 * |_solve" has the *tags* 03 for the rank and 1 for the thread, then the indent for depth 2, and
 * then the name. */
#include "convert/formats/timemory/timemory.h"
#include "core/io/file.h"
#include "core/record/calls.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_DECIMAL_PLACES = 6
};

/* Where a row stands in its list. Row 0 is above the roots, so a link of 0 leads nowhere. */
typedef struct row_links {
    size_t shallower; /* the nearest earlier row that is less deep */
    size_t first_child;
    size_t next_sibling;
    uint64_t next_start; /* where its next child starts; children are laid end to end */
} row_links;

typedef struct timemory_reader {
    const ct_importer *importer;
    ct_timemory_file file;
    ct_timemory_component *component;
    size_t weight;             /* the position of the value that gives the durations */
    double factor;             /* a value in the file times this is the number that is stored */
    bool needs_metrics;        /* durations alone cannot hold the values, so args hold them too */
    bool are_lists_ranks;      /* there are several lists, and each is one rank */
    bool are_lone_tags_ranks;  /* a prefix's only tag is its rank, and not its thread */
    ct_incidents orphans;      /* rows whose hashes fit no parent */
    ct_incidents weightless;   /* rows whose total is negative or not finite */
    ct_incidents undercounted; /* rows of several threads whose count of calls is too low */

    /* Of the current list. */
    ct_timemory_row *rows;
    CT_ARRAY(row_links) links;
    ct_map row_by_hash; /* the latest row, by depth and rolling hash */
    ct_string rank_tag; /* such as "03"; its `data` is NULL if the rows have none */
    ct_recorder *recorder;
} timemory_reader;

/* ---- Choosing the component and the measure -------------------------------------------------- */

/* Sets `reader->component` and `reader->weight`. The user's option `weight` may name a component,
 * which means its first value, or one of a component's values. The default is the first component.
 */
static bool choose_component(timemory_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_timemory_component *components = reader->file.components.items;
    size_t count = reader->file.components.count;
    CT_ARRAY(ct_string) names = {0}; /* each component's key, and then its values */
    for (const ct_timemory_component *each = components; each < components + count; each++) {
        (void)CT_APPEND(importer->heap, &names, each->key);
        for (size_t i = 0; i < each->value_count; i++) {
            ct_string name =
                ct_timemory_text(ct_timemory_metadata(each), CT_KEY_TABLE_METRIC, i, each->key);
            /* timemory pads the names of a pair to one length, with leading spaces. */
            size_t padding = strspn(name.data, " ");
            (void)CT_APPEND(importer->heap, &names, ct_after(name, padding));
        }
    }
    size_t chosen = 0;
    if (!ct_importer_choose_weight(importer, names.items, names.count, &chosen)) {
        return false;
    }
    /* Each component has value_count + 1 entries in `names`. This steps over whole components,
     * until `chosen` is 0 for a component's key or i + 1 for its value i. */
    for (reader->component = components; chosen > reader->component->value_count;) {
        chosen -= reader->component++->value_count + 1;
    }
    reader->weight = chosen > 0 ? chosen - 1 : 0;
    if (count > 1 && !importer->options->weight) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "read only '%.100s', the first of %zu components; --weight picks another, such as "
                "'%.100s'",
                components[0].key.data, count, components[1].key.data);
    }
    return ct_scope_is_ok(importer->scope);
}

/* The total and statistics of the value that gives a row's duration. NULL if the row has too few
 * values. */
static const ct_timemory_figures *weight_of(const timemory_reader *reader,
                                            const ct_timemory_row *row)
{
    return reader->weight < row->value_count
               ? &reader->file.values.items[row->first_value + reader->weight]
               : NULL;
}

static bool is_valid_weight(double number)
{
    return number >= 0 && isfinite(number);
}

/* What the numbers that will be stored are like. */
typedef struct number_range {
    double largest;
    bool has_fraction;
    bool has_weightless; /* a number that is negative or not finite */
} number_range;

static void widen(number_range *range, double number)
{
    range->has_weightless |= !is_valid_weight(number);
    if (is_valid_weight(number)) {
        range->largest = fmax(range->largest, number);
        range->has_fraction |= number != floor(number);
    }
}

static number_range range_of_weights(const timemory_reader *reader)
{
    number_range range = {0};
    for (size_t i = 0; i < reader->component->lists.count; i++) {
        const ct_timemory_list *list = &reader->component->lists.items[i];
        for (size_t j = 0; j < list->rows.count; j++) {
            const ct_timemory_figures *figures = weight_of(reader, &list->rows.items[j]);
            if (figures) {
                bool has_statistics = list->rows.items[j].sample_count > 0;
                widen(&range, figures->total);
                widen(&range, has_statistics ? figures->min : 0);
                widen(&range, has_statistics ? figures->max : 0);
            }
        }
    }
    return range;
}

/* Times are stored in nanoseconds and sizes in bytes. Any other unit stays, with decimal places if
 * it needs them. The file's "unit_value" has meant different things, so the unit's name decides. */
static bool set_measure(timemory_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_string shown = ct_timemory_text(ct_timemory_metadata(reader->component), CT_KEY_TABLE_UNIT,
                                       reader->weight, ct_str(""));
    const ct_timemory_unit *unit = ct_timemory_find_unit(shown);
    number_range range = range_of_weights(reader);
    ct_measure measure = {.is_profile = true, .unit = shown.size > 0 ? shown : ct_str("count")};
    reader->factor = unit ? unit->size : 1;
    if (unit) {
        measure.unit = ct_str(unit->base);
        ct_builder_add_metadata(importer->builder, CT_KEY_TABLE_UNIT_SIZE,
                                ct_double_value(unit->size));
    }
    /* A tree stores whole numbers, times 10^scale. Decimal places are added for as long as the
     * largest number stays within about the 15 digits of a double. */
    bool has_decimals = !unit && range.has_fraction;
    while (has_decimals && measure.scale < MOST_DECIMAL_PLACES &&
           range.largest * reader->factor < 1e15) {
        measure.scale++;
        reader->factor *= 10;
    }
    reader->needs_metrics =
        reader->component->value_count > 1 || range.has_weightless || has_decimals;
    ct_builder_set_measure(importer->builder, &measure);
    return range.largest * reader->factor <= 0x1p64 ||
           ct_scope_fail(importer->scope, CT_ERR_LIMIT, 0, "a value passes a profile's 64 bits");
}

/* ---- The flat layout: threads and parents ---------------------------------------------------- */

/* A prefix, taken apart. "|03|1>>> |_solve" has the tags "03" and "1", and the name "solve". */
typedef struct row_prefix {
    ct_string tags[2];
    size_t tag_count;
    ct_string name;
} row_prefix;

/* If the prefix does not have ">>> " after its tags, all of it is the name. parse.c has put a NUL
 * after the text, so strspn() is safe. */
static row_prefix prefix_of(const ct_timemory_row *row)
{
    row_prefix prefix = {.name = row->is_placeholder ? ct_str("") : row->name};
    ct_string *rest = &prefix.name;
    while (prefix.tag_count < CT_COUNT_OF(prefix.tags) && rest->data[0] == '|') {
        size_t size = strspn(rest->data + 1, "0123456789: ");
        prefix.tags[prefix.tag_count++] = (ct_string){rest->data + 1, size};
        *rest = ct_after(*rest, size + 1);
    }
    if (!ct_take_prefix(rest, ">>> ")) {
        return (row_prefix){.name = row->name};
    }
    /* Below the roots, a name has "|_" before it, indented by two spaces for each level after the
     * first. Text that does not fit the row's depth is part of the name. */
    size_t spaces = strspn(rest->data, " ");
    if (spaces % 2 == 0 && spaces / 2 + 1 == row->depth &&
        strncmp(rest->data + spaces, "|_", 2) == 0) {
        *rest = ct_after(*rest, spaces + 2);
    }
    return prefix;
}

/* timemory leaves out the rank's tag if there is one rank, and the thread's if threads are merged.
 * So a lone tag could be either. It is the rank only if it equals its list's rank in every row. */
static bool do_lone_tags_match_ranks(const ct_timemory_component *component)
{
    for (size_t i = 0; i < component->lists.count; i++) {
        const ct_timemory_list *list = &component->lists.items[i];
        for (size_t j = 0; j < list->rows.count; j++) {
            row_prefix prefix = prefix_of(&list->rows.items[j]);
            uint64_t tag = 0;
            if (prefix.tag_count == 1 && ct_parse_u64(prefix.tags[0], &tag) && tag != list->rank) {
                return false;
            }
        }
    }
    return true;
}

/* Replaces a row's prefix by its bare name, and takes its thread and the list's rank from the
 * tags. A lone tag that is no number, such as the range "0:3", is a rank's tag too. */
static void read_prefix(timemory_reader *reader, ct_timemory_row *row)
{
    row_prefix prefix = prefix_of(row);
    row->name = prefix.name;
    if (prefix.tag_count == 2 || (prefix.tag_count == 1 && !reader->are_lone_tags_ranks)) {
        row->has_thread = ct_parse_u64(prefix.tags[prefix.tag_count - 1], &row->thread);
    }
    if (prefix.tag_count == 2 || (prefix.tag_count == 1 && !row->has_thread)) {
        reader->rank_tag = prefix.tags[0];
    }
}

/* Sets the parent of the flat row at `index`. `previous` is the last row before it that is no
 * placeholder.
 *
 * The parent is usually the nearest earlier row that is less deep. But when timemory merges
 * threads or ranks, it appends rows at the end of a list, so the hashes are trusted first. A row's
 * `hash` is that of its name, and its `rolling_hash` is its parent's rolling hash plus its own
 * hash. So subtracting the two gives the parent's rolling hash. */
static void find_parent(timemory_reader *reader, size_t index, size_t previous)
{
    ct_timemory_row *row = &reader->rows[index];
    while (previous != 0 && reader->rows[previous].depth >= row->depth) {
        previous = reader->links.items[previous].shallower;
    }
    reader->links.items[index].shallower = previous;
    row->parent = previous;
    if (!row->has_hash || !row->has_rolling_hash) {
        return;
    }
    size_t found = row->depth == 0 ? 0
                                   : ct_map_get(&reader->row_by_hash, row->depth - 1,
                                                row->rolling_hash - row->hash);
    if (found == CT_MAP_ABSENT) {
        ct_note_incident(&reader->orphans, row->line, row->offset);
    } else {
        row->parent = found;
    }
    ct_map_set(reader->importer->heap, &reader->row_by_hash, row->depth, row->rolling_hash, index);
}

/* ---- Recording ------------------------------------------------------------------------------- */

/* Converts a number from the file's unit, such as seconds, to the tree's whole numbers. */
static uint64_t to_stored(const timemory_reader *reader, double shown)
{
    double number = is_valid_weight(shown) ? round(shown * reader->factor) : 0;
    return number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
}

/* A row has its total twice: as a real in the display unit, and as a raw integer. The raw one is
 * exact, but some components count it in a unit of their own. So it is used only if the two agree.
 */
static uint64_t duration_of(const timemory_reader *reader, const ct_timemory_row *row)
{
    const ct_timemory_figures *figures = weight_of(reader, row);
    if (!figures) {
        return 0;
    }
    uint64_t estimate = to_stored(reader, figures->total);
    double raw = (double)figures->raw;
    return fabs(raw - (double)estimate) <= raw * 1e-6 ? figures->raw : estimate;
}

/* Turns a value's figures into a total, extremes and a variance. The variance can be had from the
 * standard deviation or from the sum of squares. timemory cuts off reals after 16 decimal places,
 * which harms the tiny squares far more, so they are used only if there is no deviation. */
static ct_metric metric_of(const ct_timemory_figures *figures, uint64_t sample_count)
{
    double count = (double)sample_count;
    ct_metric metric = {.total = figures->total, .min = figures->min, .max = figures->max};
    if (!isnan(figures->deviation)) {
        metric.variance = figures->deviation * figures->deviation;
    } else if (sample_count > 1) {
        metric.variance =
            fabs(figures->squares - figures->sum * figures->sum / count) / (count - 1);
    }
    metric.is_present = true;
    metric.has_statistics =
        sample_count > 0 && !isnan(metric.min) && !isnan(metric.max) && !isnan(metric.variance);
    return metric;
}

/* Gives the open node the statistics of its duration and, if `needs_metrics`, all its values. */
static void add_values(timemory_reader *reader, const ct_timemory_row *row)
{
    ct_recorder *recorder = reader->recorder;
    for (size_t i = 0; i < row->value_count; i++) {
        ct_metric metric =
            metric_of(&reader->file.values.items[row->first_value + i], row->sample_count);
        if (i == reader->weight && !is_valid_weight(metric.total)) {
            ct_note_incident(&reader->weightless, row->line, row->offset);
        } else if (i == reader->weight && metric.has_statistics && is_valid_weight(metric.min) &&
                   is_valid_weight(metric.max)) {
            double variance = metric.variance * reader->factor * reader->factor;
            ct_add_named_arg(recorder, CT_ARG_MIN, ct_u64_value(to_stored(reader, metric.min)));
            ct_add_named_arg(recorder, CT_ARG_MAX, ct_u64_value(to_stored(reader, metric.max)));
            ct_add_named_arg(recorder, CT_ARG_VARIANCE, ct_double_value(variance));
        }
        if (reader->needs_metrics) {
            ct_record_metric(recorder, i, &metric);
        }
    }
}

/* Gives the open node its args. When timemory merges threads for the tree layout, it adds up
 * everything but their laps. The count in the statistics is then the true count of calls. */
static void add_args(timemory_reader *reader, const ct_timemory_row *row)
{
    ct_recorder *recorder = reader->recorder;
    bool has_better_count = !reader->component->is_flat && row->sample_count > 0;
    uint64_t count = has_better_count ? row->sample_count : row->laps;
    ct_add_named_arg(recorder, CT_ARG_COUNT, ct_u64_value(count));
    add_values(reader, row);
    if (row->has_thread) {
        ct_add_named_arg(recorder, CT_ARG_THREAD, ct_u64_value(row->thread));
    }
    if (row->threads.size > 0) {
        ct_add_named_arg(recorder, CT_ARG_TIMEMORY_THREADS, ct_string_value(row->threads));
    }
    if (row->threads.size > 0 && !has_better_count) {
        ct_note_incident(&reader->undercounted, row->line, row->offset);
    }
    if (count != row->laps) {
        ct_add_named_arg(recorder, CT_ARG_TIMEMORY_LAPS, ct_u64_value(row->laps));
    }
    if (row->has_hash) {
        ct_add_named_arg(recorder, CT_ARG_HASH, ct_u64_value(row->hash));
    }
}

/* Gives each row its bare name and a parent that is no placeholder, and lists the children. */
static void link_rows(timemory_reader *reader)
{
    ct_timemory_row *rows = reader->rows;
    row_links *links = reader->links.items;
    for (size_t i = 1, previous = 0; i < reader->links.count; i++) {
        if (reader->component->is_flat && !rows[i].is_placeholder) {
            read_prefix(reader, &rows[i]);
            find_parent(reader, i, previous);
            previous = i;
        } else if (rows[rows[i].parent].is_placeholder) {
            /* Parents come first, so one step passes any number of placeholders. */
            rows[i].parent = rows[rows[i].parent].parent;
        }
    }
    /* Each row goes to the front of its parent's list, so going backwards keeps the file's
     * order. */
    for (size_t i = reader->links.count; i-- > 1;) {
        if (!rows[i].is_placeholder) {
            links[i].next_sibling = links[rows[i].parent].first_child;
            links[rows[i].parent].first_child = i;
        }
    }
    ct_map_free(&reader->row_by_hash);
}

/* Opens and closes a node for each row, depth first and without recursion. `innermost` is the open
 * row, and `next` is its child to open next, or 0 if it is time to close `innermost`. */
static void record_rows(timemory_reader *reader)
{
    row_links *links = reader->links.items;
    size_t innermost = 0;
    size_t next = links[0].first_child;
    while (next != 0 || innermost != 0) {
        const ct_timemory_row *row = &reader->rows[next != 0 ? next : innermost];
        if (next != 0) {
            uint64_t start = links[innermost].next_start;
            links[innermost].next_start = ct_saturating_add(start, duration_of(reader, row));
            links[next].next_start = start;
            ct_open_call(reader->recorder, ct_intern(reader->recorder, row->name), 0, start);
            add_args(reader, row);
            innermost = next;
            next = links[next].first_child;
        } else {
            ct_close_call(reader->recorder, duration_of(reader, row));
            next = links[innermost].next_sibling;
            innermost = row->parent;
        }
    }
}

/* Records a list as a thread of the tree. Ranks on different hosts may share a pid, so the
 * thread's pid is the list's position, and the real pid goes into its metadata. */
static void record_list(timemory_reader *reader, const ct_timemory_list *list, uint32_t position)
{
    reader->rows = list->rows.items;
    reader->rank_tag = (ct_string){0};
    reader->links.count = 0;
    if (list->rows.count <= 1 ||
        !CT_EXTEND(reader->importer->heap, &reader->links, list->rows.count)) {
        return;
    }
    link_rows(reader);
    ct_recorder *recorder =
        ct_builder_recorder(reader->importer->builder, (ct_thread_key){.pid = position});
    if (reader->are_lists_ranks || reader->rank_tag.data) {
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(list->rank));
    }
    if (reader->rank_tag.size > 0) {
        ct_recorder_add_metadata(recorder, CT_KEY_TABLE_RANK, ct_string_value(reader->rank_tag));
    }
    if (list->has_pid) {
        ct_recorder_add_metadata(recorder, CT_KEY_TIMEMORY_PID, ct_u64_value(list->pid));
    }
    reader->recorder = recorder;
    record_rows(reader);
}

static void record_component(timemory_reader *reader)
{
    const ct_importer *importer = reader->importer;
    const ct_timemory_component *component = reader->component;
    size_t count = component->lists.count;
    uint64_t processes = count; /* if there are more, each flat list stands for several ranks */
    ct_find_u64_entry(ct_timemory_metadata(component), CT_KEY_TIMEMORY_PROCESS_COUNT, &processes);
    reader->are_lists_ranks = count > 1 && (processes == count || !component->is_flat);
    reader->are_lone_tags_ranks =
        reader->are_lists_ranks && component->is_flat && do_lone_tags_match_ranks(component);
    ct_timemory_describe(importer->builder, component);
    set_measure(reader);
    for (uint32_t i = 0; i < count && ct_importer_is_ok(importer); i++) {
        record_list(reader, &component->lists.items[i], i);
    }
    ct_importer_mention(importer, &reader->orphans, "placed by position",
                        "row whose rolling hash fits no parent",
                        "rows whose rolling hashes fit no parent");
    ct_importer_mention(importer, &reader->weightless, "gave no weight to",
                        "row that is negative or not finite",
                        "rows that are negative or not finite");
    ct_importer_mention(importer, &reader->undercounted,
                        "only the flat file has the calls of all threads for", "node", "nodes");
}

/* Whether this is NAME.tree.json, was found in a directory and not named by the user
 * (`is_unasked`), and has NAME.json beside it. A run writes its profile as both, so reading the
 * two would count everything twice. The flat one is preferred, as it has more information. */
static bool has_flat_twin(const ct_importer *importer)
{
    const ct_string ending = ct_str(".tree.json");
    ct_string path = ct_str(importer->path);
    if (!importer->is_unasked || !ct_string_ends_with(path, ending)) {
        return false;
    }
    char twin[CT_PATH_MAX];
    snprintf(twin, sizeof twin, "%.*s.json", (int)(path.size - ending.size), path.data);
    return ct_path_file_size(twin) > 0;
}

/* For a file that was found in a directory, CT_ERR_FORMAT means that it is skipped. */
static void read_timemory(ct_importer *importer)
{
    if (has_flat_twin(importer)) {
        ct_scope_fail(
            importer->scope, CT_ERR_FORMAT, 0,
            "the flat file beside this one has the same profile, and is read in its place");
        return;
    }
    ct_scope *scope = importer->scope;
    timemory_reader reader = {.importer = importer};
    if (!ct_timemory_parse(importer, &reader.file) || reader.file.components.count == 0) {
        /* The caller refuses a tree with no calls unless this is set. */
        importer->may_be_empty = reader.file.has_ranks;
        ct_builder_set_measure(importer->builder,
                               &(ct_measure){.is_profile = true, .unit = ct_str("ns")});
    } else if (choose_component(&reader)) {
        record_component(&reader);
    } else if (scope->status == CT_ERR_ARGUMENT && importer->is_unasked) {
        /* The user's `weight` names nothing in this file. But a run's directory has a file for each
         * component, so another file may have it. The failure is changed to CT_ERR_FORMAT, for
         * which the caller skips this file and goes on. */
        scope->status = scope->error.status = CT_ERR_FORMAT;
    }
}

/* Says whether the first bytes of an input, its `head`, are timemory's JSON. They are if the
 * outermost object has the key "timemory". */
static ct_status probe_timemory(ct_importer *importer)
{
    ct_memory_source head = ct_source_of_memory(importer->head.data, importer->head.size);
    ct_json json;
    ct_importer_open_json(importer, &head.source, &json);
    ct_json_token token;
    bool is_object = ct_json_peek(&json) == '{' && ct_json_value(&json, &token) == CT_JSON_OBJECT;
    ct_status status = CT_ERR_FORMAT;
    for (ct_string key; is_object && ct_json_key(&json, &key); ct_json_skip_value(&json)) {
        if (ct_string_is(key, "timemory")) {
            status = CT_OK;
            break;
        }
    }
    if (json.window.error.status == CT_ERR_MEMORY) {
        status = ct_json_status(&json, importer->error);
    }
    ct_json_close(&json);
    return status;
}

static const ct_setting_info settings[] = {
    {"collapse", "WHAT", "timemory: merge none, threads or all (default)", true},
    {"node-count", "N", "timemory: merge ranks into N groups, or label them", true},
};

/* Each of the two formats reads both layouts, and writes its own. */
const ct_format_row ct_timemory_format = {
    .about = {"timemory", "timemory's JSON", "", .can_import = true, .can_export = true,
              .settings = settings, CT_COUNT_OF(settings)},
    .probe = probe_timemory,
    .read = read_timemory,
    .is_text = true,
    .write = ct_timemory_write_flat,
};

const ct_format_row ct_timemory_tree_format = {
    .about = {"timemory-tree", "timemory's tree JSON", ".tree.json", .can_import = true,
              .can_export = true},
    .read = read_timemory,
    .is_text = true,
    .write = ct_timemory_write_tree,
};
