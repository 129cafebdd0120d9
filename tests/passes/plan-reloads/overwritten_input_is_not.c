// The first load's number is gone by the time of the replay.
// RUN: adjit explain %s f 'Reverse, Duplicated, None'
// UNCHANGED: no load can be repeated
void f(double *x) { *x *= *x; }

// CHECK: = LOAD
// CHECK-NOT: reloadable
