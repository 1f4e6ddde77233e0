/* HPCToolkit's flat profiles, and its text dump of them. A module is a root, and each address that
 * was sampled is a child with one arg for each event. docs/formats/hpcrun-flat.md has the rest. */
#ifndef CT_FORMATS_HPCRUN_HPCRUN_H
#define CT_FORMATS_HPCRUN_HPCRUN_H

#include "convert/formats/formats.h"

#define CT_HPCRUN_FILE_NAME "file_name"       /* of a thread */
#define CT_HPCRUN_LOAD_ADDRESS "load_address" /* of a module */
#define CT_HPCRUN_EVENT "event"               /* a list, of a module and of the tree */
#define CT_HPCRUN_OFFSET "offset"             /* of an address */

#endif
