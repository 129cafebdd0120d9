// Each of Eigen's kernels that has a rule, in both storage orders. At the second point factorisations go in
// blocks. At the last a right-hand side and a factor are zero, for which Eigen skips work.
// x: 0.35 0.9 -0.5 0.7
// x: 2.85 -0.6 1.1 0.9
// x: 0.35 0.8 0 0
// outputs: 12
// flags: -I/usr/include/eigen3 -DNDEBUG
#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <cmath>

using namespace Eigen;
using ByRows = Matrix<double, Dynamic, Dynamic, RowMajor>;

static __attribute__((noinline)) void fill(double *a, long count, double size, double phase) {
  for (long i = 0; i < count; i++) a[i] = size * std::sin(phase + 0.37 * double(i * i % 101));
}

static __attribute__((noinline)) double weighted(const double *a, long count) {
  double sum = 0;
  for (long i = 0; i < count; i++) sum += a[i] * std::cos(0.61 * double(i));
  return sum / double(count);
}

template <class M> static M filled(long rows, long columns, double size, double phase) {
  M a(rows, columns);
  fill(a.data(), a.size(), size, phase);
  return a;
}

template <class M> static double weighted(const M &a) { return weighted(a.data(), a.size()); }

extern "C" void f(const double *x, double *y) {
  const long n = 6 + long(10 * x[0]), m = n + 4;
  MatrixXd a = filled<MatrixXd>(n, n, x[1] / double(n), x[0]), c = filled<MatrixXd>(n, m, x[2], x[1]);
  ByRows b = filled<ByRows>(n, m, x[2], x[0]);
  VectorXd u = filled<VectorXd>(m, 1, x[2], x[3]), v = filled<VectorXd>(n, 1, x[2], x[1]);
  for (long i = 0; i < n; i++) a(i, i) += 2 + x[3];

  c.noalias() += x[3] * a * b;
  y[0] = weighted(c);
  v.noalias() += x[3] * b * u;
  u.noalias() -= b.transpose() * v;
  y[1] = weighted(u);
  b.noalias() += a.selfadjointView<Upper>() * c;
  y[2] = weighted(b);
  v.noalias() += a.selfadjointView<Lower>() * u.head(n);
  y[3] = weighted(v);
  c.noalias() += a.triangularView<UnitLower>() * (x[3] * b);
  y[4] = weighted(c);
  v.noalias() += b.triangularView<StrictlyUpper>() * u;
  y[5] = weighted(v);
  a.selfadjointView<Lower>().rankUpdate(c, x[3] / double(100 * n * m));
  y[6] = weighted(a);

  const LLT<MatrixXd> cholesky(a);
  y[7] = weighted(cholesky.matrixLLT());
  cholesky.solveInPlace(v);
  y[8] = weighted(v);
  a.row(1).swap(a.row(n - 2));
  const PartialPivLU<MatrixXd> lu(a);
  y[9] = weighted(lu.matrixLU());
  lu.matrixLU().triangularView<UnitUpper>().solveInPlace(b);
  y[10] = weighted(b);
  a.row(1).swap(a.row(n - 2));
  a(n - 3, n - 3) = -1;
  y[11] = weighted(LLT<MatrixXd>(a).matrixLLT()); // which stops there
}
