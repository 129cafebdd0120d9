// The rare arm has many residuals. A call that doesn't take it leaves only a condition and a pointer.
// RUN: adjit explain %s f 'ReverseSplit, Duplicated, Const, Active'
double f(const double *x, int rare) {
  if (!rare) return x[0];
  return (x[0] * x[1]) + (x[2] * x[3]) + (x[4] * x[5]) + (x[6] * x[7]) + (x[8] * x[9]) + (x[10] * x[11]);
}

// CHECK: = ARENA {{1?[0-9]|2[0-4]}}{{( |$)}}
// CHECK: = IF
// CHECK: = ARENA 96
