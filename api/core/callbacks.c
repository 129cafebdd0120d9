// A callback that a derivative meets is added to a copy of its frozen program, where the same rules apply.
#include "jit/code/callbacks.h"

#include "api/core/differentiate.h"
#include "api/core/pointers.h"
#include "api/spec/spec.h"

#include <string.h>

static void destroy_program(void *program) { adjit_program_destroy(program); }

static adjit_program *copy_of(pool *p, const jit_extras *extras) {
  adjit_engine *engine = NULL;
  adjit_program *copy = NULL;
  pool_check(p, adjit_engine_create(NULL, &engine));
  const adjit_status status = adjit_program_create(engine, &copy);
  adjit_engine_destroy(engine);
  pool_check(p, status);
  pool_defer(p, destroy_program, copy);
  program_thaw(p, copy, extras);
  return copy;
}

// The copy's variables aren't those that the caller sees, and its constructors never run.
static void refuse_own_variables(pool *p, const jit_frozen_program *frozen, LLVMModuleRef module) {
  for (LLVMValueRef v = LLVMGetFirstGlobal(module); v; v = LLVMGetNextGlobal(v))
    if (LLVMGetFirstUse(v) && !LLVMIsGlobalConstant(v) &&
        jit_frozen_sharing(frozen, value_name(v)) != JIT_UNSHARED)
      pool_fail(p, ADJIT_NOT_DIFFERENTIABLE,
                "it reaches the variable '%s', which the program's IR defines; "
                "give it to adjit_program_add_pointer before the first compilation",
                value_name(v));
}

// The caller wipes the pointers of the first order from the tape's shadows, once, before its replay.
static void refuse_inner_wipes(pool *p, LLVMModuleRef module) {
  enum { LEVEL_ARGUMENT = 2 };
  bool own_wipes = LLVMGetNamedFunction(module, "adjit_rt_wipe_pointers") != NULL;
  LLVMValueRef note = LLVMGetNamedFunction(module, "adjit_rt_note_pointers");
  value_list calls = note ? value_users(p, note) : (value_list){0};
  VEC_EACH (call, calls) own_wipes |= !LLVMIsNull(LLVMGetOperand(call, LEVEL_ARGUMENT));
  if (own_wipes)
    pool_fail(p, ADJIT_NOT_DIFFERENTIABLE,
              "it is a derivative itself, and its memory mixes pointers with active numbers; pass a plain "
              "function");
}

static const char *spec_for(pool *p, const jit_callback_request *request, prototype function) {
  const char *type = value_type_text(p, prototype_type(p, function));
  if (strcmp(type, request->type) != 0)
    pool_fail(p, ADJIT_NOT_DIFFERENTIABLE, "it is %s, but is called as %s", prototype_text(p, function),
              request->type);
  const size_t count = function.parameters.count;
  ad_activity *activities = POOL_ARRAY(p, ad_activity, count + 1);
  for (size_t i = 0; i <= count; i++) activities[i] = request->active >> i & 1 ? AD_ACTIVE : AD_CONST;
  const ad_mode mode = request->mode == AD_REVERSE ? AD_REVERSE_SPLIT : (ad_mode)request->mode;
  return spec_text(p, &(ad_spec){mode, (unsigned)request->width, activities, activities[count]}, function);
}

jit_code *callback_differentiate(pool *p, const jit_extras *extras, const jit_callback_request *request) {
  static atomic_ulong serial;
  adjit_program *copy = copy_of(p, extras);
  derivative_request r = {.function = pointers_add(p, copy, request->function)};
  jit_frozen_program *frozen = copy->frozen =
      jit_frozen_create(p, copy->module, &copy->symbols, copy->extras);
  LLVMValueRef function = jit_frozen_copy(p, frozen, r.function);
  refuse_own_variables(p, frozen, LLVMGetGlobalParent(function));
  VEC_PUSH(p, r.specs, spec_for(p, request, prototype_of(p, function, r.function)));
  pointers_expand(p, &frozen, &r);
  r.meets_callbacks = r.is_callback = true;

  jit_code *code = jit_code_create(p, frozen);
  const char *stem = pool_format(p, "adjit.callback.%lu.%s", serial++, r.function);
  const differentiated_module d =
      differentiate_request(p, frozen, r, &(adjit_options){0}, stem, (uintptr_t)code);
  refuse_inner_wipes(p, d.module);
  jit_code_load(p, code, d.module, (jit_symbols){0}, d.entries);
  return code;
}
