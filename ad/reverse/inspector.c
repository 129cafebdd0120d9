// Whether the iterations of a loop hand anything on through their scratch buffers. Proving that they don't
// takes reasoning about sizes that only the run knows. So where every iteration touches the same scratch
// addresses, the run is asked: ahead of the loop goes the skeleton of one iteration, which reports what it
// would touch.
#include "ad/loops/access.h"
#include "ad/memory/memory.h"
#include "ad/reverse/fuse.h"
#include "base/abi/runtime.h"

enum { MAX_DEPTH = 16 };

typedef struct {
  ad_context *ad;
  const ir_inst *loop;
  const ad_spaces *scratch;
  ir_inst *seen; // null while only checking that a skeleton can be made
  map fixed;     // values that were found to be the same in every iteration
  map indices;   // from a loop to the index of its skeleton
  bool possible;
} inspector;

static bool is_scratch(const inspector *s, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(s->ad, pointer);
  VEC_EACH (space, *s->scratch)
    if (node && space.owner == node) return true;
  return false;
}

static bool is_fixed(inspector *s, const ir_inst *value, int depth) {
  if (!value->parent || !ir_encloses(s->loop->regions[0], value->parent) || map_get(&s->fixed, value))
    return true;
  if (value->op == IR_INDEX) {
    const ir_inst *inner = value->parent->owner;
    return inner != s->loop && inner->count && is_fixed(s, inner->operands[0], depth + 1);
  }
  bool fixed = ir_can_move(value) && depth < MAX_DEPTH;
  for (unsigned i = 0; fixed && i < value->count; i++) fixed = is_fixed(s, value->operands[i], depth + 1);
  if (fixed) map_put(s->ad->pool, &s->fixed, value, s);
  return fixed;
}

static bool touches_scratch(const inspector *s, const ir_inst *inst) {
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i])
      if (touches_scratch(s, inner)) return true;
  const unsigned addresses = inst->op == IR_OPAQUE ? inst->count : ir_count_addresses(inst);
  for (unsigned i = 0; i < addresses && !(inst->flags & (IR_NO_RETURN | IR_NO_COMPANIONS)); i++)
    if (is_scratch(s, inst->operands[i])) return true;
  return false;
}

// Each value is made afresh where it is wanted, from the indices of the skeleton's loops.
static ir_inst *copy_of(const inspector *s, ir_inst *value, const ir_inst *swept, ir_inst *at) {
  map copies = {0};
  for (const ir_inst *loop = swept           ? swept
                             : value->parent ? ir_enclosing_loop(value)
                                             : NULL;
       loop && loop != s->loop && ir_encloses(s->loop->regions[0], loop->parent);
       loop = ir_enclosing_loop(loop))
    map_put(s->ad->pool, &copies, ir_index(loop), loop == swept ? at : map_get(&s->indices, loop));
  return ad_copy_slice(s->ad, value, s->loop->regions[0], &copies);
}

static void report(const inspector *s, bool write, ir_inst *start, ir_inst *bytes) {
  ir_runtime(s->ad, write ? "adjit_rt_inspect_write" : "adjit_rt_inspect_read", NULL,
             IR_OPERANDS(s->seen, start, bytes));
}

static int64_t size_of(const inspector *s, const ir_inst *access) {
  return (int64_t)LLVMStoreSizeOfType(s->ad->layout, access->type ? access->type : access->operands[1]->type);
}

// An innermost loop reports whole ranges: all its reads, and then the writes that leave no gaps.
static void sweep(inspector *s, const ir_inst *loop, bool write) {
  ad_context *ad = s->ad;
  IR_WALK (access, loop->regions[0]) {
    ad_affine address;
    if (access->regions[0] || !touches_scratch(s, access)) continue;
    s->possible &= (access->op == IR_LOAD || access->op == IR_STORE) && is_fixed(s, access->operands[0], 0) &&
                   ad_match_affine(access->operands[0], loop, &address);
    if (!s->possible || !s->seen || write != (access->op == IR_STORE)) continue;
    const int64_t stride = address.stride < 0 ? -address.stride : address.stride;
    if (write && (access->parent != loop->regions[0] || stride > size_of(s, access))) continue;
    ir_inst *last = ir_binary_by(ad, LLVMSub, copy_of(s, loop->operands[0], NULL, NULL), 1);
    ir_inst *start = copy_of(s, access->operands[0], loop, address.stride < 0 ? last : ir_i64(ad, 0));
    report(s, write, start,
           ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMMul, last, stride), size_of(s, access)));
  }
}

static void visit_access(inspector *s, const ir_inst *access, bool certain) {
  const bool bulk = access->op == IR_COPY || access->op == IR_FILL;
  s->possible &= access->op != IR_OPAQUE && (!bulk || is_fixed(s, access->operands[2], 0));
  for (unsigned i = access->op == IR_COPY ? 2 : 1; s->possible && i-- > 0;) {
    const bool write = i == 0 && access->op != IR_LOAD;
    if (!is_scratch(s, access->operands[i]) || (write && !certain)) continue;
    s->possible = is_fixed(s, access->operands[i], 0);
    if (!s->possible || !s->seen) continue;
    ir_inst *bytes = bulk ? copy_of(s, access->operands[2], NULL, NULL) : ir_i64(s->ad, size_of(s, access));
    report(s, write, copy_of(s, access->operands[i], NULL, NULL), bytes);
  }
}

static void visit(inspector *s, const ir_region *, bool certain);

// Under a branch that depends on the iteration, every read counts and no write does.
static void visit_compound(inspector *s, ir_inst *inst, bool certain) {
  const bool fixed = inst->count && is_fixed(s, inst->operands[0], 0);
  s->possible &= fixed || inst->op == IR_IF;
  if (!s->possible) return;
  if (inst->op == IR_LOOP && ad_is_innermost(inst)) {
    sweep(s, inst, false);
    if (certain) sweep(s, inst, true);
    return;
  }
  s->possible &= certain || inst->op == IR_IF; // its count means something only where the loop is entered
  ir_inst *twin =
      s->seen && fixed
          ? (inst->op == IR_IF ? ir_if : ir_loop)(s->ad, copy_of(s, inst->operands[0], NULL, NULL))
          : NULL;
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

ir_inst *ad_inspect_scratch(ad_context *ad, ir_inst *loop, const ad_spaces *scratch) {
  inspector s = {.ad = ad, .loop = loop, .scratch = scratch, .possible = true};
  VEC_EACH (space, *scratch) s.possible &= space.owner != ad; // memory that others can see
  visit(&s, loop->regions[0], true);
  if (!s.possible) return NULL;
  ir_before(ad, loop);
  s.seen = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, sizeof(rt_inspection)));
  s.seen->alignment = _Alignof(rt_inspection);
  s.seen->flags = IR_REUSABLE_SLOT;
  IR_EMIT(ad, IR_FILL, NULL, s.seen, ir_zero(ad, ad->i8), ir_i64(ad, offsetof(rt_inspection, written)));
  visit(&s, loop->regions[0], true);
  return ir_is_set(
      ad, ir_load(ad, ad->i64, ir_offset_by(ad, s.seen, offsetof(rt_inspection, carries)), (ir_space){0}));
}
