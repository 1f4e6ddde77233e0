#include "cli/output.h"

#include "core/base/compiler.h"
#include "core/io/file.h"

#include <signal.h>
#include <unistd.h>

static char temporary[CT_PATH_MAX];

static void remove_and_end(int number)
{
    unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_against_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < CT_COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL) {
            sigaction(numbers[i], &(struct sigaction){.sa_handler = remove_and_end}, NULL);
        }
    }
}

static const char *read_output(const char *value, void *target)
{
    char followed[CT_PATH_MAX];
    if (ct_path_follow_links(value, followed, NULL) == CT_OK &&
        ct_file_first_temporary_name(followed, temporary)) {
        guard_against_signals();
    }
    return cli_read_text(value, target);
}

void cli_add_output(cli_parser *parser, const char **path, const char *help)
{
    cli_add_option(parser, "output", "OUT", read_output, (void *)path, help)->letter = 'o';
}
