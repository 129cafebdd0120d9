// Numba's runtime: the counted blocks behind its arrays and lists, in terms of malloc and free.
#include "ad/models/model.h"

#include <math.h>

typedef struct {
  size_t references;
  void (*finish)(void *); // Numba passes it the data first, so `free` serves, and marks a block as ours
  void (*finish_items)(void *);
  void *data;
  size_t size;
  void *allocator;
} block;

void finish_foreign(block *) REAL("NRT_MemInfo_call_dtor");

// The data has an allocation of its own, so that the analysis keeps it apart from the count.
INLINE block *block_around(void *data, size_t size) {
  block *made = malloc(sizeof *made);
  if (made && data) {
    made->references = 1;
    made->finish = free;
    made->finish_items = NULL;
    made->data = data;
    made->size = size;
    made->allocator = NULL;
    return made;
  }
  free(made);
  free(data);
  return NULL;
}

MODEL(block *, NRT_MemInfo_alloc_aligned, size_t size, unsigned alignment) {
  return block_around(aligned_alloc(alignment, (size + alignment) & -(size_t)alignment), size);
}

MODEL(block *, NRT_MemInfo_new_varsize_dtor, size_t size, void (*finish_items)(void *)) {
  block *made = block_around(malloc(size), size);
  if (made) made->finish_items = finish_items;
  return made;
}

MODEL(void *, NRT_MemInfo_varsize_realloc, block *b, size_t size) {
  void *data = realloc(b->data, size);
  if (data) b->data = data, b->size = size;
  return data;
}

MODEL(void, NRT_MemInfo_call_dtor, block *b) {
  if (b->finish != free) {
    finish_foreign(b);
    return;
  }
  if (b->finish_items) b->finish_items(b->data);
  free(b->data);
  free(b);
}

MODEL(void *, NRT_Allocate, size_t size) { return malloc(size); }
MODEL(void, NRT_Free, void *memory) { free(memory); }

// These only guard against faults of other systems' maths libraries.
MODEL(double, numba_frexp, double x, int *exponent) { return frexp(x, exponent); }
MODEL(float, numba_frexpf, float x, int *exponent) { return frexpf(x, exponent); }
MODEL(double, numba_ldexp, double x, int exponent) { return ldexp(x, exponent); }
MODEL(float, numba_ldexpf, float x, int exponent) { return ldexpf(x, exponent); }
MODEL(double, numba_gamma, double x) { return tgamma(x); }
MODEL(float, numba_gammaf, float x) { return tgammaf(x); }
