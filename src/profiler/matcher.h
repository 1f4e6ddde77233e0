/* POSIX extended regular expressions for the profiler, which meets new names inside signal handlers
 * and inside the program's own malloc(). regexec() takes a lock and calls malloc(), so it cannot be
 * used there. This matcher agrees with the C library's in the C locale, and knows its \w, \s, \b,
 * \< and \>, but has no back-references and no collating elements. */
#ifndef CT_PROFILER_MATCHER_H
#define CT_PROFILER_MATCHER_H

#include "core/base/heap.h"

/* What a pattern must be, for messages. */
#define CT_MATCHABLE "an extended regular expression without back-references or \\d"

bool ct_is_matchable(const char *pattern);

/* Whether a pattern that ct_is_matchable() accepts is found anywhere in the text. It gives false if
 * memory runs out. */
bool ct_is_found_in(const char *pattern, ct_string text, ct_heap *heap);

#endif
