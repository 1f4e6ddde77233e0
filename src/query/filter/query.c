/* What can be said of a query, which is a selection and an arg to weigh by, without reading a call:
 * what it will change, how the command's options would spell it, what to warn of when it is done,
 * and what metadata its result has. A "head" is a tree's strings, metadata and list of threads.
 *
 * Terms:
 *
 *   - A *selection* is the set of options, such as --name and --since, that say which calls to
 *     keep.
 *   - To *weigh* is to replace each call's duration by a numeric arg, such as bytes.
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *rank* is the number of an MPI process.
 *
 * selection.h says how to call each public function here. */
#include "core/base/units.h"
#include "core/format/lacks.h"
#include "query/aggregate/ranks.h"
#include "query/filter/selection.h"

#include <inttypes.h>

/* ---- What a query does ----------------------------------------------------------------------- */

static bool has_matches(const ct_selection *selection)
{
    return selection->names.count + selection->categories.count + selection->conditions.count > 0;
}

static bool selects_threads(const ct_selection *selection)
{
    return selection->pids.count + selection->tids.count + selection->ranks.count > 0;
}

bool ct_selects_calls(const ct_selection *selection)
{
    return has_matches(selection) || selection->excluded_names.count > 0 ||
           selection->excluded_categories.count > 0 || selection->hidden_names.count > 0 ||
           selection->renames.count > 0 || selection->since || selection->until ||
           selection->least_duration || selection->depth > 0;
}

bool ct_selects_anything(const ct_selection *selection)
{
    return selects_threads(selection) || ct_selects_calls(selection);
}

bool ct_keeps_only_matches(const ct_selection *selection)
{
    return has_matches(selection) && !selection->keeps_callees;
}

static bool allows(ct_number_list numbers, uint64_t number)
{
    bool is_allowed = numbers.count == 0;
    for (size_t i = 0; i < numbers.count; i++) {
        is_allowed |= numbers.items[i] == number;
    }
    return is_allowed;
}

bool ct_selects_thread(const ct_selection *selection, ct_thread_key key, ct_metadata metadata)
{
    uint64_t rank = 0;
    return allows(selection->pids, key.pid) && allows(selection->tids, key.tid) &&
           (selection->ranks.count == 0 ||
            (ct_find_u64_entry(metadata, CT_KEY_RANK, &rank) && allows(selection->ranks, rank)));
}

/* Every unit of time ends in "s", so a text without that letter is a bare number. */
static bool is_bare_number(const char *time)
{
    return time && !strchr(time, 's');
}

/* A window counts from the job's first start, and a bare number is in the job's unit. */
bool ct_needs_whole_job(const ct_selection *selection)
{
    return selection->since || selection->until || is_bare_number(selection->least_duration);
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

bool ct_add_query_args(const ct_query *query, ct_scan_options *options, ct_arena *arena)
{
    ct_text_list conditions = query->selection.conditions;
    for (size_t i = 0; i < conditions.count; i++) {
        if (!ct_add_scan_arg(options, ct_condition_key(conditions.items[i]), true, arena)) {
            return false;
        }
    }
    return !query->weight || ct_add_scan_arg(options, ct_str(query->weight), true, arena);
}

/* ---- A selection in words -------------------------------------------------------------------- */

/* One of the command's options, which is written once for each of its texts or numbers. */
typedef struct option {
    const char *name;
    ct_text_list texts;
    ct_number_list numbers;
    bool is_time;
} option;

static void write_option(ct_writer *out, const option *own, size_t index, ct_string unit)
{
    ct_write_format(out, "--%s", own->name);
    if (own->numbers.count > 0) {
        ct_write_format(out, " %" PRIu64, own->numbers.items[index]);
    } else if (ct_str(own->texts.items[index]).size > 0) {
        ct_write_format(out, " %s", own->texts.items[index]);
    }
    if (own->is_time && is_bare_number(own->texts.items[index])) {
        ct_write_format(out, "%s%s", ct_unit_exponent(unit, &(int){0}) ? "" : " ", unit.data);
    }
}

bool ct_describe_selection(const ct_selection *selection, ct_string unit, ct_buffer *text)
{
    /* A list is a pointer and a count. An option that is given at most once has its condition as
     * the count, so it is written once or not at all. */
    const char *const no_value[] = {""};
    bool picks = selects_threads(selection) || has_matches(selection);
    const option options[] = {
        {"rank", .numbers = selection->ranks},
        {"pid", .numbers = selection->pids},
        {"tid", .numbers = selection->tids},
        {"name", .texts = selection->names},
        {"category", .texts = selection->categories},
        {"where", .texts = selection->conditions},
        {"callees", .texts = {no_value, selection->keeps_callees && picks}},
        {"exclude", .texts = selection->excluded_names},
        {"exclude-category", .texts = selection->excluded_categories},
        {"hide", .texts = selection->hidden_names},
        {"since", {&selection->since, selection->since != NULL}, .is_time = true},
        {"until", {&selection->until, selection->until != NULL}, .is_time = true},
        {"clip", .texts = {no_value, selection->clips && (selection->since || selection->until)}},
        {"min-duration",
         {&selection->least_duration, selection->least_duration != NULL},
         .is_time = true},
        {"depth", .numbers = {&(uint64_t){selection->depth}, selection->depth > 0}},
        {"rename", .texts = selection->renames},
    };
    ct_buffer_sink sink = ct_sink_to_buffer(text);
    ct_writer out;
    ct_writer_open(&out, &sink.sink, text->heap);
    size_t written = 0;
    for (const option *own = options; own < options + CT_COUNT_OF(options); own++) {
        for (size_t i = 0; i < own->texts.count + own->numbers.count; i++) {
            ct_write_text(&out, written++ > 0 ? " " : "");
            write_option(&out, own, i, unit);
        }
    }
    ct_write_char(&out, '\0');
    return ct_writer_close(&out, NULL) == CT_OK;
}

/* ---- Warnings at the end --------------------------------------------------------------------- */

void ct_add_query_counts(ct_query_counts *all, const ct_query_counts *more)
{
    all->selected += more->selected;
    all->keys.sought |= more->keys.sought;
    all->keys.found |= more->keys.found;
    all->weighing.nodes += more->weighing.nodes;
    all->weighing.found += more->weighing.found;
    all->weighing.unusable += more->weighing.unusable;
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

/* Says that the selection is empty, with the likely reason if there is one. */
static void warn_of_nothing(const ct_listener *warnings, const ct_selection *selection,
                            ct_key_search keys)
{
    for (size_t i = 0; i < selection->conditions.count && i < 64; i++) {
        /* Condition i was tried on some call, and no call had its key. */
        if ((keys.sought & ~keys.found) >> i & 1) {
            ct_string key = ct_condition_key(selection->conditions.items[i]);
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the selection leaves no calls; none that --where tested has an arg \"%.*s\"",
                    (int)ct_size_min(key.size, 80), key.data);
            return;
        }
    }
    ct_warn(warnings, CT_ERR_ARGUMENT, 0, "the selection leaves no calls%s",
            selection->ranks.count > 0 ? "; where the source names no ranks, use --pid" : "");
}

ct_status ct_conclude_query(const ct_query *query, const ct_query_counts *counts,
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
    warn_of_weightless(warnings, query->weight, "negative or not finite", weighing->unusable);
    warn_of_weightless(warnings, query->weight, "no number", weighing->not_numbers);
    return CT_OK;
}

/* ---- The result's metadata ------------------------------------------------------------------- */

/* Replaces `*metadata` with a list in the head's arena: the entries `before`, then its own without
 * those that `is_dropped` (which may be NULL) picks, and then the entries `after`. */
static bool edit_metadata(ct_tree *head, ct_metadata *metadata, ct_metadata before,
                          bool (*is_dropped)(ct_string key), ct_metadata after)
{
    const ct_metadata lists[] = {before, *metadata, after};
    size_t most = before.count + metadata->count + after.count;
    ct_arg *entries = ct_arena_allocate(&head->arena, ct_size_multiply(most, sizeof *entries));
    *metadata = (ct_metadata){entries, 0};
    for (size_t list = 0; entries && list < CT_COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            bool is_own = list == 1;
            if (!is_own || !is_dropped || !is_dropped(lists[list].entries[i].key)) {
                entries[metadata->count++] = lists[list].entries[i];
            }
        }
    }
    return entries != NULL;
}

static bool describes_old_weight(ct_string key)
{
    return ct_is_measure_key(key) || ct_string_is(key, CT_KEY_WEIGHT) ||
           ct_string_starts_with(key, ct_str(CT_KEY_TABLE_PREFIX));
}

ct_status ct_weigh_head(ct_tree *head, const char *weight, unsigned scale, ct_error *error)
{
    /* A trace becomes a profile, in which each node is still one call. */
    const ct_metadata none = {0};
    ct_arg single = {ct_str(CT_KEY_SINGLE_CALLS), ct_bool_value(true)};
    bool is_trace = !ct_tree_measure(head).is_profile;
    for (size_t i = 0; i < head->thread_count && is_trace; i++) {
        if (!edit_metadata(head, &head->threads[i].metadata, none, NULL,
                           (ct_metadata){&single, 1})) {
            return ct_heap_fail(&head->heap, error);
        }
    }
    ct_arg entries[4] = {{ct_str(CT_KEY_KIND), ct_string_value(ct_str("profile"))}};
    ct_metadata measure = {entries, 1};
    ct_string unit = ct_unit_of_arg(head, weight);

    /* A tree that states no unit is in microseconds. */
    if (!ct_string_is(unit, "us")) {
        entries[measure.count++] = (ct_arg){ct_str(CT_KEY_UNIT), ct_string_value(unit)};
    }
    if (scale > 0) {
        entries[measure.count++] = (ct_arg){ct_str(CT_KEY_SCALE), ct_u64_value(scale)};
    }
    entries[measure.count++] = (ct_arg){ct_str(CT_KEY_WEIGHT), ct_string_value(ct_str(weight))};
    return edit_metadata(head, &head->metadata, measure, describes_old_weight, none)
               ? CT_OK
               : ct_heap_fail(&head->heap, error);
}

/* This key says that a tree's nodes can be shown as they are, as the rows of the profiler
 * timemory's table. */
static bool is_table_ready(ct_string key)
{
    return ct_string_is(key, CT_KEY_TABLE_READY);
}

ct_status ct_note_selection(ct_tree *head, const ct_selection *selection, bool is_table,
                            ct_error *error)
{
    ct_buffer words = {.heap = &head->heap};
    ct_string reason = {0};
    if (ct_buffer_append(&words, "selected with ", strlen("selected with ")) &&
        ct_describe_selection(selection, ct_tree_measure(head).unit, &words)) {
        reason = ct_arena_copy(&head->arena, ct_str((const char *)words.data));
    }
    ct_buffer_free(&words);

    /* The first entry is a *lack*, a reason why the tree does not hold the whole run, which
     * reports print. The second is added only if calls were picked without their callees;
     * --callers reads it. */
    ct_arg entries[] = {ct_lack_entry(CT_LACKS_SELECTED, reason.data),
                        {ct_str(CT_KEY_MATCHES_ONLY), ct_bool_value(true)}};
    ct_metadata added = {entries, ct_keeps_only_matches(selection) ? 2 : 1};
    bool is_noted = reason.data && edit_metadata(head, &head->metadata, (ct_metadata){0},
                                                 is_table ? NULL : is_table_ready, added);
    return is_noted ? CT_OK : ct_heap_fail(&head->heap, error);
}

static bool is_position_key(ct_string key)
{
    return ct_string_is(key, CT_KEY_PROCESS_COUNT) || ct_string_is(key, CT_KEY_PROCESS_INDEX);
}

static bool note_position(ct_tree *head, ct_metadata *metadata, const char *key, uint64_t number)
{
    ct_arg entry = {ct_str(key), ct_u64_value(number)};
    return edit_metadata(head, metadata, (ct_metadata){0}, is_position_key,
                         (ct_metadata){&entry, 1});
}

ct_status ct_note_process_positions(ct_tree *head, const ct_tree *input, const bool *is_kept,
                                    const size_t *outputs, ct_error *error)
{
    ct_ranks ranks;
    if (!ct_rank_threads(input, is_kept, true, &head->arena, &ranks)) {
        return ct_heap_fail(&head->heap, error);
    }

    /* Nothing needs noting if processes are known by their ranks, or if none was left out. */
    if (ranks.are_given || ranks.rank_count == 0 || ranks.rank_count == ranks.all_rank_count) {
        return CT_OK;
    }
    bool is_noted =
        note_position(head, &head->metadata, CT_KEY_PROCESS_COUNT, ranks.all_rank_count);
    for (size_t i = 0; i < ranks.member_count && is_noted; i++) {
        const ct_member *kept = &ranks.members[i];
        ct_thread *thread = &head->threads[outputs[ct_thread_position(kept->thread)]];
        is_noted = note_position(head, &thread->metadata, CT_KEY_PROCESS_INDEX, kept->rank);
    }
    return is_noted ? CT_OK : ct_heap_fail(&head->heap, error);
}
