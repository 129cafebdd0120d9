// The residual goes to the tape, and the replay loads it. It no longer refers to any of the primal's values.
// RUN: adjit explain %s f 'ReverseSplit, Active, Active'
double f(double x) { return __builtin_exp(x); }

// CHECK: = ARENA 8
// CHECK: [[EXP:%[0-9]+]]: double = MATH exp
// CHECK: = STORE %{{[0-9]+}}, [[EXP]] {{.*}}to_tape
// CHECK: function @f.root.replay(
// CHECK-NOT: ^
// CHECK: [[RESIDUAL:%[0-9]+]]: double = LOAD %
// CHECK-NEXT: = T_SCALE %{{[0-9]+}}, [[RESIDUAL]]
// CHECK-NOT: ^
