/* The neighbours are declared with the rest of the format. */
#include "convert/formats/dftracer/dftracer.h"
