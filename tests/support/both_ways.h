/* Reading JSON events in both of the reader's ways: by their layouts, and the general way. */
#ifndef TEST_SUPPORT_BOTH_WAYS_H
#define TEST_SUPPORT_BOTH_WAYS_H

#include <calltree/convert.h>

typedef struct both_ways {
    const char *difference; /* NULL if the status, the message, the warnings and the tree agree */
    size_t matched;         /* the events that were read by a layout */
} both_ways;

/* Imports the text with `options`, and again on one thread without layouts. If `wants_few_args`,
 * both keep only the arg "ret", as a report would. It uses no cmocka, so a fuzz target may call it.
 */
both_ways read_both_ways(ct_string text, ct_import_options options, bool wants_few_args);

#endif
