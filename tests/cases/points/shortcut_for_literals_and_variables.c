// One routine is called through a pointer with the literal 1, and with a variable that happens to be 1.
// x: 1 0.7
// x: 1.4 0.7
// outputs: 2
static void update(int n, double a, const double *x, double *y) {
  if (a == 1)
    for (int i = 0; i < n; i++) y[i] += x[i];
  else
    for (int i = 0; i < n; i++) y[i] += a * x[i];
}
void (*operation)(int, double, const double *, double *) = update;

void f(const double *x, double *y) {
  operation(2, 1, x, y);
  operation(2, x[0], x, y);
  operation(2, 3, x, y);
}
