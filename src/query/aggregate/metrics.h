#include "query/aggregate/statistics.h"
