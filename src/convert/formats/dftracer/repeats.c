/* Drops the lines that a fork wrote a second time. A forked process inherits the tracer's buffer,
 * so both it and its parent write the lines that were waiting there.
 *
 * A *twin* is a span whose line has the same text as an earlier line of its thread. Not every twin
 * is a *repeat*: two real calls give the same line if it has no args and the clock did not tick
 * between them. With "b 3+0" for a call b at time 3 that lasts 0:
 *
 *     a 1+1    b 3+0    b 3+0    a 1+1    b 3+0    b 3+0
 *                       twin     repeat   repeat   repeat
 *
 * So we first mark the twins, by their fingerprints, and then look for proof that they are repeats.
 *
 * A *span* is the call or other record that one line gave. `spans` and `hints` are in the order of
 * the file, and a *position* is an index into both. A span's *hint* holds its line number, its
 * *fingerprint* (a checksum of the line's text) and its flags, called `traits`. `entries` lists
 * the positions in order of start. An *aggregated record* is a line that sums up many short calls.
 */
#include "convert/formats/dftracer/dftracer.h"

enum {
    MOST_KEPT_FINGERPRINTS = 256 /* from earlier starts, so that the map stays in the cache */
};

/* Of the span at `position` and an equal one in `seen`, marks the later as a twin. `seen` gives the
 * earliest position for each start, name and fingerprint. */
static bool mark_twin(ct_heap *heap, const ct_sorted_spans *sorted, size_t position, ct_map *seen)
{
    const ct_kept_span *span = &sorted->spans[position];
    uint64_t key = (uint64_t)sorted->hints[position].fingerprint << 32 | span->name;
    size_t other = ct_map_get(seen, span->start, key);
    if (other != CT_MAP_ABSENT && sorted->spans[other].end == span->end) {
        sorted->hints[ct_size_max(position, other)].traits |= CT_SPAN_HAS_TWIN;
        sorted->thread->traits |= CT_SPAN_HAS_TWIN;
        position = ct_size_min(position, other);
    }
    return ct_map_set(heap, seen, span->start, key, position);
}

/* Twins start together, so only the spans that share their start with another need a look. */
static bool mark_twins(ct_heap *heap, const ct_sorted_spans *sorted)
{
    const ct_sort_entry *entries = sorted->entries;
    ct_map seen = {0};
    for (size_t i = 0; i < sorted->count; i++) {
        bool ties_back = i > 0 && entries[i - 1].key == entries[i].key;
        if (!ties_back && (i + 1 == sorted->count || entries[i + 1].key != entries[i].key)) {
            continue;
        }
        if (!ties_back && seen.count > MOST_KEPT_FINGERPRINTS) {
            ct_map_free(&seen);
        }
        if (sorted->hints[entries[i].item].fingerprint != 0 &&
            !mark_twin(heap, sorted, entries[i].item, &seen)) {
            return false;
        }
    }
    ct_map_free(&seen);
    return true;
}

/* Whether span `i`, which is not the first, is a twin that is surely a repeat. Any of these proves
 * it:
 *
 *     - No other call can have given its line, because the line has a unique id.
 *     - Its line number is below the previous span's, so it is the thread's first in a later file.
 *     - It ends before the previous span does, although a thread writes its calls as they end.
 *       This proves nothing for an aggregated record, which has the time of its interval. */
static bool is_sure_repeat(const ct_kept_span *spans, const ct_span_hint *hints, size_t i)
{
    return hints[i].traits & CT_SPAN_HAS_TWIN &&
           (hints[i].traits & CT_SPAN_IS_UNIQUE || hints[i].line < hints[i - 1].line ||
            (!(hints[i].traits & CT_SPAN_IS_AGGREGATE) && spans[i - 1].end > spans[i].end));
}

/* Goes through the spans in the order of the file, and clears CT_SPAN_HAS_TWIN on each twin that
 * is not a repeat. A twin is a repeat if it is a sure one, or if it directly follows a repeat.
 *
 * A run of aggregated twins that are not sure is judged by the span after the run, its `witness`:
 * if that is a sure repeat, so is the run. Any other twin is its own witness. */
static void keep_marks_of_repeats(const ct_sorted_spans *sorted)
{
    const unsigned aggregated_twin = CT_SPAN_HAS_TWIN | CT_SPAN_IS_AGGREGATE;
    ct_span_hint *hints = sorted->hints;
    ct_incidents *dropped = &sorted->thread->dropped;
    for (size_t i = 1, witness = 0; i < sorted->count; i++) {
        if (!(hints[i].traits & CT_SPAN_HAS_TWIN)) {
            continue;
        }
        witness = ct_size_max(witness, i);
        while (witness + 1 < sorted->count &&
               (hints[witness].traits & aggregated_twin) == aggregated_twin &&
               !is_sure_repeat(sorted->spans, hints, witness)) {
            witness++;
        }
        if (hints[i - 1].traits & CT_SPAN_HAS_TWIN ||
            is_sure_repeat(sorted->spans, hints, witness)) {
            ct_note_incident(dropped, hints[i].line, 0);
            dropped->line = ct_u64_min(dropped->line, hints[i].line);
        } else {
            hints[i].traits ^= CT_SPAN_HAS_TWIN;
        }
    }
}

bool ct_drop_repeats(ct_heap *heap, ct_sorted_spans *sorted)
{
    if (!mark_twins(heap, sorted)) {
        return false;
    }
    if (sorted->thread->traits & CT_SPAN_HAS_TWIN) {
        keep_marks_of_repeats(sorted);

        /* Closes the gaps: the entry of a repeat is overwritten by the next entry. */
        size_t kept = 0;
        for (size_t i = 0; i < sorted->count; i++) {
            sorted->entries[kept] = sorted->entries[i];
            kept += !(sorted->hints[sorted->entries[i].item].traits & CT_SPAN_HAS_TWIN);
        }
        sorted->count = kept;
    }
    return true;
}
