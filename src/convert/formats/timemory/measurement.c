#include "convert/formats/timemory/output.h"

#include "query/aggregate/figures.h"
#include "text/escape.h"
#include "text/slices.h"

#include <math.h>

enum {
    DISPLAY_WIDTH = 8
};

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static ct_timemory_amount amount_of(const ct_metric *value, double count)
{
    return (ct_timemory_amount){
        .total = value->total,
        .sum = value->total,
        .min = value->min,
        .max = value->max,
        .squares = value->variance * (count - 1) + value->total * value->total / count,
        .variance = value->variance,
    };
}

void ct_timemory_measure(const ct_timemory_output *output, const ct_node *node,
                         ct_timemory_measurement *measurement)
{
    measurement->laps = node ? 1 : 0;
    measurement->sample_count = 0;
    measurement->is_duration = !node || !ct_read_metric(node, 0).is_present;
    measurement->gained = ct_sum_of(node ? node->duration : 0);
    measurement->lost = ct_sum_of(0);
    if (node) {
        ct_find_u64_arg(node, CT_ARG_COUNT, &measurement->laps);
    }
    for (size_t i = 0; i < output->content.value_count; i++) {
        ct_metric value = node ? ct_timemory_value(&output->content, node, i) : (ct_metric){0};
        measurement->values[i] = (ct_timemory_amount){.total = value.total};
        if (value.has_statistics && measurement->laps > 0) {
            measurement->sample_count = measurement->laps;
            measurement->values[i] = amount_of(&value, (double)measurement->laps);
        }
    }
}

static void subtract_statistics(ct_timemory_amount *parent, const ct_timemory_amount *child,
                                double count)
{
    parent->sum = parent->total;
    parent->min = fmin(parent->min, child->min);
    parent->max = fmax(parent->max, child->max);
    parent->squares -= child->squares;
    parent->variance =
        count < 2 ? 0 : (parent->squares - parent->sum * parent->sum / count) / (count - 1);
}

void ct_timemory_subtract(const ct_timemory_output *output, ct_timemory_measurement *parent,
                          const ct_timemory_measurement *child)
{
    parent->is_duration = parent->is_duration && child->is_duration;
    parent->lost = ct_sum_add(parent->lost, child->gained);
    for (size_t i = 0; i < output->content.value_count; i++) {
        ct_timemory_amount *amount = &parent->values[i];
        amount->total -= child->values[i].total;
        if (i == 0 && parent->is_duration) {
            amount->total = ct_difference(parent->gained, parent->lost) / output->content.divisor;
        }
        if (parent->sample_count > 0 && child->sample_count > 0) {
            subtract_statistics(amount, &child->values[i], (double)parent->sample_count);
        }
    }
}

/* ---- Writing --------------------------------------------------------------------------------- */

typedef enum figure {
    RAW,
    TOTAL,
    SUM,
    MIN,
    MAX,
    SQUARES,
    MEAN,
    DEVIATION
} figure;

static double figure_of(const ct_timemory_measurement *measurement, size_t index, figure which)
{
    const ct_timemory_amount *amount = &measurement->values[index];
    double count = (double)measurement->sample_count;
    const double figures[] = {
        [TOTAL] = amount->total,
        [SUM] = amount->sum,
        [MIN] = amount->min,
        [MAX] = amount->max,
        [SQUARES] = amount->squares,
        [MEAN] = count > 0 ? amount->sum / count : 0,
        [DEVIATION] = sqrt(fabs(amount->variance)),
    };
    return figures[which];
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

static void write_raw_value(const ct_timemory_output *output,
                            const ct_timemory_measurement *measurement, size_t index)
{
    if (index == 0 && measurement->is_duration) {
        ct_write_text(
            output->out,
            ct_difference_text(measurement->gained, measurement->lost, output->scale).text);
        return;
    }
    const ct_timemory_unit *unit = ct_timemory_find_unit(output->content.units[index]);
    double total = measurement->values[index].total;
    double raw = unit ? round(total * unit->size) : total;
    if (raw == floor(raw) && fabs(raw) < 0x1p63) {
        ct_write_i64(output->out, (int64_t)raw);
    } else {
        write_real(output->out, raw);
    }
}

static void write_values(const ct_timemory_output *output, const char *opening,
                         const ct_timemory_measurement *measurement, figure which)
{
    size_t count = output->content.value_count;
    ct_write_text(output->out, opening);
    for (size_t i = 0; i < count; i++) {
        ct_timemory_write_between(output, i);
        if (which == RAW) {
            write_raw_value(output, measurement, i);
        } else {
            write_real(output->out, figure_of(measurement, i, which));
        }
    }
    ct_timemory_write_between(output, count);
}

static bool append_text(ct_buffer *text, const char *more)
{
    return ct_buffer_append(text, more, strlen(more));
}

/* Several values are shown as one string, such as "   6.020 MB,    6.204 MB". */
static void write_display(ct_timemory_output *output, const ct_timemory_measurement *measurement)
{
    const ct_timemory_content *content = &output->content;
    ct_buffer *text = &output->text;
    text->size = 0;
    for (size_t i = 0; i < content->value_count; i++) {
        ct_number_text number = ct_fixed_text(measurement->values[i].total, content->precision);
        size_t padding = DISPLAY_WIDTH - ct_size_min(strlen(number.text), DISPLAY_WIDTH);
        if (!append_text(text, i > 0 ? ", " : "") || !ct_buffer_append(text, "        ", padding) ||
            !append_text(text, number.text) || !append_text(text, " ") ||
            !ct_buffer_append(text, content->units[i].data, content->units[i].size)) {
            ct_heap_fail(text->heap, &output->out->error);
            return;
        }
    }
    ct_write_text(output->out, ",\"repr_display\":");
    ct_write_json_string(output->out, ct_text_in(text));
}

void ct_timemory_write_measurement(ct_timemory_output *output,
                                   const ct_timemory_measurement *measurement)
{
    /* timemory's serializer expects a version in the first object of each kind. */
    const char *version = output->has_written_measurement ? "" : "\"cereal_class_version\":0,";
    output->has_written_measurement = true;
    ct_writer *out = output->out;
    ct_write_text(out, "\"entry\":{");
    ct_write_text(out, version);
    ct_write_text(out, "\"laps\":");
    ct_write_u64(out, measurement->laps);
    write_values(output, ",\"value\":", measurement, RAW);
    write_values(output, ",\"accum\":", measurement, RAW);
    write_values(output, ",\"repr_data\":", measurement, TOTAL);
    if (output->content.value_count > 1) {
        write_display(output, measurement);
    } else {
        write_values(output, ",\"repr_display\":", measurement, TOTAL);
    }
    ct_write_text(out, "},\"stats\":{");
    ct_write_text(out, version);
    write_values(output, "\"sum\":", measurement, SUM);
    ct_write_text(out, ",\"count\":");
    ct_write_u64(out, measurement->sample_count);
    write_values(output, ",\"min\":", measurement, MIN);
    write_values(output, ",\"max\":", measurement, MAX);
    write_values(output, ",\"sqr\":", measurement, SQUARES);
    write_values(output, ",\"mean\":", measurement, MEAN);
    write_values(output, ",\"stddev\":", measurement, DEVIATION);
    ct_write_char(out, '}');
}
