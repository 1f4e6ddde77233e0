#include "cli/console.h"
#include "cli/input.h"
#include "core/base/error.h"
#include "text/escape.h"

#include <inttypes.h>

enum {
    MOST_FAULTS_SHOWN = 100
};

typedef struct fault_list {
    ct_writer *out;
    uint64_t count;
} fault_list;

static void list_fault(void *context, const ct_error *fault)
{
    fault_list *faults = context;
    if (++faults->count <= MOST_FAULTS_SHOWN) {
        ct_write_format(faults->out, "byte %" PRIu64 ": %s\n", fault->offset, fault->message);
    }
}

static cli_exit verify_path(cli_input *input, const char *path)
{
    cli_console console;
    fault_list faults = {.out = cli_console_open(&console)};
    cli_job job;
    ct_status status = cli_begin_job(&job, input, &path, 1);
    if (status == CT_OK) {
        status = ct_job_verify(job.inputs, &job.options, &(ct_listener){list_fault, &faults},
                               &job.error);
    }
    cli_free_job(&job);
    if (status == CT_OK) {
        ct_write_shown(faults.out, ct_str(path));
        ct_write_text(faults.out, ": ok\n");
    } else if (status == CT_ERR_LINKS) {
        if (faults.count > MOST_FAULTS_SHOWN) {
            ct_write_format(faults.out, "and %" PRIu64 " more\n", faults.count - MOST_FAULTS_SHOWN);
        }
        ct_fail(&job.error, status, 0, "%" PRIu64 " %s in the links", faults.count,
                faults.count == 1 ? "fault" : "faults");
        ct_error_name_path(&job.error, status, path);
    }
    return cli_console_close(&console, status, &job.error);
}

static cli_exit run_verify(cli_parser *parser)
{
    cli_input input = {0};
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    cli_exit result = CLI_SUCCESS;
    for (int i = 0; i < parser->file_count; i++) {
        if (verify_path(&input, parser->files[i]) != CLI_SUCCESS) {
            result = CLI_FAILURE;
        }
    }
    return result;
}

const cli_command cli_verify = {
    .name = "verify",
    .synopsis = "FILE...",
    .summary = "Check every byte and every link",
    .examples = "  calltree verify run.ct\n",
    .run = run_verify,
};
