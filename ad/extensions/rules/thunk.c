// The thunk generator. Every thunk is made of two steps: `record` runs the function and keeps what is
// needed, and `replay` applies the derivative. A forward rule that isn't split does both at once.
#include "ad/extensions/rules/thunk.h"

#include "base/abi/runtime.h"

static LLVMValueRef declare(ad_context *ad, const ad_chosen_rule *chosen, adjit_part part) {
  static const char *const suffixes[] = {"thunk", "record_thunk", "replay_thunk"};
  const unsigned count = LLVMCountParams(chosen->function);
  VEC(LLVMTypeRef) types = {0};
  for (unsigned i = 0; i < count; i++)
    PREP_EACH (scalar, ad_scalars_of(ad, ad_type_at(chosen->function, i)))
      VEC_PUSH(ad->pool, types, scalar.type);
  const size_t companions = types.count + ad_count_scalars(ad_type_at(chosen->function, count));
  for (size_t i = 0; i <= companions; i++) VEC_PUSH(ad->pool, types, ad->pointer);
  LLVMTypeRef result = part == ADJIT_RECORD ? ad->pointer : LLVMVoidTypeInContext(ad->llvm);
  const adjit_part own = chosen->parts[part] ? part : chosen->parts[ADJIT_WHOLE] ? ADJIT_WHOLE : ADJIT_REPLAY;
  const char *name = pool_format(ad->pool, "%s.%s", value_name(chosen->parts[own]), suffixes[part]);
  LLVMValueRef thunk =
      ad_start_function(ad, name, LLVMFunctionType(result, types.at, (unsigned)types.count, false));
  LLVMSetLinkage(thunk, chosen->linkages[own]);
  return thunk;
}

static void measure(const ad_thunk_builder *t, ad_thunk_operand *pointer) {
  ad_context *ad = t->ad;
  LLVMBuilderRef b = ad->builder;
  LLVMValueRef count = ad_unless(ad, LLVMBuildIsNull(b, pointer->value, ""), ad_word(ad, pointer->is.count));
  for (unsigned i = 0; i < pointer->is.factor_count; i++) {
    LLVMValueRef factor = LLVMBuildIntCast2(b, t->operands[pointer->is.factors[i]].value, ad->i64, true, "");
    factor = ad_unless(ad, LLVMBuildICmp(b, LLVMIntSLT, factor, ad_word(ad, 0), ""), factor);
    count = LLVMBuildMul(b, count, factor, "");
  }
  pointer->count = count;
  pointer->bytes = LLVMBuildMul(b, count, ad_word(ad, pointer->is.element), "");
}

// The result's scalar `i`, or the shadow that follows it.
static LLVMValueRef place_in_room(const ad_thunk_builder *t, size_t i, bool shadow) {
  const uint64_t offset = (i * AD_RESULT_BYTES) + (shadow ? (uint64_t)ir_size(t->ad, t->ad->pointer) : 0);
  return ad_element(t->ad, t->ad->i8, t->room, ad_word(t->ad, offset));
}

// A pointer that is returned has no shadow, unless the rule stores one in its companion.
static void start_result(const ad_thunk_builder *t, ad_thunk_operand *result) {
  ad_context *ad = t->ad;
  const ad_scalars scalars = ad_scalars_of(ad, result->type);
  for (size_t i = 0; t->room && i < scalars.count; i++)
    if (ir_is_pointer(scalars.at[i].type))
      LLVMBuildStore(ad->builder, LLVMConstNull(ad->pointer), place_in_room(t, i, true));
  if (ir_is_pointer(result->type))
    result->companion = t->room ? place_in_room(t, 0, true) : LLVMConstNull(ad->pointer);
}

static void read_parameters(ad_thunk_builder *t, LLVMValueRef thunk) {
  LLVMValueRef *next = value_parameters(t->ad->pool, thunk);
  for (unsigned i = 0; i <= t->count; i++) {
    ad_thunk_operand *operand = &t->operands[i];
    operand->is = t->chosen->rule->parameters[i];
    operand->type = ad_type_at(t->chosen->function, i);
    if (i < t->count) operand->value = ad_pack(t->ad, operand->type, &next);
  }
  for (unsigned i = 0; i <= t->count; i++) {
    ad_thunk_operand *operand = &t->operands[i];
    operand->outer = next;
    operand->companion = t->plan.by_lanes ? LLVMConstNull(t->ad->pointer) : *next;
    next += ad_count_scalars(operand->type);
    if (operand->is.element) measure(t, operand);
  }
  start_result(t, &t->operands[t->count]);
}

static LLVMValueRef value_of(const ad_thunk_builder *t, ad_rule_operand wanted, LLVMValueRef tape) {
  const ad_thunk_operand *operand = &t->operands[wanted.of];
  const char *context = t->chosen->rule->context;
  switch (wanted.kind) {
  case AD_ARGUMENT: return operand->value;
  case AD_COMPANION: return operand->companion;
  case AD_COMPANION_VALUE: return LLVMBuildLoad2(t->ad->builder, operand->type, operand->companion, "");
  case AD_RULE_TAPE: return tape;
  default: return context ? ad_declare_variable(t->ad, context) : LLVMConstNull(t->ad->pointer);
  }
}

static LLVMValueRef call_part(const ad_thunk_builder *t, adjit_part part, LLVMValueRef tape) {
  ad_context *ad = t->ad;
  const ad_rule_operands wanted = ad_operands_of(ad, t->chosen, part);
  LLVMValueRef *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, wanted.count);
  for (size_t i = 0; i < wanted.count; i++) arguments[i] = value_of(t, wanted.at[i], tape);
  LLVMValueRef result = ad_call_as_declared(ad, t->chosen->parts[part], arguments);
  if (LLVMIsDeclaration(t->chosen->parts[part])) ad_call(ad, "adjit_rt_check_rule", NULL, 0, NULL);
  return result;
}

static void leave_result(const ad_thunk_builder *t, LLVMValueRef result) {
  const value_list scalars = ad_unpacked(t->ad, result);
  VEC_EACH_INDEXED (scalar, i, scalars) LLVMBuildStore(t->ad->builder, scalar, place_in_room(t, i, false));
}

static LLVMValueRef copy_of(ad_context *ad, const ad_thunk_operand *pointer) {
  LLVMValueRef copy = ad_stand_in(ad, pointer->value, pointer->bytes);
  LLVMBuildMemCpy(ad->builder, copy, 1, pointer->value, 1, pointer->bytes);
  return copy;
}

static LLVMValueRef *arguments_of(const ad_thunk_builder *t) {
  LLVMValueRef *arguments = POOL_ARRAY(t->ad->pool, LLVMValueRef, t->count);
  for (unsigned i = 0; i < t->count; i++) arguments[i] = t->operands[i].value;
  return arguments;
}

// The tape is a list of copies, one for each pointer, and so is empty for a function of values.
static LLVMValueRef record_by_copying(const ad_thunk_builder *t) {
  ad_context *ad = t->ad;
  LLVMValueRef tape = LLVMConstNull(ad->pointer);
  uint64_t count = 0;
  for (unsigned i = 0; i < t->count; i++) count += t->operands[i].count != NULL;
  LLVMValueRef bytes = ad_word(ad, count * (uint64_t)ir_size(ad, ad->pointer));
  if (count) tape = ad_call(ad, "adjit_rt_allocate", ad->pointer, 1, &bytes);
  for (unsigned i = 0, next = 0; i < t->count; i++)
    if (t->operands[i].count)
      LLVMBuildStore(ad->builder, copy_of(ad, &t->operands[i]), ad_field(ad, tape, next++ * sizeof(void *)));
  leave_result(t, ad_call_as_declared(ad, t->chosen->function, arguments_of(t)));
  return tape;
}

static LLVMValueRef record(const ad_thunk_builder *t) {
  if (t->plan.deferred) return record_by_copying(t);
  LLVMBuilderRef b = t->ad->builder;
  LLVMValueRef slot = LLVMBuildAlloca(b, t->ad->pointer, "");
  LLVMBuildStore(b, LLVMConstNull(t->ad->pointer), slot);
  ad_clear_channels(t);
  leave_result(t, call_part(t, ADJIT_RECORD, slot));
  return LLVMBuildLoad2(b, t->ad->pointer, slot, "");
}

// Each run of a rule that isn't split must find memory as the function would have. A deferred one is kept
// away from the caller's.
static void save_memory(const ad_thunk_builder *t, LLVMValueRef tape) {
  ad_context *ad = t->ad;
  for (unsigned i = 0, next = 0; i < t->count; i++) {
    ad_thunk_operand *pointer = &t->operands[i];
    if (!pointer->count) continue;
    if (t->plan.deferred) {
      LLVMValueRef copy =
          LLVMBuildLoad2(ad->builder, ad->pointer, ad_field(ad, tape, next++ * sizeof(void *)), "");
      pointer->value = pointer->is.read_only ? copy : ad_stand_in(ad, copy, pointer->bytes);
      pointer->saved = pointer->is.read_only ? NULL : copy;
    } else if (t->plan.by_lanes && !pointer->is.read_only) {
      pointer->saved = copy_of(ad, pointer);
    }
  }
}

static void run_rule(const ad_thunk_builder *t, LLVMValueRef tape) {
  for (const ad_thunk_operand *pointer = t->operands; pointer < t->operands + t->count; pointer++)
    if (pointer->saved) LLVMBuildMemCpy(t->ad->builder, pointer->value, 1, pointer->saved, 1, pointer->bytes);
  LLVMValueRef result = call_part(t, t->plan.split ? ADJIT_REPLAY : ADJIT_WHOLE, tape);
  if (!t->plan.split && !t->plan.deferred) leave_result(t, result);
}

static void run_lanes(const ad_thunk_builder *t, LLVMValueRef tape) {
  ad_counted_loop lanes = {0};
  if (t->plan.by_lanes) lanes = ad_begin_loop(t->ad, ad_word(t->ad, t->ad->spec->width));
  ad_clear_channels(t);
  ad_copy_channels(t, lanes.index, true);
  run_rule(t, tape);
  ad_copy_channels(t, lanes.index, false);
  if (t->plan.by_lanes) ad_end_loop(t->ad, lanes);
}

// What the rule takes in, the thunk gives out, and the other way round.
static void run_transposed(const ad_thunk_builder *t, LLVMValueRef tape) {
  ad_context *ad = t->ad;
  VEC_EACH (source, t->channels) {
    if (!source->in) continue;
    LLVMBasicBlockRef join = ad_begin_if(ad, LLVMBuildIsNotNull(ad->builder, source->outer, ""));
    ad_clear_channels(t);
    value_build_store(ad->builder, LLVMConstReal(source->type, 1), source->inner);
    run_rule(t, tape);
    ad_apply_row(t, source);
    ad_end_if(ad, join);
  }
}

static void replay(ad_thunk_builder *t, LLVMValueRef tape) {
  const LLVMValueRef *addresses = arguments_of(t);
  ad_make_shadows(t);
  if (!t->plan.split) save_memory(t, tape);
  ad_share_overlapping(t, addresses);
  (t->plan.transposed ? run_transposed : run_lanes)(t, tape);
}

// Scratch memory is given back, or a tape would grow with each replay. The next order may still need it, and
// so may the caller if it gets a pointer.
static bool gives_memory_back(const ad_thunk_builder *t, adjit_part part) {
  if (part == ADJIT_RECORD || t->ad->has_later_order || t->chosen->keeps_tape ||
      (t->room && ir_is_pointer(t->operands[t->count].type)))
    return false;
  bool takes = LLVMGetNamedFunction(t->ad->module, "adjit_rt_allocate") != NULL;
  for (unsigned i = 0; i < t->count; i++) takes |= t->operands[i].count != NULL;
  for (size_t i = 0; i < AD_RULE_PARTS; i++)
    takes |= t->chosen->parts[i] && LLVMIsDeclaration(t->chosen->parts[i]);
  return takes;
}

static LLVMValueRef top_of_tape(ad_context *ad) {
  LLVMValueRef head = ad_call_pure(ad, "adjit_rt_tape", ad->pointer, 0, NULL);
  return LLVMBuildLoad2(ad->builder, ad->pointer, ad_field(ad, head, offsetof(rt_head, top)), "");
}

static LLVMValueRef build(ad_context *ad, const ad_chosen_rule *chosen, adjit_part part, ad_plan plan) {
  LLVMValueRef thunk = declare(ad, chosen, part), last = LLVMGetLastParam(thunk);
  const unsigned count = LLVMCountParams(chosen->function);
  ad_thunk_builder t = {.ad = ad,
                        .chosen = chosen,
                        .plan = plan,
                        .count = count,
                        .operands = POOL_ARRAY(ad->pool, ad_thunk_operand, count + 1),
                        .room = part == ADJIT_REPLAY ? NULL : last};
  read_parameters(&t, thunk);
  ad_make_value_companions(&t);
  LLVMValueRef mark = gives_memory_back(&t, part) ? top_of_tape(ad) : NULL;
  LLVMValueRef tape = part != ADJIT_REPLAY && (plan.split || plan.deferred) ? record(&t) : last;
  if (part != ADJIT_RECORD) replay(&t, tape);
  if (mark) ad_call(ad, "adjit_rt_rewind", NULL, 1, &mark);
  value_build_return(ad->builder, part == ADJIT_RECORD ? tape : NULL);
  return thunk;
}

const char *ad_thunk(ad_context *ad, const ad_external *row, adjit_part part, LLVMValueRef call) {
  ad_chosen_rule *chosen = (ad_chosen_rule *)row;
  if (!chosen->thunks[part])
    chosen->thunks[part] = pool_format(
        ad->pool, "%s", value_name(build(ad, chosen, part, ad_plan_thunk(ad, chosen, part, call))));
  return chosen->thunks[part];
}
