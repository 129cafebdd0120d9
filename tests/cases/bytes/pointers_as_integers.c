// Pointers pass through uintptr_t to be aligned by hand, offset and tagged in their low bit.
// x: 0.6 -1.1 0.8 3.5
// x: -1.2 0.4 0.7 2.5
// outputs: 2
#include <stdint.h>
#include <stdlib.h>

__attribute__((noinline)) static double fetch(uintptr_t handle) {
  double value = *(const double *)(handle & ~(uintptr_t)1);
  return handle & 1 ? value * value : value;
}

void f(const double *x, double *y) {
  int n = (int)x[3];
  void *block = malloc(n * sizeof(double) + 63);
  double *aligned = (double *)(((uintptr_t)block + 63) & ~(uintptr_t)63);
  uintptr_t handles[3];
  for (int i = 0; i < n; i++) {
    aligned[i] = x[i] * x[2 - i];
    handles[i] = ((uintptr_t)aligned + i * sizeof(double)) | (x[i] > 0);
  }
  for (int i = 0; i < n; i++) y[0] += fetch(handles[i]) * x[i];
  y[1] = fetch((uintptr_t)&x[n - 1] | 1) * aligned[0];
  free(block);
}
