// The linear steps that the derivative of any routine is made of. A rule lists them once, as forward mode
// takes them; reverse mode takes their transposes, from last to first.
#ifndef JIT_RUNTIME_BLAS_STEPS_H
#define JIT_RUNTIME_BLAS_STEPS_H

#include "jit/runtime/blas/matrix.h"

// Derivatives that are no operand's. They start as zeros.
enum { SPARE_MATRIX = RT_BLAS_OPERANDS, SPARE_SCALAR, ALL_OPERANDS };

typedef enum {
  STEP_SCALE,    // to *= factor
  STEP_ADD,      // to += factor from
  STEP_PRODUCT,  // to += factor primal from
  STEP_ALONG,    // to += primal from, where `from` is a scalar
  STEP_SOLVE,    // to = primal⁻¹ to, for a triangle
  STEP_TRIANGLE, // to = primal to
  STEP_SWAP, // the rows of `to` are interchanged by the pivots in `primal`, or back if `factor` is negative
  STEP_UNDEFINED, // `to` has no derivative
  STEP_BRACKET,   // a pair of these encloses steps that map `to` to itself, and are skipped if it is zero
} step_kind;

// `to` and `from` name derivatives, by their operand and their shape. The list is a ring, known by its last.
typedef struct blas_step {
  struct blas_step *next, *previous;
  step_kind kind;
  double factor;
  matrix to, from, primal;
} blas_step;

struct rt_blas_recording {
  const rt_blas_site *site;
  char *mark; // the top of the tape before it
  blas_step *last;
  int64_t spare; // the elements of SPARE_MATRIX
  int32_t varied, lasting;
};

#endif
