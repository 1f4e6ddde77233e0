#include "support/test.h"
#include "text/patterns.h"

#include <regex.h>

static bool matches(const char *regex, ct_string text)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_patterns patterns;
    ct_error error;
    assert_ok(ct_compile_patterns(&patterns, &regex, 1, false, &heap, &error), &error);
    bool is_found = ct_any_matches(&patterns, text);
    ct_free_patterns(&patterns);
    return is_found;
}

/* Those with ".*" are rewritten for speed, which must not change what they match. */
static void an_expression_matches_what_it_does_in_the_c_library(void **state)
{
    (void)state;
    static const char *const regexes[] = {
        ".*MPI_.*|.*omp_.*",
        "^a.*b$",
        "x.*|^b",
        "a.+b",
        "(a).*\\1",
        "a).*b",
        "[)].*b",
        "[(].*)",
        "[]).]a.*",
        "[^](].*b)",
        "\\(.*\\)$",
        "[[:alpha:](].*)",
        "|a.*",
        "b$.*",
        "a.*(^b|c)",
        "[[.].]].*b",
        "\\\\1.*",
    };
    static const char *const texts[] = {
        "",    "a",  "ab",   "ba", "a\nb", "b\na", "\xff a-b",  "aa",  "a)b",
        "(a)", "(a", "]a b", "xb", "xb)",  "\\1",  "PMPI_Send", "omp",
    };
    for (size_t i = 0; i < CT_COUNT_OF(regexes); i++) {
        regex_t plain;
        assert_int_equal(regcomp(&plain, regexes[i], REG_EXTENDED | REG_NOSUB), 0);
        for (size_t j = 0; j < CT_COUNT_OF(texts); j++) {
            if (matches(regexes[i], ct_str(texts[j])) !=
                (regexec(&plain, texts[j], 0, NULL, 0) == 0)) {
                fail_test("%s differs on \"%s\"", regexes[i], texts[j]);
            }
        }
        regfree(&plain);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_expression_matches_what_it_does_in_the_c_library),
    };
    return RUN_TESTS(tests);
}
