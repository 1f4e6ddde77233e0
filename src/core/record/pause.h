/* These declarations are in recorder.h. */
#include "core/record/recorder.h"
