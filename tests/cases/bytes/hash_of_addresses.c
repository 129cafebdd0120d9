// A hash of addresses is only compared, but one generic list makes it share a cell with a pointer.
// x: 0.3 1.2
// outputs: 1
#include <stdint.h>
#include <stdlib.h>

typedef struct body {
  double mass;
  struct body *partner;
} body;
typedef struct {
  body *first;
  uintptr_t hash;
} contact;

__attribute__((noinline)) static void *keep(void **list, int at, size_t bytes) {
  return list[at] = calloc(1, bytes);
}
__attribute__((noinline)) static uintptr_t hash_of(const body *a, const body *b) {
  const uintptr_t mixed = ((uintptr_t)a * 2654435761U) ^ ((uintptr_t)b >> 4);
  return mixed ^ (mixed >> 17);
}

void f(const double *x, double *y) {
  void *list[3];
  body *a = keep(list, 0, sizeof *a), *b = keep(list, 1, sizeof *b);
  contact *c = keep(list, 2, sizeof *c);
  *a = (body){x[0], b}, *b = (body){x[1], a}, *c = (contact){a, hash_of(a, b)};
  const contact *found = list[x[0] < -9 ? 0 : 2];
  if (found->hash == hash_of(a, a->partner)) y[0] = found->first->mass * found->first->partner->mass;
  for (int i = 0; i < 3; i++) free(list[i]);
}
