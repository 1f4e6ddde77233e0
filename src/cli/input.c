#include "cli/input.h"

#include "base/os.h"
#include "cli/console.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

/* A count of bytes, with K, M, G or T for a power of 1024. */
static const char *read_size(const char *value, void *target)
{
    static const char suffixes[] = "KMGT";
    char *end = NULL;
    errno = 0;
    unsigned long long size = strtoull(value, &end, 10);
    const char *suffix = *end != '\0' && end[1] == '\0' ? strchr(suffixes, *end) : NULL;
    unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    if (value[0] < '1' || value[0] > '9' || errno != 0 || (*end != '\0' && !suffix) ||
        size > UINT64_MAX >> shift) {
        return "a size such as 4096, 512M or 8G";
    }
    *(cli_number *)target = (cli_number){size << shift, true};
    return NULL;
}

void cli_add_input_options(cli_parser *parser, cli_input *input)
{
    cli_add_flag(parser, "salvage", &input->load.salvage,
                 "keep every whole node of a file that is cut short");
    cli_add_flag(parser, "map", &input->load.map, "map a plain file instead of reading it");
    cli_add_option(parser, (cli_option){"max-memory", "SIZE", read_size, &input->max_memory,
                                        "refuse a larger tree (default: half of memory)", 0});
    cli_add_number(parser, "threads", "N", &input->threads,
                   "use at most N threads (default: one a core)");
}

unsigned cli_thread_count(const cli_input *input)
{
    if (!input->threads.is_given) {
        return ct_os_processor_count();
    }
    return input->threads.value < UINT_MAX ? (unsigned)input->threads.value : UINT_MAX;
}

ct_tree *cli_read_tree(cli_input *input, char *const *files, int file_count)
{
    (void)file_count;
    input->load.max_memory = ct_size_from_u64(input->max_memory.value);
    input->load.threads = cli_thread_count(input);
    input->load.warnings = cli_warnings();
    input->format = "dftcgrp2";

    const char *path = strcmp(files[0], "-") == 0 ? "/dev/stdin" : files[0];
    ct_tree *tree = NULL;
    ct_error error;
    if (ct_load(path, &input->load, &tree, &error) != CT_OK) {
        cli_fail(&error);
    }
    return tree;
}
