// Checks a derivative against differences. All active doubles are laid end to end as one state, the result
// last, and the function is taken to map that state before a call to the state after it.
#include "api/core/compile.h"
#include "api/matrices/differences.h"
#include "api/spec/spec.h"
#include "base/llvm/values.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
  size_t parameter; // or ADJIT_RESULT
  size_t start, count;
  bool is_array, is_output;
  double *values, *companion; // within the state and its companion
} region;

typedef struct {
  const adjit_derivative *derivative;
  void **given;
  const size_t *counts;
  adjit_discrepancy *worst;

  ad_spec spec;
  adjit_derivative *primal;
  adjit_tape *tape;
  VEC(region) regions;
  VEC(size_t) outputs; // positions in the state
  size_t size, input_count;
  size_t varied;  // the position of the input that is being differenced
  double epsilon; // of the function's narrowest arithmetic
  double *point, *state, *companion, *result;
  VEC(void *) primal_arguments, entry_arguments;
} checker;

static void add_region(pool *p, checker *c, size_t parameter, LLVMTypeRef type) {
  bool is_array = LLVMGetTypeKind(type) == LLVMPointerTypeKind && parameter != ADJIT_RESULT;
  if (!is_array && LLVMGetTypeKind(type) != LLVMDoubleTypeKind)
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "adjit_check takes doubles and arrays of them, but an active %s is %s",
              parameter == ADJIT_RESULT ? "result" : "parameter", jit_type_text(p, type));
  if (parameter != ADJIT_RESULT && (!c->given[parameter] || (is_array && !*(void **)c->given[parameter])))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "adjit_check: argument %zu, counting from 0, is NULL", parameter);
  if (is_array && (!c->counts || c->counts[parameter] > UINT32_MAX))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "adjit_check needs the length of argument %zu, counting from 0",
              parameter);
  region r = {.parameter = parameter,
              .start = c->size,
              .count = is_array ? c->counts[parameter] : 1,
              .is_array = is_array,
              .is_output = parameter == ADJIT_RESULT};
  VEC_PUSH(p, c->regions, r);
  c->size += r.count;
}

static void lay_out(pool *p, checker *c, prototype function) {
  for (size_t i = 0; i < function.parameters.count; i++)
    if (c->spec.parameters[i] != AD_CONST) add_region(p, c, i, function.parameters.at[i].type);
  c->input_count = c->size;
  if (c->spec.result != AD_CONST) add_region(p, c, ADJIT_RESULT, function.result);
  c->point = POOL_ARRAY(p, double, c->size);
  c->state = POOL_ARRAY(p, double, c->size);
  c->companion = POOL_ARRAY(p, double, c->size * c->spec.width);
  for (region *r = c->regions.at; r < c->regions.at + c->regions.count; r++) {
    r->values = c->state + r->start;
    r->companion = c->companion + (r->start * c->spec.width);
    if (r->parameter == ADJIT_RESULT)
      c->result = r->values;
    else
      memcpy(c->point + r->start, r->is_array ? *(void **)c->given[r->parameter] : c->given[r->parameter],
             r->count * sizeof(double));
  }
}

static void list_arguments(pool *p, checker *c, size_t parameter_count) {
  region *r = c->regions.at;
  for (size_t i = 0; i < parameter_count; i++) {
    bool active = c->spec.parameters[i] != AD_CONST;
    void *argument = c->given[i];
    if (active) argument = r->is_array ? (void *)&r->values : r->values;
    VEC_PUSH(p, c->primal_arguments, argument);
    VEC_PUSH(p, c->entry_arguments, argument);
    if (active) VEC_PUSH(p, c->entry_arguments, (void *)&r++->companion);
  }
  if (c->result) VEC_PUSH(p, c->entry_arguments, (void *)&r->companion);
  VEC_PUSH(p, c->entry_arguments, (void *)&c->tape);
}

static void restart(const checker *c) { memcpy(c->state, c->point, c->size * sizeof(double)); }

static void run_primal(pool *p, const checker *c) {
  pool_check(p, adjit_call(c->primal, ADJIT_WHOLE, c->result, c->primal_arguments.at));
}

// Away from the point, a failure only shows that the function's domain has ended.
static bool try_primal(pool *p, const checker *c) {
  const error_copy earlier = error_save();
  const adjit_status status = adjit_call(c->primal, ADJIT_WHOLE, c->result, c->primal_arguments.at);
  if (status == ADJIT_OUT_OF_MEMORY) pool_check(p, status);
  error_restore(&earlier);
  return status == ADJIT_OK;
}

// An array that is only read would add as many trivial rows as it has elements. It is tried near the point
// too, since at the point the function may happen to write what was there.
static void find_outputs(pool *p, checker *c) {
  double *before = POOL_ARRAY(p, double, c->size);
  for (size_t near = 0; near <= 1; near++) {
    for (size_t i = 0; i < c->size; i++)
      before[i] = c->state[i] =
          c->point[i] + ((double)near * differences_first_step(c->point[i]) * sin((double)i + 1));
    if (near)
      try_primal(p, c);
    else
      run_primal(p, c);
    for (region *r = c->regions.at; r < c->regions.at + c->regions.count; r++)
      for (size_t i = 0; i < r->count; i++) r->is_output |= r->values[i] != before[r->start + i];
  }
  VEC_EACH (r, c->regions)
    for (size_t i = 0; r.is_output && i < r.count; i++) VEC_PUSH(p, c->outputs, r.start + i);
  if (!c->outputs.count)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "there is nothing to check: the function has no active output");
}

static void run_derivative(pool *p, const checker *c) {
  const bool split = ad_mode_is_split(c->spec.mode);
  restart(c);
  if (split) pool_check(p, adjit_call(c->derivative, ADJIT_RECORD, NULL, c->entry_arguments.at));
  pool_check(p, adjit_call(c->derivative, split ? ADJIT_REPLAY : ADJIT_WHOLE, NULL, c->entry_arguments.at));
}

// By columns: one for each input.
static double *jacobian_by_derivative(pool *p, const checker *c) {
  adjit_block *blocks = POOL_ARRAY(p, adjit_block, c->regions.count);
  for (size_t i = 0; i < c->regions.count; i++) {
    const region r = c->regions.at[i];
    blocks[i] = (adjit_block){.count = r.count,
                              .element_size = sizeof(double),
                              .companion = r.companion,
                              .is_input = r.parameter != ADJIT_RESULT,
                              .is_output = r.is_output};
  }
  adjit_passes passes = {
      .plan = {.direction = ad_mode_is_reverse(c->spec.mode) ? ADJIT_REVERSE : ADJIT_FORWARD,
               .width = c->spec.width},
      .blocks = blocks,
      .block_count = c->regions.count,
      .matrix = pool_alloc(p, c->input_count, c->outputs.count * sizeof(double)),
      .element_size = sizeof(double),
      .by_columns = true};
  for (pool_check(p, adjit_passes_advance(&passes)); !passes.finished;
       pool_check(p, adjit_passes_advance(&passes)))
    run_derivative(p, c);
  return passes.matrix;
}

static void run_varied(pool *p, void *context, double x, double *outputs) {
  const checker *c = context;
  restart(c);
  c->state[c->varied] = x;
  const bool defined = try_primal(p, c);
  for (size_t i = 0; i < c->outputs.count; i++) outputs[i] = defined ? c->state[c->outputs.at[i]] : NAN;
}

static void locate(const checker *c, size_t position, size_t *parameter, size_t *index) {
  VEC_EACH (r, c->regions)
    if (position - r.start < r.count) {
      *parameter = r.parameter;
      *index = position - r.start;
    }
}

static void compare(pool *p, checker *c) {
  const size_t rows = c->outputs.count;
  const double *jacobian = jacobian_by_derivative(p, c);
  double *centre = POOL_ARRAY(p, double, rows);
  run_varied(p, c, c->point[c->varied], centre);
  differencer *d = differencer_create(p, (sampled_function){run_varied, c, rows, centre, c->epsilon});
  difference *column = POOL_ARRAY(p, difference, rows);
  adjit_discrepancy worst = {.error = -1};
  double widest = 0; // the worst's error, if its difference were exact
  for (size_t input = 0; input < c->input_count; input++) {
    c->varied = input;
    differences_at(d, c->point[input], jacobian + (input * rows), column);
    for (size_t i = 0; i < rows; i++) {
      const double derivative = jacobian[(input * rows) + i], error = difference_error(column[i], derivative);
      const double gap = difference_error((difference){column[i].slope, 0}, derivative);
      if (error < worst.error || (error == worst.error && gap <= widest)) continue;
      widest = gap;
      worst = (adjit_discrepancy){.derivative = derivative, .difference = column[i].slope, .error = error};
      locate(c, input, &worst.input, &worst.input_index);
      locate(c, c->outputs.at[i], &worst.output, &worst.output_index);
    }
  }
  *c->worst = worst;
}

// Inputs are doubles, so what depends on them gets into a float only by being narrowed.
static bool rounds_to_float(LLVMValueRef instruction) {
  LLVMTypeRef type = LLVMTypeOf(instruction);
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
  return LLVMIsAFPTruncInst(instruction) && LLVMGetTypeKind(type) == LLVMFloatTypeKind;
}

static double epsilon_of(pool *p, LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    const value_list all = value_instructions(p, f);
    VEC_EACH (instruction, all)
      if (rounds_to_float(instruction)) return FLT_EPSILON;
  }
  return DBL_EPSILON;
}

static void compile_primal(pool *p, void *context) {
  checker *c = context;
  const jit_code *code = jit_dispatcher_code(c->derivative->dispatcher);
  derivative_request r = request_of_code(p, code);
  if (r.has_active_globals) pool_fail(p, ADJIT_INVALID_ARGUMENT, "adjit_check cannot vary an active global");
  LLVMValueRef function = jit_frozen_copy(p, code->frozen, r.function);
  c->epsilon = epsilon_of(p, LLVMGetGlobalParent(function));
  parsed_specs parsed = request_parse(p, r, function);
  c->spec = *parsed.last;
  lay_out(p, c, parsed.differentiated);
  if (!c->input_count) pool_fail(p, ADJIT_INVALID_ARGUMENT, "there is nothing to check: no input is active");
  list_arguments(p, c, parsed.differentiated.parameters.count);

  if (r.specs.count > 1)
    r.specs.count--;
  else
    r.specs.at[0] = "Primal";
  compile_request(p, c->derivative->engine, code->frozen, r, &(adjit_options){0}, &c->primal);
}

static void check(pool *p, void *context) {
  checker *c = context;
  pool_deepen(p, compile_primal, c);
  pool_check(p, adjit_tape_create(&c->tape));
  find_outputs(p, c);
  compare(p, c);
}

adjit_status adjit_check(const adjit_derivative *derivative, void **arguments, const size_t *counts,
                         adjit_discrepancy *worst) {
  REQUIRE(derivative);
  REQUIRE(arguments);
  REQUIRE(worst);
  checker c = {.derivative = derivative, .given = arguments, .counts = counts, .worst = worst};
  adjit_status status = pool_run(check, &c);
  adjit_tape_destroy(c.tape);
  adjit_derivative_destroy(c.primal);
  return status;
}
