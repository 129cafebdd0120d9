// Memos that compare their keys with memcmp, which a compiler may turn into a comparison of integers.
// x: 1 2 1 2
// x: 1 2 0.5 3
// outputs: 4
#include <math.h>
#include <string.h>

void f(const double *x, double *y) {
  double pair[2] = {NAN}, key = NAN, of_pair = 0, of_key = 0;
  for (int i = 0; i < 2; i++) {
    const void *given = x + 2 * i;
    if (memcmp((const void *)pair, given, sizeof pair) != 0) {
      memcpy(pair, given, sizeof pair);
      of_pair = sin(pair[0]) * pair[1];
    }
    if (memcmp((const void *)&key, given, sizeof key) != 0) of_key = exp(key = x[2 * i]);
    y[i] = of_pair;
    y[2 + i] = of_key;
  }
}
