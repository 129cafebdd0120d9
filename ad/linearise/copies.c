// The rules for copies and fills of raw bytes.
#include "ad/linearise/transfer.h"

// A transfer of any length between two places in the graph, as a function.
typedef struct ad_mover {
  ad_ref to, from; // a fill has no `from.node`
  bool overlaps;
  ir_function function;
} mover;

static bool is_same(ad_ref a, ad_ref b) { return a.node == b.node && a.offset == b.offset; }

static void take_parameters(ad_context *ad, ir_function *function, ad_place *place) {
  ir_inst *primal = ir_parameter(ad, function, ad->pointer),
          *shadow = ir_parameter(ad, function, ad->pointer);
  place->alignment = 1; // other calls may have less than this one
  if (place->primal) place->primal = primal;
  if (place->shadow) place->shadow = shadow;
}

static ir_function *mover_for(ad_context *ad, transfer t) {
  const ad_ref to = ad_resolve(t.to.ref), from = t.from.primal ? ad_resolve(t.from.ref) : (ad_ref){0};
  VEC_EACH (m, ad->memory->movers)
    if (is_same(m->to, to) && is_same(m->from, from) && m->overlaps == t.overlaps) return &m->function;
  mover *m = POOL_NEW(ad->pool, mover);
  *m = (mover){to, from, t.overlaps, {.origin = ad_root(ad)->origin, .is_active = true}};
  VEC_PUSH(ad->pool, ad->memory->movers, m);
  VEC_PUSH(ad->pool, ad->functions, &m->function);
  const ir_cursor caller = ad->cursor;
  ir_at_end(ad, &m->function.body);
  take_parameters(ad, &m->function, &t.to);
  take_parameters(ad, &m->function, &t.from);
  t.bytes = ir_parameter(ad, &m->function, ad->i64);
  t.to.live = ir_is_set(ad, t.to.shadow);
  if (t.from.shadow) t.from.live = ir_is_set(ad, t.from.shadow);
  ad_transfer_companions(ad, t);
  ir_emit(ad, IR_RETURN, NULL, 0, NULL);
  ad->cursor = caller;
  return &m->function;
}

static void add_operands(ad_context *ad, ir_inst *call, ad_place place) {
  ir_add_operand(ad, call, place.primal ? place.primal : ir_zero(ad, ad->pointer));
  ir_add_operand(
      ad, call,
      ad_shadow_value(ad, (ir_companions){.shadow = place.shadow, .live = place.live}, ad->pointer));
}

// Where pointers and numbers mix, the loops for a transfer are long, and a container has hundreds of them.
static void move_or_call(ad_context *ad, transfer t) {
  const ad_node *to = ad_resolve(t.to.ref).node, *from = t.from.primal ? ad_resolve(t.from.ref).node : to;
  const bool loses_layout = to->stride && to->stride < WORD && from->stride && from->stride < WORD;
  if (!(to->flags & AD_MIXED) || (ir_is_number(t.bytes, NULL) && !loses_layout)) {
    ad_transfer_companions(ad, t);
    return;
  }
  ir_inst *call = ir_emit(ad, IR_CALL, NULL, 0, NULL);
  call->callee = mover_for(ad, t);
  ir_before(ad, call);
  add_operands(ad, call, t.to);
  add_operands(ad, call, t.from);
  ir_add_operand(ad, call, t.bytes);
  ir_after(ad, call);
}

void ad_copy_companions(ad_context *ad, ad_place to, ad_place from, ir_inst *bytes, bool overlaps) {
  if (to.shadow) move_or_call(ad, (transfer){to, from, bytes, overlaps});
}

void ad_clear_companions(ad_context *ad, ad_place place, ir_inst *bytes) {
  if (!place.shadow) return;
  unsigned kinds = place.ref.node->flags & AD_DUAL ? AD_FLOATS : 0;
  VEC_EACH (cell, place.ref.node->cells) kinds |= ad_carried_kinds(&cell->slot);
  if (kinds & AD_HOLDS_POINTER &&
      place.ref.node->flags & AD_DUAL) { // a replay must leave the caller's pointers
    move_or_call(ad, (transfer){.to = place, .bytes = bytes});
    return;
  }
  ir_inst *size = ir_binary_by(ad, LLVMMul, bytes, ad->spec->width);
  if (kinds & AD_HOLDS_POINTER) {
    ir_inst *branch = ir_if(ad, place.live);
    IR_EMIT(ad, IR_FILL, NULL, place.shadow, ir_zero(ad, ad->i8), size);
    ir_after(ad, branch);
  }
  if (kinds & AD_FLOATS) IR_EMIT(ad, IR_T_CLEAR, NULL, place.shadow, place.live, size)->space = place.space;
}
