#include "query/sources/section_stream.h"
