// Whether the iterations of a loop hand anything on through their scratch buffers. Proving that they don't
// takes reasoning about sizes that only the run knows. So where every iteration touches the same scratch
// addresses, the run is asked: ahead of the loop goes the skeleton of one iteration, which reports what it
// would touch.
#include "ad/loops/nest.h"
#include "ad/loops/ranges.h"
#include "ad/memory/memory.h"
#include "ad/reverse/fuse.h"
#include "base/abi/runtime.h"

#include <stdlib.h>

typedef struct {
  ad_context *ad;
  const ir_inst *loop;
  const ad_spaces *scratch;
  ir_inst *seen; // null while only checking that a skeleton can be made
  map indices;   // from a loop to the index of its skeleton
  bool possible;
} inspector;

// An address that a pass has worked out anew has no node, but the access keeps its space.
static bool is_scratch(const inspector *s, const ir_inst *inst, unsigned operand) {
  const bool has_space = (inst->op == IR_LOAD || inst->op == IR_STORE) && !inst->space.shadow;
  const ad_node *node = ad_node_of(s->ad, inst->operands[operand]);
  VEC_EACH (space, *s->scratch)
    if ((node && space.owner == node) || (has_space && space.owner == inst->space.owner)) return true;
  return false;
}

static bool has_fixed_count(void *context, ir_inst *index);

// The skeleton has the inner loops' indices, where their counts are the same in every iteration.
static ad_ahead skeleton(inspector *s) {
  return (ad_ahead){.loop = s->loop, .admits = has_fixed_count, .context = s};
}

static bool is_fixed(inspector *s, ir_inst *value) {
  const ad_ahead ahead = skeleton(s);
  return ad_is_invariant(&ahead, value);
}

static bool has_fixed_count(void *context, ir_inst *index) {
  inspector *s = context;
  const ir_inst *inner = index->parent->owner;
  return index->op == IR_INDEX && inner != s->loop && inner->count && is_fixed(s, inner->operands[0]);
}

static bool touches_scratch(const inspector *s, const ir_inst *inst) {
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i])
      if (touches_scratch(s, inner)) return true;
  const unsigned addresses = inst->op == IR_OPAQUE ? inst->count : ir_count_addresses(inst);
  for (unsigned i = 0; i < addresses && !(inst->flags & (IR_NO_RETURN | IR_NO_COMPANIONS)); i++)
    if (is_scratch(s, inst, i)) return true;
  return false;
}

// Each value is made afresh where it is wanted, from the indices of the skeleton's loops around `inst`.
static ad_ahead skeleton_at(inspector *s, const ir_inst *inst) {
  ad_ahead ahead = skeleton(s);
  for (const ir_inst *loop = ir_enclosing_loop(inst); loop != s->loop; loop = ir_enclosing_loop(loop))
    map_put(s->ad->pool, &ahead.copies, ir_index(loop), map_get(&s->indices, loop));
  return ahead;
}

static ir_inst *copy_operand(inspector *s, const ir_inst *inst, unsigned operand) {
  ad_ahead ahead = skeleton_at(s, inst);
  return ad_emit_ahead(s->ad, &ahead, inst->operands[operand]);
}

static void report(const inspector *s, bool write, ir_inst *start, ir_inst *bytes) {
  ir_runtime(s->ad, write ? "adjit_rt_inspect_write" : "adjit_rt_inspect_read", NULL,
             IR_OPERANDS(s->seen, start, bytes));
}

static int64_t size_of(const inspector *s, const ir_inst *access) {
  return ir_store_size(s->ad, access->type ? access->type : access->operands[1]->type);
}

// An innermost loop reports whole ranges: all its reads, and then the writes that leave no gaps.
static void report_ranges(inspector *s, const ir_inst *loop, bool write) {
  ad_ahead ahead = skeleton_at(s, loop);
  IR_WALK (inst, loop->regions[0]) {
    ad_access access;
    if (inst->regions[0] || !touches_scratch(s, inst)) continue;
    s->possible &= ad_match_strided(s->ad, inst, loop, &access) && ad_has_range(&ahead, &access);
    if (!s->possible || !s->seen || write != (inst->op == IR_STORE)) continue;
    access.size = size_of(s, inst);
    if (write && (inst->parent != loop->regions[0] || llabs(access.stride) > access.size)) continue;
    const ad_range range = ad_emit_range(s->ad, &ahead, &access);
    ir_inst *start = ad_emit_start(s->ad, &ahead, &range);
    report(s, write, start, ad_emit_bytes(s->ad, &range));
  }
}

static void visit_access(inspector *s, const ir_inst *access, bool certain) {
  const bool bulk = ir_effects(access) & IR_BULK;
  s->possible &= access->op != IR_OPAQUE && (!bulk || is_fixed(s, access->operands[2]));
  for (unsigned i = ir_count_addresses(access); s->possible && i-- > 0;) {
    const bool write = i == 0 && access->op != IR_LOAD;
    if (!is_scratch(s, access, i) || (write && !certain)) continue;
    s->possible = is_fixed(s, access->operands[i]);
    if (!s->possible || !s->seen) continue;
    ir_inst *bytes = bulk ? copy_operand(s, access, 2) : ir_i64(s->ad, size_of(s, access));
    report(s, write, copy_operand(s, access, i), bytes);
  }
}

static void visit(inspector *s, const ir_region *, bool certain);

// Under a branch that depends on the iteration, every read counts and no write does.
static void visit_compound(inspector *s, ir_inst *inst, bool certain) {
  const bool fixed = inst->count && is_fixed(s, inst->operands[0]);
  s->possible &= fixed || inst->op == IR_IF;
  if (!s->possible) return;
  if (inst->op == IR_LOOP && ad_is_innermost(inst)) {
    report_ranges(s, inst, false);
    if (certain) report_ranges(s, inst, true);
    return;
  }
  s->possible &= certain || inst->op == IR_IF; // its count means something only where the loop is entered
  ir_inst *twin =
      s->seen && fixed ? (inst->op == IR_IF ? ir_if : ir_loop)(s->ad, copy_operand(s, inst, 0)) : NULL;
  if (twin && inst->op == IR_LOOP) map_put(s->ad->pool, &s->indices, inst, ir_index(twin));
  for (int i = 0; i < 2 && inst->regions[i]; i++) {
    if (twin) ir_at_end(s->ad, twin->regions[i]);
    visit(s, inst->regions[i], certain && fixed);
  }
  map_put(s->ad->pool, &s->indices, inst, NULL);
  if (twin) ir_after(s->ad, twin);
}

static void visit(inspector *s, const ir_region *region, bool certain) {
  IR_EACH (inst, region) {
    if (!s->possible || !touches_scratch(s, inst)) continue;
    if (inst->regions[0])
      visit_compound(s, inst, certain);
    else
      visit_access(s, inst, certain);
  }
}

bool ad_has_lost_its_value(const ir_inst *load) {
  if (load->op != IR_T_LOAD || !load->space.owner || !load->origin || !LLVMIsALoadInst(load->origin))
    return false;
  const ir_inst *before = load->previous;
  while (before && !(before->origin == load->origin && ir_effects(before))) before = before->previous;
  return !before || before->op != IR_LOAD;
}

bool ad_can_inspect(ad_context *ad, const ir_inst *loop, const ad_spaces *scratch) {
  inspector s = {.ad = ad, .loop = loop, .scratch = scratch, .possible = true};
  VEC_EACH (space, *scratch) s.possible &= space.owner != ad; // memory that others can see
  IR_WALK (inst, loop->regions[0])                            // the skeleton has only the accesses of values
    VEC_EACH (space, *scratch) s.possible &= inst->space.owner != space.owner || !ad_has_lost_its_value(inst);
  visit(&s, loop->regions[0], true);
  return s.possible;
}

ir_inst *ad_inspect_scratch(ad_context *ad, ir_inst *loop, const ad_spaces *scratch) {
  inspector s = {.ad = ad, .loop = loop, .scratch = scratch, .possible = true};
  ir_before(ad, loop);
  s.seen = ir_scratch(ad, sizeof(rt_inspection), _Alignof(rt_inspection));
  IR_EMIT(ad, IR_FILL, NULL, s.seen, ir_zero(ad, ad->i8), ir_i64(ad, offsetof(rt_inspection, written)));
  visit(&s, loop->regions[0], true);
  return ir_is_set(
      ad, ir_load(ad, ad->i64, ir_offset_by(ad, s.seen, offsetof(rt_inspection, carries)), (ir_space){0}));
}
