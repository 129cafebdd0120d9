// Each lane of the first loop would load and store on its own, which gains nothing.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Duplicated, Const, Const, None'
// NEEDS: weigh-nests
void f(const double *restrict x, double *restrict y, double *restrict z, const long *restrict from, long n) {
  for (long i = 0; i < n; i++) y[5 * i] = x[from[i]];
  for (long i = 0; i < n; i++) z[i] = x[i] * x[i];
}

// CHECK: = IF 1 replayed
// CHECK: = LOOP lanes={{4|8|16}}
// CHECK-NOT: lanes=
