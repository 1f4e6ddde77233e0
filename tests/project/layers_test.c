/* The architecture: which file of src may use which. */
#include "support/places.h"
#include "support/shell.h"

#include <stdio.h>

static const char *const layers[] = {
    "core/base", "core/io", "core/format", "core/record", "core/store", "text", "query",
    "report",    "convert", "job",         "mpi",         "profiler",   "cli"};

/* Lines of "USER USED", by "includes" or by "symbols". */
static const char *uses_by(const char *kind)
{
    require_program("nm");
    return output_of("'%s' %s '%s' '%s'", source_path("tests/project/uses.sh"), kind,
                     source_path("src"), build_path("src"));
}

static bool is_in(const char *file, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(file, folder, size) == 0 && file[size] == '/';
}

static size_t layer_of(const char *file)
{
    for (size_t i = 0; i < CT_COUNT_OF(layers); i++) {
        if (is_in(file, layers[i])) {
            return i;
        }
    }
    fail_test("%s is in no layer", file);
}

/* Fails on the first of `uses` that `is_allowed` refuses. */
static void check_uses(const char *uses, bool (*is_allowed)(const char *user, const char *used))
{
    char user[100];
    char used[100];
    size_t count = 0;
    for (int size = 0; sscanf(uses, "%99s %99s%n", user, used, &size) == 2; uses += size) {
        if (!is_allowed(user, used)) {
            fail_test("%s may not use %s", user, used);
        }
        count++;
    }
    assert_true(count > 100);
}

static bool is_not_upwards(const char *user, const char *used)
{
    return layer_of(used) <= layer_of(user);
}

static void each_layer_uses_only_those_beneath_it(void **state)
{
    (void)state;
    check_uses(uses_by("includes"), is_not_upwards);
    check_uses(uses_by("symbols"), is_not_upwards);
}

/* `print` alone needs more: the public visitor gives whole threads, which may not fit in memory. */
static bool keeps_the_command_outside(const char *user, const char *used)
{
    bool is_printing = strcmp(user, "cli/print") == 0 && strcmp(used, "job/visit") == 0;
    bool is_about_recording =
        strcmp(user, "cli/record") == 0 &&
        (is_in(used, "profiler") || strcmp(used, "core/record/journal/notes") == 0);
    return !is_in(user, "cli") || is_in(used, "cli") || is_in(used, "text") ||
           layer_of(used) <= layer_of("core/io/") || is_about_recording || is_printing;
}

static void the_command_includes_only_public_headers_and_the_lowest_layers(void **state)
{
    (void)state;
    check_uses(uses_by("includes"), keeps_the_command_outside);
}

/* Beside the public headers and the lowest layers, the profiler needs just these. */
static bool keeps_the_profiler_outside(const char *user, const char *used)
{
    static const char *const allowed[][2] = {
        {"profiler/profiler", "core/record/builder"}, /* a journal's options and notes */
        {"profiler/zones", "core/record/calls"},      /* the inline enter and leave */
        {"profiler/thread", "core/record/calls"},     /* the repair after a jump */
        {"profiler/request", "core/format/lacks"},    /* what a filter leaves out */
        {"profiler/request", "text/decimal"},         /* variables are spelt as options are */
        {"profiler/request", "text/number"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(allowed); i++) {
        if (strcmp(user, allowed[i][0]) == 0 && strcmp(used, allowed[i][1]) == 0) {
            return true;
        }
    }
    return !is_in(user, "profiler") || is_in(used, "profiler") ||
           layer_of(used) <= layer_of("core/io/");
}

static void the_profiler_includes_few_private_headers(void **state)
{
    (void)state;
    check_uses(uses_by("includes"), keeps_the_profiler_outside);
}

static void no_files_form_a_circle(void **state)
{
    (void)state;
    require_program("tsort");
    write_file("uses", ct_str(text_of("%s%s", uses_by("includes"), uses_by("symbols"))));
    outcome sorted = run("tsort uses");
    assert_string_equal(sorted.err, "");
    assert_contains(sorted.out, "core/format/tree\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_uses_only_those_beneath_it),
        cmocka_unit_test(the_command_includes_only_public_headers_and_the_lowest_layers),
        cmocka_unit_test(the_profiler_includes_few_private_headers),
        cmocka_unit_test(no_files_form_a_circle),
    };
    return RUN_TESTS(tests);
}
