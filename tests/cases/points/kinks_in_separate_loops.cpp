// Array code puts the kinks of one formula in different loops, and C++ passes their operands by reference.
// x: 0.3 -0.2 0.9 0.1 0.6 -0.4
// x: 0.3 0 0.9 0.3 0 -0.4
// outputs: 3
#include <algorithm>
#include <cmath>
#include <vector>

// Without rerolling, an unrolled loop's elements couldn't be matched with another's.
#define PLAIN _Pragma("clang loop vectorize(disable) interleave(disable) unroll(disable)")

static volatile int count = 3;

extern "C" void f(const double *x, double *y) {
  const int n = count;
  std::vector<double> gaps(n), tops(n);
  PLAIN for (int i = 0; i < n; i++) gaps[i] = x[n + i] - x[i];
  PLAIN for (int i = 0; i < n; i++) tops[i] = std::max(x[i], x[n + i]);
  PLAIN for (int i = 0; i < n; i++) y[i] = tops[i] + std::log1p(std::exp(-std::abs(gaps[i])));
}
