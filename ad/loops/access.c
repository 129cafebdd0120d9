#include "ad/loops/access.h"

enum { MAX_DEPTH = 12, MAX_FACTOR = 1 << 24 };

static bool add_term(ad_affine *form, ir_inst *value, int64_t factor) {
  size_t i = 0;
  while (i < form->count && form->terms[i].value != value) i++;
  if (i == AD_MAX_TERMS) return false;
  form->count += i == form->count;
  form->terms[i].value = value;
  form->terms[i].factor += factor;
  if (form->terms[i].factor) return true;
  form->terms[i] = form->terms[--form->count];
  form->terms[form->count].factor = 0;
  return true;
}

static bool is_small(int64_t number) { return number > -MAX_FACTOR && number < MAX_FACTOR; }

// Only 64-bit arithmetic is taken apart, as that wraps round exactly as addresses do.
static bool add(ad_affine *form, ir_inst *value, int64_t factor, const ir_inst *loop, int depth) {
  int64_t n = 0;
  ir_inst *const *v = value->operands;
  if (!is_small(factor) || depth > MAX_DEPTH) return false;
  if (value == ir_index(loop) || (ir_is_number(value, &n) && is_small(n))) {
    *(value == ir_index(loop) ? &form->stride : &form->constant) +=
        value == ir_index(loop) ? factor : factor * n;
    return true;
  }
  if (value->op == IR_OFFSET && is_small(value->scale))
    return add(form, v[0], factor, loop, depth + 1) &&
           add(form, v[1], factor * value->scale, loop, depth + 1);
  if (ir_is_binary(value, LLVMAdd) || ir_is_binary(value, LLVMSub) ||
      (ir_is_binary(value, LLVMOr) && value->flags & IR_DISJOINT))
    return add(form, v[0], factor, loop, depth + 1) &&
           add(form, v[1], value->opcode == LLVMSub ? -factor : factor, loop, depth + 1);
  if (value->op == IR_BINARY && ir_is_number(v[1], &n) && is_small(n)) {
    if (value->opcode == LLVMXor && n == -1)
      return add(form, v[1], factor, loop, depth + 1) && add(form, v[0], -factor, loop, depth + 1);
    if (value->opcode == LLVMMul) return add(form, v[0], factor * n, loop, depth + 1);
    if (value->opcode == LLVMShl && n >= 0 && n < 24)
      return add(form, v[0], factor * (INT64_C(1) << n), loop, depth + 1);
  }
  return !(value->parent && ir_encloses(loop->regions[0], value->parent)) && add_term(form, value, factor);
}

bool ad_match_affine(ir_inst *value, const ir_inst *loop, ad_affine *form) {
  *form = (ad_affine){0};
  if (add(form, value, 1, loop, 0)) return true;
  *form = (ad_affine){0};
  return false;
}

bool ad_differ_by_constant(const ad_affine *a, const ad_affine *b) {
  ad_affine difference = *a;
  bool same = a->stride == b->stride;
  for (size_t i = 0; same && i < b->count; i++)
    same = add_term(&difference, b->terms[i].value, -b->terms[i].factor);
  return same && !difference.count;
}

int64_t ad_bytes_accessed(const ad_context *ad, const ir_inst *access) {
  const int64_t size = ir_size(ad, access->type ? access->type : access->operands[access->count - 1]->type);
  return !access->linear || access->op == IR_T_RESTORE ? size : size * ad->spec->width;
}

bool ad_meet_across_iterations(const ad_context *ad, const ir_inst *a, const ir_inst *b,
                               const ir_inst *loop) {
  ad_affine first, second;
  if (!ad_may_overlap(a->space, b->space)) return false;
  if ((ir_effects(a) | ir_effects(b)) & (IR_BULK | IR_CALLS)) return true;
  if (!ad_match_affine(a->operands[0], loop, &first) || !ad_match_affine(b->operands[0], loop, &second) ||
      !first.stride || !ad_differ_by_constant(&first, &second))
    return true;
  const int64_t stride = first.stride < 0 ? -first.stride : first.stride,
                distance = second.constant - first.constant;
  const int64_t low = distance < 0 ? distance : 0,
                ends[] = {ad_bytes_accessed(ad, a), distance + ad_bytes_accessed(ad, b)};
  return (ends[0] > ends[1] ? ends[0] : ends[1]) - low > stride;
}

bool ad_meet_within_iteration(const ad_context *ad, const ir_inst *a, const ir_inst *b, const ir_inst *loop) {
  ad_affine first, second;
  if (!ad_may_overlap(a->space, b->space)) return false;
  if (!ad_match_affine(a->operands[0], loop, &first) || !ad_match_affine(b->operands[0], loop, &second) ||
      !ad_differ_by_constant(&first, &second))
    return true;
  const int64_t distance = second.constant - first.constant;
  return distance < ad_bytes_accessed(ad, a) && -distance < ad_bytes_accessed(ad, b);
}

bool ad_is_innermost(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (inst->op == IR_LOOP || inst->op == IR_CALL) return false;
  return true;
}

bool ad_may_overlap(ir_space a, ir_space b) {
  return !a.owner || !b.owner || (a.owner == b.owner && a.shadow == b.shadow);
}

ir_inst *ad_copy_slice(ad_context *ad, ir_inst *value, const ir_region *region, map *copies) {
  ir_inst *copy = map_get(copies, value), *operands[3] = {0};
  if (copy || !value->parent || !ir_encloses(region, value->parent)) return copy ? copy : value;
  for (unsigned i = 0; i < value->count; i++)
    operands[i] = ad_copy_slice(ad, value->operands[i], region, copies);
  copy = ir_clone(ad, value);
  for (unsigned i = 0; i < value->count; i++) copy->operands[i] = operands[i];
  map_put(ad->pool, copies, value, copy);
  return copy;
}

void ad_copy_region(ad_context *ad, const ir_region *region, map *copies, bool with_linear) {
  IR_EACH (inst, region) {
    if ((inst->linear && !with_linear) || inst->op == IR_INDEX) continue;
    ir_inst *first = inst->count ? inst->operands[0] : NULL, *copy = NULL;
    if (inst->regions[0])
      copy = (inst->op == IR_IF ? ir_if : ir_loop)(ad, first);
    else
      copy = ir_clone(ad, inst);
    for (unsigned i = 0; i < inst->count; i++)
      if (map_get(copies, inst->operands[i])) copy->operands[i] = map_get(copies, inst->operands[i]);
    map_put(ad->pool, copies, inst, copy);
    if (inst->op == IR_LOOP) map_put(ad->pool, copies, ir_index(inst), ir_index(copy));
    for (int i = 0; i < 2 && inst->regions[i]; i++) {
      ir_at_end(ad, copy->regions[i]);
      ad_copy_region(ad, inst->regions[i], copies, with_linear);
      ir_after(ad, copy);
    }
  }
}
