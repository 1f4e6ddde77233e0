/* Ark profiles, modules and lines that the tests make themselves. */
#include "convert/checks.h"

#include "core/base/bytes.h"

#include <calltree/analyze.h>

#define MAIN "LApp::main; "
#define SEND MAIN "Lnet/Client::send; "

static const ct_import_options defaults = {0};
static const size_t frame_sizes[] = {16, 24, 40, 8, 12, 20};

static const char tagged_lines[] = "thread_id = 5; " SEND "2\n"
                                   "thread_id = 5; " SEND "1\n"
                                   "thread_id = 5; " MAIN "__unknown_module::777; 1\n"
                                   "thread_id = 6; " SEND "1\n"
                                   "thread_id = 6; " MAIN "1\n"
                                   "thread_id = 6; 1\n";

static void write_small_profile(void)
{
    write_file("app.abc", small_abc_module().file);
    write_file("small.aspt", small_aspt_profile(24, "app.abc"));
}

static const char *lines_of(const char *arguments)
{
    outcome result = run("calltree convert %s --to ark -o -", arguments);
    assert_string_equal(result.err, "");
    return result.out;
}

static uint64_t samples_in(ct_tree *tree)
{
    ct_statistics statistics;
    assert_ok(ct_tree_statistics(tree, &statistics, NULL), NULL);
    ct_tree_free(tree);
    return statistics.root_duration_sum.low;
}

/* ---- Samples --------------------------------------------------------------------------------- */

static void every_frame_size_is_found_from_the_content(void **state)
{
    (void)state;
    write_small_profile();
    for (size_t i = 0; i < CT_COUNT_OF(frame_sizes); i++) {
        ct_tree *tree =
            import_content(small_aspt_profile(frame_sizes[i], "app.abc"), defaults, NULL);
        assert_int_equal(entry_of(tree, "frame_size").as.u64, frame_sizes[i]);
        assert_string_equal(shape_of(tree),
                            "@0.5.0 LApp::main:0+4[Lnet/Client::send:0+2 Lnet/Client::send:2+1 "
                            "__unknown_module::777:3+1] @0.6.0 LApp::main:0+2["
                            "Lnet/Client::send:0+1 System_Frame:1+1] System_Frame:2+1");
        assert_contains(outline_of(tree),
                        text_of("send:0+2{module_key=%d,method_offset=%u,active=1,suspended=1}",
                                SMALL_ABC_KEY, (unsigned)small_abc_module().send));
        assert_text(node_with_id(ct_tree_thread(tree, 0), 1).category, "app.abc");
        ct_tree_free(tree);
    }
    assert_contains(output_of("calltree info --json --weight suspended small.aspt"),
                    "\"root_duration_sum\": 2,");
}

static void a_doubtful_frame_size_is_mentioned_and_can_be_given(void **state)
{
    (void)state;
    begin_aspt(24);
    put_aspt_sample(5, 1, 1);
    put_number(1, 8);
    put_number(1, 8);
    put_number(0, 8);
    put_number(5, 1);
    ct_tree_free(import_content(made_file(), defaults, "read as 16 bytes, but 24 fit as well"));

    ct_setting size = {"ark-frame-size", "24"};
    ct_import_options given = {.settings = &size, .setting_count = 1};
    ct_tree_free(import_content(made_file(), given, "the record at byte 40 is cut short"));
    size.value = "17";
    assert_refused(made_file(), given, CT_ERR_ARGUMENT, "16, 24 or 40");
}

static void damage_is_refused_unless_the_frame_size_is_given(void **state)
{
    (void)state;
    write_small_profile();
    ct_setting size = {"ark-frame-size", "16"};
    ct_import_options given = {.settings = &size, .setting_count = 1};
    const size_t fourth_at = 3 * (16 + 2 * 16);
    ct_string file = small_aspt_profile(16, "app.abc");
    const ct_string damaged[] = {
        patched(file, fourth_at + 4, 3, 4),
        patched(file, fourth_at + 8, 101, 8),
        patched(file, fourth_at + 8, UINT64_C(1) << 60, 8),
        patched(file, fourth_at + 4, 0, 8),
    };
    for (size_t i = 0; i < CT_COUNT_OF(damaged); i++) {
        assert_refused(damaged[i], defaults, CT_ERR_CORRUPT,
                       "byte 144 makes no sense; --ark-frame-size 16 reads");
        assert_int_equal(samples_in(import_content(damaged[i], given, "byte 144 is damaged")), 3);
    }
    assert_refused(patched(file, fourth_at + 48 + 20, UINT64_MAX, 8), defaults, CT_ERR_CORRUPT,
                   "byte 192 makes no sense");
}

static void check_cuts(size_t frame_size)
{
    ct_string file = small_aspt_profile(frame_size, "app.abc");
    size_t word = frame_size == 16 || frame_size >= 24 ? 8 : 4;
    size_t sample = 8 + word + 2 * frame_size;
    size_t module = 3 * word + 4 + strlen("app.abc");
    const size_t sizes[] = {sample, sample, sample, sample, module, sample, sample - frame_size,
                            sample};
    size_t record = 0;
    size_t whole_size = 0;
    for (size_t size = 1; size < file.size; size++) {
        if (size == whole_size + sizes[record]) {
            whole_size += sizes[record++];
        }
        ct_import_options options = {.format = "aspt"};
        ct_tree *tree = NULL;
        ct_error error;
        heard warnings = {0};
        options.load.warnings = listen_with(&warnings);
        ct_status status = ct_import_memory(file.data, size, &options, &tree, &error);
        const char *heard_text = ct_str(warnings.text).data;
        if (status != CT_OK) {
            assert_status(status, record == 0 ? CT_ERR_TRUNCATED : CT_OK, &error);
        } else if (record < 2 && strstr(heard_text, "fit as well")) {
            ct_tree_free(tree); /* so little can pass for frames of another size */
        } else {
            assert_int_equal(samples_in(tree), record - (record > 4));
            assert_int_equal(strstr(heard_text, "cut short") != NULL, size != whole_size);
        }
    }
    assert_refused((ct_string){file.data, file.size - 1}, (ct_import_options){.strict = true},
                   CT_ERR_TRUNCATED, "cut short");
}

static void a_profile_cut_at_any_byte_keeps_its_whole_samples(void **state)
{
    (void)state;
    for (size_t i = 0; i < CT_COUNT_OF(frame_sizes); i++) {
        check_cuts(frame_sizes[i]);
    }
}

/* ---- Modules --------------------------------------------------------------------------------- */

static void modules_are_found_as_recorded_beside_or_under_a_directory(void **state)
{
    (void)state;
    output_of("mkdir -p run sdk/lib wrong && mkfifo wrong/pipe.abc");
    write_file("run/p.aspt", small_aspt_profile(16, "sdk/lib/m.abc"));
    write_file("run/q.aspt", small_aspt_profile(16, "/no such root/lib/m.abc"));
    write_file("run/r.aspt", small_aspt_profile(16, "wrong/pipe.abc"));
    write_file("run/s.aspt", small_aspt_profile(16, "/no such root/../sdk/lib/m.abc"));
    write_file("sdk/lib/m.abc", small_abc_module().file);
    write_file("wrong/m.abc", patched(small_abc_module().file, 8, 5, 4));
    assert_string_equal(lines_of("run/p.aspt"), tagged_lines);
    assert_string_equal(lines_of("run/q.aspt --ark-module-dir wrong --ark-module-dir sdk"),
                        tagged_lines);
    assert_contains(run("calltree info run/q.aspt --ark-module-dir wrong").err,
                    "wrong/m.abc: its checksum is 5, not");
    assert_contains(run("calltree info run/r.aspt").err, "not found");
    assert_contains(run("calltree info run/s.aspt").err, "not found");

    outcome missing = run("calltree convert run/q.aspt --strict --to ark -o -");
    assert_int_equal(missing.exit_status, 0);
    assert_contains(missing.err,
                    "lib/m.abc have no names: it was not found; give --ark-module-dir");
    assert_contains(missing.out, text_of("thread_id = 6; __unknown_module::%u; 1\n",
                                         (unsigned)small_abc_module().main));
    output_of("cp sdk/lib/m.abc run");
    assert_string_equal(lines_of("run/q.aspt"), tagged_lines);
}

static void frames_that_no_module_names_get_fallback_names(void **state)
{
    (void)state;
    write_small_profile();
    small_abc module = small_abc_module();
    begin_aspt(16);
    put_aspt_module(SMALL_ABC_KEY, module.checksum, "app.abc");
    put_aspt_module(SMALL_ABC_KEY, 1, "ignored.abc");
    put_aspt_module(SMALL_ABC_KEY + 8, module.checksum, "/elsewhere/app.abc");
    put_aspt_sample(1, 0, 3);
    put_aspt_frame(SMALL_ABC_KEY + 16, 9);
    put_aspt_frame(SMALL_ABC_KEY + 8, module.main);
    put_aspt_frame(SMALL_ABC_KEY, 3);
    write_file("odd.aspt", made_file());
    outcome result = run("calltree convert odd.aspt --to ark --ark-status -o -");
    assert_string_equal(result.out,
                        "thread_id = 1; app.abc::__unknown_3; " MAIN "__unknown_module::9; 1\n");
    assert_contains(result.err, "1 method whose module is never announced");
    assert_contains(result.err, "1 method that its module does not list");
    assert_string_equal(output_of("calltree convert odd.aspt -o odd.ct && "
                                  "calltree convert odd.ct --to ark-modules -o -"),
                        text_of("%u app.abc\n1 ignored.abc\n%u /elsewhere/app.abc\n",
                                (unsigned)module.checksum, (unsigned)module.checksum));
}

static void assert_module_warns(ct_string module, const char *warning)
{
    write_file("app.abc", module);
    assert_int_equal(samples_in(import_path("small.aspt", defaults, warning)), 7);
}

static void a_cut_or_damaged_module_costs_only_its_names(void **state)
{
    (void)state;
    write_small_profile();
    small_abc module = small_abc_module();
    ct_string file = module.file;
    for (size_t size = 0; size < file.size; size++) {
        assert_module_warns((ct_string){file.data, size}, "app.abc have no names");
    }
    assert_module_warns(patched(file, 0, 'X', 1), "it is not an .abc file");
    assert_module_warns(patched(file, module.main + 9, 11, 1), "a tag is unknown");
    assert_module_warns(patched(file, 32, UINT32_MAX, 4), "list of classes runs past the end");
    assert_module_warns(patched(file, file.size - 4, UINT32_MAX, 4), "a class runs past the end");
    assert_module_warns(patched(file, 28, 1, 1), "does not match its own checksum");
    uint64_t client = ct_get_u32((const uint8_t *)file.data + file.size - 12);
    assert_module_warns(patched(file, file.size - 8, client << 32 | client, 8), "classes overlap");
}

/* ---- Lines ----------------------------------------------------------------------------------- */

static void each_mode_of_the_converter_is_written(void **state)
{
    (void)state;
    write_small_profile();
    output_of("calltree convert small.aspt -o small.ct && rm app.abc");
    assert_string_equal(lines_of("small.ct"), tagged_lines);
    assert_string_equal(lines_of("small.ct --ark-threads merged"),
                        SEND "3\n" SEND "1\n" MAIN "__unknown_module::777; 1\n" MAIN "1\n1\n");
    assert_string_equal(lines_of("small.ct --ark-threads merged --ark-status --ark-system-frames"),
                        "status = active; " SEND "2\n"
                        "status = suspended; " SEND "1\n"
                        "status = active; " SEND "1\n"
                        "status = active; " MAIN "__unknown_module::777; 1\n"
                        "status = suspended; " MAIN "System_Frame; 1\n"
                        "status = active; System_Frame; 1\n");
    assert_string_equal(output_of("mkdir a.csv && for name in out.csv out.csv.gz plain; do "
                                  "calltree convert small.ct --to ark --ark-threads files "
                                  "-o a.csv/$name; done; LC_ALL=C ls a.csv | xargs"),
                        "out5.csv out5.csv.gz out6.csv out6.csv.gz plain5 plain6\n");
    assert_string_equal(output_of("cat a.csv/out5.csv; gzip -dc a.csv/out6.csv.gz"), tagged_lines);
    output_of("calltree convert small.ct --to ark --ark-threads files -o a.csv/out.csv.gz");
    assert_contains(
        run("cp small.ct in5.ct; calltree convert in5.ct --to ark --ark-threads files -o in.ct")
            .err,
        "in5.ct: a thread's lines would replace this file");
    output_of("cmp small.ct in5.ct");
    assert_contains(run("calltree convert small.ct --to ark --ark-threads files -o -").err,
                    "needs a path");
    assert_contains(run("calltree convert small.ct --to ark --ark-threads some -o -").err,
                    "tagged, merged or files");
}

static void lines_import_with_their_thread_and_status(void **state)
{
    (void)state;
    const char *lines = "thread_id = 5; status = active; a; b;c; 2\n"
                        "thread_id = 5; status = suspended; a; b;c; 3\n"
                        "thread_id = 6; status = active; 4\n";
    ct_tree *tree = import_content(ct_str(text_of("%s%s", lines, "7\r\n\r\nx y; 1\r\nx y; 1\r\n")),
                                   defaults, NULL);
    assert_string_equal(outline_of(tree), "@0.0.0 (no stack):0+7 x y:7+2 "
                                          "@0.5.0 a:0+5[b;c:0+5{active=2,suspended=3}] "
                                          "@0.6.0 (no stack):0+4{active=4}");
    ct_tree_free(tree);
    write_file("cold.csv", ct_str(lines));
    assert_string_equal(lines_of("cold.csv --ark-status"), lines);
    assert_contains(run("calltree convert cold.csv --to ark-modules -o -").err, "lists no modules");

    write_file("java.txt", ct_str("main;Ljava/lang/String; 3\n"));
    assert_contains(output_of("calltree info --json java.txt"), "\"format\": \"folded\"");
}

static void damaged_lines_are_counted_and_a_cut_one_is_mentioned(void **state)
{
    (void)state;
    ct_import_options options = {.format = "ark"};
    ct_string lines = ct_str("a; 1\nthread_id = 4294967296; a; 1\nstatus = lost; a; 1\na; \n"
                             "a 1\na; 18446744073709551616\n");
    assert_int_equal(
        samples_in(import_content(lines, options, "skipped 5 damaged lines, the first at line 2")),
        1);
    assert_refused(ct_str("a; 18446744073709551615\nb; 1\n"), options, CT_ERR_LIMIT, "64 bits");
    assert_refused(small_aspt_profile(16, "app.abc"), options, CT_ERR_FORMAT, "is called aspt");

    lines = ct_str("thread_id = 5; a; 10\nthread_id = 5; status = active; b; 20\n");
    for (size_t size = strcspn(lines.data, "\n") + 2; size < lines.size; size++) {
        ct_tree *tree = import_content((ct_string){lines.data, size}, defaults, "line");
        assert_contains(shape_of(tree), "a:0+10");
        ct_tree_free(tree);
    }
}

static void any_tree_can_be_written_and_its_names_stay_frames(void **state)
{
    (void)state;
    ct_tree *tree = tree_of("thread_id = 9:0+10[a; b\n:0+3 m:3+0{ct.flags=2} a; b\n:4+3] "
                            "@2.1.0 :0+1 thread_id = 9:1+1");
    save_file(tree, "trace.ct");
    ct_tree_free(tree);
    outcome result = run("calltree convert trace.ct --to ark -o -");
    assert_string_equal(result.out, "thread_id = 1; thread_id : 9; 5\n"
                                    "thread_id = 1; thread_id : 9; a: b?; 6\n"
                                    "thread_id = 1; _; 1\n");
    assert_contains(result.err, "changed names");

    write_file("decimal.folded", ct_str("a;b 1.5\na 0.25\n"));
    result = run("calltree convert decimal.folded --to ark --ark-threads merged -o -");
    assert_string_equal(result.out, "a; b; 2\n");
    assert_contains(result.err, "rounded");
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    write_small_profile();
    sweep_conversion("small.aspt", "ark");
    write_file("lines.csv", ct_str(tagged_lines));
    sweep_conversion("lines.csv", "ark");
}

static void lines_that_have_been_through_a_spreadsheet_mean_the_same(void **state)
{
    (void)state;
    static const char *const texts[][2] = {
        {"Column 1\nmain; f; 3\n", "1 damaged line"},
        {"stack; name; count\nmain; f; 2\nmain; 0\nmain; f; 1\n", "1 damaged line"},
        {"a; b; c; d\nthread_id = 0; main; f; 3\n", "1 damaged line"},
        {"Thread Id = 0; main; f; 1\nthread_id = 0; main; f; 2\n", NULL},
        {"main; f; 1,\nmain; f; 2;;\n", NULL},
        {"\"main; f; 1\"\n\"main; f; 2\",\n", NULL},
    };
    for (size_t i = 0; i < CT_COUNT_OF(texts); i++) {
        ct_tree *tree = import_content(ct_str(texts[i][0]), defaults, texts[i][1]);
        assert_string_equal(shape_of(tree), "@0.0.0 main:0+3[f:0+3]");
        ct_tree_free(tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_frame_size_is_found_from_the_content),
        cmocka_unit_test(a_doubtful_frame_size_is_mentioned_and_can_be_given),
        cmocka_unit_test(damage_is_refused_unless_the_frame_size_is_given),
        cmocka_unit_test(a_profile_cut_at_any_byte_keeps_its_whole_samples),
        cmocka_unit_test(modules_are_found_as_recorded_beside_or_under_a_directory),
        cmocka_unit_test(frames_that_no_module_names_get_fallback_names),
        cmocka_unit_test(a_cut_or_damaged_module_costs_only_its_names),
        cmocka_unit_test(each_mode_of_the_converter_is_written),
        cmocka_unit_test(lines_import_with_their_thread_and_status),
        cmocka_unit_test(damaged_lines_are_counted_and_a_cut_one_is_mentioned),
        cmocka_unit_test(any_tree_can_be_written_and_its_names_stay_frames),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
        cmocka_unit_test(lines_that_have_been_through_a_spreadsheet_mean_the_same),
    };
    return RUN_TESTS(tests);
}
