#include "cli/console.h"
#include "cli/input.h"

static cli_exit run_convert(cli_parser *parser)
{
    const char *output = NULL;
    ct_save_options save = {0};
    cli_input input = {0};
    cli_add_option(parser,
                   (cli_option){"output", "OUT", cli_read_text, &output, "the file to write", 'o'});
    cli_add_flag(parser, "sync", &save.sync, "wait until the file is on the disk");
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    if (!output) {
        return cli_misuse(parser->command, "convert needs -o and a file to write");
    }
    ct_tree *tree = cli_read_tree(&input, parser->files, parser->file_count);
    if (!tree) {
        return CLI_FAILURE;
    }
    save.threads = cli_thread_count(&input);
    ct_error error;
    ct_status status =
        ct_save(tree, strcmp(output, "-") == 0 ? "/dev/stdout" : output, &save, &error);
    ct_tree_free(tree);
    return status == CT_OK ? CLI_SUCCESS : cli_fail(&error);
}

const cli_command cli_convert = {
    .name = "convert",
    .synopsis = "FILE -o OUT",
    .summary = "Read a tree and write it to another file",
    .least_files = 1,
    .most_files = 1,
    .run = run_convert,
};
