#include "ad/memory/layout.h"

#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

enum { WORD = 8 };

typedef struct {
  ad_context *ad;
  map layouts;                // by node
  VEC(const ad_node *) nodes; // in the order in which they were reached
} finder;

static ad_pointer pointer_of(finder *f, const ad_slot *slot) {
  if (!slot || !slot->target.node) return (ad_pointer){0};
  const ad_ref ref = ad_resolve(slot->target);
  ad_layout *layout = map_get(&f->layouts, ref.node);
  if (layout) return (ad_pointer){layout, ref.offset};
  *(layout = POOL_NEW(f->ad->pool, ad_layout)) = (ad_layout){
      .stride = ref.node->stride, .low = ref.offset, .high = ref.offset, .is_bounded = !ref.node->stride};
  map_put(f->ad->pool, &f->layouts, ref.node, layout);
  VEC_PUSH(f->ad->pool, f->nodes, ref.node);
  return (ad_pointer){layout, ref.offset};
}

static void cover(ad_layout *layout, int64_t offset, int64_t size) {
  if (offset < layout->low) layout->low = offset;
  if (offset + size > layout->high) layout->high = offset + size;
}

// A cell is less than a word only where the stride is, and then any word may be its pointer.
static void read_cells(finder *f, const ad_node *node, ad_layout *layout) {
  VEC_EACH (cell, node->cells) {
    cover(layout, cell->offset, cell->size);
    layout->leads_to_numbers |= cell->slot.kinds & AD_FLOATS && !(cell->slot.kinds & AD_GUESSED);
    for (int64_t at = 0; cell->slot.kinds & AD_HOLDS_POINTER && at < cell->size; at += WORD)
      VEC_PUSH(f->ad->pool, layout->links, ((ad_link){cell->offset + at, pointer_of(f, &cell->slot)}));
  }
}

// Whether the derivative of a call may touch more of an argument's shadow than the cells show.
static bool hides_extent(const ad_context *ad, const ir_inst *call) {
  if (ir_calls(call, AD_CALLS_POINTER)) return !map_get(&ad->memory->tried, call);
  if (!ir_calls(call, AD_CALLS_EXTERNAL) || call->external->kind == AD_TRUSTED) return false;
  return call->external->kind != AD_INACTIVE || (call->external->to.medium && call->external->writes);
}

// Bytes of no known kind count as numbers only where a derivative would go along with them. Indices don't.
static bool moves_tangents(ad_context *ad, ir_inst *inst, unsigned operand, const ad_node *node) {
  if (operand >= ir_count_addresses(inst)) return false;
  if (inst->op == IR_LOAD || inst->op == IR_STORE)
    return ad_has_tangent(ad_slot_of(ad, inst->op == IR_LOAD ? inst : inst->operands[1]));
  VEC_EACH (cell, node->cells)
    if (ad_has_tangent(&cell->slot)) return true;
  return false;
}

static void read_use(const finder *f, ir_inst *inst, unsigned operand) {
  const ad_node *node = ad_node_of(f->ad, inst->operands[operand]);
  ad_layout *layout = node ? map_get(&f->layouts, node) : NULL;
  int64_t size = 0;
  if (!layout) return;
  if ((inst->op == IR_COPY || inst->op == IR_FILL) && operand < ir_count_addresses(inst)) {
    layout->is_bounded &= ir_is_number(inst->operands[2], &size);
    cover(layout, ad_resolve(ad_known_slot(f->ad, inst->operands[operand])->target).offset, size);
  }
  layout->is_bounded &= !hides_extent(f->ad, inst);
  layout->leads_to_numbers |= ad_calls_external(inst, AD_RULED) || moves_tangents(f->ad, inst, operand, node);
}

static void spread_numbers(const finder *f) {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = f->nodes.count; i-- > 0;) {
      ad_layout *layout = map_get(&f->layouts, f->nodes.at[i]);
      VEC_EACH (link, layout->links)
        if (!layout->leads_to_numbers && link.target.layout && link.target.layout->leads_to_numbers)
          changed = layout->leads_to_numbers = true;
    }
  }
}

ad_pointer *ad_find_layouts(ad_context *ad) {
  finder f = {.ad = ad};
  const ir_function *root = ad_root(ad);
  ad_pointer *parameters = POOL_ARRAY(ad->pool, ad_pointer, LLVMCountParams(root->origin));
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(root->origin, i));
    if (ir_is_pointer(type) && ad->spec->parameters[i] != AD_CONST)
      parameters[i] = pointer_of(&f, ad_known_slot(ad, *next));
    next += ad_count_scalars(type);
  }
  VEC_EACH (node, f.nodes) read_cells(&f, node, map_get(&f.layouts, node));
  AD_WALK_RETURNING (inst, ad)
    for (unsigned i = 0; i < inst->count; i++) read_use(&f, inst, i);
  spread_numbers(&f);
  return parameters;
}
