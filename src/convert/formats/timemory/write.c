/* Writes any tree as the JSON of the profiler timemory. A file has a list of *rows* for each
 * *rank* (an MPI process), and a row is one call path. In the flat layout the rows are an array,
 * and in the tree layout they nest:
 *
 *     "ranks": [{"rank": 0, "graph": [{"prefix": ">>> main", "depth": 0, FIGURES}, ...]}]
 *     "graph": [[{"node": {"prefix": "main", "tid": [0], "inclusive": {FIGURES},
 *                          "exclusive": {FIGURES}}, "children": [...]}]]
 *
 *     FIGURES: "entry": {"laps": 2, "repr_data": 1.5, ...}, "stats": {"min": 0.5, ...}
 *
 * *Laps* are calls. A row has one *value*, or several for a metric such as bytes read and written.
 * A value's *figures* are its total and its statistics, in the *display unit*, such as seconds.
 * Inclusive figures count a row's children, and exclusive ones do not. A *prefix* is a row's name,
 * which the flat layout indents and may begin with *tags* for the rank and the thread, as in
 * "|03|1>>> main".
 *
 * The tree to write, the *source*, is first added up by call path into a *profile*, with times in
 * nanoseconds. ct_flatten() lists that profile's nodes as rows, in pre-order and rank by rank,
 * with timemory's hashes and prefixes. The flat layout writes those rows as they come. The tree
 * layout nests them by their depths, and adds each row's exclusive figures and the threads that it
 * came from. */
#include "convert/formats/timemory/timemory.h"
#include "core/base/hash.h"
#include "core/base/sort.h"
#include "core/base/units.h"
#include "query/aggregate/accumulator.h"
#include "text/escape.h"
#include "text/number.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

enum {
    /* Readers take a list's position for its rank, so missing ranks get empty lists, up to here. */
    MOST_PADDED_RANKS = 1 << 17
};

/* The rows of one process, or of several that were merged. A rank with no calls has none. */
typedef struct rank_rows {
    size_t first; /* a range of indexes in the writer's `rows` */
    size_t end;
    uint64_t pid; /* for the tree layout */
} rank_rows;

/* Says that a thread has a call on the path of a row. */
typedef struct row_thread {
    size_t row;
    uint64_t thread;
} row_thread;

typedef struct timemory_writer {
    ct_exporter *exporter;
    ct_writer *out;
    ct_scope scope;
    ct_arena arena;
    bool is_tree;
    const ct_tree *profile;
    ct_tree *owned; /* the profile, unless that is the exporter's tree */
    ct_rows *rows;
    ct_timemory_content content; /* the names and units of the values */
    unsigned scale;              /* the profile's durations are stored times 10^scale */
    uint64_t indents;            /* the sum of the flat rows' depths, to refuse a huge output */
    CT_ARRAY(rank_rows) ranks;
    ct_map rank_by_process;  /* from a host and a pid to an index in `ranks` */
    ct_ranks source_threads; /* the source's threads that contribute to some row */
    ct_buffer text;          /* for putting a string together */
    bool has_written_figures;

    /* For finding the threads of each row, in the tree layout. */
    CT_ARRAY(row_thread) row_threads;
    size_t next_row_thread;  /* the first of those that is yet to be written */
    ct_map seen_row_threads; /* the same pairs as a set */
    ct_map row_by_name;      /* by its parent and a hash of its name */
    uint64_t seed;
    CT_ARRAY(size_t) open_rows; /* by depth, in the walk over a thread's calls */
    uint64_t thread;            /* that thread's number in its process */
} timemory_writer;

static bool check(timemory_writer *writer, ct_status status)
{
    return ct_export_step(&writer->scope, writer->exporter, status);
}

/* ---- The figures of a row -------------------------------------------------------------------- */

/* What a row has for each of its values, in the display unit. */
typedef enum figure {
    TOTAL,
    SUM, /* this and the rest are statistics of the laps */
    MIN,
    MAX,
    SQUARES,
    MEAN,
    DEVIATION,
    FIGURE_COUNT
} figure;

typedef struct row_figures {
    uint64_t laps;
    uint64_t sample_count; /* 0 if there are no statistics */

    /* If the first value is the node's duration, it is also kept as integers, so that the raw total
     * is exact. That total is `duration` minus `subtracted`, and may be negative. */
    bool is_duration;
    ct_sum duration;
    ct_sum subtracted; /* the children's durations, in exclusive figures */
    double values[CT_MOST_METRICS][FIGURE_COUNT]; /* only as many are set as the component has */
} row_figures;

/* A node's inclusive figures. A NULL `node` gives zeros. */
static void measure_node(const timemory_writer *writer, const ct_node *node, row_figures *row)
{
    row->laps = node ? 1 : 0;
    row->sample_count = 0;
    row->is_duration = !node || !ct_read_metric(node, 0).is_present;
    row->duration = ct_sum_of(node ? node->duration : 0);
    row->subtracted = ct_sum_of(0);
    if (node) {
        ct_find_u64_arg(node, CT_ARG_COUNT, &row->laps);
    }
    double count = (double)row->laps;
    for (size_t i = 0; i < writer->content.value_count; i++) {
        ct_metric metric = node ? ct_timemory_value(&writer->content, node, i) : (ct_metric){0};
        double *value = memset(row->values[i], 0, sizeof row->values[i]);
        value[TOTAL] = metric.total;
        if (metric.has_statistics && row->laps > 0) {
            row->sample_count = row->laps;
            value[SUM] = metric.total;
            value[MIN] = metric.min;
            value[MAX] = metric.max;
            /* The sum of squares is worked back from the variance. */
            value[SQUARES] = metric.variance * (count - 1) + metric.total * metric.total / count;
            value[DEVIATION] = sqrt(fabs(metric.variance));
        }
    }
}

/* Subtracts a child's figures from `row`. Doing so for every child turns inclusive figures into
 * exclusive ones. This copies timemory's arithmetic, odd as it is: a total may become negative,
 * and the minimum and maximum are taken over both the parent and the child. */
static void subtract_child(const timemory_writer *writer, row_figures *row,
                           const row_figures *child)
{
    double count = (double)row->sample_count;
    row->is_duration = row->is_duration && child->is_duration;
    row->subtracted = ct_sum_add(row->subtracted, child->duration);
    for (size_t i = 0; i < writer->content.value_count; i++) {
        double *value = row->values[i];
        value[TOTAL] = i == 0 && row->is_duration
                           ? ct_difference(row->duration, row->subtracted) / writer->content.divisor
                           : value[TOTAL] - child->values[i][TOTAL];
        if (row->sample_count > 0 && child->sample_count > 0) {
            value[MIN] = fmin(value[MIN], child->values[i][MIN]);
            value[MAX] = fmax(value[MAX], child->values[i][MAX]);
            value[SQUARES] -= child->values[i][SQUARES];
            double spread = value[SQUARES] - value[TOTAL] * value[TOTAL] / count;
            value[DEVIATION] = count < 2 ? 0 : sqrt(fabs(spread / (count - 1)));
        }
    }
}

/* Most reals are whole nanoseconds or bytes, and those are far quicker to write as integers. */
static void write_real(ct_writer *out, double real)
{
    double billionths = round(real * 1e9);
    if (billionths >= 0 && billionths < 1e15 && billionths / 1e9 == real) {
        ct_write_decimal(out, ct_sum_of((uint64_t)billionths), 9);
        ct_write_text(out, real == floor(real) ? ".0" : "");
        return;
    }
    ct_value value = ct_double_value(real);
    ct_write_json_value(out, &value);
}

/* Writes `opening`, which is a JSON key with its punctuation, and then one figure of each value. */
static void write_reals(const timemory_writer *writer, const char *opening, const row_figures *row,
                        figure which)
{
    size_t count = writer->content.value_count;
    ct_write_text(writer->out, opening);
    for (size_t i = 0; i < count; i++) {
        ct_timemory_write_between(writer->out, i, count);
        write_real(writer->out, row->values[i][which]);
    }
    ct_timemory_write_between(writer->out, count, count);
}

/* Writes the total of each value in the component's own unit, such as nanoseconds. */
static void write_raw(const timemory_writer *writer, const char *opening, const row_figures *row)
{
    ct_writer *out = writer->out;
    size_t count = writer->content.value_count;
    ct_write_text(out, opening);
    for (size_t i = 0; i < count; i++) {
        ct_timemory_write_between(out, i, count);
        if (i == 0 && row->is_duration) {
            ct_write_text(out,
                          ct_difference_text(row->duration, row->subtracted, writer->scale).text);
            continue;
        }
        const ct_timemory_unit *unit = ct_timemory_find_unit(writer->content.units[i]);
        double raw = unit ? round(row->values[i][TOTAL] * unit->size) : row->values[i][TOTAL];
        if (raw == floor(raw) && fabs(raw) < 0x1p63) {
            ct_write_i64(out, (int64_t)raw);
        } else {
            write_real(out, raw);
        }
    }
    ct_timemory_write_between(out, count, count);
}

/* Several values are displayed as one string, such as "   6.020 MB,    6.204 MB". */
static void write_display(timemory_writer *writer, const row_figures *row)
{
    const ct_timemory_content *content = &writer->content;
    writer->text.size = 0;
    for (size_t i = 0; i < content->value_count; i++) {
        char number[sizeof(ct_number_text) + sizeof ",  "];
        snprintf(number, sizeof number, "%s%8s ", i > 0 ? ", " : "",
                 ct_fixed_text(row->values[i][TOTAL], content->precision).text);
        ct_buffer_append(&writer->text, number, strlen(number));
        ct_buffer_append(&writer->text, content->units[i].data, content->units[i].size);
    }
    ct_write_text(writer->out, ",\"repr_display\":");
    ct_write_json_string(writer->out, writer->text.data ? ct_text_in(&writer->text) : ct_str(""));
}

/* Writes the JSON members "entry" and "stats". It first fills in the row's SUM and MEAN. */
static void write_figures(timemory_writer *writer, row_figures *row)
{
    for (size_t i = 0; i < writer->content.value_count; i++) {
        /* The analysis tool Hatchet reads the tree layout's values from "sum" alone, so that is
         * set even if there are no statistics. */
        double *value = row->values[i];
        value[SUM] = writer->is_tree && row->laps > 0 ? value[TOTAL] : value[SUM];
        value[MEAN] = row->sample_count > 0 ? value[SUM] / (double)row->sample_count : 0;
    }
    /* timemory's serializer expects a version in the first object of each kind. */
    const char *version = writer->has_written_figures ? "" : "\"cereal_class_version\":0,";
    writer->has_written_figures = true;
    ct_writer *out = writer->out;
    ct_write_text(out, "\"entry\":{");
    ct_write_text(out, version);
    ct_write_text(out, "\"laps\":");
    ct_write_u64(out, row->laps);
    write_raw(writer, ",\"value\":", row);
    write_raw(writer, ",\"accum\":", row);
    write_reals(writer, ",\"repr_data\":", row, TOTAL);
    if (writer->content.value_count > 1) {
        write_display(writer, row);
    } else {
        write_reals(writer, ",\"repr_display\":", row, TOTAL);
    }
    ct_write_text(out, "},\"stats\":{");
    ct_write_text(out, version);
    write_reals(writer, "\"sum\":", row, SUM);
    ct_write_text(out, ",\"count\":");
    ct_write_u64(out, row->sample_count);
    write_reals(writer, ",\"min\":", row, MIN);
    write_reals(writer, ",\"max\":", row, MAX);
    write_reals(writer, ",\"sqr\":", row, SQUARES);
    write_reals(writer, ",\"mean\":", row, MEAN);
    write_reals(writer, ",\"stddev\":", row, DEVIATION);
    ct_write_char(out, '}');
}

/* ---- The rows, and where they came from ------------------------------------------------------ */

/* Sets the writer's `profile`, `rows` and `content`. The source is added up as `grouping` says or,
 * if that is NULL, taken as it is. */
static bool make_profile(timemory_writer *writer, const ct_aggregate_options *grouping)
{
    ct_exporter *exporter = writer->exporter;
    bool is_ok = check(writer, grouping ? ct_aggregate_source(exporter->source, grouping,
                                                              &writer->owned, exporter->error)
                                        : ct_exporter_gather(exporter));
    writer->profile = grouping ? writer->owned : exporter->tree;
    int exponent = 0;
    /* timemory's clocks count whole nanoseconds. ct_merge() can convert times to another unit, so
     * any other time is converted by "merging" this one tree. */
    if (is_ok && ct_unit_exponent(exporter->measure.unit, &exponent) &&
        (exponent != -9 || exporter->measure.scale != 0)) {
        ct_merge_options options = {
            .unit = "ns", .rounds = true, .warnings = exporter->options->warnings};
        ct_tree *converted = NULL;
        is_ok = check(writer, ct_merge(&writer->profile, 1, &options, &converted, exporter->error));
        ct_tree_free(writer->owned);
        writer->profile = writer->owned = converted;
    }
    return is_ok && check(writer, ct_flatten(writer->profile, &writer->rows, exporter->error)) &&
           ct_timemory_content_init(&writer->content, writer->profile, writer->rows,
                                    &writer->arena);
}

/* Begins the list for a thread's process, after empty lists for any ranks that are missing. */
static bool begin_rank(timemory_writer *writer, const ct_thread *thread, size_t first_row)
{
    ct_heap *heap = &writer->scope.heap;
    uint64_t rank = 0;
    ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &rank);
    do {
        if (!CT_APPEND(heap, &writer->ranks, (rank_rows){first_row, first_row, 0})) {
            return false;
        }
    } while (writer->ranks.count <= rank && rank < MOST_PADDED_RANKS);
    return ct_map_set(heap, &writer->rank_by_process, thread->key.host, thread->key.pid,
                      writer->ranks.count - 1);
}

/* Divides the rows into `ranks`, with a new one wherever the process changes. */
static bool list_ranks(timemory_writer *writer)
{
    bool lacks_count = false;
    ct_thread_key previous = {0};
    ct_row row;
    for (size_t i = 0; ct_row_at(writer->rows, i, &row); i++) {
        ct_thread_key key = row.node.thread->key;
        if ((i == 0 || key.pid != previous.pid || key.host != previous.host) &&
            !begin_rank(writer, row.node.thread, i)) {
            return false;
        }
        previous = key;
        CT_LAST(&writer->ranks)->end = i + 1;
        writer->indents += writer->is_tree ? 0 : row.depth + 1;
        lacks_count = lacks_count || !ct_find_u64_arg(&row.node, CT_ARG_COUNT, &(uint64_t){0});
    }
    if (lacks_count) {
        ct_warn(&writer->exporter->options->warnings, CT_ERR_FORMAT, 0,
                "the profile does not count its calls, so its rows were given one lap each");
    }
    return true;
}

/* Whether a call of the source is counted in some row. Marks (such as instants) and summaries
 * (which repeat time that is counted elsewhere) are not, except for a mark that stands for many
 * short calls. */
static bool has_row(const ct_thread *thread, const ct_call *call)
{
    return !(call->flags & ct_ignored_flags(false)) ||
           ct_call_is_aggregate(thread->tree, call, &(uint64_t){0});
}

/* `context` is an array with a flag for each thread, which says that some call of it has a row. */
static bool note_if_row(void *context, const ct_thread *thread, const ct_call *call)
{
    ((bool *)context)[ct_thread_position(thread)] |= has_row(thread, call);
    return true;
}

/* Lists the source's threads that contribute to some row, as the `members` of `source_threads`.
 * They get the same numbers as they had when the source was added up. */
static bool list_source_threads(timemory_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    bool *has_rows = ct_scope_allocate(&writer->scope, exporter->tree->thread_count, sizeof(bool));
    ct_call_visitor visitor = {.enter = note_if_row, .context = has_rows};
    return has_rows && check(writer, ct_exporter_walk_all(exporter, &visitor)) &&
           ct_rank_threads(exporter->tree, has_rows, false, &writer->arena,
                           &writer->source_threads);
}

static void add_row_thread(timemory_writer *writer, size_t row, uint64_t thread)
{
    if (ct_map_get(&writer->seen_row_threads, row, thread) == CT_MAP_ABSENT) {
        ct_map_set(&writer->scope.heap, &writer->seen_row_threads, row, thread, 0);
        (void)CT_APPEND(&writer->scope.heap, &writer->row_threads, (row_thread){row, thread});
    }
}

/* Finds a call's row, as the child of its caller's row that has its name, and notes that the
 * current thread contributes to that row. A call that was imported from timemory has args that
 * name its original thread or threads, and those are noted. */
static bool find_row_of_call(void *context, const ct_thread *thread, const ct_call *call)
{
    timemory_writer *writer = context;
    /* A root has depth 1, so this leaves the caller's row last. */
    writer->open_rows.count = call->depth;
    size_t row = *CT_LAST(&writer->open_rows);
    if (has_row(thread, call)) {
        const ct_node node = ct_node_of_call(thread, call);
        row = ct_map_get(&writer->row_by_name, row, ct_hash_string(node.name, writer->seed));
        uint64_t number = writer->thread;
        ct_find_u64_arg(&node, CT_ARG_THREAD, &number);
        add_row_thread(writer, row, number);
        ct_value list = {0};
        ct_node_find_arg(&node, ct_str(CT_ARG_TIMEMORY_THREADS), &list);
        for (ct_string item; list.type == CT_STRING && list.as.string.size > 0;) {
            ct_take_until(&list.as.string, ',', &item);
            if (ct_parse_u64(item, &number)) {
                add_row_thread(writer, row, number);
            }
        }
    }
    return CT_APPEND(&writer->scope.heap, &writer->open_rows, row);
}

static int compare_row_threads(const void *a, const void *b)
{
    const row_thread *first = a;
    const row_thread *second = b;
    if (first->row != second->row) {
        return first->row < second->row ? -1 : 1;
    }
    return (first->thread > second->thread) - (first->thread < second->thread);
}

/* Fills `row_threads`, sorted by row, for the tree layout's "tid" lists. Adding up merges a rank's
 * threads and forgets them. So each thread's calls are walked once more, and matched to rows by
 * name.
 *
 * A row is looked up by its parent and its name. Roots have no parent, so the roots of rank R are
 * given the made-up parent row_count + R, which no real row can have. */
static bool list_row_threads(timemory_writer *writer)
{
    ct_heap *heap = &writer->scope.heap;
    size_t row_count = ct_row_count(writer->rows);
    ct_row row;
    for (size_t i = 0; ct_row_at(writer->rows, i, &row); i++) {
        ct_thread_key key = row.node.thread->key;
        size_t parent = row.parent != CT_NO_PARENT
                            ? row.parent
                            : row_count + ct_map_get(&writer->rank_by_process, key.host, key.pid);
        ct_map_set(heap, &writer->row_by_name, parent, ct_hash_string(row.node.name, writer->seed),
                   i);
    }
    ct_call_visitor visitor = {.enter = find_row_of_call, .context = writer};
    bool is_ok = ct_scope_is_ok(&writer->scope);
    for (size_t i = 0; is_ok && i < writer->source_threads.member_count; i++) {
        const ct_thread *thread = writer->source_threads.members[i].thread;
        size_t rank = ct_map_get(&writer->rank_by_process, thread->key.host, thread->key.pid);
        writer->ranks.items[rank].pid = thread->key.pid;
        ct_find_u64_entry(thread->metadata, CT_KEY_TIMEMORY_PID, &writer->ranks.items[rank].pid);
        writer->thread = writer->source_threads.members[i].number;
        writer->open_rows.count = 0;
        size_t position = ct_thread_position(thread);
        is_ok = CT_APPEND(heap, &writer->open_rows, row_count + rank) &&
                check(writer, ct_exporter_walk(writer->exporter, position, position + 1, &visitor));
    }
    ct_map_free(&writer->seen_row_threads);
    ct_map_free(&writer->row_by_name);
    return is_ok && ct_sort_items(writer->row_threads.items, writer->row_threads.count,
                                  sizeof(row_thread), compare_row_threads, heap);
}

/* ---- The layouts ----------------------------------------------------------------------------- */

static bool write_flat_row(timemory_writer *writer, size_t index)
{
    size_t size = ct_row_label(writer->rows, index, NULL, 0);
    writer->text.size = 0;
    char *prefix = ct_buffer_push(&writer->text, ct_size_add(size, 1));
    if (!prefix) {
        return false;
    }
    ct_row_label(writer->rows, index, prefix, size + 1);
    ct_row row;
    ct_row_at(writer->rows, index, &row);
    row_figures figures;
    measure_node(writer, &row.node, &figures);

    ct_writer *out = writer->out;
    ct_write_text(out, "{\"hash\":");
    ct_write_u64(out, row.hash);
    ct_write_text(out, ",\"prefix\":");
    ct_write_json_string(out, (ct_string){prefix, size});
    ct_write_text(out, ",\"depth\":");
    ct_write_u64(out, row.depth);
    ct_write_char(out, ',');
    write_figures(writer, &figures);
    ct_write_text(out, ",\"rolling_hash\":");
    ct_write_u64(out, row.rolling_hash);
    ct_write_char(out, '}');
    return check(writer, ct_path_written(writer->exporter));
}

static void write_flat_rank(timemory_writer *writer, const rank_rows *rank)
{
    ct_write_format(writer->out, "{\"rank\":%td,\"graph_size\":%zu,\"graph\":[",
                    rank - writer->ranks.items, rank->end - rank->first);
    for (size_t i = rank->first; i < rank->end && write_flat_row(writer, i); i++) {
        ct_write_text(writer->out, i + 1 < rank->end ? "," : "");
    }
    ct_write_text(writer->out, "]}");
}

/* Finishes a node of the tree layout, and opens its array of children. The caller has written the
 * node up to the last id in "tid". A NULL `node` means the dummy root that stands above the roots
 * of `thread`. */
static void write_rest_of_node(timemory_writer *writer, const rank_rows *rank,
                               const ct_thread *thread, const ct_node *node, size_t depth)
{
    ct_writer *out = writer->out;
    ct_write_text(out, "],\"pid\":[");
    ct_write_u64(out, rank->pid);
    ct_write_text(out, "],\"depth\":");
    ct_write_u64(out, depth);
    ct_write_text(out, ",\"is_dummy\":false,\"inclusive\":{");
    row_figures figures;
    measure_node(writer, node, &figures);
    write_figures(writer, &figures);

    ct_ids children = node ? node->children : ct_thread_roots(thread);
    for (size_t i = 0; i < children.count; i++) {
        ct_node child;
        row_figures child_figures;
        ct_thread_find_node(thread, ct_id_at(children, i), &child);
        measure_node(writer, &child, &child_figures);
        subtract_child(writer, &figures, &child_figures);
    }
    ct_write_text(out, "},\"exclusive\":{");
    write_figures(writer, &figures);
    ct_write_text(out, "}},\"children\":[");
}

static void open_node(timemory_writer *writer, const rank_rows *rank, size_t index,
                      const ct_row *row)
{
    ct_writer *out = writer->out;
    ct_write_text(out, "{\"node\":{\"hash\":");
    ct_write_u64(out, row->hash);
    ct_write_text(out, ",\"prefix\":");
    ct_write_json_string(out, row->node.name);
    ct_write_text(out, ",\"tid\":[");
    /* `row_threads` is sorted by row and the rows are written in order, so this row's come next. */
    const row_thread *threads = writer->row_threads.items;
    size_t *next = &writer->next_row_thread;
    for (size_t first = *next; *next < writer->row_threads.count && threads[*next].row == index;) {
        ct_write_text(out, *next > first ? "," : "");
        ct_write_u64(out, threads[(*next)++].thread);
    }
    write_rest_of_node(writer, rank, row->node.thread, &row->node, row->depth + 1);
}

static void close_nodes(ct_writer *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ct_write_text(out, "]}");
    }
}

/* Writes a rank in the tree layout. As in timemory, it has a dummy root with the hash 0. */
static void write_tree_rank(timemory_writer *writer, const rank_rows *rank)
{
    ct_writer *out = writer->out;
    ct_row row;
    if (rank->end == rank->first || !ct_row_at(writer->rows, rank->first, &row)) {
        ct_write_text(out, "[]");
        return;
    }
    ct_write_text(out, rank->first == 0 ? "[{\"cereal_class_version\":0," : "[{");
    ct_write_text(out, "\"node\":{\"hash\":0,\"prefix\":\"unknown-hash=0\",\"tid\":[0");
    write_rest_of_node(writer, rank, row.node.thread, NULL, 0);
    size_t open_count = 0; /* the nodes whose children are open, not counting the dummy root */
    for (size_t i = rank->first; i < rank->end && ct_scope_is_ok(&writer->scope); i++) {
        ct_row_at(writer->rows, i, &row);
        close_nodes(out, open_count - row.depth);
        ct_write_text(out, open_count > row.depth ? "," : "");
        open_node(writer, rank, i, &row);
        open_count = row.depth + 1;
        check(writer, ct_path_written(writer->exporter));
    }
    close_nodes(out, open_count + 1);
    ct_write_char(out, ']');
}

/* Writes the file, once the profile and its rows have been made. */
static void write_file(timemory_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    ct_row first;
    bool has_rank_tags = ct_row_at(writer->rows, 0, &first) &&
                         ct_metadata_find(first.node.thread->metadata, CT_KEY_TABLE_RANK);
    if (((writer->is_tree || !has_rank_tags) && !list_source_threads(writer)) ||
        !list_ranks(writer) || (writer->is_tree && !list_row_threads(writer))) {
        return;
    }
    size_t count = writer->ranks.count;
    /* "process_count" may exceed the number of lists, if ranks were merged. But if the prefixes
     * have rank tags it must equal that number, or a reader would take the tags for threads. */
    uint64_t processes = 0;
    ct_find_u64_entry(exporter->tree->metadata, CT_KEY_TIMEMORY_PROCESS_COUNT, &processes);
    processes = has_rank_tags ? 0 : ct_u64_max(processes, writer->source_threads.process_count);
    ct_timemory_write_head(exporter, writer->profile->metadata, &writer->content,
                           ct_u64_max(processes, count));
    const char *tree_member = count > 1 ? "mpi" : "graph";
    ct_write_format(writer->out, ",\"%s\":[", writer->is_tree ? tree_member : "ranks");
    writer->scale = ct_tree_measure(writer->profile).scale;
    check(writer, ct_expect_paths(exporter, ct_row_count(writer->rows), writer->indents));
    for (size_t i = 0; i < count && ct_scope_is_ok(&writer->scope); i++) {
        ct_write_text(writer->out, i > 0 ? "," : "");
        (writer->is_tree ? write_tree_rank : write_flat_rank)(writer, &writer->ranks.items[i]);
    }
    ct_write_text(writer->out, "]}}}\n");
}

static ct_status write_layout(ct_exporter *exporter, bool is_tree,
                              const ct_aggregate_options *grouping)
{
    timemory_writer writer = {
        .exporter = exporter,
        .out = exporter->out,
        .arena.heap = &writer.scope.heap,
        .is_tree = is_tree,
        .text.heap = &writer.scope.heap,
        .seed = ct_hash_seed(exporter),
    };
    ct_scope_open(&writer.scope, exporter->heap);
    if (make_profile(&writer, grouping)) {
        write_file(&writer);
    }
    ct_rows_free(writer.rows);
    ct_tree_free(writer.owned);
    return ct_scope_close(&writer.scope, exporter->error);
}

ct_status ct_timemory_write_tree(ct_exporter *exporter)
{
    ct_aggregate_options grouping = {.by = CT_BY_PROCESS, .warnings = exporter->options->warnings};
    return write_layout(exporter, true, &grouping);
}

/* Reads the settings that say how threads and ranks are merged. A profile with CT_KEY_TABLE_READY
 * in its metadata, such as one that was read from a flat file, has its final rows already. It is
 * not added up again unless a setting asks for that. */
ct_status ct_timemory_write_flat(ct_exporter *exporter)
{
    /* The setting names what is merged: "threads" leaves one list for each process. */
    static const char *const words[] = {
        [CT_BY_ALL] = "all", [CT_BY_PROCESS] = "threads", [CT_BY_THREAD] = "none"};
    ct_aggregate_options grouping = {.warnings = exporter->options->warnings};
    const char *collapse = ct_exporter_setting(exporter, "collapse");
    for (int by = CT_BY_ALL; collapse && by <= CT_BY_THREAD; by++) {
        grouping.by = strcmp(collapse, words[by]) == 0 ? (ct_grouping)by : grouping.by;
    }
    if (collapse && grouping.by == CT_BY_DEFAULT) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "--collapse takes none, threads or all, not '%.100s'", collapse);
    }
    const char *node_count = ct_exporter_setting(exporter, "node-count");
    uint64_t bins = 0;
    if (node_count && !ct_parse_u64(ct_str(node_count), &bins)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "--node-count takes a whole number, not '%.100s'", node_count);
    }
    grouping.bins = (unsigned)ct_u64_min(bins, UINT_MAX);
    bool is_ready = !collapse && bins == 0 &&
                    ct_metadata_find(ct_tree_metadata(exporter->tree), CT_KEY_TABLE_READY);
    return write_layout(exporter, false, is_ready ? NULL : &grouping);
}
