// LLVM is told that memory and its shadow never overlap, by giving their accesses different types.
// RUN: adjit explain %s f 'Forward, Dual, None'
// NEEDS: alias-facts
void f(double *x) { *x *= *x; }

// CHECK: store double {{.*}}, ptr %0, {{.*}} !tbaa ![[PRIMAL:[0-9]+]]{{$}}
// CHECK-NOT: !tbaa ![[PRIMAL]]{{$}}
// CHECK: store double {{.*}}, ptr %1, {{.*}} !tbaa
// CHECK-NOT: ![[PRIMAL]]{{$}}
// CHECK: ret
