/* The examples and the scripts. */
#include "support/places.h"
#include "support/shell.h"
#include "support/trees.h"

static void the_round_trip_example_finds_its_trees_equal(void **state)
{
    (void)state;
    const char *printed = output_of("'%s' trip.ct", build_path("examples/round_trip"));
    assert_contains(printed, "thread 2\n"
                             "  train 900 us loss=0.25\n"
                             "    read 115 us path=a.npz size=4096 cached=true\n"
                             "    close 5 us result=-1\n"
                             "The loaded tree equals the saved one.\n");
    output_of("calltree verify trip.ct");

    outcome failed = run("'%s' no/such/folder.ct", build_path("examples/round_trip"));
    assert_int_equal(failed.exit_status, 1);
    assert_contains(failed.err, "No such file");
}

static void the_slowest_calls_example_lists_ten_in_order(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("a:0+1 b:0+12 c:0+3 d:0+4 e:0+5 f:0+6 @2.2.0 g:0+7 h:0+8 i:0+9 "
                            "j:0+2 k:0+11 \033:0+10 all:0+99{ct.flags=4}");
    save_file(tree, "slow.ct");
    ct_tree_free(tree);
    const char *program = build_path("examples/slowest_calls");
    assert_string_equal(output_of("'%s' slow.ct | awk '{ printf \"%%s \", $NF }'", program),
                        "b k \\x1b i h g f e d c ");
    assert_contains(run("'%s' missing.ct", program).err, "missing.ct: cannot open");
}

static void the_prune_example_drops_short_calls(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("main:0+900[short:0+299 long:300+300[inner:310+5]]");
    save_file(tree, "in.ct");
    ct_tree_free(tree);
    output_of("'%s' in.ct out.ct 300", build_path("examples/prune"));
    tree = load_file("out.ct");
    assert_string_equal(outline_of(tree), "main:0+900[long:300+300]");
    ct_tree_free(tree);
}

static void the_annotate_example_adds_an_arg_and_metadata(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("main:0+900[read:0+8{ct.bytes=20}]");
    save_file(tree, "in.ct");
    ct_tree_free(tree);
    output_of("'%s' in.ct out.ct nightly", build_path("examples/annotate"));
    tree = load_file("out.ct");
    assert_string_equal(outline_of(tree), "main:0+900[read:0+8{ct.bytes=20,rate=2.5}]");
    assert_text(ct_metadata_find(ct_tree_metadata(tree), "note")->as.string, "nightly");
    ct_metadata of_thread = ct_thread_metadata(ct_tree_thread(tree, 0));
    assert_int_equal(ct_metadata_find(of_thread, "nodes")->as.u64, 2);
    ct_tree_free(tree);
}

static void the_stream_example_reads_a_file_larger_than_its_limit(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    for (uint32_t call = 0; call < 80000; call++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, call % 40, 0});
        ct_enter(recorder, ct_intern(recorder, ct_str("step")), 0, call);
        ct_leave(recorder, call + 1);
    }
    ct_tree *tree = finish_builder(builder);
    save_file(tree, "big.ct");
    ct_tree_free(tree);
    assert_true(read_file("big.ct").size > 4 << 20);
    assert_contains(output_of("'%s' 3 big.ct", build_path("examples/stream")), "80000 calls in ");
}

/* Runs need_packages with a compiler that lacks cmocka.h and this stand-in for apt-get. */
static outcome need_cmocka_with(const char *apt_get)
{
    require_program("bash");
    output_of("mkdir -p bin && cd bin && printf '#!/bin/sh\\n%s\\n' >apt-get && "
              "printf '#!/bin/sh\\n! grep -q cmocka\\n' >cc && "
              "printf '#!/bin/sh\\nshift; exec \"$@\"\\n' >sudo && chmod +x *",
              apt_get);
    return run("CC=cc PATH=\"$PWD/bin:$PATH\" bash -c 'source \"$0\"; need_packages zlib1g-dev "
               "cmake libcmocka-dev' '%s'",
               source_path("tests/support/packages.sh"));
}

static void the_scripts_install_only_what_is_missing_or_else_name_it(void **state)
{
    (void)state;
    outcome installed = need_cmocka_with("echo \"$@\" >asked");
    assert_int_equal(installed.exit_status, 0);
    assert_contains(installed.err, "Missing: libcmocka-dev.");
    assert_contains(read_file("asked").data, "--no-install-recommends libcmocka-dev\n");

    outcome refused = need_cmocka_with("exit 100");
    assert_int_equal(refused.exit_status, 1);
    assert_contains(refused.err, "sudo apt-get install libcmocka-dev\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_round_trip_example_finds_its_trees_equal),
        cmocka_unit_test(the_slowest_calls_example_lists_ten_in_order),
        cmocka_unit_test(the_prune_example_drops_short_calls),
        cmocka_unit_test(the_annotate_example_adds_an_arg_and_metadata),
        cmocka_unit_test(the_stream_example_reads_a_file_larger_than_its_limit),
        cmocka_unit_test(the_scripts_install_only_what_is_missing_or_else_name_it),
    };
    return RUN_TESTS(tests);
}
