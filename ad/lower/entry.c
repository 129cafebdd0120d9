// The entries: they have the public calling convention, make a tape current, and are where a failure lands.
#include "ad/lift/lift.h"
#include "ad/lower/lower.h"
#include "base/abi/runtime.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

typedef struct {
  ad_context *ad;
  adjit_part part;
  LLVMValueRef function;
  LLVMTypeRef result;
  LLVMValueRef *parameters; // by the source's
  unsigned *companions;     // the same, and the result's last: the position of the first of each
} entry;

static unsigned count_companions(const ad_context *ad, unsigned i) {
  const ad_activity activity = i < LLVMCountParams(ad->source) ? ad->spec->parameters[i] : ad->spec->result;
  return ad->spec->mode != AD_PRIMAL && activity != AD_CONST ? ad_shadow_count(ad) : 0;
}

// A callback's entries have one type, whichever of its pointers are constant.
static unsigned count_places(const ad_context *ad, unsigned i) {
  const bool pointer =
      i < LLVMCountParams(ad->source) && ir_is_pointer(LLVMTypeOf(LLVMGetParam(ad->source, i)));
  return pointer && ad_is_callback(ad) ? 1 : count_companions(ad, i);
}

static entry declare(ad_context *ad, adjit_part part) {
  const unsigned count = LLVMCountParams(ad->source);
  const bool returns = part != ADJIT_REPLAY && ad->spec->result != AD_ACTIVE_ONLY;
  entry e = {.ad = ad, .part = part, .result = LLVMVoidTypeInContext(ad->llvm)};
  if (returns) e.result = LLVMGetReturnType(LLVMGlobalGetValueType(ad->source));
  e.parameters = POOL_ARRAY(ad->pool, LLVMValueRef, count);
  e.companions = POOL_ARRAY(ad->pool, unsigned, count + 1);
  VEC(LLVMTypeRef) types = {0};
  for (unsigned i = 0; i <= count; i++) {
    if (i < count) VEC_PUSH(ad->pool, types, LLVMTypeOf(LLVMGetParam(ad->source, i)));
    for (unsigned n = count_places(ad, i); n > 0; n--) VEC_PUSH(ad->pool, types, ad->pointer);
  }
  if (part != ADJIT_WHOLE) VEC_PUSH(ad->pool, types, ad->pointer);
  const char *name = ad->has_later_order && !ad->request->marker
                         ? pool_format(ad->pool, "%s.inner", value_name(ad->source))
                         : ad->request->entries[part];
  e.function =
      LLVMAddFunction(ad->module, name, LLVMFunctionType(e.result, types.at, (unsigned)types.count, false));
  if (returns) ad_copy_extension(ad->source, 0, e.function, 0);
  // A map has one call of it, for items whose spaces are alike.
  if (ad->spec->mode != AD_PRIMAL && !ad->has_later_order && !ad->request->map && ad_has_alias_tags(ad))
    attribute_mark(e.function, "noinline");
  for (unsigned i = 0, next = 0; i <= count; i++) {
    if (i < count) ad_copy_extension(ad->source, i + 1, e.function, next + 1);
    if (i < count) e.parameters[i] = LLVMGetParam(e.function, next++);
    e.companions[i] = next;
    next += count_places(ad, i);
  }
  LLVMPositionBuilderAtEnd(ad->builder, LLVMAppendBasicBlockInContext(ad->llvm, e.function, ""));
  return e;
}

// The checks of the arguments come before a tape is taken.
static bool only_checks_call(const ad_context *ad, LLVMValueRef function) {
  PREP_EACH (user, value_users(ad->pool, function)) {
    bool in_check = false;
    VEC_EACH (check, ad->checks)
      in_check |= LLVMIsAInstruction(user) && prep_function_of(user) == check->lowered;
    if (!in_check) return false;
  }
  return true;
}

// An inner order runs on the current tape. If it is split, its entries take a place for their frame instead.
static bool uses_tape(const ad_context *ad) {
  if (ad->has_later_order) return false;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f))
    if (LLVMGetFirstUse(f) && text_starts_with(value_name(f), "adjit_rt_") &&
        strcmp(value_name(f), "adjit_rt_polygamma") != 0 && !only_checks_call(ad, f))
      return true;
  return ad_is_split(ad);
}

static LLVMValueRef number(const ad_context *ad, unsigned n) { return LLVMConstInt(ad->i32, n, false); }
static void leave(ad_context *ad, bool succeeded) {
  ad_call(ad, "adjit_rt_leave", NULL, AD_VALUES(number(ad, succeeded)));
}

// A marker has no status to give, so its failure is that of the entry which is running.
static void fail(const entry *e) {
  if (e->ad->request->marker)
    ad_call(e->ad, "adjit_rt_escalate", NULL, AD_VALUES(LLVMConstNull(e->ad->pointer)));
  ad_return_failure(e->ad);
}

static bool owns_tape(const entry *e) { return e->ad->request->marker && e->part != ADJIT_WHOLE; }

static LLVMValueRef enter(const entry *e) {
  ad_context *ad = e->ad;
  LLVMValueRef tape = e->part == ADJIT_WHOLE ? LLVMConstNull(ad->pointer) : LLVMGetLastParam(e->function);
  LLVMValueRef identity = ad_word(ad, ad->request->identity);
  const char *runtime = owns_tape(e) ? "adjit_rt_split_enter" : "adjit_rt_enter";
  LLVMTypeRef room = LLVMArrayType2(ad->i64, sizeof(rt_watch) / sizeof(uint64_t));
  LLVMValueRef watch = ad_is_for_gpu(ad) ? LLVMConstNull(ad->pointer) : prep_slot(ad->builder, room, 0);
  LLVMValueRef head =
      ad_call(ad, runtime, ad->pointer, AD_VALUES(tape, number(ad, e->part), identity, watch));
  LLVMBasicBlockRef entered = ad_begin_if(ad, LLVMBuildIsNull(ad->builder, head, ""));
  fail(e);
  ad_end_if(ad, entered);
  if (!ad_is_for_gpu(ad))
    LLVMBuildStore(ad->builder, LLVMBuildGlobalString(ad->builder, ad->request->function, ""),
                   ad_field(ad, head, offsetof(rt_head, function)));
  LLVMValueRef jumped =
      ad_call(ad, "_setjmp", ad->i32, AD_VALUES(ad_field(ad, head, offsetof(rt_head, exit))));
  attribute_mark(jumped, "returns_twice");
  LLVMBasicBlockRef ready = ad_begin_if(ad, LLVMBuildIsNotNull(ad->builder, jumped, ""));
  leave(ad, false);
  if (owns_tape(e)) ad_call(ad, "adjit_rt_split_close", NULL, 1, &tape);
  fail(e);
  ad_end_if(ad, ready);
  return head;
}

static void check_arguments(const entry *e) {
  ad_context *ad = e->ad;
  LLVMValueRef check = ad->checks.count ? ad->checks.at[ad->checks.count - 1]->lowered : NULL;
  if (!check) return;
  if (e->part == ADJIT_WHOLE) attribute_mark(check, "alwaysinline"); // or it is optimised twice
  LLVMValueRef *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, LLVMCountParams(check)), *next = arguments;
  for (unsigned i = 0; i < LLVMCountParams(e->function) - (e->part != ADJIT_WHOLE); i++)
    ad_unpack(ad, LLVMGetParam(e->function, i), &next);
  *next = number(ad, e->part);
  LLVMValueRef rejected = ad_call_as_declared(ad, check, arguments);
  if (ad->request->marker) return; // its check never returns from a rejection
  LLVMBasicBlockRef accepted = ad_begin_if(ad, LLVMBuildExtractValue(ad->builder, rejected, 0, ""));
  ad_return_failure(e->ad);
  ad_end_if(ad, accepted);
}

static LLVMValueRef digest_of_shadows(const entry *e) {
  ad_context *ad = e->ad;
  LLVMValueRef digest = LLVMConstNull(ad->i64), factor = LLVMConstInt(ad->i64, 0x9e3779b97f4a7c15, false);
  for (unsigned i = 0; i < LLVMCountParams(ad->source); i++) {
    if (!count_companions(ad, i) || !ir_is_pointer(LLVMTypeOf(e->parameters[i]))) continue;
    LLVMValueRef address =
        LLVMBuildPtrToInt(ad->builder, LLVMGetParam(e->function, e->companions[i]), ad->i64, "");
    digest = LLVMBuildAdd(ad->builder, LLVMBuildMul(ad->builder, digest, factor, ""), address, "");
  }
  return digest;
}

// The tape holds addresses within the record's shadows. A marker and a map compare theirs by themselves.
static void check_shadows(const entry *e, LLVMValueRef head) {
  ad_context *ad = e->ad;
  if (e->part == ADJIT_WHOLE || ad->request->marker || ad->request->map) return;
  LLVMValueRef digest = digest_of_shadows(e), place = ad_field(ad, head, offsetof(rt_head, shadows));
  if (e->part == ADJIT_RECORD) {
    LLVMBuildStore(ad->builder, digest, place);
    return;
  }
  LLVMValueRef recorded = LLVMBuildLoad2(ad->builder, ad->i64, place, "");
  LLVMBasicBlockRef same = ad_begin_if(ad, LLVMBuildICmp(ad->builder, LLVMIntNE, digest, recorded, ""));
  const char *text =
      "the replay was given other shadows than its record; pass the same ones, or record again";
  ad_call(ad, "adjit_rt_reject", NULL, AD_VALUES(LLVMBuildGlobalString(ad->builder, text, "")));
  leave(ad, true);
  ad_return_failure(e->ad);
  ad_end_if(ad, same);
}

// An exception passes through, and the tape is left on its way.
static LLVMValueRef invoke(const entry *e, LLVMValueRef body, LLVMValueRef *arguments) {
  ad_context *ad = e->ad;
  LLVMBasicBlockRef returned = ad_new_block(ad), thrown = ad_new_block(ad);
  LLVMValueRef results = LLVMBuildInvoke2(ad->builder, LLVMGlobalGetValueType(body), body, arguments,
                                          LLVMCountParams(body), returned, thrown, "");
  LLVMSetInstructionCallConv(results, LLVMGetFunctionCallConv(body));
  ad_copy_passing(body, results, LLVMCountParams(body));
  attribute_mark(results, "noinline"); // LLVM optimises little in a function that calls `setjmp`
  LLVMPositionBuilderAtEnd(ad->builder, thrown);
  LLVMTypeRef exception = LLVMStructTypeInContext(ad->llvm, (LLVMTypeRef[]){ad->pointer, ad->i32}, 2, false);
  LLVMValueRef pad = LLVMBuildLandingPad(ad->builder, exception,
                                         ad_declare(ad, "__gcc_personality_v0", ad->i32, 0, NULL), 0, "");
  LLVMSetCleanup(pad, true);
  leave(ad, false);
  LLVMBuildResume(ad->builder, pad);
  LLVMPositionBuilderAtEnd(ad->builder, returned);
  return results;
}

// It needs a tape only as a place for failures to land: its markers', and that of a stack too small.
static void call_source(const entry *e) {
  ad_context *ad = e->ad;
  LLVMValueRef source = ad->source;
  const bool has_markers = !ad->has_later_order && LLVMGetNamedFunction(ad->module, "adjit_rt_escalate");
  const bool enters = (ad_check_stack(ad, source, has_markers) || has_markers) && enter(e);
  LLVMValueRef call =
      enters ? invoke(e, source, e->parameters) : ad_call_as_declared(ad, source, e->parameters);
  if (enters) leave(ad, true);
  value_build_return(ad->builder, call);
}

static void call_body(const entry *e, LLVMValueRef body, bool with_tape) {
  ad_context *ad = e->ad;
  const unsigned count = LLVMCountParams(ad->source);
  if (!owns_tape(e)) check_arguments(e);
  with_tape |= ad_check_stack(ad, body, with_tape || ad_is_callback(ad));
  LLVMValueRef head = with_tape && !ad_is_callback(ad) ? enter(e) : NULL,
               frame = head ? ad_field(ad, head, offsetof(rt_head, frame)) : LLVMGetLastParam(e->function);
  if (owns_tape(e)) check_arguments(e); // so that a rejection frees the tape, as any failure does
  if (head) check_shadows(e, head);
  LLVMValueRef *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, LLVMCountParams(body)), *next = arguments;
  if (e->part == ADJIT_REPLAY) *next++ = LLVMBuildLoad2(ad->builder, ad->pointer, frame, "");
  for (unsigned i = 0; i < count; i++) ad_unpack(ad, e->parameters[i], &next);
  for (unsigned shadow = 0; shadow < ad_shadow_count(ad); shadow++)
    for (unsigned i = 0; i <= count; i++)
      if (count_companions(ad, i)) *next++ = LLVMGetParam(e->function, e->companions[i] + shadow);
  LLVMValueRef results = head ? invoke(e, body, arguments) : ad_call_as_declared(ad, body, arguments);
  const unsigned last = LLVMCountStructElementTypes(LLVMTypeOf(results)) - 1;
  if (e->part == ADJIT_RECORD)
    LLVMBuildStore(ad->builder, LLVMBuildExtractValue(ad->builder, results, last, ""), frame);
  if (head) leave(ad, true);
  LLVMValueRef *scalars = ad_unpacked(ad, results).at;
  value_build_return(ad->builder, LLVMTypeIsSized(e->result) ? ad_pack(ad, e->result, &scalars) : NULL);
}

LLVMValueRef ad_add_entries(ad_context *ad) {
  const bool with_tape = uses_tape(ad);
  entry e = declare(ad, ad_is_split(ad) ? ADJIT_RECORD : ADJIT_WHOLE);
  if (ad->spec->mode != AD_PRIMAL)
    call_body(&e, ad_root(ad)->lowered, with_tape);
  else
    call_source(&e);
  if (!ad_is_split(ad)) return e.function;
  e = declare(ad, ADJIT_REPLAY);
  call_body(&e, ad_root(ad)->replay->lowered, with_tape);
  return e.function;
}
