// An arena has numbers at aligned addresses, and at odd ones that only copies touch.
// x: 0.53 -1.21 0.87 3.5
// x: -0.71 0.62 1.31 4.5
// outputs: 3
#include <stdlib.h>
#include <string.h>

void f(const double *x, double *y) {
  const long gap = (long)x[3], count = gap > 0 ? 3 : 2;
  char *arena = malloc(128);
  double *first = (double *)arena, *second = first + 10;
  for (long i = 0; i < count; i++) first[i] = x[i] * x[(i + 1) % 3];
  memcpy(arena + 32 + gap, first, count * sizeof *first);
  for (long i = 0; i < count; i++) first[i] = x[i];
  memcpy(second, arena + 32 + gap, count * sizeof *first);
  for (long i = 0; i < count; i++) y[i] = first[i] * second[i];
  free(arena);
}
