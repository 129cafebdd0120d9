// The cost of an optimal transport by Sinkhorn's iterations, in vectors of vectors.
// sizes: 80 20 0
// x: 160 0 1
// data: 160 0 1
#include <cmath>
#include <numeric>
#include <vector>

extern "C" double f(long n, long rounds, long, const double *x, const double *y) {
  std::vector<std::vector<double>> kernel(n, std::vector<double>(n));
  std::vector<double> u(n, 1), v(n, 1);
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      kernel[i][j] =
          std::exp(-4 * (std::pow(x[2 * i] - y[2 * j], 2) + std::pow(x[(2 * i) + 1] - y[(2 * j) + 1], 2)));
  for (long round = 0; round < rounds; round++) {
    for (long i = 0; i < n; i++) u[i] = 1 / std::inner_product(v.begin(), v.end(), kernel[i].begin(), 0.0);
    std::vector<double> sums(n);
    for (long i = 0; i < n; i++)
      for (long j = 0; j < n; j++) sums[j] += kernel[i][j] * u[i];
    for (long j = 0; j < n; j++) v[j] = 1 / sums[j];
  }
  double cost = 0;
  for (long i = 0; i < n; i++) cost += std::log(u[i] * v[i]);
  return cost;
}
