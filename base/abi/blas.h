// What generated code and the rules of BLAS and LAPACK (jit/runtime/blas/) agree on. Generated code calls the
// routine itself, and describes that call in a form that is the same for all routines and interfaces.
#ifndef BASE_ABI_BLAS_H
#define BASE_ABI_BLAS_H

#include <adjit.h>
#include <stdint.h>

// What a routine's parameter is. Exported code holds these values.
typedef enum {
  RT_ARG_LAYOUT = 'L', // only in the C interfaces
  RT_ARG_SIDE = 's',
  RT_ARG_UPLO = 'u',
  RT_ARG_DIAG = 'd',
  RT_ARG_TRANSA = 't',
  RT_ARG_TRANSB = 'T',
  RT_ARG_M = 'm',
  RT_ARG_N = 'n',
  RT_ARG_K = 'k',
  RT_ARG_ALPHA = 'a',
  RT_ARG_BETA = 'b',
  RT_ARG_A = 'A', // an input, as B is
  RT_ARG_B = 'B',
  RT_ARG_C = 'C',       // the output
  RT_ARG_FACTORS = 'F', // a matrix that is factorised in place, and counts as A
  RT_ARG_LDA = '1',     // a matrix's leading dimension, or a vector's increment
  RT_ARG_LDB = '2',
  RT_ARG_LDC = '3',
  RT_ARG_PIVOTS = 'p',     // which are read
  RT_ARG_NEW_PIVOTS = 'P', // or written
  RT_ARG_INFO = 'i',       // which the C interfaces return
  RT_ARG_RESULT = '=',     // a function's
  // The rest are for routines on views.
  RT_ARG_DOWNA = '4', // from one row to the next, where the leading dimension is from one column to the next
  RT_ARG_DOWNB = '5',
  RT_ARG_DOWNC = '6',
  RT_ARG_PARTA = '7', // rt_blas_part bits
  RT_ARG_PARTB = '8',
  RT_ARG_PARTC = '9',
  RT_ARG_COUNT = '#', // an integer that is written, and that the rule doesn't need
} rt_blas_parameter;

// The elements of a view that a routine touches, and what stands for the others if that isn't zero.
typedef enum {
  RT_PART_ABOVE = 1,
  RT_PART_DIAGONAL = 2,
  RT_PART_BELOW = 4,
  RT_PART_SYMMETRIC = 8,
  RT_PART_UNIT = 16, // ones, on the diagonal
} rt_blas_part;

// Each routine, with its parameters in order.
// clang-format off
#define RT_BLAS_ROUTINES(X, P) \
  X(dot,   P(N) P(A) P(LDA) P(B) P(LDB) P(RESULT)) \
  X(axpy,  P(N) P(ALPHA) P(A) P(LDA) P(C) P(LDC)) \
  X(scal,  P(N) P(ALPHA) P(C) P(LDC)) \
  X(copy,  P(N) P(A) P(LDA) P(C) P(LDC)) \
  X(nrm2,  P(N) P(A) P(LDA) P(RESULT)) \
  X(asum,  P(N) P(A) P(LDA) P(RESULT)) \
  X(gemv,  P(LAYOUT) P(TRANSA) P(M) P(N) P(ALPHA) P(A) P(LDA) P(B) P(LDB) P(BETA) P(C) P(LDC)) \
  X(ger,   P(LAYOUT) P(M) P(N) P(ALPHA) P(A) P(LDA) P(B) P(LDB) P(C) P(LDC)) \
  X(symv,  P(LAYOUT) P(UPLO) P(N) P(ALPHA) P(A) P(LDA) P(B) P(LDB) P(BETA) P(C) P(LDC)) \
  X(trsv,  P(LAYOUT) P(UPLO) P(TRANSA) P(DIAG) P(N) P(A) P(LDA) P(C) P(LDC)) \
  X(gemm,  P(LAYOUT) P(TRANSA) P(TRANSB) P(M) P(N) P(K) P(ALPHA) P(A) P(LDA) P(B) P(LDB) P(BETA) P(C) P(LDC)) \
  X(symm,  P(LAYOUT) P(SIDE) P(UPLO) P(M) P(N) P(ALPHA) P(A) P(LDA) P(B) P(LDB) P(BETA) P(C) P(LDC)) \
  X(syrk,  P(LAYOUT) P(UPLO) P(TRANSA) P(N) P(K) P(ALPHA) P(A) P(LDA) P(BETA) P(C) P(LDC)) \
  X(trsm,  P(LAYOUT) P(SIDE) P(UPLO) P(TRANSA) P(DIAG) P(M) P(N) P(ALPHA) P(A) P(LDA) P(C) P(LDC)) \
  X(getrf, P(LAYOUT) P(M) P(N) P(FACTORS) P(LDA) P(NEW_PIVOTS) P(INFO)) \
  X(getrs, P(LAYOUT) P(TRANSA) P(N) P(K) P(A) P(LDA) P(PIVOTS) P(C) P(LDC) P(INFO)) \
  X(gesv,  P(LAYOUT) P(N) P(K) P(FACTORS) P(LDA) P(NEW_PIVOTS) P(C) P(LDC) P(INFO)) \
  X(potrf, P(LAYOUT) P(UPLO) P(N) P(FACTORS) P(LDA) P(INFO)) \
  X(potrs, P(LAYOUT) P(UPLO) P(N) P(K) P(A) P(LDA) P(C) P(LDC) P(INFO)) \
  X(posv,  P(LAYOUT) P(UPLO) P(N) P(K) P(FACTORS) P(LDA) P(C) P(LDC) P(INFO))
// Routines on views, which describe the kernels of other libraries. Their pivots count from 0, and their `info`
// is the first pivot that failed, or -1. `product` adds alpha A B to C, and `solve` multiplies C by A⁻¹.
// `cholesky` makes a lower factor, and updates the rest of the matrix after every K columns.
#define RT_VIEW_ROUTINES(X, P) \
  X(product,  P(M) P(N) P(K) P(ALPHA) P(A) P(DOWNA) P(LDA) P(PARTA) P(B) P(DOWNB) P(LDB) P(PARTB) \
              P(C) P(DOWNC) P(LDC) P(PARTC)) \
  X(solve,    P(M) P(N) P(A) P(DOWNA) P(LDA) P(PARTA) P(C) P(DOWNC) P(LDC) P(PARTC)) \
  X(cholesky, P(N) P(K) P(FACTORS) P(DOWNA) P(LDA) P(PARTA) P(INFO)) \
  X(lu,       P(M) P(N) P(FACTORS) P(DOWNA) P(LDA) P(PARTA) P(NEW_PIVOTS) P(COUNT) P(INFO))
// The routines that derivatives are made of.
#define RT_BLAS_KERNELS(X) X(axpy) X(dot) X(gemv) X(ger) X(gemm) X(symm) X(trsm) X(trmm)
// clang-format on

#define X(name, parameters) RT_BLAS_##name,
enum { RT_BLAS_ROUTINES(X, ) RT_VIEW_ROUTINES(X, ) };
#undef X
#define X(name) RT_KERNEL_##name,
enum { RT_BLAS_KERNELS(X) RT_KERNELS };
#undef X

// What may have a derivative.
enum { RT_BLAS_A, RT_BLAS_B, RT_BLAS_C, RT_BLAS_ALPHA, RT_BLAS_BETA, RT_BLAS_RESULT, RT_BLAS_OPERANDS };

// What is fixed for one call in the code.
typedef struct {
  adjit_fn kernels[RT_KERNELS];
  const char *parameters; // an rt_blas_parameter for each of this interface's, and then 0
  const char *message;    // for an output that turns out to have no shadow
  const char *singular;   // for factors that have no derivative
  int32_t routine, single, width, reverse;
  int32_t cblas;        // the kernels are CBLAS's, and options are its numbers
  int32_t by_reference; // the arguments are Fortran's
  int32_t wanted;       // a bit for each output whose derivative something uses
  int32_t once;         // one replay follows at once, and gives the recording's memory back
  int32_t own;          // it is a routine on views, and has adjit's own kernels
  int32_t checked;      // the program reads `info`
} rt_blas_site;

// `words` has a word for each parameter: an address, an integer, or a scalar as a `double`. The result's is
// set only after the routine. `varied` has a bit for each operand with a derivative, and `lasting` for each
// array that stays as the routine leaves it until the last replay. A recording is on the current tape.
typedef union {
  void *address;
  int64_t integer;
  double scalar;
} rt_blas_word;
typedef struct rt_blas_recording rt_blas_recording;
rt_blas_recording *adjit_rt_blas_before(const rt_blas_site *, const rt_blas_word *words, int32_t varied,
                                        int32_t lasting);
void adjit_rt_blas_after(rt_blas_recording *, const rt_blas_word *words);
// Calls adjit_rt_save for what the routine will overwrite.
void adjit_rt_blas_save(const rt_blas_site *, const rt_blas_word *words);
// Takes a packed companion for each operand, null for a constant.
void adjit_rt_blas_replay(const rt_blas_recording *, void *a, void *b, void *c, void *alpha, void *beta,
                          void *result);

#endif
