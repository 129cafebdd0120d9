// Numbers are packed at odd addresses, the message is copied, and both it and its copy are read.
// x: 0.3 1.2 -0.7
// outputs: 1
#include <string.h>

typedef struct __attribute__((packed)) {
  char tag;
  double value;
} field;

__attribute__((noinline)) static double value_in(const char *message, size_t at) {
  return ((const field *)(message + at))->value;
}

void f(const double *x, double *y) {
  const volatile size_t step = sizeof(field);
  char message[32], copy[40];
  for (size_t i = 0; i < 3; i++) *(field *)(message + (i * step)) = (field){1, x[i] * x[0]};
  memcpy(copy + 2, message, 3 * step);
  memmove(copy + 5, copy + 2, 3 * step);
  for (size_t i = 0; i < 3; i++) y[0] += value_in(copy + 5, i * step) * value_in(message, (2 - i) * step);
}
