// The partials are constants.
// RUN: adjit explain %s f 'ReverseSplit, Active, Active, Active'
// UNCHANGED: the replay needs no value of the primal's
double f(double x, double y) { return (2 * x) - y; }

// CHECK-NOT: stored
// CHECK: function @f.root.replay(
