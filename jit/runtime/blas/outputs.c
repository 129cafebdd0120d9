// What each routine overwrites, for checkpoints. A triangle stands for its whole matrix. Under a limit on the
// tape there are no routines on views.
#include "base/abi/checkpoints.h"
#include "jit/runtime/blas/recorder.h"

static void save_matrix(const recorder *r, matrix x) {
  const int64_t size = r->call->site->single ? sizeof(float) : sizeof(double);
  if (!r->invalid && x.base && x.rows > 0 && x.columns > 0)
    adjit_rt_save_nest(x.base + (x.start * size), (size_t)size, RT_CALLERS, (size_t)x.rows, x.down * size,
                       (size_t)x.columns, x.across * size);
}

static matrix output_of(recorder *r, const blas_call *c) {
  switch (c->site->routine) {
  case RT_BLAS_gemv: return vector_of(r, RT_BLAS_C, option_of(r, OPTION_TRANSPOSE_A) ? c->n : c->m);
  case RT_BLAS_ger:
  case RT_BLAS_gemm:
  case RT_BLAS_symm:
  case RT_BLAS_trsm: return matrix_of(r, RT_BLAS_C, c->m, c->n);
  case RT_BLAS_syrk: return matrix_of(r, RT_BLAS_C, c->n, c->n);
  case RT_BLAS_getrs:
  case RT_BLAS_gesv:
  case RT_BLAS_potrs:
  case RT_BLAS_posv: return matrix_of(r, RT_BLAS_C, c->n, c->k);
  default: return vector_of(r, RT_BLAS_C, c->n);
  }
}

void adjit_rt_blas_save(const rt_blas_site *site, const rt_blas_word *words) {
  const blas_call c = read_blas_call(&(rt_blas_recording){.site = site}, words, false);
  const int64_t rows = site->routine == RT_BLAS_getrf ? c.m : c.n, pivots = rows < c.n ? rows : c.n;
  recorder r = {.call = &c};
  for (size_t i = 0; site->parameters[i]; i++) {
    const char parameter = site->parameters[i];
    if (parameter == RT_ARG_C) save_matrix(&r, output_of(&r, &c));
    if (parameter == RT_ARG_FACTORS) save_matrix(&r, matrix_of(&r, RT_BLAS_A, rows, c.n));
    if (parameter == RT_ARG_NEW_PIVOTS && pivots > 0)
      adjit_rt_save(words[i].address, (size_t)pivots * sizeof(int32_t), RT_CALLERS);
    if (parameter == RT_ARG_INFO && site->by_reference)
      adjit_rt_save(words[i].address, sizeof(int32_t), RT_CALLERS);
  }
}
