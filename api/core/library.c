// The calls that need no handle.
#include "base/error.h"

#include <stdlib.h>

const char *adjit_version(void) { return ADJIT_VERSION; }
const char *adjit_last_error(void) { return error_message(); }

double adjit_stop_gradient(double x) { return x; }
float adjit_stop_gradientf(float x) { return x; }
long double adjit_stop_gradientl(long double x) { return x; }
void adjit_free(void *bytes) { free(bytes); }
