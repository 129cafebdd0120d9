// The tangent of `*y += ...` is added to its shadow, rather than loaded, summed and stored.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, None'
void f(const double *restrict x, double *restrict y) { *y += *x * *x; }

// CHECK: = STORE {{.*}} space=[[Y:[0-9]+]]
// CHECK-NEXT: = T_ADD_TO {{.*}} shadow_of=[[Y]]
// CHECK-NOT: = T_STORE
