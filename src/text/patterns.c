/* The regular expressions of options such as --name and --rename. The C library's regcomp() and
 * regexec() do the matching. This file adds four things: they always run in the "C" locale; an
 * escape such as \d, which POSIX lacks, is an error and not a silent mismatch; an expression with
 * ".*" is rewritten so that it takes linear time; and a rename replaces its matches as sed does. */
#include "text/patterns.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "text/decimal.h"
#include "text/slices.h"

#include <locale.h>
#include <regex.h>

enum {
    MOST_GROUPS = 10 /* the whole match, and \1 to \9 */
};

typedef struct ct_pattern {
    regex_t compiled;
    locale_t locale;
    const char *replacement; /* of a rename */
} pattern;

/* Returns regcomp()'s code. */
static int compile_regex(pattern *made, const char *regex)
{
    made->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!made->locale) {
        return REG_ESPACE;
    }
    locale_t callers = uselocale(made->locale);
    int code = regcomp(&made->compiled, regex, REG_EXTENDED | (made->replacement ? 0 : REG_NOSUB));
    uselocale(callers);
    if (code != 0) {
        freelocale(made->locale);
    }
    return code;
}

static void free_pattern(pattern *made)
{
    regfree(&made->compiled);
    freelocale(made->locale);
}

/* The "]" that ends the bracket expression at `at`, in an expression that is valid. */
static const char *end_of_bracket(const char *at)
{
    at += at[1] == '^' ? 2 : 1;
    do {
        if (at[0] == '[' && ct_is_one_of(at[1], ":.=")) { /* such as [:alpha:] */
            at = strstr(at + 2, (char[]){at[1], ']', '\0'}) + 1;
        }
        at++;
    } while (*at != ']');
    return at;
}

/* Finds an escape such as \d, which the C library would quietly take for a plain letter. In a
 * bracket expression it takes even \w so. */
static const char *find_foreign_escape(const char *regex)
{
    const char *bracket_end = regex;
    for (const char *at = regex; *at != '\0'; at++) {
        bool is_in_bracket = at < bracket_end;
        if (*at == '[' && !is_in_bracket) {
            bracket_end = end_of_bracket(at);
        } else if (*at == '\\' && (at[1] | ' ') >= 'a' && (at[1] | ' ') <= 'z') {
            if (is_in_bracket || !ct_is_one_of(at[1], "bBsSwW")) {
                return at;
            }
        } else if (*at == '\\' && at[1] != '\0') {
            at++;
        }
    }
    return NULL;
}

/* Whether the expression has ".*" or ".+", and would mean the same as "^.*(REGEX)". It would not
 * with a back-reference, with a ")" that closes nothing and so stands for itself, or with a "^",
 * which glibc would then also find after a line break. */
static bool is_worth_anchoring(const char *regex)
{
    size_t depth = 0;
    for (const char *at = regex; *at != '\0'; at++) {
        if (at[0] == '\\' && at[1] != '\0') {
            if (ct_is_digit(*++at)) {
                return false;
            }
        } else if (*at == '[') {
            at = end_of_bracket(at);
        } else if (*at == '(') {
            depth++;
        } else if (*at == '^' || (*at == ')' && depth-- == 0)) {
            return false;
        }
    }
    return strstr(regex, ".*") || strstr(regex, ".+");
}

/* The C library tries an expression at each place in a text, and with ".*" each try runs to the
 * end. As "^.*(REGEX)" it takes one pass instead, so this compiles `*made` again in that form.
 * Returns regcomp()'s code. Unless that is 0, `*made` has been freed. */
static int anchor_regex(pattern *made, const char *regex, ct_heap *heap)
{
    free_pattern(made);
    ct_buffer anchored = {.heap = heap};
    bool is_copied = ct_join_texts(&anchored, ct_str("^.*("), regex, (ct_string){")", 2}).data;
    int code = is_copied ? compile_regex(made, (const char *)anchored.data) : REG_ESPACE;
    ct_buffer_free(&anchored);
    return code;
}

/* A rename is REGEX=TEXT. It is split at its last =, since a name such as operator== has them too.
 */
static ct_status compile(pattern *made, const char *text, bool is_rename, ct_heap *heap,
                         ct_error *error)
{
    const char *end = is_rename ? strrchr(text, '=') : text + strlen(text);
    if (!end) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the rename \"%s\" has no =", text);
    }
    made->replacement = is_rename ? end + 1 : NULL;
    ct_buffer regex = {.heap = heap};
    bool is_copied =
        ct_buffer_append(&regex, text, (size_t)(end - text)) && ct_buffer_append(&regex, "", 1);
    int code = is_copied ? compile_regex(made, (const char *)regex.data) : REG_ESPACE;
    const char *escape = code == 0 ? find_foreign_escape((const char *)regex.data) : NULL;
    int letter = escape ? escape[1] : '\0';
    ct_buffer_free(&regex);
    if (letter != '\0') {
        free_pattern(made);
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "\"%s\" has \\%c, which POSIX lacks; write a class such as [0-9]", text,
                       letter);
    }
    if (code == 0 && !is_rename && is_worth_anchoring(text)) {
        code = anchor_regex(made, text, heap);
    }
    if (code != 0 && code != REG_ESPACE) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "\"%s\" is no extended regular expression", text);
    }
    return code == 0 ? CT_OK : ct_heap_fail(heap, error);
}

ct_status ct_compile_patterns(ct_patterns *patterns, const char *const *texts, size_t count,
                              bool are_renames, ct_heap *heap, ct_error *error)
{
    pattern *items = ct_heap_allocate(heap, ct_size_multiply(count, sizeof *items));
    *patterns = (ct_patterns){heap, items, 0, count};
    ct_status status = items ? CT_OK : ct_heap_fail(heap, error);
    for (size_t i = 0; items && i < count && status == CT_OK; i++) {
        status = compile(&items[i], ct_str(texts ? texts[i] : NULL).data, are_renames, heap, error);
        patterns->count += status == CT_OK;
    }
    return status;
}

void ct_free_patterns(ct_patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        free_pattern(&patterns->items[i]);
    }
    ct_heap_release(patterns->heap, patterns->items, patterns->capacity * sizeof(pattern));
}

/* `groups` has room for MOST_GROUPS, and only a rename fills it. */
static bool find(const pattern *sought, const char *text, regmatch_t *groups, int flags)
{
    locale_t callers = uselocale(sought->locale);
    bool is_found = regexec(&sought->compiled, text, MOST_GROUPS, groups, flags) == 0;
    uselocale(callers);
    return is_found;
}

bool ct_any_matches(const ct_patterns *patterns, ct_string text)
{
    regmatch_t groups[MOST_GROUPS];
    for (size_t i = 0; i < patterns->count; i++) {
        if (find(&patterns->items[i], text.data, groups, 0)) {
            return true;
        }
    }
    return false;
}

static bool append_replacement(ct_buffer *out, const char *replacement, const char *text,
                               const regmatch_t *groups)
{
    for (const char *at = replacement; *at != '\0'; at++) {
        ct_string added = {at, 1};
        if (at[0] == '\\' && at[1] >= '0' && at[1] <= '9') {
            regmatch_t group = groups[*++at - '0'];
            added = group.rm_so < 0
                        ? ct_str("")
                        : (ct_string){text + group.rm_so, (size_t)(group.rm_eo - group.rm_so)};
        } else if (at[0] == '\\' && at[1] == '\\') {
            at++;
        }
        if (!ct_buffer_append(out, added.data, added.size)) {
            return false;
        }
    }
    return true;
}

/* Appends the text to `out` with every match replaced. After an empty match, one character is
 * copied so that the search moves on. As in sed, an empty match that touches the match before it
 * does not count. */
static bool replace_all(const pattern *rename, ct_string text, ct_buffer *out)
{
    const char *at = text.data;
    bool follows_match = false;
    regmatch_t groups[MOST_GROUPS];
    while (find(rename, at, groups, at == text.data ? 0 : REG_NOTBOL)) {
        bool counts = groups[0].rm_eo > 0 || !follows_match;
        if (!ct_buffer_append(out, at, (size_t)groups[0].rm_so) ||
            (counts && !append_replacement(out, rename->replacement, at, groups))) {
            return false;
        }
        at += groups[0].rm_eo;
        follows_match = groups[0].rm_so != groups[0].rm_eo;
        if (*at == '\0') {
            break;
        }
        if (!follows_match && !ct_buffer_append(out, at++, 1)) {
            return false;
        }
    }
    return ct_buffer_append(out, at, text.size - (size_t)(at - text.data));
}

bool ct_rename(const ct_patterns *renames, ct_buffer *text)
{
    bool is_copied = true;
    for (size_t i = 0; i < renames->count && is_copied; i++) {
        ct_buffer old = *text;
        *text = (ct_buffer){.heap = old.heap};
        is_copied = replace_all(&renames->items[i], ct_text_in(&old), text);
        ct_buffer_free(&old);
    }
    return is_copied;
}
