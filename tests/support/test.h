/* What every test program needs. Each runs in an empty folder of its own, which is removed
 * afterwards, with the built command first on its PATH. */
#ifndef TEST_SUPPORT_TEST_H
#define TEST_SUPPORT_TEST_H

#include "core/base/compiler.h"

#include <calltree/calltree.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Returns main()'s result: 1 if a test failed, else 77 if all were skipped, else 0. If the
 * environment has CALLTREE_TEST, only the tests that match that wildcard pattern run. */
int run_test_group(const char *name, const struct CMUnitTest *tests, size_t count);
#define RUN_TESTS(tests) run_test_group(__FILE__, tests, CT_COUNT_OF(tests))

/* Ends the test as failed. Unlike cmocka's own, the compiler knows that it does not return. */
_Noreturn void fail_test(const char *format, ...) CT_PRINTF(1, 2);

/* Ends the test as skipped, or as failed if the environment has CALLTREE_REQUIRE_ALL. */
_Noreturn void skip_without(const char *what);

/* These results live until the program ends. */
void *scratch_memory(size_t size);
char *text_of(const char *format, ...) CT_PRINTF(1, 2);
char *text_of_list(const char *format, va_list arguments) CT_PRINTF(1, 0);

void check_status(ct_status actual, ct_status expected, const ct_error *error, const char *file,
                  int line);
void check_contains(const char *text, const char *part, const char *file, int line);
void check_text(ct_string actual, const char *expected, const char *file, int line);

/* `error` is a pointer, for the message, and may be NULL. */
#define assert_ok(status, error) check_status(status, CT_OK, error, __FILE__, __LINE__)
#define assert_status(status, expected, error)                                                     \
    check_status(status, expected, error, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_text(string, expected) check_text(string, expected, __FILE__, __LINE__)

/* Gathers what a listener hears, one message a line. */
typedef struct heard {
    size_t count;
    const char *text;
} heard;

ct_listener listen_with(heard *messages);

/* A small, seeded generator (SplitMix64), the same on every machine. */
uint64_t next_random(uint64_t *state);

#endif
