#include "query/filter/selection.h"
