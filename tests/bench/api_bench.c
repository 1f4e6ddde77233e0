/* Every public function that works on a whole tree, and every output format, on a small tree and a
 * large one. The time for each call shows which of them cost most for what they do. */
#include "bench/workload.h"

#include <calltree/analyze.h>
#include <calltree/convert.h>
#include <calltree/job.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SMALL_CALLS = 2000,
    LARGE_CALLS = 200000,
    ROUNDS = 3
};

typedef struct subject {
    const ct_tree *tree;
    ct_inputs *inputs;  /* the same tree, as a packed file */
    const char *format; /* for ct_export() */
    ct_tree *result;    /* freed after the clock has stopped */
    ct_status (*run)(struct subject *work, ct_error *error);
} subject;

static const ct_selection some_calls = {.least_duration = "5"};

static ct_status verify(subject *work, ct_error *error)
{
    return ct_verify(work->tree, NULL, error);
}

static ct_status count(subject *work, ct_error *error)
{
    return ct_tree_statistics(work->tree, &(ct_statistics){0}, error);
}

static ct_status transform(subject *work, ct_error *error)
{
    ct_arg note = {ct_str("note"), ct_u64_value(1)};
    return ct_transform(work->tree, &(ct_editor){.metadata = {&note, 1}}, &work->result, error);
}

static ct_status weigh(subject *work, ct_error *error)
{
    return ct_weigh(work->tree, "ret", NULL, &work->result, error);
}

static ct_status select_calls(subject *work, ct_error *error)
{
    return ct_select(work->tree, &some_calls, &work->result, error);
}

static ct_status merge(subject *work, ct_error *error)
{
    const ct_tree *twice[] = {work->tree, work->tree};
    return ct_merge(twice, 2, NULL, &work->result, error);
}

static ct_status aggregate(subject *work, ct_error *error)
{
    return ct_aggregate(work->tree, NULL, &work->result, error);
}

static ct_status flatten(subject *work, ct_error *error)
{
    ct_rows *rows = NULL;
    ct_status status = ct_flatten(work->tree, &rows, error);
    ct_rows_free(rows);
    return status;
}

static ct_status report(subject *work, ct_error *error)
{
    return ct_report(work->tree, "out", NULL, error);
}

static ct_status diff(subject *work, ct_error *error)
{
    return ct_diff(work->tree, work->tree, "out", NULL, NULL, error);
}

static ct_status flamegraph(subject *work, ct_error *error)
{
    return ct_flamegraph(work->tree, "out", NULL, error);
}

static ct_status append(subject *work, ct_error *error)
{
    ct_appender *file = NULL;
    bench_check(ct_appender_open("out.ctz", NULL, &file, error), error);
    bench_check(ct_append(file, work->tree, error), error);
    return ct_appender_close(file, true, error);
}

static ct_status ignore_piece(void *context, const ct_tree *piece, const char *path,
                              ct_error *error)
{
    (void)context;
    (void)path;
    (void)error;
    bench_use(ct_tree_thread_count(piece));
    return CT_OK;
}

static ct_status visit_job(subject *work, ct_error *error)
{
    return ct_job_visit(work->inputs, NULL, &(ct_piece_visitor){.visit = ignore_piece}, error);
}

static ct_status load_job(subject *work, ct_error *error)
{
    return ct_job_load(work->inputs, NULL, &work->result, error);
}

static ct_status verify_job(subject *work, ct_error *error)
{
    return ct_job_verify(work->inputs, NULL, NULL, error);
}

static ct_status count_job(subject *work, ct_error *error)
{
    return ct_job_statistics(work->inputs, NULL, &(ct_statistics){0}, NULL, error);
}

static ct_status export_tree(subject *work, ct_error *error)
{
    return ct_export(work->tree, "out", &(ct_export_options){.format = work->format}, error);
}

static const struct {
    const char *name;
    ct_status (*run)(subject *work, ct_error *error);
} functions[] = {
    {"ct_verify", verify},
    {"ct_tree_statistics", count},
    {"ct_transform", transform},
    {"ct_select", select_calls},
    {"ct_merge, with itself", merge},
    {"ct_aggregate", aggregate},
    {"ct_flatten", flatten},
    {"ct_report", report},
    {"ct_diff, with itself", diff},
    {"ct_flamegraph", flamegraph},
    {"ct_append", append},
    {"ct_job_visit", visit_job},
    {"ct_job_load", load_job},
    {"ct_job_verify", verify_job},
    {"ct_job_statistics", count_job},
};

static const char *const formats[] = {"dftcgrp2", "packed",   "dftracer-utils", "chrome",
                                      "dftracer", "csv",      "folded",         "pprof",
                                      "ark",      "timemory", "timemory-tree"};

static double time_once(void *context)
{
    subject *work = context;
    ct_error error;
    unlink("out");
    unlink("out.ctz");
    double start = bench_now();
    bench_check(work->run(work, &error), &error);
    double seconds = bench_now() - start;
    ct_tree_free(work->result);
    work->result = NULL;
    return seconds;
}

static void measure(const char *name, subject work, size_t calls)
{
    bench_side side = {time_once, &work, 0};
    bench_race(&side, 1, ROUNDS);
    bench_figure(name, side.best * 1e9 / (double)calls, "ns a call", BENCH_NO_TARGET, 0);
}

static void measure_all(workload kind, size_t calls)
{
    ct_tree *tree = workload_finish(workload_record(kind, calls));
    subject work = {.tree = tree};
    ct_error error;
    const char *path = "in.ctz";
    bench_check(ct_save(tree, path, NULL, &error), &error);
    bench_check(ct_inputs_list(&path, 1, NULL, &work.inputs, &error), &error);

    bench_heading("%s, %zu calls, on one thread", workload_name(kind), calls);
    for (size_t i = 0; i < CT_COUNT_OF(functions); i++) {
        work.run = functions[i].run;
        measure(functions[i].name, work, calls);
    }
    if (kind == WORKLOAD_IO) { /* only this workload has args */
        work.run = weigh;
        measure("ct_weigh", work, calls);
    }
    work.run = export_tree;
    for (size_t i = 0; i < CT_COUNT_OF(formats); i++) {
        char name[48];
        snprintf(name, sizeof name, "ct_export, as %s", formats[i]);
        work.format = formats[i];
        measure(name, work, calls);
    }
    ct_inputs_free(work.inputs);
    ct_tree_free(tree);
}

int main(void)
{
    measure_all(WORKLOAD_IO, SMALL_CALLS);
    measure_all(WORKLOAD_IO, bench_size(LARGE_CALLS));
    measure_all(WORKLOAD_FUNC, SMALL_CALLS);
    measure_all(WORKLOAD_FUNC, bench_size(LARGE_CALLS));
    return 0;
}
