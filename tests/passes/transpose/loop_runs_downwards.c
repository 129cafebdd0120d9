// The replay of a recurrence makes as many trips as the primal did, from the last to the first.
// RUN: adjit explain %s f 'Reverse, Active, Const, Active'
double f(double x, long steps) {
  for (long t = 0; t < steps; t++) x *= x;
  return x;
}

// CHECK: = LOOP [[COUNT:%[0-9]+]]
// CHECK: = IF 1 replayed
// CHECK: = LOOP [[COUNT]] descending replayed
