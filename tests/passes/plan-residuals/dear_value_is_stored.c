// The partial of exp is its value, which costs more to compute again than to store.
// RUN: adjit explain %s f 'ReverseSplit, Active, Active'
double f(double x) { return __builtin_exp(x); }

// CHECK-NOT: stored
// CHECK: = MATH exp {{.*}} stored
// CHECK-NOT: stored
