/* Reading the output of `perf script`. */
#include "support/importing.h"

static imported import_perf(const char *text, const char *weight)
{
    return import_bytes(ct_str(text), (ct_import_options){.weight = weight});
}

static void stacks_are_weighed_by_their_periods_in_their_threads(void **state)
{
    (void)state;
    imported result = import_bytes(busy_perf(), (ct_import_options){.strict = true});
    assert_string_equal(result.format, "perf");
    assert_string_equal(result.unit, "ns");
    assert_string_equal(
        result.outline,
        "@7.7.0 main:0+30[f(int) const:0+30{samples=2} [libc.so.6]:30+0{page-faults=3}] "
        "@7.8.0 (no stack):0+5{samples=1}");
    assert_contains(result.warnings, "'cpu-clock', the first of 2 events");
    assert_contains(result.warnings, "perf lost samples in 1 place");

    ct_tree *tree = tree_from_bytes(busy_perf());
    assert_string_equal(thread_text(tree, 0, CT_KEY_THREAD_NAME), "app");
    assert_string_equal(thread_text(tree, 1, CT_KEY_THREAD_NAME), "Worker 2");
    ct_node node;
    assert_true(ct_thread_node(ct_tree_thread(tree, 0), 0, &node));
    assert_text(node.category, "app (deleted)");
    ct_tree_free(tree);
}

static void another_event_or_the_count_of_samples_can_weigh(void **state)
{
    (void)state;
    imported faults = import_perf(busy_perf().data, "page-faults");
    assert_string_equal(faults.unit, "page-faults");
    assert_contains(faults.outline,
                    "main:0+3[f(int) const:0+0{cpu-clock=30} [libc.so.6]:0+3{samples=1}]");
    assert_contains(import_perf(busy_perf().data, "samples").outline,
                    "f(int) const:0+2{cpu-clock=30}");
    assert_contains(import_perf(busy_perf().data, "cycles").message,
                    "the file has cpu-clock, page-faults, samples");
    assert_string_equal(
        import_perf("a 1 1.0: 2 cycles:u:\n\t1 f (/a)\n\na 1 2.0: 3 cycles:k:\n\t1 f (/a)\n",
                    "cycles:k")
            .outline,
        "f:0+3{cycles:u=2,samples=1}");
}

static void any_choice_of_fields_gives_the_same_stack(void **state)
{
    (void)state;
    static const char *const headers[][2] = {
        {"a b 1 [003] 5.000000001:          4 cycles: ", "4"},
        {"a 2  1/1     K     5.01:          4   cycles:P: ", "4"},
        {"a 2     1 [003] cycles: ", "1"},
        {"a     1          4 cycles: ", "4"},
        {"a:b:     1 5.01: sched:sched_switch: prev_comm=a {\"x\": 1}", "1"},
        {"a     1  5.01:          4 ", "4"},
        {"a     1          4 ", "4"},
        {"    1 ", "1"},
        {"# a     1  5.01:          4 cycles: ", "4"},
    };
    static const char *const frames[] = {
        "\t          400570 f+0x1b (/bin/a)\n\t          4005b1 main (/bin/a)\n",
        "\t          400570 f\r\n\t          4005b1 main+0x0\r\n\r\n",
        "                  400570 f (inlined)\n                  4005b1 main ([vdso])",
        "\t          400570 f\n  a.c:3 (inlined)\n\t          4005b1 main (/bin/a)\n  a.c:9\n",
        "\t            116f f\n\t            11a8 main\n insn: 48 01\n|6        a += b;\n",
    };
    for (size_t i = 0; i < CT_COUNT_OF(headers); i++) {
        for (size_t j = 0; j < CT_COUNT_OF(frames); j++) {
            imported result = import_perf(text_of("%s\n%s", headers[i][0], frames[j]), NULL);
            assert_string_equal(result.warnings, "");
            assert_string_equal(result.outline, text_of("main:0+%s[f:0+%s{samples=1}]",
                                                        headers[i][1], headers[i][1]));
        }
    }
}

static void a_recording_without_stacks_has_one_frame_a_sample(void **state)
{
    (void)state;
    assert_string_equal(
        import_perf(
            "              dd     1  1.5:          2 cycles:            401000 f+0x3 (/bin/dd)\n"
            "              dd     1  1.6:          3 cycles:  ffffffff81000000 [unknown] "
            "([kernel.kallsyms])\n",
            NULL)
            .outline,
        "f:0+2{samples=1} [kernel.kallsyms]:2+3{samples=1}");
    assert_string_equal(
        import_perf("  dd     1          2 cycles:   401000 f (/bin/dd)\n", NULL).outline,
        "f:0+2{samples=1}");
}

static void other_fields_are_no_part_of_a_samples_only_frame(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "dd 1 1.5: cycles:     7ffce32669c9 [unknown] ([stack])           401000 f (/bin/dd)",
        "dd 1 1.5: cycles:     7ffce32669c9 table+0x0 ffffffff81c476f8 f+0x28",
        "dd 1 1.5: cycles:            401000 f+0x3 (/bin/dd) ilen: 2 insn: 48 01",
        "dd 1 1.5: branches:            401000 f (/bin/dd) =>           402000 g (/bin/dd)",
        "    1  1.5: cycles:            401000 f",
    };
    for (size_t i = 0; i < CT_COUNT_OF(lines); i++) {
        assert_string_equal(import_perf(text_of("%s\n", lines[i]), NULL).outline,
                            "f:0+1{samples=1}");
    }
}

static void an_event_is_header_enough(void **state)
{
    (void)state;
    static const char *const texts[][2] = {
        {"         4 cycles:u: \n\t            116f f\n", "4"},
        {"a: b          4 cycles: \n\t            116f f\n", "4"},
        {"a cycles: \n\t            116f f\n", "1"},
        {"cycles:            401000 f (/bin/dd)\n", "1"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(texts); i++) {
        assert_string_equal(import_perf(texts[i][0], NULL).outline,
                            text_of("@0.0.0 f:0+%s{samples=1}", texts[i][1]));
    }
}

static void a_tracepoints_text_is_no_frame(void **state)
{
    (void)state;
    assert_string_equal(import_perf("a 1 1.0: app:note: 12 pages\n", NULL).outline,
                        "(no stack):0+1{samples=1}");
    assert_string_equal(import_perf("1 [000] 1.0: app:note: x=1\n", NULL).format, "perf");
}

static void a_title_is_no_sample_and_stacks_need_headers(void **state)
{
    (void)state;
    imported result = import_perf("Run 3\n\na 1 1.0: 2 cycles:\n\t1 f (/a)\n", NULL);
    assert_string_equal(result.outline, "f:0+2{samples=1}");
    assert_string_equal(result.warnings, "skipped 1 damaged line, at line 1\n");
    assert_contains(import_perf("\n\t          400570 f\n\n", NULL).message,
                    "no sample has a header");
}

static void damage_costs_only_its_own_sample(void **state)
{
    (void)state;
    const char *whole = "a 1 1.0: 2 cycles:\n\t1 f (/a)\n\t2 main (/a)\n\n";
    const char *outline = "main:0+2[f:0+2{samples=1}]";
    imported cut = import_perf(text_of("%sa 1 2.0: 7 cycles:\n\t1 f (/a)\n\t2 ma", whole), NULL);
    assert_string_equal(cut.outline, outline);
    assert_string_equal(cut.warnings, "skipped 1 sample that is cut short, at line 7\n");

    const char *garbled = text_of("%s?!\n\t3 g (/a)\n", whole);
    assert_string_equal(import_perf(garbled, NULL).outline, outline);
    assert_string_equal(import_perf(garbled, NULL).warnings,
                        "skipped 2 damaged lines, the first at line 5\n");
    assert_int_equal(import_bytes(ct_str(garbled), (ct_import_options){.strict = true}).status,
                     CT_ERR_CORRUPT);
}

static void a_recording_with_no_samples_is_empty(void **state)
{
    (void)state;
    imported result = import_perf("# ========\n# captured on    : today\n#\n", NULL);
    assert_int_equal(result.status, CT_OK);
    assert_string_equal(result.outline, "");
}

static void every_sample_file_has_its_figures(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        const char *event;
        int samples;
        int weight;
    } files[] = {
        {"cycles-instructions", "instructions", 333, 333},
        {"cycles-instructions", "cycles", 111, 111},
        {"dd-stacks", "cpu-clock", 11, 111111110},
        {"funcab-pid", "cpu-clock", 228, 228},
        {"java-faults", "page-faults", 23, 200},
        {"js-stacks", "cpu-clock", 2, 2},
        {"mirageos-stacks", "cpu-clock", 53, 53},
    };
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        const char *path = shared_path(text_of("samples/perf/%s-01.txt", files[i].name));
        output_of("calltree convert --strict '%s' --weight %s -o saved.ct", path, files[i].event);
        assert_contains(output_of("calltree info --json saved.ct"),
                        text_of("\"root_duration_sum\": %d,", files[i].weight));
        assert_contains(output_of("calltree info --json --weight samples saved.ct"),
                        text_of("\"root_duration_sum\": %d,", files[i].samples));
    }
}

static void unusual_events_modules_and_thread_names_are_read_right(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"hybrid-cores",
         "main:0+10000000[startup:0+200000{samples=1} factor:200000+9800000{samples=2}]"},
        {"module-without-folder", "[bpf_prog_0a1b_filter:0+3000{samples=3} memcpy:"},
        {"offset-in-module", " main:0+500000[[libm.so.6]:0+500000{samples=2}]"},
        {"event-names-collide", "parse:0+100{samples=1} solve:100+0{cycles=900}"},
        {"time-in-thread-name", "@21.21.0 receive:0+2000000{samples=2}"},
        {"colon-in-thread-name", "@4242.4242.0 solve:0+250000{samples=1}"},
        {"frames-not-indented", "flush:0+1[sys_write:0+1{samples=1}] format:1+1{samples=1}"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        ct_string text = read_file(fixture_path(text_of("perf/%s.perf", cases[i][0])));
        assert_contains(import_bytes(text, (ct_import_options){.strict = true}).outline,
                        cases[i][1]);
    }
    const char *colliding = read_file(fixture_path("perf/event-names-collide.perf")).data;
    assert_contains(import_perf(colliding, "cycles").outline,
                    "parse:0+0{cycles:u=100} solve:0+900");
}

static void text_that_is_cut_inside_a_stack_is_counted_as_cut(void **state)
{
    (void)state;
    const char *first = "a 1 1.0: 2 cycles:\n\t1 f (/a)\n\t2 main (/a)\n\na 1 2.0: 3 cycles:\n";
    const char *stack = "\t1 f (/a)\n\t2 main (/a)\n";
    for (int size = 0; size + 1 < (int)strlen(stack); size++) {
        imported result = import_perf(text_of("%s%.*s", first, size, stack), NULL);
        assert_string_equal(result.outline, "main:0+2[f:0+2{samples=1}]");
        assert_contains(result.warnings, "1 sample that is cut short");
    }
    assert_string_equal(import_perf(text_of("%s%s", first, stack), NULL).warnings, "");
    assert_string_equal(import_perf(text_of("%s\t1 f (/a)\n\n", first), NULL).warnings, "");
}

static void a_last_stack_with_a_new_root_survives_the_loss_of_its_blank_line(void **state)
{
    (void)state;
    const char *text = "a 1 1.0: 2 cycles:\n\t1 f (/a)\n\t2 main (/a)\n\n"
                       "a 1 2.0: 3 cycles:\n\t1 f (/a)\n\t3 at_exit (/a)\n";
    imported result = import_bytes(ct_str(text), (ct_import_options){.strict = true});
    assert_contains(result.outline, "main:0+2[f:0+2{samples=1}] at_exit:2+3[f:2+3{samples=1}]");
    assert_string_equal(
        result.warnings,
        "kept 1 last stack that has no blank line after it and may be cut, at line 7\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_are_weighed_by_their_periods_in_their_threads),
        cmocka_unit_test(another_event_or_the_count_of_samples_can_weigh),
        cmocka_unit_test(any_choice_of_fields_gives_the_same_stack),
        cmocka_unit_test(a_recording_without_stacks_has_one_frame_a_sample),
        cmocka_unit_test(other_fields_are_no_part_of_a_samples_only_frame),
        cmocka_unit_test(an_event_is_header_enough),
        cmocka_unit_test(a_tracepoints_text_is_no_frame),
        cmocka_unit_test(a_title_is_no_sample_and_stacks_need_headers),
        cmocka_unit_test(damage_costs_only_its_own_sample),
        cmocka_unit_test(a_recording_with_no_samples_is_empty),
        cmocka_unit_test(every_sample_file_has_its_figures),
        cmocka_unit_test(unusual_events_modules_and_thread_names_are_read_right),
        cmocka_unit_test(text_that_is_cut_inside_a_stack_is_counted_as_cut),
        cmocka_unit_test(a_last_stack_with_a_new_root_survives_the_loss_of_its_blank_line),
    };
    return RUN_TESTS(tests);
}
