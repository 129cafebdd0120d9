// The linear operations go in a loop over the lanes. The primal and the partials stay outside it.
// RUN: adjit explain %s f 'Forward, 64, Dual, Dual'
double f(double x) { return __builtin_sin(x); }

// CHECK: [[PARTIAL:%[0-9]+]]: double = MATH cos
// CHECK: = LOOP {{[0-9]+}} over_lanes
// CHECK-NOT: = MATH
// CHECK: = T_SCALE %{{[0-9]+}}, [[PARTIAL]]
