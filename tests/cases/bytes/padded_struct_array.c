// An array of padded structs keeps doubles beside small integers and bit-fields.
// x: 0.6 -1.1 0.8 1.3 4.5
// x: 1.2 0.4 -0.7 0.5 3.5
// outputs: 2
struct particle {
  char kind;
  double position;
  short hits;
  unsigned frozen : 1, partner : 3;
  double velocity;
};

__attribute__((noinline)) static void advance(struct particle *p, int n) {
  for (int i = 0; i < n; i++) {
    if (p[i].frozen) continue;
    double gap = p[p[i].partner].position - p[i].position;
    p[i].velocity += (p[i].kind == 'h' ? 0.1 : 0.3) * gap / (1.0 + gap * gap);
    p[i].position += 0.5 * p[i].velocity;
    p[i].frozen = ++p[i].hits > i;
  }
}

void f(const double *x, double *y) {
  int n = (int)x[4];
  struct particle p[4];
  for (int i = 0; i < n; i++)
    p[i] = (struct particle){i % 2 ? 'h' : 'l', x[i], 0, 0, (i + 1) % n, x[3 - i] * x[i]};
  for (int step = 0; step < 3; step++) advance(p, n);
  for (int i = 0; i < n; i++) {
    y[0] += p[i].position * p[i].hits;
    y[1] += p[i].velocity * p[i].velocity;
  }
}
