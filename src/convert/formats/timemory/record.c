/* Recording a component's rows as a profile, with one section for each list. */
#include "convert/formats/timemory/document.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/record/calls.h"
#include "query/aggregate/metrics.h"

#include <math.h>

enum {
    FRACTION_PLACES = 6
};

#define NO_ROW SIZE_MAX

/* Where a row stands among its list's. */
typedef struct place {
    size_t first_child;
    size_t next_sibling;
    uint64_t next_start; /* of its children */
} place;

typedef struct scribe {
    const ct_importer *importer;
    const ct_timemory_document *document;
    const ct_timemory_component *component;
    size_t weight;
    double factor;     /* stored numbers in one display unit */
    bool needs_series; /* durations alone cannot hold the values */
    ct_recorder *recorder;
    ct_buffer places;
    ct_incidents weightless;
    ct_incidents undercounted;
} scribe;

/* ---- The measure ----------------------------------------------------------------------------- */

typedef struct survey {
    double largest;
    bool has_fraction;
    bool has_weightless; /* a number that is negative or not finite */
} survey;

static bool can_weigh(double number)
{
    return number >= 0 && isfinite(number);
}

static void survey_number(survey *seen, double number)
{
    if (can_weigh(number)) {
        seen->largest = fmax(seen->largest, number);
        seen->has_fraction |= number != floor(number);
    } else {
        seen->has_weightless = true;
    }
}

static survey survey_rows(const scribe *work)
{
    survey seen = {0};
    ct_timemory_run rows = work->component->rows;
    for (size_t i = 0; i < rows.count; i++) {
        const ct_timemory_row *row = ct_timemory_row_at(work->document, rows.first + i);
        if (work->weight >= row->values.count) {
            continue;
        }
        const ct_timemory_figures *figures =
            ct_timemory_figures_of(work->document, row, work->weight);
        survey_number(&seen, figures->total);
        if (row->sample_count > 0) {
            survey_number(&seen, figures->min);
            survey_number(&seen, figures->max);
        }
    }
    return seen;
}

/* The file's "unit_value" has meant different things, so the unit's name decides. */
static ct_status set_measure(scribe *work)
{
    ct_metadata facts = ct_timemory_facts(work->document, work->component);
    ct_string shown = ct_timemory_text(facts, CT_KEY_TABLE_UNIT, work->weight, ct_str(""));
    const ct_timemory_unit *unit = ct_timemory_find_unit(shown);
    survey seen = survey_rows(work);
    ct_measure measure = {.is_profile = true, .unit = shown.size > 0 ? shown : ct_str("count")};
    work->factor = 1;
    if (unit) {
        measure.unit = ct_str(unit->base);
        work->factor = unit->size;
        ct_builder_add_metadata(work->importer->builder, CT_KEY_TABLE_UNIT_SIZE,
                                ct_double_value(unit->size));
    }
    bool has_decimals = !unit && seen.has_fraction;
    while (has_decimals && measure.scale < FRACTION_PLACES && seen.largest * work->factor < 1e15) {
        measure.scale++;
        work->factor *= 10;
    }
    work->needs_series = work->component->value_count > 1 || seen.has_weightless || has_decimals;
    ct_builder_set_measure(work->importer->builder, &measure);
    if (seen.largest * work->factor > 0x1p64) {
        return ct_fail(work->importer->error, CT_ERR_LIMIT, 0,
                       "a value passes a profile's 64 bits");
    }
    return CT_OK;
}

static uint64_t stored(const scribe *work, double shown)
{
    double number = can_weigh(shown) ? round(shown * work->factor) : 0;
    return number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
}

/* The raw total is exact, but some components count it in a unit of their own. */
static uint64_t duration_of(const scribe *work, const ct_timemory_row *row)
{
    if (work->weight >= row->values.count) {
        return 0;
    }
    const ct_timemory_figures *figures = ct_timemory_figures_of(work->document, row, work->weight);
    uint64_t estimate = stored(work, figures->total);
    double raw = (double)figures->raw;
    return fabs(raw - (double)estimate) <= raw * 1e-6 ? figures->raw : estimate;
}

/* ---- Args ------------------------------------------------------------------------------------ */

/* Reals are cut off after 16 places, which costs the squares far more than the deviation. */
static double variance_of(const ct_timemory_figures *figures, uint64_t samples)
{
    if (!isnan(figures->deviation)) {
        return figures->deviation * figures->deviation;
    }
    double count = (double)samples;
    return samples < 2 ? 0
                       : fabs(figures->squares - figures->sum * figures->sum / count) / (count - 1);
}

static ct_metric series_of(const scribe *work, const ct_timemory_row *row, size_t index)
{
    const ct_timemory_figures *figures = ct_timemory_figures_of(work->document, row, index);
    ct_metric series = {
        .total = figures->total,
        .min = figures->min,
        .max = figures->max,
        .variance = variance_of(figures, row->sample_count),
        .is_present = true,
    };
    series.has_statistics = row->sample_count > 0 && !isnan(series.min) && !isnan(series.max) &&
                            !isnan(series.variance);
    return series;
}

static void add_values(scribe *work, const ct_timemory_row *row)
{
    for (size_t i = 0; i < row->values.count; i++) {
        ct_metric series = series_of(work, row, i);
        if (i == work->weight && !can_weigh(series.total)) {
            ct_note_incident(&work->weightless, row->line, row->offset);
        } else if (i == work->weight && series.has_statistics && can_weigh(series.min) &&
                   can_weigh(series.max)) {
            ct_add_named_arg(work->recorder, CT_ARG_MIN, ct_u64_value(stored(work, series.min)));
            ct_add_named_arg(work->recorder, CT_ARG_MAX, ct_u64_value(stored(work, series.max)));
            ct_add_named_arg(work->recorder, CT_ARG_VARIANCE,
                             ct_double_value(series.variance * work->factor * work->factor));
        }
        if (work->needs_series) {
            ct_record_metric(work->recorder, i, &series);
        }
    }
}

/* Where the tree layout fuses threads, it adds up everything but their laps. */
static void add_args(scribe *work, const ct_timemory_row *row)
{
    bool has_better_count = !work->component->is_flat && row->sample_count > 0;
    uint64_t count = has_better_count ? row->sample_count : row->laps;
    ct_add_named_arg(work->recorder, CT_ARG_COUNT, ct_u64_value(count));
    add_values(work, row);
    if (row->has_thread) {
        ct_add_named_arg(work->recorder, CT_ARG_THREAD, ct_u64_value(row->thread));
    }
    if (row->threads.size > 0) {
        ct_add_named_arg(work->recorder, CT_ARG_TIMEMORY_THREADS, ct_string_value(row->threads));
    }
    if (row->threads.size > 0 && !has_better_count) {
        ct_note_incident(&work->undercounted, row->line, row->offset);
    }
    if (count != row->laps) {
        ct_add_named_arg(work->recorder, CT_ARG_TIMEMORY_LAPS, ct_u64_value(row->laps));
    }
    if (row->has_hash) {
        ct_add_named_arg(work->recorder, CT_ARG_HASH, ct_u64_value(row->hash));
    }
}

/* ---- Lists ----------------------------------------------------------------------------------- */

/* The place after the rows' is that of the roots' parent. */
static place *place_of(const scribe *work, const ct_timemory_list *list, size_t row)
{
    place *places = ct_buffer_items(&work->places);
    return &places[row == CT_NO_PARENT ? list->rows.count : row - list->rows.first];
}

static bool find_places(scribe *work, const ct_timemory_list *list)
{
    work->places.size = 0;
    place *places = ct_buffer_push(&work->places, (list->rows.count + 1) * sizeof *places);
    if (!places) {
        return false;
    }
    for (size_t i = 0; i <= list->rows.count; i++) {
        places[i] = (place){NO_ROW, NO_ROW, 0};
    }
    for (size_t i = list->rows.first + list->rows.count; i-- > list->rows.first;) {
        const ct_timemory_row *row = ct_timemory_row_at(work->document, i);
        if (!row->is_placeholder) {
            place *parent = place_of(work, list, row->parent);
            place_of(work, list, i)->next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
    return true;
}

static void open_row(scribe *work, const ct_timemory_list *list, size_t index)
{
    const ct_timemory_row *row = ct_timemory_row_at(work->document, index);
    place *parent = place_of(work, list, row->parent);
    uint64_t start = parent->next_start;
    parent->next_start = ct_saturating_add(start, duration_of(work, row));
    place_of(work, list, index)->next_start = start;
    ct_open_call(work->recorder, ct_intern(work->recorder, row->name), 0, start);
    add_args(work, row);
}

static void record_rows(scribe *work, const ct_timemory_list *list)
{
    size_t innermost = CT_NO_PARENT;
    size_t next = place_of(work, list, innermost)->first_child;
    while (next != NO_ROW || innermost != CT_NO_PARENT) {
        if (next != NO_ROW) {
            open_row(work, list, next);
            innermost = next;
            next = place_of(work, list, innermost)->first_child;
        } else {
            const ct_timemory_row *row = ct_timemory_row_at(work->document, innermost);
            ct_close_call(work->recorder, duration_of(work, row));
            next = place_of(work, list, innermost)->next_sibling;
            innermost = row->parent;
        }
    }
}

static void describe_list(ct_recorder *recorder, const ct_timemory_list *list)
{
    if (list->is_one_of_many_ranks) {
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(list->rank));
    }
    if (list->rank_tag.size > 0) {
        ct_recorder_add_metadata(recorder, CT_KEY_TABLE_RANK, ct_string_value(list->rank_tag));
    }
    if (list->has_pid) {
        ct_recorder_add_metadata(recorder, CT_KEY_TIMEMORY_PID, ct_u64_value(list->pid));
    }
}

/* Ranks on different hosts may share a pid, so a list's position stands for it. */
static ct_status record_list(scribe *work, size_t position)
{
    const ct_importer *importer = work->importer;
    const ct_timemory_list *list =
        ct_timemory_list_at(work->document, work->component->lists.first + position);
    if (list->rows.count == 0) {
        return CT_OK;
    }
    if (!find_places(work, list)) {
        return ct_importer_fail_memory(importer);
    }
    ct_thread_key key = {.pid = (uint32_t)position};
    work->recorder = ct_builder_recorder(importer->builder, key);
    describe_list(work->recorder, list);
    record_rows(work, list);
    return ct_builder_status(importer->builder, importer->error);
}

ct_status ct_timemory_record(const ct_importer *importer, const ct_timemory_document *document,
                             const ct_timemory_component *component, size_t weight)
{
    scribe work = {
        .importer = importer,
        .document = document,
        .component = component,
        .weight = weight,
        .places.heap = importer->heap,
    };
    ct_status status = set_measure(&work);
    for (size_t i = 0; i < component->lists.count && status == CT_OK; i++) {
        status = record_list(&work, i);
    }
    ct_buffer_free(&work.places);
    ct_importer_mention(importer, &work.weightless, "gave no weight to",
                        "row that is negative or not finite",
                        "rows that are negative or not finite");
    ct_importer_mention(importer, &work.undercounted,
                        "only the flat file has the calls of all threads for", "node", "nodes");
    return status;
}
