// The C library's questions about the process call nothing back, so active variables are safe from them.
// x: 1.3 0.7
// outputs: 1
#include <langinfo.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

static struct {
  double rate;
  pthread_spinlock_t lock;
} model;
static double flow(double u) { return model.rate * u; }
double (*law)(double) = flow;

void f(const double *x, double *y) {
  struct stat root;
  struct tm date;
  sigset_t none;
  model.rate = x[0];
  __asm__ volatile("prefetcht0 %0" ::"m"(model.rate));
  if (stat("/", &root) || sigemptyset(&none) || !gmtime_r(&(time_t){0}, &date) || !*nl_langinfo(CODESET) ||
      unsetenv("NO_SUCH_VARIABLE") || pthread_spin_init(&model.lock, 0))
    return;
  y[0] = law(x[1]) * date.tm_mday * (*localeconv()->decimal_point == '.');
}
