#include "query/aggregate/accumulator.h"
