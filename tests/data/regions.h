// Parallel code for tests/core/openmp_test.c. Each function takes a size, a number of threads and n samples,
// and means the same without -fopenmp.
#include <math.h>
#include <stdlib.h>

#define KERNEL(name) double name(long n, long threads, const double *x)
#define PRAGMA(text) _Pragma(#text)
#define OMP(...) PRAGMA(omp __VA_ARGS__)
#define PARALLEL(...) OMP(parallel __VA_ARGS__ num_threads(threads))

#ifdef _OPENMP
int omp_get_thread_num(void), omp_get_num_threads(void);
void omp_init_lock(void **), omp_destroy_lock(void **), omp_set_lock(void **), omp_unset_lock(void **);
#else
#define omp_get_thread_num() 0
#define omp_get_num_threads() 1
#define omp_init_lock(lock)
#define omp_destroy_lock(lock)
#define omp_set_lock(lock)
#define omp_unset_lock(lock)
#endif

// Every element counts, each with its own weight. Frees the array.
static double digest(long n, double *y) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += y[i] * y[i] * (double)(1 + i % 5) / (double)n;
  free(y);
  return sum;
}

// Small chunks put the threads' additions to the adjoints side by side.
KERNEL(neighbours) {
  double *now = malloc(n * sizeof *now), *next = malloc(n * sizeof *next), rate = 0.1 * x[1];
  for (long i = 0; i < n; i++) now[i] = next[i] = x[i];
  for (int step = 0; step < 3; step++) {
    PARALLEL(for schedule(static, 5))
    for (long i = 1; i < n - 1; i++)
      next[i] = now[i] + rate * (now[i - 1] - 2 * now[i] * now[i] + now[i + 1]);
    double *old = now;
    now = next, next = old;
  }
  free(next);
  return digest(n, now);
}

// All the rows read all of `v`, forwards and backwards, and one of them also writes what it reads.
KERNEL(rows) {
  double *v = malloc(2 * n * sizeof *v), *y = v + n;
  for (long i = 0; i < n; i++) v[i] = sin(x[i]), y[i] = 0;
  PARALLEL(for)
  for (long i = 0; i < 40; i++) {
    double sum = 0;
    for (long j = 0; j < n - 40; j++) sum += x[i + j] * v[j] + v[n - 1 - j] * x[0];
    y[i] = sum / (double)n;
  }
  PARALLEL()
  OMP(single)
  for (long i = 0; i < 40; i++) {
    double sum = 0;
    for (long j = 0; j < n; j++) sum += y[j] * x[j];
    y[i] = sum / 40;
  }
  return digest(2 * n, v);
}

KERNEL(lookups) {
  double sum = 0, scale = x[2];
  PARALLEL(for reduction(+ : sum) firstprivate(scale) schedule(dynamic, 7))
  for (unsigned i = 0; i < n; i++) sum += scale * x[i * i % 11] * x[i] / (double)n;
  return sum;
}

// The products give each update a partial that depends on the order in which the threads came.
KERNEL(in_turn) {
  double guarded = x[0], locked = x[1], scaled = x[2], added = 0, peak = 0;
  void *lock;
  omp_init_lock(&lock);
  PARALLEL(for schedule(dynamic))
  for (int i = 0; i < 60; i++) {
    const double factor = 1 + x[i % n] / 20;
    OMP(critical(first)) {
      guarded *= factor;
      OMP(critical(second)) peak = fmax(peak, factor * i);
    }
    omp_set_lock(&lock);
    locked += factor * (1 + locked / 50);
    omp_unset_lock(&lock);
    OMP(atomic) scaled *= factor;
    OMP(atomic) added += factor * factor;
  }
  omp_destroy_lock(&lock);
  return guarded * peak + locked + scaled * added;
}

__attribute__((noinline)) static void wait_for_all(void) { OMP(barrier); }

__attribute__((noinline)) static void smooth(long n, double *to, const double *from) {
  OMP(for nowait schedule(guided))
  for (long i = n - 1; i >= 0; i--) to[i] = sin(from[i] + from[(i + n / 2) % n]);
}

KERNEL(phases) {
  double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), norm = 1, last = 0;
  PARALLEL() {
    const long own = omp_get_thread_num(), all = omp_get_num_threads();
    for (long i = own; i < n; i += all) a[i] = x[i];
    wait_for_all();
    for (int step = 0; step < 3; step++) {
      smooth(n, b, a);
      wait_for_all();
      OMP(single) norm = 1 + b[step] * b[n - 1];
      OMP(for schedule(runtime) lastprivate(last))
      for (long i = 0; i < n; i++) last = a[i] = b[n - 1 - i] / norm;
    }
    OMP(sections) {
      OMP(section) a[0] *= last;
      OMP(section) a[1] *= norm;
    }
    OMP(master) a[2] *= a[0];
  }
  free(b);
  return digest(n, a);
}

// A region within a region, one that a condition keeps to one thread, and scratch memory of each thread's
// own.
KERNEL(nested) {
  double product = 1;
  PARALLEL(for schedule(dynamic))
  for (long k = 0; k < 6; k++) {
    double *scratch = malloc(n * sizeof *scratch);
    PARALLEL(for schedule(dynamic, 50) if (k % 2))
    for (long i = 0; i < n; i++) {
      scratch[i] = cos(x[i] * x[k]);
      if (i % 100 == 0) OMP(critical) product *= 1 + scratch[i] / 100;
    }
    const double factor = digest(n, scratch);
    OMP(critical) product *= factor;
  }
  return product;
}

// Tasks that get no active value are left to the OpenMP runtime.
KERNEL(idle_tasks) {
  int done = 0;
  PARALLEL()
  OMP(single)
  for (int i = 0; i < 5; i++) {
    OMP(task shared(done))
    OMP(atomic) done++;
  }
  return done * x[0] * x[n - 1];
}
