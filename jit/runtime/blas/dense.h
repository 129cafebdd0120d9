// Part of matrix.c: adjit's own arithmetic on views, in the widest vectors that the processor has. Products
// and triangles serve the rules of libraries that have no BLAS beneath them, such as Eigen.
#ifndef JIT_RUNTIME_BLAS_DENSE_H
#define JIT_RUNTIME_BLAS_DENSE_H

#include "base/abi/runtime.h"
#include "jit/runtime/blas/matrix.h"

#include <cpuid.h>
#include <math.h>
#include <stdatomic.h>

// What `elementwise` does to each pair of elements. The last two are summed.
typedef enum {
  ELEMENTWISE_ADD,
  ELEMENTWISE_SCALE,
  ELEMENTWISE_COPY,
  ELEMENTWISE_MULTIPLY,
  ELEMENTWISE_FIND_NONZERO
} elementwise_kind;

typedef struct {
  // Goes down the columns, over the part that the two have in common. A zero derivative stays zero, whatever
  // it is multiplied by: that is `from` in a sum or a scaling, and `to` in an inner product.
  double (*elementwise)(elementwise_kind, const matrix *to, double factor, const matrix *from);
  // to += factor left right. All three are full, and the elements of a column of `to` are adjacent.
  void (*product)(const matrix *to, double factor, const matrix *left, const matrix *right);
  // Multiplies `x`, whose rows have adjacent elements, by a small lower triangle or by its inverse.
  void (*triangle)(const matrix *x, const matrix *lower, bool inverse);
} dense_kernels;

// A tile of the product stays in registers. A block of the left factor stays in the second cache.
enum { TILE_VECTORS = 3, TILE_COLUMNS = 4, BLOCK_ROWS = 96, BLOCK_DEPTH = 256, PANEL_ALIGNMENT = 64 };

static int64_t dense_least(int64_t a, int64_t b) { return a < b ? a : b; }

#define DENSE_BYTES 16
#define DENSE_TARGET "sse2"
#include "jit/runtime/blas/dense_precisions.h"
#define DENSE_BYTES 32
#define DENSE_TARGET "avx2,fma"
#include "jit/runtime/blas/dense_precisions.h"
#define DENSE_BYTES 64
#define DENSE_TARGET "avx512f,fma"
#include "jit/runtime/blas/dense_precisions.h"

typedef enum { VECTORS_UNKNOWN, VECTORS_SSE2, VECTORS_AVX2, VECTORS_AVX512 } vector_level;

// __builtin_cpu_supports would make exported code depend on the compiler's runtime library.
static vector_level widest_vectors(void) {
  enum { SAVES_AVX = 0x6, SAVES_AVX512 = 0xe6, NEEDED = bit_OSXSAVE | bit_FMA };
  unsigned a = 0, b = 0, c = 0, d = 0, saved = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & NEEDED) != NEEDED) return VECTORS_SSE2;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || (saved & SAVES_AVX) != SAVES_AVX)
    return VECTORS_SSE2;
  return b & bit_AVX512F && (saved & SAVES_AVX512) == SAVES_AVX512 ? VECTORS_AVX512 : VECTORS_AVX2;
}

static const dense_kernels *dense_kernels_for(const rt_blas_site *c) {
  static const dense_kernels *const kernels[][2] = {[VECTORS_SSE2] = {&kernels_double16, &kernels_float16},
                                                    [VECTORS_AVX2] = {&kernels_double32, &kernels_float32},
                                                    [VECTORS_AVX512] = {&kernels_double64, &kernels_float64}};
  static _Atomic vector_level known;
  vector_level level = atomic_load_explicit(&known, memory_order_relaxed);
  if (level == VECTORS_UNKNOWN) known = level = widest_vectors();
  return kernels[level][c->single != 0];
}

#endif
