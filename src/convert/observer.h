/* These declarations are now in convert/row.h. */
#ifndef CT_CONVERT_OBSERVER_H
#define CT_CONVERT_OBSERVER_H

#include "convert/row.h"

#endif
