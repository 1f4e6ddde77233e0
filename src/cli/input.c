#include "cli/input.h"

#include "cli/console.h"
#include "core/base/error.h"
#include "core/base/machine.h"
#include "text/decimal.h"
#include "text/number.h"

#include <limits.h>
#include <stdlib.h>

const char *cli_read_size(const char *value, void *target)
{
    cli_number *size = target;
    size->is_given = ct_parse_size(value, &size->value);
    return size->is_given ? NULL : "a size such as 4096, 512M or 8G";
}

void cli_add_input_options(cli_parser *parser, cli_input *input)
{
    input->partners = parser->partners;
    ct_import_options *import = &input->import;
    cli_begin_section(parser, "Reading");
    cli_add_format_options(parser, &input->from, false);
    cli_add_flag(parser, "strict", &import->strict, "fail on a damaged line or a cut tail");
    cli_add_flag(parser, "salvage", &import->load.salvage,
                 "keep every whole node of a calltree file that is cut short");
    cli_add_flag(parser, "map", &import->load.map, "map a plain file instead of reading it");
    cli_add_option(parser, "max-memory", "SIZE", cli_read_size, &input->max_memory,
                   "use no more than this (default: half of memory)");
    cli_add_option(parser, "max-line", "SIZE", cli_read_size, &input->max_line,
                   "refuse a longer line or string (default: 64M)");
    cli_add_option(parser, "max-nesting", "N", cli_read_number, &input->max_nesting,
                   "refuse JSON that nests deeper (default: 512)");
    cli_add_option(parser, "weight", "NAME", cli_read_text, &input->import.weight,
                   "weigh by this value column or arg");
    cli_add_option(parser, "threads", "N", cli_read_number, &input->threads,
                   parser->partners ? "use at most N threads on each rank (default: 1)"
                                    : "use at most N threads (default: one a core)");
    cli_add_selection_options(parser, &input->selection);
}

unsigned cli_thread_count(const cli_input *input)
{
    if (!input->threads.is_given) {
        return input->partners ? 1 : ct_os_processor_count();
    }
    return input->threads.value < UINT_MAX ? (unsigned)input->threads.value : UINT_MAX;
}

/* They point into `input`. */
static ct_import_options import_options(cli_input *input)
{
    ct_import_options options = input->import;
    options.load.max_memory = ct_size_from_u64(input->max_memory.value);
    options.load.threads = cli_thread_count(input);
    options.max_line = ct_size_from_u64(input->max_line.value);
    options.max_nesting = ct_size_from_u64(input->max_nesting.value);
    options.format = input->from.format;
    options.settings = input->from.settings;
    options.setting_count = input->from.setting_count;
    options.found = &input->format;
    return options;
}

ct_status cli_list_inputs(cli_job *job, const char *const *files, int file_count)
{
    size_t count = (size_t)file_count;
    const char **paths = calloc(count, sizeof *paths);
    if (!paths) {
        return ct_fail(&job->error, CT_ERR_MEMORY, 0, "out of memory");
    }
    for (size_t i = 0; i < count; i++) {
        paths[i] = strcmp(files[i], "-") == 0 ? "/dev/stdin" : files[i];
    }
    ct_inputs **list = job->inputs ? &job->others : &job->inputs;
    ct_status status = ct_job_list(paths, count, &job->options, list, &job->error);
    free(paths);
    return status;
}

ct_status cli_begin_job(cli_job *job, cli_input *input, const char *const *files, int file_count)
{
    *job = (cli_job){
        .options.import = import_options(input),
        .options.selection = cli_selection_of(&input->selection),
    };
    if (input->partners) {
        job->options.crew = input->partners->crew;
        job->follows = !input->partners->leads;
        input->partners->begin(input->partners);
    }
    job->options.import.progress = cli_progress_begin(&job->progress, "reading");
    job->options.import.load.warnings = cli_progress_warnings(&job->progress);
    return cli_list_inputs(job, files, file_count);
}

void cli_free_job(cli_job *job)
{
    cli_progress_clear(&job->progress);
    ct_inputs_free(job->inputs);
    ct_inputs_free(job->others);
}

cli_exit cli_end_job(cli_job *job, ct_status status)
{
    cli_free_job(job);
    if (job->follows) {
        return CLI_FAILURE;
    }
    return status == CT_OK ? CLI_SUCCESS : cli_fail(&job->error);
}
