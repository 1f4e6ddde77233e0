/* These declarations are now in core/io/file.h. */
#ifndef CT_CORE_IO_PATH_H
#define CT_CORE_IO_PATH_H

#include "core/io/file.h"

#endif
