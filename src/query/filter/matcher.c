#include "query/filter/matcher.h"

#include "core/base/error.h"
#include "core/format/view.h"
#include "query/amount.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    UNTRIED,
    FAILS,
    HOLDS
};

/* How a value stands to a bound. One that matches a pattern is equal to it. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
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

/* Takes the sign off the text, and returns the relations that pass; 0 if it has none. */
static unsigned take_sign(ct_string *text)
{
    static const struct {
        const char *sign;
        unsigned passing;
    } signs[] = {
        {"==", EQUAL},        {"=", EQUAL}, {"!=", LESS | GREATER | UNORDERED},
        {"<=", LESS | EQUAL}, {"<", LESS},  {">=", GREATER | EQUAL},
        {">", GREATER},
    };
    for (size_t i = 0; i < CT_COUNT_OF(signs); i++) {
        if (ct_take_prefix(text, signs[i].sign)) {
            return signs[i].passing;
        }
    }
    return 0;
}

static ct_status add_condition(ct_matcher *matcher, const char *text, ct_error *error)
{
    ct_heap *heap = matcher->heap;
    ct_condition *condition = ct_buffer_push(&matcher->conditions, sizeof *condition);
    if (!condition) {
        return ct_heap_fail(heap, error);
    }
    ct_string key = ct_condition_key(text);
    ct_string rest = ct_str(text + key.size);
    unsigned passing = take_sign(&rest);
    *condition = (ct_condition){key, .sum_key.heap = heap, .bound = ct_string_value(rest),
                                .passing = passing, .verdicts.heap = heap};
    const char *suffix = ct_string_is(key, CT_ARG_BYTES) ? "" : "_sum";
    if (!ct_join_texts(&condition->sum_key, key, suffix, ct_str("")).data) {
        return ct_heap_fail(heap, error);
    }
    bool is_number = ct_make_number(&condition->bound);
    bool takes_pattern = passing == EQUAL || (passing & UNORDERED);
    if (key.size == 0 || !(is_number || takes_pattern)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "\"%s\" is not KEY=REGEX, KEY!=REGEX, or a comparison such as KEY>N", text);
    }
    return is_number ? CT_OK
                     : ct_compile_patterns(&condition->pattern, &rest.data, 1, false, heap, error);
}

/* Integers are compared exactly. */
static unsigned compare_numbers(const ct_value *number, const ct_value *bound)
{
    double own = 0;
    double limit = 0;
    ct_value_as_real(number, &own);
    ct_value_as_real(bound, &limit);
    if (own != limit) {
        return own < limit ? LESS : (own > limit ? GREATER : UNORDERED);
    }
    if (number->type == CT_DOUBLE || bound->type == CT_DOUBLE ||
        ct_value_bits(number) == ct_value_bits(bound)) {
        return EQUAL;
    }
    return ct_value_bits(number) < ct_value_bits(bound) ? LESS : GREATER;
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

static unsigned relation_of(const ct_condition *condition, ct_value value)
{
    if (condition->pattern.count == 0) {
        return ct_make_number(&value) ? compare_numbers(&value, &condition->bound) : UNORDERED;
    }
    bool is_match = value.type == CT_STRING
                        ? ct_any_matches(&condition->pattern, value.as.string)
                        : ct_any_matches(&condition->pattern, ct_str(ct_scalar_text(&value).text));
    return is_match ? EQUAL : UNORDERED;
}

/* False unless the call is an aggregated record that has the key's sum. */
static bool find_mean(const ct_condition *condition, const ct_tree *head, const ct_call *call,
                      ct_raw_arg *mean)
{
    uint64_t count = 0;
    if (!ct_call_is_aggregate(head, call, &count) || count == 0 ||
        !ct_find_call_arg(head, call, ct_text_in(&condition->sum_key), mean)) {
        return false;
    }
    ct_value sum;
    double real = 0;
    ct_view_value(head->strings, *mean, &sum);
    if (!ct_make_number(&sum) || !ct_value_as_real(&sum, &real)) {
        return false;
    }
    ct_value each = sum.type == CT_U64 && sum.as.u64 % count == 0
                        ? ct_u64_value(sum.as.u64 / count)
                        : ct_double_value(real / (double)count);
    *mean = (ct_raw_arg){mean->key, each.type, ct_value_bits(&each)};
    return true;
}

static bool holds_for(ct_condition *condition, const ct_tree *head, ct_raw_arg arg)
{
    ct_value value;
    ct_view_value(head->strings, arg, &value);
    if (arg.type != CT_STRING) {
        return relation_of(condition, value) & condition->passing;
    }
    uint8_t *verdict = &condition->verdicts.data[arg.bits];
    if (*verdict == UNTRIED) {
        *verdict = relation_of(condition, value) & condition->passing ? HOLDS : FAILS;
    }
    return *verdict == HOLDS;
}

bool ct_meets_conditions(ct_matcher *matcher, const ct_tree *head, const ct_call *call)
{
    bool meets_all = true;
    for (size_t i = 0; i < condition_count(matcher); i++) {
        ct_condition *condition = first_condition(matcher) + i;
        uint64_t bit = i < 64 ? UINT64_C(1) << i : 0;
        if (meets_all || (bit & ~matcher->keys.found)) {
            ct_raw_arg arg;
            bool has_key = find_mean(condition, head, call, &arg) ||
                           ct_find_call_arg(head, call, condition->key, &arg);
            matcher->keys.sought |= bit;
            matcher->keys.found |= has_key ? bit : 0;
            meets_all = meets_all && has_key && holds_for(condition, head, arg);
        }
    }
    return meets_all;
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
        ct_buffer_free(&first_condition(matcher)[i].sum_key);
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
    strings[own + CT_ADDED_WHOLE_KEY] = ct_str(CT_ARG_WHOLE);
    uint8_t *added = ct_put_bytes(matcher->key_kinds.data, head->key_kinds, own);
    added[CT_ADDED_FLAGS_KEY] = CT_FLAGS_KEY;
    added[CT_ADDED_UNSELECTED_KEY] = CT_UNSELECTED_KEY;
    added[CT_ADDED_WHOLE_KEY] = CT_WHOLE_KEY;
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
