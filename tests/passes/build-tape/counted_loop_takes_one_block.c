// A counted loop takes its part of the tape at once, and both directions index that by the iteration.
// RUN: adjit explain %s f 'Reverse, Active, Const, Active'
double f(double x, long steps) {
  for (long t = 0; t < steps; t++) x *= x;
  return x;
}

// CHECK: [[BLOCK:%[0-9]+]]: ptr = ARENA %
// CHECK: = LOOP
// CHECK-NEXT: [[UP:%[0-9]+]]: i64 = INDEX
// CHECK: [[TO:%[0-9]+]]: ptr = OFFSET scale=8 [[BLOCK]], [[UP]]
// CHECK-NEXT: = STORE [[TO]], {{.*}} to_tape
// CHECK-NOT: ARENA
// CHECK: = LOOP {{.*}} descending
// CHECK-NEXT: [[DOWN:%[0-9]+]]: i64 = INDEX
// CHECK: [[FROM:%[0-9]+]]: ptr = OFFSET scale=8 %{{[0-9]+}}, [[DOWN]]
// CHECK-NEXT: = LOAD [[FROM]]
