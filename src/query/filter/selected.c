/* Makes a thread source of what a query, which is a selection and a weight, leaves of another
 * source. Reports, exports, `print`, ct_select() and ct_weigh() all go through here, so they agree.
 *
 * Each reading of the selected source reads the input, and passes its batches along this chain:
 *
 *     input --> counters --> enter() --> filter --> look-ahead --> the reader's sink
 *
 * An operator that the query does not need is left out. Opening the source makes its head (strings,
 * metadata and threads). The head must say how many calls each thread keeps, and the look-ahead
 * must know how long calls end before it gives them. So, unless the calls are only to be added up,
 * opening runs the chain once with no sink at its end. That reading is the *survey*.
 *
 * Terms:
 *
 *   - A *selection* is the set of options, such as --name and --since, that say which calls to
 *     keep.
 *   - The *weight* is a numeric arg, such as bytes, that replaces the calls' durations.
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - An *operator* is a sink that hands changed batches to the next.
 *   - `counters` carries the values of counters into the *window*, the time from --since to
 *     --until. The filter decides which calls are selected. The look-ahead removes the callers
 *     that have no selected call beneath them, and works out self times and weights.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#include "core/base/units.h"
#include "query/filter/selection.h"
#include "query/sections.h"
#include "text/decimal.h"

#include <math.h>

/* ---- Reading --------------------------------------------------------------------------------- */

/* The sink that calls enter(). `sink` comes first, so that it can be cast to this struct. */
typedef struct entrance {
    ct_batch_sink sink;
    ct_selected *self;
    ct_batch_sink *next;
} entrance;

/* Makes a batch refer to the thread in our head, which has the strings that the matcher added,
 * and not in the input's. A thread that is read only for `reads_all` gets empty batches, whose
 * calls are in `unfiltered`. */
static ct_status enter(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    const entrance *work = (const entrance *)sink;
    ct_selected *self = work->self;
    size_t thread = ct_thread_position(batch->thread);
    ct_batch own = *batch;
    own.thread = &self->head->threads[self->outputs[thread]];
    own.count = self->is_wanted[thread] ? batch->count : 0;
    own.unfiltered = batch;
    ct_status status = work->next->take(work->next, &own, error);
    self->counts.selected |= self->filters ? self->filter.has_selected : own.count > 0;
    self->counts.keys = self->filter.matcher->keys;
    return status;
}

/* Runs the chain on some of the input's threads. `sink` is NULL for the survey. */
static ct_status read_input(ct_selected *self, ct_reading reading, ct_batch_sink *sink,
                            ct_error *error)
{
    const ct_query *query = &self->query;

    /* Links the chain. A look-ahead that edits nothing only adds self times after its survey, so
     * it is skipped if the sink does not need those. */
    bool passes_by = sink && query->omits_self && !self->ahead.edits;
    self->ahead.next = sink;
    self->filter.next = self->looks_ahead && !passes_by ? &self->ahead.sink : sink;
    entrance first = {{enter}, self, self->filters ? &self->filter.sink : self->filter.next};

    /* With `has_window` the input may skip calls outside the window. `reads_all` needs those
     * calls, unless --clip cuts every selected call down to the window. */
    reading.has_window = (query->selection.since || query->selection.until) &&
                         (query->selection.clips || !query->reads_all);
    reading.since = self->filter.window.since;
    reading.until = self->filter.window.until;
    ct_arena keys = {.heap = &self->scope.heap};
    ct_status status =
        ct_add_query_args(query, &reading.scan_options, &keys)
            ? ct_read_with_counters(&self->counters, self->input, &reading, &first.sink, error)
            : ct_heap_fail(keys.heap, error);
    ct_arena_free(&keys);
    return status;
}

/* The source's `read`. It turns a reading of our threads into one of the input's, whose indexes
 * differ once empty threads have been dropped. */
static ct_status read_selected(ct_thread_source *source, const ct_reading *reading,
                               ct_batch_sink *sink, ct_error *error)
{
    ct_selected *self = (ct_selected *)source;
    if (reading->first == reading->end) {
        return CT_OK;
    }
    ct_reading own = {self->inputs[reading->first], self->inputs[reading->end - 1] + 1,
                      self->is_read, .scan_options = reading->scan_options};
    for (size_t i = own.first; i < own.end; i++) {
        self->is_read[i] = (self->is_wanted[i] || self->query.reads_all) &&
                           ct_reads_thread(reading, self->outputs[i]);
    }
    return read_input(self, own, sink, error);
}

/* ---- Opening --------------------------------------------------------------------------------- */

/* Turns a time such as "5ms" into a number in the tree's unit. Leaves `*stored` alone if `text`
 * is NULL. Returns false on failure. */
static bool read_time(ct_scope *scope, const char *text, const ct_measure *measure,
                      uint64_t *stored)
{
    if (text && !ct_is_quantity(text)) {
        return ct_scope_fail(scope, CT_ERR_ARGUMENT, 0, "\"%s\" is neither a number nor a time",
                             text);
    }
    return !text || ct_stored_quantity(text, measure, stored) ||
           ct_scope_fail(scope, CT_ERR_ARGUMENT, 0, "%s is a time, but the tree is in %s", text,
                         measure->unit.data);
}

/* Turns the selection's times into the numbers that the input stores. */
static bool read_window(ct_selected *self)
{
    ct_scope *scope = &self->scope;
    const ct_selection *asked = &self->query.selection;
    ct_measure measure = ct_tree_measure(self->input->head);
    ct_time_bounds *window = &self->filter.window;
    bool is_ok = read_time(scope, asked->least_duration, &measure, &window->least_duration);
    if (!is_ok || !(asked->since || asked->until)) {
        return ct_scope_is_ok(scope);
    }
    if (measure.is_profile) {
        return ct_scope_fail(scope, CT_ERR_ARGUMENT, 0,
                             "--since and --until need a trace, and a profile has no timeline");
    }
    if (!read_time(scope, asked->since, &measure, &window->since) ||
        !read_time(scope, asked->until, &measure, &window->until)) {
        return false;
    }
    if (window->since > window->until) {
        return ct_scope_fail(scope, CT_ERR_ARGUMENT, 0, "--since must come before --until");
    }
    ct_scope_check(scope, ct_find_first_start(self->input, ct_scope_error(scope)));

    /* The options count from the first call's start. But a `since` of 0 stays 0: a node that
     * sums up many short calls may start before the first call, and belongs to the first window. */
    uint64_t first_start = self->input->start.time;
    window->since = window->since > 0 ? ct_saturating_add(first_start, window->since) : 0;
    window->until = ct_saturating_add(first_start, window->until);
    return ct_scope_is_ok(scope);
}

/* Makes a head that has all of the input's threads, for now. */
static bool make_head(ct_selected *self)
{
    ct_scope *scope = &self->scope;
    const ct_query *query = &self->query;
    const ct_tree *input = self->input->head;
    size_t count = input->thread_count;
    self->is_wanted = ct_scope_allocate(scope, count, sizeof(bool));
    self->is_read = ct_scope_allocate(scope, count, sizeof(bool));
    self->inputs = ct_scope_allocate(scope, count, sizeof(size_t));
    self->outputs = ct_scope_allocate(scope, count, sizeof(size_t));
    self->ahead.threads = ct_scope_allocate(scope, count, sizeof(ct_thread_survey));
    if (!ct_scope_check(scope, ct_piece_new(input, count, &self->head, ct_scope_error(scope)))) {
        return false;
    }
    ct_tree *head = self->head;
    self->source.head = head;
    head->thread_count = input->thread_count;
    head->threads_are_sorted = input->threads_are_sorted;
    for (size_t i = 0; i < count; i++) {
        const ct_thread *own = &input->threads[i];
        head->threads[i] = (ct_thread){head, own->key, own->node_count, .metadata = own->metadata};
        self->inputs[i] = i;
        self->outputs[i] = i;
        self->is_wanted[i] = query->is_wanted
                                 ? query->is_wanted[i]
                                 : ct_selects_thread(&query->selection, own->key, own->metadata);
    }
    bool needs_added_strings = self->filters || self->ahead.edits;
    return !needs_added_strings ||
           ct_scope_check(scope,
                          ct_matcher_turn_to(self->filter.matcher, head, ct_scope_error(scope)));
}

/* Runs the survey. Weights are stored as integers, so weights that are fractions are multiplied
 * by a power of ten: as large as their decimal places need, but small enough for their sum to
 * fit. Only a first survey can tell which power that is, so such weights take a second. */
static bool survey(ct_selected *self)
{
    ct_scope *scope = &self->scope;
    ct_lookahead *ahead = &self->ahead;
    ct_reading all = {0, self->head->thread_count, self->is_wanted,
                      .scan_options.limits_args = true};
    if (!ct_scope_check(scope, read_input(self, all, NULL, ct_scope_error(scope)))) {
        return false;
    }
    unsigned scale = ahead->places;
    while (scale > 0 && ahead->weight_sum * pow(10, scale) >= 0x1p63) {
        scale--;
    }
    self->counts.weighing = ahead->weighing;
    self->counts.scale = scale;
    if (scale == 0) {
        return true;
    }

    /* The look-ahead multiplies each weight by `factor`. The results that it saved in `spanning`
     * were made with a factor of 1, and are dropped. */
    ahead->factor = ct_ten_to_the(scale);
    ahead->spanning.count = 0;
    return ct_scope_check(scope, read_input(self, all, NULL, ct_scope_error(scope)));
}

/* Leaves the head with the threads in which the survey found something to keep. */
static void drop_empty_threads(ct_selected *self)
{
    ct_tree *head = self->head;
    ct_thread_survey *found = self->ahead.threads;
    head->thread_count = 0;
    for (size_t i = 0; i < self->input->head->thread_count; i++) {
        self->is_wanted[i] = found[i].node_count > 0;
        if (self->is_wanted[i]) {
            size_t kept = head->thread_count++;
            self->outputs[i] = kept;
            self->inputs[kept] = i;
            found[kept] = found[i];
            head->threads[kept] = head->threads[i];
            head->threads[kept].node_count = found[kept].node_count;
        }
    }
}

/* Puts what the survey has found into the head. */
static void finish_head(ct_selected *self)
{
    ct_scope *scope = &self->scope;
    const ct_query *query = &self->query;
    ct_tree *head = self->head;
    if (self->ahead.edits && !query->is_for_sums) {
        drop_empty_threads(self);
    }
    if (ct_selects_anything(&query->selection) && !query->is_for_sums) {
        /* The nodes of a profile can be shown as they are, as the rows of a table. That no
         * longer holds if two may have the same path, or if one is kept only to enclose others. */
        bool is_table = !self->filter.has_new_paths && !self->ahead.has_enclosing;
        ct_scope_check(scope,
                       ct_note_selection(head, &query->selection, is_table, ct_scope_error(scope)));
        ct_scope_check(scope, ct_note_process_positions(head, self->input->head, self->is_wanted,
                                                        self->outputs, ct_scope_error(scope)));
    }
    if (self->ahead.weight.data) {
        unsigned scale = (unsigned)self->counts.scale;
        ct_scope_check(scope, ct_weigh_head(head, query->weight, scale, ct_scope_error(scope)));
    }
    ct_thread_facts *facts = ct_scope_allocate(scope, head->thread_count, sizeof *facts);
    for (size_t i = 0; facts && i < head->thread_count; i++) {
        facts[i] = self->ahead.threads[i].facts;
    }
    self->source.facts = facts;
}

ct_status ct_open_selected(ct_selected *selected, ct_thread_source *input, const ct_query *query,
                           ct_matcher *matcher, ct_error *error)
{
    const ct_selection *asked = &query->selection;
    ct_scope *scope = &selected->scope;
    bool weighs = query->always_weighs || ct_must_weigh(input->head, query->weight);
    bool is_profile = ct_tree_measure(input->head).is_profile;
    bool filters = ct_selects_calls(asked);

    /* A sink that only adds up a trace corrects its sums as callees arrive, and needs no
     * look-ahead. That does not work for weights, or for the self times that a profile states. */
    bool looks_ahead = !query->is_for_sums || weighs || (filters && is_profile);
    *selected = (ct_selected){
        .source.read = read_selected,
        .input = input,
        .query = *query,
        .filters = filters,
        .looks_ahead = looks_ahead,
        .filter = {.sink.take = ct_filter_batch,
                   .selection = &selected->query.selection,
                   .weight = query->weight,
                   .matcher = matcher,
                   .window.until = UINT64_MAX,
                   .clips = asked->clips && (asked->since || asked->until),
                   .is_profile = is_profile,
                   .args.heap = &scope->heap},
        .ahead = {.sink.take = ct_look_ahead,
                  .edits = weighs || (looks_ahead && ct_selects_anything(asked)),
                  .is_profile = is_profile || weighs,
                  .weight = weighs ? ct_str(query->weight) : (ct_string){0},
                  .factor = 1,
                  .added_keys = input->head->string_count,
                  .args.heap = &scope->heap},
    };
    ct_scope_open(scope, matcher->heap);

    /* Only a timeline shows counters, and sums and weights make none. */
    bool carries_counters = asked->since && !query->is_for_sums && !weighs;
    bool is_ok = read_window(selected) && make_head(selected);
    if (is_ok && carries_counters) {
        is_ok = ct_find_counters(scope, input, selected->is_wanted, selected->filter.window.since,
                                 &selected->counters);
    }
    if (is_ok && looks_ahead && survey(selected)) {
        finish_head(selected);
    }
    selected->source.start = input->start;

    /* An input that is weighed by this arg already counts as having it. Otherwise
     * ct_conclude_query() could fail a job because no call of its other files has the arg. */
    selected->counts.weighing.found += query->weight && !weighs;
    return ct_scope_status(scope, error);
}

void ct_close_selected(ct_selected *selected)
{
    ct_tree_free(selected->head);
    ct_scope_close(&selected->scope, NULL);
}

/* ---- The public functions -------------------------------------------------------------------- */

static ct_status query_tree(const ct_tree *tree, const ct_query *query, const ct_listener *warnings,
                            ct_tree **result, ct_error *error)
{
    ct_thread_source input = ct_source_of_tree(tree);
    if (!query->weight && !ct_selects_anything(&query->selection)) {
        return ct_load_source(&input, &tree->heap.allocator, SIZE_MAX, result, error);
    }
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_matcher matcher;
    ct_selected selected = {0};
    ct_status status = ct_matcher_init(&matcher, &query->selection, &heap, error);
    status = status == CT_OK ? ct_open_selected(&selected, &input, query, &matcher, error) : status;
    status = status == CT_OK ? ct_conclude_query(query, &selected.counts, warnings, error) : status;
    if (status == CT_OK) {
        status = ct_load_source(&selected.source, &heap.allocator, SIZE_MAX, result, error);
    }
    ct_close_selected(&selected);
    ct_matcher_free(&matcher);
    return status;
}

ct_status ct_select(const ct_tree *tree, const ct_selection *selection, ct_tree **selected,
                    ct_error *error)
{
    ct_error_clear(error);
    if (selected) {
        *selected = NULL;
    }
    if (!tree || !selection || !selected) {
        return ct_fail_null(error, "ct_select", "a tree, a selection and a place for the result");
    }
    return query_tree(tree, &(ct_query){.selection = *selection}, NULL, selected, error);
}

ct_status ct_weigh(const ct_tree *tree, const char *key, const ct_listener *warnings,
                   ct_tree **profile, ct_error *error)
{
    ct_error_clear(error);
    if (profile) {
        *profile = NULL;
    }
    if (!tree || !key || !profile) {
        return ct_fail_null(error, "ct_weigh", "a tree, a key and a place for the result");
    }
    ct_query query = {.weight = key, .always_weighs = true};
    return query_tree(tree, &query, warnings, profile, error);
}
