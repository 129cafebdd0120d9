// Each case runs on all of RANKS ranks. `y` is zero on entry, and `data` is Const.
#ifndef TESTS_MPI_CASES_H
#define TESTS_MPI_CASES_H

enum { RANKS = 3, N = 6 };

typedef void case_function(const double *x, double *y, double *data);
typedef struct {
  const char *name;
  case_function *function;
  const char *refusal, *failure; // words of the message, from the compilation or from some rank's entry
  const char *only_mode;
  double step;    // of the differences, if not the usual
  int tape_limit; // for one lane, if not the usual
} test_case;
extern const test_case cases[]; // ends with a null name

#endif
