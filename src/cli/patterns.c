#include "cli/patterns.h"

#include <stdlib.h>

enum {
    MOST_GROUPS = 10 /* the whole match, and \1 to \9 */
};

/* The last = parts a rename, since names such as operator== hold them too. */
static bool compile(regex_t *compiled, const char *value, bool is_rename)
{
    if (!is_rename) {
        return regcomp(compiled, value, REG_EXTENDED | REG_NOSUB) == 0;
    }
    const char *equals = strrchr(value, '=');
    char *pattern = equals ? strndup(value, (size_t)(equals - value)) : NULL;
    bool is_compiled = pattern && regcomp(compiled, pattern, REG_EXTENDED) == 0;
    free(pattern);
    return is_compiled;
}

static bool compiles(const char *value, bool is_rename)
{
    regex_t compiled;
    if (!compile(&compiled, value, is_rename)) {
        return false;
    }
    regfree(&compiled);
    return true;
}

const char *cli_read_pattern(const char *value, void *target)
{
    return compiles(value, false) ? cli_read_list(value, target) : "an extended regular expression";
}

const char *cli_read_rename(const char *value, void *target)
{
    return compiles(value, true) ? cli_read_list(value, target)
                                 : "an extended regular expression, = and the new text";
}

bool cli_compile_patterns(cli_patterns *patterns, const cli_list *list, bool are_renames)
{
    for (patterns->count = 0; patterns->count < list->count; patterns->count++) {
        const char *value = list->values[patterns->count];
        if (!compile(&patterns->compiled[patterns->count], value, are_renames)) {
            return false;
        }
        patterns->replacements[patterns->count] = are_renames ? strrchr(value, '=') + 1 : NULL;
    }
    return true;
}

void cli_free_patterns(cli_patterns *patterns)
{
    while (patterns->count > 0) {
        regfree(&patterns->compiled[--patterns->count]);
    }
}

bool cli_any_matches(const cli_patterns *patterns, ct_string text)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (regexec(&patterns->compiled[i], text.data, 0, NULL, 0) == 0) {
            return true;
        }
    }
    return false;
}

static bool append_replacement(ct_buffer *out, const char *replacement, const char *text,
                               const regmatch_t *groups)
{
    for (const char *at = replacement; *at != '\0'; at++) {
        ct_string piece = {at, 1};
        if (at[0] == '\\' && at[1] >= '0' && at[1] <= '9') {
            regmatch_t group = groups[*++at - '0'];
            piece = group.rm_so < 0
                        ? ct_str("")
                        : (ct_string){text + group.rm_so, (size_t)(group.rm_eo - group.rm_so)};
        } else if (at[0] == '\\' && at[1] == '\\') {
            at++;
        }
        if (!ct_buffer_append(out, piece.data, piece.size)) {
            return false;
        }
    }
    return true;
}

/* As in sed, an empty match that touches the match before it does not count. */
static bool replace_all(const regex_t *pattern, const char *replacement, ct_string text,
                        ct_buffer *out)
{
    const char *at = text.data;
    bool follows_match = false;
    regmatch_t groups[MOST_GROUPS];
    while (regexec(pattern, at, MOST_GROUPS, groups, at == text.data ? 0 : REG_NOTBOL) == 0) {
        bool counts = groups[0].rm_eo > 0 || !follows_match;
        if (!ct_buffer_append(out, at, (size_t)groups[0].rm_so) ||
            (counts && !append_replacement(out, replacement, at, groups))) {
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

bool cli_rename(const cli_patterns *renames, ct_buffer *text)
{
    bool has_memory = true;
    for (size_t i = 0; i < renames->count && has_memory; i++) {
        ct_buffer old = *text;
        *text = (ct_buffer){.heap = old.heap};
        has_memory = replace_all(&renames->compiled[i], renames->replacements[i],
                                 (ct_string){(const char *)old.data, old.size}, text);
        ct_buffer_free(&old);
    }
    return has_memory;
}
