// The inner loop is a recurrence, but the samples are independent. Their sum keeps its order.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Const, Const, Active'
// NEEDS: vectorise
double f(const double *x, const double *samples, long count, long terms) {
  double total = 0;
  for (long i = 0; i < count; i++) {
    double state = samples[i];
    for (long j = 0; j < terms; j++) state = (state * x[j]) + 1;
    total += state;
  }
  return total;
}

// CHECK: = LOOP lanes=
// CHECK: = LOOP
// CHECK: to_tape
// CHECK: = IF 1 replayed
// CHECK: = IF lane_by_lane 1
// CHECK: = MATH add
