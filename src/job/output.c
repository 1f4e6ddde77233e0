#include "job/output.h"

#include "core/base/error.h"
#include "core/io/output.h"
#include "job/crew.h"
#include "job/source.h"

static ct_status fail_lost(const char *path, const char *name, ct_error *error)
{
    return ct_fail(error, CT_ERR_ARGUMENT, 0,
                   "the output %s is the input %s, which would be lost; write to another file",
                   path, name);
}

static ct_status check_input(const ct_job *job, const ct_inputs *inputs, size_t index,
                             ct_output_plan *output, ct_error *error)
{
    const ct_listed_input *input = ct_listed_at(inputs, index);
    const char *name = ct_inputs_path(inputs, index);
    if (!input->is_rereadable) { /* a look at its format would use it up */
        return fail_lost(output->path, name, error);
    }
    const ct_format_row *found = NULL;
    ct_status status =
        ct_peek_format(inputs, index, &job->options.import, input->is_unasked, &found, error);
    if (status != CT_OK || !found) {
        return status;
    }
    bool keeps_format = &found->about == output->format && input->part_count == 1;
    if (keeps_format && output->keeps_everything && !found->read) {
        return CT_OK;
    }
    output->may_be_earlier_result = keeps_format && input->is_unasked;
    return output->may_be_earlier_result ? CT_OK : fail_lost(output->path, name, error);
}

ct_status ct_check_output(const ct_job *job, const ct_inputs *inputs, ct_output_plan *output,
                          ct_error *error)
{
    const char *const *paths = ct_buffer_items(&inputs->paths);
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_inputs_count(inputs) && status == CT_OK; i++) {
        const ct_listed_input *input = ct_listed_at(inputs, i);
        for (size_t part = 0; part < input->part_count && status == CT_OK; part++) {
            if (ct_paths_are_one_file(output->path, paths[input->first_part + part])) {
                status = check_input(job, inputs, i, output, error);
            }
        }
    }
    return status;
}

ct_status ct_check_replaced(const ct_inputs *inputs, const char *path, const bool *is_duplicate,
                            ct_error *error)
{
    for (size_t i = 0; i < ct_inputs_count(inputs); i++) {
        if (!is_duplicate[i] && ct_paths_are_one_file(path, ct_inputs_path(inputs, i))) {
            return fail_lost(path, ct_inputs_path(inputs, i), error);
        }
    }
    return CT_OK;
}

ct_status ct_try_output(const ct_job *job, const char *path, ct_error *error)
{
    /* Opening a named pipe and closing it would end its reader's input. */
    if (ct_path_is_stream(path) || (job->crew && !job->crew->leads)) {
        return CT_OK;
    }
    ct_output output;
    ct_status status = ct_output_open(&output, path, error);
    ct_output_close(&output, CT_ERR_CANCELLED, false, NULL);
    return ct_error_name_path(error, status, path);
}
