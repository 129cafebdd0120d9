// Lays out the tape, and has the replay read it. Each run of a loop that has a count takes one block for all
// its iterations. A loop without one takes a record for each, linked in the order of the replay, and a call
// takes a frame. The pointer to any of these is itself a residual of whatever is around it. A replay only
// reads.
#include "ad/passes.h"

// With more residuals than this, or with loops inside, an iteration's residuals are kept together. Otherwise
// each has an array of its own, which vectorises.
enum { MAX_ARRAYS = 8, LINK_BYTES = 8, MAX_JOINS = 24 };

typedef struct {
  ir_list values;
  int64_t bytes;
  bool has_loops;
} scope;

static void lay_out_loop(ad_context *, ir_inst *loop);

static void gather(ad_context *ad, ir_region *region, scope *s) {
  if (!region->mirror) return;
  IR_EACH (inst, region)
    if (inst->op == IR_LOOP && inst->regions[0]->mirror && !inst->fusion) lay_out_loop(ad, inst);
  IR_EACH (inst, region) {
    if (inst->flags & IR_STORED) VEC_PUSH(ad->pool, s->values, inst);
    s->has_loops |= inst->op == IR_LOOP || inst->op == IR_CALL;
    for (int i = 0; i < 2 && inst->op == IR_IF && !(inst->flags & IR_REPLAYED); i++)
      gather(ad, inst->regions[i], s);
  }
}

// The largest come first, so that all are aligned.
static scope scope_of(ad_context *ad, ir_region *region) {
  scope found = {0};
  gather(ad, region, &found);
  scope sorted = {.has_loops = found.has_loops};
  int64_t alignment = 1;
  for (int64_t wanted = 16; wanted; wanted /= 2)
    VEC_EACH (value, found.values) {
      const int64_t size = ir_size(ad, value->type);
      if (((size | 16) & -(size | 16)) != wanted) continue;
      VEC_PUSH(ad->pool, sorted.values, value);
      sorted.bytes += size;
      if (wanted > alignment) alignment = wanted;
    }
  sorted.bytes = (sorted.bytes + alignment - 1) & -alignment;
  return sorted;
}

static ir_space space_of(const ir_inst *residual) { return (ir_space){residual, false}; }

static ir_inst *aligned(const ad_context *ad, ir_inst *access, LLVMTypeRef type) {
  const int64_t size = ir_size(ad, type) | 8;
  access->alignment = (unsigned)(size & -size);
  return access;
}

static ir_inst *in_bounds(ir_inst *address) {
  if (address->op == IR_OFFSET) address->flags |= IR_NO_SIGNED_WRAP;
  return address;
}

// The address is a primal value too, which the replay recomputes.
static void store_at(ad_context *ad, ir_inst *value, ir_inst *base, ir_inst *index, int64_t stride,
                     int64_t offset) {
  ir_after(ad, value);
  value->home =
      in_bounds(ir_offset_by(ad, index ? in_bounds(ir_offset(ad, base, index, stride)) : base, offset));
  aligned(ad, ir_store(ad, value->home, value, space_of(value)), value->type);
}

static void store_together(ad_context *ad, const scope *s, ir_inst *base, ir_inst *index) {
  int64_t offset = 0;
  VEC_EACH (value, s->values) {
    store_at(ad, value, base, index, s->bytes, offset);
    offset += ir_size(ad, value->type);
  }
}

static ir_inst *allocate(ad_context *ad, ir_inst *bytes) { return IR_EMIT(ad, IR_ARENA, ad->pointer, bytes); }

// Within a loop that is replayed in place, the tape is short and still in the cache.
static bool is_one_of_a_run(const ir_inst *loop) {
  const ir_inst *outer = ir_enclosing_loop(loop);
  for (const ir_inst *around = outer; around; around = ir_enclosing_loop(around))
    if (around->fusion) return false;
  return outer && outer->regions[0]->mirror->owner->flags & IR_DESCENDING;
}

static void prefetch(ad_context *ad, const ir_inst *loop, ir_inst *block, const scope *s) {
  ir_inst *replay = loop->regions[0]->mirror->owner;
  ir_after(ad, block);
  ad_prefetch_tape(ad, block, block->operands[0], 1);
  ir_before(ad, replay);
  ad_prefetch_tape(ad, block, ir_binary_by(ad, LLVMMul, replay->operands[0], s->bytes), -1);
}

static void lay_out_block(ad_context *ad, ir_inst *loop, const scope *s) {
  ir_inst *count = loop->operands[0];
  ir_before(ad, loop);
  ir_inst *block = allocate(ad, ir_binary_by(ad, LLVMMul, count, s->bytes));
  block->flags |= IR_STORED;
  if (!s->has_loops && !ad->nested && ad_may(ad, AD_PREFETCH) && is_one_of_a_run(loop))
    prefetch(ad, loop, block, s);
  // The next order of derivative tells fields apart by their offsets, which must then be constants.
  if (s->has_loops || s->values.count > MAX_ARRAYS || ad->nested) {
    store_together(ad, s, block, ir_index(loop));
    return;
  }
  int64_t before = 0;
  VEC_EACH (value, s->values) {
    ir_before(ad, loop);
    store_at(ad, value, in_bounds(ir_offset(ad, block, count, before)), ir_index(loop),
             ir_size(ad, value->type), 0);
    before += ir_size(ad, value->type);
  }
}

static ir_inst *follow_link(ad_context *ad, ir_inst *record, const ir_inst *loop, const scope *s) {
  return aligned(ad, ir_load(ad, ad->pointer, ir_offset_by(ad, record, s->bytes), space_of(ir_index(loop))),
                 ad->pointer);
}

static void lay_out_records(ad_context *ad, ir_inst *loop, scope *s) {
  ir_inst *replay = loop->regions[0]->mirror->owner, *latest = ir_variable(ad, ad->pointer),
          *next = ir_variable(ad, ad->pointer);
  const bool backwards = replay->flags & IR_DESCENDING;
  s->bytes = (s->bytes + LINK_BYTES - 1) & -LINK_BYTES;
  ir_inst *size = ir_i64(ad, s->bytes + LINK_BYTES);
  ir_before(ad, loop);
  ir_inst *start = backwards ? ir_zero(ad, ad->pointer) : allocate(ad, size);
  ir_set(ad, latest, start);
  ir_after(ad, ir_index(loop));
  ir_inst *record = allocate(ad, size), *previous = ir_get(ad, latest);
  ir_inst *link = ir_offset_by(ad, backwards ? record : previous, s->bytes);
  aligned(ad, ir_store(ad, link, backwards ? previous : record, space_of(ir_index(loop))), ad->pointer);
  ir_set(ad, latest, record);
  ir_after(ad, loop);
  if (backwards) start = ir_get(ad, latest);
  start->flags |= IR_STORED;

  ir_before(ad, replay);
  ir_set(ad, next, start);
  ir_after(ad, ir_index(replay));
  record->image = backwards ? ir_get(ad, next) : follow_link(ad, ir_get(ad, next), loop, s);
  ir_set(ad, next, backwards ? follow_link(ad, record->image, loop, s) : record->image);
  store_together(ad, s, record, NULL);
}

static void lay_out_loop(ad_context *ad, ir_inst *loop) {
  scope s = scope_of(ad, loop->regions[0]);
  ir_index(loop)->image = ir_index(loop->regions[0]->mirror->owner);
  if (s.values.count && loop->count) lay_out_block(ad, loop, &s);
  if (s.values.count && !loop->count) lay_out_records(ad, loop, &s);
}

static bool is_deep_in(const ir_inst *value, const ir_region *region) {
  int depth = 0;
  for (; value->parent != region && depth <= MAX_JOINS; value = value->parent->owner) depth++;
  return depth > MAX_JOINS;
}

// A variable gets a phi at the end of each branch around it, so those of a deep nest go on the tape instead.
static void keep_in_variables(ad_context *ad, ir_region *region) {
  const scope s = scope_of(ad, region);
  scope deep = {0};
  VEC_EACH (value, s.values) {
    if (is_deep_in(value, region)) {
      VEC_PUSH(ad->pool, deep.values, value);
      deep.bytes += ir_size(ad, value->type);
    } else if (value->parent != region) {
      ir_after(ad, value);
      ir_set(ad, value->home = ir_variable(ad, value->type), value);
    }
  }
  if (!deep.bytes) return;
  if (region->owner)
    ir_after(ad, ir_index(region->owner));
  else
    ir_before(ad, region->first);
  store_together(ad, &deep, allocate(ad, ir_i64(ad, deep.bytes)), NULL);
}

static void lay_out_fused(ad_context *ad, ir_inst *loop) {
  bool allocates = false;
  keep_in_variables(ad, loop->regions[0]);
  IR_WALK (inst, loop->regions[0]) allocates |= inst->op == IR_ARENA;
  if (!allocates) return;
  ir_before(ad, loop);
  ir_inst *mark = allocate(ad, ir_i64(ad, 0));
  ir_at_end(ad, loop->regions[0]);
  ir_runtime(ad, "adjit_rt_rewind", NULL, 1, &mark);
}

static void lay_out_frame(ad_context *ad, ir_function *function) {
  const scope s = scope_of(ad, &function->body);
  ir_before(ad, function->body.first);
  ir_inst *frame = s.bytes ? allocate(ad, ir_i64(ad, s.bytes)) : ir_zero(ad, ad->pointer);
  if (s.bytes) frame->image = function->replay->parameters.at[0];
  store_together(ad, &s, frame, NULL);
  ir_add_operand(ad, function->body.last, frame);
}

// What the replay makes its copy of a value from: the place where it is stored, or else its operands.
static unsigned count_sources(const ir_inst *value) { return value->flags & IR_STORED ? 1 : value->count; }
static ir_inst *source_of(const ir_inst *value, unsigned i) {
  return value->flags & IR_STORED ? value->home : value->operands[i];
}

// Null if the replay has yet to make its copy.
static ir_inst *as_seen_in(ir_inst *value, const ir_region *region) {
  return ir_encloses(value->parent, region) ? value : value->image;
}

static ir_inst *missing_source(const ir_inst *value) {
  for (unsigned i = 0; i < count_sources(value); i++)
    if (!as_seen_in(source_of(value, i), value->parent->mirror)) return source_of(value, i);
  return NULL;
}

// It is made where the value's region is replayed, just before its first use.
static ir_inst *copy_for_replay(ad_context *ad, const ir_inst *value, ir_inst *user) {
  const ir_region *region = value->parent->mirror;
  ir_before(ad, ir_ancestor_in(user, region));
  if (value->flags & IR_STORED && value->home->op == IR_VARIABLE) return ir_get(ad, value->home);
  if (value->flags & IR_STORED)
    return aligned(ad, ir_load(ad, value->type, as_seen_in(value->home, region), space_of(value)),
                   value->type);
  ir_inst *copy = ir_clone(ad, value);
  for (unsigned i = 0; i < value->count; i++) copy->operands[i] = as_seen_in(value->operands[i], region);
  return copy;
}

// The replay's own copy of a value. A chain of recomputed values may be as long as the function, so those
// that wait for their sources do so in a list.
static ir_inst *residual(ad_context *ad, ir_inst *value, ir_inst *user, ir_list *waiting) {
  if (!as_seen_in(value, user->parent)) VEC_PUSH(ad->pool, *waiting, value);
  while (waiting->count) {
    ir_inst *next = waiting->at[waiting->count - 1], *source = missing_source(next);
    if (source) {
      VEC_PUSH(ad->pool, *waiting, source);
    } else {
      next->image = copy_for_replay(ad, next, user);
      waiting->count--;
    }
  }
  return as_seen_in(value, user->parent);
}

void ad_build_tape(ad_context *ad, ir_function *function) {
  const ir_region *users = function->replay ? &function->replay->body : &function->body;
  ir_list fused = {0}, waiting = {0};
  IR_WALK (inst, &function->body)
    if (inst->op == IR_LOOP && inst->fusion) VEC_PUSH(ad->pool, fused, inst);
  ad->origin = NULL;
  while (fused.count) lay_out_fused(ad, fused.at[--fused.count]);
  if (function->replay)
    lay_out_frame(ad, function);
  else
    keep_in_variables(ad, &function->body);
  IR_WALK (inst, users)
    for (unsigned i = 0; i < inst->count; i++)
      inst->operands[i] = residual(ad, inst->operands[i], inst, &waiting);
}
