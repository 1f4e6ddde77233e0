/* Real programs: nothing is lost in silence, and the profiler does not change what they do. */
#include "profiler/programs.h"

#include <unistd.h>

static void record(const char *name)
{
    instrument(name);
    run("calltree record -o o.ctz ./%s", name);
}

/* ---- Nothing is lost in silence -------------------------------------------------------------- */

static void the_child_of_clone_is_recorded(void **state)
{
    (void)state;
    record("clone-child");
    assert_int_equal(count_in("o.ctz", "processes"), 2);
    assert_int_equal(count_in("o.ctz", "calls"), 1502);
}

static void the_child_of_a_fork_that_runs_no_handlers_is_recorded(void **state)
{
    (void)state;
    write_file("bare.c", ct_str("#include <sys/wait.h>\n#include <unistd.h>\n"
                                "static void in_child(void) {}\n"
                                "int main(void) { _Fork() ? (void)wait(0) : in_child(); }\n"));
    if (run("cc -D_GNU_SOURCE -finstrument-functions bare.c -o bare").exit_status != 0) {
        skip_without("_Fork()");
    }
    output_of("calltree record -o o.ctz ./bare");
    assert_int_equal(count_in("o.ctz", "processes"), 2);
    assert_string_equal(paths_in("o.ctz"), "in_child 1, main 1");
}

static void a_static_program_is_recorded_only_if_it_links_the_profiler(void **state)
{
    (void)state;
    write_file("empty.c", ct_str("int main(void) {}\n"));
    if (run("cc -static empty.c -lz -o empty").exit_status != 0) {
        skip_without("the static C library and zlib");
    }
    compile("cc -static -finstrument-functions", "split-debug.c", "-o alone");
    outcome result = run("calltree record -o o.ctz ./alone");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "nothing was recorded");

    /* ISA-L may be only a shared library. Under `calltree record` the program never calls it. */
    const char *flags =
        output_of("printf %%s \"%s\" | sed \"s/'[^']*libisal[^']*'//\"", profiler_flags());
    compile("cc -static -finstrument-functions -Wl,--warn-unresolved-symbols", "split-debug.c",
            text_of("-o linked %s", flags));
    output_of("calltree record -o o.ctz ./linked");
    assert_string_equal(paths_in("o.ctz"), "main 1, main/outer 1, main/outer/inner 4");
}

static void open_calls_last_until_their_process_ends(void **state)
{
    (void)state;
    record("hang-then-killed");
    assert_true(figure_of("o.ctz", "stuck", "total") >= MILLISECONDS(900));
    assert_int_equal(figure_of("o.ctz", "stuck", "unfinished"), 1);
    output_of("calltree verify --strict o.ctz");

    record("exits");
    uint64_t most = figure_of("o.ctz", "main", "total") - MILLISECONDS(150);
    assert_in_range(figure_of("o.ctz", "by_exit", "total"), MILLISECONDS(50), UINT64_MAX);
    assert_in_range(figure_of("o.ctz", "by_quick_exit", "total"), MILLISECONDS(50), UINT64_MAX);
    assert_in_range(figure_of("o.ctz", "by_exec", "total"), MILLISECONDS(50), most);
}

static void a_handlers_calls_are_recorded_or_counted_in_the_heading(void **state)
{
    (void)state;
    instrument("timer-handler");
    const char *said = output_of("calltree record -o o.ctz ./timer-handler");
    unsigned long dropped = (unsigned long)count_in("o.ctz", "dropped_calls");
    unsigned long kept = (unsigned long)figure_of("o.ctz", "on_timer", "calls");
    assert_string_equal(said, text_of("on_timer ran %lu times\n", kept + dropped));
    assert_contains(output_of("calltree report o.ctz"), text_of("dropped %lu calls", dropped));
}

static void a_process_that_may_not_record_is_said_to_be_missing(void **state)
{
    (void)state;
    if (geteuid() == 0) {
        instrument("drops-root");
    } else {
        compile(
            "cc -finstrument-functions -include sys/stat.h -include stdlib.h -include unistd.h "
            "'-Dsetgid(id)=0' '-Dsetuid(id)=chmod(getenv(\"CALLTREE_FOLDER\"), 0500)' "
            "'-Dwait(no)=wait(0), chmod(getenv(\"CALLTREE_FOLDER\"), 0700)' -include sys/wait.h",
            "drops-root.c", "-o drops-root");
    }
    outcome result = run("calltree record -o o.ctz ./drops-root");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "o.ctz is not the whole run: 1 process is missing");
    assert_contains(run("calltree verify o.ctz").err, "1 process is missing");
}

static void a_full_disk_ends_the_open_calls_and_fails_the_command(void **state)
{
    (void)state;
    instrument("work");
    outcome result = run("ulimit -f 2000; calltree record -o o.ctz ./work 1 300000");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.out, "the program's own output");
    assert_contains(run("calltree verify o.ctz").err, "1 thread was cut short");
    assert_contains(output_of("calltree report o.ctz"), "File too large");

    /* `main` ends with the last call that was recorded. */
    ct_tree *tree = load_file("o.ctz");
    const ct_thread *thread = ct_tree_thread(tree, 0);
    ct_node root = node_with_id(thread, 1);
    ct_node last = node_with_id(thread, ct_thread_node_count(thread));
    assert_int_equal(root.flags, CT_UNFINISHED);
    assert_int_equal(root.start + root.duration, last.start + last.duration);
    ct_tree_free(tree);
}

static void a_ring_with_too_few_blocks_names_a_size_that_serves(void **state)
{
    (void)state;
    instrument("threads");
    const char *least = text_of("%ld", 64 * sysconf(_SC_PAGESIZE));
    outcome result = run("calltree record -o o.ctz --keep-last %s ./threads", least);
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "needs a --keep-last of ");
    const char *size = strrchr(result.err, ' ');
    output_of("calltree record -o o.ctz --keep-last %.*s ./threads", (int)strlen(size) - 1, size);
    assert_int_equal(count_in("o.ctz", "threads"), 73);
}

static void a_ring_that_has_come_round_says_so_and_fails_nothing(void **state)
{
    (void)state;
    instrument("work");
    output_of("calltree record -o o.ctz --keep-last 1M ./work 1 200000");
    assert_contains(output_of("calltree report --strict o.ctz"), "overwrote its older calls");
    output_of("calltree record -o o.ctz --keep-last 1M ./work 1 10");
    assert_null(strstr(output_of("calltree report o.ctz"), "Not the whole run"));
}

static void assert_library_is_recorded(const char *command, const char *file)
{
    output_of("rm -f %s && %s", file, command);
    assert_int_equal(figure_of(file, "library_work", "calls"), 1);
    assert_true(figure_of(file, "flush_cache()", "total") >= MILLISECONDS(200));
}

static void libraries_and_their_destructors_are_recorded_however_the_profiler_comes(void **state)
{
    (void)state;
    const char *shared = "c++ -shared -fPIC -finstrument-functions";
    write_file("plain.c", ct_str("void library_work(void);\nint main(void) { library_work(); }\n"));
    compile(shared, "library.cpp", "-o library.so");
    output_of("cc plain.c ./library.so -o plain && cc plain.c ./library.so %s -o linked",
              profiler_flags());
    assert_library_is_recorded("calltree record ./plain", "calltree.ctz");
    assert_library_is_recorded("./linked", "calltree.ct");

    compile(shared, "library.cpp", text_of("%s -o library.so", profiler_flags()));
    assert_library_is_recorded("./plain", "calltree.ct");
    compile("cc", "host.c", "-ldl -o host");
    output_of("rm calltree.ct && ./host open ./library.so");
    assert_int_equal(figure_of("calltree.ct", "flush_cache()", "calls"), 1);
}

static void link_time_optimization_keeps_the_hooks(void **state)
{
    (void)state;
    compile("gcc -O2 -flto -finstrument-functions", "work.c",
            text_of("%s -o work", profiler_flags()));
    output_of("rm -f calltree.ct && ./work 1 3");
    assert_contains(paths_in("calltree.ct"), "main/last_phase 1, main/solve 1, main/tiny 3");
}

/* ---- The program is not changed -------------------------------------------------------------- */

static void under_record_an_exit_leaves_its_journal_unpacked(void **state)
{
    (void)state;
    instrument("work");
    assert_string_equal(
        output_of("calltree record sh -c './work >/dev/null; ls $CALLTREE_FOLDER' | "
                  "sed 's/.*[.]//' | sort -u"),
        "ctj\n");
}

static void a_closed_standard_output_stays_closed(void **state)
{
    (void)state;
    compile("cc", "zoned.c", text_of("%s -o zoned", profiler_flags()));
    output_of("./zoned >&- && calltree verify run.ctz");
    assert_string_equal(paths_in("run.ctz"), "load 1");
    assert_contains(run("./zoned 1 missing/run.ctz").err, "missing/run.ctj: cannot create");
}

static void a_journal_is_no_more_readable_than_its_output(void **state)
{
    (void)state;
    run_in_out(text_of("umask 22 && touch run.ctz && chmod 600 run.ctz && %s kill",
                       built_program("zoned")));
    assert_string_equal(output_of("stat -c %%a out/run.ctj"), "600\n");
    assert_string_equal(run("umask 0; calltree record sh -c 'stat -c %%a $CALLTREE_FOLDER'").out,
                        "700\n");
}

static void a_thread_that_dlopen_waits_for_may_meet_a_new_library(void **state)
{
    (void)state;
    write_file("helper.cpp", ct_str("int helper(int number) { return number; }\n"));
    output_of("c++ -shared -fPIC -finstrument-functions helper.cpp -o helper.so");
    compile("c++ -shared -fPIC -finstrument-functions", "pool-plugin.cpp",
            "./helper.so -o pool.so");
    compile("cc -finstrument-functions", "host.c", "-ldl -o host");
    assert_string_equal(output_of("timeout -s KILL 60 calltree record ./host open ./pool.so"),
                        "opened\n");
    assert_int_equal(figure_of("calltree.ctz", "helper(int)", "calls"), 1);
}

static void a_signal_to_the_group_or_to_the_command_arrives_once(void **state)
{
    (void)state;
    require_program("python3");
    write_file("count.py",
               ct_str("import signal\n"
                      "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
                      "print(flush=True)\n"
                      "count = 0\n"
                      "while signal.sigtimedwait([signal.SIGUSR1], 0.1 if count else 60):\n"
                      "    count += 1\n"
                      "print(count)\n"));
    write_file("send.py",
               ct_str("import os, signal, subprocess, sys\n"
                      "for send in [os.kill] + 4 * [os.killpg]:\n"
                      "    command = subprocess.Popen(['calltree', 'record', sys.executable, "
                      "'count.py'], stdout=subprocess.PIPE, start_new_session=True)\n"
                      "    command.stdout.readline()\n"
                      "    send(command.pid, signal.SIGUSR1)\n"
                      "    print(int(command.stdout.read()), end='')\n"));
    assert_string_equal(output_of("python3 send.py"), "11111");
}

static void the_users_sanitizer_options_are_kept(void **state)
{
    (void)state;
    assert_string_equal(
        run("ASAN_OPTIONS=detect_leaks=0 calltree record printenv ASAN_OPTIONS").out,
        "verify_asan_link_order=0:detect_leaks=0\n");
}

static void the_commands_options_end_at_the_program_which_it_never_replaces(void **state)
{
    (void)state;
    instrument("work");
    output_of("echo kept >result.csv && calltree record ./work 1 0 -o result.csv");
    assert_string_equal(read_file("result.csv").data, "kept\n");
    outcome result = run("calltree record -o work -- env ./work");
    assert_int_equal(result.exit_status, 2);
    assert_contains(result.err, "would replace the program");
    output_of("./work");
}

/* ---- Names ----------------------------------------------------------------------------------- */

static void names_come_from_a_debug_link_of_the_same_build(void **state)
{
    (void)state;
    require_program("objcopy");
    instrument("split-debug");
    output_of("mkdir .debug && objcopy --only-keep-debug split-debug .debug/x.debug && "
              "objcopy --strip-all --add-gnu-debuglink=.debug/x.debug split-debug x && "
              "calltree record ./x");
    assert_string_equal(paths_in("calltree.ctz"), "main 1, main/outer 1, main/outer/inner 4");
    output_of("echo >>.debug/x.debug && calltree record ./x");
    assert_contains(paths_in("calltree.ctz"), "x+0x");
}

/* The program opens the system's folder of debug files as "debug", here. */
static void names_come_from_the_debug_file_of_a_build_id(void **state)
{
    (void)state;
    require_program("objcopy");
    write_file("redirect.c",
               ct_str("#include <string.h>\n"
                      "int __real_ct_os_open(const char *, int, unsigned);\n"
                      "int __wrap_ct_os_open(const char *path, int flags, unsigned mode) {\n"
                      "    path += strncmp(path, \"/usr/lib/debug/\", 15) ? 0 : 9;\n"
                      "    return __real_ct_os_open(path, flags, mode);\n"
                      "}\n"));
    output_of("cc -c redirect.c && mkdir -p debug/.build-id/01");
    compile("cc -finstrument-functions -Wl,--build-id=0x0123abcd,--wrap=ct_os_open",
            "split-debug.c", text_of("redirect.o %s -o whole", profiler_flags()));
    output_of("objcopy --strip-all whole bare && ./bare");
    assert_contains(paths_in("calltree.ct"), "bare+0x");
    output_of("objcopy --only-keep-debug whole debug/.build-id/01/23abcd.debug && ./bare");
    assert_string_equal(paths_in("calltree.ct"), "main 1, main/outer 1, main/outer/inner 4");
}

static void names_outlive_the_programs_file(void **state)
{
    (void)state;
    compile("cc -finstrument-functions", "host.c", "-ldl -o h");
    output_of("calltree record ./h replace");
    assert_string_equal(paths_in("calltree.ctz"), "main 1, main/step 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_child_of_clone_is_recorded),
        cmocka_unit_test(the_child_of_a_fork_that_runs_no_handlers_is_recorded),
        cmocka_unit_test(a_static_program_is_recorded_only_if_it_links_the_profiler),
        cmocka_unit_test(open_calls_last_until_their_process_ends),
        cmocka_unit_test(a_handlers_calls_are_recorded_or_counted_in_the_heading),
        cmocka_unit_test(a_process_that_may_not_record_is_said_to_be_missing),
        cmocka_unit_test(a_full_disk_ends_the_open_calls_and_fails_the_command),
        cmocka_unit_test(a_ring_with_too_few_blocks_names_a_size_that_serves),
        cmocka_unit_test(a_ring_that_has_come_round_says_so_and_fails_nothing),
        cmocka_unit_test(libraries_and_their_destructors_are_recorded_however_the_profiler_comes),
        cmocka_unit_test(link_time_optimization_keeps_the_hooks),
        cmocka_unit_test(under_record_an_exit_leaves_its_journal_unpacked),
        cmocka_unit_test(a_closed_standard_output_stays_closed),
        cmocka_unit_test(a_journal_is_no_more_readable_than_its_output),
        cmocka_unit_test(a_thread_that_dlopen_waits_for_may_meet_a_new_library),
        cmocka_unit_test(a_signal_to_the_group_or_to_the_command_arrives_once),
        cmocka_unit_test(the_users_sanitizer_options_are_kept),
        cmocka_unit_test(the_commands_options_end_at_the_program_which_it_never_replaces),
        cmocka_unit_test(names_come_from_a_debug_link_of_the_same_build),
        cmocka_unit_test(names_come_from_the_debug_file_of_a_build_id),
        cmocka_unit_test(names_outlive_the_programs_file),
    };
    return RUN_TESTS(tests);
}
