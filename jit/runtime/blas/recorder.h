// What rules are written with: a call's arguments as views, and the steps. A step on a derivative that
// doesn't exist is left out, and any other keeps the primal values that it needs.
#ifndef JIT_RUNTIME_BLAS_RECORDER_H
#define JIT_RUNTIME_BLAS_RECORDER_H

#include "jit/runtime/blas/steps.h"

// A call's arguments, by their meanings.
typedef struct {
  const rt_blas_site *site;
  int32_t varied, lasting;
  int32_t layout, side, triangle, diagonal, transposes[2]; // as the interface spells them, or 0
  int64_t m, n, k, info, strides[RT_BLAS_OPERANDS], downs[RT_BLAS_OPERANDS], parts[RT_BLAS_OPERANDS];
  double scalars[RT_BLAS_OPERANDS];
  void *arrays[ALL_OPERANDS]; // null for any but A, B and C
  const int32_t *pivots;
} blas_call;
blas_call read_blas_call(const rt_blas_recording *, const rt_blas_word *, bool after);

typedef struct {
  const blas_call *call;
  rt_blas_recording *recording;
  bool invalid; // the routine will reject the arguments that have been read, and do nothing
} recorder;

// Each option is true for the second of its two settings.
typedef enum {
  OPTION_ROW_MAJOR,
  OPTION_RIGHT,
  OPTION_LOWER,
  OPTION_UNIT,
  OPTION_TRANSPOSE_A,
  OPTION_TRANSPOSE_B
} blas_option;
bool option_of(recorder *, blas_option);

matrix matrix_of(recorder *, int operand, int64_t rows, int64_t columns);
matrix operated(recorder *, int operand, int64_t rows, int64_t columns);      // that size after its transpose
matrix vector_of(const recorder *, int operand, int64_t length);              // as a column
matrix strict_vector_of(recorder *, int operand, int64_t length);             // whose increment mustn't be 0
matrix view_of(const recorder *, int operand, int64_t rows, int64_t columns); // for a routine on views
matrix scalar_of(const recorder *, int operand);
matrix symmetric_of(recorder *, int operand, int64_t order);
matrix triangle_of(recorder *, int64_t order); // A, after its transpose
matrix pivots_of(const recorder *, int64_t count, int64_t rows);
matrix spare_like(matrix);

bool is_varied(const recorder *, matrix);
matrix kept(const recorder *, matrix);

void record_step(recorder *, step_kind, matrix to, double factor, matrix primal, matrix from);
void record_scale(recorder *, matrix, double factor);
void record_add(recorder *, matrix to, double factor, matrix from);
void record_in_place(recorder *, step_kind, matrix, matrix primal);

#endif
