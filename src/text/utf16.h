/* UTF-16 is declared with the window. */
#include "text/window.h"
