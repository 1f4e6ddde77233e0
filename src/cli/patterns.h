/* POSIX extended regular expressions from the command line. They see a name up to any NUL in it. */
#ifndef CLI_PATTERNS_H
#define CLI_PATTERNS_H

#include "base/buffer.h"
#include "cli/options.h"

#include <regex.h>

typedef struct cli_patterns {
    regex_t compiled[CLI_MOST_REPEATS];
    const char *replacements[CLI_MOST_REPEATS]; /* of renames */
    size_t count;
} cli_patterns;

cli_reader cli_read_pattern; /* REGEX, into a cli_list */
cli_reader cli_read_rename;  /* REGEX=TEXT, likewise */

/* Compiles what those readers accepted. False means that memory ran out. Free it either way. */
bool cli_compile_patterns(cli_patterns *patterns, const cli_list *list, bool are_renames);
void cli_free_patterns(cli_patterns *patterns);

bool cli_any_matches(const cli_patterns *patterns, ct_string text);

/* Applies each rename in turn to every match in `*text`, which holds a name and its NUL. False
 * means that the buffer's heap refused. */
bool cli_rename(const cli_patterns *renames, ct_buffer *text);

#endif
