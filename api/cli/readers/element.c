#include "api/cli/readers/readers.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *element_convert(element e, long double *value) {
  if (e.kind == ADJIT_KIND_INTEGER) {
    if (*value != truncl(*value)) return "is not an integer";
    return *value >= -ldexpl(1, (int)e.bits - 1) && *value < ldexpl(1, (int)e.bits) ? NULL
                                                                                    : "is out of range";
  }
  bool finite = isfinite(*value);
  if (e.kind == ADJIT_KIND_FLOAT) *value = (float)*value;
  if (e.kind == ADJIT_KIND_DOUBLE) *value = (double)*value;
  return finite && isinf(*value) ? "is out of range" : NULL;
}

// Rounds once, to the type itself. A long double holds every integer of 64 bits.
const char *element_parse(element e, const char *text, long double *value) {
  char *end = NULL;
  errno = 0;
  *value = e.kind == ADJIT_KIND_FLOAT    ? strtof(text, &end)
           : e.kind == ADJIT_KIND_DOUBLE ? strtod(text, &end)
                                         : strtold(text, &end);
  if (end == text || *end) return "is not a number";
  return errno && isinf(*value) ? "is out of range" : element_convert(e, value);
}

bool array_fail(array *a, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(a->error, sizeof a->error, format, arguments);
  va_end(arguments);
  free(a->values);
  a->values = NULL;
  a->count = 0;
  return false;
}
