// Records of mixed types are packed into a byte stream at any alignment.
// x: 0.45 0.9 -0.6
// x: 1.35 -0.4 0.8
// outputs: 2
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef struct {
  unsigned char *bytes;
  size_t size;
} stream;
__attribute__((noinline)) static void append(stream *s, const void *from, size_t size) {
  unsigned char *larger = realloc(s->bytes, s->size + size);
  if (!larger) abort();
  s->bytes = larger;
  memcpy(s->bytes + s->size, from, size);
  s->size += size;
}
__attribute__((noinline)) static void take(const unsigned char **at, void *to, size_t size) {
  memcpy(to, *at, size);
  *at += size;
}
void f(const double *x, double *y) {
  stream s = {0};
  for (int i = 0; i < 4 + (int)x[0]; i++) {
    char tag = i % 2;
    double d = x[i % 3] * x[0];
    int32_t n = i;
    append(&s, &tag, 1);
    if (tag)
      append(&s, &n, 4);
    else
      append(&s, &d, 8);
  }
  for (const unsigned char *at = s.bytes; at < s.bytes + s.size;) {
    char tag;
    double d;
    int32_t n;
    take(&at, &tag, 1);
    if (tag)
      take(&at, &n, 4), y[0] *= n + 1;
    else
      take(&at, &d, 8), y[0] += d * d, y[1] += d;
  }
  free(s.bytes);
}
