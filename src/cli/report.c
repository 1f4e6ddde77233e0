#include "cli/console.h"
#include "cli/input.h"
#include "cli/view_options.h"

static cli_exit run_report(cli_parser *parser)
{
    cli_view view = {0};
    cli_input input = {0};
    cli_add_table_options(parser, &view, true);
    cli_add_grouping_options(parser, &view);
    cli_add_output_options(parser, &view);
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    ct_report_options options = cli_report_options(&view);
    ct_error conflict;
    if (ct_check_report_options(&options, &conflict) != CT_OK) {
        return cli_misuse(parser->command, "%s", conflict.message);
    }
    cli_job job;
    ct_status status = cli_begin_job(&job, &input, parser->files, parser->file_count);
    if (status == CT_OK) {
        status = ct_job_report(job.inputs, &job.options, cli_output_path(view.output), &options,
                               &job.error);
    }
    return cli_end_job(&job, status);
}

const cli_command cli_report = {
    .name = "report",
    .synopsis = "FILE... [--flat] [--by thread|process|all] [--bins N] [--format FORMAT]",
    .summary = "Show where the time went",
    .examples = "  calltree report run.ct --flat --top 20\n"
                "  calltree report traces/ --group fname --sum ct.bytes\n"
                "  calltree report traces/ --group category --outside '^compute$'\n"
                "  calltree report run.ct --flat --percentiles 50,99 --sort p99\n",
    .run = run_report,
};
