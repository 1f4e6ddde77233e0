/* calltree-mpi and the example, as a user starts them. */
#include "mpi/launcher.h"
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

static const int rank_counts[] = {1, 2, 3, 8};

static outcome convert_on(int ranks, const char *arguments)
{
    return run("%s calltree-mpi convert %s", on_ranks(ranks), arguments);
}

/* Returns the warnings, sorted. */
static const char *assert_converts_as_serial(int ranks, const char *arguments)
{
    output_of("%s calltree-mpi convert %s -o ranks.ct 2>ranks.log || ! cat ranks.log >&2",
              on_ranks(ranks), arguments);
    output_of("calltree convert %s -o serial.ct && cmp serial.ct ranks.ct && rm ranks.ct",
              arguments);
    return output_of("sed -n '/^calltree/p' ranks.log | sort");
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part)) {
        count++;
    }
    return count;
}

/* Keys collide across any cut, units differ, and some files hold no profile. */
static void write_mixed_folder(void)
{
    output_of("mkdir -p in/deeper && echo 'Not a profile.' >in/0-notes && : >in/5-empty");
    for (int i = 1; i <= 11; i++) {
        ct_builder *builder = new_builder();
        ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(i % 4 ? "us" : "ns")));
        record_outline(builder, text_of("@%d.1.0 main:0+1234[f%d:1+2] @9.%d.%d idle:0+%d", i % 3, i,
                                        i % 5, i % 2, i));
        ct_tree *tree = finish_builder(builder);
        save_file(tree, text_of("in/%s%d.ct%s", i > 9 ? "deeper/" : "", i, i % 2 ? ".gz" : ""));
        ct_tree_free(tree);
    }
}

static void a_folder_gives_the_serial_file_on_any_number_of_ranks(void **state)
{
    (void)state;
    write_mixed_folder();
    for (size_t i = 0; i < CT_COUNT_OF(rank_counts); i++) {
        const char *warnings = assert_converts_as_serial(rank_counts[i], "in");
        assert_int_equal(count_of(warnings, "skipped in/0-notes"), 1);
        assert_int_equal(count_of(warnings, "warning"), 2);
    }
    const char *warnings = assert_converts_as_serial(3, "in --unit ms --threads 2 --sync");
    assert_int_equal(count_of(warnings, "rounded to whole ms"), 1);
}

/* Each writes `out`, with some extension. */
static void every_command_gives_the_serial_bytes(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "info in --json >out",
        "report in --by process --format csv --since 1ns --until 500ns --clip >out",
        "report in --group rank --outside f1 --pid 1 --format csv >out",
        "report in --format timemory --name f1 -o out",
        "diff in/deeper in --format json >out",
        "flamegraph in --base in/2.ct -o out.svg",
        "convert in -o out.ctz",
        "convert in --hide main -o out.json",
        "convert in --until 3us --pid 1 -o out.ct",
        "convert in/1.ct.gz -o out.ct",
    };
    write_mixed_folder();
    output_of("cp in/2.ct in/deeper/copy.ct");
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        int ranks = rank_counts[1 + i % (CT_COUNT_OF(rank_counts) - 1)];
        output_of("calltree %s 2>serial.log && mv out* serial", commands[i]);
        output_of("%s calltree-mpi %s 2>ranks.log && cmp serial out* && rm out*", on_ranks(ranks),
                  commands[i]);
        assert_string_equal(output_of("grep ^calltree ranks.log | sort || true"),
                            output_of("sort serial.log"));
    }
    output_of("rm in/deeper/copy.ct");
    assert_int_equal(run("%s calltree-mpi diff in/2.ct in --fail-above 5", on_ranks(2)).exit_status,
                     1);
}

static void real_traces_give_the_serial_file_and_pass_through_the_reference(void **state)
{
    (void)state;
    assert_converts_as_serial(8, text_of("'%s'", shared_path("samples/dftracer")));
    assert_converts_as_serial(3, text_of("'%s'", shared_path("samples/dftracer/g2-cm1")));
    ct_tree *tree = load_file("serial.ct");
    assert_reference_keeps(tree);
    ct_tree_free(tree);
}

static void there_may_be_fewer_files_than_ranks_and_a_profile_stays_exact(void **state)
{
    (void)state;
    write_file("a.folded", ct_str("main;read 3\nmain 1.5\n"));
    write_file("b.folded", ct_str("main;write 4\n"));
    assert_converts_as_serial(8, "b.folded a.folded --from folded");

    ct_builder *builder = new_builder();
    ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("profile")));
    record_outline(builder, "main:0+1234");
    ct_tree *tree = finish_builder(builder);
    save_file(tree, "profile.ct");
    ct_tree_free(tree);
    assert_string_equal(assert_converts_as_serial(2, "profile.ct --unit ms"), "");
}

/* The rank that an error names shows who had the file. */
/* Each of the four files goes to a rank of its own. */
static void a_forked_worker_gets_its_names_from_a_file_that_another_rank_reads(void **state)
{
    (void)state;
    assert_converts_as_serial(4, text_of("'%s'", fixture_path("dftracer/forked-workers")));
}

static void runs_are_balanced_by_size(void **state)
{
    (void)state;
    static const struct {
        int bad_file;
        int rank;
    } cases[] = {{1, 0}, {2, 1}, {5, 1}, {6, 2}};
    output_of("mkdir runs");
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        output_of("for n in 1 2 3 4 5 6 7; do case $n in 1) lines=400;; [67]) lines=200;; "
                  "*) lines=100;; esac; seq $lines | sed 's/.*/main;f 1/' >runs/$n; done; "
                  "printf DFTCGRP2 | dd of=runs/%d conv=notrunc",
                  cases[i].bad_file);
        assert_contains(convert_on(3, "runs -o out.ct").err,
                        text_of("rank %d: runs/%d: ", cases[i].rank, cases[i].bad_file));
    }
}

static void assert_fails_once(const char *arguments, int exit_status, const char *message)
{
    outcome failed = convert_on(2, arguments);
    assert_int_equal(failed.exit_status, exit_status);
    assert_contains(failed.err, message);
    assert_int_equal(count_of(failed.err, message), 1);
    assert_string_equal(run("ls -A | grep -E '^out|^.calltree'").out, "");
}

static void a_failure_is_told_once_and_leaves_no_file(void **state)
{
    (void)state;
    output_of("mkdir notes && echo 'Not a profile.' | tee notes/a >notes/b && "
              "echo 'main 1' >good.folded && printf DFTCGRP2 >cut.ct");
    assert_fails_once("good.folded cut.ct -o out.ct", 1, "calltree: rank 1: cut.ct: ");
    assert_fails_once("missing -o out.ct", 1, "rank 0: missing: cannot open");
    assert_fails_once("notes -o out.ct", 1, "no file holds a profile");
    assert_fails_once("cut.ct -o no/out.ct", 1, "rank 0: no/out.ct: cannot create");
    assert_fails_once("cut.ct -o no/out.ctz", 1, "rank 0: no/out.ctz: cannot create");

    output_of("mkdir twice && for pid in 1 2 3; do echo \"[{'name':'f','ph':'X','ts':1,'dur':2,"
              "'pid':$pid}]\" | tr \\' '\"' >$pid.json; done && "
              "calltree convert 1.json 2.json -o twice/a.ct && "
              "calltree convert 1.json 3.json -o twice/b.ct");
    assert_fails_once("twice --strict -o out.ct", 1,
                      "twice/b.ct and twice/a.ct may hold the same calls");
}

static void misuse_and_help_are_told_once(void **state)
{
    (void)state;
    assert_fails_once("a", 2, "usage: calltree-mpi convert");
    assert_fails_once("a -o out.unknown", 2, "no format has the extension");
    const char *help = output_of("%s calltree-mpi convert --help", on_ranks(2));
    assert_int_equal(count_of(help, "usage: calltree-mpi convert"), 1);
    assert_contains(output_of("%s calltree-mpi --version", on_ranks(1)), "calltree-mpi 1.");
    assert_int_equal(run("%s calltree-mpi", on_ranks(1)).exit_status, 2);
}

static void the_example_records_on_every_rank(void **state)
{
    (void)state;
    const char *example = build_path("examples/mpi/record_ranks");
    assert_string_equal(output_of("%s '%s' pi.ct", on_ranks(3), example),
                        "pi is about 3.141593; pi.ct holds the calls of 3 ranks\n");
    ct_tree *tree = load_file("pi.ct");
    assert_verifies(tree);
    assert_int_equal(ct_tree_thread_count(tree), 3);
    assert_int_equal(ct_thread_node_count(ct_tree_thread(tree, 2)), 7);
    ct_tree_free(tree);
}

/* Open MPI gives each rank one, wherever the output goes. */
static void a_table_has_no_colour_even_on_a_terminal(void **state)
{
    (void)state;
    require_program("python3");
    const char *terminal =
        "env -u NO_COLOR TERM=xterm python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])'";
    write_file("a.folded", ct_str("main;read 3\n"));
    assert_contains(output_of("%s calltree report a.folded", terminal), "\033[");
    const char *table = output_of("%s %s calltree-mpi report a.folded", on_ranks(1), terminal);
    assert_contains(table, "read");
    assert_null(strchr(table, '\033'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_gives_the_serial_file_on_any_number_of_ranks),
        cmocka_unit_test(every_command_gives_the_serial_bytes),
        cmocka_unit_test(real_traces_give_the_serial_file_and_pass_through_the_reference),
        cmocka_unit_test(there_may_be_fewer_files_than_ranks_and_a_profile_stays_exact),
        cmocka_unit_test(a_forked_worker_gets_its_names_from_a_file_that_another_rank_reads),
        cmocka_unit_test(runs_are_balanced_by_size),
        cmocka_unit_test(a_failure_is_told_once_and_leaves_no_file),
        cmocka_unit_test(misuse_and_help_are_told_once),
        cmocka_unit_test(the_example_records_on_every_rank),
        cmocka_unit_test(a_table_has_no_colour_even_on_a_terminal),
    };
    return RUN_TESTS(tests);
}
