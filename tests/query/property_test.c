/* Random well-nested traces against a naive model, which is a plain list of their calls. */
#include "support/random_tree.h"
#include "support/samples.h"
#include "support/shell.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    ROUNDS = 60,
    MOST_CALLS = 200,
    DEEPEST = 7,
    NAMES = 3,
    INTERVAL = 3000000, /* in ns */
    INTERVALS = 17
};

typedef struct call {
    char path[DEEPEST + 1]; /* one letter a frame */
    uint64_t duration;      /* in ns */
    uint64_t self;
    uint64_t start;
    uint64_t self_by_interval[INTERVALS];
} call;

typedef struct model {
    call calls[MOST_CALLS];
    size_t count;
    uint64_t roots_total;
} model;

typedef struct generator {
    model *calls;
    uint64_t *random;
    ct_recorder *recorder;
    uint64_t tick; /* in ns */
    uint64_t now;  /* in ticks */
    call *open[DEEPEST];
    uint64_t starts[DEEPEST];
    size_t depth;
} generator;

static void enter(generator *make)
{
    call *made = &make->calls->calls[make->calls->count++];
    *made = (call){.start = make->now * make->tick};
    if (make->depth > 0) {
        memcpy(made->path, make->open[make->depth - 1]->path, make->depth);
    }
    made->path[make->depth] = (char)('a' + next_random(make->random) % NAMES);
    ct_enter(make->recorder, ct_intern(make->recorder, ct_str(&made->path[make->depth])), 0,
             make->now);
    make->starts[make->depth] = make->now;
    make->open[make->depth++] = made;
}

static void leave(generator *make)
{
    call *ended = make->open[--make->depth];
    ended->duration = (make->now - make->starts[make->depth]) * make->tick;
    make->calls->roots_total += make->depth == 0 ? ended->duration : 0;
    ct_leave(make->recorder, make->now);
}

static uint64_t time_in(size_t interval, uint64_t start, uint64_t duration)
{
    uint64_t from = start > interval * INTERVAL ? start : interval * INTERVAL;
    uint64_t to =
        start + duration < (interval + 1) * INTERVAL ? start + duration : (interval + 1) * INTERVAL;
    return to > from ? to - from : 0;
}

static void pass_time(generator *make, uint64_t pause)
{
    if (make->depth > 0) {
        call *running = make->open[make->depth - 1];
        running->self += pause * make->tick;
        for (size_t i = 0; i < INTERVALS; i++) {
            running->self_by_interval[i] += time_in(i, make->now * make->tick, pause * make->tick);
        }
    }
    make->now += pause;
}

/* Self time is counted as it passes, not by subtracting. */
static void run_thread(generator *make, size_t calls)
{
    while (calls > 0 || make->depth > 0) {
        pass_time(make, make->calls->count == 0 ? 0 : next_random(make->random) % 1000);
        bool wants_call = make->depth == 0 || next_random(make->random) % 2 == 0;
        if (calls > 0 && make->depth < DEEPEST && wants_call) {
            enter(make);
            calls--;
        } else {
            leave(make);
        }
    }
}

/* Adds up to half of the model's room, in us or in ns. The keys of two such traces collide. */
static ct_tree *random_trace(model *calls, uint64_t *random)
{
    ct_builder *builder = new_builder();
    bool is_fine = next_random(random) % 2 == 0;
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str(is_fine ? "ns" : "us")));
    for (uint32_t i = 0; i < 4; i++) {
        generator make = {calls, random, ct_builder_recorder(builder, (ct_thread_key){i / 2, i, 0}),
                          .tick = is_fine ? 1 : 1000};
        run_thread(&make, 1 + (size_t)(next_random(random) % (MOST_CALLS / 8)));
    }
    return finish_builder(builder);
}

typedef struct figures {
    uint64_t count;
    uint64_t total;
    uint64_t self;
    uint64_t min;
    uint64_t max;
    double variance;
} figures;

static figures figures_of_path(const model *calls, const char *path)
{
    figures sum = {.min = UINT64_MAX};
    for (const call *at = calls->calls; at < calls->calls + calls->count; at++) {
        if (strcmp(at->path, path) == 0) {
            sum.count++;
            sum.total += at->duration;
            sum.self += at->self;
            sum.min = at->duration < sum.min ? at->duration : sum.min;
            sum.max = at->duration > sum.max ? at->duration : sum.max;
        }
    }
    for (const call *at = calls->calls; at < calls->calls + calls->count; at++) {
        if (strcmp(at->path, path) == 0 && sum.count > 1) {
            double deviation = (double)at->duration - (double)sum.total / (double)sum.count;
            sum.variance += deviation * deviation / (double)(sum.count - 1);
        }
    }
    return sum;
}

typedef struct checker {
    const model *calls;
    char path[DEEPEST + 1];
    uint64_t count;
    uint64_t self;
} checker;

static ct_value arg_of(const ct_node *node, const char *key)
{
    ct_value value;
    assert_true(ct_node_find_arg(node, ct_str(key), &value));
    return value;
}

static ct_step check_node(void *context, const ct_node *node, size_t depth)
{
    checker *check = context;
    check->path[depth - 1] = node->name.data[0];
    check->path[depth] = '\0';
    figures expected = figures_of_path(check->calls, check->path);
    assert_int_equal(node->duration, expected.total);
    assert_int_equal(arg_of(node, CT_ARG_COUNT).as.u64, expected.count);
    assert_int_equal(arg_of(node, CT_ARG_SELF).as.u64, expected.self);
    assert_int_equal(arg_of(node, CT_ARG_MIN).as.u64, expected.min);
    assert_int_equal(arg_of(node, CT_ARG_MAX).as.u64, expected.max);
    assert_true(fabs(arg_of(node, CT_ARG_VARIANCE).as.f64 - expected.variance) <=
                1e-9 * expected.variance);
    check->count += expected.count;
    check->self += arg_of(node, CT_ARG_SELF).as.u64;
    return CT_CONTINUE;
}

static ct_tree *in_nanoseconds(ct_tree *first, ct_tree *second)
{
    return merge_two(first, second, &(ct_merge_options){.unit = "ns"});
}

/* Frees the profile. */
static void assert_profile_of(const model *calls, ct_tree *profile)
{
    checker check = {.calls = calls};
    assert_int_equal(ct_tree_thread_count(profile), 1);
    assert_ok(ct_walk(ct_tree_thread(profile, 0), &(ct_visitor){check_node, NULL, &check}, NULL),
              NULL);
    assert_int_equal(check.count, calls->count);
    assert_int_equal(check.self, calls->roots_total);
    ct_tree_free(profile);
}

static void self_times_add_up_to_the_roots_and_every_figure_is_the_models(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        uint64_t random = seed;
        assert_profile_of(&calls,
                          aggregate_of(in_nanoseconds(random_trace(&calls, &random), NULL), NULL));
    }
}

static void merging_then_aggregating_equals_aggregating_then_merging(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        uint64_t random = seed;
        ct_string first = take_bytes(random_trace(&calls, &random));
        ct_string second = take_bytes(random_trace(&calls, &random));
        ct_tree *merged = in_nanoseconds(load_bytes(first), load_bytes(second));
        assert_profile_of(&calls, aggregate_of(merged, NULL));

        ct_aggregate_options options = {.by = (ct_grouping)(CT_BY_ALL + seed % 3)};
        merged = in_nanoseconds(aggregate_of(load_bytes(first), &options),
                                aggregate_of(load_bytes(second), &options));
        assert_profile_of(&calls, aggregate_of(merged, NULL));
    }
}

/* A call counts in its name's total only if no frame before it has the name. */
static const char *flat_row_of(const model *calls, char name)
{
    figures sum = {0};
    for (const call *at = calls->calls; at < calls->calls + calls->count; at++) {
        const char *last = at->path + strlen(at->path) - 1;
        if (*last == name) {
            sum.count++;
            sum.self += at->self;
            sum.total += strchr(at->path, name) == last ? at->duration : 0;
        }
    }
    return sum.count == 0 ? ""
                          : text_of("\n%c,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", name, sum.count,
                                    sum.total, sum.self);
}

static void a_flat_report_counts_recursion_once_in_traces_and_their_profiles(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        uint64_t random = seed;
        ct_tree *tree = in_nanoseconds(random_trace(&calls, &random), NULL);
        tree = seed % 2 == 0 ? tree : aggregate_of(tree, NULL);
        const char *report = report_of(tree, &(ct_report_options){CT_REPORT_CSV, .flat = true});
        for (int i = 0; i < NAMES; i++) {
            assert_contains(report, flat_row_of(&calls, (char)('a' + i)));
        }
    }
}

static void add_disturbed(ct_recorder *recorder, const ct_node *node, uint64_t *random,
                          bool has_flags)
{
    uint64_t children[MOST_CALLS];
    for (size_t i = 0; i < node->children.count; i++) {
        children[i] = ct_id_at(node->children, i);
    }
    uint64_t luck = next_random(random) % 150;
    ct_arg flags = {ct_str("ct.flags"), ct_u64_value(luck < 6 ? UINT64_C(1) << luck % 3 : 0)};
    ct_node_fields fields = {node->id,
                             node->name,
                             node->category,
                             node->start,
                             node->duration,
                             node->parent_id,
                             node->level,
                             children,
                             node->children.count,
                             &flags,
                             luck < 6 || has_flags};
    fields.id += luck == 6;
    fields.level += luck == 7;
    fields.child_count -= luck == 8 && fields.child_count > 0;
    children[fields.child_count] = 1;
    fields.child_count += luck == 9;
    fields.duration *= luck >= 10 && luck < 14 ? 3 : 1;
    fields.start = luck == 14 ? UINT64_MAX : fields.start;
    ct_add_node(recorder, &fields);
}

/* A copy with a few flags, links, levels and times changed at random. */
static ct_tree *disturbed(const ct_tree *tree, uint64_t random, bool has_flags)
{
    ct_builder *builder = new_builder();
    bool is_in_id_order = next_random(&random) % 2 == 0;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        const ct_thread *thread = ct_tree_thread(tree, i);
        ct_recorder *recorder = ct_builder_recorder(builder, ct_thread_key_of(thread));
        ct_node node;
        for (size_t j = 0; is_in_id_order ? ct_thread_find_node(thread, j + 1, &node)
                                          : ct_thread_node(thread, j, &node);
             j++) {
            add_disturbed(recorder, &node, &random, has_flags);
        }
    }
    return finish_builder(builder);
}

/* Flags, even if they are 0, keep a call from the short cut that plain calls take. */
static void plain_calls_count_as_any_others_whatever_the_links_and_times(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4 * ROUNDS; seed++) {
        model calls = {0};
        uint64_t random = seed;
        ct_tree *trace = random_trace(&calls, &random);
        heard of_plain = {0};
        heard of_flagged = {0};
        ct_report_options options = {CT_REPORT_JSON, .flat = seed % 2 == 0};
        options.calls = (ct_aggregate_options){(ct_grouping)(CT_BY_ALL + seed % 3),
                                               .warnings = listen_with(&of_plain)};
        const char *plain = report_of(disturbed(trace, random, false), &options);
        options.calls.warnings = listen_with(&of_flagged);
        assert_string_equal(report_of(disturbed(trace, random, true), &options), plain);
        assert_string_equal(of_flagged.text, of_plain.text);
        ct_tree_free(trace);
    }
}

/* The CSV report of two random traces, which may have different units. The first call starts at 0.
 */
static const char *random_report(model *calls, uint64_t random, ct_report_options options)
{
    ct_tree *first = random_trace(calls, &random);
    options.format = CT_REPORT_CSV;
    return report_of(in_nanoseconds(first, random_trace(calls, &random)), &options);
}

static char name_of(const call *one)
{
    return one->path[strlen(one->path) - 1];
}

static const char *interval_row_of(const model *calls, char name, size_t interval)
{
    figures sum = {0};
    for (const call *at = calls->calls; at < calls->calls + calls->count; at++) {
        if (name_of(at) == name) {
            bool is_outermost = strchr(at->path, name)[1] == '\0';
            sum.count += at->start / INTERVAL == interval;
            sum.self += at->self_by_interval[interval];
            sum.total += is_outermost ? time_in(interval, at->start, at->duration) : 0;
        }
    }
    if (sum.count == 0 && sum.total == 0) {
        return "";
    }
    return text_of("\n%c,%zu,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", name, interval * INTERVAL,
                   sum.count, sum.total, sum.self);
}

static void each_interval_has_the_time_that_passed_in_it(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        const char *report = random_report(&calls, seed, (ct_report_options){.every = "3ms"});
        for (size_t i = 0; i < (size_t)NAMES * INTERVALS; i++) {
            assert_contains(report, interval_row_of(&calls, (char)('a' + i % NAMES), i / NAMES));
        }
    }
}

/* The least duration that at least `percent` of the name's calls do not pass. */
static uint64_t nearest_rank(const model *calls, char name, uint64_t percent)
{
    uint64_t best = UINT64_MAX;
    for (const call *at = calls->calls; at < calls->calls + calls->count; at++) {
        uint64_t all = 0;
        uint64_t within = 0;
        for (const call *other = calls->calls; other < calls->calls + calls->count; other++) {
            all += name_of(other) == name;
            within += name_of(other) == name && other->duration <= at->duration;
        }
        if (name_of(at) == name && within * 100 >= all * percent && at->duration < best) {
            best = at->duration;
        }
    }
    return best;
}

static uint64_t number_in(const char *row, size_t column)
{
    for (; column > 0; column--) {
        row = strchr(row, ',') + 1;
    }
    return strtoull(row, NULL, 10);
}

static void percentiles_are_never_high_and_less_than_a_hundredth_low(void **state)
{
    (void)state;
    static const double percents[] = {0, 1, 50, 90, 100};
    for (uint64_t seed = 0; seed < ROUNDS / 4; seed++) {
        model calls = {0};
        ct_report_options options = {
            .flat = true, .percentiles = percents, .percentile_count = CT_COUNT_OF(percents)};
        const char *report = random_report(&calls, seed, options);
        assert_contains(report, "stddev,p0,p1,p50,p90,p100,");
        for (const char *row = strchr(report, '\n') + 1; *row; row = strchr(row, '\n') + 1) {
            for (size_t i = 0; i < CT_COUNT_OF(percents); i++) {
                uint64_t exact = nearest_rank(&calls, row[0], (uint64_t)percents[i]);
                assert_in_range(number_in(row, 8 + i), exact - exact / 100, exact);
            }
        }
    }
}

static bool ends_with_reversed(const char *path, const char *reversed)
{
    size_t size = strlen(path);
    for (; *reversed != '\0'; reversed++) {
        if (size == 0 || path[--size] != *reversed) {
            return false;
        }
    }
    return true;
}

static void upside_down_a_row_has_the_self_time_of_the_paths_that_end_so(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        const char *report =
            random_report(&calls, seed, (ct_report_options){.calls.callers = true});
        char reversed[DEEPEST + 1];
        uint64_t self = 0;
        for (const char *row = strchr(report, '\n') + 1; *row; row = strchr(row, '\n') + 1) {
            size_t depth = (size_t)number_in(row, 12);
            reversed[depth - 1] = row[0];
            reversed[depth] = '\0';
            figures sum = {0};
            for (const call *at = calls.calls; at < calls.calls + calls.count; at++) {
                sum.count += ends_with_reversed(at->path, reversed);
                sum.total += ends_with_reversed(at->path, reversed) ? at->self : 0;
            }
            assert_int_equal(number_in(row, 1), sum.count);
            assert_int_equal(number_in(row, 2), sum.total);
            self += number_in(row, 3);
        }
        assert_int_equal(self, calls.roots_total);
    }
}

static void the_slowest_calls_are_the_longest_in_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        size_t wanted = 1 + (size_t)seed % 8;
        const char *report = random_report(&calls, seed, (ct_report_options){.slowest = wanted});
        size_t listed = 0;
        for (const char *row = strchr(report, '\n') + 1; *row; row = strchr(row, '\n') + 1) {
            size_t longer = 0;
            size_t as_long = 0;
            bool exists = false;
            for (const call *at = calls.calls; at < calls.calls + calls.count; at++) {
                longer += at->duration > number_in(row, 2);
                as_long += at->duration == number_in(row, 2);
                exists |= name_of(at) == row[0] && at->start == number_in(row, 1) &&
                          at->duration == number_in(row, 2);
            }
            assert_true(exists);
            assert_in_range(listed++, longer, longer + as_long - 1);
        }
        assert_int_equal(listed, wanted);
    }
}

static void a_tree_differs_from_itself_by_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        ct_tree *tree = random_tree(seed, (tree_style)(seed % 3), 1 + (size_t)seed);
        ct_diff_totals totals;
        ct_error error;
        ct_diff_options options = {.report.flat = seed % 2 == 0};
        assert_ok(ct_diff(tree, tree, "diff.txt", &options, &totals, &error), &error);
        assert_contains(read_file("diff.txt").data, "\nNo calls changed.\n");
        assert_memory_equal(&totals.summed_before, &totals.summed_after, sizeof(ct_sum));
        assert_memory_equal(&totals.elapsed_before, &totals.elapsed_after, sizeof(ct_sum));
        ct_tree_free(tree);
    }
}

static uint64_t node_count_of(const ct_tree *tree)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        count += ct_thread_node_count(ct_tree_thread(tree, i));
    }
    return count;
}

static void wild_trees_merge_whole_and_aggregate_or_pass_a_limit(void **state)
{
    (void)state;
    size_t aggregated = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        size_t nodes = 1 + (size_t)seed % 20;
        ct_tree *tree = random_tree(seed, seed % 2 ? TREE_WILD : TREE_TANGLED, nodes);
        ct_tree *merged = merge_two(load_bytes(bytes_of(tree)), tree, NULL);
        assert_int_equal(node_count_of(merged), 2 * nodes);

        ct_tree *profile = NULL;
        ct_error error;
        ct_status status =
            ct_aggregate(merged, &(ct_aggregate_options){.by = CT_BY_THREAD}, &profile, &error);
        assert_status(status, profile ? CT_OK : CT_ERR_LIMIT, &error);
        if (profile) {
            assert_verifies(profile);
            assert_contains(report_of(profile, &(ct_report_options){.format = CT_REPORT_TIMEMORY}),
                            "LABEL");
            aggregated++;
        }
        ct_tree_free(merged);
    }
    assert_true(aggregated > ROUNDS / 4);
}

static void a_trace_differs_from_its_profile_in_another_unit_by_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        model calls = {0};
        uint64_t random = seed;
        ct_tree *trace = random_trace(&calls, &random);
        ct_tree *profile = aggregate_of(
            merge_two(load_bytes(bytes_of(trace)), NULL, &(ct_merge_options){.unit = "ps"}), NULL);
        assert_contains(diff_of(trace, profile, NULL), "\nNo calls changed.\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(self_times_add_up_to_the_roots_and_every_figure_is_the_models),
        cmocka_unit_test(merging_then_aggregating_equals_aggregating_then_merging),
        cmocka_unit_test(a_flat_report_counts_recursion_once_in_traces_and_their_profiles),
        cmocka_unit_test(plain_calls_count_as_any_others_whatever_the_links_and_times),
        cmocka_unit_test(each_interval_has_the_time_that_passed_in_it),
        cmocka_unit_test(percentiles_are_never_high_and_less_than_a_hundredth_low),
        cmocka_unit_test(upside_down_a_row_has_the_self_time_of_the_paths_that_end_so),
        cmocka_unit_test(the_slowest_calls_are_the_longest_in_order),
        cmocka_unit_test(a_tree_differs_from_itself_by_nothing),
        cmocka_unit_test(wild_trees_merge_whole_and_aggregate_or_pass_a_limit),
        cmocka_unit_test(a_trace_differs_from_its_profile_in_another_unit_by_nothing),
    };
    return RUN_TESTS(tests);
}
