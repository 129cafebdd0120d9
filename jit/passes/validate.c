// LLVM's verifier accepts IR that only another target can compile, and the code generator aborts on it.
#include "base/text.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"

typedef struct {
  pool *pool;
  map sound_types;
  LLVMValueRef global, instruction; // where we are
} validator;

static _Noreturn void refuse(const validator *s, const char *what) {
  const char *line = value_place(s->pool, s->instruction);
  const char *place = line ? pool_format(s->pool, " (%s)", line) : "";
  pool_fail(s->pool, ADJIT_INVALID_IR, "'%s'%s %s; compile the source for this machine, without it",
            value_name(s->global), place, what);
}

static void validate_type(validator *s, LLVMTypeRef type) {
  if (map_get(&s->sound_types, type)) return;
  LLVMTypeKind kind = LLVMGetTypeKind(type);
  if (kind == LLVMScalableVectorTypeKind || kind == LLVMTargetExtTypeKind || kind == LLVMPPC_FP128TypeKind)
    refuse(s, pool_format(s->pool, "uses the type %s, which belongs to another target",
                          jit_type_text(s->pool, type)));
  unsigned count = LLVMGetNumContainedTypes(type);
  LLVMTypeRef *parts = POOL_ARRAY(s->pool, LLVMTypeRef, count);
  LLVMGetSubtypes(type, parts);
  map_put(s->pool, &s->sound_types, type, type);
  for (unsigned i = 0; i < count; i++) validate_type(s, parts[i]);
}

static void validate_convention(const validator *s, unsigned convention) {
  if (!jit_host_has_convention(convention))
    refuse(s,
           pool_format(s->pool, "uses calling convention %u, which belongs to another target", convention));
}

// Intrinsics that are named after no target, but that no instruction here implements.
static const struct {
  const char *prefix, *need;
} unselectable[] = {
    {"llvm.vscale.", "scalable vectors"},         {"llvm.set.loop.", "hardware loops"},
    {"llvm.start.loop.", "hardware loops"},       {"llvm.test.set.loop.", "hardware loops"},
    {"llvm.test.start.loop.", "hardware loops"},  {"llvm.loop.decrement", "hardware loops"},
    {"llvm.hwasan.", "tagged pointers"},          {"llvm.instrprof.", "its compiler's own passes"},
    {"llvm.matrix.", "its compiler's own passes"}};

static void validate_call(const validator *s, LLVMValueRef call) {
  validate_convention(s, LLVMGetInstructionCallConv(call));
  const char *name = value_name(LLVMGetCalledValue(call));
  if (!LLVMIsAFunction(LLVMGetCalledValue(call)) || !text_starts_with(name, "llvm.")) return;
  const char *need = jit_host_lacks(s->pool, name, s->global);
  for (size_t i = 0; i < COUNT_OF(unselectable); i++)
    if (text_starts_with(name, unselectable[i].prefix)) need = unselectable[i].need;
  if (!need && !LLVMGetIntrinsicID(LLVMGetCalledValue(call))) need = "another build of LLVM";
  if (need) refuse(s, pool_format(s->pool, "calls %s, which needs %s", name, need));
}

static void validate_instruction(validator *s, LLVMValueRef instruction) {
  s->instruction = instruction;
  validate_type(s, LLVMTypeOf(instruction));
  if (LLVMIsAAllocaInst(instruction)) validate_type(s, LLVMGetAllocatedType(instruction));
  if (LLVMIsAGetElementPtrInst(instruction)) validate_type(s, LLVMGetGEPSourceElementType(instruction));
  if (LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction)) validate_call(s, instruction);
  if (LLVMIsAFuncletPadInst(instruction) || LLVMIsACatchSwitchInst(instruction))
    refuse(s, "uses Windows exception handling");
  for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
    validate_type(s, LLVMTypeOf(LLVMGetOperand(instruction, (unsigned)i)));
}

static void validate_function(validator *s, LLVMValueRef function) {
  validate_convention(s, LLVMGetFunctionCallConv(function));
  if (LLVMGetGC(function)) refuse(s, "needs a garbage collector");
  value_list all = value_instructions(s->pool, function);
  VEC_EACH (instruction, all) validate_instruction(s, instruction);
}

void jit_validate_for_target(pool *p, LLVMModuleRef module) {
  validator s = {.pool = p, .global = LLVMGetFirstGlobalIFunc(module)};
  if (s.global) refuse(&s, "is an indirect function (ifunc), which only the dynamic loader can resolve");
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    if (LLVMIsDeclaration(global)) continue;
    s.global = global;
    s.instruction = NULL;
    validate_type(&s, LLVMGlobalGetValueType(global));
    if (LLVMIsAFunction(global)) validate_function(&s, global);
  }
}
