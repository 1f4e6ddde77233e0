#include "query/filter/matcher.h"

#include "base/error.h"
#include "format/view.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    UNTRIED,
    FAILS,
    HOLDS
};

/* ---- Conditions ------------------------------------------------------------------------------ */

static ct_condition *first_condition(const ct_matcher *matcher)
{
    return ct_buffer_items(&matcher->conditions);
}

static size_t condition_count(const ct_matcher *matcher)
{
    return matcher->conditions.size / sizeof(ct_condition);
}

static ct_status add_condition(ct_matcher *matcher, const char *text, ct_error *error)
{
    ct_heap *heap = matcher->heap;
    ct_condition *condition = ct_buffer_push(&matcher->conditions, sizeof *condition);
    if (!condition) {
        return ct_heap_fail(heap, error);
    }
    *condition = (ct_condition){.key = ct_condition_key(text), .verdicts.heap = heap};
    const char *sign = text + condition->key.size;

    /* Else "ret!=0" would quietly look for an arg "ret!". */
    if (*sign == '=' && sign > text && sign[-1] != '!') {
        return ct_compile_patterns(&condition->pattern, &(const char *){sign + 1}, 1, false, heap,
                                   error);
    }
    if ((*sign == '<' || *sign == '>') && sign > text) {
        condition->side = *sign == '<' ? -1 : 1;
        condition->includes_bound = sign[1] == '=';
        condition->bound = ct_string_value(ct_str(sign + 1 + condition->includes_bound));
        if (ct_make_number(&condition->bound)) {
            return CT_OK;
        }
    }
    return ct_fail(error, CT_ERR_ARGUMENT, 0, "\"%s\" is not KEY=REGEX, KEY>N or KEY<N", text);
}

/* Integers are compared exactly, and a NaN lies on no side. */
static bool lies_on_side(const ct_condition *condition, const ct_value *number)
{
    const ct_value *bound = &condition->bound;
    double own = 0;
    double limit = 0;
    ct_value_as_real(number, &own);
    ct_value_as_real(bound, &limit);
    if (own != limit) {
        return condition->side < 0 ? own < limit : own > limit;
    }
    if (number->type == CT_DOUBLE || bound->type == CT_DOUBLE ||
        ct_value_bits(number) == ct_value_bits(bound)) {
        return condition->includes_bound;
    }
    return (ct_value_bits(number) < ct_value_bits(bound)) == (condition->side < 0);
}

ct_number_text ct_scalar_text(const ct_value *value)
{
    if (value->type == CT_BOOL) {
        return value->as.boolean ? (ct_number_text){"true"} : (ct_number_text){"false"};
    }
    if (value->type == CT_DOUBLE) {
        return ct_double_text(value->as.f64);
    }
    if (value->type == CT_U64) {
        return ct_decimal_text(ct_sum_of(value->as.u64), 0);
    }
    ct_number_text number;
    snprintf(number.text, sizeof number.text, "%" PRId64, value->as.i64);
    return number;
}

static bool holds_for(const ct_condition *condition, ct_value value)
{
    if (condition->pattern.count == 0) {
        return ct_make_number(&value) && lies_on_side(condition, &value);
    }
    if (value.type == CT_STRING) {
        return ct_any_matches(&condition->pattern, value.as.string);
    }
    return ct_any_matches(&condition->pattern, ct_str(ct_scalar_text(&value).text));
}

static bool meets(ct_condition *condition, const ct_tree *head, const ct_call *call)
{
    ct_raw_arg arg;
    if (!ct_find_call_arg(head, call, condition->key, &arg)) {
        return false;
    }
    ct_value value;
    ct_view_value(head->strings, arg, &value);
    if (arg.type != CT_STRING) {
        return holds_for(condition, value);
    }
    uint8_t *verdict = &condition->verdicts.data[arg.bits];
    if (*verdict == UNTRIED) {
        *verdict = holds_for(condition, value) ? HOLDS : FAILS;
    }
    return *verdict == HOLDS;
}

bool ct_meets_conditions(ct_matcher *matcher, const ct_tree *head, const ct_call *call)
{
    for (size_t i = 0; i < condition_count(matcher); i++) {
        if (!meets(first_condition(matcher) + i, head, call)) {
            return false;
        }
    }
    return true;
}

/* ---- The matcher ----------------------------------------------------------------------------- */

ct_status ct_matcher_init(ct_matcher *matcher, const ct_selection *selection, ct_heap *heap,
                          ct_error *error)
{
    *matcher = (ct_matcher){
        .heap = heap,
        .conditions.heap = heap,
        .strings.heap = heap,
        .key_kinds.heap = heap,
        .matches.heap = heap,
        .new_names.heap = heap,
    };
    const ct_text_list lists[CT_PATTERN_LIST_COUNT] = {
        [CT_WANTED_NAMES] = selection->names,
        [CT_WANTED_CATEGORIES] = selection->categories,
        [CT_EXCLUDED_NAMES] = selection->excluded_names,
        [CT_EXCLUDED_CATEGORIES] = selection->excluded_categories,
        [CT_HIDDEN_NAMES] = selection->hidden_names,
        [CT_RENAMES] = selection->renames,
    };
    ct_status status = CT_OK;
    for (size_t i = 0; i < selection->conditions.count && status == CT_OK; i++) {
        status = add_condition(matcher, ct_str(selection->conditions.items[i]).data, error);
    }
    for (int i = 0; i < CT_PATTERN_LIST_COUNT && status == CT_OK; i++) {
        status = ct_compile_patterns(&matcher->patterns[i], lists[i].items, lists[i].count,
                                     i == CT_RENAMES, heap, error);
    }
    return status;
}

void ct_matcher_free(ct_matcher *matcher)
{
    for (int i = 0; i < CT_PATTERN_LIST_COUNT; i++) {
        ct_free_patterns(&matcher->patterns[i]);
    }
    for (size_t i = 0; i < condition_count(matcher); i++) {
        ct_free_patterns(&first_condition(matcher)[i].pattern);
        ct_buffer_free(&first_condition(matcher)[i].verdicts);
    }
    ct_buffer_free(&matcher->conditions);
    ct_buffer_free(&matcher->strings);
    ct_buffer_free(&matcher->key_kinds);
    ct_buffer_free(&matcher->matches);
    ct_arena_free(&matcher->new_names);
}

static bool refill_with_zeros(ct_buffer *bytes, size_t size)
{
    return ct_buffer_refill(bytes, size, 1) && memset(bytes->data, 0, size);
}

static bool copy_strings(ct_matcher *matcher, const ct_tree *head, size_t count)
{
    size_t own = head->string_count;
    ct_arena_free(&matcher->new_names);
    ct_string *strings = ct_buffer_refill(&matcher->strings, count, sizeof *strings);
    bool has_memory = strings && refill_with_zeros(&matcher->key_kinds, count) &&
                      refill_with_zeros(&matcher->matches, own);
    for (size_t i = 0; i < condition_count(matcher) && has_memory; i++) {
        has_memory = refill_with_zeros(&first_condition(matcher)[i].verdicts, own);
    }
    if (!has_memory) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        strings[i] = i < own ? head->strings[i] : ct_str("");
    }
    strings[own + CT_ADDED_FLAGS_KEY] = ct_str(CT_ARG_FLAGS);
    strings[own + CT_ADDED_UNSELECTED_KEY] = ct_str(CT_ARG_UNSELECTED);
    uint8_t *added = ct_put_bytes(matcher->key_kinds.data, head->key_kinds, own);
    added[CT_ADDED_FLAGS_KEY] = CT_FLAGS_KEY;
    added[CT_ADDED_UNSELECTED_KEY] = CT_UNSELECTED_KEY;
    return true;
}

ct_status ct_matcher_turn_to(ct_matcher *matcher, ct_tree *head, ct_error *error)
{
    uint64_t count = (uint64_t)head->string_count * (matcher->patterns[CT_RENAMES].count ? 2 : 1) +
                     CT_FIRST_NEW_NAME;
    if (count >= UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the strings pass the format's 32-bit count");
    }
    if (matcher->strings.size == 0 || matcher->strings_id != head->strings_id) {
        matcher->strings_id = head->strings_id;
        matcher->own_count = head->string_count;
        if (!copy_strings(matcher, head, (size_t)count)) {
            matcher->strings.size = 0;
            return ct_heap_fail(matcher->heap, error);
        }
    }
    head->strings = ct_buffer_items(&matcher->strings);
    head->string_count = (uint32_t)count;
    head->strings_id++;
    head->key_kinds = matcher->key_kinds.data;
    return CT_OK;
}

/* Returns whether the name has changed. */
static bool rename_string(ct_matcher *matcher, uint32_t id)
{
    ct_string *strings = ct_buffer_items(&matcher->strings);
    ct_buffer text = {.heap = matcher->heap};
    ct_string name = {0};
    if (ct_buffer_append(&text, strings[id].data, strings[id].size + 1) &&
        ct_rename(&matcher->patterns[CT_RENAMES], &text)) {
        name = (ct_string){(char *)text.data, text.size - 1};
        name = ct_string_equal(name, strings[id]) ? strings[id]
                                                  : ct_arena_copy(&matcher->new_names, name);
    }
    ct_buffer_free(&text);
    matcher->is_out_of_memory |= !name.data;
    bool has_changed = name.data && name.data != strings[id].data;
    strings[matcher->own_count + CT_FIRST_NEW_NAME + id] = has_changed ? name : ct_str("");
    return has_changed;
}

unsigned ct_match_new_string(ct_matcher *matcher, uint32_t id)
{
    ct_string text = ((const ct_string *)ct_buffer_items(&matcher->strings))[id];
    unsigned matches = CT_IS_MATCHED;
    for (unsigned i = 0; i < CT_RENAMES; i++) {
        const ct_patterns *list = &matcher->patterns[i];
        bool is_match = list->count > 0 ? ct_any_matches(list, text) : i <= CT_WANTED_CATEGORIES;
        matches |= (unsigned)is_match << i;
    }
    if (matcher->patterns[CT_RENAMES].count > 0 && rename_string(matcher, id)) {
        matches |= 1U << CT_RENAMES;
    }
    matcher->matches.data[id] = (uint8_t)matches;
    return matches;
}
