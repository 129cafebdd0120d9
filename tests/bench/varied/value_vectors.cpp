// A chain of pendulums under Runge and Kutta's method, with vectors passed and returned by value.
// sizes: 200 100 0
// x: 400 -0.5 0.5
// data: 1 0 1
#include <cmath>
#include <numeric>
#include <vector>

using State = std::vector<double>;

namespace {
State operator+(State a, const State &b) {
  for (size_t i = 0; i < a.size(); i++) a[i] += b[i];
  return a;
}

State operator*(double s, State a) {
  for (double &value : a) value *= s;
  return a;
}

State slope(const State &u) {
  const size_t n = u.size() / 2;
  State rate(u.begin() + n, u.end());
  rate.resize(2 * n);
  for (size_t i = 1; i + 1 < n; i++) rate[n + i] = u[i - 1] - 3 * u[i] + u[i + 1] + u[i] * u[i] * u[i] / 6;
  return rate;
}

} // namespace

extern "C" double f(long n, long steps, long, const double *x, const double *) {
  State u(x, x + 2 * n);
  for (long t = 0; t < steps; t++) {
    const State a = slope(u), b = slope(u + 0.005 * a), c = slope(u + 0.005 * b), d = slope(u + 0.01 * c);
    u = u + 0.01 / 6 * (a + 2 * b + 2 * c + d);
  }
  return std::inner_product(u.begin(), u.end(), u.begin(), 0.0);
}
