/* Random jobs and selections give the model's answer, by every route and however they are cut up.
 */
#include "job/model.h"
#include "query/filter/selection.h"
#include "support/packing.h"
#include "support/places.h"
#include "support/samples.h"
#include "support/shell.h"

#include <calltree/job.h>
#include <calltree/record.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

typedef enum route {
    PLAIN,
    GZIP,
    PACKED,
    PACKED_PARTS,
    REFERENCE_ORDER,
    DIRECTORY,
    JOURNAL, /* for tidy jobs only */
    ROUTE_COUNT
} route;

/* ---- Storing a job --------------------------------------------------------------------------- */

static ct_string name_of(const model_call *call)
{
    return (ct_string){&"abcdefg"[call->name], 1};
}

static size_t args_of(const model_call *call, ct_arg *args)
{
    size_t count = 0;
    if (call->flags) {
        args[count++] = (ct_arg){ct_str("ct.flags"), ct_u64_value(call->flags)};
    }
    if (call->count > 0) {
        args[count++] = (ct_arg){ct_str(CT_ARG_COUNT), ct_u64_value(call->count)};
    }
    args[count] = call->flags & CT_MARK ? (ct_arg){ct_str("ct.length"), ct_u64_value(call->length)}
                                        : (ct_arg){ct_str(CT_ARG_BYTES), ct_u64_value(call->bytes)};
    return count + 1;
}

static ct_recorder *recorder_for(ct_builder *builder, const model_call *first)
{
    ct_recorder *recorder =
        ct_builder_recorder(builder, (ct_thread_key){first->process + 1, first->tid, 0});
    ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(first->process));
    return recorder;
}

/* One thread's calls, whose ids count from 1. */
typedef struct thread {
    const model_call *calls;
    size_t first;
    size_t count;
} thread;

static thread thread_from(const model_job *job, size_t first)
{
    thread found = {job->calls + first, first, 0};
    while (first + found.count < job->count && found.calls[found.count].tid == found.calls->tid) {
        found.count++;
    }
    return found;
}

static size_t parent_in(thread own, size_t index)
{
    size_t parent = own.calls[index].parent;
    return parent == NO_CALL ? own.count : parent - own.first;
}

/* Lists the children of each call, and last the roots: list N is ids[starts[N]] to starts[N + 1].
 */
static uint64_t *list_children(thread own, size_t *starts)
{
    uint64_t *ids = scratch_memory(own.count * sizeof *ids);
    memset(starts, 0, (own.count + 3) * sizeof *starts);
    for (size_t i = 0; i < own.count; i++) {
        starts[parent_in(own, i) + 2]++;
    }
    for (size_t i = 2; i < own.count + 3; i++) {
        starts[i] += starts[i - 1];
    }
    for (size_t i = 0; i < own.count; i++) {
        ids[starts[parent_in(own, i) + 1]++] = i + 1;
    }
    return ids;
}

/* The builder's order is post-order, and the reference's is that of a hash map. */
static size_t *order_records(thread own, uint64_t *shuffler)
{
    size_t *order = scratch_memory(own.count * sizeof *order);
    for (size_t i = 0, count = 0; i < own.count; i++) {
        size_t stays_open = i + 1 < own.count ? parent_in(own, i + 1) : own.count;
        for (size_t ended = i; ended != stays_open; ended = parent_in(own, ended)) {
            order[count++] = ended;
        }
    }
    for (size_t i = 1; shuffler && i < own.count; i++) {
        size_t other = (size_t)(next_random(shuffler) % (i + 1));
        size_t moved = order[i];
        order[i] = order[other];
        order[other] = moved;
    }
    return order;
}

static void add_nodes(ct_recorder *recorder, thread own, uint64_t *shuffler)
{
    size_t *starts = scratch_memory((own.count + 3) * sizeof *starts);
    const uint64_t *ids = list_children(own, starts);
    const size_t *order = order_records(own, shuffler);
    uint64_t *sequence = scratch_memory(own.count * sizeof *sequence);
    for (size_t i = 0; i < own.count; i++) {
        const model_call *call = &own.calls[order[i]];
        ct_arg args[3];
        ct_node_fields node = {
            .id = order[i] + 1,
            .name = name_of(call),
            .start = call->start,
            .duration = call->duration,
            .parent_id = call->depth > 1 ? parent_in(own, order[i]) + 1 : 0,
            .level = (int32_t)call->depth - 1,
            .children = ids + starts[order[i]],
            .child_count = starts[order[i] + 1] - starts[order[i]],
            .args = args,
            .arg_count = args_of(call, args),
        };
        ct_add_node(recorder, &node);
        sequence[i] = i + 1;
    }
    ct_set_lists(recorder, ids + starts[own.count], own.count - starts[own.count], sequence,
                 own.count);
}

/* Of one process, or of all for PROCESS_COUNT. */
static ct_tree *tree_of_job(const model_job *job, uint32_t process, uint64_t *shuffler)
{
    ct_builder *builder = new_builder();
    for (size_t first = 0; first < job->count;) {
        thread own = thread_from(job, first);
        if (process == PROCESS_COUNT || process == own.calls->process) {
            add_nodes(recorder_for(builder, own.calls), own, shuffler);
        }
        first += own.count;
    }
    return finish_builder(builder);
}

static void enter_and_leave(ct_recorder *recorder, thread own)
{
    for (size_t i = 0; i < own.count; i++) {
        const model_call *call = &own.calls[i];
        ct_enter(recorder, ct_intern(recorder, name_of(call)), 0, call->start);
        ct_arg args[3];
        for (size_t j = 0, count = args_of(call, args); j < count; j++) {
            ct_add_arg(recorder, ct_intern(recorder, args[j].key), args[j].value);
        }
        size_t stays_open = i + 1 < own.count ? parent_in(own, i + 1) : own.count;
        for (size_t ended = i; ended != stays_open; ended = parent_in(own, ended)) {
            ct_leave(recorder, own.calls[ended].start + own.calls[ended].duration);
        }
    }
}

static void write_journal(const model_job *job, const char *path)
{
    ct_builder *builder = new_builder();
    assert_ok(ct_builder_journal(builder, path, 0, NULL), NULL);
    for (size_t first = 0; first < job->count;) {
        thread own = thread_from(job, first);
        enter_and_leave(recorder_for(builder, own.calls), own);
        first += own.count;
    }
    ct_builder_free(builder);
}

static void write_packed(ct_tree **trees, size_t count, size_t block_size, const char *path)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    ct_buffer packed = {.heap = &heap};
    pack_in_blocks(trees, count, block_size, 1, &packed);
    write_file(path, (ct_string){(const char *)packed.data, packed.size});
    ct_buffer_free(&packed);
    for (size_t i = 0; i < count; i++) {
        ct_tree_free(trees[i]);
    }
}

/* Returns the path. */
static const char *store(const model_job *job, route way, uint64_t *random)
{
    const char *path = text_of("job-%" PRIx64 "%s", next_random(random), way == GZIP ? ".gz" : "");
    size_t block_size = 300 + job->count / 8 + (size_t)(next_random(random) % 3000);
    ct_tree *trees[PROCESS_COUNT];
    for (uint32_t i = 0; i < PROCESS_COUNT && (way == PACKED_PARTS || way == DIRECTORY); i++) {
        trees[i] = tree_of_job(job, i, NULL);
    }
    if (way == JOURNAL) {
        write_journal(job, path);
    } else if (way == PACKED_PARTS) {
        write_packed(trees, PROCESS_COUNT, block_size, path);
    } else if (way == PACKED) {
        write_packed(&(ct_tree *){tree_of_job(job, PROCESS_COUNT, NULL)}, 1, block_size, path);
    } else if (way == DIRECTORY) {
        assert_int_equal(mkdir(path, 0700), 0);
        write_packed(trees, 1, block_size, text_of("%s/0.ctz", path));
        put_file(trees[1], text_of("%s/1.ct", path));
        put_file(trees[2], text_of("%s/2.ct.gz", path));
    } else {
        put_file(tree_of_job(job, PROCESS_COUNT, way == REFERENCE_ORDER ? random : NULL), path);
    }
    return path;
}

/* ---- Reading a report ------------------------------------------------------------------------ */

static const char *cell_of(const char *line, size_t column)
{
    for (; column > 0; column--) {
        line = strchr(line, ',') + 1;
    }
    return line;
}

static size_t column_named(const char *csv, const char *title)
{
    size_t column = 0;
    while (strcspn(cell_of(csv, column), ",\r\n") != strlen(title) ||
           strncmp(cell_of(csv, column), title, strlen(title)) != 0) {
        column++;
    }
    return column;
}

/* An empty cell counts as 0. */
static uint64_t number_in(const char *csv, const char *line, const char *title)
{
    const char *cell = cell_of(line, column_named(csv, title));
    return *cell >= '0' && *cell <= '9' ? strtoull(cell, NULL, 10) : 0;
}

static model_row row_in(const char *csv, const char *line)
{
    return (model_row){number_in(csv, line, "calls"), number_in(csv, line, "total"),
                       number_in(csv, line, "self"), number_in(csv, line, "sum_ct.bytes")};
}

static bool is_of_spans(const char *csv, const char *line)
{
    return strstr(csv, ",async\n") && number_in(csv, line, "async") == 1;
}

static void read_intervals(const char *csv, uint64_t every, model_answer *answer)
{
    for (const char *line = strchr(csv, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        model_row row = row_in(csv, line);
        uint64_t interval = number_in(csv, line, "start") / every + 1;
        row.total *= interval;
        row.self *= interval;
        assert_in_range(*line - 'a', 0, NAME_COUNT - 1);
        add_row(&answer->flat[*line - 'a'], row, 1);
    }
}

static void read_report(const char *csv, bool is_flat, size_t most_depth, model_answer *answer)
{
    uint64_t *keys = scratch_memory((most_depth + 2) * sizeof *keys);
    keys[0] = 0;
    for (const char *line = strchr(csv, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        unsigned name = (unsigned)(*cell_of(line, column_named(csv, "name")) - 'a');
        assert_in_range(name, 0, NAME_COUNT - 1);
        model_row row = row_in(csv, line);
        if (is_flat) {
            assert_int_not_equal(row.calls, 0);
            if (is_of_spans(csv, line)) {
                answer->spans[name] = row;
            } else {
                answer->flat[name] = row;
                answer->longest[name] = name < NAME_COUNT - 1 ? number_in(csv, line, "max") : 0;
            }
            continue;
        }
        size_t depth = (size_t)number_in(csv, line, "depth");
        assert_in_range(depth, 1, most_depth + 1);
        keys[depth] = path_key(keys[depth - 1], name);
        add_row(&answer->paths, row, keys[depth]);
    }
}

/* ---- Comparing ------------------------------------------------------------------------------- */

static const char *text_of_row(model_row row)
{
    return text_of("%" PRIu64 " calls, total %" PRIu64 ", self %" PRIu64 ", %" PRIu64 " bytes",
                   row.calls, row.total, row.self, row.bytes);
}

static void check_row(const char *trial, const char *name, model_row actual, model_row expected)
{
    if (memcmp(&actual, &expected, sizeof actual) != 0) {
        fail_test("%s: %s has %s, not %s", trial, name, text_of_row(actual), text_of_row(expected));
    }
}

static void check_figure(const char *trial, const char *column, uint64_t actual, uint64_t expected)
{
    if (actual != expected) {
        fail_test("%s: %s is %" PRIu64 ", not %" PRIu64, trial, column, actual, expected);
    }
}

static void check_busy(const char *trial, const ct_inputs *inputs, const ct_job_options *options,
                       ct_report_options report, const uint64_t *expected)
{
    report.format = CT_REPORT_CSV;
    report.busy = true;
    ct_error error;
    assert_ok(ct_job_report(inputs, options, "report.csv", &report, &error), &error);
    const char *csv = read_file("report.csv").data;
    uint64_t actual[NAME_COUNT] = {0};
    size_t count = report.by_rank ? PROCESS_COUNT : NAME_COUNT;
    for (const char *line = strchr(csv, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        size_t row = (size_t)(*line - (report.by_rank ? '0' : 'a'));
        assert_in_range(row, 0, count - 1);
        actual[row] += is_of_spans(csv, line) ? 0 : number_in(csv, line, "busy");
    }
    for (size_t row = 0; row < count; row++) {
        check_figure(trial, text_of("busy in row %zu", row), actual[row], expected[row]);
    }
}

static void check_report(const char *trial, const ct_inputs *inputs, const ct_job_options *options,
                         bool is_flat, uint64_t every, const model_job *job,
                         const model_answer *expected)
{
    ct_report_options report = {.format = CT_REPORT_CSV, .flat = is_flat};
    report.every = every ? text_of("%" PRIu64, every) : NULL;
    report.calls.sums = (const char *[]){CT_ARG_BYTES};
    report.calls.sum_count = 1;
    ct_error error;
    assert_ok(ct_job_report(inputs, options, "report.csv", &report, &error), &error);
    model_answer actual = {0};
    if (every) {
        read_intervals(read_file("report.csv").data, every, &actual);
    } else {
        read_report(read_file("report.csv").data, is_flat, job->count, &actual);
    }
    for (unsigned name = 0; name < NAME_COUNT && is_flat; name++) {
        check_row(trial, text_of("%c", 'a' + name), actual.flat[name], expected->flat[name]);
    }
    for (unsigned name = 0; name < NAME_COUNT && is_flat && !every; name++) {
        check_row(trial, text_of("the span %c", 'a' + name), actual.spans[name],
                  expected->spans[name]);
        check_figure(trial, "max", actual.longest[name], expected->longest[name]);
    }
    if (!is_flat) {
        check_row(trial, "the sum over all paths", actual.paths, expected->paths);
    }
}

/* In memory and piece by piece, a conversion keeps the same calls. */
static void check_conversion(const char *trial, const ct_inputs *inputs,
                             const ct_job_options *options, const ct_tree *whole, uint64_t nodes)
{
    ct_error error;
    ct_tree *selected = NULL;
    ct_statistics statistics;
    assert_ok(ct_select(whole, &options->selection, &selected, &error), &error);
    assert_ok(ct_job_statistics(inputs, options, &statistics, NULL, &error), &error);
    if (statistics.nodes != nodes) {
        fail_test("%s: %" PRIu64 " nodes stay, not %" PRIu64, trial, statistics.nodes, nodes);
    }
    const char *path = nodes % 2 ? "selected.ct" : "selected.ctz";
    assert_ok(ct_job_export(inputs, options, path, NULL, &error), &error);
    ct_tree *converted = load_file(path);
    assert_verifies(converted);
    if (strcmp(take_outline(converted), take_outline(selected)) != 0) {
        fail_test("%s: the conversion differs from ct_select()", trial);
    }
}

static void check_self_times(const char *trial, const uint64_t *self, const model_answer *expected)
{
    for (unsigned name = 0; name < NAME_COUNT; name++) {
        check_row(trial, text_of("%c", 'a' + name), (model_row){.self = self[name]},
                  (model_row){.self = expected->flat[name].self});
    }
}

static const char *exported(const ct_inputs *inputs, const ct_job_options *options,
                            const char *path)
{
    ct_error error;
    ct_export_options export = {.save.threads = options->import.load.threads};
    assert_ok(ct_job_export(inputs, options, path, &export, &error), &error);
    return read_file(path).data;
}

/* The self times of an export are the report's, and a stored selection reports as it did. */
static void check_exports(const char *trial, const ct_inputs *inputs, const ct_job_options *options,
                          const model_job *job, const model_answer *expected)
{
    uint64_t self[NAME_COUNT] = {0};
    for (const char *line = exported(inputs, options, "stacks.folded"); *line;
         line = strchr(line, '\n') + 1) {
        const char *space = strchr(line, ' ');
        self[space[-1] - 'a'] += strtoull(space, NULL, 10);
    }
    check_self_times(text_of("%s, folded", trial), self, expected);

    /* Only times say how the calls of the last two nest. */
    static const char *const paths[] = {"stored.ct", "stored.ctz", "stored.json", "stored.pfw"};
    size_t count = job->is_tidy && expected->kept_nodes > 0 ? CT_COUNT_OF(paths) : 2;
    for (size_t i = 0; i < count; i++) {
        ct_inputs *stored = NULL;
        exported(inputs, options, paths[i]);
        assert_ok(ct_inputs_list(&paths[i], 1, NULL, &stored, NULL), NULL);
        check_report(text_of("%s, %s", trial, paths[i]), stored, NULL, true, 0, job, expected);
        check_report(text_of("%s, %s", trial, paths[i]), stored, NULL, false, 0, job, expected);
        ct_inputs_free(stored);
    }
}

static const char *words_for(const ct_selection *selection)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    ct_buffer words = {.heap = &heap};
    assert_true(ct_describe_selection(selection, ct_str("us"), &words));
    const char *text = text_of("%s", (const char *)words.data);
    ct_buffer_free(&words);
    return text;
}

static void try_route(const model_job *job, route way, uint64_t seed, size_t selections,
                      uint64_t every)
{
    uint64_t random = seed * ROUTE_COUNT + way;
    ct_inputs *inputs = NULL;
    const char *path = store(job, way, &random);
    assert_ok(ct_inputs_list(&path, 1, NULL, &inputs, NULL), NULL);
    bool is_small = job->count < 10000;
    ct_tree *whole = is_small ? tree_of_job(job, PROCESS_COUNT, NULL) : NULL;
    for (size_t i = 0; i < selections; i++) {
        model_selection asked = random_selection(&random, job);
        asked.every = every;
        asked.has_busy = is_small && !every;
        ct_job_options options = {.selection = selection_of(&asked)};
        asked.clips |= every > 0;
        model_answer expected = answer_of(job, &asked);
        options.import.load.threads = 1 + (unsigned)(next_random(&random) % 4);
        options.piece_size = (size_t)1 << next_random(&random) % 18;
        const char *trial = text_of("seed %" PRIu64 ", route %d, pieces of %zu, %s", seed, way,
                                    options.piece_size, words_for(&options.selection));
        check_report(trial, inputs, &options, true, every, job, &expected);
        if (is_small && !every) {
            check_report(trial, inputs, &options, false, 0, job, &expected);
            ct_text_list outside = pattern_of(asked.outside);
            check_busy(trial, inputs, &options,
                       (ct_report_options){.flat = true, .outside = outside}, expected.busy);
            check_busy(trial, inputs, &options,
                       (ct_report_options){.by_rank = true, .outside = outside},
                       expected.rank_busy);
            check_conversion(trial, inputs, &options, whole, expected.kept_nodes);
            check_exports(trial, inputs, &options, job, &expected);
        }
    }
    ct_tree_free(whole);
    ct_inputs_free(inputs);
}

/* CALLTREE_SEEDS asks for a longer run. */
static uint64_t seed_count(void)
{
    const char *given = getenv("CALLTREE_SEEDS");
    return given ? strtoull(given, NULL, 10) : 10;
}

static void every_route_gives_the_models_answer(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        uint64_t random = seed;
        size_t count = 1 + (size_t)(next_random(&random) % 500);
        model_job job = random_job(&random, count, (size_t)(seed % 4 * 3), seed % 2 == 0);
        for (int way = 0; way < (job.is_tidy ? ROUTE_COUNT : JOURNAL); way++) {
            try_route(&job, (route)way, seed, way == PACKED ? 12 : 2, 0);
        }
    }
}

static void time_goes_to_the_interval_in_which_it_was_spent(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        uint64_t random = seed;
        model_job job = random_job(&random, 400, (size_t)(seed % 4 * 3), true);
        for (size_t i = 0; i < job.count; i++) {
            job.calls[i].count = 0;
        }
        uint64_t every = 1 + next_random(&random) % 200;
        try_route(&job, PLAIN, seed, 2, every);
        try_route(&job, PACKED, seed, 12, every);
    }
}

static void a_thread_may_be_100000_calls_deep(void **state)
{
    (void)state;
    uint64_t random = 1;
    model_job job = random_job(&random, 101000, 100000, true);
    const route ways[] = {PACKED, REFERENCE_ORDER, JOURNAL};
    for (size_t i = 0; i < CT_COUNT_OF(ways); i++) {
        try_route(&job, ways[i], 1, 2, 0);
    }
}

static void long_threads_give_the_same_bytes_plain_and_packed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"callers", "--callers"}, {"overlaps", "--every 10ms"}};
    require_program("python3");
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        output_of("python3 '%s' >long.json && calltree convert long.json -o long.ct && "
                  "calltree convert long.json -o long.ctz",
                  shared_path(text_of("cases/report/long-%s.py", cases[i][0])));
        assert_string_equal(
            output_of("calltree report long.ct %s --format csv | cksum", cases[i][1]),
            output_of("calltree report long.ctz %s --format csv | cksum", cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_route_gives_the_models_answer),
        cmocka_unit_test(time_goes_to_the_interval_in_which_it_was_spent),
        cmocka_unit_test(a_thread_may_be_100000_calls_deep),
        cmocka_unit_test(long_threads_give_the_same_bytes_plain_and_packed),
    };
    return RUN_TESTS(tests);
}
