/* Chrome traces that are damaged or sloppy, and telling them from DFTracer's. */
#include "support/importing.h"

#define CALL(name, start, duration)                                                                \
    "{'ph':'X','name':'" name "','pid':1,'tid':1,'ts':" #start ",'dur':" #duration "},"
#define HALF(phase, name, time)                                                                    \
    "{'ph':'" phase "','name':'" name "','pid':1,'tid':1,'ts':" #time "},"

static ct_string fixture(const char *name)
{
    return read_file(fixture_path(text_of("chrome/%s.json", name)));
}

static void assert_reads(ct_string text, const char *outline, const char *warnings)
{
    imported result = import_bytes(text, (ct_import_options){0});
    assert_string_equal(result.message, "");
    assert_string_equal(result.format, "chrome");
    assert_string_equal(result.outline, quoted(outline).data);
    assert_string_equal(result.warnings, warnings);
}

/* One warning says what was done, and a strict import fails. */
static void assert_repairs(ct_string text, const char *outline, const char *warning)
{
    assert_reads(text, outline, text_of("%s\n", warning));
    assert_int_equal(import_bytes(text, (ct_import_options){.strict = true}).status,
                     CT_ERR_CORRUPT);
}

static void a_callee_may_overhang_by_rounding_alone(void **state)
{
    (void)state;
    assert_reads(fixture("child-overhangs"), "parent:0+100000[child:10000+90001[leaf:20000+30000]]",
                 "");
    assert_reads(quoted("[" CALL("a", 0, 200) CALL("b", 100, 101) CALL("c", 200, 1)),
                 "a:0+200[b:100+101] c:200+1", "");
    assert_reads(quoted("[" CALL("a", 0, 200) CALL("b", 101, 100)), "a:0+200 b:101+100", "");
    assert_reads(quoted("[" CALL("a", 0, 900) CALL("b", 100, 802)), "a:0+900 b:100+802", "");
}

static void a_negative_or_absurd_duration_swallows_nothing(void **state)
{
    (void)state;
    assert_repairs(fixture("negative-dur"), "main:0+1000[tiny:10+0 work:20+30 more:100+40]",
                   "gave no length to 1 call with a negative duration, at line 3");
    assert_repairs(fixture("huge-dur"),
                   "k1:1700000000000000000+10000 bad:1700000000000020000+0 "
                   "k2:1700000000000040000+10500 k3:1700000000000060000+10000",
                   "gave no length to 1 call of 234 years, at line 3");
    assert_repairs(quoted("[" CALL("a", 1, 18446744073709551615) CALL("b", 2, 1)), "a:1+0 b:2+1",
                   "gave no length to 1 call of 584542 years, at line 1");
    assert_repairs(quoted("[" CALL("a", 1, 1.8446744073709552e19) CALL("b", 2, 1)), "a:1+0 b:2+1",
                   "gave no length to 1 call of 584542 years, at line 1");
    assert_repairs(quoted("[" CALL("a", 1, NaN) CALL("b", 2, 1) "{'ph':'X','ts':'soon','dur':1}"),
                   "b:2+1",
                   "skipped 2 events whose ts or dur is not a number, the first at line 1");
    assert_repairs(quoted("[" CALL("a", 18446744073709551615, 2) CALL("b", 2, 1)), "b:2+1",
                   "skipped 1 call whose times pass 64 bits, at line 1");
}

static void a_call_that_never_ended_ends_with_its_caller(void **state)
{
    (void)state;
    const char *warning = "kept as unfinished 1 call without an end, at line 1\n";
    assert_reads(fixture("missing-inner-end"), "outer:0+40[mid:10+20[lost:20+10{ct.flags=1}]]",
                 "kept as unfinished 1 call without an end, at line 4\n");
    assert_reads(
        quoted("[" CALL("a", 0, 9) HALF("B", "lost", 0) CALL("in", 0, 2) CALL("next", 20, 5)),
        "a:0+9[lost:0+9{ct.flags=1}[in:0+2]] next:20+5", warning);
    assert_reads(quoted("[" CALL("a", 0, 9) HALF("X", "lost", 3) CALL("next", 20, 5)),
                 "a:0+9[lost:3+6{ct.flags=1,ct.event.ph='X'}] next:20+5", warning);
}

static void an_end_that_comes_early_still_ends_its_own_call(void **state)
{
    (void)state;
    const char *warning = "gave no length to 1 call with a negative duration, at line 1";
    assert_reads(fixture("end-before-begin-tie"), "main:0+50[blip:5+0]", "");
    assert_repairs(
        quoted("[" HALF("B", "a", 0) HALF("B", "b", 6) HALF("E", "b", 5) HALF("E", "a", 9)),
        "a:0+9[b:6+0]", warning);
    assert_repairs(
        quoted("[" HALF("B", "a", 0) HALF("B", "b", 6) HALF("E", "", 5) HALF("E", "", 9)),
        "a:0+9[b:6+0]", warning);
    assert_repairs(quoted("[" HALF("E", "a", 5) HALF("B", "a", 5) HALF("E", "a", 9)), "a:5+4",
                   "skipped 1 end without a begin, at line 1");
}

static void a_begin_without_a_real_time_leaves_its_caller_whole(void **state)
{
    (void)state;
    const char *warning = "gave no length to 1 call whose begin has ts 0, at line 1";
    assert_repairs(quoted("[" HALF("B", "a", 1000) HALF("B", "b", 0) HALF("E", "b", 1010)
                              HALF("E", "a", 1100)),
                   "a:1000+100[b:1010+0]", warning);
    assert_repairs(
        quoted("[" HALF("B", "a", 1000) HALF("B", "b", 0) HALF("E", "", 1010) HALF("E", "", 1100)),
        "a:1000+100[b:1010+0]", warning);
    assert_reads(quoted("[" HALF("B", "b", 5) HALF("B", "a", 0) HALF("E", "", 7) HALF("E", "", 9)),
                 "a:0+9[b:5+2]", "");
}

static void a_whole_trace_without_events_is_empty(void **state)
{
    (void)state;
    assert_reads(quoted("{'traceEvents':[]}"), "", "");
    write_file("one.json", quoted("[" CALL("a", 0, 1)));
    static const char *const outputs[] = {"none.json", "none.pfw"};
    for (size_t i = 0; i < CT_COUNT_OF(outputs); i++) {
        output_of("calltree convert one.json --name b -o %s 2>&1", outputs[i]);
        assert_reads(read_file(outputs[i]), "", "");
    }
}

static void async_spans_of_one_id_nest_or_overlap(void **state)
{
    (void)state;
    assert_reads(fixture("nameless-async-ends"),
                 "req:0+0{ct.flags=2,ct.event.id=1,ct.event.ph='b',ct.length=100} "
                 "dns:10+0{ct.flags=2,ct.event.id=1,ct.event.ph='b',ct.length=10}",
                 "");
    assert_reads(quoted("[" HALF("b", "x", 0) HALF("b", "y", 1) HALF("e", "x", 5) HALF("e", "", 9)),
                 "x:0+0{ct.flags=2,ct.event.ph='b',ct.length=5} "
                 "y:1+0{ct.flags=2,ct.event.ph='b',ct.length=8}",
                 "");
}

static void decimal_commas_and_bare_backslashes_are_read_and_counted(void **state)
{
    (void)state;
    assert_repairs(
        fixture("comma-in-args"),
        "launch:0+10 @1.7.0 gemm:20+300{occupancy=2.5,grid='[4,1,1]'} relu:400+40{occupancy=0.125}",
        "repaired 2 records with decimal commas, the first at line 3");
    assert_repairs(
        quoted("[{'ph':'X','name':'a','pid':1,'ts':1,5,'dur':2,25,'args':{'o':{'n':-0,5}}}]"),
        "a:1500+2250{o.n=-0.5}", "repaired 1 record with a decimal comma, at line 1");
    assert_contains(import_bytes(fixture("windows-backslash"), (ct_import_options){0}).warnings,
                    "2 records whose backslashes were not escaped, so names may have changed");
    assert_repairs(fixture("samples-beside-events"), "js:1000+0",
                   "skipped 3 samples, the first at line 2");
}

static void neither_one_arg_nor_missing_commas_make_a_trace_dftracers(void **state)
{
    (void)state;
    const char *outline =
        "a:0+10{hostname='db1',level=3,commit_hash='x'}[b:2+3{hostname='db2'} c:6+3]";
    assert_reads(fixture("hostname-arg"), outline, "");
    assert_reads(ct_str(output_of("sed 's/,$//' '%s'", fixture_path("chrome/hostname-arg.json"))),
                 outline, "");
    assert_string_equal(
        import_text("[{'name':'f','cat':'c','pid':1,'tid':1,'ts':1,'dur':1,'ph':'X'}\n").format,
        "dftracer");
    assert_string_equal(
        import_text("[{'id':1,'ts':1,'dur':1,'ph':'X','args':{'hhash':1,'p_idx':1}},\n]").format,
        "dftracer");
}

static void keys_may_change_their_order_and_spelling_at_any_event(void **state)
{
    (void)state;
    const char *text = "[";
    const char *outline = "";
    for (int i = 0; i < 300; i++) {
        const char *key = text_of("k%0*d", 1 + i % 37, i % 150);
        text = text_of(
            i % 3 ? "%s{'ph':'X','name':'f','pid':1,'ts':%d,'dur':1,'args':{'%s':%d}},\n"
                  : "%s{ 'pid' : 1,\n'name':'f','ts': %d, 'args': {'%s': %d},'dur':1,'ph':'X'},\n",
            text, i, key, i);
        outline = text_of("%s f:%d+1{%s=%d}", outline, i, key, i);
    }
    assert_repairs(quoted(text_of("%sdamage", text)), outline + 1,
                   "skipped 1 damaged record, at line 401");
}

static void costly_args_take_little_memory(void **state)
{
    (void)state;
    ct_import_options options = {.load.max_memory = 8 << 20};
    assert_contains(
        import_bytes(read_file(fixture_path("costly/many-args.json.gz")), options).message,
        "(max_memory)");
    imported result =
        import_bytes(read_file(fixture_path("costly/long-key-prefix.json.gz")), options);
    assert_string_equal(result.message, "");
    assert_contains(result.outline, "kkk=\"{\\\"0\\\":1,");
}

static void joined_traces_cannot_each_keep_their_rank_or_time_base(void **state)
{
    (void)state;
    static const char *const facts[][2] = {
        {"'baseTimeNanoseconds':1000", "'baseTimeNanoseconds':9000"},
        {"'distributedInfo':{'rank':0}", "'distributedInfo':{'rank':1}"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(facts); i++) {
        const char *first = text_of("{%s,'traceEvents':[" CALL("a", 0, 1) "]}\n", facts[i][0]);
        const char *second = text_of("{'traceEvents':[" CALL("b", 2, 1) "],%s}\n", facts[i][1]);
        assert_reads(quoted(text_of("%s%s", first, "{'traceEvents':[]}")), "a:0+1", "");
        assert_repairs(quoted(text_of("%s%s", first, second)), "a:0+1 b:2+1",
                       "applied to all of the joined traces 1 later rank or time base, at line 2");
    }
}

static void pairs_that_touch_or_share_an_edge_do_not_cross(void **state)
{
    (void)state;
    static const struct {
        const char *names;
        int times[4];
        const char *outline;
    } cases[] = {
        {"ba", {10, 20, 0, 10}, "a:0+10 b:10+10"}, {"aa", {10, 20, 0, 10}, "a:0+10 a:10+10"},
        {"ba", {0, 5, 0, 20}, "a:0+20[b:0+5]"},    {"ab", {0, 20, 5, 20}, "a:0+20[b:5+15]"},
        {"ab", {0, 20, 0, 20}, "a:0+20[b:0+20]"},
    };
    for (size_t i = 0; i < 2 * CT_COUNT_OF(cases); i++) {
        const char *text = "[";
        for (size_t half = 0; half < 4; half++) {
            int name_size = half % 2 == 0 || i % 2 == 0;
            text = text_of("%s{'ph':'%c','name':'%.*s','pid':1,'ts':%d},", text, "BE"[half % 2],
                           name_size, &cases[i / 2].names[half / 2], cases[i / 2].times[half]);
        }
        assert_reads(quoted(text), cases[i / 2].outline, "");
    }
    assert_reads(
        quoted("[" HALF("B", "a", 0) HALF("B", "b", 10) HALF("E", "a", 10) HALF("E", "b", 20)),
        "a:0+10 b:10+10", "");
}

static void a_call_without_an_end_lasts_until_an_end_that_is_skipped(void **state)
{
    (void)state;
    imported result =
        import_text("[" HALF("B", "main", 10) CALL("f", 20, 5) HALF("E", "other", 90));
    assert_string_equal(result.outline, "main:10+80{ct.flags=1}[f:20+5]");
}

static void a_gpus_copy_of_an_annotation_is_a_summary(void **state)
{
    (void)state;
    const char *report = output_of("calltree report --flat --format json '%s'",
                                   fixture_path("chrome/gpu-annotation.json"));
    assert_contains(report, "\"summed\": 1100,");
    assert_contains(report, "\"ProfilerStep#3\", \"calls\": 1, \"total\": 1000,");
}

static void time_0_is_not_the_start_of_a_summary(void **state)
{
    (void)state;
    write_file("a.json",
               quoted("[" CALL("f", 500, 10) CALL(
                   "g", 600, 10) "{'ph':'X','name':'PyTorch Profiler "
                                 "(0)','cat':'Trace','pid':2,'tid':2,'ts':0,'dur':900}]"));
    output_of("calltree convert a.json -o a.ctz");
    assert_contains(output_of("calltree report a.json --until 50us --format csv"), "\nf,1,10,");
    assert_contains(output_of("calltree report a.ctz --until 50us --format csv"), "\nf,1,10,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callee_may_overhang_by_rounding_alone),
        cmocka_unit_test(a_negative_or_absurd_duration_swallows_nothing),
        cmocka_unit_test(a_call_that_never_ended_ends_with_its_caller),
        cmocka_unit_test(an_end_that_comes_early_still_ends_its_own_call),
        cmocka_unit_test(a_begin_without_a_real_time_leaves_its_caller_whole),
        cmocka_unit_test(a_whole_trace_without_events_is_empty),
        cmocka_unit_test(async_spans_of_one_id_nest_or_overlap),
        cmocka_unit_test(decimal_commas_and_bare_backslashes_are_read_and_counted),
        cmocka_unit_test(neither_one_arg_nor_missing_commas_make_a_trace_dftracers),
        cmocka_unit_test(keys_may_change_their_order_and_spelling_at_any_event),
        cmocka_unit_test(costly_args_take_little_memory),
        cmocka_unit_test(joined_traces_cannot_each_keep_their_rank_or_time_base),
        cmocka_unit_test(pairs_that_touch_or_share_an_edge_do_not_cross),
        cmocka_unit_test(a_call_without_an_end_lasts_until_an_end_that_is_skipped),
        cmocka_unit_test(a_gpus_copy_of_an_annotation_is_a_summary),
        cmocka_unit_test(time_0_is_not_the_start_of_a_summary),
    };
    return RUN_TESTS(tests);
}
