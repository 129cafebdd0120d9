// Part of dense.h: the kernels for one DENSE_REAL, in vectors of DENSE_BYTES. Each name gets both as a
// suffix.
#define JOINED(name, real, bytes) name##_##real##bytes
#define EXPANDED(name, real, bytes) JOINED(name, real, bytes)
#define OURS(name) EXPANDED(name, DENSE_REAL, DENSE_BYTES)
#define KERNEL_FUNCTION static __attribute__((target(DENSE_TARGET)))
// Its last parameter is a constant, by which its loops unroll and its arrays become registers.
#define UNROLLED KERNEL_FUNCTION inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 4") for (int i = 0; i < (count); i++)
#define real DENSE_REAL
#define vector OURS(vector)
#define LANES ((int64_t)(DENSE_BYTES / sizeof(real)))
#define VECTOR(address) (*(vector *)(address))
#define AT(x, row, column) ((real *)(x)->base + (x)->start + ((row) * (x)->down) + ((column) * (x)->across))

// NOLINTBEGIN(readability-redundant-casting,cert-arr39-c): those lines serve the other types too

typedef real vector __attribute__((vector_size(DENSE_BYTES), aligned(sizeof(real)), may_alias));

// Elements

UNROLLED real OURS(total)(const vector *lanes) {
  real sum = 0;
  for (int i = 0; i < LANES; i++) sum += (*lanes)[i];
  return sum;
}

UNROLLED real OURS(dot)(const real *x, const real *y, int64_t n) {
  vector sums[4] = {0};
  int64_t i = 0;
  for (; i + (4 * LANES) <= n; i += 4 * LANES)
    EACH(v, 4) sums[v] += VECTOR(x + i + (v * LANES)) * VECTOR(y + i + (v * LANES));
  for (; i + LANES <= n; i += LANES) sums[0] += VECTOR(x + i) * VECTOR(y + i);
  sums[0] += sums[1] + (sums[2] + sums[3]);
  real sum = n < LANES ? 0 : OURS(total)(sums);
  for (; i < n; i++) sum += x[i] * y[i];
  return sum;
}

// A run of `n` elements, with no care for zeros.
UNROLLED real OURS(run)(real *y, int64_t y_step, real factor, const real *x, int64_t x_step, int64_t n,
                        elementwise_kind kind) {
  const bool adjacent = y_step == 1 && x_step == 1;
  if (adjacent && kind == ELEMENTWISE_MULTIPLY) return OURS(dot)(x, y, n);
  int64_t i = 0;
  for (; adjacent && i + LANES <= n; i += LANES) {
    if (kind == ELEMENTWISE_ADD) VECTOR(y + i) += factor * VECTOR(x + i);
    if (kind == ELEMENTWISE_COPY) VECTOR(y + i) = VECTOR(x + i);
    if (kind == ELEMENTWISE_SCALE)
      VECTOR(y + i) = factor == 0 ? (vector){0} : (vector)(factor * VECTOR(x + i));
  }
  real sum = 0;
#ifdef __clang__
#pragma clang loop vectorize(disable) unroll(disable)
#endif
  for (; i < n; i++) {
    if (kind == ELEMENTWISE_ADD) y[i * y_step] += factor * x[i * x_step];
    if (kind == ELEMENTWISE_COPY) y[i * y_step] = x[i * x_step];
    if (kind == ELEMENTWISE_SCALE) y[i * y_step] = factor == 0 ? 0 : factor * x[i * x_step];
    if (kind == ELEMENTWISE_MULTIPLY) sum += y[i * y_step] * x[i * x_step];
  }
  return sum;
}

UNROLLED real OURS(careful_run)(real *y, int64_t y_step, real factor, const real *x, int64_t x_step,
                                int64_t n, elementwise_kind kind) {
  real sum = 0;
  for (int64_t i = 0; i < n; i++) {
    const real value = x[i * x_step];
    if (kind == ELEMENTWISE_FIND_NONZERO && value != 0) return 1;
    if (kind == ELEMENTWISE_MULTIPLY && y[i * y_step] != 0) sum += y[i * y_step] * value;
    if (kind == ELEMENTWISE_ADD && value != 0) y[i * y_step] += factor * value;
    if (kind == ELEMENTWISE_SCALE && value != 0) y[i * y_step] = factor * value;
  }
  return sum;
}

UNROLLED double OURS(columns)(const matrix *to, real factor, const matrix *from, bool careful,
                              elementwise_kind kind) {
  const matrix y = *to, x = *from;
  const unsigned part = y.part & x.part;
  double sum = 0;
  for (int64_t j = 0; j < y.columns && !(kind == ELEMENTWISE_FIND_NONZERO && sum != 0); j++) {
    const int64_t first = part & ABOVE ? 0 : j + !(part & DIAGONAL),
                  n = (part & BELOW || j >= y.rows ? y.rows : j + !!(part & DIAGONAL)) - first;
    if (n <= 0) continue;
    sum += careful ? OURS(careful_run)(AT(&y, first, j), y.down, factor, AT(&x, first, j), x.down, n, kind)
                   : OURS(run)(AT(&y, first, j), y.down, factor, AT(&x, first, j), x.down, n, kind);
  }
  return sum;
}

KERNEL_FUNCTION double OURS(elementwise)(elementwise_kind kind, const matrix *to, double wide,
                                         const matrix *from) {
  const real factor = (real)wide;
  if (isfinite(factor)) switch (kind) {
    case ELEMENTWISE_ADD: return OURS(columns)(to, factor, from, false, ELEMENTWISE_ADD);
    case ELEMENTWISE_SCALE: return OURS(columns)(to, factor, from, false, ELEMENTWISE_SCALE);
    case ELEMENTWISE_COPY: return OURS(columns)(to, factor, from, false, ELEMENTWISE_COPY);
    case ELEMENTWISE_FIND_NONZERO: return OURS(columns)(to, factor, from, true, ELEMENTWISE_FIND_NONZERO);
    case ELEMENTWISE_MULTIPLY: {
      const double sum = OURS(columns)(to, factor, from, false, ELEMENTWISE_MULTIPLY);
      if (!isnan(sum)) return sum;
    }
    }
  return OURS(columns)(to, factor, from, true, kind);
}

// Products

// Copies some rows of `left` to a panel, in which each column fills whole vectors.
UNROLLED void OURS(pack)(real *panel, const matrix *left, int64_t row, int64_t rows, int64_t k, int64_t depth,
                         int vectors) {
  const int64_t height = vectors * LANES, down = left->down, across = left->across;
  const real *from = AT(left, row, k);
  if (down == 1 && rows == height) {
    for (int64_t p = 0; p < depth; p++)
      EACH(v, vectors) VECTOR(panel + (p * height) + (v * LANES)) = VECTOR(from + (p * across) + (v * LANES));
    return;
  }
  for (int64_t p = 0; rows < height && p < depth; p++)
    VECTOR(panel + ((p + 1) * height) - LANES) = (vector){0};
  for (int64_t i = 0; i < rows; i++)
    for (int64_t p = 0; p < depth; p++) panel[(p * height) + i] = from[(i * down) + (p * across)];
}

// Adds a panel's product with a few columns of `right` to `to`. Both of those are the blocks that take part.
UNROLLED void OURS(tile)(const matrix *to, real factor, const real *panel, const matrix *right, int vectors) {
  vector sums[TILE_COLUMNS][TILE_VECTORS] = {0};
  const int64_t depth = right->rows, down = right->down;
  const real *columns[TILE_COLUMNS];
  EACH(j, TILE_COLUMNS) columns[j] = AT(right, 0, dense_least(j, right->columns - 1));
  for (int64_t p = 0, at = 0; p < depth; p++, at += down, panel += vectors * LANES) {
    vector left[TILE_VECTORS];
    EACH(v, vectors) left[v] = VECTOR(panel + (v * LANES));
    EACH(j, TILE_COLUMNS) {
      EACH(v, vectors) sums[j][v] += left[v] * columns[j][at];
      __asm__ volatile("" ::: "memory"); // there is no register for the next column's element yet
    }
  }
  const int64_t last = to->rows - ((vectors - 1) * LANES);
  EACH(j, TILE_COLUMNS) {
    if (j >= to->columns) continue;
    real *y = (real *)to->base + to->start + (j * to->across);
    EACH(v, vectors) if (v < vectors - 1 || last == LANES) VECTOR(y + (v * LANES)) += factor * sums[j][v];
    real rest[LANES];
    if (last < LANES) VECTOR(rest) = factor * sums[j][vectors - 1];
    for (int64_t i = 0; last < LANES && i < last; i++) y[((vectors - 1) * LANES) + i] += rest[i];
  }
}

#define BY_HEIGHT(rows, function, ...)                                                                       \
  ((rows) > 2 * LANES ? function(__VA_ARGS__, 3)                                                             \
   : (rows) > LANES   ? function(__VA_ARGS__, 2)                                                             \
                      : function(__VA_ARGS__, 1))

KERNEL_FUNCTION void OURS(block)(const matrix *to, real factor, const matrix *left, const matrix *right,
                                 int64_t row, int64_t k, real *panels) {
  const int64_t height = TILE_VECTORS * LANES, rows = dense_least(BLOCK_ROWS, to->rows - row),
                depth = dense_least(BLOCK_DEPTH, left->columns - k);
  for (int64_t i = 0; i < rows; i += height)
    BY_HEIGHT(rows - i, OURS(pack), panels + (i * depth), left, row + i, dense_least(height, rows - i), k,
              depth);
  for (int64_t j = 0; j < to->columns; j += TILE_COLUMNS) {
    const matrix some = block_of(*right, k, j, depth, dense_least(TILE_COLUMNS, to->columns - j));
    for (int64_t i = 0; i < rows; i += height) {
      const matrix sums = block_of(*to, row + i, j, dense_least(height, rows - i), some.columns);
      BY_HEIGHT(rows - i, OURS(tile), &sums, factor, panels + (i * depth), &some);
    }
  }
}

// With one column or a depth of one, each element of `left` or of `to` is used once, so packing wouldn't pay.
KERNEL_FUNCTION bool OURS(thin_product)(const matrix *to, real factor, const matrix *left,
                                        const matrix *right) {
  const matrix y = *to, a = *left, x = *right;
  if (y.columns == 1 && a.columns > 1 && a.across == 1 && x.down == 1) {
    for (int64_t i = 0; i < y.rows; i++)
      *AT(&y, i, 0) += factor * OURS(dot)(AT(&a, i, 0), AT(&x, 0, 0), x.rows);
    return true;
  }
  if ((y.columns > 1 && a.columns > 1) || a.down != 1) return false;
  for (int64_t j = 0; j < y.columns; j++)
    for (int64_t k = 0; k < a.columns; k++)
      OURS(run)(AT(&y, 0, j), 1, factor * *AT(&x, k, j), AT(&a, 0, k), 1, y.rows, ELEMENTWISE_ADD);
  return true;
}

KERNEL_FUNCTION void OURS(product)(const matrix *to, double factor, const matrix *left, const matrix *right) {
  if (OURS(thin_product)(to, (real)factor, left, right)) return;
  char *mark = adjit_rt_tape()->top;
  const int64_t elements =
      dense_least(BLOCK_ROWS, to->rows + LANES) * dense_least(BLOCK_DEPTH, left->columns);
  char *room = adjit_rt_grow((elements * sizeof(real)) + PANEL_ALIGNMENT);
  real *panels = (real *)(room + (-(uintptr_t)room % PANEL_ALIGNMENT));
  for (int64_t k = 0; k < left->columns; k += BLOCK_DEPTH)
    for (int64_t row = 0; row < to->rows; row += BLOCK_ROWS)
      OURS(block)(to, (real)factor, left, right, row, k, panels);
  adjit_rt_rewind(mark);
}

// Triangles

// Substitutes in a strip of `count` elements of `type` in each row. A solve goes down, and a product up.
#define SUBSTITUTE(type, count)                                                                              \
  for (; j + ((count) * (int64_t)(sizeof(type) / sizeof(real))) <= x.columns;                                \
       j += (count) * (int64_t)(sizeof(type) / sizeof(real)))                                                \
    for (int64_t step = 0; step < x.rows; step++) {                                                          \
      const int64_t i = inverse ? step : x.rows - 1 - step;                                                  \
      type sums[count] = {0}, *row = (type *)AT(&x, i, j);                                                   \
      for (int64_t k = 0; k < i; k++) EACH(v, count) sums[v] += *AT(&t, i, k) * ((type *)AT(&x, k, j))[v];   \
      const real pivot = t.part & DIAGONAL ? *AT(&t, i, i) : 1, factor = inverse ? 1 / pivot : pivot;        \
      EACH(v, count) row[v] = inverse ? (row[v] - sums[v]) * factor : (row[v] * factor) + sums[v];           \
    }

KERNEL_FUNCTION void OURS(triangle)(const matrix *operand, const matrix *lower, bool inverse) {
  const matrix x = *operand, t = *lower;
  int64_t j = 0;
  SUBSTITUTE(vector, TILE_VECTORS)
  SUBSTITUTE(vector, 1)
  SUBSTITUTE(real, TILE_VECTORS)
  SUBSTITUTE(real, 1)
}

static const dense_kernels OURS(kernels) = {OURS(elementwise), OURS(product), OURS(triangle)};

// NOLINTEND(readability-redundant-casting,cert-arr39-c)

#undef JOINED
#undef EXPANDED
#undef OURS
#undef KERNEL_FUNCTION
#undef UNROLLED
#undef EACH
#undef real
#undef vector
#undef LANES
#undef VECTOR
#undef AT
#undef BY_HEIGHT
#undef SUBSTITUTE
