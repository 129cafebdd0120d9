// Colourings. All the columns of one colour share a lane, which gives their sum.
#ifndef API_MATRICES_SPARSE_COLOUR_H
#define API_MATRICES_SPARSE_COLOUR_H

#include "api/matrices/sparse/pattern.h"

typedef struct {
  size_t count;
  const uint32_t *of; // each column's colour, from 0
} colouring;

// No row has two entries of one colour. `transposed` is the pattern's transpose.
colouring colour_columns(pool *, pattern, pattern transposed);
// A restricted star colouring of a symmetric pattern. In row i, no other entry has the colour of entry (i, j)
// if that is no higher than i's own. So any entry, or else its mirror image, is alone in its lane.
colouring colour_symmetric(pool *, pattern);

#endif
