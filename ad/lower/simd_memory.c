// The accesses of a SIMD loop. Where the lanes' addresses follow each other, an access is one of a vector.
// Otherwise each lane has its own, in the order of the lanes, so additions to the same place don't get lost.
#include "ad/lower/simd.h"

enum { MAX_ELEMENTS_APART = 4 };

typedef struct {
  ad_lowerer *l;
  const ir_inst *inst;
  LLVMTypeRef type;   // of a lane in memory, where a condition takes a byte
  LLVMValueRef value; // that is stored or added; null for a load
  LLVMValueRef mask;
} access;

static LLVMValueRef described(const access *a, LLVMValueRef instruction) {
  const unsigned alignment = a->inst->alignment ? a->inst->alignment : 1,
                 size = (unsigned)ir_size(a->l->ad, a->type);
  if (ad_variable_of(a->inst)) return instruction;
  return ad_describe_access(a->l, instruction, a->inst->space,
                            LLVMIsACallInst(instruction) ? 0 : (alignment | size) & -(alignment | size));
}

static LLVMValueRef load(const access *a, LLVMTypeRef type, LLVMValueRef address) {
  return described(a, LLVMBuildLoad2(a->l->b, type, address, ""));
}

static void store(const access *a, LLVMValueRef address, LLVMValueRef value) {
  described(a, LLVMBuildStore(a->l->b, value, address));
}

static LLVMValueRef add(const access *a, LLVMValueRef old, LLVMValueRef term) {
  return ad_relaxed(LLVMBuildFAdd(a->l->b, old, term, ""));
}

// Every lane has room there, whether it runs or not.
static LLVMValueRef access_all(const access *a, LLVMValueRef address) {
  LLVMTypeRef type = LLVMVectorType(a->type, a->l->simd->lanes);
  if (!a->value) return load(a, type, address);
  const bool adds = a->inst->op == IR_T_ADD_TO;
  LLVMValueRef old = a->mask || adds ? load(a, type, address) : NULL,
               value = adds ? add(a, old, a->value) : a->value;
  store(a, address, a->mask ? LLVMBuildSelect(a->l->b, a->mask, value, old, "") : value);
  return NULL;
}

static LLVMValueRef access_masked(const access *a, LLVMValueRef address) {
  ad_context *ad = a->l->ad;
  LLVMTypeRef types[] = {LLVMVectorType(a->type, a->l->simd->lanes), ad->pointer};
  LLVMValueRef value = a->value;
  if (!value || a->inst->op == IR_T_ADD_TO) {
    LLVMValueRef old = described(a, ad_call_intrinsic(ad, "llvm.masked.load", 2, types,
                                                      AD_VALUES(address, a->mask, LLVMConstNull(types[0]))));
    if (!value) return old;
    value = add(a, old, value);
  }
  described(a, ad_call_intrinsic(ad, "llvm.masked.store", 2, types, AD_VALUES(value, address, a->mask)));
  return NULL;
}

// What lies between the lanes' elements is in the same array, so whole vectors can be loaded from there, and
// the elements picked from them. The last vector ends with the last element.
static LLVMValueRef load_spaced(const access *a, int64_t apart) {
  ad_lowerer *l = a->l;
  const unsigned lanes = l->simd->lanes, gap = (unsigned)(apart < 0 ? -apart : apart);
  LLVMTypeRef type = LLVMVectorType(a->type, lanes);
  LLVMValueRef lowest = ad_lane_of(l, a->inst->operands[0], apart < 0 ? lanes - 1 : 0),
               all = LLVMGetPoison(type);
  for (unsigned part = 0; part < gap; part++) {
    const unsigned first = (part * lanes) - (part + 1 == gap ? gap - 1 : 0);
    LLVMValueRef picks = NULL,
                 some = load(a, type, ad_field(l->ad, lowest, first * (size_t)ir_size(l->ad, a->type)));
    for (unsigned lane = 0; lane < lanes; lane++) {
      const unsigned element = gap * (apart < 0 ? lanes - 1 - lane : lane);
      const bool is_here = element >= first && element < first + lanes;
      picks = ad_set_lane(l, picks, lane,
                          LLVMConstInt(l->ad->i32, is_here ? lanes + element - first : lane, false));
    }
    all = LLVMBuildShuffleVector(l->b, all, some, picks, "");
  }
  return all;
}

// A wide load of bytes that a narrower store has just written would wait for it.
static bool follows_store(const access *a) {
  for (const ir_inst *inst = a->inst->previous; inst; inst = inst->previous)
    if (!inst->type && ir_effects(inst) && inst->space.owner == a->inst->space.owner &&
        inst->space.shadow == a->inst->space.shadow)
      return true;
  return false;
}

LLVMValueRef ad_spare_memory(ad_lowerer *l) {
  if (!l->simd->spare) l->simd->spare = ad_stack_slot(l, ad_lanes_of(l->ad, l->ad->i64), true);
  return l->simd->spare;
}

static LLVMValueRef access_each(const access *a) {
  ad_lowerer *l = a->l;
  LLVMValueRef all = NULL;
  for (unsigned lane = 0; lane < l->simd->lanes; lane++) {
    LLVMValueRef address = ad_lane_of(l, a->inst->operands[0], lane);
    if (a->mask)
      address = LLVMBuildSelect(l->b, ad_get_lane(l, a->mask, lane), address, ad_spare_memory(l), "");
    if (!a->value) {
      all = ad_set_lane(l, all, lane, load(a, a->type, address));
      continue;
    }
    LLVMValueRef value = ad_get_lane(l, a->value, lane);
    store(a, address, a->inst->op == IR_T_ADD_TO ? add(a, load(a, a->type, address), value) : value);
  }
  return all;
}

static void add_all_to_one(const access *a, LLVMValueRef address) {
  LLVMValueRef terms = a->value;
  if (a->mask) terms = LLVMBuildSelect(a->l->b, a->mask, terms, LLVMConstNull(LLVMTypeOf(terms)), "");
  LLVMValueRef sum = ad_sum_lanes(a->l, terms);
  store(a, address, add(a, load(a, a->type, address), sum));
}

static LLVMValueRef access_by_shape(const access *a) {
  const ad_divergence *d = &a->l->simd->divergence;
  ir_inst *place = a->inst->operands[0];
  const int64_t size = ir_size(a->l->ad, a->type);
  int64_t step = 0;
  if (place->op == IR_VARIABLE) return access_all(a, ad_lowered(a->l, place));
  if (!ad_varies(d, place)) {
    add_all_to_one(a, ad_lowered(a->l, place));
    return NULL;
  }
  if (!ad_match_step(d, place, &step) || !step || step % size) return access_each(a);
  // The function's own `a[i & 3]` has the same form as an interleaved block, but another origin.
  const bool is_private =
      place->op == IR_OFFSET && place->origin == d->loop->origin && ad_is_lane(place->operands[1], d->loop);
  if (step == size)
    return (a->mask && !is_private ? access_masked : access_all)(a, ad_lane_of(a->l, place, 0));
  const bool is_near = step <= MAX_ELEMENTS_APART * size && step >= -MAX_ELEMENTS_APART * size;
  return is_near && !a->value && !a->mask && !follows_store(a) ? load_spaced(a, step / size) : access_each(a);
}

LLVMValueRef ad_lower_simd_access(ad_lowerer *l, const ir_inst *inst) {
  ir_inst *value = inst->type ? NULL : inst->operands[inst->count - 1];
  LLVMTypeRef type = value ? value->type : inst->type;
  access a = {l, inst, type == l->ad->i1 ? l->ad->i8 : type, value ? ad_vector_of(l, value) : NULL,
              l->simd->mask};
  if (inst->flags & IR_TO_TAPE)
    a.mask = NULL; // each iteration has its place there, whether it uses it or not
  if (value && type != a.type)
    a.value = LLVMBuildZExt(l->b, a.value, LLVMVectorType(a.type, l->simd->lanes), "");
  LLVMValueRef loaded = access_by_shape(&a);
  return loaded && type != a.type ? LLVMBuildTrunc(l->b, loaded, LLVMVectorType(type, l->simd->lanes), "")
                                  : loaded;
}
