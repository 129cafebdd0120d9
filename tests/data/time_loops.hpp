// More time loops for tests/runtime/checkpoints_test.c, in C++.
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

static std::vector<double> step(const std::vector<double> &u) {
  std::vector<double> next;
  for (double value : u) next.push_back(value + 1e-3 * std::sin(value * u.back()));
  return next;
}

extern "C" {

double with_streams(long n, long m, const double *x) {
  std::vector<double> u(x, x + n);
  for (long t = 0; t < m; t++) {
    u = step(u);
    if (t % 100) continue;
    const std::string label = "this is the state after step " + std::to_string(t) + ":";
    u[1] += 1e-3 * static_cast<double>(label.size());
    std::cout << label << std::scientific << ' ' << u[0] << std::endl;
  }
  return u.at(0) * u.at(1);
}

double with_a_check(long n, long m, const double *x) {
  std::vector<double> u(x, x + n);
  for (long t = 0; t < m; t++) {
    u = step(u);
    if (t == 2000) throw std::runtime_error("it has gone on for " + std::to_string(t + n) + " steps");
  }
  return u[0] * u[1];
}

double with_a_handler(long n, long m, const double *x) {
  std::vector<double> u(x, x + n);
  try {
    for (long t = 0; t < m; t++) {
      u = step(u);
      if (t == 1200) throw u[2];
    }
  } catch (double last) {
    return last * u[0];
  }
  return u[0] * u[1];
}

int throws(double (*entry)(long, long, double *, double *, double *), long n, long m, double *x,
           double *slopes) {
  double seed = 1;
  try {
    entry(n, m, x, slopes, &seed);
  } catch (const std::runtime_error &) {
    return 1;
  }
  return 0;
}
}
