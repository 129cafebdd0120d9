// The ready calls: each seeds a derivative that the public calls compiled, runs it, and gathers its lanes.
#include "api/matrices/arrays.h"

#include <stdlib.h>
#include <string.h>

static adjit_status check_array(const adjit_signature *signature, const char *function, size_t index) {
  const adjit_type *type = adjit_signature_parameter(signature, index);
  if (!type)
    return error_set(ADJIT_INVALID_ARGUMENT, "'%s' has no parameter %zu: it has %zu, numbered from 0",
                     function, index, adjit_signature_count(signature));
  unsigned others = (1U << ADJIT_KIND_FLOAT) | (1U << ADJIT_KIND_LONG_DOUBLE) | (1U << ADJIT_KIND_POINTER);
  if (type->kind == ADJIT_KIND_POINTER && !(type->holds & others)) return ADJIT_OK;
  return error_set(ADJIT_INVALID_ARGUMENT, "parameter %zu of '%s', counting from 0, is no array of doubles",
                   index, function);
}

static adjit_status check_roles(const adjit_signature *signature, const char *function, size_t input,
                                size_t output) {
  TRY(check_array(signature, function, input));
  if (input == output)
    return error_set(ADJIT_INVALID_ARGUMENT, "the input and the output must be two arrays");
  if (output != ADJIT_RESULT) return check_array(signature, function, output);
  if (adjit_signature_result(signature)->kind == ADJIT_KIND_DOUBLE) return ADJIT_OK;
  return error_set(ADJIT_INVALID_ARGUMENT, "'%s' returns %s, not double; name its output parameter instead",
                   function, adjit_signature_result(signature)->text);
}

static bool has_effects(const adjit_signature *signature, array_roles roles) {
  for (size_t i = 0; i < roles.parameter_count; i++)
    if (!is_array_parameter(roles, i) && adjit_signature_parameter(signature, i)->written) return true;
  return adjit_signature_has_effects(signature);
}

static adjit_status fill(adjit_array_function *f, const char *function, const adjit_options *options) {
  f->name = strdup(function);
  if (!f->name) return error_out_of_memory();
  TRY(options_copy(&f->options, options ? options : &f->program->engine->options));
  if (f->options.active_globals.count)
    return error_set(ADJIT_INVALID_ARGUMENT, "an array function can have no active global");
  adjit_signature *signature = NULL;
  TRY(adjit_program_describe(f->program, function, &signature));
  f->roles.parameter_count = adjit_signature_count(signature);
  f->has_effects = has_effects(signature, f->roles);
  adjit_status status = check_roles(signature, function, f->roles.input, f->roles.output);
  f->writes_input = status == ADJIT_OK && adjit_signature_parameter(signature, f->roles.input)->written;
  adjit_signature_destroy(signature);
  return status;
}

adjit_status adjit_array_function_create(adjit_program *program, const char *function, size_t input,
                                         size_t output, const adjit_options *options,
                                         adjit_array_function **created) {
  REQUIRE_OUTPUT(created);
  REQUIRE(program);
  REQUIRE(function);
  adjit_array_function *f = malloc(sizeof *f);
  if (!f) return error_out_of_memory();
  *f = (adjit_array_function){.program = program_retain(program),
                              .roles = {.input = input, .output = output},
                              .lock = PTHREAD_MUTEX_INITIALIZER};
  adjit_status status = fill(f, function, options);
  if (status == ADJIT_OK)
    *created = f;
  else
    adjit_array_function_destroy(f);
  return status;
}

void adjit_array_function_destroy(adjit_array_function *f) {
  if (!f) return;
  for (size_t how = 0; how < METHODS; how++) {
    for (size_t i = 0; i <= WIDEST_LOG2; i++) adjit_derivative_destroy(f->compiled[how][i]);
    adjit_derivative_destroy(f->split[how]);
    adjit_derivative_destroy(f->tracers[how]);
  }
  pthread_mutex_destroy(&f->lock);
  options_clear(&f->options);
  adjit_program_destroy(f->program);
  free(f->name);
  free(f);
}

static const char *spec_for(pool *p, array_roles roles, method how, size_t width, bool split) {
  static const struct {
    const char *mode, *array, *result;
  } words[] = {
      [FORWARD] = {"Forward", "Dual", "Dual"},
      [REVERSE] = {"Reverse", "Duplicated", "Active"},
      [FORWARD_OVER_REVERSE] = {"Forward", "Dual, Dual", "Const, Const"}}; // the seed, then the result
  const char *spec = pool_format(p, "%s%s, %zu", words[how].mode, split ? "Split" : "", width);
  for (size_t i = 0; i < roles.parameter_count; i++)
    spec = pool_format(p, "%s, %s", spec, is_array_parameter(roles, i) ? words[how].array : "Const");
  return pool_format(p, "%s, %s", spec, roles.output == ADJIT_RESULT ? words[how].result : "Const");
}

static const adjit_derivative *derivative_for(pool *p, adjit_array_function *f, method how, size_t width,
                                              bool split);

array_request array_request_for(pool *p, adjit_array_function *f, method how, size_t width, bool split) {
  return (array_request){.gradient =
                             how == FORWARD_OVER_REVERSE ? derivative_for(p, f, REVERSE, 1, false) : NULL,
                         .spec = spec_for(p, f->roles, how, width, split),
                         .split = split};
}

adjit_status array_compile(const adjit_array_function *f, array_request r, const adjit_options *given,
                           adjit_derivative **derivative) {
  adjit_options options = *given;
  options.inputs_unchanged |= r.split; // only companions change between a record and its replays
  return r.gradient ? adjit_differentiate(r.gradient, r.spec, &options, derivative)
                    : adjit_compile(f->program, f->name, r.spec, &options, derivative);
}

static const adjit_derivative *derivative_for(pool *p, adjit_array_function *f, method how, size_t width,
                                              bool split) {
  const array_request r = array_request_for(p, f, how, width, split);
  adjit_derivative **place = split ? &f->split[how] : &f->compiled[how][__builtin_ctzl(width)];
  pthread_mutex_lock(&f->lock);
  const adjit_status status = *place ? ADJIT_OK : array_compile(f, r, &f->options, place);
  pthread_mutex_unlock(&f->lock);
  pool_check(p, status);
  return *place;
}

void array_check_sizes(pool *p, const adjit_array_function *f, size_t n, size_t m) {
  if (!n || !m || (f->roles.output == ADJIT_RESULT && m != 1))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' cannot map %zu values to %zu", f->name, n, m);
}

const adjit_derivative *array_begin(pool *p, adjit_array_function *f, evaluation *s, void **given) {
  array_check_sizes(p, f, s->input.count, s->output.count);
  evaluation_place(s, POOL_ARRAY(p, double, evaluation_room(p, s)));
  evaluation_begin(p, s, given);
  return derivative_for(p, f, s->how, s->width, s->replays);
}

typedef struct {
  adjit_array_function *f;
  void **given;
  size_t n, m;
  bool second_order; // the matrix is the gradient's Jacobian
  adjit_direction direction;
  const double *vector;
  double *answer, *value;
} request;

static adjit_block block_of(packed_lanes lanes, bool is_input) {
  return (adjit_block){.count = lanes.count,
                       .element_size = sizeof(double),
                       .companion = lanes.at,
                       .is_input = is_input,
                       .is_output = !is_input};
}

static void make_matrix(pool *p, void *context) {
  const request *job = context;
  adjit_plan plan = {.direction = job->direction};
  pool_check(p, adjit_plan_jacobian(job->n, job->m, !job->f->has_effects, &plan));
  const bool forward = plan.direction == ADJIT_FORWARD;
  const method first_order = forward ? FORWARD : REVERSE;
  evaluation s =
      evaluation_of(job->f->roles, job->second_order ? FORWARD_OVER_REVERSE : first_order, job->n, job->m);
  s.width = plan.width;
  s.runs_once = evaluation_seeds(&s).count <= s.width;
  s.replays = plan.split;
  const adjit_derivative *derivative = array_begin(p, job->f, &s, job->given);
  const adjit_block blocks[] = {block_of(evaluation_seeds(&s), forward),
                                block_of(evaluation_products(&s), !forward)};
  // A Hessian is symmetric, and by columns each lane is written in one piece.
  adjit_passes passes = {.plan = plan,
                         .blocks = blocks,
                         .block_count = COUNT_OF(blocks),
                         .matrix = job->answer,
                         .element_size = sizeof(double),
                         .by_columns = job->second_order};
  for (pool_check(p, adjit_passes_advance(&passes)); !passes.finished;
       pool_check(p, adjit_passes_advance(&passes)))
    pool_check(p, evaluation_run_cleared(&s, derivative));
  if (job->value) *job->value = s.output.parts[PRIMAL][0];
}

static void multiply_hessian(pool *p, void *context) {
  const request *job = context;
  evaluation s = evaluation_of(job->f->roles, FORWARD_OVER_REVERSE, job->n, 1);
  s.runs_once = true;
  const adjit_derivative *derivative = array_begin(p, job->f, &s, job->given);
  memcpy(evaluation_seeds(&s).at, job->vector, job->n * sizeof(double));
  pool_check(p, evaluation_run(&s, derivative));
  memcpy(job->answer, evaluation_products(&s).at, job->n * sizeof(double));
}

adjit_status adjit_jacobian(adjit_array_function *function, void **arguments, size_t n, size_t m,
                            double *jacobian) {
  REQUIRE(function);
  REQUIRE(arguments);
  REQUIRE(jacobian);
  return pool_run(make_matrix,
                  &(request){.f = function, .given = arguments, .n = n, .m = m, .answer = jacobian});
}

adjit_status adjit_gradient(adjit_array_function *function, void **arguments, size_t n, double *value,
                            double *gradient) {
  REQUIRE(function);
  REQUIRE(arguments);
  REQUIRE(gradient);
  return pool_run(make_matrix, &(request){.f = function,
                                          .given = arguments,
                                          .n = n,
                                          .m = 1,
                                          .direction = ADJIT_REVERSE,
                                          .answer = gradient,
                                          .value = value});
}

adjit_status adjit_hessian_vector(adjit_array_function *function, void **arguments, size_t n,
                                  const double *vector, double *product) {
  REQUIRE(function);
  REQUIRE(arguments);
  REQUIRE(vector);
  REQUIRE(product);
  return pool_run(multiply_hessian,
                  &(request){.f = function, .given = arguments, .n = n, .vector = vector, .answer = product});
}

adjit_status adjit_hessian(adjit_array_function *function, void **arguments, size_t n, double *hessian) {
  REQUIRE(function);
  REQUIRE(arguments);
  REQUIRE(hessian);
  return pool_run(make_matrix, &(request){.f = function,
                                          .given = arguments,
                                          .n = n,
                                          .m = 1,
                                          .second_order = true,
                                          .direction = ADJIT_FORWARD,
                                          .answer = hessian});
}
