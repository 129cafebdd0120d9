#include "ad/checks/spans.h"

#include "ad/loops/ranges.h"
#include "ad/memory/footprint.h"
#include "ad/memory/memory.h"

// Of a library's call, only the first byte is known.
static unsigned count_addresses(const ir_inst *inst) {
  if (inst->flags & IR_NO_RETURN) return 0;
  if (inst->op == IR_OPAQUE) return inst->kind == AD_CALLS_EXTERNAL ? inst->count - 1 : 0;
  return ir_count_addresses(inst);
}

// What is true of any number that the access may touch.
static ad_cell numbers_accessed(const ad_context *ad, const ir_inst *inst, unsigned operand) {
  ad_cell all = {0};
  const ad_node *node = operand < count_addresses(inst) ? ad_node_of(ad, inst->operands[operand]) : NULL;
  if (!node || !ir_is_pointer(inst->operands[operand]->type) ||
      !(node->flags & (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL)))
    return all;
  // A variable's own memory may have such a node, but ad/linearise/globals.c compares that with the
  // arguments.
  const ir_inst *base = ir_base(inst->operands[operand]);
  if (base->op == IR_CONSTANT || ad_is_allocation(base)) return all;
  if (inst->op == IR_LOAD) return ad_known_slot(ad, inst) ? (ad_cell){.slot = *ad_known_slot(ad, inst)} : all;
  VEC_EACH (cell, node->cells) {
    if (!(cell->slot.kinds & AD_FLOATS)) continue;
    all.slot.kinds |= cell->slot.kinds;
    all.slot.active |= cell->slot.active;
    all.slot.useful |= cell->slot.useful;
    all.written |= cell->written;
  }
  return all;
}

bool ad_reaches_numbers_by_global(const ad_context *ad, const ir_inst *inst, unsigned operand) {
  const ad_cell numbers = numbers_accessed(ad, inst, operand);
  return numbers.slot.kinds & AD_FLOATS && (numbers.slot.useful || numbers.written) &&
         ad_node_of(ad, inst->operands[operand])->flags & AD_BEHIND_GLOBAL;
}

bool ad_reaches_callers_numbers(const ad_context *ad, const ir_inst *inst, unsigned operand) {
  return inst->op != IR_OPAQUE && numbers_accessed(ad, inst, operand).slot.kinds & AD_FLOATS;
}

static ir_inst *without_constants(ir_inst *address, int64_t *offset) {
  int64_t index = 0;
  for (; address->op == IR_OFFSET && ir_is_number(address->operands[1], &index);
       address = address->operands[0])
    *offset += index * address->scale;
  return address;
}

// The offset that comes before any index.
static int64_t member_of(ir_inst *address) {
  int64_t offset = 0;
  while ((address = without_constants(address, &offset))->op == IR_OFFSET)
    offset = 0, address = address->operands[0];
  return offset;
}

// An active array may lie between two members of a Const struct, so those are kept apart.
static ad_running_span *span_like(ad_context *ad, ad_running_spans *all, map *by_pointer,
                                  ad_running_span like) {
  enum { MOST_FOR_POINTER = 8 };
  ad_running_spans *own = map_get(by_pointer, like.pointer);
  if (!own) map_put(ad->pool, by_pointer, like.pointer, own = POOL_NEW(ad->pool, ad_running_spans));
  VEC_EACH (s, *own) {
    if (s->writes != like.writes || s->is_global != like.is_global || s->is_start != like.is_start ||
        (own->count < MOST_FOR_POINTER && (like.first > s->last || like.last < s->first)))
      continue;
    if (like.first < s->first) s->first = like.first;
    if (like.last > s->last) s->last = like.last;
    s->is_useful |= like.is_useful;
    s->is_active |= like.is_active;
    return s;
  }
  ad_running_span *fresh = POOL_NEW(ad->pool, ad_running_span);
  *fresh = like;
  VEC_PUSH(ad->pool, *own, fresh);
  VEC_PUSH(ad->pool, *all, fresh);
  return fresh;
}

static void add_site(ad_context *ad, ad_running_span *s, ad_site site) {
  enum { LOOK_BACK = 8 };
  for (size_t i = s->sites.count > LOOK_BACK ? s->sites.count - LOOK_BACK : 0; i < s->sites.count; i++) {
    ad_site *other = s->sites.at[i];
    if (other->address != site.address || other->first->parent != site.first->parent || other->bytes ||
        site.bytes)
      continue;
    if (site.low < other->low) other->low = site.low;
    if (site.high > other->high) other->high = site.high;
    return;
  }
  VEC_PUSH(ad->pool, s->sites, POOL_NEW(ad->pool, ad_site));
  *s->sites.at[s->sites.count - 1] = site;
}

static ad_site site_of(const ad_context *ad, ir_inst *access, unsigned operand) {
  ad_site site = {.first = access};
  int64_t size = 1;
  site.address = without_constants(access->operands[operand], &site.low);
  if (access->op == IR_LOAD || access->op == IR_STORE)
    size = ad_bytes_accessed(ad, access);
  else if (access->op != IR_OPAQUE && !ir_is_number(access->operands[2], &size))
    site.bytes = access->operands[2];
  site.high = site.low + size;
  return site;
}

// As clang's alias information has it: a member's tag names the struct, and then the member's own type.
static bool is_to_member(const ad_context *ad, const ir_inst *access) {
  if (!LLVMIsALoadInst(access->origin) && !LLVMIsAStoreInst(access->origin)) return false;
  unsigned count = 0;
  LLVMValueRef tag = LLVMGetMetadata(access->origin, value_metadata_kind(ad->llvm, "tbaa"));
  LLVMValueRef *types = value_node_operands(ad->pool, tag, &count);
  return count > 1 && types[0] != types[1];
}

// An array that starts within an argument is that argument, even where only its later elements are used. A
// struct may just have the argument as its first member.
static bool is_to_array(const ad_context *ad, const ir_inst *access, ir_inst *address) {
  bool is_array = address->op == IR_OFFSET && ir_base(address)->op == IR_LOAD && !is_to_member(ad, access);
  VEC_EACH (cell, ad_node_of(ad, address)->cells) is_array &= !(cell->slot.kinds & AD_HOLDS_POINTER);
  return is_array;
}

ad_running_spans ad_list_running_spans(ad_context *ad) {
  ad_running_spans all = {0};
  map by_pointer = {0};
  AD_WALK (inst, ad)
    for (unsigned i = 0; function_of_inst->is_active && i < count_addresses(inst); i++) {
      const bool is_global = ad_reaches_numbers_by_global(ad, inst, i);
      if (!is_global && !ad_reaches_callers_numbers(ad, inst, i)) continue;
      ir_inst *address = inst->operands[i];
      const ad_site site = site_of(ad, inst, i);
      const ad_slot numbers = numbers_accessed(ad, inst, i).slot;
      ad_running_span like = {function_of_inst,
                              ir_base(address),
                              !i && ir_writes_primal(inst),
                              is_global,
                              .is_useful = numbers.useful,
                              .is_active = numbers.active,
                              .first = member_of(address)};
      like.last = like.first + site.high - site.low;
      add_site(ad, span_like(ad, &all, &by_pointer, like), site);
      if (!is_global || !is_to_array(ad, inst, address)) continue;
      like.is_start = true;
      like.first = like.last = 0;
      add_site(ad, span_like(ad, &all, &by_pointer, like), (ad_site){like.pointer, inst, .high = 1});
    }
  return all;
}

void ad_keep_extreme(ad_context *ad, ir_inst *variable, LLVMIntPredicate better, ir_inst *value) {
  ir_inst *old = ir_get(ad, variable);
  ir_set(ad, variable, ir_select(ad, ir_compare(ad, (int)better, value, old), value, old));
}

void ad_after_definition(ad_context *ad, ir_function *function, ir_inst *value) {
  if (value->op == IR_PARAMETER)
    ir_at_start(ad, function);
  else
    ir_after_results(ad, value->op == IR_RESULT ? value->operands[0] : value);
}

// By the bytes from `low` to `high` after `address`.
static void extend(ad_context *ad, const ad_running_span *s, ir_inst *condition, ir_inst *address,
                   ad_span by) {
  ir_inst *offset = ir_i64(ad, 0);
  for (; address->op == IR_OFFSET; address = address->operands[0])
    offset = ir_binary(ad, LLVMAdd, offset, ir_binary_by(ad, LLVMMul, address->operands[1], address->scale));
  ad_keep_extreme(ad, s->low, LLVMIntSLT,
                  ir_select(ad, condition, ir_binary(ad, LLVMAdd, offset, by.low), ir_i64(ad, INT64_MAX)));
  ad_keep_extreme(ad, s->high, LLVMIntSGT,
                  ir_select(ad, condition, ir_binary(ad, LLVMAdd, offset, by.high), ir_i64(ad, INT64_MIN)));
}

// A branch that compares numbers is taken both ways, as it is on entry. Any other may be what keeps an index
// within its array.
static bool has_range(const ad_site *site, const ir_inst *nest, ad_access *a) {
  const ad_ahead ahead = {.loop = nest};
  for (const ir_inst *owner = site->first->parent->owner; owner != nest; owner = owner->parent->owner)
    if (owner->op == IR_IF && !ad_is_invariant(&ahead, owner->operands[0]) &&
        !ad_is_about_data(owner->operands[0]))
      return false;
  *a = (ad_access){.inst = site->first, .nest = nest, .size = site->high - site->low};
  return !site->bytes && !ad_is_in_loop(ir_base(site->address), nest) &&
         ad_match_affine(site->address, nest, &a->address) && ad_has_range(&ahead, a);
}

static void extend_by_range(ad_context *ad, const ad_running_span *s, const ad_site *site,
                            const ad_access *a) {
  ad_ahead ahead = {.loop = a->nest};
  ir_before(ad, (ir_inst *)a->nest);
  ir_inst *reached = ir_bool(ad, true);
  for (const ir_region *region = site->first->parent; region->owner != a->nest;
       region = region->owner->parent) {
    if (region->owner->op != IR_IF || !ad_is_invariant(&ahead, region->owner->operands[0])) continue;
    ir_inst *condition = ir_freeze(ad, ad_emit_ahead(ad, &ahead, region->owner->operands[0]));
    reached = ir_binary(ad, LLVMAnd, reached,
                        region == region->owner->regions[0] ? condition : ir_not(ad, condition));
  }
  const ad_range r = ad_emit_range(ad, &ahead, a);
  extend(ad, s, reached, ad_emit_start(ad, &ahead, &r),
         (ad_span){ir_i64(ad, site->low), ir_binary_by(ad, LLVMAdd, ad_emit_bytes(ad, &r), site->low)});
}

// The extremes that an index has in one region, over all of a loop around that.
typedef struct {
  const ir_inst *loop;
  const ir_region *region;
  ir_inst *least, *greatest;
} index_range;

static const index_range *track_index(ad_context *ad, map *indices, ir_inst *index, ir_inst *access,
                                      ir_inst *loop) {
  index_range *r = map_get(indices, index);
  if (r && r->loop == loop && r->region == access->parent) return r;
  map_put(ad->pool, indices, index, r = POOL_NEW(ad->pool, index_range));
  *r = (index_range){loop, access->parent, ir_variable(ad, index->type), ir_variable(ad, index->type)};
  const int64_t most = index->type == ad->i32 ? INT32_MAX : INT64_MAX;
  ir_before(ad, loop);
  ir_set(ad, r->least, ir_integer(ad, index->type, most));
  ir_set(ad, r->greatest, ir_integer(ad, index->type, -most));
  ir_before(ad, access);
  ad_keep_extreme(ad, r->least, LLVMIntSLT, index);
  ad_keep_extreme(ad, r->greatest, LLVMIntSGT, index);
  return r;
}

// The loop is left with a minimum and a maximum of the narrow index, which all its arrays share.
static bool extend_by_index(ad_context *ad, const ad_running_span *s, const ad_site *site, map *indices) {
  const ir_inst *address = site->address;
  if (address->op != IR_OFFSET || address->scale < 0 || site->bytes) return false;
  ir_inst *loop = NULL, *index = address->operands[1];
  for (ir_inst *next = ir_enclosing_loop(site->first); next && !ad_is_in_loop(address->operands[0], next);
       next = ir_enclosing_loop(next))
    loop = next;
  if (!loop) return false;
  if (index->op == IR_CAST && index->operands[0]->type == ad->i32 &&
      (index->opcode == LLVMSExt || index->flags & IR_NON_NEGATIVE))
    index = index->operands[0];
  const index_range *r = track_index(ad, indices, index, site->first, loop);
  ir_after(ad, loop);
  ir_inst *least = ir_resize(ad, ir_get(ad, r->least), ad->i64, true),
          *greatest = ir_resize(ad, ir_get(ad, r->greatest), ad->i64, true);
  extend(
      ad, s, ir_compare(ad, LLVMIntSLE, least, greatest), address->operands[0],
      (ad_span){ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMMul, least, address->scale), site->low),
                ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMMul, greatest, address->scale), site->high)});
  return true;
}

static void track_site(ad_context *ad, const ad_running_span *s, const ad_site *site, map *indices) {
  ad_access widest = {0}, next;
  ad->origin = site->first->origin;
  for (const ir_inst *loop = ir_enclosing_loop(site->first); loop && has_range(site, loop, &next);
       loop = ir_enclosing_loop(loop))
    widest = next;
  if (widest.nest) {
    extend_by_range(ad, s, site, &widest);
  } else if (!extend_by_index(ad, s, site, indices)) {
    ir_before(ad, site->first);
    extend(ad, s, site->bytes ? ir_is_set(ad, site->bytes) : ir_bool(ad, true), site->address,
           (ad_span){ir_i64(ad, site->low), site->bytes ? ir_binary_by(ad, LLVMAdd, site->bytes, site->low)
                                                        : ir_i64(ad, site->high)});
  }
}

void ad_track_span(ad_context *ad, ad_running_span *s, map *indices) {
  if (s->low) return;
  s->low = ir_variable(ad, ad->i64);
  s->high = ir_variable(ad, ad->i64);
  ad_after_definition(ad, s->function, s->pointer);
  ir_set(ad, s->low, ir_i64(ad, INT64_MAX));
  ir_set(ad, s->high, ir_i64(ad, INT64_MIN));
  VEC_EACH (site, s->sites) track_site(ad, s, site, indices);
}
