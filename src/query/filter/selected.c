#include "query/filter/selected.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/lacks.h"
#include "query/filter/describe.h"

#include <inttypes.h>
#include <math.h>

/* ---- Queries --------------------------------------------------------------------------------- */

static bool allows(ct_number_list numbers, uint64_t number)
{
    for (size_t i = 0; i < numbers.count; i++) {
        if (numbers.items[i] == number) {
            return true;
        }
    }
    return numbers.count == 0;
}

bool ct_selects_thread(const ct_selection *selection, ct_thread_key key, ct_metadata metadata)
{
    uint64_t rank = 0;
    return allows(selection->pids, key.pid) && allows(selection->tids, key.tid) &&
           (selection->ranks.count == 0 ||
            (ct_find_u64_entry(metadata, CT_KEY_RANK, &rank) && allows(selection->ranks, rank)));
}

bool ct_must_weigh(const ct_tree *head, const char *weight)
{
    ct_string known;
    return weight && !(ct_find_text_entry(head->metadata, CT_KEY_WEIGHT, &known) &&
                       ct_string_is(known, weight));
}

bool ct_changes_tree(const ct_query *query, const ct_tree *head)
{
    return ct_selects_anything(&query->selection) || ct_must_weigh(head, query->weight);
}

bool ct_want_query_args(const ct_query *query, ct_scan_options *wants, ct_arena *arena)
{
    ct_text_list conditions = query->selection.conditions;
    bool has_memory = !query->weight || ct_want_arg(wants, ct_str(query->weight), true, arena);
    for (size_t i = 0; i < conditions.count && has_memory; i++) {
        const char *text = ct_str(conditions.items[i]).data;
        has_memory = ct_want_arg(wants, ct_condition_key(text), true, arena);
    }
    return has_memory;
}

void ct_add_query_counts(ct_query_counts *all, const ct_query_counts *more)
{
    all->selected += more->selected;
    all->keys.sought |= more->keys.sought;
    all->keys.found |= more->keys.found;
    all->weighing.nodes += more->weighing.nodes;
    all->weighing.found += more->weighing.found;
    all->weighing.refused += more->weighing.refused;
    all->weighing.not_numbers += more->weighing.not_numbers;
    all->scale = ct_u64_max(all->scale, more->scale);
}

static void warn_of_weightless(const ct_listener *warnings, const char *key, const char *fault,
                               uint64_t count)
{
    if (count > 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "the arg \"%s\" is %s in %" PRIu64 " %s nothing", key,
                fault, count, count == 1 ? "call, which weighs" : "calls, which weigh");
    }
}

static void warn_of_nothing(const ct_listener *warnings, const ct_selection *asked,
                            ct_key_search keys)
{
    for (size_t i = 0; i < asked->conditions.count && i < 64; i++) {
        if ((keys.sought & ~keys.found) >> i & 1) {
            ct_string key = ct_condition_key(asked->conditions.items[i]);
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the selection leaves no calls; none that --where tested has an arg \"%.*s\"",
                    (int)ct_size_min(key.size, 80), key.data);
            return;
        }
    }
    ct_warn(warnings, CT_ERR_ARGUMENT, 0, "the selection leaves no calls%s",
            asked->ranks.count > 0 ? "; where the source names no ranks, use --pid" : "");
}

ct_status ct_judge_query(const ct_query *query, const ct_query_counts *counts,
                         const ct_listener *warnings, ct_error *error)
{
    if (counts->selected == 0 && ct_selects_anything(&query->selection)) {
        warn_of_nothing(warnings, &query->selection, counts->keys);
    }
    const ct_weighing *weighing = &counts->weighing;
    if (weighing->nodes > 0 && weighing->found == 0) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "no call has a numeric arg \"%s\" to weigh by",
                       query->weight);
    }
    warn_of_weightless(warnings, query->weight, "negative or not finite", weighing->refused);
    warn_of_weightless(warnings, query->weight, "no number", weighing->not_numbers);
    return CT_OK;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

/* Replaces `*metadata` with a copy that has more entries: `before` ahead of its own and the rest
 * behind them. `drops`, which may be NULL, leaves some of its own out. */
static bool edit_metadata(ct_tree *head, ct_metadata *metadata, bool (*drops)(ct_string key),
                          ct_metadata added, size_t before)
{
    size_t size = ct_size_multiply(metadata->count + added.count, sizeof(ct_arg));
    ct_arg *entries = ct_arena_allocate(&head->arena, size);
    if (!entries) {
        return false;
    }
    size_t count = 0;
    for (; count < before; count++) {
        entries[count] = added.entries[count];
    }
    for (size_t i = 0; i < metadata->count; i++) {
        if (!drops || !drops(metadata->entries[i].key)) {
            entries[count++] = metadata->entries[i];
        }
    }
    for (size_t i = before; i < added.count; i++) {
        entries[count++] = added.entries[i];
    }
    *metadata = (ct_metadata){entries, count};
    return true;
}

static bool describes_old_weight(ct_string key)
{
    return ct_is_measure_key(key) || ct_string_is(key, CT_KEY_WEIGHT) ||
           ct_string_starts_with(key, ct_str(CT_KEY_TABLE_PREFIX));
}

ct_status ct_weigh_head(ct_tree *head, const char *weight, unsigned scale, ct_error *error)
{
    ct_arg single = {ct_str(CT_KEY_SINGLE_CALLS), ct_bool_value(true)};
    bool is_trace = !ct_tree_measure(head).is_profile;
    bool has_memory = true;
    for (size_t i = 0; i < head->thread_count && is_trace && has_memory; i++) {
        has_memory =
            edit_metadata(head, &head->threads[i].metadata, NULL, (ct_metadata){&single, 1}, 0);
    }
    ct_arg entries[4] = {{ct_str(CT_KEY_KIND), ct_string_value(ct_str("profile"))}};
    size_t count = 1;
    ct_string unit = ct_unit_of_arg(head, weight);
    if (!ct_string_is(unit, "us")) {
        entries[count++] = (ct_arg){ct_str(CT_KEY_UNIT), ct_string_value(unit)};
    }
    if (scale > 0) {
        entries[count++] = (ct_arg){ct_str(CT_KEY_SCALE), ct_u64_value(scale)};
    }
    entries[count++] = (ct_arg){ct_str(CT_KEY_WEIGHT), ct_string_value(ct_str(weight))};
    has_memory = has_memory && edit_metadata(head, &head->metadata, describes_old_weight,
                                             (ct_metadata){entries, count}, count);
    return has_memory ? CT_OK : ct_heap_fail(&head->heap, error);
}

static bool is_table_ready(ct_string key)
{
    return ct_string_is(key, CT_KEY_TABLE_READY);
}

/* The result says that it is a selection. Its nodes are no longer the rows of a table if two may
 * have one path, or one has no time of its own. */
static bool note_selection(ct_selected *self)
{
    ct_tree *head = self->head;
    ct_buffer words = {.heap = &head->heap};
    bool has_memory =
        ct_buffer_append(&words, "selected with ", strlen("selected with ")) &&
        ct_describe_selection(&self->query.selection, ct_tree_measure(head).unit, &words);
    ct_string reason = {0};
    if (has_memory) {
        reason = ct_arena_copy(&head->arena, ct_str((const char *)words.data));
    }
    ct_buffer_free(&words);
    ct_arg entries[] = {ct_lack_entry(CT_LACKS_SELECTED, reason.data),
                        {ct_str(CT_KEY_MATCHES_ONLY), ct_bool_value(true)}};
    size_t count = ct_keeps_only_matches(&self->query.selection) ? 2 : 1;
    bool is_table = !self->filter.has_new_paths && !self->ahead.has_enclosing;
    return reason.data && edit_metadata(head, &head->metadata, is_table ? NULL : is_table_ready,
                                        (ct_metadata){entries, count}, 0);
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* The operators see the input's threads with the matcher's strings. */
static ct_status enter(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_selected *self = (ct_selected *)((char *)sink - offsetof(ct_selected, entry));
    ct_batch own = *batch;
    size_t thread = ct_thread_position(batch->thread);
    own.thread = &self->matched->threads[thread];
    own.count = self->is_wanted[thread] ? batch->count : 0;
    own.unfiltered = batch;
    ct_batch_sink *next = self->looks_ahead ? &self->ahead.sink : &self->exit;
    self->filter.next = next;
    next = self->filters ? &self->filter.sink : next;
    ct_status status = next->take(next, &own, error);
    self->counts.selected |= self->filters ? self->filter.has_selected : own.count > 0;
    self->counts.keys = self->filter.matcher->keys;
    return status;
}

static ct_status leave(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_selected *self = (ct_selected *)((char *)sink - offsetof(ct_selected, exit));
    ct_batch own = *batch;
    own.thread = &self->head->threads[self->outputs[ct_thread_position(batch->thread)]];
    return self->next->take(self->next, &own, error);
}

static ct_status read_input(ct_selected *self, ct_reading reading, ct_error *error)
{
    const ct_selection *asked = &self->query.selection;
    reading.has_window = (asked->since || asked->until) && (asked->clips || !self->query.reads_all);
    reading.since = self->filter.window.since;
    reading.until = self->filter.window.until;
    ct_arena keys = {.heap = &self->matched->heap};
    ct_status status = ct_want_query_args(&self->query, &reading.wants, &keys)
                           ? self->input->read(self->input, &reading, &self->entry, error)
                           : ct_heap_fail(keys.heap, error);
    ct_arena_free(&keys);
    return status;
}

static ct_status read_selected(ct_thread_source *source, const ct_reading *reading,
                               ct_batch_sink *sink, ct_error *error)
{
    ct_selected *self = (ct_selected *)source;
    if (reading->first == reading->end) {
        return CT_OK;
    }
    self->next = sink;
    self->ahead.next = &self->exit;
    ct_reading own = {self->inputs[reading->first], self->inputs[reading->end - 1] + 1,
                      self->is_read, .wants = reading->wants};
    for (size_t i = own.first; i < own.end; i++) {
        self->is_read[i] = (self->is_wanted[i] || self->query.reads_all) &&
                           ct_reads_thread(reading, self->outputs[i]);
    }
    return read_input(self, own, error);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static void *zeroed_array(ct_tree *owner, size_t count, size_t item_size)
{
    size_t size = ct_size_multiply(count, item_size);
    void *array = ct_arena_allocate(&owner->arena, size);
    return array ? memset(array, 0, size) : NULL;
}

static ct_status match_head(ct_selected *self, ct_matcher *matcher, ct_error *error)
{
    const ct_tree *input = self->input->head;
    size_t count = input->thread_count;
    ct_status status = ct_piece_new(input, count, &self->matched, error);
    if (status != CT_OK) {
        return status;
    }
    ct_tree *head = self->matched;
    self->is_wanted = zeroed_array(head, count, sizeof(bool));
    self->is_read = zeroed_array(head, count, sizeof(bool));
    self->inputs = zeroed_array(head, count, sizeof(size_t));
    self->outputs = zeroed_array(head, count, sizeof(size_t));
    self->ahead.threads = zeroed_array(head, count, sizeof(ct_thread_survey));
    if (!self->is_wanted || !self->is_read || !self->inputs || !self->outputs ||
        !self->ahead.threads) {
        return ct_heap_fail(&head->heap, error);
    }
    const ct_query *query = &self->query;
    for (; head->thread_count < count; head->thread_count++) {
        const ct_thread *own = &input->threads[head->thread_count];
        head->threads[head->thread_count] =
            (ct_thread){head, own->key, own->node_count, .metadata = own->metadata};
        self->is_wanted[head->thread_count] =
            query->is_wanted ? query->is_wanted[head->thread_count]
                             : ct_selects_thread(&query->selection, own->key, own->metadata);
    }
    self->ahead.added_keys = head->string_count;
    return self->filters || self->ahead.edits ? ct_matcher_turn_to(matcher, head, error) : CT_OK;
}

/* Weights that are fractions get as many places as they need and their sum leaves room for, which
 * takes a second survey. */
static ct_status survey(ct_selected *self, ct_error *error)
{
    ct_lookahead *ahead = &self->ahead;
    ct_reading all = ct_reading_of_all(self->input, (ct_scan_options){.limits_args = true});
    all.is_wanted = self->is_wanted;
    ct_status status = read_input(self, all, error);
    self->counts.weighing = ahead->weighing;
    unsigned scale = ahead->places;
    while (scale > 0 && ahead->weight_sum * pow(10, scale) >= 0x1p63) {
        scale--;
    }
    self->counts.scale = scale;
    ahead->factor = ct_ten_to_the(scale);
    if (status == CT_OK && scale > 0) {
        ahead->kept.size = 0;
        status = read_input(self, all, error);
    }
    return status;
}

static ct_status make_head(ct_selected *self, ct_error *error)
{
    const ct_tree *matched = self->matched;
    ct_status status = ct_piece_new(matched, matched->thread_count, &self->head, error);
    if (status != CT_OK) {
        return status;
    }
    ct_tree *head = self->head;
    ct_thread_facts *facts = zeroed_array(head, matched->thread_count, sizeof *facts);
    bool keeps_all = self->query.is_for_sums || !self->ahead.edits;
    for (size_t i = 0; facts && i < matched->thread_count; i++) {
        const ct_thread_survey *found = &self->ahead.threads[i];
        self->is_wanted[i] &= keeps_all || found->node_count > 0;
        if (keeps_all || self->is_wanted[i]) {
            self->outputs[i] = head->thread_count++;
            self->inputs[self->outputs[i]] = i;
            ct_thread *own = &head->threads[self->outputs[i]];
            *own = matched->threads[i];
            own->tree = head;
            own->node_count = keeps_all ? own->node_count : found->node_count;
            facts[self->outputs[i]] = found->facts;
        }
    }
    head->threads_are_sorted = self->input->head->threads_are_sorted;
    self->source.head = head;
    self->source.facts = self->looks_ahead ? facts : NULL;
    bool is_noted = keeps_all || !ct_selects_anything(&self->query.selection);
    if (!facts || !(is_noted || note_selection(self))) {
        return ct_heap_fail(&head->heap, error);
    }
    return self->ahead.weight.data
               ? ct_weigh_head(head, self->query.weight, (unsigned)self->counts.scale, error)
               : CT_OK;
}

static void choose_operators(ct_selected *self, ct_heap *heap)
{
    const ct_query *query = &self->query;
    const ct_tree *head = self->input->head;
    bool weighs = query->always_weighs || ct_must_weigh(head, query->weight);
    bool is_profile = ct_tree_measure(head).is_profile;
    self->filters = ct_selects_calls(&query->selection);
    self->looks_ahead = !query->is_for_sums || weighs || (self->filters && is_profile);
    ct_lookahead_init(&self->ahead, heap);
    self->ahead.edits = weighs || (self->looks_ahead && ct_selects_anything(&query->selection));
    self->ahead.is_profile = is_profile || weighs;
    self->ahead.weight = weighs ? ct_str(query->weight) : (ct_string){0};
}

ct_status ct_open_selected(ct_selected *selected, ct_thread_source *input, const ct_query *query,
                           ct_matcher *matcher, ct_error *error)
{
    *selected = (ct_selected){
        .source.read = read_selected,
        .input = input,
        .query = *query,
        .entry.take = enter,
        .exit.take = leave,
    };
    const ct_selection *asked = &selected->query.selection;
    choose_operators(selected, matcher->heap);
    ct_status status = asked->since || asked->until ? ct_find_first_start(input, error) : CT_OK;
    selected->source.start = input->start;
    if (status == CT_OK) {
        status = ct_filter_init(&selected->filter, asked, query->weight, matcher, input->head,
                                input->start.time, error);
    }
    if (status == CT_OK) {
        status = match_head(selected, matcher, error);
    }
    if (status == CT_OK && asked->since && !query->is_for_sums && !selected->ahead.weight.data) {
        status = ct_open_counters(&selected->counters, input, selected->is_wanted,
                                  selected->filter.window.since, matcher->heap, error);
        selected->input = &selected->counters.source;
    }
    if (status == CT_OK && selected->looks_ahead) {
        status = survey(selected, error);
    }
    selected->counts.weighing.found += query->weight && !selected->ahead.weight.data;
    return status == CT_OK ? make_head(selected, error) : status;
}

void ct_close_selected(ct_selected *selected)
{
    ct_close_counters(&selected->counters);
    ct_filter_free(&selected->filter);
    ct_lookahead_free(&selected->ahead);
    ct_tree_free(selected->head);
    ct_tree_free(selected->matched);
}
