#include "support/places.h"
#include "support/samples.h"
#include "support/shell.h"

#include <stdio.h>

static const char markup[] = "x</title>]]><script>alert(1)</script>";

static ct_string graph_of(ct_tree *tree, const ct_flamegraph_options *options)
{
    ct_error error;
    assert_ok(ct_flamegraph(tree, "graph.svg", options, &error), &error);
    ct_tree_free(tree);
    return read_file("graph.svg");
}

static void frames_stand_by_name_with_labels_and_details_that_need_no_script(void **state)
{
    (void)state;
    const char *svg = graph_of(tree_of("main:0+100[b:0+25 a:25+20 a:50+30]"), NULL).data;
    assert_contains(svg, "<title>a\n50.00 us (50.0%), self 50.00 us, 2 calls</title>"
                         "<rect x=\"10.0000\" y=\"62\" width=\"590.0000\"");
    assert_contains(svg, "<rect x=\"600.0000\" y=\"62\" width=\"295.0000\"");
    assert_contains(svg, "<text x=\"603.0\" y=\"74\">b</text>");
    assert_null(strstr(svg, "href"));
}

static void children_that_add_up_to_more_than_their_caller_still_fit_on_it(void **state)
{
    (void)state;
    const char *svg = graph_of(profile_of("samples", 0, "a:0+2[b:0+2 c:0+1] d:0+1"), NULL).data;
    assert_contains(svg, "a\n2 samples (66.7%), self 0 samples</title><rect x=\"10.0000\" y=\"79\" "
                         "width=\"885.0000\"");
    assert_contains(svg, "<rect x=\"895.0000\" y=\"79\" width=\"295.0000\"");
}

static const char *fill_of(const char *svg, const char *title)
{
    assert_contains(svg, title);
    return text_of("%.7s", strstr(strstr(svg, title), "fill=") + strlen("fill=\""));
}

static void a_base_colours_growth_red_and_shrinking_blue(void **state)
{
    (void)state;
    ct_tree *base = tree_of("up:0+10 down:0+40 same:0+5 old:0+1");
    const char *svg = graph_of(tree_of("up:0+40 down:0+10 same:0+5 fresh:0+5"),
                               &(ct_flamegraph_options){.base = base})
                          .data;
    ct_tree_free(base);
    assert_string_equal(fill_of(svg, "was 10.00 us (+300.0%)"), "#fb6d6d");
    assert_string_equal(fill_of(svg, "was 40.00 us (-75.0%)"), "#6da1fb");
    assert_string_equal(fill_of(svg, "; unchanged"), "#e4e4e4");
    assert_string_equal(fill_of(svg, "; new"), "#ff5a5a");
    assert_contains(svg, "1 path is gone");
}

static void many_frames_with_long_names_stay_within_a_few_megabytes(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    for (unsigned root = 0; root < 2000; root++) {
        char name[1000];
        memset(name, '<', sizeof name);
        snprintf(name, sizeof name, "%u", root);
        for (int depth = 0; depth < 20; depth++) {
            ct_enter(recorder, ct_intern(recorder, (ct_string){name, sizeof name}), 0, root);
        }
        for (int depth = 0; depth < 20; depth++) {
            ct_leave(recorder, root + 1);
        }
    }
    ct_string svg = graph_of(finish_builder(builder), NULL);
    assert_in_range(svg.size, 1000000, 3500000);
    assert_contains(svg.data, "frames are too thin or too deep to draw");
}

static ct_tree *tree_with_markup(void)
{
    ct_builder *builder = new_builder();
    record_outline(builder, "main:0+950[load:0+100[read:0+10] solve:100+500]");
    ct_add_node(ct_builder_recorder(builder, (ct_thread_key){2, 1, 0}),
                &(ct_node_fields){.id = 1, .name = ct_str(markup), .duration = 50});
    return finish_builder(builder);
}

/* The page after a browser has run the script in it. */
static const char *drive(ct_string svg, const char *script)
{
    write_file("driven.svg", ct_str(text_of("%.*s<script><![CDATA[%s]]></script></svg>",
                                            (int)(svg.size - strlen("</svg>\n")), svg.data,
                                            read_file(source_path(script)).data)));
    /* The sandbox cannot start as root, which CI may be. The browser may look up no host. */
    return output_of("HOME=$PWD chromium --headless --no-sandbox --disable-gpu "
                     "--disable-background-networking "
                     "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser "
                     "--window-size=1300,700 --dump-dom \"file://$PWD/driven.svg\"");
}

static void a_browser_hovers_zooms_and_searches(void **state)
{
    (void)state;
    require_program("chromium");
    ct_string svg = graph_of(tree_with_markup(), &(ct_flamegraph_options){.title = markup});
    assert_contains(drive(svg, "tests/report/drive.js"),
                    "\nstart: a1180 m1121 x59 l118 s590 r12\n"
                    "hover: solve: 500.00 us (50.0%), self 500.00 us, 1 call\n"
                    "zoom: a1180 m1180 l1180 r118\n"
                    "label: read\n"
                    "reset: a1180 m1121 x59 l118 s590 r12\n"
                    "search LOAD|read: 2 lit, Matched 10.0%\n"
                    "search alert(: 1 lit, Matched 5.0%\n"
                    "escape: 0 lit\n"
                    "scripts: 2\n");
}

static ct_string heat_map_of(ct_tree *tree, ct_report_options options)
{
    options.format = CT_REPORT_SVG;
    return ct_str(report_of(tree, &options));
}

static void a_browser_finds_each_cell_of_a_heat_map_with_its_details(void **state)
{
    (void)state;
    require_program("chromium");
    ct_string svg = heat_map_of(tree_with_markup(), (ct_report_options){.every = "500us"});
    assert_contains(drive(svg, "tests/report/hover.js"),
                    "\nsolve from 0.00 us: self 400.00 us, 1 call begun\n"
                    "solve from 500.00 us: self 100.00 us, 0 calls begun\n"
                    "main from 0.00 us: self 0.00 us, 1 call begun\n"
                    "main from 500.00 us: self 350.00 us, 0 calls begun\n"
                    "load from 0.00 us: self 90.00 us, 1 call begun\n"
                    "x&lt;/title&gt;]]&gt;&lt;script&gt;alert(1)&lt;/script&gt; from 0.00 us: self "
                    "50.00 us, 1 call begun\n"
                    "read from 0.00 us: self 10.00 us, 1 call begun\n"
                    "outside: 0\nscripts: 1\n");
}

static void a_heat_map_shows_rates_by_group_and_merges_intervals_that_would_not_fit(void **state)
{
    (void)state;
    const char *sums[] = {"size"};
    ct_report_options options = {.every = "1ms",
                                 .calls = {CT_BY_PROCESS, .sums = sums, .sum_count = 1}};
    const char *svg =
        heat_map_of(tree_of("a:0+920000{size=920} @2.1.0 b:0+2000{size=8}"), options).data;
    assert_contains(svg, "a column is 2 intervals");
    assert_contains(svg,
                    "fill=\"#6e0023\"><title>process 2\nfrom 0.00 us: 4000 size/s, self 2.00 ms");
    assert_contains(svg, "<title>process 1\nfrom 918.00 ms: 1000 size/s,");
    assert_contains(svg, ">4000 size/s; grey has no calls<");
}

static void a_heat_map_works_out_only_its_cells_and_its_labels_tell_lines_apart(void **state)
{
    (void)state;
    const char *svg =
        heat_map_of(
            tree_of("an_operator_with_a_very_long_name_in_layer_1:0+4600000000 "
                    "an_operator_with_a_very_long_name_in_layer_2:0+5 "
                    "a_name_that_differs_from_the_others_at_its_start:0+4 "
                    "a_kernel_with_templates_of_1_and_then_a_long_list_of_args:0+3 "
                    "a_kernel_with_templates_of_2_and_then_a_long_list_of_args:0+2 brief:0+1"),
            (ct_report_options){.every = "1us", .top = 5})
            .data;
    assert_contains(svg, "a column is 10000000 intervals; 1 more line is not shown");
    assert_contains(svg, "layer_1\nfrom 4590.00 s: self 10.00 s");
    assert_contains(svg, ">an_operator_wit..name_in_layer_2<");
    assert_contains(svg, ">a_name_that_differs_from_the_o..<");
    assert_contains(svg, ">a_kernel_with_t..tes_of_2_and_the..<");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_stand_by_name_with_labels_and_details_that_need_no_script),
        cmocka_unit_test(children_that_add_up_to_more_than_their_caller_still_fit_on_it),
        cmocka_unit_test(a_base_colours_growth_red_and_shrinking_blue),
        cmocka_unit_test(many_frames_with_long_names_stay_within_a_few_megabytes),
        cmocka_unit_test(a_browser_hovers_zooms_and_searches),
        cmocka_unit_test(a_browser_finds_each_cell_of_a_heat_map_with_its_details),
        cmocka_unit_test(a_heat_map_works_out_only_its_cells_and_its_labels_tell_lines_apart),
        cmocka_unit_test(a_heat_map_shows_rates_by_group_and_merges_intervals_that_would_not_fit),
    };
    return RUN_TESTS(tests);
}
