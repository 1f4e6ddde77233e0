
#include "core/format/varint.h"
#include "core/store/packed/layout.h"
#include "core/store/packed/writing.h"

/* Every block has these fields. They take the values of rare ones, and join no other. */
enum {
    ALL_TIMES,
    CORE_MISCELLANY,
    MISCELLANY_APART,
    FIRST_OPTIONAL_FIELD
};

enum {
    /* Fewer values than this do not repay a column's entry and its Huffman table. */
    LEAST_COLUMN_VALUES = 100,

    TYPE_BITS = 8
};

#define ANY_NAME UINT64_MAX
#define ROLE_OF_TIMES UINT64_MAX

/* An arg takes at least 6 bytes, and a record has no more values for its size. */
_Static_assert(CT_PACKED_BLOCK_SIZE / 6 / LEAST_COLUMN_VALUES + 2 * CT_FIXED_COLUMN_COUNT <=
                   CT_MOST_COLUMNS,
               "a block could need more columns than the format allows");

typedef struct field_facts {
    uint32_t wider; /* the field that it may join, which was added before it */
    uint32_t column;
    uint32_t count;
    bool is_times;
    bool has_column;
    bool is_apart;
    uint64_t last;
    uint32_t cost_alone;
    uint32_t cost_joined;
} field_facts;

void ct_fields_init(ct_fields *fields, ct_heap *heap)
{
    *fields = (ct_fields){.fields.heap = heap, .by_role.heap = heap};
}

void ct_fields_free(ct_fields *fields)
{
    ct_buffer_free(&fields->fields);
    ct_map_free(&fields->by_role);
}

static size_t field_count(const ct_fields *fields)
{
    return fields->fields.size / sizeof(field_facts);
}

static field_facts *field_at(const ct_fields *fields, size_t field)
{
    field_facts *all = ct_buffer_items(&fields->fields);
    return &all[field];
}

static void add_field(ct_fields *fields, field_facts facts)
{
    fields->was_refused |= !ct_buffer_append(&fields->fields, &facts, sizeof facts);
}

void ct_fields_reset(ct_fields *fields, const uint8_t *roles)
{
    fields->roles = roles;
    fields->fields.size = 0;
    ct_map_clear(&fields->by_role);
    add_field(fields, (field_facts){.is_times = true, .has_column = true});
    add_field(fields, (field_facts){.has_column = true});
    add_field(fields, (field_facts){.has_column = true, .is_apart = true});
}

static uint32_t find_or_add(ct_fields *fields, uint64_t name, uint64_t role, field_facts facts)
{
    size_t field = ct_map_get(&fields->by_role, name, role);
    if (field == CT_MAP_ABSENT) {
        field = field_count(fields);
        add_field(fields, facts);
        fields->was_refused |= !ct_map_put(&fields->by_role, name, role, field);
    }
    return (uint32_t)field;
}

uint32_t ct_time_field(ct_fields *fields, uint32_t name)
{
    return find_or_add(fields, name, ROLE_OF_TIMES, (field_facts){ALL_TIMES, .is_times = true});
}

uint32_t ct_arg_field(ct_fields *fields, uint32_t name, ct_raw_arg arg)
{
    uint64_t role = (uint64_t)arg.key << TYPE_BITS | arg.type;
    bool is_apart = fields->roles[arg.key] == CT_ROLE_NONE;
    field_facts facts = {is_apart ? MISCELLANY_APART : CORE_MISCELLANY, .is_apart = is_apart};
    facts.wider = find_or_add(fields, ANY_NAME, role, facts);
    return find_or_add(fields, name, role, facts);
}

void ct_count_values(ct_fields *fields, uint32_t field, uint32_t count)
{
    field_at(fields, field)->count += count;
}

/* Roughly what a value costs that differs by this much from the one before. */
static uint32_t cost_of(uint64_t difference)
{
    return difference == 0 ? 0 : (uint32_t)ct_varint_size(ct_zigzag(difference));
}

void ct_sample_value(ct_fields *fields, uint32_t field, uint64_t value)
{
    field_facts *named = field_at(fields, field);
    field_facts *wider = field_at(fields, named->wider);
    named->cost_alone += cost_of(value - named->last);
    named->cost_joined += cost_of(value - wider->last);
    named->last = value;
    wider->last = value;
}

static size_t width_of(const field_facts *field)
{
    return field->is_times ? CT_SHAPE_COLUMN_COUNT : 1;
}

/* Returns the number of values in all. */
static size_t join_fields(const ct_fields *fields)
{
    size_t value_count = 0;
    for (size_t i = field_count(fields); i-- > 0;) {
        field_facts *field = field_at(fields, i);
        field->has_column |=
            field->count >= LEAST_COLUMN_VALUES && field->cost_alone <= field->cost_joined;
        if (field->has_column) {
            value_count += width_of(field) * field->count;
        } else {
            field_at(fields, field->wider)->count += field->count;
        }
    }
    return value_count;
}

static bool add_column(ct_columns *columns, ct_column_values column)
{
    return ct_buffer_append(&columns->columns, &column, sizeof column);
}

bool ct_make_columns(ct_fields *fields, ct_columns *columns)
{
    columns->columns.size = 0;
    if (fields->was_refused ||
        !ct_buffer_reserve(&columns->values, join_fields(fields) * sizeof(uint64_t))) {
        return false;
    }
    uint64_t *room = ct_buffer_items(&columns->values);
    bool fits = true;
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT && fits; i++) {
        fits = add_column(columns, (ct_column_values){room, room, false});
    }
    for (size_t i = 0; i < field_count(fields) && fits; i++) {
        field_facts *field = field_at(fields, i);
        if (!field->has_column) {
            field->column = field_at(fields, field->wider)->column;
            continue;
        }
        field->column = (uint32_t)(columns->columns.size / sizeof(ct_column_values));
        for (size_t added = 0; added < width_of(field) && fits; added++) {
            fits = add_column(columns, (ct_column_values){room, room, field->is_apart});
            room += field->count;
        }
    }
    return fits;
}

uint32_t ct_field_column(const ct_fields *fields, uint32_t field)
{
    return field_at(fields, field)->column;
}
