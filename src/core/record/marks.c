/* Instants, counters, async spans and links. Each is a mark, and its args say which. */
#include "core/format/keys.h"
#include "core/record/calls.h"

typedef struct mark {
    ct_name name;
    ct_name category;
    uint64_t time; /* when it is recorded */
    uint64_t start;
    bool may_lie_back; /* it keeps a `start` before the recorder's latest time */
    ct_arg own_args[2];
    size_t own_count;
    const ct_arg *args;
    size_t arg_count;
} mark;

static void add_args(ct_recorder *recorder, const ct_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ct_give_arg(recorder, ct_recorder_intern(recorder, args[i].key), &args[i].value);
    }
}

static bool is_admitted(ct_recorder *recorder, const mark *point)
{
    ct_builder *builder = recorder->builder;
    ct_name id = point->name;
    return !builder->admits_mark ||
           (ct_recorder_resolve(recorder, &id) &&
            builder->admits_mark(builder->context, ct_builder_text(builder, id)));
}

static void add_mark(ct_recorder *recorder, const mark *point)
{
    if (point->arg_count > 0 && !point->args) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a list has a count but no items");
    } else if (is_admitted(recorder, point) &&
               ct_begin_mark(recorder, point->name, point->category, point->time,
                             point->may_lie_back ? &point->start : NULL)) {
        add_args(recorder, point->own_args, point->own_count);
        add_args(recorder, point->args, point->arg_count);
        ct_end_mark(recorder);
    }
}

static bool has_length(const ct_arg *args, size_t count)
{
    for (size_t i = 0; args && i < count; i++) {
        if (args[i].key.data && ct_string_is(args[i].key, CT_ARG_LENGTH)) {
            return true;
        }
    }
    return false;
}

/* With a length it is an async span, however it was made. */
void ct_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
             const ct_arg *args, size_t arg_count)
{
    if (ct_recorder_claim_for_node(recorder)) {
        add_mark(recorder, &(mark){name, category, time, time, has_length(args, arg_count),
                                   .args = args, .arg_count = arg_count});
        ct_recorder_commit(recorder);
    }
}

void ct_counter(ct_recorder *recorder, ct_name name, uint64_t time, ct_value value)
{
    if (!ct_recorder_claim_for_node(recorder)) {
        return;
    }
    mark point = {name, .time = time, .own_count = 2};
    point.own_args[0] = (ct_arg){ct_str(CT_ARG_COUNTER), ct_bool_value(true)};
    point.own_args[1] = (ct_arg){ct_str("value"), value};
    if (ct_is_number_type(value.type)) {
        add_mark(recorder, &point);
    } else {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a counter's value is not a number");
    }
    ct_recorder_commit(recorder);
}

void ct_async_span(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start,
                   uint64_t end, const ct_arg *args, size_t arg_count)
{
    if (!ct_recorder_claim_for_node(recorder)) {
        return;
    }
    if (end < start) {
        ct_count_repair(recorder, CT_CLAMPED_TIME);
        end = start;
    }
    mark span = {name, category,       end,          start,
                 true, .own_count = 1, .args = args, .arg_count = arg_count};
    span.own_args[0] = (ct_arg){ct_str(CT_ARG_LENGTH), ct_u64_value(end - start)};
    add_mark(recorder, &span);
    ct_recorder_commit(recorder);
}

static void add_link(ct_recorder *recorder, const char *key, uint64_t id, uint64_t time)
{
    if (ct_recorder_claim_for_node(recorder)) {
        ct_name name = ct_name_of_id(recorder, ct_recorder_intern(recorder, ct_str("link")));
        mark end = {name, .time = time, .own_count = 1};
        end.own_args[0] = (ct_arg){ct_str(key), ct_u64_value(id)};
        add_mark(recorder, &end);
        ct_recorder_commit(recorder);
    }
}

void ct_link_from(ct_recorder *recorder, uint64_t id, uint64_t time)
{
    add_link(recorder, CT_ARG_LINK_FROM, id, time);
}

void ct_link_to(ct_recorder *recorder, uint64_t id, uint64_t time)
{
    add_link(recorder, CT_ARG_LINK_TO, id, time);
}
