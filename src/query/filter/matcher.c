/* The matcher answers the filter's questions about a call's name, category and args: which of a
 * selection's patterns match, what --rename makes of the name, and whether --where holds.
 *
 * Regular expressions are slow, but millions of calls share a few strings. So each string of a tree
 * is matched once, when it is first met, and a table by string id remembers the answer.
 *
 * A selection's calls need some strings that the tree lacks, and a tree never changes. The matcher
 * therefore keeps a longer copy of the tree's string table:
 *
 *     | the tree's N strings | ct.flags  ct.unselected  ct.whole | N new names, under --rename |
 *
 * A large file is read a few threads at a time. Each portion comes with its own *head*, a tree
 * without its calls, but all have the same strings and the same `strings_id`. So these tables are
 * kept until that id changes.
 *
 * A *selection* is the set of options, such as --name and --since, that say which calls to keep.
 * The three added strings are the keys of args that a selection may give a call. A *condition*
 * is one --where, and its *bound* is the number or pattern after the sign. */
#include "query/filter/selection.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

/* How a value stands to a condition's bound. A value that matches a pattern is EQUAL to it, and any
 * other is UNORDERED, as is a value that is no number. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

/* What a condition has said of a string. */
enum {
    UNTRIED,
    FAILS,
    HOLDS
};

/* One --where: a key, a sign, and a number or a pattern, as in "size>=4096" or "path!=^/tmp". */
typedef struct ct_condition {
    ct_string key;
    unsigned passing; /* the relations for which the condition holds */
    ct_value bound;
    ct_patterns pattern; /* is empty if the bound is a number */
    uint8_t *answers;    /* for each string of the latest tree */
} ct_condition;

/* ---- Conditions ------------------------------------------------------------------------------ */

ct_string ct_condition_key(const char *condition)
{
    const char *text = ct_str(condition).data;
    size_t size = strcspn(text, "=<>");
    bool is_negated = size > 0 && strncmp(text + size - 1, "!=", 2) == 0;
    return (ct_string){text, size - is_negated};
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
    ct_string key = ct_condition_key(text);
    ct_string rest = ct_str(text + key.size);
    unsigned passing = take_sign(&rest);
    if (!CT_APPEND(heap, &matcher->conditions,
                   (ct_condition){key, passing, .bound = ct_string_value(rest)})) {
        return ct_heap_fail(heap, error);
    }
    ct_condition *condition = CT_LAST(&matcher->conditions);
    bool is_number = ct_make_number(&condition->bound);

    /* Only "=", "==" and "!=" may be followed by a pattern. */
    bool takes_pattern = passing == EQUAL || (passing & UNORDERED);
    if (key.size == 0 || !(is_number || takes_pattern)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "\"%s\" is not KEY=REGEX, KEY!=REGEX, or a comparison such as KEY>N", text);
    }
    return is_number ? CT_OK
                     : ct_compile_patterns(&condition->pattern, &rest.data, 1, false, heap, error);
}

/* Large integers may be equal as doubles and yet differ, so their bits settle a tie. */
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

/* An *aggregated record* is one node that stands for many calls, with their count and the sums
 * of their args. A condition looks at the mean of such an arg. If `call` is such a record and
 * has a sum for `key`, this sets `*mean` and returns true. The sum is under a key of its own,
 * except for CT_ARG_BYTES. */
static bool find_mean(const ct_tree *head, const ct_call *call, ct_string key, ct_raw_arg *mean)
{
    uint64_t count = 0;
    if (!ct_call_is_aggregate(head, call, &count) || count == 0 ||
        !(ct_string_is(key, CT_ARG_BYTES) ? ct_find_call_arg(head, call, key, mean)
                                          : ct_find_sum_arg(head, call, key, mean))) {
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

    /* The `bits` of a string arg are the string's id. */
    uint8_t *answer = &condition->answers[arg.bits];
    if (*answer == UNTRIED) {
        *answer = relation_of(condition, value) & condition->passing ? HOLDS : FAILS;
    }
    return *answer == HOLDS;
}

/* The first arg with a condition's key decides, and a call with no such arg fails. Once one
 * condition has failed, the rest cannot change the result. They still look for their keys if no
 * call has had them yet, so that a later warning names only a key that no call has. */
bool ct_meets_conditions(ct_matcher *matcher, const ct_tree *head, const ct_call *call)
{
    bool meets_all = true;
    for (size_t i = 0; i < matcher->conditions.count; i++) {
        ct_condition *condition = &matcher->conditions.items[i];
        uint64_t bit = i < 64 ? UINT64_C(1) << i : 0;
        if (meets_all || (bit & ~matcher->keys.found)) {
            ct_raw_arg arg;
            bool has_key = find_mean(head, call, condition->key, &arg) ||
                           ct_find_call_arg(head, call, condition->key, &arg);
            matcher->keys.sought |= bit;
            matcher->keys.found |= has_key ? bit : 0;
            meets_all = meets_all && has_key && holds_for(condition, head, arg);
        }
    }
    return meets_all;
}

/* ---- Patterns and the tables of strings ------------------------------------------------------ */

ct_status ct_matcher_init(ct_matcher *matcher, const ct_selection *selection, ct_heap *heap,
                          ct_error *error)
{
    *matcher = (ct_matcher){.heap = heap};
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
    for (size_t i = 0; i < matcher->conditions.count; i++) {
        ct_free_patterns(&matcher->conditions.items[i].pattern);
    }
    ct_array_free(&matcher->conditions);
    ct_scope_close(&matcher->tables, NULL);
}

/* Replaces the tables with empty ones for the strings of `head`, and `count` strings in all. */
static void make_tables(ct_matcher *matcher, const ct_tree *head, size_t count)
{
    static const char *const added[] = {[CT_ADDED_FLAGS_KEY] = CT_ARG_FLAGS,
                                        [CT_ADDED_UNSELECTED_KEY] = CT_ARG_UNSELECTED,
                                        [CT_ADDED_WHOLE_KEY] = CT_ARG_WHOLE};
    ct_scope *tables = &matcher->tables;
    ct_scope_close(tables, NULL);
    ct_scope_open(tables, matcher->heap);
    size_t own = head->string_count;
    matcher->strings_id = head->strings_id;
    matcher->own_count = head->string_count;
    matcher->new_names = (ct_arena){.heap = &tables->heap};
    matcher->strings = ct_scope_allocate(tables, count, sizeof(ct_string));
    matcher->key_kinds = ct_scope_allocate(tables, count, 1);
    matcher->matches = ct_scope_allocate(tables, own, 1);
    for (size_t i = 0; i < matcher->conditions.count; i++) {
        matcher->conditions.items[i].answers = ct_scope_allocate(tables, own, 1);
    }
    if (!ct_scope_is_ok(tables)) {
        return;
    }
    ct_put_bytes((uint8_t *)matcher->strings, head->strings, own * sizeof(ct_string));
    ct_put_bytes(matcher->key_kinds, head->key_kinds, own);
    for (size_t i = own; i < count; i++) {
        matcher->strings[i] = ct_str(i - own < CT_FIRST_NEW_NAME ? added[i - own] : "");
        matcher->key_kinds[i] = (uint8_t)ct_kind_of_key(matcher->strings[i]);
    }
}

ct_status ct_matcher_turn_to(ct_matcher *matcher, ct_tree *head, ct_error *error)
{
    /* The tree's strings, the three added keys, and under --rename a new name for each string. */
    uint64_t count = (uint64_t)head->string_count * (matcher->patterns[CT_RENAMES].count ? 2 : 1) +
                     CT_FIRST_NEW_NAME;
    if (count >= UINT32_MAX) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the strings pass the format's 32-bit count");
    }
    if (!matcher->strings || matcher->strings_id != head->strings_id ||
        !ct_scope_is_ok(&matcher->tables)) {
        make_tables(matcher, head, (size_t)count);
    }
    head->strings = matcher->strings;
    head->string_count = (uint32_t)count;
    head->strings_id++; /* it is no longer the input's table */
    head->key_kinds = matcher->key_kinds;
    return ct_scope_status(&matcher->tables, error);
}

/* Returns whether --rename changes a string, and if so puts the new name in the table. */
static bool rename_string(ct_matcher *matcher, uint32_t id)
{
    ct_string old = matcher->strings[id];
    ct_buffer text = {.heap = &matcher->tables.heap};
    ct_string name = {0};

    /* ct_rename() edits the text in place, with its NUL. */
    if (ct_buffer_append(&text, old.data, old.size + 1) &&
        ct_rename(&matcher->patterns[CT_RENAMES], &text)) {
        ct_string made = {(const char *)text.data, text.size - 1};
        name = ct_string_equal(made, old) ? name : ct_arena_copy(&matcher->new_names, made);
    }
    ct_buffer_free(&text);
    matcher->strings[matcher->own_count + CT_FIRST_NEW_NAME + id] = name.data ? name : ct_str("");
    return name.data != NULL;
}

unsigned ct_match_new_string(ct_matcher *matcher, uint32_t id)
{
    unsigned matches = 1U << CT_PATTERN_LIST_COUNT; /* so that the answer is never 0 */

    /* The lists before CT_RENAMES are plain patterns. If the list of wanted names or categories
     * is empty, every string is wanted; any other empty list matches nothing. */
    for (unsigned i = 0; i < CT_RENAMES; i++) {
        const ct_patterns *list = &matcher->patterns[i];
        bool is_match = list->count > 0 ? ct_any_matches(list, matcher->strings[id])
                                        : i <= CT_WANTED_CATEGORIES;
        matches |= (unsigned)is_match << i;
    }
    if (matcher->patterns[CT_RENAMES].count > 0 && rename_string(matcher, id)) {
        matches |= 1U << CT_RENAMES;
    }
    matcher->matches[id] = (uint8_t)matches;
    return matches;
}
