// A bank of resonators in single precision, whose outputs' energies are compared with a target.
// sizes: 64 2000 0
// x: 128 0.2 0.6
// data: 2064 -1 1
// precision: single
#include <stdlib.h>

double f(long bands, long length, long unused, const double *x, const double *data) {
  float *signal = malloc(length * sizeof *signal), total = 0;
  for (int t = 0; t < length; t++) signal[t] = (float)data[t];
  for (int b = 0; b < bands; b++) {
    const float first = (float)x[2L * b], second = -(float)x[(2L * b) + 1];
    float last = 0, before = 0, energy = 0;
    for (int t = 0; t < length; t++) {
      const float next = signal[t] + (first * last) + (second * before);
      before = last, last = next;
      energy += next * next;
    }
    const float error = (energy / (float)length) - (float)data[length + b];
    total += error * error;
  }
  free(signal);
  return total;
}
