// The inner loop has a block for each outer step. The record and the replay both fetch ahead.
// RUN: adjit explain %s f 'Reverse, Active, Const, Active'
// NEEDS: prefetch
double f(double x, long n) {
  for (long t = 0; t < n; t++)
    for (long i = 0; i < n; i++) x = (x * x) - 1;
  return x;
}

// CHECK: = RUNTIME @llvm.prefetch
// CHECK: = IF 1 replayed
// CHECK: = RUNTIME @llvm.prefetch
