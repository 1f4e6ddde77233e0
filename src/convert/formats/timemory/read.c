/* Records a timemory file, which parse.c has put in memory, as a profile. One component (a metric)
 * is chosen, and one of its values gives the durations. Each list of rows, which is one rank's,
 * becomes a thread of the tree, and each row a node.
 *
 * The tree layout states each row's parent and threads. The flat layout states neither, so they are
 * worked out here: the parent from the depth and the hashes, and the thread from the row's prefix.
 * The prefix "|03|1>>>   |_solve" is rank 3, thread 1, the indent for depth 2, and the name. */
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
    uint64_t next_start; /* of its children, which lie side by side */
} row_links;

typedef struct timemory_reader {
    const ct_importer *importer;
    ct_timemory_file file;
    ct_timemory_component *component;
    size_t weight;      /* the position of the value that gives the durations */
    double factor;      /* how many stored numbers make one display unit */
    bool needs_metrics; /* durations alone cannot hold the values, so args hold them too */
    bool are_lists_ranks;
    bool are_lone_tags_ranks;
    ct_incidents orphans;
    ct_incidents weightless;
    ct_incidents undercounted;

    /* Of the current list. */
    ct_timemory_row *rows;
    CT_ARRAY(row_links) links;
    ct_map row_by_hash; /* the latest with a depth and a rolling hash */
    ct_string rank_tag; /* its `data` is NULL if the rows have none */
    ct_recorder *recorder;
} timemory_reader;

/* ---- Choosing the component and the measure -------------------------------------------------- */

/* The option `weight` may name a component, or one of a component's values. */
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
            size_t padding = strspn(name.data, " "); /* the names of a pair have one length */
            (void)CT_APPEND(importer->heap, &names, ct_after(name, padding));
        }
    }
    size_t chosen = 0;
    if (!ct_importer_choose_weight(importer, names.items, names.count, &chosen)) {
        return false;
    }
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

/* The figures of the value that weighs, or NULL if the row has too few values. */
static const ct_timemory_figures *weight_of(const timemory_reader *reader,
                                            const ct_timemory_row *row)
{
    return reader->weight < row->value_count
               ? &reader->file.values.items[row->first_value + reader->weight]
               : NULL;
}

static bool can_weigh(double number)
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
    range->has_weightless |= !can_weigh(number);
    if (can_weigh(number)) {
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

/* A prefix, taken apart. A tag is without its bar. */
typedef struct row_prefix {
    ct_string tags[2];
    size_t tag_count;
    ct_string name;
} row_prefix;

/* A prefix of any other form is all name. The text has a NUL after it. */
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

/* A row's parent is usually the nearest shallower row before it. But collapsing threads or ranks
 * appends rows at the end of a list, so the hashes are trusted first: a row's rolling hash is its
 * parent's rolling hash plus its own hash. `previous` is the last row that is no placeholder. */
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

static uint64_t stored(const timemory_reader *reader, double shown)
{
    double number = can_weigh(shown) ? round(shown * reader->factor) : 0;
    return number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
}

/* The raw total is exact, but some components count it in a unit of their own. So it serves only
 * where it agrees with the displayed total. */
static uint64_t duration_of(const timemory_reader *reader, const ct_timemory_row *row)
{
    const ct_timemory_figures *figures = weight_of(reader, row);
    if (!figures) {
        return 0;
    }
    uint64_t estimate = stored(reader, figures->total);
    double raw = (double)figures->raw;
    return fabs(raw - (double)estimate) <= raw * 1e-6 ? figures->raw : estimate;
}

/* timemory cuts off reals after 16 places. That costs the sum of squares far more than the
 * deviation, so the variance comes from the squares only if there is no deviation. */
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

static void add_values(timemory_reader *reader, const ct_timemory_row *row)
{
    ct_recorder *recorder = reader->recorder;
    for (size_t i = 0; i < row->value_count; i++) {
        ct_metric metric =
            metric_of(&reader->file.values.items[row->first_value + i], row->sample_count);
        if (i == reader->weight && !can_weigh(metric.total)) {
            ct_note_incident(&reader->weightless, row->line, row->offset);
        } else if (i == reader->weight && metric.has_statistics && can_weigh(metric.min) &&
                   can_weigh(metric.max)) {
            double variance = metric.variance * reader->factor * reader->factor;
            ct_add_named_arg(recorder, CT_ARG_MIN, ct_u64_value(stored(reader, metric.min)));
            ct_add_named_arg(recorder, CT_ARG_MAX, ct_u64_value(stored(reader, metric.max)));
            ct_add_named_arg(recorder, CT_ARG_VARIANCE, ct_double_value(variance));
        }
        if (reader->needs_metrics) {
            ct_record_metric(recorder, i, &metric);
        }
    }
}

/* Where the tree layout merges threads, it adds up everything but their laps. The count of the
 * statistics is then the true count of calls. */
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
    for (size_t i = reader->links.count; i-- > 1;) {
        if (!rows[i].is_placeholder) {
            links[i].next_sibling = links[rows[i].parent].first_child;
            links[rows[i].parent].first_child = i;
        }
    }
    ct_map_free(&reader->row_by_hash);
}

/* Walks the links depth first. */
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

/* Ranks on different hosts may share a pid, so a list's position stands for the pid. */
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

/* A run writes its profile as both NAME.json and NAME.tree.json, and a directory that holds the two
 * would count everything twice. The flat one knows more. */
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
        importer->may_be_empty = reader.file.has_ranks;
        ct_builder_set_measure(importer->builder,
                               &(ct_measure){.is_profile = true, .unit = ct_str("ns")});
    } else if (choose_component(&reader)) {
        record_component(&reader);
    } else if (scope->status == CT_ERR_ARGUMENT && importer->is_unasked) {
        /* A run's directory has a file for each component, and this one is not the wanted one's. */
        scope->status = scope->error.status = CT_ERR_FORMAT;
    }
}

/* The outermost object has a member "timemory". */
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
    .about = {"timemory", "timemory's JSON", "", true, true, settings, CT_COUNT_OF(settings)},
    .probe = probe_timemory,
    .read = read_timemory,
    .is_text = true,
    .write = ct_timemory_write_flat,
};

const ct_format_row ct_timemory_tree_format = {
    .about = {"timemory-tree", "timemory's tree JSON", ".tree.json", true, true, NULL, 0},
    .read = read_timemory,
    .is_text = true,
    .write = ct_timemory_write_tree,
};
