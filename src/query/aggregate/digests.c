#include "query/aggregate/digests.h"

#include "core/base/error.h"
#include "core/base/units.h"

ct_digest_writer ct_begin_digest(ct_buffer *bytes, const ct_measure *measure, bool has_calls)
{
    ct_digest_writer out = {.bytes = bytes};
    ct_digest_put(&out, has_calls);
    ct_digest_put_text(&out, measure->unit);
    ct_digest_put(&out, measure->scale);
    ct_digest_put(&out, (uint64_t)measure->origin);
    return out;
}

ct_status ct_end_digest(const ct_digest_writer *out, ct_error *error)
{
    return out->is_out_of_memory ? ct_heap_fail(out->bytes->heap, error) : CT_OK;
}

void ct_digest_put_text(ct_digest_writer *out, ct_string text)
{
    ct_digest_put(out, text.size);
    out->is_out_of_memory |= !ct_buffer_append(out->bytes, text.data, text.size);
}

ct_string ct_digest_take_text(ct_digest *digest)
{
    uint64_t size = ct_digest_take(digest);
    const uint8_t *text = ct_cursor_take(&digest->body, size);
    return text ? (ct_string){(const char *)text, (size_t)size} : ct_str("");
}

void ct_digest_put_words(ct_digest_writer *out, const void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)words + at, ct_size_min(sizeof word, size - at));
        ct_digest_put(out, word);
    }
}

void ct_digest_take_words(ct_digest *digest, void *words, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = ct_digest_take(digest);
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

static ct_digest open_digest(const ct_buffer *bytes, const ct_measure *to)
{
    ct_digest digest = {.body = ct_cursor_over(bytes->data, bytes->size)};
    digest.has_calls = ct_digest_take(&digest) != 0;
    ct_measure from = {.unit = ct_digest_take_text(&digest)};
    from.scale = (uint8_t)ct_digest_take(&digest);
    from.origin = (int64_t)ct_digest_take(&digest);
    digest.scale = ct_scale_between(&from, to);
    return digest;
}

ct_status ct_fail_damaged_digest(ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, 0, "a thread's sums were damaged on their way");
}

ct_status ct_digest_has_calls(const ct_digests *digests, size_t thread, bool *has_calls,
                              ct_error *error)
{
    ct_extent extent = digests->extents[thread];
    uint8_t first = 0;
    ct_status status = extent.size > 0
                           ? ct_scratch_read(digests->scratch, extent.offset, &first, 1, error)
                           : CT_OK;
    *has_calls = first != 0;
    return status;
}

ct_status ct_read_digest(ct_digest_reader *reader, size_t thread, ct_digest_joiner *join,
                         void *context, ct_error *error)
{
    const ct_digests *digests = reader->digests;
    reader->bytes.size = 0;
    ct_status status =
        ct_scratch_fetch(digests->scratch, digests->extents[thread], &reader->bytes, error);
    if (status != CT_OK || reader->bytes.size == 0) {
        return status;
    }
    ct_digest digest = open_digest(&reader->bytes, &reader->measure);
    digest.offset = digests->extents[thread].offset;
    status = join(context, &digest, error);
    if (status == CT_OK && digest.body.is_cut) {
        return ct_fail_damaged_digest(error);
    }
    if (status == CT_OK && digest.scale.has_overflowed) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the sums of %s are too large for the finer unit",
                       digests->name ? digests->name : "an input");
    }
    return status;
}
