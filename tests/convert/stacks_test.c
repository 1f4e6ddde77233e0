/* Reading folded stacks and pprof's profiles. */
#include "support/importing.h"

static imported import_with_setting(const char *text, const char *name, const char *value)
{
    ct_setting setting = {name, value};
    return import_bytes(ct_str(text),
                        (ct_import_options){.settings = &setting, .setting_count = 1});
}

static void folded_weights_are_exact_and_names_may_end_in_numbers(void **state)
{
    (void)state;
    imported result = import_bytes(busy_folded(), (ct_import_options){0});
    assert_string_equal(result.outline,
                        "@0.0.0 main:0+325[load:0+300[read 1:0+300] operator new 2:300+5]");
    assert_int_equal(result.scale, 1);
    assert_string_equal(result.unit, "samples");
    assert_string_equal(
        result.warnings,
        "skipped 2 lines that are comments or lack a weight, the first at line 1\n");
    assert_int_equal(import_bytes(busy_folded(), (ct_import_options){.strict = true}).status,
                     CT_ERR_CORRUPT);
    assert_string_equal(import_text("[unknown];a\t1\r[unknown];a 2").outline,
                        "@0.0.0 [unknown]:0+3[a:0+3]");
    assert_string_equal(import_with_setting("a;b 1", "folded-unit", "ms").unit, "ms");
}

static void two_numbers_on_every_line_are_before_and_after_unless_told_otherwise(void **state)
{
    (void)state;
    const char *text = "a;b 1 2\na;b 3 4\n";
    imported result = import_text(text);
    assert_string_equal(result.outline, "@0.0.0 a:0+6[b:0+6{before=4}]");
    assert_contains(result.warnings, "--folded-columns 1");
    assert_string_equal(import_bytes(ct_str(text), (ct_import_options){.weight = "before"}).outline,
                        "@0.0.0 a:0+4[b:0+4{after=6}]");
    assert_string_equal(import_with_setting(text, "folded-columns", "1").outline,
                        "@0.0.0 a:0+6[b 1:0+2 b 3:2+4]");
    assert_contains(import_with_setting(text, "folded-columns", "3").message, "1 or 2");
    assert_contains(import_with_setting(text, "colour", "red").message,
                    "no format has the setting");
}

static imported import_fixture(const char *name)
{
    return import_bytes(read_file(fixture_path(text_of("folded/%s.folded", name))),
                        (ct_import_options){0});
}

static void weights_may_have_exponents_and_need_no_stack(void **state)
{
    (void)state;
    assert_string_equal(import_fixture("exponent").outline,
                        "@0.0.0 main:0+1000025[a:0+1000000 b:1000000+25]");
    assert_string_equal(import_text("a;b 25E-1\n").outline, "@0.0.0 a:0+25[b:0+25]");
    assert_string_equal(import_fixture("count-without-stack").outline,
                        "@0.0.0 main:0+10[work:0+6 idle:6+4] (no stack):10+90");
    assert_string_equal(import_text("a;b 1 2\n 3 4\n").outline,
                        "@0.0.0 a:0+2[b:0+2{before=1}] (no stack):2+4{before=3}");
}

static void a_negative_weight_is_skipped_and_a_sum_past_64_bits_refused(void **state)
{
    (void)state;
    imported result = import_fixture("one-negative");
    assert_string_equal(result.outline, "@0.0.0 main:0+100[a:0+65 b:65+0 c:65+35]");
    assert_string_equal(result.warnings, "skipped 1 negative weight, at line 2\n");
    assert_int_equal(
        import_bytes(ct_str("a;b 1\na;c -5\n"), (ct_import_options){.strict = true}).status,
        CT_ERR_CORRUPT);
    assert_contains(import_text("a;b 18446744073709551615\na;c 1\n").message, "more than 64 bits");
}

static void one_short_line_does_not_put_a_differential_files_numbers_into_its_names(void **state)
{
    (void)state;
    imported result = import_fixture("differential-cut");
    assert_string_equal(
        result.outline,
        "@0.0.0 main:0+314[parse:0+31{before=30} solve:31+274{before=200} write:305+9{before=12}]");
    assert_contains(result.warnings, "skipped 1 line without its second weight, at line 4");

    const char *differential = "";
    const char *numbered = "";
    for (int i = 0; i < 10; i++) {
        differential = text_of("%sa;f%d 1 2\n", differential, i);
        numbered = text_of("%sa;step %d 2\n", numbered, i);
    }
    assert_contains(import_text(text_of("%sa;g 1\na;h 1 2\n", differential)).warnings,
                    "second weight, at line 11");
    assert_contains(import_text(text_of("a;g 1\n%s", differential)).warnings, "--folded-columns 2");
    result = import_text(text_of("%sa;g 1", numbered));
    assert_contains(result.outline, "step 9:18+2 g:20+1]");
    assert_string_equal(result.warnings, "");
}

static void a_weight_that_gzip_cut_is_not_taken_for_a_smaller_one(void **state)
{
    (void)state;
    static const char stored[] = "\x1f\x8b\x08\0\0\0\0\0\0\3\1\x0f\0\xf0\xff"
                                 "a;b 1\na;c 12";
    imported result = import_bytes((ct_string){stored, sizeof stored - 1}, (ct_import_options){0});
    assert_string_equal(result.outline, "@0.0.0 a:0+1[b:0+1]");
    assert_contains(result.warnings, "cut short");
}

static void pprof_keeps_inlined_frames_labels_and_every_column(void **state)
{
    (void)state;
    imported result = import_bytes(busy_pprof(), (ct_import_options){0});
    assert_string_equal(result.format, "pprof");
    assert_string_equal(result.unit, "ns");
    assert_string_equal(result.outline,
                        quoted("@0.0.0 main:0+70[f:0+30[g:0+10{samples=1} "
                               "g:10+20{phase='sort',samples=2}] 0x7f [app]:30+40{samples=4}]")
                            .data);
    imported counted = import_bytes(busy_pprof(), (ct_import_options){.weight = "samples"});
    assert_string_equal(counted.unit, "samples");
    assert_contains(counted.outline, "main:0+7[f:0+3[g:0+1{cpu=10}");
    assert_contains(import_bytes(busy_pprof(), (ct_import_options){.weight = "wall"}).message,
                    "no column 'wall' to weigh by; the file has samples, cpu");
}

static void a_profile_cut_at_any_byte_is_refused(void **state)
{
    (void)state;
    ct_string whole = busy_pprof();
    for (size_t size = 1; size < whole.size; size++) {
        ct_string cut = {whole.data, size};
        assert_int_not_equal(import_bytes(cut, (ct_import_options){0}).status, CT_OK);
        assert_int_equal(import_bytes(cut, (ct_import_options){.format = "pprof"}).status,
                         CT_ERR_CORRUPT);
    }
}

static void a_title_further_columns_and_a_table_are_refused_by_their_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"title.folded", "line 1 seems to be a title"},
                                           {"four-columns.folded", "three or more columns"},
                                           {"people.csv", "seems to be a table"}};
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        ct_string text = read_file(fixture_path(text_of("folded/%s", cases[i][0])));
        assert_contains(import_bytes(text, (ct_import_options){0}).message, cases[i][1]);
    }
    ct_tree *tree = tree_from_text("b;a 3\nRead the file 2\n");
    assert_contains(import_text(export_as(tree, "folded").data).outline, "Read the file:0+2");
    ct_tree_free(tree);
    assert_contains(import_with_setting("Read the file 2\nb;a 3\n", "folded-columns", "1").outline,
                    "file:0+2");
}

static void a_first_line_that_may_be_a_short_title_is_mentioned(void **state)
{
    (void)state;
    const char *warning = "line 1 was read as a stack; remove it if it is a title\n";
    assert_string_equal(import_text("Profile run 3\nmain;f 4\n").warnings, warning);
    assert_string_equal(import_text("Export (CPU) of May 2024\nmain;f 4\n").warnings, warning);
    assert_string_equal(import_text("Run 3\n\nmain;f 4\n").warnings, warning);
    assert_string_equal(import_text("GC Thread 3\nGC Thread;mark 4\n").warnings, "");
    assert_string_equal(import_text("operator new 3\nmain;f 4\n").warnings, "");
    assert_string_equal(import_text("main 3\n\nmain;f 4\n").warnings, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_weights_are_exact_and_names_may_end_in_numbers),
        cmocka_unit_test(two_numbers_on_every_line_are_before_and_after_unless_told_otherwise),
        cmocka_unit_test(weights_may_have_exponents_and_need_no_stack),
        cmocka_unit_test(a_negative_weight_is_skipped_and_a_sum_past_64_bits_refused),
        cmocka_unit_test(one_short_line_does_not_put_a_differential_files_numbers_into_its_names),
        cmocka_unit_test(a_weight_that_gzip_cut_is_not_taken_for_a_smaller_one),
        cmocka_unit_test(pprof_keeps_inlined_frames_labels_and_every_column),
        cmocka_unit_test(a_profile_cut_at_any_byte_is_refused),
        cmocka_unit_test(a_title_further_columns_and_a_table_are_refused_by_their_cause),
        cmocka_unit_test(a_first_line_that_may_be_a_short_title_is_mentioned),
    };
    return RUN_TESTS(tests);
}
