// Lowering leaves the IR's variables in memory, and LLVM's optimiser puts them in registers.
// RUN: adjit eval %s f 3
// NEEDS: llvm
double f(double x) { return x * x; }

// CHECK-NOT: alloca double
// CHECK: fmul
// CHECK-NOT: alloca double
