// A container holds both the numbers and stderr, which leads to no memory of the program's.
// RUN: adjit explain %s f 'Reverse, Active, Const, Active'
#include <stdio.h>
double f(double x, int k) {
  double numbers[2] = {x, x};
  void *volatile slots[2] = {numbers + k, stderr};
  return x * *(double *)slots[k];
}

// CHECK-NOT: adjit_rt_find_shadow
// CHECK: = T_LOAD
// CHECK-NOT: adjit_rt_find_shadow
