// Structs that mix characters, integers, doubles and pointers are copied as raw bytes.
// x: 0.6 -1.1 0.8 1.3 3.5
// x: 1.2 0.4 -0.7 0.5 2.5
// outputs: 2
#include <string.h>

struct term {
  char sign;
  double weight;
  int power;
  const double *base;
};

__attribute__((noinline)) static void copy(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
}

static double evaluate(const struct term *term) {
  double value = term->weight;
  for (int i = 0; i < term->power; i++) value *= *term->base;
  return term->sign == '-' ? -value : value;
}

void f(const double *x, double *y) {
  int n = (int)x[4];
  struct term terms[3], copies[3];
  for (int i = 0; i < n; i++) terms[i] = (struct term){i % 2 ? '-' : '+', x[i] * x[3], i + 1, &x[i + 1]};
  copy(copies, terms, n * sizeof *terms);
  terms[0] = copies[n - 1];
  terms[0].weight *= x[0];
  for (int i = 0; i < n; i++) {
    y[0] += evaluate(&copies[i]);
    y[1] += evaluate(&terms[i]);
  }
}
