// One arena holds floats and doubles. Generic code copies them, and the originals are read again.
// x: 0.3 1.2 -0.7
// outputs: 2
// tolerance: 1e-3
// step: 1e-2
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char *next;
} arena;
typedef struct {
  float u, v;
} narrow;
typedef struct {
  double mass;
  narrow *shape;
} wide;

__attribute__((noinline)) static void *clone(arena *a, const void *original, size_t bytes) {
  a->next += bytes;
  return memcpy(a->next - bytes, original, bytes);
}

__attribute__((noinline)) static void swap_words(void *a, void *b) {
  uint64_t word = 0;
  memcpy(&word, a, sizeof word), memcpy(a, b, sizeof word), memcpy(b, &word, sizeof word);
}

void f(const double *x, double *y) {
  const volatile size_t one = 1;
  char *block = malloc(256);
  arena a = {block};
  narrow *n = clone(&a, &(narrow){(float)x[0], (float)x[1]}, one * sizeof *n);
  wide *w = clone(&a, &(wide){x[2] * x[0], n}, one * sizeof *w), *w2 = clone(&a, w, one * sizeof *w);
  narrow *n2 = clone(&a, n, one * sizeof *n), *n3 = clone(&a, n, sizeof *n);
  double *inputs = clone(&a, x, one * 3 * sizeof *x);
  y[0] = (w->mass * w2->mass) + (w2->shape->u * n2->v * n3->u * n->v) + (inputs[1] * x[1]);
  swap_words(n2, inputs + one);
  y[1] = (*(double *)n2 * w->mass) + (((narrow *)(inputs + 1))->v * n3->v);
  free(block);
}
