#include "query/aggregate/partials.h"

#include "core/base/error.h"
#include "core/base/units.h"

ct_partial_writer ct_begin_partial(ct_buffer *bytes, const ct_measure *measure, bool has_calls)
{
    ct_partial_writer out = {.bytes = bytes};
    ct_partial_put(&out, has_calls);
    ct_partial_put_text(&out, measure->unit);
    ct_partial_put(&out, measure->scale);
    ct_partial_put(&out, (uint64_t)measure->origin);
    return out;
}

ct_status ct_end_partial(const ct_partial_writer *out, ct_error *error)
{
    return out->is_out_of_memory ? ct_heap_fail(out->bytes->heap, error) : CT_OK;
}

void ct_partial_put_text(ct_partial_writer *out, ct_string text)
{
    ct_partial_put(out, text.size);
    out->is_out_of_memory |= !ct_buffer_append(out->bytes, text.data, text.size);
}

ct_string ct_partial_take_text(ct_partial *partial)
{
    uint64_t size = ct_partial_take(partial);
    const uint8_t *text = ct_cursor_take(&partial->body, size);
    return text ? (ct_string){(const char *)text, (size_t)size} : ct_str("");
}

void ct_partial_put_words(ct_partial_writer *out, const void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)words + at, ct_size_min(sizeof word, size - at));
        ct_partial_put(out, word);
    }
}

void ct_partial_take_words(ct_partial *partial, void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = ct_partial_take(partial);
        memcpy((uint8_t *)words + at, &word, ct_size_min(sizeof word, size - at));
    }
}

ct_scale ct_scale_between(const ct_measure *from, const ct_measure *to)
{
    ct_scale scale = {.factor = 1};
    int places = 0;
    scale.has_overflowed = !ct_places_between(from, to, &places) || places < 0 ||
                           !ct_power_of_ten((unsigned)places, &scale.factor);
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

static ct_partial open_partial(const ct_buffer *bytes, const ct_measure *to)
{
    ct_partial partial = {.body = ct_cursor_over(bytes->data, bytes->size)};
    partial.has_calls = ct_partial_take(&partial) != 0;
    ct_measure from = {.unit = ct_partial_take_text(&partial)};
    from.scale = (uint8_t)ct_partial_take(&partial);
    from.origin = (int64_t)ct_partial_take(&partial);
    partial.scale = ct_scale_between(&from, to);
    return partial;
}

ct_status ct_fail_damaged_partial(ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, 0, "a thread's sums were damaged on their way");
}

ct_status ct_partial_has_calls(const ct_partials *partials, size_t thread, bool *has_calls,
                               ct_error *error)
{
    ct_extent extent = partials->extents[thread];
    uint8_t first = 0;
    ct_status status = extent.size > 0
                           ? ct_scratch_read(partials->scratch, extent.offset, &first, 1, error)
                           : CT_OK;
    *has_calls = first != 0;
    return status;
}

ct_status ct_read_partial(ct_partial_reader *reader, size_t thread, ct_partial_joiner *join,
                          void *context, ct_error *error)
{
    const ct_partials *partials = reader->partials;
    reader->bytes.size = 0;
    ct_status status =
        ct_scratch_fetch(partials->scratch, partials->extents[thread], &reader->bytes, error);
    if (status != CT_OK || reader->bytes.size == 0) {
        return status;
    }
    ct_partial partial = open_partial(&reader->bytes, &reader->measure);
    partial.offset = partials->extents[thread].offset;
    status = join(context, &partial, error);
    if (status == CT_OK && partial.body.is_cut) {
        return ct_fail_damaged_partial(error);
    }
    if (status == CT_OK && partial.scale.has_overflowed) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the sums of %s are too large for the finer unit",
                       partials->name ? partials->name : "an input");
    }
    return status;
}
