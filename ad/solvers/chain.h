// A search that a compiler has unrolled leaves a *chain*: positions that are each computed from those before,
// with choices in between. Its first steps are folded into constants, and the rest may be regrouped.
#ifndef AD_SOLVERS_CHAIN_H
#define AD_SOLVERS_CHAIN_H

#include "ad/solvers/bracket.h"

enum { CHAIN_FEWEST_STEPS = 6 }; // fewer can't close a bracket

// A move whose length is known before the search starts: `size` times `unit`, which is null for 1.
typedef struct {
  LLVMValueRef unit;
  double size;
  bool is_chosen; // the run gives it a sign, or makes it zero
} chain_stride;

typedef struct chain chain;

typedef struct {
  LLVMValueRef value;
  chain *chain;        // null until a step has been taken
  unsigned steps;      // that lead to it
  value_list sources;  // the positions that it is made of
  chain_stride stride; // the latest, whose size is 0 if the latest step took none
  bool is_choice, is_exit;
} chain_link;

struct chain {
  chain *joined; // which then has its links
  VEC(chain_link *) links;
  const chain_link *last, *last_but_one; // of its steps
  double longest;                        // of its strides
};

typedef struct {
  VEC(chain *) chains; // those that are long enough, and whose strides shrink
  map links;           // from a value
} chain_list;

chain_list chain_find(marking *, const cfg_graph *);

// A chain needs a test for each step.
typedef struct {
  unsigned all;
  unsigned before_vector; // the most that follow from one another and lead to a vector of floats
} chain_tests;
chain_tests chain_count_tests(marking *, const cfg_graph *);

#endif
