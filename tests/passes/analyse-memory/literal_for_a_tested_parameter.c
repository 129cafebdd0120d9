// The calls with a literal scale get a copy of the callee, in which that is a constant and needs no trial.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Active, None'
void (*volatile operation)(double, const double *, double *);
static void scale(double a, const double *x, double *y) {
  if (a == 1) {
    y[0] = x[0];
    return;
  }
  y[1] = a * x[0];
}
void f(const double *x, double *y, double a) {
  operation = scale;
  operation(1, x, y);
  operation(2, x, y);
  operation(a, x, y);
}

// CHECK-COUNT-2: function @scale
// CHECK-NOT: function @scale
