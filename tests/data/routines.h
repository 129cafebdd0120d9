// One function that calls any routine of BLAS and LAPACK with any options, for tests/core/blas_test.c.
#ifndef TESTS_DATA_ROUTINES_H
#define TESTS_DATA_ROUTINES_H

// clang-format off
enum { DOT, AXPY, SCAL, COPY, NRM2, ASUM, GEMV, GER, SYMV, TRSV, GEMM, SYMM, SYRK, TRSM,
       GETRF, GETRS, GESV, POTRF, POTRS, POSV, ROUTINES };
// clang-format on
// Where the operands lie in `x`.
enum { LEADING = 7, BLOCK = 48, ALPHA = 3 * BLOCK, BETA, RESULT, LENGTH };

typedef struct {
  int routine, m, n, k, increments[3];
  int by_rows, right, lower, unit, transposes[2];
  int constant[4]; // A, B, alpha or beta comes from `data`
} choice;

#ifdef P // the precision's letter; `real` is its type
#define JOIN_NOW(a, b, c, d) a##b##c##d
#define JOIN(a, b, c, d) JOIN_NOW(a, b, c, d)

#ifdef FORTRAN
#define NAME(routine) JOIN(, P, routine, _)
real NAME(dot)(), NAME(nrm2)(), NAME(asum)();
void NAME(axpy)(), NAME(scal)(), NAME(copy)(), NAME(gemv)(), NAME(ger)(), NAME(symv)(), NAME(trsv)(),
    NAME(gemm)(), NAME(symm)(), NAME(syrk)(), NAME(trsm)(), NAME(getrf)(), NAME(getrs)(), NAME(gesv)(),
    NAME(potrf)(), NAME(potrs)(), NAME(posv)();
#define BLAS(routine, ...) NAME(routine)(__VA_ARGS__)
#define LAPACK(routine, ...) NAME(routine)(__VA_ARGS__, &info, 1L)
#define BY(value) &(value)
#define OPTION(letters, first, second) &letters[second]
#else
#include <cblas.h>
#include <lapacke.h>
#define NAME(routine) JOIN(cblas_, P, routine, )
#define BLAS(routine, ...) NAME(routine)(CblasColMajor - c->by_rows, __VA_ARGS__)
#define LAPACK(routine, ...) info = JOIN(LAPACKE_, P, routine, )(LAPACK_COL_MAJOR - c->by_rows, __VA_ARGS__)
#define BY(value) value
#define OPTION(letters, first, second) first + (second)
#endif
#define SIDE OPTION("LR", CblasLeft, c->right)
#define TRIANGLE OPTION("Ul", CblasUpper, c->lower)
#define DIAGONAL OPTION("NU", CblasNonUnit, c->unit)
#define TURN(i) OPTION("nT", CblasNoTrans, c->transposes[i])
#define MATRIX(at) at, BY(leading)
#define VECTOR(at, i) at, BY(c->increments[i])

void f(const choice *c, real *x, const real *data) {
  const real *a = c->constant[0] ? data : x, *b = (c->constant[1] ? data : x) + BLOCK;
  const real alpha = (c->constant[2] ? data : x)[ALPHA], beta = (c->constant[3] ? data : x)[BETA];
  real *y = x + (2 * BLOCK);
  const int m = c->m, n = c->n, k = c->k, leading = LEADING;
  int pivots[] = {n, n, n, n, n}, info = 0;
  switch (c->routine) {
  case DOT: x[RESULT] = NAME(dot)(BY(n), VECTOR(a, 0), VECTOR(b, 1)); break;
  case AXPY: NAME(axpy)(BY(n), BY(alpha), VECTOR(a, 0), VECTOR(y, 2)); break;
  case SCAL: NAME(scal)(BY(n), BY(alpha), VECTOR(y, 2)); break;
  case COPY: NAME(copy)(BY(n), VECTOR(a, 0), VECTOR(y, 2)); break;
  case NRM2: x[RESULT] = NAME(nrm2)(BY(n), VECTOR(a, 0)); break;
  case ASUM: x[RESULT] = NAME(asum)(BY(n), VECTOR(a, 0)); break;
  case GEMV:
    BLAS(gemv, TURN(0), BY(m), BY(n), BY(alpha), MATRIX(a), VECTOR(b, 1), BY(beta), VECTOR(y, 2));
    break;
  case GER: BLAS(ger, BY(m), BY(n), BY(alpha), VECTOR(a, 0), VECTOR(b, 1), MATRIX(y)); break;
  case SYMV: BLAS(symv, TRIANGLE, BY(n), BY(alpha), MATRIX(a), VECTOR(b, 1), BY(beta), VECTOR(y, 2)); break;
  case TRSV: BLAS(trsv, TRIANGLE, TURN(0), DIAGONAL, BY(n), MATRIX(a), VECTOR(y, 2)); break;
  case GEMM:
    BLAS(gemm, TURN(0), TURN(1), BY(m), BY(n), BY(k), BY(alpha), MATRIX(a), MATRIX(b), BY(beta), MATRIX(y));
    break;
  case SYMM:
    BLAS(symm, SIDE, TRIANGLE, BY(m), BY(n), BY(alpha), MATRIX(a), MATRIX(b), BY(beta), MATRIX(y));
    break;
  case SYRK: BLAS(syrk, TRIANGLE, TURN(0), BY(n), BY(k), BY(alpha), MATRIX(a), BY(beta), MATRIX(y)); break;
  case TRSM:
    BLAS(trsm, SIDE, TRIANGLE, TURN(0), DIAGONAL, BY(m), BY(n), BY(alpha), MATRIX(a), MATRIX(y));
    break;
  case GETRF: LAPACK(getrf, BY(m), BY(n), MATRIX(x), pivots); break;
  case GETRS: LAPACK(getrs, BY("NT"[c->transposes[0]]), BY(n), BY(k), MATRIX(a), pivots, MATRIX(y)); break;
  case GESV: LAPACK(gesv, BY(n), BY(k), MATRIX(x), pivots, MATRIX(y)); break;
  case POTRF: LAPACK(potrf, BY("UL"[c->lower]), BY(n), MATRIX(x)); break;
  case POTRS: LAPACK(potrs, BY("UL"[c->lower]), BY(n), BY(k), MATRIX(a), MATRIX(y)); break;
  default: LAPACK(posv, BY("UL"[c->lower]), BY(n), BY(k), MATRIX(x), MATRIX(y));
  }
  if (info) x[RESULT] = __builtin_nan("");
}
#endif

#endif
