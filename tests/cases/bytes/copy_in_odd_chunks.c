// Numbers are copied in chunks that cut them: directly, through a buffer of bytes, and with a half apart.
// x: 0.53 -1.21 0.87 1.43 12.5
// x: -0.71 0.62 1.31 0.23 3.5
// x: 0.44 1.62 -0.31 0.93 10.5
// outputs: 4
#include <string.h>

enum { COUNT = 4, BYTES = COUNT * sizeof(double) };

static long least(long a, long b) { return a < b ? a : b; }

void f(const double *x, double *y) {
  const long chunk = (long)x[COUNT];
  double a[COUNT], b[COUNT], c[COUNT], d[COUNT], e[COUNT], g[COUNT];
  for (int i = 0; i < COUNT; i++) a[i] = x[i] * x[(i + 1) % COUNT], c[i] = x[i] * x[i], e[i] = 2 * x[i];
  for (long at = 0; at < BYTES; at += chunk) memcpy((char *)b + at, (char *)a + at, least(chunk, BYTES - at));
  for (long at = 0; at < BYTES; at += chunk) {
    char buffer[BYTES];
    memcpy(buffer, (char *)c + at, least(chunk, BYTES - at));
    memcpy((char *)d + at, buffer, least(chunk, BYTES - at));
  }
  memcpy(g, e, 4);
  memcpy((char *)g + 4, (char *)e + 4, BYTES - 4);
  for (int i = 0; i < COUNT; i++) y[i] = (b[i] * a[i] * d[i]) + (g[(i + chunk) % COUNT] * x[i]);
}
