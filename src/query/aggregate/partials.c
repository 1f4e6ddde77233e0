/* What all kinds of partial sums have in common: writing and reading their bytes, and converting
 * their times. A partial is one thread's calls, added up; partials.h says where they go.
 *
 * A partial is a series of varints and of texts, each text after its size. It begins with
 *
 *     whether the thread has calls | unit | scale | time origin
 *
 * since the files of a job may differ in those, and no worker knows the job's measure until the
 * last file has been read. The reader converts each partial's times as it joins them.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A *measure* says what a tree's numbers mean: their unit, their decimal places and the
 *     origin of its times.
 *   - A measure's *scale* is its count of decimal places, whereas a ct_scale is a conversion
 *     between two measures.
 *   - An *accumulator* makes partials, and to *join* them is to add them all to one
 *     *aggregator*.
 *   - A *scratch file* is temporary storage, and an *extent* is an offset and a size in it.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure.
 *   - A *member* is a thread together with its rank and its position in the job. */
#include "query/aggregate/partials.h"

#include "core/base/units.h"

/* ---- Writing --------------------------------------------------------------------------------- */

void *ct_accumulator_state(ct_accumulator *accumulator, size_t size)
{
    if (!accumulator->state) {
        accumulator->state = ct_aggregator_array(&accumulator->aggregator, 1, size);
    }
    return accumulator->state;
}

ct_buffer *ct_begin_partial(ct_accumulator *accumulator, bool has_calls)
{
    const ct_measure *measure = &accumulator->aggregator.measure;
    ct_buffer *partial = &accumulator->partial;
    partial->size = 0;
    ct_partial_put(partial, has_calls);
    ct_partial_put_text(partial, measure->unit);
    ct_partial_put(partial, measure->scale);
    ct_partial_put(partial, (uint64_t)measure->origin);
    return partial;
}

void ct_partial_put_text(ct_buffer *partial, ct_string text)
{
    ct_partial_put(partial, text.size);
    ct_buffer_append(partial, text.data, text.size);
}

void ct_partial_put_words(ct_buffer *partial, const void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)words + at, ct_size_min(sizeof word, size - at));
        ct_partial_put(partial, word);
    }
}

/* ---- Converting times ------------------------------------------------------------------------ */

ct_scale ct_scale_between(const ct_measure *from, const ct_measure *to)
{
    ct_scale scale = {.factor = 1};
    int places = 0;
    scale.has_overflowed = !ct_places_between(from, to, &places) || places < 0 ||
                           !ct_power_of_ten((unsigned)places, &scale.factor);

    /* Starts count from each measure's own origin, so they shift by the difference of the two. A
     * profile has no timeline to shift. */
    scale.offset =
        to->is_profile ? 0 : (uint64_t)from->origin * scale.factor - (uint64_t)to->origin;
    return scale;
}

uint64_t ct_scale_duration(ct_scale *scale, uint64_t duration)
{
    ct_sum scaled = ct_scale_sum(scale, ct_sum_of(duration));
    scale->has_overflowed |= scaled.high != 0;
    return scaled.low;
}

uint64_t ct_scale_start(ct_scale *scale, uint64_t start)
{
    uint64_t scaled = ct_scale_duration(scale, start) + scale->offset;
    scale->has_overflowed |= scaled < scale->offset;
    return scaled;
}

/* ---- Reading --------------------------------------------------------------------------------- */

ct_string ct_partial_take_text(ct_partial_reader *reader)
{
    uint64_t size = ct_partial_take(reader);
    const uint8_t *text = ct_cursor_take(&reader->body, size);
    return text ? (ct_string){(const char *)text, (size_t)size} : ct_str("");
}

void ct_partial_take_words(ct_partial_reader *reader, void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = ct_partial_take(reader);
        memcpy((uint8_t *)words + at, &word, ct_size_min(sizeof word, size - at));
    }
}

/* Chooses the measure that all partials are converted to. It has the aggregator's unit, which in
 * a diff may be finer than the job's, and the job's own origin. */
static void begin_reading(ct_partial_reader *reader)
{
    ct_measure job = ct_tree_measure(reader->partials->head);
    reader->measure = reader->aggregator->measure;
    reader->measure.origin =
        (int64_t)((uint64_t)job.origin * ct_scale_between(&job, &reader->measure).factor);
    reader->bytes.heap = &reader->aggregator->scope.heap;
}

bool ct_open_partial(ct_partial_reader *reader, size_t thread)
{
    ct_scope *scope = &reader->aggregator->scope;
    ct_extent extent = reader->partials->extents[thread];
    if (!reader->bytes.heap) {
        begin_reading(reader);
    }
    reader->bytes.size = 0;
    if (extent.size == 0 || !ct_scope_is_ok(scope) ||
        !ct_scope_check(scope, ct_scratch_fetch(reader->partials->scratch, extent, &reader->bytes,
                                                ct_scope_error(scope)))) {
        return false;
    }
    reader->offset = extent.offset;
    reader->body = ct_cursor_over(reader->bytes.data, reader->bytes.size);
    ct_partial_take(reader); /* whether the thread has calls, which ct_rank_partials() reads */
    ct_measure own = {.unit = ct_partial_take_text(reader)};
    own.scale = (uint8_t)ct_partial_take(reader);
    own.origin = (int64_t)ct_partial_take(reader);
    reader->scale = ct_scale_between(&own, &reader->measure);
    return true;
}

ct_status ct_fail_damaged_partial(ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, 0, "a thread's sums were damaged on their way");
}

void ct_close_partial(ct_partial_reader *reader)
{
    ct_scope *scope = &reader->aggregator->scope;
    if (reader->body.is_cut) {
        ct_scope_check(scope, ct_fail_damaged_partial(ct_scope_error(scope)));
    } else if (reader->scale.has_overflowed) {
        ct_scope_fail(scope, CT_ERR_LIMIT, 0, "the sums of %s are too large for the finer unit",
                      reader->partials->name ? reader->partials->name : "an input");
    }
}

/* ---- Ranking the threads --------------------------------------------------------------------- */

/* Gives each member the name of its file, unless all have the same. */
static void name_inputs(const ct_ranks *ranks, const char *const *inputs)
{
    bool has_several = false;
    for (size_t i = 1; i < ranks->member_count; i++) {
        const char *first = inputs[ct_thread_position(ranks->members[0].thread)];
        const char *own = inputs[ct_thread_position(ranks->members[i].thread)];
        has_several |= first && own && strcmp(first, own) != 0;
    }
    for (size_t i = 0; i < ranks->member_count && has_several; i++) {
        ranks->members[i].input = inputs[ct_thread_position(ranks->members[i].thread)];
    }
}

bool ct_rank_partials(ct_aggregator *aggregator, const ct_partials *partials)
{
    ct_scope *scope = &aggregator->scope;
    bool *has_calls = ct_scope_allocate(scope, partials->head->thread_count, sizeof(bool));
    for (size_t i = 0; i < partials->head->thread_count && ct_scope_is_ok(scope); i++) {
        ct_extent extent = partials->extents[i];

        /* A partial's first byte says whether its thread has calls. */
        uint8_t first = 0;
        if (extent.size > 0) {
            ct_scope_check(scope, ct_scratch_read(partials->scratch, extent.offset, &first, 1,
                                                  ct_scope_error(scope)));
        }
        has_calls[i] = first != 0;
    }
    if (ct_scope_is_ok(scope) &&
        ct_rank_threads(partials->head, has_calls, partials->selection != NULL, &aggregator->arena,
                        &aggregator->ranks) &&
        partials->inputs) {
        name_inputs(&aggregator->ranks, partials->inputs);
    }
    return ct_scope_is_ok(scope);
}
