#include "jit/runtime/blas/recorder.h"

#include "base/abi/runtime.h"

#include <string.h>

static int64_t integer_in(const rt_blas_site *site, rt_blas_word word) {
  if (site->own) return word.integer;
  if (site->by_reference) return *(const int32_t *)word.address; // or the low half of a wider one
  if (word.integer != (int32_t)word.integer)
    adjit_rt_fail(ADJIT_LIMIT, "a size that is given to BLAS or LAPACK must be below 2^31; split the call");
  return word.integer;
}

static int32_t option_in(const rt_blas_site *site, rt_blas_word word) {
  return site->by_reference ? *(const unsigned char *)word.address : (int32_t)word.integer;
}

static double scalar_in(const rt_blas_site *site, rt_blas_word word) {
  return site->by_reference ? read_real(site, word.address) : word.scalar;
}

static void read_word(blas_call *c, rt_blas_parameter parameter, rt_blas_word word, bool after) {
  const rt_blas_site *site = c->site;
  switch (parameter) {
  case RT_ARG_LAYOUT: c->layout = option_in(site, word); break;
  case RT_ARG_SIDE: c->side = option_in(site, word); break;
  case RT_ARG_UPLO: c->triangle = option_in(site, word); break;
  case RT_ARG_DIAG: c->diagonal = option_in(site, word); break;
  case RT_ARG_TRANSA: c->transposes[0] = option_in(site, word); break;
  case RT_ARG_TRANSB: c->transposes[1] = option_in(site, word); break;
  case RT_ARG_M: c->m = integer_in(site, word); break;
  case RT_ARG_N: c->n = integer_in(site, word); break;
  case RT_ARG_K: c->k = integer_in(site, word); break;
  case RT_ARG_LDA: c->strides[RT_BLAS_A] = integer_in(site, word); break;
  case RT_ARG_LDB: c->strides[RT_BLAS_B] = integer_in(site, word); break;
  case RT_ARG_LDC: c->strides[RT_BLAS_C] = integer_in(site, word); break;
  case RT_ARG_ALPHA: c->scalars[RT_BLAS_ALPHA] = scalar_in(site, word); break;
  case RT_ARG_BETA: c->scalars[RT_BLAS_BETA] = scalar_in(site, word); break;
  case RT_ARG_FACTORS:
  case RT_ARG_A: c->arrays[RT_BLAS_A] = word.address; break;
  case RT_ARG_B: c->arrays[RT_BLAS_B] = word.address; break;
  case RT_ARG_C: c->arrays[RT_BLAS_C] = word.address; break;
  case RT_ARG_NEW_PIVOTS:
  case RT_ARG_PIVOTS: c->pivots = word.address; break;
  case RT_ARG_INFO: c->info = after ? integer_in(site, word) + site->own : 0; break;
  case RT_ARG_RESULT: c->scalars[RT_BLAS_RESULT] = after ? word.scalar : 0; break;
  case RT_ARG_DOWNA:
  case RT_ARG_DOWNB:
  case RT_ARG_DOWNC: c->downs[parameter - RT_ARG_DOWNA] = word.integer; break;
  case RT_ARG_PARTA:
  case RT_ARG_PARTB:
  case RT_ARG_PARTC: c->parts[parameter - RT_ARG_PARTA] = word.integer; break;
  case RT_ARG_COUNT: break;
  }
}

blas_call read_blas_call(const rt_blas_recording *recording, const rt_blas_word *words, bool after) {
  blas_call c = {.site = recording->site, .varied = recording->varied, .lasting = recording->lasting};
  if (!after) c.lasting &= ~(1 << RT_BLAS_C);
  for (size_t i = 0; c.site->parameters[i]; i++)
    read_word(&c, (rt_blas_parameter)c.site->parameters[i], words[i], after);
  return c;
}

bool option_of(recorder *r, blas_option option) {
  // LAPACKE has CBLAS's layouts, and Fortran's letters for the rest. A setting's number is 0 if there is no
  // such setting.
  static const struct setting {
    int number, letter;
    bool holds;
  } settings[][4] = {
      [OPTION_ROW_MAJOR] = {{.number = 101, .holds = true}, {.number = 102}},
      [OPTION_RIGHT] = {{141, 'L', false}, {142, 'R', true}},
      [OPTION_LOWER] = {{121, 'U', false}, {122, 'L', true}},
      [OPTION_UNIT] = {{131, 'N', false}, {132, 'U', true}},
      [OPTION_TRANSPOSE_A] = {{111, 'N', false}, {112, 'T', true}, {113, 'C', true}, {114, 'R', false}}};
  const blas_call *c = r->call;
  const int values[] = {c->layout, c->side, c->triangle, c->diagonal, c->transposes[0], c->transposes[1]};
  const int value = values[option], letter = value & ~('a' - 'A');
  const bool numbered = c->site->cblas || option == OPTION_ROW_MAJOR;
  const struct setting *own = settings[option == OPTION_TRANSPOSE_B ? OPTION_TRANSPOSE_A : option];
  for (const struct setting *s = own; s < own + sizeof *settings / sizeof *own && s->number; s++)
    if (numbered ? value == s->number : letter == s->letter) return s->holds;
  r->invalid |= value != 0; // which is what a routine that lacks the option has
  return false;
}

static matrix column_of(const recorder *r, int operand, int64_t rows) {
  return (matrix){.base = r->call->arrays[operand],
                  .down = 1,
                  .across = rows,
                  .rows = rows,
                  .columns = 1,
                  .part = FULL,
                  .operand = operand,
                  .lasting = (r->call->lasting >> operand) & 1};
}

matrix matrix_of(recorder *r, int operand, int64_t rows, int64_t columns) {
  const bool by_rows = option_of(r, OPTION_ROW_MAJOR);
  matrix x = column_of(r, operand, by_rows ? columns : rows);
  x.columns = by_rows ? rows : columns;
  x.across = r->call->strides[operand];
  r->invalid |= rows < 0 || columns < 0 || x.across < x.rows;
  return by_rows ? transposed(x) : x;
}

matrix operated(recorder *r, int operand, int64_t rows, int64_t columns) {
  const bool turned = option_of(r, operand == RT_BLAS_A ? OPTION_TRANSPOSE_A : OPTION_TRANSPOSE_B);
  const matrix stored = matrix_of(r, operand, turned ? columns : rows, turned ? rows : columns);
  return turned ? transposed(stored) : stored;
}

matrix vector_of(const recorder *r, int operand, int64_t length) {
  matrix x = column_of(r, operand, length);
  x.down = r->call->strides[operand];
  x.start = x.down < 0 ? (1 - length) * x.down : 0;
  return x;
}

matrix strict_vector_of(recorder *r, int operand, int64_t length) {
  r->invalid |= !r->call->strides[operand] || length < 0;
  return vector_of(r, operand, length);
}

matrix view_of(const recorder *r, int operand, int64_t rows, int64_t columns) {
  const blas_call *c = r->call;
  matrix x = part_of(column_of(r, operand, rows), c->parts[operand] & FULL);
  x.columns = columns, x.down = c->downs[operand], x.across = c->strides[operand];
  x.mirrored = c->parts[operand] & RT_PART_SYMMETRIC ? x.part & ~DIAGONAL : 0;
  return x;
}

matrix scalar_of(const recorder *r, int operand) { return column_of(r, operand, 1); }

matrix symmetric_of(recorder *r, int operand, int64_t order) {
  matrix x = part_of(matrix_of(r, operand, order, order), option_of(r, OPTION_LOWER) ? LOWER : UPPER);
  x.mirrored = x.part & ~DIAGONAL;
  return x;
}

matrix triangle_of(recorder *r, int64_t order) {
  const matrix both = symmetric_of(r, RT_BLAS_A, order),
               x = part_of(both, option_of(r, OPTION_UNIT) ? both.mirrored : both.part);
  return option_of(r, OPTION_TRANSPOSE_A) ? transposed(x) : x;
}

matrix pivots_of(const recorder *r, int64_t count, int64_t rows) {
  int32_t *pivots = adjit_rt_grow(count * sizeof *pivots);
  for (int64_t i = 0; i < count; i++)
    if ((pivots[i] = r->call->pivots[i] + r->call->site->own) < 1 || pivots[i] > rows)
      adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE,
                    "a pivot of LAPACK's is out of range; use a library whose integers have 32 bits");
  return (matrix){.base = (char *)pivots, .rows = count, .columns = 1, .lasting = true};
}

matrix spare_like(matrix x) {
  return (matrix){.down = 1,
                  .across = x.rows,
                  .rows = x.rows,
                  .columns = x.columns,
                  .part = FULL,
                  .operand = SPARE_MATRIX};
}

bool is_varied(const recorder *r, matrix x) {
  return !r->invalid && x.rows > 0 && x.columns > 0 &&
         (x.operand >= RT_BLAS_OPERANDS || (r->call->varied >> x.operand) & 1);
}

matrix kept(const recorder *r, matrix x) { return x.lasting ? x : blas_copy(r->call->site, x); }

void record_step(recorder *r, step_kind kind, matrix to, double factor, matrix primal, matrix from) {
  if (!is_varied(r, from) || to.rows <= 0 || to.columns <= 0 || factor == (kind == STEP_SCALE)) return;
  if (!is_varied(r, to)) {
    if ((r->call->site->wanted >> to.operand) & 1)
      adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, r->call->site->message);
    return;
  }
  rt_blas_recording *recording = r->recording;
  if (to.operand == SPARE_MATRIX && to.rows * to.columns > recording->spare)
    recording->spare = to.rows * to.columns;
  blas_step *step = adjit_rt_grow(sizeof *step), *last = recording->last ? recording->last : step;
  *step = (blas_step){recording->last ? last->next : step, last, kind, factor, to, from, kept(r, primal)};
  recording->last = last->next = step->next->previous = step;
}

void record_scale(recorder *r, matrix x, double factor) {
  record_step(r, STEP_SCALE, x, factor, (matrix){.lasting = true}, x);
}

void record_add(recorder *r, matrix to, double factor, matrix from) {
  record_step(r, STEP_ADD, to, factor, (matrix){.lasting = true}, from);
}

void record_in_place(recorder *r, step_kind kind, matrix x, matrix primal) {
  record_step(r, kind, x, 1, primal, x);
}
