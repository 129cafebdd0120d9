// From Enzyme's calling convention to an entry's, and back.
#include "ad/enzyme/site.h"

typedef struct {
  marking *m;
  const mark_reading *r;
  LLVMValueRef adapter;
  value_list arguments;            // the entry's
  mark_pieces primal, derivatives; // what the marker may return
  LLVMValueRef shadows;            // a digest of their addresses
} adapter;

static LLVMValueRef given(const adapter *a, unsigned number, LLVMTypeRef type) {
  return mark_convert(a->m, LLVMGetParam(a->adapter, number - 1), type);
}

static void pass(adapter *a, LLVMValueRef value) { VEC_PUSH(a->m->p.pool, a->arguments, value); }

static LLVMValueRef new_output(const adapter *a, mark_pieces *list, LLVMTypeRef type) {
  VEC_PUSH(a->m->p.pool, *list, ((mark_piece){type, mark_zeroed_slot(a->m, type)}));
  return list->at[list->count - 1].address;
}

// An integer's shadow means nothing in the other modes, and the two halves of a split must agree.
static ad_activity activity_of(const mark_reading *r, const mark_argument *argument) {
  const bool pointer = ir_is_pointer(argument->type);
  if (argument->word == WORD_NONE) return r->result_active ? AD_ACTIVE : AD_CONST;
  if (argument->word == WORD_CONST) return AD_CONST;
  if (!pointer && !mark_holds_floats(argument->type))
    return r->kind == MARK_FWDDIFF || argument->word == WORD_OUT ? AD_ACTIVE : AD_CONST;
  const bool unwanted = argument->word == WORD_DUPNONEED || argument->word == WORD_DUPNONEEDV;
  return unwanted && pointer ? AD_ACTIVE_ONLY : AD_ACTIVE;
}

static LLVMValueRef shadow_of(adapter *a, const mark_argument *argument, unsigned lane) {
  ad_context *ad = &a->m->ad;
  LLVMValueRef shadow = given(a, argument->shadows[argument->stride ? 0 : lane], ad->pointer);
  if (argument->stride) {
    LLVMValueRef offset =
        LLVMBuildMul(ad->builder, given(a, argument->stride, ad->i64), ad_word(ad, lane), "");
    shadow = LLVMBuildGEP2(ad->builder, ad->i8, shadow, &offset, 1, "");
  }
  a->shadows = LLVMBuildAdd(ad->builder, LLVMBuildMul(ad->builder, a->shadows, ad_word(ad, 31), ""),
                            LLVMBuildPtrToInt(ad->builder, shadow, ad->i64, ""), "");
  return shadow;
}

static LLVMValueRef companion_of(adapter *a, const mark_argument *argument, unsigned lane) {
  const mark_kind kind = a->r->kind;
  if (ir_is_pointer(argument->type))
    return argument->shadows
               ? shadow_of(a, argument, lane)
               : new_output(a, &a->derivatives, argument->copied ? argument->copied : a->r->returned);
  if (mark_is_forward(kind))
    return mark_slot_holding(a->m, given(a, argument->shadows[lane], argument->type));
  return argument->word == WORD_OUT && kind != MARK_AUGMENT ? new_output(a, &a->derivatives, argument->type)
                                                            : mark_zeroed_slot(a->m, argument->type);
}

static void pass_argument(adapter *a, const mark_argument *argument) {
  pass(a, argument->primal ? given(a, argument->primal, argument->type)
                           : new_output(a, &a->primal, a->r->returned));
  for (unsigned lane = 0; lane < a->r->width && activity_of(a->r, argument) != AD_CONST; lane++)
    pass(a, companion_of(a, argument, lane));
}

// The caller's, or else ones.
static void pass_seeds(adapter *a, LLVMTypeRef result) {
  ad_context *ad = &a->m->ad;
  const ad_scalars scalars = ad_scalars_of(ad, result);
  value_list seeds = {0};
  for (unsigned i = 0; i < a->r->seed_count; i++)
    PREP_EACH (seed, ad_unpacked(ad, LLVMGetParam(a->adapter, a->r->seeds + i - 1)))
      VEC_PUSH(ad->pool, seeds, mark_convert(a->m, seed, scalars.at[seeds.count % scalars.count].type));
  for (unsigned lane = 0; lane < a->r->width; lane++)
    pass(a, mark_slot_holding(a->m, seeds.count ? ad_pack(ad, result, &seeds.at) : ad_filled(ad, result, 1)));
}

static void pass_result(adapter *a, LLVMTypeRef result) {
  const bool is_output =
      mark_is_forward(a->r->kind) || (a->r->kind == MARK_AUGMENT && !mark_holds_floats(result));
  if (!is_output) pass_seeds(a, result);
  for (unsigned lane = 0; is_output && lane < a->r->width; lane++)
    pass(a, new_output(a, &a->derivatives, result));
}

// The function, or one that calls it if it has no body or takes an address as an integer.
static LLVMValueRef subject_of(marking *m, const mark_reading *r) {
  const unsigned count = LLVMCountParams(r->function);
  mark_types types = {0};
  for (unsigned i = 0; i < count; i++) VEC_PUSH(m->p.pool, types, r->arguments[i].type);
  LLVMTypeRef type = LLVMFunctionType(ad_type_at(r->function, count), types.at, count, false);
  if (type == LLVMGlobalGetValueType(r->function) && !LLVMIsDeclaration(r->function)) return r->function;
  LLVMBasicBlockRef before = LLVMGetInsertBlock(m->p.builder);
  LLVMValueRef subject =
      prep_start_function(&m->p, pool_format(m->p.pool, "%s.marked", value_name(r->function)), type);
  LLVMValueRef *arguments = POOL_ARRAY(m->p.pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++)
    arguments[i] = mark_convert(m, LLVMGetParam(subject, i), ad_type_at(r->function, i));
  value_build_return(m->p.builder, ad_call_as_declared(&m->ad, r->function, arguments));
  prep_at_end(&m->p, before);
  return subject;
}

static mark_stub stub_for(marking *m, const mark_reading *r, ad_mode mode) {
  const unsigned count = LLVMCountParams(r->function);
  ad_activity *parameters = POOL_ARRAY(m->p.pool, ad_activity, count);
  for (unsigned i = 0; i < count; i++) parameters[i] = activity_of(r, &r->arguments[i]);
  const ad_activity result = r->result_active && !r->returned ? AD_ACTIVE : AD_CONST;
  return (mark_stub){.function = r->function, .spec = {mode, 1, parameters, result}, .shadows = r->width};
}

// What a record and its replay must have in common, hashed by FNV-1a. Only a record writes primals, so
// it alone needs to know which are needed.
static LLVMValueRef key_of(marking *m, mark_stub stub) {
  const unsigned count = LLVMCountParams(stub.function);
  ad_activity *parameters = POOL_ARRAY(m->p.pool, ad_activity, count);
  for (unsigned i = 0; i < count; i++)
    parameters[i] = stub.spec.parameters[i] == AD_CONST ? AD_CONST : AD_ACTIVE;
  stub.spec.parameters = parameters;
  uint64_t key = UINT64_C(0xcbf29ce484222325);
  for (const char *c = pool_format(m->p.pool, "%s %s", value_name(stub.function), mark_stub_text(m, &stub));
       *c; c++)
    key = (key ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
  return ad_word(&m->ad, key);
}

static LLVMValueRef tape_place(const adapter *a) {
  return a->r->options[WORD_TAPE] ? LLVMGetParam(a->adapter, a->r->options[WORD_TAPE] - 1) : NULL;
}

static void open_tape(adapter *a, LLVMValueRef key, mark_pieces *outputs) {
  ad_context *ad = &a->m->ad;
  LLVMValueRef tape = ad_call(ad, "adjit_rt_split_open", ad->pointer, AD_VALUES(key, a->shadows));
  LLVMValueRef place = tape_place(a) ? tape_place(a) : new_output(a, outputs, ad->pointer);
  value_build_store(ad->builder, tape, place);
  pass(a, tape);
}

// The tape leads to the code, so that is the code which recorded it, whichever module that is in.
static void replay(adapter *a, LLVMValueRef key) {
  ad_context *ad = &a->m->ad;
  LLVMValueRef tape = tape_place(a) ? value_build_load(ad->builder, ad->pointer, tape_place(a))
                                    : given(a, a->r->tape, ad->pointer);
  pass(a, tape);
  LLVMValueRef code =
      ad_call(ad, "adjit_rt_split_replay", ad->pointer,
              AD_VALUES(tape, key, a->shadows, ad_word(ad, a->r->options[WORD_NO_FREE] != 0)));
  LLVMBuildCall2(ad->builder, ad_type_of_call(ad, NULL, a->arguments), code, a->arguments.at,
                 (unsigned)a->arguments.count, "");
  ad_call(ad, "adjit_rt_split_close", NULL, 1, &tape);
}

static void call_stub(adapter *a, mark_stub stub, LLVMTypeRef result) {
  marking *m = a->m;
  stub.function = subject_of(m, a->r);
  stub.runtime_activity = a->r->options[WORD_RUNTIME_ACTIVITY];
  LLVMValueRef entry = mark_add_stub(m, &stub, ad_type_of_call(&m->ad, result, a->arguments));
  LLVMValueRef value = ad_call_as_declared(&m->ad, entry, a->arguments.at);
  if (!mark_is_void(result)) LLVMBuildStore(m->p.builder, value, new_output(a, &a->primal, result));
}

// A caller that declares a result where there is none gets zero.
static void finish(const adapter *a, mark_pieces outputs) {
  marking *m = a->m;
  LLVMTypeRef in_memory = mark_sret_type(a->r->call), type = LLVMTypeOf(a->r->call);
  if (in_memory) mark_deliver(m, outputs, (mark_piece){in_memory, LLVMGetParam(a->adapter, 0)});
  LLVMValueRef slot = mark_is_void(type) ? NULL : mark_zeroed_slot(m, type);
  if (slot && (outputs.count || mark_is_forward(a->r->kind)))
    mark_deliver(m, outputs, (mark_piece){type, slot});
  value_build_return(m->p.builder, slot ? LLVMBuildLoad2(m->p.builder, type, slot, "") : NULL);
}

void mark_build_adapter(marking *m, const mark_reading *r, ad_mode mode, bool optional) {
  adapter a = {.m = m,
               .r = r,
               .adapter = LLVMGetBasicBlockParent(LLVMGetInsertBlock(m->p.builder)),
               .shadows = ad_word(&m->ad, 0)};
  const unsigned count = LLVMCountParams(r->function);
  const bool split = ad_mode_is_split(mode), replays = split && r->kind != MARK_AUGMENT;
  mark_stub stub = stub_for(m, r, mode);
  LLVMValueRef key = key_of(m, stub);
  stub.optional = optional;
  for (unsigned i = 0; i < count; i++) pass_argument(&a, &r->arguments[i]);
  if (stub.spec.result != AD_CONST) pass_result(&a, ad_type_at(r->function, count));

  mark_pieces outputs = {0};
  if (r->kind == MARK_AUGMENT) open_tape(&a, key, &outputs);
  if (replays)
    replay(&a, key);
  else
    call_stub(&a, stub, ad_type_at(r->function, count));
  const bool with_primal =
      r->kind == MARK_AUGMENT ? !r->options[WORD_NO_RETURN] : r->options[WORD_PRIMAL_RETURN];
  if (with_primal && a.primal.count) VEC_PUSH(m->p.pool, outputs, a.primal.at[0]);
  VEC_EACH (derivative, a.derivatives) VEC_PUSH(m->p.pool, outputs, derivative);
  finish(&a, outputs);
}
