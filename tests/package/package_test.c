/* Every way in which another project gets the library. Each builds the README's own program. */
#include "support/places.h"
#include "support/shell.h"

#define STRICT_FLAGS "-Wall -Wextra -Wpedantic -Wconversion -Werror"

/* Prints the README's first fenced block in a language. */
static const char *readme_block(const char *language)
{
    return text_of("awk '/^```$/ && on { exit } on; /^```%s$/ { on = 1 }' '%s'", language,
                   source_path("README.md"));
}

static void install_once(void)
{
    output_of("test -d prefix || { cmake --install '%s' --prefix prefix && %s >readme.c; }",
              build_path("."), readme_block("c"));
}

/* The README shows what its program prints in a comment at the end. */
static void assert_runs_as_the_readme_says(const char *program)
{
    const char *printed = output_of("%s | tr -d '\\n'", program);
    assert_contains(read_file("readme.c").data, text_of("/* Prints: %s */", printed));
}

static const char *flags_of_module(const char *prefix, const char *module)
{
    require_program("pkg-config");
    return output_of("PKG_CONFIG_PATH=$(dirname $(find \"$PWD/%s\" -name calltree.pc)) "
                     "pkg-config --cflags --libs %s | tr -d '\\n'",
                     prefix, module);
}

static const char *pkg_config_flags(const char *prefix)
{
    return flags_of_module(prefix, "calltree");
}

static void build_consumer(const char *way, const char *options)
{
    install_once();
    output_of("cmake -S '%s' -B %s -DWAY=%s -DSOURCE=\"$PWD/readme.c\" %s && "
              "cmake --build %s --parallel 2",
              source_path("tests/package/consumer"), way, way, options, way);
    assert_runs_as_the_readme_says(text_of("%s/consumer", way));
}

static void an_install_serves_find_package_and_has_the_command(void **state)
{
    (void)state;
    build_consumer("find_package", "-DCMAKE_PREFIX_PATH=\"$PWD/prefix\"");
    assert_contains(output_of("prefix/bin/calltree print hello.ct"), "main");
}

static void an_install_serves_pkg_config(void **state)
{
    (void)state;
    install_once();
    output_of("cc -std=c11 " STRICT_FLAGS " readme.c %s -o by_pkg_config",
              pkg_config_flags("prefix"));
    assert_runs_as_the_readme_says("./by_pkg_config");
}

static void an_install_serves_the_core_alone(void **state)
{
    (void)state;
    build_consumer("find_package", "-DCMAKE_PREFIX_PATH=\"$PWD/prefix\" -DLIBRARY=core");
    const char *flags = flags_of_module("prefix", "calltree-core");
    assert_contains(flags, "-lcalltree-core ");
    output_of("cc readme.c %s -o core_alone", flags);
    assert_runs_as_the_readme_says("./core_alone");
}

/* The limit is for a release build with GCC on x86-64, which is what the manual's figure is of. */
static void a_stripped_program_that_loads_and_saves_is_at_most_200_kb(void **state)
{
    (void)state;
    install_once();
    write_file("copy.c",
               ct_str("#include <calltree/calltree.h>\n"
                      "int main(int count, char **paths) { ct_tree *tree = 0; return count < 3 || "
                      "ct_load(paths[1], 0, &tree, 0) || ct_save(tree, paths[2], 0, 0); }\n"));
    output_of("cc -O2 -s -Wl,--gc-sections copy.c %s -o copy && ./copy '%s' copy.ctz",
              flags_of_module("prefix", "calltree-core"), fixture_path("reference-io.ct"));
#if defined(NDEBUG) && defined(__x86_64__) && !defined(__clang__)
    assert_in_range(read_file("copy").size, 1, 200000);
#else
    skip_without("a release build by GCC for x86-64");
#endif
}

static void the_linked_library_has_the_version_of_its_package(void **state)
{
    (void)state;
    install_once();
    assert_contains(output_of("cat $(find prefix -name calltree-core.pc)"),
                    text_of("\nVersion: %s\n", ct_version()));
}

static void the_source_serves_add_subdirectory_and_brings_no_tests(void **state)
{
    (void)state;
    build_consumer(
        "add_subdirectory",
        text_of("-DFROM='%s' -DBUILD_TESTING=ON -DCMAKE_BUILD_TYPE=None", source_path(".")));
    output_of("test ! -e add_subdirectory/calltree/tests");
}

static void fetching_the_core_compiles_nothing_else_and_optimises_it(void **state)
{
    (void)state;
    require_program("git");
    /* A repository of the files as they are now, whether or not they are committed. */
    output_of("mkdir origin && cd origin && (cd '%s' && tar c CMakeLists.txt LICENSE docs include "
              "src) | tar x && git init -q && git checkout -q -b main && git add . && "
              "git -c user.name=test -c user.email=test@example.com commit -q -m snapshot",
              source_path("."));
    build_consumer("fetch_content", "-DFROM=\"file://$PWD/origin\" -DLIBRARY=core "
                                    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON");
    assert_string_equal(output_of("find fetch_content -name '*.c.o' | grep -vc '[.]dir/core/'"),
                        "1\n");
    assert_contains(
        output_of("grep 'command.*core/record/calls.c' fetch_content/compile_commands.json"),
        " -O3 ");
}

static void cpack_makes_an_archive_and_a_deb_that_work_unpacked(void **state)
{
    (void)state;
    require_program("dpkg-deb");
    install_once();
    output_of("cpack --config '%s' -B packages", build_path("CPackConfig.cmake"));
    output_of("mkdir tar && tar xzf packages/calltree-*.tar.gz -C tar && "
              "dpkg-deb --extract packages/calltree_*.deb deb");
    assert_contains(output_of("dpkg-deb --field packages/calltree_*.deb Depends"), "zlib1g-dev");
    assert_contains(output_of("deb/usr/bin/calltree --version"), "calltree");

    output_of("cc readme.c %s -o from_tar", pkg_config_flags("tar"));
    assert_runs_as_the_readme_says("./from_tar");
    output_of("cc readme.c %s -o from_deb", pkg_config_flags("deb"));
    assert_runs_as_the_readme_says("./from_deb");
}

static void the_headers_serve_cpp_each_on_its_own(void **state)
{
    (void)state;
    require_program("c++");
    install_once();
    output_of("for header in $(ls prefix/include/calltree | grep -v mpi); do "
              "echo \"#include <calltree/$header>\" | "
              "c++ -std=c++11 " STRICT_FLAGS " -Iprefix/include -fsyntax-only -x c++ - || exit; "
              "done");
    output_of("c++ -std=c++20 -x c++ readme.c %s -o from_cpp", pkg_config_flags("prefix"));
    assert_runs_as_the_readme_says("./from_cpp");
}

/* The space is one at which the loader would split LD_PRELOAD. */
static void an_install_serves_the_profiler_wherever_it_is_moved(void **state)
{
    (void)state;
    require_program("c++");
    install_once();
    output_of("awk '/^```$/ && on { exit } on; /^```c$/ { on = 1 }' '%s' >zone.c",
              source_path("docs/recording.md"));
    const char *flags = flags_of_module("prefix", "calltree-profiler");
    output_of("cc -std=c11 " STRICT_FLAGS " zone.c -o zone_c %s", flags);
    output_of("c++ -std=c++11 " STRICT_FLAGS " -x c++ zone.c -o zone_cpp %s", flags);
    output_of(
        "cmake -S '%s' -B zone -DWAY=find_package -DLIBRARY=profiler -DSOURCE=\"$PWD/zone.c\" "
        "-DCMAKE_PREFIX_PATH=\"$PWD/prefix\" && cmake --build zone",
        source_path("tests/package/consumer"));
    assert_string_equal(output_of("for program in zone_c zone_cpp zone/consumer; do rm -f run.ctz "
                                  "&& ./$program && calltree print run.ctz; done | grep -c greet"),
                        "3\n");

    assert_contains(output_of("cp -R prefix 'a b' && echo 'int main(void) { return 0; }' | "
                              "cc -finstrument-functions -x c - -o instrumented && "
                              "'a b/bin/calltree' record -- ./instrumented && "
                              "calltree print calltree.ctz"),
                    "main");
}

static void the_archive_links_into_a_shared_object_that_exports_none_of_it(void **state)
{
    (void)state;
    install_once();
    output_of("cc -shared -fPIC -Dmain=run_readme readme.c %s -Wl,-z,defs -o libhost.so && "
              "echo 'int run_readme(void); int main(void) { return run_readme(); }' | "
              "cc -x c - -x none ./libhost.so -o through_shared",
              pkg_config_flags("prefix"));
    assert_runs_as_the_readme_says("./through_shared");
    assert_string_equal(output_of("nm -D --defined-only libhost.so | awk '{ print $3 }'"),
                        "run_readme\n");
}

static void every_external_symbol_begins_with_ct(void **state)
{
    (void)state;
    output_of("nm -g --defined-only '%s'/libcalltree*.a | awk 'NF == 3 { print $3 }' >symbols",
              build_path("."));
    assert_contains(read_file("symbols").data, "\nct_load\n");
    /* The profiler defines these three in the C library's place, and has the linker wrap others. */
    assert_string_equal(run("grep -v '^ct_\\|^__wrap_' symbols | LC_ALL=C sort").out,
                        "__cyg_profile_func_enter\n__cyg_profile_func_exit\ndlclose\n");
}

static void the_library_has_no_variables_and_never_prints_or_exits(void **state)
{
    (void)state;
    const char *archive = build_path("libcalltree.a");
    assert_contains(output_of("objdump -t '%s' | tee table", archive), "ct_load");
    assert_string_equal(run("grep -E ' O [.]t?(data|bss)' table | grep -v '[.]rel[.]ro'").out, "");
    assert_string_equal(run("grep -wE 'stdout|stderr|printf|puts|perror|_?exit|abort|__assert_fail|"
                            "signal|sigaction|setlocale' table")
                            .out,
                        "");
    /* Its one look at the environment is for TMPDIR. */
    assert_string_equal(
        output_of("nm -A '%s' | awk -F: '/ U getenv$/ { print $(NF - 1) }'", archive),
        "scratch.c.o\n");
}

/* Lists what the layers above the store define. */
static void list_symbols_above_the_store(const char *list)
{
    output_of("(cd '%s' && find query report convert job -name '*.c') | sed 's/$/.o/' | "
              "(cd '%s' && xargs nm -g --defined-only) | awk 'NF == 3 { print $3 }' >%s",
              source_path("src"), build_path("src/CMakeFiles/calltree.dir"), list);
    assert_contains(read_file(list).data, "\nct_import\n");
    assert_contains(read_file(list).data, "\nct_report\n");
}

static const char *linked_from(const char *list, const char *source)
{
    output_of("cc '%s' %s -o small && nm small | awk '{ print $NF }' >linked", source,
              pkg_config_flags("prefix"));
    assert_contains(read_file("linked").data, "\nct_load\n");
    return run("grep -Fx -f %s linked", list).out;
}

static void a_program_that_saves_and_loads_links_no_importer_report_or_job(void **state)
{
    (void)state;
    install_once();
    list_symbols_above_the_store("above");
    assert_string_equal(linked_from("above", "readme.c"), "");
    assert_string_equal(run("grep -E '^ct_json' linked").out, "");
    assert_string_equal(linked_from("above", source_path("examples/round_trip.c")), "");
    assert_contains(linked_from("above", source_path("examples/prune.c")), "ct_transform\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_install_serves_find_package_and_has_the_command),
        cmocka_unit_test(an_install_serves_pkg_config),
        cmocka_unit_test(an_install_serves_the_core_alone),
        cmocka_unit_test(a_stripped_program_that_loads_and_saves_is_at_most_200_kb),
        cmocka_unit_test(the_linked_library_has_the_version_of_its_package),
        cmocka_unit_test(the_source_serves_add_subdirectory_and_brings_no_tests),
        cmocka_unit_test(fetching_the_core_compiles_nothing_else_and_optimises_it),
        cmocka_unit_test(cpack_makes_an_archive_and_a_deb_that_work_unpacked),
        cmocka_unit_test(the_headers_serve_cpp_each_on_its_own),
        cmocka_unit_test(an_install_serves_the_profiler_wherever_it_is_moved),
        cmocka_unit_test(the_archive_links_into_a_shared_object_that_exports_none_of_it),
        cmocka_unit_test(every_external_symbol_begins_with_ct),
        cmocka_unit_test(the_library_has_no_variables_and_never_prints_or_exits),
        cmocka_unit_test(a_program_that_saves_and_loads_links_no_importer_report_or_job),
    };
    return RUN_TESTS(tests);
}
