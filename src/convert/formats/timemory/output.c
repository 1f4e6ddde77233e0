#include "convert/formats/timemory/output.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/view.h"
#include "query/aggregate/aggregate.h"
#include "text/escape.h"
#include "text/number.h"

enum {
    /* Readers take a list's position for its rank, so missing ranks get empty lists, up to here. */
    MOST_PADDED_RANKS = 1 << 17
};

/* ---- The rows -------------------------------------------------------------------------------- */

static void replace_profile(ct_timemory_output *output, ct_tree *profile)
{
    ct_tree_free(output->owned);
    output->owned = profile;
    output->profile = profile;
}

/* timemory's clocks count whole nanoseconds. */
static ct_status make_profile(ct_timemory_output *output, const ct_aggregate_options *grouping)
{
    ct_exporter *exporter = output->exporter;
    ct_tree *made = NULL;
    ct_status status = CT_OK;
    if (grouping) {
        status = ct_aggregate_source(exporter->source, grouping, &made, exporter->error);
        replace_profile(output, made);
    } else {
        status = ct_exporter_gather(exporter);
        output->profile = exporter->tree;
    }
    const ct_measure *measure = &exporter->measure;
    int exponent = 0;
    if (status == CT_OK && ct_unit_exponent(measure->unit, &exponent) &&
        (exponent != -9 || measure->scale != 0)) {
        ct_merge_options options = {
            .unit = "ns", .rounds = true, .warnings = exporter->options->warnings};
        status = ct_merge(&output->profile, 1, &options, &made, exporter->error);
        replace_profile(output, made);
    }
    return status;
}

static bool begin_rank(ct_timemory_output *output, const ct_thread *thread, size_t row)
{
    uint64_t given = 0;
    ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &given);
    ct_timemory_rank rank = {row, row, thread->key, 0};
    do {
        if (!ct_buffer_append(&output->ranks, &rank, sizeof rank)) {
            return false;
        }
    } while (ct_timemory_rank_count(output) <= given && given < MOST_PADDED_RANKS);
    return true;
}

static bool list_ranks(ct_timemory_output *output)
{
    bool lacks_count = false;
    ct_timemory_rank *rank = NULL;
    ct_row row;
    for (size_t i = 0; ct_row_at(output->rows, i, &row); i++) {
        ct_thread_key key = row.node.thread->key;
        if (!rank || key.pid != rank->key.pid || key.host != rank->key.host) {
            if (!begin_rank(output, row.node.thread, i)) {
                return false;
            }
            rank = ct_buffer_last(&output->ranks, sizeof *rank);
        }
        rank->end_row = i + 1;
        uint64_t count = 0;
        lacks_count = lacks_count || !ct_find_u64_arg(&row.node, CT_ARG_COUNT, &count);
    }
    if (lacks_count) {
        ct_warn(&output->exporter->options->warnings, CT_ERR_FORMAT, 0,
                "the profile does not count its calls, so its rows were given one lap each");
    }
    return true;
}

bool ct_timemory_has_row(const ct_thread *thread, const ct_call *call)
{
    return !(call->flags & ct_ignored_flags(false)) ||
           ct_call_is_aggregate(thread->tree, call, &(uint64_t){0});
}

static bool list_thread(void *context, const ct_thread *thread, const ct_call *call)
{
    ((bool *)context)[ct_thread_position(thread)] |= ct_timemory_has_row(thread, call);
    return true;
}

ct_status ct_timemory_rank_source(ct_timemory_output *output, ct_ranks *ranks)
{
    ct_exporter *exporter = output->exporter;
    *ranks = (ct_ranks){0};
    size_t size = exporter->tree->thread_count * sizeof(bool);
    bool *is_listed = ct_arena_allocate(&output->arena, size);
    ct_call_visitor lister = {.enter = list_thread, .context = is_listed};
    if (is_listed && memset(is_listed, 0, size) &&
        ct_exporter_walk_all(exporter, &lister) != CT_OK) {
        return exporter->error->status;
    }
    bool has_memory =
        is_listed && ct_rank_threads(exporter->tree, is_listed, &output->arena, ranks);
    return has_memory ? CT_OK : ct_heap_fail(exporter->heap, exporter->error);
}

/* Lists that were merged stand for more processes than there are lists. Those with rank tags must
 * be as many as the processes, or a reader takes the tags for threads. */
static ct_status count_processes(ct_timemory_output *output)
{
    ct_row first;
    if (ct_row_at(output->rows, 0, &first) &&
        ct_metadata_find(first.node.thread->metadata, CT_KEY_TABLE_RANK)) {
        output->process_count = ct_timemory_rank_count(output);
        return CT_OK;
    }
    const ct_tree *source = output->exporter->tree;
    ct_ranks ranks;
    ct_status status = ct_timemory_rank_source(output, &ranks);
    if (status != CT_OK) {
        return status;
    }
    uint64_t stated = 0;
    ct_find_u64_entry(source->metadata, CT_KEY_TIMEMORY_PROCESS_COUNT, &stated);
    uint64_t seen = ct_size_max(ranks.process_count, ct_timemory_rank_count(output));
    output->process_count = stated > seen ? stated : seen;
    return CT_OK;
}

ct_status ct_timemory_output_open(ct_timemory_output *output, ct_exporter *exporter,
                                  const ct_aggregate_options *grouping)
{
    ct_heap *heap = exporter->heap;
    *output = (ct_timemory_output){
        .exporter = exporter,
        .out = exporter->out,
        .ranks.heap = heap,
        .arena.heap = heap,
        .text.heap = heap,
    };
    ct_status status = make_profile(output, grouping);
    if (status == CT_OK) {
        status = ct_flatten(output->profile, &output->rows, exporter->error);
    }
    if (status != CT_OK) {
        return status;
    }
    output->scale = ct_tree_measure(output->profile).scale;
    bool has_memory =
        ct_timemory_content_init(&output->content, output->profile, output->rows, &output->arena) &&
        list_ranks(output);
    return has_memory ? count_processes(output) : ct_heap_fail(heap, exporter->error);
}

void ct_timemory_output_close(ct_timemory_output *output)
{
    ct_buffer_free(&output->text);
    ct_arena_free(&output->arena);
    ct_buffer_free(&output->ranks);
    ct_rows_free(output->rows);
    ct_tree_free(output->owned);
}

/* ---- The head -------------------------------------------------------------------------------- */

void ct_timemory_write_between(const ct_timemory_output *output, size_t index)
{
    static const char *const pair[] = {"{\"first\":", ",\"second\":", "}"};
    size_t count = output->content.value_count;
    if (count == 2) {
        ct_write_text(output->out, pair[index]);
    } else if (count > 2 && index == count) {
        ct_write_char(output->out, ']');
    } else if (count > 2) {
        ct_write_char(output->out, index == 0 ? '[' : ',');
    }
}

static void write_member(const ct_timemory_output *output, const char *member, ct_value value)
{
    ct_write_format(output->out, ",\"%s\":", member);
    ct_write_json_value(output->out, &value);
}

static void write_fact(const ct_timemory_output *output, const char *member, const char *key,
                       ct_value otherwise)
{
    const ct_value *kept = ct_metadata_find(output->profile->metadata, key);
    write_member(output, member, kept && kept->type == otherwise.type ? *kept : otherwise);
}

static void write_properties(const ct_timemory_output *output, ct_string name)
{
    ct_writer *out = output->out;
    ct_metadata metadata = output->profile->metadata;
    bool is_wall_clock = ct_string_is(name, "wall_clock");
    ct_write_text(out, "\"properties\":{\"cereal_class_version\":0");
    write_fact(output, "value", CT_KEY_TIMEMORY_ENUM_VALUE, ct_u64_value(0));
    write_fact(output, "enum", CT_KEY_TIMEMORY_ENUM,
               ct_string_value(is_wall_clock ? ct_str("WALL_CLOCK") : name));
    write_fact(output, "id", CT_KEY_TIMEMORY_ID, ct_string_value(name));
    ct_write_text(out, ",\"ids\":[");
    size_t written = 0;
    for (size_t i = 0; i < metadata.count; i++) {
        if (ct_string_is(metadata.entries[i].key, CT_KEY_TIMEMORY_IDS)) {
            ct_write_text(out, written++ > 0 ? "," : "");
            ct_write_json_value(out, &metadata.entries[i].value);
        }
    }
    if (written == 0) {
        ct_write_json_string(out, name);
    }
    ct_write_text(out, "]}");
}

/* Unlike numbers, the texts of a pair are an array. */
static void write_texts(const ct_timemory_output *output, const char *member,
                        const ct_string *texts)
{
    size_t count = output->content.value_count;
    ct_write_format(output->out, ",\"%s\":%s", member, count > 1 ? "[" : "");
    for (size_t i = 0; i < count; i++) {
        ct_write_text(output->out, i > 0 ? "," : "");
        ct_write_json_string(output->out, texts[i].data ? texts[i] : ct_str(""));
    }
    ct_write_text(output->out, count > 1 ? "]" : "");
}

static void write_descriptions(const ct_timemory_output *output)
{
    ct_metadata metadata = output->profile->metadata;
    ct_string texts[CT_MOST_METRICS];
    for (size_t i = 0; i < output->content.value_count; i++) {
        ct_string banner =
            ct_timemory_text(metadata, CT_KEY_TABLE_DESCRIPTION, 0, output->content.metrics[i]);
        texts[i] = ct_timemory_text(metadata, CT_KEY_TIMEMORY_DESCRIPTION, i, banner);
    }
    write_texts(output, "description", texts);
}

static void write_unit_values(const ct_timemory_output *output)
{
    size_t count = output->content.value_count;
    ct_write_text(output->out, ",\"unit_value\":");
    for (size_t i = 0; i < count; i++) {
        const ct_value *kept =
            ct_timemory_item(output->profile->metadata, CT_KEY_TIMEMORY_UNIT_VALUE, i);
        const ct_timemory_unit *unit = ct_timemory_find_unit(output->content.units[i]);
        ct_value size = ct_u64_value(unit ? (uint64_t)unit->size : 1);
        ct_timemory_write_between(output, i);
        ct_write_json_value(output->out, kept ? kept : &size);
    }
    ct_timemory_write_between(output, count);
}

static void write_counts(const ct_timemory_output *output)
{
    ct_value processes = ct_u64_value(output->process_count);
    ct_value one = ct_u64_value(1);
    write_fact(output, "thread_scope_only", CT_KEY_TIMEMORY_THREAD_SCOPE, ct_bool_value(false));
    write_fact(output, "thread_count", CT_KEY_TABLE_THREAD_COUNT, one);
    write_fact(output, "mpi_size", CT_KEY_TIMEMORY_MPI_SIZE, processes);
    write_fact(output, "upcxx_size", CT_KEY_TIMEMORY_UPCXX_SIZE, one);
    write_member(output, "process_count", processes);
    write_member(output, "num_ranks", processes);
    write_fact(output, "concurrency", CT_KEY_TABLE_THREAD_COUNT, one);
}

void ct_timemory_write_head(const ct_timemory_output *output, const char *member)
{
    const ct_measure *measure = &output->exporter->measure;
    int exponent = 0;
    bool is_timed = !measure->is_profile && ct_unit_exponent(measure->unit, &exponent);
    ct_string name = is_timed ? ct_str("wall_clock") : output->content.metrics[0];
    ct_find_text_entry(output->profile->metadata, CT_KEY_TIMEMORY_COMPONENT, &name);

    ct_write_text(output->out, "{\"timemory\":{");
    ct_write_json_string(output->out, name);
    ct_write_text(output->out, ":{");
    write_properties(output, name);
    write_texts(output, "type", output->content.metrics);
    write_descriptions(output);
    write_unit_values(output);
    write_texts(output, "unit_repr", output->content.units);
    write_counts(output);
    ct_write_format(output->out, ",\"%s\":[", member);
}
