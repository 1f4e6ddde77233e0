/* `calltree verify`: checks each file on its own, and lists the faults in the links between its
 * nodes. Any other damage ends the check of that file with an error.
 *
 * The *links* are the ids by which the nodes of a file name their parents and children. */
#include "cli/cli.h"

#include "core/base/error.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>

enum {
    MOST_FAULTS_SHOWN = 100
};

static void list_fault(void *context, const ct_error *fault)
{
    uint64_t *count = context;
    if (++*count <= MOST_FAULTS_SHOWN) {
        ct_write_format(&cli_out, "byte %" PRIu64 ": %s\n", fault->offset, fault->message);
    }
}

static ct_status verify_file(cli_job *job)
{
    const char *path = job->files.items[0];
    uint64_t count = 0;
    ct_listener faults = {list_fault, &count};
    ct_status status = ct_job_verify(job->inputs, &cli_job_options, &faults, &job->error);
    if (status == CT_OK) {
        ct_write_shown(&cli_out, ct_str(path));
        ct_write_text(&cli_out, ": ok\n");
    } else if (status == CT_ERR_LINKS) {
        if (count > MOST_FAULTS_SHOWN) {
            ct_write_format(&cli_out, "and %" PRIu64 " more\n", count - MOST_FAULTS_SHOWN);
        }
        ct_fail(&job->error, status, 0, "%" PRIu64 " fault%s in the links", count,
                ct_plural(count));
        ct_error_name_path(&job->error, status, path);
    }
    return status;
}

static cli_exit run_verify(ct_text_list files)
{
    cli_exit result = CLI_SUCCESS;
    for (size_t i = 0; i < files.count; i++) {
        if (cli_run_job((ct_text_list){&files.items[i], 1}, NULL, verify_file) != CLI_SUCCESS) {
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
    .declare_options = cli_declare_input_options,
    .run = run_verify,
};
