// Each of these loops has a count, and so none ends with CONTINUE.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, Const, None'
#define LOOP _Pragma("clang loop unroll(disable) vectorize(disable)") for
void f(const double *x, double *y, unsigned long n, int step) {
  LOOP(int i = 0; i + 3 < (int)n; i += 4) y[i] *= x[i];
  LOOP(int i = 0; i < (int)n; i += step) y[i] *= x[i];
  LOOP(unsigned i = 0; i < (unsigned)n; i += 2) y[i] *= x[i];
  LOOP(unsigned i = 0; i < n; i++) y[i] *= x[i];
  LOOP(unsigned long i = 0; i + 3 <= n; i += 3) y[i] *= x[i];
}

// CHECK: = LOOP %
// CHECK-NOT: CONTINUE
// CHECK: RETURN
