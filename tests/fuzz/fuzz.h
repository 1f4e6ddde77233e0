/* A fuzz target is a file NAME_fuzz.c that defines fuzz_one() and fuzz_seeds(). An input that ever
 * broke it is kept in findings/NAME/, and tokens that help the fuzzer may go in NAME.dict. */
#ifndef TEST_FUZZ_FUZZ_H
#define TEST_FUZZ_FUZZ_H

#include "support/exercise.h"

/* Tries one input. It runs outside any test, so it uses the checks below and not cmocka. */
void fuzz_one(const uint8_t *data, size_t size);

/* Makes the starting inputs. It runs inside a test, so all of tests/support is at hand. */
void fuzz_seeds(void);

void fuzz_add_seed(ct_string input);
void fuzz_add_saved(const ct_tree *tree, ct_encoding encoding);

/* Adds the small files under tests/fixtures that a glob() pattern matches. There must be one. */
void fuzz_add_fixtures(const char *pattern);

/* ---- Checks. Each aborts if it fails. -------------------------------------------------------- */

_Noreturn void fuzz_fail(const char *promise);

static inline void fuzz_require(bool holds, const char *promise)
{
    if (!holds) {
        fuzz_fail(promise);
    }
}

/* What one reading of an input gave. */
typedef struct fuzz_result {
    ct_status status;
    ct_tree *tree;
    ct_error error;
} fuzz_result;

/* For max_memory, so that a bomb is refused before libFuzzer takes it for a fault. */
enum {
    FUZZ_MAX_MEMORY = 64 << 20
};

/* Loads within FUZZ_MAX_MEMORY, and checks the result. The caller frees the tree. */
fuzz_result fuzz_load(const void *data, size_t size, ct_load_options options);

/* It is a tree that keeps every promise, or no tree and an error that blames the input. */
void fuzz_check_result(const fuzz_result *result);

/* Two ways of reading one input give the same tree, or the same error. */
void fuzz_check_agreement(const fuzz_result *a, const fuzz_result *b);

#endif
