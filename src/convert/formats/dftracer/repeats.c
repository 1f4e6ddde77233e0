#include "convert/formats/dftracer/parts.h"

enum {
    MOST_KEPT_PRINTS = 256 /* from earlier groups, so that the map stays in the cache */
};

/* With args on, ids are serial numbers. The newest layout has no levels to prove that they are on.
 */
void ct_take_fingerprint(const ct_event_reader *reader, bool has_level, ct_span_hint *hint)
{
    const ct_trace_event *event = &reader->event;
    hint->fingerprint = event->fingerprint;
    if (event->has_id && event->phase == 'X' &&
        (has_level || (event->has_args && event->duration.whole > 0))) {
        hint->traits |= CT_SPAN_IS_UNIQUE;
    }
}

/* Of the spans that came from one text, marks all but the earliest. Those lie in one group of equal
 * starts, which `seen` has the earliest position of each print for. */
static bool mark_twin(const ct_kept_span *list, ct_span_hint *hints, size_t position, ct_map *seen)
{
    const ct_kept_span *span = &list[position];
    uint64_t print = (uint64_t)hints[position].fingerprint << 32 | span->name;
    size_t other = ct_map_get(seen, span->start, print);
    if (other != CT_MAP_ABSENT && list[other].end == span->end) {
        hints[ct_size_max(position, other)].traits |= CT_SPAN_HAS_TWIN;
        position = ct_size_min(position, other);
    }
    return ct_map_put(seen, span->start, print, position);
}

static bool mark_twins(const ct_kept_span *list, ct_span_hint *hints, const ct_buffer *sorted,
                       bool *has_ties)
{
    const ct_sort_entry *entries = ct_buffer_items(sorted);
    size_t count = sorted->size / sizeof *entries;
    ct_map seen = {.heap = sorted->heap};
    bool has_memory = true;
    for (size_t i = 0; i < count && has_memory; i++) {
        bool continues = i > 0 && entries[i - 1].key == entries[i].key;
        if (!continues && (i + 1 == count || entries[i + 1].key != entries[i].key)) {
            continue;
        }
        if (!continues && seen.count > MOST_KEPT_PRINTS) {
            ct_map_free(&seen);
        }
        *has_ties = true;
        has_memory = hints[entries[i].item].fingerprint == 0 ||
                     mark_twin(list, hints, entries[i].item, &seen);
    }
    ct_map_free(&seen);
    return has_memory;
}

/* A thread writes its calls as they end, so a twin is a repeat if time has just gone back. It is
 * one too if it opens a file. An aggregated record has the time of its interval, which proves
 * nothing, and the tracer does write equal ones. */
static bool is_sure_repeat(const ct_kept_span *list, const ct_span_hint *hints, size_t i)
{
    return hints[i].traits & CT_SPAN_HAS_TWIN &&
           (hints[i].traits & CT_SPAN_IS_UNIQUE || hints[i].line < hints[i - 1].line ||
            (!(hints[i].traits & CT_SPAN_IS_AGGREGATE) && list[i - 1].end > list[i].end));
}

static bool is_aggregate_twin(const ct_span_hint *hint)
{
    return hint->traits & CT_SPAN_HAS_TWIN && hint->traits & CT_SPAN_IS_AGGREGATE;
}

/* Twins that follow a repeat are repeats, and so are the aggregated ones just before it. The others
 * lose their mark. Returns whether any is left. */
static bool tell_repeats_from_twins(const ct_kept_span *list, ct_span_hint *hints, size_t count,
                                    ct_incidents *dropped)
{
    uint64_t earlier = dropped->count;
    for (size_t i = 1, witness = 0; i < count; i++) {
        if (!(hints[i].traits & CT_SPAN_HAS_TWIN)) {
            continue;
        }
        witness = ct_size_max(witness, i);
        while (witness + 1 < count && is_aggregate_twin(&hints[witness]) &&
               !is_sure_repeat(list, hints, witness)) {
            witness++;
        }
        if (hints[i - 1].traits & CT_SPAN_HAS_TWIN || is_sure_repeat(list, hints, witness)) {
            ct_note_incident(dropped, hints[i].line, 0);
            dropped->line = hints[i].line < dropped->line ? hints[i].line : dropped->line;
        } else {
            hints[i].traits ^= CT_SPAN_HAS_TWIN;
        }
    }
    return dropped->count > earlier;
}

bool ct_drop_repeats(const ct_timeline_thread *thread, ct_buffer *sorted, ct_incidents *dropped)
{
    const ct_kept_span *list = ct_buffer_items(&thread->recorder->spans.list);
    ct_span_hint *hints = ct_buffer_items(&thread->hints);
    ct_sort_entry *entries = ct_buffer_items(sorted);
    size_t count = sorted->size / sizeof *entries;
    bool has_ties = false;
    if (!mark_twins(list, hints, sorted, &has_ties)) {
        return false;
    }
    if (has_ties && tell_repeats_from_twins(list, hints, count, dropped)) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            entries[kept] = entries[i];
            kept += !(hints[entries[i].item].traits & CT_SPAN_HAS_TWIN);
        }
        sorted->size = kept * sizeof *entries;
    }
    return true;
}
