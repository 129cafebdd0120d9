// Asking about the processor or the process calls nothing back, though a variable holds an active value.
// x: 1.3 0.7
// outputs: 1
#include <fenv.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
#include <x86intrin.h>

double rate;
static double flow(double u) { return rate * u; }
double (*law)(double) = flow;

extern "C" void f(const double *x, double *y) {
  fenv_t environment;
  rate = x[0];
  fegetenv(&environment);
  const unsigned state = _mm_getcsr();
  _mm_setcsr(state | _MM_FLUSH_ZERO_ON);
  _mm_mfence();
  if (__rdtsc() && sched_getcpu() >= 0 && getppid() >= 0 && !secure_getenv("NO_SUCH_VARIABLE"))
    y[0] = law(x[1]);
  _mm_setcsr(state);
  fesetenv(&environment);
}
