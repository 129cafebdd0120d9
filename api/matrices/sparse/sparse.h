// What lies behind an adjit_sparse. A *line* is one element of a run's products: a row of the matrix, or in
// reverse mode a column. A *slot* is one lane of a line. After the colours' lanes comes the *probe*, whose
// seeds are `weights`, and which verify.c compares with the entries that were found.
#ifndef API_MATRICES_SPARSE_SPARSE_H
#define API_MATRICES_SPARSE_SPARSE_H

#include "api/matrices/evaluation.h"

enum { SLOTS_IN_WORD = 64 };

struct adjit_sparse {
  adjit_derivative *derivative;
  evaluation evaluation;
  double *room;           // the evaluation's
  size_t colours, passes; // a pass takes as many colours as there are lanes
  uint32_t *colour_of;    // by seeded element
  uint32_t *slots;        // that are read, ordered by pass
  uint32_t *entries;      // that they give; null if there is one pass, which reads them in their own order
  size_t *read_starts;    // in those two, by pass
  uint64_t *covered;      // for each pass, a bit for each slot that some entry adds to
  size_t words;           // of those, in one pass

  char *name; // the function's
  struct {
    size_t *starts;    // in the next two
    uint32_t *seeds;   // the seeded elements that the pattern has in each line
    uint32_t *entries; // and their places among the values; null if those are 0, 1, 2 and so on
  } lines;
  double *weights;   // by seeded element
  float *tolerances; // by line: how far the probe may be off, relative to the size of its terms
  bool wants_proof;  // whatever the probe shows
};

// The lane of a colour in a pass, or else a number beyond the width. The probe's colour is `colours`.
static inline size_t sparse_lane(const adjit_sparse *s, size_t colour, size_t pass) {
  return colour - (pass * s->evaluation.width);
}

// verify.c. Each check fails the job if the function has a derivative that the pattern lacks.
void sparse_prepare_probe(adjit_sparse *);
void sparse_check_uncovered(pool *, const adjit_sparse *, size_t pass); // after each pass
void sparse_check_probe(pool *, adjit_sparse *, const double *values);  // after the last

#endif
