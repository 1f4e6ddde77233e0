/* Recording, beside OTF2. Both get the same calls, four deep under 2,000 names, and a counter for
 * a clock. */
#include "bench/workload.h"

#include <calltree/record.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HAS_OTF2
#include <otf2/otf2.h>
#endif

enum {
    NAME_COUNT = 2000,
    DEPTH = 4,
    ROUNDS = 3,
    BUDGET = 64000000
};

typedef struct run {
    size_t calls;
    bool has_journal;
    const char *output; /* NULL to leave saving out */
    bool is_ring;
    double bytes; /* of what was written */
    double journal_bytes;
} run;

/* ---- Enter and leave ------------------------------------------------------------------------- */

static ct_builder *start_builder(bool has_journal, bool is_ring)
{
    ct_builder *builder = NULL;
    ct_error error;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);
    remove("calls.ctj");
    if (is_ring) {
        bench_check(ct_builder_flight_recorder(builder, "calls.ctj", BUDGET / 4, &error), &error);
    } else if (has_journal) {
        bench_check(ct_builder_journal(builder, "calls.ctj", BUDGET, &error), &error);
    }
    return builder;
}

static ct_recorder *start_recorder(ct_builder *builder, uint32_t tid, ct_name *names, size_t count)
{
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, tid, 0});
    for (size_t i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "function_%zu", i);
        names[i] = ct_intern(recorder, ct_str(text));
    }
    return recorder;
}

static void record_calls(ct_recorder *recorder, const ct_name *names, size_t calls)
{
    uint64_t clock = 1;
    for (size_t i = 0; i < calls; i += DEPTH) {
        for (size_t depth = 0; depth < DEPTH; depth++) {
            ct_enter(recorder, names[(i + depth) % NAME_COUNT], 0, clock++);
        }
        for (size_t depth = 0; depth < DEPTH; depth++) {
            ct_leave(recorder, clock++);
        }
    }
}

/* OTF2 does not wait for the disk either. */
static void save(ct_builder *builder, const char *path, unsigned threads)
{
    ct_error error;
    ct_save_options options = {.threads = threads, .no_sync = true};
    bench_check(ct_builder_save(builder, 0, path, &options, &error), &error);
}

static double run_ours(void *context)
{
    run *work = context;
    ct_builder *builder = start_builder(work->has_journal, work->is_ring);
    ct_name names[NAME_COUNT];
    ct_recorder *recorder = start_recorder(builder, 1, names, NAME_COUNT);
    double start = bench_now();
    record_calls(recorder, names, work->calls);
    work->journal_bytes = work->has_journal ? bench_file_size("calls.ctj") : 0;
    if (work->output) {
        save(builder, work->output, 2);
    }
    double seconds = bench_now() - start;
    work->bytes = work->output ? bench_file_size(work->output) : 0;
    ct_builder_free(builder);
    remove("calls.ct");
    remove("calls.ctz");
    remove("calls.ctj");
    return seconds;
}

#ifdef HAS_OTF2

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool is_last)
{
    (void)context;
    (void)type;
    (void)location;
    (void)caller;
    (void)is_last;
    return OTF2_FLUSH;
}

static void record_otf2_calls(OTF2_EvtWriter *writer, size_t calls)
{
    uint64_t clock = 1;
    for (size_t i = 0; i < calls; i += DEPTH) {
        for (size_t depth = 0; depth < DEPTH; depth++) {
            OTF2_EvtWriter_Enter(writer, NULL, clock++, (uint32_t)((i + depth) % NAME_COUNT));
        }
        for (size_t depth = DEPTH; depth-- > 0;) {
            OTF2_EvtWriter_Leave(writer, NULL, clock++, (uint32_t)((i + depth) % NAME_COUNT));
        }
    }
}

static double run_otf2(void *context)
{
    static const OTF2_FlushCallbacks callbacks = {always_flush, NULL};
    run *work = context;
    OTF2_Archive *archive = OTF2_Archive_Open("otf2", "trace", OTF2_FILEMODE_WRITE, 1 << 20,
                                              4 << 20, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, 0);
    if (!writer) {
        bench_fail("OTF2 gave no writer");
    }
    double start = bench_now();
    record_otf2_calls(writer, work->calls);
    double recorded = bench_now();
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_Close(archive);
    double seconds = (work->output ? bench_now() : recorded) - start;
    work->bytes = bench_file_size("otf2/trace/0.evt");
    bench_shell("rm -r otf2");
    return seconds;
}

static double (*const run_peer)(void *context) = run_otf2;
#else
static double (*const run_peer)(void *context) = NULL;
#endif

typedef struct fresh_run {
    double (*work)(void *context);
    run settings;
    double seconds;
} fresh_run;

/* A profiler starts once. In one process, later rounds would find the memory of the first. */
static double run_in_new_process(void *context)
{
    fresh_run *fresh = context;
    int channel[2];
    fflush(stdout);
    pid_t child = pipe(channel) == 0 ? fork() : -1;
    if (child == 0) {
        fresh->seconds = fresh->work(&fresh->settings);
        _exit(write(channel[1], fresh, sizeof *fresh) == sizeof *fresh ? 0 : 1);
    }
    if (child < 0 || close(channel[1]) != 0 ||
        read(channel[0], fresh, sizeof *fresh) != sizeof *fresh) {
        bench_fail("a child process gave no figure");
    }
    close(channel[0]);
    waitpid(child, NULL, 0);
    return fresh->seconds;
}

static void race_otf2(const char *label, run settings, bench_goal goal, double target)
{
    fresh_run ours = {run_ours, settings, 0};
    fresh_run peer = {run_peer, settings, 0};
    bench_side sides[] = {{run_in_new_process, &ours, 0},
                          {run_peer ? run_in_new_process : NULL, &peer, 0}};
    bench_race(sides, CT_COUNT_OF(sides), target > 0 ? 3 * ROUNDS : ROUNDS);
    bench_compare(label, sides[0].best, sides[1].best, goal, target);
    if (settings.output && settings.has_journal) {
        double calls = (double)settings.calls;
        bench_figure("saved file", ours.settings.bytes / calls, "bytes a call", BENCH_NO_TARGET, 0);
        bench_figure("journal", ours.settings.journal_bytes / calls, "bytes a call",
                     BENCH_NO_TARGET, 0);
        if (peer.settings.bytes > 0) {
            bench_figure("saved file, against OTF2's", ours.settings.bytes / peer.settings.bytes,
                         "of its size", BENCH_AT_MOST, 0.25);
        }
    }
}

static void compare_with_otf2(size_t calls)
{
    bench_heading("Recording %zu calls: calltree, OTF2", calls);
    race_otf2("with a journal, and saved as .ctz", (run){calls, true, .output = "calls.ctz"},
              BENCH_AT_MOST, bench_target(1, 1.5));
}

static void compare_other_ways_with_otf2(size_t calls)
{
    race_otf2("enter and leave", (run){.calls = calls}, BENCH_AT_LEAST, 2);
    race_otf2("with a journal", (run){calls, .has_journal = true}, BENCH_AT_LEAST, 2);
    race_otf2("with a flight recorder of 16 MB", (run){calls, .is_ring = true}, BENCH_NO_TARGET, 0);
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0) {
        race_otf2("without huge pages", (run){.calls = calls}, BENCH_AT_LEAST, 2);
        race_otf2("without huge pages, with a journal", (run){calls, .has_journal = true},
                  BENCH_AT_LEAST, 2);
        prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
    } else {
        puts("  without huge pages: skipped, as they cannot be turned off here");
    }
    race_otf2("in memory, and saved as .ct", (run){calls, .output = "calls.ct"}, BENCH_NO_TARGET,
              0);
}

/* ---- Threads --------------------------------------------------------------------------------- */

typedef struct team {
    size_t calls; /* in all */
    unsigned thread_count;
    bool has_journal;
} team;

typedef struct member {
    pthread_t thread;
    ct_recorder *recorder;
    size_t calls;
    ct_name names[NAME_COUNT];
} member;

static void *run_member(void *context)
{
    const member *self = context;
    record_calls(self->recorder, self->names, self->calls);
    return NULL;
}

static double run_team(void *context)
{
    const team *work = context;
    ct_builder *builder = start_builder(work->has_journal, false);
    member members[2];
    for (uint32_t i = 0; i < work->thread_count; i++) {
        members[i].recorder = start_recorder(builder, i, members[i].names, NAME_COUNT);
        members[i].calls = work->calls / work->thread_count;
    }
    double start = bench_now();
    for (unsigned i = 0; i < work->thread_count; i++) {
        if (pthread_create(&members[i].thread, NULL, run_member, &members[i]) != 0) {
            bench_fail("cannot start a thread");
        }
    }
    for (unsigned i = 0; i < work->thread_count; i++) {
        pthread_join(members[i].thread, NULL);
    }
    double seconds = bench_now() - start;
    ct_builder_free(builder);
    remove("calls.ctj");
    return seconds;
}

static void compare_threads(size_t calls)
{
    team teams[] = {{calls, 2, false}, {calls, 1, false}, {calls, 2, true}, {calls, 1, true}};
    bench_side sides[CT_COUNT_OF(teams)];
    for (size_t i = 0; i < CT_COUNT_OF(teams); i++) {
        sides[i] = (bench_side){run_team, &teams[i], 0};
    }
    bench_race(sides, CT_COUNT_OF(sides), 2 * ROUNDS);
    bench_heading("The same calls: shared between two threads, on one");
    bench_compare("in memory", sides[0].best, sides[1].best, BENCH_AT_LEAST, 1.7);
    bench_compare("with a journal", sides[2].best, sides[3].best, BENCH_NO_TARGET, 0);
}

/* ---- Spans ----------------------------------------------------------------------------------- */

typedef struct span_list {
    ct_span *spans;
    size_t count;
} span_list;

/* Random calls up to 32 deep, in end order. Their name is the empty one. */
static span_list make_spans(size_t count)
{
    span_list list = {calloc(count, sizeof(ct_span)), count};
    if (!list.spans) {
        bench_fail("out of memory");
    }
    uint64_t seed = 1;
    uint64_t open[32];
    size_t depth = 0;
    size_t ended = 0;
    for (uint64_t time = 0; ended < count; time += 1 + workload_random(&seed) % 50) {
        bool may_open = ended + depth < count && depth < CT_COUNT_OF(open);
        if (depth == 0 || (may_open && workload_random(&seed) % 2 == 0)) {
            open[depth++] = time;
        } else {
            depth--;
            list.spans[ended++] = (ct_span){.start = open[depth], .duration = time - open[depth]};
        }
    }
    return list;
}

static void shuffle(span_list list)
{
    uint64_t seed = 2;
    for (size_t i = 1; i < list.count; i++) {
        size_t other = (size_t)(workload_random(&seed) % (i + 1));
        ct_span moved = list.spans[i];
        list.spans[i] = list.spans[other];
        list.spans[other] = moved;
    }
}

static double nest_spans(void *context)
{
    const span_list *list = context;
    double start = bench_now();
    ct_builder *builder = start_builder(false, false);
    ct_recorder *recorder = start_recorder(builder, 1, NULL, 0);
    for (size_t i = 0; i < list->count; i++) {
        ct_add_span(recorder, &list->spans[i]);
    }
    ct_tree *tree = workload_finish(builder);
    double seconds = bench_now() - start;
    ct_tree_free(tree);
    return seconds;
}

static int compare_spans(const void *first, const void *second)
{
    const ct_span *a = first;
    const ct_span *b = second;
    if (a->start != b->start) {
        return a->start < b->start ? -1 : 1;
    }
    return (a->duration < b->duration) - (a->duration > b->duration);
}

static double qsort_spans(void *context)
{
    const span_list *list = context;
    ct_span *copy = malloc(list->count * sizeof *copy);
    if (!copy) {
        bench_fail("out of memory");
    }
    memcpy(copy, list->spans, list->count * sizeof *copy);
    double start = bench_now();
    qsort(copy, list->count, sizeof *copy, compare_spans);
    double seconds = bench_now() - start;
    bench_use(copy[0].start);
    free(copy);
    return seconds;
}

static void compare_with_qsort(size_t count)
{
    span_list list = make_spans(count);
    bench_side sides[] = {{nest_spans, &list, 0}, {qsort_spans, &list, 0}};
    bench_heading("%zu spans: added, nested and finished; only sorted by qsort", count);
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_compare("in end order", sides[0].best, sides[1].best, BENCH_AT_MOST, 2);
    shuffle(list);
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_compare("shuffled", sides[0].best, sides[1].best, BENCH_AT_MOST, 2);
    free(list.spans);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static void record_under_one_root(void *context)
{
    const run *work = context;
    ct_builder *builder = start_builder(true, false);
    ct_name names[NAME_COUNT];
    ct_recorder *recorder = start_recorder(builder, 1, names, NAME_COUNT);
    ct_enter(recorder, names[0], 0, 0);
    for (uint64_t i = 0; i < work->calls; i++) {
        ct_enter(recorder, names[i % NAME_COUNT], 0, 2 * i);
        ct_leave(recorder, 2 * i + 1);
    }
    ct_leave(recorder, 2 * (uint64_t)work->calls);
    save(builder, work->output, 1);
    ct_builder_free(builder);
    if (strcmp(work->output, "calls.ct") == 0 &&
        bench_file_size("calls.ct") < 68.0 * (double)work->calls) {
        bench_fail("the file is too small to hold every call");
    }
    remove(work->output);
}

/* No thread ends, so all hold their memory at once. */
static void record_many_threads(void *context)
{
    const run *work = context;
    ct_builder *builder = start_builder(work->has_journal, false);
    for (uint32_t tid = 0; tid < work->calls / 10; tid++) {
        ct_name names[10];
        ct_recorder *recorder = start_recorder(builder, tid, names, CT_COUNT_OF(names));
        for (uint64_t i = 0; i < CT_COUNT_OF(names); i++) {
            ct_enter(recorder, names[i], 0, 2 * i);
            ct_leave(recorder, 2 * i + 1);
        }
    }
    save(builder, "calls.ct", 1);
    ct_builder_free(builder);
}

static void nest_many_spans(void *context)
{
    const run *work = context;
    ct_builder *builder = start_builder(false, false);
    ct_recorder *recorder = start_recorder(builder, 1, NULL, 0);
    for (uint64_t i = 0; i < work->calls; i++) {
        ct_add_span(recorder, &(ct_span){.start = i - i % DEPTH, .duration = i % DEPTH + 1});
    }
    ct_tree_free(workload_finish(builder));
}

static void report_span_peak(size_t count)
{
    double peak = bench_peak_memory(nest_many_spans, &(run){.calls = count});
    bench_figure("spans into a tree, whose file has 68", peak / (double)count, "bytes a span",
                 BENCH_AT_MOST, 2 * 68);
}

static void report_peak(const char *label, void (*work)(void *context), run settings, double target)
{
    bench_figure(label, bench_peak_memory(work, &settings) / 1e6, "MB", BENCH_AT_MOST, target);
}

int main(void)
{
    if (bench_wants_only_peers()) {
        compare_with_otf2(bench_size(10000000));
        return 0;
    }

    /* First, while this process has no freed memory for a child to use unseen. */
    bench_heading("Peak memory, saving included");
    report_peak("10,000 threads of ten calls", record_many_threads,
                (run){.calls = bench_size(100000)}, 100);
    report_peak("the same with a journal", record_many_threads,
                (run){bench_size(100000), .has_journal = true}, 100);
    report_peak("100,000,000 calls under one root, 64 MB budget", record_under_one_root,
                (run){bench_size(100000000), .output = "calls.ct"}, 128);
    report_peak("20,000,000 of them, saved as .ctz", record_under_one_root,
                (run){bench_size(20000000), .output = "calls.ctz"}, 100);
    report_span_peak(bench_size(10000000));

    compare_with_otf2(bench_size(10000000));
    compare_other_ways_with_otf2(bench_size(10000000));
    compare_threads(bench_size(10000000));
    compare_with_qsort(bench_size(2000000));
    return 0;
}
