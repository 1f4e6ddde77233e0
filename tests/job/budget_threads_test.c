/* A job's memory, its order and its failures, on any number of threads. */
#include "support/faulty_heap.h"
#include "support/places.h"
#include "support/samples.h"
#include "support/shell.h"
#include "support/trees.h"

#include <calltree/job.h>
#include <stdio.h>

enum {
    RANKS = 8,
    THREADS = 40,
    CALLS = 2000 /* a thread */
};

static ct_inputs *list_of(const char *path)
{
    ct_inputs *inputs = NULL;
    ct_error error;
    assert_ok(ct_inputs_list(&path, 1, NULL, &inputs, &error), &error);
    return inputs;
}

/* Each rank has a damaged line, and earlier ones take longer to read. */
static void write_ranks(const char *folder, int calls)
{
    output_of("mkdir -p %s", folder);
    for (int rank = 0; rank < RANKS; rank++) {
        FILE *file = fopen(text_of("%s/%d.json", folder, rank), "w");
        assert_non_null(file);
        for (int i = 0; i < calls * (2 * RANKS - rank) / RANKS; i++) {
            fprintf(file, "{\"name\":\"f\",\"ph\":\"X\",\"pid\":%d,\"ts\":%d,\"dur\":1}\n%s", rank,
                    i, i == 0 ? "broken\n" : "");
        }
        assert_int_equal(fclose(file), 0);
    }
}

static void write_plain_file(const char *path, uint32_t threads, uint64_t calls)
{
    ct_builder *builder = new_builder();
    for (uint32_t tid = 0; tid < threads; tid++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
        ct_name name = ct_intern(recorder, ct_str(tid % 2 == 0 ? "even" : "odd"));
        for (uint64_t i = 0; i < calls; i++) {
            ct_enter(recorder, name, 0, 2 * i);
            ct_leave(recorder, 2 * i + 1);
        }
    }
    ct_tree *tree = finish_builder(builder);
    save_file(tree, path);
    ct_tree_free(tree);
}

static void warnings_and_the_first_error_come_in_the_order_of_the_inputs(void **state)
{
    (void)state;
    write_ranks("ordered", CALLS);
    const char *alone = run("calltree info ordered --threads 1").err;
    assert_contains(alone, "ordered/7.json: skipped 1 damaged");
    assert_string_equal(run("calltree info ordered --threads 8").err, alone);
    assert_contains(run("calltree info ordered --strict --threads 8").err, "ordered/0.json");
}

/* The most memory that a count of the calls takes. */
static size_t peak_of_count(const ct_inputs *inputs, unsigned threads, size_t limit,
                            uint64_t *calls, heard *warnings)
{
    faulty_heap heap = {0};
    ct_job_options options = {0};
    options.import.load = (ct_load_options){
        allocator_of(&heap), limit, listen_with(warnings), threads, false, false, false};
    ct_statistics statistics;
    ct_error error;
    assert_ok(ct_job_statistics(inputs, &options, &statistics, NULL, &error), &error);
    assert_int_equal(atomic_load(&heap.live_bytes), 0);
    *calls = statistics.calls;
    return atomic_load(&heap.peak_bytes);
}

/* The limit that a refusal says should do. */
static const char *suggested_by(outcome refusal)
{
    assert_contains(refusal.err, "M should do");
    const char *number = strstr(refusal.err, "; about ") + strlen("; about ");
    return text_of("%.*s", (int)strcspn(number, " "), number);
}

static void a_tight_limit_takes_fewer_workers_and_changes_nothing(void **state)
{
    (void)state;
    write_ranks("tight", CALLS);
    ct_inputs *inputs = list_of("tight");
    heard alone = {0};
    heard crowded = {0};
    uint64_t calls = 0;
    uint64_t crowded_calls = 0;
    size_t limit = peak_of_count(inputs, 1, 0, &calls, &alone) * 5 / 4;
    assert_true(peak_of_count(inputs, RANKS, limit, &crowded_calls, &crowded) <= limit);
    assert_int_equal(crowded_calls, calls);
    assert_string_equal(crowded.text, alone.text);
    ct_inputs_free(inputs);

    outcome refused = run("calltree info tight --threads 8 --max-memory %zu", limit / 3);
    assert_int_equal(refused.exit_status, 1);
    assert_contains(refused.err, "tight/0.json: one piece of it needs more memory than the limit");
    output_of("calltree info tight --threads 8 --max-memory %s", suggested_by(refused));
}

static void a_small_file_is_not_blamed_for_the_thousands_before_it(void **state)
{
    (void)state;
    output_of("mkdir tiny && for i in $(seq 4000); do echo \"f$i 1\" >tiny/$i.folded; done");
    outcome refused = run("calltree report tiny --max-memory 2M");
    assert_int_equal(refused.exit_status, 1);
    assert_contains(refused.err, "calltree: the answer needs more memory than the limit");
    output_of("calltree report tiny --max-memory %s", suggested_by(refused));
}

static void the_limit_that_a_refusal_suggests_does_for_a_long_thread(void **state)
{
    (void)state;
    write_plain_file("long.ct", 1, 400000);
    output_of("calltree convert long.ct -o long.json && calltree convert long.ct -o long.ctz");
    for (size_t i = 0; i < 2; i++) {
        const char *line = text_of("calltree report %s --max-memory", i ? "long.json" : "long.ct");
        output_of("%s %s", line, suggested_by(run("%s 3M", line)));
    }
}

static void a_trees_metadata_is_held_once(void **state)
{
    (void)state;
    ct_builder *builder = new_builder();
    for (uint32_t i = 0; i < 5000; i++) {
        ct_builder_add_metadata(builder, text_of("entry.%u", i), ct_u64_value(i));
        record_outline(builder, i < 400 ? text_of("@1.%u.0 a:0+1", i + 1) : "");
    }
    ct_tree *tree = finish_builder(builder);
    save_file(tree, "entries.ct");
    ct_tree_free(tree);
    faulty_heap heap = {0};
    ct_job_options options = {.import.load.allocator = allocator_of(&heap), .piece_size = 1};
    ct_inputs *inputs = list_of("entries.ct");
    assert_ok(ct_job_report(inputs, &options, "entries.txt", NULL, NULL), NULL);
    assert_in_range(atomic_load(&heap.peak_bytes), 1, 4 << 20);
    ct_inputs_free(inputs);
}

static bool replace_input(void *path, uint64_t done, uint64_t total)
{
    (void)total;
    if (done > 0) {
        put_file(tree_of("other:0+1"), path);
    }
    return true;
}

static void an_input_that_is_replaced_meanwhile_gives_the_old_answer(void **state)
{
    (void)state;
    char paths[][16] = {"changing.ct", "changing.ctz", "changing.ct.gz"};
    for (size_t i = 0; i < CT_COUNT_OF(paths); i++) {
        write_plain_file(paths[i], 3, 1000);
        const char *expected = output_of("calltree convert %s --since 1ms --to csv -o -", paths[i]);
        ct_job_options options = {.selection.since = "1ms", .piece_size = 1000};
        options.import.progress = (ct_progress){replace_input, paths[i]};
        ct_inputs *inputs = list_of(paths[i]);
        assert_ok(ct_job_export(inputs, &options, "calls.csv", NULL, NULL), NULL);
        assert_string_equal(read_file("calls.csv").data, expected);
        assert_contains(output_of("calltree print %s", paths[i]), "other");
        ct_inputs_free(inputs);
    }
}

typedef struct replacement {
    const char *outline;
    bool is_done;
} replacement;

static bool replace_copy_at_the_end(void *context, uint64_t done, uint64_t total)
{
    replacement *later = context;
    if (done == total && !later->is_done) {
        put_file(tree_of(later->outline), "twins/b.ct");
        later->is_done = true;
    }
    return true;
}

/* Files that share a thread's ids are read a second time. With the calls of the old file and the
 * verdict on the new one, both would count the copy. */
static void a_copy_that_is_replaced_before_its_second_reading_gives_the_new_answer(void **state)
{
    (void)state;
    static const struct {
        const char *outline;
        uint64_t duration_sum;
    } cases[] = {{"@1.1.0 other:50+700", 10 + 700 + 3000}, {"@2.2.0 far:0+3000", 10 + 3000}};
    for (size_t i = 0; i < 2 * CT_COUNT_OF(cases); i++) {
        output_of("rm -rf twins && mkdir twins");
        put_file(tree_of("@1.1.0 main:0+10"), "twins/a.ct");
        put_file(tree_of("@1.1.0 main:0+10"), "twins/b.ct");
        put_file(tree_of("@2.2.0 far:0+3000"), "twins/c.ct");
        replacement later = {.outline = cases[i / 2].outline};
        ct_job_options options = {.import.progress = {replace_copy_at_the_end, &later}};
        options.selection.since = i % 2 == 0 ? NULL : "0us"; /* which keeps calls, and not sums */
        ct_inputs *inputs = list_of("twins");
        ct_statistics statistics;
        ct_error error;
        assert_ok(ct_job_statistics(inputs, &options, &statistics, NULL, &error), &error);
        assert_true(later.is_done);
        assert_int_equal(statistics.duration_sum.low, cases[i / 2].duration_sum);
        ct_inputs_free(inputs);
    }
}

static void every_command_streams_a_file_larger_than_its_limit(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "info",
        "verify",
        "print --tid 3",
        "report --since 1ms",
        "flamegraph -o -",
        "diff big.ct",
        "convert -o -",
        "convert -o - --to csv",
        "convert -o - --to chrome",
        "convert -o - --to folded",
    };
    write_plain_file("big.ct", THREADS, CALLS);
    assert_true(read_file("big.ct").size > 4 << 20);
    for (size_t i = 0; i < CT_COUNT_OF(commands); i++) {
        const char *expected = output_of("calltree %s big.ct | cksum", commands[i]);
        assert_string_equal(
            output_of("calltree %s big.ct --max-memory 3M --threads 2 | cksum", commands[i]),
            expected);
    }
    assert_string_equal(output_of("cat big.ct | calltree report - --since 1ms --max-memory 3M"),
                        output_of("calltree report big.ct --since 1ms"));
    output_of(
        "gzip -1 <big.ct | calltree convert - -o same.ct --max-memory 3M && cmp big.ct same.ct");
}

static void writing_on_many_threads_stays_within_the_limit(void **state)
{
    (void)state;
    static const char *const outputs[] = {"out.ct.gz", "out.csv.gz", "out.ctz"};
    write_plain_file("written.ct", THREADS, CALLS);
    ct_inputs *inputs = list_of("written.ct");
    for (size_t i = 0; i < CT_COUNT_OF(outputs); i++) {
        faulty_heap heap = {0};
        size_t limit = strstr(outputs[i], ".gz") ? 4 << 20 : 16 << 20;
        ct_job_options options = {.import.load = {allocator_of(&heap), limit, .threads = 16}};
        ct_export_options export = {.save = {.threads = 16, .level = 1}};
        ct_error error;
        assert_ok(ct_job_export(inputs, &options, outputs[i], &export, &error), &error);
        assert_in_range(atomic_load(&heap.peak_bytes), 1, limit);
    }
    ct_inputs_free(inputs);
}

static void a_scratch_file_that_cannot_be_made_is_named(void **state)
{
    (void)state;
    write_plain_file("spooled.ct", THREADS, CALLS);
    outcome result =
        run("cat spooled.ct | TMPDIR=no/such/folder calltree convert - -o - >/dev/null");
    assert_int_equal(result.exit_status, 1);
    assert_contains(result.err, "no/such/folder/: cannot make a scratch file");
    output_of("cat spooled.ct | TMPDIR=no/such/folder calltree convert - -o beside.ct");
    output_of("TMPDIR=no/such/folder calltree convert spooled.ct -o - >/dev/null");
}

static ct_status append_piece(void *appender, const ct_tree *piece, const char *path,
                              ct_error *error)
{
    assert_string_equal(path, "visited.ct");
    return ct_append(appender, piece, error);
}

static ct_status stop_at_once(void *context, const ct_tree *piece, const char *path,
                              ct_error *error)
{
    (void)piece;
    (void)path;
    (void)error;
    ++*(int *)context;
    return CT_ERR_CANCELLED;
}

static void pieces_come_in_order_and_are_ordinary_trees(void **state)
{
    (void)state;
    write_plain_file("visited.ct", THREADS, 10);
    ct_inputs *inputs = list_of("visited.ct");
    ct_job_options options = {.import.load.threads = 4, .piece_size = 1000};
    ct_appender *appender = NULL;
    ct_error error;
    assert_ok(ct_appender_open("pieces.ctz", NULL, &appender, &error), &error);
    ct_piece_visitor copier = {append_piece, appender, true};
    assert_ok(ct_job_visit(inputs, &options, &copier, &error), &error);
    assert_ok(ct_appender_close(appender, true, &error), &error);
    output_of("calltree convert pieces.ctz -o again.ct && cmp again.ct visited.ct");

    for (int is_unmerged = 0; is_unmerged < 2; is_unmerged++) {
        int visits = 0;
        ct_piece_visitor stopper = {stop_at_once, &visits, is_unmerged};
        assert_status(ct_job_visit(inputs, &options, &stopper, &error), CT_ERR_CANCELLED, &error);
        assert_int_equal(visits, 1);
    }
    ct_inputs_free(inputs);
}

static bool note_progress(void *context, uint64_t done, uint64_t total)
{
    uint64_t *latest = context;
    assert_true(done >= latest[0] && done <= total && (latest[1] == 0 || total == latest[1]));
    latest[0] = done;
    latest[1] = total;
    return true;
}

static void progress_rises_once_over_all_of_the_reading(void **state)
{
    (void)state;
    write_ranks("before", 10);
    write_plain_file("after.ctz", 4, 10);
    ct_inputs *before = list_of("before");
    ct_inputs *after = list_of("after.ctz");
    uint64_t latest[2] = {0};
    ct_job_options options = {.import.progress = {note_progress, latest}, .selection.since = "1us"};
    ct_error error;
    assert_ok(ct_job_diff(before, after, &options, "diff.txt", NULL, NULL, &error), &error);
    assert_true(latest[0] > 0 && latest[0] == latest[1]);
    ct_inputs_free(before);
    ct_inputs_free(after);
}

static ct_status ask_and_export(const ct_allocator *allocator, void *inputs)
{
    ct_job_options options = {.import.load.allocator = allocator, .piece_size = 100};
    ct_status status = ct_job_export(inputs, &options, "swept.ctz", NULL, NULL);
    options.selection.since = "1us";
    if (status == CT_OK) {
        status = ct_job_export(inputs, &options, "swept.ct", NULL, NULL);
    }
    return status == CT_OK ? ct_job_report(inputs, &options, "swept.txt", NULL, NULL) : status;
}

static void running_out_of_memory_leaks_nothing(void **state)
{
    (void)state;
    output_of(
        "mkdir swept && echo '{\"name\":\"f\",\"ph\":\"X\",\"ts\":1,\"dur\":5}' >swept/a.json");
    write_plain_file("swept/b.ct", 2, 2);
    ct_inputs *inputs = list_of("swept");
    sweep_allocations(ask_and_export, inputs);
    ct_inputs_free(inputs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warnings_and_the_first_error_come_in_the_order_of_the_inputs),
        cmocka_unit_test(a_tight_limit_takes_fewer_workers_and_changes_nothing),
        cmocka_unit_test(a_small_file_is_not_blamed_for_the_thousands_before_it),
        cmocka_unit_test(the_limit_that_a_refusal_suggests_does_for_a_long_thread),
        cmocka_unit_test(a_trees_metadata_is_held_once),
        cmocka_unit_test(an_input_that_is_replaced_meanwhile_gives_the_old_answer),
        cmocka_unit_test(a_copy_that_is_replaced_before_its_second_reading_gives_the_new_answer),
        cmocka_unit_test(every_command_streams_a_file_larger_than_its_limit),
        cmocka_unit_test(writing_on_many_threads_stays_within_the_limit),
        cmocka_unit_test(a_scratch_file_that_cannot_be_made_is_named),
        cmocka_unit_test(pieces_come_in_order_and_are_ordinary_trees),
        cmocka_unit_test(progress_rises_once_over_all_of_the_reading),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return RUN_TESTS(tests);
}
