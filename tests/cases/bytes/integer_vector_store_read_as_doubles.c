// Doubles are loaded and stored as a vector of bytes.
// x: 0.53 -1.21 0.87 1.43 -0.34 5.5
// x: -0.71 0.62 1.31 0.23 0.94 3.5
// outputs: 4
// flags: -mavx2 -mfma
#include <immintrin.h>
#include <math.h>

void f(const double *x, double *y) {
  int n = (int)x[5];
  _Alignas(32) double t[4];
  _mm256_store_si256((__m256i *)t, _mm256_lddqu_si256((const __m256i *)(x + 1)));
  for (int i = 0; i < 4; i++) y[i] = t[(i + n) & 3] * x[i];
}
