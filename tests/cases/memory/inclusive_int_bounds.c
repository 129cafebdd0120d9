// Loops as translations from Fortran have them, over an int up to an inclusive bound, which may be negative.
// x: 0.3 1.2 -0.7 0.9 1.1
// outputs: 5
static volatile int lowest = -3, highest = 1;

void f(const double *x, double *y) {
  const int first = lowest, last = highest;
  const double *a = x - first;
  double *b = y - first;
  for (int k = first; k <= last; k++) {
    double sum = 0;
    for (int i = k; i <= last; i++) sum += a[i] * a[k];
    for (int i = k; i <= last; i++) b[i] -= sum * a[i];
    for (int i = k; i <= 0; i++) b[i] *= a[k];
    for (int i = k; i >= first; i--) b[i] += a[i] * b[k];
  }
}
