// Blocks are aligned by hand, in each of the usual ways, and a copy's source is read again.
// x: 0.3 1.2 -0.7
// outputs: 3
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef double unaligned __attribute__((aligned(1)));

static inline double *with_header(char *block, char *aligned) {
  ((void **)aligned)[-1] = block;
  return (double *)aligned;
}
static double *rounded_down(size_t bytes) {
  char *block = malloc(bytes + 32);
  return with_header(block, (char *)(((uintptr_t)block & ~(uintptr_t)31) + 32));
}
static double *padded(size_t bytes) {
  char *block = malloc(bytes + 64);
  return with_header(block, block + 64 - (uintptr_t)block % 64);
}
static double *rounded_up(size_t bytes) {
  char *block = malloc(bytes + 72);
  return with_header(block, __builtin_align_up(block + 8, 64));
}

#define THROUGH(allocate)                                                                                    \
  ({                                                                                                         \
    double *first = allocate(bytes), *second = allocate(bytes), sum = 0;                                     \
    for (size_t i = 0; i < bytes / 8; i++) ((unaligned *)first)[i] = x[i] * x[0];                            \
    memcpy(second, first, bytes);                                                                            \
    for (size_t i = 0; i < bytes / 8; i++) sum += ((unaligned *)second)[i] * first[i];                       \
    free(((void **)first)[-1]), free(((void **)second)[-1]);                                                 \
    sum;                                                                                                     \
  })

void f(const double *x, double *y) {
  const volatile size_t length = 24;
  const size_t bytes = length;
  y[0] = THROUGH(rounded_down);
  y[1] = THROUGH(padded);
  y[2] = THROUGH(rounded_up);
}
