/* A pprof profile means here what it means to pprof. */
#include "support/importing.h"

static imported import_fixture(const char *name, ct_import_options options)
{
    return import_bytes(read_file(fixture_path(text_of("pprof/%s", name))), options);
}

static ct_string joined(ct_string first, ct_string second)
{
    char *both = scratch_memory(first.size + second.size + 1);
    memcpy(both, first.data, first.size);
    memcpy(both + first.size, second.data, second.size);
    return (ct_string){both, first.size + second.size};
}

/* Appends a string of under 128 bytes. busy_pprof() has 11, so the first gets that index. */
static ct_string with_string(ct_string profile, const char *text)
{
    const char head[] = {0x32, (char)strlen(text)};
    return joined(joined(profile, (ct_string){head, sizeof head}), ct_str(text));
}

static imported import_pruned(const char *drop, const char *keep)
{
    ct_string profile = joined(busy_pprof(), ct_str("\x38\x0b\x40\x0c"));
    return import_bytes(with_string(with_string(profile, drop), keep), (ct_import_options){0});
}

/* One sample of 3 in main, in a column of that unit. */
static imported import_in_unit(const char *unit)
{
    ct_string profile = ct_str("\x0a\x04\x08\x01\x10\x02\x12\x04\x08\x01\x10\x03"
                               "\x22\x06\x08\x01\x22\x02\x08\x01\x2a\x04\x08\x01\x10\x01");
    profile = with_string(with_string(with_string(profile, ""), "main"), unit);
    return import_bytes(profile, (ct_import_options){0});
}

static void units_are_read_in_any_of_pprofs_spellings(void **state)
{
    (void)state;
    static const char *const units[][3] = {
        {"nanosecond", "ns", "3"}, {"MilliSeconds", "ms", "3"},
        {"\xce\xbcs", "us", "3"},  {"sec", "s", "3"},
        {"hrs", "s", "10800"},     {"B", "bytes", "3"},
        {"kB", "bytes", "3072"},   {"megabytes", "bytes", "3145728"},
        {"m", "m", "3"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(units); i++) {
        imported result = import_in_unit(units[i][0]);
        assert_string_equal(result.unit, units[i][1]);
        assert_string_equal(result.outline, text_of("@0.0.0 main:0+%s", units[i][2]));
    }
    assert_contains(output_of("calltree report '%s'", fixture_path("pprof/unit-singular.pb")),
                    "1.50 s");
}

static void what_shrank_is_left_out_with_a_warning(void **state)
{
    (void)state;
    imported result = import_fixture("delta-heap.pb.gz", (ct_import_options){0});
    assert_contains(result.outline, "@0.0.0 main:0+2000[grow:0+2000{");
    assert_contains(result.warnings, "the 700 bytes that shrank");
    assert_int_equal(import_fixture("delta-heap.pb.gz", (ct_import_options){.strict = true}).status,
                     CT_ERR_CORRUPT);

    /* 1 and -5 at the address, which had 4 and 40. */
    ct_string base =
        ct_str("\x12\x11\x0a\x02\x03\x01\x12\x0b\x01\xfb\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    result = import_bytes(joined(busy_pprof(), base), (ct_import_options){0});
    assert_contains(result.outline, "0x7f [app]:30+35{samples=5}");
    assert_string_equal(result.warnings, "");
}

static void a_profile_with_no_samples_gives_an_empty_report(void **state)
{
    (void)state;
    assert_string_equal(output_of("calltree report --flat --format csv '%s' | wc -l",
                                  fixture_path("pprof/no-samples.pb.gz")),
                        "1\n");
}

static void drop_frames_cuts_stacks_where_pprof_does(void **state)
{
    (void)state;
    assert_string_equal(import_fixture("drop-frames.pb", (ct_import_options){0}).outline,
                        "@0.0.0 main:0+1000[parse:0+700 load:700+300]");
    assert_contains(import_pruned("(?:x|\\w+?g?)", "main|f").outline,
                    "main:0+70[f:0+10{samples=1} f:10+20{");
    assert_contains(import_pruned("f", "").outline, "main:0+50{samples=1}[0x7f [app]:0+40");
    const char *whole = import_bytes(busy_pprof(), (ct_import_options){0}).outline;
    assert_string_equal(import_pruned("main|ai", "").outline, whole);
    static const char *const costly[] = {"(f{999}){999}", "f++",   "(((((f+)+)+)+)+)",
                                         "(f)\\1",        "f)|(g", "(?i)F"};
    for (size_t i = 0; i < CT_COUNT_OF(costly); i++) {
        imported result = import_pruned(costly[i], "");
        assert_string_equal(result.outline, whole);
        assert_contains(result.warnings, "kept all frames");
    }
}

static void an_address_is_named_by_its_offset_in_its_module(void **state)
{
    (void)state;
    const char *outline = "@0.0.0 0x1234 [server]:0+5000000";
    assert_string_equal(import_fixture("moved-a.pb", (ct_import_options){0}).outline, outline);
    assert_string_equal(import_fixture("moved-b.pb", (ct_import_options){0}).outline, outline);
}

static void a_label_never_passes_for_a_column(void **state)
{
    (void)state;
    output_of("calltree convert '%s' -o saved.ct && calltree convert saved.ct -o again.pb",
              fixture_path("pprof/label-is-column.pb"));
    assert_contains(output_of("calltree info --json --weight bytes saved.ct"),
                    "\"root_duration_sum\": 4096,");
    assert_string_equal(import_bytes(read_file("again.pb"), (ct_import_options){0}).outline,
                        "@0.0.0 main:0+4{label.bytes=1024,bytes=4096}");
    assert_string_equal(output_of("grep -c label again.pb || true"), "0\n");
}

static void columns_of_one_name_stay_apart(void **state)
{
    (void)state;
    ct_string rest = {busy_pprof().data + 12, busy_pprof().size - 12};
    ct_string profile = joined(ct_str("\x0a\x04\x08\x01\x10\x02\x0a\x04\x08\x01\x10\x04"), rest);
    assert_contains(import_bytes(profile, (ct_import_options){.weight = "samples"}).outline,
                    "g:0+1{samples.1=10}");
    write_file("twice.pb", profile);
    output_of("calltree convert twice.pb -o again.pb && ! grep -aqF samples.1 again.pb");
    assert_contains(
        import_bytes(read_file("again.pb"), (ct_import_options){.weight = "samples"}).outline,
        "g:0+1{samples.1=10}");
}

static void a_label_that_changes_its_unit_is_warned_of(void **state)
{
    (void)state;
    /* Two more samples, with the label "lat" at 2 of string 12 and of string 13. */
    ct_string samples = ct_str("\x12\x0e\x08\x01\x10\x01\x10\x01\x1a\x06\x08\x0b\x18\x02\x20\x0c"
                               "\x12\x0e\x08\x01\x10\x01\x10\x01\x1a\x06\x08\x0b\x18\x02\x20\x0d");
    ct_string profile = with_string(with_string(joined(busy_pprof(), samples), "lat"), "ms");
    ct_import_options options = {0};
    assert_string_equal(import_bytes(with_string(profile, "millisecond"), options).warnings, "");
    assert_contains(import_bytes(with_string(profile, "us"), options).warnings,
                    "assumed the key's first unit for 1 label in another unit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_read_in_any_of_pprofs_spellings),
        cmocka_unit_test(what_shrank_is_left_out_with_a_warning),
        cmocka_unit_test(a_profile_with_no_samples_gives_an_empty_report),
        cmocka_unit_test(drop_frames_cuts_stacks_where_pprof_does),
        cmocka_unit_test(an_address_is_named_by_its_offset_in_its_module),
        cmocka_unit_test(a_label_never_passes_for_a_column),
        cmocka_unit_test(columns_of_one_name_stay_apart),
        cmocka_unit_test(a_label_that_changes_its_unit_is_warned_of),
    };
    return RUN_TESTS(tests);
}
