#include "cli/console.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "core/base/units.h"

typedef struct conversion {
    const char *output;
    const char *unit;
    ct_export_options export;
    cli_format_options to;
    cli_input input;
} conversion;

static const char *read_level(const char *value, void *target)
{
    if (value[0] < '1' || value[0] > '9' || value[1] != '\0') {
        return "a number from 1 to 9";
    }
    *(int *)target = value[0] - '0';
    return NULL;
}

static const char *read_unit(const char *value, void *target)
{
    int exponent = 0;
    return ct_unit_exponent(ct_str(value), &exponent) ? cli_read_text(value, target)
                                                      : "one of ps, ns, us, ms, s";
}

static void add_options(cli_parser *parser, conversion *work)
{
    cli_add_output(parser, &work->output, "the file to write, in its extension's format");
    cli_add_option(parser, "unit", "UNIT", read_unit, &work->unit,
                   "convert times to ps, ns, us, ms or s");
    cli_add_flag(parser, "no-args", &work->export.omit_args, "leave the args out");
    cli_add_option(parser, "level", "N", read_level, &work->export.save.level,
                   "compress from 1 (fastest) to 9 (smallest)");
    cli_add_flag(parser, "sync", &work->export.save.sync, "wait until the file is on the disk");
    cli_add_format_options(parser, &work->to, true);
    cli_add_input_options(parser, &work->input);
}

static ct_status export_job(conversion *work, cli_job *job)
{
    cli_progress progress;
    ct_export_options options = work->export;
    options.save.threads = cli_thread_count(&work->input);
    options.format = work->to.format;
    options.settings = work->to.settings;
    options.setting_count = work->to.setting_count;
    options.progress = cli_progress_begin(&progress, "writing");
    options.warnings = cli_progress_warnings(&progress);
    job->options.unit = work->unit;
    ct_status status = ct_job_export(job->inputs, &job->options, cli_output_path(work->output),
                                     &options, &job->error);
    cli_progress_clear(&progress);
    return status;
}

static cli_exit run_convert(cli_parser *parser)
{
    conversion work = {0};
    add_options(parser, &work);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    if (!work.output) {
        return cli_misuse(parser->command, "convert needs -o and a file to write");
    }
    if (!work.to.format && cli_has_unknown_extension(work.output)) {
        return cli_misuse(parser->command, "no format has the extension of '%s'; give --to with %s",
                          work.output, work.to.need);
    }
    cli_job job;
    ct_status status = cli_begin_job(&job, &work.input, parser->files, parser->file_count);
    return cli_end_job(&job, status == CT_OK ? export_job(&work, &job) : status);
}

const cli_command cli_convert = {
    .name = "convert",
    .synopsis = "FILE... -o OUT [--from FORMAT] [--to FORMAT]",
    .summary = "Read files of any format and write them as one",
    .examples = "  calltree convert traces/ -o job.ctz\n"
                "  calltree convert run.ct --since 2s --until 2.5s -o slice.json\n",
    .run = run_convert,
};
