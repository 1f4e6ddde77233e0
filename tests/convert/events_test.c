/* Reading DFTracer's and Chrome's events. */
#include "support/importing.h"

#define CALL(name, start, duration)                                                                \
    "{'ph':'X','name':'" name "','pid':1,'tid':1,'ts':" #start ",'dur':" #duration "}"
#define HALF(phase, name, time)                                                                    \
    "{'ph':'" phase "','name':'" name "','pid':1,'tid':1,'ts':" #time "}"

static void assert_reads(const char *text, const char *format, const char *outline)
{
    imported result = import_text(text);
    assert_string_equal(result.message, "");
    assert_string_equal(result.format, format);
    assert_string_equal(result.outline, outline);
}

/* The args of one call, as an outline spells them. */
static const char *args_read_from(const char *args)
{
    imported result = import_text(text_of("[{'ph':'X','ts':0,'dur':1,'args':%s},]", args));
    assert_string_equal(result.message, "");
    return strchr(result.outline, '{');
}

static void args_keep_their_types(void **state)
{
    (void)state;
    assert_string_equal(
        args_read_from("{'u':18446744073709551615,'i':-9223372036854775808,'d':1e-2,'w':2.0,"
                       "'t':true,'s':'64','big':18446744073709551616,'nan':NaN,'no':null}"),
        quoted("{u=18446744073709551615,i=-9223372036854775808,d=0.01,w=2.0,t=true,s='64',"
               "big='18446744073709551616',nan=nan,no='null'}")
            .data);
    assert_string_equal(args_read_from("{'a':{'b':{'c':1},'e':{},'f':2},'l':[ 1 , {\n'x':[]} ]}"),
                        quoted("{a.b.c=1,a.e='{}',a.f=2,l='[1,{\\'x\\':[]}]'}").data);
    assert_string_equal(args_read_from("{'\\u0073':'\\ud83d\\ude00\\ud83d\\t\\q\\u12'}"),
                        quoted("{s='\xf0\x9f\x98\x80\xef\xbf\xbd\\t\\\\q\\\\u12'}").data);
}

static void hashes_resolve_wherever_their_names_stand(void **state)
{
    (void)state;
    const char *call = "{'name':'read','pid':1,'tid':1,'ts':1,'dur':1,'ph':'X','args':"
                       "{'hhash':'5','fhash':17000000000000000003,'old_hash':5,'cmd_hash':'5'}}\n";
    const char *names = "{'name':'HH','pid':1,'ph':'M','args':{'name':'n1','value':5}}\n"
                        "{'name':'SH','pid':1,'ph':'M','args':{'name':'ls','value':'5'}}\n"
                        "{'name':'FH','ph':4,'args':{'name':'a','value':'17000000000000000003'}}\n";
    imported before = import_text(text_of("%s%s", names, call));
    assert_contains(before.outline, quoted("{hostname='n1',fname='a',old_hash=5,cmd='ls'}").data);
    assert_string_equal(import_text(text_of("%s%s", call, names)).outline, before.outline);
}

static void a_hash_that_is_defined_twice_means_the_latest_above_the_call(void **state)
{
    (void)state;
    assert_reads("{'name':'FH','ph':'M','args':{'name':'a','value':1}}\n"
                 "{'name':'f','pid':1,'ts':1,'dur':1,'ph':'X','args':{'fhash':1}}\n"
                 "{'name':'FH','ph':'M','args':{'name':'b','value':1}}\n"
                 "{'name':'f','pid':1,'ts':2,'dur':1,'ph':'X','args':{'fhash':1}}\n",
                 "dftracer", quoted("f:1+1{fname='a'} f:2+1{fname='b'}").data);
}

static void one_pid_on_two_hosts_is_two_threads_and_aggregates_are_marks(void **state)
{
    (void)state;
    ct_tree *tree = tree_from_bytes(busy_dftracer());
    ct_statistics statistics = statistics_of(tree);
    assert_int_equal(statistics.threads, 2);
    assert_int_equal(statistics.unfinished, 1);
    size_t first = strcmp(thread_text(tree, 0, CT_KEY_HOST_NAME), "n1") == 0 ? 0 : 1;
    assert_string_equal(thread_text(tree, 1 - first, CT_KEY_HOST_NAME), "n2");
    assert_string_equal(thread_text(tree, first, "PR.core_affinity"), "[0,1]");
    ct_metadata metadata = ct_thread_metadata(ct_tree_thread(tree, first));
    assert_int_equal(ct_metadata_find(metadata, CT_KEY_RANK)->as.u64, 3);
    assert_contains(outline_of(tree), "lseek:10+0{ct.flags=2,dft_cnt=3,dur=2,dur_sum=6,ct.count=3,"
                                      "ct.min=2,ct.max=2,ct.length=6}");
    ct_tree_free(tree);
}

static void time_metric_gives_the_unit_and_may_not_change(void **state)
{
    (void)state;
    const char *seconds = "{'name':'CM','ph':4,'args':{'name':'time_metric','value':'SEC'}}\n";
    const char *nanos = "{'name':'CM','ph':4,'args':{'name':'time_metric','value':'NS'}}\n";
    assert_string_equal(import_text(text_of("%s\n%s", CALL("f", 1, 2), nanos)).unit, "ns");

    imported fraction = import_text(text_of("%s%s", seconds, CALL("f", 1.5, 0.000002)));
    assert_string_equal(fraction.unit, "us");
    assert_string_equal(fraction.outline, "f:1500000+2");
    assert_contains(import_text(text_of("%s%s%s", seconds, nanos, CALL("f", 1, 2))).message,
                    "line 2 gives the trace a second, different time_metric");
}

static void equal_intervals_nest_as_their_writer_meant(void **state)
{
    (void)state;
    assert_reads("{'name':'PR','ph':4,'args':{'name':'a','value':1}}\n" CALL("in", 1, 5) "\n" CALL(
                     "out", 1, 5),
                 "dftracer", "out:1+5[in:1+5]");
    assert_reads("[" CALL("out", 1, 5) "," CALL("in", 1, 5), "chrome", "out:1+5[in:1+5]");
    assert_reads("[" CALL("in", 1, 5) "," CALL("out", 1, 5) "," CALL("all", 0, 9), "chrome",
                 "all:0+9[out:1+5[in:1+5]]");
}

static void begins_and_ends_pair_in_order_of_time(void **state)
{
    (void)state;
    assert_reads("[" HALF("E", "a", 9) "," HALF("B", "b", 2) "," HALF("E", "x", 3) ",\n" HALF(
                     "B", "a", 1) "," HALF("B", "c", 4) "," HALF("E", "", 5) "]",
                 "chrome", "a:1+8[b:2+7{ct.flags=1}[c:4+1]]");
    imported result = import_text(HALF("B", "a", 1) HALF("E", "x", 3) CALL("b", 2, 4));
    assert_string_equal(result.outline, "a:1+5{ct.flags=1}[b:2+4]");
    assert_contains(result.warnings, "skipped 1 end without a begin, at line 1");
    assert_contains(result.warnings, "kept as unfinished 1 call without an end");
}

static void a_trace_of_every_kind_of_event_keeps_them_all(void **state)
{
    (void)state;
    imported result = import_bytes(busy_chrome(), (ct_import_options){.strict = true});
    assert_string_equal(result.unit, "ns");
    assert_int_equal(result.origin, 4000);
    assert_string_equal(result.outline,
                        quoted("flow:5000+0{ct.flags=2,ct.link_from=1} "
                               "@1.2.0 outer:0+10000{list='[1,{\\'a\\':null}]',n=2}[inner:3500+1000"
                               "[job:4000+0{ct.flags=2,ct.event.id2.local='0x1',ct.event.ph='b',"
                               "ct.length=4000}]] across:9000+4000 "
                               "@1.4.0 Source:4000+9000{ct.flags=1,ct.event.id=0,ct.event.ph='b'} "
                               "@1000000000.1000000001.0 "
                               "memory:5000+0{ct.flags=2,used=true,ct.counter=true}")
                            .data);
    ct_tree *tree = tree_from_bytes(busy_chrome());
    assert_string_equal(thread_text(tree, 1, CT_KEY_THREAD_NAME), "w\xc3\xa9");
    assert_string_equal(thread_text(tree, 3, CT_KEY_PROCESS_NAME), "gpu");
    assert_string_equal(thread_text(tree, 3, CT_KEY_THREAD_NAME), "-1");
    ct_tree_free(tree);
}

static void an_async_end_without_a_name_finds_its_begin(void **state)
{
    (void)state;
    assert_reads("[" HALF("S", "key", 1) "," HALF("F", "", 4) "]", "chrome",
                 "key:1+0{ct.flags=2,ct.event.ph=\"S\",ct.length=3}");
}

static void times_that_a_double_cannot_hold_stay_exact(void **state)
{
    (void)state;
    assert_reads("[" CALL("a", 7, 1) "," CALL("b", 1712195495519703.772, 0.001) "]", "chrome",
                 "a:7000+1000 b:1712195495519703772+1");
    imported rounded = import_text("[" CALL("a", 0.0004, 1.0002) ",]");
    assert_string_equal(rounded.outline, "a:0+1001");
    assert_contains(rounded.warnings, "rounded the times of 1 event to whole ns");
}

static void labels_get_numbers_clear_of_the_real_ones(void **state)
{
    (void)state;
    assert_reads("[{'ph':'X','name':'a','pid':1,'tid':'','ts':0,'dur':1},"
                 "{'ph':'X','name':'b','pid':1,'tid':4294967297,'ts':0,'dur':1},"
                 "{'ph':'X','name':'c','pid':1,'tid':1000000000,'ts':0,'dur':1}]",
                 "chrome", "@1.1000000000.0 c:0+1 @1.1000000001.0 a:0+1 @1.1000000002.0 b:0+1");
}

static void damage_costs_only_itself(void **state)
{
    (void)state;
    static const char *const damage[] = {
        "{'ph':'X','name':'a'b','ts':1,'dur':1}\n",
        "{'ph':'X','name':'open\n",
        "{'ph':'X','args':\n",
        "{'ph':'X','args':{'l':[1,\n",
        "{'ph':'X','na",
        "some words\n",
        "{'name':'no phase'}\n",
    };
    for (size_t i = 0; i < 2 * CT_COUNT_OF(damage); i++) {
        const char *comma = i % 2 ? "," : "";
        const char *text = text_of("%s\n%s%s\n%s%s%s\n%s\n%s", i % 2 ? "{'traceEvents':[" : "[",
                                   CALL("a", 1, 1), comma, damage[i / 2], CALL("b", 2, 1), comma,
                                   CALL("c", 3, 1), i % 2 ? "]}" : "");
        imported result = import_text(text);
        if (strcmp(result.outline, "a:1+1 b:2+1 c:3+1") != 0) {
            fail_test("%s\ngives %s", text, result.outline);
        }
        assert_string_equal(result.warnings, "skipped 1 damaged record, at line 3\n");
        imported strict = import_bytes(quoted(text), (ct_import_options){.strict = true});
        assert_int_equal(strict.status, CT_ERR_CORRUPT);
        assert_string_equal(strict.message, "found 1 damaged record, at line 3");
    }
}

static void a_trace_cut_at_any_byte_keeps_its_whole_events_and_says_so(void **state)
{
    (void)state;
    ct_string text = quoted("{'traceEvents':[" CALL("a", 1, 1) ",\n" CALL("b", 2, 10) "\n]}");
    size_t first_end = (size_t)(strchr(text.data, '}') - text.data) + 1;
    for (size_t size = first_end; size < text.size; size++) {
        ct_string cut = {text.data, size};
        imported result = import_bytes(cut, (ct_import_options){0});
        assert_string_equal(result.outline, size < text.size - 3 ? "a:1+1" : "a:1+1 b:2+10");
        assert_contains(result.warnings, "cut short");
        assert_int_equal(import_bytes(cut, (ct_import_options){.strict = true}).status,
                         CT_ERR_TRUNCATED);
    }
    assert_string_equal(import_text("[" CALL("a", 1, 1) ",\n").warnings, "");
}

static ct_string as_utf16(ct_string text, bool is_big_endian)
{
    char *wide = scratch_memory(2 * text.size + 2);
    wide[is_big_endian] = '\xff';
    wide[!is_big_endian] = '\xfe';
    for (size_t i = 0; i < text.size; i++) {
        wide[2 + 2 * i + is_big_endian] = text.data[i];
        wide[2 + 2 * i + !is_big_endian] = '\0';
    }
    return (ct_string){wide, 2 * text.size + 2};
}

static void how_a_file_was_saved_changes_nothing(void **state)
{
    (void)state;
    const ct_string files[] = {busy_dftracer(), busy_chrome(), busy_folded()};
    for (size_t i = 0; i < CT_COUNT_OF(files); i++) {
        const char *clean = import_bytes(files[i], (ct_import_options){0}).outline;
        write_file("clean", files[i]);
        output_of("sed 's/$/\\r\\n/' clean >spaced; gzip -c clean >zipped");
        const ct_string saved[] = {
            ct_str(text_of("\xef\xbb\xbf%s", files[i].data)),
            as_utf16(files[i], false),
            as_utf16(files[i], true),
            read_file("spaced"),
            read_file("zipped"),
        };
        assert_string_not_equal(clean, "");
        for (size_t j = 0; j < CT_COUNT_OF(saved); j++) {
            assert_string_equal(import_bytes(saved[j], (ct_import_options){0}).outline, clean);
        }
    }
    assert_reads(
        "[\n {\n  'dur' : 2 ,\n  'ts' : 1, 'tid': 1, 'pid': 1,\n  'args' :\n  { 'p_idx' : 1 },"
        "'cat' : 'dftracer',"
        "\n  'name' : 'f', 'ph' : 'X'\n }\n]\n",
        "dftracer", "f:1+2{p_idx=1}");
}

/* The tokenizer's first read ends at byte 4096, which here falls on each byte of an event. */
static void a_token_may_straddle_two_reads(void **state)
{
    (void)state;
    const char *event = "{'ph':'X','name':'a\\u00e9\\n','pid':1,'ts':1234567890123,'dur':2.5,"
                        "'args':{'k':[true,null],'n':-12}}";
    const char *expected = import_text(event).outline;
    assert_contains(expected, "1234567890123000+2500");
    for (size_t i = 0; i <= strlen(event); i++) {
        assert_string_equal(import_text(text_of("[%*s%s", (int)(4095 - i), "", event)).outline,
                            expected);
    }
}

static void limits_are_refused_by_name(void **state)
{
    (void)state;
    ct_string deep = quoted("[" CALL("a", 1, 1) ",{'ph':'i','ts':1,'args':{'a':[[[1]]]}}]");
    assert_contains(import_bytes(deep, (ct_import_options){.max_nesting = 4}).message,
                    "limit of 4 (max_nesting)");
    assert_int_equal(import_bytes(deep, (ct_import_options){.max_nesting = 5}).status, CT_OK);

    ct_string wide = quoted(text_of("[%s,{'ph':'i','ts':1,'name':'%999s'}]", CALL("a", 1, 1), ""));
    assert_contains(import_bytes(wide, (ct_import_options){.max_line = 900}).message,
                    "limit of 900 bytes (max_line)");
    assert_int_equal(import_bytes(wide, (ct_import_options){.max_line = 1100}).status, CT_OK);
    assert_int_equal(import_bytes(wide, (ct_import_options){.load.max_memory = 2000}).status,
                     CT_ERR_LIMIT);
}

static void what_cannot_be_read_is_named_and_the_formats_are_listed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'name':'package','version':1}", "JSON without trace events"},
        {"[\n", "a Chrome trace, but holds nothing usable"},
        {"{}", "a Chrome trace, but holds nothing usable"},
        {"Dear reader,\nsee page 3\nfor more.\n", "text of an unknown kind"},
        {"PK\3\4....", "a zip archive"},
        {"<html>", "XML or HTML"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        imported result = import_text(cases[i][0]);
        assert_int_equal(result.status, CT_ERR_FORMAT);
        assert_contains(result.message, cases[i][1]);
        assert_contains(result.message, "calltree reads dftcgrp2, ");
    }
    assert_string_equal(import_text("").message, "the file is empty");
}

static void an_exported_selection_keeps_the_length_of_a_call_without_an_end(void **state)
{
    (void)state;
    write_file("open.json", quoted("[{'ph':'X','name':'open','pid':1,'ts':0},"
                                   "{'ph':'X','name':'late','pid':2,'ts':90,'dur':10}]"));
    output_of("calltree convert open.json --min-duration 50us -o selected.json");
    assert_contains(output_of("calltree report --flat --format csv selected.json"),
                    "\nopen,1,100,");
    assert_contains(output_of("calltree info --json selected.json"), "\"unfinished\": 1,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(args_keep_their_types),
        cmocka_unit_test(hashes_resolve_wherever_their_names_stand),
        cmocka_unit_test(a_hash_that_is_defined_twice_means_the_latest_above_the_call),
        cmocka_unit_test(one_pid_on_two_hosts_is_two_threads_and_aggregates_are_marks),
        cmocka_unit_test(time_metric_gives_the_unit_and_may_not_change),
        cmocka_unit_test(equal_intervals_nest_as_their_writer_meant),
        cmocka_unit_test(begins_and_ends_pair_in_order_of_time),
        cmocka_unit_test(a_trace_of_every_kind_of_event_keeps_them_all),
        cmocka_unit_test(an_async_end_without_a_name_finds_its_begin),
        cmocka_unit_test(an_exported_selection_keeps_the_length_of_a_call_without_an_end),
        cmocka_unit_test(times_that_a_double_cannot_hold_stay_exact),
        cmocka_unit_test(labels_get_numbers_clear_of_the_real_ones),
        cmocka_unit_test(damage_costs_only_itself),
        cmocka_unit_test(a_trace_cut_at_any_byte_keeps_its_whole_events_and_says_so),
        cmocka_unit_test(how_a_file_was_saved_changes_nothing),
        cmocka_unit_test(a_token_may_straddle_two_reads),
        cmocka_unit_test(limits_are_refused_by_name),
        cmocka_unit_test(what_cannot_be_read_is_named_and_the_formats_are_listed),
    };
    return RUN_TESTS(tests);
}
