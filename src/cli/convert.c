/* `calltree convert`: reads files of any format as one job, and writes the job in one format.
 *
 * A *job* is one call of the library on all of the input files. A read_ function stores an
 * option's value and returns NULL, or else returns the words that complete "--option needs ...". */
#include "cli/cli.h"

#include "core/base/units.h"
#include "core/io/file.h"
#include "core/io/stream.h"

static const char *output;
static cli_format output_format;
static ct_export_options export;

static const char *read_level(const cli_option *option, const char *value)
{
    *(int *)option->target = value[0] - '0';
    return value[0] >= '1' && value[0] <= '9' && value[1] == '\0' ? NULL : "a number from 1 to 9";
}

static const char *read_unit(const cli_option *option, const char *value)
{
    int exponent = 0;
    return ct_unit_exponent(ct_str(value), &exponent) ? cli_read_text(option, value)
                                                      : "one of ps, ns, us, ms, s";
}

static const cli_option convert_options[] = {
    {"output", "OUT", cli_read_output, &output, "the file to write, in its extension's format"},
    {"unit", "UNIT", read_unit, &cli_job_options.unit, "convert times to ps, ns, us, ms or s"},
    {"no-args", NULL, cli_read_flag, &export.omit_args, "leave the args out"},
    {"level", "N", read_level, &export.save.level, "compress from 1 (fastest) to 9 (smallest)"},
    {"sync", NULL, cli_read_flag, &export.save.sync, "wait until the file is on the disk"},
};

static void declare_options(void)
{
    cli_declare(convert_options, CT_COUNT_OF(convert_options));
    cli_declare_format_options(&output_format, true);
    cli_declare_input_options();
}

bool cli_has_unknown_extension(const char *path)
{
    size_t name_at = ct_path_directory_size(path);
    size_t end = ct_path_without_gz(path).size;

    /* The search skips the name's first character, since a leading dot begins no extension. */
    return end > name_at && memchr(path + name_at + 1, '.', end - name_at - 1) &&
           !ct_format_of_path(path);
}

ct_status cli_export(cli_job *job, const char *path, ct_export_options options)
{
    options.save.threads = cli_job_options.import.load.threads;
    options.progress = cli_begin_progress("writing");
    options.warnings = cli_warnings;
    return ct_job_export(job->inputs, &cli_job_options, cli_output_path(path), &options,
                         &job->error);
}

static ct_status write_output(cli_job *job)
{
    export.format = output_format.name;
    export.settings = output_format.settings;
    export.setting_count = output_format.setting_count;
    return cli_export(job, output, export);
}

static cli_exit run_convert(ct_text_list files)
{
    if (!output) {
        return cli_misuse("convert needs -o and a file to write");
    }
    if (!output_format.name && cli_has_unknown_extension(output)) {
        return cli_misuse("no format has the extension of '%s'; give --to with %s", output,
                          cli_format_names(true));
    }
    return cli_run_job(files, NULL, write_output);
}

const cli_command cli_convert = {
    .name = "convert",
    .synopsis = "FILE... -o OUT [--from FORMAT] [--to FORMAT]",
    .summary = "Read files of any format and write them as one",
    .examples = "  calltree convert traces/ -o job.ctz\n"
                "  calltree convert run.ct --since 2s --until 2.5s -o slice.json\n",
    .declare_options = declare_options,
    .run = run_convert,
};
