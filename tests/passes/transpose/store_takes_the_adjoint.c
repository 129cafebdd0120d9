// The transpose of a store reads the adjoint and leaves zero. That of a load adds to the shadow.
// RUN: adjit explain %s f 'ReverseSplit, Duplicated, Duplicated, None'
void f(const double *restrict x, double *restrict y) { *y = *x; }

// CHECK: function @f.root.replay(
// CHECK: [[ADJOINT:%[0-9]+]]: linear double = T_LOAD ^[[Y:%[0-9]+]],
// CHECK-NEXT: [[ZERO:%[0-9]+]]: linear double = T_ZERO
// CHECK-NEXT: = T_STORE ^[[Y]], 1, [[ZERO]]
// CHECK-NEXT: = T_ADD_TO ^%{{[0-9]+}}, 1, [[ADJOINT]]
