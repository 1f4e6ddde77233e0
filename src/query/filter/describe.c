#include "query/filter/describe.h"

#include "core/base/units.h"
#include "text/number.h"

typedef struct words {
    ct_buffer *text; /* NULL if they are only counted */
    ct_string unit;
    size_t count;
    bool has_memory;
} words;

static void append(words *out, const char *text)
{
    out->has_memory =
        out->has_memory && out->text && ct_buffer_append(out->text, text, strlen(text));
}

/* Says nothing for a NULL `value`. */
static void say(words *out, const char *option, const char *value)
{
    if (value) {
        append(out, out->count++ > 0 ? " --" : "--");
        append(out, option);
        append(out, *value != '\0' ? " " : "");
        append(out, value);
    }
}

static void say_time(words *out, const char *option, const char *time)
{
    say(out, option, time);
    if (time && out->text && !strchr(time, 's')) {
        append(out, ct_unit_exponent(out->unit, &(int){0}) ? "" : " ");
        append(out, out->unit.data);
    }
}

static void say_texts(words *out, const char *option, ct_text_list texts)
{
    for (size_t i = 0; i < texts.count; i++) {
        say(out, option, texts.items[i]);
    }
}

static void say_numbers(words *out, const char *option, ct_number_list numbers)
{
    for (size_t i = 0; i < numbers.count; i++) {
        say(out, option, ct_decimal_text(ct_sum_of(numbers.items[i]), 0).text);
    }
}

static void say_all(words *out, const ct_selection *asked)
{
    say_numbers(out, "rank", asked->ranks);
    say_numbers(out, "pid", asked->pids);
    say_numbers(out, "tid", asked->tids);
    say_texts(out, "name", asked->names);
    say_texts(out, "category", asked->categories);
    say_texts(out, "where", asked->conditions);
    say(out, "callees", asked->keeps_callees && out->count > 0 ? "" : NULL);
    say_texts(out, "exclude", asked->excluded_names);
    say_texts(out, "exclude-category", asked->excluded_categories);
    say_texts(out, "hide", asked->hidden_names);
    say_time(out, "since", asked->since);
    say_time(out, "until", asked->until);
    say(out, "clip", asked->clips && (asked->since || asked->until) ? "" : NULL);
    say_time(out, "min-duration", asked->least_duration);
    say_numbers(out, "depth", (ct_number_list){&(uint64_t){asked->depth}, asked->depth > 0});
    say_texts(out, "rename", asked->renames);
}

bool ct_selects_anything(const ct_selection *selection)
{
    words out = {0};
    say_all(&out, selection);
    return out.count > 0;
}

bool ct_selects_calls(const ct_selection *selection)
{
    ct_selection of_calls = *selection;
    of_calls.pids = of_calls.tids = of_calls.ranks = (ct_number_list){0};
    return ct_selects_anything(&of_calls);
}

bool ct_describe_selection(const ct_selection *selection, ct_string unit, ct_buffer *text)
{
    words out = {text, unit, .has_memory = true};
    say_all(&out, selection);
    return out.has_memory && ct_buffer_append(text, "", 1);
}
