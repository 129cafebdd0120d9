// Checks the cases on RANKS ranks: tangents against differences of the native function, and adjoints by
// <u, Jv> = <J'u, v> over all ranks. Usage: cases CACHE_FOLDER [NAME].
#include "cases.h"

#include <adjit.h>
#include <malloc.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LANES = 17, DIRECTIONS = 2 };

typedef struct {
  const char *mode;
  int width;
  bool plain; // unoptimised input, no inlining, and a limit on the tape
} configuration;
static const configuration configurations[] = {{"Forward", 1, false},
                                               {"Reverse", 1, false},
                                               {"ForwardSplit", 3, false},
                                               {"ReverseSplit", 2, false},
                                               {"Reverse", MOST_LANES, true}};
enum { CONFIGURATIONS = sizeof configurations / sizeof *configurations };

MPI_Datatype every_other;
MPI_Op maximum;
MPI_Comm unused_communicator;
MPI_Request forgotten;
static adjit_program *programs[2];
static adjit_options *options[2];
static int rank, failures;

static void require(adjit_status status) {
  if (status == ADJIT_OK) return;
  fprintf(stderr, "%s\n", adjit_last_error());
  exit(EXIT_FAILURE);
}

static void expect(bool holds, const test_case *c, const configuration *how, const char *what) {
  if (holds) return;
  fprintf(stderr, "%s, %s, width %d, on rank %d: %s\n", c->name, how->mode, how->width, rank, what);
  failures++;
}

// Sleeps, where a blocking call would spin and starve the rank that it waits for.
static double sum_over_ranks(double own) {
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) usleep(100);
  return own;
}

static bool is_reverse(const configuration *how) { return how->mode[0] == 'R'; }

static adjit_status compile(const test_case *c, const configuration *how, adjit_derivative **derivative) {
  char spec[128];
  const char *activity = is_reverse(how) ? "Duplicated" : "Dual";
  snprintf(spec, sizeof spec, "%s, %d, %s, %s, Const, None", how->mode, how->width, activity, activity);
  const size_t usual = how->plain ? 1 << 26 : 0;
  require(adjit_options_set_tape_limit(
      options[how->plain], c->tape_limit ? (size_t)c->tape_limit + (how->width * 32768UL) : usual));
  return adjit_compile(programs[how->plain], c->name, spec, options[how->plain], derivative);
}

static double point(int i) { return 0.4 + (0.13 * i) + (0.21 * rank); }
static double weight(int i, int lane) { return cos((1.7 * i) + (2.3 * rank) + (0.9 * lane)); }
// Each lane's is its own mixture of two.
static double share(int lane, int direction) { return direction ? sin(lane + 1) : cos(lane + 1); }
static double basis(int i, int direction) { return sin((1.1 * i) + (3.1 * rank) + (1.9 * direction)); }
static double along(int i, int lane) {
  return (share(lane, 0) * basis(i, 0)) + (share(lane, 1) * basis(i, 1));
}

typedef struct {
  double x[N], y[N], data[N];
} arguments;

static arguments arguments_at(int direction, double distance) {
  arguments a = {0};
  for (int i = 0; i < N; i++) a.x[i] = (a.data[i] = point(i)) + (distance * basis(i, direction));
  return a;
}

typedef struct {
  double y[N], slopes[N][DIRECTIONS], tolerance;
} reference;

// The barriers keep one run's wildcards from matching the next one's messages.
static arguments run_natively(const test_case *c, int direction, double distance) {
  arguments a = arguments_at(direction, distance);
  c->function(a.x, a.y, a.data);
  sum_over_ranks(0);
  return a;
}

static reference differences(const test_case *c) {
  const double step = c->step ? c->step : 1e-6;
  reference r = {.tolerance = c->step ? 1e-3 : 1e-6};
  memcpy(r.y, run_natively(c, 0, 0).y, sizeof r.y);
  for (int direction = 0; direction < DIRECTIONS; direction++) {
    const arguments above = run_natively(c, direction, step), below = run_natively(c, direction, -step);
    for (int i = 0; i < N; i++) r.slopes[i][direction] = (above.y[i] - below.y[i]) / (2 * step);
  }
  return r;
}

static double slope(const reference *r, int i, int lane) {
  return (share(lane, 0) * r->slopes[i][0]) + (share(lane, 1) * r->slopes[i][1]);
}

static bool is_close(double got, double wanted, const reference *r) {
  return fabs(got - wanted) <= r->tolerance * (1 + fabs(wanted));
}

typedef struct {
  arguments primal;
  double dx[N * MOST_LANES], dy[N * MOST_LANES];
} state;

static void seed(state *s, const configuration *how) {
  for (int k = 0; k < N * how->width; k++) {
    s->dx[k] = is_reverse(how) ? 0 : along(k / how->width, k % how->width);
    s->dy[k] = is_reverse(how) ? weight(k / how->width, k % how->width) : 0;
  }
}

static adjit_status call(const adjit_derivative *derivative, adjit_part part, state *s, adjit_tape *tape) {
  void *values[] = {s->primal.x, s->dx, s->primal.y, s->dy, s->primal.data, tape};
  void *addresses[] = {&values[0], &values[1], &values[2], &values[3], &values[4], &values[5]};
  return adjit_call(derivative, part, NULL, addresses);
}

// A split derivative is replayed twice, unless any rank's record has failed.
static adjit_status run(const adjit_derivative *derivative, const configuration *how, state *s) {
  *s = (state){.primal = arguments_at(0, 0)};
  seed(s, how);
  if (!strstr(how->mode, "Split")) return call(derivative, ADJIT_WHOLE, s, NULL);
  adjit_tape *tape = NULL;
  require(adjit_tape_create(&tape));
  adjit_status status = call(derivative, ADJIT_RECORD, s, tape);
  memset(s->primal.x, 0, sizeof s->primal.x);
  for (int replay = 0; replay < 2 && sum_over_ranks(status != ADJIT_OK) == 0; replay++) {
    seed(s, how);
    status = call(derivative, ADJIT_REPLAY, s, tape);
  }
  adjit_tape_destroy(tape);
  return status;
}

// The lanes' errors are weighted apart, so that one sum over the ranks serves them all.
static void compare(const test_case *c, const configuration *how, const state *s, const reference *r) {
  double error = 0, size = 0;
  for (int k = 0; k < N * how->width; k++) {
    const int i = k / how->width, lane = k % how->width;
    expect(is_close(s->primal.y[i], r->y[i], r), c, how, "the result is wrong");
    if (!is_reverse(how)) expect(is_close(s->dy[k], slope(r, i, lane), r), c, how, "a tangent is wrong");
    error += (lane + 1) * ((s->dx[k] * along(i, lane)) - (weight(i, lane) * slope(r, i, lane)));
    size += (lane + 1) * fabs(slope(r, i, lane)) / (N * RANKS);
  }
  size = sum_over_ranks(size);
  expect(size > 0, c, how, "the case has no slope");
  if (is_reverse(how))
    expect(fabs(sum_over_ranks(error)) <= r->tolerance * size, c, how, "an adjoint is wrong");
}

static void check_configuration(const test_case *c, const configuration *how, const reference *r) {
  adjit_derivative *derivative = NULL;
  const adjit_status compiled = compile(c, how, &derivative);
  if (c->refusal)
    expect(compiled == ADJIT_NOT_DIFFERENTIABLE && strstr(adjit_last_error(), c->refusal), c, how,
           compiled ? adjit_last_error() : "it isn't refused");
  else
    expect(compiled == ADJIT_OK, c, how, adjit_last_error());
  if (sum_over_ranks(compiled != ADJIT_OK) == 0 && !c->refusal) {
    state s;
    const adjit_status status = run(derivative, how, &s);
    MPI_Wait(&forgotten, MPI_STATUS_IGNORE);
    if (c->failure)
      expect(sum_over_ranks(status && strstr(adjit_last_error(), c->failure)) > 0, c, how,
             status ? adjit_last_error() : "no rank fails as it should");
    else if (sum_over_ranks(status != ADJIT_OK) == 0)
      compare(c, how, &s, r);
    else
      expect(status == ADJIT_OK, c, how, adjit_last_error());
  }
  adjit_derivative_destroy(derivative);
}

static void check(const test_case *c) {
  const reference r = c->refusal || c->failure ? (reference){0} : differences(c);
  for (int i = 0; i < CONFIGURATIONS; i++)
    if (!c->only_mode || strcmp(c->only_mode, configurations[i].mode) == 0)
      check_configuration(c, &configurations[i], &r);
}

static void check_higher_orders_are_refused(void) {
  const test_case c = {.name = "collectives"};
  adjit_derivative *first = NULL, *second = NULL;
  require(compile(&c, configurations, &first));
  const adjit_status status =
      adjit_differentiate(first, "Forward, Dual, Const, Dual, Dual, Const, None", NULL, &second);
  expect(status == ADJIT_NOT_DIFFERENTIABLE && strstr(adjit_last_error(), "no rule for a higher derivative"),
         &c, configurations, "a second derivative isn't refused");
  adjit_derivative_destroy(first);
}

static void check_unlike_widths_fail(const char *name) {
  const test_case c = {.name = name};
  const configuration how = {"Reverse", rank ? 1 : 2, false};
  adjit_derivative *derivative = NULL;
  state s;
  require(compile(&c, &how, &derivative));
  const bool says_so = run(derivative, &how, &s) && strstr(adjit_last_error(), "their width");
  expect(sum_over_ranks(says_so) > 0, &c, &how, "unlike widths go unnoticed");
  adjit_derivative_destroy(derivative);
}

// Rank 0 sends to rank 1, which must fail. So must a sender that waits for an adjoint.
static void check_unlike_ends_fail(const char *sender_mode, const char *receiver, const char *mode,
                                   const char *words) {
  const test_case c = {.name = rank ? receiver : "only_sends"};
  const configuration how = {rank ? mode : sender_mode, 1, false};
  adjit_derivative *derivative = NULL;
  state s;
  require(compile(&c, &how, &derivative));
  const adjit_status status = run(derivative, &how, &s);
  expect((status != ADJIT_OK) == (rank == 1 || (rank == 0 && is_reverse(&how))), &c, &how,
         "its status is wrong");
  expect(rank != 1 || strstr(adjit_last_error(), words), &c, &how, adjit_last_error());
  adjit_derivative_destroy(derivative);
}

// Only the rank `alone` is in a derivative.
static void check_a_lone_rank_fails(int alone, const char *name, const char *words) {
  const test_case c = {.name = name};
  const configuration how = {"Reverse", 1, false};
  adjit_derivative *derivative = NULL;
  state s;
  if (rank != alone) return;
  require(compile(&c, &how, &derivative));
  const adjit_status status = run(derivative, &how, &s);
  expect(status == ADJIT_NOT_DIFFERENTIABLE && strstr(adjit_last_error(), words), &c, &how,
         status ? adjit_last_error() : "it doesn't fail");
  adjit_derivative_destroy(derivative);
}

// These come last, as they leave communicators that no derivative can use.
static void check_waits_in_vain_fail(void) {
  setenv("ADJIT_MPI_TIMEOUT", "0.05", true); // NOLINT(concurrency-mt-unsafe): no other thread reads it
  if (rank == 0) MPI_Send(&(long){0}, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
  check_a_lone_rank_fails(1, "only_receives_numbers", "sent as integers");
  sum_over_ranks(0);
  check_a_lone_rank_fails(0, "only_sends", "in vain for its message's derivative");
  if (rank == 1) MPI_Recv(&(double){0}, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_dup(MPI_COMM_WORLD, &unused_communicator);
  check_a_lone_rank_fails(0, "sends_on_a_new_communicator", "at its first use");
  check_a_lone_rank_fails(0, "sends_on_a_new_communicator", "use a new one");
  sum_over_ranks(0);
  MPI_Comm late;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank) MPI_Comm_idup(unused_communicator, &late, &request); // or rank 0's would be pending at the end
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  unused_communicator = MPI_COMM_WORLD;
  check_a_lone_rank_fails(0, "only_broadcasts", "must all make this collective");
}

static void load_programs(const char *cache) {
  adjit_engine *engine = NULL;
  require(adjit_engine_create(NULL, &engine));
  for (int plain = 0; plain < 2; plain++) {
    require(adjit_program_create(engine, &programs[plain]));
    require(adjit_program_add_file(programs[plain], plain ? PLAIN_MODEL : MODEL));
    require(adjit_program_add_symbol(programs[plain], "every_other", (void *)&every_other));
    require(adjit_program_add_symbol(programs[plain], "maximum", (void *)&maximum));
    require(adjit_program_add_symbol(programs[plain], "forgotten", (void *)&forgotten));
    require(adjit_program_add_symbol(programs[plain], "unused_communicator", (void *)&unused_communicator));
    require(adjit_options_create(&options[plain]));
    require(adjit_options_set_cache(options[plain], cache, 1 << 26));
  }
  require(adjit_options_disable(options[1], "inline"));
  adjit_engine_destroy(engine);
}

// The ranks share the work of compiling, through the cache.
static void compile_a_share(const char *only) {
  int turn = 0;
  for (const test_case *c = cases; c->name; c++)
    for (int i = 0; i < CONFIGURATIONS && strstr(c->name, only); i++) {
      adjit_derivative *derivative = NULL;
      if (!c->refusal && turn++ % RANKS == rank) compile(c, &configurations[i], &derivative);
      adjit_derivative_destroy(derivative);
    }
  sum_over_ranks(0);
}

int main(int count, char **words) {
  int size = 0, checked = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (count < 2 || size != RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &every_other);
  MPI_Type_commit(&every_other);
  maximum = MPI_MAX;
  forgotten = MPI_REQUEST_NULL;
  const char *only = count > 2 ? words[2] : "";
  load_programs(words[1]);
  compile_a_share(only);
  mallopt(M_PERTURB, 0xbf); // a new block holds doubles of about 32
  for (const test_case *c = cases; c->name; c++)
    if (strstr(c->name, only)) check(c), checked++;
  check_higher_orders_are_refused();
  check_unlike_widths_fail("sends_that_rely_on_buffering");
  check_unlike_widths_fail("collectives");
  check_unlike_ends_fail("Forward", "only_receives_bytes", "Forward", "unlike datatypes");
  check_unlike_ends_fail("Reverse", "only_receives_bytes", "Reverse", "unlike datatypes");
  check_unlike_ends_fail("Reverse", "only_receives_numbers", "Forward", "their direction");
  check_unlike_ends_fail("Forward", "only_receives_numbers", "Reverse", "their direction");
  check_waits_in_vain_fail();
  const double all_failures = sum_over_ranks(failures);
  if (rank == 0)
    printf("%d cases in %d configurations, %g failures\n", checked, CONFIGURATIONS, all_failures);
  MPI_Type_free(&every_other);
  MPI_Finalize();
  return all_failures || !checked ? EXIT_FAILURE : EXIT_SUCCESS;
}
