// Each term depends on the thread that takes it, with more iterations than threads and with fewer.
// x: 0.3 1.2 0.7 2.1 0.9 1.6 0.4
// outputs: 2
// flags: -fopenmp
// link: -fopenmp
#include <omp.h>

static double weighted_by_thread(int count, const double *x) {
  double sum = 0;
#pragma omp parallel for num_threads(3) schedule(runtime) reduction(+ : sum)
  for (int i = 0; i < count; i++) sum += x[i] * x[0] * (1 + omp_get_thread_num());
  return sum;
}

void f(const double *x, double *y) {
  omp_set_schedule(omp_sched_static, 0);
  y[0] = weighted_by_thread(7, x);
  y[1] = weighted_by_thread(2, x);
}
