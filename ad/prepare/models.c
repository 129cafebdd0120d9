// Sends the direct calls of external functions to their models, and links in just those. The model of `f` is
// `model.f`, and it reaches the function itself as `real.f`. An address that is taken stays the function's.
// The models of flang's runtime are `model.fortran.f` or `model.fortran19.f`, and are called in a way of
// their own.
#include "ad/models/models.h"
#include "ad/prepare/fortran.h"
#include "ad/prepare/prepare.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/text.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

static const char model_prefix[] = "model.", real_prefix[] = "real.", fortran_prefix[] = "fortran.";
static const char on_demand_prefix[] = "on_demand.", on_demand_flag[] = "adjit.on_demand_models";

static const char within_try[] = "adjit-within-try"; // marks a call that an on-demand model must leave alone
static const char string_class[] = "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";

static bool is_string_member(LLVMValueRef function) {
  const char *name = value_name(function);
  return (text_skip(&name, "_ZNK") || text_skip(&name, "_ZN")) && text_starts_with(name, string_class);
}

static value_list replaceable_calls(preparer *p, LLVMValueRef function) {
  value_list replaceable = {0};
  PREP_EACH (call, prep_calls_of(p, function))
    if (!prep_is_real(call) && !attribute_text(call, within_try)) VEC_PUSH(p->pool, replaceable, call);
  return replaceable;
}

static value_list candidates(preparer *p, const model_library *library, const char *family) {
  value_list found = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f)) {
    if (!LLVMIsDeclaration(f) || LLVMGetIntrinsicID(f)) continue;
    if (strstr(library->functions, pool_format(p->pool, ";%s%s;", family, value_name(f))) &&
        replaceable_calls(p, f).count)
      VEC_PUSH(p->pool, found, f);
  }
  return found;
}

// Reads no bodies. The linker takes those of `linkonce` functions only if they are declared.
static LLVMModuleRef *open_library(preparer *p, const model_library *library) {
  LLVMModuleRef *module = module_holder(p->pool);
  LLVMMemoryBufferRef bytes =
      LLVMCreateMemoryBufferWithMemoryRange((const char *)library->bitcode, library->size, "models", false);
  if (LLVMGetBitcodeModuleInContext2(p->context, bytes, module))
    pool_fail(p->pool, ADJIT_INVALID_IR, "the built-in models can't be read");
  LLVMSetTarget(*module, LLVMGetTarget(p->module));
  LLVMSetModuleDataLayout(*module, p->layout);
  for (LLVMValueRef f = LLVMGetFirstFunction(*module); f; f = LLVMGetNextFunction(f))
    if (text_starts_with(value_name(f), model_prefix)) LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
  return module;
}

static bool redirect(preparer *p, LLVMValueRef function, LLVMModuleRef library, const char *family) {
  const char *name = pool_format(p->pool, "%s%s%s", model_prefix, family, value_name(function));
  LLVMValueRef model = LLVMGetNamedFunction(library, name);
  if (!model) return false;
  LLVMTypeRef type = LLVMGlobalGetValueType(model);
  const bool fortran = text_starts_with(family, "fortran");
  if (fortran ? !fortran_model_fits(model, function) : type != LLVMGlobalGetValueType(function)) return false;
  model = LLVMGetNamedFunction(p->module, name);
  if (!model) model = LLVMAddFunction(p->module, name, type);
  PREP_EACH (call, replaceable_calls(p, function)) {
    if (fortran)
      fortran_call_model(p, call, model);
    else
      prep_set_callee(call, model);
  }
  return true;
}

static void bind_real(preparer *p, LLVMValueRef alias) {
  PREP_EACH (call, prep_calls_of(p, alias)) prep_mark_real(call);
  const char *name = pool_format(p->pool, "%s", value_name(alias) + strlen(real_prefix));
  LLVMValueRef function = LLVMGetNamedFunction(p->module, name);
  if (function)
    LLVMReplaceAllUsesWith(alias, function);
  else
    LLVMSetValueName2(alias, name, strlen(name));
}

static bool link_library(preparer *p, const model_library *library, const char *family) {
  value_list functions = candidates(p, library, family);
  if (!functions.count) return false;
  LLVMModuleRef *holder = open_library(p, library), module = *holder;
  bool needed = false;
  VEC_EACH (function, functions) needed |= redirect(p, function, module, family);
  if (!needed) return false;
  *holder = NULL; // the linker's now
  if (LLVMLinkModules2(p->module, module))
    pool_fail(p->pool, ADJIT_INVALID_IR, "the built-in models can't be linked");
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMGetLinkage(f) == LLVMLinkOnceODRLinkage) LLVMSetLinkage(f, LLVMInternalLinkage);
    if (LLVMIsDeclaration(f) && text_starts_with(value_name(f), real_prefix)) bind_real(p, f);
  }
  return true;
}

static bool link_family(preparer *p, const char *family) {
  bool changed = false;
  for (size_t i = 0; i < model_library_count; i++) changed |= link_library(p, &model_libraries[i], family);
  return changed;
}

void ad_ask_for_on_demand_models(LLVMModuleRef module) {
  LLVMGetOrInsertNamedMetadata(module, on_demand_flag, strlen(on_demand_flag));
}

bool prep_link_string_models(preparer *p, value_list calls) {
  bool needed = false, changed = false;
  VEC_EACH (call, calls) {
    LLVMValueRef callee = prep_callee(call);
    needed |= callee && is_string_member(callee);
    if (prep_calls_prefixed(call, "_ZNSi")) attribute_set_text(call, within_try, "");
  }
  for (size_t i = 0; needed && i < model_library_count; i++)
    if (strstr(model_libraries[i].functions, string_class))
      changed |= link_library(p, &model_libraries[i], on_demand_prefix);
  return changed;
}

bool prep_link_models(preparer *p) {
  const bool on_demand = LLVMGetNamedMetadata(p->module, on_demand_flag, strlen(on_demand_flag)) &&
                         link_family(p, on_demand_prefix);
  return link_family(p, "") || on_demand;
}

bool fortran_link_models(preparer *p) {
  const bool changed = fortran_is_19(p) && link_family(p, "fortran19.");
  return link_family(p, fortran_prefix) || changed;
}
