#include "cli/console.h"
#include "cli/input.h"
#include "cli/view_options.h"

#include <stdio.h>
#include <stdlib.h>

static const char *read_limit(const char *value, void *target)
{
    ct_diff_options *options = target;
    char *end = NULL;
    options->has_gate = true;
    options->fail_above = strtod(value, &end);
    size_t size = strspn(value, "0123456789.");
    bool is_percent = size > 0 && end == value + size && (*end == '\0' || strcmp(end, "%") == 0);
    return is_percent ? NULL : "a percentage such as 5 or 2.5";
}

static cli_exit compare_files(const char *const *files, cli_input *input, const char *path,
                              const ct_diff_options *options)
{
    ct_diff_totals totals = {0};
    cli_job job;
    ct_status status = cli_begin_job(&job, input, &files[0], 1);
    if (status == CT_OK) {
        status = cli_list_inputs(&job, &files[1], 1);
    }
    if (status == CT_OK) {
        status =
            ct_job_diff(job.inputs, job.others, &job.options, path, options, &totals, &job.error);
    }
    cli_exit result = cli_end_job(&job, status);
    if (result != CLI_SUCCESS || totals.failure[0] == '\0') {
        return result;
    }
    fprintf(stderr, "calltree: %s\n", totals.failure);
    return CLI_FAILURE;
}

static cli_exit run_diff(cli_parser *parser)
{
    ct_diff_options options = {0};
    cli_choice metric = {.words = "elapsed or summed"};
    cli_view view = {0};
    cli_input input = {0};
    cli_add_option(parser, "fail-above", "PERCENT", read_limit, &options,
                   "exit 1 if elapsed or summed time grew by more");
    cli_add_option(parser, "metric", "WHICH", cli_read_choice, &metric,
                   "check only elapsed or only summed");
    cli_add_table_options(parser, &view, false);
    cli_add_grouping_options(parser, &view);
    cli_add_output_options(parser, &view);
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    if (metric.position > 0 && !options.has_gate) {
        return cli_misuse(parser->command, "--metric needs --fail-above");
    }
    options.before_name = parser->files[0];
    options.after_name = parser->files[1];
    options.report = cli_report_options(&view);
    options.metric = (ct_diff_metric)metric.position;
    ct_error conflict;
    if (ct_check_report_options(&options.report, &conflict) != CT_OK) {
        return cli_misuse(parser->command, "%s", conflict.message);
    }
    return compare_files(parser->files, &input, cli_output_path(view.output), &options);
}

const cli_command cli_diff = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [--fail-above PERCENT]",
    .summary = "Show what got slower and what got faster",
    .examples = "  calltree diff before.ct after.ct --fail-above 5\n",
    .file_count = 2,
    .run = run_diff,
};
