// Doubles travel unchanged through uint64_t arguments, results and a queue shared with integers.
// x: 0.6 -1.1 0.8 3.5
// x: 1.2 0.4 -0.7 2.5
// outputs: 1
#include <stdint.h>
#include <string.h>

__attribute__((noinline)) static uint64_t pack(double value) {
  uint64_t word;
  memcpy(&word, &value, sizeof word);
  return word;
}

__attribute__((noinline)) static double unpack(uint64_t word) {
  double value;
  memcpy(&value, &word, sizeof value);
  return value;
}

void f(const double *x, double *y) {
  uint64_t queue[6];
  int length = 0;
  for (int i = 0; i < (int)x[3]; i++) {
    queue[length++] = (uint64_t)(2 - i);
    queue[length++] = pack(x[i] * x[0]);
  }
  for (int i = 0; i < length; i += 2) y[0] = (y[0] + x[queue[i]]) * unpack(queue[i + 1]);
}
