// No sum can be fused here. The iterations that fill whole groups become a loop of their own.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, Const, None'
// NEEDS: pairs
void f(const double *restrict x, double *restrict y, long count, long steps) {
  for (long i = 0; i < count; i++) {
    double state = x[i];
    for (long t = 0; t < steps; t++) state *= 1 - state;
    y[i] = state;
  }
}

// CHECK: = LOOP lanes=
// CHECK: = LOOP
// CHECK: = LOOP {{.*}}leave_scalar
