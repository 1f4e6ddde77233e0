#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

void fuzz_fail(const char *promise)
{
    fprintf(stderr, "this does not hold: %s\n", promise);
    abort();
}

fuzz_result fuzz_load(const void *data, size_t size, ct_load_options options)
{
    fuzz_result result;
    options.max_memory = FUZZ_MAX_MEMORY;
    result.status = ct_load_memory(data, size, &options, &result.tree, &result.error);
    fuzz_check_result(&result);
    return result;
}

static void check_error(const fuzz_result *result)
{
    ct_status status = result->status;
    fuzz_require(!result->tree, "a failure gives no tree");
    fuzz_require(status == CT_ERR_FORMAT || status == CT_ERR_VERSION ||
                     status == CT_ERR_TRUNCATED || status == CT_ERR_CORRUPT ||
                     status == CT_ERR_LIMIT,
                 "a failure blames the input");
    fuzz_require(result->error.message[0] != '\0', "a failure has a message");
    for (const char *at = result->error.message; *at != '\0'; at++) {
        fuzz_require((unsigned char)*at >= ' ' && *at != '\177', "a message is safe to print");
    }
}

void fuzz_check_result(const fuzz_result *result)
{
    fuzz_require(result->error.status == result->status, "the error holds the status");
    if (result->status != CT_OK) {
        check_error(result);
        return;
    }
    fuzz_require(result->tree != NULL, "success gives a tree");
    const char *broken = broken_promise(result->tree);
    fuzz_require(!broken, broken);
}

void fuzz_check_agreement(const fuzz_result *a, const fuzz_result *b)
{
    /* One way may need more memory than the other. */
    if (a->status == CT_ERR_LIMIT || b->status == CT_ERR_LIMIT) {
        return;
    }
    fuzz_require(a->status == b->status, "both ways give the same status");
    if (a->status == CT_OK) {
        fuzz_require(are_same_trees(a->tree, b->tree), "both ways give the same tree");
    } else {
        fuzz_require(a->error.offset == b->error.offset, "both ways blame the same byte");
    }
}
