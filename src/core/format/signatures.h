/* The first bytes of files that calltree cannot read, so that a refusal can say what it was given.
 */
#ifndef CT_CORE_FORMAT_SIGNATURES_H
#define CT_CORE_FORMAT_SIGNATURES_H

#include <calltree/calltree.h>

/* A phrase such as "a zip archive (unpack it first)", or NULL if the bytes are not known. */
const char *ct_name_by_signature(ct_string start);

#endif
