// Gives a rule the companions that it was written for, out of those that its thunk has.
#include "ad/extensions/rules/thunk.h"
#include "ad/lower/lower.h"

static ad_channel *add_channel(ad_thunk_builder *t, ad_channel made) {
  ad_channel *channel = POOL_NEW(t->ad->pool, ad_channel);
  *channel = made;
  channel->count = ad_unless(t->ad, LLVMBuildIsNull(t->ad->builder, made.outer, ""), made.count);
  VEC_PUSH(t->ad->pool, t->channels, channel);
  return channel;
}

static void make_value_companion(ad_thunk_builder *t, ad_thunk_operand *operand, bool in) {
  ad_context *ad = t->ad;
  const uint64_t width = t->chosen->rule->width;
  operand->companion = LLVMBuildAlloca(ad->builder, LLVMArrayType2(operand->type, width), "");
  LLVMValueRef *outer = operand->outer;
  PREP_EACH (scalar, ad_scalars_of(ad, operand->type)) {
    const ad_channel channel = {
        .type = scalar.type,
        .outer = *outer++,
        .inner = ad_element(ad, ad->i8, operand->companion, ad_word(ad, (uint64_t)scalar.offset * width)),
        .count = ad_word(ad, 1),
        .bytes = ad_word(ad, (uint64_t)ir_size(ad, scalar.type) * width),
        .in = in,
        .out = !in};
    if (ir_is_float(scalar.type)) add_channel(t, channel);
  }
}

// These are always the thunk's own variables, which cost nothing once the rule is inlined.
void ad_make_value_companions(ad_thunk_builder *t) {
  for (unsigned i = 0; i <= t->count; i++)
    if (t->operands[i].is.active && !ir_is_pointer(t->operands[i].type))
      make_value_companion(t, &t->operands[i], (i == t->count) == ad_mode_is_reverse(t->chosen->rule->mode));
}

static LLVMValueRef lacks_shadow(ad_context *ad, const ad_thunk_operand *pointer) {
  LLVMValueRef has_memory =
      LLVMBuildIsNotNull(ad->builder, pointer->count ? pointer->count : pointer->value, "");
  return LLVMBuildAnd(ad->builder, has_memory, LLVMBuildIsNull(ad->builder, *pointer->outer, ""), "");
}

static void clear(ad_context *ad, LLVMValueRef block, LLVMValueRef bytes) {
  LLVMBuildMemSet(ad->builder, block, LLVMConstNull(ad->i8), bytes, 1);
}

static void make_shadow(ad_thunk_builder *t, ad_thunk_operand *pointer) {
  ad_context *ad = t->ad;
  const bool reverse = ad_mode_is_reverse(t->chosen->rule->mode), written = !pointer->is.read_only;
  LLVMValueRef bytes = LLVMBuildMul(ad->builder, pointer->bytes, ad_word(ad, t->chosen->rule->width), "");
  if (t->plan.by_lanes) {
    pointer->companion = ad_stand_in(ad, pointer->value, bytes);
    pointer->channel = add_channel(t, (ad_channel){.type = pointer->is.element == 4 ? ad->f32 : ad->f64,
                                                   .outer = *pointer->outer,
                                                   .inner = pointer->companion,
                                                   .count = pointer->count,
                                                   .bytes = bytes,
                                                   .in = written || !reverse,
                                                   .out = written || reverse});
  } else if (!written) {
    LLVMValueRef present = LLVMBuildIsNotNull(ad->builder, *pointer->outer, "");
    bytes = ad_unless(ad, present, bytes);
    LLVMValueRef zeros = ad_stand_in(ad, pointer->value, bytes);
    clear(ad, zeros, bytes);
    pointer->companion = LLVMBuildSelect(ad->builder, present, *pointer->outer, zeros, "");
  }
}

// With no extent to go by, the zeros come from the shadow map of the whole mapping.
static void map_if_constant(ad_context *ad, ad_thunk_operand *pointer) {
  LLVMBasicBlockRef join = ad_begin_if(ad, lacks_shadow(ad, pointer));
  LLVMValueRef zeros = ad_call(ad, "adjit_rt_find_shadow", ad->pointer,
                               AD_VALUES(pointer->value, ad_word(ad, 1), LLVMConstInt(ad->i32, true, false)));
  pointer->companion = ad_end_if_with(ad, join, zeros, *pointer->outer);
}

// Zeros can stand in for the shadow of what is only read. What is written may be read back, and would have
// lost its derivative.
void ad_make_shadows(ad_thunk_builder *t) {
  for (unsigned i = 0; i < t->count; i++) {
    ad_thunk_operand *pointer = &t->operands[i];
    if (!pointer->is.active || !ir_is_pointer(pointer->type)) continue;
    const bool unbounded = t->chosen->rule->registered;
    if (unbounded && pointer->is.read_only && !t->ad->has_later_order)
      map_if_constant(t->ad, pointer);
    else if (unbounded || !pointer->is.read_only)
      ad_fail_when(t->ad, lacks_shadow(t->ad, pointer), ADJIT_NOT_DIFFERENTIABLE,
                   ad_message(t->ad, NULL,
                              "argument %u of '%s' has no shadow, but its rule needs one; make that memory "
                              "active, or give the rule a `const` extent for it if it is only read",
                              i + 1, value_name(t->chosen->function)));
    if (pointer->count) make_shadow(t, pointer);
  }
}

static LLVMValueRef starts_within(ad_context *ad, LLVMValueRef a, LLVMValueRef b, LLVMValueRef bytes) {
  LLVMValueRef end = LLVMBuildGEP2(ad->builder, ad->i8, b, &bytes, 1, "");
  return LLVMBuildAnd(ad->builder, LLVMBuildICmp(ad->builder, LLVMIntUGE, a, b, ""),
                      LLVMBuildICmp(ad->builder, LLVMIntULT, a, end, ""), "");
}

// Returns whether the two are one array, and fails if they overlap in any other way.
static LLVMValueRef coincide(ad_thunk_builder *t, unsigned i, unsigned j, const LLVMValueRef *addresses) {
  ad_context *ad = t->ad;
  LLVMBuilderRef b = ad->builder;
  const ad_thunk_operand *x = &t->operands[i], *y = &t->operands[j];
  LLVMValueRef both =
      LLVMBuildAnd(b, LLVMBuildIsNotNull(b, x->bytes, ""), LLVMBuildIsNotNull(b, y->bytes, ""), "");
  LLVMValueRef overlap = LLVMBuildOr(b, starts_within(ad, addresses[i], addresses[j], y->bytes),
                                     starts_within(ad, addresses[j], addresses[i], x->bytes), "");
  LLVMValueRef same = LLVMBuildAnd(b, LLVMBuildICmp(b, LLVMIntEQ, addresses[i], addresses[j], ""),
                                   LLVMBuildICmp(b, LLVMIntEQ, x->bytes, y->bytes, ""), "");
  ad_fail_when(ad, LLVMBuildAnd(b, LLVMBuildAnd(b, both, overlap, ""), LLVMBuildNot(b, same, ""), ""),
               ADJIT_NOT_DIFFERENTIABLE,
               ad_message(ad, NULL,
                          "arguments %u and %u of '%s' overlap in part, so its rule can't work on copies of "
                          "them; give it a rule for this mode and width",
                          i + 1, j + 1, value_name(t->chosen->function)));
  return same;
}

// The copies of an array that is written must alias as the originals do.
void ad_share_overlapping(ad_thunk_builder *t, const LLVMValueRef *addresses) {
  LLVMBuilderRef b = t->ad->builder;
  for (unsigned j = 0; j < t->count; j++)
    for (unsigned i = 0; i < t->count; i++) {
      ad_thunk_operand *other = &t->operands[i];
      const ad_thunk_operand *written = &t->operands[j];
      const bool channels = other->channel && written->channel;
      if (!written->count || written->is.read_only || !other->count || (i <= j && !other->is.read_only) ||
          !(channels || t->plan.deferred))
        continue;
      LLVMValueRef same = coincide(t, i, j, addresses);
      other->value = LLVMBuildSelect(b, same, written->value, other->value, "");
      if (!channels) continue;
      other->companion = LLVMBuildSelect(b, same, written->companion, other->companion, "");
      other->channel->count = ad_unless(t->ad, same, other->channel->count);
    }
}

void ad_clear_channels(const ad_thunk_builder *t) {
  VEC_EACH (channel, t->channels) clear(t->ad, channel->inner, channel->bytes);
}

// A shadow is no more aligned than its primal, which may be packed.
static void put(ad_context *ad, LLVMValueRef address, LLVMValueRef value, bool add) {
  if (add)
    value = LLVMBuildFAdd(ad->builder, value_build_load(ad->builder, LLVMTypeOf(value), address), value, "");
  value_build_store(ad->builder, value, address);
}

static LLVMValueRef times_width(ad_context *ad, LLVMValueRef value, unsigned width) {
  return LLVMBuildNSWMul(ad->builder, value, ad_word(ad, width), "");
}

// A rule of another width works in its first lane.
static void copy_channel(const ad_thunk_builder *t, const ad_channel *c, LLVMValueRef lane, bool in) {
  ad_context *ad = t->ad;
  const ad_counted_loop loop = ad_begin_loop(ad, times_width(ad, c->count, lane ? 1 : ad->spec->width));
  LLVMValueRef i = loop.index;
  LLVMValueRef inner =
      ad_element(ad, c->type, c->inner, lane ? times_width(ad, i, t->chosen->rule->width) : i);
  if (lane) i = LLVMBuildNSWAdd(ad->builder, times_width(ad, i, ad->spec->width), lane, "");
  LLVMValueRef outer = ad_element(ad, c->type, c->outer, i);
  put(ad, in ? inner : outer, value_build_load(ad->builder, c->type, in ? outer : inner),
      !c->in && ad_is_reverse(ad));
  ad_end_loop(ad, loop);
}

void ad_copy_channels(const ad_thunk_builder *t, LLVMValueRef lane, bool in) {
  VEC_EACH (channel, t->channels)
    if (in ? channel->in : channel->out) copy_channel(t, channel, lane, in);
}

void ad_apply_row(const ad_thunk_builder *t, const ad_channel *source) {
  ad_context *ad = t->ad;
  VEC_EACH (sink, t->channels) {
    if (!sink->out) continue;
    const ad_counted_loop loop = ad_begin_loop(ad, times_width(ad, sink->count, ad->spec->width));
    LLVMValueRef given =
        value_build_load(ad->builder, sink->type, ad_element(ad, sink->type, sink->outer, loop.index));
    // This product keeps a zero derivative zero, whatever the partial.
    LLVMValueRef term =
        ad_call_pure(ad, "adjit_times", sink->type,
                     AD_VALUES(given, value_build_load(ad->builder, sink->type, sink->inner)));
    put(ad, ad_element(ad, source->type, source->outer, loop.index),
        LLVMBuildFPCast(ad->builder, term, source->type, ""), true);
    ad_end_loop(ad, loop);
  }
}
