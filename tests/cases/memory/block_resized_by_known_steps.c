// Records of several kinds are appended one by one, so that the block's layout is known but not its size.
// x: 0.3 1.2 -0.7
// outputs: 1
#include <stdlib.h>
#include <string.h>

typedef struct {
  double mass;
  const double *scale;
} record;

static void *appended(void *records, size_t count, size_t size, const void *more) {
  char *longer = realloc(records, (count + 1) * size);
  if (!longer) abort();
  memcpy(longer + (count * size), more, size);
  return longer;
}

void f(const double *x, double *y) {
  record *r = appended(NULL, 0, sizeof *r, &(record){x[0] * x[1], x + 2});
  const double before = r->mass;
  r = appended(r, 1, sizeof *r, &(record){x[1] * before, x});
  r = appended(r, 2, sizeof *r, &(record){x[2], x + 1});
  y[0] = before * r[0].mass * *r[0].scale * r[1].mass * *r[1].scale * r[2].mass;
  free(r);
}
