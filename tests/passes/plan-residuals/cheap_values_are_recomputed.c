// The replay needs three values that are each one addition from x. Storing x alone is the minimum cut.
// RUN: adjit explain %s f 'ReverseSplit, Active, Active'
// NEEDS: recompute
double f(double x) { return ((x + 1) * (x + 2)) + ((x + 3) * x); }

// CHECK: function @f.root(%0: double{{[^,]*}} stored
// CHECK-NOT: stored
