/* These declarations are now in core/io/stream.h. */
#ifndef CT_CORE_IO_WRITER_H
#define CT_CORE_IO_WRITER_H

#include "core/io/stream.h"

#endif
