// Under a limit on the tape, a loop of steps is replayed from snapshots.
// RUN: adjit explain %s f 'Reverse, Active, Const, Active' --tape-limit 4096
double f(double x, long steps) {
  for (long t = 0; t < steps; t++) x = (x * x) - 1;
  return x;
}

// CHECK: = LOOP {{.*}} checkpointed
