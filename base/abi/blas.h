// What generated code and the rules of BLAS and LAPACK (jit/runtime/blas/) agree on. Generated code calls the
// routine itself, and describes that call in a form that is the same for all routines and interfaces.
#ifndef BASE_ABI_BLAS_H
#define BASE_ABI_BLAS_H

#include <adjit.h>
#include <stdint.h>

// Each routine, with a letter for each parameter of its Fortran interface:
//   s  side        u  triangle       d  diagonal      t T  transposes      m n k  sizes      a b  alpha, beta
//   A B  inputs    C  the output     F  a matrix that is factorised in place, and counts as A
//   1 2 3  the increment or leading dimension of A, B and C      p P  pivots, read or written      i  info
// `=` stands for a function's result. L, the layout, is only in the C interfaces, which return `info`.
// clang-format off
#define RT_BLAS_ROUTINES(X) \
  X(dot,   "nA1B2=") \
  X(axpy,  "naA1C3") \
  X(scal,  "naC3") \
  X(copy,  "nA1C3") \
  X(nrm2,  "nA1=") \
  X(asum,  "nA1=") \
  X(gemv,  "LtmnaA1B2bC3") \
  X(ger,   "LmnaA1B2C3") \
  X(symv,  "LunaA1B2bC3") \
  X(trsv,  "LutdnA1C3") \
  X(gemm,  "LtTmnkaA1B2bC3") \
  X(symm,  "LsumnaA1B2bC3") \
  X(syrk,  "LutnkaA1bC3") \
  X(trsm,  "LsutdmnaA1C3") \
  X(getrf, "LmnF1Pi") \
  X(getrs, "LtnkA1pC3i") \
  X(gesv,  "LnkF1PC3i") \
  X(potrf, "LunF1i") \
  X(potrs, "LunkA1C3i") \
  X(posv,  "LunkF1C3i")
// The routines that derivatives are made of.
#define RT_BLAS_KERNELS(X) X(axpy) X(scal) X(copy) X(dot) X(gemv) X(ger) X(gemm) X(symm) X(trsm) X(trmm)
// clang-format on

#define X(name, parameters) RT_BLAS_##name,
enum { RT_BLAS_ROUTINES(X) };
#undef X
#define X(name) RT_KERNEL_##name,
enum { RT_BLAS_KERNELS(X) RT_KERNELS };
#undef X

// What may have a derivative.
enum { RT_BLAS_A, RT_BLAS_B, RT_BLAS_C, RT_BLAS_ALPHA, RT_BLAS_BETA, RT_BLAS_RESULT, RT_BLAS_OPERANDS };

// What is fixed for one call in the code.
typedef struct {
  adjit_fn kernels[RT_KERNELS];
  const char *parameters; // the letters of this interface
  const char *message;    // for an output that turns out to have no shadow
  int32_t routine, single, width, reverse;
  int32_t cblas;        // the kernels are CBLAS's, and options are its numbers
  int32_t by_reference; // the arguments are Fortran's
  int32_t wanted;       // a bit for each output whose derivative something uses
  int32_t once;         // one replay follows at once, and gives the recording's memory back
} rt_blas_site;

// `words` has a word for each letter: an address, an integer, or a scalar as a `double`. The result's is set
// only after the routine. `varied` has a bit for each operand with a derivative, and `lasting` for each array
// that stays as the routine leaves it until the last replay. A recording is on the current tape.
typedef union {
  void *address;
  int64_t integer;
  double scalar;
} rt_blas_word;
typedef struct rt_blas_recording rt_blas_recording;
rt_blas_recording *adjit_rt_blas_before(const rt_blas_site *, const rt_blas_word *words, int32_t varied,
                                        int32_t lasting);
void adjit_rt_blas_after(rt_blas_recording *, const rt_blas_word *words);
// Takes a packed companion for each operand, null for a constant.
void adjit_rt_blas_replay(const rt_blas_recording *, void *a, void *b, void *c, void *alpha, void *beta,
                          void *result);

#endif
