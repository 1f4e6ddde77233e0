/* A file that is not the whole run says so, by every route, and fails the checks that it should. */
#include "core/format/lacks.h"
#include "core/record/builder.h"
#include "support/places.h"
#include "support/shell.h"

#include <calltree/record.h>

static const char cut_trace[] = "{\"traceEvents\": [\n"
                                "{\"name\":\"solve\",\"ph\":\"X\",\"ts\":0,\"dur\":90,\"pid\":1},\n"
                                "{\"name\":\"write\",\"ph\":\"X\",\"ts\":90,\"du";

/* One call on each of the ranks from 0 on, and any one entry of the tree's metadata. */
static void save_run(const char *path, uint32_t rank_count, const ct_arg *entry, uint64_t dropped)
{
    ct_builder *builder = NULL;
    ct_error error;
    assert_ok(ct_builder_new(NULL, &builder, &error), &error);
    if (entry) {
        ct_builder_add_entry(builder, *entry);
    }
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){rank + 1, 1, 0});
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(rank));
        if (dropped > 0) {
            ct_recorder_add_metadata(recorder, CT_KEY_DROPPED, ct_u64_value(dropped));
        }
        ct_enter(recorder, ct_intern(recorder, ct_str("solve")), 0, 10);
        ct_leave(recorder, 100);
    }
    assert_ok(ct_builder_save(builder, 0, path, NULL, &error), &error);
    ct_builder_free(builder);
}

/* The exit statuses of verify, of --strict and of the gate, as digits. */
static const char *verdicts_on(const char *path)
{
    return text_of("%d%d%d", run("calltree verify %s", path).exit_status,
                   run("calltree info --strict %s", path).exit_status,
                   run("calltree diff %s %s --fail-above 5", path, path).exit_status);
}

static void each_kind_of_loss_fails_its_own_checks(void **state)
{
    (void)state;
    static const char *const expected[CT_LACK_KIND_COUNT] = {
        [CT_LACKS_CUT] = "111",      [CT_LACKS_STOPPED] = "111",  [CT_LACKS_PROCESS] = "111",
        [CT_LACKS_SALVAGED] = "011", [CT_LACKS_DROPPED] = "010",  [CT_LACKS_OLDER] = "000",
        [CT_LACKS_PAUSED] = "000",   [CT_LACKS_FILTERED] = "000", [CT_LACKS_SELECTED] = "000",
    };
    for (ct_lack_kind kind = 0; kind < CT_LACK_KIND_COUNT; kind++) {
        bool is_count = kind == CT_LACKS_DROPPED;
        ct_arg entry = ct_lack_entry(kind, "the reason");
        save_run("run.ctz", 2, is_count ? NULL : &entry, is_count ? 3 : 0);
        assert_string_equal(verdicts_on("run.ctz"), expected[kind]);
        assert_contains(output_of("calltree report run.ctz"),
                        is_count ? "Not the whole run: the recorder dropped 6 calls.\n"
                                 : "Not the whole run: the reason.\n");
    }
}

static void every_heading_shows_a_loss_after_merging_and_storing(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "info job.ctz",
        "info job.ctz --json",
        "report job.ctz",
        "report job.ctz --format json",
        "report job.ctz --slowest 1",
        "report job.ctz --every 10us --format svg",
        "diff whole.ct job.ctz",
        "diff job.ctz whole.ct --format json",
        "flamegraph job.ctz -o -",
        "flamegraph whole.ct --base job.ctz -o -",
    };
    write_file("cut.json", ct_str(cut_trace));
    save_run("whole.ct", 1, NULL, 0);
    output_of("calltree convert whole.ct cut.json -o job.ctz");
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        assert_contains(output_of("calltree %s", commands[i]), "the file is cut short");
    }
    assert_string_equal(verdicts_on("job.ctz"), "111");
    assert_string_equal(verdicts_on("whole.ct"), "000");
    assert_contains(run("calltree diff whole.ct job.ctz --fail-above 500").err,
                    "job.ctz cannot be judged, as it is not the whole run: the file is cut short");
}

static void what_was_written_under_salvage_shows_its_loss_and_passes_verify(void **state)
{
    (void)state;
    write_file("cut.json", ct_str(cut_trace));
    save_run("whole.ct", 2, NULL, 0);
    output_of("head -c -30 whole.ct > cut.ct");
    output_of("calltree convert whole.ct -o whole.ctz && head -c -5 whole.ctz > cut.ctz");
    static const char *const inputs[] = {"cut.json", "cut.ct", "cut.ctz"};
    for (size_t i = 0; i < CT_COUNT_OF(inputs); i++) {
        output_of("calltree convert --salvage %s -o saved.ct", inputs[i]);
        assert_string_equal(verdicts_on("saved.ct"), "011");
        assert_contains(output_of("calltree report saved.ct"), "cut short");
    }
    output_of("calltree convert --salvage whole.ct -o same.ct && cmp whole.ct same.ct");
}

static void a_rank_that_only_one_run_has_fails_the_gate_and_nothing_else(void **state)
{
    (void)state;
    save_run("three.ct", 3, NULL, 0);
    save_run("two.ct", 2, NULL, 0);
    assert_string_equal(verdicts_on("two.ct"), "000");
    outcome gate = run("calltree diff three.ct two.ct --fail-above 5");
    assert_int_equal(gate.exit_status, 1);
    assert_contains(gate.err,
                    "two.ct cannot be judged, as it is not the whole run: it has no rank 2");
    output_of("calltree diff three.ct two.ct --fail-above 5 --rank 0 --rank 1");
}

static void a_ring_that_wrote_no_entry_shows_its_loss_and_gains_no_metadata(void **state)
{
    (void)state;
    save_run("whole.ct", 1, NULL, 0);
    output_of("calltree convert '%s' -o ring.ctz", fixture_path("journal/version-2-ring.ctj.gz"));
    assert_null(strstr(output_of("calltree info --json ring.ctz"), "lacks."));
    assert_contains(output_of("calltree info ring.ctz"), CT_OVERWRITTEN);
    assert_contains(output_of("calltree report whole.ct ring.ctz"), CT_OVERWRITTEN);
    assert_string_equal(verdicts_on("ring.ctz"), "000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_loss_fails_its_own_checks),
        cmocka_unit_test(every_heading_shows_a_loss_after_merging_and_storing),
        cmocka_unit_test(what_was_written_under_salvage_shows_its_loss_and_passes_verify),
        cmocka_unit_test(a_rank_that_only_one_run_has_fails_the_gate_and_nothing_else),
        cmocka_unit_test(a_ring_that_wrote_no_entry_shows_its_loss_and_gains_no_metadata),
    };
    return RUN_TESTS(tests);
}
