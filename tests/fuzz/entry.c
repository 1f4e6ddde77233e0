/* Joins a target to libFuzzer. */
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one(data, size);
    return 0;
}

/* The target's test writes the seeds to files beforehand, so these are never called. */

void fuzz_add_seed(ct_string input)
{
    (void)input;
    fuzz_fail("seeds are made by the test");
}

void fuzz_add_saved(const ct_tree *tree, ct_encoding encoding)
{
    (void)tree;
    (void)encoding;
    fuzz_fail("seeds are made by the test");
}

void fuzz_add_fixtures(const char *pattern)
{
    (void)pattern;
    fuzz_fail("seeds are made by the test");
}
