// Replaces flang's runtime with its models. The runtime reads a derived type's table as it goes, which would
// leave the analysis of memory nothing to tell one type from another by. So each operation on each type
// becomes a function of its own, and a type that is known only at run time becomes a choice between those.
#include "ad/prepare/fortran.h"

#include "ad/models/fortran_facts.h"
#include "base/text.h"

#include <adjit.h>
#include <string.h>

// The parameters of `fortran.each`.
enum { OPERATION, TYPE, DECLARED, TO, FROM, COUNT, PARAMETERS };
// Members of a type's table, and of a component's.
enum {
  COMPONENTS = 6,
  PROCEDURES = 7,
  SPECIALS = 9,
  HAS_PARENT = 10,
  GENRE = 1,
  COMPONENT_TYPE = 8,
  DIMENSIONS = 7
};

static const char marker_name[] = "fortran.each";

static LLVMValueRef member(LLVMValueRef constant, unsigned index) {
  return constant ? LLVMGetAggregateElement(constant, index) : NULL;
}

uint64_t fortran_number_in(LLVMValueRef constant, unsigned index) {
  LLVMValueRef number = member(constant, index);
  return LLVMIsAConstantInt(number) ? LLVMConstIntGetZExtValue(number) : 0;
}

static bool is_table(LLVMValueRef value) {
  LLVMTypeRef type = LLVMIsAGlobalVariable(value) ? LLVMGlobalGetValueType(value) : NULL;
  const char *name = type && LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMGetStructName(type) : NULL;
  return name && text_starts_with(name, "_QM__fortran_type_infoTderivedtype") && LLVMGetInitializer(value) &&
         LLVMCountStructElementTypes(type) > HAS_PARENT;
}

static uint64_t count_of(LLVMValueRef table, unsigned list) {
  return fortran_number_in(member(member(member(LLVMGetInitializer(table), list), DIMENSIONS), 0), 1);
}

// The parent is the first component.
static LLVMValueRef parent_of(LLVMValueRef table) {
  LLVMValueRef contents = LLVMGetInitializer(table);
  LLVMValueRef components = LLVMIsAGlobalVariable(member(member(contents, COMPONENTS), 0));
  if (LLVMIsNull(member(contents, HAS_PARENT)) || !components) return NULL;
  return member(member(member(LLVMGetInitializer(components), 0), COMPONENT_TYPE), 0);
}

static bool may_extend(LLVMValueRef table, LLVMValueRef declared) {
  while (is_table(table) && table != declared) table = parent_of(table);
  return table || !is_table(declared);
}

bool fortran_is_extended(preparer *p, LLVMValueRef declared) {
  for (LLVMValueRef table = LLVMGetFirstGlobal(p->module); table; table = LLVMGetNextGlobal(table))
    if (is_table(table) && table != declared && may_extend(table, declared)) return true;
  return false;
}

// A type may hold itself, and flang 19's tables don't sum this up.
static bool has_assigned_component(preparer *p, LLVMValueRef outermost) {
  enum { POINTS = 2, ASSIGNMENTS = 1 << 1 | 1 << 2 }; // scalar and elemental
  map seen = {0};
  value_list tables = {0};
  VEC_PUSH(p->pool, tables, outermost);
  VEC_EACH (table, tables) {
    LLVMValueRef list = LLVMIsAGlobalVariable(member(member(LLVMGetInitializer(table), COMPONENTS), 0));
    for (unsigned i = 0; list && i < count_of(table, COMPONENTS); i++) {
      LLVMValueRef component = member(LLVMGetInitializer(list), i),
                   inner = member(member(component, COMPONENT_TYPE), 0);
      if (fortran_number_in(component, GENRE) == POINTS || !is_table(inner)) continue;
      if (fortran_number_in(LLVMGetInitializer(inner), SPECIALS) & ASSIGNMENTS) return true;
      if (prep_is_new(p, &seen, inner)) VEC_PUSH(p->pool, tables, inner);
    }
  }
  return false;
}

static void call_step(preparer *p, const char *name, LLVMValueRef *arguments, unsigned count) {
  prep_call_named(p, pool_format(p->pool, "fortran.%s", name), LLVMVoidTypeInContext(p->context), arguments,
                  count);
}

// Components come in reverse, so that the parent is finalised last.
static void call_steps(preparer *p, LLVMValueRef operation, LLVMValueRef table, LLVMValueRef to,
                       LLVMValueRef from) {
  call_step(p, "whole", (LLVMValueRef[]){operation, table, to}, 3);
  for (uint64_t i = count_of(table, COMPONENTS); i-- > 0;)
    call_step(p, "component", (LLVMValueRef[]){operation, table, to, from, LLVMConstInt(p->i64, i, false)},
              5);
  for (uint64_t i = 0; i < count_of(table, PROCEDURES); i++)
    call_step(p, "procedure", (LLVMValueRef[]){operation, table, to, from, LLVMConstInt(p->i64, i, false)},
              5);
}

static LLVMValueRef function_for(preparer *p, LLVMValueRef operation, LLVMValueRef table) {
  const char *name = pool_format(p->pool, "%s.%llu", value_name(table), LLVMConstIntGetZExtValue(operation));
  LLVMValueRef function = LLVMGetNamedFunction(p->module, name);
  if (function) return function;
  LLVMTypeRef pointers[] = {p->pointer, p->pointer};
  function =
      prep_start_function(p, name, LLVMFunctionType(LLVMVoidTypeInContext(p->context), pointers, 2, false));
  if (LLVMConstIntGetZExtValue(operation) != CHECK_ASSIGNMENT)
    call_steps(p, operation, table, LLVMGetParam(function, 0), LLVMGetParam(function, 1));
  else if (has_assigned_component(p, table))
    call_step(p, "defined_assignment", NULL, 0);
  LLVMBuildRetVoid(p->builder);
  return function;
}

static void apply_to_type(preparer *p, LLVMValueRef call, LLVMValueRef table, LLVMBasicBlockRef block) {
  LLVMValueRef operation = LLVMGetOperand(call, OPERATION), count = LLVMGetOperand(call, COUNT);
  LLVMValueRef arguments[] = {operation, table, LLVMGetOperand(call, TO), LLVMGetOperand(call, FROM), count};
  LLVMValueRef function = count == LLVMConstInt(p->i64, 1, false) ? function_for(p, operation, table) : NULL;
  prep_before(p, call);
  if (block) LLVMPositionBuilderAtEnd(p->builder, block);
  if (function)
    prep_call(p, function, arguments + 2, 2);
  else
    call_step(p, "elements", arguments, COUNT_OF(arguments));
}

static void choose_type(preparer *p, LLVMValueRef call) {
  LLVMBuilderRef b = p->builder;
  LLVMBasicBlockRef after = LLVMGetInstructionParent(call);
  value_split_before(p->pool, p->builder, call);
  for (LLVMValueRef table = LLVMGetFirstGlobal(p->module); table; table = LLVMGetNextGlobal(table)) {
    if (!is_table(table) || !may_extend(table, LLVMGetOperand(call, DECLARED))) continue;
    LLVMBasicBlockRef matched = LLVMInsertBasicBlockInContext(p->context, after, ""),
                      next = LLVMInsertBasicBlockInContext(p->context, after, "");
    LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntEQ, LLVMGetOperand(call, TYPE), table, ""), matched, next);
    apply_to_type(p, call, table, matched);
    LLVMBuildBr(b, after);
    LLVMPositionBuilderAtEnd(b, next);
  }
  call_step(p, "unknown_type", &(LLVMValueRef){LLVMConstInt(p->i32, ADJIT_NOT_DIFFERENTIABLE, false)}, 1);
  LLVMBuildUnreachable(b);
}

// An operation varies only with the rank, which says whether a variable is finalised as an array.
static void choose_operation(preparer *p, LLVMValueRef call) {
  LLVMValueRef operation = LLVMGetOperand(call, OPERATION);
  LLVMBasicBlockRef after = LLVMGetInstructionParent(call);
  value_split_before(p->pool, p->builder, call);
  LLVMBasicBlockRef sides[] = {LLVMInsertBasicBlockInContext(p->context, after, ""),
                               LLVMInsertBasicBlockInContext(p->context, after, "")};
  LLVMValueRef choices[] = {LLVMConstInt(p->i32, FINALISE, false),
                            LLVMConstInt(p->i32, FINALISE_ELEMENTS, false)};
  LLVMBuildCondBr(p->builder, LLVMBuildICmp(p->builder, LLVMIntEQ, operation, choices[0], ""), sides[0],
                  sides[1]);
  for (size_t i = 0; i < COUNT_OF(sides); i++) {
    LLVMPositionBuilderAtEnd(p->builder, sides[i]);
    LLVMSetOperand(prep_call_like(p, call, LLVMGetCalledValue(call)), OPERATION, choices[i]);
    LLVMBuildBr(p->builder, after);
  }
}

// With `patient`, leaves the types that simplifying may yet reveal.
static bool expand(preparer *p, bool patient) {
  bool changed = false;
  PREP_EACH (call, prep_calls_of(p, LLVMGetNamedFunction(p->module, marker_name))) {
    LLVMValueRef type = LLVMGetOperand(call, TYPE);
    if (patient && !is_table(type)) continue;
    if (!LLVMIsAConstantInt(LLVMGetOperand(call, OPERATION)))
      choose_operation(p, call);
    else if (is_table(type))
      apply_to_type(p, call, type, NULL);
    else
      choose_type(p, call);
    prep_replace(call, NULL);
    changed = true;
  }
  return changed;
}

static void inline_models(preparer *p) {
  prep_run(p, NULL, "cgscc(inline<only-mandatory>,function(sroa,early-cse,simplifycfg))");
}

bool prep_lower_fortran(preparer *p) {
  const bool linked = fortran_link_models(p);
  if (linked) inline_models(p);
  bool changed = linked;
  for (; expand(p, linked); changed = true) {
    prep_link_models(p);
    inline_models(p);
  }
  return changed;
}
