#include "ad/extensions/maps/maps.h"

#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

static void mark(ad_context *ad, ad_node *node, unsigned parameter) {
  if (node->flags & AD_CONTENDED || !(node->flags & AD_SHADOWED)) return;
  if (node->flags & AD_ORIGINS & ~(unsigned)(AD_DUAL | AD_FOREIGN | AD_READ_ONLY))
    AD_REFUSE(ad, NULL,
              "one pointer may lead either to shared parameter %u, counting from 0, or to the function's "
              "own memory; copy the shared values into that memory instead",
              parameter);
  node->flags |= AD_CONTENDED;
  VEC_EACH (cell, node->cells)
    if (cell->slot.target.node) mark(ad, ad_node_behind(&cell->slot), parameter);
}

// A rule adds to its shadows as if it were alone.
static void check_rule(ad_context *ad, const ir_inst *call) {
  for (unsigned i = 0; i + 1 < call->count; i++) {
    const ad_node *node = ad_node_of(ad, call->operands[i]);
    if (node && node->flags & AD_CONTENDED)
      AD_REFUSE(ad, call->origin,
                "'%s' is differentiated by a rule, and is given a shared active array; pass it a local copy",
                value_name(ad_callee_of(call)));
  }
}

void ad_mark_contended(ad_context *ad) {
  if (!ad->request->map) return;
  const ir_function *root = ad_root(ad);
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++) {
    if (ad->request->map->contended[i]) mark(ad, ad_ref_of(ad, *next).node, i);
    next += ad_count_scalars(LLVMTypeOf(LLVMGetParam(root->origin, i)));
  }
  AD_WALK (inst, ad)
    if (ad_calls_external(inst, AD_RULED)) check_rule(ad, inst);
}

static bool is_contended(ad_context *ad, const ir_inst *access) {
  return ad->request->map && access->space.owner == ad->request->map;
}

static const char *addition(ad_context *ad, const ir_inst *access, LLVMTypeRef type) {
  if (access->op != IR_T_ADD_TO)
    AD_REFUSE(ad, access->origin, "it may write to a shared argument; give each item its own");
  if (type != ad->f64 && type != ad->f32)
    AD_REFUSE(ad, access->origin,
              "the adjoints of a shared argument can be summed only where it is read as floats or doubles; "
              "convert it before the map");
  return type == ad->f64 ? AD_ADD_DOUBLE : AD_ADD_FLOAT;
}

AD_EXTENSION(maps) = {.accumulator = {.takes = is_contended, .writer = addition}};
