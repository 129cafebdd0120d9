// The adjoint of x is one multiple of the seed, so the lanes need one product.
// RUN: adjit explain %s f 'Reverse, 8, Active, Active'
// NEEDS: regroup
#include <math.h>
double f(double x) { return sin(x * x) * exp(x); }

// CHECK: [[SEED:%[0-9]+]]: linear double = T_LOAD $d
// CHECK-NOT: = T_ADD {{%}}
// CHECK: [[ADJOINT:%[0-9]+]]: linear double = T_SCALE [[SEED]], %{{[0-9]+}} guarded
// CHECK-NEXT: = T_ADD_TO %{{[0-9]+}}, 1, [[ADJOINT]]
