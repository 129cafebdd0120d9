// Turns C++ exceptions into ordinary control flow. A throw raises a flag and returns, and each call that may
// raise it is followed by a test, which leads to the call's landing pad or out of the function. Where other
// code may be the caller, a raised exception is thrown for real. ad/models/exceptions.c is the runtime.
//
// That covers what the module throws, itself or through libstdc++'s `__throw_` functions. Where a handler or
// a destructor's effect is at stake, calls of compiled code are guarded too: see base/abi/exceptions.h.
#include "base/abi/exceptions.h"
#include "ad/prepare/catching.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

typedef struct {
  preparer *p;
  bool catches, has_guards;
  value_list thrown; // type_info objects
  map raisers;       // functions that may return with the flag raised
  value_list shared; // raisers that calls through pointers may reach
  map noted, twins, selectors;
  LLVMBasicBlockRef way_out; // of the function being lowered
} lowering;

static const char prefix[] = CATCH_PREFIX;

static LLVMValueRef landing_pad(LLVMBasicBlockRef block) {
  LLVMValueRef first = LLVMGetFirstInstruction(block);
  while (LLVMIsAPHINode(first)) first = LLVMGetNextInstruction(first);
  return LLVMIsALandingPadInst(first);
}

static bool reaches_return(preparer *p, LLVMBasicBlockRef start) {
  PREP_EACH (block, prep_blocks_from(p, start, true))
    if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block))) return true;
  return false;
}

// Handlers for everything that never return only clean up, terminate or throw on.
static bool really_catches(preparer *p, LLVMValueRef invoke) {
  LLVMValueRef pad = landing_pad(LLVMGetUnwindDest(invoke));
  if (!pad) prep_refuse(p, invoke, "it handles exceptions as Windows does", "compile it for Linux");
  for (unsigned i = 0; i < LLVMGetNumClauses(pad); i++)
    if (!LLVMIsNull(LLVMGetClause(pad, i))) return true;
  return LLVMGetNumClauses(pad) && reaches_return(p, LLVMGetUnwindDest(invoke));
}

static value_list all_invokes(preparer *p) {
  value_list invokes = {0};
  PREP_EACH (instruction, prep_instructions(p))
    if (LLVMIsAInvokeInst(instruction)) VEC_PUSH(p->pool, invokes, instruction);
  return invokes;
}

static value_list catching(preparer *p, value_list invokes) {
  value_list found = {0};
  VEC_EACH (invoke, invokes)
    if (really_catches(p, invoke)) VEC_PUSH(p->pool, found, invoke);
  return found;
}

static LLVMValueRef first_call_of(preparer *p, const char *names) {
  PREP_EACH (call, prep_instructions(p))
    if (prep_calls(call, names) && !prep_is_real(call)) return call;
  return NULL;
}

// These ask the library's own record of exceptions, which doesn't have the lowered ones.
static LLVMValueRef find_inspection(preparer *p) {
  return first_call_of(p, "_ZSt17current_exceptionv _ZSt19uncaught_exceptionsv __cxa_current_exception_type "
                          "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE");
}

// Most programs never throw or catch, and have handlers only to free memory after the library's failures.
void prep_drop_idle_handlers(preparer *p) {
  value_list invokes = all_invokes(p);
  if (!invokes.count || catching(p, invokes).count ||
      (!find_inspection(p) && (first_call_of(p, "__cxa_throw") || catch_with_effects(p, invokes).count)))
    return;
  prep_run(p, NULL, "function(lower-invoke,unreachableblockelim)");
}

value_list prep_calls_within_try(preparer *p) { return catch_calls_to_guard(p, catching(p, all_invokes(p))); }

static void check_catches(preparer *p, value_list invokes) {
  PREP_EACH (invoke, catching(p, invokes))
    if (!catch_is_cxx(invoke))
      prep_refuse(p, invoke, "it catches a panic or a foreign exception",
                  "catch it outside the differentiated function");
  if (find_inspection(p))
    prep_refuse(p, find_inspection(p), "it uses std::exception_ptr or counts exceptions",
                "catch them by their types instead");
}

// An optimiser may have merged several throws into one call.
static void note_types(lowering *l, LLVMValueRef call, LLVMValueRef type) {
  if (!prep_is_new(l->p, &l->noted, type)) return;
  if (LLVMIsAGlobalVariable(type))
    VEC_PUSH(l->p->pool, l->thrown, type);
  else if (LLVMIsAPHINode(type) || LLVMIsASelectInst(type))
    for (unsigned i = LLVMIsASelectInst(type) ? 1 : 0; i < (unsigned)LLVMGetNumOperands(type); i++)
      note_types(l, call, LLVMGetOperand(type, i));
  else if (l->catches)
    prep_refuse(l->p, call, "the type of an exception is known only at run time", "use a `throw` expression");
}

// Sends the calls of one of the ABI's functions to its lowered version.
static void divert(lowering *l, LLVMValueRef function) {
  static const char helpers[] = "__cxa_allocate_exception __cxa_free_exception __cxa_begin_catch "
                                "__cxa_get_exception_ptr __cxa_end_catch";
  preparer *p = l->p;
  const char *name = value_name(function);
  LLVMValueRef type = l->catches ? catch_type_thrown_by(p, function) : NULL;
  bool throws = strcmp(name, "__cxa_throw") == 0,
       raises = type || throws || strcmp(name, "__cxa_rethrow") == 0;
  if (!raises && !text_list_has(helpers, ' ', name)) return;
  LLVMValueRef lowered = LLVMAddFunction(p->module, pool_format(p->pool, "%s%s", prefix, name),
                                         LLVMGlobalGetValueType(function));
  if (raises) map_put(p->pool, &l->raisers, lowered, lowered);
  PREP_EACH (call, prep_calls_of(p, function)) {
    if (prep_is_real(call)) continue;
    if (type || throws) note_types(l, call, type ? type : LLVMGetOperand(call, 1));
    prep_set_callee(call, lowered);
  }
}

static bool is_guarded(LLVMValueRef call) { return attribute_text(call, EXCEPTION_GUARD) != NULL; }

static bool may_reach(LLVMValueRef call, LLVMValueRef function) {
  return LLVMGetCalledFunctionType(call) == LLVMGlobalGetValueType(function) && !prep_callee(call) &&
         !LLVMIsAInlineAsm(LLVMGetCalledValue(call));
}

static bool may_raise(const lowering *l, LLVMValueRef instruction) {
  if (!catch_may_unwind(instruction)) return false;
  if (is_guarded(instruction)) return true;
  if (prep_callee(instruction)) return map_get(&l->raisers, prep_callee(instruction));
  VEC_EACH (function, l->shared)
    if (may_reach(instruction, function)) return true;
  return false;
}

// A function whose address others have keeps the native convention, and a twin gets its body.
static void make_raiser(lowering *l, LLVMValueRef function) {
  preparer *p = l->p;
  value_list calls = prep_calls_of(p, function);
  bool is_private = LLVMGetLinkage(function) == LLVMInternalLinkage;
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
    is_private &= value_is_callee(use) && prep_callee(LLVMGetUser(use));
  LLVMValueRef raiser = function;
  if (!is_private) {
    raiser = prep_move_body(p, function, pool_format(p->pool, "%s.raising", value_name(function)),
                            LLVMGlobalGetValueType(function));
    VEC_EACH (call, calls) prep_set_callee(call, raiser);
    prep_forward(p, function, raiser);
    map_put(p->pool, &l->twins, function, raiser);
    VEC_PUSH(p->pool, l->shared, function);
  }
  map_put(p->pool, &l->raisers, raiser, raiser);
}

static bool should_raise(const lowering *l, LLVMValueRef function) {
  if (function == l->p->root || map_get(&l->raisers, function) || map_get(&l->twins, function)) return false;
  if (LLVMGetLinkage(function) == LLVMWeakAnyLinkage ||
      attribute_find(function, LLVMAttributeFunctionIndex, "nounwind"))
    return false;
  PREP_EACH (i, value_instructions(l->p->pool, function))
    if (may_raise(l, i)) return true;
  return false;
}

static void find_raisers(lowering *l) {
  for (size_t known = 0; known != l->raisers.count;) {
    known = l->raisers.count;
    PREP_EACH (function, prep_bodies(l->p))
      if (should_raise(l, function)) make_raiser(l, function);
  }
}

// A raiser returns where it used not to, with no result to speak of.
static void drop_promises(LLVMValueRef function_or_call, unsigned parameters) {
  attribute_unmark(function_or_call, "noreturn");
  PREP_DROP(function_or_call, LLVMAttributeReturnIndex, "noundef", "dereferenceable", "nonnull", "range",
            "nofpclass");
  for (unsigned i = 1; i <= parameters; i++) PREP_DROP(function_or_call, i, "returned", "initializes");
}

// A guarded call returns as a raiser does.
static void add_guards(lowering *l, value_list invokes) {
  PREP_EACH (call, catch_calls_to_guard(l->p, invokes)) {
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    attribute_set_text(call, EXCEPTION_GUARD, "");
    if (callee) drop_promises(callee, LLVMCountParams(callee));
    l->has_guards = true;
  }
}

static LLVMValueRef runtime(preparer *p, const char *name, LLVMTypeRef result, LLVMValueRef *arguments,
                            unsigned count) {
  return prep_call_named(p, pool_format(p->pool, "%s%s", prefix, name),
                         result ? result : LLVMVoidTypeInContext(p->context), arguments, count);
}

static void build_way_out(lowering *l, LLVMValueRef function) {
  preparer *p = l->p;
  LLVMTypeRef type = LLVMGetReturnType(LLVMGlobalGetValueType(function));
  l->way_out = LLVMAppendBasicBlockInContext(p->context, function, "");
  prep_at_end(p, l->way_out);
  if (map_get(&l->raisers, function)) {
    drop_promises(function, LLVMCountParams(function));
    LLVMBuildRet(p->builder, LLVMGetTypeKind(type) == LLVMVoidTypeKind ? NULL : LLVMConstNull(type));
  } else {
    runtime(p, "escape", NULL, NULL, 0);
    LLVMBuildUnreachable(p->builder);
  }
}

// Calls the twin if the pointer is the shared function's address.
static void try_twin(lowering *l, LLVMValueRef call, LLVMValueRef function) {
  preparer *p = l->p;
  LLVMValueRef next = LLVMGetNextInstruction(call);
  LLVMBasicBlockRef after = LLVMGetInstructionParent(call),
                    test = value_split_before(p->pool, p->builder, call);
  LLVMBasicBlockRef direct = LLVMInsertBasicBlockInContext(p->context, after, ""),
                    indirect = value_split_before(p->pool, p->builder, next);
  LLVMBuildBr(p->builder, after);
  LLVMPositionBuilderAtEnd(p->builder, test);
  LLVMBuildCondBr(p->builder, LLVMBuildICmp(p->builder, LLVMIntEQ, LLVMGetCalledValue(call), function, ""),
                  direct, indirect);
  prep_before(p, call);
  LLVMPositionBuilderAtEnd(p->builder, direct);
  LLVMValueRef results[] = {prep_call_like(p, call, map_get(&l->twins, function)), call};
  LLVMBuildBr(p->builder, after);
  if (!LLVMGetFirstUse(call)) return;
  prep_before(p, next);
  LLVMValueRef result = LLVMBuildPhi(p->builder, LLVMTypeOf(call), "");
  LLVMReplaceAllUsesWith(call, result);
  LLVMAddIncoming(result, results, (LLVMBasicBlockRef[]){direct, indirect}, 2);
}

// An invoke's edges stay, as a branch's, so that no phi changes.
static void lower_call(lowering *l, LLVMValueRef call) {
  preparer *p = l->p;
  bool raises = may_raise(l, call);
  LLVMValueRef invoke = LLVMIsAInvokeInst(call);
  LLVMBasicBlockRef normal = invoke ? LLVMGetNormalDest(call) : LLVMGetInstructionParent(call);
  if (!invoke && !raises) return;
  if (invoke) {
    prep_before(p, invoke);
    call = prep_call_like(p, invoke, LLVMGetCalledValue(invoke));
  } else {
    value_split_before(p->pool, p->builder, LLVMGetNextInstruction(call));
  }
  LLVMTypeRef truth = LLVMInt1TypeInContext(p->context);
  if (raises && is_guarded(call)) runtime(p, "adopt", NULL, NULL, 0);
  LLVMValueRef raised = raises ? runtime(p, "is_raised", truth, NULL, 0) : LLVMConstNull(truth);
  LLVMBuildCondBr(p->builder, raised, invoke ? LLVMGetUnwindDest(invoke) : l->way_out, normal);
  if (invoke) prep_replace(invoke, call);
  if (!raises) return;
  drop_promises(call, LLVMGetNumArgOperands(call));
  VEC_EACH (function, l->shared)
    if (may_reach(call, function)) try_twin(l, call, function);
}

// An exception that no clause catches enters a pad only to clean up.
static void lower_pad(lowering *l, LLVMValueRef pad) {
  preparer *p = l->p;
  prep_before(p, pad);
  LLVMValueRef object = runtime(p, "object", p->pointer, NULL, 0),
               type = runtime(p, "type", p->pointer, NULL, 0);
  catch_match match = catch_choose(p, pad, l->thrown, &l->selectors, object, type);
  if (l->has_guards)
    match = catch_choose_real(p, pad, &l->selectors, runtime(p, "real", p->pointer, NULL, 0), match);
  if (!LLVMIsCleanup(pad)) {
    LLVMBasicBlockRef handler = LLVMGetInstructionParent(pad);
    value_split_before(p->pool, p->builder, pad);
    LLVMBuildCondBr(p->builder, LLVMBuildIsNull(p->builder, match.selector, ""), l->way_out, handler);
    prep_before(p, pad);
  }
  runtime(p, "land", NULL, &match.value, 1);
  LLVMValueRef pair = LLVMBuildInsertValue(p->builder, LLVMGetPoison(LLVMTypeOf(pad)), object, 0, "");
  prep_replace(pad, LLVMBuildInsertValue(p->builder, pair, match.selector, 1, ""));
}

static void lower_resume(lowering *l, LLVMValueRef resume) {
  prep_before(l->p, resume);
  LLVMValueRef object = LLVMBuildExtractValue(l->p->builder, LLVMGetOperand(resume, 0), 0, "");
  runtime(l->p, "resume", NULL, &object, 1);
  LLVMBuildBr(l->p->builder, l->way_out);
  prep_replace(resume, NULL);
}

static void lower_function(lowering *l, LLVMValueRef function) {
  value_list instructions = value_instructions(l->p->pool, function);
  build_way_out(l, function);
  VEC_EACH (i, instructions) {
    if (prep_calls_prefixed(i, "llvm.eh.typeid.for"))
      prep_replace(i, catch_selector(l->p, &l->selectors, LLVMGetOperand(i, 0)));
    else if (LLVMIsALandingPadInst(i))
      lower_pad(l, i);
    else if (LLVMIsAResumeInst(i))
      lower_resume(l, i);
    else
      lower_call(l, i);
  }
  LLVMSetPersonalityFn(function, NULL);
}

bool prep_lower_exceptions(preparer *p) {
  prep_drop_idle_handlers(p);
  value_list invokes = all_invokes(p);
  if (!invokes.count) return false;
  lowering l = {.p = p, .catches = catching(p, invokes).count};
  const bool rethrows_for_callers = catch_rethrows_for_callers(p);
  check_catches(p, invokes);
  for (LLVMValueRef f = LLVMGetFirstFunction(p->module); f; f = LLVMGetNextFunction(f))
    if (LLVMIsDeclaration(f)) divert(&l, f);
  add_guards(&l, l.catches ? invokes : catch_with_effects(p, invokes));
  find_raisers(&l);
  PREP_EACH (function, prep_bodies(p)) {
    lower_function(&l, function);
    if (function != p->root && (rethrows_for_callers || map_get(&l.raisers, function)))
      catch_share_state(function);
  }
  prep_link_models(p); // while the types that were declared for it are still there
  prep_run(p, NULL, "function(simplifycfg),globaldce");
  return true;
}
