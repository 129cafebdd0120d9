// Time loops as programs have them, for tests/runtime/checkpoints_test.c. Each takes about m steps of n
// numbers.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 24 };
#define LOOP(name) double name(long n, long m, double *x)

static void step(long n, double *u, double k) {
  for (long i = 0; i < n; i++) u[i] += 1e-3 * k * sin(u[(i + 1) % n] * u[i]);
}

static double energy(long n, const double *u) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += u[i] * u[i];
  return sum;
}

static double *copy_of(long n, const double *x) { return memcpy(malloc(n * sizeof *x), x, n * sizeof *x); }

LOOP(until_a_time) {
  double u[MOST], t = 0;
  memcpy(u, x, n * sizeof *x);
  while (t < (double)m) {
    const double dt = 2 / (1 + (u[0] * u[0]));
    step(n, u, dt);
    t += dt;
  }
  return energy(n, u) + t;
}

LOOP(one_number) {
  double u = x[0];
  for (long t = 0; t < 100 * m; t++) u += 1e-5 * sin(u * x[t % n]);
  return u;
}

LOOP(with_skipped_loops) {
  double u[MOST];
  const double weight = x[0] - ldexp(floor(ldexp(x[0], 70)), -70); // zero, and active
  memcpy(u, x, n * sizeof *x);
  if (weight != 0)
    for (long t = 0; t < m; t++)
      for (long i = 0; i < n; i++) u[i] = u[n - 1 - i] + (1e-3 * sin(weight) * x[i]);
  return energy(n, u);
}

LOOP(in_place) {
  for (long t = 0; t < m; t++) step(n, x, 1);
  const double result = energy(n, x);
  x[1] *= 2;
  return result;
}

// It leaves the caller's last number as it found it, so that is no output.
LOOP(in_scratch) {
  double u = x[0];
  const double old = x[n - 1];
  for (long t = 0; t < 100 * m; t++) {
    x[n - 1] = sin(u * x[t % n]);
    u += 1e-5 * x[n - 1];
  }
  x[n - 1] = old;
  return u;
}

double field[MOST], rate;
LOOP(in_variables) {
  memcpy(field, x, n * sizeof *x);
  rate = x[0];
  for (long t = 0; t < m; t++) step(n, field, rate);
  rate = 0; // the steps must see the old one
  return energy(n, field);
}

double *current, *spare;
LOOP(swapped_behind_variables) {
  if (!current) current = calloc(MOST, sizeof *x);
  spare = copy_of(n, x);
  memcpy(current, x, n * sizeof *x);
  for (long t = 0; t < m; t++) {
    for (long i = 0; i < n; i++) spare[i] = current[i] + (1e-3 * sin(current[n - 1 - i] * current[i]));
    double *old = current;
    current = spare, spare = old;
  }
  const double result = energy(n, current);
  free(current), free(spare);
  current = NULL;
  return result;
}

// Each state is a new block, whose size varies.
LOOP(in_new_blocks) {
  double *u = copy_of(n, x);
  for (long t = 0; t < m; t++) {
    double *next = calloc(n + (t % 3), sizeof *u), *force = malloc((n + (t % 5)) * sizeof *u);
    for (long i = 0; i < n; i++) force[i] = sin(u[(i + 1) % n] * u[i]);
    for (long i = 0; i < n; i++) next[i] += u[i] + (1e-3 * force[n - 1 - i]);
    free(force), free(u);
    u = next;
  }
  const double result = energy(n, u);
  free(u);
  return result;
}

// Each store overwrites a number that many loads have read, so the replay would sooner undo the stores.
LOOP(in_new_blocks_that_change) {
  double *u = copy_of(n, x);
  for (long t = 0; t < m; t++) {
    double *next = malloc((n + (t % 3)) * sizeof *u);
    for (long i = 0; i < n; i++) next[i] = u[i];
    for (long i = 0; i < 2; i++) {
      double sum = 0;
      for (long j = 0; j < n; j++) sum += next[j] * next[(j + t) % n];
      next[(i + t) % n] += 1e-5 * sin(sum);
    }
    free(u);
    u = next;
  }
  const double result = energy(n, u);
  free(u);
  return result;
}

typedef struct link {
  struct link *older;
  double value;
} link;

LOOP(with_a_growing_heap) {
  double *u = copy_of(n, x), *history = NULL, sum = 0;
  link *list = NULL;
  for (long t = 0; t < m; t++) {
    step(n, u, list ? list->value : 1);
    if (t % 200) continue;
    history = realloc(history, ((t / 200) + 1) * sizeof *u);
    history[t / 200] = u[1];
    link *fresh = malloc(sizeof *fresh);
    *fresh = (link){list, history[t / 400]};
    list = fresh;
  }
  for (link *older = NULL; list; list = older) sum += list->value, older = list->older, free(list);
  sum += energy(n, u);
  free(u), free(history);
  return sum;
}

typedef union {
  double number, *place;
} word;

LOOP(with_pointers_among_numbers) {
  double *u = copy_of(n, x);
  word *words = malloc(2 * sizeof *words);
  words[n & 1].place = u, words[!(n & 1)].number = x[0];
  for (long t = 0; t < m; t++) {
    const long at = (n + t) & 1;
    word *next = malloc((2 + (t & 1)) * sizeof *next);
    step(n, words[at].place, words[!at].number);
    next[!at].place = words[at].place, next[at].number = words[!at].number + (1e-4 * u[0]);
    free(words);
    words = next;
  }
  const double result = energy(n, u);
  free(u), free(words);
  return result;
}

word *shared_words; // the host sets it
LOOP(with_such_bytes_behind_a_variable) {
  double *u = copy_of(n, x);
  volatile long first = 0; // or the two words would be told apart
  word *words = *(word *volatile *)&shared_words;
  const long at = first;
  words[at].place = u, words[!at].number = x[0];
  for (long t = 0; t < m; t++) {
    const long now = (at + t) & 1;
    const word place = words[now], number = words[!now];
    step(n, place.place, number.number);
    words[!now] = place, words[now].number = number.number + (1e-4 * u[0]);
  }
  const double result = energy(n, u);
  free(u);
  return result;
}

typedef struct {
  long n;
  double *u;
} model;

// The caller gets another block back.
double in_the_callers_struct(long m, model *s, double k) {
  for (long t = 0; t < m; t++) {
    double *next = malloc((s->n + (t % 2)) * sizeof *next);
    for (long i = 0; i < s->n; i++) next[i] = s->u[i] + (1e-3 * k * sin(s->u[s->n - 1 - i] * s->u[i]));
    free(s->u);
    s->u = next;
  }
  return energy(s->n, s->u);
}

LOOP(scattered) {
  double u[MOST], last[MOST] = {0};
  unsigned seed = 1;
  memcpy(u, x, n * sizeof *x);
  for (long t = 0; t < m; t++)
    for (long i = 0; i < n; i++) {
      seed = (seed * 69069) + 1;
      if (seed >> 30) u[(seed >> 8) % n] += 1e-3 * sin(u[i] * last[i]);
      if (u[i] > 0.7) last[i] = u[i];
    }
  return energy(n, u);
}

__attribute__((noinline)) static double settle(long n, long m, const double *from, double *to) {
  double u[MOST], work[n];
  memcpy(u, from, n * sizeof *u);
  for (long t = 0; t < m; t++) {
    for (long i = 0; i < n; i++) work[i] = u[n - 1 - i];
    step(n, u, work[t % n]);
  }
  memcpy(to, u, n * sizeof *u);
  return u[0];
}

LOOP(in_a_callee_twice) {
  double u[MOST];
  const double first = settle(n, m, x, u);
  return first * settle(n, m / 2, u, u) * energy(n, u);
}

LOOP(within_another) {
  double u[MOST], sum = 0;
  memcpy(u, x, n * sizeof *x);
  for (long output = 0; output < n; output++) sum += settle(n, m / 4, u, u) * u[1];
  return sum;
}

LOOP(with_steps_that_grow) {
  double u[MOST];
  memcpy(u, x, n * sizeof *x);
  for (long t = 0; t < m; t++)
    for (long k = 0; k < (t % 100 == 99 ? 9 : 1); k++) step(n, u, 1);
  return energy(n, u);
}

// The host defines these two. The first counts its calls, and the second leaves a number at `to`.
double next_signal(void);
void read_signal(float *to);

__attribute__((noinline)) static void count_step(long *steps) { ++*steps; }

long steps_taken;
LOOP(with_effects) {
  double *u = copy_of(n, x);
  char text[16];
  float signal = 1;
  steps_taken = 0;
  for (long t = 0; t < m; t++) {
    double k = signal;
    if (t % 16 == 0) k *= next_signal();
    if (t % 100 == 0) read_signal(&signal);
    if (t % 150 == 0) (void)snprintf(text, sizeof text, "%ld", t), printf("step %s\n", text);
    step(n, u, k + text[0] - '0');
    count_step(&steps_taken);
    if (u[0] > 1e9) exit(1);
  }
  const double result = energy(n, u) + (double)steps_taken;
  free(u);
  return result;
}
