/* Sorts the numbers of a raw block into columns, so that each column holds values that are alike
 * and deflate well. The format leaves all of these choices to the writer.
 *
 * Calls have one *shape* if they agree in name, category and the keys and types of their args. A
 * shape names a column for each number of its calls: three for the step and the times, and one for
 * each arg. To choose those columns, the numbers are put in *groups*, and a group that does not
 * deserve a column of its own joins a wider one:
 *
 *     the times of calls named "read"           -> all times
 *     the arg "offset" of calls named "read"    -> the arg "offset" -> all args
 *
 * A first pass over the calls finds their shapes, and so how many values each column will have. A
 * second pass puts the values in place.
 *
 * Terms:
 *   - A *raw block* is a block that has been filled but not yet compressed.
 *   - An *item* is one entry in a block's first column. It says what comes next in the plain
 *     file: a record, the start of a thread, a list, or some bytes, strings or ids.
 *   - A record's *step* says how it stands to the record before: as its caller, or as a leaf so
 *     many levels deeper. The two lowest steps mean that its links are stored instead.
 *   - A frame has two deflated *streams*. Columns of args that are not calltree's own (ct.*) lie
 *     *apart*, in the second, so that most reports need not inflate them. All else is in the
 *     *core* stream.
 *   - The *fixed* columns are those that every block has. A *slot* is one arg of a shape.
 *   - *Our* args are calltree's own (ct.*), and all others are *foreign*. */
#include "core/store/packed/writing.h"

#include "core/format/varint.h"

/* Every block has these groups. They take the values of rare ones, and join no other. */
enum {
    GROUP_OF_ALL_TIMES,
    GROUP_OF_OUR_ARGS,
    GROUP_OF_FOREIGN_ARGS
};

enum {
    /* Fewer values than this do not repay a column's entry and its Huffman table. */
    LEAST_COLUMN_VALUES = 100,

    /* The args of the first few of every so many calls show which groups should share a column. */
    ARG_SAMPLE_PERIOD = 2048,
    ARG_SAMPLE_SIZE = 256,

    CACHE_LINE_BYTES = 64
};

/* As the name or the key of a group: any name, or the times. */
#define ANY_GROUP_KEY UINT64_MAX

_Static_assert(CT_PACKED_BLOCK_SIZE / CT_NODE_LEAST_SIZE <= UINT16_MAX,
               "a shape's number must fit 16 bits");

/* An arg takes at least 6 bytes, and a record has no more values for its size. */
_Static_assert(CT_PACKED_BLOCK_SIZE / 6 / LEAST_COLUMN_VALUES + 2 * CT_FIXED_COLUMN_COUNT <=
                   CT_MOST_COLUMNS,
               "a block could need more columns than the format allows");

typedef struct ct_value_group {
    uint32_t wider; /* the group that it may join, which was added before it */
    uint32_t count; /* of its values */
    bool is_times;  /* it then takes three columns */
    bool is_apart;
    bool has_column;
    uint32_t column;

    /* From the sample: what its values cost as differences within it, and within the wider one. */
    uint64_t last_value;
    uint32_t cost_alone;
    uint32_t cost_joined;
} ct_value_group;

/* One arg of a shape. */
typedef struct ct_arg_slot {
    uint32_t key;
    uint8_t type;
    uint8_t size; /* in a record */
    uint32_t group;
    uint32_t column;
} ct_arg_slot;

typedef struct ct_call_shape {
    uint32_t name;
    uint32_t category;
    uint32_t first_slot;
    uint32_t arg_count;
    uint32_t call_count;
    uint32_t group; /* of its times */
    uint32_t column;
} ct_call_shape;

/* ---- Groups ---------------------------------------------------------------------------------- */

/* Sets `*number` to the group of this name and key, and adds `new_group` as that group if there is
 * none yet. False means that memory has run out. */
static bool find_value_group(ct_block_encoder *encoder, uint64_t name, uint64_t key,
                             ct_value_group new_group, uint32_t *number)
{
    size_t found = ct_map_get(&encoder->group_by_key, name, key);
    *number = (uint32_t)(found != CT_MAP_ABSENT ? found : encoder->groups.count);
    return found != CT_MAP_ABSENT ||
           (CT_APPEND(encoder->heap, &encoder->groups, new_group) &&
            ct_map_set(encoder->heap, &encoder->group_by_key, name, key, *number));
}

static bool find_arg_group(ct_block_encoder *encoder, uint32_t name, ct_arg_slot *slot)
{
    uint64_t key = (uint64_t)slot->key << 8 | slot->type;
    bool is_apart = encoder->key_kinds->data[slot->key] == CT_FOREIGN_KEY;
    ct_value_group group = {is_apart ? GROUP_OF_FOREIGN_ARGS : GROUP_OF_OUR_ARGS,
                            .is_apart = is_apart};
    /* The first call finds the group of this key under any name, and stores its number in
     * `group.wider`. The second thus makes that the wider group of this name's own. */
    return find_value_group(encoder, ANY_GROUP_KEY, key, group, &group.wider) &&
           find_value_group(encoder, name, key, group, &slot->group);
}

/* Roughly the bytes that a value costs if it differs by this much from the one before. */
static uint32_t cost_of_difference(uint64_t difference)
{
    return difference == 0 ? 0 : (uint32_t)ct_varint_size(ct_zigzag(difference));
}

/* Adds up what each arg would cost in a column for this name alone, and in one that all names
 * share. A file offset follows on from the call before, whatever its name, and so is cheaper in the
 * shared column. A size that depends on the name is cheaper alone. */
static void sample_call_args(ct_block_encoder *encoder, const ct_call_shape *shape,
                             ct_raw_args args)
{
    ct_raw_arg arg;
    for (size_t slot = shape->first_slot; ct_next_raw_arg(&args, &arg); slot++) {
        ct_value_group *group = &encoder->groups.items[encoder->slots.items[slot].group];
        ct_value_group *wider = &encoder->groups.items[group->wider];
        group->cost_alone += cost_of_difference(arg.bits - group->last_value);
        group->cost_joined += cost_of_difference(arg.bits - wider->last_value);
        group->last_value = arg.bits;
        wider->last_value = arg.bits;
    }
}

/* ---- The first pass: shapes ------------------------------------------------------------------ */

/* Returns the end of the call's args if it has the shape with this number, and else NULL. */
static inline const uint8_t *match_call_shape(const ct_block_encoder *encoder, size_t number,
                                              const ct_raw_call *call, const uint8_t *args)
{
    if (number >= encoder->shapes.count) {
        return NULL;
    }
    const ct_call_shape *shape = &encoder->shapes.items[number];
    if (shape->name != call->name || shape->category != call->category ||
        shape->arg_count != call->arg_count) {
        return NULL;
    }
    for (size_t i = 0; i < shape->arg_count; i++) {
        const ct_arg_slot *slot = &encoder->slots.items[shape->first_slot + i];
        if (ct_get_u32(args) != slot->key || args[CT_ARG_TYPE_AT] != slot->type) {
            return NULL;
        }
        args += slot->size;
    }
    return args;
}

static bool add_call_shape(ct_block_encoder *encoder, const ct_raw_call *call, ct_raw_args args)
{
    ct_call_shape shape = {call->name, call->category, (uint32_t)encoder->slots.count,
                           .arg_count = call->arg_count};
    ct_value_group times = {GROUP_OF_ALL_TIMES, .is_times = true};
    bool is_ok = find_value_group(encoder, call->name, ANY_GROUP_KEY, times, &shape.group);
    ct_raw_arg arg;
    for (const uint8_t *at = args.next; is_ok && ct_next_raw_arg(&args, &arg); at = args.next) {
        ct_arg_slot slot = {arg.key, (uint8_t)arg.type, .size = (uint8_t)(args.next - at)};
        is_ok = find_arg_group(encoder, call->name, &slot) &&
                CT_APPEND(encoder->heap, &encoder->slots, slot);
    }
    return is_ok && CT_APPEND(encoder->heap, &encoder->shapes, shape);
}

/* Sets `*number`, and returns the end of the call's args, or NULL if memory has run out. The hash
 * has no seed, since a collision shows in the file: as a shape that is listed twice. */
static const uint8_t *find_call_shape(ct_block_encoder *encoder, const ct_raw_call *call,
                                      ct_raw_args args, uint16_t *number)
{
    uint64_t names = (uint64_t)call->category << 32 | call->name;
    uint64_t hash = 1;
    ct_raw_args rest = args;
    for (ct_raw_arg arg; ct_next_raw_arg(&rest, &arg);) {
        hash = (hash ^ ((uint64_t)arg.key << 8 | arg.type)) * 0x9e3779b97f4a7c15;
    }
    size_t found = ct_map_get(&encoder->shape_by_hash, names, hash);
    bool is_known = match_call_shape(encoder, found, call, args.next) != NULL;
    *number = (uint16_t)(is_known ? found : encoder->shapes.count);
    is_known =
        is_known || (add_call_shape(encoder, call, args) &&
                     ct_map_set(encoder->heap, &encoder->shape_by_hash, names, hash, *number));
    return is_known ? rest.next : NULL;
}

/* Adds the number of each call's shape to its item. */
static bool find_call_shapes(ct_block_encoder *encoder, ct_raw_block *block)
{
    uint64_t *item = block->fixed[CT_COLUMN_ITEMS].items;
    const uint8_t *next_args = block->args.data ? block->args.data : ct_empty_args;
    const ct_raw_call *calls = block->calls.items;
    for (size_t i = 0, count = block->calls.count; i < count; i++) {
        const ct_raw_call *call = &calls[i];
        ct_raw_args args = {next_args, call->arg_count};

        /* Most calls have the shape of the last one with their name and count of args. */
        uint16_t *guess =
            &encoder->shape_guesses[(call->name + 257 * call->arg_count) % CT_SHAPE_GUESS_COUNT];
        next_args = match_call_shape(encoder, *guess, call, args.next);
        if (CT_UNLIKELY(!next_args) && !(next_args = find_call_shape(encoder, call, args, guess))) {
            return false;
        }
        ct_call_shape *shape = &encoder->shapes.items[*guess];
        shape->call_count++;
        if (call->arg_count > 0 && i % ARG_SAMPLE_PERIOD < ARG_SAMPLE_SIZE) {
            sample_call_args(encoder, shape, args);
        }
        /* Find this call's item, past any items that are no calls. */
        while (*item < CT_ITEM_FIRST_SHAPE) {
            item++;
        }
        *item++ += *guess;
    }
    return true;
}

/* ---- Choosing the columns -------------------------------------------------------------------- */

static size_t columns_of_group(const ct_value_group *group)
{
    return group->is_times ? CT_SHAPE_COLUMN_COUNT : 1;
}

/* Decides which groups get columns of their own. Returns the number of values in all. */
static size_t join_value_groups(ct_block_encoder *encoder)
{
    ct_value_group *groups = encoder->groups.items;
    for (size_t i = 0; i < encoder->shapes.count; i++) {
        const ct_call_shape *shape = &encoder->shapes.items[i];
        groups[shape->group].count += shape->call_count;
        for (size_t arg = 0; arg < shape->arg_count; arg++) {
            groups[encoder->slots.items[shape->first_slot + arg].group].count += shape->call_count;
        }
    }
    size_t value_count = 0;
    /* Go backwards, so that a wider group is judged after the groups that may join it. */
    for (size_t i = encoder->groups.count; i-- > 0;) {
        ct_value_group *group = &groups[i];
        group->has_column |=
            group->count >= LEAST_COLUMN_VALUES && group->cost_alone <= group->cost_joined;
        if (group->has_column) {
            value_count += columns_of_group(group) * group->count;
        } else {
            groups[group->wider].count += group->count;
        }
    }
    return value_count;
}

/* Lists the block's fixed columns, and then empty ones that have room for their groups' values. */
static bool add_block_columns(ct_block_encoder *encoder, ct_raw_block *block)
{
    size_t value_count = join_value_groups(encoder);
    ct_column_values *fixed = CT_EXTEND(encoder->heap, &encoder->columns, CT_FIXED_COLUMN_COUNT);
    bool is_ok = fixed && CT_RESERVE(encoder->heap, &encoder->values, value_count + 1);
    uint64_t *room = encoder->values.items;
    for (size_t i = 0; is_ok && i < CT_FIXED_COLUMN_COUNT; i++) {
        fixed[i].first = block->fixed[i].items ? block->fixed[i].items : room;
        fixed[i].end = fixed[i].first + block->fixed[i].count;
    }
    for (size_t i = 0; is_ok && i < encoder->groups.count; i++) {
        ct_value_group *group = &encoder->groups.items[i];
        group->column = group->has_column ? (uint32_t)encoder->columns.count
                                          : encoder->groups.items[group->wider].column;
        for (size_t added = 0; is_ok && group->has_column && added < columns_of_group(group);
             added++) {
            ct_column_values column = {room, room, .is_apart = group->is_apart && group->count > 0};
            is_ok = CT_APPEND(encoder->heap, &encoder->columns, column);
            room += group->count;
        }
    }
    return is_ok;
}

/* Gives a shape its columns, and appends it to the table of shapes. */
static bool write_call_shape(ct_block_encoder *encoder, ct_call_shape *shape, uint32_t last_name)
{
    ct_buffer *table = &encoder->shape_table;
    /* The name, the category and the count of args; the columns; and a key, a type and a column for
     * each arg. */
    size_t number_count = 3 + CT_SHAPE_COLUMN_COUNT + 3 * (size_t)shape->arg_count;
    if (!ct_buffer_reserve(table, number_count * CT_VARINT_MOST_SIZE)) {
        return false;
    }
    shape->column = encoder->groups.items[shape->group].column;
    uint8_t *at = table->data + table->size;
    at = ct_put_varint(at, ct_zigzag((uint64_t)shape->name - last_name));
    at = ct_put_varint(at, shape->category);
    for (size_t i = 0; i < CT_SHAPE_COLUMN_COUNT; i++) {
        at = ct_put_varint(at, shape->column + i);
    }
    at = ct_put_varint(at, shape->arg_count);
    for (size_t i = 0; i < shape->arg_count; i++) {
        ct_arg_slot *slot = &encoder->slots.items[shape->first_slot + i];
        slot->column = encoder->groups.items[slot->group].column;
        at = ct_put_varint(at, ct_zigzag((uint64_t)slot->key - (i > 0 ? slot[-1].key : 0)));
        at = ct_put_varint(at, slot->type);
        at = ct_put_varint(at, slot->column);
    }
    table->size = (size_t)(at - table->data);
    return true;
}

static bool write_shape_table(ct_block_encoder *encoder)
{
    ct_call_shape *shapes = encoder->shapes.items;
    bool is_ok = ct_buffer_append_varint(&encoder->shape_table, encoder->shapes.count);
    for (size_t i = 0; is_ok && i < encoder->shapes.count; i++) {
        is_ok = write_call_shape(encoder, &shapes[i], i > 0 ? shapes[i - 1].name : 0);
    }
    return is_ok;
}

/* ---- The second pass: values ----------------------------------------------------------------- */

/* A block has too many columns for the processor to see which memory comes next. */
static inline void append_column_value(ct_column_values *column, uint64_t value)
{
    ct_prefetch(column->end, 2 * CACHE_LINE_BYTES);
    *column->end++ = value;
}

static void fill_block_columns(ct_block_encoder *encoder, const ct_raw_block *block)
{
    ct_column_values *columns = encoder->columns.items;
    const ct_call_shape *shapes = encoder->shapes.items;
    const ct_raw_call *call = block->calls.items;
    const uint64_t *end = columns[CT_COLUMN_ITEMS].end;
    ct_raw_args args = {.next = block->args.data};
    for (const uint64_t *item = columns[CT_COLUMN_ITEMS].first; item < end; item++) {
        if (*item < CT_ITEM_FIRST_SHAPE) {
            continue;
        }
        const ct_call_shape *shape = &shapes[*item - CT_ITEM_FIRST_SHAPE];
        ct_column_values *times = &columns[shape->column];
        append_column_value(&times[CT_SHAPE_STEP], call->step);
        append_column_value(&times[CT_SHAPE_END], call->end);
        if (call->step >= CT_STEP_CALLER) { /* stored links include the start */
            append_column_value(&times[CT_SHAPE_START], call->start);
        }
        args.remaining = call++->arg_count;
        ct_raw_arg arg;
        for (size_t slot = shape->first_slot; ct_next_raw_arg(&args, &arg); slot++) {
            append_column_value(&columns[encoder->slots.items[slot].column], arg.bits);
        }
    }
}

bool ct_make_columns(ct_block_encoder *encoder, ct_raw_block *block)
{
    encoder->columns.count = 0;
    encoder->shape_table.size = 0;
    encoder->shapes.count = 0;
    encoder->slots.count = 0;
    encoder->groups.count = 0;
    ct_map_clear(&encoder->shape_by_hash);
    ct_map_clear(&encoder->group_by_key);
    /* No shape has the number 0xffff, so every first guess misses. */
    memset(encoder->shape_guesses, 0xff, sizeof encoder->shape_guesses);

    ct_value_group *widest = CT_EXTEND(encoder->heap, &encoder->groups, GROUP_OF_FOREIGN_ARGS + 1);
    if (!widest) {
        return false;
    }
    widest[GROUP_OF_ALL_TIMES] = (ct_value_group){.is_times = true, .has_column = true};
    widest[GROUP_OF_OUR_ARGS] = (ct_value_group){.has_column = true};
    widest[GROUP_OF_FOREIGN_ARGS] = (ct_value_group){.is_apart = true, .has_column = true};
    if (!find_call_shapes(encoder, block) || !add_block_columns(encoder, block) ||
        !write_shape_table(encoder)) {
        return false;
    }
    fill_block_columns(encoder, block);
    return true;
}
