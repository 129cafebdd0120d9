// Eigen's symmetric eigensolver and SVD. At the second point every matrix is diagonal, so they do no work.
// The last output uses only eigenvalues, which are all equal there.
// x: 0.3 -0.2 0.4 0.25
// x: 0 0 0 0
// outputs: 9
// flags: -I/usr/include/eigen3 -DNDEBUG
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

using namespace Eigen;

template <class M> static void fill(M &a, const double *x, double spread) {
  for (long i = 0; i < a.rows(); i++)
    for (long j = 0; j < a.cols(); j++)
      a(i, j) = x[(i + 2 * j) % 4] / double(1 + j) + (i == j ? 1 + spread * double(i) : 0);
}

// An element of the matrix with these vectors, and the squares of these values.
template <class U, class S, class V>
static double squared(const U &u, const S &s, const V &v, long i, long j) {
  double sum = 0;
  for (long k = 0; k < s.size(); k++) sum += u(i, k) * s(k) * s(k) * v(j, k);
  return sum;
}

// An optimiser may inline the solver itself.
#ifdef __OPTIMIZE__
__attribute__((flatten))
#endif
static void compute(SelfAdjointEigenSolver<Matrix4d> &solver, const Matrix4d &a) {
  solver.compute(a);
}

extern "C" void f(const double *x, double *y) {
  Matrix3d a;
  fill(a, x, 0.8);
  SelfAdjointEigenSolver<Matrix3d> small(a.transpose() * a);
  y[0] = small.operatorSqrt()(0, 2);
  small.computeDirect(a);
  y[1] = squared(small.eigenvectors(), small.eigenvalues(), small.eigenvectors(), 1, 0);
  const JacobiSVD<Matrix3d> polar(a, ComputeFullU | ComputeFullV);
  y[2] = polar.matrixU().row(0).dot(polar.matrixV().row(1));

  MatrixXd b(7, 7);
  fill(b, x, 1.5);
  const SelfAdjointEigenSolver<MatrixXd> large(b);
  y[3] = squared(large.eigenvectors(), large.eigenvalues(), large.eigenvectors(), 5, 2);
  JacobiSVD<MatrixXd, HouseholderQRPreconditioner> svd;
  for (long turned = 0; turned < 2; turned++) {
    b.resize(turned ? 3 : 6, turned ? 5 : 3);
    fill(b, x, 1.5);
    svd.compute(b, turned ? 0 : ComputeThinU | ComputeThinV);
    y[4 + turned] =
        turned ? svd.singularValues()(1) : squared(svd.matrixU(), svd.singularValues(), svd.matrixV(), 4, 1);
  }
  svd.compute(b, ComputeFullV);
  y[6] = svd.matrixV().row(4).tail(2).dot(svd.matrixV().row(1).tail(2));

  Matrix4d c;
  fill(c, x, 1.5);
  SelfAdjointEigenSolver<Matrix4d> inlined;
  compute(inlined, c);
  y[7] = squared(inlined.eigenvectors(), inlined.eigenvalues(), inlined.eigenvectors(), 3, 0);

  fill(a, x, 0);
  const Vector3d values = SelfAdjointEigenSolver<Matrix3d>(a).eigenvalues();
  y[8] = values(0) * values(1) * values(2);
}
