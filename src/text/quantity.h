/* Times and weights as people write them, such as 250, 1.5ms or 2s. */
#ifndef CT_TEXT_QUANTITY_H
#define CT_TEXT_QUANTITY_H

#include <calltree/calltree.h>

bool ct_is_quantity(const char *text);

/* The least stored number that reaches a checked quantity, or UINT64_MAX if none does. A bare
 * number is in the tree's unit. False if the quantity is a time and the tree's unit is not. */
bool ct_stored_quantity(const char *text, const ct_measure *measure, uint64_t *stored);

/* A size in bytes above 0, with K, M, G or T for a power of 1024. False if it is none. */
bool ct_parse_size(const char *text, uint64_t *size);

#endif
