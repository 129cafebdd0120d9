// The stretch u of a stiffening spring under a load solves k u + u^3 = load.
#include <adjit.h>

// Bisection only compares the inputs, so its steps have no derivative. The rules below give it one.
// `weak` keeps the compiler from inlining it, or from assuming anything about it, before adjit sees it.
__attribute__((weak)) double stretch(double k, double load) {
  double low = -100;
  double high = 100;
  for (int i = 0; i < 64; i++) {
    double u = (low + high) / 2;
    *((k * u) + (u * u * u) < load ? &low : &high) = u;
  }
  return low;
}

// By the implicit function theorem, (k + 3 u^2) du = dload - u dk.
double stretch_forward(double k, double dk, double load, double dload, double *du) {
  double u = stretch(k, load);
  *du = (dload - (u * dk)) / (k + (3 * u * u));
  return u;
}

// The same in reverse. The tape holds the solution.
double stretch_record(double k, const double *dk, double load, const double *dload, double seed,
                      void **tape) {
  (void)dk, (void)dload, (void)seed;
  double *u = adjit_rule_allocate(sizeof *u);
  *tape = u;
  return *u = stretch(k, load);
}

void stretch_replay(double k, double *dk, double load, double *dload, double seed, const double *u) {
  (void)load;
  double multiplier = seed / (k + (3 * *u * *u));
  *dk -= multiplier * *u;
  *dload += multiplier;
}

double misfit(double k, long n, const double *loads, const double *measured) {
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double error = stretch(k, loads[i]) - measured[i];
    sum += error * error;
  }
  return sum;
}
