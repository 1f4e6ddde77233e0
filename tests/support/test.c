#include "support/test.h"

#include "core/base/arena.h"
#include "support/places.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SKIP_STATUS = 77,
    MOST_OPEN_FOLDERS = 16
};

static ct_heap heap;
static ct_arena scratch = {.heap = &heap};
static const char *group_name;
static size_t skip_count;

void fail_test(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_error("%s\n", text_of_list(format, arguments));
    va_end(arguments);
    fail();
    abort();
}

/* ctest hides the output of a program that passes, so it prints this list afterwards. */
static void list_as_skipped(const char *what)
{
    FILE *list = fopen(build_path("skipped.txt"), "a");
    if (list) {
        const char *in_tests = group_name ? strstr(group_name, "tests/") : NULL;
        fprintf(list, "%s: needs %s\n", in_tests ? in_tests : "a test", what);
        fclose(list);
    }
}

void skip_without(const char *what)
{
    if (getenv("CALLTREE_REQUIRE_ALL")) {
        fail_test("this test needs %s, and CALLTREE_REQUIRE_ALL forbids skipping it", what);
    }
    print_message("Skipped: this test needs %s.\n", what);
    list_as_skipped(what);
    skip_count++;
    skip();
    abort();
}

void *scratch_memory(size_t size)
{
    void *block = ct_arena_allocate(&scratch, size);
    if (!block) {
        abort();
    }
    return memset(block, 0, size);
}

char *text_of_list(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = scratch_memory(size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_of_list(format, arguments);
    va_end(arguments);
    return text;
}

void check_status(ct_status actual, ct_status expected, const ct_error *error, const char *file,
                  int line)
{
    if (actual != expected) {
        fail_test("%s:%d: status %d, not %d: %s", file, line, actual, expected,
                  error && actual != CT_OK ? error->message : "");
    }
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part)) {
        fail_test("%s:%d: \"%s\" is not in:\n%.2000s", file, line, part, text);
    }
}

void check_text(ct_string actual, const char *expected, const char *file, int line)
{
    if (actual.size != strlen(expected) || memcmp(actual.data, expected, actual.size) != 0) {
        fail_test("%s:%d: \"%.*s\", not \"%s\"", file, line, (int)actual.size, actual.data,
                  expected);
    }
}

static void hear(void *context, const ct_error *problem)
{
    const size_t most_kept = 100;
    heard *messages = context;
    if (++messages->count <= most_kept) {
        messages->text = text_of("%s%s\n", messages->text, problem->message);
    }
}

ct_listener listen_with(heard *messages)
{
    *messages = (heard){.text = ""};
    return (ct_listener){hear, messages};
}

uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

int run_test_group(const char *name, const struct CMUnitTest *tests, size_t count)
{
    group_name = name;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    char *folder = text_of("%s/calltree-test-XXXXXX", setting("TMPDIR", "/tmp"));
    if (!mkdtemp(folder) || chdir(folder) != 0) {
        perror(folder);
        return 1;
    }
    /* A cross build names a folder of wrappers that start its emulator. */
    const char *programs = setting("CALLTREE_PROGRAMS", build_path("."));
    setenv("PATH", text_of("%s:%s", programs, setting("PATH", "/usr/bin:/bin")), 1);
    cmocka_set_test_filter(getenv("CALLTREE_TEST"));

    int failures = _cmocka_run_group_tests(name, tests, count, NULL, NULL);

    nftw(folder, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    ct_arena_free(&scratch);
    if (failures != 0) {
        return 1;
    }
    return skip_count == count ? SKIP_STATUS : 0;
}
