/* Times and weights from the command line, such as 250, 1.5ms or 2s. */
#ifndef CLI_QUANTITY_H
#define CLI_QUANTITY_H

#include "cli/options.h"

#include <calltree/calltree.h>

cli_reader cli_read_quantity; /* checks it, and keeps the text in a const char * */

/* The least stored number that reaches a checked quantity, or UINT64_MAX if none does. A bare
 * number is in the tree's unit. False if the quantity is a time and the tree's unit is not. */
bool cli_stored_quantity(const char *text, const ct_measure *measure, uint64_t *stored);

#endif
