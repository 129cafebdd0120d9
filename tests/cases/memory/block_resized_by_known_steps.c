// Records of several kinds are appended one by one, so that the block's layout is known but not its size.
// x: 0.3 1.2 -0.7
// outputs: 1
#include <stdlib.h>
#include <string.h>

typedef struct {
  double mass;
  const double *scale;
} record;

static char *appended(char *records, size_t count, const void *more) {
  records = realloc(records, (count + 1) * sizeof(record));
  return (char *)memcpy(records + (count * sizeof(record)), more, sizeof(record)) - (count * sizeof(record));
}

void f(const double *x, double *y) {
  char *bytes = appended(NULL, 0, &(record){x[0] * x[1], x + 2});
  const double before = ((record *)bytes)->mass;
  bytes = appended(bytes, 1, &(record){x[1] * before, x});
  bytes = appended(bytes, 2, &(record){x[2], x + 1});
  const record *r = (record *)bytes;
  y[0] = before * r[0].mass * *r[0].scale * r[1].mass * *r[1].scale * r[2].mass;
  free(bytes);
}
