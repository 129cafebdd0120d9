// The same union storage holds a double, an integer or a pointer at different times.
// x: 0.6 -1.1 0.8 0.5
// x: 1.2 0.4 -0.7 1.5
// x: -0.9 0.7 1.1 2.5
// outputs: 2
struct value {
  enum { REAL, INTEGER, REFERENCE } tag;
  union {
    double real;
    long integer;
    const double *reference;
  };
};

__attribute__((noinline)) static void assign(struct value *v, int tag, const double *source) {
  v->tag = tag;
  if (tag == REAL)
    v->real = *source * *source;
  else if (tag == INTEGER)
    v->integer = *source > 0 ? 2 : -3;
  else
    v->reference = source;
}

__attribute__((noinline)) static double number(const struct value *v) {
  return v->tag == REAL ? v->real : v->tag == INTEGER ? (double)v->integer : *v->reference;
}

void f(const double *x, double *y) {
  struct value values[3];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 3; i++) assign(&values[i], (i + round + (int)x[3]) % 3, &x[i]);
    y[round] = number(&values[0]) * number(&values[1]) + number(&values[2]) * x[0];
  }
}
