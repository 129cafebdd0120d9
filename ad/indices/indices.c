#include "ad/indices/indices.h"

#include "ad/indices/rewriter.h"
#include "ad/loops/nest.h"

static void split_loops(ad_rewriter *r, const ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->op == IR_LOOP && ad_is_innermost(inst))
      ad_split_edges(r, inst);
    else
      for (int i = 0; i < 2 && inst->regions[i]; i++) split_loops(r, inst->regions[i]);
  }
}

// The outermost loop is tried first, as a form over a whole nest serves each of its loops.
static void version_nests(ad_rewriter *r, const ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->region_flags & IR_LEAVE_SCALAR) continue;
    const ir_inst *rest = inst->op == IR_LOOP ? ad_version_if_narrow(r, inst) : inst;
    for (int i = 0; i < 2 && rest->regions[i]; i++) version_nests(r, rest->regions[i]);
  }
}

// A later order would copy the copies, and the loops of a map's item aren't vectorised.
void ad_straighten_indices(ad_context *ad, ir_function *function) {
  ad_rewriter r = {.ad = ad, .function = function};
  if (ad->has_later_order || ad->request->map) return;
  if (ad_may(ad, AD_WIDEN)) ad_widen_by_flags(ad, function);
  if (ad_may(ad, AD_PEEL)) split_loops(&r, &function->body);
  if (ad_may(ad, AD_WIDEN)) version_nests(&r, &function->body);
}
