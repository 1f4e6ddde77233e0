/* The description of a timemory component (a metric, such as the wall clock): its name, its units,
 * and the counts of threads and processes. In a file it comes before the rows:
 *
 *     {"timemory": {"wall": {"properties": {"id": "wall_clock", ...}, "type": "wall",
 *                            "unit_repr": "sec", "process_count": 4, ...
 *
 * On the way in, the description becomes the tree's metadata. On the way out it is made from that
 * metadata again, with defaults for a tree that came from elsewhere.
 *
 * *Metadata* is a list of keys and values, in which a key may repeat. A component may measure
 * several *values* at once, such as bytes read and bytes written, and then has a name and a unit
 * for each. A *member* is a key and its value in a JSON object. timemory.h describes the public
 * functions. */
#include "convert/formats/timemory/timemory.h"
#include "core/base/units.h"
#include "text/escape.h"

#include <inttypes.h>

enum {
    PERCENT_PRECISION = 1, /* the decimal places of a percentage in timemory's table */
    PERCENT_WIDTH = 6      /* and its width in characters */
};

/* timemory's name for a unit, the unit in which a tree stores such values, and the factor between.
 */
static const ct_timemory_unit units[] = {
    {"psec", "ps", 1},        {"nsec", "ns", 1},        {"usec", "ns", 1e3},
    {"msec", "ns", 1e6},      {"csec", "ns", 1e7},      {"dsec", "ns", 1e8},
    {"sec", "ns", 1e9},       {"min", "ns", 60e9},      {"hr", "ns", 3600e9},
    {"B", "bytes", 1},        {"KB", "bytes", 1e3},     {"MB", "bytes", 1e6},
    {"GB", "bytes", 1e9},     {"TB", "bytes", 1e12},    {"KiB", "bytes", 0x1p10},
    {"MiB", "bytes", 0x1p20}, {"GiB", "bytes", 0x1p30}, {"TiB", "bytes", 0x1p40},
};

const ct_timemory_unit *ct_timemory_find_unit(ct_string name)
{
    for (size_t i = 0; i < CT_COUNT_OF(units); i++) {
        if (ct_string_is(name, units[i].name)) {
            return &units[i];
        }
    }
    return NULL;
}

/* A component with several values has an entry for each under one key. This gives the entry at
 * `index`, or the last if there are fewer, or `otherwise` if there is none. */
static ct_value entry_at(ct_metadata metadata, const char *key, size_t index, ct_value otherwise)
{
    for (size_t i = 0, seen = 0; i < metadata.count && seen <= index; i++) {
        if (ct_string_is(metadata.entries[i].key, key)) {
            otherwise = metadata.entries[i].value;
            seen++;
        }
    }
    return otherwise;
}

ct_string ct_timemory_text(ct_metadata metadata, const char *key, size_t index, ct_string otherwise)
{
    ct_value entry = entry_at(metadata, key, index, ct_string_value(otherwise));
    return entry.type == CT_STRING ? entry.as.string : otherwise;
}

/* ---- Into a tree's metadata ------------------------------------------------------------------ */

static void add_text(ct_builder *builder, const char *key, ct_string text)
{
    ct_builder_add_metadata(builder, key, ct_string_value(text));
}

/* The CT_KEY_TABLE_ entries are read by report/timemory_table.c, which prints a profile as
 * timemory's own text table. They also carry two habits of that table which the JSON does not
 * state: the component current_peak_rss has no SUM column, and a percentage has one decimal place.
 */
void ct_timemory_describe(ct_builder *builder, const ct_timemory_component *component)
{
    ct_metadata parsed = ct_timemory_metadata(component);
    ct_string key = component->key;
    ct_string none = ct_str("");
    add_text(builder, CT_KEY_TABLE_DESCRIPTION,
             component->value_count > 1
                 ? key
                 : ct_timemory_text(parsed, CT_KEY_TIMEMORY_DESCRIPTION, 0, key));
    for (size_t i = 0; i < component->value_count; i++) {
        add_text(builder, CT_KEY_TABLE_METRIC,
                 ct_timemory_text(parsed, CT_KEY_TABLE_METRIC, i, key));
        add_text(builder, CT_KEY_TABLE_UNIT, ct_timemory_text(parsed, CT_KEY_TABLE_UNIT, i, none));
    }
    if (ct_string_is(ct_timemory_text(parsed, CT_KEY_TIMEMORY_ID, 0, key), "current_peak_rss")) {
        add_text(builder, CT_KEY_TABLE_OMIT, ct_str("SUM"));
    }
    if (ct_string_is(ct_timemory_text(parsed, CT_KEY_TABLE_UNIT, 0, none), "%")) {
        ct_builder_add_metadata(builder, CT_KEY_TABLE_PRECISION, ct_u64_value(PERCENT_PRECISION));
        ct_builder_add_metadata(builder, CT_KEY_TABLE_WIDTH, ct_u64_value(PERCENT_WIDTH));
    }
    /* The flat layout has the table's rows already. This entry tells the writers to keep those rows
     * as they are, and not to add them up again. */
    if (component->is_flat) {
        ct_builder_add_metadata(builder, CT_KEY_TABLE_READY, ct_bool_value(true));
    }
    add_text(builder, CT_KEY_TIMEMORY_COMPONENT, key);
    /* The rest of the description is copied. The names and units were added above. */
    for (size_t i = 0; i < parsed.count; i++) {
        ct_arg entry = parsed.entries[i];
        if (!ct_string_is(entry.key, CT_KEY_TABLE_METRIC) &&
            !ct_string_is(entry.key, CT_KEY_TABLE_UNIT)) {
            ct_builder_add_entry(builder, entry);
        }
    }
}

/* ---- Into a file ----------------------------------------------------------------------------- */

/* One value stands alone, a pair is an object, and more are an array. */
void ct_timemory_write_between(ct_writer *out, size_t index, size_t count)
{
    static const char *const pair[] = {"{\"first\":", ",\"second\":", "}"};
    if (count == 2) {
        ct_write_text(out, pair[index]);
    } else if (count > 2 && index == count) {
        ct_write_char(out, ']');
    } else if (count > 2) {
        ct_write_char(out, index == 0 ? '[' : ',');
    }
}

/* Writes ,"member":VALUE. The value is the one that the import kept in the metadata under `key`.
 * If there is none, or if its type differs from that of `otherwise`, `otherwise` is written. */
static void write_kept(ct_writer *out, const char *member, ct_metadata metadata, const char *key,
                       ct_value otherwise)
{
    ct_value kept = entry_at(metadata, key, 0, otherwise);
    ct_write_format(out, ",\"%s\":", member);
    ct_write_json_value(out, kept.type == otherwise.type ? &kept : &otherwise);
}

static void write_properties(ct_writer *out, ct_metadata metadata, ct_string name)
{
    ct_string enum_name = ct_string_is(name, "wall_clock") ? ct_str("WALL_CLOCK") : name;
    ct_write_text(out, "\"properties\":{\"cereal_class_version\":0");
    write_kept(out, "value", metadata, CT_KEY_TIMEMORY_ENUM_VALUE, ct_u64_value(0));
    write_kept(out, "enum", metadata, CT_KEY_TIMEMORY_ENUM, ct_string_value(enum_name));
    write_kept(out, "id", metadata, CT_KEY_TIMEMORY_ID, ct_string_value(name));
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

/* Writes a member with one text for each value. One text stands alone, and several are an array.
 * That holds for two as well, although two numbers would be an object. */
static void write_texts(ct_writer *out, const char *member, const ct_string *texts, size_t count)
{
    ct_write_format(out, ",\"%s\":%s", member, count > 1 ? "[" : "");
    for (size_t i = 0; i < count; i++) {
        ct_write_text(out, i > 0 ? "," : "");
        ct_write_json_string(out, texts[i].data ? texts[i] : ct_str(""));
    }
    ct_write_text(out, count > 1 ? "]" : "");
}

static void write_names_and_units(ct_writer *out, ct_metadata metadata,
                                  const ct_timemory_content *content)
{
    size_t count = content->value_count;
    ct_string descriptions[CT_MOST_METRICS];
    for (size_t i = 0; i < count; i++) {
        ct_string title =
            ct_timemory_text(metadata, CT_KEY_TABLE_DESCRIPTION, 0, content->metrics[i]);
        descriptions[i] = ct_timemory_text(metadata, CT_KEY_TIMEMORY_DESCRIPTION, i, title);
    }
    write_texts(out, "type", content->metrics, count);
    write_texts(out, "description", descriptions, count);
    ct_write_text(out, ",\"unit_value\":");
    for (size_t i = 0; i < count; i++) {
        const ct_timemory_unit *unit = ct_timemory_find_unit(content->units[i]);
        ct_value size = ct_u64_value(unit ? (uint64_t)unit->size : 1);
        size = entry_at(metadata, CT_KEY_TIMEMORY_UNIT_VALUE, i, size);
        ct_timemory_write_between(out, i, count);
        ct_write_json_value(out, &size);
    }
    ct_timemory_write_between(out, count, count);
    write_texts(out, "unit_repr", content->units, count);
}

/* The members stand in timemory's order, in which its own reader expects them. */
void ct_timemory_write_head(const ct_exporter *exporter, ct_metadata metadata,
                            const ct_timemory_content *content, uint64_t process_count)
{
    ct_writer *out = exporter->out;
    const ct_measure *measure = &exporter->measure;
    /* A trace of timed calls is what timemory calls the wall clock. ct_unit_exponent() serves only
     * to ask whether the unit is a time. */
    bool is_timed = !measure->is_profile && ct_unit_exponent(measure->unit, &(int){0});
    ct_string name = is_timed ? ct_str("wall_clock") : content->metrics[0];
    ct_find_text_entry(metadata, CT_KEY_TIMEMORY_COMPONENT, &name);
    ct_value one = ct_u64_value(1);

    ct_write_text(out, "{\"timemory\":{");
    ct_write_json_string(out, name);
    ct_write_text(out, ":{");
    write_properties(out, metadata, name);
    write_names_and_units(out, metadata, content);
    write_kept(out, "thread_scope_only", metadata, CT_KEY_TIMEMORY_THREAD_SCOPE,
               ct_bool_value(false));
    write_kept(out, "thread_count", metadata, CT_KEY_TABLE_THREAD_COUNT, one);
    write_kept(out, "mpi_size", metadata, CT_KEY_TIMEMORY_MPI_SIZE, ct_u64_value(process_count));
    write_kept(out, "upcxx_size", metadata, CT_KEY_TIMEMORY_UPCXX_SIZE, one);
    ct_write_format(out, ",\"process_count\":%" PRIu64 ",\"num_ranks\":%" PRIu64, process_count,
                    process_count);
    write_kept(out, "concurrency", metadata, CT_KEY_TABLE_THREAD_COUNT, one);
}
