// The calls that need no handle.
#include "base/error.h"

#include <stdlib.h>

const char *adjit_version(void) { return ADJIT_VERSION; }
const char *adjit_last_error(void) { return error_message(); }

void adjit_free(void *bytes) { free(bytes); }
