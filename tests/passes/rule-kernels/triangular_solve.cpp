// A kernel with Eigen's name and type describes its operands to a routine that has a rule.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: matrix-rules
namespace Eigen::internal {
template <class, class, class Index, int Side, int Mode, bool Conjugate, int Order>
struct triangular_solve_vector {
  // NOLINTNEXTLINE(readability-non-const-parameter): it does write `x`
  __attribute__((noinline)) static void run(Index n, const double *a, Index stride, double *x) {
    for (Index i = 0; i < n; i++) {
      for (Index k = 0; k < i; k++) x[i] -= a[i + (k * stride)] * x[k];
      x[i] /= a[i + (i * stride)];
    }
  }
};
} // namespace Eigen::internal

extern "C" void f(const double *a, double *x, long n) {
  Eigen::internal::triangular_solve_vector<double, double, long, 1, 1, false, 0>::run(n, a, n, x);
}

// CHECK: call void @"Eigen's solve"({{.*}}, i64 1, ptr {{.*}}, i64 6, ptr {{.*}}, i64 7,
