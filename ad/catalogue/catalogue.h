// The rows of ad/catalogue/external.h for each library, and the words that they are written in.
#ifndef AD_CATALOGUE_CATALOGUE_H
#define AD_CATALOGUE_CATALOGUE_H

#include "ad/catalogue/external.h"

// Each ends with a row that has no names.
extern const ad_external ad_libc_rows[], ad_cxx_rows[], ad_fortran_rows[];

// clang-format off
#define ARG AD_ARG
#define FROM AD_FROM
#define RETURNS_CHANGED(argument) .writes = ARG(argument), .returns_into = ARG(argument)
#define LIFTED(operation) AD_UNKNOWN, .lifted = AD_##operation
#define REFUSED(reason) AD_REFUSED, .refusal = (reason)
// Ports. `kind` is an rt_medium without its RT_. `length` numbers the argument that counts the bytes.
#define AT(kind, argument) {.medium = RT_##kind, .at = (argument)}
#define SIZED(kind, argument, length) {.medium = RT_##kind, .at = (argument), .count = (length)}
#define FIXED(kind, argument, size) {.medium = RT_##kind, .at = (argument), .fixed = (size)}
// It has room for `length` bytes, and the result says how many were written.
#define FILLED(kind, argument, length) \
  {.medium = RT_##kind, .at = (argument), .count = (length), .extent = AD_AS_RETURNED}
#define BETWEEN(kind, first, last) {.medium = RT_##kind, .at = (first), .count = (last), .extent = AD_UP_TO}
#define DESCRIPTOR(argument) {.medium = RT_DESCRIPTOR, .count = (argument)}
#define STANDARD_INPUT {.medium = RT_DESCRIPTOR, .fixed = 0}
#define STANDARD_OUTPUT {.medium = RT_DESCRIPTOR, .fixed = 1}
// clang-format on

#endif
