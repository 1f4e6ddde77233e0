/* These declarations are now in core/io/os.h. */
#ifndef CT_CORE_IO_HOST_H
#define CT_CORE_IO_HOST_H

#include "core/io/os.h"

#endif
