#include "report/timemory_table.h"
