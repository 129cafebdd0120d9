// The public ABI, as released. A program that was built against any release must keep working, so lines may
// be added here, but never changed or removed.
#include "tests/support/support.h"

#include <stdio.h>

// clang-format off
#define FUNCTIONS(X) \
  X(const char *, adjit_version, (void)) \
  X(const char *, adjit_last_error, (void)) \
  X(adjit_status, adjit_take_status, (void)) \
  X(void, adjit_free, (void *)) \
  X(adjit_status, adjit_options_create, (adjit_options **)) \
  X(void, adjit_options_destroy, (adjit_options *)) \
  X(adjit_status, adjit_options_add_active_global, (adjit_options *, const char *, void *)) \
  X(adjit_status, adjit_options_set_inputs_unchanged, (adjit_options *, bool)) \
  X(adjit_status, adjit_options_set_tape_limit, (adjit_options *, size_t)) \
  X(adjit_status, adjit_options_bind_integer, (adjit_options *, size_t, int64_t)) \
  X(adjit_status, adjit_options_bind_float, (adjit_options *, size_t, double)) \
  X(adjit_status, adjit_options_set_vector_maths, (adjit_options *, bool)) \
  X(adjit_status, adjit_options_set_check_finite, (adjit_options *, bool)) \
  X(adjit_status, adjit_options_set_read_in_helper, (adjit_options *, bool)) \
  X(adjit_status, adjit_options_disable, (adjit_options *, const char *)) \
  X(adjit_status, adjit_options_set_tiered, (adjit_options *, bool)) \
  X(adjit_status, adjit_options_set_cache, (adjit_options *, const char *, size_t)) \
  X(adjit_status, adjit_engine_create, (const adjit_options *, adjit_engine **)) \
  X(void, adjit_engine_destroy, (adjit_engine *)) \
  X(adjit_status, adjit_program_create, (adjit_engine *, adjit_program **)) \
  X(adjit_status, adjit_program_copy, (adjit_program *, adjit_program **)) \
  X(void, adjit_program_destroy, (adjit_program *)) \
  X(adjit_status, adjit_program_add_file, (adjit_program *, const char *)) \
  X(adjit_status, adjit_program_add_stored_ir, (adjit_program *, const void *, size_t, const char *)) \
  X(adjit_status, adjit_program_add_ir, (adjit_program *, const void *, size_t, const char *)) \
  X(adjit_status, adjit_program_add_pointer, (adjit_program *, adjit_fn, const char **)) \
  X(adjit_status, adjit_program_add_symbol, (adjit_program *, const char *, void *)) \
  X(adjit_status, adjit_program_lookup, (adjit_program *, const char *, void **)) \
  X(adjit_status, adjit_program_add_rule, (adjit_program *, const char *, const char *, const char *, const char *)) \
  X(adjit_status, adjit_program_add_native_rule, (adjit_program *, const char *, const char *, adjit_fn, adjit_fn, void *, void (*)(void *))) \
  X(adjit_status, adjit_program_add_inactive, (adjit_program *, const char *)) \
  X(adjit_status, adjit_program_add_allocator, (adjit_program *, const char *, size_t, const char *)) \
  X(void *, adjit_rule_allocate, (size_t)) \
  X(adjit_status, adjit_program_describe, (adjit_program *, const char *, adjit_signature **)) \
  X(void, adjit_signature_destroy, (adjit_signature *)) \
  X(size_t, adjit_signature_count, (const adjit_signature *)) \
  X(const adjit_type *, adjit_signature_parameter, (const adjit_signature *, size_t)) \
  X(const adjit_type *, adjit_signature_result, (const adjit_signature *)) \
  X(bool, adjit_signature_has_effects, (const adjit_signature *)) \
  X(adjit_status, adjit_compile, (adjit_program *, const char *, const char *, const adjit_options *, adjit_derivative **)) \
  X(adjit_status, adjit_differentiate, (const adjit_derivative *, const char *, const adjit_options *, adjit_derivative **)) \
  X(void, adjit_derivative_destroy, (adjit_derivative *)) \
  X(adjit_fn, adjit_entry, (const adjit_derivative *, adjit_part)) \
  X(adjit_status, adjit_call, (const adjit_derivative *, adjit_part, void *, void **)) \
  X(adjit_status, adjit_redirect, (adjit_derivative *, adjit_derivative *)) \
  X(adjit_status, adjit_derivative_wait, (const adjit_derivative *)) \
  X(adjit_status, adjit_closure_create, (adjit_derivative *, const char *, const char *, void **, adjit_closure **)) \
  X(void, adjit_closure_destroy, (adjit_closure *)) \
  X(adjit_fn, adjit_closure_entry, (const adjit_closure *)) \
  X(adjit_status, adjit_export, (adjit_program *, const char *, const char *, const adjit_options *, const char *, adjit_format, void **, size_t *)) \
  X(adjit_status, adjit_program_lower, (adjit_program *, adjit_format, void **, size_t *)) \
  X(adjit_status, adjit_explain, (adjit_program *, const char *, const char *, const adjit_options *, adjit_remark **, size_t *)) \
  X(adjit_status, adjit_tape_create, (adjit_tape **)) \
  X(void, adjit_tape_destroy, (adjit_tape *)) \
  X(size_t, adjit_tape_size, (const adjit_tape *)) \
  X(adjit_status, adjit_array_function_create, (adjit_program *, const char *, size_t, size_t, const adjit_options *, adjit_array_function **)) \
  X(void, adjit_array_function_destroy, (adjit_array_function *)) \
  X(adjit_status, adjit_jacobian, (adjit_array_function *, void **, size_t, size_t, double *)) \
  X(adjit_status, adjit_gradient, (adjit_array_function *, void **, size_t, double *, double *)) \
  X(adjit_status, adjit_hessian_vector, (adjit_array_function *, void **, size_t, const double *, double *)) \
  X(adjit_status, adjit_hessian, (adjit_array_function *, void **, size_t, double *)) \
  X(adjit_status, adjit_jacobian_pattern, (adjit_array_function *, void **, size_t, size_t, size_t **, size_t **)) \
  X(adjit_status, adjit_hessian_pattern, (adjit_array_function *, void **, size_t, size_t **, size_t **)) \
  X(adjit_status, adjit_sparse_jacobian_create, (adjit_array_function *, size_t, size_t, const size_t *, const size_t *, adjit_sparse **)) \
  X(adjit_status, adjit_sparse_hessian_create, (adjit_array_function *, size_t, const size_t *, const size_t *, adjit_sparse **)) \
  X(void, adjit_sparse_destroy, (adjit_sparse *)) \
  X(size_t, adjit_sparse_colours, (const adjit_sparse *)) \
  X(adjit_status, adjit_sparse_evaluate, (adjit_sparse *, void **, double *)) \
  X(adjit_status, adjit_check, (const adjit_derivative *, void **, const size_t *, adjit_discrepancy *)) \
  X(size_t, adjit_device_count, (void)) \
  X(const char *, adjit_device_name, (size_t)) \
  X(adjit_status, adjit_device_open, (const char *, adjit_device **)) \
  X(void, adjit_device_destroy, (adjit_device *)) \
  X(const char *, adjit_device_target, (const adjit_device *)) \
  X(const char *, adjit_device_model, (const adjit_device *)) \
  X(adjit_status, adjit_device_allocate, (adjit_device *, size_t, void **)) \
  X(adjit_status, adjit_device_free, (adjit_device *, void *)) \
  X(adjit_status, adjit_device_wait, (adjit_device *)) \
  X(adjit_status, adjit_device_wait_for_stream, (adjit_device *, void *)) \
  X(adjit_status, adjit_stream_create, (adjit_device *, adjit_stream **)) \
  X(void, adjit_stream_destroy, (adjit_stream *)) \
  X(adjit_status, adjit_stream_copy, (adjit_stream *, void *, const void *, size_t)) \
  X(adjit_status, adjit_stream_wait, (adjit_stream *)) \
  X(adjit_status, adjit_map_compile, (adjit_program *, const char *, const char *, const char *, const size_t *, size_t, const adjit_options *, adjit_map **)) \
  X(void, adjit_map_destroy, (adjit_map *)) \
  X(adjit_status, adjit_map_launch, (adjit_map *, adjit_stream *, adjit_part, size_t, const adjit_array *, const adjit_array *, adjit_map_tape *)) \
  X(adjit_status, adjit_map_redirect, (adjit_map *, adjit_map *)) \
  X(adjit_status, adjit_map_show, (adjit_map *, adjit_map_view, void **, size_t *)) \
  X(adjit_status, adjit_map_tape_create, (adjit_map_tape **)) \
  X(void, adjit_map_tape_destroy, (adjit_map_tape *)) \
  X(adjit_status, adjit_program_load_runtimes, (adjit_program *, const void *, size_t)) \
  X(adjit_status, adjit_default_roles, (const adjit_operand *, size_t, unsigned *)) \
  X(adjit_status, adjit_plan_jacobian, (size_t, size_t, bool, adjit_plan *)) \
  X(adjit_status, adjit_passes_advance, (adjit_passes *)) \
  X(adjit_status, adjit_jacobian_entries, (adjit_array_function *, void **, size_t, size_t, size_t **, size_t **, double **)) \
  X(adjit_status, adjit_hessian_entries, (adjit_array_function *, void **, size_t, size_t **, size_t **, double **)) \
  X(double, adjit_root, (double, adjit_scalar_function *, void *, double)) \
  X(double, adjit_extremum, (double, adjit_scalar_function *, void *, double)) \
  X(void, adjit_solve, (size_t, double *, adjit_solver *, adjit_vector_function *, void *, double)) \
  X(void, adjit_fixed_point, (size_t, double *, adjit_solver *, adjit_vector_function *, void *, double)) \
  X(void, adjit_solve_with, (size_t, double *, adjit_solver *, adjit_vector_function *, void *, double, size_t, adjit_vector_function *, adjit_substitution *)) \
  X(adjit_status, adjit_shadows_create, (adjit_program *, const char *, const char *, void **, const adjit_extent *, size_t, adjit_shadows **)) \
  X(void, adjit_shadows_destroy, (adjit_shadows *)) \
  X(void *, adjit_shadow_of, (const adjit_shadows *, const void *)) \
  X(void, adjit_shadows_clear, (adjit_shadows *)) \
  X(double, adjit_stop_gradient, (double)) \
  X(float, adjit_stop_gradientf, (float)) \
  X(long double, adjit_stop_gradientl, (long double))
// clang-format on

#define HAS_TYPE(result, name, parameters)                                                                   \
  _Static_assert(_Generic(&name, result(*) parameters: 1, default: 0), #name);
FUNCTIONS(HAS_TYPE)

_Static_assert(ADJIT_OK == 0 && ADJIT_INVALID_ARGUMENT == 1 && ADJIT_INVALID_IR == 2 &&
                   ADJIT_NOT_FOUND == 3 && ADJIT_NOT_DIFFERENTIABLE == 4 && ADJIT_FROZEN == 5 &&
                   ADJIT_OUT_OF_MEMORY == 6 && ADJIT_LIMIT == 7 && ADJIT_NO_DEVICE == 8 &&
                   ADJIT_INTERNAL_ERROR == 9 && ADJIT_DEVICE_ERROR == 10 && ADJIT_NOT_FINITE == 11 &&
                   ADJIT_EXCEPTION == 12,
               "the values of an enum");
_Static_assert(ADJIT_WHOLE == 0 && ADJIT_RECORD == 1 && ADJIT_REPLAY == 2, "the values of an enum");
_Static_assert(ADJIT_KIND_VOID == 0 && ADJIT_KIND_INTEGER == 1 && ADJIT_KIND_FLOAT == 2 &&
                   ADJIT_KIND_DOUBLE == 3 && ADJIT_KIND_LONG_DOUBLE == 4 && ADJIT_KIND_POINTER == 5 &&
                   ADJIT_KIND_OTHER == 6,
               "the values of an enum");
_Static_assert(ADJIT_FORMAT_IR == 0 && ADJIT_FORMAT_OBJECT == 1 && ADJIT_FORMAT_HEADER == 2,
               "the values of an enum");
_Static_assert(ADJIT_TOPIC_ACTIVE == 0 && ADJIT_TOPIC_CONSTANT == 1 && ADJIT_TOPIC_LOOP == 2 &&
                   ADJIT_TOPIC_TAPE == 3 && ADJIT_TOPIC_RECOMPUTED == 4 && ADJIT_TOPIC_TIE == 5 &&
                   ADJIT_TOPIC_SHORTCUT == 6,
               "the values of an enum");
_Static_assert(ADJIT_MAP_CODE == 0 && ADJIT_MAP_REPORT == 1 && ADJIT_MAP_DISASSEMBLY == 2,
               "the values of an enum");
_Static_assert(ADJIT_ROLE_OUTPUT == 1 && ADJIT_ROLE_INPUT == 2 && ADJIT_ROLE_FIRST_INPUT == 4,
               "the values of an enum");
_Static_assert(ADJIT_ANY_DIRECTION == 0 && ADJIT_FORWARD == 1 && ADJIT_REVERSE == 2, "the values of an enum");
_Static_assert(ADJIT_RESULT == SIZE_MAX, "ADJIT_RESULT");

#define AT(type, member, offset) _Static_assert(offsetof(type, member) == (offset), #type "." #member);
AT(adjit_type, kind, 0)
AT(adjit_type, text, 8)
AT(adjit_type, size, 16)
AT(adjit_type, holds, 24)
AT(adjit_type, read, 28)
AT(adjit_type, written, 29)
AT(adjit_type, integer_size, 32)
AT(adjit_type, name, 40)
AT(adjit_type, written_first, 30)
AT(adjit_type, compared, 31)
AT(adjit_remark, file, 0)
AT(adjit_remark, line, 8)
AT(adjit_remark, topic, 12)
AT(adjit_remark, bytes, 16)
AT(adjit_remark, text, 24)
AT(adjit_remark, count, 32)
AT(adjit_discrepancy, output, 0)
AT(adjit_discrepancy, output_index, 8)
AT(adjit_discrepancy, input, 16)
AT(adjit_discrepancy, input_index, 24)
AT(adjit_discrepancy, derivative, 32)
AT(adjit_discrepancy, difference, 40)
AT(adjit_discrepancy, error, 48)
AT(adjit_array, data, 0)
AT(adjit_array, stride, 8)
AT(adjit_array, bytes, 16)
AT(adjit_array, on_device, 24)
AT(adjit_operand, floating, 0)
AT(adjit_operand, is_array, 1)
AT(adjit_operand, read, 2)
AT(adjit_operand, written, 3)
AT(adjit_operand, written_first, 4)
AT(adjit_plan, direction, 0)
AT(adjit_plan, width, 8)
AT(adjit_plan, split, 16)
AT(adjit_block, count, 0)
AT(adjit_block, element_size, 8)
AT(adjit_block, companion, 16)
AT(adjit_block, values, 24)
AT(adjit_block, initial, 32)
AT(adjit_block, is_input, 40)
AT(adjit_block, is_output, 41)
AT(adjit_passes, plan, 0)
AT(adjit_passes, blocks, 24)
AT(adjit_passes, block_count, 32)
AT(adjit_passes, matrix, 40)
AT(adjit_passes, element_size, 48)
AT(adjit_passes, by_columns, 56)
AT(adjit_passes, begun, 64)
AT(adjit_passes, finished, 72)
AT(adjit_extent, start, 0)
AT(adjit_extent, bytes, 8)
AT(adjit_extent, is_constant, 16)
// These are used in arrays, or are the caller's to allocate.
_Static_assert(sizeof(adjit_remark) == 40 && sizeof(adjit_discrepancy) == 56 && sizeof(adjit_array) == 32,
               "sizes");
_Static_assert(sizeof(adjit_operand) == 5 && sizeof(adjit_plan) == 24 && sizeof(adjit_block) == 48 &&
                   sizeof(adjit_passes) == 80,
               "sizes");

#define AS_ROW(result, name, parameters) {#name, #result, (adjit_fn)name},
static const struct {
  const char *name, *result;
  adjit_fn address;
} functions[] = {FUNCTIONS(AS_ROW)};

TEST(the_library_exports_exactly_these_functions) {
  const char *library = ADJIT_BUILD_DIR "/libadjit.so";
  const outcome symbols = run((const char *[]){"nm", "-Dj", "--defined-only", library, NULL}, "");
  size_t count = 0;
  for (const char *c = symbols.output; *c; c++) count += *c == '\n';
  assert_int_equal(count, COUNT(functions));
  for (size_t i = 0; i < COUNT(functions); i++) {
    char line[128];
    (void)snprintf(line, sizeof line, "%s\n", functions[i].name);
    assert_contains(symbols.output, line);
  }
}

// Any parameter is a word, or else in a register that may hold anything.
TEST(every_function_takes_null_for_all_its_arguments) {
  typedef adjit_status any(long, long, long, long, long, long, long, long, long, long);
  for (size_t i = 0; i < COUNT(functions); i++) {
    if (strcmp(functions[i].result, "long double") == 0) continue;
    const adjit_status status = ((any *)functions[i].address)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    if (strcmp(functions[i].result, "adjit_status") == 0 &&
        functions[i].address != (adjit_fn)adjit_take_status)
      assert_fails(status, ADJIT_INVALID_ARGUMENT, "NULL");
  }
}

TEST(an_entry_takes_one_packed_companion_after_each_active_parameter_and_then_its_tape) {
  adjit_program *program =
      program_of("double f(int n, const double *x, float s) { return x[n] * x[0] * s; }");
  const adjit_derivative *d = compile(program, "f", "ReverseSplit, 2, Const, Duplicated, Active, Active");
  const double x[] = {2, 3}, seeds[] = {1, 10};
  double dx[2][2] = {{0}};
  float ds[2] = {0};
  adjit_tape *tape = new_tape();
#define PARAMETERS int, const double *, void *, float, float *, const double *, adjit_tape *
  assert_close(ENTRY(d, ADJIT_RECORD, double, PARAMETERS)(1, x, dx, 5, ds, seeds, tape), 30);
  ENTRY(d, ADJIT_REPLAY, void, PARAMETERS)(1, x, dx, 5, ds, seeds, tape);
  assert_memory_equal(dx, ((double[]){15, 150, 10, 100}), sizeof dx);
  assert_memory_equal(ds, ((float[]){6, 60}), sizeof ds);
}
