/* Runs a target as an ordinary test: on its seeds, on damaged copies of them, and on its findings.
 *
 * usage: fuzz_NAME_test NAME [FOLDER], where the seeds are also written to the absolute FOLDER */
#include "fuzz/fuzz.h"
#include "support/places.h"
#include "support/random_tree.h"
#include "support/shell.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LARGEST_FIXTURE = 64 << 10,
    MOST_DAMAGED_COPIES = 20,
    DAMAGED_BYTES_A_SEED = 32 << 10
};

static const char *target_name;
static const char *corpus_folder;
static size_t seed_count;

/* In a block of its own size, so that a sanitizer sees a read past its end. */
static void try_input(ct_string input)
{
    uint8_t *copy = malloc(input.size > 0 ? input.size : 1);
    if (!copy) {
        fail_test("out of memory");
    }
    fuzz_one(memcpy(copy, input.data, input.size), input.size);
    free(copy);
}

void fuzz_add_seed(ct_string input)
{
    seed_count++;
    if (corpus_folder) {
        write_file(text_of("%s/seed-%zu", corpus_folder, seed_count), input);
        return;
    }
    try_input(input);
    uint64_t state = seed_count;
    for (size_t i = 0; i < MOST_DAMAGED_COPIES && i * input.size < DAMAGED_BYTES_A_SEED; i++) {
        try_input(randomly_damaged(input, &state));
    }
}

void fuzz_add_saved(const ct_tree *tree, ct_encoding encoding)
{
    ct_bytes saved;
    ct_error error;
    assert_ok(ct_save_memory(tree, &(ct_save_options){.encoding = encoding}, &saved, &error),
              &error);
    fuzz_add_seed((ct_string){saved.data, saved.size});
    ct_bytes_free(&saved);
}

static void use_files(const char *pattern, size_t largest, void (*use)(ct_string content))
{
    glob_t found = {0};
    size_t count = glob(pattern, GLOB_MARK, NULL, &found) == 0 ? found.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        const char *path = found.gl_pathv[i];
        if (path[strlen(path) - 1] != '/') {
            ct_string content = read_file(path);
            if (content.size <= largest) {
                use(content);
            }
        }
    }
    globfree(&found);
}

void fuzz_add_fixtures(const char *pattern)
{
    size_t before = seed_count;
    use_files(fixture_path(pattern), LARGEST_FIXTURE, fuzz_add_seed);
    if (seed_count == before) {
        fail_test("no small fixture matches %s", pattern);
    }
}

static void seeds_damaged_seeds_and_findings_keep_the_promises(void **state)
{
    (void)state;
    fuzz_seeds();
    assert_true(seed_count > 0);
    use_files(source_path(text_of("tests/fuzz/findings/%s/*", target_name)), SIZE_MAX,
              corpus_folder ? fuzz_add_seed : try_input);
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fprintf(stderr, "usage: %s NAME [FOLDER]\n", arguments[0]);
        return 2;
    }
    target_name = arguments[1];
    corpus_folder = arguments[2];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeds_damaged_seeds_and_findings_keep_the_promises),
    };
    return RUN_TESTS(tests);
}
