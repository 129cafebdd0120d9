// Nothing overwrites x, so the replay may load it again.
// RUN: adjit explain %s f 'Reverse, Duplicated, Active'
double f(const double *x) { return x[0] * x[1]; }

// CHECK-COUNT-2: = LOAD {{.*}} reloadable
