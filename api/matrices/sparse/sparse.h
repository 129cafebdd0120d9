// What lies behind an adjit_sparse. A *line* is one element of a run's products: a row of the matrix, or in
// reverse mode a column. A *slot* is one lane of a line. After the colours' lanes come those of the
// *marks*, with which verify.c checks the pattern.
#ifndef API_MATRICES_SPARSE_SPARSE_H
#define API_MATRICES_SPARSE_SPARSE_H

#include "api/matrices/evaluation.h"

// The widest derivative whose lanes are one vector. Wider ones loop over chunks.
enum { WIDEST = 16 };

struct adjit_sparse {
  adjit_derivative *derivative;
  evaluation evaluation;
  double *room; // the evaluation's
  size_t colours, passes;
  size_t per_pass;     // how many colours a pass takes, each in a lane
  uint32_t *colour_of; // by seeded element
  uint32_t *slots;     // that are read, ordered by pass
  uint32_t *entries;   // that they give; null if there is one pass, which reads them in their own order
  size_t *read_starts; // in those two, by pass
  bool keeps_seeds;    // there is one pass, whose run leaves its seeds as they were
  bool is_seeded;      // so that they still serve

  char *name; // the function's
  struct {
    size_t *starts;  // in the next
    uint32_t *seeds; // the seeded elements that the pattern has in each line
  } lines;
  struct {
    size_t per_lane; // how many colours' codes share a lane; 0 if the derivative has no marks
    bool fit_floats;
    double *of;        // by seeded element
    uint64_t *allowed; // by pass, lane and line: the bits that the pattern accounts for
  } marks;
};

// The lane of a colour in a pass, or else a number beyond those of colours.
static inline size_t sparse_lane(const adjit_sparse *s, size_t colour, size_t pass) {
  return colour - (pass * s->per_pass);
}

typedef struct {
  const uint32_t *of;
  size_t elements, colours;
} sparse_colouring;

typedef struct {
  const uint32_t *class_of; // by seeded element
  const uint64_t *of_class;
  unsigned bits;
} sparse_codes;

// verify.c.
sparse_codes sparse_codes_of(pool *, sparse_colouring);
void sparse_prepare_marks(adjit_sparse *, sparse_codes);
// After each pass. `doubted` is by seeded element, and stays null while the marks fit the pattern.
void sparse_check_marks(pool *, const adjit_sparse *, size_t pass, bool **doubted);
// Fails the job if the function has a derivative that the pattern lacks. Null doubts every element.
void sparse_prove(pool *, adjit_sparse *, const bool *doubted);

#endif
