// A word that is a double or two floats travels in a register, and what it was loaded from is read again.
// x: 0.3 1.2 -0.7
// outputs: 2
// tolerance: 1e-3
// step: 1e-2
typedef union {
  double wide;
  float pair[2];
  long integer;
} word;

static double product(word w, int is_pair, int depth) {
  if (depth) return 2 * product(w, is_pair, depth - 1) - product((word){0}, is_pair, depth / 2);
  return is_pair ? w.pair[0] * w.pair[1] : w.wide * w.wide;
}

void f(const double *x, double *y) {
  const volatile int one = 1;
  word words[2];
  words[one - 1].wide = x[0] * x[1];
  words[one] = (word){.pair = {(float)x[1], (float)(x[2] * x[0])}};
  y[0] = product(words[one - 1], !one, one) * words[one - 1].wide;
  y[1] = product(words[one], one, one) * words[one].pair[1];
}
