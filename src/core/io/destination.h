/* These declarations are now in core/io/file.h and core/io/stream.h. */
#ifndef CT_CORE_IO_DESTINATION_H
#define CT_CORE_IO_DESTINATION_H

#include "core/io/file.h"
#include "core/io/stream.h"

#endif
