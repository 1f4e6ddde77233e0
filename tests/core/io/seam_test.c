/* The library reaches the system in few places, so that tests can make it fail there. */
#include "support/places.h"
#include "support/shell.h"

static void only_the_seam_includes_the_systems_headers(void **state)
{
    (void)state;
    const char *files =
        output_of("cd '%s' && grep -rlE '<(unistd|fcntl|dirent|poll|sched|sys/.*)[.]h>' . "
                  "--exclude-dir=cli --exclude-dir=profiler | LC_ALL=C sort",
                  source_path("src"));
    assert_string_equal(files, "./core/base/machine.c\n./core/base/pages.c\n"
                               "./core/io/os.c\n./core/io/os.h\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_seam_includes_the_systems_headers),
    };
    return RUN_TESTS(tests);
}
