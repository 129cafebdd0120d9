// A sum that skips its zero terms stays a sum: the trial's term is only added to it.
// RUN: adjit explain %s f 'Reverse, Const, Duplicated, Const, Active'
double f(long n, const double *x, const double *data) {
  double sum = 0;
  for (long i = 0; i < n; i++)
    if (x[i] != 0) sum += x[i] * data[i];
  return sum;
}

// CHECK: [[TERM:%[0-9]+]]: double = SELECT {{.*}}, double 0.0
// CHECK-NEXT: [[SUM:%[0-9]+]]: double = MATH add [[OLD:%[0-9]+]], [[TERM]]
// CHECK-NEXT: MATH value_of [[OLD]], [[SUM]]
