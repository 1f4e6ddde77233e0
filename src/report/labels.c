#include "report/labels.h"

#include "core/base/units.h"
#include "core/format/keys.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const char *ct_name_title(const ct_report_options *options)
{
    if (options->by_arg) {
        return options->by_arg;
    }
    return options->by_category ? "Category" : "Name";
}

ct_string ct_shown_name(const ct_aggregator *aggregator, uint32_t row)
{
    ct_string name = ct_aggregator_name(aggregator, row);
    if (name.size > 0) {
        return name;
    }
    bool is_of_names = !aggregator->options.names_by_category && !aggregator->options.naming_arg;
    return ct_str(is_of_names ? "(no name)" : "(none)");
}

const char *ct_weight_noun(const ct_measure *measure)
{
    int exponent = 0;
    return ct_unit_exponent(measure->unit, &exponent) ? "time" : "weight";
}

/* The decimal places of a second that a stored number counts; of the unit, if that is no time. */
static unsigned places_of(const ct_measure *measure)
{
    int exponent = 0;
    return measure->scale + (ct_unit_exponent(measure->unit, &exponent) ? (unsigned)-exponent : 0);
}

ct_sum ct_interval_start(const ct_aggregator *aggregator, uint64_t interval)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    return ct_sum_add(ct_sum_product(interval, timeline->width), ct_sum_of(timeline->skipped));
}

ct_number_text ct_interval_start_text(const ct_aggregator *aggregator, uint64_t interval)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    double start = ct_sum_to_double(ct_interval_start(aggregator, interval));
    unsigned places = places_of(&aggregator->measure);

    /* The usual two decimal places serve unless the intervals are short for their distance. */
    uint64_t last = timeline->covered.end - (timeline->first_start - timeline->skipped);
    double unit = 1;
    for (unsigned i = 0; i + 3 <= places && 1000 * unit <= (double)last; i += 3) {
        unit *= 1000;
    }
    if ((double)timeline->width >= unit / 100 ||
        !ct_unit_exponent(aggregator->measure.unit, &(int){0})) {
        return ct_quantity_text(start, &aggregator->measure);
    }
    unsigned digits = places;
    for (uint64_t rest = timeline->width; rest >= 10 && digits > 0; rest /= 10) {
        digits--;
    }
    ct_number_text text = ct_fixed_text(ct_unscaled(start, places), (int)ct_size_min(digits, 17));
    memcpy(text.text + strlen(text.text), " s", sizeof " s");
    return text;
}

double ct_rate_of(const ct_aggregator *aggregator, uint64_t interval, double sum)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    uint64_t start = ct_saturating_add(timeline->first_start, interval * timeline->width);
    uint64_t end = ct_u64_min(ct_saturating_add(start, timeline->width), timeline->covered.end);
    start = ct_u64_max(start, timeline->covered.start);
    return start < end ? sum * pow(10, places_of(&aggregator->measure)) / (double)(end - start)
                       : NAN;
}

const char *ct_rate_suffix(const ct_aggregator *aggregator)
{
    int exponent = 0;
    return ct_unit_exponent(aggregator->measure.unit, &exponent) ? "/s" : "/unit";
}

ct_string ct_join_text(ct_aggregator *aggregator, const ct_string *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += parts[i].size;
    }
    uint8_t *text = ct_aggregator_array(aggregator, size + 1, 1);
    uint8_t *end = text;
    for (size_t i = 0; text && i < count; i++) {
        end = ct_put_bytes(end, parts[i].data, parts[i].size);
    }
    return (ct_string){(const char *)text, text ? size : 0};
}

/* Fills two parts of a text, if the thread has such a name. */
static void find_name(const ct_thread *thread, const char *key, const char *label, ct_string *parts)
{
    if (ct_find_text_entry(thread->metadata, key, &parts[1])) {
        parts[0] = ct_str(label);
    }
}

/* `lead` names its rank or its bin, and may be empty. */
static ct_string describe(ct_aggregator *aggregator, const char *lead, const ct_member *member,
                          ct_grouping by)
{
    const ct_thread *thread = member->thread;
    char pid[24];
    char tid[24];
    snprintf(pid, sizeof pid, "%s %" PRIu32, *lead ? ", pid" : "process", thread->key.pid);
    snprintf(tid, sizeof tid, ", tid %" PRIu32, thread->key.tid);
    ct_string parts[11] = {ct_str(lead), ct_str(pid), [8] = ct_str(tid)};
    find_name(thread, CT_KEY_PROCESS_NAME, " ", &parts[2]);
    find_name(thread, CT_KEY_HOST_NAME, " on ", &parts[4]);
    if (member->input && !member->has_given_rank) {
        parts[6] = ct_str(" in ");
        parts[7] = ct_str(member->input);
    }
    find_name(thread, CT_KEY_THREAD_NAME, " ", &parts[9]);
    return ct_join_text(aggregator, parts, by == CT_BY_THREAD ? CT_COUNT_OF(parts) : 8);
}

ct_string ct_describe_member(ct_aggregator *aggregator, const ct_member *member, ct_grouping by)
{
    char lead[32] = "";
    if (member->has_given_rank) {
        snprintf(lead, sizeof lead, "rank %" PRIu64, member->rank);
    }
    bool is_enough = by == CT_BY_ALL && member->has_given_rank;
    return is_enough ? ct_arena_copy(&aggregator->arena, ct_str(lead))
                     : describe(aggregator, lead, member, by);
}

static ct_string make_label(ct_aggregator *aggregator, const ct_group *group)
{
    ct_grouping by = aggregator->options.calls.by;
    if (!group->has_bin) {
        bool is_rest = by == CT_BY_ALL && group->rank_count == 0;
        return is_rest ? ct_str("no rank") : ct_describe_member(aggregator, group->members, by);
    }
    char lead[64];
    snprintf(lead, sizeof lead, "%s %" PRIu64 ":%" PRIu64,
             group->members->has_given_rank ? "ranks" : "processes", group->first_rank,
             group->last_rank);
    return by == CT_BY_ALL ? ct_arena_copy(&aggregator->arena, ct_str(lead))
                           : describe(aggregator, lead, group->members, by);
}

ct_string ct_describe_group(ct_aggregator *aggregator, uint32_t row)
{
    ct_group *group = &aggregator->groups[ct_aggregator_at(aggregator, row)->group];
    if (!group->label.data) {
        group->label = make_label(aggregator, group);
    }
    return group->label;
}

void ct_name_ranks(ct_aggregator *aggregator, ct_error *error)
{
    for (uint32_t i = 0; aggregator->options.splits_by_rank && i < ct_aggregator_size(aggregator);
         i++) {
        ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        if (row->depth != 1) {
            row->name = row->depth > 1 ? ct_aggregator_at(aggregator, row->parent)->name : 0;
            continue;
        }
        const ct_member *member = &aggregator->ranks.members[row->thread];
        ct_number_text number = ct_decimal_text(ct_sum_of(member->rank), 0);
        ct_string name = member->has_given_rank
                             ? ct_str(number.text)
                             : ct_describe_member(aggregator, member, CT_BY_PROCESS);
        if (!name.data) {
            ct_heap_fail(&aggregator->heap, error);
        }
        row->name = ct_aggregator_intern(aggregator, name, error);
        row->thread = CT_NO_THREAD;
    }
}

ct_sum ct_weight_of_real(double real)
{
    const uint64_t sign = UINT64_C(1) << 63;
    ct_value value = ct_double_value(real);
    uint64_t bits = ct_value_bits(&value);
    return ct_sum_of(bits & sign ? ~bits : bits | sign);
}
