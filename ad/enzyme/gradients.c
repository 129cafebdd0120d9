// Wraps the functions that a program registers, which follow Enzyme's conventions, as the parts of a rule.
//
// Each takes the function's arguments, and a shadow after each pointer, after each integer if it likes, and
// in forward mode after each float. An augmented function returns a tape if it has one, then the result, and
// then the shadow of a pointer result. A gradient also takes the seed and then that tape, and returns the
// floats' adjoints. A forward derivative returns the result and its tangent.
#include "ad/enzyme/site.h"
#include "ad/ir/maths.h"
#include "base/llvm/attributes.h"

typedef struct {
  marking *m;
  LLVMValueRef function, registered[2]; // the augmented function or null, and the derivative
  ad_rule rule;
  unsigned count; // of the function's parameters
  LLVMTypeRef result;
  bool integer_shadows;
  mark_types tape;
  LLVMValueRef *values, *companions; // of the part that is being built; the result's companion comes last
} wrapper;

static _Noreturn void refuse(const wrapper *w, LLVMValueRef registered, const char *fault) {
  pool_fail(w->m->p.pool, ADJIT_NOT_DIFFERENTIABLE,
            "'%s' is registered for '%s', but %s; see docs/enzyme.md for its signature",
            value_name(registered), value_name(w->function), fault);
}

static bool is_number(const wrapper *w, unsigned i) {
  return w->rule.parameters[i].active && !ir_is_pointer(ad_type_at(w->function, i));
}

static bool has_shadow(const wrapper *w, unsigned i, bool tangents) {
  return is_number(w, i) ? tangents : w->rule.parameters[i].active || w->integer_shadows;
}

static unsigned count_arguments(const wrapper *w, bool tangents) {
  unsigned count = w->count;
  for (unsigned i = 0; i < w->count; i++) count += has_shadow(w, i, tangents);
  return count;
}

// An `sret` parameter is the registered function's own, unless it stands for the function's.
static LLVMTypeRef own_sret(const wrapper *w, LLVMValueRef registered) {
  return mark_sret_type(w->function) ? NULL : mark_sret_type(registered);
}

static unsigned count_given(const wrapper *w, LLVMValueRef registered) {
  return LLVMCountParams(registered) - (own_sret(w, registered) != NULL);
}

static LLVMValueRef start_part(wrapper *w, adjit_part part) {
  marking *m = w->m;
  const ad_rule_operands operands = ad_rule_convention(m->p.pool, &w->rule, w->function, part);
  LLVMValueRef made = prep_start_function(&m->p, pool_format(m->p.pool, "%s.rule", value_name(w->function)),
                                          ad_rule_type(m->p.pool, w->function, part, operands));
  w->rule.parts[part] = mark_keep(m, made);
  VEC_EACH_INDEXED (operand, i, operands)
    if (operand.kind != AD_RULE_TAPE)
      (operand.kind == AD_ARGUMENT ? w->values : w->companions)[operand.of] = LLVMGetParam(made, (unsigned)i);
  return made;
}

static value_list arguments_for(const wrapper *w, bool tangents) {
  value_list list = {0};
  for (unsigned i = 0; i < w->count; i++) {
    VEC_PUSH(w->m->p.pool, list, w->values[i]);
    if (!has_shadow(w, i, tangents)) continue;
    VEC_PUSH(w->m->p.pool, list,
             is_number(w, i) ? value_build_load(w->m->p.builder, ad_type_at(w->function, i), w->companions[i])
             : w->companions[i] ? w->companions[i]
                                : w->values[i]);
  }
  return list;
}

// Returns the scalars of its result.
static value_list call(const wrapper *w, LLVMValueRef registered, value_list arguments) {
  marking *m = w->m;
  LLVMTypeRef sret = own_sret(w, registered);
  if (arguments.count != count_given(w, registered))
    refuse(w, registered, pool_format(m->p.pool, "it doesn't have %zu parameters", arguments.count));
  value_list all = {0};
  if (sret) VEC_PUSH(m->p.pool, all, mark_zeroed_slot(m, sret));
  VEC_EACH_INDEXED (argument, i, arguments) {
    LLVMTypeRef type = ad_type_at(registered, (unsigned)all.count);
    if (!mark_can_convert(m, LLVMTypeOf(argument), type))
      refuse(w, registered, pool_format(m->p.pool, "its parameter %zu has another type", i + 1));
    VEC_PUSH(m->p.pool, all, mark_convert(m, argument, type));
  }
  LLVMValueRef value = ad_call_as_declared(&m->ad, registered, all.at);
  return ad_unpacked(&m->ad, sret ? value_build_load(m->p.builder, sret, all.at[0]) : value);
}

// Takes a value from the end of the scalars. Null if they end with no such thing.
static LLVMValueRef take_last(const wrapper *w, value_list *scalars, LLVMTypeRef type) {
  const ad_scalars wanted = ad_scalars_of(&w->m->ad, type);
  if (!wanted.count || wanted.count > scalars->count) return NULL;
  LLVMValueRef *first = scalars->at + scalars->count - wanted.count;
  VEC_EACH_INDEXED (scalar, i, wanted)
    if (!mark_can_convert(w->m, LLVMTypeOf(first[i]), scalar.type)) return NULL;
  VEC_EACH_INDEXED (scalar, index, wanted) first[index] = mark_convert(w->m, first[index], scalar.type);
  scalars->count -= wanted.count;
  return ad_pack(&w->m->ad, type, &first);
}

static bool only_reads(const wrapper *w) {
  if (LLVMIsDeclaration(w->function)) return false;
  PREP_EACH (instruction, value_instructions(w->m->p.pool, w->function))
    if (prep_has_effect(instruction) && !LLVMIsAAllocaInst(instruction) &&
        !(prep_callee(instruction) && ad_math_of_function(prep_callee(instruction))))
      return false;
  return true;
}

// Where the result isn't returned, the function is asked, unless that could repeat the rule's stores.
static LLVMValueRef result_or_own(const wrapper *w, LLVMValueRef result) {
  if (result || mark_is_void(w->result)) return result;
  bool takes_pointers = false;
  for (unsigned i = 0; i < w->count; i++) takes_pointers |= ir_is_pointer(ad_type_at(w->function, i));
  if (!takes_pointers || only_reads(w)) return ad_call_as_declared(&w->m->ad, w->function, w->values);
  return ir_is_float(w->result) ? LLVMConstReal(w->result, __builtin_nan("")) : LLVMGetPoison(w->result);
}

static void leave_companion(const wrapper *w, LLVMValueRef registered, value_list *scalars) {
  LLVMValueRef value = take_last(w, scalars, w->result);
  if (!value) refuse(w, registered, "it doesn't return the result's shadow");
  LLVMBuildStore(w->m->p.builder, value, w->companions[w->count]);
}

static void build_forward(wrapper *w) {
  start_part(w, ADJIT_WHOLE);
  value_list scalars = call(w, w->registered[1], arguments_for(w, true));
  if (w->rule.parameters[w->count].active) leave_companion(w, w->registered[1], &scalars);
  value_build_return(w->m->p.builder, result_or_own(w, take_last(w, &scalars, w->result)));
}

static LLVMTypeRef tape_type(const wrapper *w) {
  return LLVMStructTypeInContext(w->m->p.context, w->tape.at, (unsigned)w->tape.count, false);
}

static void build_record(wrapper *w) {
  ad_context *ad = &w->m->ad;
  LLVMValueRef part = start_part(w, ADJIT_RECORD), augmented = w->registered[0];
  value_list scalars =
      call(w, augmented, arguments_for(w, count_given(w, augmented) > count_arguments(w, false)));
  const size_t taped = ad_count_scalars(tape_type(w));
  if (ir_is_pointer(w->result)) leave_companion(w, augmented, &scalars);
  LLVMValueRef result = scalars.count > taped ? take_last(w, &scalars, w->result) : NULL;
  if (taped) {
    scalars.count = scalars.count < taped ? scalars.count : taped;
    LLVMValueRef tape = scalars.count ? take_last(w, &scalars, tape_type(w)) : LLVMConstNull(tape_type(w));
    if (!tape) refuse(w, augmented, "it doesn't return the tape that the derivative takes");
    LLVMValueRef room = ad_call(ad, "adjit_rule_allocate", ad->pointer,
                                AD_VALUES(ad_word(ad, (uint64_t)ir_size(ad, tape_type(w)))));
    value_build_store(ad->builder, tape, room);
    LLVMBuildStore(ad->builder, room, LLVMGetLastParam(part));
  }
  value_build_return(w->m->p.builder, result_or_own(w, result));
}

static void add_adjoints(const wrapper *w, value_list returned) {
  ad_context *ad = &w->m->ad;
  size_t next = 0;
  for (unsigned i = 0; i < w->count; i++) {
    if (!is_number(w, i)) continue;
    PREP_EACH (scalar, ad_scalars_of(ad, ad_type_at(w->function, i))) {
      if (next == returned.count || !mark_can_convert(w->m, LLVMTypeOf(returned.at[next]), scalar.type))
        refuse(w, w->registered[1], "it doesn't return an adjoint for each floating-point parameter");
      LLVMValueRef adjoint = mark_convert(w->m, returned.at[next++], scalar.type);
      if (!ir_is_float(scalar.type)) continue;
      LLVMValueRef place = prep_offset(&w->m->p, w->companions[i], (uint64_t)scalar.offset);
      LLVMBuildStore(
          ad->builder,
          LLVMBuildFAdd(ad->builder, value_build_load(ad->builder, scalar.type, place), adjoint, ""), place);
    }
  }
}

static void build_replay(wrapper *w) {
  marking *m = w->m;
  const bool reverse = ad_mode_is_reverse(w->rule.mode);
  LLVMValueRef part = start_part(w, ADJIT_REPLAY);
  value_list arguments = arguments_for(w, !reverse);
  if (reverse && is_number(w, w->count))
    VEC_PUSH(m->p.pool, arguments, value_build_load(w->m->p.builder, w->result, w->companions[w->count]));
  VEC_EACH_INDEXED (type, i, w->tape) {
    const unsigned at = (unsigned)arguments.count + (own_sret(w, w->registered[1]) != NULL);
    LLVMValueRef place = prep_offset(&m->p, LLVMGetLastParam(part),
                                     LLVMOffsetOfElement(m->p.layout, tape_type(w), (unsigned)i));
    VEC_PUSH(m->p.pool, arguments,
             attribute_byval_type(w->registered[1], at) ? place
                                                        : value_build_load(w->m->p.builder, type, place));
  }
  value_list scalars = call(w, w->registered[1], arguments);
  if (reverse)
    add_adjoints(w, scalars);
  else if (is_number(w, w->count))
    leave_companion(w, w->registered[1], &scalars);
  value_build_return(m->p.builder, NULL);
}

// Whatever the derivative takes beyond the arguments and the seed.
static void find_tape(wrapper *w) {
  LLVMValueRef derivative = w->registered[1];
  const bool reverse = ad_mode_is_reverse(w->rule.mode);
  const unsigned first = count_arguments(w, !reverse) + (reverse && is_number(w, w->count));
  for (unsigned i = first + (own_sret(w, derivative) != NULL); i < LLVMCountParams(derivative); i++) {
    LLVMTypeRef copied = attribute_byval_type(derivative, i);
    VEC_PUSH(w->m->p.pool, w->tape, copied ? copied : ad_type_at(derivative, i));
  }
}

static void promote_variables(marking *m, LLVMValueRef function) {
  if (LLVMIsDeclaration(function)) return;
  attribute_unmark(function, "optnone");
  prep_run(&m->p, function, "sroa");
}

// Whether the function is seen to store floats there, which constant memory would have no shadow for.
static bool gets_numbers(marking *m, LLVMValueRef address) {
  PREP_EACH (user, value_users(m->p.pool, address)) {
    if (LLVMIsAGetElementPtrInst(user) && LLVMGetOperand(user, 0) == address && gets_numbers(m, user))
      return true;
    if (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 1) == address &&
        mark_holds_floats(LLVMTypeOf(LLVMGetOperand(user, 0))))
      return true;
  }
  return false;
}

ad_rule mark_adapt_rule(marking *m, LLVMValueRef function, LLVMValueRef augmented, LLVMValueRef derivative,
                        ad_mode mode) {
  const unsigned count = LLVMCountParams(function);
  ad_rule_parameter *parameters = POOL_ARRAY(m->p.pool, ad_rule_parameter, count + 1);
  promote_variables(m, function);
  for (unsigned i = 0; i <= count; i++) {
    parameters[i].active = ad_may_be_active(function, i);
    parameters[i].read_only = i < count && !gets_numbers(m, LLVMGetParam(function, i));
  }
  wrapper w = {.m = m,
               .function = function,
               .registered = {augmented, derivative},
               .rule = {.kind = AD_RULED,
                        .mode = mode,
                        .width = 1,
                        .parameters = parameters,
                        .parameter_count = count + 1,
                        .registered = true},
               .count = count,
               .result = ad_type_at(function, count),
               .integer_shadows = true,
               .values = POOL_ARRAY(m->p.pool, LLVMValueRef, count),
               .companions = POOL_ARRAY(m->p.pool, LLVMValueRef, count + 1)};
  w.integer_shadows = count_given(&w, augmented ? augmented : derivative) >= count_arguments(&w, !augmented);
  if (!augmented) {
    build_forward(&w);
    return w.rule;
  }
  find_tape(&w);
  build_record(&w);
  build_replay(&w);
  return w.rule;
}
